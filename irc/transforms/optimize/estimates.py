"""Guesses at sizes that only run time knows. They choose among forms, and never change a result."""

import math

from irc import dims
from irc.core.tensor import Typed, source_of
from irc.dims import Dim, Shape, Size, Symbol

_BATCH = 8  # for the first axis of an array
_LENGTH = 128  # for any other


def _guess(symbol: Symbol) -> int:
    first = source_of(symbol).shape[0]
    return _BATCH if isinstance(first, Dim) and first.symbol is symbol else _LENGTH


def estimate(size: Size) -> int:
    if not isinstance(size, Dim):
        return size
    guesses = {symbol: _guess(symbol) for symbol in size.symbols()}
    return int(dims.substitute(size, guesses, guessed=True))


def elements(shape: Shape) -> int:
    return math.prod(map(estimate, shape))


def byte_size(x: Typed) -> int:
    return elements(x.shape) * x.dtype.itemsize
