"""From a ModelProto to checked definitions: every name is defined once, and nothing is cyclic."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto

from irc import dtypes
from irc.core.spec import Spec
from irc.core.tensor import NDArray
from irc.errors import FormatError, UnsupportedError, prefixed
from irc.onnx.importer.graph import Attribute, Definition, Function, Graph, Node
from irc.onnx.importer.pytorch_notes import padding_row
from irc.onnx.importer.tensors import DTYPES, TensorReader, dtype_for
from irc.support import progress

_STANDARD = ("", "ai.onnx")
_ANONYMOUS_SIZES = ("", "?", "None", "-1")


def parse_model(data: bytes) -> onnx.ModelProto:
    try:
        return onnx.ModelProto.FromString(data)
    except DecodeError as error:
        raise FormatError("it is damaged: its contents do not parse as an ONNX model") from error


def read_model(proto: onnx.ModelProto, path: Path | None) -> Definition:
    """`path` is the model's file, beside which its external data lies."""
    if proto.ir_version > onnx.IR_VERSION:
        raise UnsupportedError(
            f"its format version {proto.ir_version} is newer than {onnx.IR_VERSION}, "
            "the last that the installed onnx package knows"
        )
    tensors, opset = TensorReader(path), _standard_opset(proto.opset_import, 0)
    graph = _read_graph(proto.graph, tensors)
    _check_closed(graph)
    _check_no_references(graph)
    if not graph.outputs:
        raise FormatError("its graph has no outputs")
    inputs = {v.name: _spec(v) for v in proto.graph.input if v.name not in graph.initializers}
    functions = {}
    for function in proto.functions:
        key = (_domain(function.domain), _text(function.name), _text(function.overload))
        if key in functions:
            raise FormatError(f"the function {function.name!r} is defined twice")
        with prefixed(f"function {function.name!r}"):
            functions[key] = read_function(function, opset, tensors)
    shaped = {v.name for v in proto.graph.input if v.type.tensor_type.HasField("shape")}
    # Before format version 4, every initializer had to be listed as an input.
    defaulted = [v for v in proto.graph.input if v.name not in inputs and proto.ir_version >= 4]
    defaults = {v.name: _spec(v) for v in defaulted if v.type.tensor_type.elem_type in DTYPES}
    discrete = frozenset(v.name for v in proto.graph.output if _is_discrete(v.type))
    any_rank = frozenset(inputs) - shaped
    defaults = {name: spec for name, spec in defaults.items() if name in shaped}
    return Definition(
        graph, opset, inputs, any_rank, functions, tensors.data_files, defaults, discrete
    )


def _check_no_references(graph: Graph) -> None:
    for node in graph.all_nodes():
        for name, attribute in node.attributes.items():
            if attribute.reference:
                raise FormatError(
                    f"node {node.label}: its attribute {name!r} refers to a function's, "
                    "but the node is in no function"
                )


def _is_discrete(declared: onnx.TypeProto) -> bool:
    code = declared.tensor_type.elem_type
    if code not in DTYPES:
        return code == onnx.TensorProto.STRING
    return not dtypes.is_inexact(DTYPES[code])


def read_function(proto: onnx.FunctionProto, opset: int, tensors: TensorReader) -> Function:
    nodes = [_read_node(node, tensors) for node in proto.node]
    body = _ordered(_texts(proto.input), _texts(proto.output), {}, nodes)
    _check_closed(body)
    defaults = {a.name: read_attribute(a, tensors) for a in proto.attribute_proto}
    return Function(body, _standard_opset(proto.opset_import, opset), defaults)


def _standard_opset(imports: Iterable[Any], default: int) -> int:
    opset = max((i.version for i in imports if i.domain in _STANDARD), default=default)
    if opset > onnx.defs.onnx_opset_version():
        raise UnsupportedError(
            f"its opset {opset} is newer than {onnx.defs.onnx_opset_version()}, "
            "the last that the installed onnx package knows"
        )
    return max(opset, 0)


def _text(value: str | bytes) -> str:
    if isinstance(value, str):
        return value
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise FormatError(f"the text {value!r:.60} is not UTF-8") from None


def _texts(values: Iterable[str | bytes]) -> tuple[str, ...]:
    return tuple(map(_text, values))


def _domain(domain: str) -> str:
    return "" if domain in _STANDARD else _text(domain)


def _spec(value: onnx.ValueInfoProto) -> Spec:
    with prefixed(f"input {value.name!r}"):
        kind = value.type.WhichOneof("value") or "no type"
        if kind != "tensor_type":
            raise UnsupportedError(f"only tensors can be a model's inputs, and it has {kind}")
        tensor = value.type.tensor_type
        return Spec(dtype_for(tensor.elem_type), [_size(dim) for dim in tensor.shape.dim])


def _size(dim: Any) -> int | str | None:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    return None if dim.dim_param in _ANONYMOUS_SIZES else _text(dim.dim_param)


def _read_graph(proto: onnx.GraphProto, tensors: TensorReader) -> Graph:
    stored = [(_text(t.name), tensors.dense(t)) for t in proto.initializer]
    stored += [(_text(t.values.name), tensors.sparse(t)) for t in proto.sparse_initializer]
    _check_unique([name for name, _ in stored])
    inputs, outputs = (_texts(v.name for v in side) for side in (proto.input, proto.output))
    nodes = progress.tracked(proto.node, len(proto.node), "reading")
    graph = _ordered(inputs, outputs, dict(stored), [_read_node(n, tensors) for n in nodes])
    graph.output_sizes = tuple(
        tuple(map(_size, v.type.tensor_type.shape.dim)) for v in proto.output
    )
    graph.input_ranks = tuple(len(v.type.tensor_type.shape.dim) for v in proto.input)
    return graph


def _read_node(proto: onnx.NodeProto, tensors: TensorReader) -> Node:
    op_type, name, overload = _texts((proto.op_type, proto.name, proto.overload))
    inputs, outputs = _texts(proto.input), _texts(proto.output)
    node = Node(op_type, _domain(proto.domain), overload, name, inputs, outputs, {})
    if op_type == "Gather":
        node.padding_row = padding_row(proto)
    for attribute in proto.attribute:
        with prefixed(f"node {node.label}"):
            if attribute.name in node.attributes:
                raise FormatError(f"it has the attribute {attribute.name!r} twice")
            node.attributes[_text(attribute.name)] = read_attribute(attribute, tensors)
    return node


def read_attribute(proto: AttributeProto, tensors: TensorReader) -> Attribute:
    if proto.ref_attr_name:
        return Attribute(proto.type, None, _text(proto.ref_attr_name))
    value: Any = None  # a kind that no supported operator takes is refused with its node
    match proto.type:
        case AttributeProto.INT:
            value = proto.i
        case AttributeProto.FLOAT:
            value = proto.f
        case AttributeProto.STRING:
            value = proto.s.decode(errors="replace")
        case AttributeProto.INTS:
            value = tuple(proto.ints)
        case AttributeProto.FLOATS:
            value = tuple(proto.floats)
        case AttributeProto.STRINGS:
            value = tuple(text.decode(errors="replace") for text in proto.strings)
        case AttributeProto.TENSOR:
            value = tensors.dense(proto.t)
        case AttributeProto.SPARSE_TENSOR:
            value = tensors.sparse(proto.sparse_tensor)
        case AttributeProto.GRAPH:
            value = _read_graph(proto.g, tensors)
    return Attribute(proto.type, value)


def _check_unique(names: Sequence[str]) -> None:
    seen: set[str] = set()
    for name in names:
        if not name:
            raise FormatError("an input or a stored tensor has no name")
        if name in seen:
            raise FormatError(f"the name {name!r} is defined twice")
        seen.add(name)


def _check_closed(graph: Graph) -> None:
    if graph.captures:
        raise FormatError(f"the name {graph.captures[0]!r} is used, but nothing defines it")


def _ordered(
    inputs: tuple[str, ...], outputs: tuple[str, ...], stored: dict[str, NDArray], nodes: list[Node]
) -> Graph:
    """The graph with its nodes sorted by dependence, as near to the file's order as can be."""
    made = (name for node in nodes for name in node.outputs if name)
    _check_unique([*inputs, *(stored.keys() - set(inputs)), *made])
    maker = {name: k for k, node in enumerate(nodes) for name in node.outputs if name}
    if any(maker.get(name, -1) >= k for k, node in enumerate(nodes) for name in node.reads):
        nodes = _sorted(nodes, maker)
    return Graph(inputs, outputs, stored, nodes)


def _sorted(nodes: list[Node], maker: dict[str, int]) -> list[Node]:
    readers, waiting = defaultdict(list), []
    for k, node in enumerate(nodes):
        needed = {maker[name] for name in node.reads if name in maker}
        waiting.append(len(needed))
        for earlier in needed:
            readers[earlier].append(k)
    ready, order = [k for k, count in enumerate(waiting) if not count], []
    while ready:
        order.append(heapq.heappop(ready))
        for k in readers[order[-1]]:
            waiting[k] -= 1
            if not waiting[k]:
                heapq.heappush(ready, k)
    if len(order) < len(nodes):
        stuck = next(node for node, count in zip(nodes, waiting, strict=True) if count)
        raise FormatError(f"its graph has a cycle, on which node {stuck.label} depends")
    return [nodes[k] for k in order]
