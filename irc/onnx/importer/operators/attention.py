"""Attention. A query that may see no key gives zeros, and so does its gradient."""

from irc import core, dims
from irc.core import Tensor
from irc.core.primitives.convert import CAST
from irc.dims import Size
from irc.errors import ArgumentError
from irc.nn import attention as nn
from irc.onnx.importer.registry import choose, onnx_op


def _guarded(condition: Tensor, y: Tensor) -> Tensor:
    """y, with finite numbers in the rows that the condition replaces, if y is a softmax."""
    maker = y.equation
    if maker is None:
        return y
    if maker.primitive is CAST:
        guarded = _guarded(condition, maker.inputs[0])
        return y if guarded is maker.inputs[0] else core.cast(guarded, y.dtype)
    if maker.primitive.name != "Softmax":
        return y
    axis = maker.params["axis"] - y.ndim
    picks_rows = condition.ndim < -axis or dims.same(condition.shape[axis], 1)
    if picks_rows or _finds_nan_in(condition, y):
        return nn.softmax_of_rows(maker.inputs[0], condition, axis)
    return y


def _finds_nan_in(condition: Tensor, y: Tensor) -> bool:
    if not condition.equation or condition.equation.primitive.name != "IsNan":
        return False
    (tested,) = condition.equation.inputs
    while tested is not y and tested.equation and tested.equation.primitive is CAST:
        (tested,) = tested.equation.inputs
    return tested is y


@onnx_op("Where")
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """PyTorch replaces the NaN softmax of a masked row, which leaves the NaN in the gradient."""
    x = _guarded(~condition, x) if x.equation else x
    return core.where(condition, x, _guarded(condition, y))


def _heads(x: Tensor, count: int | None) -> Tensor:
    """(batch, heads, time, features), from that or from (batch, time, heads * features)."""
    if x.ndim == 4:
        return x
    if not count:
        raise ArgumentError("inputs of rank 3 need q_num_heads and kv_num_heads")
    return nn.split_heads(x, count)


def _over_all_keys(mask: Tensor, keys: Size) -> list[Tensor]:
    """A mask that is too short hides the later keys."""
    length = mask.shape[-1]
    if dims.same(length, keys):
        return [mask]
    padded = core.pad(mask, [(0, 0)] * (mask.ndim - 1) + [(0, keys - length)])
    return [padded, core.arange(keys) < length]


@onnx_op("Attention")
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    lengths: Tensor | None = None,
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
) -> tuple[Tensor, ...]:
    q, k, v = _heads(query, q_num_heads), _heads(key, kv_num_heads), _heads(value, kv_num_heads)
    past: Tensor | Size = 0
    if (past_key is None) != (past_value is None):
        raise ArgumentError("past keys and past values must be given together")
    if past_key is not None:
        k, v = core.concat([past_key, k], 2), core.concat([past_value, v], 2)
        past = past_key.shape[2]
    queries, keys = q.shape[2], k.shape[2]
    masks = [] if mask is None else _over_all_keys(mask, keys)
    if lengths is not None:
        ends = core.expand_dims(lengths, (1, 2, 3))
        masks.append(core.arange(keys) < ends)
        past = ends - queries if past_key is None else past
    ahead = nn.key_distances(queries, keys, past)
    if is_causal:
        masks.append(ahead <= 0)
    if right_window_size >= 0:
        masks.append(ahead <= right_window_size)
    if left_window_size >= 0:
        masks.append(-ahead <= left_window_size)
    y, *stages = nn.attention(q, k, v, masks, scale=scale, softcap=softcap)
    stage = choose(dict(enumerate(stages)), qk_matmul_output_mode, "its mode")
    return nn.merge_heads(y) if query.ndim == 3 else y, k, v, core.cast(stage, q.dtype)
