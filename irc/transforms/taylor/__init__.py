"""Taylor mode: carrying the derivatives along a curve, up to any order, through a typed graph."""

from irc.transforms.taylor.propagation import propagate

__all__ = ["propagate"]
