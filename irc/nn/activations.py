"""Activation functions. They compute in the dtype that they are given.

Where a docstring does not say otherwise, the derivative at a kink is the one from the left.
"""

import math

from irc import core
from irc.core import Tensor
from irc.core.primitives import fused

SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
FAST_GELU_SCALE = 1.702
_GELU_SCALE, _GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715
_GELU_REACH = 10  # beyond it the tanh is ±1, and the cube could overflow


def below_zero(x: Tensor) -> Tensor:
    """min(x, 0), with the whole gradient at 0."""
    return core.where(x > 0, 0, x)


def clamp(x: Tensor, low: float, high: float) -> Tensor:
    """A faster `clip`, for where the gradient at the bounds does not matter."""
    return core.minimum(core.maximum(x, low), high)


def leaky_relu(x: Tensor, slope: Tensor | float) -> Tensor:
    return core.where(x > 0, x, x * slope)


def elu(x: Tensor, alpha: float = 1.0, width: float = 1.0) -> Tensor:
    """x above zero, else alpha (exp(x / width) - 1)."""
    negative = below_zero(x)  # so that the unused side cannot overflow
    return core.where(x > 0, x, alpha * core.expm1(negative / width))


def gelu(x: Tensor) -> Tensor:
    """x times the normal distribution function at x."""
    return x * (0.5 * core.erf(x * math.sqrt(0.5)) + 0.5)


def _tanh_gelu_parts(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    near = clamp(x, -_GELU_REACH, _GELU_REACH)
    square = near * near
    return near, square, core.tanh(near * (_GELU_SCALE + _GELU_SCALE * _GELU_CUBIC * square))


def tanh_gelu(x: Tensor) -> Tensor:
    """x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2."""
    return core.maximum(x, -_GELU_REACH) * (0.5 + 0.5 * _tanh_gelu_parts(x)[2])


def tanh_gelu_slope(x: Tensor) -> Tensor:
    near, square, step = _tanh_gelu_parts(x)
    inner_slope = _GELU_SCALE + 3 * _GELU_SCALE * _GELU_CUBIC * square
    return (0.5 + 0.5 * step) * (1 + near * (1 - step) * inner_slope)


def swish(x: Tensor, scale: float = 1.0) -> Tensor:
    """x sigmoid(scale x). With a scale of 1 it is SiLU."""
    return x * core.sigmoid(x if scale == 1 else scale * x)


def swish_slope(x: Tensor, scale: float = 1.0) -> Tensor:
    scaled = x if scale == 1 else scale * x
    gate = core.sigmoid(scaled)
    return gate + scale * (x * gate * (1 - gate))


def softplus(x: Tensor) -> Tensor:
    """log(1 + exp(x)), without overflow."""
    # Both terms take their left side at 0, so every derivative is right there.
    return fused.relu(x) + core.log1p(core.exp(core.where(x > 0, -x, x)))


def mish(x: Tensor) -> Tensor:
    return x * core.tanh(softplus(x))


def softsign(x: Tensor) -> Tensor:
    return x / (1 + core.absolute(x))


def hard_sigmoid(x: Tensor) -> Tensor:
    """(x + 3) / 6 limited to [0, 1]. The rule of HSigmoid gives the derivative at the kinks."""
    return clamp(x + 3, 0, 6) / 6


def hard_swish(x: Tensor) -> Tensor:
    """x hard_sigmoid(x). The rule of HSwish gives the derivative at the kinks."""
    return core.maximum(x, -3) * hard_sigmoid(x)


def shrink(x: Tensor, threshold: float, step: float) -> Tensor:
    """0 where |x| <= threshold, else x moved `step` towards zero."""
    moved = x if step == 0 else x - step * core.sign(x)
    return core.where(core.absolute(x) <= threshold, 0, moved)
