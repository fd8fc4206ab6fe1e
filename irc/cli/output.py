"""Where a report goes: to standard output, or whole to a file."""

import sys
from pathlib import Path

import click

from irc.errors import Error
from irc.support.files import refuse_overwriting, write_bytes

output_option = click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Write to this file, not to standard output.",
)


def emit(text: str, output: Path | None, inputs: list[Path]) -> None:
    if output is None:
        encoding = sys.stdout.encoding or "utf-8"  # a name may be beyond a console's code page
        click.echo(text.encode(encoding, "backslashreplace").decode(encoding), nl=False, color=True)
        return
    refuse_overwriting(output, inputs)
    if output.suffix.lower() in (".mindir", ".onnx"):
        raise Error(f"{output}: a report must not take the place of a graph file")
    write_bytes(output, text.encode())
