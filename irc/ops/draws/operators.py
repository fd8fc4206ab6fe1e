"""Random numbers. Every call draws anew; seeds and `step` work as they do for Dropout."""

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.dims import Shape
from irc.errors import ArgumentError
from irc.nn import truncated_normal
from irc.nn.checks import as_float, checked, refuse_if_known
from irc.nn.random import Seed, Step, normal, uniform
from irc.nn.special import float_dtype, precise
from irc.ops.attributes import integer, non_negative, within
from irc.ops.base import operator


@operator("Bernoulli", seed=within(-1, kind=integer), offset=non_negative)
def bernoulli(
    x: Tensor,
    p: Tensor | float = 0.5,
    step: Step = None,
    *,
    seed: Seed = -1,
    offset: int = 0,
    stream: int,
) -> Tensor:
    """An array like x, with 1 at the probability p and else 0. A seed of -1 is none."""
    x, p = checked(x, "x", kinds="biuf"), checked(p, "p", kinds="iuf")
    refuse_if_known(~((p >= 0) & (p <= 1)), "p must be from 0 to 1")
    draws = uniform(x.shape, (seed, offset), stream, step)
    return core.cast(draws < core.broadcast_to(core.widen(p), x.shape), x.dtype)


@operator("LogNormalReverse", std=within(0))
def log_normal_reverse(
    x: Tensor,
    step: Step = None,
    *,
    mean: float = 1.0,
    std: float = 2.0,
    seed: Seed = 0,
    stream: int,
) -> Tensor:
    """An array like x, whose logarithms are normal with that mean and standard deviation."""
    x = as_float(x, "x")
    draws = core.cast(normal(x.shape, seed, stream, step), dtypes.accumulator(x.dtype))
    return core.cast(core.exp(mean + std * draws), x.dtype)


def _per_batch(value: Tensor, shape: Shape, name: str) -> Tensor:
    value = checked(value, name, max_rank=1, kinds="iuf")
    if not shape or (dims.differ(value.size, 1) and dims.differ(value.size, shape[0])):
        raise ArgumentError(f"{name} must be one number, or one for each row of the shape {shape}")
    return core.reshape(precise(value), (value.size,) + (1,) * (len(shape) - 1))


def _standardized(
    shape: Shape, mean: Tensor, stdevs: Tensor, low: Tensor, high: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The mean, the deviation, and the bounds in its units."""
    mean, stdevs = _per_batch(mean, shape, "mean"), _per_batch(stdevs, shape, "stdevs")
    low, high = _per_batch(low, shape, "min"), _per_batch(high, shape, "max")
    refuse_if_known(~(stdevs > 0), "stdevs must be positive")
    refuse_if_known(~(low < high), "min must be less than max")
    a = (core.where(core.isinf(low), 0, low) - mean) / stdevs
    b = (core.where(core.isinf(high), 0, high) - mean) / stdevs
    far = truncated_normal.FAR
    return mean, stdevs, core.where(core.isinf(low), -far, a), core.where(core.isinf(high), far, b)


@operator("ParameterizedTruncatedNormal")
def parameterized_truncated_normal(
    shape: Shape,
    mean: Tensor,
    stdevs: Tensor,
    min: Tensor,
    max: Tensor,
    step: Step = None,
    *,
    seed: Seed = 0,
    seed2: Seed = 0,
    stream: int,
) -> Tensor:
    """Normal numbers between min and max. Each parameter is one number, or one for each row.

    The gradient holds each number's quantile fixed.
    """
    shape = core.as_shape(shape)
    centre, scale, a, b = _standardized(shape, mean, stdevs, min, max)
    shares = precise(uniform(shape, (seed, seed2), stream, step)) + 2.0**-25
    found = centre + scale * truncated_normal.quantile(shares, a, b)
    found = core.clip(found, _per_batch(min, shape, "min"), _per_batch(max, shape, "max"))
    return core.cast(found, float_dtype(mean, stdevs, min, max))


@operator("ParameterizedTruncatedNormalGrad")
def parameterized_truncated_normal_grad(
    mean: Tensor, stdevs: Tensor, min: Tensor, max: Tensor, y: Tensor, dy: Tensor
) -> tuple[Tensor, ...]:
    """The gradients of ParameterizedTruncatedNormal for its four parameters, from its result."""
    centre, scale, a, b = _standardized(y.shape, mean, stdevs, min, max)
    z = (y - centre) / scale
    by_a, by_b = truncated_normal.quantile_slopes(z, a, b)
    slopes = (1 - by_a - by_b, z - a * by_a - b * by_b, by_a, by_b)
    rows = [core.reduce_sum(dy * slope, tuple(range(1, y.ndim))) for slope in slopes]
    return tuple(
        core.unbroadcast(g, x) for g, x in zip(rows, (mean, stdevs, min, max), strict=True)
    )
