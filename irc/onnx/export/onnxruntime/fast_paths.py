"""Lowerings that give the same results as a primitive's own, faster, for some shapes."""

import math
from typing import Any

import numpy as np

from irc import core, dims
from irc.core import Array
from irc.core.primitive import Primitive
from irc.core.primitives import convolution
from irc.core.primitives.convolution import CONV_INPUT, CONV_WEIGHT
from irc.core.primitives.elementwise import ADD, SELECT
from irc.core.primitives.reductions import MATMUL, SUM
from irc.core.primitives.shapes import RESHAPE
from irc.core.primitives.windows import Window
from irc.dims import Shape, Size
from irc.dtypes import FLOAT32, FLOAT64, INT64
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.nodes import Node, Wire
from irc.onnx.export.onnxruntime.fourier import short_transform
from irc.onnx.export.onnxruntime.guards import if_finite
from irc.onnx.export.target import replaces

_FAST = (FLOAT32, FLOAT64)
_UNKNOWN_SIZE = 16  # what a size counts as when choosing by the number of elements
_WIDE = 384  # columns
_FEW_CHANNELS = 8
_LARGE = 4096  # elements, from which an If costs less than it can save


def _elements(shape: Shape) -> int:
    return math.prod(size if isinstance(size, int) else _UNKNOWN_SIZE for size in shape)


def _is_wide(a: Wire, b: Wire) -> bool:
    """Gemm transposes `a` again for each panel of `b`; with many panels, one copy is faster."""
    return dims.is_static(a.shape + b.shape) and b.shape[1] >= max(_WIDE, a.shape[0])


def _copied_transpose(emit: OnnxEmitter, x: Wire, shape: Shape) -> Wire:
    """In three axes, since the runtime would fold a transpose in two back into the Gemm."""
    stacked = emit("Reshape", x, emit.int64((1, *shape[::-1])), allowzero=1)
    swapped = emit("Transpose", stacked, perm=(0, 2, 1))
    return emit("Reshape", swapped, emit.int64(shape), allowzero=1)


@replaces(MATMUL, kinds="f")
def _gemm(emit: OnnxEmitter, primitive: Primitive, a: Wire, b: Wire) -> Wire | None:
    """Gemm reads a transposed matrix as it lies."""
    if len(a.shape) != 2 or len(b.shape) != 2:
        return None
    operands, flags = [], {}
    for flag, x in (("transA", a), ("transB", b)):
        maker = emit.makers.get(x.key)
        if maker and maker.op_type == "Transpose":
            if flag == "transA" and _is_wide(a, b):
                x = _copied_transpose(emit, maker.inputs[0], a.shape)
            else:
                x, flags[flag] = maker.inputs[0], 1
        operands.append(x)
    return emit("Gemm", *operands, **flags)


def _is_zero(x: Wire) -> bool:
    return x.value is not None and x.value.size == 1 and x.value.item() == 0


@replaces(SELECT, kinds="b")
def _mask_by_product(
    emit: OnnxEmitter, primitive: Primitive, test: Wire, x: Wire, y: Wire
) -> Wire | None:
    """Where is ten times slower than Mul. A product with the mask is the same if all is finite,
    which a sum shows; if not, Where runs after all."""
    kept = x if _is_zero(y) else y if _is_zero(x) else None
    if kept is None or kept.dtype not in _FAST or kept.value is not None:
        return None
    shape = dims.broadcast_shapes(test.shape, x.shape, y.shape)
    if _elements(shape) < _LARGE or len(shape) > max(len(test.shape), len(kept.shape)):
        return None

    def product() -> Wire:
        return emit("Mul", kept, emit.cast(test if kept is x else emit("Not", test), kept.dtype))

    return if_finite(emit, kept, shape, product, lambda: emit("Where", test, x, y))


@replaces(SELECT, kinds="b")
def _rare_choice(
    emit: OnnxEmitter, primitive: Primitive, test: Wire, x: Wire, y: Wire
) -> Wire | None:
    """A test for an infinity or a NaN is false everywhere in a finite array."""
    maker = _sole_maker(emit, test, "Equal", "IsNaN", "IsInf")
    shape = dims.broadcast_shapes(test.shape, x.shape, y.shape)
    if not maker or _elements(test.shape) < _LARGE or not dims.same_shape(shape, y.shape):
        return None
    tested, *others = maker.inputs
    assert tested is not None
    if tested.dtype not in _FAST or not all(map(_is_infinite, others)):
        return None

    def exact() -> Wire:  # the name keeps the test inside the branch
        return emit("Where", emit(maker.op_type, *maker.inputs, name="rare"), x, y)

    return if_finite(emit, tested, shape, lambda: y, exact)


def _is_infinite(x: Wire | None) -> bool:
    return x is not None and x.value is not None and bool(np.isinf(x.value).all())


def _sole_maker(emit: OnnxEmitter, x: Wire, *op_types: str) -> Node | None:
    """The node that makes a wire which only the equation at hand reads."""
    maker = emit.makers.get(x.key)
    return maker if maker and maker.op_type in op_types and emit.readers[x.key] == 1 else None


@replaces(ADD, kinds="f")
def _bias(emit: OnnxEmitter, primitive: Primitive, x: Wire, y: Wire) -> Wire | None:
    """Gemm and Conv add a third operand at no cost."""
    for result, bias in ((x, y), (y, x)):
        maker = _sole_maker(emit, result, "Gemm", "Conv")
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


@replaces(RESHAPE)
def _dropped_axes(emit: OnnxEmitter, primitive: Primitive, x: Wire, *, shape: Shape) -> Wire | None:
    """A sum can leave out its axes itself."""
    maker = _sole_maker(emit, x, "ReduceSum")
    if not maker or maker.attributes != {"keepdims": 1} or (axes := maker.inputs[-1]) is None:
        return None
    if axes.value is None:
        return None
    summed = set(axes.value.tolist())
    ones = {k for k, size in enumerate(x.shape) if dims.same(size, 1)}
    for dropped in (summed, summed | ones):
        if dims.same_shape(shape, [n for k, n in enumerate(x.shape) if k not in dropped]):
            some_axes = [emit.int64(sorted(dropped))] if shape else []
            return emit("ReduceSum", maker.inputs[0], *some_axes, keepdims=0)
    return None


@replaces(SUM, kinds="f")
def _leading_sum(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, *, axes: tuple[int, ...]
) -> Wire | None:
    """A product with ones adds up rows faster than ReduceSum does."""
    if x.dtype != FLOAT32 or axes != tuple(range(len(axes))) or not dims.is_static(x.shape):
        return None
    rows, rest = math.prod(x.shape[: len(axes)]), x.shape[len(axes) :]
    if not rows or math.prod(rest) < 2:
        return None
    ones = emit.constant(np.broadcast_to(np.float32(1), rows), FLOAT32)
    total = emit("MatMul", ones, _reshaped(emit, x, (rows, math.prod(rest))))
    return _reshaped(emit, emit.typed(total, (math.prod(rest),)), (1,) * len(axes) + rest)


def _reshaped(emit: OnnxEmitter, x: Wire, shape: Shape) -> Wire:
    maker = emit.makers.get(x.key)
    if maker and maker.op_type == "Reshape" and maker.inputs[0].shape is not None:
        x = maker.inputs[0]
    if dims.same_shape(x.shape, shape):
        return x
    return emit("Reshape", x, emit.int64(shape), allowzero=1)


@replaces(RESHAPE)
def _one_reshape(emit: OnnxEmitter, primitive: Primitive, x: Wire, *, shape: Shape) -> Wire:
    """Another lowering may have ended with a Reshape of its own."""
    return _reshaped(emit, x, shape)


@replaces(SELECT, kinds="b")
def _mask_of_integers(
    emit: OnnxEmitter, primitive: Primitive, test: Wire, x: Wire, y: Wire
) -> Wire | None:
    kept, zero = (x, y) if _is_zero(y) else (y, x)
    if x.dtype != INT64 or not _is_zero(zero) or zero.shape:
        return None
    return emit("Mul", kept, emit.cast(test if kept is x else emit("Not", test), INT64))


@replaces(core.floor_mod.primitive, kinds="i")
def _remainder_by_constant(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, y: Wire
) -> Wire | None:
    """Without `fmod`, the kernel stays in integers. Only the divisors 0 and -1 can trap it."""
    if x.dtype != INT64 or y.value is None or not (y.value > 0).all():
        return None
    return emit("Mod", x, y)


def _weight_by_tap(x: Array, dy: Array, sliding: Window) -> Array:
    """With the channels last, a tap's slice is a matrix of long contiguous runs."""
    pixels = dy.shape[0] * math.prod(dy.shape[2:])
    (images, channels, *sizes), (*leading, last) = x.shape, sliding.pads
    # Padding whole lines of pixels is faster than padding each plane.
    lines = core.reshape(core.moveaxis(x, 1, -1), (images, *sizes[:-1], sizes[-1] * channels))
    lines = core.pad(lines, [(0, 0), *leading, [width * channels for width in last]])
    padded = core.reshape(lines, (images, *sliding.padded(x.shape[2:]), channels))
    rows = core.reshape(
        core.swapaxes(dy, 0, 1), (dy.shape[1], pixels)
    )  # faster than a transposing Gemm
    shape, steps = (images, *dy.shape[2:], channels), (1, *sliding.strides, 1)
    taps = (core.window(padded, (0, *tap, 0), shape, steps) for tap in sliding.taps())
    return core.stack(
        [core.matmul(rows, core.reshape(tap, (pixels, x.shape[1]))) for tap in taps], -1
    )


@replaces(CONV_WEIGHT)
def _weight_gradient(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, dy: Wire, *, groups: Size, **geometry: Any
) -> Wire | None:
    sliding = Window(**geometry)
    shape = (dy.shape[1], x.shape[1], *sliding.kernel)
    if not dims.is_static(shape) or not dims.same(groups, 1) or shape[1] < _FEW_CHANNELS:
        return None
    if math.prod(sliding.kernel) > convolution.MOST_UNROLLED_TAPS:
        return None
    return emit.compose(lambda x, dy: core.reshape(_weight_by_tap(x, dy, sliding), shape), x, dy)


def _input_by_flipping(dy: Array, w: Array, sliding: Window) -> Array:
    pads = [(n - 1 - a, n - 1 - b) for n, (a, b) in zip(sliding.spans, sliding.pads, strict=True)]
    flipped = core.flip(w, range(2, w.ndim))
    return core.conv(dy, flipped, pads=pads, dilations=sliding.dilations, groups=w.shape[0])


@replaces(CONV_INPUT, kinds="f")
def _depthwise_input_gradient(
    emit: OnnxEmitter,
    primitive: Primitive,
    dy: Wire,
    w: Wire,
    *,
    sizes: Shape,
    groups: Size,
    **geometry: Any,
) -> Wire | None:
    """Conv with the kernel flipped is faster than ConvTranspose."""
    sliding = Window(w.shape[2:], **geometry)
    is_depthwise = dims.same_shape(w.shape[:2], (groups, 1)) and set(sliding.strides) == {1}
    if not is_depthwise or not convolution.is_native(dy, w, groups):
        return None
    return emit.compose(lambda dy, w: _input_by_flipping(dy, w, sliding), dy, w)


FAST_PATHS = (
    short_transform,
    _gemm,
    _mask_by_product,
    _rare_choice,
    _bias,
    _dropped_axes,
    _leading_sum,
    _one_reshape,
    _mask_of_integers,
    _remainder_by_constant,
    _weight_gradient,
    _depthwise_input_gradient,
)
