"""The functions that `irc.ir.builtins` lists."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NoReturn

from irc import core, dims
from irc.core import Tensor
from irc.core.scope import Scope
from irc.errors import ArgumentError, RaisedError, UnsupportedError
from irc.eval import comparisons, integers, members, scalars, sequences
from irc.eval.branches import join
from irc.eval.comparisons import logical_not, operands, ordering
from irc.eval.values import UNBOUND, UNSET, Partial, check_length, decide, items_of
from irc.ir.nodes import Token
from irc.support import providers

_SEQUENCES = (tuple, list, str)


def _arithmetic(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: function(*operands(a, b))


def _sum(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    return integers.add(function, a, b) if integers.are_traced(a, b) else function(*operands(a, b))


def _add(a: Any, b: Any) -> Any:
    # MindSpore's ranges are tuples.
    a, b = (items_of(side) if type(side) is range else side for side in (a, b))
    if isinstance(a, _SEQUENCES) and isinstance(b, _SEQUENCES):
        check_length(len(a) + len(b))
    return _sum(operator.add, a, b)


def _multiply(a: Any, b: Any) -> Any:
    for items, count in ((a, b), (b, a)):
        if isinstance(items, _SEQUENCES) and not (isinstance(count, Tensor) and not count.weak):
            check_length(len(items) * operator.index(count))
            return items * operator.index(count)
    if type(a) is type(b) is int:
        check_length(a.bit_length() + b.bit_length())
    if integers.are_traced(a, b):
        return integers.checked(operator.mul, a, b)
    return operator.mul(*operands(a, b))


def _power(a: Any, b: Any) -> Any:
    if type(a) is type(b) is int and abs(a) > 1:
        check_length(a.bit_length() * b)
    if integers.are_traced(a, b):
        return integers.power(a, b)
    return operator.pow(*operands(a, b))


def _left_shift(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        check_length(b)
    return _multiply(a, _power(2, b)) if integers.are_traced(a, b) else a << b


def _remainder(a: Any, b: Any) -> Any:
    if isinstance(a, str):
        raise UnsupportedError("`%` does not format strings here; write an f-string")
    return operator.mod(*operands(a, b))


def _switch(condition: Any, if_true: Any, if_false: Any) -> Any:
    test = decide(condition)
    if type(test) is bool:
        return if_true if test else if_false
    return join(test, if_true, if_false, Scope())


def _is(a: Any, b: Any) -> Any:
    for flag, other in ((a, b), (b, a)):
        if type(flag) is bool and isinstance(other, Tensor) and scalars.TYPES["bool"].has(other):
            return decide(other == flag)
    return a is b


def _raise(kind: str, *parts: Any) -> NoReturn:
    message = "".join(str(scalars.text(part)) for part in parts)
    raise RaisedError(f"{kind}: {message}" if message else kind)


def _resolve(namespace: Any, symbol: Any) -> Any:
    if symbol.name == "hasattr":
        return members.has_member
    if (function := providers.foreign_function(symbol.name)) is None:
        raise UnsupportedError(f"the function {symbol.name!r} of {namespace.name!r} is not known")
    return function


def unpack_call(function: Any, *parts: Any) -> tuple[Any, list[Any], dict[str, Any]]:
    """The call to make. The interpreter knows this function, and makes it."""
    args: list[Any] = []
    keywords: dict[str, Any] = {}
    for part in parts:
        if not isinstance(part, dict):
            args += items_of(part)
        elif repeated := keywords.keys() & part.keys():
            raise ArgumentError(f"the keyword {min(repeated)!r} is given twice")
        else:
            keywords |= part
    return function, args, keywords


def while_loop(*_: Any) -> NoReturn:
    """Marks a loop for the interpreter, which alone can run one."""
    raise UnsupportedError("`while_loop` cannot be passed to another function")


BUILTINS: dict[str, Callable[..., Any]] = {
    "MakeTuple": lambda *items: items,
    "make_list": lambda *items: list(items),
    "make_dict": sequences.make_dict,
    "make_slice": slice,
    "make_range": sequences.make_range,
    "TupleGetItem": lambda items, index: sequences.getitem(items, index),
    "tuple_setitem": lambda items, k, value: tuple(sequences.setitem(list(items), k, value)),
    "Switch": _switch,
    "Partial": lambda function, *args: Partial(function, args),
    "Depend": lambda value, _: value,
    "Load": lambda weight, _: weight,
    "UpdateState": lambda *_: Token(),
    "getattr": members.get_member,
    "hasattr": members.has_member,
    "resolve": _resolve,
    "isinstance": scalars.is_instance,
    "is_": _is,
    "is_not": lambda a, b: logical_not(_is(a, b)),
    "raise": _raise,
    "negative": lambda x: -(core.asarray(x) if core.is_array(x) else x),
    "positive": operator.pos,
    "invert": operator.invert,
    "abs": abs,
    "logical_not": logical_not,
    "len": sequences.length,
    "sorted": lambda items: sorted(items_of(items)),
    "reversed": sequences.backwards,
    "any": lambda items: comparisons.any_of(items_of(items)),
    "all": lambda items: comparisons.all_of(items_of(items)),
    "typeof": lambda x: core.dtype_of(x) if core.is_numeric(x) else type(x).__name__,
    "add": _add,
    "sub": lambda a, b: _sum(operator.sub, a, b),
    "mul": _multiply,
    "div": _arithmetic(operator.truediv),
    "floordiv": _arithmetic(operator.floordiv),
    "mod": _remainder,
    "divmod": lambda a, b: (a // b, _remainder(a, b)),
    "pow": _power,
    "matmul": _arithmetic(operator.matmul),
    "bitwise_and": _arithmetic(operator.and_),
    "bitwise_or": _arithmetic(operator.or_),
    "bitwise_xor": _arithmetic(operator.xor),
    "left_shift": _left_shift,
    "right_shift": operator.rshift,
    "equal": comparisons.equal,
    "not_equal": comparisons.not_equal,
    "less": ordering(operator.lt),
    "less_equal": ordering(operator.le),
    "greater": ordering(operator.gt),
    "greater_equal": ordering(operator.ge),
    "in": comparisons.contains,
    "not_in": lambda item, container: logical_not(comparisons.contains(item, container)),
    "getitem": sequences.getitem,
    "setitem": sequences.setitem,
    "min": scalars.extreme(min, dims.minimum, core.less),
    "max": scalars.extreme(max, dims.maximum, core.greater),
    "sum": lambda items, start=0: reduce(_add, items_of(items), start),
    "round": scalars.rounded,
    "zip": sequences.zipped,
    "enumerate": sequences.enumerated,
    "iterable": sequences.iterable,
    "unpack": sequences.unpack,
    "format": scalars.text,
    "ellipsis": lambda: ...,
    "unpack_call": unpack_call,
    "while_loop": while_loop,
    "unbound": lambda: UNBOUND,
    "unset": lambda: UNSET,
}

# These only pass values on, so they may hold a variable that has none, and they make no array.
CARRIERS = frozenset(id(BUILTINS[name]) for name in ("MakeTuple", "Partial", "Depend"))
