"""Rules of random operators: the derivative with the underlying uniform numbers held fixed."""

from irc import bprops
from irc import functional as F
from irc import ops as P


@bprops.register(P.Bernoulli)
def bprop_bernoulli(x, p, step, out, dout):
    return F.zeros_like(x), F.zeros_like(p), None


@bprops.register(P.LogNormalReverse)
def bprop_log_normal_reverse(x, step, out, dout):
    return F.zeros_like(x), None


@bprops.register(P.ParameterizedTruncatedNormal)
def bprop_truncated_normal(shape, mean, stdevs, low, high, step, out, dout):
    gradients = P.ParameterizedTruncatedNormalGrad()(mean, stdevs, low, high, out, dout)
    return F.zeros_like(shape), *gradients, None
