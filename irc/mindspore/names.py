"""Where MindSpore 2.0.0 keeps its operators and functions, by `tools/mindspore_names.py`."""

import functools
import json
from importlib.resources import files
from typing import Literal, NamedTuple, cast

FUNCTIONAL = "mindspore.ops.functional"
GRAD_BASE = "mindspore.ops._grad.grad_base"


class Function(NamedTuple):
    """What a name that is no class stands for."""

    module: str
    name: str
    kind: Literal["function", "constexpr", "primitive", "operator"]
    instance_of: str = ""  # the name of the primitive, or of the operator with default attributes


@functools.cache
def _listed() -> dict[str, dict[str, object]]:
    listed: dict[str, dict[str, object]]
    listed = json.loads((files("irc.mindspore") / "names.json").read_bytes())
    return listed


@functools.cache
def class_paths() -> dict[str, str]:
    """The dotted path of each operator's class."""
    homes = cast(dict[str, str], _listed()["operators"])
    return {name: f"{home}.{name}" for home, names in homes.items() for name in names.split()}


@functools.cache
def functions(module: str) -> dict[str, Function]:
    kinds = cast(dict[str, str], _listed()["functions"].get(module, {}))
    return {
        name: Function(module, name, *kind.split())  # type: ignore[arg-type]
        for kind, names in kinds.items()
        for name in names.split()
    }
