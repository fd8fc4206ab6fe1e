"""Giving each node a dtype that onnxruntime's CPU provider has a kernel for, without loss.

float16 is widened for each node and rounded after it. Left to itself, onnxruntime keeps float32
across neighbouring nodes only, so that one value can have two roundings and `x == max(x)` no hit.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from irc.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, DType, is_float
from irc.errors import UnsupportedError
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.nodes import Wire

_INTEGERS = "i1 i2 i4 i8 u1 u2 u4 u8"
_FLOAT32_ONLY = (
    "Acos Acosh Asin Asinh Atan Atanh AveragePool Celu Col2Im Conv ConvTranspose Cosh Det Elu Erf "
    "Gelu GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample HardSigmoid HardSwish LRN "
    "InstanceNormalization LeakyRelu LpPool MaxUnpool Mean PRelu Resize Selu Sinh Softplus "
    "Softsign Tan"
)
_FLOATS_ONLY = (
    "BatchNormalization Ceil Cos DFT Exp Floor Gemm IsInf IsNaN LayerNormalization Log LogSoftmax "
    "Reciprocal Relu Round Sigmoid Sin Softmax Sqrt Tanh"
)
_GROUPS = {
    _FLOAT32_ONLY: "f4",
    _FLOATS_ONLY: "f4 f8",
    "Abs Add Div Mul Sub Mod Sign Less LessOrEqual Greater GreaterOrEqual": f"{_INTEGERS} f4 f8",
    "Equal Tile": f"? {_INTEGERS} f4 f8",
    "Neg CumSum Einsum MatMul Pow Range TopK ScatterElements": "i4 i8 f4 f8",
    "ReduceSum ReduceProd ReduceMean ReduceSumSquare ReduceL1 ReduceL2": "i4 i8 f4 f8",
    "ArgMax ArgMin ReduceMax ReduceMin Where": "u1 i4 i8 f4 f8",
    "Clip Max Min": "i4 i8 u4 u8 f4 f8",
    "MaxPool": "i1 u1 f4 f8",
    "Pad": "? i1 i4 i8 u1 u4 u8 f4 f8",
}
KERNELS = {
    op_type: frozenset(map(np.dtype, codes.split()))
    for op_types, codes in _GROUPS.items()
    for op_type in op_types.split()
}
# The positions of the operands that hold data, where others hold indices, sizes or a condition.
_DATA = {"Where": (1, 2), "ScatterElements": (0, 2), "Pad": (0, 2), "Resize": (0,)}
_ORDERING = frozenset("ArgMax ArgMin ReduceMax ReduceMin TopK".split())
_ON_BOOLS = {"Add": "Or", "Max": "Or", "Mul": "And", "Min": "And"}
UINT8, _UINT64 = np.dtype("uint8"), np.dtype("uint64")


def _carrier(op_type: str, dtype: DType) -> DType:
    """A dtype with a kernel that holds every value. int64 holds a uint64's bits."""
    kernels = KERNELS[op_type]
    for wider in (FLOAT32,) if dtype == FLOAT16 else (UINT8, INT32, INT64, FLOAT32, FLOAT64):
        exact = np.can_cast(dtype, wider) and not (dtype.itemsize == 8 and is_float(wider))
        if wider in kernels and (exact or (dtype, wider) == (_UINT64, INT64)):
            return wider
    raise UnsupportedError(
        f"onnxruntime has no {op_type} for {dtype}; cast to float32, or use the NumPy back end"
    )


def legalize(
    emit: OnnxEmitter,
    op_type: str,
    dtypes: Sequence[DType],
    inputs: Sequence[Any],
    attributes: dict[str, Any],
) -> list[Wire]:
    kernels = KERNELS.get(op_type)
    data = _DATA.get(op_type, range(len(inputs)))
    if kernels is None or (dtype := inputs[data[0]].dtype) in kernels:
        return emit.add(op_type, dtypes, inputs, attributes)
    if dtype == BOOL and op_type in _ON_BOOLS and len(inputs) == 2:
        return [emit.plain(_ON_BOOLS[op_type], *inputs)]
    wide = _carrier(op_type, dtype)
    ordering = op_type in _ORDERING or attributes.get("reduction") in ("max", "min")

    def reordered(x: Wire) -> Wire:
        """Flipping the top bit maps the order of uint64 to that of int64, and back."""
        flips = dtype == _UINT64 and ordering
        return emit.plain("BitwiseXor", x, emit.int64(-(2**63))) if flips else x

    operands = [
        reordered(emit.cast(x, wide)) if x and k in data and x.dtype == dtype else x
        for k, x in enumerate(inputs)
    ]
    results = emit.node(
        op_type, [wide if t == dtype else t for t in dtypes], *operands, **attributes
    )
    if op_type.startswith(("Less", "Greater")):
        return [Wire(results[0].key, BOOL)]
    return [
        emit.cast(reordered(x), dtype) if t == dtype else x
        for x, t in zip(results, dtypes, strict=True)
    ]
