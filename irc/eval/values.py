"""The values that exist only while a program is evaluated, and the truth of any value."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

from irc import core, dims, limits
from irc.core import Tensor
from irc.core.control import truth
from irc.core.primitive import with_weakness
from irc.core.primitives.convert import Convertible
from irc.dims import Dim
from irc.errors import ArgumentError, LimitError, UndecidedError

_CONTAINERS = frozenset([tuple, list, dict])


class Hole:
    """What a variable holds before it has a value."""


UNBOUND = Hole()  # absorbs whatever it is merged with
UNSET = Hole()  # gives way to whatever it is merged with


def used_too_early() -> NoReturn:
    raise ArgumentError(
        "a variable is used that not every path has set; give it a value before the branch or loop"
    )


@dataclass(slots=True, eq=False)
class Partial:
    function: Any
    args: tuple[Any, ...]

    def __call__(self, *args: Any) -> Any:
        return self.function(*self.args, *args)


@dataclass(slots=True, eq=False)
class Choice:
    """One of two functions, picked by a symbolic test."""

    test: Tensor
    if_true: Any
    if_false: Any


@dataclass(slots=True, eq=False)
class View:
    """A sequence whose length only run time knows, such as `range(n)`."""

    length: Any
    item: Callable[[Any], Any]

    def __iter__(self) -> Iterator[Any]:
        raise UndecidedError(
            "the length of this sequence is not known until run time; walk it with a `for` loop"
        )


def is_symbolic(value: Any) -> bool:
    return type(value) is Dim or (type(value) is Tensor and value.value is None)


def as_scalar(value: Any, dtype: str) -> Tensor:
    """A one-element tensor as a stand-in for a Python number."""
    return with_weakness(core.cast(core.reshape(value, ()), dtype), True)


def decide(value: Any) -> Any:
    """The truth of a value: a bool, or a symbolic 0-d tensor."""
    if type(value) is bool:
        return value
    if type(value) is Hole:
        used_too_early()
    if type(value) is View:
        return decide(value.length)
    if type(value) is Dim and (is_zero := dims.equal(value, 0)) is not None:
        return not is_zero
    if isinstance(value, Tensor | Dim | Convertible):
        test = truth(value)
        return test if test.value is None else bool(test.value)
    return bool(value)


def check_length(length: Any) -> None:
    if length > limits.SEQUENCE_ITEMS:
        raise LimitError(f"a sequence or number is longer than {limits.SEQUENCE_ITEMS:,} items")


def bounded(value: Any) -> Any:
    """The value, unless it is too large to walk: sixty pairs, each of the last, take no room."""
    if isinstance(value, tuple | list | dict):
        check_length(_leaf_count(value, {}))
    return value


def _leaf_count(container: Any, known: dict[int, int]) -> int:
    items = container.values() if isinstance(container, dict) else container
    if _CONTAINERS.isdisjoint(map(type, items)):
        return len(items) or 1
    if id(container) not in known:
        counts = (_leaf_count(x, known) if type(x) in _CONTAINERS else 1 for x in items)
        known[id(container)] = sum(counts)
    return known[id(container)]


def items_of(value: Any) -> tuple[Any, ...]:
    if isinstance(value, range | Tensor):
        check_length(len(value))
    return tuple(value)
