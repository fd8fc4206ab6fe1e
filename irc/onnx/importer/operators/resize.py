"""Resize and Upsample."""

import math
from collections.abc import Callable, Sequence
from typing import TypeGuard

import numpy as np

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.dims import Shape, Size
from irc.errors import ArgumentError, UnsupportedError
from irc.nn import resize as nn
from irc.onnx.importer.registry import check_choice, choose, onnx_op
from irc.onnx.importer.tensors import check_filled
from irc.ops.resampling import resize as named

_COORDINATES = (
    "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
    "tf_half_pixel_for_nn tf_crop_and_resize"
).split()
_ROUNDINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "round_prefer_floor": lambda at: core.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: core.floor(at + 0.5),
    "floor": core.floor,
    "ceil": core.ceil,
}


def _is_given(x: Tensor | None) -> TypeGuard[Tensor]:
    return x is not None and not dims.same_shape(x.shape, (0,))


def _scaled(size: Size, scale: Tensor, offset: float = 0) -> Size:
    if scale.value is not None:
        if not 0 < (factor := float(scale)) < math.inf:
            raise ArgumentError(f"a scale must be positive, got {factor}")
        numerator, denominator = factor.as_integer_ratio()
        if not offset and denominator <= 64:  # exact, so an unknown size stays a formula
            return size * numerator // denominator
    return core.as_size(core.cast(core.floor(size * scale + offset), "int64"))


def _targets(
    old: list[Size], scales: Tensor | None, sizes: Tensor | None, policy: str
) -> tuple[Sequence[Size], Sequence[Tensor]]:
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


def _nearest(x: Tensor, axis: int, positions: Tensor) -> Tensor:
    old, new = x.shape[axis], positions.shape[0]
    positions = nn.within_ends(core.cast(positions, "int64"), old)
    if positions.value is not None and isinstance(old, int) and 0 < old <= new:
        times = new // old
        if np.array_equal(positions.value, np.arange(old).repeat(times)):
            return nn.repeated(x, axis, times)
    return core.take(x, positions, axis)


def _whole_factor(scale: Tensor) -> bool:
    return scale.value is not None and float(scale).is_integer()


def _by_named_operator(
    x: Tensor, shape: Shape, mode: str, coordinates: str, rounding: str, repeats: bool
) -> Tensor | None:
    """The result of a named operator that means the same, if there is one.

    `repeats` says that every factor is whole, so that no rounding decides the nearest pixel.
    """
    if x.ndim != 4 or not dims.same_shape(shape[:2], x.shape[:2]):
        return None
    if any(dims.same(size, 0) for size in (*x.shape, *shape)):
        return None
    if coordinates == "pytorch_half_pixel" and all(dims.less(1, size) for size in shape[2:]):
        coordinates = "half_pixel"
    if mode == "linear" and coordinates in ("half_pixel", "align_corners", "asymmetric"):
        return named.resize_bilinear_v2(
            x,
            shape[2:],
            align_corners=coordinates == "align_corners",
            half_pixel_centers=coordinates == "half_pixel",
        )
    if mode == "nearest" and repeats and (coordinates, rounding) == ("asymmetric", "floor"):
        return named.resize_nearest_neighbor_v2(x, shape[2:], data_format="NCHW")
    return None


@onnx_op("Resize", since=11)
def resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    antialias: int = 0,
    axes: Sequence[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Tensor:
    coordinates = coordinate_transformation_mode
    check_choice(mode, "mode", "nearest", "linear", "cubic")
    check_choice(coordinates, "coordinate_transformation_mode", *_COORDINATES)
    if mode != "nearest" and not dtypes.is_float(x.dtype):
        raise UnsupportedError(f"{mode} interpolation of {x.dtype} values is not supported")
    axes = core.normalize_axes(axes, x.ndim)
    old = [x.shape[axis] for axis in axes]
    new, factors = _targets(old, scales, sizes, keep_aspect_ratio_policy)
    resized = dict(zip(axes, new, strict=True))
    shape = tuple(resized.get(axis, size) for axis, size in enumerate(x.shape))
    check_filled(shape, x)
    repeats = all(map(_whole_factor, factors))
    sizes_decide = repeats or (_is_given(sizes) and keep_aspect_ratio_policy == "stretch")
    if sizes_decide and not antialias and not exclude_outside:
        y = _by_named_operator(x, shape, mode, coordinates, nearest_mode, repeats)
        if y is not None:
            return y
    crops = coordinates == "tf_crop_and_resize"
    if crops and not _is_given(roi):
        raise ArgumentError("tf_crop_and_resize needs roi")
    y, outside = core.widen(x), core.asarray(False)
    for k, (axis, scale) in enumerate(zip(axes, factors, strict=True)):
        if not crops and scale.value is not None and scale.value == 1:
            continue
        region = (roi[k], roi[len(axes) + k]) if crops and roi is not None else ()
        at = nn.rounded_places(old[k], new[k], coordinates, scale, region)
        if crops:
            beyond = (at < 0) | (at > old[k] - 1)
            outside = outside | core.expand_dims(beyond, range(1, x.ndim - axis))
        if mode == "nearest":
            y = _nearest(y, axis, choose(_ROUNDINGS, nearest_mode, "nearest_mode")(at))
            continue
        low = core.floor(at)
        taps = nn.filter_taps(
            core.cast(low, "int64"),
            at - low,
            old[k],
            cubic_coeff_a if mode == "cubic" else None,
            exclude_outside=bool(exclude_outside),
            shrink=min(scale.concrete("the scale").item(), 1) if antialias else 1,
        )
        y = nn.weighted(y, axis, taps)
    return core.cast(core.where(outside, extrapolation_value, y) if crops else y, x.dtype)


@onnx_op("Upsample", since=9)
def upsample(x: Tensor, scales: Tensor, *, mode: str = "nearest") -> Tensor:
    return resize(
        x,
        None,
        scales,
        mode=mode,
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    )
