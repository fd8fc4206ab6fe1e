"""Fourier transforms over the last axes."""

import math

from irc import core, dims
from irc.core import Tensor
from irc.dims import Shape, Size
from irc.errors import ArgumentError
from irc.nn import fourier as nn
from irc.nn.checks import checked
from irc.ops.attributes import integer, ints, one_of, within
from irc.ops.base import operator


def _restored_length(x: Tensor, count: int, signal_sizes: Shape) -> Size:
    sizes = signal_sizes or (*x.shape[x.ndim - count : -1], 2 * (x.shape[-1] - 1))
    if dims.shapes_differ((*sizes[:-1], sizes[-1] // 2 + 1), x.shape[-count:]):
        raise ArgumentError(f"signal_sizes {sizes} do not fit a half spectrum of shape {x.shape}")
    return sizes[-1]


@operator(
    "FFTWithSize",
    signal_ndim=within(1, 3, integer),
    norm=one_of("backward", "forward", "ortho"),
    signal_sizes=ints(least=1),
)
def fft(
    x: Tensor,
    *,
    signal_ndim: int,
    inverse: bool,
    real: bool,
    norm: str = "backward",
    onesided: bool = True,
    signal_sizes: Shape = (),
) -> Tensor:
    """NumPy's fftn, ifftn, rfftn or irfftn over the last `signal_ndim` axes.

    `onesided` says that a real signal's spectrum is halved on the last axis, and `signal_sizes` is
    then the shape that the inverse restores: by default, its last size is even.
    """
    x = core.widen(
        checked(x, "x", min_rank=signal_ndim, kinds="f" if real and not inverse else "fc")
    )
    pairs = nn.as_pairs(x)
    if real and inverse and onesided:
        pairs = nn.whole_spectrum(pairs, _restored_length(x, signal_ndim, signal_sizes))
    points = math.prod(pairs.shape[-signal_ndim - 1 : -1])
    if dims.same(points, 0):
        raise ArgumentError(f"the signal may not be empty, got the shape {x.shape}")
    for axis in range(x.ndim - signal_ndim, x.ndim):
        pairs = nn.transform(pairs, axis, inverse=inverse)
    if norm == "ortho":
        pairs = pairs / core.sqrt(core.cast(points, pairs.dtype))
    elif norm == ("backward" if inverse else "forward"):
        pairs = pairs / points
    real_part, imaginary_part = core.unstack(pairs, -1)
    if real and inverse:
        return real_part
    spectrum = core.make_complex(real_part, imaginary_part)
    return core.slice_axis(spectrum, -1, 0, x.shape[-1] // 2 + 1) if real and onesided else spectrum
