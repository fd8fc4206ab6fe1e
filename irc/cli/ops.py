"""`irc ops`."""

import inspect
import json
from pathlib import Path
from typing import Any

import click

from irc.commands import catalog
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
    calls = catalog.rule_calls(rules or library_folder("generated"))
    if uses:
        _print_users(uses, calls, style)
        return
    rows = [_described(name, calls) for name in sorted(operators(), key=str.lower)]
    if style == "json":
        required = {
            kind: sorted({name for called in calls.values() for name in getattr(called, kind)})
            for kind in ("operators", "functions")
        }
        click.echo(json.dumps({"operators": rows, "required": required}, indent=2))
        return
    click.echo(f"{'gradient':<13}{'onnx':<6}operator")
    for row in rows:
        click.echo(f"{row['gradient']:<13}{'yes' if row['onnx'] else 'no':<6}{row['signature']}")


def _described(name: str, calls: dict[str, catalog.Calls]) -> dict[str, Any]:
    cls = operators()[name]
    return {
        "name": name,
        "signature": catalog.signature(cls),
        "attributes": list(cls.parameters),
        "inputs": list(cls.inputs.parameters),
        "doc": inspect.cleandoc(cls.__doc__ or ""),
        "gradient": "rule" if name in calls else "composition",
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
