"""Write irc/mindspore/names.json: where MindSpore 2.0.0 keeps each name that a rule may use.

Run it with a Python that has mindspore==2.0.0, outside the checkout, where MindSpore leaves logs.
"""

import inspect
import json
import pkgutil
from importlib import import_module
from pathlib import Path

from mindspore.ops import Primitive, operations

OUTPUT = Path(__file__).resolve().parents[1] / "irc" / "mindspore" / "names.json"
FUNCTION_MODULES = (
    "ops.functional",
    "numpy",
    "ops._utils.utils",
    "ops._grad.grad_base",
    "ops.composite.multitype_ops._constexpr_utils",
)


def operator_classes() -> dict[str, list[str]]:
    """Of two classes with one name, the one that `mindspore.ops.operations` offers is listed."""
    found = pkgutil.iter_modules(operations.__path__)
    modules = [import_module(f"{operations.__name__}.{module.name}") for module in found]
    homes = {}
    for module in [*modules, operations]:
        for name, value in vars(module).items():
            is_class = inspect.isclass(value) and issubclass(value, Primitive)
            if is_class and value.__module__.startswith(operations.__name__):
                is_own_name = name == value.__name__
                homes[name] = value.__module__ if is_own_name else module.__name__
    by_module: dict[str, list[str]] = {}
    for name, home in sorted(homes.items()):
        by_module.setdefault(home, []).append(name)
    return by_module


def kind_of(value: object) -> str:
    if inspect.isfunction(value):
        return "function"
    if not isinstance(value, Primitive):
        return ""
    if "constexpr_prim" in value.attrs:
        return "constexpr"
    if type(value) is Primitive:
        return f"primitive {value.name}"
    try:
        is_plain = type(value)().attrs == value.attrs
    except TypeError:
        return ""
    return f"operator {type(value).__name__}" if is_plain else ""


def functions(path: str) -> dict[str, list[str]]:
    by_kind: dict[str, list[str]] = {}
    for name, value in sorted(vars(import_module(f"mindspore.{path}")).items()):
        if not name.startswith(("_", "check_", "raise_")) and (kind := kind_of(value)):
            by_kind.setdefault(kind, []).append(name)
    return by_kind


def joined(table: dict[str, list[str]]) -> dict[str, str]:
    return {key: " ".join(names) for key, names in sorted(table.items())}


if __name__ == "__main__":
    names = {
        "operators": joined(operator_classes()),
        "functions": {f"mindspore.{path}": joined(functions(path)) for path in FUNCTION_MODULES},
    }
    OUTPUT.write_text(json.dumps(names, indent=1) + "\n")
