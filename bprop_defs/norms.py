"""Rules of norms, spreads and running sums of exponentials. The gradient of a norm at 0 is 0."""

import math

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P


def reduced_axes(x, axis):
    return F.normalize_axes(axis, x.ndim) or F.normalize_axes(None, x.ndim)


def kept(y, x, axes):
    """A reduction's result, or its cotangent, with the reduced axes back at size 1."""
    return F.widen(F.reshape(y, [1 if k in axes else n for k, n in enumerate(x.shape)]))


def norm_slope(x, norm, p):
    ratio = F.widen(x) / F.where(norm == 0, 1, norm)
    if p == 2:
        return ratio
    return P.Sign()(ratio) * F.where(ratio == 0, 1, F.abs(ratio)) ** (p - 1)


@bprop_getters.register(P.LpNorm)
def get_bprop_lp_norm(self):
    def bprop(x, out, dout):
        if self.p == 0:
            return (F.zeros_like(x),)
        axes = reduced_axes(x, self.axis)
        norm = kept(out, x, axes)
        if abs(self.p) == math.inf:
            is_extreme = F.abs(x) == norm
            slope = F.widen(F.sign(x)) * is_extreme / F.maximum(F.sum(is_extreme, axes, True), 1)
        else:
            slope = norm_slope(x, norm, self.p)
        return (F.cast(F.where(norm <= self.epsilon, 0, kept(dout, x, axes) * slope), x.dtype),)

    return bprop


@bprops.register(P.EuclideanNorm)
def bprop_euclidean_norm(x, axes, out, dout):
    along = reduced_axes(x, axes)
    slope = norm_slope(x, F.real(kept(out, x, along)), 2)
    return F.cast(F.real(kept(dout, x, along)) * slope, x.dtype), F.zeros_like(axes)


def through_limit(x, limit, norm, p, dout):
    """The gradients for x and for the limit of its norm."""
    is_long = norm > limit
    safe = F.where(is_long, norm, 1)
    d_limit = F.where(is_long, F.real(F.conj(dout) * (F.widen(x) / safe)), 0)
    d_norm = -F.sum_to(d_limit * (limit / safe), norm.shape)
    direct = F.sum_to(dout * F.where(is_long, limit / safe, 1), x.shape)
    return F.cast(direct + d_norm * norm_slope(x, norm, p), x.dtype), F.unbroadcast(d_limit, limit)


@bprop_getters.register(P.ClipByNorm)
def get_bprop_clip_by_norm(self):
    def bprop(x, clip_norm, out, dout):
        norm = P.EuclideanNorm(True)(F.widen(x), reduced_axes(x, self.axis))
        return through_limit(x, clip_norm, norm, 2, dout)

    return bprop


@bprop_getters.register(P.Renorm)
def get_bprop_renorm(self):
    def bprop(x, out, dout):
        others = F.replace_at(range(x.ndim), F.normalize_axis(self.dim, x.ndim))
        sizes = F.abs(F.widen(x)) if F.is_complex(x) or not others else F.widen(x)
        norm = P.LpNorm(others, self.p, True, 0.0)(sizes) if others else sizes
        return through_limit(x, self.maxnorm, norm, self.p, dout)[:1]

    return bprop


@bprop_getters.register(P.ReduceStd)
def get_bprop_reduce_std(self):
    def bprop(x, out, dout):
        axes = reduced_axes(x, self.axis)
        count = math.prod([x.shape[k] for k in axes])
        centred = F.widen(x) - F.mean(F.widen(x), axes, True)
        slope = norm_slope(centred, kept(out[0], x, axes), 2) / (
            count - 1 if self.unbiased else count
        )
        return (F.cast(kept(dout[0], x, axes) * slope + kept(dout[1], x, axes) / count, x.dtype),)

    return bprop


@bprops.register(P.CountNonZero)
def bprop_count_nonzero(x, out, dout):
    return (F.zeros_like(x),)


@bprop_getters.register(P.CumulativeLogsumexp)
def get_bprop_cumulative_logsumexp(self):
    def bprop(x, axis, out, dout):
        dx = P.CumulativeLogsumexpGrad(self.exclusive, self.reverse)(x, axis, dout)
        return dx, F.zeros_like(axis)

    return bprop
