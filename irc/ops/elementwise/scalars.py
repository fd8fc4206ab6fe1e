"""Operators on Python scalars, and those that only pass values along."""

import operator as python
from collections.abc import Callable, Sequence
from typing import Any

from irc import core
from irc.core import Array
from irc.core.control import truth
from irc.errors import ArgumentError
from irc.ops.base import operator
from irc.support import tree


def _on_scalars(name: str, function: Callable[[Any, Any], Any]) -> None:
    @operator(name)
    def apply(x: Any, y: Any) -> Any:
        if not all(core.is_numeric(value) and not core.rank(value) for value in (x, y)):
            raise ArgumentError("the inputs must be scalars")
        try:
            return function(x, y)
        except (ZeroDivisionError, TypeError) as error:
            raise ArgumentError(str(error)) from error


for _name, _function in {
    "ScalarAdd": python.add,
    "ScalarSub": python.sub,
    "ScalarMul": python.mul,
    "ScalarDiv": python.truediv,
    "ScalarFloordiv": python.floordiv,
    "ScalarMod": python.mod,
    "scalar_eq": python.eq,
    "scalar_lt": python.lt,
    "scalar_le": python.le,
    "scalar_gt": python.gt,
    "scalar_ge": python.ge,
    "bit_and": core.bitwise_and,
    "bit_or": core.bitwise_or,
}.items():
    _on_scalars(_name, _function)


@operator("ScalarBool")
def scalar_bool(x: Any) -> Array:
    return truth(x)


@operator("Identity")
def identity(x: Any) -> Any:
    return x


@operator("Depend")
def depend(value: Any, after: Any) -> Any:
    """The first input. Operators have no effects, so the second orders nothing."""
    return value


@operator("Load")
def load(parameter: Any, token: Any) -> Any:
    return parameter


@operator("TupleGetItem")
def tuple_getitem(items: Sequence[Any], index: int) -> Any:
    position = core.as_int(index, "the index")
    if not isinstance(items, tuple | list) or not -len(items) <= position < len(items):
        raise ArgumentError(f"the input is no tuple with an item {position}")
    return items[position]


@operator("Switch")
def switch(condition: Any, if_true: Any, if_false: Any) -> Any:
    """One of two values of the same structure."""
    test = truth(condition)
    if test.value is not None:
        return if_true if test.value else if_false
    first, structure = tree.flatten(if_true)
    second = tree.flatten_as(structure, if_false, "the second branch")
    return tree.unflatten(structure, core.cond(test, lambda: first, lambda: second))
