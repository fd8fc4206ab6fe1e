"""Bessel functions of the orders 0 and 1."""

from irc.core import Tensor
from irc.nn.special import bessel
from irc.ops.base import operator


def _define(kind: str, order: int) -> None:
    @operator(f"Bessel{kind[0].upper()}{order}{kind[1:]}")
    def function(x: Tensor) -> Tensor:
        """A Bessel function. A final e scales I by exp(-|x|), and K by exp(x)."""
        return bessel(x, kind, order)


for _kind in ("j", "y", "i", "ie", "k", "ke"):
    _define(_kind, 0)
    _define(_kind, 1)
