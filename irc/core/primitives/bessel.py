"""Bessel functions of whole order on float64: SciPy's kernels, and formulas for ONNX.

`kind` is "j", "y", "i" or "k", or "ie" and "ke" for I times exp(-|x|) and K times exp(x). Small
arguments take the power series. Large ones take an asymptotic series for I, and for the others an
integral against exp(-v²), on which the midpoint rule converges geometrically.
"""

import math

import numpy as np

from irc import core
from irc.core.primitives.special import from_scipy, polynomial, special_function
from irc.core.tensor import NDArray, Tensor

_EULER = 0.5772156649015329
_SHORT_SERIES, _LONG_SERIES = 18, 38  # terms enough up to x = 4, and up to x = 20
_DIGAMMAS = tuple(math.fsum(1 / j for j in range(1, k + 1)) - _EULER for k in range(20))
_RECIPROCALS = tuple(1 / math.factorial(k) for k in range(160))
_STEP, _NODES = 0.3, 22


def _series(x: Tensor, order: int, sign: int, terms: int) -> Tensor:
    """I for the sign 1, and J for -1."""
    # Powers of x / 16 have coefficients within float32's range, as some optimizers assume.
    coefficients = [64.0**k * _RECIPROCALS[k] * _RECIPROCALS[k + order] for k in range(terms)]
    return (x / 2) ** order * polynomial(sign * core.square(x / 16), coefficients)


def _logarithmic_series(x: Tensor, order: int, sign: int) -> Tensor:
    """What K and Y of order 0 or 1 have besides their pole."""
    coefficients = [
        (_DIGAMMAS[k] + _DIGAMMAS[k + order]) * _RECIPROCALS[k] * _RECIPROCALS[k + order] / 2
        for k in range(_SHORT_SERIES)
    ]
    regular = (x / 2) ** order * polynomial(sign * x * x / 4, coefficients)
    return core.log(x / 2) * _series(x, order, sign, _SHORT_SERIES) - regular


def _integrand(x: Tensor, order: int) -> tuple[Tensor, Tensor]:
    """On a last axis, v² / 2x at the nodes, and weights that add up to 1."""
    squares = core.square((core.arange(_NODES, x.dtype) + 0.5) * _STEP)
    weights = core.exp(-squares) * (2 * _STEP / math.sqrt(math.pi))
    return squares / (2 * x[..., None]), weights * 2 * squares if order else weights


def _scaled_k(x: Tensor, order: int) -> Tensor:
    w, weights = _integrand(x, order)
    root = core.sqrt(1 + w)
    far = core.reduce_sum(weights * root if order else weights / root, -1)
    near = 1 / x + _logarithmic_series(x, 1, 1) if order else -_logarithmic_series(x, 0, 1)
    return core.where(x > 2, far * core.sqrt(math.pi / 2 / x), near * core.exp(x))


def _hankel(x: Tensor, order: int) -> tuple[Tensor, Tensor]:
    """J and Y of order 0 or 1 for x > 4, from the mean of (1 + iw) to the power order - 1/2."""
    w, weights = _integrand(x, order)
    modulus = core.sqrt(1 + w * w)
    real = core.sqrt((modulus + 1) / 2)
    weights = weights if order else weights / modulus
    p, q = core.reduce_sum(weights * real, -1), core.reduce_sum(weights * w / (2 * real), -1)
    # Sums of sin(x) and cos(x) shift the phase without rounding a large x.
    plus, minus = core.sin(x) + core.cos(x), core.sin(x) - core.cos(x)
    unit = core.sqrt(math.pi * x)
    if order:
        return (p * minus + q * plus) / unit, (q * minus - p * plus) / unit
    return (p * plus + q * minus) / unit, (p * minus - q * plus) / unit


def _y(x: Tensor, order: int) -> Tensor:
    near = _logarithmic_series(x, 1, -1) - 1 / x if order else _logarithmic_series(x, 0, -1)
    return core.where(x > 4, _hankel(x, order)[1], near * (2 / math.pi))


def _raised(zeroth: Tensor, first: Tensor, x: Tensor, order: int, sign: int) -> Tensor:
    """The recurrence from the orders 0 and 1: of K for the sign 1, and of J and Y for -1."""
    below, current = zeroth, first
    for n in range(1, order):
        below, current = current, current * (2 * n) / x + sign * below
    return current if order else zeroth


def _large_scaled_i(x: Tensor, order: int) -> Tensor:
    coefficients = [1.0]
    for k in range(1, 26):
        coefficients.append(coefficients[-1] * ((2 * k - 1) ** 2 - 4 * order**2) / (8 * k))
    return polynomial(1 / x, coefficients) / core.sqrt(2 * math.pi * x)


def bessel_formula(x: Tensor, *, kind: str, order: int) -> Tensor:
    if kind == "y":
        return core.where(x == 0, -math.inf, _raised(_y(x, 0), _y(x, 1), x, order, -1))
    if kind in ("k", "ke"):
        scaled = core.where(
            x == 0, math.inf, _raised(_scaled_k(x, 0), _scaled_k(x, 1), x, order, 1)
        )
        return scaled * core.exp(-x) if kind == "k" else scaled
    size = core.absolute(x)
    if kind == "j":
        far = _raised(_hankel(size, 0)[0], _hankel(size, 1)[0], size, order, -1)
        near = _series(size, order, -1, _SHORT_SERIES + order)
        value = core.where(size > max(4, order), far, near)
    else:
        far, near = _large_scaled_i(size, order), _series(size, order, 1, _LONG_SERIES)
        half = core.exp(size / 2)  # I is finite a little beyond where exp overflows
        far, near = (far * half * half, near) if kind == "i" else (far, near * core.exp(-size))
        value = core.where(size > 20, far, near)
    return core.where(x < 0, -value, value) if order % 2 else value


def _bessel_kernel(x: NDArray, *, kind: str, order: int) -> NDArray:
    letter, scaled = kind[0], kind[1:]
    if order < 2:
        return from_scipy(f"{letter}{order}{scaled}", x)
    found = from_scipy(f"{letter}v{scaled}", order, x)
    if not scaled:
        return found
    # SciPy gives NaN from about 1e9 on, where one asymptotic term is enough.
    correction = 1 + order**2 / (2 * np.abs(x)) * (1 if letter == "k" else -1)
    far = from_scipy(f"{letter}0e", x) * correction * np.sign(x) ** order
    return np.where(np.abs(x) > 1e9, far, found)


BESSEL = special_function("CoreBessel", _bessel_kernel, bessel_formula)
