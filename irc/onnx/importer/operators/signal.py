"""Fourier transforms. A last axis of 2 is complex."""

from irc import core, dims
from irc.core import Tensor
from irc.dims import Size
from irc.errors import ArgumentError
from irc.nn import fourier as nn
from irc.onnx.importer.registry import onnx_op


def _transform(x: Tensor, length: Size, inverse: int, onesided: int) -> Tensor:
    """Along the axis before the last. One-sided and inverse, it gives the real signal."""
    if not any(dims.same(x.shape[-1], parts) for parts in (1, 2)):
        raise ArgumentError(f"the last axis of {x.shape} must have the size 1 or 2")
    if dims.less(length, 1):
        raise ArgumentError(f"the length of a transform must be positive, got {length}")
    half = length // 2 + 1
    read = half if onesided and inverse else length
    given = dims.minimum(x.shape[-2], read)
    widths = [(0, 0)] * (x.ndim - 2) + [(0, read - given), (0, 0)]
    pairs = core.pad(core.widen(core.slice_axis(x, -2, 0, given)), widths)
    if dims.same(x.shape[-1], 1):  # faster than padding so short an axis
        pairs = pairs @ core.cast([[1, 0]], pairs.dtype)
    if not inverse:
        y = core.slice_axis(nn.transform(pairs, -2), -2, 0, half if onesided else length)
    elif onesided:
        y = nn.transform(nn.whole_spectrum(pairs, length), -2, inverse=True)[..., :1] / length
    else:
        y = nn.transform(pairs, -2, inverse=True) / length
    return core.cast(y, x.dtype)


@onnx_op("DFT")
def dft(
    x: Tensor,
    length: Tensor | None = None,
    along: Tensor | None = None,
    *,
    axis: int = 1,
    inverse: int = 0,
    onesided: int = 0,
    opset: int,
) -> Tensor:
    axis = core.normalize_axis(axis if opset < 20 else -2 if along is None else along, x.ndim)
    default = 2 * (x.shape[axis] - 1) if onesided and inverse else x.shape[axis]
    size = default if length is None else core.as_size(length)
    return core.moveaxis(_transform(core.moveaxis(x, axis, -2), size, inverse, onesided), -2, axis)


@onnx_op("STFT")
def stft(
    signal: Tensor,
    step: Tensor,
    window: Tensor | None = None,
    length: Tensor | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    signal = core.expand_dims(signal, 2) if signal.ndim == 2 else signal
    whole = signal.shape[1] if window is None else window.shape[0]
    size, stride = whole if length is None else core.as_size(length), core.as_size(step)
    starts = core.arange((signal.shape[1] - size) // stride + 1) * stride
    frames = core.take(signal, core.expand_dims(starts, 1) + core.arange(size), 1)
    if window is not None:
        frames = frames * core.expand_dims(window, 1)
    return _transform(frames, size, 0, onesided)
