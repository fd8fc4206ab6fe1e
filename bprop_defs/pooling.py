"""Rules of pooling. Windows may overlap, so gradients are summed into place."""

from irc import bprop_getters
from irc import functional as F
from irc import ops as P


def _geometry(self):
    return {
        "kernel": self.kernel,
        "strides": self.strides,
        "pads": self.pads,
        "dilations": self.dilations,
    }


@bprop_getters.register("CoreMaxPool")
def get_bprop_core_max_pool(self):
    def bprop(x, out, dout):
        return (F.scatter_planes(dout, F.max_pool_positions(x, **_geometry(self)), x.shape[2:]),)

    return bprop


@bprop_getters.register("CoreSumPool")
def get_bprop_core_sum_pool(self):
    return lambda x, out, dout: (F.sum_pool_gradient(dout, x.shape[2:], **_geometry(self)),)


@bprop_getters.register(P.AvgPool)
@bprop_getters.register(P.AvgPoolV1)
def get_bprop_avg_pool(self):
    gradient = P.AvgPoolGrad(self.kernel_size, self.strides, self.pad_mode, self.data_format)
    return lambda x, out, dout: (gradient(x, out, dout),)


@bprop_getters.register(P.MaxPool)
@bprop_getters.register(P.MaxPoolV1)
def get_bprop_max_pool(self):
    gradient = P.MaxPoolGrad(self.kernel_size, self.strides, self.pad_mode, self.data_format)
    return lambda x, out, dout: (gradient(x, out, dout),)


@bprop_getters.register(P.MaxPool3D)
def get_bprop_max_pool_3d(self):
    gradient = P.MaxPool3DGrad(
        self.kernel_size, self.strides, self.pad_mode, self.pad_list, self.data_format
    )
    return lambda x, out, dout: (gradient(x, out, dout),)


@bprop_getters.register(P.MaxPoolWithArgmax)
def get_bprop_max_pool_with_argmax(self):
    gradient = P.MaxPoolGradWithArgmax(
        self.kernel_size, self.strides, self.pad_mode, self.data_format
    )
    return lambda x, out, dout: (gradient(x, dout[0], out[1]),)


@bprop_getters.register(P.FractionalAvgPool)
def get_bprop_fractional_avg_pool(self):
    gradient = P.FractionalAvgPoolGrad(self.overlapping)
    return lambda x, step, out, dout: (
        gradient(x.shape, dout[0], out[1], out[2]),
        F.zeros_like(step),
    )


@bprop_getters.register(P.FractionalMaxPool)
def get_bprop_fractional_max_pool(self):
    gradient = P.FractionalMaxPoolGrad(self.overlapping)
    return lambda x, step, out, dout: (
        gradient(x, out[0], dout[0], out[1], out[2]),
        F.zeros_like(step),
    )


@bprop_getters.register(P.AvgPool3D)
@bprop_getters.register(P.AdaptiveAvgPool2D)
@bprop_getters.register(P.AdaptiveAvgPool2DGrad)
@bprop_getters.register(P.AdaptiveAvgPool3D)
@bprop_getters.register(P.AdaptiveAvgPool3DGrad)
@bprop_getters.register(P.AdaptiveMaxPool2D)
@bprop_getters.register(P.AdaptiveMaxPool2DGrad)
@bprop_getters.register(P.AdaptiveMaxPool3D)
@bprop_getters.register(P.AdaptiveMaxPool3DGrad)
@bprop_getters.register(P.FractionalAvgPoolGrad)
@bprop_getters.register(P.FractionalMaxPoolGrad)
@bprop_getters.register(P.FractionalMaxPoolWithFixedKsize)
@bprop_getters.register(P.FractionalMaxPoolGradWithFixedKsize)
@bprop_getters.register(P.FractionalMaxPool3DWithFixedKsize)
@bprop_getters.register(P.FractionalMaxPool3DGradWithFixedKsize)
@bprop_getters.register(P.Dilation2D)
@bprop_getters.register(P.Dilation2DBackpropInput)
@bprop_getters.register(P.Dilation2DBackpropFilter)
@bprop_getters.register(P.AvgPoolGrad)
@bprop_getters.register(P.AvgPoolGradV1)
@bprop_getters.register(P.AvgPool3DGrad)
@bprop_getters.register(P.MaxPoolGrad)
@bprop_getters.register(P.MaxPoolGradV1)
@bprop_getters.register(P.MaxPoolGradGrad)
@bprop_getters.register(P.MaxPool3DGrad)
@bprop_getters.register(P.MaxPool3DGradGrad)
@bprop_getters.register(P.MaxPoolGradWithArgmax)
@bprop_getters.register(P.MaxPoolGradGradWithArgmax)
@bprop_getters.register(P.MaxPoolWithArgmaxV2)
@bprop_getters.register(P.MaxPoolGradWithArgmaxV2)
@bprop_getters.register(P.MaxPool3DWithArgmax)
@bprop_getters.register(P.MaxPool3DGradWithArgmax)
@bprop_getters.register(P.MaxUnpool2D)
@bprop_getters.register(P.MaxUnpool2DGrad)
@bprop_getters.register(P.MaxUnpool3D)
@bprop_getters.register(P.MaxUnpool3DGrad)
def get_bprop_composed_pooling(self):
    def bprop(*args):
        return F.operator_vjp(self, args[:-2], args[-1])

    return bprop
