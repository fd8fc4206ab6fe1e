"""Picking elements by position or by mask, diagonals and triangles."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from irc import core, dims, dtypes
from irc.core import Array, Tensor
from irc.errors import ArgumentError
from irc.nn.checks import checked, guarded
from irc.numpy.arguments import Axes, Axis, along, converted, flat, refuse
from irc.numpy.registry import implements, register
from irc.numpy.shapes import with_rank
from irc.numpy.sorting import searchsorted
from irc.ops.arrays import creation
from irc.ops.matrices import diagonals


def _limited(indices: Array, size: dims.Size, mode: str) -> Tensor:
    indices = core.asarray(indices)
    indices = core.as_indices(indices.astype("int64") if indices.dtype == dtypes.BOOL else indices)
    if mode not in ("raise", "wrap", "clip"):
        refuse("mode", mode, "raise", "wrap", "clip")
    if mode == "raise":
        return indices
    return indices % size if mode == "wrap" else core.clip(indices, 0, size - 1)


@implements("take")
def take(a: Array, indices: Array, axis: Axis = None, *, mode: str = "raise") -> Tensor:
    a, axis = along(a, axis)
    return core.take(a, _limited(indices, a.shape[axis], mode), axis)


@implements("take_along_axis")
def take_along_axis(arr: Array, indices: Array, axis: Axis = -1) -> Tensor:
    arr, axis = along(arr, axis)
    return core.take_along(arr, indices, axis)


@implements("choose")
def choose(a: Array, choices: Sequence[Array], *, mode: str = "raise") -> Tensor:
    picks, *options = core.broadcast_arrays(_limited(a, len(choices), mode), *choices)
    picks = guarded(picks, picks >= 0, "a choice may not be negative")
    return core.take_along(core.stack(options), core.expand_dims(picks, 0), 0)[0]


@implements("compress")
def compress(condition: Array, a: Array, axis: Axis = None) -> Tensor:
    return take(a, core.flatnonzero(checked(condition, "the condition", rank=1)), axis)


@implements("extract")
def extract(condition: Array, arr: Array) -> Tensor:
    return take(arr, core.flatnonzero(condition))


@implements("unravel_index")
def unravel_index(indices: Array, shape: Axes) -> tuple[Tensor, ...]:
    rest, sizes = core.as_indices(indices), core.as_shape(shape)
    rest = guarded(rest, (rest >= 0) & (rest < math.prod(sizes)), f"an index is outside {sizes}")
    coordinates = []
    for size in reversed(sizes):
        rest, coordinate = divmod(rest, dims.maximum(size, 1))
        coordinates.append(coordinate)
    return tuple(coordinates[::-1])


@implements("ravel_multi_index")
def ravel_multi_index(multi_index: Sequence[Array], dims: Axes, mode: str = "raise") -> Tensor:
    sizes = core.as_shape(dims)
    coordinates = [_limited(x, n, mode) for x, n in zip(multi_index, sizes, strict=True)]
    position = core.flat_positions(coordinates, sizes)
    is_valid = position < math.prod(sizes)
    for coordinate in coordinates:
        is_valid = is_valid & (coordinate >= 0)
    return guarded(position, is_valid, f"an index is outside {sizes}")


@implements("nonzero")
def nonzero(a: Array) -> tuple[Tensor, ...]:
    return unravel_index(core.flatnonzero(a), checked(a, "a", min_rank=1).shape)


@implements("where")
def where(condition: Array, x: Array = None, y: Array = None) -> Tensor | tuple[Tensor, ...]:
    return nonzero(condition) if x is None and y is None else core.where(condition, x, y)


@implements("ix_")
def ix(*args: Array) -> tuple[Tensor, ...]:
    lines = [core.flatnonzero(x) if core.dtype_of(x) == dtypes.BOOL else x for x in args]
    axes = range(len(args))
    return tuple(core.expand_dims(x, core.replace_at(axes, k)) for k, x in enumerate(lines))


@implements("repeat")
def repeat(a: Array, repeats: Array, axis: Axis = None) -> Tensor:
    (a, axis), counts = along(a, axis), core.as_indices(repeats)
    length = a.shape[axis]
    if dims.same(counts.size, 1):
        count = core.as_size(counts, "repeats")
        copies = core.broadcast_to(
            core.expand_dims(a, axis + 1), core.replace_at(a.shape, axis, length, count)
        )
        return core.reshape(copies, core.replace_at(a.shape, axis, length * count))
    counts = guarded(core.broadcast_to(counts, length), counts >= 0, "repeats may not be negative")
    positions = core.arange(core.reduce_sum(counts))
    return core.take(a, searchsorted(core.cumsum(counts, 0), positions, "right"), axis)


@implements("delete")
def delete(arr: Array, obj: Array | slice, axis: Axis = None) -> Tensor:
    arr, axis = along(arr, axis)
    kept = core.setitem(core.ones(arr.shape[axis], dtypes.BOOL), (obj,), False)
    return core.take(arr, core.flatnonzero(kept), axis)


@implements("insert")
def insert(arr: Array, obj: Array | slice, values: Array, axis: Axis = None) -> Tensor:
    arr, axis = along(arr, axis)
    places = obj if isinstance(obj, slice) else core.asarray(obj).concrete("where to insert")
    values = with_rank(core.cast(values, arr.dtype), arr.ndim)
    if not isinstance(places, slice) and not places.ndim:
        values = core.moveaxis(values, 0, axis)
    # NumPy itself lays out the positions; the inserted ones count on from the old ones.
    length = core.as_int(arr.shape[axis], "the size of the axis")
    count = len(np.insert(np.arange(length), places, 0)) - length
    count = values.shape[axis] if count == 1 else count
    order = np.insert(np.arange(length), places, np.arange(length, length + count))
    values = core.broadcast_to(values, core.replace_at(arr.shape, axis, count))
    return core.take(core.concat([arr, values], axis), order, axis)


@implements("trim_zeros")
def trim_zeros(filt: Array, trim: str = "fb") -> Tensor:
    is_set = checked(filt, "filt", rank=1) != 0
    kept = core.ones_like(is_set)
    if "f" in trim.lower():
        kept = core.cumsum(is_set, 0) > 0
    if "b" in trim.lower():
        kept = kept & (core.cumsum(is_set, 0, reverse=True) > 0)
    return core.getitem(filt, kept)


def _as_matrices(m: Array) -> Tensor:
    """A vector stands for the square matrix that has it in every row."""
    m = core.asarray(m)
    return core.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m


@implements("diagonal")
def diagonal(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return diagonals.diagonal_along(core.asarray(a), offset=offset, dim1=axis1, dim2=axis2)


@implements("diag")
def diag(v: Array, k: int = 0) -> Tensor:
    if core.rank(v) == 2:
        return diagonal(v, k)
    if core.rank(v) != 1:
        raise ArgumentError(f"expected a vector or a matrix, got the shape {core.shape(v)}")
    above, below = max(k, 0), max(-k, 0)
    return core.pad(creation.diag(v), [(below, above), (above, below)])


@implements("trace")
def trace(
    a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None
) -> Tensor:
    return converted(diagonal(a, offset, axis1, axis2), dtype).sum(-1, dtype)


register(
    {
        "flatnonzero": lambda a: core.flatnonzero(a),
        "argwhere": lambda a: core.stack(nonzero(a), 1),
        "tril": lambda m, k=0: creation.tril(_as_matrices(m), diagonal=k),
        "triu": lambda m, k=0: creation.triu(_as_matrices(m), diagonal=k),
        "tril_indices_from": lambda arr, k=0: np.tril_indices(len(arr), k, arr.shape[1]),
        "triu_indices_from": lambda arr, k=0: np.triu_indices(len(arr), k, arr.shape[1]),
        "diag_indices_from": lambda arr: (core.arange(arr.shape[0]),) * arr.ndim,
        "diagflat": lambda v, k=0: diag(flat(v), k),
    }
)
