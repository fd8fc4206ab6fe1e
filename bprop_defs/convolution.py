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


def _padded_2d(operator, self):
    """With the pads that the operator applied, whether its mode or its `pad_list` gave them."""
    return operator(
        self.out_channel,
        self.kernel_size,
        pad_mode="pad",
        pad=self.pad_list,
        stride=self.stride,
        dilation=self.dilation,
        group=self.group,
        data_format=self.data_format,
    )


@bprop_getters.register(P.Conv2DBackpropInput)
@bprop_getters.register(P.Conv2DTranspose)
def get_bprop_conv2d_input(self):
    def bprop(dy, w, sizes, out, dout):
        d_dy = F.reshape(_padded_2d(P.Conv2D, self)(dout, w), dy.shape)
        dw = _padded_2d(P.Conv2DBackpropFilter, self)(dy, dout, w.shape)
        return F.unbroadcast(d_dy, dy), F.unbroadcast(dw, w), F.zeros_like(sizes)

    return bprop


@bprop_getters.register(P.Conv2DBackpropFilter)
def get_bprop_conv2d_filter(self):
    def bprop(dy, x, sizes, out, dout):
        d_dy = F.reshape(_padded_2d(P.Conv2D, self)(x, dout), dy.shape)
        dx = _padded_2d(P.Conv2DBackpropInput, self)(dy, dout, x.shape)
        return F.unbroadcast(d_dy, dy), F.unbroadcast(dx, x), F.zeros_like(sizes)

    return bprop


@bprop_getters.register(P.Conv3DBackpropInput)
def get_bprop_conv3d_input(self):
    def bprop(w, dy, sizes, out, dout):
        dw = _configured(P.Conv3DBackpropFilter, self)(dout, dy, w.shape)
        d_dy = F.reshape(_configured(P.Conv3D, self)(dout, w), dy.shape)
        return F.unbroadcast(dw, w), F.unbroadcast(d_dy, dy), F.zeros_like(sizes)

    return bprop


@bprop_getters.register(P.Conv3DBackpropFilter)
def get_bprop_conv3d_filter(self):
    def bprop(x, dy, sizes, out, dout):
        dx = _configured(P.Conv3DBackpropInput, self)(dout, dy, x.shape)
        d_dy = F.reshape(_configured(P.Conv3D, self)(x, dout), dy.shape)
        return F.unbroadcast(dx, x), F.unbroadcast(d_dy, dy), F.zeros_like(sizes)

    return bprop


@bprop_getters.register(P.Conv3DTranspose)
def get_bprop_conv3d_transpose(self):
    channels, strides = 1 if self.data_format == "NCDHW" else 4, self.stride[2:]

    def bprop(x, w, out, dout):
        pads = []
        for k in range(3):
            # Output padding of a whole stride or more would make room for another window.
            extra = self.output_padding[2 + k]
            after = self.pad_list[2 * k + 1] - (extra if extra >= strides[k] else 0)
            pads.append((self.pad_list[2 * k], after))
        geometry = {
            "strides": strides,
            "pads": pads,
            "dilations": self.dilation[2:],
            "groups": self.group,
        }
        images, filters, dy = [F.moveaxis(v, channels, 1) for v in (x, w, dout)]
        dx = F.reshape(F.conv(dy, filters, **geometry), images.shape)
        dw = F.conv_weight_gradient(dy, images, self.kernel_size, **geometry)
        return F.unbroadcast(F.moveaxis(dx, 1, channels), x), F.unbroadcast(
            F.moveaxis(dw, 1, channels), w
        )

    return bprop


def _depthwise(operator, self):
    """A `pad_list` overrides the mode, unless it is all zeros or has a -1 for "not yet known"."""
    listed = self.pad_list or (0,)
    overrides = min(listed) >= 0 and max(listed) > 0
    return operator(
        self.channel_multiplier,
        self.kernel_size,
        pad_mode="pad" if overrides else self.pad_mode,
        pad=listed if overrides else self.pad,
        stride=self.stride,
        dilation=self.dilation,
    )


@bprop_getters.register(P.DepthwiseConv2dNative)
def get_bprop_depthwise(self):
    settings = {
        "channel_multiplier": self.channel_multiplier,
        "kernel_size": self.kernel_size,
        "pad_mode": self.pad_mode,
        "pad": self.pad,
        "stride": self.stride,
        "dilation": self.dilation,
    }

    def bprop(x, w, out, dout):
        dx = P.DepthwiseConv2dNativeBackpropInput(**settings)(x.shape, w, dout)
        dw = P.DepthwiseConv2dNativeBackpropFilter(**settings)(x, w.shape, dout)
        return F.unbroadcast(dx, x), F.unbroadcast(dw, w)

    return bprop


@bprop_getters.register(P.DepthwiseConv2dNativeBackpropInput)
def get_bprop_depthwise_input(self):
    def bprop(sizes, w, dy, out, dout):
        dw = _depthwise(P.DepthwiseConv2dNativeBackpropFilter, self)(dout, w.shape, dy)
        d_dy = F.reshape(_depthwise(P.DepthwiseConv2dNative, self)(dout, w), dy.shape)
        return F.zeros_like(sizes), F.unbroadcast(dw, w), F.unbroadcast(d_dy, dy)

    return bprop


@bprop_getters.register(P.DepthwiseConv2dNativeBackpropFilter)
def get_bprop_depthwise_filter(self):
    def bprop(x, sizes, dy, out, dout):
        dx = _depthwise(P.DepthwiseConv2dNativeBackpropInput, self)(x.shape, dout, dy)
        d_dy = F.reshape(_depthwise(P.DepthwiseConv2dNative, self)(x, dout), dy.shape)
        return F.unbroadcast(dx, x), F.zeros_like(sizes), F.unbroadcast(d_dy, dy)

    return bprop
