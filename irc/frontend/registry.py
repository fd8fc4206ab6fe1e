"""The decorators that name a function as an operator's gradient rule, and what they collect."""

import re
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from irc.errors import ArgumentError, CompileError, Error
from irc.frontend.compiler import compile_bprop
from irc.frontend.importer import StandIn, import_folder
from irc.ir.nodes import Module
from irc.support.files import StrPath, library_folder
from irc.support.lookups import Imported

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Registration:
    operator: str
    function: Callable[..., Any]
    takes_self: bool
    convention: str | None  # why the gradient is not the derivative, where it is not
    file: str
    line: int
    arity: int = 0  # the operator's inputs, out and dout; 0 if it is known only by name
    is_foreign: bool = False  # registered through a stand-in, in another framework's dialect
    replaces: str | None = None  # the place of an earlier rule for the operator


# Rules that a program registers itself, outside any folder. The latest for an operator stands.
REGISTERED: dict[str, Registration] = {}
_collected: ContextVar[dict[str, Registration] | None] = ContextVar("collected", default=None)


class Registry:
    def __init__(self, takes_self: bool) -> None:
        self._takes_self = takes_self

    def register(
        self, operator: Any, *, convention: str | None = None
    ) -> Callable[[Function], Function]:
        """Decorate the rule of `operator`, given as an operator or by name.

        `convention` says why the gradient is deliberately not the derivative.
        """
        return self._decorator(operator, convention, is_foreign=False)

    def register_foreign(self, name: str) -> Callable[[Function], Function]:
        """As `register`, in a dialect where an operator may be registered again."""
        return self._decorator(name, None, is_foreign=True)

    def _decorator(
        self, operator: Any, convention: str | None, is_foreign: bool
    ) -> Callable[[Function], Function]:
        name = operator if isinstance(operator, str) else getattr(operator, "rule_name", None)
        if not isinstance(name, str):
            raise ArgumentError('register takes an operator or its name: `register("MyOp")`')
        if not re.fullmatch(r"\w[\w.-]{0,199}", name):
            raise ArgumentError(f"{name!r} cannot name a file; use letters, digits, _, . and -")

        arity = getattr(operator, "rule_arity", 0)

        def decorate(function: Function) -> Function:
            code = getattr(getattr(function, "ir_source", function), "__code__", None)
            if code is None:
                raise ArgumentError(f"the rule of {name} must be a function, written with `def`")
            place = code.co_filename, code.co_firstlineno
            _add(
                Registration(
                    name, function, self._takes_self, convention, *place, arity, is_foreign
                )
            )
            return function

        return decorate


def _add(new: Registration) -> None:
    collected = _collected.get()
    if collected is None:
        REGISTERED[new.operator] = new
    elif (old := collected.setdefault(new.operator, new)) is new:
        return
    elif old.is_foreign and new.is_foreign:
        # The later one wins, but a getter is asked for before a plain bprop.
        winner, loser = (old, new) if old.takes_self and not new.takes_self else (new, old)
        collected[new.operator] = replace(winner, replaces=f"{loser.file}:{loser.line}")
    else:
        raise CompileError(
            f"{new.file}:{new.line}: {new.operator} already has a rule at {old.file}:{old.line}; "
            "remove one of them"
        )


bprop_getters = Registry(takes_self=True)
bprops = Registry(takes_self=False)


def constexpr(function: Function) -> Function:
    """Mark a helper that works on shapes and constants. It is compiled like any other."""
    return function


constexpr.is_marker = True  # type: ignore[attr-defined]


def load_definitions(
    folder: StrPath | None = None,
    imported: Imported | None = None,
    failures: dict[str, Error] | None = None,
    stand_in: StandIn | None = None,
) -> dict[str, Registration]:
    """The rules in a folder (by default the built-in ones), sorted by operator.

    `imported` receives the modules from outside the folder that the rules use. With `failures`,
    a file that does not run is listed there and its rules are left out.
    """
    collected: dict[str, Registration] = {}
    token = _collected.set(collected)
    try:
        root = library_folder("bprop_defs") if folder is None else Path(folder)
        outside = import_folder(root, failures, stand_in)
    finally:
        _collected.reset(token)
    if imported is not None:
        imported.extend(outside)
    failed = failures or {}
    return {name: rule for name, rule in sorted(collected.items()) if rule.file not in failed}


def compile_rule(rule: Registration) -> Module:
    """The rule's graph as written; `irc.passes.optimize` simplifies it."""
    return compile_bprop(rule.function, rule.operator, rule.takes_self, rule.arity)
