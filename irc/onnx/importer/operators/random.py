"""Dropout and random tensors."""

from typing import Any

from irc import core
from irc.core import Array
from irc.onnx.importer.random_source import RandomSource, Seed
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
    random: RandomSource,
) -> tuple[Array, Array]:
    if training is None or (training.value is not None and not training.value):
        return x, core.ones(x.shape, "bool" if opset >= 10 else x.dtype)
    rate = core.where(training, core.cast(ratio if rate is None else rate, "float32"), 0)
    kept = random.uniform(x.shape, seed) >= rate
    return x * core.cast(core.cast(kept, "float32") / (1 - rate), x.dtype), kept


def _uniform(
    *,
    shape: Any,
    dtype: int = 1,
    low: float = 0,
    high: float = 1,
    seed: Seed = None,
    random: RandomSource,
) -> Array:
    return core.cast(low + (high - low) * random.uniform(shape, seed), dtype_for(dtype))


def _normal(
    *,
    shape: Any,
    dtype: int = 1,
    mean: float = 0,
    scale: float = 1,
    seed: Seed = None,
    random: RandomSource,
) -> Array:
    return core.cast(mean + scale * random.normal(shape, seed), dtype_for(dtype))


onnx_op("RandomUniform")(_uniform)
onnx_op("RandomNormal")(_normal)


@onnx_op("RandomUniformLike")
def uniform_like(
    x: Array,
    *,
    dtype: Any = None,
    low: float = 0,
    high: float = 1,
    seed: Seed = None,
    random: RandomSource,
) -> Array:
    drawn = _uniform(shape=x.shape, low=low, high=high, seed=seed, random=random)
    return core.cast(drawn, x.dtype if dtype is None else dtype_for(dtype))


@onnx_op("RandomNormalLike")
def normal_like(
    x: Array,
    *,
    dtype: Any = None,
    mean: Any = 0,
    scale: Any = 1,
    seed: Seed = None,
    random: RandomSource,
) -> Array:
    drawn = _normal(shape=x.shape, mean=mean, scale=scale, seed=seed, random=random)
    return core.cast(drawn, x.dtype if dtype is None else dtype_for(dtype))


@onnx_op("Bernoulli")
def bernoulli(p: Array, *, dtype: Any = None, seed: Seed = None, random: RandomSource) -> Array:
    return core.cast(
        random.uniform(p.shape, seed) < p, p.dtype if dtype is None else dtype_for(dtype)
    )
