"""Python's comparisons and logic, giving a symbolic bool where only run time can tell."""

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from irc import core
from irc.core import Tensor
from irc.dims import Dim
from irc.errors import UndecidedError
from irc.eval.values import decide, items_of
from irc.support import tree


def logical_not(value: Any) -> Any:
    known = decide(value)
    return not known if type(known) is bool else core.logical_not(known)


def _fold(values: Iterable[Any], decisive: bool, combine: Callable[[Any, Any], Any]) -> Any:
    unknown = []
    for value in map(decide, values):
        if value is decisive:
            return decisive
        if type(value) is not bool:
            unknown.append(value)
    return reduce(combine, unknown) if unknown else not decisive


def all_of(values: Iterable[Any]) -> Any:
    return _fold(values, False, core.logical_and)


def any_of(values: Iterable[Any]) -> Any:
    return _fold(values, True, core.logical_or)


def operands(a: Any, b: Any) -> tuple[Any, Any]:
    """As in NumPy, a sequence that meets an array is an array."""
    if core.is_array(a) and core.is_array(b):
        return core.asarray(a), core.asarray(b)
    if core.is_array(a):
        return core.asarray(a), core.asarray(b) if isinstance(b, tuple | list) else b
    if core.is_array(b):
        return core.asarray(a) if isinstance(a, tuple | list) else a, core.asarray(b)
    return a, b


def _leaves(compare: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    try:
        return compare(*operands(a, b))
    except UndecidedError:
        return compare(core.asarray(a), core.asarray(b))


def _are_sequences(a: Any, b: Any) -> bool:
    return any(isinstance(a, kind) and isinstance(b, kind) for kind in (tuple, list))


def equal(a: Any, b: Any) -> Any:
    if _are_sequences(a, b):
        return len(a) == len(b) and all_of(map(equal, a, b))
    return _leaves(operator.eq, a, b)


def not_equal(a: Any, b: Any) -> Any:
    return logical_not(equal(a, b)) if _are_sequences(a, b) else _leaves(operator.ne, a, b)


def ordering(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def ordered(a: Any, b: Any) -> Any:
        if not _are_sequences(a, b):
            return _leaves(compare, a, b)
        ways: list[Any] = []
        ties: list[Any] = []
        for x, y in zip(a, b, strict=False):
            tie = decide(equal(x, y))
            if tie is not True:
                ways.append(all_of([*ties, logical_not(tie), ordered(x, y)]))
                ties.append(tie)
            if tie is False:
                break
        return any_of([*ways, all_of([*ties, compare(len(a), len(b))])])

    return ordered


def contains(item: Any, container: Any) -> Any:
    if isinstance(container, Tensor):
        return decide(core.reduce_any(core.equal(container, item)))
    is_hashed_by_value = not any(isinstance(leaf, Tensor | Dim) for leaf in tree.leaves(item))
    if isinstance(container, str | dict | range) and is_hashed_by_value:
        return item in container
    return any_of(other is item or equal(item, other) for other in items_of(container))
