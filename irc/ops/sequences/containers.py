"""Operators on tuples, lists and dicts. They mean what Python's do, and change no argument.

Items may be traced. Positions and counts must be known when the graph is built.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from irc import core, dtypes
from irc.core import Tensor
from irc.errors import ArgumentError
from irc.nn.checks import checked, guarded
from irc.ops.base import operator
from irc.ops.sequences.numbers import Number, as_number, scalar

Item = TypeVar("Item")


def _items(value: Sequence[Item], name: str = "the sequence") -> Sequence[Item]:
    if not isinstance(value, tuple | list):
        raise ArgumentError(f"{name} must be a tuple or a list, got {value!r:.60}")
    return value


def _like(model: Sequence[Any], items: Sequence[Item]) -> Sequence[Item]:
    return list(items) if isinstance(model, list) else tuple(items)


def _position(items: Sequence[Any], index: int) -> int:
    position = core.as_int(index, "the index")
    if not -len(_items(items)) <= position < len(items):
        raise ArgumentError(f"a sequence of {len(items)} items has no item {position}")
    return position % len(items)


@operator("sequence_len")
def sequence_len(items: Sequence[Any]) -> int:
    """The number of items."""
    return len(_items(items))


@operator("list_getitem")
def list_getitem(items: Sequence[Item], index: int) -> Item:
    """items[index]."""
    return items[_position(items, index)]


@operator("dict_getitem")
def dict_getitem(items: Mapping[str, Item], key: str) -> Item:
    """items[key]."""
    if not isinstance(items, dict) or key not in items:
        raise ArgumentError(f"the input is no dict with the key {key!r}")
    return items[key]


def _define_setitem(name: str) -> None:
    @operator(name)
    def setitem(items: Sequence[Item], index: int, value: Item) -> Sequence[Item]:
        """The sequence with one item replaced."""
        return _like(items, core.replace_at(items, _position(items, index), value))


_define_setitem("tuple_setitem")
_define_setitem("list_setitem")


@operator("ListAppend")
def list_append(items: Sequence[Item], value: Item) -> list[Item]:
    """The list with one more item at its end."""
    return [*_items(items), value]


@operator("ListInsert")
def list_insert(items: Sequence[Item], index: int, value: Item) -> list[Item]:
    """The list with one more item before the index."""
    position = core.as_int(index, "the index")
    return [*_items(items)[:position], value, *items[position:]]


@operator("ListAppendAndInsertGrad")
def list_append_and_insert_grad(dy: Sequence[Item], index: int) -> list[Item]:
    """The list without the item at the index."""
    return list(core.replace_at(dy, _position(dy, index)))


@operator("SequenceAdd")
def sequence_add(first: Sequence[Item], second: Sequence[Item]) -> Sequence[Item]:
    """The items of both, in the kind of the first."""
    return _like(first, [*_items(first), *_items(second)])


@operator("SequenceAddOffset")
def sequence_add_offset(first: Sequence[Any], second: Sequence[Any]) -> tuple[int, int]:
    """Where each input starts in the result of SequenceAdd."""
    return 0, len(_items(first))


@operator("SequenceMul")
def sequence_mul(items: Sequence[Item], count: int) -> Sequence[Item]:
    """The items, repeated."""
    return _like(items, list(_items(items)) * core.as_int(count, "the count"))


def _slice(start: int | None, stop: int | None, step: int | None) -> slice:
    bounds = [None if n is None else core.as_int(n, "a slice bound") for n in (start, stop, step)]
    if bounds[2] == 0:
        raise ArgumentError("the step may not be zero")
    return slice(bounds[0], bounds[1], bounds[2])


@operator("SequenceSlice")
def sequence_slice(items: Sequence[Item], start: int, stop: int, step: int) -> Sequence[Item]:
    """items[start:stop:step]."""
    return _items(items)[_slice(start, stop, step)]


@operator("SequenceSliceGrad")
def sequence_slice_grad(
    dy: Sequence[Item], items: Sequence[Item], start: int, stop: int, step: int
) -> Sequence[Item]:
    """The gradient of SequenceSlice."""
    taken = list(range(len(_items(items))))[_slice(start, stop, step)]
    if len(_items(dy, "dy")) != len(taken):
        raise ArgumentError(f"dy must have {len(taken)} items, got {len(dy)}")
    found = [dy[taken.index(k)] if k in taken else core.zeros_like(x) for k, x in enumerate(items)]
    return _like(items, found)


@operator("SequenceZerosLike")
def sequence_zeros_like(items: Sequence[Item]) -> Sequence[Item]:
    """Zeros like each item."""
    return _like(items, core.zeros_like(_items(items)))


def _equal(a: Any, b: Any) -> Any:
    """Python's ==, where arrays are equal if all their elements are."""
    if isinstance(a, tuple | list) and isinstance(b, tuple | list):
        found = len(a) == len(b)
        for x, y in zip(a, b, strict=False):
            found = found & _equal(x, y)
        return found
    if not core.is_numeric(a) or not core.is_numeric(b):
        return not core.is_numeric(a) and not core.is_numeric(b) and a == b
    return core.shape(a) == core.shape(b) and as_number(core.reduce_all(core.equal(a, b)))


@operator("InSequence")
def in_sequence(item: Any, items: Sequence[Any]) -> Number:
    """Whether some item is equal to the given one."""
    return sequence_count(items, item) > 0


@operator("SequenceCount")
def sequence_count(items: Sequence[Any], item: Any) -> Number:
    """How many items are equal to the given one."""
    return sum([_equal(x, item) for x in _items(items)])


@operator("SequenceIndex")
def sequence_index(
    items: Sequence[Any], item: Any, start: int = 0, end: int | None = None
) -> Number:
    """The position of the first equal item in items[start:end]. It is an error if there is none."""
    found = core.asarray(-1)
    for k in list(range(len(_items(items))))[_slice(start, end, 1)][::-1]:
        found = core.where(_equal(items[k], item), k, found)
    return as_number(guarded(found, found >= 0, "the item is not in the sequence"))


def _define_extreme(name: str, position: Callable[[Tensor], Tensor]) -> None:
    @operator(name)
    def extreme(items: Sequence[Number]) -> Number:
        """The first extreme number, which gets the whole gradient."""
        if not _items(items):
            raise ArgumentError("the sequence is empty")
        values = core.stack([scalar(x, "each item") for x in items])
        found = core.take(values, position(values))
        is_array = any(core.is_array(x) and not core.asarray(x).weak for x in items)
        return found if is_array else as_number(found)


_define_extreme("SequenceMax", core.argmax)
_define_extreme("SequenceMin", core.argmin)


def _precedes(first: Sequence[Number], second: Sequence[Number], or_equal: bool) -> Number:
    """Lexicographic order: the first difference decides, and else the lengths."""
    first, second = _items(first), _items(second)
    found = len(first) <= len(second) if or_equal else len(first) < len(second)
    for a, b in list(zip(first, second, strict=False))[::-1]:
        found = (scalar(a, "each item") < scalar(b, "each item")) | (core.equal(a, b) & found)
    return as_number(found)


def _define_comparisons(kind: str) -> None:
    @operator(f"{kind}_equal")
    def equal(x: Sequence[Any], y: Sequence[Any]) -> Number:
        """x == y."""
        return _equal(_items(x), _items(y))

    @operator(f"{kind}_lt")
    def less(x: Sequence[Number], y: Sequence[Number]) -> Number:
        """x < y, in lexicographic order."""
        return _precedes(x, y, False)

    @operator(f"{kind}_le")
    def less_equal(x: Sequence[Number], y: Sequence[Number]) -> Number:
        """x <= y, in lexicographic order."""
        return _precedes(x, y, True)

    @operator(f"{kind}_greater_than")
    def greater(x: Sequence[Number], y: Sequence[Number]) -> Number:
        """x > y, in lexicographic order."""
        return _precedes(y, x, False)

    @operator(f"{kind}_greater_equal")
    def greater_equal(x: Sequence[Number], y: Sequence[Number]) -> Number:
        """x >= y, in lexicographic order."""
        return _precedes(y, x, True)


_define_comparisons("tuple")
_define_comparisons("list")


@operator("shape_mul")
def shape_mul(sizes: Sequence[Number]) -> Number:
    """The product of the items."""
    for size in _items(sizes):
        scalar(size, "each item", kinds="biuf")
    return math.prod(sizes)


@operator("ShapeMulGrad")
def shape_mul_grad(sizes: Sequence[Number], dy: Number) -> Sequence[Number]:
    """For each item, dy times the product of the others."""
    return _like(sizes, [dy * math.prod(core.replace_at(sizes, k)) for k in range(len(sizes))])


def _define_to_tensor(name: str) -> None:
    @operator(name)
    def to_tensor(items: Sequence[Number], dtype: dtypes.DType) -> Tensor:
        """A vector of the numbers."""
        parts = [core.cast(scalar(x, "each item"), dtype) for x in _items(items)]
        return core.stack(parts) if parts else core.zeros(0, dtype)


_define_to_tensor("TupleToTensor")
_define_to_tensor("ListToTensor")


@operator("TensorToList")
def tensor_to_list(x: Tensor) -> list[Number]:
    """The elements of a vector, as Python numbers."""
    return [as_number(item) for item in core.unstack(checked(x, "x", max_rank=1).ravel())]


@operator("TensorToTuple")
def tensor_to_tuple(x: Tensor) -> tuple[Number, ...]:
    """The elements of a vector, as Python numbers."""
    return tuple(tensor_to_list(x))
