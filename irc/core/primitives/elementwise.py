"""Primitives that work element by element, and the functions that promote their operands.

Each has the name of the operator that means the same, and shares that operator's rule file.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from irc import dims, dtypes
from irc.core.primitive import Emitter, Primitive, Wire, is_symbolic_zero, with_weakness
from irc.core.primitives.convert import asarray, cast, promote, result_type
from irc.core.primitives.shapes import broadcast_to, expand_dims
from irc.core.tensor import Array, NDArray, Tensor, Type
from irc.dtypes import DType
from irc.errors import ArgumentError
from irc.support import tree

Function = Callable[..., Array]
_KIND_NAMES = {"b": "bool", "i": "integer", "f": "float", "c": "complex"}
REAL, NUMBERS, ANY = "iuf", "iufc", "biufc"
_PIVOT = 3.75  # (x - _PIVOT) / (x + _PIVOT) maps the positive axis to [-1, 1]


class Pointwise(Protocol):
    """A function that promotes its operands and applies one primitive."""

    primitive: Primitive

    def __call__(self, *values: Array) -> Array: ...


def line_up(mapped: tuple[bool, ...], operands: tuple[Tensor, ...]) -> list[Tensor]:
    """Give batched operands the rank that makes their batch axis broadcast past the others."""
    rank = max(x.ndim - is_mapped for x, is_mapped in zip(operands, mapped, strict=True))
    return [
        expand_dims(x, range(1, rank - x.ndim + 2)) if is_mapped else x
        for x, is_mapped in zip(operands, mapped, strict=True)
    ]


def pointwise(
    name: str,
    kernel: Callable[..., Any],
    lower: str | Callable[..., Any] | None,
    kinds: str,
    result: Callable[[DType], DType] = lambda dtype: dtype,
    **traits: Any,
) -> Pointwise:
    """Define a primitive on operands of one dtype that broadcast, and return its function.

    `lower` may be the name of an ONNX operator. If `kinds` has floats but no integers, integer
    operands are converted.
    """

    def infer(*xs: Tensor) -> Type:
        if dtypes.kind(xs[0].dtype) not in kinds:
            allowed = " or ".join(word for kind, word in _KIND_NAMES.items() if kind in kinds)
            raise ArgumentError(f"{name} takes {allowed} values, got {xs[0].dtype}")
        return Type(result(xs[0].dtype), dims.broadcast_shapes(*(x.shape for x in xs)))

    primitive: Primitive = Primitive(
        name,
        kernel=kernel,
        infer=infer,
        lower=(lambda emit, *xs: emit(lower, *xs)) if isinstance(lower, str) else lower,
        batch_some=lambda mapped, *xs: primitive(*line_up(mapped, xs)),
        elementwise=True,
        **traits,
    )

    count = getattr(kernel, "nin", None) or len(inspect.signature(kernel).parameters)

    def function(*values: Array) -> Array:
        if len(values) != count:  # NumPy would write its result into an extra one
            raise ArgumentError(f"{name} takes {count} operands, but was given {len(values)}")
        operands = list(map(asarray, values))
        weak = all(x.weak for x in operands)
        operands = promote(*operands)
        kind = dtypes.kind(operands[0].dtype)
        if kind not in kinds and kind in "biu" and "f" in kinds and ("i" not in kinds or weak):
            wider = dtypes.INT64 if "i" in kinds else dtypes.FLOAT64 if weak else dtypes.FLOAT32
            operands = [cast(x, wider) for x in operands]
        return primitive.bind(operands, {}, weak)

    names = [inspect.Parameter(n, inspect.Parameter.POSITIONAL_ONLY) for n in "xyz"[:count]]
    vars(function).update(primitive=primitive, __signature__=inspect.Signature(names))
    function.__name__ = function.__qualname__ = name
    return function  # type: ignore[return-value]


def composed(function: Function) -> Callable[..., Wire]:
    """A lowering written with other primitives. Outside the core, it is the definition too."""

    def lower(emit: Emitter, *xs: Wire, **params: Any) -> Any:
        return emit.compose(functools.partial(function, **params), *xs)

    vars(lower)["composition"] = function
    return lower


def special(name: str) -> Callable[..., NDArray]:
    """A kernel from scipy.special, imported when it first runs."""

    def kernel(x: NDArray) -> NDArray:
        import scipy.special

        return np.asarray(getattr(scipy.special, name)(x), x.dtype)

    return kernel


def _to_bool(_: DType) -> DType:
    return dtypes.BOOL


def _on_objects(ufunc: np.ufunc, on_sizes: Callable[..., Any]) -> Callable[..., Any]:
    on_objects = np.frompyfunc(on_sizes, 2, 1)
    return lambda a, b: on_objects(a, b) if object in (a.dtype, b.dtype) else ufunc(a, b)


def _expm1(x: Array) -> Array:
    # Near zero, e^x - 1 = 2t / (1 - t) with t = tanh(x / 2), which does not cancel.
    t = tanh(x * 0.5)
    return where(absolute(x) < 0.5, 2 * t / (1 - t), exp(x) - 1)


def _log1p(x: Array) -> Array:
    # Scaling by x / (u - 1) undoes the rounding of u = 1 + x.
    u = 1 + x
    return where(u == 1, x, where(absolute(x) < 1, log(u) * (x / (u - 1)), log(u)))


def polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    """The coefficients start with the constant term."""
    return functools.reduce(lambda total, c: total * x + float(c), coefficients[::-1])


@functools.cache
def _tail_coefficients() -> Sequence[float]:
    """(1 + 2x) e^(x^2) erfc(x) is smooth and near 1 on the whole axis, so a polynomial fits it."""
    from scipy.special import erfcx

    t = np.polynomial.chebyshev.chebpts1(512)
    x = _PIVOT * (1 + t) / (1 - t)
    fitted = np.polynomial.chebyshev.chebfit(t, (1 + 2 * x) * erfcx(x), 23)
    return np.polynomial.chebyshev.cheb2poly(fitted).tolist()


def _erfc(x: Array) -> Array:
    # 1 - erf(x) would cancel in the tail.
    a = minimum(absolute(cast(x, dtypes.FLOAT64)), 30)
    scaled = polynomial((a - _PIVOT) / (a + _PIVOT), _tail_coefficients()) / (1 + 2 * a)
    head = floor(a * 1024) / 1024  # its square is exact, where Exp would magnify a rounding
    tail = scaled * exp(-head * head) * exp((head - a) * (head + a))
    return cast(where(x < 0, 2 - tail, tail), x.dtype)


def _is_negative(x: Array) -> Array:
    """The sign bit: true for -0.0 too."""
    return logical_or(x < 0, 1 / x < 0)


def _atan2(y: Array, x: Array) -> Array:
    a, b = absolute(y), absolute(x)
    angle = where(a == 0, 0 * minimum(b, 0), where(a == b, np.pi / 4, atan(a / b)))
    angle = where(_is_negative(x), np.pi - angle, angle)
    return where(_is_negative(y), -angle, angle)


def _floor_mod(x: Array, y: Array) -> Array:
    rest = fmod(x, y)
    return where(logical_and(rest != 0, (rest < 0) != (y < 0)), rest + y, rest)


def _floor_divide(x: Array, y: Array) -> Array:
    rest = fmod(x, y)
    overshoots = cast(logical_and(rest != 0, (rest < 0) != (y < 0)), x.dtype)
    if not dtypes.is_float(x.dtype):
        return trunc_divide(x, y) - overshoots
    return where(y == 0, x / y, round_even((x - rest) / y) - overshoots)


def _nonzero_divisor(kernel: Callable[..., NDArray]) -> Callable[..., NDArray]:
    def checked(x: NDArray, y: NDArray) -> NDArray:
        if dtypes.is_integer(y.dtype) and x.size and not y.all():
            raise ArgumentError("integer division by zero")
        return kernel(x, y)

    return checked


def _trunc_divide_kernel(x: NDArray, y: NDArray) -> NDArray:
    if object in (x.dtype, y.dtype):
        return np.frompyfunc(dims.trunc_divide, 2, 1)(x, y)
    return np.trunc(x / y) if dtypes.is_float(x.dtype) else (x - np.fmod(x, y)) // y


def _lower_trunc_divide(emit: Emitter, x: Wire, y: Wire) -> Wire:
    if dtypes.is_float(x.dtype):
        return emit.compose(lambda a, b: trunc(a / b), x, y)
    return emit("Div", x, y)


def _power_kernel(x: NDArray, y: NDArray) -> NDArray:
    """An integer to a negative power is truncated, as a quotient of integers is."""
    if dtypes.kind(y.dtype) != "i" or y.min(initial=0) >= 0:
        return np.power(x, y)
    if np.any((x == 0) & (y < 0)):
        raise ArgumentError("integer division by zero")
    return np.where((y < 0) & (x != 1) & (x != -1), 0, np.power(x, np.where(y < 0, y & 1, y)))


def _sigmoid_kernel(x: NDArray) -> NDArray:
    if dtypes.is_complex(x.dtype):
        return 1 / (1 + np.exp(-x))
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


def _complex_kernel(re: NDArray, im: NDArray) -> NDArray:
    result = np.empty(np.broadcast_shapes(re.shape, im.shape), dtypes.complex_of(re.dtype))
    result.real, result.imag = re, im
    return result


_FIRST, _BOTH, _ALL = (0,), (0, 1), slice(None)

negative = pointwise("Neg", np.negative, "Neg", NUMBERS, linear=_FIRST, on_sizes=True)
_absolute = pointwise("Abs", np.abs, "Abs", REAL, on_sizes=True)
sign = pointwise("Sign", np.sign, "Sign", REAL)
floor = pointwise("Floor", np.floor, "Floor", "f")
ceil = pointwise("Ceil", np.ceil, "Ceil", "f")
round_even = pointwise("Round", np.rint, "Round", "f")
exp = pointwise("Exp", np.exp, "Exp", "fc")
expm1 = pointwise("Expm1", np.expm1, composed(_expm1), "fc")
log = pointwise("Log", np.log, "Log", "fc")
log1p = pointwise("Log1p", np.log1p, composed(_log1p), "fc")
sqrt = pointwise("Sqrt", np.sqrt, "Sqrt", "fc")
sin = pointwise("Sin", np.sin, "Sin", "fc")
cos = pointwise("Cos", np.cos, "Cos", "fc")
tan = pointwise("Tan", np.tan, "Tan", "fc")
asin = pointwise("Asin", np.arcsin, "Asin", "fc")
acos = pointwise("ACos", np.arccos, "Acos", "fc")
atan = pointwise("Atan", np.arctan, "Atan", "fc")
sinh = pointwise("Sinh", np.sinh, "Sinh", "fc")
cosh = pointwise("Cosh", np.cosh, "Cosh", "fc")
tanh = pointwise("Tanh", np.tanh, "Tanh", "fc")
asinh = pointwise("Asinh", np.arcsinh, "Asinh", "fc")
acosh = pointwise("Acosh", np.arccosh, "Acosh", "fc")
atanh = pointwise("Atanh", np.arctanh, "Atanh", "fc")
erf = pointwise("Erf", special("erf"), "Erf", "f")
erfc = pointwise("Erfc", special("erfc"), composed(_erfc), "f")
sigmoid = pointwise("Sigmoid", _sigmoid_kernel, "Sigmoid", "fc")
isnan = pointwise("IsNan", np.isnan, "IsNaN", "fc", _to_bool)
isinf = pointwise("IsInf", np.isinf, "IsInf", "fc", _to_bool)

_add = pointwise("Add", np.add, "Add", ANY, additive=_ALL, on_sizes=True)
subtract = pointwise("Sub", np.subtract, "Sub", NUMBERS, additive=_ALL, on_sizes=True)
multiply = pointwise("Mul", np.multiply, "Mul", ANY, linear=_BOTH, on_sizes=True)
divide = pointwise("RealDiv", np.divide, "Div", "fc", linear=_FIRST)
power = pointwise("Pow", _power_kernel, "Pow", NUMBERS)
atan2 = pointwise("Atan2", np.arctan2, composed(_atan2), "f")
maximum = pointwise("Maximum", _on_objects(np.maximum, dims.maximum), "Max", "biuf", on_sizes=True)
minimum = pointwise("Minimum", _on_objects(np.minimum, dims.minimum), "Min", "biuf", on_sizes=True)
fmod = pointwise(
    "Mod", _nonzero_divisor(np.fmod), lambda emit, x, y: emit("Mod", x, y, fmod=1), REAL
)
floor_mod = pointwise(
    "FloorMod", _nonzero_divisor(np.remainder), composed(_floor_mod), REAL, on_sizes=True
)
floor_divide = pointwise(
    "FloorDiv", _nonzero_divisor(np.floor_divide), composed(_floor_divide), REAL, on_sizes=True
)
trunc_divide = pointwise(
    "TruncateDiv", _nonzero_divisor(_trunc_divide_kernel), _lower_trunc_divide, REAL, on_sizes=True
)

equal = pointwise("Equal", np.equal, "Equal", ANY, _to_bool, on_sizes=True)
less = pointwise("Less", np.less, "Less", "biuf", _to_bool, on_sizes=True)
less_equal = pointwise("LessEqual", np.less_equal, "LessOrEqual", "biuf", _to_bool, on_sizes=True)
logical_not = pointwise("LogicalNot", np.logical_not, "Not", "b")
logical_and = pointwise("LogicalAnd", np.logical_and, "And", "b")
logical_or = pointwise("LogicalOr", np.logical_or, "Or", "b")
_bitwise_and = pointwise("CoreBitwiseAnd", np.bitwise_and, "BitwiseAnd", "iu")
_bitwise_or = pointwise("CoreBitwiseOr", np.bitwise_or, "BitwiseOr", "iu")
_bitwise_xor = pointwise("CoreBitwiseXor", np.bitwise_xor, "BitwiseXor", "iu")

# Complex tensors are split into real ones before lowering, so these need no lowering of their own.
_real = pointwise("Real", np.real, None, "c", dtypes.real_of, linear=_FIRST)
_imag = pointwise("Imag", np.imag, None, "c", dtypes.real_of, linear=_FIRST)
_conj = pointwise("Conj", np.conj, None, "c", linear=_FIRST)
_complex_abs = pointwise("ComplexAbs", np.abs, None, "c", dtypes.real_of)
_complex = pointwise("Complex", _complex_kernel, None, "f", dtypes.complex_of, additive=_ALL)

_stop_gradient = pointwise("StopGradient", lambda x: x, lambda emit, x: x, ANY)

# The primitives that rewrites and lowerings look for most.
ADD, SUB, NEG = _add.primitive, subtract.primitive, negative.primitive
MUL, DIV, POW = multiply.primitive, divide.primitive, power.primitive
NOT, AND, OR = logical_not.primitive, logical_and.primitive, logical_or.primitive
REAL_PART, IMAGINARY_PART, COMPLEX = _real.primitive, _imag.primitive, _complex.primitive
CONJ, MODULUS = _conj.primitive, _complex_abs.primitive
STOP_GRADIENT = _stop_gradient.primitive

SELECT: Primitive = Primitive(
    "Select",
    kernel=np.where,
    infer=lambda c, x, y: Type(x.dtype, dims.broadcast_shapes(c.shape, x.shape, y.shape)),
    lower=lambda emit, c, x, y: emit("Where", c, x, y),
    batch_some=lambda mapped, *xs: SELECT(*line_up(mapped, xs)),
    elementwise=True,
    additive=slice(1, None),
    on_sizes=True,
)


def where(condition: Array, x: Array, y: Array) -> Array:
    condition, x, y = cast(condition, dtypes.BOOL), asarray(x), asarray(y)
    weak = x.weak and y.weak and not (condition.ndim or x.ndim or y.ndim)
    return SELECT.bind([condition, *promote(x, y)], {}, weak)


def add(x: Array, y: Array) -> Array:
    x, y = asarray(x), asarray(y)
    if is_symbolic_zero(x) or is_symbolic_zero(y):
        x, y = promote(x, y)
        rest = y if is_symbolic_zero(x) else x
        return with_weakness(broadcast_to(rest, dims.broadcast_shapes(x.shape, y.shape)), False)
    if x.weak and y.weak and x.dtype == y.dtype == dtypes.BOOL:  # True + True is 2 in Python
        x = with_weakness(cast(x, dtypes.INT64), True)
    return _add(x, y)


add.primitive = _add.primitive  # type: ignore[attr-defined]


def stop_gradient(x: Any) -> Any:
    """The same value, of any structure, through which no derivative flows."""
    if isinstance(x, tuple | list):
        return type(x)(map(stop_gradient, x))
    if isinstance(x, dict):
        return {key: stop_gradient(item) for key, item in x.items()}
    if tree.is_registered(x):
        return tree.map_values(stop_gradient, x)
    return _stop_gradient(x) if isinstance(x, Tensor) and dtypes.is_inexact(x.dtype) else x


def make_complex(re: Array, im: Array) -> Array:
    if dtypes.is_half(result_type(re, im)):  # no complex dtype has such parts
        re, im = cast(re, dtypes.FLOAT32), cast(im, dtypes.FLOAT32)
    return _complex(re, im)


def is_complex(x: Array) -> bool:
    return bool(dtypes.is_complex(asarray(x).dtype))


def real(x: Array) -> Array:
    return _real(x) if is_complex(x) else asarray(x)


def imag(x: Array) -> Array:
    x = asarray(x)
    return _imag(x) if is_complex(x) else broadcast_to(cast(0, x.dtype), x.shape)


def conj(x: Any) -> Any:
    """The complex conjugate; a real value comes back as it is."""
    return _conj(x) if is_complex(x) else x


def absolute(x: Array) -> Array:
    return _complex_abs(x) if is_complex(x) else _absolute(x)


def trunc(x: Array) -> Array:
    return where(less(x, 0), ceil(x), floor(x))


def square(x: Array) -> Array:
    return multiply(x, x)


def reciprocal(x: Array) -> Array:
    return divide(1, x)


def rsqrt(x: Array) -> Array:
    return divide(1, sqrt(x))


def clip(x: Array, low: Array, high: Array) -> Array:
    """x limited to [low, high]. At a bound the whole gradient goes to x."""
    raised = where(less(x, low), low, x)
    return where(greater(raised, high), high, raised)


def not_equal(x: Array, y: Array) -> Array:
    return logical_not(equal(x, y))


def greater(x: Array, y: Array) -> Array:
    return less(y, x)


def greater_equal(x: Array, y: Array) -> Array:
    return less_equal(y, x)


def isfinite(x: Array) -> Array:
    return logical_not(logical_or(isnan(x), isinf(x)))


def _bitwise(on_bools: Function, on_integers: Function) -> Function:
    def function(x: Array, y: Array) -> Array:
        both_bool = asarray(x).dtype == asarray(y).dtype == dtypes.BOOL
        return (on_bools if both_bool else on_integers)(x, y)

    return function


bitwise_and = _bitwise(logical_and, _bitwise_and)
bitwise_or = _bitwise(logical_or, _bitwise_or)
bitwise_xor = _bitwise(not_equal, _bitwise_xor)


def invert(x: Array) -> Array:
    x = asarray(x)
    if not dtypes.is_integer(x.dtype):
        return logical_not(x)
    return _bitwise_xor(x, asarray(np.invert(np.zeros((), x.dtype))))


def widen(x: Any) -> Any:
    """Half precision as float32, for a formula whose intermediate values it cannot hold."""
    return (
        cast(x, dtypes.accumulator(x.dtype))
        if isinstance(x, Tensor) and dtypes.is_half(x.dtype)
        else x
    )
