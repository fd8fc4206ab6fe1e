"""Convolutions and their gradient operators.

Weights are (out, in / group, *kernel), or (out, *kernel, in / group) when channels come last.
"same" gives ceil(size / stride) outputs, with an odd pad at the end.
"""

from typing import Any

from irc import core, dims
from irc.core import Array
from irc.core.primitives.windows import Window
from irc.dims import Shape
from irc.errors import ArgumentError
from irc.nn.checks import shaped, sizes_of
from irc.ops.attributes import one_of, optional, positive
from irc.ops.base import operator
from irc.ops.layout import (
    FORMATS,
    any_pad_mode,
    channels_first,
    check_no_pad,
    in_format,
    pad_list_of,
    pad_widths,
    padded_window,
    per_axis,
    spatial_sizes,
)


def _converters(rank: int) -> dict[str, Any]:
    return {
        **dict.fromkeys(("in_channel", "out_channel", "channel_multiplier", "group"), positive),
        **dict.fromkeys(("stride", "dilation"), per_axis(rank)),
        "kernel_size": per_axis(rank, lead=()),
        "mode": one_of(1),
        "pad_mode": any_pad_mode,
        "pad": pad_widths(rank),
        "pad_list": optional(pad_widths(rank, least=-1)),  # models write -1 for "not yet known"
        "output_padding": per_axis(rank, least=0),
        "data_format": FORMATS[rank],
    }


_2D, _3D = _converters(2), _converters(3)
_DEPTHWISE: dict[str, Any] = _2D | {"mode": one_of(3)}


def _overrides(pad_list: Shape | None) -> bool:
    widths = pad_list or ()
    return not any(dims.less(n, 0) for n in widths) and any(dims.differ(n, 0) for n in widths)


class _Convolution:
    """The three directions of one convolution, from an operator's attributes."""

    def __init__(
        self,
        out_channel: int,
        kernel_size: Shape,
        pad_mode: str,
        pad: Shape,
        stride: Shape,
        dilation: Shape,
        group: int,
        data_format: str,
        pad_list: Any = None,
    ) -> None:
        check_no_pad(pad_mode, pad)
        if _overrides(pad_list):
            pad_mode, pad = "pad", pad_list
        self.sliding = Window.of(kernel_size, stride[2:], None, dilation[2:])
        self.pad_mode, self.pad, self.group, self.format = pad_mode, pad, group, data_format
        self.filters = (out_channel, "in / group", *kernel_size)

    def geometry(self, sizes: Shape) -> dict[str, Any]:
        _, strides, pads, dilations = padded_window(self.sliding, sizes, self.pad_mode, self.pad)
        return {"strides": strides, "pads": pads, "dilations": dilations, "groups": self.group}

    def weights(self, w: Array) -> Array:
        w = channels_first(w, self.format, "the weights")
        shaped(w, self.filters, "the weights, with channels first,")
        return w

    def forward(self, x: Array, w: Array) -> Array:
        x = channels_first(x, self.format)
        return in_format(core.conv(x, self.weights(w), **self.geometry(x.shape[2:])), self.format)

    def input_gradient(self, dy: Array, w: Array, shape: Any) -> Array:
        dy, shape = channels_first(dy, self.format), core.as_shape(shape)
        sizes = spatial_sizes(shape, self.format)
        dx = core.conv_input_gradient(dy, self.weights(w), sizes, **self.geometry(sizes))
        dx = in_format(dx, self.format)
        shaped(dx, shape, "the result")
        return dx

    def weight_gradient(self, x: Array, dy: Array, shape: Any) -> Array:
        x, dy = channels_first(x, self.format), channels_first(dy, self.format, "the gradient")
        dw = core.conv_weight_gradient(x, dy, self.sliding.kernel, **self.geometry(x.shape[2:]))
        dw = in_format(dw, self.format)
        shaped(dw, core.as_shape(shape), "the result")
        return dw


def _applied_pads(op: Any, shape: Any) -> dict[str, Any]:
    if _overrides(op.attributes.get("pad_list")):
        return {}
    sizes = spatial_sizes(shape, op.attributes.get("data_format", "NCHW"))
    sliding = Window.of(op.kernel_size, op.stride[2:], None, op.dilation[2:])
    return {"pad_list": pad_list_of(padded_window(sliding, sizes, op.pad_mode, op.pad))}


def _pads_of_input(op: Any, x: Array, w: Array) -> dict[str, Any]:
    return _applied_pads(op, x.shape)


@operator("Conv2D", derived=_pads_of_input, **_2D)
def conv2d(
    x: Array,
    w: Array,
    *,
    out_channel: int,
    kernel_size: Any,
    mode: int = 1,
    pad_mode: str = "valid",
    pad: Any = 0,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
    data_format: str = "NCHW",
) -> Array:
    """Cross-correlation of images with `out_channel` filters."""
    return _Convolution(
        out_channel, kernel_size, pad_mode, pad, stride, dilation, group, data_format
    ).forward(x, w)


def _conv2d_input(
    dy: Array,
    w: Array,
    input_sizes: Any,
    *,
    out_channel: int,
    kernel_size: Any,
    pad_mode: str = "valid",
    pad: Any = 0,
    pad_list: Any = None,
    mode: int = 1,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
    data_format: str = "NCHW",
) -> Array:
    """Conv2D's transpose. `out_channel` counts dy's channels; a `pad_list` overrides the mode."""
    return _Convolution(
        out_channel, kernel_size, pad_mode, pad, stride, dilation, group, data_format, pad_list
    ).input_gradient(dy, w, input_sizes)


for _name in ("Conv2DBackpropInput", "Conv2DTranspose"):
    operator(_name, derived=lambda op, dy, w, shape: _applied_pads(op, shape), **_2D)(_conv2d_input)


@operator("Conv2DBackpropFilter", derived=lambda op, dy, x, _: _applied_pads(op, x.shape), **_2D)
def conv2d_backprop_filter(
    dy: Array,
    x: Array,
    filter_sizes: Any,
    *,
    out_channel: int,
    kernel_size: Any,
    pad_mode: str = "valid",
    pad: Any = 0,
    pad_list: Any = (0, 0, 0, 0),
    mode: int = 1,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
    data_format: str = "NCHW",
) -> Array:
    """The gradient of Conv2D's weights. A `pad_list` that is not zero overrides the mode."""
    return _Convolution(
        out_channel, kernel_size, pad_mode, pad, stride, dilation, group, data_format, pad_list
    ).weight_gradient(x, dy, filter_sizes)


@operator("Conv3D", derived=_pads_of_input, **_3D)
def conv3d(
    x: Array,
    w: Array,
    *,
    out_channel: int,
    kernel_size: Any,
    mode: int = 1,
    pad_mode: str = "valid",
    pad: Any = 0,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
    data_format: str = "NCDHW",
) -> Array:
    """Cross-correlation of volumes with `out_channel` filters."""
    return _Convolution(
        out_channel, kernel_size, pad_mode, pad, stride, dilation, group, data_format
    ).forward(x, w)


@operator("Conv3DBackpropInput", **_3D)
def conv3d_backprop_input(
    w: Array,
    dy: Array,
    input_size: Any,
    *,
    out_channel: int,
    kernel_size: Any,
    mode: int = 1,
    pad_mode: str = "valid",
    pad: Any = 0,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
    data_format: str = "NCDHW",
) -> Array:
    """The gradient of Conv3D's input."""
    return _Convolution(
        out_channel, kernel_size, pad_mode, pad, stride, dilation, group, data_format
    ).input_gradient(dy, w, input_size)


@operator("Conv3DBackpropFilter", **_3D)
def conv3d_backprop_filter(
    x: Array,
    dy: Array,
    filter_size: Any,
    *,
    out_channel: int,
    kernel_size: Any,
    mode: int = 1,
    pad_mode: str = "valid",
    pad: Any = 0,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
    data_format: str = "NCDHW",
) -> Array:
    """The gradient of Conv3D's weights."""
    return _Convolution(
        out_channel, kernel_size, pad_mode, pad, stride, dilation, group, data_format
    ).weight_gradient(x, dy, filter_size)


def _transposed_window(
    kernel: Shape, pad_mode: str, pad: Shape, stride: Shape, dilation: Shape
) -> Window:
    sliding = Window.of(kernel, stride[2:], None, dilation[2:])
    return padded_window(sliding, sliding.strides, pad_mode, pad)


def _transposed_pads(op: Any, x: Array, w: Array) -> dict[str, Any]:
    sliding = _transposed_window(op.kernel_size, op.pad_mode, op.pad, op.stride, op.dilation)
    return {"pad_list": pad_list_of(sliding)}


@operator("Conv3DTranspose", derived=_transposed_pads, **_3D)
def conv3d_transpose(
    x: Array,
    w: Array,
    *,
    in_channel: int,
    out_channel: int,
    kernel_size: Any,
    mode: int = 1,
    pad_mode: str = "valid",
    pad: Any = 0,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
    output_padding: Any = 0,
    data_format: str = "NCDHW",
) -> Array:
    """Conv3D's transpose, with weights (in, out / group, *kernel).

    "same" multiplies each size by the stride, and "valid" gives at least that much.
    """
    check_no_pad(pad_mode, pad)
    check_no_pad(pad_mode, output_padding[2:], "output_padding")
    x, w = channels_first(x, data_format), channels_first(w, data_format, "the weights")
    shaped(w, (in_channel, out_channel // group, *kernel_size), "the weights")
    sliding = _transposed_window(kernel_size, pad_mode, pad, stride, dilation)
    _, strides, pads, dilations = sliding
    extras = output_padding[2:]
    if any(n >= max(s, d) for n, s, d in zip(extras, strides, dilations, strict=True)):
        raise ArgumentError(f"output_padding {extras} must be below the stride or the dilation")
    if pad_mode != "pad":
        extras = [max(s - span, 0) for s, span in zip(strides, sliding.spans, strict=True)]
    y = core.conv_transpose(
        x, w, strides=strides, pads=pads, dilations=dilations, groups=group, output_padding=extras
    )
    return in_format(y, data_format)


def _depthwise(
    shape: Any, multiplier: int, kernel_size: Shape, *geometry: Any, pad_list: Any = None
) -> tuple[_Convolution, Shape]:
    """The grouped convolution for weights (multiplier, C, h, w), and its own weights' shape."""
    shape = sizes_of(shape, 4, "the weights' shape")
    if dims.shapes_differ(core.replace_at(shape, 1), (multiplier, *kernel_size)):
        raise ArgumentError(f"the weights must be {(multiplier, 'C', *kernel_size)}, got {shape}")
    filters = shape[1] * multiplier
    pad_mode, pad, stride, dilation = geometry
    grouped = _Convolution(
        filters, kernel_size, pad_mode, pad, stride, dilation, shape[1], "NCHW", pad_list
    )
    return grouped, (filters, 1, *kernel_size)


@operator("DepthwiseConv2dNative", derived=_pads_of_input, **_DEPTHWISE)
def depthwise_conv2d(
    x: Array,
    w: Array,
    *,
    channel_multiplier: int,
    kernel_size: Any,
    mode: int = 3,
    pad_mode: str = "valid",
    pad: Any = 0,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
) -> Array:
    """Each channel with its own filters: w[k, c] makes the channel c * channel_multiplier + k."""
    grouped, shape = _depthwise(
        core.shape(w), channel_multiplier, kernel_size, pad_mode, pad, stride, dilation
    )
    return grouped.forward(x, core.reshape(core.swapaxes(w, 0, 1), shape))


@operator("DepthwiseConv2dNativeBackpropInput", **_DEPTHWISE)
def depthwise_backprop_input(
    input_size: Any,
    w: Array,
    dy: Array,
    *,
    channel_multiplier: int,
    kernel_size: Any,
    pad_mode: str = "valid",
    pad: Any = 0,
    pad_list: Any = (0, 0, 0, 0),
    mode: int = 3,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
) -> Array:
    """The gradient of DepthwiseConv2dNative's input."""
    grouped, shape = _depthwise(
        core.shape(w),
        channel_multiplier,
        kernel_size,
        pad_mode,
        pad,
        stride,
        dilation,
        pad_list=pad_list,
    )
    return grouped.input_gradient(dy, core.reshape(core.swapaxes(w, 0, 1), shape), input_size)


@operator("DepthwiseConv2dNativeBackpropFilter", **_DEPTHWISE)
def depthwise_backprop_filter(
    x: Array,
    filter_size: Any,
    dy: Array,
    *,
    channel_multiplier: int,
    kernel_size: Any,
    pad_mode: str = "valid",
    pad: Any = 0,
    pad_list: Any = (0, 0, 0, 0),
    mode: int = 3,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
) -> Array:
    """The gradient of DepthwiseConv2dNative's weights."""
    grouped, shape = _depthwise(
        filter_size,
        channel_multiplier,
        kernel_size,
        pad_mode,
        pad,
        stride,
        dilation,
        pad_list=pad_list,
    )
    dw = grouped.weight_gradient(x, dy, shape)
    return core.swapaxes(core.reshape(dw, (grouped.group, channel_multiplier, *kernel_size)), 0, 1)
