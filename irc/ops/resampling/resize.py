"""Resizing. Places are exact fractions, and interpolated integers become float32."""

import math
from collections.abc import Sequence
from typing import Any

from irc import core, dims
from irc.core import Tensor
from irc.dims import Shape, Size
from irc.errors import ArgumentError
from irc.nn import resize as nn
from irc.nn.checks import Sizes, refuse_if_known, shaped, sizes_of
from irc.nn.precision import floating, like
from irc.ops.attributes import ints, number, one_of
from irc.ops.base import operator
from irc.ops.layout import FORMATS, channels_first, gradients, in_format, spatial_sizes, transposed
from irc.ops.ratios import simplest_ratio

Ratio = tuple[int, int]
_CUBIC = {"linear": None, "cubic": -0.75, "keys": -0.5}
_MOST_REPEATS = 32


def _coordinates(align_corners: bool, half_pixel_centers: bool) -> str:
    if align_corners and half_pixel_centers:
        raise ArgumentError("align_corners and half_pixel_centers cannot both be True")
    return (
        "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric"
    )


def _check_not_empty(sizes: Shape) -> None:
    if any(dims.less(size, 1) for size in sizes):
        raise ArgumentError(f"cannot resize from or to an empty axis: the sizes are {sizes}")


def _nearest(x: Tensor, axis: int, new: Size, coordinates: str, scale: Ratio | None) -> Tensor:
    old = x.shape[axis]
    if coordinates != "align_corners" and not scale:
        for times in range(2, _MOST_REPEATS + 1):
            if dims.same(new, old * times):
                return nn.repeated(x, axis, times)
    numerators, denominator = nn.exact_places(old, new, coordinates, scale)
    half = 0 if coordinates == "asymmetric" else denominator
    positions = (2 * numerators + half) // (2 * denominator)
    if scale:  # whatever it is, a size that stays is a copy, and one that doubles is repeated
        for times in (1, 2):
            positions = core.where(
                core.equal(new, old * times), core.arange(new) // times, positions
            )
    return core.take(x, core.minimum(positions, old - 1), axis)


def _interpolated(
    x: Tensor, axis: int, new: Size, method: str, coordinates: str, scale: Ratio | None, steps: int
) -> Tensor:
    old = x.shape[axis]
    numerators, denominator = nn.exact_places(old, new, coordinates, scale)
    if scale:  # whatever it is, a size that stays is a copy
        numerators = core.where(core.equal(new, old), core.arange(new) * denominator, numerators)
    if steps:
        numerators = (2 * steps * numerators + denominator) // (2 * denominator)
        denominator = steps
    low = numerators // denominator
    fraction = core.cast(numerators - low * denominator, x.dtype) / denominator
    taps = nn.filter_taps(low, fraction, old, _CUBIC[method], exclude_outside=method == "keys")
    return nn.weighted(x, axis, taps)


def _resize(
    x: Tensor,
    layout: str,
    size: Sizes,
    method: str,
    coordinates: str,
    scales: Sequence[Ratio] = (),
    steps: int = 0,
) -> Tensor:
    """The method is "nearest", "linear", "cubic" (a = -0.75) or "keys" (a = -0.5, renormalized).

    With `steps`, each place is rounded to one of that many for each pixel.
    """
    x = shaped(x, layout, "the input")
    axes = [k for k, letter in enumerate(layout) if letter not in "NC"]
    y = x if method == "nearest" else floating(x)
    for k, new in enumerate(sizes_of(size, len(axes), "the size")):
        axis, scale = axes[k], scales[k] if scales else None
        _check_not_empty((x.shape[axis], new))
        if dims.same(x.shape[axis], new):
            continue
        if method == "nearest":
            y = _nearest(y, axis, new, coordinates, scale)
        else:
            y = _interpolated(y, axis, new, method, coordinates, scale, steps)
    return like(y, x)


def _resize_grad(dy: Tensor, layout: str, sizes: Shape, *how: Any) -> Tensor:
    """The transpose of `_resize` from the spatial `sizes` to dy's."""
    shaped(dy, layout, "the gradient")
    shape = (*dy.shape[:2], *sizes) if layout[1] == "C" else (dy.shape[0], *sizes, dy.shape[-1])
    return transposed(
        lambda x: _resize(x, layout, spatial_sizes(dy.shape, layout), *how), shape, dy
    )


def _grad_like(dy: Tensor, x: Tensor, layout: str, *how: Any) -> Tensor:
    sizes = spatial_sizes(core.shape(x), layout, "the input's shape")
    shaped(dy, (*x.shape[:2], *layout[2:]), "the gradient")
    return like(_resize_grad(dy, layout, sizes, *how), x)


@operator("ResizeBilinear", size=ints(2, 1))
def resize_bilinear(
    x: Tensor, *, size: Sizes, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """Bilinear resizing of NCHW images."""
    return _resize(x, "NCHW", size, "linear", _coordinates(align_corners, half_pixel_centers))


@operator("ResizeBilinearV2")
def resize_bilinear_v2(
    x: Tensor, size: Sizes, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """ResizeBilinear, with the size as an input."""
    return _resize(x, "NCHW", size, "linear", _coordinates(align_corners, half_pixel_centers))


@operator("ResizeBilinearGrad")
def resize_bilinear_grad(
    dy: Tensor, x: Tensor, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """ResizeBilinear's gradient."""
    return _grad_like(dy, x, "NCHW", "linear", _coordinates(align_corners, half_pixel_centers))


def _bicubic(align_corners: bool, half_pixel_centers: bool) -> tuple[str, str, tuple[()], int]:
    method = "keys" if half_pixel_centers else "cubic"
    return method, _coordinates(align_corners, half_pixel_centers), (), 1024


@operator("ResizeBicubic")
def resize_bicubic(
    x: Tensor, size: Sizes, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """Bicubic resizing of NCHW images: a is -0.75, or -0.5 with half-pixel centres.

    As in MindSpore, places are rounded to 1/1024 of a pixel. ResizeV2's "cubic" does not round.
    """
    return _resize(x, "NCHW", size, *_bicubic(align_corners, half_pixel_centers))


@operator("ResizeBicubicGrad")
def resize_bicubic_grad(
    dy: Tensor, x: Tensor, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """ResizeBicubic's gradient."""
    return _grad_like(dy, x, "NCHW", *_bicubic(align_corners, half_pixel_centers))


_MODES = one_of("align_corners", "half_pixel", "asymmetric")


@operator("ResizeLinear1D", coordinate_transformation_mode=_MODES)
def resize_linear_1d(
    x: Tensor, size: Sizes, *, coordinate_transformation_mode: str = "align_corners"
) -> Tensor:
    """Linear resizing of the last axis of (N, C, W)."""
    return _resize(x, "NCW", size, "linear", coordinate_transformation_mode)


@operator("ResizeLinear1DGrad", coordinate_transformation_mode=_MODES)
def resize_linear_1d_grad(
    dy: Tensor, x: Tensor, *, coordinate_transformation_mode: str = "align_corners"
) -> Tensor:
    """ResizeLinear1D's gradient."""
    return _grad_like(dy, x, "NCW", "linear", coordinate_transformation_mode)


@operator("ResizeNearestNeighbor", size=ints(2, 1))
def resize_nearest_neighbor(x: Tensor, *, size: Sizes, align_corners: bool = False) -> Tensor:
    """Resizing of NCHW images by the pixel at or before each place; the nearest, if aligned."""
    return _resize(x, "NCHW", size, "nearest", _coordinates(align_corners, False))


@operator("ResizeNearestNeighborGrad")
def resize_nearest_neighbor_grad(dy: Tensor, size: Sizes, *, align_corners: bool = False) -> Tensor:
    """ResizeNearestNeighbor's gradient, from the height and width of its input."""
    return _resize_grad(
        dy, "NCHW", sizes_of(size, 2, "the size"), "nearest", _coordinates(align_corners, False)
    )


@operator("ResizeNearestNeighborV2", data_format=FORMATS[2])
def resize_nearest_neighbor_v2(
    x: Tensor,
    size: Sizes,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    data_format: str = "NHWC",
) -> Tensor:
    """ResizeNearestNeighbor, with the size as an input."""
    return _resize(x, data_format, size, "nearest", _coordinates(align_corners, half_pixel_centers))


@operator("ResizeNearestNeighborV2Grad", data_format=FORMATS[2])
def resize_nearest_neighbor_v2_grad(
    dy: Tensor,
    size: Sizes,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    data_format: str = "NHWC",
) -> Tensor:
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
    x: Tensor,
    roi: Tensor,
    scales: Tensor,
    sizes: Sizes,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "nearest",
) -> Tensor:
    """NCHW images resized to the shape `sizes`; `roi` and `scales` are not read.

    As in MindSpore, "nearest" reads the pixel floor(i * in / out).
    """
    shape = sizes_of(sizes, 4, "sizes", 0)
    shaped(x, (*shape[:2], "H", "W"), "the input")
    return _resize(x, "NCHW", shape[2:], *_v2_method(mode, coordinate_transformation_mode))


@operator("ResizeV2Grad", **_V2)
def resize_v2_grad(
    dy: Tensor,
    roi: Tensor,
    scales: Tensor,
    x_shape: Sizes,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "nearest",
) -> Tensor:
    """ResizeV2's gradient."""
    return _resize_grad(
        dy,
        "NCHW",
        spatial_sizes(x_shape, "NCHW"),
        *_v2_method(mode, coordinate_transformation_mode),
    )


def _by_area(x: Tensor, size: Sizes, align_corners: bool) -> Tensor:
    shaped(x, "NHWC", "the input")
    y = floating(x)
    for axis, count in enumerate(sizes_of(size, 2, "the size"), 1):
        _check_not_empty((x.shape[axis], count))
        y = nn.weighted(y, axis, nn.area_taps(x.shape[axis], count, align_corners, y.dtype))
    return y


@operator("ResizeArea")
def resize_area(x: Tensor, size: Sizes, *, align_corners: bool = False) -> Tensor:
    """NHWC images resized by the mean over the area that each output pixel covers."""
    return _by_area(x, size, align_corners)


@operator("ResizeAreaGrad")
def resize_area_grad(dy: Tensor, x: Tensor, *, align_corners: bool = False) -> Tensor:
    """ResizeArea's gradient."""
    size = spatial_sizes(core.shape(dy), "NHWC", "the gradient's shape")
    return like(transposed(lambda x: _by_area(x, size, align_corners), core.shape(x), dy), x)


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


def _upsample(
    x: Tensor,
    output_size: Shape | None,
    scales: tuple[float, ...] | None,
    method: str,
    coordinates: str,
) -> Tensor:
    if (output_size is None) == (scales is None):
        raise ArgumentError("give one of output_size and scales")
    shaped(x, "NCDHW", "the input")
    exact = [simplest_ratio(scale) for scale in scales or ()]
    scaled = [n * up // down for n, (up, down) in zip(x.shape[2:], exact, strict=False)]
    return _resize(x, "NCDHW", output_size or scaled, method, coordinates, exact)


@operator("UpsampleNearest3D", **_UPSAMPLING)
def upsample_nearest_3d(
    x: Tensor, *, output_size: Shape | None = None, scales: tuple[float, ...] | None = None
) -> Tensor:
    """NCDHW volumes resized to `output_size`, or to floor(size * scale), by repeating elements."""
    return _upsample(x, output_size, scales, "nearest", "asymmetric")


@operator("UpsampleNearest3DGrad", **_UPSAMPLING)
def upsample_nearest_3d_grad(
    dy: Tensor,
    *,
    input_size: Sizes,
    output_size: Shape | None = None,
    scales: tuple[float, ...] | None = None,
) -> Tensor:
    """UpsampleNearest3D's gradient."""
    return transposed(
        lambda x: _upsample(x, output_size, scales, "nearest", "asymmetric"), input_size, dy
    )


@operator("UpsampleTrilinear3D", **_UPSAMPLING)
def upsample_trilinear_3d(
    x: Tensor,
    *,
    output_size: Shape | None = None,
    scales: tuple[float, ...] | None = None,
    align_corners: bool = False,
) -> Tensor:
    """Trilinear resizing of NCDHW volumes, with half-pixel centres unless corners are aligned."""
    return _upsample(
        x, output_size, scales, "linear", _coordinates(align_corners, not align_corners)
    )


@operator("UpsampleTrilinear3DGrad", **_UPSAMPLING)
def upsample_trilinear_3d_grad(
    dy: Tensor,
    *,
    input_size: Sizes,
    output_size: Shape | None = None,
    scales: tuple[float, ...] | None = None,
    align_corners: bool = False,
) -> Tensor:
    """UpsampleTrilinear3D's gradient."""
    coordinates = _coordinates(align_corners, not align_corners)
    return transposed(
        lambda x: _upsample(x, output_size, scales, "linear", coordinates), input_size, dy
    )


def _scaled(
    x: Tensor, size: Sizes, scale: Tensor, translation: Tensor, kernel_type: str, antialias: bool
) -> Tensor:
    y = floating(channels_first(x, "NHWC"))
    shaped(scale, [2], "the scale")
    shaped(translation, [2], "the translation")
    scale, translation = core.cast(scale, y.dtype), core.cast(translation, y.dtype)
    refuse_if_known(~(scale > 0), "the scale must be positive")
    down, across = [
        nn.resampling_matrix(y.shape[2 + k], new, scale[k], translation[k], kernel_type, antialias)
        for k, new in enumerate(sizes_of(size, 2, "the size"))
    ]
    return in_format(down @ (y @ core.swapaxes(across, 0, 1)), "NHWC")


@operator("ScaleAndTranslate", kernel_type=one_of(*nn.FILTERS))
def scale_and_translate(
    x: Tensor,
    size: Sizes,
    scale: Tensor,
    translation: Tensor,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Tensor:
    """NHWC images resampled so that the point p moves to p * scale + translation; zero outside."""
    return _scaled(x, size, scale, translation, kernel_type, antialias)


@operator("ScaleAndTranslateGrad", kernel_type=one_of(*nn.FILTERS))
def scale_and_translate_grad(
    dy: Tensor,
    x: Tensor,
    scale: Tensor,
    translation: Tensor,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Tensor:
    """The gradient of ScaleAndTranslate's images."""
    size = spatial_sizes(core.shape(dy), "NHWC", "the gradient's shape")
    return transposed(
        lambda x: _scaled(x, size, scale, translation, kernel_type, antialias), core.shape(x), dy
    )


@operator("ScaleAndTranslateGradMotion", kernel_type=one_of(*nn.FILTERS))
def scale_and_translate_grad_motion(
    dy: Tensor,
    x: Tensor,
    scale: Tensor,
    translation: Tensor,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> tuple[Tensor, Tensor]:
    """The gradients of ScaleAndTranslate's scale and translation."""
    size = spatial_sizes(core.shape(dy), "NHWC", "the gradient's shape")
    return gradients(
        lambda scale, shift: _scaled(x, size, scale, shift, kernel_type, antialias),
        [core.asarray(scale), core.asarray(translation)],
        dy,
    )
