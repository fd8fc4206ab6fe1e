"""Activations. At a kink, the gradient is the one that PyTorch gives."""

import math
from collections.abc import Callable

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.primitives import fused
from irc.nn import activations as nn
from irc.onnx.importer.operators.shapes import flatten
from irc.onnx.importer.registry import choose, onnx_op
from irc.ops.activations import operators as named

onnx_op("Relu")(fused.relu)
onnx_op("HardSwish")(named.hard_swish)
onnx_op("Softplus")(named.softplus)
onnx_op("Softsign")(named.softsign)
onnx_op("Mish")(named.mish)


def _is(attribute: float, value: float) -> bool:
    """Whether a float32 attribute stands for the value."""
    return math.isclose(attribute, value, rel_tol=1e-7)


def _is_per_channel(slope: Tensor, x: Tensor) -> bool:
    shape = (1,) * (x.ndim - slope.ndim) + slope.shape
    if x.ndim < 2 or len(shape) > x.ndim:
        return dims.same_shape(shape, (1,) * x.ndim)
    return all(dims.same(size, 1) for size in core.replace_at(shape, 1))


@onnx_op("PRelu", since=7)
def prelu(x: Tensor, slope: Tensor) -> Tensor:
    if dtypes.is_float(x.dtype) and _is_per_channel(slope, x):
        return named.prelu(x, core.reshape(slope, slope.size))
    return nn.leaky_relu(x, slope)


@onnx_op("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return nn.leaky_relu(x, alpha)


@onnx_op("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return core.where(x > alpha, x, 0)


@onnx_op("Elu")
def elu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return named.elu(x, alpha=alpha)


@onnx_op("Celu")
def celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return named.celu(x, alpha=alpha)


@onnx_op("Selu", since=6)
def selu(x: Tensor, *, alpha: float = nn.SELU_ALPHA, gamma: float = nn.SELU_SCALE) -> Tensor:
    if _is(alpha, nn.SELU_ALPHA) and _is(gamma, nn.SELU_SCALE):
        return named.selu(x)
    return gamma * named.elu(x, alpha=alpha)


@onnx_op("HardSigmoid")
def hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    if _is(alpha, 1 / 6) and beta == 0.5:
        return named.hard_sigmoid(x)
    return core.cast(named.hard_sigmoid(6 * alpha * core.widen(x) + (6 * beta - 3)), x.dtype)


@onnx_op("Swish")
def swish(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    if alpha == 1:
        return named.silu(x)
    if _is(alpha, nn.FAST_GELU_SCALE):
        return named.fast_gelu(x)
    return core.cast(nn.swish(core.widen(x), alpha), x.dtype)


@onnx_op("Gelu")
def gelu(x: Tensor, *, approximate: str = "none") -> Tensor:
    if choose({"none": False, "tanh": True}, approximate, "approximate"):
        return named.gelu(x)
    return core.cast(nn.gelu(core.widen(x)), x.dtype)


@onnx_op("Shrink")
def shrink(x: Tensor, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
    if dtypes.is_float(x.dtype) and lambd >= 0 and bias in (0, lambd):
        return (named.soft_shrink if bias else named.hard_shrink)(x, lambd=lambd)
    return core.cast(nn.shrink(x, lambd, bias), x.dtype)


def _hardmax(x: Tensor, axis: int) -> Tensor:
    return core.cast(core.iota(x.shape, axis) == core.argmax(x, axis, keepdims=True), x.dtype)


def _register_distribution(name: str, function: Callable[[Tensor, int], Tensor]) -> None:
    @onnx_op(name)
    def distribution(x: Tensor, *, axis: int | None = None, opset: int) -> Tensor:
        """Before opset 13, all the axes from `axis` on are normalized together."""
        axis = (-1 if opset >= 13 else 1) if axis is None else axis
        if opset >= 13 or core.normalize_axis(axis, x.ndim) == x.ndim - 1:
            return function(x, axis)
        return core.reshape(function(flatten(x, axis=axis), 1), x.shape)


_register_distribution("Softmax", fused.softmax)
_register_distribution("LogSoftmax", fused.log_softmax)
_register_distribution("Hardmax", _hardmax)
