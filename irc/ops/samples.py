"""Sample inputs of every operator, a module to a family: what `irc verify` and the tests run."""

import functools
from importlib import import_module
from typing import Any

import numpy as np

from irc import dtypes
from irc.ops.base import families
from irc.ops.cases import Case
from irc.support import tree


@functools.cache
def all_samples() -> dict[str, list[Case]]:
    found: dict[str, list[Case]] = {}
    for family in families():
        found |= import_module(f"irc.ops.{family}.samples").SAMPLES
    return found


_ADDED: dict[str, list[Case]] = {}


def add_sample(operator: Any, /, *inputs: Any, **attributes: Any) -> None:
    """Give `irc verify` one more input for an operator, which is named or given itself."""
    name = getattr(operator, "rule_name", operator)
    precise = {"f": "float64", "c": "complex128"}

    def widened(x: Any) -> Any:
        return (
            x.astype(precise.get(dtypes.kind(x.dtype), x.dtype)) if isinstance(x, np.ndarray) else x
        )

    _ADDED.setdefault(name, []).append(Case(tree.map_leaves(widened, inputs), attributes))


def samples_of(name: str) -> list[Case]:
    return all_samples().get(name, []) + _ADDED.get(name, [])
