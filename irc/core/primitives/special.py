"""Special functions on float64, most of them relatives of gamma: kernels, and ONNX formulas."""

import inspect
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from irc import core, dims, dtypes
from irc.core.primitive import Primitive
from irc.core.primitives.elementwise import composed, line_up
from irc.core.tensor import NDArray, Tensor, Type

# The Bernoulli numbers B2, B4...
_BERNOULLI = (
    *(1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510),
    *(43867 / 798, -174611 / 330, 854513 / 138, -236364091 / 2730),
)
_SHIFT = 12  # from here on, the asymptotic series with these terms are exact in float64
_STIRLING = tuple(b / ((2 * k + 2) * (2 * k + 1)) for k, b in enumerate(_BERNOULLI[:7]))
_DIGAMMA = tuple(b / (2 * k + 2) for k, b in enumerate(_BERNOULLI[:7]))
_ZETA = tuple(b / math.factorial(2 * k + 2) for k, b in enumerate(_BERNOULLI))


def special_function(
    name: str, kernel: Callable[..., NDArray], formula: Callable[..., Tensor] | None
) -> Primitive:
    """A primitive on floats of one dtype that broadcast. The formula is its ONNX form."""

    def infer(*xs: Tensor, **params: object) -> Type:
        if formula:  # a damaged file must fail here, and not only when it is lowered
            inspect.signature(formula).bind(*xs, **params)
        return Type(xs[0].dtype, dims.broadcast_shapes(*(x.shape for x in xs)))

    primitive: Primitive = Primitive(
        name,
        kernel=kernel,
        infer=infer,
        lower=formula and composed(formula),
        batch_some=lambda mapped, *xs, **params: primitive(*line_up(mapped, xs), **params),
        elementwise=True,
    )
    return primitive


def from_scipy(name: str, *operands: NDArray | int) -> NDArray:
    import scipy.special

    return np.asarray(getattr(scipy.special, name)(*operands))


def polynomial(x: Tensor, coefficients: tuple[float, ...] | list[float]) -> Tensor:
    """c0 + c1 x + c2 x²..."""
    total = coefficients[-1] * x + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * x + coefficient
    return total


def _skipped(x: Tensor) -> Tensor:
    return core.expand_dims(x, -1) + core.arange(_SHIFT, x.dtype)


def log_gamma_formula(x: Tensor) -> Tensor:
    """Stirling's series after a shift, and the reflection formula below 0."""
    positive = core.where(x < 0, 1 - x, x)
    z = positive + _SHIFT
    stirling = (z - 0.5) * core.log(z) - z + polynomial(1 / (z * z), _STIRLING) / z
    direct = (
        stirling + math.log(2 * math.pi) / 2 - core.reduce_sum(core.log(_skipped(positive)), -1)
    )
    sine = core.absolute(core.sin(math.pi * (x - core.round_even(x))))
    result = core.where(x < 0, math.log(math.pi) - core.log(sine) - direct, direct)
    return core.where(core.isinf(x), x, core.where((x == 1) | (x == 2), 0, result))


def digamma_formula(x: Tensor) -> Tensor:
    positive = core.where(x < 0, 1 - x, x)
    z = positive + _SHIFT
    tail = (0.5 + polynomial(1 / (z * z), _DIGAMMA) / z) / z
    direct = core.log(z) - tail - core.reduce_sum(1 / _skipped(positive), -1)
    fraction = x - core.round_even(x)
    reflected = core.where(fraction == 0, math.nan, direct - math.pi / core.tan(math.pi * fraction))
    return core.where(x == 0, -1 / x, core.where(x < 0, reflected, direct))


LOG_GAMMA = special_function("CoreLogGamma", lambda x: from_scipy("gammaln", x), log_gamma_formula)
DIGAMMA = special_function("CoreDigamma", lambda x: from_scipy("psi", x), digamma_formula)


def zeta_and_slope(s: Tensor, q: Tensor) -> tuple[Tensor, Tensor]:
    """Hurwitz's zeta function for q > 0 and its derivative by s, by Euler and Maclaurin's sum."""
    powers = _skipped(q) ** -core.expand_dims(s, -1)
    z = q + _SHIFT
    tail, d_tail = z / (s - 1) + 0.5, -z / core.square(s - 1)
    rising, d_rising = s / z, 1 / z
    for k, coefficient in enumerate(_ZETA):
        tail, d_tail = tail + coefficient * rising, d_tail + coefficient * d_rising
        factor = (s + (2 * k + 1)) * (s + (2 * k + 2))
        d_rising = (d_rising * factor + rising * (2 * s + (4 * k + 3))) / (z * z)
        rising = rising * factor / (z * z)
    scale = z**-s
    value = core.reduce_sum(powers, -1) + core.where(scale == 0, 0, scale * tail)
    d_head = core.reduce_sum(powers * core.log(_skipped(q)), -1)
    return value, scale * (d_tail - core.log(z) * tail) - d_head


def zeta_formula(s: Tensor, q: Tensor) -> Tensor:
    """A negative q needs a whole s. Its negative terms are a difference of two positive sums."""
    s, q = core.broadcast_arrays(s, q)
    fraction = q - core.floor(q)
    starts = core.stack([core.where(q > 0, q, fraction), 1 - fraction, 1 - q])
    first, second, third = core.unstack(zeta_and_slope(s, starts)[0])
    mirrored = first + core.where(s % 2 == 0, second - third, third - second)
    below = core.where(fraction == 0, math.inf, core.where(s == core.floor(s), mirrored, math.nan))
    return core.where(
        s < 1, math.nan, core.where(s == 1, math.inf, core.where(q > 0, first, below))
    )


ZETA = special_function("CoreZeta", lambda s, q: from_scipy("zeta", s, q), zeta_formula)


def _quadrature(steepness: Tensor) -> tuple[Tensor, Tensor]:
    """Nodes and weights, on a last axis, to integrate a decaying function from 0 to infinity.

    It is the trapezoid rule in u, with the nodes exp(u - exp(-u)) / steepness.
    """
    u = core.arange(160, dtypes.FLOAT64) * 0.15 - 3.6
    nodes = core.exp(u - core.exp(-u)) / core.stop_gradient(steepness)
    return nodes, nodes * (0.15 * (1 + core.exp(-u)))


class GammaTail(NamedTuple):
    """The integral of a gamma density from x towards the nearer tail, in units of x f(x)."""

    is_upper: Tensor
    mass: Tensor
    slope: Tensor  # the derivative of the lower tail by the shape a


def gamma_tail(a: Tensor, x: Tensor) -> GammaTail:
    is_upper = (x >= a) & (x >= 1)
    a, x, upwards = core.expand_dims(a, -1), core.expand_dims(x, -1), is_upper[..., None]
    distance, weights = _quadrature(core.absolute(x - a) + core.sqrt(x) + 1)
    # With t = x e^s, the density falls exponentially in t upwards, and in s downwards.
    s = core.where(upwards, core.log1p(distance), -distance)
    masses = core.exp(core.where(upwards, a - 1, a) * s - x * core.expm1(s)) * weights
    slope = core.reduce_sum((core.log(x) - DIGAMMA(a) + s) * masses, -1)
    return GammaTail(is_upper, core.reduce_sum(masses, -1), core.where(is_upper, -slope, slope))


def gamma_tail_unit(a: Tensor, x: Tensor) -> Tensor:
    return core.exp(a * core.log(x) - x - LOG_GAMMA(a))


def incomplete_gamma_formula(a: Tensor, x: Tensor, *, upper: bool) -> Tensor:
    tail = gamma_tail(a, x)
    mass = core.where((x == 0) | (x == math.inf), 0, tail.mass * gamma_tail_unit(a, x))
    return core.where(a > 0, core.where(tail.is_upper == upper, mass, 1 - mass), math.nan)


def _incomplete_gamma_kernel(a: NDArray, x: NDArray, *, upper: bool) -> NDArray:
    return np.where(a > 0, from_scipy("gammaincc" if upper else "gammainc", a, x), np.nan)


INCOMPLETE_GAMMA = special_function(
    "CoreIncompleteGamma", _incomplete_gamma_kernel, incomplete_gamma_formula
)


def incomplete_beta_and_slopes(a: Tensor, b: Tensor, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The regularized incomplete beta function for 0 < x < 1, and its derivatives by a and b.

    The density is integrated over logit(t), in which it has one peak, towards the nearer tail.
    """
    is_upper = x * (a + b + 2) > a + 1
    p, q = core.where(is_upper, b, a), core.where(is_upper, a, b)
    near = core.where(is_upper, core.log1p(-x), core.log(x))
    far = core.where(is_upper, core.log(x), core.log1p(-x))
    steepness = core.absolute(a - (a + b) * x) + core.sqrt((a + b) * x * (1 - x)) + 1
    distance, weights = _quadrature(steepness[..., None])
    # From x to the node, log(1 - t) grows by `rise`, and log(t) by rise - distance.
    rise = -core.log1p(core.exp(near)[..., None] * core.expm1(-distance))
    masses = core.exp((p + q)[..., None] * rise - p[..., None] * distance) * weights
    unit = core.exp(p * near + q * far + LOG_GAMMA(p + q) - LOG_GAMMA(p) - LOG_GAMMA(q))
    mass = unit * core.reduce_sum(masses, -1)
    by_p = unit * core.reduce_sum(masses * (rise - distance), -1)
    by_p = by_p + mass * (near + DIGAMMA(p + q) - DIGAMMA(p))
    by_q = unit * core.reduce_sum(masses * rise, -1) + mass * (far + DIGAMMA(p + q) - DIGAMMA(q))
    value = core.where(is_upper, 1 - mass, mass)
    return value, core.where(is_upper, -by_q, by_p), core.where(is_upper, -by_p, by_q)


def incomplete_beta_formula(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    value = core.where((x == 0) | (x == 1), x, incomplete_beta_and_slopes(a, b, x)[0])
    return core.where((a > 0) & (b > 0), value, math.nan)


INCOMPLETE_BETA = special_function(
    "CoreIncompleteBeta",
    lambda a, b, x: np.where((a > 0) & (b > 0), from_scipy("betainc", a, b, x), np.nan),
    incomplete_beta_formula,
)


def erfinv_formula(x: Tensor) -> Tensor:
    """Winitzki's estimate, which is good to three digits, and three of Halley's steps."""
    size = core.absolute(x)
    logarithm = core.log((1 - size) * (1 + size))
    middle = 2 / (math.pi * 0.147) + logarithm / 2
    y = core.sqrt(core.maximum(core.sqrt(middle * middle - logarithm / 0.147) - middle, 0))
    for _ in range(3):
        excess = core.where(size < 0.5, core.erf(y) - size, (1 - size) - core.erfc(y))
        step = excess * core.exp(y * y) * (math.sqrt(math.pi) / 2)
        y = y - step / (1 + y * step)
    return core.sign(x) * core.where(size == 1, math.inf, y)


ERFINV = special_function("CoreErfinv", lambda x: from_scipy("erfinv", x), erfinv_formula)

# This one takes any float dtype. ONNX cannot see the bits of a number.
NEXT_AFTER = special_function("CoreNextAfter", np.nextafter, None)
