"""Dropout. Each call draws a new mask, and so does each run of a compiled or lowered graph.

With `step`, an integer input such as the training step, a graph's masks depend on that alone.
"""

import math
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.core.primitives import fused
from irc.errors import ArgumentError
from irc.nn.checks import as_float, checked, shaped
from irc.nn.precision import on_floats, on_reals
from irc.nn.random import Seed, uniform
from irc.ops.attributes import number, within
from irc.ops.base import operator

_BIT_VALUES = [1 << bit for bit in range(8)]
_BLOCK_BITS = 128


def _keep_prob(value: Any) -> float:
    if not 0 < number(value) <= 1:
        raise ValueError("must be greater than 0 and at most 1")
    return float(value)


def _one_probability(keep_prob: Array) -> Array:
    keep_prob = core.reshape(keep_prob, ())
    if keep_prob.value is not None and not 0 <= keep_prob.value <= 1:
        raise ArgumentError(f"keep_prob must be from 0 to 1, got {keep_prob.value}")
    return keep_prob


@operator("Dropout", keep_prob=_keep_prob)
def dropout(
    x: Array,
    step: Array | None = None,
    *,
    keep_prob: float = 0.5,
    Seed0: Seed = 0,
    Seed1: Seed = 0,
    stream: int,
) -> tuple[Array, Array]:
    """Zero each element with probability 1 - keep_prob and divide the others by keep_prob.

    Gives the result and a 0/1 mask of x's type.
    """
    x = as_float(x)
    if keep_prob == 1:
        return x, core.ones_like(x)
    mask = core.cast(uniform(x.shape, (Seed0, Seed1), stream, step) < keep_prob, x.dtype)
    return dropout_grad(x, mask, keep_prob=keep_prob), mask


@operator("DropoutGrad", keep_prob=_keep_prob)
@on_floats
def dropout_grad(dy: Array, mask: Array, *, keep_prob: float = 0.5) -> Array:
    """dy / keep_prob where the 0/1 mask is set, else 0."""
    return fused.relu_grad(dy / keep_prob, shaped(mask, dy.shape, "the mask"))


def _channel_dropout(name: str, rank: int) -> None:
    @operator(name, keep_prob=within(0, 1))
    @on_reals
    def drop_channels(
        x: Array, step: Array | None = None, *, keep_prob: float = 0.5, seed: Seed = 0, stream: int
    ) -> tuple[Array, Array]:
        """Dropout of a sample's whole channels. Gives the result and a bool mask of x's shape."""
        channels = checked(x, "x", rank=rank).shape[:2] + (1,) * (rank - 2)
        kept = uniform(channels, seed, stream, step) < keep_prob
        return core.where(kept, x / (keep_prob or 1), 0), core.broadcast_to(kept, x.shape)


_channel_dropout("Dropout2D", 4)
_channel_dropout("Dropout3D", 5)


@operator("DropoutGenMask")
def dropout_gen_mask(
    shape: Any,
    keep_prob: Array,
    step: Array | None = None,
    *,
    Seed0: Seed = 0,
    Seed1: Seed = 0,
    stream: int,
) -> Array:
    """A uint8 vector with a bit for each element of `shape`, set with probability keep_prob.

    The lowest bit of a byte comes first, and the length is rounded up to 128 bits.
    """
    blocks = (math.prod(core.as_shape(shape)) + _BLOCK_BITS - 1) // _BLOCK_BITS
    draws = uniform((blocks * (_BLOCK_BITS // 8), 8), (Seed0, Seed1), stream, step)
    bits = core.where(draws < _one_probability(keep_prob), _BIT_VALUES, 0)
    return core.cast(core.reduce_sum(bits, 1), "uint8")


@operator("DropoutDoMask")
@on_floats
def dropout_do_mask(x: Array, mask: Array, keep_prob: Array) -> Array:
    """x / keep_prob where its bit in a mask from DropoutGenMask is set, else 0."""
    mask, size = checked(mask, "the mask", rank=1), math.prod(x.shape)
    if mask.dtype != "uint8" or dims.less(8 * mask.shape[0], size):
        raise ArgumentError(f"the mask must hold {size} bits as uint8, got {mask.describe()}")
    bits = core.bitwise_and(core.expand_dims(mask, 1), core.cast(_BIT_VALUES, "uint8"))
    kept = core.reshape(core.slice_axis(core.reshape(bits, 8 * mask.shape[0]), 0, 0, size), x.shape)
    keep_prob = _one_probability(keep_prob)
    return core.where(kept, x, 0) / core.where(keep_prob == 0, 1, keep_prob)
