"""Which stored tensors are a model's trainable weights.

ONNX does not say. Unless the exporter left a note, this is judged from where each is used, its
name, and its values.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import onnx

from irc import dtypes
from irc.core.tensor import NDArray
from irc.onnx.importer.graph import Definition, Graph, Node

Use = tuple[Node, int]

RUNNING, SCALAR = "running statistics", "rank-0 constants"
SETTING, FOLDED = "settings", "buffers and folded constants"

_EVERY = range(9)
_RECURRENT = ("RNN", "GRU", "LSTM")
_SETTINGS: dict[str, Sequence[int]] = {
    "Resize": (1, 2),
    "Upsample": (1,),
    "Range": _EVERY,
    "Dropout": (1,),
    "OneHot": _EVERY,
    "Clip": (1, 2),
    "Pad": (2,),
    "QuantizeLinear": (1,),
    "DequantizeLinear": (1,),
    "QLinearConv": _EVERY,
    "QLinearMatMul": _EVERY,
    "NegativeLogLikelihoodLoss": (2,),
    "SoftmaxCrossEntropyLoss": (2,),
    "RotaryEmbedding": (1, 2),
}
_WEIGHTS: dict[str, Sequence[int]] = {
    **dict.fromkeys(("MatMul", "Gemm", "Einsum"), _EVERY),
    **dict.fromkeys(("Conv", "ConvTranspose", "BatchNormalization", "PRelu"), (1, 2)),
    **dict.fromkeys(_RECURRENT, (1, 2, 3, 7)),
    "DeformConv": (1, 3),
}
# An exporter fills these with ones and zeros for a layer that has no scale and bias.
_WEIGHTS_IF_VARIED: dict[str, Sequence[int]] = {
    **{f"{kind}Normalization": (1, 2) for kind in ("Layer", "Instance", "Group", "RMS")},
    "Gather": (0,),
}
_VIEWS = "Identity Cast CastLike Transpose Reshape Squeeze Unsqueeze Slice Split Expand".split()
_STATISTIC_NAME = re.compile(r"(running|moving)_(mean|var|variance)$")
_BUFFER_NAME = re.compile(r"inv_freq$|(cos|sin)_cached?$|(^|[._])mask$")
_GENERATED_NAME = re.compile(
    r"_?val_\d+|\d+|.*Constant(_\d+)?(_output_\d+)?|const_(fold|axes|starts).*"
    r"|(lifted_tensor|_tensor_constant|scalar_tensor|_to_copy|convert_element_type|masked_fill"
    r"|(un)?squeeze|expand|view|permute|transpose|slice|select|clone|cat|where|arange|tri[lu]"
    r"|(new_)?(zeros|ones|full)(_like)?|add|sub|mul|div|cos|sin|pow|repeat)(_?\d+)?"
)
_GROUP_NORM = ("Add", "Mul", "Reshape", "InstanceNormalization")
_MASKING = -1e4  # no trained weight is this low


def untie_merged_weights(model: onnx.ModelProto) -> None:
    """Give back their own initializers to weights that PyTorch merged for having equal values.

    Its TorchScript exporter stores one, such as a fresh bias of zeros, and copies it to the others'
    names with Identity nodes. Trained as one, they would get each other's gradients.
    """
    graph = model.graph
    stored, outputs = {t.name: t for t in graph.initializer}, {y.name for y in graph.output}
    for position in reversed(range(len(graph.node) if model.producer_name == "pytorch" else 0)):
        node = graph.node[position]
        is_copy = node.op_type == "Identity" and re.fullmatch(r"Identity_\d+", str(node.name))
        if not is_copy or len(node.input) != 1 or len(node.output) != 1:
            continue
        (source,), (name,) = node.input, node.output
        if source in stored and isinstance(name, str) and name not in outputs:
            graph.initializer.append(stored[source])
            graph.initializer[-1].name = name
            del graph.node[position]


class _Uses:
    """Where a value ends up, past nodes that only rearrange it, and inside local functions."""

    def __init__(self, model: Definition) -> None:
        self._model = model
        self._readers: dict[Graph, dict[str, list[Use]]] = {}

    def _read_by(self, graph: Graph, name: str) -> list[Use]:
        if graph not in self._readers:
            self._readers[graph] = defaultdict(list)
            for node in graph.all_nodes():
                for position, operand in enumerate(node.inputs):
                    self._readers[graph][operand].append((node, position))
        return self._readers[graph][name]

    def of(self, name: str) -> Iterator[Use]:
        pending, seen = [(self._model.graph, name)], set()
        while pending:
            if (place := pending.pop()) in seen:
                continue
            seen.add(place)
            for node, position in self._read_by(*place):
                if function := self._model.functions.get(node.callee):
                    pending.append((function.body, function.body.inputs[position]))
                elif node.op_type == "Concat" or (node.op_type in _VIEWS and position == 0):
                    pending += [(place[0], output) for output in node.outputs]
                else:
                    yield node, position


def recorded_origins(model: onnx.ModelProto) -> dict[str, bool]:
    """Whether a tensor is a parameter or was folded from one, where PyTorch's notes say."""
    notes = {note.key: str(note.value) for note in model.graph.metadata_props}
    signature = notes.get("pkg.torch.export.ExportedProgram.graph_signature", "")
    parameters, origins = set(re.findall(r"PARAMETER target='([^']*)'", signature)), {}
    for value in [*model.graph.value_info, *model.graph.input]:
        for note in value.metadata_props:
            if note.key == "pkg.torch.export.graph_signature.InputSpec.kind":
                origins[value.name] = note.value == "PARAMETER"
            elif note.key == "pkg.onnxscript.optimizer.folded_from" and parameters:
                sources = re.findall(r"'([^']*)'", str(note.value))
                origins[value.name] = not parameters.isdisjoint(sources)
    return origins


def possibly_merged(model: Definition) -> list[str]:
    """Tensors of one repeated value with several readers. An exporter may have made one of many."""
    readers = Counter(name for node in model.graph.nodes for name in set(node.reads))
    return [
        name
        for name, value in model.graph.initializers.items()
        if readers[name] > 1 and value.size > 1 and value.min() == value.max()
    ]


def fixed_tensors(model: Definition, origins: Mapping[str, bool]) -> dict[str, str]:
    """The float initializers that are not trainable, each with the kind of thing that it is."""
    uses = _Uses(model)
    makers = {y: n for n in model.graph.nodes if n.op_type in _GROUP_NORM for y in n.outputs}
    kinds = {
        name: _kind(name, value, list(uses.of(name)), makers, origins.get(name))
        for name, value in model.graph.initializers.items()
        if dtypes.is_float(value.dtype)
    }
    return {name: kind for name, kind in kinds.items() if kind}


def _kind(
    name: str, value: NDArray, uses: list[Use], makers: dict[str, Node], is_parameter: bool | None
) -> str | None:
    def used_in(slots: Mapping[str, Sequence[int]]) -> bool:
        return any(position in slots.get(node.op_type, ()) for node, position in uses)

    if _STATISTIC_NAME.search(name) or used_in({"BatchNormalization": (3, 4)}):
        return RUNNING
    if not value.ndim:
        return SCALAR
    if used_in(_SETTINGS) or not value.size:
        return SETTING
    if is_parameter is not None:
        return None if is_parameter else FOLDED
    if _BUFFER_NAME.search(name):
        return FOLDED
    if used_in(_WEIGHTS):
        return None
    # The TorchScript exporter stores under such a name only what it computed from parameters.
    from_parameters = name.startswith("onnx::")
    if not from_parameters and not _GENERATED_NAME.fullmatch(name):
        return FOLDED if used_in({"Add": (0, 1), "Where": (1, 2)}) and _masks(value) else None
    if _masks(value) or used_in(dict.fromkeys(_RECURRENT, (5, 6))):
        return FOLDED
    if from_parameters or any(_follows_group_norm(use, makers) for use in uses):
        return None
    return None if used_in(_WEIGHTS_IF_VARIED) and np.ptp(value) > 0 else FOLDED


def _masks(value: NDArray) -> bool:
    return bool(value.min() <= _MASKING)


def _follows_group_norm(use: Use, makers: dict[str, Node]) -> bool:
    """Exporters write GroupNorm as InstanceNormalization, Reshape, Mul by a weight, Add of one."""
    node: Node | None = use[0]
    for op_type in _GROUP_NORM[use[0].op_type == "Mul" :]:
        if node is None or node.op_type != op_type:
            return False
        node = makers.get(node.inputs[0])
    return True
