"""Rules of BiasAdd and the normalization layers."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P
from irc.core.primitives.fused import LAYER_NORM

from .helpers import fitted, product, unrounded

SAVED_STATISTICS = "the saved statistics count as functions of x, which gets their gradient"


@bprop_getters.register(P.BiasAdd)
def get_bprop_bias_add(self):
    def bprop(x, bias, out, dout):
        return F.unbroadcast(dout, x), F.unbroadcast(P.BiasAddGrad(self.data_format)(dout), bias)

    return bprop


@bprop_getters.register(P.BiasAddGrad)
def get_bprop_bias_add_grad(self):
    return lambda dy, out, dout: (P.BiasAdd(self.data_format)(F.zeros_like(dy), dout),)


def layer_norm_gradients(x, gamma, mean, inverse_std, dy, d_mean, d_inverse_std):
    """dx, dgamma and dbeta over the last axis."""
    size = x.shape[-1]
    unit = (x - mean) * inverse_std
    along = dy * unit
    # A product with gamma scales and averages each row in one pass.
    column = F.expand_dims(gamma / size, 1)
    slope = F.matmul(along, column) + d_inverse_std * inverse_std / size
    dx = (dy * gamma - F.matmul(dy, column) - unit * slope) * inverse_std + d_mean / size
    return dx, F.sum_to(along, gamma.shape), F.sum_to(dy, gamma.shape)


@bprops.register("CoreLayerNorm")
def bprop_core_layer_norm(x, gamma, beta, out, dout):
    return layer_norm_gradients(x, gamma, out[1], out[2], dout[0], dout[1], dout[2])


def through_moments(x, mean, d_mean, d_variance, count):
    """x's gradient from the cotangents of its mean and biased variance over `count` elements."""
    return F.widen(d_mean) / count + (F.widen(x) - mean) * (F.widen(d_variance) * 2 / count)


@bprop_getters.register(P.LayerNorm)
def get_bprop_layer_norm(self):
    settings = self.begin_norm_axis, self.begin_params_axis, self.epsilon

    def bprop(x, gamma, beta, out, dout):
        inputs, axis = (x, gamma, beta), F.normalize_axis(self.begin_norm_axis, x.ndim)
        outer, size = x.shape[:axis], product(x.shape[axis:])
        if F.rank(gamma) != x.ndim - axis:
            _, mean, variance = unrounded(out, P.LayerNorm(*settings), *inputs)
            gradients = P.LayerNormGrad(*settings)
            dx, dgamma, dbeta = gradients(F.widen(x), dout[0], variance, mean, F.widen(gamma))
            dx = dx + through_moments(x, mean, dout[1], dout[2], size)
            return F.unbroadcast(dx, x), F.unbroadcast(dgamma, gamma), F.unbroadcast(dbeta, beta)
        # This repeats the forward pass's own primitive, so its statistics cost nothing more.
        wide, gain, shift = F.promote(F.widen(x), gamma, beta)
        rows, gain = F.reshape(wide, (*outer, size)), F.reshape(gain, size)
        _, mean, inverse_std = LAYER_NORM(rows, gain, F.reshape(shift, size), epsilon=self.epsilon)
        dy = F.reshape(F.cast(dout[0], rows.dtype), rows.shape)
        d_mean, d_variance = [F.reshape(F.cast(d, rows.dtype), mean.shape) for d in dout[1:]]
        d_inverse_std = -2 * d_variance / inverse_std / inverse_std / inverse_std
        found = layer_norm_gradients(rows, gain, mean, inverse_std, dy, d_mean, d_inverse_std)
        return fitted([F.reshape(found[k], F.shape(inputs[k])) for k in range(3)], inputs)

    return bprop


@bprop_getters.register(P.LayerNormGrad, convention=SAVED_STATISTICS)
def get_bprop_layer_norm_grad(self):
    gradients = P.LayerNormGradGrad(self.begin_norm_axis, self.begin_params_axis, self.epsilon)

    def bprop(x, dy, variance, mean, gamma, out, dout):
        dx, d_dy, dgamma = gradients(x, dy, variance, mean, gamma, *dout)
        return dx, d_dy, F.zeros_like(variance), F.zeros_like(mean), dgamma

    return bprop


def channel_axis(self, x):
    return x.ndim - 1 if self.data_format == "NHWC" else 1


def per_channel(vector, x, axis):
    return F.reshape(F.widen(vector), F.replace_at((1,) * x.ndim, axis, x.shape[axis]))


def for_given_statistics(scale, variance, epsilon, dscale, dbias):
    """The gradients of a mean and a variance that are inputs, from the scale's and the bias's."""
    spread = F.widen(variance) + epsilon
    return -dbias * scale * F.rsqrt(spread), -0.5 * dscale * scale / spread


@bprop_getters.register(P.BatchNorm)
def get_bprop_batch_norm(self):
    forward = P.BatchNorm(self.is_training, self.epsilon, self.momentum, self.data_format)
    gradients = P.BatchNormGrad(self.is_training, self.epsilon, self.data_format)

    def bprop(x, scale, bias, mean, variance, out, dout):
        inputs, wide = (x, scale, bias, mean, variance), F.widen(x)
        dy, d_new_mean, d_new_variance, d_mean, d_variance = [F.widen(part) for part in dout]
        if not self.is_training:
            dx, dscale, dbias = gradients(dy, wide, F.widen(scale), mean, variance, None)
            given = for_given_statistics(scale, variance, self.epsilon, dscale, dbias)
            d_mean, d_variance = d_mean + d_new_mean, d_variance + d_new_variance
            return fitted((dx, dscale, dbias, given[0] + d_mean, given[1] + d_variance), inputs)
        own_mean, own_variance = unrounded(out, forward, *inputs)[3:]
        axis = channel_axis(self, x)
        count = F.cast(product(F.replace_at(x.shape, axis)), wide.dtype)
        d_mean = d_mean + d_new_mean * self.momentum
        d_variance = d_variance + d_new_variance * (self.momentum * count / F.maximum(count - 1, 1))
        gain, own_mean, own_variance, d_mean, d_variance = [
            per_channel(vector, x, axis)
            for vector in (scale, own_mean, own_variance, d_mean, d_variance)
        ]
        standardized = P.StandardizeGrad(F.replace_at(tuple(range(x.ndim)), axis))
        inverse_std = F.rsqrt(own_variance + self.epsilon)
        dx, dscale, dbias = standardized(dy, wide - own_mean, inverse_std, gain)
        dx = dx + through_moments(x, own_mean, d_mean, d_variance, count)
        dscale, dbias = F.reshape(dscale, x.shape[axis]), F.reshape(dbias, x.shape[axis])
        kept = 1 - self.momentum
        return fitted((dx, dscale, dbias, d_new_mean * kept, d_new_variance * kept), inputs)

    return bprop


@bprop_getters.register(P.BatchNormGrad, convention=SAVED_STATISTICS)
def get_bprop_batch_norm_grad(self):
    gradients = P.BatchNormGradGrad(self.is_training, self.epsilon, self.data_format)
    totals = P.BiasAddGrad(self.data_format)

    def bprop(dy, x, scale, mean, variance, reserve, out, dout):
        dx, d_dy, dscale = gradients(x, dy, scale, mean, variance, *dout)
        if self.is_training:
            return (
                F.unbroadcast(d_dy, dy),
                F.unbroadcast(dx, x),
                F.unbroadcast(dscale, scale),
                F.zeros_like(mean),
                F.zeros_like(variance),
                F.zeros_like(reserve),
            )
        # The mean enters as x - mean, and both dx and dscale are multiples of the inverse std.
        moved = F.widen(dscale) * scale + F.widen(dout[1]) * out[1]
        d_variance = -0.5 * moved / (F.widen(variance) + self.epsilon)
        return (
            F.unbroadcast(d_dy, dy),
            F.unbroadcast(dx, x),
            F.unbroadcast(dscale, scale),
            F.unbroadcast(-totals(F.widen(dx)), mean),
            F.unbroadcast(d_variance, variance),
            F.zeros_like(reserve),
        )

    return bprop


@bprop_getters.register(P.BNTrainingReduce)
def get_bprop_bn_training_reduce(self):
    def bprop(x, out, dout):
        d_sum, d_squares = [per_channel(part, x, channel_axis(self, x)) for part in dout]
        return (F.cast(F.broadcast_to(d_sum + 2 * d_squares * F.widen(x), x.shape), x.dtype),)

    return bprop


def through_saved(x, mean, inverse_std, d_mean, d_inverse_std, count):
    d_variance = F.widen(d_inverse_std) * (-0.5 * inverse_std * inverse_std * inverse_std)
    return through_moments(x, mean, d_mean, d_variance, count)


@bprop_getters.register(P.InstanceNorm)
def get_bprop_instance_norm(self):
    def bprop(x, gamma, beta, mean, variance, out, dout):
        saved = unrounded(out, P.InstanceNorm(self.epsilon), x, gamma, beta, None, None)[1:]
        size = product(x.shape[2:])
        rows, dy = [F.reshape(F.widen(part), (*x.shape[:2], size)) for part in (x, dout[0])]
        own_mean, inverse_std, d_mean, d_inverse_std = [
            F.reshape(part, (*x.shape[:2], 1)) for part in (*saved, dout[1], dout[2])
        ]
        # The forward pass has the standardized rows already, and their own deviation is 1.
        unit, gain = (rows - own_mean) * inverse_std, per_channel(gamma, rows, 1) * inverse_std
        dx, dgamma, dbeta = P.StandardizeGrad(2)(dy, unit, F.ones_like(inverse_std), gain)
        dx = dx + through_saved(rows, own_mean, inverse_std, d_mean, d_inverse_std, size)
        dx = F.reshape(dx, x.shape)
        dgamma, dbeta = [F.reshape(F.reduce_sum(part, 0), x.shape[1]) for part in (dgamma, dbeta)]
        return *fitted((dx, dgamma, dbeta), (x, gamma, beta)), *F.zeros_like((mean, variance))

    return bprop


@bprop_getters.register(P.InstanceNormGrad, convention=SAVED_STATISTICS)
def get_bprop_instance_norm_grad(self):
    def bprop(dy, x, gamma, mean, inverse_std, out, dout):
        found = P.InstanceNormGradGrad()(dy, x, gamma, mean, inverse_std, *dout)
        return *found, F.zeros_like(mean), F.zeros_like(inverse_std)

    return bprop


@bprop_getters.register(P.InstanceNormV2)
def get_bprop_instance_norm_v2(self):
    forward = P.InstanceNormV2(self.is_training, self.momentum, self.epsilon)
    gradients = P.InstanceNormV2Grad(self.is_training, self.epsilon)

    def bprop(x, gamma, beta, mean, variance, out, dout):
        inputs = x, gamma, beta, mean, variance
        saved = unrounded(out, forward, *inputs)[1:]
        wide = F.widen(dout[0]), F.widen(x), F.widen(gamma)
        dx, dgamma, dbeta = gradients(*wide, mean, variance, *saved)
        if not self.is_training:
            given = for_given_statistics(gamma, variance, self.epsilon, dgamma, dbeta)
            return fitted((dx, dgamma, dbeta, *given), inputs)
        dx = dx + through_saved(x, saved[0], saved[1], dout[1], dout[2], x.shape[2] * x.shape[3])
        return (
            F.unbroadcast(dx, x),
            F.unbroadcast(dgamma, gamma),
            F.unbroadcast(dbeta, beta),
            F.zeros_like(mean),
            F.zeros_like(variance),
        )

    return bprop


@bprop_getters.register(P.L2Normalize)
def get_bprop_l2_normalize(self):
    return lambda x, out, dout: (P.L2NormalizeGrad(self.axis, self.epsilon)(x, out, dout),)


@bprop_getters.register(P.LRN)
def get_bprop_lrn(self):
    gradient = P.LRNGrad(self.depth_radius, self.bias, self.alpha, self.beta)
    return lambda x, out, dout: (gradient(dout, x, out),)


@bprop_getters.register(P.BatchNormGradGrad, convention=SAVED_STATISTICS)
@bprop_getters.register(P.InstanceNormGradGrad, convention=SAVED_STATISTICS)
@bprop_getters.register(P.LayerNormGradGrad, convention=SAVED_STATISTICS)
def get_bprop_second_order(self):
    """The derivative of a gradient operator's own definition."""

    def bprop(*args):
        return F.operator_vjp(self, args[:-2], args[-1])

    return bprop
