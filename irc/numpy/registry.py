"""The NumPy functions that accept traced arrays, by their names under `numpy`.

An implementation has NumPy's parameters in NumPy's order, less those that it does not support.
"""

import functools
from collections.abc import Callable
from importlib import import_module
from typing import TypeVar

from irc.core import Array

Function = Callable[..., Array]
Implementation = TypeVar("Implementation", bound=Function)

_FAMILIES = "elementwise fft indexing linalg products series shapes sorting statistics"
_FUNCTIONS: dict[str, Function] = {}


def implements(*names: str) -> Callable[[Implementation], Implementation]:
    def register(function: Implementation) -> Implementation:
        _FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


def register(functions: dict[str, Function]) -> None:
    _FUNCTIONS.update(functions)


@functools.cache
def supported() -> dict[str, Function]:
    for family in _FAMILIES.split():
        import_module(f"irc.numpy.{family}")
    return _FUNCTIONS


def ufunc_methods() -> dict[tuple[str, str], Function]:
    """By the names of the ufunc and the method, as in ("add", "reduce")."""
    return import_module("irc.numpy.ufunc_methods").METHODS
