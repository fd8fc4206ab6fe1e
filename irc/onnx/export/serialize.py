"""Turning emitted regions into protobuf messages: names, types and attributes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from irc.dims import Dim
from irc.onnx.export.nodes import Node, Region, Wire
from irc.support import progress

_OPTIONAL_OUTPUTS = ("MaxPool", "LayerNormalization")
_NODES_AT_ONCE = 1000


def drop_dead_nodes(region: Region, live: set[int]) -> None:
    """Keep the nodes that the outputs need, and add the keys of what they read to `live`."""
    live.update(x.key for x in region.outputs)
    kept = []
    for node in reversed(region.nodes):
        if not live.isdisjoint([x.key for x in node.outputs]):
            kept.append(node)
            while node.op_type in _OPTIONAL_OUTPUTS and node.outputs[-1].key not in live:
                node.outputs = node.outputs[:-1]
            live.update([x.key for x in node.inputs if x])
            for value in node.attributes.values():
                if isinstance(value, Region):
                    drop_dead_nodes(value, live)
    region.nodes = kept[::-1]


class Names(dict[int, str]):
    """The name of each wire's key. Those that the user did not name are numbered as they appear."""

    def __init__(self, given: dict[int, str], reserved: Iterable[str]) -> None:
        super().__init__(given)
        self._reserved, self._count = set(reserved), 0

    def __missing__(self, key: int) -> str:
        while (name := f"v{self._count}") in self._reserved:
            self._count += 1
        self._count += 1
        self[key] = name
        return name


def _dimension(size: Any, named: bool) -> int | str | None:
    if not isinstance(size, Dim):
        return int(size)
    # Runtimes take dimensions of one name to be equal, so an unnamed size stays so.
    return size.name if named else None


def _value_info(wire: Wire, names: Names, named: bool) -> onnx.ValueInfoProto:
    shape = [_dimension(size, named) for size in wire.shape]
    element = helper.np_dtype_to_tensor_dtype(wire.dtype)
    return helper.make_tensor_value_info(names[wire.key], element, shape)


def fill_interface(graph: onnx.GraphProto, region: Region, names: Names, *, main: bool) -> None:
    graph.input.extend(_value_info(x, names, main) for x in region.inputs)
    graph.output.extend(_value_info(x, names, main) for x in region.outputs)


def serialized_nodes(region: Region, names: Names) -> list[bytes]:
    """Graphs of a few nodes each. Joined, they parse as one graph."""
    pieces = []
    starts = range(0, len(region.nodes), _NODES_AT_ONCE)
    for start in progress.tracked(starts, len(starts), "writing"):
        graph = onnx.GraphProto()
        for node in region.nodes[start : start + _NODES_AT_ONCE]:
            _add_node(graph, node, names)
        pieces.append(graph.SerializeToString())
    return pieces


def _add_node(graph: onnx.GraphProto, node: Node, names: Names) -> None:
    message = graph.node.add(
        op_type=node.op_type,
        input=[names[x.key] if x else "" for x in node.inputs],
        output=[names[x.key] for x in node.outputs],
    )
    if node.name:
        message.name = f"{node.name} ({message.output[0]})"  # a runtime wants them unique
    for key, value in sorted(node.attributes.items()):
        if isinstance(value, Region):
            attribute = message.attribute.add(name=key, type=onnx.AttributeProto.GRAPH)
            attribute.g.name = f"{message.output[0]}_{key}"
            for inner in value.nodes:
                _add_node(attribute.g, inner, names)
            fill_interface(attribute.g, value, names, main=False)
        elif value is not None:
            message.attribute.append(_attribute(key, value))


def _attribute(key: str, value: Any) -> onnx.AttributeProto:
    if isinstance(value, np.dtype):
        value = helper.np_dtype_to_tensor_dtype(value)
    elif isinstance(value, np.ndarray):
        value = numpy_helper.from_array(value)
    elif isinstance(value, tuple | list) and not value:
        return onnx.AttributeProto(name=key, type=onnx.AttributeProto.INTS)
    return helper.make_attribute(key, value)
