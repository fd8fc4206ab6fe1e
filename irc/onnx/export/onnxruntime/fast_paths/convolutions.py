"""Gradients of convolutions that round as the primitives' own lowerings do."""

import math
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.core.primitive import Primitive
from irc.core.primitives import convolution
from irc.core.primitives.convolution import CONV_INPUT, CONV_WEIGHT
from irc.core.primitives.windows import Window, pad_planes
from irc.dims import Shape, Size
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.nodes import Wire
from irc.onnx.export.target import replaces

_FEW_CHANNELS = 8
_MOST_COLUMNS = 64  # of windows that are unfolded at once


def _weight_by_tap(x: Array, dy: Array, sliding: Window) -> Array:
    """With the channels last, a tap's slice is a matrix of long contiguous runs."""
    pixels = dy.shape[0] * math.prod(dy.shape[2:])
    (images, channels, *sizes), (*leading, last) = x.shape, sliding.pads
    # Padding whole lines of pixels is faster than padding each plane.
    lines = core.reshape(core.moveaxis(x, 1, -1), (images, *sizes[:-1], sizes[-1] * channels))
    lines = core.pad(lines, [(0, 0), *leading, [width * channels for width in last]])
    padded = core.reshape(lines, (images, *sliding.padded(x.shape[2:]), channels))
    rows = core.reshape(
        core.swapaxes(dy, 0, 1), (dy.shape[1], pixels)
    )  # faster than a transposing Gemm
    shape, steps = (images, *dy.shape[2:], channels), (1, *sliding.strides, 1)
    taps = (core.window(padded, (0, *tap, 0), shape, steps) for tap in sliding.taps())
    return core.stack(
        [core.matmul(rows, core.reshape(tap, (pixels, x.shape[1]))) for tap in taps], -1
    )


def _weight_by_row(x: Array, dy: Array, sliding: Window) -> Array:
    """The windows of a large kernel take many times the image, so one row of them at a time."""
    (down, across), (stride, _) = sliding.kernel, sliding.strides
    padded, step = pad_planes(x, sliding.pads), sliding.dilations[0]
    row = Window.of((1, across), (1, sliding.strides[1]), None, sliding.dilations)
    lines = (core.slice_axis(padded, 2, k * step, dy.shape[2], stride) for k in range(down))
    return core.concat([convolution.weight_composed(line, dy, row, 1) for line in lines], 2)


@replaces(CONV_WEIGHT)
def weight_gradient(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, dy: Wire, *, groups: Size, **geometry: Any
) -> Wire | None:
    sliding = Window(**geometry)
    shape = (dy.shape[1], x.shape[1], *sliding.kernel)
    if not dims.is_static(shape) or not dims.same(groups, 1):
        return None
    if math.prod(sliding.kernel) > convolution.MOST_UNROLLED_TAPS:
        return None
    if shape[1] >= _FEW_CHANNELS:
        form = _weight_by_tap
    elif len(sliding.kernel) == 2 and math.prod(shape[1:]) > _MOST_COLUMNS:
        form = _weight_by_row
    else:
        return None
    return emit.compose(lambda x, dy: core.reshape(form(x, dy, sliding), shape), x, dy)


def _input_by_flipping(dy: Array, w: Array, sliding: Window) -> Array:
    pads = [(n - 1 - a, n - 1 - b) for n, (a, b) in zip(sliding.spans, sliding.pads, strict=True)]
    flipped = core.flip(w, range(2, w.ndim))
    return core.conv(dy, flipped, pads=pads, dilations=sliding.dilations, groups=w.shape[0])


@replaces(CONV_INPUT, kinds="f")
def depthwise_input_gradient(
    emit: OnnxEmitter,
    primitive: Primitive,
    dy: Wire,
    w: Wire,
    *,
    sizes: Shape,
    groups: Size,
    **geometry: Any,
) -> Wire | None:
    """Conv with the kernel flipped is faster than ConvTranspose."""
    sliding = Window(w.shape[2:], **geometry)
    is_depthwise = dims.same_shape(w.shape[:2], (groups, 1)) and set(sliding.strides) == {1}
    if not is_depthwise or not convolution.is_native(dy, w, groups):
        return None
    return emit.compose(lambda dy, w: _input_by_flipping(dy, w, sliding), dy, w)
