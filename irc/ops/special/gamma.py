"""The gamma function and its relatives."""

import math

from irc import core
from irc.core import Tensor
from irc.nn import special
from irc.nn.checks import checked, guarded, refuse_if_known, shaped
from irc.ops.attributes import positive
from irc.ops.base import operator


@operator("Lgamma")
def lgamma(x: Tensor) -> Tensor:
    """log |Γ(x)|."""
    return special.log_gamma(x)


@operator("Digamma")
def digamma(x: Tensor) -> Tensor:
    """The derivative of Lgamma."""
    return special.digamma(x)


@operator("Polygamma")
def polygamma(order: Tensor, x: Tensor) -> Tensor:
    """That derivative of Digamma."""
    order = core.as_indices(checked(order, "the order", kinds="iu"))
    return special.polygamma(guarded(order, order >= 0, "the order may not be negative"), x)


@operator("Zeta")
def zeta(s: Tensor, q: Tensor) -> Tensor:
    """The sum of (q + k)^-s over k = 0, 1... for s > 1. A negative q needs a whole s."""
    return special.zeta(s, q)


@operator("ZetaGradS")
def zeta_grad_s(s: Tensor, q: Tensor) -> Tensor:
    """The derivative of Zeta by s; 0 where q is negative."""
    return special.zeta_slope(s, q)


@operator("Igamma")
def igamma(a: Tensor, x: Tensor) -> Tensor:
    """The regularized lower incomplete gamma function, for a > 0 and x >= 0."""
    return special.incomplete_gamma(a, x, False)


@operator("Igammac")
def igammac(a: Tensor, x: Tensor) -> Tensor:
    """1 - Igamma, accurate in the tail."""
    return special.incomplete_gamma(a, x, True)


@operator("IgammaGradA")
def igamma_grad_a(a: Tensor, x: Tensor) -> Tensor:
    """The derivative of Igamma by a."""
    return special.incomplete_gamma_slope(a, x)


@operator("RandomGammaGrad")
def random_gamma_grad(alpha: Tensor, sample: Tensor) -> Tensor:
    """The derivative of a Gamma(alpha, 1) sample by alpha, with its quantile held fixed."""
    return special.gamma_sample_slope(checked(alpha, "alpha", kinds="f"), sample)


@operator("Betainc")
def betainc(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    """The regularized incomplete beta function, for a > 0, b > 0 and x from 0 to 1."""
    return special.incomplete_beta(a, b, x)


@operator("BetaincGradAB")
def betainc_grad_ab(a: Tensor, b: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """The derivatives of Betainc by a and by b."""
    return special.incomplete_beta_slopes(a, b, x)


def _half_steps(x: Tensor, p: int) -> Tensor:
    """x, x - 1/2... x - (p - 1)/2 along a new axis."""
    x, bound = special.precise(checked(x, "x", kinds="f")), (p - 1) / 2
    message = f"x must be greater than (p - 1) / 2 = {bound} everywhere"
    refuse_if_known(core.reduce_any(x <= bound), message)
    steps = core.expand_dims(x, -1) - core.arange(p, x.dtype) * 0.5
    return steps + core.where(steps > 0, 0.0, math.nan)


@operator("Mvlgamma", p=positive)
def mvlgamma(x: Tensor, *, p: int) -> Tensor:
    """The log of the multivariate gamma function of dimension p, for x > (p - 1) / 2."""
    total = core.reduce_sum(special.log_gamma(_half_steps(x, p)), -1)
    return core.cast(total + p * (p - 1) / 4 * math.log(math.pi), core.dtype_of(x))


@operator("MvlgammaGrad", p=positive)
def mvlgamma_grad(dy: Tensor, x: Tensor, *, p: int) -> Tensor:
    """The gradient of Mvlgamma."""
    slope = core.reduce_sum(special.digamma(_half_steps(x, p)), -1)
    return core.cast(shaped(dy, slope.shape, "dy") * slope, core.dtype_of(x))
