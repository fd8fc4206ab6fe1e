"""What a constant in a graph means at run time. Every name goes through a closed table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from irc import core, functional
from irc.core.primitive import PRIMITIVES
from irc.errors import ArgumentError, Error, UnsupportedError, did_you_mean
from irc.eval.branches import describe
from irc.eval.language import BUILTINS
from irc.eval.scalars import MATH, TYPES
from irc.ir.nodes import Builtin, Class, Host, Prim
from irc.numpy import dispatch
from irc.ops.base import operator_class, operators
from irc.ops.index import FAMILY_OF
from irc.support import providers, tree


def frozen(array: Any) -> core.Tensor:
    """A stored array as a tensor. It is read-only, so a caller who gets it back gets a copy."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return core.asarray(view)


@dataclass
class Unknown:
    """A name with no meaning, which is an error only on a path that calls it."""

    reason: str

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise UnsupportedError(self.reason)


def _primitive(name: str) -> Callable[..., Any]:
    if name not in PRIMITIVES:
        operators()  # some primitives are defined beside the operators that use them
    primitive = _entry(PRIMITIVES, name, "primitive")

    def apply(*inputs: Any, **params: Any) -> Any:
        for leaf in tree.leaves(list(params.values())):
            if isinstance(leaf, Unknown):
                raise UnsupportedError(leaf.reason)
        results = primitive.apply(list(map(core.asarray, inputs)), params)
        return tuple(results) if primitive.multiple else results[0]

    return apply


def _spreading(function: Callable[..., Any], signature: Sequence[str]) -> Callable[..., Any]:
    """A function that ends in `*args`, from its graph, which takes those as one tuple."""
    count = len(signature) - 1
    return lambda *args: function(*args[:count], args[count:])


def _entry(table: Mapping[str, Any], name: str, kind: str = "function") -> Any:
    if name not in table:
        raise UnsupportedError(f"there is no {kind} {name!r}{did_you_mean(name, table)}")
    return table[name]


def builtin(name: str) -> Any:
    match name.partition("."):
        case ("F", ".", rest):
            return _entry(functional.FUNCTIONS, rest).__wrapped__
        case ("math", ".", rest):
            return _entry(MATH, rest)
        case ("core", ".", "vjp"):
            return core.pullback
        case ("core", ".", "function"):
            return _spreading
        case ("core", ".", rest):
            return _primitive(rest)
        case ("ops", ".", rest):
            return operator_class(rest).as_function
    return BUILTINS.get(name) or providers.foreign_function(name) or _entry(BUILTINS, name)


def _class(name: str) -> Any:
    if name in TYPES:
        return TYPES[name]
    function = _foreign(name)
    return (lambda: function) if function else operator_class(name)


def _foreign(name: str) -> Callable[..., object] | None:
    """The function that another producer stores as an operator, unless irc has that operator."""
    return None if name in FAMILY_OF else providers.foreign_function(name)


def instance(prim: Prim) -> Any:
    if function := _foreign(prim.name):
        return function
    if prim.settings_trail:
        raise UnsupportedError(f"{prim.name} has its settings as inputs, which only a model may")
    return operator_class(prim.name).from_file(prim.attributes)


def _live(function: Any) -> Any:
    """NumPy's constructors do not dispatch on their arguments, so irc's take their place."""
    for name in ("array", "asarray", "full", "ones", "zeros"):
        if function is getattr(np, name):
            return dispatch.find(name)
    return function


class Meanings:
    """Turns one module's constants into values. `builtins` replace those of the same names."""

    def __init__(self, builtins: Mapping[str, Any]) -> None:
        self._builtins = builtins
        self._instances: dict[Prim, Any] = {}

    def __call__(self, constant: Any) -> Any:
        return tree.map_leaves(self._leaf, constant)

    def _leaf(self, constant: Any) -> Any:
        try:
            match constant:
                case Builtin(name):
                    return self._builtins.get(name) or builtin(name)
                case Class(name):
                    return _class(name)
                case Prim():
                    if constant not in self._instances:
                        self._instances[constant] = instance(constant)
                    return self._instances[constant]
                case Host(function):
                    return _live(function)
                case np.ndarray() | np.generic():
                    return frozen(constant)
        except Error as error:
            if isinstance(constant, np.ndarray):
                raise
            return Unknown(str(error))
        return constant


def call_value(value: Any, args: Sequence[Any]) -> Any:
    """A call of what is no function. Only a dtype allows one, as in `np.float32(2)`."""
    if not isinstance(value, np.dtype) or len(args) != 1:
        raise ArgumentError(f"{describe(value)} is called, but is not a function")
    return core.cast(args[0], value)
