"""The reverse sweep has moved to `irc.core.reverse`."""

from irc.core.reverse import cotangents as pullback
from irc.core.reverse import or_zeros

__all__ = ["or_zeros", "pullback"]
