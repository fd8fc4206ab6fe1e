"""`irc verify`."""

import sys
import tempfile
from pathlib import Path

import click

from irc.commands.export.build import compile_rules, load_rules
from irc.commands.verify.library import Verifier
from irc.errors import Error, did_you_mean
from irc.frontend.registry import load_definitions
from irc.mindir.writer import to_bytes
from irc.ops.base import operators
from irc.support.files import library_folder, write_bytes
from irc.support.rule_files import rule_file

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.option("--defs", type=_FOLDER, help="Rule sources. [default: ./bprop_defs, else built in]")
@click.option("--rules", type=_FOLDER, help="Check exported files instead, such as MindSpore's.")
@click.option("--op", "names", multiple=True, metavar="NAME", help="Only this operator.")
def command(defs: Path | None, rules: Path | None, names: tuple[str, ...]) -> None:
    """Check rules against finite differences in float64.

    Each rule is checked to first and second order, and for being linear in dout. The dtypes and
    attribute values that it branches on are run too, and a branch that never ran is named.
    """
    if defs and rules:
        raise click.UsageError("give --defs or --rules, not both")
    if rules:
        # Where irc's own gradient is a convention, finite differences cannot judge another's.
        verifier = Verifier(rules, load_definitions(), is_foreign=True)
        sys.exit(_run(verifier, names, whole_library=False))
    built_in = library_folder("bprop_defs")
    defs = defs or (Path("bprop_defs") if Path("bprop_defs").is_dir() else built_in)
    sources = load_rules(defs)
    with tempfile.TemporaryDirectory() as scratch:
        for name, module in compile_rules(sources.values()):
            write_bytes(rule_file(Path(scratch), name), to_bytes(module))
        verifier = Verifier(Path(scratch), sources)
        sys.exit(_run(verifier, names, whole_library=defs.resolve() == built_in.resolve()))


def _run(verifier: Verifier, names: tuple[str, ...], whole_library: bool) -> int:
    known = sorted({*verifier.rule_names(), *(operators() if whole_library else ())})
    for name in names:
        if name not in known:
            raise Error(f"there is no rule for {name!r}{did_you_mean(name, known)}")
    if not known:
        raise Error("the folder holds no rule to check")
    with click.progressbar(
        names or known, label="Verifying", item_show_func=lambda name: name, file=sys.stderr
    ) as progress:
        verdicts = [verifier.verify(name) for name in progress]
    for verdict in verdicts:
        if verdict.fault:
            click.echo(verdict.fault + "\n")
        elif verdict.is_missing:
            click.echo(f"{verdict.name}: not checked: irc lacks this kernel")
        elif verdict.convention:
            click.echo(f"{verdict.name}: a convention, checked for linearity: {verdict.convention}")
        for branch in verdict.unreached:
            click.echo(f"{verdict.name}: this branch never ran: {branch}")
    if count := sum(len(verdict.unreached) for verdict in verdicts):
        click.echo(f"Branches that never ran: {count}. irc.add_sample adds an input.")
    failed = [verdict.name for verdict in verdicts if verdict.fault]
    samples = sum(verdict.samples for verdict in verdicts)
    listed = f": {', '.join(failed)}" if failed else ""
    passed = sum(not verdict.fault and not verdict.is_missing for verdict in verdicts)
    click.echo(f"{passed} verified on {samples} samples, {len(failed)} failed{listed}")
    return int(bool(failed))
