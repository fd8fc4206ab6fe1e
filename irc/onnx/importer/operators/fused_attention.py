"""onnxruntime's attention operators, which its optimizers and model builders write."""

import math

import numpy as np

from irc import core, dims
from irc.core import Tensor
from irc.dims import Size
from irc.errors import ArgumentError, UnsupportedError
from irc.nn import attention as nn
from irc.nn.normalization import rms_norm
from irc.onnx.importer.registry import MICROSOFT, check_choice, onnx_op

_ZERO = np.float32(0)  # makes a mask of scores float32


def _unmasked(mask: Tensor, batch: Size, keys: Size) -> Tensor:
    """Where keys are seen, from a mask of 0s and 1s or from each sequence's end and start."""
    if mask.ndim == 1:
        bounds = core.pad(mask, [(0, batch)])
        ends, starts = (core.reshape(bounds[k * batch :][:batch], (batch, 1, 1, 1)) for k in (0, 1))
        has_starts = core.equal(mask.shape[0], 2 * batch)
        positions = core.arange(keys)
        return (positions < ends) & (positions >= core.where(has_starts, starts, 0))
    if mask.ndim > 3:
        raise UnsupportedError("a mask of rank 4 is not supported")
    return core.expand_dims(mask, (1, 2) if mask.ndim == 2 else 1) > 0


def _attend(
    qkv: tuple[Tensor, Tensor, Tensor],
    mask: Tensor | None,
    bias: Tensor | None,
    *,
    is_causal: int,
    scale: float,
    masked_score: float,
) -> nn.Attended:
    """A key that `mask` hides is not left out: its score is lowered by a finite amount."""
    q, k, v = qkv
    queries, keys = q.shape[2], k.shape[2]
    masks = [] if bias is None else [bias]
    if mask is not None:
        masks.append(core.where(_unmasked(mask, q.shape[0], keys), _ZERO, masked_score))
    if is_causal:
        masks.append(nn.key_distances(queries, keys, keys - queries) <= 0)
    return nn.attention(q, k, v, masks, scale=scale or None)


@onnx_op("Attention", domain=MICROSOFT)
def projected_attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    past: Tensor | None = None,
    attention_bias: Tensor | None = None,
    *,
    do_rotary: int = 0,
    mask_filter_value: float = -10000.0,
    num_heads: int,
    past_present_share_buffer: int = 0,
    qkv_hidden_sizes: tuple[int, ...] = (),
    scale: float = 0.0,
    unidirectional: int = 0,
    output_count: int,
) -> tuple[Tensor, ...]:
    if do_rotary or past_present_share_buffer:
        raise UnsupportedError("do_rotary and past_present_share_buffer are not supported")
    widths = qkv_hidden_sizes or (weights.shape[1] // 3,) * 3
    if len(widths) != 3 or dims.differ(sum(widths), weights.shape[1]):
        raise ArgumentError(f"weights of shape {weights.shape} do not split into {widths}")
    projected = x @ weights if bias is None else x @ weights + bias
    q, k, v = (nn.split_heads(part, num_heads) for part in core.split(projected, widths, 2))
    if past is not None:
        k, v = core.concat([past[0], k], 2), core.concat([past[1], v], 2)
    y = _attend(
        (q, k, v),
        mask,
        attention_bias,
        is_causal=unidirectional,
        scale=scale,
        masked_score=mask_filter_value,
    ).y
    return (nn.merge_heads(y), core.stack([k, v])) if output_count > 1 else (nn.merge_heads(y),)


def _unpacked(packed: Tensor) -> list[Tensor]:
    """The parts of (batch, time, heads, parts, features), each as (batch, time, width)."""
    batch, time, heads, _, width = packed.shape
    return [core.reshape(part, (batch, time, heads * width)) for part in core.unstack(packed, 3)]


@onnx_op("MultiHeadAttention", domain=MICROSOFT)
def multi_head_attention(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    attention_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    *,
    mask_filter_value: float = -10000.0,
    num_heads: int,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> tuple[Tensor, ...]:
    if key is None:
        parts = _unpacked(query)
    else:
        parts = [query, *_unpacked(key)] if value is None else [query, key, value]
    if bias is not None:  # keys and values that are split into heads have had theirs added
        width = parts[0].shape[2]
        shifts = core.split(bias, (width, width, bias.shape[0] - 2 * width))
        parts = [x if x.ndim == 4 else x + shift for x, shift in zip(parts, shifts, strict=True)]
    q, k, v = (x if x.ndim == 4 else nn.split_heads(x, num_heads) for x in parts)
    if past_key is not None:
        k, v = core.concat([past_key, k], 2), core.concat([past_value, v], 2)
    y = _attend(
        (q, k, v),
        mask,
        attention_bias,
        is_causal=unidirectional,
        scale=scale,
        masked_score=mask_filter_value,
    ).y
    return nn.merge_heads(y), k, v


def _rotated(x: Tensor, positions: Tensor, cos: Tensor, sin: Tensor, interleaved: int) -> Tensor:
    """x is (batch, heads, time, features), and each position is a row of the tables."""
    cos, sin = (core.expand_dims(core.take(table, positions), -3) for table in (cos, sin))
    return nn.rotary(x, core.widen(cos), core.widen(sin), interleaved=bool(interleaved))


@onnx_op("RotaryEmbedding", domain=MICROSOFT)
def rotary_embedding(
    x: Tensor,
    positions: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Tensor:
    """A single position is that of the first token. onnxruntime ignores the scale."""
    check_choice(is_packed_batching, "is_packed_batching", 0)
    heads = x if x.ndim == 4 else nn.split_heads(x, num_heads or x.shape[2] // (2 * cos.shape[1]))
    if positions.ndim < 2:
        positions = core.reshape(positions, ()) + core.arange(heads.shape[2])
    count = rotary_embedding_dim // 2 or cos.shape[1]
    y = _rotated(heads, positions, cos[:, :count], sin[:, :count], interleaved)
    return y if x.ndim == 4 else nn.merge_heads(y)


def _cached(past: Tensor, new: Tensor, starts: Tensor, length: Size) -> Tensor:
    """The cache at its new length, with each sequence's new rows from its own start."""
    rows = core.reshape(core.arange(length) - starts, (new.shape[0], 1, length, 1))
    last = dims.maximum(new.shape[2] - 1, 0)
    placed = core.take_along(new, core.minimum(core.maximum(rows, 0), last), 2)
    grown = core.pad(past, [(0, 0), (0, 0), (0, length - past.shape[2]), (0, 0)])
    return core.where((rows >= 0) & (rows < new.shape[2]), placed, grown)


def _with_sink(
    k: Tensor, v: Tensor, masks: list[Tensor], sink: Tensor
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """One more key, with the score `sink` in each head and a value of zero."""
    keys = k.shape[2]
    scores = [core.where(m, _ZERO, -math.inf) if m.dtype == "bool" else m for m in masks]
    scores = [core.pad(m, [(0, 0)] * (m.ndim - 1) + [(0, 1)]) for m in scores]
    scores.append(core.where(core.arange(keys + 1) == keys, core.reshape(sink, (-1, 1, 1)), 0))
    k, v = (core.pad(x, [(0, 0), (0, 0), (0, 1), (0, 0)]) for x in (k, v))
    return k, v, scores


@onnx_op("GroupQueryAttention", domain=MICROSOFT)
def group_query_attention(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    last_positions: Tensor | None = None,
    total_length: Tensor | None = None,
    cos: Tensor | None = None,
    sin: Tensor | None = None,
    positions: Tensor | None = None,
    bias: Tensor | None = None,
    sink: Tensor | None = None,
    key_scale: Tensor | None = None,
    value_scale: Tensor | None = None,
    query_norm: Tensor | None = None,
    key_norm: Tensor | None = None,
    *,
    do_rotary: int = 0,
    kv_num_heads: int,
    local_window_size: int = -1,
    num_heads: int,
    qk_norm_epsilon: float = 1e-6,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    smooth_softmax: int = 0,
    softcap: float = 0.0,
) -> tuple[Tensor, ...]:
    """Causal attention. A first prompt starts at position 0 and may be padded on the right.

    Later tokens end at `last_positions`. The results for padding are not specified.
    """
    if last_positions is None or total_length is None:
        raise ArgumentError("it needs the inputs seqlens_k and total_sequence_length")
    if key_scale is not None or value_scale is not None:
        raise UnsupportedError("a quantized cache is not supported")
    if key is None or value is None:
        counts = (num_heads, kv_num_heads, kv_num_heads)
        q, k, v = core.split(nn.split_heads(query, sum(counts)), counts, 1)
    else:
        q = nn.split_heads(query, num_heads)
        k, v = nn.split_heads(key, kv_num_heads), nn.split_heads(value, kv_num_heads)
    if query_norm is not None and key_norm is not None:
        q, k = (rms_norm(x, w, -1, qk_norm_epsilon) for x, w in ((q, query_norm), (k, key_norm)))
    batch, _, tokens, _ = q.shape
    is_prompt, starts = core.asarray(True), core.zeros((1, 1), "int64")
    if past_key is not None:
        is_prompt = core.reshape(total_length, ()) == tokens
        ends = core.cast(core.reshape(last_positions, (batch, 1)), "int64") + 1
        starts = core.where(is_prompt, 0, ends - tokens)
    if do_rotary:
        if cos is None or sin is None:
            raise ArgumentError("do_rotary needs the inputs cos_cache and sin_cache")
        at = starts + core.arange(tokens)
        if positions is not None:
            at = core.where(is_prompt, positions[:1, :1] + core.arange(tokens), positions)
        q, k = (_rotated(x, at, cos, sin, rotary_interleaved) for x in (q, k))
    if past_key is not None and past_value is not None:
        length = dims.maximum(core.as_size(total_length), past_key.shape[2])
        k, v = _cached(past_key, k, starts, length), _cached(past_value, v, starts, length)
    present, keys = (k, v), k.shape[2]
    ahead = nn.key_distances(tokens, keys, core.expand_dims(starts, (2, 3)))
    masks = [ahead <= 0]
    if local_window_size >= 0:
        masks.append(-ahead < local_window_size)
    if bias is not None:
        masks.append(core.pad(bias, [(0, 0)] * 3 + [(0, keys - bias.shape[3])]))
    if sink is not None or smooth_softmax == 1:
        k, v, masks = _with_sink(k, v, masks, core.zeros(1, q.dtype) if sink is None else sink)
    y = nn.attention(q, k, v, masks, scale=scale or None, softcap=softcap).y
    return nn.merge_heads(y), *present
