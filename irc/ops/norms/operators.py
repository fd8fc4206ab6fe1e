"""Norms and spreads along axes. No axes stand for all. The gradient of a norm at 0 is 0."""

import math

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.primitives.shapes import Axes
from irc.nn.axes import other_axes
from irc.nn.checks import checked
from irc.nn.norms import scaled_norm
from irc.ops.attributes import above_zero, ints, optional, within
from irc.ops.base import operator


def _axes(x: Tensor, axis: Axes) -> tuple[int, ...]:
    return core.normalize_axes(axis, x.ndim) or tuple(range(x.ndim))


@operator("LpNorm", axis=ints())
def lp_norm(
    x: Tensor, *, axis: Axes, p: float = 2, keep_dims: bool = False, epsilon: float = 1e-12
) -> Tensor:
    """The p-norm, but at least epsilon. For p = 0 it counts the elements that are not zero."""
    x = checked(x, "x", kinds="f")
    if p == 0:
        norm = core.cast(core.reduce_sum(x != 0, _axes(x, axis), keep_dims), x.dtype)
    elif math.isinf(p):
        extreme = core.reduce_max if p > 0 else core.reduce_min
        norm = extreme(core.absolute(x), _axes(x, axis), keep_dims)
    else:
        norm = scaled_norm(x, p, _axes(x, axis), keep_dims)
        if p < 0:
            norm = core.where(core.reduce_any(x == 0, _axes(x, axis), keep_dims), 0, norm)
    return core.cast(core.where(norm <= epsilon, epsilon, norm), x.dtype)


@operator("EuclideanNorm")
def euclidean_norm(x: Tensor, axes: Axes, *, keep_dims: bool = False) -> Tensor:
    """The 2-norm, in x's dtype. That of integers is rounded down."""
    x = checked(x, "x", kinds="iufc")
    if dtypes.is_inexact(x.dtype):
        return core.cast(scaled_norm(x, 2, _axes(x, axes), keep_dims), x.dtype)
    squares = core.square(core.cast(x, dtypes.FLOAT64))
    return core.cast(core.sqrt(core.reduce_sum(squares, _axes(x, axes), keep_dims)), x.dtype)


def _limited(x: Tensor, limit: Tensor | float, p: float, axes: tuple[int, ...]) -> Tensor:
    norm = scaled_norm(x, p, axes, True)
    is_long = norm > limit
    shrunk = core.widen(x) / core.where(is_long, norm, 1) * limit
    return core.cast(core.where(is_long, shrunk, x), x.dtype)


@operator("ClipByNorm", axis=optional(ints()))
def clip_by_norm(x: Tensor, clip_norm: Tensor, *, axis: Axes = None) -> Tensor:
    """x scaled down so that its 2-norm along the axes is at most `clip_norm`."""
    x = checked(x, "x", kinds="f")
    return _limited(x, checked(clip_norm, "clip_norm", kinds="iuf"), 2, _axes(x, axis))


@operator("Renorm", p=above_zero, maxnorm=within(0))
def renorm(x: Tensor, *, p: float, dim: int, maxnorm: float) -> Tensor:
    """x with each slice along `dim` scaled down to a p-norm of at most `maxnorm`."""
    x = checked(x, "x", min_rank=1, kinds="fc")
    return _limited(x, maxnorm, p, other_axes(x, core.normalize_axis(dim, x.ndim)))


@operator("ReduceStd", axis=ints())
def reduce_std(
    x: Tensor, *, axis: Axes = (), unbiased: bool = True, keep_dims: bool = False
) -> tuple[Tensor, Tensor]:
    """The standard deviation and the mean. `unbiased` divides by one less than the count."""
    x = checked(x, "x", kinds="f")
    axes, wide = _axes(x, axis), core.widen(x)
    count = math.prod([x.shape[k] for k in axes])
    mean = core.reduce_mean(wide, axes, True)
    freedom = core.cast(dims.maximum(count - 1, 0) if unbiased else count, wide.dtype)
    std = scaled_norm(wide - mean, 2, axes, keep_dims) / core.sqrt(freedom)
    return core.cast(std, x.dtype), core.cast(core.reshape(mean, std.shape), x.dtype)


@operator("CountNonZero", dims=optional(ints()))
def count_nonzero(x: Tensor, *, dims: Axes = None) -> Tensor:
    """How many elements are not zero, as int64."""
    x = core.asarray(x)
    return core.reduce_sum(core.cast(x, dtypes.BOOL), _axes(x, dims))
