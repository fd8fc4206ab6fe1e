"""Sorting, searching, counting and sets. Every sort is stable."""

from collections.abc import Sequence
from typing import NamedTuple

from irc import core, dims, dtypes
from irc.core import Array, Tensor
from irc.nn.checks import checked, guarded
from irc.numpy.arguments import Axis, along, flat, refuse
from irc.numpy.registry import implements, register

_MOST_COMPARED = 32  # a longer sorted vector is searched by bisection


@implements("argsort")
def argsort(a: Array, axis: Axis = -1) -> Tensor:
    a, axis = along(a, axis)
    return lexsort([a.imag, a.real], axis) if core.is_complex(a) else core.argsort(a, axis)


@implements("sort")
def sort(a: Array, axis: Axis = -1) -> Tensor:
    a, axis = along(a, axis)
    return core.take_along(a, argsort(a, axis), axis)


# A sorted array is partitioned at every position, and NumPy promises no other order.
register(
    {
        "partition": lambda a, kth, axis=-1: sort(a, axis),
        "argpartition": lambda a, kth, axis=-1: argsort(a, axis),
    }
)


@implements("sort_complex")
def sort_complex(a: Array) -> Tensor:
    return sort(a if core.is_complex(a) else core.cast(a, dtypes.COMPLEX128))


@implements("lexsort")
def lexsort(keys: Sequence[Array], axis: int = -1) -> Tensor:
    first, *others = keys
    order = core.argsort(first, axis)
    for key in others:
        order = core.take_along(order, core.argsort(core.take_along(key, order, axis), axis), axis)
    return order


def _goes_before(x: Tensor, y: Tensor, side: str) -> Tensor:
    """Whether x stays before a y that is inserted on that side. NaN is the largest value."""
    if side == "right":
        return ~_goes_before(y, x, "left")
    return (x < y) | (core.isnan(y) & ~core.isnan(x)) if dtypes.is_float(x.dtype) else x < y


@implements("searchsorted")
def searchsorted(a: Array, v: Array, side: str = "left", sorter: Array = None) -> Tensor:
    if side not in ("left", "right"):
        refuse("side", side, "left", "right")
    a, v = core.promote(checked(a, "a", rank=1), v)
    a = a if sorter is None else core.take(a, sorter)
    (length,) = a.shape
    if isinstance(length, dims.Dim) or length <= _MOST_COMPARED:
        return core.reduce_sum(_goes_before(a, core.expand_dims(v, -1), side), -1)
    count = core.zeros(v.shape, dtypes.INT64)
    for bit in reversed(range(length.bit_length())):
        tried = core.minimum(count + 2**bit, length)
        count = core.where(_goes_before(core.take(a, tried - 1), v, side), tried, count)
    return count


@implements("digitize")
def digitize(x: Array, bins: Array, right: bool = False) -> Tensor:
    bins, side = checked(bins, "bins", rank=1), "left" if right else "right"
    from_the_end = bins.shape[0] - searchsorted(core.flip(bins), x, side)
    return core.where(bins[0] > bins[-1], from_the_end, searchsorted(bins, x, side))


@implements("bincount")
def bincount(x: Array, weights: Array = None, minlength: int = 0) -> Tensor:
    x = core.as_indices(checked(x, "x", rank=1))
    x = guarded(x, x >= 0, "x may not be negative")
    length = core.reduce_max(core.concat([x + 1, core.full(1, minlength, dtypes.INT64)]))
    added = core.ones_like(x) if weights is None else core.cast(weights, dtypes.FLOAT64)
    return core.index_add(x, added, length)


class UniqueAll(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def _distinct(ar: Array, equal_nan: bool) -> UniqueAll:
    order = argsort(ar, None)
    rising, positions = core.take(flat(ar), order), core.arange(order.shape[0])
    previous = core.take(rising, core.maximum(positions - 1, 0))
    is_repeat = rising == previous
    if equal_nan:
        is_repeat = is_repeat | (core.isnan(rising) & core.isnan(previous))
    is_first = (positions == 0) | ~is_repeat
    firsts, groups = core.flatnonzero(is_first), core.cumsum(is_first, 0) - 1
    inverse = core.reshape(core.index_add(order, groups, order.shape[0]), core.shape(ar))
    counts = core.index_add(groups, core.ones_like(groups), firsts.shape[0])
    return UniqueAll(core.take(rising, firsts), core.take(order, firsts), inverse, counts)


@implements("unique")
def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Tensor | tuple[Tensor, ...]:
    wanted = (True, return_index, return_inverse, return_counts)
    results = tuple(x for x, is_on in zip(_distinct(ar, equal_nan), wanted, strict=True) if is_on)
    return results if len(results) > 1 else results[0]


@implements("isin")
def isin(element: Array, test_elements: Array, *, invert: bool = False) -> Tensor:
    found = core.reduce_any(core.expand_dims(element, -1) == flat(test_elements), -1)
    return ~found if invert else found


def _members(ar1: Array, ar2: Array, invert: bool) -> Tensor:
    values = _distinct(ar1, equal_nan=True).values
    return values[isin(values, ar2, invert=invert)]


register(
    {
        "unique_all": lambda x: _distinct(x, equal_nan=False),
        "unique_values": lambda x: unique(x, equal_nan=False),
        "unique_counts": lambda x: UniqueCounts(*unique(x, return_counts=True, equal_nan=False)),
        "unique_inverse": lambda x: UniqueInverse(*unique(x, return_inverse=True, equal_nan=False)),
        "union1d": lambda ar1, ar2: unique(core.concat([flat(ar1), flat(ar2)])),
        "intersect1d": lambda ar1, ar2: _members(ar1, ar2, invert=False),
        "setdiff1d": lambda ar1, ar2: _members(ar1, ar2, invert=True),
        "setxor1d": lambda ar1, ar2: sort(
            core.concat([_members(ar1, ar2, invert=True), _members(ar2, ar1, invert=True)])
        ),
    }
)
