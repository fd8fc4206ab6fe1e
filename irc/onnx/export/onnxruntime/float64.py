"""The functions that onnxruntime has for float32 only, at the precision of float64.

They are built from what it does have: arithmetic, Exp, Log, Sqrt, Sin, Cos and Tanh.
"""

import math
from collections.abc import Callable

from irc import core
from irc.core import Array, absolute, exp, log, log1p, sqrt, where
from irc.core.primitive import Primitive
from irc.core.primitives.elementwise import polynomial
from irc.dtypes import FLOAT32, FLOAT64

_HUGE = 1e30  # past it, x * x + 1 is x * x, and a float32 still holds x


def _odd(x: Array, of_magnitude: Array) -> Array:
    return of_magnitude * core.sign(x)


def _atan(x: Array) -> Array:
    # The float32 angle is off by atan(rest), and rest is so small that this is rest.
    x = core.clip(x, -_HUGE, _HUGE)
    rough = core.cast(core.atan(core.cast(x, FLOAT32)), FLOAT64)
    sin, cos = core.sin(rough), core.cos(rough)
    return rough + (x * cos - sin) / (cos + x * sin)


def _sinh(x: Array) -> Array:
    grown, half = core.expm1(absolute(x)), exp(absolute(x) * 0.5)
    return _odd(x, where(absolute(x) < 40, 0.5 * (grown + grown / (grown + 1)), 0.5 * half * half))


def _cosh(x: Array) -> Array:
    half = exp(absolute(x) * 0.5)  # e^x overflows a little earlier than cosh does
    return 0.5 * half * half + 0.5 * exp(-absolute(x))


def _asinh(x: Array) -> Array:
    a = absolute(x)
    return _odd(x, where(a < _HUGE, log1p(a + a * a / (1 + sqrt(1 + a * a))), log(a) + math.log(2)))


def _acosh(x: Array) -> Array:
    above = x - 1
    return where(x < _HUGE, log1p(above + sqrt(above) * sqrt(x + 1)), log(x) + math.log(2))


def _atanh(x: Array) -> Array:
    a = absolute(x)
    return _odd(x, 0.5 * log1p(2 * a / (1 - a)))


def _erf(x: Array) -> Array:
    series = [(-1) ** n / math.factorial(n) / (n + 0.5) / math.sqrt(math.pi) for n in range(12)]
    far = _odd(x, 1 - core.erfc(absolute(x)))
    return where(absolute(x) < 0.5, x * polynomial(x * x, series), far)


FUNCTIONS: dict[Primitive, Callable[[Array], Array]] = {
    core.tan.primitive: lambda x: core.sin(x) / core.cos(x),
    core.atan.primitive: _atan,
    core.asin.primitive: lambda x: _atan(x / sqrt((1 - x) * (1 + x))),
    core.acos.primitive: lambda x: 2 * _atan(sqrt((1 - x) / (1 + x))),
    core.sinh.primitive: _sinh,
    core.cosh.primitive: _cosh,
    core.asinh.primitive: _asinh,
    core.acosh.primitive: _acosh,
    core.atanh.primitive: _atanh,
    core.erf.primitive: _erf,
}
