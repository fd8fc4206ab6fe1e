"""Activation functions, each beside its gradient operator."""

import math
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.core.primitives import fused
from irc.errors import ArgumentError
from irc.nn.checks import as_float, ranked, shaped
from irc.nn.precision import on_floats, on_reals
from irc.ops.attributes import ints, number, within
from irc.ops.base import operator
from irc.ops.layout import other_axes, per_channel

SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
_GELU_SCALE, _GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715
_FAST_GELU_SCALE = 1.702


def _like(dy: Array, x: Array) -> Array:
    return shaped(dy, core.shape(x), "the gradient")


def _only(condition: Array, dy: Array) -> Array:
    """where(condition, dy, 0), by the faster lowering of ReLU's gradient."""
    return fused.relu_grad(dy, core.cast(condition, dy.dtype))


def _below_zero(x: Array) -> Array:
    """min(x, 0), with the whole gradient at 0."""
    return core.where(x > 0, 0, x)


def _clamp(x: Array, low: float, high: float) -> Array:
    """A faster `clip`, for where the gradient at the bounds does not matter."""
    return core.minimum(core.maximum(x, low), high)


@operator("ReLU", inline=True)
def relu(x: Array) -> Array:
    """max(x, 0). The gradient at 0 is 0."""
    return fused.relu(x)


@operator("ReLUV3")
def relu_v3(x: Array) -> Array:
    """The same as ReLU."""
    return fused.relu(x)


@operator("ReluGrad", inline=True)
def relu_grad(dy: Array, y: Array) -> Array:
    """dy where y > 0, and 0 elsewhere even if dy is not finite."""
    return core.cast(fused.relu_grad(_like(dy, y), y), core.dtype_of(dy))


@operator("ReLUV2")
def relu_v2(x: Array) -> tuple[Array, Array]:
    """ReLU, and a uint8 mask of x's shape that is 1 where x > 0."""
    return fused.relu(x), core.cast(core.greater(x, 0), "uint8")


@operator("ReluGradV2")
def relu_grad_v2(dy: Array, mask: Array) -> Array:
    """dy where the mask from ReLUV2 is set."""
    return core.where(mask, _like(dy, mask), 0)


@operator("ReLU6")
def relu6(x: Array) -> Array:
    """x limited to [0, 6]. The gradient is 0 at 0 and 1 at 6."""
    return _clamp(x, 0, 6)


@operator("ReLU6Grad")
def relu6_grad(dy: Array, x: Array) -> Array:
    """dy where 0 < x <= 6."""
    return _only(core.greater(x, 0) & core.less_equal(x, 6), _like(dy, x))


@operator("Sigmoid", inline=True)
def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(-x))."""
    return core.sigmoid(x)


@operator("SigmoidGrad")
def sigmoid_grad(y: Array, dy: Array) -> Array:
    """dy conj(y (1 - y))."""
    return _like(dy, y) * core.conj(y * core.subtract(1, y))


@operator("Tanh", inline=True)
def tanh(x: Array) -> Array:
    """The hyperbolic tangent."""
    return core.tanh(x)


@operator("TanhGrad")
def tanh_grad(y: Array, dy: Array) -> Array:
    """dy (1 - y²). Unlike SigmoidGrad, it leaves conjugating to its caller."""
    return core.cast(_like(dy, y) * (1 - core.square(core.widen(y))), core.result_type(y, dy))


@operator("Elu")
@on_floats
def elu(x: Array, *, alpha: float = 1.0) -> Array:
    """x above zero, else alpha (exp(x) - 1)."""
    return core.where(x > 0, x, alpha * core.expm1(_below_zero(x)))


@operator("EluGrad")
@on_floats
def elu_grad(dy: Array, y: Array) -> Array:
    """For alpha = 1: dy where y > 0, else dy (y + 1)."""
    return _like(dy, y) * (_below_zero(y) + 1)


@operator("SeLU")
@on_reals
def selu(x: Array) -> Array:
    """Elu with the self-normalizing alpha and scale."""
    return SELU_SCALE * elu(x, alpha=SELU_ALPHA)


def _not_zero(value: Any) -> float:
    if number(value) == 0:
        raise ValueError("must not be 0")
    return float(value)


@operator("CeLU", alpha=_not_zero)
@on_floats
def celu(x: Array, *, alpha: float = 1.0) -> Array:
    """x above zero, else alpha (exp(x / alpha) - 1)."""
    return core.where(x > 0, x, alpha * core.expm1(_below_zero(x) / alpha))


def _gelu_parts(x: Array) -> tuple[Array, Array, Array]:
    near = _clamp(x, -10, 10)  # beyond, the tanh is ±1 and the cube could overflow
    square = near * near
    return near, square, core.tanh(near * (_GELU_SCALE + _GELU_SCALE * _GELU_CUBIC * square))


@operator("GeLU")
@on_floats
def gelu(x: Array) -> Array:
    """The tanh form: x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2."""
    return core.maximum(x, -10) * (0.5 + 0.5 * _gelu_parts(x)[2])


@operator("GeLUGrad")
@on_floats
def gelu_grad(dy: Array, x: Array, y: Array) -> Array:
    """dy times GeLU's slope at x; y is not read."""
    near, square, t = _gelu_parts(x)
    inner_slope = _GELU_SCALE + 3 * _GELU_SCALE * _GELU_CUBIC * square
    return _like(dy, x) * ((0.5 + 0.5 * t) * (1 + near * (1 - t) * inner_slope))


@operator("FastGeLU")
@on_floats
def fast_gelu(x: Array) -> Array:
    """x sigmoid(1.702 x)."""
    return x * core.sigmoid(_FAST_GELU_SCALE * x)


@operator("FastGeLUGrad")
@on_floats
def fast_gelu_grad(dy: Array, x: Array) -> Array:
    """dy times FastGeLU's slope at x."""
    gate = core.sigmoid(_FAST_GELU_SCALE * x)
    return _like(dy, x) * (gate + x * gate * (1 - gate) * _FAST_GELU_SCALE)


@operator("SiLU")
@on_floats
def silu(x: Array) -> Array:
    """x sigmoid(x)."""
    return x * core.sigmoid(x)


@operator("SiLUGrad")
@on_floats
def silu_grad(dy: Array, x: Array) -> Array:
    """dy times SiLU's slope at x."""
    gate = core.sigmoid(x)
    return _like(dy, x) * (gate + x * gate * (1 - gate))


@operator("Softplus")
@on_floats
def softplus(x: Array) -> Array:
    """log(1 + exp(x)), without overflow."""
    return fused.relu(x) + core.log1p(core.exp(-core.absolute(x)))


@operator("SoftplusGrad")
@on_floats
def softplus_grad(dy: Array, x: Array) -> Array:
    """dy sigmoid(x)."""
    return _like(dy, x) * core.sigmoid(x)


@operator("Mish")
@on_floats
def mish(x: Array) -> Array:
    """x tanh(softplus(x))."""
    return x * core.tanh(softplus(x))


@operator("Softsign")
@on_floats
def softsign(x: Array) -> Array:
    """x / (1 + |x|)."""
    return x / (1 + core.absolute(x))


@operator("HSigmoid")
@on_floats
def hard_sigmoid(x: Array) -> Array:
    """(x + 3) / 6 limited to [0, 1]. The gradient at ±3 is 0."""
    return _clamp(x + 3, 0, 6) / 6


@operator("HSigmoidGrad")
@on_floats
def hard_sigmoid_grad(dy: Array, x: Array) -> Array:
    """dy / 6 where |x| < 3."""
    return _only(core.absolute(x) < 3, _like(dy, x) / 6)


@operator("HSwish")
@on_floats
def hard_swish(x: Array) -> Array:
    """x HSigmoid(x). The gradient is 0 at -3 and 1 at 3."""
    return core.maximum(x, -3) * (_clamp(x + 3, 0, 6) / 6)


@operator("HSwishGrad")
@on_floats
def hard_swish_grad(dy: Array, x: Array) -> Array:
    """dy times HSwish's slope at x."""
    return _only(x > -3, _like(dy, x) * (1 + _only(x < 3, x / 3 - 0.5)))


@operator("HShrink")
@on_floats
def hard_shrink(x: Array, *, lambd: float = 0.5) -> Array:
    """0 where |x| <= lambd, else x."""
    return core.where(core.absolute(x) <= lambd, 0, x)


@operator("SoftShrink", lambd=within(0))
@on_floats
def soft_shrink(x: Array, *, lambd: float = 0.5) -> Array:
    """0 where |x| <= lambd, else x moved lambd towards zero."""
    return x - _clamp(x, -lambd, lambd)


@on_floats
def _shrink_grad(dy: Array, x: Array, *, lambd: float = 0.5) -> Array:
    """0 where |x| <= lambd, else dy."""
    return core.where(core.absolute(x) <= lambd, 0, _like(dy, x))


operator("HShrinkGrad")(_shrink_grad)
operator("SoftShrinkGrad", lambd=within(0))(_shrink_grad)


def _negative_slopes(x: Array, weight: Array) -> Array:
    weight = ranked(weight, 1, 1, "the weight")
    if x.ndim < 2 or dims.same(weight.shape[0], 1):
        return core.reshape(shaped(weight, [1], "the weight"), ())
    return per_channel(weight, x, 1, "the weight")


@operator("PReLU")
@on_floats
def prelu(x: Array, weight: Array) -> Array:
    """x above zero, else x times the weight of its channel (axis 1), or the only weight."""
    return fused.relu(x) + _negative_slopes(x, weight) * _below_zero(x)


@operator("PReLUGrad")
def prelu_grad(dy: Array, x: Array, weight: Array) -> tuple[Array, Array]:
    """The gradients of x and of the weight."""
    x, weight = as_float(x), as_float(weight, "the weight")
    dy, slopes = core.widen(_like(dy, x)), _negative_slopes(x, weight)
    dweight = core.reduce_sum(dy * _below_zero(x), other_axes(x, 1) if slopes.ndim else None)
    dx = dy * core.where(x > 0, 1, slopes)
    return core.cast(dx, x.dtype), core.cast(core.reshape(dweight, weight.shape), weight.dtype)


def _value_and_gate(x: Array, axis: int) -> tuple[Array, Array]:
    size = x.shape[core.normalize_axis(axis, x.ndim)]
    if dims.differ(size % 2, 0):
        raise ArgumentError(f"axis {axis} of {x.describe()} must have an even size")
    value, gate = core.split(x, (size // 2, size - size // 2), axis)
    return value, core.sigmoid(core.reshape(gate, value.shape))


@operator("GLU")
@on_floats
def glu(x: Array, *, axis: int = -1) -> Array:
    """The first half of an axis times the sigmoid of the second."""
    value, gate = _value_and_gate(x, axis)
    return value * gate


@operator("GluGrad")
@on_floats
def glu_grad(dy: Array, x: Array, *, axis: int) -> Array:
    """The gradient of GLU's input."""
    value, gate = _value_and_gate(x, axis)
    d_value = _like(dy, gate) * gate
    return core.reshape(core.concat([d_value, d_value * value * (1 - gate)], axis), x.shape)


@operator("Softmax", inline=True, axis=ints())
def softmax(x: Array, *, axis: Any = -1) -> Array:
    """exp(x) over its sum along an axis, or along a tuple of axes together."""
    return fused.softmax(x, axis)


@operator("SoftmaxGrad")
@on_floats
def softmax_grad(y: Array, dy: Array) -> Array:
    """The gradient of Softmax along the last axis."""
    return y * (_like(dy, y) - core.reduce_sum(y * dy, -1, keepdims=True))


@operator("LogSoftmax", inline=True)
def log_softmax(x: Array, *, axis: int = -1) -> Array:
    """The logarithm of Softmax. A row of -inf gives NaN, and passes its cotangent on as it is."""
    return fused.log_softmax(x, axis)


@operator("LogSoftmaxGrad")
@on_floats
def log_softmax_grad(y: Array, dy: Array, *, axis: int = -1) -> Array:
    """dy - exp(y) sum(dy)."""
    return _like(dy, y) - core.exp(y) * core.reduce_sum(dy, axis, keepdims=True)
