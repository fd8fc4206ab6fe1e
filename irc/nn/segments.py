"""Reductions over the rows of an array that share an id. Ids are an int64 vector."""

from irc import core, dtypes
from irc.core import Tensor
from irc.dims import Size
from irc.nn.scans import running


def per_row(vector: Tensor, like: Tensor) -> Tensor:
    """A vector, shaped to broadcast along the first axis of an array."""
    return core.expand_dims(vector, tuple(range(1, like.ndim)))


def members(ids: Tensor, count: Size) -> Tensor:
    """How many rows have each id."""
    return core.index_add(ids, core.ones_like(ids), count)


def needed_count(ids: Tensor) -> Size:
    """The largest id plus one."""
    return core.as_size(core.reduce_max(core.pad(ids + 1, [(1, 0)])))


def per_member(totals: Tensor, ids: Tensor, root: bool = False) -> Tensor:
    """Totals divided by the number of their rows, or by its square root. Integers are truncated."""
    sizes = per_row(core.maximum(members(ids, totals.shape[0]), 1), totals)
    if dtypes.is_integer(totals.dtype):
        return core.trunc_divide(totals, sizes)
    sizes = core.cast(sizes, dtypes.real_of(core.widen(totals).dtype))
    return totals / (core.sqrt(sizes) if root else sizes)


def extremes(x: Tensor, ids: Tensor, count: Size, mode: str) -> Tensor:
    """The "max" or "min" of each segment, and 0 for an empty one."""
    identity = dtypes.lowest(x.dtype) if mode == "max" else dtypes.highest(x.dtype)
    start = core.full((count, *x.shape[1:]), identity, x.dtype)
    found = core.scatter_along(start, per_row(ids, x), x, 0, mode)
    return core.where(per_row(members(ids, count) > 0, x), found, 0)


def _multiply_within(earlier: list[Tensor], later: list[Tensor]) -> list[Tensor]:
    return [later[0], core.where(earlier[0] == later[0], earlier[1], 1) * later[1]]


def _running_products(x: Tensor, ids: Tensor) -> Tensor:
    """A row of ones, then each row times the earlier ones of its run of equal ids."""
    found = running(_multiply_within, [per_row(ids, x), x], [-1, 1])[1]
    return core.concat([core.ones((1, *x.shape[1:]), x.dtype), found])


def products(x: Tensor, ids: Tensor, count: Size) -> Tensor:
    """The product of each segment, by multiplications alone, so that zeros need no care."""
    order, sizes = core.argsort(ids), members(ids, count)
    found = _running_products(core.take(x, order), core.take(ids, order))
    return core.take(found, core.where(sizes > 0, core.cumsum(sizes, 0), 0))


def _products_before(x: Tensor, ids: Tensor) -> Tensor:
    continues = core.pad(ids + 1, [(1, 0)])[:-1] == ids + 1
    return core.where(per_row(continues, x), _running_products(x, ids)[:-1], 1)


def products_of_others(x: Tensor, ids: Tensor) -> Tensor:
    """For each row, the product of the other rows of its segment."""
    order = core.argsort(ids)
    rows, runs = core.take(x, order), core.take(ids, order)
    after = core.flip(_products_before(core.flip(rows, 0), core.flip(runs, 0)), 0)
    return core.index_add(order, _products_before(rows, runs) * after, ids.size)
