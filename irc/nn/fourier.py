"""The discrete Fourier transform, on real arrays whose last axis holds (real, imaginary) pairs."""

import math

from irc import core
from irc.core import Tensor
from irc.core.primitives.fourier import DFT
from irc.dims import Size


def as_pairs(x: Tensor) -> Tensor:
    """A real or complex array with one more axis, for its two parts."""
    return core.stack([core.real(x), core.imag(x)], -1)


def transform(pairs: Tensor, axis: int, *, inverse: bool = False) -> Tensor:
    """Along an axis before the last. Neither direction divides by the length."""
    return _conjugate(_forward(_conjugate(pairs), axis)) if inverse else _forward(pairs, axis)


def _conjugate(pairs: Tensor) -> Tensor:
    # On an axis this short, a matrix product is ten times as fast as broadcasting or flipping.
    return pairs @ core.cast([[1, 0], [0, -1]], pairs.dtype)


def _forward(pairs: Tensor, axis: int) -> Tensor:
    moved = core.moveaxis(pairs, axis, -2)
    signals = core.reshape(moved, (math.prod(moved.shape[:-2]), *moved.shape[-2:]))
    return core.moveaxis(core.reshape(DFT(signals), moved.shape), -2, axis)


def whole_spectrum(half: Tensor, length: Size) -> Tensor:
    """From the first frequencies of a real signal, on the axis before the last: `length` of them
    whose inverse transform has that signal as its real part."""
    count = half.shape[-2]
    k = core.expand_dims(core.arange(count), 1)
    # Each frequency but the two ends stands for its mirror image too.
    copies = core.cast(core.where((k == 0) | (2 * k == length), 1, 2), half.dtype)
    return core.pad(half * copies, [(0, 0)] * (half.ndim - 2) + [(0, length - count), (0, 0)])
