"""Special functions. Most compute in float64, and all round once. Integers give float32."""

import math

from irc import core, dtypes
from irc.core import Tensor
from irc.core.primitives import special as primitives
from irc.core.primitives.bessel import BESSEL
from irc.dtypes import DType
from irc.errors import ArgumentError
from irc.nn.norms import scaled_norm

# Of sinc and of its derivative, in powers of x², for |x| < 1/4.
_SINC = tuple((-(math.pi**2)) ** k / math.factorial(2 * k + 1) for k in range(10))
_SINC_SLOPE = tuple(2 * k * coefficient for k, coefficient in enumerate(_SINC))[1:]


def float_dtype(*values: Tensor) -> DType:
    """The dtype of a real function of these values."""
    dtype = core.result_type(*values)
    if dtypes.is_complex(dtype):
        raise ArgumentError(f"the inputs must be real, got {dtype}")
    return dtype if dtypes.is_float(dtype) else dtypes.FLOAT32


def precise(x: Tensor | int) -> Tensor:
    return core.cast(x, dtypes.FLOAT64)


def log_gamma(x: Tensor) -> Tensor:
    """log |Γ(x)|."""
    return core.cast(primitives.LOG_GAMMA(precise(x)), float_dtype(x))


def digamma(x: Tensor) -> Tensor:
    return core.cast(primitives.DIGAMMA(precise(x)), float_dtype(x))


def zeta(s: Tensor, q: Tensor) -> Tensor:
    """The sum of (q + k)^-s over k = 0, 1... for s > 1. A negative q needs a whole s."""
    return core.cast(primitives.ZETA(precise(s), precise(q)), float_dtype(s, q))


def zeta_slope(s: Tensor, q: Tensor) -> Tensor:
    """The derivative of `zeta` by s. Where q is negative, s cannot move, and it is 0."""
    start = core.where(precise(q) < 0, 1, precise(q))
    slope = core.where(precise(s) > 1, primitives.zeta_and_slope(precise(s), start)[1], math.nan)
    return core.cast(core.where(precise(q) < 0, 0, slope), float_dtype(s, q))


def polygamma(order: Tensor, x: Tensor) -> Tensor:
    """That derivative of `digamma`."""
    n = precise(core.maximum(order, 1))
    factor = core.where(n % 2 == 0, -1, 1) * core.exp(primitives.LOG_GAMMA(n + 1))
    higher = factor * primitives.ZETA(n + 1, precise(x))
    return core.cast(core.where(order == 0, digamma(precise(x)), higher), float_dtype(x))


def incomplete_gamma(a: Tensor, x: Tensor, upper: bool) -> Tensor:
    """The share of a Gamma(a, 1) distribution below x, or above it."""
    value = primitives.INCOMPLETE_GAMMA(precise(a), precise(x), upper=upper)
    return core.cast(value, float_dtype(a, x))


def incomplete_gamma_slope(a: Tensor, x: Tensor) -> Tensor:
    """The derivative of the lower `incomplete_gamma` by a."""
    is_end = (precise(x) == 0) | (precise(x) == math.inf)
    inner = core.where(is_end, 1, precise(x))
    slope = primitives.gamma_tail(precise(a), inner).slope
    slope = core.where(is_end, 0, slope * primitives.gamma_tail_unit(precise(a), inner))
    return core.cast(core.where(precise(a) > 0, slope, math.nan), float_dtype(a, x))


def gamma_sample_slope(a: Tensor, x: Tensor) -> Tensor:
    """The derivative of a Gamma(a, 1) sample x by a, with its quantile held fixed."""
    inner = core.where(precise(x) == 0, 1, precise(x))
    slope = -precise(x) * primitives.gamma_tail(precise(a), inner).slope
    return core.cast(core.where(precise(a) > 0, slope, math.nan), float_dtype(a, x))


def incomplete_beta(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    """The share of a Beta(a, b) distribution below x."""
    value = primitives.INCOMPLETE_BETA(precise(a), precise(b), precise(x))
    return core.cast(value, float_dtype(a, b, x))


def incomplete_beta_slopes(a: Tensor, b: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """The derivatives of `incomplete_beta` by a and by b."""
    is_end, dtype = (precise(x) == 0) | (precise(x) == 1), float_dtype(a, b, x)
    inner = core.where(is_end, 0.5, precise(x))
    _, by_a, by_b = primitives.incomplete_beta_and_slopes(precise(a), precise(b), inner)
    factor = core.where((precise(a) > 0) & (precise(b) > 0), precise(~is_end), math.nan)
    return core.cast(by_a * factor, dtype), core.cast(by_b * factor, dtype)


def erfinv(x: Tensor) -> Tensor:
    return core.cast(primitives.ERFINV(precise(x)), float_dtype(x))


def bessel(x: Tensor, kind: str, order: int) -> Tensor:
    """`kind` is "j", "y", "i" or "k", or "ie" and "ke" for I exp(-|x|) and K exp(x)."""
    return core.cast(BESSEL(precise(x), kind=kind, order=order), float_dtype(x))


def next_after(x: Tensor, towards: Tensor) -> Tensor:
    """The neighbour of x in its dtype. Its slope in x is 1. ONNX has no form of it."""
    dtype = float_dtype(x, towards)
    return primitives.NEXT_AFTER(core.cast(x, dtype), core.cast(towards, dtype))


def hypot(x: Tensor, y: Tensor) -> Tensor:
    """sqrt(x² + y²) without overflow. Its gradient at the origin is 0."""
    dtype = float_dtype(x, y)
    pair = core.stack(core.broadcast_arrays(core.cast(x, dtype), core.cast(y, dtype)))
    is_far = core.reduce_any(core.isinf(pair), 0)  # even beside a NaN
    return core.cast(core.where(is_far, math.inf, scaled_norm(pair, 2, 0)), dtype)


def sinc_and_slope(x: Tensor) -> tuple[Tensor, Tensor]:
    """sin(πx) / πx and its derivative. A series near 0 keeps all derivatives exact there."""
    dtype = core.dtype_of(x) if core.is_complex(x) else float_dtype(x)
    x = core.widen(core.cast(x, dtype))
    is_near = core.absolute(x) < 0.25
    near, far = core.where(is_near, x, 0), core.where(is_near, 1, x)
    whole = core.round_even(core.real(far))
    angle = math.pi * (far - whole)
    signed = core.where(whole % 2 == 0, far, -far)
    ratio = core.sin(angle) / (math.pi * signed)
    value = core.where(is_near, primitives.polynomial(near * near, _SINC), ratio)
    near_slope = near * primitives.polynomial(near * near, _SINC_SLOPE)
    slope = core.where(is_near, near_slope, core.cos(angle) / signed - ratio / far)
    return core.cast(value, dtype), core.cast(slope, dtype)


def sinc(x: Tensor) -> Tensor:
    return sinc_and_slope(x)[0]
