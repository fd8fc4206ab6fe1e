"""Rules of fake quantization, batch-norm folding and optimizer steps."""

from irc import bprop_getters
from irc import functional as F
from irc import ops as P

STRAIGHT_THROUGH = "rounding passes the gradient straight through, inside the range"


@bprop_getters.register(P.FakeQuantPerLayer, convention=STRAIGHT_THROUGH)
def get_bprop_fake_quant_per_layer(self):
    passed = P.FakeQuantPerLayerGrad(self.num_bits, 0, self.symmetric, self.narrow_range)
    return lambda x, low, high, out, dout: (passed(dout, x, low, high), *F.zeros_like((low, high)))


@bprop_getters.register(P.FakeQuantPerChannel, convention=STRAIGHT_THROUGH)
def get_bprop_fake_quant_per_channel(self):
    passed = P.FakeQuantPerChannelGrad(
        self.num_bits, 0, self.symmetric, self.narrow_range, self.channel_axis
    )
    return lambda x, low, high, out, dout: (passed(dout, x, low, high), *F.zeros_like((low, high)))


@bprop_getters.register(P.FakeQuantWithMinMaxVars, convention=STRAIGHT_THROUGH)
def get_bprop_fake_quant_with_vars(self):
    gradients = P.FakeQuantWithMinMaxVarsGradient(self.num_bits, self.narrow_range)
    return lambda x, low, high, out, dout: gradients(dout, x, low, high)


@bprop_getters.register(P.FakeQuantWithMinMaxVarsPerChannel, convention=STRAIGHT_THROUGH)
def get_bprop_fake_quant_with_vars_per_channel(self):
    gradients = P.FakeQuantWithMinMaxVarsPerChannelGradient(self.num_bits, self.narrow_range)
    return lambda x, low, high, out, dout: gradients(dout, x, low, high)


@bprop_getters.register(P.BatchNormFold)
@bprop_getters.register(P.BatchNormFoldD)
@bprop_getters.register(P.BatchNormFold2)
@bprop_getters.register(P.BatchNormFold2D)
@bprop_getters.register(P.CorrectionMul)
@bprop_getters.register(P.Adam)
@bprop_getters.register(P.ApplyMomentum)
@bprop_getters.register(P.ApplyCenteredRMSProp)
def get_bprop_composition(self):
    def bprop(*args):
        return F.operator_vjp(self, args[:-2], args[-1])

    return bprop
