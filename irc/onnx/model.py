"""An ONNX file as a model."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from irc import core, dtypes
from irc.core import Tensor
from irc.errors import UnsupportedError, prefixed
from irc.onnx.importer import random_source, trainable
from irc.onnx.importer.gradient_blockers import barriers
from irc.onnx.importer.reader import parse_model, read_model
from irc.onnx.importer.support import check_supported
from irc.onnx.importer.walk import Frame
from irc.runtime.model import Model, Tap
from irc.support import files


class OnnxModel(Model):
    def __init__(self, proto: Any, path: files.StrPath) -> None:
        definition = read_model(proto, Path(path))
        check_supported(definition)
        graph = definition.graph
        self.name, self._definition = str(path), definition
        self.inputs, self.output_names = definition.inputs, graph.outputs
        self.any_rank, self.data_files = definition.any_rank, definition.data_files
        read = {*graph.outputs, *(name for node in graph.nodes for name in node.reads)}
        floats = {
            k: v for k, v in graph.initializers.items() if dtypes.is_float(v.dtype) and k in read
        }
        kinds = trainable.fixed_tensors(definition, trainable.recorded_origins(proto))
        self.fixed = {k: kind for k, kind in kinds.items() if k in floats}
        self.trainable = [name for name in floats if name not in self.fixed]
        self.weights = {
            k: v
            for k, v in floats.items()
            if self.fixed.get(k, trainable.RUNNING) == trainable.RUNNING
        }
        self.constants = {k: v for k, v in floats.items() if k not in self.weights}
        is_from_pytorch = proto.producer_name == "pytorch"
        self.possibly_merged = trainable.possibly_merged(definition) if is_from_pytorch else ()
        self.running = {
            old: new
            for node in graph.nodes
            if node.op_type == "BatchNormalization"
            for old, new in zip(node.inputs[3:], node.outputs[1:], strict=False)
            if new and old in self.weights
        }

    def apply(
        self, inputs: Mapping[str, Tensor], weights: Mapping[str, Tensor], tap: Tap | None = None
    ) -> list[Tensor]:
        given, model = {**inputs, **weights}, self._definition
        anchor = next((x for x in given.values() if x.value is None), core.asarray(True))
        with prefixed(self.name):
            outputs = Frame(model.functions, model.opset, random_source.source(anchor)).run(
                model.graph, given, tap
            )
            if anchor.value is None and not all(isinstance(y, Tensor) for y in outputs):
                raise UnsupportedError("an output that is a sequence can be run, but not traced")
        return outputs

    def barriers(self, sources: Collection[str], sinks: Collection[str], *, stepwise: bool) -> str:
        return barriers(self._definition, sources, sinks, stepwise=stepwise)


def load_onnx(path: files.StrPath) -> OnnxModel:
    proto = read_proto(path)
    with prefixed(str(path)):
        return OnnxModel(proto, path)


def read_proto(path: files.StrPath) -> Any:
    """The file's ModelProto, with an initializer for each weight and no external data loaded."""
    data = files.read_bytes(path)
    with prefixed(str(path)):
        proto = parse_model(data)
    trainable.untie_merged_weights(proto)
    return proto
