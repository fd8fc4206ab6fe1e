"""Guesses at sizes that only run time knows. They choose among forms, and never change a result."""

import math
import operator
from collections.abc import Callable

from irc import dims
from irc.core.tensor import Typed, source_of
from irc.dims import Atom, Dim, Shape, Size, Symbol

_BATCH = 8  # for the first axis of an array
_LENGTH = 128  # for any other


def _guess(symbol: Symbol) -> int:
    first = source_of(symbol).shape[0]
    return _BATCH if isinstance(first, Dim) and first.symbol is symbol else _LENGTH


_COMBINED: dict[str, Callable[..., int]] = {
    "floordiv": lambda a, b: a // (b or 1),
    "mod": lambda a, b: a % (b or 1),
    "min": min,
    "max": max,
    "broadcast": max,  # two guesses need not agree
    "product": operator.mul,
}


def estimate(size: Size) -> int:
    if not isinstance(size, Dim):
        return size
    guesses: dict[Atom, int] = {symbol: _guess(symbol) for symbol in size.symbols()}

    def total(size: Size) -> int:
        terms = dims.terms_of(size).items()
        return sum(c * math.prod(map(guesses.__getitem__, atoms)) for atoms, c in terms)

    for formula in size.formulas():
        guesses[formula] = _COMBINED[formula.kind](*map(total, formula.args))
    return max(total(size), 1)


def elements(shape: Shape) -> int:
    return math.prod(map(estimate, shape) if Dim in map(type, shape) else shape)


def byte_size(x: Typed) -> int:
    return elements(x.shape) * x.dtype.itemsize
