"""The functions that onnxruntime has for float32 only, at the precision of float64.

They are built from what it does have: arithmetic, Exp, Log, Sqrt, Sin, Cos and Tanh.
"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from irc import core
from irc.core import Array, absolute, exp, log, log1p, sqrt, where
from irc.dtypes import FLOAT32, FLOAT64

_HUGE = 1e30  # past it, x * x + 1 is x * x, and a float32 still holds x
_PIVOT = 3.75  # (x - _PIVOT) / (x + _PIVOT) maps the positive axis to [-1, 1]


def _polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    return functools.reduce(lambda total, c: total * x + float(c), coefficients[::-1])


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


@functools.cache
def _tail_coefficients() -> Sequence[float]:
    """(1 + 2x) e^(x^2) erfc(x) is smooth and near 1 on the whole axis, so a polynomial fits it."""
    from scipy.special import erfcx

    t = np.polynomial.chebyshev.chebpts1(512)
    x = _PIVOT * (1 + t) / (1 - t)
    fitted = np.polynomial.chebyshev.chebfit(t, (1 + 2 * x) * erfcx(x), 23)
    return np.polynomial.chebyshev.cheb2poly(fitted).tolist()


def _tail(x: Array) -> Array:
    """erfc(|x|)."""
    a = core.minimum(absolute(x), 30)
    scaled = _polynomial((a - _PIVOT) / (a + _PIVOT), _tail_coefficients()) / (1 + 2 * a)
    head = core.floor(a * 1024) / 1024  # its square is exact, where Exp would magnify a rounding
    return scaled * exp(-head * head) * exp((head - a) * (head + a))


def _erf(x: Array) -> Array:
    series = [(-1) ** n / math.factorial(n) / (n + 0.5) / math.sqrt(math.pi) for n in range(12)]
    return where(absolute(x) < 0.5, x * _polynomial(x * x, series), _odd(x, 1 - _tail(x)))


FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "Tan": lambda x: core.sin(x) / core.cos(x),
    "Atan": _atan,
    "Asin": lambda x: _atan(x / sqrt((1 - x) * (1 + x))),
    "ACos": lambda x: 2 * _atan(sqrt((1 - x) / (1 + x))),
    "Sinh": _sinh,
    "Cosh": _cosh,
    "Asinh": _asinh,
    "Acosh": _acosh,
    "Atanh": _atanh,
    "Erf": _erf,
    "Erfc": lambda x: where(x < 0, 2 - _tail(x), _tail(x)),
}
