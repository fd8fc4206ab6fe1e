"""What the compiler asks of a library of definitions.

A rule holds a copy of each helper that it calls. A definition calls a library's functions by name
instead, and may use more of Python: records, and functions that keep their signatures as values.
"""

from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, Protocol

from irc.frontend.source import Source


@dataclass
class Call:
    """A live object, given as the call that makes it."""

    function: Any
    args: tuple[Any, ...] = ()
    keywords: dict[str, Any] = field(default_factory=dict)


@dataclass
class Body:
    """A function that is compiled in place, though the library has a name for it."""

    function: FunctionType


@dataclass
class Maker:
    """The function that makes a closure like this one from the values of its captured variables."""

    closure: FunctionType


class Library(Protocol):
    def resolve(self, value: Any) -> Any:
        """What stands for a live object in a definition: a `Builtin`, a `Call`, or any value."""

    def source(self, function: FunctionType) -> Source | None:
        """The function's file, if the library reads it in its own way."""
