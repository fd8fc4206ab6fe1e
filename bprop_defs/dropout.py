"""Rules of the dropouts. Each reads the mask from the forward result, and never draws one."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P

from .helpers import total_for


@bprop_getters.register(P.Dropout)
def get_bprop_dropout(self):
    def bprop(x, step, out, dout):
        return P.DropoutGrad(self.keep_prob)(dout[0], out[1]), F.zeros_like(step)

    return bprop


@bprop_getters.register(P.Dropout2D)
@bprop_getters.register(P.Dropout3D)
def get_bprop_channel_dropout(self):
    def bprop(x, step, out, dout):
        return F.where(out[1], dout[0] / (self.keep_prob or 1), 0), F.zeros_like(step)

    return bprop


@bprop_getters.register(P.DropoutGrad, convention="the mask holds only 0 and 1, and gets zeros")
def get_bprop_dropout_grad(self):
    return lambda dy, mask, out, dout: (
        P.DropoutGrad(self.keep_prob)(dout, mask),
        F.zeros_like(mask),
    )


@bprops.register(P.DropoutGenMask)
def bprop_dropout_gen_mask(shape, keep_prob, step, out, dout):
    return F.zeros_like((shape, keep_prob, step))


@bprops.register(P.DropoutDoMask)
def bprop_dropout_do_mask(x, mask, keep_prob, out, dout):
    dx = P.DropoutDoMask()(F.widen(dout), mask, keep_prob)
    kept = P.DropoutDoMask()(F.widen(x), mask, keep_prob)
    divisor = F.reshape(keep_prob, ())
    slope = F.where(divisor == 0, 0, -1 / F.where(divisor == 0, 1, F.widen(divisor)))
    d_keep_prob = total_for(keep_prob, F.reduce_sum(kept * dout) * slope)
    return F.unbroadcast(dx, x), F.zeros_like(mask), d_keep_prob
