"""Which stored tensors are a model's trainable weights.

ONNX does not say. Unless the exporter left a note, this is judged from where each is used, its
name, and its values.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from irc import dtypes
from irc.core.tensor import NDArray
from irc.onnx.importer.graph import Definition, Graph, Node

Use = tuple[Node, int]

RUNNING, SCALAR = "running statistics", "rank-0 constants"
SETTING, FOLDED = "settings", "buffers and folded constants"
QUANTIZED = "quantized weights"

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
    "RotaryEmbedding": (1, 2, 3),
    "GroupQueryAttention": (7, 8),
    "MatMulNBits": (2, 3),
    "GatherBlockQuantized": (2,),
    "DynamicQuantizeMatMul": (2,),
    "MatMulIntegerToFloat": (2, 3),
    **dict.fromkeys(("QGemm", "QLinearAdd", "QLinearMul"), _EVERY),
}
_BLOCK_SCALES = {"DequantizeLinear": (1,), "MatMulNBits": (2, 3), "GatherBlockQuantized": (2,)}
_QUANTIZED: dict[str, Sequence[int]] = dict.fromkeys(
    "DequantizeLinear MatMulInteger ConvInteger QLinearMatMul QLinearConv QGemm MatMulNBits "
    "GatherBlockQuantized DynamicQuantizeMatMul MatMulIntegerToFloat".split(),
    _EVERY,
)
_SMALLEST_QUANTIZED_VECTOR = 8192  # a shorter one is a zero point for each channel
# The inputs whose values irc needs before run time.
_NEEDED_AHEAD: dict[str, Sequence[int]] = {
    **dict.fromkeys(("Squeeze", "Unsqueeze", "CumSum", "SplitToSequence"), (1,)),
    **{f"Reduce{name}": (1,) for name in "Sum Mean Max Min Prod L1 L2 LogSumExp".split()},
    **dict.fromkeys(("Resize", "Upsample", "Dropout"), (1, 2)),
    "Slice": (3, 4),
    "Pad": (3,),
}
_WEIGHTS: dict[str, Sequence[int]] = {
    **dict.fromkeys(("MatMul", "Gemm", "Einsum"), _EVERY),
    **dict.fromkeys(("Conv", "ConvTranspose", "BatchNormalization", "PRelu"), (1, 2)),
    **dict.fromkeys(_RECURRENT, (1, 2, 3, 7)),
    "DeformConv": (1, 3),
    **dict.fromkeys(("FusedMatMul", "FusedGemm", "GemmFastGelu"), _EVERY),
    **dict.fromkeys(("FusedConv", "Attention", "LinearClassifier", "LinearRegressor"), (1, 2)),
    "EmbedLayerNormalization": (2, 3, 4, 5, 6),
}
# An exporter fills these with ones and zeros for a layer that has no scale and bias.
_WEIGHTS_IF_VARIED: dict[str, Sequence[int]] = {
    **{f"{kind}Normalization": (1, 2) for kind in ("Layer", "Instance", "Group", "RMS")},
    "SimplifiedLayerNormalization": (1,),
    **dict.fromkeys(("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"), (2, 3, 4)),
    "Gather": (0,),
}
_VIEWS = "Identity Cast CastLike Transpose Reshape Squeeze Unsqueeze Slice Split Expand".split()
_STATISTIC_NAME = re.compile(r"(running|moving)_(mean|var|variance)$")
_BUFFER_NAME = re.compile(
    r"inv_freq$|(cos|sin)_cached?$|(^|[._])mask$|Constant(_\d+)?_output_\d+$|^_inlfunc_.*_const_"
    r"|^[A-Z]\w+cst\d*$"
)
_PARAMETER_NAME = re.compile(r"(^|[._])(weights?|bias|kernel|gamma|beta|[wb](_\d+)?)$")
_GENERATED_NAME = re.compile(
    r"_?val_\d+|\d+|.*Constant(_\d+)?(_output_\d+)?|const_(fold|axes|starts).*"
    r"|(lifted_tensor|_tensor_constant|scalar_tensor|_to_copy|convert_element_type|masked_fill"
    r"|(un)?squeeze|expand|view|permute|transpose|slice|select|clone|cat|where|arange|tri[lu]"
    r"|(new_)?(zeros|ones|full)(_like)?|add|sub|mul|div|cos|sin|pow|repeat)(_?\d+)?"
)
_GROUP_NORM = ("Add", "Mul", "Reshape", "InstanceNormalization")
_MASKING = -1e4  # no trained weight is this low


def is_exporters_name(name: str) -> bool:
    """Whether a tool made the name up, so that it is no parameter's own."""
    return bool(name.startswith(("onnx::", "/")) or _GENERATED_NAME.fullmatch(name))


class Uses:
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

    def of(self, name: str, past_gather: bool = False) -> Iterator[Use]:
        views = [*_VIEWS, "Gather"] if past_gather else _VIEWS
        pending, seen = [(self._model.graph, name)], set()
        while pending:
            if (place := pending.pop()) in seen:
                continue
            seen.add(place)
            for node, position in self._read_by(*place):
                if function := self._model.functions.get(node.callee):
                    formals = function.body.inputs[position : position + 1]
                    pending += [(function.body, formal) for formal in formals]
                elif node.op_type == "Concat" or (node.op_type in views and position == 0):
                    pending += [(place[0], output) for output in node.outputs]
                else:
                    yield node, position


def fixed_tensors(model: Definition, origins: Mapping[str, frozenset[str]]) -> dict[str, str]:
    """The stored floats and quantized weights that are not trainable, each with its kind."""
    uses, kinds = Uses(model), {}
    makers = {y: n for n in model.graph.nodes if n.op_type in _GROUP_NORM for y in n.outputs}
    quantizers = [n for n in model.graph.all_nodes() if n.op_type == "DynamicQuantizeLinear"]
    dynamic_scales = {scale for node in quantizers for scale in node.outputs[1:2]}
    for name, value in model.graph.initializers.items():
        if dtypes.is_float(value.dtype):
            found = list(uses.of(name))
            kind = _kind(name, value, found, makers, origins.get(name))
            if not kind and any(not dynamic_scales.isdisjoint(node.inputs) for node, _ in found):
                kind = SETTING  # the other scale of a product of integers
            if name in model.from_constants and not kind and not _is_surely_a_weight(name, found):
                kind = FOLDED
        else:
            kind = QUANTIZED if _is_quantized(value, uses.of(name, past_gather=True)) else None
        if kind:
            kinds[name] = kind
    return kinds


def fed_tensors(model: Definition, fixed: Mapping[str, str]) -> list[str]:
    """Of the tensors that are not trainable, those that are never folded into other values.

    Running statistics change, and so may an input that has a default. Quantized weights, and the
    scales of their blocks, would be stored at full size once folded.
    """
    stored, uses = model.graph.initializers, Uses(model)
    # An exporter that lists every initializer as an input does not mean its constants to change.
    lists_all = len(model.defaults) == len(stored) - len(model.from_constants) > 1

    def is_fed(name: str) -> bool:
        kind, value = fixed.get(name), stored[name]
        if kind in (RUNNING, QUANTIZED):
            return True
        if name in model.defaults and not lists_all:
            return not _used_in(list(uses.of(name)), _NEEDED_AHEAD)
        return kind == SETTING and value.ndim > 1 and _used_in(list(uses.of(name)), _BLOCK_SCALES)

    return list(filter(is_fed, stored))


def _used_in(uses: Iterable[Use], slots: Mapping[str, Sequence[int]]) -> bool:
    return any(position in slots.get(node.op_type, ()) for node, position in uses)


def _is_quantized(value: NDArray, uses: Iterable[Use]) -> bool:
    if value.ndim < 2 and value.size < _SMALLEST_QUANTIZED_VECTOR:
        return False
    is_narrow = dtypes.is_integer(value.dtype) and value.itemsize <= 2
    return dtypes.is_quantized(value.dtype) or (is_narrow and _used_in(uses, _QUANTIZED))


def _is_surely_a_weight(name: str, uses: list[Use]) -> bool:
    """Most Constant nodes hold constants, so one that holds a weight must show it."""
    if name.startswith("onnx::"):
        return _used_in(uses, _WEIGHTS)
    return bool(_PARAMETER_NAME.search(name)) or _used_in(uses, _WEIGHTS | _WEIGHTS_IF_VARIED)


def _kind(
    name: str,
    value: NDArray,
    uses: list[Use],
    makers: dict[str, Node],
    parameters: frozenset[str] | None,
) -> str | None:
    if _STATISTIC_NAME.search(name) or _used_in(uses, {"BatchNormalization": (3, 4)}):
        return RUNNING
    if not value.ndim:
        return SCALAR
    if _used_in(uses, _SETTINGS) or not value.size:
        return SETTING
    if parameters is not None:
        return None if parameters else FOLDED
    if _BUFFER_NAME.search(name):
        return FOLDED
    if _used_in(uses, _WEIGHTS):
        return None
    # The TorchScript exporter stores under such a name only what it computed from parameters.
    from_parameters = name.startswith("onnx::")
    if not from_parameters and not _GENERATED_NAME.fullmatch(name):
        return (
            FOLDED if _used_in(uses, {"Add": (0, 1), "Where": (1, 2)}) and _masks(value) else None
        )
    if _masks(value) or _used_in(uses, dict.fromkeys(_RECURRENT, (5, 6))):
        return FOLDED
    if from_parameters or any(_follows_group_norm(use, makers) for use in uses):
        return None
    return None if _used_in(uses, _WEIGHTS_IF_VARIED) and value.min() < value.max() else FOLDED


def _masks(value: NDArray) -> bool:
    return bool(value.min() <= _MASKING)


def _follows_group_norm(use: Use, makers: dict[str, Node]) -> bool:
    """Exporters write GroupNorm as InstanceNormalization, Reshape, Mul by a weight, Add of one."""
    node: Node | None = use[0]
    for op_type in _GROUP_NORM[1:] if use[0].op_type == "Mul" else _GROUP_NORM:
        if node is None or node.op_type != op_type:
            return False
        node = makers.get(node.inputs[0])
    return True
