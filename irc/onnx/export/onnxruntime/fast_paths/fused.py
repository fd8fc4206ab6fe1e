"""Several passes over an array in one node, and one slow node as a few fast ones."""

import math

import numpy as np

from irc import core, dims
from irc.core.primitive import Primitive
from irc.core.primitives.elementwise import ADD, MUL, SUB
from irc.core.primitives.fused import LOG_SOFTMAX, SOFTMAX
from irc.dims import Shape, Size
from irc.dtypes import FLOAT32
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.nodes import Wire
from irc.onnx.export.onnxruntime.fast_paths.wires import LARGE, reshaped, sole_maker
from irc.onnx.export.target import replaces
from irc.transforms.optimize.estimates import elements

_SHORT_ROW = 32  # elements


def _varying_axes(v: Wire, shape: Shape) -> list[int] | None:
    """The axes along which v varies, or None if it does not simply broadcast to the shape."""
    if len(v.shape) > len(shape):
        return None
    axes = [k for k, n in enumerate(v.shape, len(shape) - len(v.shape)) if not dims.same(n, 1)]
    fits = all(dims.same(v.shape[k - len(shape)], shape[k]) for k in axes)
    return axes if fits else None


def _filled(emit: OnnxEmitter, size: Size, value: float) -> Wire:
    if isinstance(size, int):
        return emit.constant(np.full(size, value), FLOAT32)
    return emit("ConstantOfShape", emit.int64([size]), value=np.full(1, value, FLOAT32))


def _affine(emit: OnnxEmitter, x: Wire, scale: Wire, shift: Wire) -> Wire | None:
    axes = _varying_axes(scale, x.shape)
    if axes is None or axes != _varying_axes(shift, x.shape):
        return None
    first, last = (axes[0], axes[-1] + 1) if axes else (0, 0)
    outer, channels, inner = map(math.prod, (x.shape[:first], x.shape[first:last], x.shape[last:]))
    if not dims.same(channels, math.prod(scale.shape)):
        return None
    if dims.same(outer, 1) and dims.same(inner, 1):
        return None
    planes = reshaped(
        emit, x, (outer, channels) if dims.same(inner, 1) else (outer, channels, inner)
    )
    vectors = [reshaped(emit, v, (channels,)) for v in (scale, shift)]
    statistics = [_filled(emit, channels, value) for value in (0, 1)]
    y = emit("BatchNormalization", planes, *vectors, *statistics, epsilon=0.0)
    return emit("Reshape", y, emit.int64(x.shape), allowzero=1)


@replaces(ADD, kinds="f")
def scale_and_shift(emit: OnnxEmitter, primitive: Primitive, a: Wire, b: Wire) -> Wire | None:
    """x * scale + shift, by channel or for all, is BatchNormalization of mean 0 and variance 1."""
    for product, shift in ((a, b), (b, a)):
        maker = sole_maker(emit, product, "Mul")
        if not maker or product.dtype != FLOAT32 or elements(product.shape) < LARGE:
            continue
        for x, scale in (maker.inputs, maker.inputs[::-1]):
            assert x is not None and scale is not None
            if x.shape is None or scale.shape is None:
                continue
            if dims.same_shape(x.shape, product.shape) and (y := _affine(emit, x, scale, shift)):
                return y
    return None


@replaces(ADD, SUB, kinds="f")
def by_short_rows(emit: OnnxEmitter, primitive: Primitive, x: Wire, row: Wire) -> Wire | None:
    """Broadcasting starts anew for each row, which takes longer than the work on a short one."""
    if x.dtype != FLOAT32 or not x.shape or not isinstance(x.shape[-1], int):
        return None
    if x.shape[-1] > _SHORT_ROW or elements(x.shape) < LARGE:
        return None
    if _varying_axes(row, x.shape) != [len(x.shape) - 1]:
        return None
    shift = emit.typed(emit("Neg", row), row.shape) if primitive is SUB else row
    return _affine(emit, x, emit.constant(np.ones(x.shape[-1]), FLOAT32), shift)


@replaces(MUL, kinds="f")
def times_sigmoid(emit: OnnxEmitter, primitive: Primitive, a: Wire, b: Wire) -> Wire | None:
    """A sigmoid is written as 1 / (1 + exp(-x)), and a product can take the place of that 1."""
    for factor, gate in ((a, b), (b, a)):
        maker = emit.makers[gate.key]
        if maker is None or maker.op_type != "Div" or elements(gate.shape) < LARGE:
            continue
        one, divisor = maker.inputs
        if one is None or divisor is None or one.value is None or one.shape or one.value != 1:
            continue
        total = emit.makers[divisor.key]
        terms = [emit.makers[x.key] for x in total.inputs if x] if total else []
        if total and total.op_type == "Add" and any(t and t.op_type == "Exp" for t in terms):
            return emit("Div", factor, divisor)
    return None


@replaces(core.minimum.primitive, kinds="f")
def clip(emit: OnnxEmitter, primitive: Primitive, raised: Wire, high: Wire) -> Wire | None:
    """minimum(maximum(x, low), high), for constant bounds, is one Clip."""
    maker = sole_maker(emit, raised, "Max")
    if not maker or high.shape or high.value is None:
        return None
    x, low = maker.inputs
    if low is None or low.shape != () or low.value is None:
        return None
    is_plain = np.isfinite([low.value, high.value]).all() and low.value <= high.value
    return emit("Clip", x, low, high) if is_plain else None


@replaces(SOFTMAX, LOG_SOFTMAX)
def softmax_across_rows(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, *, axis: int
) -> Wire | None:
    """On any axis but the last, the kernel transposes its operand and its result slowly."""
    if elements(x.shape[axis + 1 :]) < 16 or elements(x.shape) < LARGE:
        return None
    axes = emit.int64([axis])
    shifted = emit("Sub", x, emit("ReduceMax", x, axes, keepdims=1))  # a NaN spreads by the sum
    weights = emit("Exp", shifted)
    total = emit("ReduceSum", weights, axes, keepdims=1)
    if primitive is SOFTMAX:
        return emit("Div", weights, total)
    return emit("Sub", shifted, emit("Log", total))
