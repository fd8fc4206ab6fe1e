"""Operators that order elements. Equal ones keep their order, and the gradient follows it."""

from typing import Any

from irc import core, dims, dtypes
from irc.core import Array
from irc.errors import ArgumentError
from irc.nn.checks import arrays, checked, guarded, shaped
from irc.ops.arrays.slicing import slice_block
from irc.ops.base import operator


def _ordered(x: Array) -> Array:
    return checked(x, "x", min_rank=1, kinds="biuf")


@operator("Sort")
def sort(x: Array, *, axis: int = -1, descending: bool = False) -> tuple[Array, Array]:
    """The values in order along an axis, and the int32 positions that they came from."""
    order = core.argsort(_ordered(x), axis, descending)
    return core.take_along(x, order, axis), core.cast(order, dtypes.INT32)


@operator("TopK")
def top_k(x: Array, k: Any, *, sorted: bool = True) -> tuple[Array, Array]:
    """The k largest values along the last axis, always falling, and their int32 positions."""
    x, count = _ordered(x), core.as_size(k, "k")
    if dims.less(count, 0) or dims.less(x.shape[-1], count):
        raise ArgumentError(f"k must lie in [0, {x.shape[-1]}], got {count}")
    order = slice_block(core.argsort(x, -1, descending=True), (0,) * x.ndim, (*x.shape[:-1], count))
    return core.take_along(x, order, -1), core.cast(order, dtypes.INT32)


@operator("NthElement")
def nth_element(x: Array, n: Any, *, reverse: bool = False) -> Array:
    """The value at position n of the sorted last axis. Values equal to it share the gradient."""
    x, n = _ordered(x), core.as_indices(n)
    if n.ndim or (n.value is not None and (n.item() < 0 or dims.less(x.shape[-1], n.item() + 1))):
        raise ArgumentError(f"n must be one integer in [0, {x.shape[-1]}), got {n.value}")
    n = guarded(n, n >= 0, "n may not be negative")  # for an n that is traced
    index = core.take(core.argsort(x, -1, reverse), core.reshape(n, 1), -1)
    return core.squeeze(core.take_along(x, index, -1), -1)


@operator("Median")
def median(
    x: Array, *, global_median: bool = False, axis: int = 0, keep_dims: bool = False
) -> tuple[Array, Array]:
    """The lower middle value along an axis, and its int64 position.

    With `global_median` it is that of all the elements, and the position is 0.
    """
    x = checked(x, "x", kinds="iuf")
    if global_median or not x.ndim:
        return median(x.ravel())[0], core.zeros((), dtypes.INT64)
    size = x.shape[core.normalize_axis(axis, x.ndim)]
    if dims.same(size, 0):
        raise ArgumentError(f"an array of shape {x.shape} has no median along axis {axis}")
    index = core.slice_axis(core.argsort(x, axis), axis, (size - 1) // 2, 1)
    dropped = () if keep_dims else axis
    return core.squeeze(core.take_along(x, index, axis), dropped), core.squeeze(index, dropped)


@operator("MedianGrad")
def median_grad(
    dy: Array,
    x: Array,
    y: Array,
    indices: Array = None,
    *,
    global_median: bool = False,
    axis: int = 0,
    keep_dims: bool = False,
) -> Array:
    """The gradient of Median. The values equal to a global median share it."""
    x, dy = core.asarray(x), shaped(dy, core.shape(y), "dy")
    if global_median or not x.ndim:
        chosen = (x == y) | (core.isnan(x) & core.isnan(y))
        share = core.widen(dy) / core.reduce_sum(chosen)
        return core.where(chosen, core.cast(share, dy.dtype), 0)
    added = () if keep_dims else axis
    chosen = core.iota(x.shape, axis) == core.expand_dims(
        shaped(indices, dy.shape, "indices"), added
    )
    return core.where(chosen, core.expand_dims(dy, added), 0)


@operator("Unique")
def unique(x: Array) -> tuple[Array, Array]:
    """A vector's distinct values in first-seen order, and each element's position among them.

    Equal elements share the gradient of their value.
    """
    x = checked(x, "x", rank=1, kinds="biuf")
    (size,) = x.shape
    order, positions = core.argsort(x), core.arange(size)
    rising = core.take(x, order)
    starts_run = (positions == 0) | (rising != core.take(rising, core.maximum(positions - 1, 0)))
    run = core.index_add(order, core.cumsum(starts_run, 0) - 1, size)
    # The sort is stable, so each run starts with its earliest element.
    first = core.take(core.take(order, core.flatnonzero(starts_run)), run)
    is_first = first == positions
    inverse = core.take(core.cumsum(is_first, 0) - 1, first)
    dtype = dtypes.INT64 if x.dtype == dtypes.INT64 else dtypes.INT32
    return core.take(x, core.flatnonzero(is_first)), core.cast(inverse, dtype)


@operator("UniqueGrad")
def unique_grad(dout: Any, out: Any) -> Array:
    """For each input of Unique, the whole cotangent of its value. Both arguments are pairs."""
    return core.take(arrays(dout, "dout")[0], arrays(out, "out")[-1])
