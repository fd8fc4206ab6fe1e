"""Products of matrices, and what they can do on the side."""

import math

import numpy as np

from irc import dims
from irc.core.primitive import Primitive
from irc.core.primitives.elementwise import ADD, MUL
from irc.core.primitives.reductions import MATMUL, SUM
from irc.dims import Shape
from irc.dtypes import FLOAT32
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.nodes import Wire
from irc.onnx.export.onnxruntime.fast_paths.wires import LARGE, reshaped, sole_maker
from irc.onnx.export.target import replaces
from irc.transforms.optimize.estimates import elements, estimate

_WIDE = 384  # columns
_LONG_ROW = 1024  # elements


def _is_wide(a: Wire, b: Wire) -> bool:
    """Gemm transposes `a` again for each panel of `b`; with many panels, one copy is faster."""
    return estimate(b.shape[1]) >= max(_WIDE, estimate(a.shape[0]))


def _copied_transpose(emit: OnnxEmitter, x: Wire, shape: Shape) -> Wire:
    """In three axes, since the runtime would fold a transpose in two back into the Gemm."""
    stacked = emit("Reshape", x, emit.int64((1, *shape[::-1])), allowzero=1)
    swapped = emit("Transpose", stacked, perm=(0, 2, 1))
    return emit("Reshape", swapped, emit.int64(shape), allowzero=1)


@replaces(MATMUL, kinds="f")
def gemm(emit: OnnxEmitter, primitive: Primitive, a: Wire, b: Wire) -> Wire | None:
    """Gemm reads a transposed matrix as it lies."""
    if len(a.shape) != 2 or len(b.shape) != 2:
        return None
    operands, flags = [], {}
    for flag, x in (("transA", a), ("transB", b)):
        maker = emit.makers[x.key]
        if maker and maker.op_type == "Transpose" and (stored := maker.inputs[0]):
            if flag == "transA" and _is_wide(a, b):
                x = _copied_transpose(emit, stored, a.shape)
            else:
                x, flags[flag] = stored, 1
        operands.append(x)
    return emit("Gemm", *operands, **flags)


@replaces(ADD, kinds="f")
def bias(emit: OnnxEmitter, primitive: Primitive, x: Wire, y: Wire) -> Wire | None:
    """Gemm and Conv add a third operand at no cost."""
    for result, bias in ((x, y), (y, x)):
        maker = sole_maker(emit, result, "Gemm", "Conv")
        if not maker or len(maker.inputs) > 2 or len(bias.shape) > len(result.shape):
            continue
        shape = (1,) * (len(result.shape) - len(bias.shape)) + bias.shape
        if maker.op_type == "Gemm":
            fits = all(
                dims.same(a, 1) or dims.same(a, b) for a, b in zip(shape, result.shape, strict=True)
            )
            if fits:
                return emit("Gemm", *maker.inputs, bias, **maker.attributes)
        elif dims.same_shape(shape, (1, result.shape[1], *[1] * (len(shape) - 2))):
            vector = emit("Reshape", bias, emit.int64([-1]))
            return emit("Conv", *maker.inputs, vector, **maker.attributes)
    return None


@replaces(MUL, kinds="f")
def scaled_product(emit: OnnxEmitter, primitive: Primitive, x: Wire, y: Wire) -> Wire | None:
    """Gemm multiplies by a constant at no cost, if it is a float32."""
    for result, factor in ((x, y), (y, x)):
        maker = sole_maker(emit, result, "Gemm")
        if not maker or len(maker.inputs) > 2 or "alpha" in maker.attributes:
            continue
        alpha = factor.value
        if alpha is not None and not factor.shape and x.dtype == FLOAT32 and 0 < abs(alpha) <= 1:
            return emit("Gemm", *maker.inputs, **maker.attributes, alpha=float(alpha))
    return None


@replaces(SUM, kinds="f")
def leading_sum(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, *, axes: tuple[int, ...]
) -> Wire | None:
    """A product with ones adds up rows faster than ReduceSum does."""
    if x.dtype != FLOAT32 or axes != tuple(range(len(axes))) or not dims.is_static(x.shape):
        return None
    rows, rest = math.prod(x.shape[: len(axes)]), x.shape[len(axes) :]
    if not rows or math.prod(rest) < 2:
        return None
    ones = emit.constant(np.broadcast_to(np.float32(1), rows), FLOAT32)
    total = emit("MatMul", ones, reshaped(emit, x, (rows, math.prod(rest))))
    return reshaped(emit, emit.typed(total, (math.prod(rest),)), (1,) * len(axes) + rest)


@replaces(SUM, kinds="f")
def row_products(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, *, axes: tuple[int, ...]
) -> Wire | None:
    """sum(a * b) along long rows is a stack of dot products, which never writes a * b."""
    maker = sole_maker(emit, x, "Mul")
    if not maker or x.dtype != FLOAT32 or elements(x.shape) < LARGE:
        return None
    factors = [a for a in maker.inputs if a and a.shape and dims.same_shape(a.shape, x.shape)]
    start = max((k + 1 for k in range(len(x.shape)) if k not in axes), default=0)
    if len(factors) != 2 or elements(x.shape[start:]) < _LONG_ROW:
        return None
    rows = (math.prod(x.shape[:start]), 1, math.prod(x.shape[start:]))
    a, b = (reshaped(emit, factor, rows) for factor in factors)
    products = emit("MatMul", a, emit("Transpose", b, perm=(0, 2, 1)))
    shape = x.shape[:start] + (1,) * (len(x.shape) - start)
    total = emit("Reshape", products, emit.int64(shape), allowzero=1)
    if rest := [axis for axis in axes if axis < start]:
        return emit("ReduceSum", total, emit.int64(rest), keepdims=1)
    return total
