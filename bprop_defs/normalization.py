"""Rules of BiasAdd and the normalization layers."""

from irc import bprop_getters
from irc import functional as F
from irc import ops as P

SAVED_STATISTICS = "the saved statistics count as functions of x, which gets their gradient"


@bprop_getters.register(P.BiasAdd)
def get_bprop_bias_add(self):
    def bprop(x, bias, out, dout):
        return F.unbroadcast(dout, x), F.unbroadcast(P.BiasAddGrad(self.data_format)(dout), bias)

    return bprop


@bprop_getters.register(P.BiasAddGrad)
def get_bprop_bias_add_grad(self):
    return lambda dy, out, dout: (P.BiasAdd(self.data_format)(F.zeros_like(dy), dout),)


@bprop_getters.register("CoreLayerNorm")
def get_bprop_core_layer_norm(self):
    def bprop(x, gamma, beta, out, dout):
        _, mean, inverse_std = out
        dy, d_mean, d_inverse_std = dout
        size = x.shape[-1]
        unit = (x - mean) * inverse_std
        along = dy * unit
        # A product with gamma scales and averages each row in one pass.
        column = F.expand_dims(gamma / size, 1)
        slope = F.matmul(along, column) + d_inverse_std * inverse_std / size
        dx = (dy * gamma - F.matmul(dy, column) - unit * slope) * inverse_std + d_mean / size
        return dx, F.sum_to(along, gamma.shape), F.sum_to(dy, beta.shape)

    return bprop


@bprop_getters.register(P.BatchNorm)
@bprop_getters.register(P.BNTrainingReduce)
@bprop_getters.register(P.LayerNorm)
@bprop_getters.register(P.InstanceNorm)
@bprop_getters.register(P.InstanceNormV2)
@bprop_getters.register(P.L2Normalize)
@bprop_getters.register(P.LRN)
@bprop_getters.register(P.BatchNormGrad, convention=SAVED_STATISTICS)
@bprop_getters.register(P.BatchNormGradGrad, convention=SAVED_STATISTICS)
@bprop_getters.register(P.LayerNormGrad, convention=SAVED_STATISTICS)
@bprop_getters.register(P.LayerNormGradGrad, convention=SAVED_STATISTICS)
@bprop_getters.register(P.InstanceNormGrad, convention=SAVED_STATISTICS)
def get_bprop_normalization(self):
    def bprop(*args):
        return F.operator_vjp(self, args[:-2], args[-1])

    return bprop
