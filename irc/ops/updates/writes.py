"""Operators that replace or change parts of an array. Each returns the new array.

A negative index counts from the end, and one that is out of range is an error. Where updates
overwrite the same place, the last one stays.
"""

import math
from collections.abc import Sequence

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.primitives.shapes import Axes
from irc.errors import ArgumentError
from irc.nn import segments
from irc.nn.checks import arrays, checked, guarded, shaped, single
from irc.ops.attributes import ints, one_of
from irc.ops.base import operator
from irc.ops.indexing.gathers import as_rows
from irc.ops.indexing.scatters import (
    index_add,
    scatter_add,
    scatter_sub,
    scatter_update,
    tensor_scatter_add,
    tensor_scatter_elements,
    tensor_scatter_update,
)


@operator("Fills")
def fills(x: Tensor, value: Tensor) -> Tensor:
    """An array like x, with the value everywhere."""
    return core.full_like(x, single(value, "the value"))


@operator("IndexFill")
def index_fill(x: Tensor, dim: int, index: Tensor, value: Tensor) -> Tensor:
    """x with the value in the slices at `index` along an axis."""
    x, index = checked(x, "x", min_rank=1), core.as_indices(checked(index, "index", max_rank=1))
    axis = core.normalize_axis(dim, x.ndim)
    is_filled = segments.members(index, x.shape[axis]) > 0
    is_filled = core.expand_dims(is_filled, tuple(range(1, x.ndim - axis)))
    return core.where(is_filled, core.cast(single(value, "the value"), x.dtype), x)


@operator("IndexPut", accumulate=one_of(0, 1, False, True))
def index_put(
    x: Tensor, values: Tensor, indices: Sequence[Tensor], *, accumulate: int = 0
) -> Tensor:
    """x after `x[indices] = values`, with one index array for each leading axis.

    With `accumulate` the values are added, and repeated indices add up.
    """
    x, parts = core.asarray(x), [core.as_indices(part) for part in arrays(indices, "indices")]
    coordinates = core.stack(core.broadcast_arrays(*parts), -1)
    updates = core.broadcast_to(values, coordinates.shape[:-1] + x.shape[len(parts) :])
    return (tensor_scatter_add if accumulate else tensor_scatter_update)(x, coordinates, updates)


@operator("InplaceAdd", indices=ints())
def inplace_add(x: Tensor, v: Tensor, *, indices: Axes) -> Tensor:
    """x with the rows of v added at the indices."""
    return scatter_add(x, indices, v)


@operator("InplaceSub", indices=ints())
def inplace_sub(x: Tensor, v: Tensor, *, indices: Axes) -> Tensor:
    """x with the rows of v subtracted at the indices."""
    return scatter_sub(x, indices, v)


@operator("InplaceUpdate", indices=ints())
def inplace_update(x: Tensor, v: Tensor, *, indices: Axes) -> Tensor:
    """x with the rows at the indices replaced by those of v."""
    return scatter_update(x, indices, v)


@operator("InplaceUpdateV2")
def inplace_update_v2(x: Tensor, indices: Tensor, v: Tensor) -> Tensor:
    """InplaceUpdate with the indices as an input."""
    return scatter_update(x, checked(indices, "indices", max_rank=1).ravel(), v)


@operator("InplaceIndexAdd")
def inplace_index_add(x: Tensor, indices: Tensor, updates: Tensor, *, axis: int) -> Tensor:
    """x with the updates' slices along an axis added at the indices."""
    return index_add(x, indices, updates, axis=axis)


@operator("ScatterAddWithAxis")
def scatter_add_with_axis(x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0) -> Tensor:
    """Add single elements: `out[indices[i, j], j] += updates[i, j]` for axis 0, and so on."""
    return tensor_scatter_elements(x, indices, updates, axis=axis, reduction="add")


@operator("MaskedScatter")
def masked_scatter(x: Tensor, mask: Tensor, updates: Tensor) -> Tensor:
    """x with the updates, in flat order, where the mask is true. Some may be left over."""
    x, mask = core.broadcast_arrays(x, checked(mask, "the mask", kinds="b"))
    updates, taken = core.cast(updates, x.dtype).ravel(), core.cumsum(mask.ravel(), 0)
    taken = guarded(taken, taken <= updates.size, "the mask needs more updates than there are")
    return core.where(mask, core.take(core.pad(updates, [(1, 0)]), taken.reshape(x.shape)), x)


@operator("TensorCopySlices")
def tensor_copy_slices(x: Tensor, value: Tensor, begin: Axes, end: Axes, strides: Axes) -> Tensor:
    """x after `x[begin[0]:end[0]:strides[0], ...] = value`."""
    starts, stops = core.as_shape(begin, "begin"), core.as_shape(end, "end")
    steps = core.as_ints(strides, "strides")
    if not len(starts) == len(stops) == len(steps):
        raise ArgumentError("begin, end and strides must have one length")
    key = tuple(slice(a, b, c) for a, b, c in zip(starts, stops, steps, strict=True))
    shape, value = core.getitem(x, key).shape, core.asarray(value)
    if dims.differ(value.size, math.prod(shape)):
        raise ArgumentError(f"a value of shape {value.shape} does not fit the slice's {shape}")
    return core.setitem(x, key, core.reshape(value, shape))


def _factors(x: Tensor, indices: Tensor, updates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """x as a table, the row that each update goes to, and the updates as such rows."""
    x = checked(x, "x", kinds="iufc")
    rows, shape = as_rows(x.shape, indices)
    updates = core.cast(shaped(updates, rows.shape + shape[1:], "updates"), x.dtype)
    flat = core.reshape(updates, (rows.size, *shape[1:]))
    return core.widen(core.reshape(x, shape)), rows.ravel(), core.widen(flat)


@operator("TensorScatterMul")
def tensor_scatter_mul(x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """x with the slices at the given coordinates multiplied by the updates. Repeats compound."""
    table, rows, factors = _factors(x, indices, updates)
    table = table * segments.products(factors, rows, table.shape[0])
    return core.cast(core.reshape(table, core.shape(x)), core.dtype_of(x))


@operator("TensorScatterMulGrad")
def tensor_scatter_mul_grad(x: Tensor, indices: Tensor, updates: Tensor, dy: Tensor) -> Tensor:
    """The gradient of TensorScatterMul for the updates. It is exact at zeros."""
    table, rows, factors = _factors(x, indices, updates)
    seeds = core.reshape(shaped(dy, core.shape(x), "dy"), table.shape)
    slopes = core.take(table, rows) * segments.products_of_others(factors, rows)
    found = core.reshape(core.take(seeds, rows) * core.conj(slopes), core.shape(updates))
    return core.cast(found, core.dtype_of(updates))


@operator("TensorScatterDiv")
def tensor_scatter_div(x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """x with the slices at the given coordinates divided by the updates. Repeats compound."""
    table, rows, factors = _factors(x, indices, updates)
    divide = core.trunc_divide if dtypes.is_integer(table.dtype) else core.divide
    table = divide(table, segments.products(factors, rows, table.shape[0]))
    return core.cast(core.reshape(table, core.shape(x)), core.dtype_of(x))
