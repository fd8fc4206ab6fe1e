"""Activation functions, each beside its gradient operator."""

from irc import core, dims
from irc.core import Tensor
from irc.core.primitives import fused
from irc.core.primitives.shapes import Axes
from irc.errors import ArgumentError
from irc.nn import activations as nn
from irc.nn.axes import other_axes, per_channel
from irc.nn.checks import as_float, checked, shaped
from irc.nn.precision import on_floats, on_reals
from irc.ops.attributes import ints, number, within
from irc.ops.base import operator


def _like(dy: Tensor, x: Tensor) -> Tensor:
    return shaped(dy, core.shape(x), "the gradient")


def _only(condition: Tensor, dy: Tensor) -> Tensor:
    """where(condition, dy, 0), by the faster lowering of ReLU's gradient."""
    return fused.relu_grad(dy, core.cast(condition, dy.dtype))


@operator("ReLU", inline=True)
def relu(x: Tensor) -> Tensor:
    """max(x, 0). The gradient at 0 is 0."""
    return fused.relu(x)


@operator("ReLUV3")
def relu_v3(x: Tensor) -> Tensor:
    """The same as ReLU."""
    return fused.relu(x)


@operator("ReluGrad", inline=True)
def relu_grad(dy: Tensor, y: Tensor) -> Tensor:
    """dy where y > 0, and 0 elsewhere even if dy is not finite."""
    return core.cast(fused.relu_grad(_like(dy, y), y), core.dtype_of(dy))


@operator("ReLUV2")
def relu_v2(x: Tensor) -> tuple[Tensor, Tensor]:
    """ReLU, and a uint8 mask of x's shape that is 1 where x > 0."""
    return fused.relu(x), core.cast(core.greater(x, 0), "uint8")


@operator("ReluGradV2")
def relu_grad_v2(dy: Tensor, mask: Tensor) -> Tensor:
    """dy where the mask from ReLUV2 is set."""
    return core.where(mask, _like(dy, mask), 0)


@operator("ReLU6")
def relu6(x: Tensor) -> Tensor:
    """x limited to [0, 6]. The gradient is 0 at 0 and 1 at 6."""
    return nn.clamp(x, 0, 6)


@operator("ReLU6Grad")
def relu6_grad(dy: Tensor, x: Tensor) -> Tensor:
    """dy where 0 < x <= 6."""
    return _only(core.greater(x, 0) & core.less_equal(x, 6), _like(dy, x))


@operator("Sigmoid", inline=True)
def sigmoid(x: Tensor) -> Tensor:
    """1 / (1 + exp(-x))."""
    return core.sigmoid(x)


@operator("SigmoidGrad")
def sigmoid_grad(y: Tensor, dy: Tensor) -> Tensor:
    """dy conj(y (1 - y))."""
    return _like(dy, y) * core.conj(y * core.subtract(1, y))


@operator("Tanh", inline=True)
def tanh(x: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return core.tanh(x)


@operator("TanhGrad")
def tanh_grad(y: Tensor, dy: Tensor) -> Tensor:
    """dy (1 - y²). Unlike SigmoidGrad, it leaves conjugating to its caller."""
    return core.cast(_like(dy, y) * (1 - core.square(core.widen(y))), core.result_type(y, dy))


@operator("Elu")
@on_floats
def elu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    """x above zero, else alpha (exp(x) - 1)."""
    return nn.elu(x, alpha)


@operator("EluGrad")
@on_floats
def elu_grad(dy: Tensor, y: Tensor) -> Tensor:
    """For alpha = 1: dy where y > 0, else dy (y + 1)."""
    return _like(dy, y) * (nn.below_zero(y) + 1)


@operator("SeLU")
@on_reals
def selu(x: Tensor) -> Tensor:
    """Elu with the self-normalizing alpha and scale."""
    return nn.SELU_SCALE * nn.elu(x, nn.SELU_ALPHA)


def _not_zero(value: object) -> float:
    if number(value) == 0:
        raise ValueError("must not be 0")
    return number(value)


@operator("CeLU", alpha=_not_zero)
@on_floats
def celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    """x above zero, else alpha (exp(x / alpha) - 1)."""
    return nn.elu(x, alpha, width=alpha)


@operator("GeLU")
@on_floats
def gelu(x: Tensor) -> Tensor:
    """The tanh form: x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2."""
    return nn.tanh_gelu(x)


@operator("GeLUGrad")
@on_floats
def gelu_grad(dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """dy times GeLU's slope at x; y is not read."""
    return _like(dy, x) * nn.tanh_gelu_slope(x)


@operator("FastGeLU")
@on_floats
def fast_gelu(x: Tensor) -> Tensor:
    """x sigmoid(1.702 x)."""
    return nn.swish(x, nn.FAST_GELU_SCALE)


@operator("FastGeLUGrad")
@on_floats
def fast_gelu_grad(dy: Tensor, x: Tensor) -> Tensor:
    """dy times FastGeLU's slope at x."""
    return _like(dy, x) * nn.swish_slope(x, nn.FAST_GELU_SCALE)


@operator("SiLU")
@on_floats
def silu(x: Tensor) -> Tensor:
    """x sigmoid(x)."""
    return nn.swish(x)


@operator("SiLUGrad")
@on_floats
def silu_grad(dy: Tensor, x: Tensor) -> Tensor:
    """dy times SiLU's slope at x."""
    return _like(dy, x) * nn.swish_slope(x)


@operator("Softplus")
@on_floats
def softplus(x: Tensor) -> Tensor:
    """log(1 + exp(x)), without overflow."""
    return nn.softplus(x)


@operator("SoftplusGrad")
@on_floats
def softplus_grad(dy: Tensor, x: Tensor) -> Tensor:
    """dy sigmoid(x)."""
    return _like(dy, x) * core.sigmoid(x)


@operator("Mish")
@on_floats
def mish(x: Tensor) -> Tensor:
    """x tanh(softplus(x))."""
    return nn.mish(x)


@operator("Softsign")
@on_floats
def softsign(x: Tensor) -> Tensor:
    """x / (1 + |x|)."""
    return nn.softsign(x)


@operator("HSigmoid")
@on_floats
def hard_sigmoid(x: Tensor) -> Tensor:
    """(x + 3) / 6 limited to [0, 1]. The gradient at ±3 is 0."""
    return nn.hard_sigmoid(x)


@operator("HSigmoidGrad")
@on_floats
def hard_sigmoid_grad(dy: Tensor, x: Tensor) -> Tensor:
    """dy / 6 where |x| < 3."""
    return _only(core.absolute(x) < 3, _like(dy, x) / 6)


@operator("HSwish")
@on_floats
def hard_swish(x: Tensor) -> Tensor:
    """x HSigmoid(x). The gradient is 0 at -3 and 1 at 3."""
    return nn.hard_swish(x)


@operator("HSwishGrad")
@on_floats
def hard_swish_grad(dy: Tensor, x: Tensor) -> Tensor:
    """dy times HSwish's slope at x."""
    return _only(x > -3, _like(dy, x) * (1 + _only(x < 3, x / 3 - 0.5)))


@operator("HShrink")
@on_floats
def hard_shrink(x: Tensor, *, lambd: float = 0.5) -> Tensor:
    """0 where |x| <= lambd, else x."""
    return nn.shrink(x, lambd, 0)


@operator("SoftShrink", lambd=within(0))
@on_floats
def soft_shrink(x: Tensor, *, lambd: float = 0.5) -> Tensor:
    """0 where |x| <= lambd, else x moved lambd towards zero."""
    return nn.shrink(x, lambd, lambd)


@on_floats
def _shrink_grad(dy: Tensor, x: Tensor, *, lambd: float = 0.5) -> Tensor:
    """0 where |x| <= lambd, else dy."""
    return core.where(core.absolute(x) <= lambd, 0, _like(dy, x))


operator("HShrinkGrad")(_shrink_grad)
operator("SoftShrinkGrad", lambd=within(0))(_shrink_grad)


def _negative_slopes(x: Tensor, weight: Tensor) -> Tensor:
    weight = checked(weight, "the weight", rank=1)
    if x.ndim < 2 or dims.same(weight.shape[0], 1):
        return core.reshape(shaped(weight, [1], "the weight"), ())
    return per_channel(weight, x, 1, "the weight")


@operator("PReLU")
@on_floats
def prelu(x: Tensor, weight: Tensor) -> Tensor:
    """x above zero, else x times the weight of its channel (axis 1), or the only weight."""
    return nn.leaky_relu(x, _negative_slopes(x, weight))


@operator("PReLUGrad")
def prelu_grad(dy: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients of x and of the weight."""
    x, weight = as_float(x), as_float(weight, "the weight")
    dy, slopes = core.widen(_like(dy, x)), _negative_slopes(x, weight)
    dweight = core.reduce_sum(dy * nn.below_zero(x), other_axes(x, 1) if slopes.ndim else None)
    dx = dy * core.where(x > 0, 1, slopes)
    return core.cast(dx, x.dtype), core.cast(core.reshape(dweight, weight.shape), weight.dtype)


def _value_and_gate(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    size = x.shape[core.normalize_axis(axis, x.ndim)]
    if dims.differ(size % 2, 0):
        raise ArgumentError(f"axis {axis} of {x.describe()} must have an even size")
    value, gate = core.split(x, (size // 2, size - size // 2), axis)
    return value, core.sigmoid(core.reshape(gate, value.shape))


@operator("GLU")
@on_floats
def glu(x: Tensor, *, axis: int = -1) -> Tensor:
    """The first half of an axis times the sigmoid of the second."""
    value, gate = _value_and_gate(x, axis)
    return value * gate


@operator("GluGrad")
@on_floats
def glu_grad(dy: Tensor, x: Tensor, *, axis: int) -> Tensor:
    """The gradient of GLU's input."""
    value, gate = _value_and_gate(x, axis)
    d_value = _like(dy, gate) * gate
    return core.reshape(core.concat([d_value, d_value * value * (1 - gate)], axis), x.shape)


@operator("Softmax", inline=True, axis=ints())
def softmax(x: Tensor, *, axis: Axes = -1) -> Tensor:
    """exp(x) over its sum along an axis, or along a tuple of axes together."""
    return fused.softmax(x, axis)


@operator("SoftmaxGrad")
@on_floats
def softmax_grad(y: Tensor, dy: Tensor) -> Tensor:
    """The gradient of Softmax along the last axis."""
    return y * (_like(dy, y) - core.reduce_sum(y * dy, -1, keepdims=True))


@operator("LogSoftmax", inline=True)
def log_softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    """The logarithm of Softmax. A row of -inf gives NaN, and passes its cotangent on as it is."""
    return fused.log_softmax(x, axis)


@operator("LogSoftmaxGrad")
@on_floats
def log_softmax_grad(y: Tensor, dy: Tensor, *, axis: int = -1) -> Tensor:
    """dy - exp(y) sum(dy)."""
    return _like(dy, y) - core.exp(y) * core.reduce_sum(dy, axis, keepdims=True)
