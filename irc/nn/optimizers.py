"""Optimizer steps as pure functions: each gives the new weight, then its new state."""

import math

from irc import core
from irc.core import Tensor

Number = Tensor | float
_LEAST_RATE = 1e-30  # a smaller one counts as 0, so that its reciprocal stays finite


def moving_average(old: Tensor, new: Tensor, decay: Number) -> Tensor:
    return decay * old + (1 - decay) * new


def momentum_step(
    weight: Tensor,
    velocity: Tensor,
    gradient: Tensor,
    rate: Number,
    momentum: Number,
    *,
    nesterov: bool = False,
) -> tuple[Tensor, Tensor]:
    velocity = momentum * velocity + gradient
    direction = gradient + momentum * velocity if nesterov else velocity
    return weight - rate * direction, velocity


def adam_scalars(
    rate: Number, epsilon: Number, powers: tuple[Number, Number], *, corrects_epsilon: bool
) -> tuple[Tensor, Number]:
    """The rate and the epsilon of one step, from both betas raised to the number of that step.

    The moments start at zero, and this undoes their bias. PyTorch adds epsilon to the corrected
    root, which is `corrects_epsilon`. MindSpore and TensorFlow add it to the uncorrected one.
    """
    root = core.sqrt(1 - powers[1])
    return rate * root / (1 - powers[0]), epsilon * root if corrects_epsilon else epsilon


def adam_step(
    weight: Tensor,
    m: Tensor,
    v: Tensor,
    gradient: Tensor,
    rate: Number,
    epsilon: Number,
    betas: tuple[Number, Number],
    *,
    nesterov: bool = False,
    differentiable: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """The rate and epsilon come from `adam_scalars`.

    `differentiable` spends two more passes on a finite derivative where v is 0.
    """
    m, v = moving_average(m, gradient, betas[0]), moving_average(v, gradient * gradient, betas[1])
    direction = moving_average(m, gradient, betas[0]) if nesterov else m
    if differentiable:
        root = core.where(v == 0, 0, core.sqrt(core.where(v == 0, 1, v)))
    else:
        root = core.sqrt(v)
    return weight - rate * direction / (root + epsilon), m, v


def quick_adam_step(
    weight: Tensor,
    m: Tensor,
    v: Tensor,
    gradient: Tensor,
    rate: Tensor,
    epsilon: Tensor,
    betas: tuple[float, float],
) -> tuple[Tensor, Tensor, Tensor]:
    """`adam_step` in two passes fewer, for float32 or wider. It has no derivative by the rate.

    The product that makes the gradient can scale it for nothing, so only its share of m is read.
    The rate joins epsilon in one scale and shift of the root.
    """
    share = (1 - betas[0]) * gradient
    m = betas[0] * m + share
    v = betas[1] * v + (share * share) * ((1 - betas[1]) / (1 - betas[0]) ** 2)
    is_still = core.absolute(rate) < _LEAST_RATE
    scale, shift = core.where(is_still, 0, 1 / rate), core.where(is_still, math.inf, epsilon / rate)
    return weight - m / (core.sqrt(v) * scale + shift), m, v


def centered_rms_prop_step(
    weight: Tensor,
    mean: Tensor,
    mean_square: Tensor,
    velocity: Tensor,
    gradient: Tensor,
    rate: Number,
    decay: Number,
    momentum: Number,
    epsilon: Number,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Epsilon is added under the root."""
    mean = moving_average(mean, gradient, decay)
    mean_square = moving_average(mean_square, gradient * gradient, decay)
    deviation = core.sqrt(mean_square - mean * mean + epsilon)
    velocity = momentum * velocity + rate * gradient / deviation
    return weight - velocity, mean, mean_square, velocity
