"""Named operators, a package to a family. `irc.ops.Name` is the class of the operator `Name`."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from irc.errors import Error
from irc.ops import base as _base

_ON_FUNCTIONS = ("GradOperation", "HyperMap", "Map", "MultitypeFuncGraph")


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    # Importing a submodule asks for its name here first, and must not load every family.
    if name.startswith("__") or (name.islower() and find_spec(f"{__name__}.{name}")):
        raise AttributeError(name)
    if name in _ON_FUNCTIONS:
        return getattr(import_module(f"{__name__}.composite"), name)
    try:
        return _base.operator_class(name)
    except Error as error:
        raise _base.UnknownOperatorError(str(error)) from None


def __dir__() -> list[str]:
    return sorted([*_base.operators(), *_ON_FUNCTIONS])
