"""Resize: along one axis at a time, each output is a weighted sum of a few inputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from irc import core, dims, dtypes
from irc.core import Array
from irc.dims import Size
from irc.errors import ArgumentError, UnsupportedError
from irc.onnx.importer.registry import check_choice, choose, onnx_op
from irc.onnx.importer.tensors import check_filled

_MOST_UNROLLED_TAPS = 8
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda at: core.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: core.floor(at + 0.5),
    "floor": core.floor,
    "ceil": core.ceil,
}


def linear_weight(distance: Array) -> Array:
    return core.where(distance < 1, 1 - distance, 0)


def cubic_weight(distance: Array, a: float = -0.75) -> Array:
    """Keys's cubic convolution kernel."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return core.where(distance <= 1, near, core.where(distance < 2, far, 0))


@dataclass
class _Axis:
    old: Size
    new: Size
    scale: Array  # a float32 scalar, as in runtimes, where its rounding decides the nearest input
    region: tuple[Array, Array]

    def coordinates(self, mode: str) -> Array:
        """Where each output lies in the input."""
        at, (low, high) = core.arange(self.new, "float32"), self.region
        old, new = (core.cast(size, "float32") for size in (self.old, self.new))
        steps, centered = core.maximum(new - 1, 1), (at + 0.5) / self.scale - 0.5
        formulas: dict[str, Callable[[], Array]] = {
            "half_pixel": lambda: centered,
            "half_pixel_symmetric": lambda: centered + old / 2 * (1 - new / (self.scale * old)),
            "pytorch_half_pixel": lambda: core.where(new > 1, centered, 0),
            "align_corners": lambda: at * (old - 1) / steps,
            "asymmetric": lambda: at / self.scale,
            "tf_half_pixel_for_nn": lambda: (at + 0.5) / self.scale,
            "tf_crop_and_resize": lambda: core.where(
                new > 1,
                low * (old - 1) + at * (high - low) * (old - 1) / steps,
                (low + high) * (old - 1) / 2,
            ),
        }
        return choose(formulas, mode, "coordinate_transformation_mode")()

    def clamped(self, at: Array) -> Array:
        return core.minimum(core.maximum(core.cast(at, "int64"), 0), self.old - 1)


def _is_given(x: Array) -> bool:
    return x is not None and not dims.same_shape(x.shape, (0,))


def _scaled(size: Size, scale: Array, offset: float = 0) -> Size:
    if scale.value is not None:
        if not 0 < (factor := float(scale)) < math.inf:
            raise ArgumentError(f"a scale must be positive, got {factor}")
        numerator, denominator = factor.as_integer_ratio()
        if not offset and denominator <= 64:  # exact, so an unknown size stays a formula
            return size * numerator // denominator
    return core.as_size(core.cast(core.floor(size * scale + offset), "int64"))


def _targets(old: list[Size], scales: Array, sizes: Array, policy: str) -> tuple[Any, Any]:
    """The new sizes and the scales."""
    if _is_given(scales) == _is_given(sizes):
        raise ArgumentError("it needs either scales or sizes")
    if _is_given(scales):
        factors = core.unstack(scales)
        return [_scaled(n, factor) for n, factor in zip(old, factors, strict=True)], factors
    new = core.as_shape(sizes)
    ratios = [
        core.cast(1 if dims.same(a, b) else a, "float32") / (1 if dims.same(a, b) else b)
        for a, b in zip(new, old, strict=True)
    ]
    policies = {"stretch": None, "not_larger": core.reduce_min, "not_smaller": core.reduce_max}
    if (pick := choose(policies, policy, "keep_aspect_ratio_policy")) is None:
        return new, ratios
    common = pick(core.stack(ratios))
    return [_scaled(n, common, 0.5) for n in old], [common] * len(old)


def _nearest(x: Array, axis: int, positions: Array) -> Array:
    old, new = x.shape[axis], positions.shape[0]
    if positions.value is not None and isinstance(old, int) and 0 < old <= new:
        times = new // old
        if np.array_equal(positions.value, np.arange(old).repeat(times)):  # a far cheaper gradient
            repeated = core.broadcast_to(
                core.expand_dims(x, axis + 1), core.replace_at(x.shape, axis, old, times)
            )
            return core.reshape(repeated, core.replace_at(x.shape, axis, new))
    return core.take(x, positions, axis)


def _weighted(x: Array, axis: int, positions: Array, weights: Array) -> Array:
    """Both tables are (taps, outputs)."""
    weights = core.expand_dims(core.cast(weights, x.dtype), range(2, x.ndim - axis + 1))
    if positions.shape[0] > _MOST_UNROLLED_TAPS:
        return core.reduce_sum(core.take(x, positions, axis) * weights, axis)
    return sum(core.take(x, at, axis) * w for at, w in zip(positions, weights, strict=True))


@onnx_op("Resize", since=11)
def resize(
    x: Array,
    roi: Array = None,
    scales: Array = None,
    sizes: Array = None,
    *,
    antialias: int = 0,
    axes: Any = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Array:
    check_choice(mode, "mode", "nearest", "linear", "cubic")
    if mode != "nearest" and not dtypes.is_float(x.dtype):
        raise UnsupportedError(f"{mode} interpolation of {x.dtype} values is not supported")
    axes = core.normalize_axes(axes, x.ndim)
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    old = [x.shape[axis] for axis in axes]
    new, factors = _targets(old, scales, sizes, keep_aspect_ratio_policy)
    resized = dict(zip(axes, new, strict=True))
    check_filled(tuple(resized.get(axis, size) for axis, size in enumerate(x.shape)), x)
    y, outside = core.widen(x), core.asarray(False)
    for k, axis in enumerate(axes):
        region = (roi[k], roi[len(axes) + k]) if crops else (0, 1)
        along = _Axis(old[k], new[k], factors[k], region)
        if not crops and along.scale.value is not None and along.scale.value == 1:
            continue
        at = along.coordinates(coordinate_transformation_mode)
        if crops:
            beyond = (at < 0) | (at > along.old - 1)
            outside = outside | core.expand_dims(beyond, range(1, x.ndim - axis))
        if mode == "nearest":
            rounded = choose(_ROUNDINGS, nearest_mode, "nearest_mode")(at)
            y = _nearest(y, axis, along.clamped(rounded))
            continue
        # Antialiasing widens the filter by the factor of shrinking.
        shrink = min(core.asarray(along.scale).concrete("the scale").item(), 1) if antialias else 1
        reach = math.ceil((1 if mode == "linear" else 2) / shrink)
        taps = core.floor(at) + core.expand_dims(core.arange(2 * reach, "float32") + 1 - reach, 1)
        distance = core.absolute(taps - at) * shrink
        weights = (
            linear_weight(distance) if mode == "linear" else cubic_weight(distance, cubic_coeff_a)
        )
        if exclude_outside:
            weights = core.where((taps < 0) | (taps > along.old - 1), 0, weights)
        if exclude_outside or antialias:
            total = core.reduce_sum(weights, 0)
            weights = weights / core.where(total == 0, 1, total)
        y = _weighted(y, axis, along.clamped(taps), weights)
    return core.cast(core.where(outside, extrapolation_value, y) if crops else y, x.dtype)


@onnx_op("Upsample", since=9)
def upsample(x: Array, scales: Array, *, mode: str = "nearest") -> Array:
    return resize(
        x,
        None,
        scales,
        mode=mode,
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    )
