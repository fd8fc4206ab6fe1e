"""Lowerings that replace a primitive's own where onnxruntime's kernel is missing or differs."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from irc import core, dims, dtypes
from irc.core import Array
from irc.core.control import FAIL
from irc.core.primitive import Primitive
from irc.core.primitives import convolution, linalg, pooling
from irc.core.primitives.convolution import CONV, CONV_INPUT
from irc.core.primitives.cumprod import product_by_loop
from irc.core.primitives.elementwise import DIV, MUL, POW
from irc.core.primitives.indexing import SCATTER
from irc.core.primitives.pooling import MAX_POOL, MAX_POOL_POSITIONS, SUM_POOL
from irc.core.primitives.reductions import ARGMAX, ARGMIN, MAX, MIN, PROD, SUM
from irc.core.primitives.shapes import BROADCAST
from irc.core.primitives.windows import Window
from irc.dtypes import BOOL, FLOAT32, FLOAT64, INT64
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.nodes import Wire
from irc.onnx.export.onnxruntime import float64
from irc.onnx.export.onnxruntime.guards import if_finite, if_rarely
from irc.onnx.export.onnxruntime.kernels import KERNELS, UINT8
from irc.onnx.export.target import replaces
from irc.transforms.optimize.estimates import elements

_WORTH_A_BRANCH = 2**15  # elements


@replaces(
    core.expm1.primitive,
    core.log1p.primitive,
    core.atan2.primitive,
    core.floor_divide.primitive,
    core.floor_mod.primitive,
    core.sigmoid.primitive,
    kinds="f",
)
def _one_rounding(emit: OnnxEmitter, primitive: Primitive, *xs: Wire) -> Wire | None:
    """A formula of several steps runs in float32, and is rounded to half precision at its end."""
    if not dtypes.is_half(xs[0].dtype):
        return None
    return emit.cast(emit.compose(primitive, *(emit.cast(x, FLOAT32) for x in xs)), xs[0].dtype)


@replaces(*float64.FUNCTIONS, kinds="f")
def _full_precision(emit: OnnxEmitter, primitive: Primitive, x: Wire) -> Wire | None:
    return emit.compose(float64.FUNCTIONS[primitive], x) if x.dtype == FLOAT64 else None


@replaces(CONV, CONV_INPUT, kinds="f")
def _float64_convolution(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, w: Wire, *, groups: dims.Size, **geometry: Any
) -> Wire | None:
    if x.dtype != FLOAT64:
        return None
    sizes = geometry.pop("sizes", None)
    sliding = Window(w.shape[2:], **geometry)
    if primitive is CONV:
        return emit.compose(lambda x, w: convolution.conv_composed(x, w, sliding, groups), x, w)
    return emit.compose(lambda x, w: convolution.input_composed(x, w, sliding, groups, sizes), x, w)


@replaces(SUM_POOL, kinds="f")
def _float64_pool(emit: OnnxEmitter, primitive: Primitive, x: Wire, **geometry: Any) -> Wire | None:
    if x.dtype != FLOAT64:
        return None
    return emit.compose(lambda x: pooling.sum_composed(x, **geometry), x)


@replaces(linalg.DETERMINANT, kinds="f")
def _float64_determinant(emit: OnnxEmitter, primitive: Primitive, x: Wire) -> Wire | None:
    return emit.compose(linalg.determinant_by_elimination, x) if x.dtype == FLOAT64 else None


@replaces(core.sigmoid.primitive)
def _sigmoid(emit: OnnxEmitter, primitive: Primitive, x: Wire) -> Wire:
    """The kernel's error is absolute, so its left tail is noise, and 0 from -18 on."""
    return emit.compose(lambda x: 1 / (1 + core.exp(-x)), x)


@replaces(BROADCAST)
def _empty_broadcast(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, *, shape: dims.Shape
) -> Wire | None:
    """The optimizer takes an Expand from size 1 to size 0 for one that changes nothing."""
    if not any(dims.same(size, 0) for size in shape):
        return None
    return emit("Reshape", emit.constant(np.zeros(0), x.dtype), emit.int64(shape), allowzero=1)


def _may_hold(x: Wire, test: Callable[[Any], Any]) -> bool:
    return x.value is None or bool(test(x.value).any())


@replaces(core.trunc_divide.primitive, kinds="i")
def _integer_quotient(emit: OnnxEmitter, primitive: Primitive, x: Wire, y: Wire) -> Wire | None:
    """The lowest integer divided by -1 kills the process."""
    if not _may_hold(y, lambda y: y == -1):
        return None
    negates, one = emit("Equal", y, emit.constant(-1, y.dtype)), emit.constant(1, y.dtype)
    return emit(
        "Mul", emit("Div", x, emit("Where", negates, one, y)), emit("Where", negates, y, one)
    )


@replaces(core.fmod.primitive, kinds="iu")
def _integer_remainder(emit: OnnxEmitter, primitive: Primitive, x: Wire, y: Wire) -> Wire:
    """The kernel goes through float64."""
    return emit.compose(lambda x, y: x - core.trunc_divide(x, y) * y, x, y)


def _by_squaring(x: Array, y: Array) -> Array:
    if y.value is not None and y.value.size == 1 and (rest := y.value.item()) >= 0:
        total = core.ones(dims.broadcast_shapes(x.shape, y.shape), x.dtype)
        while rest:
            total, x, rest = total * x if rest % 2 else total, x * x, rest // 2
        return total

    def step(carry: Any) -> Any:
        total, base, rest = carry
        total = core.where((rest & 1) == 1, total * base, total)
        rest = core.trunc_divide(rest, 2)
        return (rest > 0).any(), [total, base * base, rest], []

    def fail() -> list[Array]:
        message = "integer division by zero"
        return [FAIL(undefined, message=message, dtype=x.dtype, shape=())]

    undefined = ((x == 0) & (y < 0)).any()
    (one,) = core.cond(undefined, fail, lambda: [core.ones((), x.dtype)])
    start = core.where((y < 0) & (abs(x) != 1), 0, one)
    return core.while_loop(step, True, [start, x, core.where(y < 0, y & 1, y)])[0][0]


@replaces(POW, kinds="iu")
def _integer_power(emit: OnnxEmitter, primitive: Primitive, x: Wire, y: Wire) -> Wire:
    """The kernel goes through float64."""
    return emit.compose(_by_squaring, x, y)


@replaces(PROD, kinds="iu")
def _integer_product(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, *, axes: tuple[int, ...]
) -> Wire:
    """The kernel goes through float64."""
    return emit.compose(functools.partial(product_by_loop, axes=axes), x)


@replaces(SUM, kinds="iu")
def _integer_sum(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, *, axes: tuple[int, ...]
) -> Wire:
    """The kernel goes through float64, and saturates. CumSum does neither."""

    def total(x: Array) -> Array:
        for axis in axes:
            padded = core.pad(x, core.replace_at([(0, 0)] * x.ndim, axis, (1, 0)))
            x = core.slice_axis(core.cumsum(padded, axis), axis, x.shape[axis], 1)
        return x

    return emit.compose(total, x)


@replaces(MAX, MIN, kinds="iu")
def _empty_extreme(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, *, axes: tuple[int, ...]
) -> Wire | None:
    """A widened reduction over nothing gives the bound of the wider dtype."""
    same_bounds = x.dtype in KERNELS["ReduceMax"] or x.dtype.itemsize == 8
    if same_bounds or all(dims.differ(x.shape[k], 0) for k in axes):
        return None
    wide = emit.compose(lambda x: primitive(core.cast(x, INT64), axes=axes), x)
    bounds = emit.int64(dtypes.lowest(x.dtype)), emit.int64(dtypes.highest(x.dtype))
    return emit.cast(emit("Clip", wide, *bounds), x.dtype)


def _nan_flags(emit: OnnxEmitter, x: Wire) -> Wire:
    return emit.cast(emit("IsNaN", x), UINT8)


def _nan_where(emit: OnnxEmitter, flags: Wire, x: Wire) -> Wire:
    return emit("Where", emit.cast(flags, BOOL), emit.constant(np.nan, x.dtype), x)


@replaces(MAX, MIN, kinds="f")
def _extreme_of_nan(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, *, axes: tuple[int, ...]
) -> Wire:
    """The kernel passes over a NaN, or not, by its position."""

    def usual() -> Wire:
        return emit.standard(primitive, x, axes=axes)

    def general() -> Wire:
        found = emit("ReduceMax", _nan_flags(emit, x), emit.int64(axes), keepdims=1)
        return _nan_where(emit, found, usual())

    if elements(x.shape) < _WORTH_A_BRANCH:
        return general()
    has_nan = emit("IsNaN", emit("ReduceSum", x, keepdims=0))
    return if_rarely(emit, has_nan, primitive.infer(x, axes=axes).shape, usual, general)


@replaces(ARGMAX, ARGMIN, kinds="f")
def _position_of_nan(emit: OnnxEmitter, primitive: Primitive, x: Wire, *, axis: int) -> Wire:
    """The first NaN is the extreme."""
    flags = _nan_flags(emit, x)
    found = emit.cast(emit("ReduceMax", flags, emit.int64([axis]), keepdims=1), BOOL)
    first = emit("ArgMax", flags, axis=axis, keepdims=1)
    return emit("Where", found, first, emit.standard(primitive, x, axis=axis))


@replaces(SCATTER, kinds="f")
def _scatter_of_nan(
    emit: OnnxEmitter,
    primitive: Primitive,
    x: Wire,
    indices: Wire,
    updates: Wire,
    *,
    axis: int,
    mode: str,
) -> Wire | None:
    if mode == "add":
        return None
    flags = _nan_flags(emit, x), indices, _nan_flags(emit, updates)
    found = emit.standard(primitive, *flags, axis=axis, mode="max")
    return _nan_where(
        emit, found, emit.standard(primitive, x, indices, updates, axis=axis, mode=mode)
    )


@replaces(MAX_POOL, MAX_POOL_POSITIONS, kinds="f")
def _pool_of_nan(emit: OnnxEmitter, primitive: Primitive, x: Wire, **geometry: Any) -> Wire:
    """The kernel passes over a NaN, and takes a window of -inf for the lowest finite number."""
    usual = emit.standard(primitive, x, **geometry)
    if primitive is MAX_POOL_POSITIONS:  # for such a window, it can point before the plane
        first = emit.compose(lambda x: pooling.first_positions(x, **geometry), x)
        usual = emit("Max", usual, first)

    def general() -> Wire:
        def anywhere(test: Wire) -> tuple[Wire, Wire]:
            flags = emit.typed(emit.cast(test, FLOAT32), x.shape)
            return flags, emit.cast(emit.standard(MAX_POOL, flags, **geometry), BOOL)

        flags, found = anywhere(emit("IsNaN", x))
        if primitive is not MAX_POOL:
            return emit("Where", found, emit.standard(primitive, flags, **geometry), usual)
        bottom = emit.constant(-np.inf, x.dtype)
        _, has_number = anywhere(emit("Greater", x, bottom))
        return _nan_where(emit, found, emit("Where", has_number, usual, bottom))

    return if_finite(emit, x, primitive.infer(x, **geometry).shape, lambda: usual, general)


def _is_scalar(x: Wire) -> bool:
    return not x.shape or dims.same_shape(x.shape, (1,))


@replaces(MUL, DIV, kinds="f")
def _unfused_scale(emit: OnnxEmitter, primitive: Primitive, x: Wire, y: Wire) -> Wire | None:
    """A scalar factor beside a MatMul is fused into it as a float32; a 1x1 matrix is left alone."""
    if x.dtype != FLOAT64 or max(len(x.shape), len(y.shape)) < 2:
        return None
    # Any value of one element may turn out to be a constant when the runtime folds the graph.
    operands = [
        emit.compose(lambda a: core.reshape(a, (1, 1)), a) if _is_scalar(a) else a for a in (x, y)
    ]
    return emit.standard(primitive, *operands)


WORKAROUNDS = (
    _one_rounding,
    _full_precision,
    _float64_convolution,
    _float64_pool,
    _float64_determinant,
    _sigmoid,
    _empty_broadcast,
    _integer_quotient,
    _integer_remainder,
    _integer_power,
    _integer_product,
    _integer_sum,
    _empty_extreme,
    _extreme_of_nan,
    _position_of_nan,
    _scatter_of_nan,
    _pool_of_nan,
    _unfused_scale,
)
