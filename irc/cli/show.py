"""`irc show`."""

from pathlib import Path

import click

from irc.cli.output import emit, output_option
from irc.commands.show import dot, summary
from irc.commands.show.json_form import to_json
from irc.commands.show.reading import read_any
from irc.ir.text import to_text
from irc.ir.text.syntax import printable
from irc.support import progress
from irc.support.external_data import ExternalData


@click.command("show")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "dot", "svg"]),
    default="text",
    show_default=True,
    help="svg needs Graphviz.",
)
@click.option(
    "--summary", "summarize", is_flag=True, help="Only inputs, outputs, counts and sizes."
)
@click.option("--full", is_flag=True, help="Print large arrays in full, not as digests.")
@output_option
def command(file: Path, form: str, summarize: bool, full: bool, output: Path | None) -> None:
    """Print the graph in FILE, a MindIR or ONNX file, as text, JSON or a picture."""
    if summarize and form in ("dot", "svg"):
        raise click.UsageError("--summary is written as text or json")
    # git's textconv gives a copy of one file, without the data file beside it.
    external = ExternalData(file, optional=not full)
    with progress.working("reading"):
        module = read_any(file, external)
        if summarize:
            text = summary.summary_json(module) if form == "json" else summary.summary_text(module)
        elif form in ("text", "json"):
            text = (to_text if form == "text" else to_json)(module, abbreviate=not full)
        else:
            text = dot.to_dot(module) if form == "dot" else dot.to_svg(dot.to_dot(module))
    emit(text, output, inputs=[file])
    for location in sorted(external.missing):
        warning = f"{file}: its data file {location!r} is missing, so those values are not shown"
        click.echo(f"warning: {printable(warning)}", err=True)
