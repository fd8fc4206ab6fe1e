"""NumPy in a rule: a call on constants is made at compile time, and its result is a constant.

A `@constexpr` helper works on shapes and attributes, which a file knows only when it runs. There a
few of NumPy's functions are compiled into their equals.
"""

import ast
import math
import operator
from typing import Any

import numpy as np

from irc.frontend.calls import Arguments
from irc.frontend.frames import Frame, Static
from irc.ir.nodes import Apply, Builtin, Const, Node
from irc.ir.scopes import builtin_of

_asarray: Any = Builtin("F.asarray")
_concat: Any = Builtin("F.concat")
_reshape: Any = Builtin("F.reshape")
_WRITTEN_OUT: dict[str | None, Any] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "floordiv", "pow")},
    "div": operator.truediv,
    "negative": operator.neg,
    "MakeTuple": lambda *items: items,
    "make_list": lambda *items: list(items),
}
_DATA = (type(None), bool, int, float, str, tuple, list, np.ndarray, np.generic, np.dtype)


def _arange(*bounds: int) -> Any:
    return _asarray(list(range(*bounds)))


def joined(parts: Any) -> Any:
    """`np.r_[parts]`."""
    parts = parts if isinstance(parts, tuple) else (parts,)
    return _concat([_reshape(_asarray(part), -1) for part in parts])


def to_list(array: Any) -> Any:
    return [to_list(row) for row in array] if array.ndim else array.item()


_IN_CONSTEXPR: dict[Any, Any] = {
    **{getattr(np, name): Builtin(f"F.{name}") for name in ("sqrt", "exp", "log", "floor", "ceil")},
    np.abs: abs,
    np.arange: _arange,
    np.array: _asarray,
    np.prod: math.prod,
}


def is_numpy(value: Any) -> bool:
    module = str(getattr(value, "__module__", ""))
    is_ours = isinstance(value, np.ufunc) or module.partition(".")[0] == "numpy"
    return callable(value) and is_ours and not module.startswith("numpy.random")


def _known(node: Any) -> Any:
    """The value of a node that is written with constants alone. Raises LookupError otherwise."""
    if isinstance(node, Const) and isinstance(node.value, _DATA):
        return node.value
    name = builtin_of(node)
    if not isinstance(node, Apply) or name not in _WRITTEN_OUT:
        raise LookupError
    return _WRITTEN_OUT[name](*map(_known, node.args))


def on_constants(frame: Frame, function: Any, arguments: Arguments, at: ast.Call) -> Static | None:
    """The result of a call of NumPy, if all its arguments are constants."""
    nodes: list[Node] | None = arguments.plain
    if nodes is None or arguments.mappings:
        return None
    try:
        args = list(map(_known, nodes))
        keywords = {key: _known(node) for key, node in arguments.keywords.items()}
    except (LookupError, ArithmeticError, TypeError, ValueError):
        return None
    copies = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
    try:
        result = function(*copies, **keywords)
    except Exception as error:
        raise frame.error(
            at, f"`{ast.unparse(at.func)}` fails on its constants: {error}"
        ) from error
    if result is None or "out" in keywords:
        raise frame.error(at, f"`{ast.unparse(at.func)}` works in place; build a new value")
    return Static(result)


def in_constexpr(function: Any) -> Any:
    """What is compiled in place of a function of NumPy in a `@constexpr` helper, if anything."""
    return _IN_CONSTEXPR.get(function)
