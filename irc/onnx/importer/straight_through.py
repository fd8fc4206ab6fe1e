"""Gradients through quantizers, as if they did not round.

Beside each integer tensor that a quantizer makes, its *levels* are kept: the same numbers as
floats, with the gradient of x / scale inside the integers' range. An operator that only moves,
combines or dequantizes such tensors is applied to the levels too.
"""

from collections.abc import Sequence
from typing import Any

from irc import core, dtypes
from irc.core import Tensor
from irc.onnx.importer.graph import Node
from irc.onnx.importer.registry import MICROSOFT, OPERATORS, Operator
from irc.onnx.importer.tensors import DTYPES

# These give integers again, which then have levels too.
_CARRY_LEVELS = {
    "": "Add Concat ConvInteger DepthToSpace Expand Flatten Gather Identity MatMulInteger MaxPool "
    "Mul Pad QLinearConv QLinearMatMul Relu Reshape Slice Split Squeeze Sub Transpose Unsqueeze",
    MICROSOFT: "QGemm QLinearAdd QLinearGlobalAveragePool QLinearMul",
}
_GIVE_FLOATS = {"": "DequantizeLinear", MICROSOFT: "DequantizeLinear MatMulIntegerToFloat"}


def _is_among(node: Node, names: dict[str, str]) -> bool:
    return node.op_type in names.get(node.domain, "").split()


def _cast_kind(node: Node) -> str | None:
    """The kind of dtype that a Cast gives."""
    if node.operator != ("", "Cast") or "to" not in node.attributes:
        return None
    dtype = DTYPES.get(node.attributes["to"].value)
    return None if dtype is None else dtypes.kind(dtype)


def quantizes(node: Node) -> bool:
    operator = OPERATORS.get(node.operator)
    return (operator is not None and operator.quantizes) or _cast_kind(node) == "q"


def takes_levels(node: Node) -> bool:
    return _is_among(node, _CARRY_LEVELS) or gives_floats(node)


def gives_floats(node: Node) -> bool:
    if node.operator == (MICROSOFT, "QGemm"):
        return not any(node.inputs[7:])  # the scale of a quantized result
    return _is_among(node, _GIVE_FLOATS) or _cast_kind(node) == "f"


def results_with_levels(node: Node, reads_levels: bool) -> Sequence[str]:
    if node.op_type == "DynamicQuantizeMatMul" or gives_floats(node):
        return ()
    if not quantizes(node) and not (reads_levels and takes_levels(node)):
        return ()
    return node.outputs if node.op_type == "Split" else node.outputs[:1]


class Levels:
    """The levels of the integer tensors in one run of a model."""

    def __init__(self) -> None:
        self._levels: dict[Tensor, Tensor] = {}

    def apply(
        self, node: Node, operator: Operator, inputs: Sequence[Any], keywords: dict[str, Any]
    ) -> Sequence[Any]:
        results = operator(*inputs, **keywords)
        given = [self._levels.get(x, x) if isinstance(x, Tensor) else x for x in inputs]
        reads_levels = any(a is not b for a, b in zip(given, inputs, strict=True))
        if not quantizes(node) and not (reads_levels and takes_levels(node)):
            return results
        if "as_levels" in operator.keywords:
            keywords = keywords | {"as_levels": True}
        passed = []
        for exact, smooth in zip(results, operator(*given, **keywords), strict=True):
            if dtypes.is_float(exact.dtype):
                exact = core.cast(smooth, exact.dtype)
            elif dtypes.is_float(smooth.dtype):
                self._levels[exact] = smooth
            passed.append(exact)
        return passed
