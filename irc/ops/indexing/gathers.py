"""Operators that read at indices, and their gradients.

A negative index counts from the end, and one that is out of range is an error, unless an operator
says otherwise.
"""

import math
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.dims import Shape
from irc.errors import ArgumentError
from irc.nn.checks import checked, shaped
from irc.ops.base import operator


@operator("Gather")
def gather(x: Array, indices: Array, axis: Any, *, batch_dims: int = 0) -> Array:
    """Slices along an axis. The first `batch_dims` axes of x and indices go in step."""
    x, indices = checked(x, "x", min_rank=1), core.as_indices(indices)
    axis = core.normalize_axis(axis, x.ndim)
    shared = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    if not shared:
        return core.take(x, indices, axis)
    if not 0 < shared <= axis or dims.shapes_differ(x.shape[:shared], indices.shape[:shared]):
        raise ArgumentError(
            f"batch_dims={batch_dims} needs that many equal sizes before axis {axis}, "
            f"got x {x.shape} and indices {indices.shape}"
        )
    picked = indices.shape[shared:]
    lined_up = core.replace_at(x.shape[:shared] + (1,) * (x.ndim - shared), axis, math.prod(picked))
    taken = core.take_along(x, core.reshape(indices, lined_up), axis)
    return core.reshape(taken, core.replace_at(x.shape, axis, *picked))


@operator("SparseGatherV2")
def sparse_gather(x: Array, indices: Array, axis: Any) -> Array:
    """Gather, with a row-sparse gradient on axis 0."""
    return core.take(checked(x, "x", min_rank=1), indices, axis)


@operator("EmbeddingLookup")
def embedding_lookup(table: Array, indices: Array, offset: Any) -> Array:
    """The rows `indices - offset` of a table, and zeros for those that lie outside it."""
    table = checked(table, "the table", min_rank=1)
    return rows_or_zeros(table, core.as_indices(indices) - core.as_indices(offset))


def rows_or_zeros(table: Array, rows: Array) -> Array:
    """The transpose of `core.segment_sum`."""
    if dims.same(table.shape[0], 0):
        return core.zeros(rows.shape + table.shape[1:], table.dtype)
    inside = (rows >= 0) & (rows < table.shape[0])
    taken = core.take(table, core.where(inside, rows, 0))
    inside = core.expand_dims(inside, range(rows.ndim, taken.ndim))
    return core.where(inside, taken, core.zeros((), table.dtype))


def reach_of(shape: Shape, index: Array, axis: int) -> Shape:
    """The corner of an array that element indices along an axis can reach."""
    reach = core.replace_at(index.shape, axis, shape[axis])
    if index.ndim != len(shape) or any(map(dims.less, shape, reach)):
        raise ArgumentError(
            f"indices of shape {index.shape} must have the rank of {shape}, "
            f"and be no larger except on axis {axis}"
        )
    return reach


@operator("GatherD")
def gather_d(x: Array, dim: Any, index: Array) -> Array:
    """Single elements: `out[i, j] = x[index[i, j], j]` for dim 0, and so on."""
    x, index = core.asarray(x), core.as_indices(index)
    axis = core.normalize_axis(dim, x.ndim)
    corner = core.window(x, (0,) * x.ndim, reach_of(x.shape, index, axis))
    return core.take_along(corner, index, axis)


@operator("GatherDGrad", shape=core.as_shape)
def gather_d_grad(index: Array, dy: Array, *, dim: int = 0, shape: Any) -> Array:
    """The gradient of GatherD for an input of the given shape."""
    index = core.as_indices(index)
    dy, axis = shaped(dy, index.shape, "dy"), core.normalize_axis(dim, len(shape))
    corner = core.zeros(reach_of(shape, index, axis), dy.dtype)
    return core.embed(core.scatter_along(corner, index, dy, axis), shape, (0,) * len(shape))


@operator("GatherDGradV2")
def gather_d_grad_v2(x: Array, dim: Any, index: Array, dy: Array) -> Array:
    """The gradient of GatherD."""
    return gather_d_grad(index, dy, dim=core.as_int(dim, "dim"), shape=core.shape(x))


def as_rows(shape: Shape, indices: Array) -> tuple[Array, Shape]:
    """Row numbers for the coordinates in the last axis of `indices`, and the shape in such rows."""
    indices = checked(indices, "indices", min_rank=1, kinds="iu")
    depth = core.as_int(indices.shape[-1], "the last size of indices")
    if depth > len(shape):
        raise ArgumentError(f"indices give {depth} coordinates, too many for the shape {shape}")
    rows = core.flat_positions(list(core.unstack(indices, -1)), shape[:depth])
    count = math.prod(shape[:depth])
    if rows.value is not None and rows.value.size and dims.less(count, int(rows.value.max()) + 1):
        raise ArgumentError(f"an index is out of range for the shape {shape}")
    return core.broadcast_to(rows, indices.shape[:-1]), (count, *shape[depth:])


@operator("GatherNd")
def gather_nd(x: Array, indices: Array) -> Array:
    """The elements or slices at the coordinates that fill the last axis of `indices`."""
    rows, table_shape = as_rows(core.shape(x), indices)
    return core.take(core.reshape(x, table_shape), rows)


def _selected(x: Array, mask: Array) -> tuple[Array, Array]:
    x, mask = core.broadcast_arrays(x, checked(mask, "the mask", kinds="b"))
    return x, core.flatnonzero(mask)


@operator("MaskedSelect")
def masked_select(x: Array, mask: Array) -> Array:
    """A vector of the elements at which the mask is true. The two broadcast."""
    spread, positions = _selected(x, mask)
    return core.take(spread.ravel(), positions)


@operator("MaskedSelectGrad")
def masked_select_grad(x: Array, mask: Array, dy: Array) -> Array:
    """The gradient of MaskedSelect."""
    spread, positions = _selected(x, mask)
    flat = core.index_add(positions, shaped(dy, positions.shape, "dy"), spread.size)
    return core.sum_to(core.reshape(flat, spread.shape), core.shape(x))


@operator("NonZero")
def nonzero(x: Array) -> Array:
    """An int64 matrix with the coordinates of one non-zero element in each row."""
    x = checked(x, "x", min_rank=1)
    positions, coordinates = core.flatnonzero(x), []
    for size in (dims.maximum(size, 1) for size in x.shape[:0:-1]):
        coordinates.append(positions % size)
        positions = positions // size
    return core.stack([positions, *coordinates[::-1]], 1)
