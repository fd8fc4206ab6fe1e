"""Forms that other runtimes than onnxruntime load and run rightly.

Each avoids something that is valid ONNX, and that onnxruntime-web, OpenVINO or tract refuses or
gets wrong. docs/training.md lists what was measured.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.control import FAIL
from irc.core.primitive import Primitive
from irc.core.primitives.indexing import SCATTER, TAKE, TAKE_ALONG
from irc.core.primitives.reductions import MATMUL, SUM_TO
from irc.dims import Shape, Size
from irc.onnx.export import onnxruntime
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.nodes import Wire
from irc.onnx.export.target import replaces

_NO_INDEX = 2**30  # out of range wherever it is used next, also on a runtime with 32-bit integers


@replaces(SUM_TO)
def _constant_axes(emit: OnnxEmitter, primitive: Primitive, x: Wire, *, shape: Shape) -> Wire:
    """OpenVINO refuses a sum over computed axes. So the sum over each axis that may have been
    broadcast is put before the values, and a slice takes the one or the others."""
    result = x
    for axis, (size, wanted) in enumerate(zip(x.shape, shape, strict=True)):
        if dims.same(size, wanted):
            continue
        axes = emit.int64([axis])
        total = emit("ReduceSum", result, axes, keepdims=1)
        if dims.same(wanted, 1):
            result = total
            continue
        count = emit.int64([wanted])
        start = emit.cast(emit("Equal", count, emit.int64([size])), dtypes.INT64)
        both = emit("Concat", total, result, axis=axis)
        result = emit("Slice", both, start, emit("Add", start, count), axes)
    return result


@replaces(MATMUL, kinds="f")
def _square_read_as_stored(
    emit: OnnxEmitter, primitive: Primitive, a: Wire, b: Wire
) -> Wire | None:
    """OpenVINO confuses a stored square matrix with its transpose when products read both as their
    second operand. So a @ w.T becomes (w @ a.T).T."""
    maker = emit.makers[b.key]
    is_square = len(a.shape) == len(b.shape) == 2 and dims.same(*b.shape)
    if not is_square or not maker or maker.op_type != "Transpose":
        return None
    return emit("Transpose", emit("Gemm", maker.inputs[0], a, transB=1), perm=(1, 0))


def _poison(dtype: dtypes.DType) -> float:
    return np.nan if dtypes.is_float(dtype) else min(_NO_INDEX, dtypes.highest(dtype))


def _confined(indices: Tensor, size: Size, dtype: dtypes.DType) -> tuple[Tensor, Tensor]:
    """Indices that are all in range, and a scalar to add: zero, if they were so already."""
    outside = (indices < -size) | (indices >= size)
    is_faulty = core.reduce_sum(core.cast(outside, dtypes.FLOAT32)) > 0
    choices = (core.cast(value, dtype) for value in (_poison(dtype), 0))
    return core.where(outside, 0, indices), core.where(is_faulty, *choices)


@replaces(TAKE, TAKE_ALONG, SCATTER, kinds="iuf")
def _checked_indices(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, indices: Wire, *rest: Wire, **params: Any
) -> Wire | None:
    """OpenVINO reads and writes wherever an index points. A bad one makes the result NaN."""
    if indices.value is not None:
        return None
    size = x.shape[params["axis"]]
    safe, poison = emit.compose(lambda indices: _confined(indices, size, x.dtype), indices)
    return emit("Add", emit.standard(primitive, x, safe, *rest, **params), poison)


@replaces(FAIL)
def _poisoned_failure(emit: OnnxEmitter, primitive: Primitive, test: Wire, **params: Any) -> Wire:
    """A failure is an index out of range, so OpenVINO goes on with it."""
    stopped, dtype = emit.standard(primitive, test, **params), params["dtype"]
    return emit("Add", stopped, emit.constant(_poison(dtype), dtype))


_FORMS = (_constant_axes, _square_read_as_stored, _checked_indices, _poisoned_failure)
PORTABLE = replace(onnxruntime.PORTABLE, lowerings=_FORMS + onnxruntime.PORTABLE.lowerings)
