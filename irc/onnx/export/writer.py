"""A staged program as an ONNX model: in memory, as bytes, or in a file.

Tensor data is never copied into a message on the way to a file. The model is serialized without
it, and each initializer is appended in protobuf's wire format straight from its array.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from irc._version import __version__
from irc.core.graph import Graph, SingleUse
from irc.core.staged import Staged
from irc.core.tensor import NDArray
from irc.errors import ArgumentError, UnsupportedError
from irc.onnx.export import narrow_types
from irc.onnx.export.complex import to_pairs, without_complex
from irc.onnx.export.control import own_outputs
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.onnxruntime import ONNXRUNTIME
from irc.onnx.export.opsets import BASE_OPSET, OLDEST_DIRECT, upgrade
from irc.onnx.export.serialize import Names, drop_dead_nodes, fill_interface, serialized_nodes
from irc.onnx.export.target import Target
from irc.onnx.tensor_data import ALIGNMENT, byte_count, point_to_data, raw_bytes
from irc.support import files
from irc.transforms.optimize import tune
from irc.transforms.remat import rematerialize
from irc.transforms.remat.early import compute_slopes_early

LARGEST_MESSAGE = 2**31 - 2**20  # protobuf's limit, less room for the tensors' headers
_LARGEST_INLINE = 1024  # bytes of a tensor that stays in the model when others move out
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9  # field numbers in a model, a graph and a tensor


@dataclass
class Lowered:
    """A model, and the nodes and initializers that are not in it yet."""

    model: onnx.ModelProto
    nodes: list[bytes]  # pieces of a serialized graph, which take a tenth of the messages' memory
    tensors: dict[str, NDArray]

    @property
    def fits_one_message(self) -> bool:
        data = sum(byte_count(x.dtype, x.size) + len(name) + 64 for name, x in self.tensors.items())
        return self.model.ByteSize() + sum(map(len, self.nodes)) + data <= LARGEST_MESSAGE

    def chunks(self) -> Iterator[Any]:
        """The serialized model, in pieces."""
        head = onnx.ModelProto(ir_version=self.model.ir_version)
        head.producer_name, head.producer_version = "irc", __version__
        graph = [*self.nodes, self.model.graph.SerializeToString()]
        tensors, size = [], sum(map(len, graph))
        for name, array in self.tensors.items():
            length = byte_count(array.dtype, array.size)
            start = _header(name, array).SerializeToString() + _field(_RAW_DATA, length)
            start = _field(_INITIALIZER, len(start) + length) + start
            tensors.append((start, array))
            size += len(start) + length
        yield from (head.SerializeToString(), _field(_GRAPH, size), *graph)
        for start, array in tensors:
            yield from (start, raw_bytes(array))
        tail = onnx.ModelProto(opset_import=self.model.opset_import)
        tail.metadata_props.extend(self.model.metadata_props)
        yield tail.SerializeToString()

    def write(self, path: files.StrPath) -> None:
        if self.fits_one_message:
            with files.replacing(path) as temporary:
                self._write_message(temporary)
            return
        files.write_with_data(
            path, self._write_data, lambda file, data: self._pointing_to(data)._write_message(file)
        )

    def _write_message(self, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(self.chunks())

    def _offsets(self) -> Iterator[tuple[str, int]]:
        """Where in the data file each tensor lies that moves there."""
        end = 0
        for name, array in self.tensors.items():
            if byte_count(array.dtype, array.size) > _LARGEST_INLINE:
                yield name, (offset := end + -end % ALIGNMENT)
                end = offset + byte_count(array.dtype, array.size)

    def _write_data(self, path: Path) -> None:
        with path.open("wb") as file:
            for name, offset in self._offsets():
                file.seek(offset)
                file.write(raw_bytes(self.tensors[name]).data)

    def _pointing_to(self, location: str) -> "Lowered":
        rest = Lowered(onnx.ModelProto(), self.nodes, dict(self.tensors))
        rest.model.CopyFrom(self.model)
        for name, offset in self._offsets():
            array = rest.tensors.pop(name)
            tensor = _header(name, array)
            point_to_data(tensor, location, offset, byte_count(array.dtype, array.size))
            rest.model.graph.initializer.append(tensor)
        return rest

    def inline(self, largest: float = np.inf) -> None:
        """Move the nodes, and the tensors of up to `largest` bytes, into the model."""
        self.model.graph.MergeFromString(b"".join(self.nodes))
        self.nodes = []
        for name, array in list(self.tensors.items()):
            if byte_count(array.dtype, array.size) <= largest:
                self.model.graph.initializer.append(_header(name, array))
                self.model.graph.initializer[-1].raw_data = raw_bytes(
                    self.tensors.pop(name)
                ).tobytes()


def _header(name: str, array: NDArray) -> onnx.TensorProto:
    element = helper.np_dtype_to_tensor_dtype(array.dtype.newbyteorder("="))
    return onnx.TensorProto(name=name, data_type=element, dims=array.shape)


def _field(number: int, length: int) -> bytes:
    """The tag and the length that start a field of bytes or a nested message."""
    start = [number << 3 | 2]
    while length >= 0x80:
        start.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*start, length])


def _check_names(staged: Staged) -> None:
    seen = set()
    for name in [*staged.input_names, *staged.weights]:
        if name in seen or not name:
            raise ArgumentError(f"inputs and weights need names of their own, got {name!r} twice")
        seen.add(name)
    if not staged.graph.outputs:
        raise ArgumentError("the result holds no array, and an ONNX model needs an output")


def prepared(staged: Staged, target: Target) -> Graph:
    """The graph that is lowered."""
    graph = without_complex(tune(staged.graph))
    for transform in target.passes:
        graph = transform(graph)
    if staged.fast_convolutions and target.convolutions:
        graph = target.convolutions(graph)
    if staged.remat:
        return rematerialize(graph)
    return compute_slopes_early(graph) if target.early_slopes else graph


def _emit(staged: Staged, opset: int, target: Target, may_rise: bool) -> Lowered:
    """With `may_rise`, the opset is raised to the first that has the program's element types."""
    _check_names(staged)
    graph = SingleUse(prepared(staged, target))
    weights = {name: to_pairs(np.asarray(x)) for name, x in staged.weights.items()}
    emit = OnnxEmitter(opset, target)
    inputs = [emit.wire(x.dtype, x.shape) for x in graph.inputs]
    region, count = emit.region, len(staged.input_names)
    defaults = [staged.overridable or name in staged.optional for name in weights]
    region.inputs = [*inputs[:count], *itertools.compress(inputs[count:], defaults)]
    own_outputs(emit, region, emit.lower(graph, inputs))
    used = emit.dtypes | {x.dtype for x in graph.outputs}
    if (needed := narrow_types.first_opset(used, opset)) > opset:
        if not may_rise:
            newest = max(used, key=lambda dtype: narrow_types.first_opset([dtype], 0))
            raise UnsupportedError(f"this program has {newest} values, which need opset {needed}")
        opset = needed
    upgrade(emit, filter(None, emit.makers), opset)
    emit.forget()
    given = dict(zip([x.key for x in inputs], [*staged.input_names, *weights], strict=True))
    taken = set(given.values())
    for wire, name in zip(region.outputs, staged.output_names, strict=True):
        while name in taken:
            name += "_output"
        given[wire.key] = name
        taken.add(name)
    live = {x.key for x in region.inputs}
    drop_dead_nodes(region, live)
    if target.arrange:
        target.arrange(region)
    names = Names(given, taken)
    model = onnx.ModelProto(producer_name="irc", producer_version=__version__)
    model.opset_import.add(domain="", version=opset)
    model.ir_version = helper.find_min_ir_version_for(model.opset_import, ignore_unknown=True)
    model.graph.name = "main"
    helper.set_model_props(model, dict(staged.metadata))
    nodes = serialized_nodes(region, names)
    fill_interface(model.graph, region, names, main=True)
    stored = [*zip(inputs[count:], weights.values(), strict=True)]
    stored += [(x, x.value) for x in emit.constants.values() if x.value is not None]
    return Lowered(model, nodes, {names[x.key]: array for x, array in stored if x.key in live})


def _check_older(lowered: Lowered, opset: int) -> None:
    """See that the opset has all that the model uses, converting it first where needed."""
    from onnx import version_converter

    lowered.inline(_LARGEST_INLINE)
    model, count = lowered.model, len(lowered.model.graph.input)
    declared = {x.name for x in model.graph.input}
    for name, array in lowered.tensors.items():  # only their types are needed
        if name not in declared:
            element = _header(name, array).data_type
            model.graph.input.append(helper.make_tensor_value_info(name, element, array.shape))
    try:
        if opset < OLDEST_DIRECT:
            model = version_converter.convert_version(model, opset)
        onnx.checker.check_model(model, full_check=True)
    except Exception as error:  # the converter has no error type of its own
        reason = str(error).strip().splitlines()[0].rpartition("failed: ")[2]
        raise UnsupportedError(
            f"this program cannot be written in opset {opset} ({reason:.150}); "
            f"every program can from opset {BASE_OPSET} on"
        ) from error
    del model.graph.input[count:]
    lowered.model = model


def lower(staged: Staged, opset: int | None = None, target: Target = ONNXRUNTIME) -> Lowered:
    may_rise = opset is None
    opset, newest = BASE_OPSET if opset is None else opset, onnx.defs.onnx_opset_version()
    if type(opset) is not int or not 7 <= opset <= newest:
        raise ArgumentError(f"the opset must be an integer from 7 to {newest}, got {opset!r}")
    lowered = _emit(staged, max(opset, OLDEST_DIRECT), target, may_rise)
    if opset < BASE_OPSET:
        _check_older(lowered, opset)
    return lowered


def to_model(
    staged: Staged, opset: int | None = None, target: Target = ONNXRUNTIME
) -> onnx.ModelProto:
    lowered = lower(staged, opset, target)
    if not lowered.fits_one_message:
        raise UnsupportedError(
            "the model is over protobuf's limit of 2 GB; write it with irc.save, "
            "which puts the weights in a file beside it"
        )
    lowered.inline()
    return lowered.model


def write_model(
    staged: Staged, path: files.StrPath, opset: int | None = None, target: Target = ONNXRUNTIME
) -> None:
    """Past 2 GB, the weights go to `PATH.data`."""
    lower(staged, opset, target).write(path)
