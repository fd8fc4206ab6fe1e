"""Reading an image between its pixels: GridSample and DeformConv."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from irc import core, dtypes
from irc.core import Array
from irc.core.primitives.windows import flat_planes
from irc.dims import Size
from irc.errors import ArgumentError, UnsupportedError
from irc.nn.axes import per_channel
from irc.onnx.importer.operators.resize import cubic_weight
from irc.onnx.importer.operators.windows import window_for
from irc.onnx.importer.registry import check_choice, choose, onnx_op

Taps = list[tuple[Array, Array]]  # along one axis: whole-numbered float positions, and weights


def _nearest_taps(at: Array) -> Taps:
    return [(core.round_even(core.stop_gradient(at)), core.ones_like(at))]


def _linear_taps(at: Array) -> Taps:
    low = core.floor(core.stop_gradient(at))
    return [(low, low + 1 - at), (low + 1, at - low)]


def _cubic_taps(at: Array) -> Taps:
    low = core.floor(core.stop_gradient(at))
    return [(low + k, cubic_weight(low + k - at if k > 0 else at - low - k)) for k in range(-1, 3)]


def _interpolated(x: Array, taps: Sequence[Taps]) -> Array:
    """(N, C, *sizes) read at (N, points), giving (N, C, points). Outside it, all is zero."""
    planes, terms = flat_planes(x), []
    for corner in itertools.product(*taps):
        position: Array = 0
        inside = core.asarray(True)
        for (at, _), size in zip(corner, x.shape[2:], strict=True):
            within = (at >= 0) & (at < size)
            position = position * size + core.cast(core.where(within, at, 0), "int64")
            inside = inside & within
        weight = core.where(inside, math.prod(weight for _, weight in corner), 0)
        values = core.take_along(planes, core.expand_dims(position, 1), 2)
        terms.append(values * core.expand_dims(weight, 1))
    return sum(terms[1:], terms[0])


def _brought_inside(at: Array, size: Size, padding: str, align_corners: int) -> Array:
    if padding == "zeros":
        return at
    if padding == "reflection":
        low = 0.0 if align_corners else -0.5
        span = core.maximum(core.cast(size - 1 if align_corners else size, at.dtype), 1)
        phase = core.absolute(at - low) % (2 * span)
        at = low + core.where(phase > span, 2 * span - phase, phase)
    last = core.cast(size - 1, at.dtype)
    return core.where(at <= 0, 0, core.where(at >= last, last, at))


@onnx_op("GridSample")
def grid_sample(
    x: Array,
    grid: Array,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Array:
    kinds = {"nearest": _nearest_taps, "linear": _linear_taps, "cubic": _cubic_taps}
    taps_at = choose(kinds, mode.removeprefix("bi"), "mode")
    check_choice(padding_mode, "padding_mode", "zeros", "border", "reflection")
    if grid.ndim != x.ndim or not 3 <= x.ndim <= 6:
        raise ArgumentError(f"a grid of shape {grid.shape} does not fit an input of {x.shape}")
    if not dtypes.is_float(x.dtype):
        raise UnsupportedError(f"sampling {x.dtype} values is not supported")
    points = core.widen(grid).reshape(grid.shape[0], math.prod(grid.shape[1:-1]), x.ndim - 2)
    taps = []
    for unit, size in zip(core.unstack(points, 2)[::-1], x.shape[2:], strict=True):
        at = (unit + 1) / 2 * (size - 1) if align_corners else ((unit + 1) * size - 1) / 2
        how = (size, padding_mode, align_corners)
        if taps_at is _cubic_taps:  # each tap is padded, not the point
            taps.append([(_brought_inside(tap, *how), weight) for tap, weight in taps_at(at)])
        else:
            taps.append(taps_at(_brought_inside(at, *how)))
    y = _interpolated(core.widen(x), taps)
    return core.cast(y, x.dtype).reshape(*x.shape[:2], *grid.shape[1:-1])


@onnx_op("DeformConv")
def deform_conv(
    x: Array,
    w: Array,
    offset: Array,
    bias: Array = None,
    mask: Array = None,
    *,
    dilations: Any = None,
    group: int = 1,
    kernel_shape: Any = None,
    offset_group: int = 1,
    pads: Any = None,
    strides: Any = None,
) -> Array:
    (batch, channels, *sizes), rank = x.shape, x.ndim - 2
    window = window_for(tuple(sizes), w.shape[2:], strides, pads, dilations)
    counts, images = window.counts(tuple(sizes)), batch * offset_group
    points = math.prod(window.kernel) * math.prod(counts)
    shifts = core.unstack(offset.reshape(images, *window.kernel, rank, *counts), 1 + rank)
    taps = []
    for axis, table in enumerate(window.coordinates(tuple(sizes))):
        regular = core.expand_dims(table, [k for k in range(2 * rank) if k % rank != axis])
        at = core.widen(shifts[axis]) + (regular - window.pads[axis][0])
        taps.append(_linear_taps(at.reshape(images, points)))
    columns = _interpolated(x.reshape(images, channels // offset_group, *sizes), taps)
    if mask is not None:
        columns = columns * mask.reshape(images, 1, points)
    columns = columns.reshape(batch, group, math.prod(w.shape[1:]), math.prod(counts))
    filters = w.reshape(group, w.shape[0] // group, math.prod(w.shape[1:]))
    y = core.cast(filters @ columns, x.dtype).reshape(batch, w.shape[0], *counts)
    return y if bias is None else y + per_channel(bias, y)
