"""`irc diff`."""

import os
import sys
from functools import partial
from pathlib import Path

import click

from irc.cli.options import attr_option, attribute_texts, defs_option, load_user_operators
from irc.cli.output import emit, output_option
from irc.commands.diff import git, picture, report, sources
from irc.commands.diff.outcome import Outcome
from irc.commands.show.dot import to_svg
from irc.errors import Error
from irc.ir.text.syntax import printable
from irc.support import progress


@click.command("diff")
@click.argument(
    "paths", nargs=-1, metavar="OLD NEW", type=click.Path(path_type=Path, readable=False)
)
@click.option("--git", "revision", metavar="REV", help="Compare REV with the working tree.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "markdown", "dot", "svg"]),
    default="text",
    show_default=True,
    help="markdown suits a pull-request comment; svg needs Graphviz.",
)
@click.option("--stat", is_flag=True, help="One line for each file.")
@click.option("--numeric", is_flag=True, help="Also run both versions of each changed rule.")
@defs_option
@attr_option
@click.option(
    "--color",
    type=click.Choice(["auto", "always", "never"]),
    default="auto",
    help="auto colours text on a terminal, unless NO_COLOR is set.",
)
@output_option
def command(
    paths: tuple[Path, ...],
    revision: str | None,
    form: str,
    stat: bool,
    numeric: bool,
    defs: Path | None,
    attributes: tuple[str, ...],
    color: str,
    output: Path | None,
) -> None:
    """Compare files or folders by meaning.

    \b
      irc diff OLD NEW
      irc diff --git REV [PATH]

    The exit status is 0 for no difference, 1 for a difference and 2 for an unreadable file.
    """
    if revision is None and len(paths) == 2:
        pairs = sources.pairs_on_disk(*paths)
    elif revision is not None and len(paths) < 2:
        pairs = git.pairs_in_git(revision, paths[0] if paths else Path())
    else:
        raise click.UsageError("give OLD and NEW, or --git REV and at most one path")
    judge = None
    if numeric:
        from irc.commands.diff.numeric import compare_results  # loads the operators

        load_user_operators(defs)
        judge = partial(compare_results, attributes=attribute_texts(attributes))
    elif defs or attributes:
        raise click.UsageError("--defs and --attr go with --numeric")

    for pair in pairs:
        if pair.skipped:
            click.echo(f"warning: {printable(f'{pair.name}: {pair.skipped}')}", err=True)
    pairs = [pair for pair in pairs if not pair.skipped]
    with progress.working("comparing"):
        outcomes = [
            sources.compare_pair(pair, judge, keep=form in ("dot", "svg")) for pair in pairs
        ]
    errors = [printable(error) for outcome in outcomes for error in outcome.errors]
    if errors and paths and not any(path.is_dir() for path in paths):
        raise Error(errors[0])
    on_terminal = output is None and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    colour = color == "always" or (color == "auto" and on_terminal)
    emit(_render(outcomes, form, stat, colour), output, inputs=list(paths))
    for error in errors:
        click.echo(f"error: {error}", err=True)
    sys.exit(2 if errors else int(any(outcome.status != "unchanged" for outcome in outcomes)))


def _render(outcomes: list[Outcome], form: str, stat: bool, colour: bool) -> str:
    if form in ("dot", "svg"):
        return picture.as_dot(outcomes) if form == "dot" else to_svg(picture.as_dot(outcomes))
    if form == "text":
        return report.as_text(outcomes, stat, colour) + "\n"
    return (report.as_json if form == "json" else report.as_markdown)(outcomes, stat) + "\n"
