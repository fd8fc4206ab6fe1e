"""The options that several commands share: a rule's operator, and the types of inputs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from irc.errors import ArgumentError, prefixed

if TYPE_CHECKING:
    from irc.core.spec import Spec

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


def _size(text: str) -> int | str | None:
    if text in ("?", "-1", "None"):
        return None
    if not (text.isdecimal() or text.isidentifier()):
        raise ArgumentError(f"a size is a number, a name or ?, got {text!r}")
    return int(text) if text.isdecimal() else text


def parse_input(text: str) -> "tuple[str, Spec]":
    from irc.core.spec import Spec

    with prefixed(f"--input {text}"):
        parts = text.rsplit(":", 2)
        if len(parts) < 2:
            raise ArgumentError("write NAME:DTYPE:DIMS, as in x:float32:batch,8")
        name, dtype, sizes = (*parts, "")[:3]
        listed = filter(None, map(str.strip, sizes.strip("[]() ").split(",")))
        return name, Spec(dtype, [_size(size) for size in listed])


def attribute_texts(options: Sequence[str]) -> dict[str, str]:
    return dict(split_pair("--attr", text) for text in options)


def load_user_operators(folder: Path | None) -> None:
    if folder is not None:
        from irc.commands.export.build import load_rules

        load_rules(folder)
