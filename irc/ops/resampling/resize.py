"""Resizing, one axis at a time.

Output i reads the input at i * in / out, at (i + 1/2) * in / out - 1/2 with half-pixel centres, or
at i * (in - 1) / (out - 1) with aligned corners. These are kept as exact fractions, so that both
back ends pick the same pixels. Interpolated integers become float32.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.dims import Shape, Size
from irc.errors import ArgumentError
from irc.nn.checks import shaped, sizes_of
from irc.nn.precision import floating, like
from irc.ops.attributes import ints, number, one_of
from irc.ops.base import operator
from irc.ops.layout import FORMATS, channels_first, in_format, spatial_sizes, transposed

Taps = tuple[Array, Array]  # (tap, output) tables of input positions and of their weights


def _coordinates(align_corners: bool, half_pixel_centers: bool) -> str:
    if align_corners and half_pixel_centers:
        raise ArgumentError("align_corners and half_pixel_centers cannot both be True")
    return (
        "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric"
    )


def _sources(
    size: Size, count: Size, coordinates: str, scale: Fraction | None
) -> tuple[Array, Size]:
    """Where each output reads the input, as numerators and their denominator."""
    index = core.arange(count)
    if coordinates == "align_corners":
        return index * (size - 1), dims.maximum(count - 1, 1)
    size, count = (scale.denominator, scale.numerator) if scale else (size, count)
    if coordinates == "half_pixel":
        return (2 * index + 1) * size - count, 2 * count
    return index * size, count


def _triangle(d: Array) -> Array:
    return core.where(d < 1, 1 - d, 0)


def _keys(d: Array, a: float = -0.5) -> Array:
    near, far = ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4)
    return core.where(d < 1, near, core.where(d < 2, far, 0))


def _taps(method: str, numerators: Array, denominator: Size, size: Size, dtype: Any) -> Taps:
    offsets = core.asarray([[0], [1]] if method == "linear" else [[-1], [0], [1], [2]])
    table = numerators // denominator + offsets
    distance = abs(core.cast(table * denominator - numerators, dtype)) / denominator
    if method == "linear":
        return table, _triangle(distance)
    if method == "cubic":
        return table, _keys(distance, -0.75)
    weights = core.where((table >= 0) & (table < size), _keys(distance), 0)
    return table, weights / core.reduce_sum(weights, 0)


def _weighted(x: Array, axis: int, taps: Taps) -> Array:
    table, weights = taps
    taken = core.take(x, core.clip(table, 0, x.shape[axis] - 1), axis)
    return core.reduce_sum(taken * core.expand_dims(weights, range(2, x.ndim + 1 - axis)), axis)


def _check_not_empty(sizes: Shape) -> None:
    if any(dims.less(size, 1) for size in sizes):
        raise ArgumentError(f"cannot resize from or to an empty axis: the sizes are {sizes}")


def _resize(
    x: Array,
    layout: str,
    size: Any,
    method: str,
    coordinates: str,
    scales: Sequence[Fraction] = (),
    steps: int = 0,
) -> Array:
    """The method is "nearest", "linear", "cubic" (a = -0.75) or "keys" (a = -0.5, renormalized).

    With `steps`, each place is rounded to one of that many for each pixel.
    """
    shaped(x, layout, "the input")
    axes = [k for k, letter in enumerate(layout) if letter not in "NC"]
    y = x if method == "nearest" else floating(x)
    for k, (axis, count) in enumerate(
        zip(axes, sizes_of(size, len(axes), "the size"), strict=True)
    ):
        n, scale = x.shape[axis], scales[k] if scales else None
        _check_not_empty((n, count))
        if dims.same(n, count):
            continue
        numerators, denominator = _sources(n, count, coordinates, scale)
        # Whatever the scale, a size that stays is a copy, and "nearest" doubles one by repeating.
        for times in () if not scale else (1, 2) if method == "nearest" else (1,):
            repeated = core.arange(count) // times * denominator
            numerators = core.where(core.equal(count, times * n), repeated, numerators)
        if steps:
            numerators = (2 * steps * numerators + denominator) // (2 * denominator)
            denominator = steps
        if method == "nearest":
            half = 0 if coordinates == "asymmetric" else denominator
            y = core.take(
                y, core.minimum((2 * numerators + half) // (2 * denominator), n - 1), axis
            )
        else:
            y = _weighted(y, axis, _taps(method, numerators, denominator, n, y.dtype))
    return like(y, x)


def _resize_grad(dy: Array, layout: str, sizes: Shape, *how: Any) -> Array:
    """The transpose of `_resize` from the spatial `sizes` to dy's."""
    shaped(dy, layout, "the gradient")
    remaining = iter(sizes)
    shape = [
        n if axis in "NC" else next(remaining) for axis, n in zip(layout, dy.shape, strict=True)
    ]
    return transposed(
        lambda x: _resize(x, layout, spatial_sizes(dy.shape, layout), *how), shape, dy
    )


def _grad_like(dy: Array, x: Array, layout: str, *how: Any) -> Array:
    sizes = spatial_sizes(core.shape(x), layout, "the input's shape")
    shaped(dy, (*x.shape[:2], *layout[2:]), "the gradient")
    return like(_resize_grad(dy, layout, sizes, *how), x)


@operator("ResizeBilinear", size=ints(2, 1))
def resize_bilinear(
    x: Array, *, size: Any, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    """Bilinear resizing of NCHW images."""
    return _resize(x, "NCHW", size, "linear", _coordinates(align_corners, half_pixel_centers))


@operator("ResizeBilinearV2")
def resize_bilinear_v2(
    x: Array, size: Any, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    """ResizeBilinear, with the size as an input."""
    return _resize(x, "NCHW", size, "linear", _coordinates(align_corners, half_pixel_centers))


@operator("ResizeBilinearGrad")
def resize_bilinear_grad(
    dy: Array, x: Array, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    """ResizeBilinear's gradient."""
    return _grad_like(dy, x, "NCHW", "linear", _coordinates(align_corners, half_pixel_centers))


def _bicubic(align_corners: bool, half_pixel_centers: bool) -> tuple[str, str, tuple[()], int]:
    method = "keys" if half_pixel_centers else "cubic"
    return method, _coordinates(align_corners, half_pixel_centers), (), 1024


@operator("ResizeBicubic")
def resize_bicubic(
    x: Array, size: Any, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    """Bicubic resizing of NCHW images: a is -0.75, or -0.5 with half-pixel centres.

    As in MindSpore, places are rounded to 1/1024 of a pixel. ResizeV2's "cubic" does not round.
    """
    return _resize(x, "NCHW", size, *_bicubic(align_corners, half_pixel_centers))


@operator("ResizeBicubicGrad")
def resize_bicubic_grad(
    dy: Array, x: Array, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    """ResizeBicubic's gradient."""
    return _grad_like(dy, x, "NCHW", *_bicubic(align_corners, half_pixel_centers))


_MODES = one_of("align_corners", "half_pixel", "asymmetric")


@operator("ResizeLinear1D", coordinate_transformation_mode=_MODES)
def resize_linear_1d(
    x: Array, size: Any, *, coordinate_transformation_mode: str = "align_corners"
) -> Array:
    """Linear resizing of the last axis of (N, C, W)."""
    return _resize(x, "NCW", size, "linear", coordinate_transformation_mode)


@operator("ResizeLinear1DGrad", coordinate_transformation_mode=_MODES)
def resize_linear_1d_grad(
    dy: Array, x: Array, *, coordinate_transformation_mode: str = "align_corners"
) -> Array:
    """ResizeLinear1D's gradient."""
    return _grad_like(dy, x, "NCW", "linear", coordinate_transformation_mode)


@operator("ResizeNearestNeighbor", size=ints(2, 1))
def resize_nearest_neighbor(x: Array, *, size: Any, align_corners: bool = False) -> Array:
    """Resizing of NCHW images by the pixel at or before each place; the nearest, if aligned."""
    return _resize(x, "NCHW", size, "nearest", _coordinates(align_corners, False))


@operator("ResizeNearestNeighborGrad")
def resize_nearest_neighbor_grad(dy: Array, size: Any, *, align_corners: bool = False) -> Array:
    """ResizeNearestNeighbor's gradient, from the height and width of its input."""
    return _resize_grad(
        dy, "NCHW", sizes_of(size, 2, "the size"), "nearest", _coordinates(align_corners, False)
    )


@operator("ResizeNearestNeighborV2", data_format=FORMATS[2])
def resize_nearest_neighbor_v2(
    x: Array,
    size: Any,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    data_format: str = "NHWC",
) -> Array:
    """ResizeNearestNeighbor, with the size as an input."""
    return _resize(x, data_format, size, "nearest", _coordinates(align_corners, half_pixel_centers))


@operator("ResizeNearestNeighborV2Grad", data_format=FORMATS[2])
def resize_nearest_neighbor_v2_grad(
    dy: Array,
    size: Any,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    data_format: str = "NHWC",
) -> Array:
    """ResizeNearestNeighborV2's gradient, from the height and width of its input."""
    coordinates = _coordinates(align_corners, half_pixel_centers)
    return _resize_grad(dy, data_format, sizes_of(size, 2, "the size"), "nearest", coordinates)


_V2: dict[str, Any] = {
    "coordinate_transformation_mode": one_of("half_pixel", "align_corners"),
    "mode": one_of("nearest", "linear", "cubic"),
}


def _v2_method(mode: str, coordinates: str) -> tuple[str, str]:
    if mode == "nearest" and coordinates != "half_pixel":
        raise ArgumentError("the mode 'nearest' needs coordinate_transformation_mode='half_pixel'")
    return mode, "asymmetric" if mode == "nearest" else coordinates


@operator("ResizeV2", **_V2)
def resize_v2(
    x: Array,
    roi: Any,
    scales: Any,
    sizes: Any,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "nearest",
) -> Array:
    """NCHW images resized to the shape `sizes`; `roi` and `scales` are not read.

    As in MindSpore, "nearest" reads the pixel floor(i * in / out).
    """
    shape = sizes_of(sizes, 4, "sizes", 0)
    shaped(x, (*shape[:2], "H", "W"), "the input")
    return _resize(x, "NCHW", shape[2:], *_v2_method(mode, coordinate_transformation_mode))


@operator("ResizeV2Grad", **_V2)
def resize_v2_grad(
    dy: Array,
    roi: Any,
    scales: Any,
    x_shape: Any,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "nearest",
) -> Array:
    """ResizeV2's gradient."""
    return _resize_grad(
        dy,
        "NCHW",
        spatial_sizes(x_shape, "NCHW"),
        *_v2_method(mode, coordinate_transformation_mode),
    )


@operator("ResizeArea")
def resize_area(x: Array, size: Any, *, align_corners: bool = False) -> Array:
    """NHWC images resized by the mean over the area that each output pixel covers."""
    shaped(x, "NHWC", "the input")
    y = floating(x)
    for axis, count in enumerate(sizes_of(size, 2, "the size"), 1):
        _check_not_empty((x.shape[axis], count))
        shrink = dims.minimum(count - 1, 1) if align_corners else 0
        width, pixel = dims.maximum(x.shape[axis] - shrink, 1), count - shrink  # in 1/pixel units
        starts = core.arange(count) * width
        table = starts // pixel + core.expand_dims(core.arange(width // pixel + 2), 1)
        overlap = core.minimum((table + 1) * pixel, starts + width) - core.maximum(
            table * pixel, starts
        )
        y = _weighted(y, axis, (table, core.cast(core.maximum(overlap, 0), y.dtype) / width))
    return y


def _three_sizes(value: Any) -> Any:
    return None if value is None or value in ((), []) else ints(3, 1)(value)


def _three_scales(value: Any) -> Any:
    if value is None or value in ((), []):
        return None
    scales = tuple(map(number, value)) if isinstance(value, tuple | list) else ()
    if len(scales) != 3 or not all(0 < scale < math.inf for scale in scales):
        raise ValueError("must be three positive numbers")
    return scales


_UPSAMPLING: dict[str, Any] = {
    "output_size": _three_sizes,
    "scales": _three_scales,
    "input_size": core.as_shape,
}


def _upsample(x: Array, output_size: Any, scales: Any, method: str, coordinates: str) -> Array:
    if (output_size is None) == (scales is None):
        raise ArgumentError("give one of output_size and scales")
    shaped(x, "NCDHW", "the input")
    exact = [Fraction(scale).limit_denominator(10**6) for scale in scales or ()]
    scaled = [n * s.numerator // s.denominator for n, s in zip(x.shape[2:], exact, strict=False)]
    return _resize(x, "NCDHW", output_size or scaled, method, coordinates, exact)


@operator("UpsampleNearest3D", **_UPSAMPLING)
def upsample_nearest_3d(x: Array, *, output_size: Any = None, scales: Any = None) -> Array:
    """NCDHW volumes resized to `output_size`, or to floor(size * scale), by repeating elements."""
    return _upsample(x, output_size, scales, "nearest", "asymmetric")


@operator("UpsampleNearest3DGrad", **_UPSAMPLING)
def upsample_nearest_3d_grad(
    dy: Array, *, input_size: Any, output_size: Any = None, scales: Any = None
) -> Array:
    """UpsampleNearest3D's gradient."""
    return transposed(
        lambda x: _upsample(x, output_size, scales, "nearest", "asymmetric"), input_size, dy
    )


@operator("UpsampleTrilinear3D", **_UPSAMPLING)
def upsample_trilinear_3d(
    x: Array, *, output_size: Any = None, scales: Any = None, align_corners: bool = False
) -> Array:
    """Trilinear resizing of NCDHW volumes, with half-pixel centres unless corners are aligned."""
    return _upsample(
        x, output_size, scales, "linear", _coordinates(align_corners, not align_corners)
    )


@operator("UpsampleTrilinear3DGrad", **_UPSAMPLING)
def upsample_trilinear_3d_grad(
    dy: Array,
    *,
    input_size: Any,
    output_size: Any = None,
    scales: Any = None,
    align_corners: bool = False,
) -> Array:
    """UpsampleTrilinear3D's gradient."""
    coordinates = _coordinates(align_corners, not align_corners)
    return transposed(
        lambda x: _upsample(x, output_size, scales, "linear", coordinates), input_size, dy
    )


def _lanczos(radius: int) -> Callable[[Array], Array]:
    def kernel(d: Array) -> Array:
        is_central = d < 1e-3  # where the quotient and its derivative lose their digits
        angle = core.where(is_central, 1, d) * math.pi
        outer = radius * core.sin(angle) * core.sin(angle / radius) / (angle * angle)
        central = 1 - d * d * (math.pi**2 * (1 + radius**-2) / 6)
        return core.where(is_central, central, core.where(d < radius, outer, 0))

    return kernel


def _mitchell(d: Array) -> Array:
    near, far = (7 / 6 * d - 2) * d * d + 8 / 9, ((2 - 7 / 18 * d) * d - 10 / 3) * d + 16 / 9
    return core.where(d < 1, near, core.where(d < 2, far, 0))


_KERNELS: dict[str, Callable[[Array], Array]] = {
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
    "gaussian": lambda d: core.where(d < 1.5, core.exp(-2 * d * d), 0),
    "box": lambda d: (core.sign(0.5 - d) + 1) / 2,
    "triangle": _triangle,
    "keyscubic": _keys,
    "mitchellcubic": _mitchell,
}


def _scaled(
    x: Array, size: Any, scale: Array, translation: Array, kernel_type: str, antialias: bool
) -> Array:
    y = floating(channels_first(x, "NHWC"))
    shaped(scale, [2], "the scale")
    shaped(translation, [2], "the translation")
    scale, translation = core.cast(scale, y.dtype), core.cast(translation, y.dtype)
    if scale.value is not None and not (scale.value > 0).all():
        raise ArgumentError(f"the scale must be positive, got {scale.value}")
    matrices = []  # dense, because the kernel's width is known only at run time
    for k, (n, count) in enumerate(zip(y.shape[2:], sizes_of(size, 2, "the size"), strict=True)):
        centres = core.expand_dims(
            (core.arange(count, y.dtype) + 0.5 - translation[k]) / scale[k], 1
        )
        distance = abs(core.arange(n, y.dtype) + 0.5 - centres)
        weights = _KERNELS[kernel_type](
            distance * core.minimum(scale[k], 1) if antialias else distance
        )
        total = core.reduce_sum(weights, 1, keepdims=True)
        is_used = (centres >= 0) & (centres <= n) & (abs(total) > 1e-35)
        matrices.append(core.where(is_used, weights / core.where(is_used, total, 1), 0))
    return in_format(matrices[0] @ (y @ core.swapaxes(matrices[1], 0, 1)), "NHWC")


@operator("ScaleAndTranslate", kernel_type=one_of(*_KERNELS))
def scale_and_translate(
    x: Array,
    size: Any,
    scale: Array,
    translation: Array,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Array:
    """NHWC images resampled so that the point p moves to p * scale + translation; zero outside."""
    return _scaled(x, size, scale, translation, kernel_type, antialias)


@operator("ScaleAndTranslateGrad", kernel_type=one_of(*_KERNELS))
def scale_and_translate_grad(
    dy: Array,
    x: Array,
    scale: Array,
    translation: Array,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Array:
    """The gradient of ScaleAndTranslate's images."""
    size = spatial_sizes(core.shape(dy), "NHWC", "the gradient's shape")
    return transposed(
        lambda x: _scaled(x, size, scale, translation, kernel_type, antialias), core.shape(x), dy
    )
