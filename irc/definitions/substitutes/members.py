"""The members that `getattr` finds by a definition: `TYPE.NAME` takes the object and gives one."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from irc.core.methods import METHODS, PROPERTIES
from irc.frontend.library import Call
from irc.ir.nodes import Builtin

Function = Callable[..., Any]
RECORD: Any = Builtin("core.record")
_bound: Any = Builtin("Partial")


def method(function: Any) -> Call:
    """The member that binds a function to the object."""
    return Call(_bound, (_bound, function))


def _item(x: Any) -> Any:
    return {"b": bool, "f": float, "c": complex}.get(x.dtype.kind, int)(x)


def _as_list(x: Any) -> Any:
    return [_as_list(row) for row in x] if x.ndim else _item(x)


def _position(items: Sequence[Any], item: Any) -> int:
    return [k for k in range(len(items)) if items[k] == item][0]  # noqa: RUF015


def _fields(record: Any) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record._fields}


def replaced(record: Any, /, **changes: Any) -> Any:
    return RECORD(record._type, record._fields, (_fields(record) | changes).values())


def _find(text: str, part: str) -> int:
    for start in range(len(text) - len(part) + 1):
        if text[start : start + len(part)] == part:
            return start
    return -1


def _split(text: str, separator: str | None = None) -> list[str]:
    if separator is None:
        return [word for word in _split(text, " ") if word]
    at = _find(text, separator)
    return [text] if at < 0 else [text[:at], *_split(text[at + len(separator) :], separator)]


def _partition(text: str, separator: str) -> tuple[str, str, str]:
    at = _find(text, separator)
    return (text, "", "") if at < 0 else (text[:at], separator, text[at + len(separator) :])


def _join(separator: str, parts: Sequence[str]) -> str:
    text = ""
    for part in parts:
        text = text + separator + part
    return text[len(separator) :]


def _has_end(text: str, ends: Any, is_start: bool) -> bool:
    return any(
        (text[: len(end)] if is_start else text[len(text) - len(end) :]) == end
        for end in ((ends,) if isinstance(ends, str) else ends)
    )


def _strip(text: str, letters: str = " \t\n") -> str:
    kept = [k for k in range(len(text)) if text[k] not in letters]
    return text[kept[0] : kept[-1] + 1] if kept else ""


def _translated(text: str, old: str, new: str) -> str:
    table = dict(zip(old, new))  # noqa: B905
    result = ""
    for letter in text:
        result = result + (table[letter] if letter in table else letter)  # noqa: SIM401
    return result


_LOWER = "abcdefghijklmnopqrstuvwxyz"
_UPPER = _LOWER.upper()


def _methods(functions: dict[str, Function]) -> dict[str, Any]:
    return {name: method(function) for name, function in functions.items()}


# "Tensor" covers numbers too, and "tuple" covers lists, ranges and records.
MEMBERS: dict[str, dict[str, Any]] = {
    "Tensor": {
        **PROPERTIES,
        **_methods(METHODS),
        **_methods({"item": _item, "tolist": _as_list, "conjugate": METHODS["conj"]}),
        **_methods({"concrete": lambda x, *need: x, "describe": lambda x: f"{x}"}),
        "value": lambda x: x,
    },
    "dtype": {"type": lambda dtype: dtype},
    "tuple": _methods(
        {
            "__getitem__": lambda items, key: items[key],
            "_asdict": _fields,
            "_replace": replaced,
            "copy": lambda items: items,
            "count": lambda items, item: len([other for other in items if other == item]),
            "index": _position,
        }
    ),
    "dict": _methods(
        {
            "__getitem__": lambda table, key: table[key],
            "copy": lambda table: table,
            "get": lambda table, key, default=None: table[key] if key in table else default,  # noqa: SIM401
            "items": lambda table: [(key, table[key]) for key in table],
            "keys": tuple,
            "values": lambda table: [table[key] for key in table],
        }
    ),
    "str": _methods(
        {
            "count": lambda text, part: len(_split(text, part)) - 1,
            "endswith": lambda text, ends: _has_end(text, ends, False),
            "find": _find,
            "index": lambda text, part: len(_split(text, part)[:-1][0]),
            "isalpha": lambda text: len(text) > 0 and all(c in _LOWER + _UPPER for c in text),
            "join": _join,
            "lower": lambda text: _translated(text, _UPPER, _LOWER),
            "partition": _partition,
            "replace": lambda text, old, new: _join(new, _split(text, old)),
            "split": _split,
            "startswith": lambda text, starts: _has_end(text, starts, True),
            "strip": _strip,
            "upper": lambda text: _translated(text, _LOWER, _UPPER),
        }
    ),
}
SUBSTITUTES: dict[Any, Any] = {dataclasses.replace: replaced}
