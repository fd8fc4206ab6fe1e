"""An ONNX file as generic IR, for showing and comparing. No operator is interpreted.

A node is `Prim("onnx.Conv", attributes)`; the main graph's initializers are weights; a subgraph is
a closure passed by keyword; a local function is a graph. What else affects results (opsets, output
names and types, inputs with a default) goes in the metadata, so that a diff sees it.
"""

from collections import ChainMap
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from irc import dtypes
from irc.errors import ArgumentError, FormatError, UnsupportedError, prefixed
from irc.ir.nodes import ArrayType, Builtin, Const, Graph, Module, Node, Param, Prim, Weight
from irc.ir.spelling import DTYPE_NAMES
from irc.ir.text.syntax import spelled, type_text
from irc.ir.verify import verify
from irc.mindir.sniff import detect_format
from irc.mindir.tensors import text_of
from irc.onnx.tensor_data import checked_shape, data_file, raw_bytes, read_array
from irc.support.external_data import ExternalData
from irc.support.files import StrPath

_Attribute = onnx.AttributeProto
Scope = ChainMap[str, Node]


def structure_from_bytes(
    data: bytes, path: StrPath, external: ExternalData | None = None
) -> Module:
    with prefixed(str(path)):
        if detect_format(data) != "onnx":
            raise FormatError("it is a MindIR file, not ONNX")
        try:
            model = onnx.ModelProto.FromString(data)
        except (DecodeError, UnicodeDecodeError) as error:
            raise FormatError("it is damaged: its contents do not parse") from error
        module = _Reader(model, external or ExternalData(path)).module()
        verify(module)
    return module


class _Reader:
    def __init__(self, model: onnx.ModelProto, external: ExternalData) -> None:
        self.model, self.external = model, external
        self.weights: list[Weight] = []
        self.definitions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self.functions = {key: Graph(text_of(key[1])) for key in self.definitions}

    def module(self) -> Module:
        model = self.model
        if len(self.functions) < len(model.functions):
            raise FormatError("a function is defined twice")
        for function in model.functions:  # a call needs to know how many its callee takes
            params = [Param(text_of(name)) for name in function.input]
            # The last is the calling operator, which holds the attributes.
            self.functions[function.domain, function.name, function.overload].params = [
                *params,
                Param(),
            ]
        for function in model.functions:
            self._function(function)
        entry = self._graph(model.graph, None)
        outputs = [(text_of(info.name), _declared_type(info)) for info in model.graph.output]
        opsets = (f"{text_of(o.domain) or 'ai.onnx'} {o.version}" for o in model.opset_import)
        signature = (f"{spelled(name)}: {type_text(declared)}" for name, declared in outputs)
        metadata = {"opsets": ", ".join(sorted(opsets)), "outputs": ", ".join(signature)}
        metadata |= {f"metadata.{text_of(p.key)}": text_of(p.value) for p in model.metadata_props}
        if defaults := _inputs_with_defaults(model):
            metadata["inputs with a default"] = ", ".join(defaults)
        return Module(
            entry,
            self.weights,
            producer=text_of(model.producer_name),
            producer_version=text_of(model.producer_version),
            metadata=metadata,
            declared_outputs=outputs,
        )

    def _function(self, function: onnx.FunctionProto) -> None:
        graph = self.functions[function.domain, function.name, function.overload]
        scope: Scope = ChainMap()
        for param in graph.params[:-1]:
            _define(scope, param.name, param)
        self._body(graph, function.node, list(function.output), scope)

    def _graph(self, message: onnx.GraphProto, outer: Scope | None) -> Graph:
        graph = Graph(text_of(message.name))
        scope: Scope = ChainMap() if outer is None else outer.new_child()
        stored: list[tuple[str, Any]] = [(t.name, t) for t in message.initializer]
        stored += [(sparse.values.name, sparse) for sparse in message.sparse_initializer]
        for name, tensor in stored:
            with prefixed(f"initializer {name!r}"):
                value = self._value(tensor)
            if outer is None and isinstance(value, np.ndarray):
                self.weights.append(Weight(text_of(name), value))
                _define(scope, name, self.weights[-1])
            else:
                _define(scope, name, Const(value))
        defaults = set(scope.maps[0]) if outer is None else set()
        for info in message.input:
            if info.name not in defaults:
                graph.params.append(Param(text_of(info.name), _declared_type(info)))
                _define(scope, info.name, graph.params[-1])
        self._body(graph, message.node, [info.name for info in message.output], scope)
        return graph

    def _body(self, graph: Graph, nodes: Any, outputs: list[str], scope: Scope) -> None:
        # Results exist before any node is read, so that order is free and `verify` finds cycles.
        applications = []
        for node in nodes:
            application = graph.apply(None)
            application.name = text_of(node.name or next(iter(node.output), ""))
            applications.append(application)
            for position, name in enumerate(node.output):
                if name and len(node.output) > 1:
                    _define(scope, name, graph.apply(Builtin("getitem"), application, position))
                elif name:
                    _define(scope, name, application)
        for node, application in zip(nodes, applications, strict=True):
            with prefixed(f"node {application.name!r}"):
                application.callee, application.args = self._call(graph, node, scope)
        results = [_lookup(scope, name) for name in outputs]
        if not results:
            raise FormatError(f"graph {graph.name!r} has no output")
        graph.output = graph.apply(Builtin("MakeTuple"), *results) if results[1:] else results[0]

    def _call(self, graph: Graph, node: Any, scope: Scope) -> tuple[Node, tuple[Node, ...]]:
        inputs = [_lookup(scope, name) if name else Const(None) for name in node.input]
        while inputs and not node.input[len(inputs) - 1]:
            inputs.pop()
        called = (node.domain, node.op_type, node.overload)
        function = self.functions.get(called)
        defaults = self.definitions[called].attribute_proto if function else ()
        attributes, subgraphs = {}, {}
        for attribute in [*(a for a in defaults if a.type != _Attribute.GRAPH), *node.attribute]:
            key = text_of(attribute.name)
            if attribute.type == _Attribute.GRAPH:
                subgraphs[key] = self._graph(attribute.g, scope)
            else:
                attributes[key] = self._attribute(attribute)
        domain = "" if node.domain in ("", "ai.onnx") else f"{text_of(node.domain)}."
        operator = Const(Prim(f"onnx.{domain}{text_of(node.op_type)}", attributes))
        callee = operator
        if function is not None:
            missing = [Const(None)] * (len(function.params) - 1 - len(inputs))
            callee, inputs = Const(function), [*inputs, *missing, operator]
        if not subgraphs:
            return callee, tuple(inputs)
        keys = tuple(sorted(subgraphs))
        closures = graph.apply(Builtin("MakeTuple"), *(subgraphs[key] for key in keys))
        parts = [graph.apply(Builtin("MakeTuple"), *inputs)] if inputs else []
        keywords = graph.apply(Builtin("make_dict"), keys, closures)
        return Const(Builtin("unpack_call")), (callee, *parts, keywords)

    def _attribute(self, attribute: onnx.AttributeProto) -> Any:
        if attribute.ref_attr_name:
            return Prim("onnx.attribute", {"name": text_of(attribute.ref_attr_name)})
        try:
            return self._value(onnx.helper.get_attribute_value(attribute))
        except ValueError as error:
            raise FormatError(f"attribute {attribute.name!r} has no valid type") from error

    def _value(self, value: Any) -> Any:
        if isinstance(value, bytes):
            return value.decode("utf-8", "surrogateescape")
        if isinstance(value, list):
            return tuple(map(self._value, value))
        if isinstance(value, onnx.TensorProto):
            return self._tensor(value)
        if isinstance(value, onnx.SparseTensorProto):
            parts = {"values": self._tensor(value.values), "indices": self._tensor(value.indices)}
            return Prim("onnx.sparse_tensor", parts | {"shape": tuple(value.dims)})
        if isinstance(value, onnx.GraphProto | onnx.TypeProto):
            return _opaque(value)
        return value

    def _tensor(self, tensor: onnx.TensorProto) -> Any:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            stored = _dtype(tensor.data_type) or np.dtype("uint8")
            absent = self.external.absent(data_file(tensor), stored, checked_shape(tensor.dims))
            if absent is not None:
                return absent
        if tensor.data_type == onnx.TensorProto.STRING:
            strings = self._value(list(tensor.string_data))
            return Prim(
                "onnx.string_tensor", {"shape": checked_shape(tensor.dims), "values": strings}
            )
        if (dtype := _dtype(tensor.data_type)) is not None:
            return read_array(tensor, dtype, self.external.read)
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            array = read_array(tensor, _stored_dtype(tensor.data_type), self.external.read)
            tensor = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type)
            tensor.raw_data = raw_bytes(array).tobytes()
        return _opaque(tensor)


def _inputs_with_defaults(model: onnx.ModelProto) -> list[str]:
    """The initializers that a caller may override. Before IR version 4, none could be."""
    stored = {tensor.name for tensor in model.graph.initializer}
    listed = [info for info in model.graph.input if info.name in stored and model.ir_version > 3]
    return sorted(f"{spelled(text_of(x.name))}: {type_text(_declared_type(x))}" for x in listed)


def _opaque(message: Any) -> Prim:
    """What the IR has no value for is still compared, by its bytes."""
    unnamed = type(message)()
    unnamed.CopyFrom(message)
    if isinstance(message, onnx.TensorProto):
        unnamed.ClearField("name")
    data = np.frombuffer(unnamed.SerializeToString(deterministic=True), np.uint8)
    return Prim(f"onnx.{type(message).__name__}", {"bytes": data})


def _stored_dtype(code: int) -> np.dtype[Any]:
    try:
        return dtypes.as_dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    except (KeyError, ArgumentError):
        raise UnsupportedError(f"the element type number {code} is not supported") from None


def _dtype(code: int) -> np.dtype[Any] | None:
    try:
        dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    except KeyError:
        return None
    return dtype if dtype.name in DTYPE_NAMES else None


def _declared_type(info: onnx.ValueInfoProto) -> ArrayType | None:
    declared = info.type.tensor_type
    dtype = _dtype(declared.elem_type)
    if dtype is None:
        return None
    if not declared.HasField("shape"):
        return ArrayType(dtype, None)
    sizes = (
        d.dim_value
        if d.HasField("dim_value") and d.dim_value >= 0
        else text_of(d.dim_param) or None
        for d in declared.shape.dim
    )
    return ArrayType(dtype, tuple(sizes))


def _define(scope: Scope, name: str, node: Node) -> None:
    if text_of(name) in scope.maps[0]:
        raise FormatError(f"the name {name!r} is defined twice")
    scope[name] = node


def _lookup(scope: Scope, name: str) -> Node:
    if name not in scope:
        raise FormatError(f"the name {name!r} is not defined (a dangling name)")
    return scope[name]
