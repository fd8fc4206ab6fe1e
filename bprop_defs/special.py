"""Rules of the special functions and of colour conversion. Most slopes are taken in float64."""

import math

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P
from irc.core.primitives.bessel import BESSEL
from irc.core.primitives.special import (
    DIGAMMA,
    ERFINV,
    INCOMPLETE_BETA,
    INCOMPLETE_GAMMA,
    LOG_GAMMA,
    NEXT_AFTER,
    ZETA,
)

from .elementwise import bprop_mod


def precise(x):
    return F.cast(x, "float64")


@bprops.register(LOG_GAMMA)
@bprops.register(P.Lgamma)
def bprop_lgamma(x, out, dout):
    return (F.unbroadcast(dout * P.Digamma()(precise(x)), x),)


@bprops.register(DIGAMMA)
@bprops.register(P.Digamma)
def bprop_digamma(x, out, dout):
    return (F.unbroadcast(dout * P.Zeta()(2, precise(x)), x),)


@bprops.register(P.Polygamma)
def bprop_polygamma(order, x, out, dout):
    slope = P.Polygamma()(F.cast(order, "int64") + 1, precise(x))
    return F.zeros_like(order), F.unbroadcast(dout * slope, x)


@bprops.register(ZETA)
@bprops.register(P.Zeta)
def bprop_zeta(s, q, out, dout):
    by_s = P.ZetaGradS()(precise(s), precise(q))
    by_q = -precise(s) * P.Zeta()(precise(s) + 1, precise(q))
    return F.unbroadcast(dout * by_s, s), F.unbroadcast(dout * by_q, q)


def through_igamma(a, x, dout):
    shape, point = precise(a), precise(x)
    density = F.exp(P.Xlogy()(shape - 1, point) - point - P.Lgamma()(shape))
    density = F.where(point == math.inf, 0, density)
    return F.unbroadcast(dout * P.IgammaGradA()(shape, point), a), F.unbroadcast(dout * density, x)


@bprops.register(P.Igamma)
def bprop_igamma(a, x, out, dout):
    return through_igamma(a, x, dout)


@bprops.register(P.Igammac)
def bprop_igammac(a, x, out, dout):
    return through_igamma(a, x, -dout)


@bprop_getters.register(INCOMPLETE_GAMMA)
def get_bprop_incomplete_gamma(self):
    return lambda a, x, out, dout: through_igamma(a, x, -dout if self.upper else dout)


@bprops.register(INCOMPLETE_BETA)
@bprops.register(P.Betainc)
def bprop_betainc(a, b, x, out, dout):
    p, q, point = precise(a), precise(b), precise(x)
    by_a, by_b = P.BetaincGradAB()(p, q, point)
    log_beta = P.Lgamma()(p) + P.Lgamma()(q) - P.Lgamma()(p + q)
    density = F.exp(P.Xlogy()(p - 1, point) + P.Xlogy()(q - 1, 1 - point) - log_beta)
    da, db = F.unbroadcast(dout * by_a, a), F.unbroadcast(dout * by_b, b)
    return da, db, F.unbroadcast(dout * density, x)


@bprops.register(ERFINV)
@bprops.register(P.Erfinv)
def bprop_erfinv(x, out, dout):
    slope = math.sqrt(math.pi) / 2 * F.exp(F.square(P.Erfinv()(precise(x))))
    return (F.unbroadcast(dout * slope, x),)


def through_bessel(x, kind, order, dout):
    """The slope is made of the neighbouring orders, which has no 0 / 0 at the origin."""
    point = precise(x)
    above = BESSEL(point, kind=kind, order=order + 1)
    is_ordinary = kind in ("j", "y")
    if order == 0:
        slope = -above if is_ordinary else above
    else:
        below = BESSEL(point, kind=kind, order=order - 1)
        slope = (below - above if is_ordinary else below + above) / 2
    if kind in ("k", "ke"):
        slope = -slope
    if kind in ("ie", "ke"):
        own = BESSEL(point, kind=kind, order=order)
        slope = slope - F.sign(point) * own if kind == "ie" else slope + own
    return (F.unbroadcast(dout * slope, x),)


@bprop_getters.register(BESSEL)
def get_bprop_bessel(self):
    return lambda x, out, dout: through_bessel(x, self.kind, self.order, dout)


def register_bessel(kind, order):
    @bprops.register(getattr(P, f"Bessel{kind[0].upper()}{order}{kind[1:]}"))
    def bprop(x, out, dout):
        return through_bessel(x, kind, order, dout)


for bessel_kind in ("j", "y", "i", "ie", "k", "ke"):
    register_bessel(bessel_kind, 0)
    register_bessel(bessel_kind, 1)


@bprops.register(P.Sinc)
def bprop_sinc(x, out, dout):
    return (F.unbroadcast(P.SincGrad()(x, dout), x),)


@bprop_getters.register(P.Logit)
def get_bprop_logit(self):
    return lambda x, out, dout: (P.LogitGrad(self.eps)(dout, x),)


@bprops.register(P.Hypot)
def bprop_hypot(x, y, out, dout):
    """The gradient at the origin is 0."""
    length = F.widen(out) if F.widen(out).dtype == out.dtype else P.Hypot()(F.widen(x), F.widen(y))
    length = F.where(length == 0, 1, length)
    return F.unbroadcast(dout * (x / length), x), F.unbroadcast(dout * (y / length), y)


@bprops.register(NEXT_AFTER)
@bprops.register(P.NextAfter)
def bprop_next_after(x, towards, out, dout):
    return F.unbroadcast(dout, x), F.zeros_like(towards)


@bprops.register(P.Angle)
def bprop_angle(x, out, dout):
    """The gradient at 0 is 0."""
    if not F.is_complex(x):
        return (F.zeros_like(x),)
    return (F.make_complex(0, F.where(x == 0, 0, dout)) / F.conj(F.where(x == 0, 1, x)),)


@bprops.register(P.Polar)
def bprop_polar(modulus, angle, out, dout):
    turned = dout * F.conj(P.Polar()(1, F.cast(angle, F.real(out).dtype)))
    return F.unbroadcast(F.real(turned), modulus), F.unbroadcast(F.imag(turned) * modulus, angle)


@bprops.register(P.Fmax)
@bprops.register(P.Fmin)
def bprop_fmax(x, y, out, dout):
    """A NaN equals no result, so it gets nothing. A tie gives half to each side."""
    share = F.where(F.equal(x, y), dout * 0.5, dout)
    dx, dy = F.where(out == x, share, 0), F.where(out == y, share, 0)
    return F.unbroadcast(dx, x), F.unbroadcast(dy, y)


@bprops.register(P.NanToNum)
def bprop_nan_to_num(x, out, dout):
    return (F.where(F.isfinite(x), dout, 0),)


@bprops.register(P.Trunc)
def bprop_trunc(x, out, dout):
    return (F.zeros_like(x),)


bprops.register(P.TruncateMod)(bprop_mod)


@bprop_getters.register(P.Mvlgamma)
def get_bprop_mvlgamma(self):
    return lambda x, out, dout: (P.MvlgammaGrad(self.p)(dout, x),)


@bprops.register(P.RGBToHSV)
def bprop_rgb_to_hsv(images, out, dout):
    return (P.RGBToHSVGrad()(dout, images),)
