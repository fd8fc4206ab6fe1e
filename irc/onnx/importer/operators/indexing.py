"""Operators that read, write or select at positions that data decides."""

import math
from typing import Any

from irc import core, dims, dtypes
from irc.core import Array
from irc.errors import ArgumentError, UnsupportedError
from irc.onnx.importer.registry import choose, onnx_op
from irc.onnx.importer.tensors import check_filled

_COMBINATIONS = {"none": "set", "add": "add", "max": "max", "min": "min", "mul": "mul"}


@onnx_op("Gather")
def gather(x: Array, indices: Array, *, axis: int = 0, padding_row: int | None = None) -> Array:
    rows = core.take(x, indices, axis)
    if padding_row is None or axis != 0 or not dtypes.is_float(x.dtype):
        return rows
    is_padding = core.expand_dims(indices == padding_row, range(indices.ndim, rows.ndim))
    return core.where(is_padding, core.stop_gradient(rows), rows)


def _covered(x: Array, indices: Array, axis: int) -> Array:
    """The part of x that the indices reach: off the axis they may be smaller than x."""
    return core.window(x, (0,) * x.ndim, core.replace_at(indices.shape, axis, x.shape[axis]))


@onnx_op("GatherElements")
def gather_elements(x: Array, indices: Array, *, axis: int = 0) -> Array:
    axis = core.normalize_axis(axis, x.ndim)
    return core.take_along(_covered(x, indices, axis), indices, axis)


def _rows(x: Array, coordinates: list[Array]) -> tuple[Array, Array]:
    """x with the axes that the coordinates address merged into one, and the positions on it."""
    addressed, rest = x.shape[: len(coordinates)], x.shape[len(coordinates) :]
    positions = core.flat_positions(coordinates, addressed)
    return core.reshape(x, (math.prod(addressed), *rest)), positions


@onnx_op("GatherND")
def gather_nd(x: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    batch = [core.iota(indices.shape[:-1], axis) for axis in range(batch_dims)]
    rows, positions = _rows(x, [*batch, *core.unstack(indices, -1)])
    return core.take(rows, core.broadcast_to(positions, indices.shape[:-1]))


def _scatter(x: Array, indices: Array, updates: Array, axis: int, reduction: str) -> Array:
    if reduction == "mean":
        counts = _scatter(core.ones(x.shape, "int64"), indices, core.asarray(1), axis, "add")
        wide = "float64" if dtypes.is_float(x.dtype) else "int64"
        totals = _scatter(core.cast(x, wide), indices, core.cast(updates, wide), axis, "add")
        return core.cast(totals / counts if dtypes.is_float(x.dtype) else totals // counts, x.dtype)
    mode = choose(_COMBINATIONS, reduction, "reduction")
    if mode != "mul":
        return core.scatter_along(x, indices, updates, axis, mode)
    # One update at a time keeps the gradient right where a factor is zero.
    indices = core.broadcast_to(indices, updates.shape)

    def step(carry: list[Array], row: list[Array]) -> tuple[list[Array], list[Array]]:
        index, update = (core.expand_dims(part, axis) for part in row)
        factors = core.scatter_along(core.ones_like(x), index, update, axis, "set")
        return [carry[0] * factors], []

    return core.scan(step, [x], [core.moveaxis(part, axis, 0) for part in (indices, updates)])[0][0]


@onnx_op("ScatterElements", "Scatter")
def scatter_elements(
    x: Array, indices: Array, updates: Array, *, axis: int = 0, reduction: str = "none"
) -> Array:
    axis = core.normalize_axis(axis, x.ndim)
    if dims.shapes_differ(indices.shape, updates.shape):
        raise ArgumentError(f"updates {updates.shape} do not fit indices {indices.shape}")
    part = _scatter(_covered(x, indices, axis), indices, updates, axis, reduction)
    if dims.same_shape(part.shape, x.shape):
        return part
    widths = [(0, whole - size) for whole, size in zip(x.shape, part.shape, strict=True)]
    return core.where(core.pad(core.ones(part.shape, "bool"), widths), core.pad(part, widths), x)


@onnx_op("ScatterND")
def scatter_nd(x: Array, indices: Array, updates: Array, *, reduction: str = "none") -> Array:
    rows, positions = _rows(x, list(core.unstack(indices, -1)))
    count, width = math.prod(indices.shape[:-1]), math.prod(rows.shape[1:])
    positions = core.broadcast_to(positions, indices.shape[:-1]).reshape(count, 1)
    rows, updates = rows.reshape(rows.shape[0], width), updates.reshape(count, width)
    return core.reshape(_scatter(rows, positions, updates, 0, reduction), x.shape)


@onnx_op("TensorScatter")
def tensor_scatter(
    cache: Array, update: Array, starts: Array = None, *, axis: int = -2, mode: str = "linear"
) -> Array:
    axis = core.normalize_axis(axis, cache.ndim)
    positions = core.iota(update.shape, axis)
    if starts is not None:
        positions = positions + core.expand_dims(starts, range(1, cache.ndim))
    if choose({"linear": False, "circular": True}, mode, "mode"):
        positions = positions % cache.shape[axis]
    return core.scatter_along(cache, positions, update, axis, "set")


@onnx_op("Compress")
def compress(x: Array, condition: Array, *, axis: int | None = None) -> Array:
    return core.take(x.flatten() if axis is None else x, core.flatnonzero(condition), axis or 0)


@onnx_op("NonZero")
def non_zero(x: Array) -> Array:
    flat = core.flatnonzero(x)
    if not x.ndim:
        return core.zeros((0, flat.shape[0]), "int64")
    strides = [dims.maximum(math.prod(x.shape[k + 1 :]), 1) for k in range(x.ndim)]
    sizes = [dims.maximum(size, 1) for size in x.shape]
    return core.stack([flat // stride % size for stride, size in zip(strides, sizes, strict=True)])


@onnx_op("OneHot", since=11)
def one_hot(indices: Array, depth: Array, values: Array, *, axis: int = -1) -> Array:
    indices, size = core.cast(indices, "int64"), core.as_size(core.cast(depth, "int64"))
    check_filled((*indices.shape, size), indices)
    hot = core.one_hot(core.where(indices < 0, indices + size, indices), size, "bool")
    return core.where(core.moveaxis(hot, -1, axis), values[1], values[0])


@onnx_op("TopK")
def top_k(
    x: Array, count: Array = None, *, axis: int = -1, largest: int = 1, sorted: int = 1, k: int = 0
) -> tuple[Array, Array]:
    order = core.argsort(x, axis, descending=bool(largest))
    best = core.slice_axis(order, axis, 0, k if count is None else core.as_size(count))
    return core.take_along(x, best, axis), best


@onnx_op("ReverseSequence")
def reverse_sequence(x: Array, lengths: Array, *, batch_axis: int = 1, time_axis: int = 0) -> Array:
    lengths = core.expand_dims(lengths, [k for k in range(x.ndim) if k != batch_axis])
    time = core.iota(x.shape, time_axis)
    return core.take_along(x, core.where(time < lengths, lengths - 1 - time, time), time_axis)


@onnx_op("Unique")
def unique(x: Array, *, axis: int | None = None, sorted: int = 1) -> tuple[Array, ...]:
    """The distinct slices, where each first is, each slice's place among them, and their counts."""
    if axis is None:
        x, axis = x.flatten(), 0
    items = core.moveaxis(x, axis, 0)
    count, width = items.shape[0], math.prod(items.shape[1:])
    if not isinstance(width, int):
        raise UnsupportedError("the slices to compare must have a fixed size")
    rows, order = items.reshape(count, width), core.arange(count)
    for column in reversed(range(width)):  # stable sorts, least significant first
        order = core.take(order, core.argsort(core.take(rows[:, column], order)))
    ranked = core.take(rows, order)
    before = core.take(ranked, core.maximum(core.arange(count) - 1, 0))
    is_new = core.reduce_any(_differ(ranked, before), 1) | (core.arange(count) == 0)
    first = core.take(order, core.flatnonzero(is_new))
    place = core.take(core.cumsum(is_new, 0) - 1, core.argsort(order))
    if not sorted:
        by_appearance = core.argsort(first)
        first, place = (
            core.take(first, by_appearance),
            core.take(core.argsort(by_appearance), place),
        )
    counts = core.index_add(place, core.ones(count, "int64"), first.shape[0])
    return core.take(x, first, axis), first, place, counts


def _differ(a: Array, b: Array) -> Any:
    return (a != b) & ~(core.isnan(a) & core.isnan(b)) if dtypes.is_float(a.dtype) else a != b
