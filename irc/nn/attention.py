"""Scaled dot-product attention on arrays of shape (batch, heads, time, features).

A query that may see no key gives zeros, and so does its gradient.
"""

import math
from typing import NamedTuple

from irc import core, dtypes
from irc.core import Tensor
from irc.core.primitives import fused
from irc.dims import Size


class Attended(NamedTuple):
    """The result in the queries' dtype, then each stage of the scores in float32 or wider."""

    y: Tensor
    scores: Tensor
    capped: Tensor
    masked: Tensor
    weights: Tensor


def split_heads(x: Tensor, heads: Size) -> Tensor:
    """(batch, time, heads * features) as (batch, heads, time, features)."""
    batch, time, width = x.shape
    return core.swapaxes(core.reshape(x, (batch, time, heads, width // heads)), 1, 2)


def merge_heads(x: Tensor) -> Tensor:
    batch, heads, time, width = x.shape
    return core.reshape(core.swapaxes(x, 1, 2), (batch, time, heads * width))


def _repeat_heads(x: Tensor, heads: Size) -> Tensor:
    """Each head of keys or values, repeated for its group of queries."""
    batch, own, *rest = x.shape
    repeated = core.broadcast_to(core.expand_dims(x, 2), (batch, own, heads // own, *rest))
    return core.reshape(repeated, (batch, heads, *rest))


def key_distances(queries: Size, keys: Size, past: Tensor | Size = 0) -> Tensor:
    """How far each key lies after each query, where `past` keys precede the first query.

    A causal mask is `key_distances(...) <= 0`.
    """
    return core.arange(keys) - (core.expand_dims(core.arange(queries), 1) + past)


def softmax_of_rows(scores: Tensor, is_hidden: Tensor, axis: int) -> Tensor:
    """The softmax of the rows that are not hidden. The others are finite, whatever they held."""
    return fused.softmax(core.where(is_hidden, 0, scores), axis)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    masks: tuple[Tensor, ...] | list[Tensor] = (),
    *,
    scale: float | None = None,
    softcap: float = 0.0,
) -> Attended:
    """softmax(scale q kᵀ + masks) v. Groups of queries may share a head of keys and values.

    Each mask broadcasts to (batch, heads, queries, keys). A bool one is true where the key may be
    seen, and any other is added to the scores. The scale is 1 / sqrt(features) by default.
    """
    heads, wide = query.shape[1], core.widen(query)
    factor = core.rsqrt(core.cast(query.shape[3], wide.dtype)) if scale is None else scale
    scores = (wide * factor) @ core.swapaxes(_repeat_heads(core.widen(key), heads), 2, 3)
    capped = softcap * core.tanh(scores / softcap) if softcap else scores
    if masks:
        bias = _bias(masks, scores.dtype)
        masked, is_hidden = capped + bias, core.reduce_all(bias == -math.inf, -1, True)
        weights = core.where(is_hidden, 0, softmax_of_rows(masked, is_hidden, -1))
    else:
        masked, weights = capped, fused.softmax(capped)
    y = core.cast(weights @ _repeat_heads(value, heads), query.dtype)
    return Attended(y, scores, capped, masked, weights)


def _bias(masks: tuple[Tensor, ...] | list[Tensor], dtype: dtypes.DType) -> Tensor:
    bias = core.zeros((1, 1), dtype)
    for mask in masks:
        if dtypes.is_bool(mask.dtype):
            bias = core.where(mask, bias, -math.inf)
        else:
            bias = bias + core.cast(mask, dtype)
    return bias


def rotary(x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool = False) -> Tensor:
    """Rotary position embedding: turn pairs of features by the angles that `cos` and `sin` give.

    With n angles on their last axis, a pair is the features k and k + n, or with `interleaved`
    2k and 2k + 1. Features from 2n on stay as they are.
    """
    count, lead = cos.shape[-1], x.shape[:-1]
    turned, rest = core.split(core.widen(x), (2 * count, x.shape[-1] - 2 * count), -1)
    axis, pairs = (-1, (count, 2)) if interleaved else (-2, (2, count))
    first, second = core.unstack(core.reshape(turned, (*lead, *pairs)), axis)
    turned = core.stack([first * cos - second * sin, first * sin + second * cos], axis)
    return core.cast(core.concat([core.reshape(turned, (*lead, 2 * count)), rest], -1), x.dtype)
