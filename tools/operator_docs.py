"""Write docs/operators.md from the registry; with --check, only say whether it is current."""

import inspect
import itertools
import sys
from importlib import import_module
from pathlib import Path

from irc.commands import catalog
from irc.commands.requirements import Requirements
from irc.frontend.registry import load_definitions
from irc.ops.base import operators
from irc.support.files import library_folder, write_bytes

PAGE = Path(__file__).resolve().parent.parent / "docs" / "operators.md"
HEADER = """\
# Operators

`make docs` writes this page from the registry of {count} operators. Each is `irc.ops.Name`, written
as `Name(attributes)(inputs)` with MindSpore 2.0's names and order. Each runs on NumPy, under `vmap`
unless the size of its result depends on the mapped data, and under derivatives of any order.

The gradient is a *rule* (a file in `generated/`), a *convention* (a rule that is deliberately not
the derivative), *delegating* (a rule that takes the vector-Jacobian product of the operator's own
definition), or comes from the operator's *composition*.

Each operator is defined in the [core functions](core-functions.md), so another runtime can run it,
unless its notes name a *required kernel*: a part that such a runtime must implement itself.
"""


def _one_line(text: str | None) -> str:
    return " ".join(inspect.cleandoc(text or "").split()).replace("|", "\\|")


def page() -> str:
    rules, needs = load_definitions(), Requirements(library_folder("generated"))
    classes = sorted(operators().values(), key=lambda c: (catalog.family(c), c.name.lower()))
    lines = [HEADER.format(count=len(classes))]
    for family, members in itertools.groupby(classes, catalog.family):
        summary = (import_module(f"irc.ops.{family}").__doc__ or "").strip()
        lines += [f"## {family}\n", summary + "\n", "| Operator | Gradient | ONNX | Notes |"]
        lines.append("|---|---|---|---|")
        for cls in members:
            rule = rules.get(cls.name)
            why = rule.convention if rule else None
            gradient = "convention" if why else "rule" if rule else "composition"
            if needs.delegates(cls.name):
                gradient = "delegating"
            kernels = ", ".join(f"`{name}`" for name in needs.kernels_of(cls.name))
            remarks = [why and f"Gradient: {why}.", kernels and f"Required kernel: {kernels}."]
            notes = _one_line(" ".join(filter(None, [inspect.getdoc(cls.function), *remarks])))
            onnx = "yes" if catalog.lowers(cls.name) else "no"
            lines.append(f"| `{catalog.signature(cls)}` | {gradient} | {onnx} | {notes} |")
        lines.append("")
    return "\n".join(lines)


def main() -> int:
    text = page().encode()
    if "--check" not in sys.argv:
        write_bytes(PAGE, text)
    elif not PAGE.exists() or PAGE.read_bytes() != text:
        print("docs/operators.md is out of date; run `make docs`", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
