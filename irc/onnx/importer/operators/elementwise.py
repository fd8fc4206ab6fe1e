"""Arithmetic, comparisons, logic and conversions."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from irc import core, dtypes
from irc.core import Array
from irc.core.primitives.convert import CAST
from irc.dtypes import DType
from irc.errors import FormatError
from irc.nn.norms import root
from irc.nn.quantization import straight_through
from irc.onnx.importer.registry import choose, onnx_op
from irc.onnx.importer.sums_of_powers import is_sum_of_powers
from irc.onnx.importer.tensors import dtype_for


def _same_type(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x: core.cast(function(x), x.dtype)


def _folded(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *xs: functools.reduce(function, xs)


_PLAIN: dict[str, Callable[..., Array]] = {
    **{
        name: getattr(core, name.lower())
        for name in "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Exp Expm1 Floor Log Log1p "
        "Reciprocal Sigmoid Sign Sin Sinh Tan Tanh Add Equal Greater Less IsNaN".split()
    },
    "Abs": core.absolute,
    "Neg": core.negative,
    "Round": core.round_even,
    "Erf": _same_type(core.erf),
    "Sub": core.subtract,
    "Mul": core.multiply,
    "GreaterOrEqual": core.greater_equal,
    "LessOrEqual": core.less_equal,
    "Not": core.logical_not,
    "And": core.logical_and,
    "Or": core.logical_or,
    "Xor": core.not_equal,
    "BitwiseAnd": core.bitwise_and,
    "BitwiseOr": core.bitwise_or,
    "BitwiseXor": core.bitwise_xor,
    "BitwiseNot": core.invert,
    "Max": _folded(core.maximum),
    "Min": _folded(core.minimum),
    "Sum": _folded(core.add),
    "Mean": lambda *xs: functools.reduce(core.add, xs) / len(xs),
    "Identity": lambda x: x,
}
for _name, _function in _PLAIN.items():
    onnx_op(_name)(_function)


@onnx_op("Div")
def divide(x: Array, y: Array) -> Array:
    return x / y if dtypes.is_float(x.dtype) else core.trunc_divide(x, y)


@onnx_op("Mod")
def mod(x: Array, y: Array, *, fmod: int = 0) -> Array:
    return core.fmod(x, y) if fmod else core.floor_mod(x, y)


@onnx_op("Sqrt")
def square_root(x: Array) -> Array:
    """Exporters spell out norms and deviations, whose gradient at 0 is 0 and not inf times 0."""
    return root(x, 2) if is_sum_of_powers(x) else core.sqrt(x)


@onnx_op("Pow")
def power(x: Array, y: Array) -> Array:
    is_number = y.value is not None and y.value.size == 1 and y.ndim <= x.ndim
    if is_number and (exponent := y.value.item()) in (1, 2, 3):
        return math.prod([x] * (int(exponent) - 1), start=x)
    if is_number and 0 < exponent < 1 and dtypes.is_float(x.dtype) and is_sum_of_powers(x):
        return root(x, 1 / exponent)
    if not dtypes.is_float(x.dtype) and dtypes.is_float(y.dtype):
        return core.cast(core.power(core.cast(x, "float64"), y), x.dtype)
    if dtypes.is_float(x.dtype):  # the exponent keeps its own precision
        wide = dtypes.join(dtypes.accumulator(x.dtype), y.dtype)
        return core.cast(core.power(core.cast(x, wide), core.cast(y, wide)), x.dtype)
    return core.power(x, core.cast(y, x.dtype))


@onnx_op("BitShift")
def bit_shift(x: Array, count: Array, *, direction: str) -> Array:
    """Shifting by a negative count, or by the whole width, leaves only the fill."""
    left, width = (
        choose({"LEFT": True, "RIGHT": False}, direction, "direction"),
        8 * x.dtype.itemsize,
    )
    inside = (count >= 0) & (count < width)
    powers = (np.uint64(1) << np.arange(width, dtype=np.uint64)).astype(x.dtype)
    scale = core.take(powers, core.where(inside, count, 0))
    if left:
        return core.where(inside, x * scale, 0)
    if dtypes.kind(x.dtype) == "u":
        return core.where(inside, x // scale, 0)
    fill = -core.cast(x < 0, x.dtype)
    return core.where(inside & (scale > 0), x // core.maximum(scale, 1), fill)


@onnx_op("Clip")
def clip(
    x: Array, low: Array = None, high: Array = None, *, min: Any = None, max: Any = None, opset: int
) -> Array:
    low, high = (min if low is None else low), (max if high is None else high)
    if opset < 11 and x.dtype != "float16":  # the attributes default to float32's limits
        least, greatest = dtypes.finite_range(dtypes.FLOAT32)
        low, high = (least if low is None else low), (greatest if high is None else high)
    if low is not None:
        x = core.where(x < low, low, x)
    return x if high is None else core.where(x > high, high, x)


@onnx_op("IsInf")
def is_inf(x: Array, *, detect_negative: int = 1, detect_positive: int = 1) -> Array:
    wanted = ((x < 0) & bool(detect_negative)) | ((x > 0) & bool(detect_positive))
    return core.isinf(x) & wanted


def converted(x: Array, dtype: DType, saturate: int = 1, round_mode: str = "up") -> Array:
    """x as ONNX casts it. The attributes concern only the floats of 8 bits or fewer."""
    if x.dtype == dtype or not dtypes.is_quantized(dtype):
        return core.cast(x, dtype)
    if dtypes.is_integer(dtypes.carrier(dtype)):
        return CAST(core.cast(x, "int32"), dtype=dtype)
    x = core.cast(x, "float64" if x.dtype == "float64" else "float32")
    if dtype.name == "float8_e8m0fnu":
        x = _power_of_two(core.absolute(x), dtype, round_mode)
    return CAST(core.clip(x, *dtypes.finite_range(dtype)) if saturate else x, dtype=dtype)


def _power_of_two(x: Array, dtype: DType, round_mode: str) -> Array:
    near = core.cast(CAST(core.clip(x, *dtypes.finite_range(dtype)), dtype=dtype), x.dtype)
    below = core.where(near > x, near / 2, near)
    goes_up = {"up": x > below, "down": x >= 2 * below, "nearest": x >= 1.5 * below}
    return core.where(choose(goes_up, round_mode, "round_mode"), 2 * below, below)


@onnx_op("Cast", since=6)
def cast(
    x: Array, *, to: int, saturate: int = 1, round_mode: str = "up", as_levels: bool = False
) -> Array:
    y = converted(x, dtype_for(to), saturate, round_mode)
    if not (as_levels and dtypes.is_quantized(y.dtype) and dtypes.is_float(x.dtype)):
        return y
    low, high = dtypes.finite_range(y.dtype)
    return straight_through(y, core.widen(x), (x >= low) & (x <= high))


@onnx_op("CastLike")
def cast_like(x: Array, like: Array, *, saturate: int = 1, round_mode: str = "up") -> Array:
    if x.value is None:  # nothing in the node says that it would cut the gradient
        return core.cast(x, like.dtype)
    return converted(x, like.dtype, saturate, round_mode)


@onnx_op("Constant")
def constant(
    *,
    value: Any = None,
    sparse_value: Any = None,
    value_float: Any = None,
    value_floats: Any = None,
    value_int: Any = None,
    value_ints: Any = None,
) -> Array:
    floats, ints = (value_float, value_floats), (value_int, value_ints)
    given = [array for array in (value, sparse_value) if array is not None]
    given += [np.array(item, np.float32) for item in floats if item is not None]
    given += [np.array(item, np.int64) for item in ints if item is not None]
    if len(given) != 1:
        raise FormatError(f"it needs one value, and has {len(given)}")
    return core.asarray(given[0])
