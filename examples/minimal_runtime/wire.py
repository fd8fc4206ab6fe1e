"""Reads a .mindir file that irc wrote, with the few fields of the schema that such a file uses."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from minimal_runtime.tensor import Tensor

# Each field is "number type name". A type in brackets is repeated.
_SCHEMA = {
    "Model": "4 string domain, 5 string model_version, 7 Graph graph, 8 [Graph] functions, "
    "12 [Primitive] primitives",
    "Graph": "1 [Node] node, 2 string name, 5 [Value] input, 6 [Value] output",
    "Node": "1 [string] input, 2 [string] output, 4 string op_type, 5 [Attribute] attribute",
    "Primitive": "1 string name, 2 string op_type, 3 [Attribute] attribute",
    "Value": "1 string name",
    "Attribute": "1 string name, 2 float f, 3 int64 i, 4 double d, 5 string s, 8 [float] floats, "
    "9 [double] doubles, 10 [int64] ints, 11 [string] strings, 12 [Array] tensors, 16 int32 type, "
    "17 [Attribute] values",
    "Array": "1 [int64] dims, 2 int32 data_type, 9 bytes raw_data",
}
FLOAT, INT64, STRING, BOOL, DOUBLE, UINT64, COMPLEX128 = 1, 7, 8, 9, 11, 13, 15
TENSORS, TUPLE, LIST, NONE, FUNCTION, CLASS_TYPE = 19, 20, 21, 25, 26, 33
_DTYPES = {1: "f4", 2: "u1", 3: "i1", 4: "u2", 5: "i2", 6: "i4", 7: "i8", 9: "?", 10: "f2"}
_DTYPES |= {11: "f8", 12: "u4", 13: "u8", 14: "c8", 15: "c16", 17: "f8"}


def _model_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="minimal.proto")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for number, kind, name in map(str.split, fields.split(",")):
            field = message.field.add(name=name, number=int(number))
            field.label = field.LABEL_REPEATED if kind.startswith("[") else field.LABEL_OPTIONAL
            if (kind := kind.strip("[]")) in _SCHEMA:
                field.type, field.type_name = field.TYPE_MESSAGE, kind
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


_Model = _model_class()


@dataclass
class Graph:
    parameters: list[str]
    nodes: list[tuple[str, str, list[str]]]  # the result's name, the callee's and the arguments'
    output: str


class File(dict[str, Any]):
    """The graphs, constants and functions of one file, by name.

    `function(kind, name)` gives what `KIND::NAME` stands for, and `entry_of(name, attributes)`
    what an entry of the primitive table does.
    """

    def __init__(
        self, path: Path, function: Callable[[str, str], Any], entry_of: Callable[..., Any]
    ) -> None:
        model = _Model.FromString(path.read_bytes())
        if (model.domain, model.model_version) != ("irc", "1"):
            raise ValueError(f"{path} is not a file of irc's format version 1")
        self._function = function
        for entry in model.primitives:
            attributes = {item.name: self._value(item) for item in entry.attribute}
            self[entry.name] = entry_of(entry.op_type, attributes)
        for message in (model.graph, *model.functions):
            self[message.name] = self._graph(message)
        self.entry: Graph = self[model.graph.name]

    def __missing__(self, reference: str) -> Any:
        kind, _, name = reference.partition("::")
        self[reference] = self._function(kind, name)
        return self[reference]

    def _graph(self, message: Any) -> Graph:
        nodes = []
        for node in message.node:
            if node.op_type == "Constant":
                self[node.output[0]] = self._value(node.attribute[0])
            else:
                nodes.append((node.output[0], node.op_type.removeprefix("REF::"), list(node.input)))
        return Graph([value.name for value in message.input], nodes, message.output[0].name)

    def _value(self, item: Any) -> Any:
        if item.type in (TUPLE, LIST):
            values = [self._value(inner) for inner in item.values]
            return tuple(values) if item.type == TUPLE else values
        if item.type == TENSORS:
            return _array_or_dtype(item.tensors[0])
        if item.type == FUNCTION:
            return self[item.s]
        if item.type == CLASS_TYPE:
            return self[f"ClassType::{item.s}"]
        if item.type == COMPLEX128:
            return complex(*item.doubles)
        # An element of a tuple or list is in the plural field.
        integer = item.ints[0] if item.ints else item.i
        return {
            NONE: None,
            BOOL: bool(integer),
            INT64: integer,
            UINT64: integer % 2**64,
            FLOAT: item.floats[0] if item.floats else item.f,
            DOUBLE: item.doubles[0] if item.doubles else item.d,
            STRING: item.strings[0] if item.strings else item.s,
        }[item.type]


def _array_or_dtype(array: Any) -> Any:
    if not array.HasField("raw_data"):
        # NumPy lacks bfloat16, so it becomes a value that equals no dtype.
        return np.dtype(_DTYPES[array.data_type]) if array.data_type in _DTYPES else object()
    values = np.frombuffer(array.raw_data, "<" + _DTYPES[array.data_type])
    return Tensor(values.reshape(tuple(array.dims)))
