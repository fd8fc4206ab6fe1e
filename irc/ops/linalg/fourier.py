"""Fourier transforms over the last axes."""

import math
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.core.primitives.fourier import DFT
from irc.dims import Shape
from irc.errors import ArgumentError
from irc.nn.checks import checked
from irc.ops.attributes import integer, ints, one_of, within
from irc.ops.base import operator


def _transformed(x: Array, count: int, inverse: bool) -> tuple[Array, Array]:
    """The real and imaginary parts of the unscaled transform over the last `count` axes."""
    # Exchanging the two parts before and after turns the transform into its inverse.
    order = -1 if inverse else 1
    imaginary = core.imag(x) if core.is_complex(x) else core.zeros_like(x)
    pairs = core.stack([core.real(x), imaginary][::order], -1)
    for axis in range(x.ndim - count, x.ndim):
        moved = core.moveaxis(pairs, axis, -2)
        signals = core.reshape(moved, (math.prod(moved.shape[:-2]), *moved.shape[-2:]))
        pairs = core.moveaxis(core.reshape(DFT(signals), moved.shape), -2, axis)
    real, imaginary = core.unstack(pairs, -1)[::order]
    return real, imaginary


def _from_half_spectrum(x: Array, count: int, signal_sizes: Shape) -> Array:
    """A whole spectrum whose inverse has the real signal as its real part."""
    half = x.shape[-1]
    sizes = signal_sizes or (*x.shape[x.ndim - count : -1], 2 * (half - 1))
    if dims.shapes_differ((*sizes[:-1], sizes[-1] // 2 + 1), x.shape[-count:]):
        raise ArgumentError(f"signal_sizes {sizes} do not fit a half spectrum of shape {x.shape}")
    k = core.arange(half)
    copies = core.cast(core.where((k == 0) | (2 * k == sizes[-1]), 1, 2), x.dtype)
    return core.pad(x * copies, [(0, 0)] * (x.ndim - 1) + [(0, sizes[-1] - half)])


@operator(
    "FFTWithSize",
    signal_ndim=within(1, 3, integer),
    norm=one_of("backward", "forward", "ortho"),
    signal_sizes=ints(least=1),
)
def fft(
    x: Array,
    *,
    signal_ndim: int,
    inverse: bool,
    real: bool,
    norm: str = "backward",
    onesided: bool = True,
    signal_sizes: Any = (),
) -> Array:
    """NumPy's fftn, ifftn, rfftn or irfftn over the last `signal_ndim` axes.

    `onesided` says that a real signal's spectrum is halved on the last axis, and `signal_sizes` is
    then the shape that the inverse restores: by default, its last size is even.
    """
    x = core.widen(checked(x, "x", min_rank=signal_ndim, kinds="f" if real > inverse else "fc"))
    if real and inverse and onesided:
        x = _from_half_spectrum(x, signal_ndim, signal_sizes)
    points = math.prod(x.shape[-signal_ndim:])
    if dims.same(points, 0):
        raise ArgumentError(f"the signal may not be empty, got the shape {x.shape}")
    parts = _transformed(x, signal_ndim, inverse)
    if norm == "ortho" or inverse == (norm == "backward"):
        divisor = core.cast(points, parts[0].dtype)
        divisor = core.sqrt(divisor) if norm == "ortho" else divisor
        parts = parts[0] / divisor, parts[1] / divisor
    if real and inverse:
        return parts[0]
    spectrum = core.make_complex(*parts)
    return core.slice_axis(spectrum, -1, 0, x.shape[-1] // 2 + 1) if real and onesided else spectrum
