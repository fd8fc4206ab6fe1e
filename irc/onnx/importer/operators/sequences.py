"""Sequences and optionals. An empty optional is None.

A sequence is a list while its length is known. Two kinds have a length that only run time knows:
the `Pieces` of one tensor, and what a Loop has `Appended` to.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from irc import core, dims
from irc.core import Array, Tensor
from irc.dims import Size
from irc.errors import ArgumentError, UnsupportedError
from irc.onnx.importer.operators.shapes import split
from irc.onnx.importer.registry import Body, onnx_op


@dataclass(frozen=True, eq=False)
class Pieces:
    """A tensor cut along an axis into pieces of the size `each`. None also drops that axis."""

    whole: Tensor
    axis: int
    each: Size | None

    @property
    def count(self) -> Size:
        total = self.whole.shape[self.axis]
        return total if self.each is None else (total + self.each - 1) // self.each

    def at(self, position: Tensor) -> Tensor:
        position = core.cast(core.reshape(position, ()), "int64")
        if self.each is None:
            return core.take(self.whole, position, self.axis)
        start = core.as_size(core.where(position < 0, position + self.count, position)) * self.each
        size = dims.minimum(self.each, self.whole.shape[self.axis] - start)
        return core.slice_axis(self.whole, self.axis, start, dims.maximum(size, 1))

    def joined(self, axis: int, is_new: bool) -> Tensor:
        whole = self.whole
        if (
            self.each is not None
            and not is_new
            and core.normalize_axis(axis, whole.ndim) == self.axis
        ):
            return whole
        if self.each is not None:
            whole = core.reshape(
                whole, core.replace_at(whole.shape, self.axis, self.count, self.each)
            )
        axis = core.normalize_axis(axis, whole.ndim if is_new else whole.ndim - 1)
        stacked = core.moveaxis(whole, self.axis, axis)
        if is_new:
            return stacked
        before, (count, size, *after) = stacked.shape[:axis], stacked.shape[axis:]
        return core.reshape(stacked, (*before, count * size, *after))


@dataclass(frozen=True, eq=False)
class Appended:
    """In a Loop's body, a sequence of earlier items that cannot be read, and then these."""

    items: tuple[Tensor, ...] = ()
    origin: object = field(default_factory=object)  # tells a body's sequences apart


def only_tensors(values: Sequence[Any]) -> list[Tensor]:
    if not all(isinstance(value, Tensor) for value in values):
        raise UnsupportedError("a sequence cannot pass through control flow that depends on data")
    return list(values)


def _listed(items: Any) -> list[Tensor]:
    if not isinstance(items, list):
        raise UnsupportedError("it needs a sequence whose length is known before run time")
    return items


def _position(position: Array, length: int, last: int) -> int:
    index = core.as_int(position, "the position in a sequence")
    if not -length <= index <= last:
        raise ArgumentError(f"position {index} is outside a sequence of {length}")
    return index + length if index < 0 else index


@onnx_op("SequenceEmpty")
def empty(*, dtype: int = 1) -> list[Array]:
    return []


@onnx_op("SequenceConstruct")
def construct(*items: Array) -> list[Array]:
    return list(items)


@onnx_op("SequenceLength")
def length(items: list[Array] | Pieces) -> Array:
    return core.cast(items.count if isinstance(items, Pieces) else len(_listed(items)), "int64")


@onnx_op("SequenceAt")
def at(items: list[Array] | Pieces, position: Array) -> Array:
    if isinstance(items, Pieces):
        return items.at(position)
    if position.value is None:
        return core.take(core.stack(_listed(items)), core.reshape(position, ()))
    return items[_position(position, len(_listed(items)), len(items) - 1)]


@onnx_op("SequenceInsert")
def insert(items: Any, item: Array, position: Array = None) -> list[Array] | Appended:
    if isinstance(items, Appended) and position is None:
        return Appended((*items.items, item), items.origin)
    count = len(_listed(items))
    index = count if position is None else _position(position, count, count)
    return [*items[:index], item, *items[index:]]


@onnx_op("SequenceErase")
def erase(items: list[Array], position: Array = -1) -> list[Array]:
    count = len(_listed(items))
    return list(core.replace_at(items, _position(position, count, count - 1)))


@onnx_op("SplitToSequence")
def split_to(
    x: Array, sizes: Array = None, *, axis: int = 0, keepdims: int = 1
) -> list[Array] | Pieces:
    axis = core.normalize_axis(axis, x.ndim)
    if sizes is not None and sizes.ndim:
        return list(split(x, sizes, axis=axis, output_count=len(sizes)))
    total, each = x.shape[axis], 1 if sizes is None else core.as_size(sizes)
    drops_axis = sizes is None and not keepdims
    if dims.less(each, 1):
        raise ArgumentError(f"the size of the parts must be positive, got {each}")
    if not dims.is_static((total, each)):
        return Pieces(x, axis, None if drops_axis else each)
    if drops_axis:
        return list(core.unstack(x, axis))
    return list(core.split(x, tuple(min(each, total - k) for k in range(0, total, each)), axis))


@onnx_op("ConcatFromSequence")
def concat_from(items: list[Array] | Pieces, *, axis: int, new_axis: int = 0) -> Array:
    if isinstance(items, Pieces):
        return items.joined(axis, bool(new_axis))
    return (core.stack if new_axis else core.concat)(_listed(items), axis)


@onnx_op("SequenceMap")
def map_(items: list[Array], *others: Any, body: Body) -> tuple[list[Array], ...]:
    count = len(_listed(items))
    columns = [[x] * count if isinstance(x, Tensor) else _listed(x) for x in others]
    rows = [body(*row) for row in zip(items, *columns, strict=True)]
    return tuple([row[k] for row in rows] for k in range(body.output_count))


@onnx_op("Optional")
def optional(value: Any = None, *, type: Any = None) -> Any:
    return value


@onnx_op("OptionalHasElement")
def has_element(value: Any = None) -> Array:
    return core.cast(value is not None, "bool")


@onnx_op("OptionalGetElement")
def get_element(value: Any) -> Any:
    if value is None:
        raise ArgumentError("the optional value is empty")
    return value
