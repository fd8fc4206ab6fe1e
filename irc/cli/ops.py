"""`irc ops`."""

import inspect
import json
from pathlib import Path
from typing import Any

import click

from irc.commands import catalog
from irc.commands.requirements import Requirements
from irc.core.primitive import PRIMITIVES
from irc.errors import Error, did_you_mean
from irc.ops.base import operators
from irc.support.files import library_folder


@click.command()
@click.option("--format", "style", type=click.Choice(["text", "json"]), default="text")
@click.option("--uses", metavar="NAME", help="List the rules that call this operator.")
@click.option(
    "--rules",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of rule files. [default: the built-in ones]",
)
def command(style: str, uses: str | None, rules: Path | None) -> None:
    """List operators and what each supports.

    The JSON form also says what a runtime must implement to run the rule files.
    """
    folder = rules or library_folder("generated")
    calls = catalog.rule_calls(folder)
    if uses:
        _print_users(uses, calls, style)
        return
    needs = Requirements(folder)
    rows = [_described(name, calls, needs) for name in sorted(operators(), key=str.lower)]
    if style == "json":
        required = {
            kind: sorted({name for called in calls.values() for name in getattr(called, kind)})
            for kind in ("operators", "functions")
        } | needs.of_all_rules()
        click.echo(json.dumps({"operators": rows, "required": required}, indent=2))
        return
    click.echo(f"{'gradient':<13}{'onnx':<6}{'definition':<12}operator")
    for row in rows:
        gradient = "delegating" if row["delegates"] else row["gradient"]
        onnx, definition = "yes" if row["onnx"] else "no", "kernel" if row["kernels"] else "core"
        click.echo(f"{gradient:<13}{onnx:<6}{definition:<12}{row['signature']}")


def _described(name: str, calls: dict[str, catalog.Calls], needs: Requirements) -> dict[str, Any]:
    cls = operators()[name]
    return {
        "name": name,
        "signature": catalog.signature(cls),
        "attributes": list(cls.parameters),
        "inputs": list(cls.inputs.parameters),
        "doc": inspect.cleandoc(cls.__doc__ or ""),
        "gradient": "rule" if name in calls else "composition",
        "delegates": needs.delegates(name),
        "kernels": needs.kernels_of(name),
        "onnx": catalog.lowers(name),
        "rule_calls": sorted(calls[name].operators) if name in calls else [],
    }


def _print_users(name: str, calls: dict[str, catalog.Calls], style: str) -> None:
    mentioned = {n for called in calls.values() for n in called.operators | called.functions}
    known = {*operators(), *PRIMITIVES, *mentioned}
    if name not in known:
        raise Error(f"there is no operator {name!r}{did_you_mean(name, known)}")
    found = dict(sorted(catalog.users(name, calls).items()))
    if style == "json":
        click.echo(json.dumps([{"rule": rule, "through": way} for rule, way in found.items()]))
        return
    for rule, way in found.items():
        click.echo(f"{rule} (through {' > '.join(way)})" if way else rule)
    if not found:
        click.echo(f"no rule calls {name}", err=True)
