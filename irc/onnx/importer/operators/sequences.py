"""Sequences are lists, so their lengths are fixed while tracing. An empty optional is None."""

from typing import Any

from irc import core
from irc.core import Array
from irc.errors import ArgumentError
from irc.onnx.importer.operators.shapes import split
from irc.onnx.importer.registry import Body, onnx_op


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
def length(items: list[Array]) -> Array:
    return core.cast(len(items), "int64")


@onnx_op("SequenceAt")
def at(items: list[Array], position: Array) -> Array:
    if position.value is None:
        return core.take(core.stack(items), core.reshape(position, ()))
    return items[_position(position, len(items), len(items) - 1)]


@onnx_op("SequenceInsert")
def insert(items: list[Array], item: Array, position: Array = None) -> list[Array]:
    index = len(items) if position is None else _position(position, len(items), len(items))
    return [*items[:index], item, *items[index:]]


@onnx_op("SequenceErase")
def erase(items: list[Array], position: Array = -1) -> list[Array]:
    return list(core.replace_at(items, _position(position, len(items), len(items) - 1)))


@onnx_op("SplitToSequence")
def split_to(x: Array, sizes: Array = None, *, axis: int = 0, keepdims: int = 1) -> list[Array]:
    total = x.shape[core.normalize_axis(axis, x.ndim)]
    if sizes is None:
        return list(core.split(x, (1,) * total, axis) if keepdims else core.unstack(x, axis))
    if sizes.ndim:
        return list(split(x, sizes, axis=axis, output_count=len(sizes)))
    each = core.as_int(sizes, "the size of the parts")
    return list(core.split(x, tuple(min(each, total - k) for k in range(0, total, each)), axis))


@onnx_op("ConcatFromSequence")
def concat_from(items: list[Array], *, axis: int, new_axis: int = 0) -> Array:
    return (core.stack if new_axis else core.concat)(items, axis)


@onnx_op("SequenceMap")
def map_(items: list[Array], *others: Any, body: Body) -> tuple[list[Array], ...]:
    columns = [other if isinstance(other, list) else [other] * len(items) for other in others]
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
