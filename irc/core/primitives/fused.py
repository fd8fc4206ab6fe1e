"""Primitives for the layers that ONNX runtimes compute in one pass.

ReLU, ReluGrad, Softmax and LogSoftmax share the rule file of the operator of their name.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from irc import dims, dtypes
from irc.core.primitive import Emitter, Primitive, Wire
from irc.core.primitives.convert import asarray, cast, promote
from irc.core.primitives.elementwise import (
    REAL,
    composed,
    maximum,
    pointwise,
    rsqrt,
    where,
    widen,
)
from irc.core.primitives.reductions import reduce_mean
from irc.core.primitives.shapes import (
    Axes,
    broadcast_to,
    moveaxis,
    normalize_axes,
    normalize_axis,
    ones,
    reshape,
    zeros,
)
from irc.core.tensor import Array, NDArray, Tensor, Type
from irc.errors import ArgumentError


def _lower_relu(emit: Emitter, x: Wire) -> Wire:
    return emit("Relu", x) if dtypes.is_float(x.dtype) else emit.compose(lambda x: maximum(x, 0), x)


def _masked(dy: Array, y: Array) -> Array:
    return where(y > 0, dy, 0)


relu = pointwise("ReLU", lambda x: np.maximum(x, 0), _lower_relu, REAL)
relu_grad = pointwise(
    "ReluGrad", lambda dy, y: np.where(y > 0, dy, 0), composed(_masked), REAL, linear=(0,)
)


def _floats(name: str, x: Array) -> Array:
    x = asarray(x)
    if not dtypes.is_float(x.dtype):
        raise ArgumentError(f"{name} takes float values, got {x.dtype}")
    return x


def _shifted(x: NDArray, axis: int) -> NDArray:
    return x - x.max(axis, keepdims=True, initial=-np.inf)  # keeps exp finite


def _softmax_kernel(x: NDArray, *, axis: int) -> NDArray:
    weights = np.exp(_shifted(x, axis))
    return weights / weights.sum(axis, keepdims=True)


def _log_softmax_kernel(x: NDArray, *, axis: int) -> NDArray:
    shifted = _shifted(x, axis)
    is_top = shifted == 0  # summed apart, so that a confident class keeps its tiny loss
    rest = np.where(is_top, 0, np.exp(shifted)).sum(axis, keepdims=True)
    return shifted - np.log1p(rest + (is_top.sum(axis, x.dtype, keepdims=True) - 1))


def _distribution(name: str, kernel: Callable[..., NDArray]) -> Primitive:
    primitive: Primitive = Primitive(
        name,
        kernel=kernel,
        infer=lambda x, *, axis: x,
        lower=lambda emit, x, *, axis: emit(name, x, axis=axis),
        batch=lambda x, *, axis: primitive(x, axis=axis + 1),
    )
    return primitive


def _normalizing(primitive: Primitive) -> Callable[..., Array]:
    def function(x: Array, axis: Axes = -1) -> Array:
        """Normalize along an axis, or over several together."""
        x = _floats(primitive.name, x)
        axes = normalize_axes(axis, x.ndim)
        if len(axes) == 1:
            return cast(primitive(widen(x), axis=axes[0]), x.dtype)
        kept = x.ndim - len(axes)
        moved = moveaxis(x, axes, range(kept, x.ndim))
        rows = reshape(moved, (*moved.shape[:kept], math.prod(moved.shape[kept:])))
        return moveaxis(reshape(function(rows), moved.shape), range(kept, x.ndim), axes)

    return function


SOFTMAX = _distribution("Softmax", _softmax_kernel)
LOG_SOFTMAX = _distribution("LogSoftmax", _log_softmax_kernel)
softmax, log_softmax = _normalizing(SOFTMAX), _normalizing(LOG_SOFTMAX)


def layer_norm_in_steps(x: Array, gamma: Array, beta: Array, epsilon: float) -> list[Array]:
    mean = reduce_mean(x, -1, keepdims=True)
    centered = x - mean
    inverse_std = rsqrt(reduce_mean(centered * centered, -1, keepdims=True) + epsilon)
    return [centered * inverse_std * gamma + beta, mean, inverse_std]


def _layer_norm_kernel(*arrays: NDArray, epsilon: float) -> list[NDArray]:
    x, gamma, beta = map(asarray, arrays)
    return [result.concrete() for result in layer_norm_in_steps(x, gamma, beta, epsilon)]


def _lower_layer_norm(emit: Emitter, x: Wire, gamma: Wire, beta: Wire, *, epsilon: float) -> Any:
    if x.dtype != dtypes.FLOAT32:  # ONNX gives the statistics in float32 alone
        return emit.compose(lambda x, g, b: layer_norm_in_steps(x, g, b, epsilon), x, gamma, beta)
    results = [x.dtype] * 3
    return emit.several("LayerNormalization", results, x, gamma, beta, axis=-1, epsilon=epsilon)


def _batch_layer_norm(
    mapped: tuple[bool, ...], x: Tensor, gamma: Tensor, beta: Tensor, *, epsilon: float
) -> list[Array]:
    if not any(mapped[1:]):
        return LAYER_NORM(x, gamma, beta, epsilon=epsilon)
    if not mapped[0]:
        x = broadcast_to(x, ((gamma if mapped[1] else beta).shape[0], *x.shape))
    per_example = (x.shape[0], *[1] * (x.ndim - 2), x.shape[-1])
    gamma, beta = (reshape(p, per_example) if p.ndim == 2 else p for p in (gamma, beta))
    return layer_norm_in_steps(x, gamma, beta, epsilon)


# Over the last axis, with vectors gamma and beta: (y, mean, 1 / sqrt(variance + epsilon)).
LAYER_NORM: Primitive = Primitive(
    "CoreLayerNorm",
    kernel=_layer_norm_kernel,
    infer=lambda x, gamma, beta, *, epsilon: [x, *[Type(x.dtype, (*x.shape[:-1], 1))] * 2],
    lower=_lower_layer_norm,
    batch_some=_batch_layer_norm,
    multiple=True,
)


def layer_norm(
    x: Array, gamma: Array, beta: Array | None = None, axis: int = -1, epsilon: float = 1e-5
) -> tuple[Array, Array, Array]:
    """Normalize over the axes from `axis` on, then scale and shift by arrays that broadcast to x.

    Gives y, the mean and 1 / sqrt(variance + epsilon). The statistics keep the normalized axes
    with size 1, and are float32 for a float16 x.
    """
    x = _floats("LayerNorm", x)
    axis = normalize_axis(axis, x.ndim)
    wide, gamma, beta = promote(widen(x), gamma, 0.0 if beta is None else beta)
    outer, inner = x.shape[:axis], x.shape[axis:]
    size = math.prod(inner)
    per_row = max(gamma.ndim, beta.ndim) > len(inner)
    if per_row:
        vectors = [ones(size, wide.dtype), zeros(size, wide.dtype)]
    else:
        vectors = [reshape(broadcast_to(p, inner), size) for p in (gamma, beta)]
    y, *statistics = LAYER_NORM(reshape(wide, (*outer, size)), *vectors, epsilon=float(epsilon))
    y = reshape(y, x.shape)
    if per_row:
        y = y * gamma + beta
        if dims.shapes_differ(y.shape, x.shape):
            raise ArgumentError(f"{gamma.shape} and {beta.shape} must broadcast to {x.shape}")
    mean, inverse_std = (reshape(s, outer + (1,) * len(inner)) for s in statistics)
    return cast(y, x.dtype), mean, inverse_std
