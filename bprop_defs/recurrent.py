"""Rules of the recurrent operators."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P

from .helpers import fitted, unrounded


@bprop_getters.register(P.BasicLSTMCell)
def get_bprop_basic_lstm_cell(self):
    def bprop(x, h, c, w, b, out, dout):
        forward = P.BasicLSTMCell(self.keep_prob, self.forget_bias)
        i, g, f, o, squashed = unrounded(out, forward, x, h, c, w, b)[2:]
        dc, dh, di, dg, df, do, d_squashed = [F.cast(part, i.dtype) for part in dout]
        dc = dc + (d_squashed + dh * o) * (1 - squashed * squashed)
        di, dg = (di + dc * g) * i * (1 - i), (dg + dc * i) * (1 - g * g)
        df, do = (df + dc * c) * f * (1 - f), (do + dh * squashed) * o * (1 - o)
        d_gates = F.concat([di, dg, df, do], 1)
        dx, d_old_h = P.BasicLSTMCellInputGrad(1.0)(d_gates, w)
        dw, db = P.BasicLSTMCellWeightGrad()(F.cast(x, d_gates.dtype), h, d_gates)
        return fitted((dx, d_old_h, dc * f, dw, db), (x, h, c, w, b))

    return bprop


@bprop_getters.register(P.DynamicRNN)
def get_bprop_dynamic_rnn(self):
    gradients = P.DynamicRNNBackprop(self.forget_bias)
    return lambda x, w, b, lengths, h, c, out, dout: gradients(dout, x, w, b, lengths, h, c)


@bprop_getters.register(P.DynamicGRUV2)
def get_bprop_dynamic_gru(self):
    gradients = P.DynamicGRUV2Backprop(self.gate_order, self.reset_after)

    def bprop(x, w_input, w_hidden, b_input, b_hidden, lengths, h, out, dout):
        return gradients(dout, x, w_input, w_hidden, b_input, b_hidden, lengths, h)

    return bprop


@bprops.register(P.WKV)
def bprop_wkv(w, u, k, v, sp, sq, sm, out, dout):
    return P.WKVBackprop()(dout, w, u, k, v, sp, sq, sm)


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
