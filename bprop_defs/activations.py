"""Rules of the activation functions and of their gradient operators."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P
from irc.nn.activations import SELU_ALPHA, SELU_SCALE

INFINITY = float("inf")


@bprops.register(P.ReLU)
@bprops.register(P.ReLUV3)
def bprop_relu(x, out, dout):
    return (P.ReluGrad()(dout, out),)


@bprops.register(P.ReLUV2)
def bprop_relu_v2(x, out, dout):
    return (P.ReluGrad()(dout[0], out[0]),)


@bprops.register(P.ReluGrad)
def bprop_relu_grad(dy, y, out, dout):
    ddy = P.ReluGrad()(dout, F.broadcast_to(y, dout.shape))
    return F.unbroadcast(ddy, dy), F.zeros_like(y)


@bprops.register(P.ReLU6)
def bprop_relu6(x, out, dout):
    return (P.ReLU6Grad()(dout, x),)


@bprops.register(P.Sigmoid)
def bprop_sigmoid(x, out, dout):
    return (dout * F.conj(out * (1 - out)),)


@bprops.register(P.SigmoidGrad)
def bprop_sigmoid_grad(y, dy, out, dout):
    dy_slope = dout * (y * (1 - y))
    return F.unbroadcast(F.conj(dout) * dy * F.conj(1 - 2 * y), y), F.unbroadcast(dy_slope, dy)


@bprops.register(P.Tanh)
def bprop_tanh(x, out, dout):
    return (F.cast(dout * F.conj(1 - F.square(F.widen(out))), out.dtype),)


@bprops.register(P.TanhGrad)
def bprop_tanh_grad(y, dy, out, dout):
    dy_slope = dout * F.conj(1 - F.square(F.widen(y)))
    return F.unbroadcast(dout * F.conj(-2 * y * dy), y), F.unbroadcast(dy_slope, dy)


def exponential_slope(x, at_zero, width):
    """1 above zero, else at_zero exp(x / width). Taken from x, as `out + alpha` cancels."""
    return F.where(x > 0, 1, at_zero * F.exp(F.where(x > 0, 0, F.widen(x)) / width))


@bprop_getters.register(P.Elu)
def get_bprop_elu(self):
    return lambda x, out, dout: (F.unbroadcast(dout * exponential_slope(x, self.alpha, 1), x),)


@bprops.register(P.SeLU)
def bprop_selu(x, out, dout):
    return (F.unbroadcast(dout * (SELU_SCALE * exponential_slope(x, SELU_ALPHA, 1)), x),)


@bprop_getters.register(P.CeLU)
def get_bprop_celu(self):
    return lambda x, out, dout: (F.unbroadcast(dout * exponential_slope(x, 1, self.alpha), x),)


@bprops.register(P.GeLU)
def bprop_gelu(x, out, dout):
    return (P.GeLUGrad()(dout, x, out),)


@bprops.register(P.FastGeLU)
def bprop_fast_gelu(x, out, dout):
    return (P.FastGeLUGrad()(dout, x),)


@bprops.register(P.SiLU)
def bprop_silu(x, out, dout):
    return (P.SiLUGrad()(dout, x),)


@bprops.register(P.Softplus)
def bprop_softplus(x, out, dout):
    return (P.SoftplusGrad()(dout, x),)


@bprops.register(P.SoftplusGrad)
def bprop_softplus_grad(dy, x, out, dout):
    # 1 - sigmoid(x) would cancel in the right tail.
    rising, falling = F.sigmoid(F.widen(x)), F.sigmoid(-F.widen(x))
    return F.unbroadcast(dout * rising, dy), F.unbroadcast(dout * (dy * (rising * falling)), x)


@bprops.register(P.Mish)
def bprop_mish(x, out, dout):
    wide = F.widen(x)
    gate = F.tanh(P.Softplus()(wide))
    return (F.unbroadcast(dout * (gate + wide * F.sigmoid(wide) * (1 - gate * gate)), x),)


@bprops.register(P.Softsign)
def bprop_softsign(x, out, dout):
    denominator = 1 + F.abs(F.widen(x))  # its square could overflow
    return (F.unbroadcast(dout / denominator / denominator, x),)


@bprops.register(P.HSigmoid)
def bprop_hard_sigmoid(x, out, dout):
    return (P.HSigmoidGrad()(dout, x),)


@bprops.register(P.HSwish)
def bprop_hard_swish(x, out, dout):
    return (P.HSwishGrad()(dout, x),)


@bprop_getters.register(P.HShrink)
def get_bprop_hard_shrink(self):
    return lambda x, out, dout: (P.HShrinkGrad(self.lambd)(dout, x),)


@bprop_getters.register(P.SoftShrink)
def get_bprop_soft_shrink(self):
    return lambda x, out, dout: (P.SoftShrinkGrad(self.lambd)(dout, x),)


@bprops.register(P.PReLU)
def bprop_prelu(x, weight, out, dout):
    return P.PReLUGrad()(dout, x, weight)


@bprop_getters.register(P.GLU)
def get_bprop_glu(self):
    return lambda x, out, dout: (P.GluGrad(self.axis)(dout, x),)


@bprop_getters.register(P.Softmax)
def get_bprop_softmax(self):
    def bprop(x, out, dout):
        y, dy = F.widen(out), F.widen(dout)
        return (F.cast(y * (dy - F.reduce_sum(y * dy, self.axis, True)), x.dtype),)

    return bprop


@bprop_getters.register(P.LogSoftmax)
def get_bprop_log_softmax(self):
    def bprop(x, out, dout):
        # A row of -inf has NaN results, which must not spoil the zero cotangent of an ignored row.
        dx = P.LogSoftmaxGrad(self.axis)(F.where(x == -INFINITY, -INFINITY, out), dout)
        return (dx,)

    return bprop
