"""Operators that extend an array at its edges, and their gradients."""

from collections.abc import Sequence
from typing import Any

from irc import core, dims, dtypes
from irc.core import Array
from irc.dims import Shape, Size
from irc.errors import ArgumentError
from irc.nn.checks import checked, is_run_time, shaped, single
from irc.ops.attributes import one_of, positive, width_pairs
from irc.ops.base import operator

Widths = Sequence[Sequence[Size]]


def _sources(size: Size, before: Size, after: Size, mode: str) -> Array:
    """For each position on a padded axis, the position that it copies."""
    kept = size + dims.minimum(before, 0) + dims.minimum(after, 0)
    most = {"reflect": size - 1, "symmetric": size, "circular": kept}.get(mode)
    if dims.same(size, 0) or (most is not None and dims.less(most, dims.maximum(before, after))):
        raise ArgumentError(f"{mode} padding of ({before}, {after}) is too wide for size {size}")
    at = core.arange(before + size + after) - before
    if mode == "edge":
        return core.clip(at, 0, size - 1)
    if mode == "circular":
        start = dims.maximum(-before, 0)  # what is cropped does not wrap round
        return (at - start) % kept + start
    repeated = int(mode == "symmetric")
    mirrored = core.where(at < 0, -at - repeated, 2 * (size - 1) + repeated - at)
    # A width that only run time finds too large must fail, not count from the end.
    return core.where((at >= 0) & (at < size), at, core.where(mirrored < 0, size, mirrored))


def _changed(widths: Widths) -> list[tuple[int, Size, Size]]:
    return [(k, a, b) for k, (a, b) in enumerate(widths) if not dims.same_shape((a, b), (0, 0))]


def pad_by_copying(x: Array, widths: Widths, mode: str) -> Array:
    """Pad in the mode "reflect", "symmetric", "edge" or "circular". A negative width crops."""
    for axis, before, after in _changed(widths):
        x = core.take(x, _sources(x.shape[axis], before, after, mode), axis)
    return x


def _fold_copies(dy: Array, widths: Widths, mode: str) -> Array:
    """The transpose of `pad_by_copying`."""
    dtype, dy = dy.dtype, core.widen(dy)
    for axis, before, after in _changed(widths):
        size = dy.shape[axis] - before - after
        dy = core.index_add(_sources(size, before, after, mode), dy, size, axis)
    return core.cast(dy, dtype)


@operator("Pad", paddings=width_pairs)
def pad(x: Array, *, paddings: Any) -> Array:
    """Zeros before and after each axis."""
    return core.pad(x, paddings)


@operator("Padding", pad_dim_size=positive)
def padding(x: Array, *, pad_dim_size: int = 8) -> Array:
    """Extend a last axis of size 1 with zeros."""
    x = checked(x, "x", min_rank=2)
    shaped(x, (*x.shape[:-1], 1), "x")
    return core.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, pad_dim_size - 1)])


def _mirror_widths(x: Array, paddings: Any) -> Widths:
    flat = core.as_shape(shaped(paddings, (core.rank(x), 2), "paddings").ravel(), "a width")
    if any(dims.less(width, 0) for width in flat):
        raise ArgumentError(f"paddings may not be negative, got {flat}")
    return list(zip(flat[::2], flat[1::2], strict=True))


@operator("MirrorPad", mode=one_of("REFLECT", "SYMMETRIC"))
def mirror_pad(x: Array, paddings: Any, *, mode: str = "REFLECT") -> Array:
    """Pad each axis with its mirror image; SYMMETRIC repeats the edge and REFLECT does not."""
    return pad_by_copying(core.asarray(x), _mirror_widths(x, paddings), mode.lower())


@operator("MirrorPadGrad", mode=one_of("REFLECT", "SYMMETRIC"))
def mirror_pad_grad(dy: Array, paddings: Any, *, mode: str = "REFLECT") -> Array:
    """The gradient of MirrorPad."""
    return _fold_copies(core.asarray(dy), _mirror_widths(dy, paddings), mode.lower())


def _pad_or_crop(x: Array, widths: Widths) -> Array:
    """`core.pad` for widths whose signs may be unknown."""
    grown = core.pad(x, [[dims.maximum(width, 0) for width in pair] for pair in widths])
    starts = tuple(dims.maximum(-before, 0) for before, _ in widths)
    return core.window(
        grown, starts, tuple(n + sum(w) for n, w in zip(x.shape, widths, strict=True))
    )


def _signed_sizes(values: Any) -> Shape:
    if not is_run_time(values):
        return core.as_shape(values, "a width")
    gains, losses = (core.as_shape(core.maximum(part, 0)) for part in (values, -values))
    return tuple(gain - loss for gain, loss in zip(gains, losses, strict=True))


def _widths_from_last(rank: int, paddings: Any, contiguous: bool) -> Widths:
    flat = _signed_sizes(paddings)
    count = len(flat) // 2
    if len(flat) % 2 or count > rank:
        raise ArgumentError(f"paddings must be two widths for at most {rank} axes, got {flat}")
    sides = (flat[::2], flat[1::2]) if contiguous else (flat[:count], flat[count:])
    return [(0, 0)] * (rank - count) + list(zip(*sides, strict=True))[::-1]


@operator("PadV3", mode=one_of("constant", "reflect", "edge", "circular"))
def pad_v3(
    x: Array,
    paddings: Any,
    constant_value: Array = None,
    *,
    mode: str = "constant",
    paddings_contiguous: bool = True,
) -> Array:
    """Pad the last axes, the last one first in `paddings`. A negative width crops.

    The widths come as (before, after) pairs, or else as all the befores and then all the afters.
    """
    x = core.asarray(x)
    widths = _widths_from_last(x.ndim, paddings, paddings_contiguous)
    if mode != "constant":
        return core.cast(pad_by_copying(core.widen(x), widths, mode), x.dtype)
    if constant_value is None:
        return _pad_or_crop(x, widths)
    inside = _pad_or_crop(core.ones(x.shape, dtypes.BOOL), widths)
    value = core.cast(single(constant_value, "constant_value"), x.dtype)
    return core.where(inside, _pad_or_crop(x, widths), value)


@operator("PadV3Grad", mode=one_of("constant", "reflect", "edge", "circular"))
def pad_v3_grad(
    dy: Array, paddings: Any, *, mode: str = "reflect", paddings_contiguous: bool = True
) -> Array:
    """The gradient of PadV3 for x."""
    dy = core.asarray(dy)
    widths = _widths_from_last(dy.ndim, paddings, paddings_contiguous)
    if mode == "constant":
        return _pad_or_crop(dy, [(-before, -after) for before, after in widths])
    return _fold_copies(dy, widths, mode)
