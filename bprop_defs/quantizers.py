"""Rules of the quantizers with learned or tracked ranges."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P

LEARNED = "rounding passes the gradient straight through, to x and to the range"
TRACKED = "the range is a statistic, which is not learned"


@bprops.register(P.MinMaxUpdatePerLayer, convention=TRACKED)
@bprops.register(P.MinMaxUpdatePerChannel, convention=TRACKED)
def bprop_min_max_update(x, low, high, out, dout):
    return F.zeros_like((x, low, high))


@bprop_getters.register(P.FakeLearnedScaleQuantPerLayer, convention=LEARNED)
def get_bprop_learned_scale_per_layer(self):
    gradients = P.FakeLearnedScaleQuantPerLayerGrad(0, self.neg_trunc)
    return lambda x, alpha, top, out, dout: (*gradients(dout, x, alpha, top), F.zeros_like(top))


@bprop_getters.register(P.FakeLearnedScaleQuantPerChannel, convention=LEARNED)
def get_bprop_learned_scale_per_channel(self):
    gradients = P.FakeLearnedScaleQuantPerChannelGrad(0, self.neg_trunc, self.channel_axis)
    return lambda x, alpha, top, out, dout: (*gradients(dout, x, alpha, top), F.zeros_like(top))


@bprop_getters.register(P.ActsULQ, convention=LEARNED)
def get_bprop_acts_ulq(self):
    def bprop(x, low, high, out, dout):
        d_low = F.reshape(P.ActULQClampMinGrad()(dout[0], out[1], out[3]), F.shape(low))
        d_high = F.reshape(P.ActULQClampMaxGrad()(dout[0], out[2], out[3]), F.shape(high))
        d_low = F.zeros_like(low) if self.fixed_min else d_low
        return P.ActsULQInputGrad()(dout[0], out[1], out[2]), d_low, d_high

    return bprop


@bprops.register(P.WtsARQ, convention="rounding and clipping pass the gradient straight through")
def bprop_wts_arq(w, low, high, out, dout):
    return dout, F.zeros_like(low), F.zeros_like(high)
