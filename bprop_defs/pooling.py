"""Rules of pooling. Windows may overlap, so gradients are summed into place."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P

from .helpers import product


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


# Means are linear, so each gradient operator's own gradient is the pool again.


@bprop_getters.register(P.AvgPoolGrad)
def get_bprop_avg_pool_grad(self):
    pool = P.AvgPool(self.kernel_size, self.strides, self.pad_mode, self.data_format)
    return lambda x, y, dy, out, dout: (
        F.zeros_like(x),
        F.zeros_like(y),
        F.unbroadcast(pool(dout), dy),
    )


@bprop_getters.register(P.AvgPoolGradV1)
def get_bprop_avg_pool_grad_v1(self):
    pool = P.AvgPool(self.kernel_size, self.strides, self.pad_mode, self.data_format)
    return lambda shape, dy, out, dout: (F.zeros_like(shape), F.unbroadcast(pool(dout), dy))


def _mean_3d(self):
    return {
        "kernel_size": self.kernel_size,
        "strides": self.strides,
        "pad_mode": self.pad_mode,
        "ceil_mode": self.ceil_mode,
        "count_include_pad": self.count_include_pad,
        "divisor_override": self.divisor_override,
        "data_format": self.data_format,
    }


@bprop_getters.register(P.AvgPool3D)
def get_bprop_avg_pool_3d(self):
    gradient = P.AvgPool3DGrad(pads=self.pad, **_mean_3d(self))
    return lambda x, out, dout: (gradient(x.shape, dout),)


@bprop_getters.register(P.AvgPool3DGrad)
def get_bprop_avg_pool_3d_grad(self):
    pool = P.AvgPool3D(pad=self.pads if self.pad_mode == "pad" else 0, **_mean_3d(self))
    return lambda shape, dy, out, dout: (F.zeros_like(shape), F.unbroadcast(pool(dout), dy))


@bprops.register(P.AdaptiveAvgPool2D)
def bprop_adaptive_avg_pool_2d(x, out, dout):
    return (P.AdaptiveAvgPool2DGrad()(dout, x.shape),)


@bprops.register(P.AdaptiveAvgPool3D)
def bprop_adaptive_avg_pool_3d(x, out, dout):
    return (P.AdaptiveAvgPool3DGrad()(dout, x.shape),)


@bprops.register(P.AdaptiveAvgPool2DGrad)
def bprop_adaptive_avg_pool_2d_grad(dy, shape, out, dout):
    return F.unbroadcast(P.AdaptiveAvgPool2D(dy.shape[-2:])(dout), dy), F.zeros_like(shape)


@bprops.register(P.AdaptiveAvgPool3DGrad)
def bprop_adaptive_avg_pool_3d_grad(dy, shape, out, dout):
    return F.unbroadcast(P.AdaptiveAvgPool3D(dy.shape[-3:])(dout), dy), F.zeros_like(shape)


# A maximum's gradient is summed into its position, so that operator's gradient reads there.


def _channels_first(x, data_format):
    return F.moveaxis(x, -1, 1) if data_format[-1] == "C" else x


def _in_format(x, data_format):
    return F.moveaxis(x, 1, -1) if data_format[-1] == "C" else x


def read_at(x, positions, data_format):
    """The elements of each plane at its own positions. There need not be a batch axis."""
    if x.ndim < len(data_format):
        return read_batch_at(x[None], positions[None], data_format)[0]
    return read_batch_at(x, positions, data_format)


def read_batch_at(x, positions, data_format):
    planes, places = _channels_first(x, data_format), _channels_first(positions, data_format)
    rows = [F.reshape(v, (*v.shape[:2], product(v.shape[2:]))) for v in (planes, places)]
    return _in_format(F.reshape(F.take_along(rows[0], rows[1], 2), places.shape), data_format)


@bprop_getters.register(P.MaxPoolGrad)
@bprop_getters.register(P.MaxPoolGradV1)
def get_bprop_max_pool_grad(self):
    read = P.MaxPoolGradGrad(self.kernel_size, self.strides, self.pad_mode)

    def bprop(x, y, dy, out, dout):
        d_dy = read(
            _channels_first(x, self.data_format), y, _channels_first(dout, self.data_format)
        )
        return (
            F.zeros_like(x),
            F.zeros_like(y),
            F.unbroadcast(_in_format(d_dy, self.data_format), dy),
        )

    return bprop


@bprop_getters.register(P.MaxPoolGradGrad)
def get_bprop_max_pool_grad_grad(self):
    place = P.MaxPoolGrad(self.kernel_size, self.strides, self.pad_mode)
    return lambda x, y, g, out, dout: (
        F.zeros_like(x),
        F.zeros_like(y),
        F.unbroadcast(place(x, y, dout), g),
    )


@bprop_getters.register(P.MaxPool3DGrad)
def get_bprop_max_pool_3d_grad(self):
    def bprop(x, y, dy, out, dout):
        if self.pad_mode != "pad":
            read = P.MaxPool3DGradGrad(
                self.kernel_size, self.strides, self.pad_mode, self.data_format
            )
            return F.zeros_like(x), F.zeros_like(y), F.unbroadcast(read(x, y, dout), dy)
        # Only dy tells whether the forward pass kept partial windows; they come after the others.
        positions = F.max_pool_positions(
            _channels_first(x, self.data_format),
            self.kernel_size[2:],
            strides=self.strides[2:],
            pads=[self.pad_list[k : k + 2] for k in (0, 2, 4)],
            ceil_mode=True,
        )
        positions = F.window(_in_format(positions, self.data_format), (0,) * 5, dy.shape)
        return (
            F.zeros_like(x),
            F.zeros_like(y),
            F.unbroadcast(read_at(dout, positions, self.data_format), dy),
        )

    return bprop


@bprop_getters.register(P.MaxPool3DGradGrad)
def get_bprop_max_pool_3d_grad_grad(self):
    place = P.MaxPool3DGrad(self.kernel_size, self.strides, self.pad_mode, 0, self.data_format)
    return lambda x, y, g, out, dout: (
        F.zeros_like(x),
        F.zeros_like(y),
        F.unbroadcast(place(x, y, dout), g),
    )


@bprop_getters.register(P.MaxPoolGradWithArgmax)
def get_bprop_max_pool_grad_with_argmax(self):
    read = P.MaxPoolGradGradWithArgmax(self.kernel_size, self.strides, self.pad_mode)
    return lambda x, dy, at, out, dout: (
        F.zeros_like(x),
        F.unbroadcast(read(x, dout, at), dy),
        F.zeros_like(at),
    )


@bprop_getters.register(P.MaxPoolGradGradWithArgmax)
def get_bprop_max_pool_grad_grad_with_argmax(self):
    place = P.MaxPoolGradWithArgmax(self.kernel_size, self.strides, self.pad_mode)
    return lambda x, g, at, out, dout: (
        F.zeros_like(x),
        F.unbroadcast(place(x, dout, at), g),
        F.zeros_like(at),
    )


@bprop_getters.register(P.MaxPoolWithArgmaxV2)
def get_bprop_max_pool_with_argmax_v2(self):
    gradient = P.MaxPoolGradWithArgmaxV2(
        self.kernel_size, self.strides, self.pads, self.dilation, self.ceil_mode, self.argmax_type
    )
    return lambda x, out, dout: (gradient(x, dout[0], out[1]),)


@bprop_getters.register(P.MaxPool3DWithArgmax)
def get_bprop_max_pool_3d_with_argmax(self):
    gradient = P.MaxPool3DGradWithArgmax(
        self.ksize, self.strides, self.pads, self.dilation, self.ceil_mode, self.data_format
    )
    return lambda x, out, dout: (gradient(x, dout[0], out[1]),)


@bprops.register(P.MaxPoolGradWithArgmaxV2)
def bprop_max_pool_grad_with_argmax_v2(x, dy, at, out, dout):
    return F.zeros_like(x), F.unbroadcast(read_at(dout, at, "NCHW"), dy), F.zeros_like(at)


@bprop_getters.register(P.MaxPool3DGradWithArgmax)
@bprop_getters.register(P.FractionalMaxPoolGradWithFixedKsize)
@bprop_getters.register(P.FractionalMaxPool3DGradWithFixedKsize)
def get_bprop_summed_into_place(self):
    def bprop(x, dy, at, out, dout):
        return (
            F.zeros_like(x),
            F.unbroadcast(read_at(dout, at, self.data_format), dy),
            F.zeros_like(at),
        )

    return bprop


@bprops.register(P.AdaptiveMaxPool2D)
def bprop_adaptive_max_pool_2d(x, out, dout):
    return (P.AdaptiveMaxPool2DGrad()(dout[0], x, out[1]),)


@bprops.register(P.AdaptiveMaxPool3D)
def bprop_adaptive_max_pool_3d(x, size, out, dout):
    return P.AdaptiveMaxPool3DGrad()(dout[0], x, out[1]), F.zeros_like(size)


@bprops.register(P.AdaptiveMaxPool2DGrad)
def bprop_adaptive_max_pool_2d_grad(dy, x, at, out, dout):
    return F.unbroadcast(read_at(dout, at, "NCHW"), dy), F.zeros_like(x), F.zeros_like(at)


@bprops.register(P.AdaptiveMaxPool3DGrad)
def bprop_adaptive_max_pool_3d_grad(dy, x, at, out, dout):
    return F.unbroadcast(read_at(dout, at, "NCDHW"), dy), F.zeros_like(x), F.zeros_like(at)


@bprop_getters.register(P.FractionalMaxPoolWithFixedKsize)
def get_bprop_fixed_fractional_pool(self):
    gradient = P.FractionalMaxPoolGradWithFixedKsize(self.data_format)
    return lambda x, samples, out, dout: (gradient(x, dout[0], out[1]), F.zeros_like(samples))


@bprop_getters.register(P.FractionalMaxPool3DWithFixedKsize)
def get_bprop_fixed_fractional_pool_3d(self):
    gradient = P.FractionalMaxPool3DGradWithFixedKsize(self.data_format)
    return lambda x, samples, out, dout: (gradient(x, dout[0], out[1]), F.zeros_like(samples))


def _placed(values, positions, like, data_format, mode):
    sizes = _channels_first(like, data_format).shape[2:]
    values, positions = (
        _channels_first(values, data_format),
        _channels_first(positions, data_format),
    )
    return _in_format(F.scatter_planes(values, positions, sizes, mode), data_format)


@bprop_getters.register(P.MaxUnpool2D)
@bprop_getters.register(P.MaxUnpool3D)
def get_bprop_max_unpool(self):
    def bprop(x, at, out, dout):
        """Of the elements with one position, only the last is in the result."""
        numbers = F.reshape(F.arange(product(x.shape)), x.shape)
        writer = _placed(numbers, at, dout, self.data_format, "set")
        stayed = read_at(writer, at, self.data_format) == numbers
        return F.where(stayed, read_at(dout, at, self.data_format), 0), F.zeros_like(at)

    return bprop


@bprop_getters.register(P.MaxUnpool2DGrad)
@bprop_getters.register(P.MaxUnpool3DGrad)
def get_bprop_max_unpool_grad(self):
    def bprop(x, dy, at, out, dout):
        return (
            F.zeros_like(x),
            F.unbroadcast(_placed(dout, at, dy, self.data_format, "add"), dy),
            F.zeros_like(at),
        )

    return bprop


@bprop_getters.register(P.Dilation2D)
def get_bprop_dilation(self):
    settings = self.stride, self.dilation, self.pad_mode, self.data_format

    def bprop(x, w, out, dout):
        dx = P.Dilation2DBackpropInput(*settings)(x, w, dout)
        return dx, P.Dilation2DBackpropFilter(*settings)(x, w, dout)

    return bprop


@bprop_getters.register(P.FractionalAvgPoolGrad)
@bprop_getters.register(P.FractionalMaxPoolGrad)
@bprop_getters.register(P.Dilation2DBackpropInput)
@bprop_getters.register(P.Dilation2DBackpropFilter)
def get_bprop_second_order(self):
    """The derivative of a gradient operator's own definition."""

    def bprop(*args):
        return F.operator_vjp(self, args[:-2], args[-1])

    return bprop
