"""Operators built on the gamma function. They compute in float64, from series that ONNX can run."""

import math

import numpy as np

from irc import core, dtypes
from irc.core import Array
from irc.errors import ArgumentError
from irc.nn.checks import checked, shaped
from irc.ops.attributes import positive
from irc.ops.base import operator

_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730}
_SHIFT = 10  # from here on, Stirling's series with these terms is exact in float64


def _series(z: Array, coefficients: list[float]) -> Array:
    """c0 + c1 / z² + c2 / z⁴..."""
    total, step = core.asarray(coefficients[-1]), core.square(1 / z)
    for coefficient in coefficients[-2::-1]:
        total = total * step + coefficient
    return total


def _skipped(x: Array) -> Array:
    return core.expand_dims(x, -1) + core.arange(_SHIFT, x.dtype)


def _log_gamma(x: Array) -> Array:
    z = x + _SHIFT
    tail = _series(z, [b / (k * (k - 1)) for k, b in _BERNOULLI.items()]) / z
    stirling = (z - 0.5) * core.log(z) - z + math.log(2 * math.pi) / 2 + tail
    return core.where(x == math.inf, x, stirling - core.reduce_sum(core.log(_skipped(x)), -1))


def _digamma(x: Array) -> Array:
    z = x + _SHIFT
    tail = _series(z, [b / k for k, b in _BERNOULLI.items()]) / z
    return core.log(z) - (0.5 + tail) / z - core.reduce_sum(1 / _skipped(x), -1)


def _half_steps(x: Array, p: int) -> Array:
    """x, x - 1/2... x - (p - 1)/2 along a new axis."""
    x = core.cast(checked(x, "x", kinds="f"), dtypes.FLOAT64)
    if x.value is not None and np.any(x.value <= (p - 1) / 2):
        raise ArgumentError(f"x must be greater than (p - 1) / 2 = {(p - 1) / 2} everywhere")
    steps = core.expand_dims(x, -1) - core.arange(p, x.dtype) * 0.5
    return steps + core.where(steps > 0, 0.0, math.nan)


@operator("Mvlgamma", p=positive)
def mvlgamma(x: Array, *, p: int) -> Array:
    """The log of the multivariate gamma function of dimension p, for x > (p - 1) / 2."""
    total = core.reduce_sum(_log_gamma(_half_steps(x, p)), -1)
    return core.cast(total + p * (p - 1) / 4 * math.log(math.pi), core.dtype_of(x))


@operator("MvlgammaGrad", p=positive)
def mvlgamma_grad(dy: Array, x: Array, *, p: int) -> Array:
    """The gradient of Mvlgamma."""
    slope = core.reduce_sum(_digamma(_half_steps(x, p)), -1)
    return core.cast(shaped(dy, slope.shape, "dy") * slope, core.dtype_of(x))


# The trapezoid rule in u, with s = exp(u - exp(-u)), integrates a decaying function over s > 0.
_U = np.arange(-3.6, 20, 0.2)
_NODES = np.exp(_U - np.exp(-_U))
_WEIGHTS = 0.2 * _NODES * (1 + np.exp(-_U))


@operator("RandomGammaGrad")
def random_gamma_grad(alpha: Array, sample: Array) -> Array:
    """The derivative of a Gamma(alpha, 1) sample by alpha, with its quantile held fixed.

    That is -(dF/dalpha) / f for the distribution function F and density f. It is integrated from
    the sample towards the nearer tail.
    """
    alpha, sample = core.promote(checked(alpha, "alpha", kinds="f"), sample)
    a, x = (core.cast(core.expand_dims(v, -1), dtypes.FLOAT64) for v in (alpha, sample))
    at_zero = x == 0
    x = core.where(at_zero, 1, x)
    upwards = (x >= a) & (x >= 1)
    width = core.stop_gradient(1 / (abs(x - a) + core.sqrt(x) + core.minimum(a, 1)))
    distance = width * core.asarray(_NODES)
    # With t = x e^s, the density falls exponentially in t upwards, and in s downwards.
    s = core.where(upwards, core.log1p(distance), -distance)
    density = core.exp(core.where(upwards, a - 1, a) * s - x * core.expm1(s))
    terms = (core.log(x) + s - _digamma(a)) * density * core.asarray(_WEIGHTS)
    total = core.where(upwards, x, -x) * width * core.reduce_sum(terms, -1, keepdims=True)
    result = core.where(a > 0, core.where(at_zero, 0, total), math.nan)
    return core.cast(core.squeeze(result, -1), alpha.dtype)
