"""Reading images at computed points: grids, crops, regions of interest and deformable offsets.

At a whole pixel, the gradient of a coordinate is the slope towards the next pixel. A coordinate
that is held at the border has none.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.core.primitives.windows import Window
from irc.dims import Shape, Size
from irc.errors import ArgumentError
from irc.nn.checks import shaped, sizes_of
from irc.nn.precision import floating, like
from irc.ops import attributes
from irc.ops.attributes import ints, one_of, positive
from irc.ops.base import operator
from irc.ops.layout import (
    FORMATS,
    channels_first,
    gradients,
    in_format,
    pad_widths,
    pairs,
    transposed,
)


def _pixels(images: Array, which: Array, points: Sequence[Array]) -> Array:
    """Of (N, *spatial, C) images, the pixels at whole coordinates: (*points, C), zero outside."""
    position = core.take(core.arange(images.shape[0]), which)  # which checks the range
    is_inside = core.asarray(True)
    for point, size in zip(points, images.shape[1:-1], strict=True):
        fits = (point >= 0) & (point < size)
        position = position * size + core.cast(core.where(fits, point, 0), "int64")
        is_inside = is_inside & fits
    count = math.prod(images.shape[:-1])
    rows = core.pad(core.reshape(images, (count, images.shape[-1])), [(0, 1), (0, 0)])
    return core.take(rows, core.where(is_inside, position, count), 0)


def _interpolated(images: Array, which: Array, points: Sequence[Array]) -> Array:
    """`_pixels` at any coordinates, linear along each axis."""
    sides = []
    for point in points:
        low = core.floor(core.stop_gradient(point))
        sides.append([(low, 1 - (point - low)), (low + 1, point - low)])
    terms = (
        _pixels(images, which, [at for at, _ in corner])
        * core.expand_dims(functools.reduce(core.multiply, [share for _, share in corner]), -1)
        for corner in itertools.product(*sides)
    )
    return functools.reduce(core.add, terms)


def _held(point: Array, last: Any) -> Array:
    return core.where(point <= 0, 0, core.where(point >= last, core.cast(last, point.dtype), point))


def _reflected(point: Array, low: float, span: Size) -> Array:
    period = 2 * dims.maximum(span, 1)
    offset = point - low
    offset = offset - core.floor(core.stop_gradient(offset) / period) * period
    return core.where(offset > span, period - offset, offset) + low


def _grid_sample(
    x: Array, grid: Array, layout: str, mode: str, padding: str, aligned: bool
) -> Array:
    shaped(x, layout, "the input")
    shaped(grid, (x.shape[0], *layout[2:], len(layout) - 2), "the grid")
    images, grid = core.promote(floating(x), floating(grid))
    points = []
    for unit, n in zip(core.unstack(grid, -1)[::-1], x.shape[2:], strict=True):
        point = (unit + 1) / 2 * (n - 1) if aligned else ((unit + 1) * n - 1) / 2
        if padding == "reflection":
            point = _reflected(point, 0, n - 1) if aligned else _reflected(point, -0.5, n)
        points.append(point if padding == "zeros" else _held(point, n - 1))
    images, which = core.moveaxis(images, 1, -1), core.iota(grid.shape[:-1], 0)
    if mode == "nearest":
        y = _pixels(images, which, [core.round_even(point) for point in points])
    else:
        y = _interpolated(images, which, points)
    return like(core.moveaxis(y, -1, 1), x)


def _define_grid_sampler(rank: int, layout: str) -> None:
    converters: dict[str, Any] = {
        "interpolation_mode": one_of("bilinear", "nearest"),
        "padding_mode": one_of("zeros", "border", "reflection"),
    }

    @operator(f"GridSampler{rank}D", **converters)
    def grid_sampler(
        x: Array,
        grid: Array,
        *,
        interpolation_mode: str = "bilinear",
        padding_mode: str = "zeros",
        align_corners: bool = False,
    ) -> Array:
        """x read at the grid's points, whose coordinates run from -1 to 1, the last axis first."""
        return _grid_sample(x, grid, layout, interpolation_mode, padding_mode, align_corners)

    @operator(f"GridSampler{rank}DGrad", **converters)
    def grid_sampler_grad(
        dy: Array,
        x: Array,
        grid: Array,
        *,
        interpolation_mode: str = "bilinear",
        padding_mode: str = "zeros",
        align_corners: bool = False,
    ) -> tuple[Array, Array]:
        """The gradients of a grid sampler's input and grid."""
        how = layout, interpolation_mode, padding_mode, align_corners
        return gradients(lambda x, grid: _grid_sample(x, grid, *how), [x, grid], dy)


_define_grid_sampler(2, "NCHW")
_define_grid_sampler(3, "NCDHW")


def _unit_grid(output_size: Any, aligned: bool, dtype: Any) -> tuple[Array, Shape]:
    """A row (x, y, [z,] 1) for each pixel's centre, and the shape of the grid."""
    shape = core.as_shape(output_size, "output_size")
    if len(shape) not in (4, 5) or any(dims.less(n, 1) for n in shape[2:]):
        raise ArgumentError(f"output_size must be (N, C, H, W) or (N, C, D, H, W), got {shape}")
    sizes = shape[2:]
    units = [
        (2 * core.iota(sizes, k, dtype) + 1 - n) / (dims.maximum(n - 1, 1) if aligned else n)
        for k, n in enumerate(sizes)
    ]
    columns = core.stack(core.broadcast_arrays(*units[::-1], core.ones((), dtype)), -1)
    return core.reshape(columns, (math.prod(sizes), len(sizes) + 1)), (shape[0], *sizes, len(sizes))


@operator("AffineGrid")
def affine_grid(theta: Array, output_size: Any, *, align_corners: bool = False) -> Array:
    """The sampling grid of a batch of affine maps, for images of the shape `output_size`."""
    wide = floating(theta)
    rows, shape = _unit_grid(output_size, align_corners, wide.dtype)
    shaped(theta, (shape[0], shape[-1], shape[-1] + 1), "theta")
    return like(core.reshape(rows @ core.swapaxes(wide, 1, 2), shape), theta)


@operator("AffineGridGrad")
def affine_grid_grad(dy: Array, output_size: Any, *, align_corners: bool = False) -> Array:
    """The gradient of AffineGrid's theta."""
    wide = floating(dy)
    rows, shape = _unit_grid(output_size, align_corners, wide.dtype)
    shaped(dy, shape, "the gradient")
    return like(
        core.swapaxes(core.reshape(wide, (shape[0], rows.shape[0], shape[-1])), 1, 2) @ rows, dy
    )


def _crop_points(
    start: Array, end: Array, size: Size, count: Size, method: str
) -> tuple[Array, Array]:
    """Along one axis, each box's coordinates and whether they lie in the image."""
    index = core.arange(count, start.dtype)
    share = core.where(core.equal(count, 1), 0.5, index / dims.maximum(count - 1, 1))
    points = (start * (1 - share) + end * share) * (size - 1)
    is_inside = (points >= 0) & (points <= size - 1)
    if method == "bilinear_v2":
        first = core.trunc(start * size)
        length = core.maximum(core.trunc(end * size) - first + 1, 1)
        points = first + _held((index + 0.5) * length / count - 0.5, length - 1)
    points = _held(points, size - 1)
    return core.floor(points + 0.5) if method == "nearest" else points, is_inside


def _crop(
    x: Array, boxes: Array, which: Array, size: Any, method: str, outside: float = 0
) -> Array:
    shaped(x, "NHWC", "the images")
    shaped(boxes, ("boxes", 4), "the boxes")
    shaped(which, core.shape(boxes)[:1], "box_index")
    images, boxes = core.promote(floating(x), floating(boxes))
    top, left, bottom, right = core.split(boxes, (1,) * 4, 1)
    height, width = sizes_of(size, 2, "crop_size")
    rows, row_inside = _crop_points(top, bottom, x.shape[1], height, method)
    columns, column_inside = _crop_points(left, right, x.shape[2], width, method)
    read = _pixels if method == "nearest" else _interpolated
    y = read(images, core.expand_dims(which, (1, 2)), [rows[:, :, None], columns[:, None]])
    return core.where(row_inside[:, :, None, None] & column_inside[:, None, :, None], y, outside)


_CROP_METHODS = one_of("bilinear", "nearest", "bilinear_v2")


@operator("CropAndResize", method=_CROP_METHODS)
def crop_and_resize(
    x: Array,
    boxes: Array,
    box_index: Array,
    crop_size: Any,
    *,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Array:
    """Boxes (y1, x1, y2, x2), in fractions of the NHWC image `box_index`, resized to `crop_size`.

    "bilinear_v2" cuts the box at whole pixels and resizes that with half-pixel centres.
    """
    return _crop(x, boxes, box_index, crop_size, method, extrapolation_value)


@operator("CropAndResizeGradImage", T=attributes.dtype, method=_CROP_METHODS)
def crop_and_resize_grad_image(
    dy: Array, boxes: Array, box_index: Array, image_size: Any, *, T: Any, method: str = "bilinear"
) -> Array:
    """The gradient of CropAndResize's images, in the dtype T."""
    shaped(dy, "NHWC", "the gradient")
    return core.cast(
        transposed(lambda x: _crop(x, boxes, box_index, dy.shape[1:3], method), image_size, dy), T
    )


@operator("CropAndResizeGradBoxes", method=_CROP_METHODS)
def crop_and_resize_grad_boxes(
    dy: Array, x: Array, boxes: Array, box_index: Array, *, method: str = "bilinear"
) -> Array:
    """The gradient of CropAndResize's boxes."""
    shaped(dy, "NHWC", "the gradient")
    return gradients(lambda boxes: _crop(x, boxes, box_index, dy.shape[1:3], method), [boxes], dy)[
        0
    ]


def _roi_points(
    start: Array, length: Array, size: Size, bins: int, samples: int
) -> tuple[Array, Array]:
    """Along one axis, the (roi, bin, sample) coordinates and their weights."""
    start, step = start[:, None, None], length[:, None, None] / bins
    counts = core.full_like(step, samples) if samples > 0 else core.maximum(core.ceil(step), 0)
    if samples <= 0:
        samples = core.as_size(core.cast(core.maximum(core.reduce_max(counts), 1), "int64"))
    index, divisor = core.arange(samples, step.dtype), core.maximum(counts, 1)
    points = start + core.arange(bins, step.dtype)[:, None] * step + (index + 0.5) * step / divisor
    is_used = (index < counts) & (points >= -1) & (points <= size)
    return _held(points, size - 1), core.where(is_used, 1 / divisor, 0)


def _roi_align(
    x: Array, rois: Array, height: int, width: int, scale: float, samples: int, end_mode: int
) -> Array:
    images = core.moveaxis(floating(channels_first(x, "NCHW")), 1, -1)
    shaped(rois, ("rois", 5), "the rois")
    which, left, top, right, bottom = core.unstack(
        core.cast(core.stop_gradient(rois), images.dtype), 1
    )
    axes = []
    for start, end, size, bins in (
        (top, bottom, x.shape[2], height),
        (left, right, x.shape[3], width),
    ):
        length = (end + end_mode) * scale - start * scale
        axes.append(
            _roi_points(
                start * scale, length if end_mode else core.maximum(length, 1), size, bins, samples
            )
        )
    (rows, row_weights), (columns, column_weights) = (
        [core.expand_dims(table, added) for table in axis]
        for axis, added in zip(axes, [(3, 4), (1, 2)], strict=True)
    )
    values = _interpolated(
        images, core.expand_dims(core.cast(which, "int64"), (1, 2, 3, 4)), [rows, columns]
    )
    y = core.reduce_sum(values * core.expand_dims(row_weights * column_weights, -1), (2, 4))
    return like(core.moveaxis(y, -1, 1), x)


@operator("ROIAlign", pooled_height=positive, pooled_width=positive, roi_end_mode=one_of(0, 1))
def roi_align(
    x: Array,
    rois: Array,
    *,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sample_num: int = 2,
    roi_end_mode: int = 1,
) -> Array:
    """Means of bilinear samples in the bins of each region (image, x1, y1, x2, y2).

    A `sample_num` of 0 or less takes about one sample for each pixel. The regions get no gradient.
    """
    return _roi_align(x, rois, pooled_height, pooled_width, spatial_scale, sample_num, roi_end_mode)


@operator("ROIAlignGrad", pooled_height=positive, pooled_width=positive, roi_end_mode=one_of(0, 1))
def roi_align_grad(
    dy: Array,
    rois: Array,
    x_shape: Any,
    *,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sample_num: int = 2,
    roi_end_mode: int = 1,
) -> Array:
    """The gradient of ROIAlign's features. MindSpore's has no `roi_end_mode`, and assumes 1."""
    how = pooled_height, pooled_width, spatial_scale, sample_num, roi_end_mode
    return transposed(lambda x: _roi_align(x, rois, *how), x_shape, dy)


def _ps_roi_pool(x: Array, rois: Array, scale: float, group: int, depth: int) -> Array:
    shaped(x, ("N", depth * group * group, "H", "W"), "the features")
    shaped(rois, ("batch", 5, "rois"), "the rois")
    table = core.reshape(
        core.swapaxes(floating(rois), 0, 1), (5, rois.shape[0] * rois.shape[2], 1, 1, 1)
    )
    left, top, right, bottom = core.unstack(core.cast(core.floor(table[1:] * scale + 0.5), "int64"))
    which = core.take(core.arange(x.shape[0]), core.cast(table[0], "int64"))
    edges = []
    for start, end, axis in ((top, bottom, 2), (left, right, 3)):
        length, index = core.maximum(end - start, 1), core.iota((1, 1, group, group), axis)
        ends = start + index * length // group, start + ((index + 1) * length + group - 1) // group
        edges.append([core.clip(edge, 0, x.shape[axis]) for edge in ends])
    (y0, y1), (x0, x1) = edges
    # A box's sum is four entries of the running sums; float64 keeps their difference accurate.
    sums = core.pad(
        core.cumsum(core.cumsum(core.cast(x, "float64"), 2), 3), [(0, 0), (0, 0), (1, 0), (1, 0)]
    )
    plane = which * x.shape[1] + core.reshape(core.arange(x.shape[1]), (depth, group, group))

    def above(row: Array, column: Array) -> Array:
        return core.take(sums.flatten(), (plane * sums.shape[2] + row) * sums.shape[3] + column)

    total = (above(y1, x1) - above(y0, x1)) - (above(y1, x0) - above(y0, x0))
    return core.cast(total / core.maximum((y1 - y0) * (x1 - x0), 1), like(floating(x), x).dtype)


@operator("PSROIPooling", group_size=positive, output_dim=positive)
def ps_roi_pooling(
    x: Array, rois: Array, *, spatial_scale: float, group_size: int, output_dim: int
) -> Array:
    """Position-sensitive means: bin (i, j) of the output c reads the channel (c * g + i) * g + j.

    `rois` is (batch, 5, count), each (image, x1, y1, x2, y2); ends are rounded and exclusive.
    """
    return _ps_roi_pool(x, rois, spatial_scale, group_size, output_dim)


@operator(
    "PSROIPoolingGrad",
    input_size=lambda value: sizes_of(value, 2, "it"),
    group_size=positive,
    output_dim=positive,
)
def ps_roi_pooling_grad(
    dy: Array,
    rois: Array,
    *,
    input_size: Any,
    spatial_scale: float,
    group_size: int,
    output_dim: int,
) -> Array:
    """The gradient of PSROIPooling's features, whose height and width are `input_size`."""
    shaped(rois, ("batch", 5, "rois"), "the rois")
    shape = (rois.shape[0], output_dim * group_size**2, *input_size)
    return transposed(
        lambda x: _ps_roi_pool(x, rois, spatial_scale, group_size, output_dim), shape, dy
    )


def _deformed(
    x: Array,
    offsets: Array,
    strides: Shape,
    pads: Shape,
    ksize: Shape,
    dilations: Shape,
    data_format: str,
    groups: int,
    modulated: bool,
) -> Array:
    axes = data_format.index("H"), data_format.index("W")
    if any(steps[k] != 1 for steps in (strides, dilations) for k in range(4) if k not in axes):
        raise ArgumentError(f"strides and dilations must be 1 on the axes N and C of {data_format}")
    sliding = Window.of(
        ksize, [strides[k] for k in axes], pairs(pads), [dilations[k] for k in axes]
    )
    images, offsets = core.promote(
        *(floating(channels_first(a, data_format)) for a in (x, offsets))
    )
    batch, channels, *sizes = images.shape
    if dims.differ(channels % groups, 0):
        raise ArgumentError(f"{channels} channels do not divide into {groups} deformable groups")
    parts, counts = 3 if modulated else 2, sliding.counts(tuple(sizes))
    shaped(
        offsets,
        (batch, parts * groups * math.prod(ksize), *counts),
        "the offsets, with channels first,",
    )
    offsets = core.reshape(offsets, (batch, parts, groups, *ksize, *counts))
    across, down, *masks = core.unstack(
        core.transpose(offsets, (1, 0, 2, 5, 3, 6, 4))
    )  # (N, G, oh, kh, ow, kw)
    rows, columns = (
        table.T - before
        for table, (before, _) in zip(sliding.coordinates(tuple(sizes)), sliding.pads, strict=True)
    )
    images = core.moveaxis(
        core.reshape(images, (batch * groups, channels // groups, *sizes)), 1, -1
    )
    which = core.reshape(core.arange(batch * groups), (batch, groups, 1, 1, 1, 1))
    y = _interpolated(images, which, [down + rows[:, :, None, None], across + columns])
    y = core.moveaxis(y * core.expand_dims(masks[0], -1) if modulated else y, -1, 2)
    y = core.reshape(y, (batch, channels, counts[0] * ksize[0], counts[1] * ksize[1]))
    return like(in_format(y, data_format), x)


_DEFORMABLE: dict[str, Any] = {
    **dict.fromkeys(("strides", "dilations"), ints(4, 1)),
    **dict.fromkeys(("ksize", "kernel_size"), ints(2, 1)),
    "pads": pad_widths(2),
    "data_format": FORMATS[2],
    "deformable_groups": positive,
}


@operator("DeformableOffsets", **_DEFORMABLE)
def deformable_offsets(
    x: Array,
    offsets: Array,
    *,
    strides: Any,
    pads: Any,
    ksize: Any,
    dilations: Any = (1, 1, 1, 1),
    data_format: str = "NCHW",
    deformable_groups: int = 1,
    modulated: bool = True,
) -> Array:
    """Each window of a deformable convolution, laid side by side: (N, C, oh * kh, ow * kw).

    The offsets' channels are [x, y, mask][group][kh][kw], without the mask unless `modulated`.
    """
    return _deformed(
        x, offsets, strides, pads, ksize, dilations, data_format, deformable_groups, modulated
    )


@operator("DeformableOffsetsGrad", **_DEFORMABLE)
def deformable_offsets_grad(
    dy: Array,
    x: Array,
    offsets: Array,
    *,
    strides: Any,
    pads: Any,
    kernel_size: Any,
    dilations: Any = (1, 1, 1, 1),
    data_format: str = "NCHW",
    deformable_groups: int = 1,
    modulated: bool = True,
) -> tuple[Array, Array]:
    """The gradients of DeformableOffsets' input and offsets."""
    how = strides, pads, kernel_size, dilations, data_format, deformable_groups, modulated
    return gradients(lambda x, offsets: _deformed(x, offsets, *how), [x, offsets], dy)
