"""Attention. A query that may see no key gives zeros, and so does its gradient."""

import math
from typing import Any

from irc import core, dims, dtypes
from irc.core import Array
from irc.core.primitives import fused
from irc.errors import ArgumentError
from irc.onnx.importer.registry import choose, onnx_op


def _guarded_softmax(scores: Array, is_masked: Array, axis: int) -> Array:
    return core.where(is_masked, 0, fused.softmax(core.where(is_masked, 0, scores), axis))


@onnx_op("Where")
def where(condition: Array, x: Array, y: Array) -> Array:
    """PyTorch guards a softmax with Where(IsNaN(y), 0, y), which lets NaN into the gradient."""
    test, maker = condition.equation, y.equation
    names = (test.primitive.name, maker.primitive.name) if test and maker else ()
    if names == ("IsNan", "Softmax") and test.inputs[0] is y:
        (scores,), axis = maker.inputs, maker.params["axis"]
        y = fused.softmax(core.where(condition, 0, scores), axis)
    return core.where(condition, x, y)


def _heads(x: Array, count: int | None) -> Array:
    """(batch, heads, time, features), from that or from (batch, time, heads * features)."""
    if x.ndim == 4:
        return x
    if not count:
        raise ArgumentError("inputs of rank 3 need q_num_heads and kv_num_heads")
    return x.reshape(*x.shape[:2], count, x.shape[2] // count).swapaxes(1, 2)


def _shared(x: Array, heads: Any) -> Array:
    """Each head of keys or values, repeated for its group of queries."""
    batch, own, *rest = x.shape
    repeated = core.broadcast_to(core.expand_dims(x, 2), (batch, own, heads // own, *rest))
    return core.reshape(repeated, (batch, heads, *rest))


def _bias(mask: Array, allowed: list[Array], keys: Any, dtype: Any) -> Array:
    bias = core.zeros((1, 1), dtype)
    if mask is not None:
        given = core.where(mask, bias, -math.inf) if dtypes.is_bool(mask.dtype) else mask
        bias = core.cast(given, dtype)
        if not dims.same(length := mask.shape[-1], keys):  # a short mask hides the later keys
            bias = core.pad(bias, [(0, 0)] * (bias.ndim - 1) + [(0, keys - length)])
            allowed = [*allowed, core.arange(keys) < length]
    for condition in allowed:
        bias = core.where(condition, bias, -math.inf)
    return bias


@onnx_op("Attention")
def attention(
    query: Array,
    key: Array,
    value: Array,
    mask: Array = None,
    past_key: Array = None,
    past_value: Array = None,
    lengths: Array = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int | None = None,
    left_window_size: int = -1,
    q_num_heads: int | None = None,
    qk_matmul_output_mode: int = 0,
    right_window_size: int = -1,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: int | None = None,
) -> tuple[Array, ...]:
    q, k, v = _heads(query, q_num_heads), _heads(key, kv_num_heads), _heads(value, kv_num_heads)
    batch, heads, queries, width = q.shape
    offset: Array = 0
    if past_key is not None or past_value is not None:
        k, v = core.concat([past_key, k], 2), core.concat([past_value, v], 2)
        offset = past_key.shape[2]
    seen, allowed = core.arange(k.shape[2]), []
    if lengths is not None:
        lengths = core.expand_dims(lengths, (1, 2, 3))
        allowed.append(seen < lengths)
        offset = lengths - queries if past_key is None else offset
    ahead = seen - (core.expand_dims(core.arange(queries), 1) + offset)
    allowed += [ahead <= 0] * bool(is_causal)
    allowed += [ahead <= right_window_size] * (right_window_size >= 0)
    allowed += [-ahead <= left_window_size] * (left_window_size >= 0)
    wide = core.widen(q)
    factor = core.rsqrt(core.cast(width, wide.dtype)) if scale is None else scale
    raw = (wide * factor) @ _shared(core.widen(k), heads).mT
    biased = capped = softcap * core.tanh(raw / softcap) if softcap else raw
    if mask is None and not allowed:
        weights = fused.softmax(capped)
    else:
        bias = _bias(mask, allowed, k.shape[2], raw.dtype)
        biased = capped + bias
        weights = _guarded_softmax(biased, core.reduce_all(bias == -math.inf, -1, True), -1)
    y = core.cast(weights @ _shared(v, heads), q.dtype)
    if query.ndim == 3:
        y = y.swapaxes(1, 2).reshape(batch, queries, heads * v.shape[3])
    stages = dict(enumerate([raw, capped, biased, weights]))
    return y, k, v, core.cast(choose(stages, qk_matmul_output_mode, "its mode"), q.dtype)
