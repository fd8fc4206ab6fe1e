"""Activations. At a kink, the gradient is the one that PyTorch gives."""

import math
from collections.abc import Callable

from irc import core
from irc.core import Array
from irc.core.primitives import fused
from irc.onnx.importer.operators.shapes import flatten
from irc.onnx.importer.registry import choose, onnx_op

onnx_op("Relu")(fused.relu)


@onnx_op("PRelu", since=7)
def prelu(x: Array, slope: Array) -> Array:
    return core.where(x > 0, x, x * slope)


@onnx_op("LeakyRelu")
def leaky_relu(x: Array, *, alpha: float = 0.01) -> Array:
    return core.where(x > 0, x, x * alpha)


@onnx_op("ThresholdedRelu")
def thresholded_relu(x: Array, *, alpha: float = 1.0) -> Array:
    return core.where(x > alpha, x, 0)


def _exponential_below_zero(x: Array, alpha: float, width: float) -> Array:
    negative = core.where(x > 0, 0, x)  # so that the unused side cannot overflow
    return core.where(x > 0, x, alpha * core.expm1(negative / width))


@onnx_op("Elu")
def elu(x: Array, *, alpha: float = 1.0) -> Array:
    return _exponential_below_zero(x, alpha, 1.0)


@onnx_op("Celu")
def celu(x: Array, *, alpha: float = 1.0) -> Array:
    return _exponential_below_zero(x, alpha, alpha)


@onnx_op("Selu", since=6)
def selu(
    x: Array, *, alpha: float = 1.67326319217681885, gamma: float = 1.05070102214813232
) -> Array:
    return gamma * elu(x, alpha=alpha)


@onnx_op("HardSigmoid")
def hard_sigmoid(x: Array, *, alpha: float = 0.2, beta: float = 0.5) -> Array:
    line = alpha * x + beta
    return core.where(line <= 0, 0, core.where(line >= 1, 1, line))


@onnx_op("HardSwish")
def hard_swish(x: Array) -> Array:
    return x * hard_sigmoid(x, alpha=1 / 6)


@onnx_op("Softplus")
def softplus(x: Array) -> Array:
    # One comparison picks both parts, so the gradient at 0 is 1/2.
    return core.where(x > 0, x, 0) + core.log1p(core.exp(core.where(x > 0, -x, x)))


@onnx_op("Softsign")
def softsign(x: Array) -> Array:
    return x / (1 + core.absolute(x))


@onnx_op("Mish")
def mish(x: Array) -> Array:
    return x * core.tanh(softplus(x))


@onnx_op("Swish")
def swish(x: Array, *, alpha: float = 1.0) -> Array:
    return x * core.sigmoid(x if alpha == 1 else alpha * x)


@onnx_op("Gelu")
def gelu(x: Array, *, approximate: str = "none") -> Array:
    wide = core.widen(x)
    if choose({"none": False, "tanh": True}, approximate, "approximate"):
        step = core.tanh(math.sqrt(2 / math.pi) * (wide + 0.044715 * wide * wide * wide))
    else:
        step = core.erf(wide * math.sqrt(0.5))
    return core.cast(wide * (0.5 * step + 0.5), x.dtype)


@onnx_op("Shrink")
def shrink(x: Array, *, bias: float = 0.0, lambd: float = 0.5) -> Array:
    shrunk = core.where(x < -lambd, x + bias, core.where(x > lambd, x - bias, 0))
    return core.cast(shrunk, x.dtype)


def _hardmax(x: Array, axis: int) -> Array:
    return core.cast(core.iota(x.shape, axis) == core.argmax(x, axis, keepdims=True), x.dtype)


def _register_distribution(name: str, function: Callable[[Array, int], Array]) -> None:
    @onnx_op(name)
    def distribution(x: Array, *, axis: int | None = None, opset: int) -> Array:
        """Before opset 13, all the axes from `axis` on are normalized together."""
        axis = (-1 if opset >= 13 else 1) if axis is None else axis
        if opset >= 13 or core.normalize_axis(axis, x.ndim) == x.ndim - 1:
            return function(x, axis)
        return core.reshape(function(flatten(x, axis=axis), 1), x.shape)


_register_distribution("Softmax", fused.softmax)
_register_distribution("LogSoftmax", fused.log_softmax)
_register_distribution("Hardmax", _hardmax)
