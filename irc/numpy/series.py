"""Ranges, differences, integrals, interpolation, convolution and polynomials."""

import math

from numpy.typing import DTypeLike

from irc import core, dims, dtypes
from irc.core import Array, Tensor
from irc.errors import ArgumentError, UnsupportedError
from irc.nn.checks import checked
from irc.numpy import linalg
from irc.numpy.arguments import Axes, along, converted, flat, inexact, refuse
from irc.numpy.registry import implements, register
from irc.numpy.shapes import with_rank
from irc.numpy.sorting import searchsorted


@implements("linspace")
def linspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Tensor | tuple[Tensor, Tensor]:
    start, stop = core.broadcast_arrays(*map(inexact, core.promote(start, stop)))
    count = core.as_size(num, "num")
    steps = dims.maximum(count - 1, 1) if endpoint else dims.maximum(count, 1)
    share = core.iota((count, *start.shape), 0, dtypes.accumulator(start.dtype)) / steps
    points = core.where(share == 1, stop, start + (stop - start) * share)
    if dtype is not None and dtypes.is_integer(dtypes.as_dtype(dtype)):
        points = core.floor(start + core.iota(share.shape, 0) * ((stop - start) / steps))
        points = core.where(share == 1, core.floor(stop), points)
    points = core.moveaxis(core.cast(points, dtype or start.dtype), 0, axis)
    return (points, (stop - start) / steps) if retstep else points


@implements("logspace")
def logspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    base: Array = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Tensor:
    start, stop, base = core.broadcast_arrays(*core.promote(start, stop, base))
    return converted(core.moveaxis(base ** linspace(start, stop, num, endpoint), 0, axis), dtype)


@implements("geomspace")
def geomspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Tensor:
    start, stop = (checked(x, "a bound", kinds="iuf") for x in core.promote(start, stop))
    signs = core.sign(start)
    powers: Array = linspace(core.log(start * signs), core.log(stop * signs), num, endpoint)
    return converted(core.moveaxis(signs * core.exp(powers), 0, axis), dtype)


@implements("histogram_bin_edges")
def histogram_bin_edges(
    a: Array, bins: Array = 10, range: Array = None, weights: Array = None
) -> Tensor:
    if isinstance(bins, str):
        raise UnsupportedError(f"bins={bins!r} cannot be traced; give their number or their edges")
    if core.rank(bins):
        return core.asarray(bins)
    ends = (core.reduce_min(a), core.reduce_max(a)) if range is None else range
    low, high = (core.cast(end, dtypes.FLOAT64) for end in ends)
    margin = core.where(low == high, 0.5, 0.0)
    return core.asarray(linspace(low - margin, high + margin, core.as_int(bins, "bins") + 1))


@implements("histogram")
def histogram(
    a: Array, bins: Array = 10, range: Array = None, density: bool = False, weights: Array = None
) -> tuple[Tensor, Tensor]:
    a, edges = flat(a), histogram_bin_edges(a, bins, range)
    count = edges.shape[0] - 1
    places = core.where(a == edges[-1], count, searchsorted(edges, a, "right")) - 1
    added = core.ones(a.shape, dtypes.INT64) if weights is None else flat(weights)
    totals = core.segment_sum(added, places, count)
    return totals / diff(inexact(edges)) / totals.sum() if density else totals, edges


def _part(x: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
    return x[(*[slice(None)] * axis, slice(start, stop))]


@implements("diff")
def diff(
    a: Array, n: int = 1, axis: int = -1, prepend: Array = None, append: Array = None
) -> Tensor:
    (a, axis), n = along(a, axis), core.as_int(n, "n")
    if n < 0:
        raise ArgumentError(f"n may not be negative, got {n}")
    if n == 0:
        return a
    edge = core.replace_at(a.shape, axis, 1)
    parts = [part for part in (prepend, a, append) if part is not None]
    a = core.concat([x if core.rank(x) else core.broadcast_to(x, edge) for x in parts], axis)
    subtract = core.not_equal if a.dtype == dtypes.BOOL else core.subtract
    for _ in range(n):
        later = _part(a, axis, 1, None)
        a = subtract(later, core.slice_axis(a, axis, 0, later.shape[axis]))
    return a


@implements("ediff1d")
def ediff1d(ary: Array, to_end: Array = None, to_begin: Array = None) -> Tensor:
    steps = diff(flat(ary))
    parts = [part for part in (to_begin, steps, to_end) if part is not None]
    return core.concat([core.cast(flat(part), steps.dtype) for part in parts])


def _slopes(f: Tensor, spacing: Array, edge_order: int) -> Tensor:
    """Along the last axis: the slopes of the parabolas through each three neighbours."""
    spacing = inexact(spacing)
    gaps = diff(spacing) if spacing.ndim else core.broadcast_to(spacing, f.shape[-1] - 1)
    chords = diff(f) / core.cast(gaps, f.dtype)
    before, after = gaps[:-1], gaps[1:]
    bends = diff(chords) / core.cast(before + after, f.dtype)
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        first, last = first - bends[..., :1] * gaps[0], last + bends[..., -1:] * gaps[-1]
    return core.cast(core.concat([first, chords[..., :-1] + bends * before, last], -1), f.dtype)


@implements("gradient")
def gradient(
    f: Array, *varargs: Array, axis: Axes = None, edge_order: int = 1
) -> Tensor | tuple[Tensor, ...]:
    f = inexact(f)
    axes = core.normalize_axes(axis, f.ndim)
    if edge_order not in (1, 2):
        refuse("edge_order", edge_order, 1, 2)
    spacings = varargs or (1.0,)
    if len(spacings) == 1 and not core.rank(spacings[0]):
        spacings = spacings * len(axes)
    if len(spacings) != len(axes) or any(dims.less(f.shape[k], edge_order + 1) for k in axes):
        raise ArgumentError(f"each axis needs one spacing and at least {edge_order + 1} elements")
    slopes = tuple(
        core.moveaxis(_slopes(core.moveaxis(f, k, -1), spacing, edge_order), -1, k)
        for k, spacing in zip(axes, spacings, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


@implements("trapezoid")
def trapezoid(y: Array, x: Array = None, dx: Array = 1.0, axis: int = -1) -> Tensor:
    y = core.moveaxis(inexact(y), axis, -1)
    if x is not None:
        dx = diff(x) if core.rank(x) == 1 else core.moveaxis(diff(x, axis=axis), axis, -1)
    return core.reduce_sum((y[..., 1:] + y[..., :-1]) * dx, -1) / 2


@implements("unwrap")
def unwrap(
    p: Array, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi
) -> Tensor:
    p, axis = along(checked(p, "p", kinds="f"), axis)
    steps, half = diff(p, axis=axis), period / 2
    shortest = (steps + half) % period - half
    shortest = core.where((shortest == -half) & (steps > 0), half, shortest)
    jumps = core.where(abs(steps) < (half if discont is None else discont), 0, shortest - steps)
    widths = core.replace_at([(0, 0)] * p.ndim, axis, (1, 0))
    return p + core.pad(core.cumsum(jumps, axis), widths)


@implements("interp")
def interp(
    x: Array, xp: Array, fp: Array, left: Array = None, right: Array = None, period: Array = None
) -> Tensor:
    x, xp = core.cast(x, dtypes.FLOAT64), core.cast(checked(xp, "xp", rank=1), dtypes.FLOAT64)
    fp = core.cast(fp, dtypes.join(core.dtype_of(fp), dtypes.FLOAT64))
    if dims.shapes_differ(xp.shape, fp.shape):
        raise ArgumentError(f"xp has the shape {xp.shape}, but fp has {fp.shape}")
    if period is not None:
        period, left, right = abs(period), None, None
        order = core.argsort(xp % period)
        x, xp, fp = x % period, (xp % period)[order], fp[order]
        xp = core.concat([xp[-1:] - period, xp, xp[:1] + period])
        fp = core.concat([fp[-1:], fp, fp[:1]])
    inside = core.clip(x, xp[0], xp[-1])
    high = core.clip(searchsorted(xp, inside, "right"), 1, xp.shape[0] - 1)
    low = core.maximum(high - 1, 0)
    width = xp[high] - xp[low]
    share = core.where(width == 0, 1, (inside - xp[low]) / core.where(width == 0, 1, width))
    found = fp[low] * (1 - share) + fp[high] * share
    found = core.where(x < xp[0], fp[0] if left is None else left, found)
    return core.where(x > xp[-1], fp[-1] if right is None else right, found)


def _slid(signal: Tensor, taps: Tensor, before: dims.Size, after: dims.Size) -> Tensor:
    """The dot products of the taps with each window of the padded signal."""
    if core.is_complex(signal):
        parts = [_slid(a, b, before, after) for a in _parts(signal) for b in _parts(taps)]
        return core.make_complex(parts[0] - parts[3], parts[1] + parts[2])
    padded = core.pad(signal, [(before, after)])
    if dtypes.is_float(signal.dtype):
        return core.conv(with_rank(padded, 3), with_rank(taps, 3))[0, 0]
    starts = core.arange(padded.shape[0] - taps.shape[0] + 1)
    return padded[starts[:, None] + core.arange(taps.shape[0])] @ taps


def _parts(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.real, x.imag


@implements("correlate")
def correlate(a: Array, v: Array, mode: str = "valid") -> Tensor:
    a, v = (checked(with_rank(x, 1), "each operand", rank=1) for x in core.promote(a, v))
    if mode not in ("full", "same", "valid"):
        refuse("mode", mode, "full", "same", "valid")
    (length,), (width,) = a.shape, v.shape
    if mode == "full":
        return _slid(a, core.conj(v), width - 1, width - 1)
    if mode == "valid":
        missing = dims.maximum(width - length, 0)
        return _slid(a, core.conj(v), missing, missing)
    if length < width:
        return core.conj(core.flip(correlate(v, a, mode)))
    return _slid(a, core.conj(v), width // 2, (width - 1) // 2)


@implements("convolve")
def convolve(a: Array, v: Array, mode: str = "full") -> Tensor:
    a, v = with_rank(a, 1), with_rank(v, 1)
    if mode == "same" and a.shape[0] < v.shape[0]:
        a, v = v, a
    return correlate(a, core.conj(core.flip(v)), mode)


@implements("polyval")
def polyval(p: Array, x: Array) -> Tensor:
    total = core.zeros_like(core.asarray(x))
    for coefficient in core.asarray(p):
        total = total * x + coefficient
    return total


@implements("vander")
def vander(x: Array, N: int | None = None, increasing: bool = False) -> Tensor:
    x = checked(x, "x", rank=1)
    repeated = core.broadcast_to(x[:, None], (x.shape[0], x.shape[0] if N is None else N))
    return core.cumprod(repeated, 1, exclusive=True, reverse=not increasing)


@implements("polyadd")
def polyadd(a1: Array, a2: Array) -> Tensor:
    a1, a2 = with_rank(a1, 1), with_rank(a2, 1)
    length = dims.maximum(a1.shape[0], a2.shape[0])
    first, second = (core.pad(a, [(length - a.shape[0], 0)]) for a in (a1, a2))
    return first + second


@implements("polyder")
def polyder(p: Array, m: int = 1) -> Tensor:
    p = checked(p, "p", rank=1)
    for _ in range(m):
        p = p[:-1] * core.flip(core.arange(p.shape[0]))[:-1]
    return p


@implements("polyint")
def polyint(p: Array, m: int = 1, k: Array = None) -> Tensor:
    p = inexact(checked(p, "p", rank=1))
    for constant in core.full(m, 0 if k is None else k, p.dtype):
        p = core.concat([p / (core.flip(core.arange(p.shape[0])) + 1), constant[None]])
    return p


@implements("poly")
def poly(seq_of_zeros: Array) -> Tensor:
    roots = inexact(checked(seq_of_zeros, "the roots", rank=1, kinds="iuf"))
    p = core.ones(1, roots.dtype)
    for root in roots:
        p = core.pad(p, [(0, 1)]) - root * core.pad(p, [(1, 0)])
    return p


@implements("polyfit")
def polyfit(x: Array, y: Array, deg: int, *, w: Array = None) -> Tensor:
    powers, y = vander(inexact(x), deg + 1), inexact(y)
    if w is not None:
        powers, y = (powers.T * w).T, (y.T * w).T
    scale = core.stop_gradient(linalg.norm(powers, axis=0))  # for a better condition number
    return (linalg.least_squares(powers / scale, y).T / scale).T


def _trimmed(p: Array, tolerance: float = 0) -> Tensor:
    """A polynomial without its leading zeros, as NumPy gives it. The last coefficient stays."""
    p = with_rank(p, 1)
    is_last = core.arange(p.shape[0]) == p.shape[0] - 1
    return p[(core.cumsum(~(abs(p) <= tolerance), 0) > 0) | is_last]


@implements("polydiv")
def polydiv(u: Array, v: Array) -> tuple[Tensor, Tensor]:
    rest, v = (with_rank(inexact(p), 1) for p in core.promote(u, v))
    quotient, zero = [], core.zeros(1, v.dtype)
    for _ in range(len(rest) - len(v) + 1):
        quotient.append(rest[:1] / v[0])
        rest = (rest - core.pad(quotient[-1] * v, [(0, len(rest) - len(v))]))[1:]
    return core.concat(quotient or [zero]), _trimmed(rest if len(rest) else zero, 1e-8)


register(
    {
        "polysub": lambda a1, a2: polyadd(a1, core.negative(a2)),
        "polymul": lambda a1, a2: _trimmed(convolve(a1, a2)),
    }
)
