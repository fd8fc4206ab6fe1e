"""The core functions that need no file: containers, calls, control flow and arithmetic."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from minimal_runtime.kernels import PRIMITIVES
from minimal_runtime.tensor import Tensor, asarray, cast, result_type, with_item


class Record(tuple[Any, ...]):
    """A tuple whose items have names, and whose other members are defined under its type's name."""

    _type: str
    _fields: Sequence[str]


def _record(type_name: str, fields: Sequence[str], values: Sequence[Any]) -> Record:
    record = Record(values)
    record._type, record._fields = type_name, fields
    return record


def bind(
    signature: Sequence[str],
    defaults: dict[str, Any],
    args: Sequence[Any],
    keywords: dict[str, Any],
) -> list[Any]:
    """A value for each parameter of a signature such as ("x", "*rest", "axis", "**options")."""
    args, keywords, values = list(args), dict(keywords), []
    for name in signature:
        if name.startswith("**"):
            values.append(keywords)
            keywords = {}
        elif name == "*":
            if args:
                break
        elif name.startswith("*"):
            values.append(tuple(args))
            args = []
        elif args:
            values.append(args.pop(0))
        elif name in keywords or name in defaults:
            values.append(keywords.pop(name) if name in keywords else defaults[name])
        else:
            raise TypeError(f"a call of ({', '.join(signature)}) lacks {name}")
    if args or keywords:
        raise TypeError(f"({', '.join(signature)}) does not take {[*args, *keywords]}")
    return values


def _function(graph: Any, signature: Sequence[str], defaults: Any = None) -> Callable[..., Any]:
    return lambda *args, **keywords: graph(*bind(signature, defaults or {}, args, keywords))


def _unpack_call(function: Callable[..., Any], *parts: Any) -> Any:
    args = [item for part in parts if not isinstance(part, dict) for item in part]
    keywords = {key: part[key] for part in parts if isinstance(part, dict) for key in part}
    return function(*args, **keywords)


def _while_loop(test: Callable[..., Any], step: Callable[..., Any], state: Any) -> Any:
    while test(*state):
        state = step(*state)
    return state


def _unpack(items: Any, count: int, starred: int | None = None) -> tuple[Any, ...]:
    items = tuple(items)
    if starred is not None and len(items) >= count - 1:
        end = len(items) - (count - starred - 1)
        items = (*items[:starred], list(items[starred:end]), *items[end:])
    if len(items) != count:
        raise ValueError(f"cannot unpack {len(items)} values into {count} names")
    return items


def _setitem(container: Any, key: Any, value: Any) -> Any:
    if isinstance(container, Tensor):
        return with_item(container, key, value)
    changed = container.copy()
    changed[key] = value
    return changed


def _raise(kind: str, *parts: Any) -> NoReturn:
    raise RuntimeError(f"{kind}: {''.join(map(str, parts))}")


def _format(value: Any, spec: str = "", conversion: str = "") -> str:
    return format({"r": repr, "s": str}[conversion](value) if conversion else value, spec)


def _tensor(value: Any, dtype: Any = None) -> Tensor:
    return cast(value, asarray(value).dtype if dtype is None else dtype)


def _dtype(value: Any) -> Any:
    return np.dtype(value)


def _isinstance(value: Any, kind: Any) -> bool:
    if isinstance(kind, tuple):
        return any(_isinstance(value, one) for one in kind)
    kind = {_tensor: Tensor, _dtype: np.dtype, None: type(None)}.get(kind, kind)
    return isinstance(kind, type) and isinstance(value, kind)


class _Unbound:
    """The value of a variable that has none. Every use of it fails."""

    def __bool__(self) -> NoReturn:
        raise ValueError("a variable is used that has no value")


TYPES: dict[str, Any] = {
    **{kind.__name__: kind for kind in (bool, int, float, complex, str, tuple, list, dict, slice)},
    "Tensor": _tensor,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "MakeTuple": lambda *items: items,
    "make_list": lambda *items: list(items),
    "make_dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "make_slice": slice,
    "make_range": range,
    "ellipsis": lambda: ...,
    "core.record": _record,
    "len": len,
    "TupleGetItem": operator.getitem,
    "getitem": operator.getitem,
    "setitem": _setitem,
    "in": lambda item, container: item in container,
    "iterable": tuple,
    "unpack": _unpack,
    "zip": lambda *sequences: tuple(zip(*sequences, strict=False)),
    "format": _format,
    "isinstance": _isinstance,
    "is_": operator.is_,
    "is_not": operator.is_not,
    "logical_not": operator.not_,
    "Switch": lambda condition, if_true, if_false: if_true if condition else if_false,
    "while_loop": _while_loop,
    "Depend": lambda value, _: value,
    "raise": _raise,
    "unbound": _Unbound,
    "Partial": partial,
    "unpack_call": _unpack_call,
    "core.function": _function,
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "floordiv", "mod", "pow")},
    "div": operator.truediv,
    "negative": operator.neg,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "core.dtype": _dtype,
    "F.asarray": asarray,
    "F.result_type": result_type,
    "core.with_weakness": lambda x, weak: cast(x, asarray(x).dtype, weak),
    **{f"core.{name}": function for name, function in PRIMITIVES.items()},
}
