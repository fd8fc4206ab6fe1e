"""Lining up vectors with the channel axis of an array."""

from irc import core
from irc.core import Tensor
from irc.nn.checks import shaped


def per_channel(vector: Tensor, x: Tensor, axis: int = 1, name: str = "the vector") -> Tensor:
    """One value for each channel, shaped to broadcast against x."""
    channels = x.shape[axis]
    return core.reshape(shaped(vector, [channels], name), (channels,) + (1,) * (x.ndim - axis - 1))


def other_axes(x: Tensor, axis: int) -> tuple[int, ...]:
    return core.replace_at(range(x.ndim), axis)
