"""Lowerings that replace a primitive's own where onnxruntime's kernel would answer differently.

A mend gets the primitive's own lowering and its operands, and gives None where none is needed.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from irc import core, dims, dtypes
from irc.core import Array
from irc.core.control import FAIL
from irc.core.primitive import Primitive
from irc.core.primitives.pooling import MAX_POOL
from irc.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64
from irc.onnx.export.control import if_finite
from irc.onnx.export.nodes import Wire
from irc.onnx.export.onnxruntime import float64
from irc.onnx.export.onnxruntime.kernels import KERNELS, UINT8

Mend = Callable[..., Wire | None]
_MENDS: dict[str, list[Mend]] = defaultdict(list)


def mend(names: str, kinds: str = "biuf") -> Callable[[Mend], Mend]:
    """Register a mend of the named primitives, for a first operand of the given kinds."""

    def register(function: Mend) -> Mend:
        for name in names.split():
            _MENDS[name].append(
                lambda emit, primitive, x, *others, **params: (
                    function(emit, primitive, x, *others, **params)
                    if dtypes.kind(x.dtype) in kinds
                    else None
                )
            )
        return function

    return register


def mended(emit: Any, primitive: Primitive, inputs: list[Wire], params: dict[str, Any]) -> Any:
    for function in _MENDS.get(primitive.name, ()):
        result = function(emit, primitive, *inputs, **params)
        if result is not None:
            return result
    return None


@mend("Expm1 Log1p Atan2 FloorDiv FloorMod Sigmoid", "f")
def _one_rounding(emit: Any, primitive: Any, *xs: Wire) -> Wire | None:
    """A formula of several steps runs in float32, and is rounded to float16 at its end."""
    if xs[0].dtype != FLOAT16:
        return None
    return emit.cast(emit.compose(primitive, *(emit.cast(x, FLOAT32) for x in xs)), FLOAT16)


@mend(" ".join(float64.FUNCTIONS), "f")
def _full_precision(emit: Any, primitive: Any, x: Wire) -> Wire | None:
    if x.dtype != FLOAT64 and primitive.name != "Erfc":
        return None
    return emit.cast(
        emit.compose(float64.FUNCTIONS[primitive.name], emit.cast(x, FLOAT64)), x.dtype
    )


@mend("Sigmoid")
def _sigmoid(emit: Any, primitive: Any, x: Wire) -> Wire:
    """The kernel's error is absolute, so its left tail is noise, and 0 from -18 on."""
    return emit.compose(lambda x: 1 / (1 + core.exp(-x)), x)


@mend("CoreBroadcast")
def _empty_broadcast(emit: Any, primitive: Any, x: Wire, *, shape: dims.Shape) -> Wire | None:
    """The optimizer takes an Expand from size 1 to size 0 for one that changes nothing."""
    if not any(dims.same(size, 0) for size in shape):
        return None
    return emit("Reshape", emit.constant(np.zeros(0), x.dtype), emit.int64(shape), allowzero=1)


def _may_hold(x: Wire, test: Callable[[Any], Any]) -> bool:
    return x.value is None or bool(test(x.value).any())


@mend("TruncateDiv", "i")
def _integer_quotient(emit: Any, primitive: Any, x: Wire, y: Wire) -> Wire | None:
    """The lowest integer divided by -1 kills the process."""
    if not _may_hold(y, lambda y: y == -1):
        return None
    negates, one = emit("Equal", y, emit.constant(-1, y.dtype)), emit.constant(1, y.dtype)
    return emit(
        "Mul", emit("Div", x, emit("Where", negates, one, y)), emit("Where", negates, y, one)
    )


@mend("Mod", "iu")
def _integer_remainder(emit: Any, primitive: Any, x: Wire, y: Wire) -> Wire:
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


@mend("Pow", "iu")
def _integer_power(emit: Any, primitive: Any, x: Wire, y: Wire) -> Wire:
    """The kernel goes through float64."""
    return emit.compose(_by_squaring, x, y)


def product_by_loop(z: Array, *, axes: tuple[int, ...]) -> Array:
    rest = [n for k, n in enumerate(z.shape) if k not in axes]
    count = math.prod(z.shape[k] for k in axes)
    rows = core.reshape(core.moveaxis(z, axes, range(len(axes))), (count, *rest))
    (total,), _ = core.scan(
        lambda c, row: ([c[0] * row[0]], []), [core.ones(rest, z.dtype)], [rows]
    )
    return core.expand_dims(total, axes)


@mend("CoreProd", "iu")
def _integer_product(emit: Any, primitive: Any, x: Wire, *, axes: tuple[int, ...]) -> Wire:
    """The kernel goes through float64."""
    return emit.compose(functools.partial(product_by_loop, axes=axes), x)


@mend("CoreSum", "iu")
def _integer_sum(emit: Any, primitive: Any, x: Wire, *, axes: tuple[int, ...]) -> Wire:
    """The kernel goes through float64, and saturates. CumSum does neither."""

    def total(x: Array) -> Array:
        for axis in axes:
            padded = core.pad(x, core.replace_at([(0, 0)] * x.ndim, axis, (1, 0)))
            x = core.slice_axis(core.cumsum(padded, axis), axis, x.shape[axis], 1)
        return x

    return emit.compose(total, x)


@mend("CoreMax CoreMin", "iu")
def _empty_extreme(emit: Any, primitive: Any, x: Wire, *, axes: tuple[int, ...]) -> Wire | None:
    """A widened reduction over nothing gives the bound of the wider dtype."""
    same_bounds = x.dtype in KERNELS["ReduceMax"] or x.dtype.itemsize == 8
    if same_bounds or all(dims.differ(x.shape[k], 0) for k in axes):
        return None
    wide = emit.compose(lambda x: primitive(core.cast(x, INT64), axes=axes), x)
    bounds = emit.int64(dtypes.lowest(x.dtype)), emit.int64(dtypes.highest(x.dtype))
    return emit.cast(emit("Clip", wide, *bounds), x.dtype)


def _nan_flags(emit: Any, x: Wire) -> Wire:
    return emit.cast(emit("IsNaN", x), UINT8)


def _nan_where(emit: Any, flags: Wire, x: Wire) -> Wire:
    return emit("Where", emit.cast(flags, BOOL), emit.constant(np.nan, x.dtype), x)


@mend("CoreMax CoreMin", "f")
def _extreme_of_nan(emit: Any, primitive: Any, x: Wire, *, axes: tuple[int, ...]) -> Wire:
    """The kernel passes over a NaN, or not, by its position."""
    found = emit("ReduceMax", _nan_flags(emit, x), emit.int64(axes), keepdims=1)
    return _nan_where(emit, found, primitive.lower(emit, x, axes=axes))


@mend("CoreArgMax CoreArgMin", "f")
def _position_of_nan(emit: Any, primitive: Any, x: Wire, *, axis: int) -> Wire:
    """The first NaN is the extreme."""
    flags = _nan_flags(emit, x)
    found = emit.cast(emit("ReduceMax", flags, emit.int64([axis]), keepdims=1), BOOL)
    first = emit("ArgMax", flags, axis=axis, keepdims=1)
    return emit("Where", found, first, primitive.lower(emit, x, axis=axis))


@mend("CoreScatter", "f")
def _scatter_of_nan(
    emit: Any, primitive: Any, x: Wire, indices: Wire, updates: Wire, *, axis: int, mode: str
) -> Wire | None:
    if mode == "add":
        return None
    flags = _nan_flags(emit, x), indices, _nan_flags(emit, updates)
    found = primitive.lower(emit, *flags, axis=axis, mode="max")
    return _nan_where(emit, found, primitive.lower(emit, x, indices, updates, axis=axis, mode=mode))


@mend("CoreMaxPool CoreMaxPoolPositions", "f")
def _pool_of_nan(emit: Any, primitive: Any, x: Wire, **geometry: Any) -> Wire:
    """The kernel passes over a NaN, and takes a window of -inf for the lowest finite number."""
    usual = primitive.lower(emit, x, **geometry)
    lower_pool: Any = MAX_POOL.lower

    def general() -> Wire:
        def anywhere(test: Wire) -> tuple[Wire, Wire]:
            flags = emit.typed(emit.cast(test, FLOAT32), x.shape)
            return flags, emit.cast(lower_pool(emit, flags, **geometry), BOOL)

        flags, found = anywhere(emit("IsNaN", x))
        if primitive is not MAX_POOL:
            return emit("Where", found, primitive.lower(emit, flags, **geometry), usual)
        bottom = emit.constant(-np.inf, x.dtype)
        _, has_number = anywhere(emit("Greater", x, bottom))
        return _nan_where(emit, found, emit("Where", has_number, usual, bottom))

    return if_finite(emit, x, primitive.infer(x, **geometry).shape, lambda: usual, general)


def _is_scalar(x: Wire) -> bool:
    return not x.shape or dims.same_shape(x.shape, (1,))


@mend("Mul RealDiv", "f")
def _unfused_scale(emit: Any, primitive: Any, x: Wire, y: Wire) -> Wire | None:
    """A scalar factor beside a MatMul is fused into it as a float32; a 1x1 matrix is left alone."""
    if x.dtype != FLOAT64 or max(len(x.shape), len(y.shape)) < 2:
        return None
    # Any value of one element may turn out to be a constant when the runtime folds the graph.
    operands = [
        emit.compose(lambda a: core.reshape(a, (1, 1)), a) if _is_scalar(a) else a for a in (x, y)
    ]
    return primitive.lower(emit, *operands)
