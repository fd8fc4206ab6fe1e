"""Sample inputs of every operator, a module to a family: what `irc verify` and the tests run."""

import functools
import pkgutil
from importlib import import_module
from typing import Any

import numpy as np

from irc import tree
from irc.samples.base import Case


@functools.cache
def all_samples() -> dict[str, list[Case]]:
    found: dict[str, list[Case]] = {}
    for module in pkgutil.iter_modules(__path__):
        found |= getattr(import_module(f"{__name__}.{module.name}"), "SAMPLES", {})
    return found


_ADDED: dict[str, list[Case]] = {}


def add_sample(operator: Any, /, *inputs: Any, **attributes: Any) -> None:
    """Give `irc verify` one more input for an operator, which is named or given itself."""
    name = getattr(operator, "rule_name", operator)
    precise = {"f": "float64", "c": "complex128"}

    def widened(x: Any) -> Any:
        return x.astype(precise.get(x.dtype.kind, x.dtype)) if isinstance(x, np.ndarray) else x

    _ADDED.setdefault(name, []).append(Case(tree.map_leaves(widened, inputs), attributes))


def samples_of(name: str) -> list[Case]:
    return all_samples().get(name, []) + _ADDED.get(name, [])
