"""Element-wise arithmetic, comparison and logic."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from irc import core, dims, dtypes
from irc.core import Array
from irc.errors import ArgumentError
from irc.ops.base import operator


def _unary(name: str, function: Callable[..., Array], *, inline: bool = True) -> None:
    operator(name, inline=inline)(lambda x: function(x))


def _binary(name: str, function: Callable[..., Array], *, inline: bool = True) -> None:
    operator(name, inline=inline)(lambda x, y: function(x, y))


def _keeping_integers(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x: x if dtypes.is_integer(core.dtype_of(x)) else function(x)


def _sign(x: Array) -> Array:
    if not core.is_complex(x):
        return core.sign(x)
    return core.where(x == 0, 0, x / core.where(x == 0, 1, abs(x)))


# These are primitives of the same name, or have no derivative, so they are not kept whole.
for _name in "Exp Expm1 Log Log1p Sqrt Sin Cos Tan Asin ACos Atan Sinh Cosh Asinh Acosh".split():
    _unary(_name, getattr(core, _name.lower()))
for _name in "Atanh Erf Erfc IsNan IsInf IsFinite Real Imag".split():
    _unary(_name, getattr(core, _name.lower()))
_UNARY: dict[str, Callable[..., Array]] = {
    "Neg": core.negative,
    "Abs": lambda x: x if dtypes.is_bool(core.dtype_of(x)) else core.absolute(x),
    "Sign": _sign,
    "ComplexAbs": core.absolute,
    "Conj": core.conj,
    "Floor": _keeping_integers(core.floor),
    "Ceil": _keeping_integers(core.ceil),
    "Round": _keeping_integers(core.round_even),
    "LogicalNot": lambda x: core.logical_not(core.cast(x, bool)),
    "StopGradient": core.stop_gradient,
}
for _name, _function in _UNARY.items():
    _unary(_name, _function)
_BINARY: dict[str, Callable[..., Array]] = {
    "Add": core.add,
    "Sub": core.subtract,
    "Mul": core.multiply,
    "Pow": core.power,
    "Atan2": core.atan2,
    "Maximum": core.maximum,
    "Minimum": core.minimum,
    "Mod": core.fmod,
    "FloorMod": core.floor_mod,
    "FloorDiv": core.floor_divide,
    "TruncateDiv": core.trunc_divide,
    "Equal": core.equal,
    "NotEqual": core.not_equal,
    "Less": core.less,
    "LessEqual": core.less_equal,
    "Greater": core.greater,
    "GreaterEqual": core.greater_equal,
    "LogicalAnd": lambda x, y: core.logical_and(core.cast(x, bool), core.cast(y, bool)),
    "LogicalOr": lambda x, y: core.logical_or(core.cast(x, bool), core.cast(y, bool)),
    "BitwiseAnd": core.bitwise_and,
    "BitwiseOr": core.bitwise_or,
    "BitwiseXor": core.bitwise_xor,
    "Complex": core.make_complex,
}
for _name, _function in _BINARY.items():
    _binary(_name, _function)


def _quotient(x: Array, y: Array) -> Array:
    """x / y in the operands' dtype: a quotient of integers is truncated."""
    is_integer = dtypes.is_integer(core.result_type(x, y)) and (
        core.is_array(x) or core.is_array(y)
    )
    return core.trunc_divide(x, y) if is_integer else core.divide(x, y)


operator("RealDiv", inline=True)(_quotient)
operator("Div")(_quotient)
_unary("Square", core.square, inline=False)
_unary("Rsqrt", core.rsqrt, inline=False)
_unary("Reciprocal", lambda x: _quotient(1, x), inline=False)
_unary("Inv", lambda x: _quotient(1, x), inline=False)


@operator("Select", inline=True)
def select(condition: Array, x: Array, y: Array) -> Array:
    return core.where(condition, x, y)


@operator("MaskedFill")
def masked_fill(x: Array, mask: Array, value: Array) -> Array:
    return core.where(mask, core.cast(value, core.dtype_of(x)), x)


@operator("Cast")
def cast(x: Array, dtype: Any) -> Array:
    return core.cast(x, dtype)


@operator("ZerosLike", inline=True)
def zeros_like(x: Array) -> Array:
    return core.zeros_like(x)


@operator("OnesLike", inline=True)
def ones_like(x: Array) -> Array:
    return core.ones_like(x)


def _rounded_once(formula: Callable[..., Array], *operands: Array) -> Array:
    """The formula, with the steps between float16 operands and their result in float32."""
    dtype = core.result_type(*operands)
    if not dtypes.is_half(dtype):
        return formula(*operands)
    return core.cast(formula(*(core.cast(x, dtypes.FLOAT32) for x in operands)), dtype)


@operator("AddN")
def add_n(xs: Sequence[Array]) -> Array:
    if not isinstance(xs, tuple | list) or not xs:
        raise ArgumentError("the input must be a tuple or list of at least one array")
    if len(xs) < 3:
        return functools.reduce(core.add, xs[1:], core.asarray(xs[0]))
    return _rounded_once(lambda *terms: functools.reduce(core.add, terms), *xs)


def _add_scaled(combine: Callable[..., Array], x: Array, a: Array, b: Array, value: Array) -> Array:
    dtype = core.result_type(x, a, b)
    x, a, b, value = (core.widen(core.cast(v, dtype)) for v in (x, a, b, value))
    return core.cast(x + combine(a, b) * value, dtype)


@operator("Addcmul")
def addcmul(x: Array, a: Array, b: Array, value: Array) -> Array:
    """x + a * b * value, in the dtype of the first three."""
    return _add_scaled(core.multiply, x, a, b, value)


@operator("Addcdiv")
def addcdiv(x: Array, a: Array, b: Array, value: Array) -> Array:
    """x + a / b * value, in the dtype of the first three."""
    return _add_scaled(_quotient, x, a, b, value)


@operator("Lerp")
def lerp(start: Array, end: Array, weight: Array) -> Array:
    return _rounded_once(lambda a, b, w: core.add(a, core.subtract(b, a) * w), start, end, weight)


@operator("SquaredDifference")
def squared_difference(x: Array, y: Array) -> Array:
    return core.square(core.subtract(x, y))


@operator("ApproximateEqual")
def approximate_equal(x: Array, y: Array, *, tolerance: float = 1e-5) -> Array:
    return core.absolute(core.subtract(x, y)) < tolerance


@operator("DivNoNan")
def div_no_nan(x: Array, y: Array) -> Array:
    """x / y, and 0 where y is 0."""
    zero = core.equal(y, 0)
    return core.where(zero, 0, _quotient(x, core.where(zero, 1, y)))


@operator("MulNoNan")
def mul_no_nan(x: Array, y: Array) -> Array:
    """x * y, and 0 where y is 0 even if x is not finite."""
    return core.where(core.equal(y, 0), 0, core.multiply(x, y))


@operator("Xdivy")
def xdivy(x: Array, y: Array) -> Array:
    """x / y, and 0 where x is 0."""
    return core.where(core.equal(x, 0), 0, core.divide(x, y))


@operator("Xlogy")
def xlogy(x: Array, y: Array) -> Array:
    """x * log(y), and 0 where x is 0."""
    x, y = core.promote(x, y)
    return core.where(x == 0, 0, x * core.log(y))


def _shares(wins: Callable[..., Array], x: Array, y: Array, dy: Array) -> tuple[Array, Array]:
    half = core.where(core.equal(x, y), core.cast(core.multiply(dy, 0.5), core.dtype_of(dy)), dy)
    for_x, for_y = core.where(wins(y, x), 0, half), core.where(wins(x, y), 0, half)
    return core.unbroadcast(for_x, x), core.unbroadcast(for_y, y)


def _at_winner(wins: Callable[..., Array], x: Array, y: Array, gx: Array, gy: Array) -> Array:
    tied = core.add(core.multiply(gx, 0.5), core.multiply(gy, 0.5))
    return core.where(wins(x, y), gx, core.where(wins(y, x), gy, tied))


def _define_extreme_gradients(name: str, wins: Callable[..., Array]) -> None:
    @operator(f"{name}Grad")
    def gradient(
        x: Array, y: Array, dy: Array, *, grad_x: bool = True, grad_y: bool = True
    ) -> tuple[Array, ...]:
        """dy goes to the side that won; a tie gives half to each. Both are always computed."""
        return _shares(wins, x, y, dy)

    @operator(f"{name}GradGrad")
    def second(
        x: Array, y: Array, gx: Array, gy: Array, *, grad_x: bool = True, grad_y: bool = True
    ) -> tuple[Array, ...]:
        """Zeros for x and y, then gx or gy, by which side won."""
        gx, gy = (g if on else core.zeros_like(g) for on, g in ((grad_x, gx), (grad_y, gy)))
        return core.zeros_like(x), core.zeros_like(y), _at_winner(wins, x, y, gx, gy)


_define_extreme_gradients("Maximum", core.greater)
_define_extreme_gradients("Minimum", core.less)


def _gradient_from_input(name: str, slope: Callable[[Array], Array]) -> None:
    """The operator (x, dy) -> dy * f'(x)."""
    operator(name)(
        lambda x, dy: core.cast(dy * core.conj(slope(core.widen(x))), core.result_type(x, dy))
    )


def _gradient_from_output(name: str, gradient: Callable[[Array, Array], Array]) -> None:
    """The operator (y, dy) -> dx, where y is the forward output."""
    operator(name)(
        lambda y, dy: core.cast(
            gradient(core.conj(core.widen(y)), core.widen(dy)), core.result_type(y, dy)
        )
    )


_gradient_from_input("AbsGrad", core.sign)
_gradient_from_input("AsinGrad", lambda x: core.rsqrt((1 - x) * (1 + x)))
_gradient_from_input("ACosGrad", lambda x: -core.rsqrt((1 - x) * (1 + x)))
_gradient_from_input("AtanGrad", lambda x: 1 / (1 + x * x))
_gradient_from_output("AsinhGrad", lambda y, dy: dy / core.cosh(y))
_gradient_from_output("AcoshGrad", lambda y, dy: dy / core.sinh(y))
_gradient_from_output("SqrtGrad", lambda y, dy: dy / (2 * y))
_gradient_from_output("RsqrtGrad", lambda y, dy: -0.5 * dy * y * y * y)
_gradient_from_output("ReciprocalGrad", lambda y, dy: -dy * y * y)
_gradient_from_output("InvGrad", lambda y, dy: -dy * y * y)


def _assigned(variable: Array, value: Array) -> Array:
    variable = core.asarray(variable)
    if dims.shapes_differ(core.shape(value), variable.shape) and core.asarray(value).size != 1:
        raise ArgumentError(f"a value of shape {core.shape(value)} does not fit {variable.shape}")
    value = core.cast(value, variable.dtype)
    lined_up = core.reshape(value, ()) if value.ndim > variable.ndim else value
    return core.broadcast_to(lined_up, variable.shape)


@operator("Assign")
def assign(variable: Array, value: Array) -> Array:
    """The variable's new value. The variable itself does not change."""
    return _assigned(variable, value)


@operator("AssignAdd")
def assign_add(variable: Array, value: Array) -> Array:
    return core.add(variable, _assigned(variable, value))


@operator("AssignSub")
def assign_sub(variable: Array, value: Array) -> Array:
    return core.subtract(variable, _assigned(variable, value))
