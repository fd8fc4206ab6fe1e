"""Writing new weights into a copy of an ONNX file.

The file's own message is edited, so its graph, names and metadata stay as they are.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
from onnx import AttributeProto, GraphProto, TensorProto

from irc.core.spec import Spec
from irc.core.tensor import NDArray
from irc.errors import ArgumentError, prefixed
from irc.onnx.appended_layer import AppendedLayer
from irc.onnx.importer.graph import Definition, GraphPath, Place
from irc.onnx.importer.reader import parse_model
from irc.onnx.importer.tensors import TYPE_CODES, TensorReader, stored_tensors
from irc.onnx.tensor_data import ALIGNMENT, point_to_data, raw_bytes
from irc.support import files

_DATA_FIELDS = ("raw_data", "float_data", "int32_data", "int64_data", "double_data", "uint64_data")


def replace_weights(
    path: Path,
    model: Definition,
    new: Mapping[str, NDArray],
    output: files.StrPath,
    outputs: Mapping[str, Spec] | None = None,
    appended: AppendedLayer | None = None,
) -> None:
    """`model` is what was read from `path`. Every copy of a weight gets its new value."""
    with prefixed(str(path)):
        message = parse_model(files.read_bytes(path))
        _store_apart(message.graph, model.untied)
        if appended is not None:
            appended.add_to(message.graph)
        changed = []
        for name, value in new.items():
            for place in model.places.get(name, [Place((), name)]):
                if place.attribute:
                    attribute = _attribute_at(
                        message.graph, (*place.path, (place.name, place.attribute))
                    )
                    attribute.floats[:] = value.reshape(-1).tolist()
                else:
                    tensor = _tensor_at(message.graph, place)
                    changed.append((tensor, value.T if place.transposed else value))
        reader, arrays = TensorReader(path), {id(tensor): value for tensor, value in changed}
        external = [
            (tensor, arrays[id(tensor)] if id(tensor) in arrays else reader.dense(tensor))
            for tensor in stored_tensors(message)
            if tensor.data_location == TensorProto.EXTERNAL
        ]
    for tensor, value in changed:
        tensor.data_type, tensor.dims[:] = TYPE_CODES[value.dtype], value.shape
        for field in _DATA_FIELDS:
            tensor.ClearField(field)
        if tensor.data_location != TensorProto.EXTERNAL:
            tensor.raw_data = raw_bytes(value).tobytes()
    if outputs is not None:
        shapes = {name: value.shape for name, value in new.items()}
        _declare_shapes(message.graph, shapes | {k: spec.shape for k, spec in outputs.items()})
    if external:
        _write_with_data(output, message, external)
    else:
        files.write_bytes(output, message.SerializeToString())


def _declare_shapes(graph: GraphProto, shapes: Mapping[str, Sequence[object]]) -> None:
    """Correct the fixed sizes of the graph's ends. Those of inner tensors are hints, and go."""
    del graph.value_info[:]
    for value in (*graph.input, *graph.output):
        declared = value.type.tensor_type.shape.dim
        for dim, size in zip(declared, shapes.get(value.name, ()), strict=False):
            if dim.HasField("dim_value") and isinstance(size, int):
                dim.dim_value = size


def _store_apart(graph: GraphProto, names: list[str]) -> None:
    """Replace the Identity nodes that make these weights by tensors of their own."""
    wanted = set(names)
    for position in reversed(range(len(graph.node) if wanted else 0)):
        node = graph.node[position]
        if node.op_type == "Identity" and node.output[0] in wanted:
            graph.initializer.append(_tensor_at(graph, Place((), node.input[0])))
            graph.initializer[-1].name = node.output[0]
            del graph.node[position]


def _attribute_at(graph: GraphProto, path: GraphPath) -> AttributeProto:
    for result, key in path:
        owner = next(node for node in graph.node if result in node.output)
        attribute = next(attribute for attribute in owner.attribute if attribute.name == key)
        graph = attribute.g
    return attribute


def _tensor_at(graph: GraphProto, place: Place) -> TensorProto:
    graph = _attribute_at(graph, place.path).g if place.path else graph
    for tensor in graph.initializer:
        if tensor.name == place.name:
            return tensor
    for node in graph.node:
        if node.op_type == "Constant" and place.name in node.output:
            return node.attribute[0].t
    raise ArgumentError(f"the sparse weight {place.name!r} cannot be replaced")


def _write_with_data(
    output: files.StrPath, message: onnx.ModelProto, external: list[tuple[TensorProto, NDArray]]
) -> None:
    spans = []

    def write_data(path: Path) -> None:
        with path.open("wb") as file:
            for _, array in external:
                file.write(bytes(-file.tell() % ALIGNMENT))
                spans.append((file.tell(), file.write(raw_bytes(array).data)))

    def write_model(path: Path, location: str) -> None:
        for (tensor, _), (offset, length) in zip(external, spans, strict=True):
            point_to_data(tensor, location, offset, length)
        path.write_bytes(message.SerializeToString())

    files.write_with_data(output, write_data, write_model)
