"""`irc export`. A run with nothing to do imports only click and the standard library."""

import shlex
import sys
from pathlib import Path

import click

from irc.commands.export.stamp import rule_file
from irc.commands.export.sync import Plan
from irc.errors import Error
from irc.support.files import library_folder

_FOLDER = click.Path(file_okay=False, path_type=Path)
_MOST_LISTED = 20


@click.command("export")
@click.option(
    "--defs",
    type=_FOLDER,
    help="The folder of rules.  [default: ./bprop_defs, or else the built-in rules]",
)
@click.option("--out", type=_FOLDER, help="Where the files go.  [default: ./generated]")
@click.option("--op", "operators", multiple=True, metavar="NAME", help="Only this operator.")
@click.option("--force", is_flag=True, help="Compile even if nothing has changed.")
@click.option(
    "--check",
    is_flag=True,
    help="Write nothing; name stale, missing and orphaned files, and exit with 1 if there are any.",
)
@click.option("--dump-passes", type=_FOLDER, help="Write each rule's text here after each pass.")
def command(
    defs: Path | None,
    out: Path | None,
    operators: tuple[str, ...],
    force: bool,
    check: bool,
    dump_passes: Path | None,
) -> None:
    """Compile gradient rules into OP_bprop.mindir files."""
    if check and dump_passes:
        raise click.UsageError("--check writes nothing, so it cannot go with --dump-passes")
    local = Path("bprop_defs")
    definitions = defs or (local if local.is_dir() else library_folder("bprop_defs"))
    plan = Plan(definitions, out or Path("generated"), operators, force, dump_passes)
    if not check:
        _export(plan)
    elif plan.stale or plan.missing or plan.orphaned:
        options = [("--defs", defs), ("--out", out), *(("--op", name) for name in operators)]
        words = [str(word) for option in options if option[1] for word in option]
        _report_differences(plan, shlex.join(["irc", "export", *words]))
        sys.exit(1)
    else:
        click.echo(f"{plan.out}: {_files(len(plan.operators))} up to date")


def _files(number: int) -> str:
    return f"{number} file" if number == 1 else f"{number} files"


def _export(plan: Plan) -> None:
    removed = plan.apply()
    written = sorted(plan.missing + plan.stale)
    for name in written if len(written) <= _MOST_LISTED else ():
        click.echo(f"wrote {rule_file(plan.out, name)}")
    for name in plan.orphaned:
        path = rule_file(plan.out, name)
        if name in removed:
            click.echo(f"removed {path}: it has no rule")
        else:
            click.echo(
                f"orphaned: {path} has no rule, and stays since irc did not write it", err=True
            )
    unchanged = len(plan.operators) - len(written)
    click.echo(f"{plan.out}: {_files(len(written))} written, {unchanged} up to date")


def _report_differences(plan: Plan, remedy: str) -> None:
    for name in plan.stale:
        click.echo(f"stale: {rule_file(plan.out, name)}")
        click.echo(_change(rule_file(plan.out, name), plan.compiled[name]))
    for kind, names in (("missing", plan.missing), ("orphaned", plan.orphaned)):
        for name in names:
            click.echo(f"{kind}: {rule_file(plan.out, name)}")
    click.echo(f"To mend this, run: {remedy}")
    if plan.orphaned:
        click.echo("It removes only the orphans that irc wrote; move any others yourself.")


def _change(path: Path, new: bytes) -> str:
    from textwrap import indent

    from irc.mindir.reader import from_bytes, read

    try:
        old = read(path)
    except Error as error:
        return f"  {error}"
    from irc.commands.diff import describe_change

    return indent(describe_change(old, from_bytes(new, path)).rstrip(), "  ")
