"""Rules of the recurrent operators."""

from irc import bprop_getters
from irc import functional as F
from irc import ops as P


@bprop_getters.register(P.BasicLSTMCell)
@bprop_getters.register(P.DynamicGRUV2)
@bprop_getters.register(P.DynamicRNN)
@bprop_getters.register(P.WKV)
def get_bprop_recurrent(self):
    def bprop(*args):
        return F.operator_vjp(self, args[:-2], args[-1])

    return bprop


def layout(op):
    return op.input_size, op.hidden_size, op.num_layers, op.has_bias, op.bidirectional


def with_reserve(dx, d_reserve):
    """The reserve starts with a copy of x, whose cotangent belongs to x."""
    return dx + F.reshape(F.slice_axis(d_reserve, 0, 0, F.size(dx)), dx.shape)


# The stacks' rules go through the reserve, so that they use the forward pass's dropout masks.


@bprop_getters.register(P.LSTM)
def get_bprop_lstm(self):
    grad = P.LSTMGrad(*layout(self), self.dropout)

    def bprop(x, h, c, w, step, out, dout):
        dx, dh, dc, dw = grad(x, h, c, w, *out[:3], *dout[:3], out[3])
        return with_reserve(dx, dout[3]), dh, dc, dw, F.zeros_like(step)

    return bprop


@bprop_getters.register(P.CudnnGRU)
def get_bprop_cudnn_gru(self):
    grad = P.GRUV2Grad(*layout(self), self.dropout)

    def bprop(x, h, w, step, out, dout):
        dx, dh, dw = grad(x, h, w, None, *out[:2], *dout[:2], out[2])
        return with_reserve(dx, dout[2]), dh, dw, F.zeros_like(step)

    return bprop


@bprop_getters.register(P.GRUV2)
def get_bprop_gru_v2(self):
    grad = P.GRUV2Grad(*layout(self), self.dropout if self.is_train else 0.0)

    def bprop(x, h, w, lengths, step, out, dout):
        dx, dh, dw = grad(x, h, w, lengths, *out[:2], *dout[:2], out[2])
        return with_reserve(dx, dout[2]), dh, dw, F.zeros_like(lengths), F.zeros_like(step)

    return bprop
