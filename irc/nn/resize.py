"""Resizing, one axis at a time: each output is a weighted sum of a few inputs.

Output i lies at i * old / new in the input ("asymmetric"), at (i + 1/2) * old / new - 1/2
("half_pixel"), or at i * (old - 1) / (new - 1) ("align_corners"). `exact_places` keeps these as
fractions, so that every back end picks the same pixels. `rounded_places` computes them in float32,
as ONNX runtimes do, where the rounding decides which pixel is the nearest.
"""

import math
from typing import NamedTuple

from irc import core, dims
from irc.core import Tensor
from irc.dims import Size
from irc.dtypes import DType

FILTERS = (
    "lanczos1",
    "lanczos3",
    "lanczos5",
    "gaussian",
    "box",
    "triangle",
    "keyscubic",
    "mitchellcubic",
)
_LANCZOS_RADII = {"lanczos1": 1, "lanczos3": 3, "lanczos5": 5}
_MOST_UNROLLED_TAPS = 8


class Taps(NamedTuple):
    """Two (tap, output) tables. A position beyond an end reads that end."""

    positions: Tensor
    weights: Tensor


# Filters: the weight of an input at a distance d, in pixels.


def triangle(d: Tensor) -> Tensor:
    return core.where(d < 1, 1 - d, 0)


def keys_cubic(d: Tensor, a: float) -> Tensor:
    near, far = ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4)
    return core.where(d < 1, near, core.where(d < 2, far, 0))


def _lanczos(d: Tensor, radius: int) -> Tensor:
    is_central = d < 1e-3  # where the quotient and its derivative lose their digits
    angle = core.where(is_central, 1, d) * math.pi
    outer = radius * core.sin(angle) * core.sin(angle / radius) / (angle * angle)
    central = 1 - d * d * (math.pi**2 * (1 + radius**-2) / 6)
    return core.where(is_central, central, core.where(d < radius, outer, 0))


def _filtered(d: Tensor, name: str) -> Tensor:
    if name in _LANCZOS_RADII:
        return _lanczos(d, _LANCZOS_RADII[name])
    if name == "gaussian":
        return core.where(d < 1.5, core.exp(-2 * d * d), 0)
    if name == "box":
        return (core.sign(0.5 - d) + 1) / 2
    if name == "mitchellcubic":
        near, far = (7 / 6 * d - 2) * d * d + 8 / 9, ((2 - 7 / 18 * d) * d - 10 / 3) * d + 16 / 9
        return core.where(d < 1, near, core.where(d < 2, far, 0))
    return triangle(d) if name == "triangle" else keys_cubic(d, -0.5)


# Where each output lies in the input.


def exact_places(
    old: Size, new: Size, coordinates: str, scale: tuple[int, int] | None = None
) -> tuple[Tensor, Size]:
    """Numerators and their denominator. A `scale`, as a ratio, takes the place of new / old."""
    index = core.arange(new)
    if coordinates == "align_corners":
        return index * (old - 1), dims.maximum(new - 1, 1)
    grown, given = scale or (new, old)
    if coordinates == "half_pixel":
        return (2 * index + 1) * given - grown, 2 * grown
    return index * given, grown


def rounded_places(
    old: Size, new: Size, coordinates: str, scale: Tensor, region: tuple[Tensor, ...] = ()
) -> Tensor:
    """For each of ONNX's coordinate modes. Only "tf_crop_and_resize" reads the region's ends."""
    index, before, after = (
        core.arange(new, "float32"),
        core.cast(old, "float32"),
        core.cast(new, "float32"),
    )
    steps = core.maximum(after - 1, 1)
    if coordinates == "align_corners":
        return index * (before - 1) / steps
    if coordinates == "asymmetric":
        return index / scale
    if coordinates == "tf_half_pixel_for_nn":
        return (index + 0.5) / scale
    if coordinates == "tf_crop_and_resize":
        low, high = region
        spread = low * (before - 1) + index * (high - low) * (before - 1) / steps
        return core.where(after > 1, spread, (low + high) * (before - 1) / 2)
    centered = (index + 0.5) / scale - 0.5
    if coordinates == "half_pixel_symmetric":
        return centered + before / 2 * (1 - after / (scale * before))
    return core.where(after > 1, centered, 0) if coordinates == "pytorch_half_pixel" else centered


# The weights, and their use.


def filter_taps(
    low: Tensor,
    fraction: Tensor,
    size: Size,
    cubic: float | None = None,
    *,
    exclude_outside: bool = False,
    shrink: float = 1.0,
) -> Taps:
    """The inputs around each place low + fraction: linear, or cubic with Keys's coefficient.

    A `shrink` below 1 widens the filter, against aliasing.
    """
    reach = math.ceil((1 if cubic is None else 2) / shrink)
    offsets = core.expand_dims(core.arange(2 * reach) + 1 - reach, 1)
    positions = low + offsets
    distance = core.absolute(core.cast(offsets, fraction.dtype) - fraction) * shrink
    weights = triangle(distance) if cubic is None else keys_cubic(distance, cubic)
    if exclude_outside:
        weights = core.where((positions >= 0) & (positions < size), weights, 0)
    if exclude_outside or shrink < 1:
        total = core.reduce_sum(weights, 0)
        weights = weights / core.where(total == 0, 1, total)
    return Taps(positions, weights)


def area_taps(old: Size, new: Size, align_corners: bool, dtype: DType) -> Taps:
    """The share of each input in the stretch that an output covers."""
    shrink = dims.minimum(new - 1, 1) if align_corners else 0
    width, pixel = dims.maximum(old - shrink, 1), new - shrink  # in units of 1 / pixel
    starts = core.arange(new) * width
    positions = starts // pixel + core.expand_dims(core.arange(width // pixel + 2), 1)
    ends = core.minimum((positions + 1) * pixel, starts + width)
    overlap = core.maximum(ends - core.maximum(positions * pixel, starts), 0)
    return Taps(positions, core.cast(overlap, dtype) / width)


def within_ends(positions: Tensor, size: Size) -> Tensor:
    return core.minimum(core.maximum(positions, 0), size - 1)


def weighted(x: Tensor, axis: int, taps: Taps) -> Tensor:
    positions, count = within_ends(taps.positions, x.shape[axis]), taps.positions.shape[0]
    weights = core.expand_dims(core.cast(taps.weights, x.dtype), range(2, x.ndim + 1 - axis))
    if not isinstance(count, int) or count > _MOST_UNROLLED_TAPS:
        return core.reduce_sum(core.take(x, positions, axis) * weights, axis)
    first, *rest = [core.take(x, positions[k], axis) * weights[k] for k in range(count)]
    return sum(rest, first)


def repeated(x: Tensor, axis: int, times: int) -> Tensor:
    """Each element several times over. Its gradient is far cheaper than a gather's."""
    old = x.shape[axis]
    copies = core.replace_at(x.shape, axis, old, times)
    spread = core.broadcast_to(core.expand_dims(x, axis + 1), copies)
    return core.reshape(spread, core.replace_at(x.shape, axis, old * times))


def resampling_matrix(
    old: Size, new: Size, scale: Tensor, shift: Tensor, filter_name: str, antialias: bool
) -> Tensor:
    """The (new, old) matrix that moves the point p to p * scale + shift, with zeros outside.

    It is dense, because the filter's width is known only at run time.
    """
    centres = core.expand_dims((core.arange(new, scale.dtype) + 0.5 - shift) / scale, 1)
    distance = core.absolute(core.arange(old, scale.dtype) + 0.5 - centres)
    weights = _filtered(distance * core.minimum(scale, 1) if antialias else distance, filter_name)
    total = core.reduce_sum(weights, 1, keepdims=True)
    is_used = (centres >= 0) & (centres <= old) & (core.absolute(total) > 1e-35)
    return core.where(is_used, weights / core.where(is_used, total, 1), 0)
