"""MindIR files to the generic IR. Names in a file are looked up in the file alone; nothing runs.

A node may name one that comes later or lives in another graph, so everything is declared first and
connected afterwards. Shape annotations and compiler hints do not affect results and are dropped.
"""

from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from irc.errors import Error, FormatError, UnsupportedError, prefixed
from irc.ir.builtins import STRUCTURAL
from irc.ir.nodes import Apply, Builtin, Class, Const, Graph, Module, Node, Param, Prim, Weight
from irc.ir.verify import verify
from irc.mindir import conventions
from irc.mindir.mind_ir_pb2 import AttributeProto, ModelProto, PrimitiveProto
from irc.mindir.sniff import detect_format
from irc.mindir.tensors import read_array, read_input_type, text_of
from irc.mindir.values import read_value
from irc.support.external_data import ExternalData
from irc.support.files import StrPath, read_bytes

_LABELS = frozenset(["input_names", "output_names", "side_effect_propagate"])
_SELF_NAMES = ("self", "фself")
_GENERIC_ALIASES = {"hyper_map[zeros_like_leaf]": "zeros_like"}
_UNCONNECTED = Const(None)


def read(path: StrPath) -> Module:
    return from_bytes(read_bytes(path), path)


def from_bytes(
    data: bytes, path: StrPath = "<bytes>", external: ExternalData | None = None
) -> Module:
    """`path` names the file in errors, and locates its external data."""
    with prefixed(str(path)):
        if detect_format(data) == "onnx":
            raise FormatError("it is an ONNX model, not MindIR")
        try:
            model = ModelProto.FromString(data)
        except (DecodeError, UnicodeDecodeError) as error:
            raise FormatError(
                "it is damaged: its contents do not parse (were its line ends converted?)"
            ) from error
        _check_header(model)
        module = _Reader(model, path, external or ExternalData(path)).module()
        verify(module)
    return module


def _check_header(model: Any) -> None:
    if model.domain == conventions.DOMAIN:
        version = text_of(model.model_version)
        if not (version.isascii() and version.isdigit() and len(version) < 10):
            raise FormatError(f"its irc format version, {version[:20]!r}, is not a number")
        if int(version) > conventions.FORMAT_VERSION:
            raise UnsupportedError(
                f"it has irc format version {version}, newer than the version "
                f"{conventions.FORMAT_VERSION} that this irc reads; upgrade irc"
            )
        if not model.HasField("mind_ir_version"):  # the last field that irc writes
            raise FormatError("it is truncated: its last field is missing")
    if model.mind_ir_version > conventions.NEWEST_MIND_IR_VERSION:
        raise UnsupportedError(
            f"it has MindIR version {model.mind_ir_version}, newer than the version "
            f"{conventions.NEWEST_MIND_IR_VERSION} that this irc reads"
        )
    if model.HasField("little_endian") and not model.little_endian:
        raise UnsupportedError("its tensors are big-endian, which is not supported")


class _Reader:
    def __init__(self, model: Any, path: StrPath, external: ExternalData) -> None:
        self.model = model
        self.path = path
        self.external = external
        self.is_ours = model.domain == conventions.DOMAIN
        self.table: dict[str, Builtin | Prim] = {}
        self.nodes: dict[str, Node] = {}
        self.weights: list[Weight] = []

    def module(self) -> Module:
        for entry in self.model.primitives:
            name = text_of(entry.name)
            if name in self.table:
                raise FormatError(f"the name {name!r} is defined twice")
            with prefixed(f"operator {name!r}"):
                self.table[name] = self._table_entry(entry)
        messages = [self.model.graph, *self.model.functions]
        declared = [self._declare(message) for message in messages]
        for message, (graph, applications) in zip(messages, declared, strict=True):
            self._connect(message, graph, applications)
        return self._describe(declared[0][0])

    def _describe(self, entry: Graph) -> Module:
        message = self.model.graph
        notes = {
            text_of(attribute.name): self._value(attribute)
            for attribute in (message.attribute if self.is_ours else ())
            if attribute.type == AttributeProto.STRING
        }
        file_name = Path(self.path).name
        named_as_rule = file_name.endswith(conventions.RULE_SUFFIX)
        starts_with_self = any(p.name.rpartition(":")[2] in _SELF_NAMES for p in entry.params[:1])
        is_rule = bool(message.bprop_hash or message.bprop_filepath)
        if not self.is_ours and not self.weights and all(p.type is None for p in entry.params):
            is_rule = is_rule or named_as_rule or starts_with_self
        operator = notes.get(conventions.OPERATOR_KEY)
        if operator is None and is_rule and named_as_rule:
            operator = file_name.removesuffix(conventions.RULE_SUFFIX)
        version = self.model.producer_version if self.is_ours else self.model.model_version
        return Module(
            entry,
            self.weights,
            is_rule=is_rule,
            takes_self=is_rule and starts_with_self,
            operator=operator,
            producer=text_of(self.model.producer_name),
            producer_version=text_of(version),
            metadata={
                key.removeprefix(conventions.METADATA_PREFIX): value
                for key, value in notes.items()
                if key.startswith(conventions.METADATA_PREFIX)
            },
            declared_outputs=[] if is_rule else self._declared_outputs(),
            data_files=self.external.files,
        )

    def _declared_outputs(self) -> list[tuple[str, Any]]:
        try:
            types = [read_input_type(info) for info in self.model.graph.output]
        except Error:  # an annotation, which nothing depends on
            return []
        if len(types) == 1 and isinstance(types[0], tuple):
            types = list(types[0])
        return [("", declared) for declared in types] if any(types) else []

    def _table_entry(self, entry: Any) -> Builtin | Prim:
        if entry.HasField("prim_type"):
            trails = entry.prim_type == PrimitiveProto.PRIMITIVE_FUNCTION
        elif self.is_ours:
            trails = entry.instance_name == conventions.SETTINGS_TRAIL
        else:
            trails = None
        return self._operator(text_of(entry.op_type), entry.attribute, trails)

    def _operator(self, name: str, stored: Any, trails: bool | None) -> Builtin | Prim:
        name = name.removeprefix("S-Prim-")
        if not name:
            raise FormatError("it names no operator")
        if name in STRUCTURAL:
            return Builtin(name)
        attributes: dict[str, Any] = {}
        for attribute in stored:
            key = text_of(attribute.name)
            if key in attributes:
                raise FormatError(f"the attribute {key!r} is defined twice")
            if key not in _LABELS:
                with prefixed(f"attribute {key!r}"):
                    attributes[key] = self._value(attribute)
        if "constexpr_name" in attributes:
            return Builtin(name)
        if trails is None:
            trails = self.model.mind_ir_version > 1 and not attributes
        return Prim(name, attributes, trails)

    def _value(self, attribute: Any) -> Any:
        return read_value(attribute, self.external, self._function)

    def _function(self, reference: str) -> Builtin | Prim | Class:
        if reference in self.table:
            return self.table[reference]
        if reference.startswith(conventions.CLASS):
            return Class(reference.removeprefix(conventions.CLASS).rpartition(".")[2])
        if reference.startswith(conventions.GENERIC):
            name = reference.removeprefix(conventions.GENERIC)
            return Builtin(_GENERIC_ALIASES.get(name, name))
        raise FormatError(f"the name {reference!r} is not defined (a dangling name)")

    def _define(self, name: str, node: Node) -> None:
        if text_of(name) in self.nodes or name in self.table:
            raise FormatError(f"the name {name!r} is defined twice")
        self.nodes[name] = node

    def _own_name(self, name: str, graph: Graph) -> str:
        if name.startswith(f"{graph.name}:"):
            return name[len(graph.name) + 1 :]
        return name.split(":", 1)[-1] if self.model.producer_name == "MindSpore" else name

    def _declare(self, message: Any) -> tuple[Graph, list[Any]]:
        """The graph with its nodes not yet connected, and the messages of those nodes."""
        graph = Graph(text_of(message.name))
        if message.map_parameter:
            raise UnsupportedError("map parameters (hash-table weights) are not supported")
        self._define(graph.name, Const(graph))
        for info in message.input:
            with prefixed(f"input {info.name!r}"):
                param = Param(self._own_name(text_of(info.name), graph), read_input_type(info))
            graph.params.append(param)
            self._define(info.name, param)
        for tensor in message.parameter:
            name = text_of(tensor.ref_key) or self._own_name(text_of(tensor.name), graph)
            with prefixed(f"weight {name!r}"):
                self.weights.append(Weight(name, read_array(tensor, self.external)))
            self._define(tensor.name, self.weights[-1])
        applications = []
        for node in message.node:
            if len(node.output) != 1:
                raise FormatError(f"node {node.name!r} has {len(node.output)} outputs, not one")
            name = node.output[0]
            if node.op_type == "Constant":
                self._define(name, self._constant(node))
            else:
                graph.nodes.append(Apply(_UNCONNECTED, (), name))
                self._define(name, graph.nodes[-1])
                applications.append(node)
        return graph, applications

    def _constant(self, node: Any) -> Const:
        with prefixed(f"constant {node.output[0]!r}"):
            stored = [attribute for attribute in node.attribute if attribute.name == "value"]
            if len(stored) != 1 or node.input:
                raise FormatError("it must have one `value` attribute and no inputs")
            return Const(self._value(stored[0]))

    def _connect(self, message: Any, graph: Graph, applications: list[Any]) -> None:
        for node, stored in zip(graph.nodes, applications, strict=True):
            try:
                node.callee = self._callee(stored)
                node.args = tuple(map(self._lookup, stored.input))
            except Error:
                with prefixed(f"node {node.name!r}"):  # too slow to enter for every node
                    raise
        with prefixed(f"the output of graph {graph.name!r}"):
            outputs = [self._lookup(info.name) for info in message.output]
        if not outputs:
            raise FormatError(f"graph {graph.name!r} has no output")
        graph.output = graph.apply(Builtin("MakeTuple"), *outputs) if outputs[1:] else outputs[0]

    def _callee(self, node: Any) -> Node:
        op_type = text_of(node.op_type)
        if op_type.startswith(conventions.REFERENCE):
            return self._lookup(op_type.removeprefix(conventions.REFERENCE))
        settings = [attribute for attribute in node.attribute if not _is_annotation(attribute)]
        return Const(self._operator(op_type, settings, None))

    def _lookup(self, name: str) -> Node:
        if name not in self.nodes:
            self.nodes[name] = Const(self._function(text_of(name)))
        return self.nodes[name]


def _is_annotation(attribute: Any) -> bool:
    """Whether `shape` is the node's type, and not an operator's setting (a tuple of ints)."""
    if attribute.name != "shape":
        return False
    is_sequence = attribute.type in (AttributeProto.TUPLE, AttributeProto.LIST)
    return not is_sequence or any(item.type != AttributeProto.INT64 for item in attribute.values)
