"""The generic IR to MindIR files, in bytes that depend on the module's meaning alone.

Only live nodes are written, in canonical order and under numbered names. A model keeps the names of
its inputs and weights, which are its interface. No field is newer than MindSpore 2.0.0.
"""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

from google.protobuf.message import EncodeError

from irc.errors import FormatError, UnsupportedError, prefixed
from irc.ir.builtins import STRUCTURAL
from irc.ir.nodes import Builtin, Class, Const, Graph, Module, Node, Prim, Weight, constant_key
from irc.ir.order import Order
from irc.ir.spelling import rule_parameter_names
from irc.ir.verify import verify
from irc.mindir import conventions, tensors
from irc.mindir.closures import without_captures
from irc.mindir.mind_ir_pb2 import ModelProto, PrimitiveProto
from irc.mindir.values import write_value
from irc.support import files

INLINE_WEIGHT_BYTES = 2**31 - 2**28  # protobuf stops at 2 GiB, and the graph needs room too
_ALIGNMENT = 64
_FUNCTIONS = frozenset([Builtin, Prim, Class])
_SPLIT_SUFFIX = "_graph.mindir"


def to_bytes(module: Module) -> bytes:
    return _serialize(module, None)


def write(module: Module, path: files.StrPath, inline_bytes: int = INLINE_WEIGHT_BYTES) -> None:
    """Write a file. Weights of more than `inline_bytes` in all go to a data file beside it."""
    files.check_output(path)
    folder, name = Path(path).with_name(f"{Path(path).stem}_variables"), None
    if sum(weight.value.nbytes for weight in module.weights) > inline_bytes:
        files.beside_its_data(path)
        # Named by its contents, so that an old model stays whole until it is replaced.
        digest = hashlib.sha256()
        for chunk in _data_file(module.weights):
            digest.update(chunk)
        name = f"data_{digest.hexdigest()[:16]}"
    with prefixed(str(path)):
        data = _serialize(module, name and f"{folder.name}/{name}")
    with files.locked(folder.parent):  # or two saves would remove each other's data
        if name:
            files.make_folder(folder)
            with files.replacing(folder / name) as temporary, temporary.open("wb") as file:
                file.writelines(_data_file(module.weights))
        if Path(path).name.endswith(_SPLIT_SUFFIX) and not module.weights:
            # MindSpore takes such a file for the graph of a split model, and looks for this folder.
            stem = Path(path).name.removesuffix(_SPLIT_SUFFIX)
            files.make_folder(Path(path).with_name(f"{stem}_variables"))
        files.write_bytes(path, data)
        files.remove_leftovers(folder, rf"(?!{name})data_[0-9a-f]{{16}}|\.data_.*\.irc-tmp")


def _data_file(weights: list[Weight]) -> Iterator[bytes]:
    yield b"\x01".ljust(_ALIGNMENT, b"\0")  # the first byte says little-endian
    for weight in weights:
        yield tensors.array_bytes(weight.value)
        yield bytes(-weight.value.nbytes % _ALIGNMENT)


def _serialize(module: Module, data_location: str | None) -> bytes:
    if not module.defines:  # the compiler writes thousands of them, and reading verifies each
        verify(module)
    if not (module.is_rule or module.defines):
        module = without_captures(module)
    try:
        data: bytes = _Writer(module, data_location).model().SerializeToString(deterministic=True)
    except UnicodeError as error:
        raise FormatError("a name or a string is not valid Unicode") from error
    except EncodeError as error:
        raise UnsupportedError("it is larger than the 2 GiB that one MindIR file holds") from error
    if len(data) >= 2**31:
        raise UnsupportedError("it is larger than the 2 GiB that one MindIR file holds")
    return data


class _Writer:
    def __init__(self, module: Module, data_location: str | None) -> None:
        self.module = module
        self.data_location = data_location
        self.order = Order(module.entry)
        self.message = ModelProto()
        self.names: dict[Node | Graph, str] = {}
        self.table: dict[Hashable, str] = {}
        self.references: dict[Any, str] = {}  # by identity, to hash each operator's settings once
        self.constant_count = 0

    def model(self) -> Any:
        module, model = self.module, self.message
        self._assign_names()
        for graph in self.order.graphs:
            self._graph(model.graph if graph is module.entry else model.functions.add(), graph)
        self._weights()
        if module.is_rule:
            canonical = model.SerializeToString(deterministic=True)
            model.graph.bprop_hash = hashlib.sha256(canonical).hexdigest()
        notes = {conventions.METADATA_PREFIX + k: v for k, v in module.metadata.items()}
        if module.operator is not None:
            notes[conventions.OPERATOR_KEY] = module.operator
        for key in sorted(notes):
            write_value(model.graph.attribute.add(name=key), notes[key], self._reference)
        model.ir_version = "0.1.1"
        model.producer_name = module.producer
        if module.producer_version:
            model.producer_version = module.producer_version
        model.domain = conventions.DOMAIN
        model.model_version = str(conventions.FORMAT_VERSION)
        model.little_endian = True
        model.mind_ir_version = 2 if any(entry.instance_name for entry in model.primitives) else 1
        return model

    def _assign_names(self) -> None:
        module, entry = self.module, self.module.entry
        prefix = self.names[entry] = "bprop" if module.is_rule else "main"
        if module.is_rule:
            inputs = rule_parameter_names(len(entry.params), module.takes_self)
        else:
            inputs = [param.name or f"input_{i}" for i, param in enumerate(entry.params)]
        interface = [*inputs, *(weight.name for weight in module.weights)]
        for name, count in Counter(interface).items():
            if count > 1:
                raise FormatError(f"{count} inputs or weights are called {name!r}")
        named: list[Node] = [*entry.params, *module.weights]
        self.names.update((n, f"{prefix}:{name}") for n, name in zip(named, interface, strict=True))
        for number, graph in enumerate(self.order.graphs[1:], 1):
            self.names[graph] = f"g{number}"
            self.names.update((param, f"g{number}:p{i}") for i, param in enumerate(graph.params))
        nodes = (node for graph in self.order.graphs for node in self.order.nodes[graph])
        self.names.update((node, f"n{number}") for number, node in enumerate(nodes, 1))

    def _graph(self, message: Any, graph: Graph) -> None:
        constants: dict[Hashable, str] = {}  # each graph holds its own, before their first use

        def operand(node: Node) -> str:
            if type(node) is not Const:
                return self.names[node]
            if type(node.value) is Graph:
                return self.names[node.value]
            key = constant_key(node.value)
            if key not in constants:
                self.constant_count += 1
                name = constants[key] = f"c{self.constant_count}"
                stored = message.node.add(output=[name], name=name, op_type="Constant")
                write_value(stored.attribute.add(name="value"), node.value, self._reference)
            return constants[key]

        message.name = self.names[graph]
        for param in graph.params:
            tensors.write_input_type(message.input.add(name=self.names[param]), param.type)
        for node in self.order.nodes[graph]:
            if type(node.callee) is Const and type(node.callee.value) in _FUNCTIONS:
                callee = self._reference(node.callee.value)
            else:
                callee = operand(node.callee)
            name, inputs = self.names[node], list(map(operand, node.args))
            op_type = conventions.REFERENCE + callee
            message.node.add(input=inputs, output=[name], name=name, op_type=op_type)
        message.output.add(name=operand(graph.output))

    def _reference(self, function: Builtin | Prim | Class) -> str:
        if isinstance(function, Class):
            return conventions.CLASS + function.name
        if isinstance(function, Builtin) and function.name not in STRUCTURAL:
            return conventions.GENERIC + function.name
        identity = function if isinstance(function, Prim) else function.name
        if identity not in self.references:
            prim = function if isinstance(function, Prim) else Prim(function.name)
            key = constant_key(prim)
            if key not in self.table:
                self.table[key] = self._add_entry(prim)
            self.references[identity] = self.table[key]
        return self.references[identity]

    def _add_entry(self, prim: Prim) -> str:
        entry = PrimitiveProto(op_type=prim.name)
        for key in sorted(prim.attributes):  # may add entries, which must come before this one
            write_value(entry.attribute.add(name=key), prim.attributes[key], self._reference)
        if prim.settings_trail:
            entry.instance_name = conventions.SETTINGS_TRAIL
        name = entry.name = f"{prim.name}:{len(self.message.primitives) + 1}"
        self.message.primitives.append(entry)
        return name

    def _weights(self) -> None:
        offset = _ALIGNMENT
        for weight in self.module.weights:
            tensor = self.message.graph.parameter.add(name=self.names[weight], ref_key=weight.name)
            tensors.describe_array(tensor, weight.value)
            if self.data_location is None:
                tensor.raw_data = tensors.array_bytes(weight.value)
                continue
            where = tensor.external_data
            where.location, where.offset = self.data_location, offset
            where.length = weight.value.nbytes
            offset += where.length + -where.length % _ALIGNMENT
