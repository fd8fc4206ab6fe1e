"""Rules of convolutions. The three primitives are each other's derivatives."""

from irc import bprop_getters
from irc import functional as F
from irc import ops as P


def _geometry(self):
    return {
        "strides": self.strides,
        "pads": self.pads,
        "dilations": self.dilations,
        "groups": self.groups,
    }


@bprop_getters.register("CoreConv")
def get_bprop_core_conv(self):
    def bprop(x, w, out, dout):
        dx = F.conv_input_gradient(dout, w, x.shape[2:], **_geometry(self))
        return dx, F.conv_weight_gradient(x, dout, w.shape[2:], **_geometry(self))

    return bprop


@bprop_getters.register("CoreConvInput")
def get_bprop_core_conv_input(self):
    def bprop(dy, w, out, dout):
        d_dy = F.reshape(F.conv(dout, w, **_geometry(self)), dy.shape)
        return d_dy, F.conv_weight_gradient(dout, dy, w.shape[2:], **_geometry(self))

    return bprop


@bprop_getters.register("CoreConvWeight")
def get_bprop_core_conv_weight(self):
    def bprop(x, dy, out, dout):
        dx = F.conv_input_gradient(dy, dout, x.shape[2:], **_geometry(self))
        return dx, F.reshape(F.conv(x, dout, **_geometry(self)), dy.shape)

    return bprop


def _configured(operator, self):
    return operator(
        self.out_channel,
        self.kernel_size,
        pad_mode=self.pad_mode,
        pad=self.pad,
        stride=self.stride,
        dilation=self.dilation,
        group=self.group,
        data_format=self.data_format,
    )


@bprop_getters.register(P.Conv2D)
def get_bprop_conv2d(self):
    def bprop(x, w, out, dout):
        dx = _configured(P.Conv2DBackpropInput, self)(dout, w, x.shape)
        dw = _configured(P.Conv2DBackpropFilter, self)(dout, x, w.shape)
        return F.cast(dx, x.dtype), F.cast(dw, w.dtype)

    return bprop


@bprop_getters.register(P.Conv3D)
def get_bprop_conv3d(self):
    def bprop(x, w, out, dout):
        dx = _configured(P.Conv3DBackpropInput, self)(w, dout, x.shape)
        dw = _configured(P.Conv3DBackpropFilter, self)(x, dout, w.shape)
        return F.cast(dx, x.dtype), F.cast(dw, w.dtype)

    return bprop


@bprop_getters.register(P.Conv2DBackpropInput)
@bprop_getters.register(P.Conv2DBackpropFilter)
@bprop_getters.register(P.Conv2DTranspose)
@bprop_getters.register(P.Conv3DBackpropInput)
@bprop_getters.register(P.Conv3DBackpropFilter)
@bprop_getters.register(P.Conv3DTranspose)
@bprop_getters.register(P.DepthwiseConv2dNative)
@bprop_getters.register(P.DepthwiseConv2dNativeBackpropInput)
@bprop_getters.register(P.DepthwiseConv2dNativeBackpropFilter)
def get_bprop_composed_convolution(self):
    def bprop(*args):
        return F.operator_vjp(self, args[:-2], args[-1])

    return bprop
