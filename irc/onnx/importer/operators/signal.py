"""Fourier transforms, as products with cosines and sines. A last axis of 2 is complex."""

import math

from irc import core, dims
from irc.core import Array
from irc.dims import Size
from irc.errors import ArgumentError, UnsupportedError
from irc.onnx.importer.registry import onnx_op

_LONGEST = 8192


def _transform(x: Array, length: Size, inverse: int, onesided: int) -> Array:
    """Along the axis before the last. One-sided and inverse, it gives the real signal."""
    if dims.less(_LONGEST, length):
        raise UnsupportedError(f"a transform longer than {_LONGEST} is not supported")
    if not any(dims.same(x.shape[-1], parts) for parts in (1, 2)):
        raise ArgumentError(f"the last axis of {x.shape} must have the size 1 or 2")
    half = length // 2 + 1
    given = dims.minimum(x.shape[-2], half if onesided and inverse else length)
    source = core.expand_dims(core.arange(given), 1)
    target = core.arange(half if onesided and not inverse else length)
    angle = core.cast(source * target % length, "float64") * (2 * math.pi) / length
    scale = 1 / core.cast(length, "float64") if inverse else 1
    if onesided and inverse:  # each frequency but the ends stands for its mirror image too
        scale = scale * core.where((source == 0) | (2 * source == length), 1, 2)
    wide = core.widen(core.slice_axis(x, -2, 0, given))
    cos = core.cast(core.cos(angle) * scale, wide.dtype)
    sin = core.cast(core.sin(angle if inverse else -angle) * scale, wide.dtype)
    real, imag = wide[..., 0] @ cos, wide[..., 0] @ sin
    if x.shape[-1] == 2:
        real, imag = real - wide[..., 1] @ sin, imag + wide[..., 1] @ cos
    return core.cast(core.stack([real] if onesided and inverse else [real, imag], -1), x.dtype)


@onnx_op("DFT")
def dft(
    x: Array,
    length: Array = None,
    along: Array = None,
    *,
    axis: int = 1,
    inverse: int = 0,
    onesided: int = 0,
    opset: int,
) -> Array:
    axis = core.normalize_axis(axis if opset < 20 else -2 if along is None else along, x.ndim)
    default = 2 * (x.shape[axis] - 1) if onesided and inverse else x.shape[axis]
    size = default if length is None else core.as_size(length)
    return core.moveaxis(_transform(core.moveaxis(x, axis, -2), size, inverse, onesided), -2, axis)


@onnx_op("STFT")
def stft(
    signal: Array, step: Array, window: Array = None, length: Array = None, *, onesided: int = 1
) -> Array:
    signal = core.expand_dims(signal, 2) if signal.ndim == 2 else signal
    whole = signal.shape[1] if window is None else window.shape[0]
    size, stride = whole if length is None else core.as_size(length), core.as_size(step)
    starts = core.arange((signal.shape[1] - size) // stride + 1) * stride
    frames = core.take(signal, core.expand_dims(starts, 1) + core.arange(size), 1)
    if window is not None:
        frames = frames * core.expand_dims(window, 1)
    return _transform(frames, size, 0, onesided)
