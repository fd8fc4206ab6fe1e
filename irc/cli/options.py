"""The options that say which operator a rule belongs to."""

from collections.abc import Sequence
from pathlib import Path

import click

from irc.errors import ArgumentError

attr_option = click.option(
    "--attr",
    "attributes",
    multiple=True,
    metavar="KEY=VALUE",
    help="An attribute of a rule's operator, as in kernel_size=2,2. Repeatable.",
)
defs_option = click.option(
    "--defs",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Run the Python files of this folder first, for the operators that they define.",
)


def split_pair(option: str, text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise ArgumentError(f"{option} {text!r} must have the form NAME=VALUE")
    return key.strip(), value


def attribute_texts(options: Sequence[str]) -> dict[str, str]:
    return dict(split_pair("--attr", text) for text in options)


def load_user_operators(folder: Path | None) -> None:
    if folder is not None:
        from irc.frontend.registry import load_definitions

        load_definitions(folder)
