"""Reading images at computed points: grids, crops, regions of interest and deformable offsets."""

import math
from collections.abc import Callable
from typing import Any

from irc import core, dims
from irc.core import Tensor
from irc.core.primitives.windows import Window
from irc.dims import Shape, Size
from irc.dtypes import DType
from irc.errors import ArgumentError
from irc.nn import regions
from irc.nn import sampling as nn
from irc.nn.checks import Sizes, shaped, sizes_of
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


def _grid_sample(
    x: Tensor, grid: Tensor, layout: str, mode: str, padding: str, aligned: bool
) -> Tensor:
    x = shaped(x, layout, "the input")
    shaped(grid, (x.shape[0], *layout[2:], len(layout) - 2), "the grid")
    images, grid = core.promote(floating(x), floating(grid))
    mode = "linear" if mode == "bilinear" else mode
    return like(nn.grid_sample(images, grid, mode, padding, aligned), x)


def _define_grid_sampler(rank: int, layout: str) -> Callable[..., Tensor]:
    converters: dict[str, Any] = {
        "interpolation_mode": one_of("bilinear", "nearest"),
        "padding_mode": one_of("zeros", "border", "reflection"),
    }

    @operator(f"GridSampler{rank}D", **converters)
    def grid_sampler(
        x: Tensor,
        grid: Tensor,
        *,
        interpolation_mode: str = "bilinear",
        padding_mode: str = "zeros",
        align_corners: bool = False,
    ) -> Tensor:
        """x read at the grid's points, whose coordinates run from -1 to 1, the last axis first."""
        return _grid_sample(x, grid, layout, interpolation_mode, padding_mode, align_corners)

    @operator(f"GridSampler{rank}DGrad", **converters)
    def grid_sampler_grad(
        dy: Tensor,
        x: Tensor,
        grid: Tensor,
        *,
        interpolation_mode: str = "bilinear",
        padding_mode: str = "zeros",
        align_corners: bool = False,
    ) -> tuple[Tensor, Tensor]:
        """The gradients of a grid sampler's input and grid."""
        how = layout, interpolation_mode, padding_mode, align_corners
        return gradients(lambda x, grid: _grid_sample(x, grid, *how), [x, grid], dy)

    return grid_sampler


grid_sampler_2d = _define_grid_sampler(2, "NCHW")
grid_sampler_3d = _define_grid_sampler(3, "NCDHW")


def _unit_grid(output_size: Sizes, aligned: bool, dtype: DType) -> tuple[Tensor, Shape]:
    """A row (x, y, [z,] 1) for each pixel's centre, and the shape of the grid."""
    shape = core.as_shape(output_size, "output_size")
    if len(shape) not in (4, 5) or any(dims.less(n, 1) for n in shape[2:]):
        raise ArgumentError(f"output_size must be (N, C, H, W) or (N, C, D, H, W), got {shape}")
    sizes = shape[2:]
    return nn.pixel_centres(sizes, aligned, dtype), (shape[0], *sizes, len(sizes))


@operator("AffineGrid")
def affine_grid(theta: Tensor, output_size: Sizes, *, align_corners: bool = False) -> Tensor:
    """The sampling grid of a batch of affine maps, for images of the shape `output_size`."""
    wide = floating(theta)
    rows, shape = _unit_grid(output_size, align_corners, wide.dtype)
    shaped(theta, (shape[0], shape[-1], shape[-1] + 1), "theta")
    return like(core.reshape(rows @ core.swapaxes(wide, 1, 2), shape), theta)


@operator("AffineGridGrad")
def affine_grid_grad(dy: Tensor, output_size: Sizes, *, align_corners: bool = False) -> Tensor:
    """The gradient of AffineGrid's theta."""
    wide = floating(dy)
    rows, shape = _unit_grid(output_size, align_corners, wide.dtype)
    shaped(dy, shape, "the gradient")
    return like(
        core.swapaxes(core.reshape(wide, (shape[0], rows.shape[0], shape[-1])), 1, 2) @ rows, dy
    )


def _crop(
    x: Tensor, boxes: Tensor, which: Tensor, size: Sizes, method: str, outside: float = 0
) -> Tensor:
    shaped(x, "NHWC", "the images")
    shaped(boxes, ("boxes", 4), "the boxes")
    shaped(which, core.shape(boxes)[:1], "box_index")
    images, boxes = core.promote(floating(x), floating(boxes))
    height, width = sizes_of(size, 2, "crop_size")
    located = regions.Boxes(core.asarray(which), *core.unstack(boxes, 1))
    return regions.crop_and_resize(images, located, height, width, method, outside)


_CROP_METHODS = one_of("bilinear", "nearest", "bilinear_v2")


@operator("CropAndResize", method=_CROP_METHODS)
def crop_and_resize(
    x: Tensor,
    boxes: Tensor,
    box_index: Tensor,
    crop_size: Sizes,
    *,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Tensor:
    """Boxes (y1, x1, y2, x2), in fractions of the NHWC image `box_index`, resized to `crop_size`.

    "bilinear_v2" cuts the box at whole pixels and resizes that with half-pixel centres.
    """
    return _crop(x, boxes, box_index, crop_size, method, extrapolation_value)


@operator("CropAndResizeGradImage", T=attributes.dtype, method=_CROP_METHODS)
def crop_and_resize_grad_image(
    dy: Tensor,
    boxes: Tensor,
    box_index: Tensor,
    image_size: Sizes,
    *,
    T: DType,
    method: str = "bilinear",
) -> Tensor:
    """The gradient of CropAndResize's images, in the dtype T."""
    shaped(dy, "NHWC", "the gradient")
    return core.cast(
        transposed(lambda x: _crop(x, boxes, box_index, dy.shape[1:3], method), image_size, dy), T
    )


@operator("CropAndResizeGradBoxes", method=_CROP_METHODS)
def crop_and_resize_grad_boxes(
    dy: Tensor, x: Tensor, boxes: Tensor, box_index: Tensor, *, method: str = "bilinear"
) -> Tensor:
    """The gradient of CropAndResize's boxes."""
    shaped(dy, "NHWC", "the gradient")
    return gradients(lambda boxes: _crop(x, boxes, box_index, dy.shape[1:3], method), [boxes], dy)[
        0
    ]


def _roi_align(
    x: Tensor, rois: Tensor, height: int, width: int, scale: float, samples: int, end_mode: int
) -> Tensor:
    images = floating(shaped(x, "NCHW", "the input"))
    rois = core.cast(core.stop_gradient(shaped(rois, ("rois", 5), "the rois")), images.dtype)
    which, left, top, right, bottom = core.unstack(rois, 1)
    edges = [edge * scale for edge in (top, left, bottom + end_mode, right + end_mode)]
    boxes = regions.Boxes(core.cast(which, "int64"), *edges)
    least = None if end_mode else 1.0
    return like(regions.roi_align(images, boxes, (height, width), samples, least_length=least), x)


@operator("ROIAlign", pooled_height=positive, pooled_width=positive, roi_end_mode=one_of(0, 1))
def roi_align(
    x: Tensor,
    rois: Tensor,
    *,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sample_num: int = 2,
    roi_end_mode: int = 1,
) -> Tensor:
    """Means of bilinear samples in the bins of each region (image, x1, y1, x2, y2).

    A `sample_num` of 0 or less takes about one sample for each pixel. The regions get no gradient.
    """
    return _roi_align(x, rois, pooled_height, pooled_width, spatial_scale, sample_num, roi_end_mode)


@operator("ROIAlignGrad", pooled_height=positive, pooled_width=positive, roi_end_mode=one_of(0, 1))
def roi_align_grad(
    dy: Tensor,
    rois: Tensor,
    x_shape: Sizes,
    *,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sample_num: int = 2,
    roi_end_mode: int = 1,
) -> Tensor:
    """The gradient of ROIAlign's features. MindSpore's has no `roi_end_mode`, and assumes 1."""
    how = pooled_height, pooled_width, spatial_scale, sample_num, roi_end_mode
    return transposed(lambda x: _roi_align(x, rois, *how), x_shape, dy)


def _ps_roi_pool(x: Tensor, rois: Tensor, scale: float, group: int, depth: int) -> Tensor:
    x = shaped(x, ("N", depth * group * group, "H", "W"), "the features")
    rois = floating(shaped(rois, ("batch", 5, "rois"), "the rois"))
    table = core.reshape(core.swapaxes(rois, 0, 1), (5, rois.shape[0] * rois.shape[2]))
    left, top, right, bottom = core.unstack(core.cast(core.floor(table[1:] * scale + 0.5), "int64"))
    boxes = regions.Boxes(core.cast(table[0], "int64"), top, left, bottom, right)
    return core.cast(regions.position_sensitive_means(x, boxes, group), like(floating(x), x).dtype)


@operator("PSROIPooling", group_size=positive, output_dim=positive)
def ps_roi_pooling(
    x: Tensor, rois: Tensor, *, spatial_scale: float, group_size: int, output_dim: int
) -> Tensor:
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
    dy: Tensor,
    rois: Tensor,
    *,
    input_size: Shape,
    spatial_scale: float,
    group_size: int,
    output_dim: int,
    images: Size | None = None,
) -> Tensor:
    """The gradient of PSROIPooling's features, whose height and width are `input_size`.

    There are as many `images` as the rois have batches, unless that is given.
    """
    shaped(rois, ("batch", 5, "rois"), "the rois")
    shape = (rois.shape[0] if images is None else images, output_dim * group_size**2, *input_size)
    return transposed(
        lambda x: _ps_roi_pool(x, rois, spatial_scale, group_size, output_dim), shape, dy
    )


def _deformed(
    x: Tensor,
    offsets: Tensor,
    strides: Shape,
    pads: Shape,
    ksize: Shape,
    dilations: Shape,
    data_format: str,
    groups: int,
    modulated: bool,
) -> Tensor:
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
    across, down, *masks = core.unstack(offsets, 1)
    y = nn.deformed_windows(images, sliding, [down, across], masks[0] if modulated else None)
    y = core.transpose(y, (0, 1, 4, 2, 5, 3))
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
    x: Tensor,
    offsets: Tensor,
    *,
    strides: Shape,
    pads: Shape,
    ksize: Shape,
    dilations: Shape = (1, 1, 1, 1),
    data_format: str = "NCHW",
    deformable_groups: int = 1,
    modulated: bool = True,
) -> Tensor:
    """Each window of a deformable convolution, laid side by side: (N, C, oh * kh, ow * kw).

    The offsets' channels are [x, y, mask][group][kh][kw], without the mask unless `modulated`.
    """
    return _deformed(
        x, offsets, strides, pads, ksize, dilations, data_format, deformable_groups, modulated
    )


@operator("DeformableOffsetsGrad", **_DEFORMABLE)
def deformable_offsets_grad(
    dy: Tensor,
    x: Tensor,
    offsets: Tensor,
    *,
    strides: Shape,
    pads: Shape,
    kernel_size: Shape,
    dilations: Shape = (1, 1, 1, 1),
    data_format: str = "NCHW",
    deformable_groups: int = 1,
    modulated: bool = True,
) -> tuple[Tensor, Tensor]:
    """The gradients of DeformableOffsets' input and offsets."""
    how = strides, pads, kernel_size, dilations, data_format, deformable_groups, modulated
    return gradients(lambda x, offsets: _deformed(x, offsets, *how), [x, offsets], dy)
