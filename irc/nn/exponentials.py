"""Logarithms of sums of exponentials, without overflow."""

import math

from irc import core
from irc.core import Tensor
from irc.core.primitives.shapes import Axes


def log_add_exp(x: Tensor, y: Tensor) -> Tensor:
    # Unlike `maximum`, `where` takes one side at a tie, so every derivative is right there.
    high, low = core.where(x < y, y, x), core.where(x < y, x, y)
    gap = core.where((x == y) & core.isinf(x), 0, low - high)
    return high + core.log1p(core.exp(gap))


def log_sum_exp(x: Tensor, axes: Axes, keepdims: bool = False) -> Tensor:
    """Of floats, in float32 or wider."""
    x = core.widen(x)
    peak = core.stop_gradient(core.reduce_max(x, axes, keepdims=True))
    peak = core.where(core.isfinite(peak), peak, 0)
    total = core.reduce_sum(core.exp(x - peak), axes, keepdims=True)
    # Where all are -inf, the logarithm's infinite slope would meet their weights of 0.
    total = core.where(total == 0, -math.inf, core.log(core.where(total == 0, 1, total))) + peak
    return total if keepdims else core.squeeze(total, core.normalize_axes(axes, x.ndim))
