"""Normalization layers. Statistics are computed in float32 or wider, and keep their axes."""

import math
from typing import NamedTuple

from irc import core, dims
from irc.core import Tensor
from irc.core.primitives import fused
from irc.core.primitives.shapes import Axes
from irc.dims import Size
from irc.nn.axes import per_channel
from irc.nn.norms import largest_magnitude, magnitude_power


class Normalized(NamedTuple):
    y: Tensor
    mean: Tensor
    inverse_std: Tensor  # 1 / sqrt(variance + epsilon)


def moments(x: Tensor, axes: Axes) -> tuple[Tensor, Tensor]:
    """The mean and the biased variance."""
    mean = core.reduce_mean(x, axes, keepdims=True)
    return mean, core.reduce_mean(core.square(x - mean), axes, keepdims=True)


def by_own_statistics(
    x: Tensor, scale: Tensor, bias: Tensor, axes: Axes, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """x standardized over any axes, scaled and shifted; then the mean and the variance."""
    wide = core.widen(x)
    mean, variance = moments(wide, axes)
    y = (wide - mean) * (scale * core.rsqrt(variance + epsilon)) + bias
    return core.cast(y, x.dtype), mean, variance


def by_given_statistics(
    x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, epsilon: float
) -> Tensor:
    """Batch normalization at inference, as one product and one sum. All broadcast to x."""
    factor = scale * core.rsqrt(core.widen(variance) + epsilon)
    return core.cast(core.widen(x) * factor + (bias - mean * factor), x.dtype)


def layer_norm(
    x: Tensor, scale: Tensor, bias: Tensor | None, axis: int, epsilon: float
) -> Normalized:
    """Standardize over the axes from `axis` on. The scale and the bias broadcast to x."""
    return Normalized(*fused.layer_norm(x, scale, bias, axis, epsilon))


def group_norm(x: Tensor, groups: Size, scale: Tensor, bias: Tensor, epsilon: float) -> Normalized:
    """Standardize each group of channels of each sample. The statistics are (N, groups)."""
    channels = 1 if dims.same(groups, x.shape[1]) else x.shape[1] // groups
    rows = core.reshape(core.widen(x), (x.shape[0], groups, channels * math.prod(x.shape[2:])))
    unit, mean, inverse_std = fused.layer_norm(rows, 1.0, None, -1, epsilon)
    y = core.reshape(unit, x.shape) * per_channel(scale, x, 1, "the scale")
    y = core.cast(y + per_channel(bias, x, 1, "the bias"), x.dtype)
    return Normalized(y, core.squeeze(mean, 2), core.squeeze(inverse_std, 2))


def rms_norm(x: Tensor, scale: Tensor, axis: int, epsilon: float) -> Tensor:
    """x over its root mean square from `axis` on, rounded to the scale's dtype, then scaled."""
    wide, axes = core.widen(x), range(core.normalize_axis(axis, x.ndim), x.ndim)
    mean_square = core.reduce_mean(core.square(wide), axes, keepdims=True)
    return core.cast(wide * core.rsqrt(mean_square + epsilon), scale.dtype) * scale


def to_unit_norm(x: Tensor, p: int, axes: Axes, least_norm: float = 0.0) -> Tensor:
    """x / max(its 1-norm or 2-norm, least_norm). Where that is 0, so are y and its gradient."""
    unit = largest_magnitude(x, axes, least_norm)
    scaled = x / unit
    total = core.reduce_sum(magnitude_power(scaled, p), axes, keepdims=True)
    if least_norm:
        least = core.square(least_norm / unit) if p == 2 else least_norm / unit
        total = core.where(total < least, least, total)
    safe = core.where(total == 0, 1, total)
    return scaled * core.where(total == 0, 0, core.rsqrt(safe) if p == 2 else 1 / safe)


def neighbour_sums(x: Tensor, before: int, after: int) -> Tensor:
    """For each channel, the sum of x from `before` channels before it to `after` after it."""
    channels = x.shape[1]
    if isinstance(channels, int):  # no window reaches further than across all the channels
        before, after = min(before, channels), min(after, channels)
    padded = core.pad(x, core.replace_at([(0, 0)] * x.ndim, 1, (before, after)))
    first, *rest = [core.slice_axis(padded, 1, k, channels) for k in range(before + after + 1)]
    return sum(rest, first)


def local_response_norm(
    x: Tensor, before: int, after: int, bias: float, alpha: float, beta: float
) -> Tensor:
    """x / (bias + alpha s)^beta, where s sums x² over the neighbouring channels."""
    return x * core.power(bias + alpha * neighbour_sums(x * x, before, after), -beta)


def channel_gradients(
    dy: Tensor, centered: Tensor, inverse_std: Tensor, scale: Tensor, axes: Axes
) -> tuple[Tensor, Tensor, Tensor]:
    """dx, dscale and dbias of `by_own_statistics`, for a scale that is constant over the axes."""
    count = math.prod([dy.shape[k] for k in core.normalize_axes(axes, dy.ndim)])
    dbias = core.reduce_sum(dy, axes, keepdims=True)
    dscale = core.reduce_sum(dy * centered, axes, keepdims=True) * inverse_std
    taken_by_statistics = centered * (dscale * inverse_std / count) + dbias / count
    return (dy - taken_by_statistics) * (scale * inverse_std), dscale, dbias


def row_gradient(d_unit: Tensor, unit: Tensor, inverse_std: Tensor, axes: Axes) -> Tensor:
    """dx of a layer norm, from the standardized values and their cotangent."""
    along = core.reduce_mean(d_unit * unit, axes, keepdims=True)
    return (d_unit - core.reduce_mean(d_unit, axes, keepdims=True) - unit * along) * inverse_std
