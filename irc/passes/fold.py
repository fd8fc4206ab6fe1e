"""Constant folding, on Python scalars, strings and tuples of them.

What fails is left to fail when it runs, in its own branch. Powers of floats and `math` functions
are left too: their last bit depends on the machine, and a file's bytes must not.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from irc.ir.nodes import Const, Node

_LONGEST = 256  # items or characters in a folded constant


def _multiply(a: Any, b: Any) -> Any:
    for items, times in ((a, b), (b, a)):
        if isinstance(items, str | tuple) and len(items) * times > _LONGEST:
            raise OverflowError
    return a * b


def _power(base: Any, exponent: Any) -> Any:
    if type(base) is not int or type(exponent) is not int or not 0 <= exponent < 64:
        raise OverflowError
    return base**exponent


def _identical(a: Any, b: Any) -> bool:
    if a is not None and b is not None:
        raise TypeError  # only None has an identity that survives a file
    return a is b


_FOLDS: dict[str, Callable[..., Any]] = {
    "MakeTuple": lambda *items: items,
    "add": operator.add,
    "sub": operator.sub,
    "mul": _multiply,
    "div": operator.truediv,
    "floordiv": operator.floordiv,
    "mod": lambda a, b: divmod(a, b)[1],  # unlike %, it formats no string
    "pow": _power,
    "negative": operator.neg,
    "positive": operator.pos,
    "logical_not": operator.not_,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "in": lambda item, items: item in items,
    "not_in": lambda item, items: item not in items,
    "is_": _identical,
    "is_not": lambda a, b: not _identical(a, b),
    "len": len,
    "abs": abs,
    "min": min,
    "max": max,
    "getitem": operator.getitem,
}


def _room_left(value: Any, room: int) -> int:
    """What remains of `room` after the value, or a negative number if it is not to be folded."""
    kind = type(value)
    if kind is tuple:
        for item in value:
            if (room := _room_left(item, room - 1)) < 0:
                break
        return room
    if kind is str:
        return room - len(value)
    if kind is int:
        return room if -(2**63) <= value < 2**63 else -1
    # A NaN's sign depends on the machine, and `in` compares NaNs by identity.
    return room if value is None or kind is bool or (kind is float and value == value) else -1


def is_plain(node: Node) -> bool:
    return type(node) is Const and _room_left(node.value, _LONGEST) >= 0


def fold(name: str, args: Sequence[Node]) -> Const | None:
    if name not in _FOLDS or not all(map(is_plain, args)):
        return None
    try:
        result = Const(_FOLDS[name](*(arg.value for arg in args if isinstance(arg, Const))))
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return None
    return result if is_plain(result) else None
