"""Fake quantization with ranges that are learned or tracked, as MindSpore's Ascend kernels do it.

Their gradients are conventions: rounding counts as the identity.
"""

from irc import core
from irc.core import Tensor
from irc.nn.axes import other_axes, per_channel
from irc.nn.checks import checked, shaped, single
from irc.nn.precision import on_floats
from irc.ops.attributes import integer, non_negative, within
from irc.ops.base import operator
from irc.ops.training.quantization import refuse_delay

_BITS = within(2, 16, integer)
_LEAST_STEP = 2.0**-23  # an empty range would divide by zero


def _channel_axis(x: Tensor, channel_axis: int) -> int:
    return core.normalize_axis(channel_axis if x.ndim > 1 else 0, x.ndim)


def _tracked(
    x: Tensor, low: Tensor, high: Tensor, axes: tuple[int, ...], decay: float | None
) -> tuple[Tensor, Tensor]:
    found = []
    for old, new in ((low, core.reduce_min(x, axes)), (high, core.reduce_max(x, axes))):
        new = core.reshape(new, core.shape(old))
        found.append(new if decay is None else decay * old + (1 - decay) * new)
    return core.stop_gradient((core.minimum(found[0], 0), core.maximum(found[1], 0)))


@operator("MinMaxUpdatePerLayer", ema_decay=within(0, 1))
@on_floats
def min_max_update_per_layer(
    x: Tensor, min: Tensor, max: Tensor, *, ema: bool = False, ema_decay: float = 0.999
) -> tuple[Tensor, Tensor]:
    """The range of x, widened to hold 0. `ema` first mixes in that share of the old range."""
    single(min, "min")
    single(max, "max")
    return _tracked(x, min, max, tuple(range(x.ndim)), ema_decay if ema else None)


@operator("MinMaxUpdatePerChannel", ema_decay=within(0, 1))
@on_floats
def min_max_update_per_channel(
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    ema: bool = False,
    ema_decay: float = 0.999,
    channel_axis: int = 1,
) -> tuple[Tensor, Tensor]:
    """MinMaxUpdatePerLayer for each channel."""
    axis = _channel_axis(x, channel_axis)
    low, high = shaped(min, [x.shape[axis]], "min"), shaped(max, [x.shape[axis]], "max")
    return _tracked(x, low, high, other_axes(x, axis), ema_decay if ema else None)


def _learned(
    x: Tensor, scale: Tensor, quant_max: Tensor, neg_trunc: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """x / scale, its level from -1 to 1, and whether it needed no clipping."""
    ratio, steps, lowest = x / scale, single(quant_max, "quant_max"), 0 if neg_trunc else -1
    level = core.floor(core.clip(ratio, lowest, 1) * steps + 0.5) / steps
    return ratio, level, (ratio >= lowest) & (ratio <= 1)


def _learned_gradients(
    dout: Tensor, x: Tensor, scale: Tensor, quant_max: Tensor, neg_trunc: bool
) -> tuple[Tensor, Tensor]:
    ratio, level, inside = _learned(x, scale, quant_max, neg_trunc)
    by_scale = shaped(dout, x.shape, "dout") * core.where(inside, level - ratio, level)
    return core.where(inside, dout, 0), core.sum_to(by_scale, scale.shape)


@operator("FakeLearnedScaleQuantPerLayer", quant_delay=non_negative)
@on_floats
def fake_learned_scale_quant_per_layer(
    x: Tensor,
    alpha: Tensor,
    quant_max: Tensor,
    *,
    quant_delay: int = 0,
    neg_trunc: bool = False,
    training: bool = True,
) -> Tensor:
    """x limited to ±alpha, or from 0 with `neg_trunc`, in steps of alpha / quant_max."""
    refuse_delay(quant_delay if training else 0)
    scale = single(alpha, "alpha")
    return _learned(x, scale, quant_max, neg_trunc)[1] * scale


@operator("FakeLearnedScaleQuantPerLayerGrad", quant_delay=non_negative)
@on_floats
def fake_learned_scale_quant_per_layer_grad(
    dout: Tensor,
    x: Tensor,
    alpha: Tensor,
    quant_max: Tensor,
    *,
    quant_delay: int = 0,
    neg_trunc: bool = False,
) -> tuple[Tensor, Tensor]:
    """The gradients of FakeLearnedScaleQuantPerLayer for x and alpha."""
    refuse_delay(quant_delay)
    dx, d_scale = _learned_gradients(dout, x, single(alpha, "alpha"), quant_max, neg_trunc)
    return dx, core.reshape(d_scale, core.shape(alpha))


@operator("FakeLearnedScaleQuantPerChannel", quant_delay=non_negative)
@on_floats
def fake_learned_scale_quant_per_channel(
    x: Tensor,
    alpha: Tensor,
    quant_max: Tensor,
    *,
    quant_delay: int = 0,
    neg_trunc: bool = False,
    training: bool = True,
    channel_axis: int = 1,
) -> Tensor:
    """FakeLearnedScaleQuantPerLayer with an alpha for each channel."""
    refuse_delay(quant_delay if training else 0)
    scale = per_channel(alpha, x, _channel_axis(x, channel_axis), "alpha")
    return _learned(x, scale, quant_max, neg_trunc)[1] * scale


@operator("FakeLearnedScaleQuantPerChannelGrad", quant_delay=non_negative)
@on_floats
def fake_learned_scale_quant_per_channel_grad(
    dout: Tensor,
    x: Tensor,
    alpha: Tensor,
    quant_max: Tensor,
    *,
    quant_delay: int = 0,
    neg_trunc: bool = False,
    channel_axis: int = 1,
) -> tuple[Tensor, Tensor]:
    """The gradients of FakeLearnedScaleQuantPerChannel for x and alpha."""
    refuse_delay(quant_delay)
    scale = per_channel(alpha, x, _channel_axis(x, channel_axis), "alpha")
    dx, d_scale = _learned_gradients(dout, x, scale, quant_max, neg_trunc)
    return dx, core.reshape(d_scale, core.shape(alpha))


def _offset_grid(low: Tensor, high: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """The step and the lowest level of a range."""
    step = core.maximum((high - low) / steps, _LEAST_STEP)
    return step, core.round_even(low / step)


@operator("ActsULQ", num_bits=_BITS)
@on_floats
def acts_ulq(
    x: Tensor, clamp_min: Tensor, clamp_max: Tensor, *, fixed_min: bool = False, num_bits: int = 8
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """x rounded to a range that starts at 0 or below; with `fixed_min`, at 0.

    The further results are where x is not below the range, where it is not above it, and the
    rounding error as a share of the range.
    """
    low, steps = core.minimum(single(clamp_min, "clamp_min"), 0), 2**num_bits - 1
    low = core.zeros_like(low) if fixed_min else low
    step, lowest = _offset_grid(low, single(clamp_max, "clamp_max"), steps)
    not_below, not_above = x >= lowest * step, x <= (lowest + steps) * step
    exact = core.where(not_below & not_above, x, low) / step
    y = core.round_even(core.clip(x / step, lowest, lowest + steps)) * step
    return y, not_below, not_above, (core.round_even(exact) - exact) / steps


@operator("ActsULQInputGrad")
def acts_ulq_input_grad(dy: Tensor, not_below: Tensor, not_above: Tensor) -> Tensor:
    """The gradient of ActsULQ for x."""
    return core.where(core.cast(not_below, "bool") & core.cast(not_above, "bool"), dy, 0)


def _bound_gradient(dy: Tensor, is_inside: Tensor, error: Tensor) -> Tensor:
    slopes = core.where(shaped(is_inside, dy.shape, "the mask"), error, error + 1)
    return core.reduce_sum(dy * slopes, None, True)


@operator("ActULQClampMinGrad")
@on_floats
def act_ulq_clamp_min_grad(dy: Tensor, not_below: Tensor, error: Tensor) -> Tensor:
    """The gradient of ActsULQ for clamp_min."""
    return _bound_gradient(dy, not_below, -error)


@operator("ActULQClampMaxGrad")
@on_floats
def act_ulq_clamp_max_grad(dy: Tensor, not_above: Tensor, error: Tensor) -> Tensor:
    """The gradient of ActsULQ for clamp_max."""
    return _bound_gradient(dy, not_above, error)


@operator("WtsARQ", num_bits=_BITS)
@on_floats
def wts_arq(w: Tensor, w_min: Tensor, w_max: Tensor, *, num_bits: int, offset_flag: bool) -> Tensor:
    """w rounded to its range, widened to hold 0. Without `offset_flag` the levels are signed."""
    low = core.minimum(core.broadcast_to(checked(w_min, "w_min", kinds="f"), w.shape), 0)
    high = core.maximum(core.broadcast_to(checked(w_max, "w_max", kinds="f"), w.shape), 0)
    steps, half = 2**num_bits - 1, 2 ** (num_bits - 1)
    if offset_flag:
        step, lowest = _offset_grid(low, high, steps)
    else:
        step = core.maximum(core.maximum(-low / half, high / (half - 1)), _LEAST_STEP)
        lowest = core.asarray(-half)
    return core.round_even(core.clip(w / step, lowest, lowest + steps)) * step
