"""Operators on sparse arrays given as coordinates (one row for each value), values and a shape."""

from typing import Any

from irc import core, dtypes
from irc.core import Array
from irc.nn.checks import checked, guarded, shaped, single
from irc.ops.base import operator


def _entries(indices: Array, values: Array) -> tuple[Array, Array]:
    indices = core.as_indices(checked(indices, "indices", rank=2))
    return indices, shaped(values, indices.shape[:1], "values")


def _per_axis(vector: Any, name: str, indices: Array) -> Array:
    return core.as_indices(shaped(vector, indices.shape[1:], name))


def _not_negative(ids: Array, name: str) -> Array:
    return guarded(ids, ids >= 0, f"{name} may not be negative")


@operator("SparseFillEmptyRows")
def sparse_fill_empty_rows(
    indices: Array, values: Array, dense_shape: Any, default_value: Array
) -> tuple[Array, ...]:
    """Give each empty row the default value in its first column, and order the entries by row.

    The results are the indices, the values, which rows were empty, and where each entry went.
    """
    indices, values = _entries(indices, values)
    (count, rank), height = indices.shape, _per_axis(dense_shape, "dense_shape", indices)[0]
    rows = _not_negative(indices[:, 0], "a row")
    empty = core.index_add(rows, core.ones_like(rows), height) == 0
    added = core.flatnonzero(empty)
    default = core.full(added.shape, single(default_value, "default_value"), values.dtype)
    indices = core.concat([indices, core.pad(added[:, None], [(0, 0), (0, rank - 1)])])
    order = core.argsort(indices[:, 0])
    destinations = core.index_add(order, core.arange(order.size), order.size)
    values = core.take(core.concat([values, default]), order)
    return core.take(indices, order), values, empty, core.slice_axis(destinations, 0, 0, count)


@operator("SparseFillEmptyRowsGrad")
def sparse_fill_empty_rows_grad(reverse_index_map: Array, dy: Array) -> tuple[Array, Array]:
    """The gradients of SparseFillEmptyRows for the values and the default value."""
    places, dy = core.as_indices(reverse_index_map), checked(dy, "dy", rank=1)
    filled = core.index_add(places, core.ones_like(places), dy.size) == 0
    return core.take(dy, places), core.reduce_sum(core.where(filled, dy, 0))


def _within(indices: Array, start: Array, size: Array) -> Array:
    return core.flatnonzero(core.reduce_all((indices >= start) & (indices - start < size), 1))


@operator("SparseSlice")
def sparse_slice(
    indices: Array, values: Array, shape: Any, start: Any, size: Any
) -> tuple[Array, ...]:
    """The indices, values and shape of the block of `size` from `start`, cut to the array."""
    indices, values = _entries(indices, values)
    shape, start, size = (
        _not_negative(_per_axis(vector, name, indices), name)
        for name, vector in {"shape": shape, "start": start, "size": size}.items()
    )
    size = core.maximum(core.minimum(size, shape - start), 0)
    kept = _within(indices, start, size)
    return core.take(indices, kept) - start, core.take(values, kept), size


@operator("SparseSliceGrad")
def sparse_slice_grad(dy: Array, indices: Array, start: Any, new_indices: Array) -> Array:
    """The gradient of SparseSlice for the values."""
    new_indices, dy = _entries(new_indices, dy)
    indices = core.cast(checked(indices, "indices", rank=2, kinds="iu"), dtypes.INT64)
    # The box around the entries that were kept lies inside the slice, so it holds just those.
    size = core.reduce_max(core.pad(new_indices + 1, [(1, 0), (0, 0)]), 0)
    kept = _within(indices, _per_axis(start, "start", indices), size)
    return core.index_add(kept, dy, indices.shape[0])
