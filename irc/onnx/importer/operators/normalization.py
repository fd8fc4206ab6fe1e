"""Normalization layers. Statistics are computed in float32 or wider."""

import math
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.core.primitives import fused
from irc.core.primitives.convolution import CONV
from irc.errors import ArgumentError, UnsupportedError
from irc.onnx.importer.operators.reductions import norm
from irc.onnx.importer.registry import onnx_op


def per_channel(vector: Array, x: Array) -> Array:
    """A vector lined up with the axis 1 of x."""
    return core.reshape(vector, (x.shape[1], *(1,) * (x.ndim - 2)))


def _scaled_and_shifted(x: Array, factor: Array, shift: Array) -> Array:
    """After a convolution the factor goes into its kernel, which spares the gradient too several
    passes over the images."""
    equation, offset = x.equation, per_channel(shift, x)
    if equation is not None and equation.primitive.name == "Add":
        convolved, bias = equation.inputs
        if dims.same_shape(bias.shape, offset.shape) and dims.same_shape(convolved.shape, x.shape):
            equation, offset = convolved.equation, bias * per_channel(factor, x) + offset
    if equation is None or equation.primitive is not CONV or x.dtype != factor.dtype:
        return x * per_channel(factor, x) + per_channel(shift, x)
    images, kernel = equation.inputs
    scaled = kernel * core.expand_dims(per_channel(factor, x), 1)
    return CONV(images, scaled, **equation.params) + offset


@onnx_op("BatchNormalization", since=9)
def batch_normalization(
    x: Array,
    scale: Array,
    bias: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    opset: int,
    output_count: int,
) -> tuple[Array, ...]:
    if x.ndim < 2:
        raise UnsupportedError("an input without a channel axis is not supported")
    wide, scale, bias = core.promote(core.widen(x), scale, bias)
    if not training_mode and (opset >= 14 or output_count == 1):
        factor = scale * core.rsqrt(core.widen(variance) + epsilon)
        y = _scaled_and_shifted(wide, factor, bias - mean * factor)
        return (core.cast(y, x.dtype),)
    axes = (0, *range(2, x.ndim))
    batch_mean = core.reduce_mean(wide, axes)
    centered = wide - per_channel(batch_mean, x)
    batch_variance = core.reduce_mean(core.square(centered), axes)
    inverse_std = core.rsqrt(batch_variance + epsilon)
    y = centered * per_channel(scale * inverse_std, x) + per_channel(bias, x)
    running = [
        core.cast(old * momentum + new * (1 - momentum), old.dtype)
        for old, new in ((mean, batch_mean), (variance, batch_variance))
    ]
    saved = [core.cast(statistic, x.dtype) for statistic in (batch_mean, inverse_std)]
    return core.cast(y, x.dtype), *running, *saved


def _standardized(x: Array, groups: Any, epsilon: float) -> Array:
    size = x.shape[1] // groups * math.prod(x.shape[2:])
    rows = core.reshape(core.widen(x), (x.shape[0], groups, size))
    return core.reshape(fused.layer_norm(rows, 1.0, None, -1, epsilon)[0], x.shape)


@onnx_op("InstanceNormalization", since=6)
def instance_normalization(x: Array, scale: Array, bias: Array, *, epsilon: float = 1e-5) -> Array:
    return group_normalization(x, scale, bias, epsilon=epsilon, num_groups=x.shape[1], opset=21)


@onnx_op("GroupNormalization")
def group_normalization(
    x: Array,
    scale: Array,
    bias: Array,
    *,
    epsilon: float = 1e-5,
    num_groups: int,
    stash_type: int = 1,
    opset: int,
) -> Array:
    if opset < 21:  # one scale and bias for each group
        shape = (num_groups, x.shape[1] // num_groups)
        scale, bias = (core.broadcast_to(core.expand_dims(v, 1), shape) for v in (scale, bias))
    y = _standardized(x, num_groups, epsilon) * per_channel(scale, x) + per_channel(bias, x)
    return core.cast(y, x.dtype)


@onnx_op("LayerNormalization")
def layer_normalization(
    x: Array,
    scale: Array,
    bias: Array = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> tuple[Array, ...]:
    y, mean, inverse_std = fused.layer_norm(x, scale, bias, axis, epsilon)
    return y, core.cast(mean, "float32"), core.cast(inverse_std, "float32")


@onnx_op("RMSNormalization")
def rms_normalization(
    x: Array, scale: Array, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Array:
    wide, axes = core.widen(x), range(core.normalize_axis(axis, x.ndim), x.ndim)
    mean_square = core.reduce_mean(core.square(wide), axes, keepdims=True)
    return core.cast(wide * core.rsqrt(mean_square + epsilon), scale.dtype) * scale


@onnx_op("LpNormalization")
def lp_normalization(x: Array, *, axis: int = -1, p: int = 2) -> Array:
    length = norm(x, p, axis, keepdims=True)
    return core.cast(core.where(length == 0, 0, x / core.where(length == 0, 1, length)), x.dtype)


@onnx_op("LRN")
def local_response_normalization(
    x: Array, *, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0, size: int
) -> Array:
    if size < 1:
        raise ArgumentError(f"size must be positive, got {size}")
    # No window reaches further than across all the channels.
    reach = x.shape[1] if isinstance(x.shape[1], int) else size
    before, after = min((size - 1) // 2, reach), min(size // 2, reach)
    widths = core.replace_at([(0, 0)] * x.ndim, 1, (before, after))
    squares = core.pad(core.square(core.widen(x)), widths)
    total = sum(core.slice_axis(squares, 1, k, x.shape[1]) for k in range(before + after + 1))
    return core.cast(x / (bias + alpha / size * total) ** beta, x.dtype)
