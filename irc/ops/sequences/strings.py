"""Operators on strings, which are always known when the graph is built."""

from collections.abc import Callable

from irc import core
from irc.errors import ArgumentError
from irc.ops.base import operator


def _text(value: str) -> str:
    if not isinstance(value, str):
        raise ArgumentError(f"expected a string, got {value!r:.60}")
    return value


def _define(name: str, function: Callable[[str, str], str | bool]) -> None:
    @operator(name)
    def apply(x: str, y: str) -> str | bool:
        """Python's operator on two strings."""
        return function(_text(x), _text(y))


_define("string_eq", lambda x, y: x == y)
_define("string_lt", lambda x, y: x < y)
_define("string_le", lambda x, y: x <= y)
_define("string_gt", lambda x, y: x > y)
_define("string_ge", lambda x, y: x >= y)
_define("string_in", lambda x, y: x in y)
_define("string_concat", lambda x, y: x + y)


@operator("string_not")
def string_not(x: str) -> bool:
    """Whether the string is empty."""
    return not _text(x)


@operator("string_mul")
def string_mul(x: str | int, y: str | int) -> str:
    """A string repeated. The count may be either input."""
    if isinstance(x, str):
        return x * core.as_int(y, "the count")
    return _text(y) * core.as_int(x, "the count")  # type: ignore[arg-type]


@operator("string_getitem")
def string_getitem(x: str, index: int) -> str:
    """x[index]."""
    position = core.as_int(index, "the index")
    if not -len(_text(x)) <= position < len(x):
        raise ArgumentError(f"a string of {len(x)} characters has no character {position}")
    return x[position]
