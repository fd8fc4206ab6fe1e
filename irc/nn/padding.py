"""Padding that copies an array's own elements, to any width."""

from irc import core, dims
from irc.core import Tensor
from irc.dims import Size

COPYING = ("edge", "wrap", "reflect", "symmetric")


def _sources(at: Tensor, size: Size, mode: str) -> Tensor:
    """For each position outside an axis or on it, the position that it copies."""
    if mode == "edge":
        return core.minimum(core.maximum(at, 0), size - 1)
    if mode == "wrap":
        return at % size
    repeated = 1 if mode == "symmetric" else 0
    period = dims.maximum(2 * (size - 1 + repeated), 1)
    return core.minimum(at % period, period - repeated - at % period)


def copying_along(x: Tensor, axis: int, before: Size, after: Size, mode: str) -> Tensor:
    """In one of the `COPYING` modes, which have NumPy's names."""
    if dims.same(before + after, 0):
        return x
    size = x.shape[axis]
    return core.take(x, _sources(core.arange(before + size + after) - before, size, mode), axis)
