"""`irc vectors`."""

import json
from collections.abc import Iterable
from pathlib import Path

import click

from irc.commands.vectors.generate import Row, core_rows, operator_rows, rule_rows
from irc.errors import Error, did_you_mean
from irc.frontend.registry import load_definitions
from irc.ops.base import operators
from irc.support import progress
from irc.support.files import library_folder, make_folder, write_bytes
from irc.support.rule_files import operator_definition, ruled_operators

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="Where core.jsonl, operators.jsonl and rules.jsonl go.",
)
@click.option("--rules", type=_FOLDER, help="Exported files. [default: the built-in ones]")
@click.option("--defs", type=_FOLDER, help="Rule sources that add operators or samples.")
@click.option("--op", "names", multiple=True, metavar="NAME", help="Only this operator.")
@click.option(
    "--dtype",
    type=click.Choice(["float16", "float32", "float64"]),
    default="float32",
    show_default=True,
    help="The precision of the inputs.",
)
def command(
    out: Path, rules: Path | None, defs: Path | None, names: tuple[str, ...], dtype: str
) -> None:
    """Write inputs and results to test another runtime with.

    They cover each core function, each operator that has a definition, and each rule.
    """
    if defs:
        load_definitions(defs)
    folder = rules or library_folder("generated")
    ruled = ruled_operators(folder)
    defined = [
        name for name in sorted(operators()) if (folder / operator_definition(name)).exists()
    ]
    if not ruled:
        raise Error(f"{folder}: it holds no rule file; run `irc export` first")
    for name in names:
        if name not in ruled and name not in defined:
            raise Error(f"{folder} has no file of {name!r}{did_you_mean(name, ruled + defined)}")
    ruled, defined = ([n for n in found if n in names or not names] for found in (ruled, defined))
    make_folder(out)
    _write(out / "core.jsonl", core_rows(dtype))
    running = progress.tracked(defined, len(defined), "running operators")
    _write(out / "operators.jsonl", (row for name in running for row in operator_rows(name, dtype)))
    running = progress.tracked(ruled, len(ruled), "running rules")
    rows = [row for name in running for row in rule_rows(folder, name, dtype)]
    _write(out / "rules.jsonl", rows)
    if bare := sorted(set(ruled) - {row["name"] for row in rows}):
        click.echo(f"These rules have no sample, and so no vector: {', '.join(bare)}", err=True)


def _write(path: Path, rows: Iterable[Row]) -> None:
    lines = [json.dumps(row, allow_nan=False) + "\n" for row in rows]
    write_bytes(path, "".join(lines).encode())
    click.echo(f"wrote {path}: {len(lines)} vectors")
