"""Named operators, a module to a family. `irc.ops.Name` is the class of the operator `Name`."""

from typing import Any

from irc.errors import Error
from irc.ops import base as _base


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    # Importing a family asks for its name here first, and must not load all the others.
    if name.startswith("_") or name in _base.families():
        raise AttributeError(name)
    try:
        return _base.operator_class(name)
    except Error as error:
        raise _base.UnknownOperatorError(str(error)) from None


def __dir__() -> list[str]:
    return sorted(_base.operators())
