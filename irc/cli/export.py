"""`irc export`. A run with nothing to do imports only click and the standard library."""

import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

import click

from irc.commands.export.sync import Plan
from irc.errors import Error
from irc.support.files import library_folder
from irc.support.rule_files import OPERATORS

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
@click.option(
    "--keep-going",
    is_flag=True,
    help="Write the rules that compile, list all others, and exit with 2 if there are any.",
)
@click.option("--tracked", is_flag=True, help="Also exit with 1 if git does not track every file.")
@click.option(
    "--target",
    type=click.Choice(["irc", "mindspore"]),
    default="irc",
    show_default=True,
    help="mindspore writes files that MindSpore 2.0.0 loads in place of its own.",
)
@click.option(
    "--device-target",
    type=click.Choice(["CPU", "GPU", "Ascend"], case_sensitive=False),
    default="CPU",
    show_default=True,
    help="What mindspore.context reports to sources that import it.",
)
@click.option("--dump-passes", type=_FOLDER, help="Write each rule's text here after each pass.")
def command(
    defs: Path | None,
    out: Path | None,
    operators: tuple[str, ...],
    force: bool,
    check: bool,
    keep_going: bool,
    tracked: bool,
    target: str,
    device_target: str,
    dump_passes: Path | None,
) -> None:
    """Compile gradient rules into OP_bprop.mindir files."""
    if check and dump_passes:
        raise click.UsageError("--check writes nothing, so it cannot go with --dump-passes")
    local = Path("bprop_defs")
    definitions = defs or (local if local.is_dir() else library_folder("bprop_defs"))
    if target != "irc" and out is None:
        raise click.UsageError(f"--target {target} needs --out, so as not to replace irc's files")
    folder, compiles = out or Path("generated"), force or check
    plan = Plan(
        definitions, folder, operators, compiles, dump_passes, keep_going, target, device_target
    )
    for note in plan.notes:
        click.echo(f"note: {note}", err=True)
    is_current = not (plan.stale or plan.missing or plan.orphaned)
    if not check:
        _export(plan)
    elif not is_current:
        options = [("--defs", defs), ("--out", out), *(("--op", name) for name in operators)]
        options += [("--target", target)] if target != "irc" else []
        options += [("--device-target", device_target)] if device_target != "CPU" else []
        words = [str(word) for option in options if option[1] for word in option]
        _report_differences(plan, shlex.join(["irc", "export", *words, "--force"]))
    else:
        click.echo(f"{plan.out}: {_counted(plan.files, 'up to date')}")
    for name, error in plan.failures.items():
        click.echo(f"failed: {name}: {error}", err=True)
    if plan.failures:
        raise Error(f"{len(plan.failures)} of the rules or their source files did not compile")
    if (tracked and _report_untracked(plan)) or (check and not is_current):
        sys.exit(1)


def _report_untracked(plan: Plan) -> bool:
    from irc.commands.diff.git import untracked

    names = sorted(set(untracked(plan.out)) & set(plan.files))
    for name in names[:_MOST_LISTED]:
        click.echo(f"untracked: {plan.out / name}")
    if names:
        remedy = shlex.join(["git", "add", str(plan.out)])
        click.echo(f"git does not track {len(names)} of the files. To add them, run: {remedy}")
    return bool(names)


def _counted(names: Iterable[str], state: str) -> str:
    number = sum(map(_is_rule, names))
    return f"{number} file {state}" if number == 1 else f"{number} files {state}"


def _is_rule(name: str) -> bool:
    return "/" not in name


def _export(plan: Plan) -> None:
    removed = plan.apply()
    written = sorted(plan.missing + plan.stale)
    rules = list(filter(_is_rule, written))
    listed = written if len(written) <= _MOST_LISTED else rules
    for name in listed if len(listed) <= _MOST_LISTED else ():
        click.echo(f"wrote {plan.out / name}")
    for name in plan.orphaned:
        path = plan.out / name
        if name not in removed:
            click.echo(
                f"orphaned: {path} has no rule, and stays since irc did not write it", err=True
            )
        elif _is_rule(name):
            click.echo(f"removed {path}: it has no rule")
    defined, dropped = len(written) - len(rules), sum(not _is_rule(name) for name in removed)
    if defined or dropped:
        click.echo(f"{plan.out / OPERATORS}: {defined} definition(s) written, {dropped} removed")
    unchanged = sum(map(_is_rule, plan.files)) - len(rules)
    click.echo(f"{plan.out}: {_counted(rules, 'written')}, {unchanged} up to date")


def _report_differences(plan: Plan, remedy: str) -> None:
    for name in plan.stale:
        click.echo(f"stale: {plan.out / name}")
        click.echo(_change(plan.out / name, plan.compiled[name]))
    for kind, names in (("missing", plan.missing), ("orphaned", plan.orphaned)):
        for name in names:
            click.echo(f"{kind}: {plan.out / name}")
    click.echo(f"To update them, run: {remedy}")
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
