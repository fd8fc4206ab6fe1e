"""Primitives that read and write at computed positions.

An index may be negative, counting from the end. One that is out of range is an error at run time.
"""

import math
from typing import Any

import numpy as np

from irc import dims, dtypes
from irc.core.primitive import Emitter, Primitive, Wire
from irc.core.primitives.convert import asarray, cast, promote
from irc.core.primitives.elementwise import equal, greater_equal, less, logical_and, maximum, where
from irc.core.primitives.shapes import (
    arange,
    as_shape,
    broadcast_to,
    expand_dims,
    full,
    iota,
    moveaxis,
    normalize_axis,
    pad,
    replace_at,
    reshape,
    slice_axis,
    zeros,
)
from irc.core.tensor import Array, NDArray, Tensor, Type
from irc.dims import Shape
from irc.errors import ArgumentError


def as_indices(indices: Array) -> Array:
    indices = asarray(indices)
    if not dtypes.is_integer(indices.dtype):
        raise ArgumentError(f"indices must be integers, got {indices.dtype}")
    return cast(indices, dtypes.INT64)


def _flat_at(x: Array, axis: int, count: int) -> Array:
    """x with `count` axes from `axis` on merged into one."""
    size = math.prod(x.shape[axis : axis + count])
    return reshape(x, (*x.shape[:axis], size, *x.shape[axis + count :]))


def _along(indices: Array, axis: int, shape: Shape) -> Array:
    """Flat indices as the operand of an element-wise gather or scatter of the given shape."""
    flat = reshape(indices, replace_at((1,) * len(shape), axis, shape[axis]))
    return broadcast_to(flat, shape)


def _batch_take(mapped: tuple[bool, ...], x: Tensor, indices: Tensor, *, axis: int) -> Array:
    if not mapped[1]:
        return take(x, indices, axis + 1)
    if not mapped[0]:
        return moveaxis(take(x, indices, axis), axis, 0)
    flat = _flat_at(indices, 1, indices.ndim - 1)
    lined_up = expand_dims(flat, [k for k in range(1, x.ndim) if k != axis + 1])
    taken = take_along(x, lined_up, axis + 1)
    return reshape(taken, replace_at(x.shape, axis + 1, *indices.shape[1:]))


TAKE = Primitive(
    "CoreTake",
    kernel=lambda x, indices, *, axis: np.take(x, indices, axis),
    infer=lambda x, indices, *, axis: Type(x.dtype, replace_at(x.shape, axis, *indices.shape)),
    lower=lambda emit, x, indices, *, axis: emit("Gather", x, indices, axis=axis),
    batch_some=_batch_take,
    linear=(0,),
    on_sizes=True,
)


def take(x: Array, indices: Array, axis: int = 0) -> Array:
    """Whole slices along an axis, whose place in the shape goes to the indices' shape."""
    x = asarray(x)
    return TAKE(x, as_indices(indices), axis=normalize_axis(axis, x.ndim))


def _index_add_kernel(indices: NDArray, updates: NDArray, *, axis: int, size: int) -> NDArray:
    wide = dtypes.accumulator(updates.dtype)
    result = np.zeros(replace_at(updates.shape, axis, size), wide)
    key: Any = (*[slice(None)] * axis, indices)
    np.add.at(result, key, updates)
    return result.astype(updates.dtype, copy=False)


def _index_add_by_element(indices: Array, updates: Array, axis: int, size: Any) -> Array:
    # ScatterND would be shorter, but a runtime may lose its repeated updates on several threads.
    target = zeros(replace_at(updates.shape, axis, size), updates.dtype)
    return scatter_along(target, _along(indices, axis, updates.shape), updates, axis)


def _batch_index_add(
    mapped: tuple[bool, ...], indices: Tensor, updates: Tensor, *, axis: int, size: Any
) -> Array:
    if not mapped[0]:
        return INDEX_ADD(indices, updates, axis=axis + 1, size=size)
    if not mapped[1]:
        updates = broadcast_to(updates, (indices.shape[0], *updates.shape))
    lined_up = expand_dims(indices, [k for k in range(1, updates.ndim) if k != axis + 1])
    target = zeros(replace_at(updates.shape, axis + 1, size), updates.dtype)
    return scatter_along(target, lined_up, updates, axis + 1)


INDEX_ADD: Primitive = Primitive(
    "CoreIndexAdd",
    kernel=_index_add_kernel,
    infer=lambda i, u, *, axis, size: Type(u.dtype, replace_at(u.shape, axis, size)),
    lower=lambda emit, i, u, *, axis, size: emit.compose(
        lambda i, u: _index_add_by_element(i, u, axis, size), i, u
    ),
    batch_some=_batch_index_add,
    linear=(1,),
)


def index_add(indices: Array, updates: Array, size: Any, axis: int = 0) -> Array:
    """The transpose of `take`: slices summed into zeros whose `axis` has the given size."""
    indices, updates = as_indices(indices), asarray(updates)
    axis = normalize_axis(axis, updates.ndim - indices.ndim + 1)
    if dims.shapes_differ(updates.shape[axis : axis + indices.ndim], indices.shape):
        raise ArgumentError(
            f"updates of shape {updates.shape} do not fit indices of shape {indices.shape}"
        )
    flat = _flat_at(updates, axis, indices.ndim)
    return INDEX_ADD(reshape(indices, flat.shape[axis]), flat, axis=axis, size=as_shape(size)[0])


def segment_sum(x: Array, ids: Array, count: Any) -> Array:
    """`index_add` on the first axis that drops the rows whose id is outside [0, count)."""
    ids, (count,) = as_indices(ids), as_shape(count)
    inside = logical_and(greater_equal(ids, 0), less(ids, count))
    return slice_axis(index_add(where(inside, ids, count), x, count + 1), 0, 0, count)


TAKE_ALONG: Primitive = Primitive(
    "CoreTakeAlong",
    kernel=lambda x, indices, *, axis: np.take_along_axis(x, indices, axis),
    infer=lambda x, indices, *, axis: Type(x.dtype, indices.shape),
    lower=lambda emit, x, indices, *, axis: emit("GatherElements", x, indices, axis=axis),
    batch=lambda x, indices, *, axis: TAKE_ALONG(x, indices, axis=axis + 1),
    linear=(0,),
)


def _common_shape(x: Tensor, indices: Tensor, axis: int) -> Shape:
    if x.ndim != indices.ndim:
        raise ArgumentError(f"indices of shape {indices.shape} need the rank of {x.shape}")
    return dims.broadcast_shapes(replace_at(x.shape, axis, 1), indices.shape)


def take_along(x: Array, indices: Array, axis: int) -> Array:
    """Single elements along an axis, as NumPy's take_along_axis; the other axes broadcast."""
    x, indices = asarray(x), as_indices(indices)
    axis = normalize_axis(axis, x.ndim)
    shape = _common_shape(x, indices, axis)
    x = broadcast_to(x, replace_at(shape, axis, x.shape[axis]))
    return TAKE_ALONG(x, broadcast_to(indices, shape), axis=axis)


def _scatter_kernel(x: NDArray, i: NDArray, updates: NDArray, *, axis: int, mode: str) -> NDArray:
    size = x.shape[axis]
    if i.size and not -size <= i.min() <= i.max() < size:
        raise IndexError(f"an index is out of range for axis {axis} with size {size}")
    grids = np.indices(i.shape, sparse=True)
    flat = np.ravel_multi_index(replace_at(grids, axis, i), x.shape, mode="wrap") if i.size else i
    result = x.astype(dtypes.accumulator(x.dtype), order="C")
    ufunc: np.ufunc = {"add": np.add, "max": np.maximum, "min": np.minimum}[mode]
    ufunc.at(result.reshape(-1), flat.reshape(-1), updates.reshape(-1))
    return result.astype(x.dtype, copy=False)


SCATTER: Primitive = Primitive(
    "CoreScatter",
    kernel=_scatter_kernel,
    infer=lambda x, indices, updates, *, axis, mode: x,
    lower=lambda emit, *operands, axis, mode: emit(
        "ScatterElements", *operands, axis=axis, reduction=mode
    ),
    batch=lambda *operands, axis, mode: SCATTER(*operands, axis=axis + 1, mode=mode),
    additive=slice(0, None, 2),
)


def scatter_along(x: Array, indices: Array, updates: Array, axis: int, mode: str = "add") -> Array:
    """x with single elements combined in along an axis, by "add", "max", "min" or "set".

    Indices and updates broadcast to x's other axes. Of repeated indices, "set" keeps the last.
    """
    (x, updates), indices = promote(x, updates), as_indices(indices)
    axis = normalize_axis(axis, x.ndim)
    count = dims.broadcast_shapes(_common_shape(x, indices, axis), updates.shape)[axis]
    shape = replace_at(x.shape, axis, count)
    indices, updates = broadcast_to(indices, shape), broadcast_to(updates, shape)
    if mode in ("add", "max", "min"):
        return SCATTER(x, indices, updates, axis=axis, mode=mode)
    if mode != "set":
        raise ArgumentError(f"the mode must be 'add', 'max', 'min' or 'set', got {mode!r}")
    # Finding each element's last writer first makes the result, and its gradient, deterministic.
    writer = scatter_along(
        zeros(x.shape, dtypes.INT64), indices, iota(shape, axis) + 1, axis, "max"
    )
    padded = pad(updates, replace_at([(0, 0)] * x.ndim, axis, (1, 0)))
    return where(equal(writer, 0), x, take_along(padded, writer, axis))


def _argsort_kernel(x: NDArray, *, axis: int, descending: bool) -> NDArray:
    x = x.astype(dtypes.carrier(x.dtype), copy=False)  # bfloat16 has no order for NaN
    if not descending:
        return np.argsort(x, axis, kind="stable").astype(dtypes.INT64)
    backwards = np.argsort(np.flip(x, axis), axis, kind="stable")
    return np.flip(x.shape[axis] - 1 - backwards, axis).astype(dtypes.INT64)


def _lower_argsort(emit: Emitter, x: Wire, *, axis: int, descending: bool) -> Wire:
    count, results = emit.int64([x.shape[axis]]), (x.dtype, dtypes.INT64)
    return emit.several("TopK", results, x, count, axis=axis, largest=int(descending))[1]


ARGSORT: Primitive = Primitive(
    "CoreArgSort",
    kernel=_argsort_kernel,
    infer=lambda x, *, axis, descending: Type(dtypes.INT64, x.shape),
    lower=_lower_argsort,
    batch=lambda x, *, axis, descending: ARGSORT(x, axis=axis + 1, descending=descending),
)


def argsort(x: Array, axis: int = -1, descending: bool = False) -> Array:
    """Stable in both directions: equal elements keep their order."""
    x = asarray(x)
    return ARGSORT(x, axis=normalize_axis(axis, x.ndim), descending=bool(descending))


NONZERO = Primitive(
    "CoreNonZero",
    kernel=lambda mask: np.flatnonzero(mask).astype(dtypes.INT64),
    infer=lambda mask: Type(dtypes.INT64, (dims.fresh(),)),
    lower=lambda emit, mask: emit("Squeeze", emit("NonZero", mask), emit.int64([0])),
)


def flatnonzero(x: Array) -> Array:
    """The row-major positions of the elements that are not zero. Their count is a new symbol."""
    x = cast(x, dtypes.BOOL)
    return NONZERO(reshape(x, math.prod(x.shape)))


def one_hot(indices: Array, depth: Any, dtype: Any = dtypes.FLOAT32) -> Array:
    """A new last axis with 1 at each index; an index outside [0, depth) gives only zeros."""
    return cast(equal(expand_dims(as_indices(indices), -1), arange(depth)), dtype)


def flat_positions(coordinates: list[Array], shape: Shape) -> Array:
    """Row-major positions in `shape`. A coordinate out of range gives a position out of range."""
    position, inside = full((), 0, dtypes.INT64), asarray(True)
    for coordinate, size in zip(coordinates, shape, strict=True):
        index = as_indices(coordinate)
        index = where(less(index, 0), index + size, index)
        inside = logical_and(inside, logical_and(greater_equal(index, 0), less(index, size)))
        position = position * size + index
    return where(inside, position, maximum(math.prod(shape), 1))
