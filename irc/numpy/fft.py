"""`numpy.fft`. A transform over several axes is one over each in turn."""

from collections.abc import Sequence

from irc import core, dims
from irc.core import Array, Tensor
from irc.dims import Size
from irc.errors import ArgumentError
from irc.numpy.arguments import Axes, inexact_or_double
from irc.numpy.registry import Function, implements, register
from irc.numpy.shapes import roll
from irc.ops.linalg import fourier

Norm = str | None
_OPPOSITE = {None: "forward", "backward": "forward", "forward": "backward"}


def _signals(a: Array, axis: int, length: Size | None) -> Tensor:
    """With the axis last, and cut or filled with zeros to the length."""
    a = core.moveaxis(inexact_or_double(a), axis, -1)
    if length is None:
        return a
    length = core.as_size(length, "n")
    widths = [(0, 0)] * (a.ndim - 1) + [(0, dims.maximum(length - a.shape[-1], 0))]
    return core.slice_axis(core.pad(a, widths), -1, 0, length)


def _transform(inverse: bool, real: bool) -> Function:
    def transform(a: Array, n: Size | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
        sizes = () if n is None or not (real and inverse) else (n,)
        result = fourier.fft(
            _signals(a, axis, sizes[0] // 2 + 1 if sizes else n),
            signal_ndim=1,
            inverse=inverse,
            real=real,
            norm=norm or "backward",
            signal_sizes=sizes,
        )
        return core.moveaxis(result, -1, axis)

    return transform


fft, ifft = _transform(inverse=False, real=False), _transform(inverse=True, real=False)
rfft, irfft = _transform(inverse=False, real=True), _transform(inverse=True, real=True)


@implements("fft.hfft")
def hfft(a: Array, n: Size | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    return irfft(core.conj(a), n, axis, _OPPOSITE.get(norm, norm))


@implements("fft.ihfft")
def ihfft(a: Array, n: Size | None = None, axis: int = -1, norm: Norm = None) -> Tensor:
    return core.conj(rfft(a, n, axis, _OPPOSITE.get(norm, norm)))


def _over_axes(on_last: Function, on_others: Function, default: Axes) -> Function:
    def transform(
        a: Array, s: Sequence[Size] | None = None, axes: Axes = default, norm: Norm = None
    ) -> Tensor:
        chosen = core.as_ints(range(-len(s or core.shape(a)), 0) if axes is None else axes, "axes")
        lengths = [None] * len(chosen) if s is None else list(s)
        if len(lengths) != len(chosen) or not chosen:
            raise ArgumentError(f"the sizes {s} do not fit the axes {chosen}")
        lengths = [
            core.shape(a)[k] if dims.same(n, -1) else n
            for n, k in zip(lengths, chosen, strict=True)
        ]
        functions = [on_others] * (len(chosen) - 1) + [on_last]
        steps = list(zip(functions, lengths, chosen, strict=True))
        for function, length, axis in steps if on_last is irfft else steps[::-1]:
            a = function(a, length, axis, norm)
        return a

    return transform


def _shift(sign: int) -> Function:
    def shift(x: Array, axes: Axes = None) -> Tensor:
        for axis in core.normalize_axes(axes, core.rank(x)):
            x = roll(x, sign * (core.shape(x)[axis] // 2), axis)
        return x

    return shift


for _name, _last, _others in (
    ("fft", fft, fft),
    ("ifft", ifft, ifft),
    ("rfft", rfft, fft),
    ("irfft", irfft, ifft),
):
    register(
        {
            f"fft.{_name}": _last,
            f"fft.{_name}2": _over_axes(_last, _others, (-2, -1)),
            f"fft.{_name}n": _over_axes(_last, _others, None),
        }
    )
register({"fft.fftshift": _shift(1), "fft.ifftshift": _shift(-1)})
