"""An ONNX file as a model."""

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

import onnx

from irc import dtypes
from irc.core import Tensor
from irc.core.spec import Spec
from irc.core.tensor import NDArray
from irc.errors import UnsupportedError, prefixed
from irc.onnx import train_mode
from irc.onnx.appended_layer import AppendedLayer
from irc.onnx.importer import ties, trainable
from irc.onnx.importer.gradient_blockers import barriers
from irc.onnx.importer.hoisting import hoisted
from irc.onnx.importer.pytorch_notes import recorded_origins
from irc.onnx.importer.random_source import RandomSource
from irc.onnx.importer.reader import parse_model, read_model
from irc.onnx.importer.registry import Unavailable
from irc.onnx.importer.straight_through import Levels
from irc.onnx.importer.support import refused_nodes
from irc.onnx.importer.walk import Frame
from irc.onnx.quantized import quantized_matrices
from irc.onnx.replace_weights import replace_weights
from irc.runtime.model import Model, QuantizedMatrix, Tap
from irc.support import files

_TIED = "copies that are tied to their weight again"


class OnnxModel(Model):
    suffix = ".onnx"
    _passes_quantizers = False
    _appended: AppendedLayer | None = None

    def __init__(self, proto: onnx.ModelProto, path: files.StrPath) -> None:
        self.name, self._path = str(path), Path(path)
        model, origins = hoisted(read_model(proto, self._path)), recorded_origins(proto)
        is_from_pytorch = proto.producer_name == "pytorch"
        model = ties.untied(model) if is_from_pytorch else model
        self._refused, self._random = refused_nodes(model), RandomSource()
        read = {*model.graph.outputs, *(name for n in model.graph.nodes for name in n.reads)}
        fixed = {
            k: kind for k, kind in trainable.fixed_tensors(model, origins).items() if k in read
        }
        stored = {k: v for k, v in model.graph.initializers.items() if k in read}
        floats = {k: v for k, v in stored.items() if dtypes.is_float(v.dtype)}
        copies = ties.find_copies(model, [k for k in floats if k not in fixed], origins)
        self._definition = model = ties.tied(model, copies)

        self.inputs, self.output_names = model.inputs, model.graph.outputs
        self.any_rank, self.data_files = model.any_rank, model.data_files
        self.optional_inputs = {k: v for k, v in model.defaults.items() if k in stored}
        self.metadata = {
            note.key: note.value
            for note in proto.metadata_props
            if isinstance(note.key, str) and isinstance(note.value, str)  # bytes, if not UTF-8
        }
        self.trainable = [name for name in floats if name not in fixed and name not in copies]
        self.fixed = fixed | dict.fromkeys(copies, _TIED)
        fed = {*self.trainable, *trainable.fed_tensors(model, fixed)}
        self.weights = {k: v for k, v in stored.items() if k in fed and k not in copies}
        self.constants = {k: v for k, v in floats.items() if k not in fed and k not in copies}
        self.possibly_merged = ties.possibly_merged(model) if is_from_pytorch else ()
        self.split_parameters = ties.split_parameters(self.trainable, origins)
        self.running, self._origins = self._running(), origins

    def _running(self) -> dict[str, str]:
        return {
            old: new
            for node in self._definition.graph.nodes
            if node.op_type == "BatchNormalization"
            for old, new in zip(node.inputs[3:], node.outputs[1:], strict=False)
            if new and old in self.weights
        }

    @cached_property
    def readers(self) -> dict[str, list[str]]:  # type: ignore[override]
        """Dynamo's node names say nothing, so the parameters that it folded stand in for them."""
        uses = trainable.Uses(self._definition)
        return {name: list(filter(None, self._readers_of(name, uses))) for name in self.weights}

    def _readers_of(self, tensor: str, uses: trainable.Uses) -> Iterator[str]:
        yield from sorted(self._origins.get(tensor, set()) - {tensor})
        for node, position in uses.of(tensor):
            is_passed_on = node.op_type == "DequantizeLinear" and position == 0
            yield from self._readers_of(node.outputs[0], uses) if is_passed_on else [node.name]

    def apply(
        self, inputs: Mapping[str, Tensor], weights: Mapping[str, Tensor], tap: Tap | None = None
    ) -> list[Tensor]:
        given, model = {**weights, **inputs}, self._definition
        is_traced = any(x.value is None for x in given.values())
        levels = Levels() if self._passes_quantizers else None
        frame = Frame(model.functions, model.opset, self._random, levels)
        with prefixed(self.name):
            found = frame.run_main(model.graph, given, tap, self._refused)
            self._check_available(found)
            if layer := self._appended:
                found[layer.output] = found[layer.output] @ given[layer.weight] + given[layer.bias]
            outputs = [found[name] for name in self.output_names]
            if is_traced and not all(isinstance(y, Tensor) for y in outputs):
                raise UnsupportedError("an output that is a sequence can be run, but not traced")
        return outputs

    def _check_available(self, found: Mapping[str, object]) -> None:
        lacking = {k: y for k in self.output_names if isinstance(y := found[k], Unavailable)}
        for name, y in lacking.items():
            if others := [k for k in self.output_names if k not in lacking]:
                raise type(y.error)(
                    f"its output {name!r} is out of reach, though the gradient of {others[0]!r} "
                    f"(--of) may not be: {y.error}"
                ) from y.error
            raise y.error

    def for_outputs(self, patterns: Sequence[str]) -> Model:
        def matches(pattern: str) -> list[str]:
            return [k for k in self.output_names if k == pattern or fnmatchcase(k, pattern)]

        found = list(map(matches, patterns))
        if not all(found):
            return self
        wanted = {name for names in found for name in names}
        wanted = wanted or set(self.output_names) - self._definition.discrete_outputs
        model = copy.copy(self)
        model.output_names = [k for k in self.output_names if k in wanted] or self.output_names
        return model

    def straight_through(self) -> Model:
        model = copy.copy(self)
        model._passes_quantizers = True
        return model

    def barriers(
        self,
        sources: Collection[str],
        sinks: Collection[str],
        *,
        stepwise: bool,
        stops: Collection[str] = (),
    ) -> str:
        return barriers(
            self._definition,
            sources,
            sinks,
            stepwise=stepwise,
            passes_quantizers=self._passes_quantizers,
            stops=stops,
        )

    def in_train_mode(self) -> Model | None:
        if not train_mode.has_modes(self._definition):
            return None
        model = copy.copy(self)
        model._definition = train_mode.in_train_mode(self._definition)
        pairs = zip(self._definition.graph.nodes, model._definition.graph.nodes, strict=True)
        model._refused = {new: self._refused[old] for old, new in pairs if old in self._refused}
        model.running = model._running()
        return model

    def with_appended_layer(self, output: str, weight: str, bias: str) -> Model:
        model = copy.copy(self)
        model._appended = AppendedLayer(output, weight, bias)
        return model

    def quantized_matrices(self) -> Mapping[str, QuantizedMatrix]:
        return quantized_matrices(self._definition.graph)

    def replace_weights(
        self,
        new: Mapping[str, NDArray],
        output: files.StrPath,
        outputs: Mapping[str, Spec] | None = None,
    ) -> None:
        replace_weights(self._path, self._definition, new, output, outputs, self._appended)


def load_onnx(path: files.StrPath) -> OnnxModel:
    data = files.read_bytes(path)
    with prefixed(str(path)):
        proto = parse_model(data)
        del data
        return OnnxModel(proto, path)
