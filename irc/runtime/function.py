"""`@irc.function`: a Python function compiled from its source, so that it may branch on data."""

import functools
import inspect
import pkgutil
from collections.abc import Callable
from types import MethodType
from typing import Any

from irc.core import Tensor
from irc.core.primitives.convert import at_boundary
from irc.errors import ArgumentError
from irc.eval.interpreter import Interpreter
from irc.eval.members import get_member, is_closed
from irc.runtime.outer_state import OuterState


def _live_member(value: Any, name: str, *default: Any) -> Any:
    """Source in this process is trusted, so it may read the attributes of its own objects."""
    has_all_of_numpy = isinstance(value, Tensor) and name != "item" and not name.startswith("_")
    is_plain = has_all_of_numpy or not is_closed(value)
    return (getattr if is_plain else get_member)(value, name, *default)


def _has_live_member(value: Any, name: str) -> bool:
    return _live_member(value, name, _has_live_member) is not _has_live_member


class Function:
    """It is compiled at its first call, and again when an outer value that it reads changes."""

    def __init__(self, source: Callable[..., Any]) -> None:
        functools.update_wrapper(self, source)
        self.ir_source = source
        self._name = source.__name__
        self._signature = inspect.signature(source)
        self._compiled: tuple[Interpreter, OuterState] | None = None

    def _interpreter(self) -> Interpreter:
        from irc.frontend.compiler import compile_function

        if (compiled := self._compiled) is None or compiled[1].changed():
            builtins = {"getattr": _live_member, "hasattr": _has_live_member}
            interpreter = Interpreter(compile_function(self.ir_source), self._name, builtins)
            compiled = self._compiled = interpreter, OuterState(self.ir_source)
        return compiled[0]

    def __reduce__(self) -> str | tuple[type, tuple[object]]:
        """By name, as any function. A decorated source has lost its name to this object."""
        path = f"{self.ir_source.__module__}:{self.ir_source.__qualname__}"
        if "<" not in path and pkgutil.resolve_name(path) is self:
            return self.ir_source.__qualname__
        return Function, (self.ir_source,)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ArgumentError(f"{self._name}: {error}") from None
        bound.apply_defaults()
        interpreter = self._interpreter()
        order = [param.name for param in interpreter.module.entry.params]
        return at_boundary(interpreter.call, [bound.arguments[name] for name in order], {})

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)


def function(source: Callable[..., Any]) -> Function:
    """Compile a function from its source, as rules are, so that it may branch on arrays."""
    if isinstance(source, Function):
        return source
    if not inspect.isfunction(source):
        raise ArgumentError(f"irc.function takes a `def` or a lambda, got {source!r:.60}")
    return Function(source)
