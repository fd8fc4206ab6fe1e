"""Fake quantization: rounding to the levels of a narrow integer type, while staying in floats.

The levels are 0 to 2^num_bits - 1, from 1 with `narrow_range`. The range [min, max] is shifted so
that zero is a level; `symmetric` first widens it to equal sides. The gradient is by convention
dout inside that range, ends included, and zero outside it and for min and max.
"""

from typing import Any

from irc import core
from irc.core import Tensor
from irc.errors import ArgumentError, UnsupportedError
from irc.nn import quantization as nn
from irc.nn.checks import checked, refuse_if_known, shaped, single
from irc.ops.attributes import integer, non_negative, within
from irc.ops.base import operator

_BITS = within(1, 16, integer)
_WITH_DELAY: dict[str, Any] = {"num_bits": _BITS, "quant_delay": non_negative}


def _passed(dout: Tensor, x: Tensor, grid: nn.Grid) -> Tensor:
    inside = core.greater_equal(x, grid.low) & core.less_equal(x, grid.high)
    return core.where(inside, shaped(dout, core.shape(x), "dout"), 0)


def _grid(
    x: Tensor,
    low: Tensor,
    high: Tensor,
    axis: int | None,
    bits: int,
    narrow: bool,
    symmetric: bool = False,
) -> nn.Grid:
    """The levels of the whole of x, or of each channel along an axis."""
    x = checked(x, "x", kinds="f")

    def bound(value: Tensor, name: str) -> Tensor:
        value = core.cast(value, core.widen(x).dtype)
        if axis is None:
            return single(value, name)
        channels = core.normalize_axis(axis if x.ndim > 1 else 0, x.ndim)
        value = shaped(value, (x.shape[channels],), name)
        return core.expand_dims(value, range(1, x.ndim - channels))

    low, high = bound(low, "min"), bound(high, "max")
    refuse_if_known(low > high, "min may not be greater than max")
    if symmetric:
        high = core.maximum(high, -low)
        low = -high
    steps = 2**bits - (2 if narrow else 1)
    if not steps:
        raise ArgumentError("a narrow range needs 2 bits or more")
    return nn.grid_through_zero(low, high, steps)


def refuse_delay(quant_delay: int) -> None:
    if quant_delay:
        raise UnsupportedError(
            "quant_delay needs a count of steps, which a pure function does not have: leave it "
            "at 0, and choose between x and the quantized x by your own step counter"
        )


@operator("FakeQuantPerLayer", ema_decay=within(0, 1), **_WITH_DELAY)
def fake_quant_per_layer(
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    num_bits: int = 8,
    ema: bool = False,
    ema_decay: float = 0.999,
    quant_delay: int = 0,
    symmetric: bool = False,
    narrow_range: bool = False,
    training: bool = True,
) -> Tensor:
    """x rounded to the levels of one range. `ema` concerns whoever updates min and max."""
    refuse_delay(quant_delay if training else 0)
    return nn.fake_quantize(x, _grid(x, min, max, None, num_bits, narrow_range, symmetric))


@operator("FakeQuantPerLayerGrad", **_WITH_DELAY)
def fake_quant_per_layer_grad(
    dout: Tensor,
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    num_bits: int = 8,
    quant_delay: int = 0,
    symmetric: bool = False,
    narrow_range: bool = False,
) -> Tensor:
    """The gradient of FakeQuantPerLayer for x."""
    refuse_delay(quant_delay)
    return _passed(dout, x, _grid(x, min, max, None, num_bits, narrow_range, symmetric))


@operator("FakeQuantPerChannel", ema_decay=within(0, 1), **_WITH_DELAY)
def fake_quant_per_channel(
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    num_bits: int = 8,
    ema: bool = False,
    ema_decay: float = 0.999,
    quant_delay: int = 0,
    symmetric: bool = False,
    narrow_range: bool = False,
    training: bool = True,
    channel_axis: int = 1,
) -> Tensor:
    """FakeQuantPerLayer with a range for each channel. A vector's channels are its elements."""
    refuse_delay(quant_delay if training else 0)
    return nn.fake_quantize(x, _grid(x, min, max, channel_axis, num_bits, narrow_range, symmetric))


@operator("FakeQuantPerChannelGrad", **_WITH_DELAY)
def fake_quant_per_channel_grad(
    dout: Tensor,
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    num_bits: int = 8,
    quant_delay: int = 0,
    symmetric: bool = False,
    narrow_range: bool = False,
    channel_axis: int = 1,
) -> Tensor:
    """The gradient of FakeQuantPerChannel for x."""
    refuse_delay(quant_delay)
    return _passed(dout, x, _grid(x, min, max, channel_axis, num_bits, narrow_range, symmetric))


@operator("FakeQuantWithMinMaxVars", num_bits=_BITS)
def fake_quant_with_vars(
    x: Tensor, min: Tensor, max: Tensor, *, num_bits: int = 8, narrow_range: bool = False
) -> Tensor:
    """x rounded to the levels of one range."""
    return nn.fake_quantize(x, _grid(x, min, max, None, num_bits, narrow_range))


@operator("FakeQuantWithMinMaxVarsGradient", num_bits=_BITS)
def fake_quant_with_vars_gradient(
    dout: Tensor,
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> tuple[Tensor, ...]:
    """The gradients of FakeQuantWithMinMaxVars for x, min and max."""
    dx = _passed(dout, x, _grid(x, min, max, None, num_bits, narrow_range))
    return dx, core.zeros_like(core.asarray(min)), core.zeros_like(core.asarray(max))


@operator("FakeQuantWithMinMaxVarsPerChannel", num_bits=_BITS)
def fake_quant_with_vars_per_channel(
    x: Tensor, min: Tensor, max: Tensor, *, num_bits: int = 8, narrow_range: bool = False
) -> Tensor:
    """x rounded to the levels of one range for each index of its last axis."""
    return nn.fake_quantize(x, _grid(x, min, max, -1, num_bits, narrow_range))


@operator("FakeQuantWithMinMaxVarsPerChannelGradient", num_bits=_BITS)
def fake_quant_with_vars_per_channel_gradient(
    dout: Tensor,
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> tuple[Tensor, ...]:
    """The gradients of FakeQuantWithMinMaxVarsPerChannel for x, min and max."""
    dx = _passed(dout, x, _grid(x, min, max, -1, num_bits, narrow_range))
    return dx, core.zeros_like(core.asarray(min)), core.zeros_like(core.asarray(max))
