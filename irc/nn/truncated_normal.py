"""The standard normal distribution cut to [low, high], in float64 and far into its tails."""

import math

from irc import core
from irc.core import Tensor
from irc.nn.special import erfinv

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_MILLS_RATIO = (1.0, -1.0, 3.0, -15.0, 105.0, -945.0, 10395.0, -135135.0, 2027025.0)
FAR = 1e8  # stands for an infinite bound


def _log_density(z: Tensor) -> Tensor:
    return -0.5 * z * z - _LOG_ROOT_TWO_PI


def _log_cdf(z: Tensor) -> Tensor:
    near, far = core.where(z > -20, z, 0), core.where(z > -20, -20, z)
    terms = core.square(far[..., None]) ** -core.arange(len(_MILLS_RATIO), z.dtype) * core.asarray(
        _MILLS_RATIO
    )
    series = _log_density(far) + core.log(core.reduce_sum(terms, -1) / -far)
    return core.where(z > -20, core.log(core.erfc(-near / math.sqrt(2)) / 2), series)


def _mirrored(low: Tensor, high: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A sign that moves the range to the lower tail, where the distribution function is exact."""
    flips = low + high > 0
    return flips, core.where(flips, -high, low), core.where(flips, -low, high)


def quantile(share: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """The point that has this share of the distribution below it, for 0 < share < 1."""
    flips, a, b = _mirrored(low, high)
    share = core.where(flips, 1 - share, share)
    at_a, at_b = core.unstack(_log_cdf(core.stack(core.broadcast_arrays(a, b))))
    target = at_b + core.log(share + (1 - share) * core.exp(at_a - at_b))
    fixed = core.stop_gradient(target)
    in_tail = -core.sqrt(-2 * fixed - core.log(-4 * math.pi * fixed))
    z = core.where(fixed > -20, math.sqrt(2) * erfinv(2 * core.exp(fixed) - 1), in_tail)
    for _ in range(3):  # Newton's method, which also brings in the derivatives
        reached = _log_cdf(z)
        z = z - (reached - target) * core.exp(reached - _log_density(z))
    return core.where(flips, -z, z)


def quantile_slopes(z: Tensor, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    """The derivatives of a `quantile` z by the two bounds, with its share held fixed."""
    flips, a, b = _mirrored(low, high)
    z = core.where(flips, -z, z)
    at_a, at_z, at_b = core.unstack(_log_cdf(core.stack(core.broadcast_arrays(a, z, b))))
    whole = core.expm1(at_a - at_b)
    above = core.expm1(at_z - at_b) / whole
    below = core.exp(at_z - at_b) * core.expm1(at_a - at_z) / whole
    by_a, by_b = above * core.exp((z - a) * (z + a) / 2), below * core.exp((z - b) * (z + b) / 2)
    return core.where(flips, by_b, by_a), core.where(flips, by_a, by_b)
