"""Fake quantization: rounding to the levels of a narrow integer type, while staying in floats.

The levels are 0 to 2^num_bits - 1, from 1 with `narrow_range`. The range [min, max] is shifted so
that zero is a level; `symmetric` first widens it to equal sides. The gradient is by convention
dout inside that range, ends included, and zero outside it and for min and max.
"""

from typing import Any, NamedTuple

from irc import core
from irc.core import Array
from irc.errors import ArgumentError, UnsupportedError
from irc.nn.checks import checked, shaped, single
from irc.ops.attributes import integer, non_negative, within
from irc.ops.base import operator

_BITS = within(1, 16, integer)
_WITH_DELAY: dict[str, Any] = {"num_bits": _BITS, "quant_delay": non_negative}


class _Levels(NamedTuple):
    x: Array
    low: Array
    high: Array
    step: Array

    def rounded(self) -> Array:
        offset = core.clip(core.widen(self.x), self.low, self.high) - self.low
        level = core.floor(offset / core.where(self.step == 0, 1, self.step) + 0.5)
        return core.cast(level * self.step + self.low, self.x.dtype)

    def passed(self, dout: Array) -> Array:
        inside = (self.x >= self.low) & (self.x <= self.high)
        return core.where(inside, shaped(dout, self.x.shape, "dout"), 0)


def _levels(
    x: Array,
    low: Array,
    high: Array,
    axis: int | None,
    bits: int,
    narrow: bool,
    symmetric: bool = False,
) -> _Levels:
    """The levels of the whole of x, or of each channel along an axis."""
    x = checked(x, "x", kinds="f")

    def bound(value: Array, name: str) -> Array:
        value = core.cast(value, core.widen(x).dtype)
        if axis is None:
            return single(value, name)
        channels = core.normalize_axis(axis if x.ndim > 1 else 0, x.ndim)
        value = shaped(value, (x.shape[channels],), name)
        return core.expand_dims(value, range(1, x.ndim - channels))

    low, high = bound(low, "min"), bound(high, "max")
    if low.value is not None and high.value is not None and (low.value > high.value).any():
        raise ArgumentError("min may not be greater than max")
    if symmetric:
        high = core.maximum(high, -low)
        low = -high
    steps = 2**bits - 1 - narrow
    if not steps:
        raise ArgumentError("a narrow range needs 2 bits or more")
    step = (high - low) / steps
    below_zero = core.clip(-low / core.where(high == low, 1, high - low) * steps, 0, steps)
    below_zero = core.floor(below_zero + 0.5)
    return _Levels(x, -below_zero * step, (steps - below_zero) * step, step)


def _refuse_delay(quant_delay: int) -> None:
    if quant_delay:
        raise UnsupportedError(
            "quant_delay needs a count of steps, which a pure function does not have: leave it "
            "at 0, and choose between x and the quantized x by your own step counter"
        )


@operator("FakeQuantPerLayer", ema_decay=within(0, 1), **_WITH_DELAY)
def fake_quant_per_layer(
    x: Array,
    min: Array,
    max: Array,
    *,
    num_bits: int = 8,
    ema: bool = False,
    ema_decay: float = 0.999,
    quant_delay: int = 0,
    symmetric: bool = False,
    narrow_range: bool = False,
    training: bool = True,
) -> Array:
    """x rounded to the levels of one range. `ema` concerns whoever updates min and max."""
    _refuse_delay(quant_delay * training)
    return _levels(x, min, max, None, num_bits, narrow_range, symmetric).rounded()


@operator("FakeQuantPerLayerGrad", **_WITH_DELAY)
def fake_quant_per_layer_grad(
    dout: Array,
    x: Array,
    min: Array,
    max: Array,
    *,
    num_bits: int = 8,
    quant_delay: int = 0,
    symmetric: bool = False,
    narrow_range: bool = False,
) -> Array:
    """The gradient of FakeQuantPerLayer for x."""
    _refuse_delay(quant_delay)
    return _levels(x, min, max, None, num_bits, narrow_range, symmetric).passed(dout)


@operator("FakeQuantPerChannel", ema_decay=within(0, 1), **_WITH_DELAY)
def fake_quant_per_channel(
    x: Array,
    min: Array,
    max: Array,
    *,
    num_bits: int = 8,
    ema: bool = False,
    ema_decay: float = 0.999,
    quant_delay: int = 0,
    symmetric: bool = False,
    narrow_range: bool = False,
    training: bool = True,
    channel_axis: int = 1,
) -> Array:
    """FakeQuantPerLayer with a range for each channel. A vector's channels are its elements."""
    _refuse_delay(quant_delay * training)
    return _levels(x, min, max, channel_axis, num_bits, narrow_range, symmetric).rounded()


@operator("FakeQuantPerChannelGrad", **_WITH_DELAY)
def fake_quant_per_channel_grad(
    dout: Array,
    x: Array,
    min: Array,
    max: Array,
    *,
    num_bits: int = 8,
    quant_delay: int = 0,
    symmetric: bool = False,
    narrow_range: bool = False,
    channel_axis: int = 1,
) -> Array:
    """The gradient of FakeQuantPerChannel for x."""
    _refuse_delay(quant_delay)
    return _levels(x, min, max, channel_axis, num_bits, narrow_range, symmetric).passed(dout)


@operator("FakeQuantWithMinMaxVars", num_bits=_BITS)
def fake_quant_with_vars(
    x: Array, min: Array, max: Array, *, num_bits: int = 8, narrow_range: bool = False
) -> Array:
    """x rounded to the levels of one range."""
    return _levels(x, min, max, None, num_bits, narrow_range).rounded()


@operator("FakeQuantWithMinMaxVarsGradient", num_bits=_BITS)
def fake_quant_with_vars_gradient(
    dout: Array, x: Array, min: Array, max: Array, *, num_bits: int = 8, narrow_range: bool = False
) -> tuple[Array, ...]:
    """The gradients of FakeQuantWithMinMaxVars for x, min and max."""
    dx = _levels(x, min, max, None, num_bits, narrow_range).passed(dout)
    return dx, core.zeros_like(core.asarray(min)), core.zeros_like(core.asarray(max))


@operator("FakeQuantWithMinMaxVarsPerChannel", num_bits=_BITS)
def fake_quant_with_vars_per_channel(
    x: Array, min: Array, max: Array, *, num_bits: int = 8, narrow_range: bool = False
) -> Array:
    """x rounded to the levels of one range for each index of its last axis."""
    return _levels(x, min, max, -1, num_bits, narrow_range).rounded()


@operator("FakeQuantWithMinMaxVarsPerChannelGradient", num_bits=_BITS)
def fake_quant_with_vars_per_channel_gradient(
    dout: Array, x: Array, min: Array, max: Array, *, num_bits: int = 8, narrow_range: bool = False
) -> tuple[Array, ...]:
    """The gradients of FakeQuantWithMinMaxVarsPerChannel for x, min and max."""
    dx = _levels(x, min, max, -1, num_bits, narrow_range).passed(dout)
    return dx, core.zeros_like(core.asarray(min)), core.zeros_like(core.asarray(max))
