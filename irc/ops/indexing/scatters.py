"""Operators that write at indices. Each returns the new array and leaves its inputs alone.

A negative index counts from the end, and one that is out of range is an error, except in the
segment operators. Where updates overwrite the same place, the last one stays.
"""

from typing import Any

import numpy as np

from irc import core, dims, dtypes
from irc.core import Array
from irc.errors import ArgumentError
from irc.nn.checks import checked, shaped
from irc.ops.attributes import one_of
from irc.ops.base import operator
from irc.ops.indexing.gathers import as_rows, reach_of


def _scatter_rows(x: Array, rows: Array, updates: Array, mode: str) -> Array:
    """x with whole rows combined in by "add", "sub", "max", "min" or "set"."""
    x = checked(x, "x", min_rank=1, kinds="biuf" if mode in ("max", "min") else "biufc")
    rows = core.as_indices(rows)
    updates = core.cast(shaped(updates, rows.shape + x.shape[1:], "updates"), x.dtype)
    if mode in ("add", "sub"):
        total = core.index_add(rows, updates, x.shape[0])
        return x + total if mode == "add" else x - total
    rows, updates = rows.ravel(), core.reshape(updates, (rows.size, *x.shape[1:]))
    trailing = range(1, x.ndim)
    if mode != "set":
        return core.scatter_along(x, core.expand_dims(rows, trailing), updates, 0, mode)
    nobody = core.zeros(x.shape[0], dtypes.INT64)
    writer = core.scatter_along(nobody, rows, core.arange(rows.size) + 1, 0, "max")
    written = core.take(core.pad(updates, [(1, 0)] + [(0, 0)] * len(trailing)), writer)
    return core.where(core.expand_dims(writer == 0, trailing), x, written)


def _scatter_nd(x: Array, indices: Array, updates: Array, mode: str) -> Array:
    rows, table_shape = as_rows(core.shape(x), indices)
    table = _scatter_rows(core.reshape(x, table_shape), rows, updates, mode)
    return core.reshape(table, core.shape(x))


@operator("ScatterNd")
def scatter_nd(indices: Array, updates: Array, shape: Any) -> Array:
    """Updates summed into zeros, at the coordinates that fill the last axis of `indices`."""
    shape = core.as_shape(shape)
    rows, (count, *rest) = as_rows(shape, indices)
    updates = shaped(updates, (*rows.shape, *rest), "updates")
    return core.reshape(core.index_add(rows, updates, count), shape)


@operator("ScatterUpdate")
def scatter_update(x: Array, indices: Array, updates: Array, *, use_locking: bool = True) -> Array:
    """x with the given rows replaced by the updates."""
    return _scatter_rows(x, indices, updates, "set")


@operator("ScatterAdd")
def scatter_add(x: Array, indices: Array, updates: Array, *, use_locking: bool = False) -> Array:
    """x with the given rows increased by the updates."""
    return _scatter_rows(x, indices, updates, "add")


@operator("ScatterSub")
def scatter_sub(x: Array, indices: Array, updates: Array, *, use_locking: bool = False) -> Array:
    """x with the given rows decreased by the updates."""
    return _scatter_rows(x, indices, updates, "sub")


@operator("ScatterMax")
def scatter_max(x: Array, indices: Array, updates: Array, *, use_locking: bool = False) -> Array:
    """x with the given rows raised to the updates that are larger."""
    return _scatter_rows(x, indices, updates, "max")


@operator("ScatterMin")
def scatter_min(x: Array, indices: Array, updates: Array, *, use_locking: bool = False) -> Array:
    """x with the given rows lowered to the updates that are smaller."""
    return _scatter_rows(x, indices, updates, "min")


@operator("ScatterNdUpdate")
def scatter_nd_update(
    x: Array, indices: Array, updates: Array, *, use_locking: bool = True
) -> Array:
    """x with the slices at the given coordinates replaced by the updates."""
    return _scatter_nd(x, indices, updates, "set")


@operator("ScatterNdAdd")
def scatter_nd_add(x: Array, indices: Array, updates: Array, *, use_locking: bool = False) -> Array:
    """x with the slices at the given coordinates increased by the updates."""
    return _scatter_nd(x, indices, updates, "add")


@operator("ScatterNdSub")
def scatter_nd_sub(x: Array, indices: Array, updates: Array, *, use_locking: bool = False) -> Array:
    """x with the slices at the given coordinates decreased by the updates."""
    return _scatter_nd(x, indices, updates, "sub")


@operator("ScatterNonAliasingAdd")
def scatter_non_aliasing_add(x: Array, indices: Array, updates: Array) -> Array:
    """x with the slices at the given coordinates increased by the updates."""
    return _scatter_nd(x, indices, updates, "add")


@operator("TensorScatterUpdate")
def tensor_scatter_update(x: Array, indices: Array, updates: Array) -> Array:
    """x with the slices at the given coordinates replaced by the updates."""
    return _scatter_nd(x, indices, updates, "set")


@operator("TensorScatterAdd")
def tensor_scatter_add(x: Array, indices: Array, updates: Array) -> Array:
    """x with the slices at the given coordinates increased by the updates."""
    return _scatter_nd(x, indices, updates, "add")


@operator("TensorScatterSub")
def tensor_scatter_sub(x: Array, indices: Array, updates: Array) -> Array:
    """x with the slices at the given coordinates decreased by the updates."""
    return _scatter_nd(x, indices, updates, "sub")


@operator("TensorScatterMax")
def tensor_scatter_max(x: Array, indices: Array, updates: Array) -> Array:
    """x with the slices at the given coordinates raised to the updates that are larger."""
    return _scatter_nd(x, indices, updates, "max")


@operator("TensorScatterMin")
def tensor_scatter_min(x: Array, indices: Array, updates: Array) -> Array:
    """x with the slices at the given coordinates lowered to the updates that are smaller."""
    return _scatter_nd(x, indices, updates, "min")


@operator("TensorScatterElements", reduction=one_of("none", "add"))
def tensor_scatter_elements(
    x: Array, indices: Array, updates: Array, *, axis: int = 0, reduction: str = "none"
) -> Array:
    """Set or add single elements: `out[indices[i, j], j] = updates[i, j]` for axis 0, and so on."""
    x, indices = core.asarray(x), core.as_indices(indices)
    updates = core.cast(shaped(updates, indices.shape, "updates"), x.dtype)
    axis, origin = core.normalize_axis(axis, x.ndim), (0,) * x.ndim
    reach = reach_of(x.shape, indices, axis)
    mode = "set" if reduction == "none" else "add"
    corner = core.scatter_along(core.window(x, origin, reach), indices, updates, axis, mode)
    if dims.same_shape(reach, x.shape):
        return corner
    inside = core.embed(core.ones(reach, dtypes.BOOL), x.shape, origin)
    return core.where(inside, core.embed(corner, x.shape, origin), x)


@operator("IndexAdd")
def index_add(
    x: Array,
    indices: Array,
    y: Array,
    *,
    axis: int,
    use_lock: bool = True,
    check_index_bound: bool = True,
) -> Array:
    """x with y's slices along an axis added at the indices. Bounds are always checked."""
    x, indices = core.asarray(x), checked(indices, "indices", rank=1)
    axis = core.normalize_axis(axis, x.ndim)
    y = shaped(y, core.replace_at(x.shape, axis, *indices.shape), "y")
    return x + core.index_add(indices, core.cast(y, x.dtype), x.shape[axis], axis)


def _segment_rows(x: Array, segment_ids: Array) -> tuple[Array, Array]:
    x, ids = core.asarray(x), core.as_indices(segment_ids)
    shaped(ids, x.shape[: ids.ndim], "segment_ids")
    return core.reshape(x, (ids.size, *x.shape[ids.ndim :])), ids.ravel()


@operator("UnsortedSegmentSum")
def unsorted_segment_sum(x: Array, segment_ids: Array, num_segments: Any) -> Array:
    """The sum of the slices with each id. Ids outside [0, num_segments) are dropped."""
    return core.segment_sum(*_segment_rows(x, segment_ids), _segment_count(num_segments))


def _segment_count(num_segments: Any) -> Any:
    count = core.as_size(num_segments, "num_segments")
    if dims.less(count, 0):
        raise ArgumentError(f"num_segments may not be negative, got {count}")
    return count


def _segment_extreme(x: Array, segment_ids: Array, num_segments: Any, mode: str) -> Array:
    rows, ids = _segment_rows(checked(x, "x", kinds="iuf"), segment_ids)
    count = _segment_count(num_segments)
    limits: Any = dtypes.finfo(rows.dtype) if dtypes.is_float(rows.dtype) else np.iinfo(rows.dtype)
    start, empty = (dtypes.lowest, limits.min) if mode == "max" else (dtypes.highest, limits.max)
    ids = core.where((ids >= 0) & (ids < count), ids, count)
    table = core.full((count + 1, *rows.shape[1:]), rows.dtype.type(start(rows.dtype)), rows.dtype)
    used = core.index_add(ids, core.ones_like(ids), count + 1) > 0
    used = core.expand_dims(used, range(1, rows.ndim))
    table = core.where(used, _scatter_rows(table, ids, rows, mode), rows.dtype.type(empty))
    return core.slice_axis(table, 0, 0, count)


@operator("UnsortedSegmentMax")
def unsorted_segment_max(x: Array, segment_ids: Array, num_segments: Any) -> Array:
    """The maximum of the slices with each id; the dtype's lowest finite value if there is none."""
    return _segment_extreme(x, segment_ids, num_segments, "max")


@operator("UnsortedSegmentMin")
def unsorted_segment_min(x: Array, segment_ids: Array, num_segments: Any) -> Array:
    """The minimum of the slices with each id; the dtype's highest finite value if there is none."""
    return _segment_extreme(x, segment_ids, num_segments, "min")
