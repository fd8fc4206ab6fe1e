"""Dropout and random tensors."""

import math
from typing import Any

from irc import core
from irc.core import Array
from irc.onnx.importer.random_source import Noise
from irc.onnx.importer.registry import onnx_op
from irc.onnx.importer.tensors import dtype_for


@onnx_op("Dropout", since=7)
def dropout(
    x: Array,
    rate: Array = None,
    training: Array = None,
    *,
    ratio: float = 0.5,
    seed: int | None = None,
    opset: int,
    noise: Noise,
) -> tuple[Array, Array]:
    if training is None or (training.value is not None and not training.value):
        return x, core.ones(x.shape, "bool" if opset >= 10 else x.dtype)
    rate = core.where(training, core.cast(ratio if rate is None else rate, "float32"), 0)
    kept = noise(x.shape, seed) >= rate
    return x * core.cast(core.cast(kept, "float32") / (1 - rate), x.dtype), kept


def _uniform(
    *, shape: Any, dtype: int = 1, low: float = 0, high: float = 1, seed: Any = None, noise: Noise
) -> Array:
    return core.cast(low + (high - low) * noise(shape, seed), dtype_for(dtype))


def _normal(
    *, shape: Any, dtype: int = 1, mean: float = 0, scale: float = 1, seed: Any = None, noise: Noise
) -> Array:
    u, v = core.unstack(noise((2, *shape), seed))
    standard = core.sqrt(-2 * core.log(1 - u)) * core.cos(2 * math.pi * v)  # Box and Muller
    return core.cast(mean + scale * standard, dtype_for(dtype))


onnx_op("RandomUniform")(_uniform)
onnx_op("RandomNormal")(_normal)


@onnx_op("RandomUniformLike")
def uniform_like(
    x: Array, *, dtype: Any = None, low: float = 0, high: float = 1, seed: Any = None, noise: Noise
) -> Array:
    drawn = _uniform(shape=x.shape, low=low, high=high, seed=seed, noise=noise)
    return core.cast(drawn, x.dtype if dtype is None else dtype_for(dtype))


@onnx_op("RandomNormalLike")
def normal_like(
    x: Array, *, dtype: Any = None, mean: Any = 0, scale: Any = 1, seed: Any = None, noise: Noise
) -> Array:
    drawn = _normal(shape=x.shape, mean=mean, scale=scale, seed=seed, noise=noise)
    return core.cast(drawn, x.dtype if dtype is None else dtype_for(dtype))


@onnx_op("Bernoulli")
def bernoulli(p: Array, *, dtype: Any = None, seed: Any = None, noise: Noise) -> Array:
    return core.cast(noise(p.shape, seed) < p, p.dtype if dtype is None else dtype_for(dtype))
