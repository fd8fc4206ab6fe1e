"""The options that describe a training step, which `irc grad` and `irc train` share."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from irc.cli.options import parse_input

Decorator = Callable[[Any], Any]


def globs(name: str, text: str) -> Decorator:
    return click.option(name, multiple=True, metavar="GLOB", help=f"{text} Repeatable.")


def _specs(context: click.Context, parameter: click.Parameter, texts: Sequence[str]) -> Any:
    return dict(map(parse_input, texts)) or None


class _Loss(click.Choice):
    """A built-in loss, or FILE.py:NAME."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if ".py" in value else super().convert(value, param, ctx)


_OPTIONS = [
    globs("--wrt", "Weights, inputs or inner tensors to take instead of the trainable weights."),
    globs("--freeze", "Targets to leave out."),
    globs("--stop", "Inner tensors through which no gradient flows, as after a detach."),
    click.option(
        "--straight-through",
        is_flag=True,
        help="Pass gradients through quantizers, inside their range.",
    ),
    globs("--of", "The outputs to differentiate, if not all."),
    click.option(
        "--loss",
        type=_Loss(["cross-entropy", "causal-lm", "mse", "bce"]),
        metavar="NAME",
        help="Attach cross-entropy, causal-lm, mse or bce, and an input `labels`; or FILE.py:NAME, "
        "a function of the model and its inputs.",
    ),
    click.option(
        "--input",
        "inputs",
        multiple=True,
        metavar="NAME:DTYPE:DIMS",
        callback=_specs,
        help="An input of a loss written in Python, or the type of one of the model's. Repeatable.",
    ),
    click.option("--class-axis", type=int, help="The axis of the classes, for cross-entropy."),
    click.option(
        "--output-holds",
        type=click.Choice(["logits", "probabilities"]),
        help="What the output holds, where irc cannot tell.",
    ),
    click.option("--momentum", type=float, help="For sgd.  [default: 0]"),
    click.option("--betas", type=float, nargs=2, help="For adam and adamw.  [default: 0.9 0.999]"),
    click.option("--eps", type=float, help="For adam and adamw.  [default: 1e-8]"),
    click.option("--weight-decay", type=float, help="[default: 0.01 for adamw, else 0]"),
    globs("--no-decay", "Targets without weight decay."),
    click.option("--clip-norm", type=float, help="Scale the gradients down to this joint norm."),
    globs("--lora", "Matrices to freeze and give low-rank adapters, which train in their place."),
    click.option("--lora-rank", type=int, default=8, show_default=True, help="Of each adapter."),
    click.option(
        "--lora-alpha",
        type=float,
        default=16,
        show_default=True,
        help="The adapters are scaled by alpha / rank.",
    ),
    click.option("--classes", type=int, help="Make the last linear layer anew, with N outputs."),
    click.option(
        "--train-mode",
        is_flag=True,
        help="BatchNorm uses and tracks batch statistics, and Dropout drops.",
    ),
    click.option("--seed", type=int, default=0, show_default=True, help="For all that is random."),
    click.option(
        "--rules",
        multiple=True,
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="Rule files to take before the built-in ones. Repeatable.",
    ),
    click.option(
        "--remat",
        type=click.Choice(["none", "auto"]),
        default="none",
        show_default=True,
        help="auto computes activations again in the backward pass, to save memory.",
    ),
    click.option(
        "--convolutions",
        type=click.Choice(["fast", "direct"]),
        default="fast",
        show_default=True,
        help="direct rules out Winograd's and other forms that round differently.",
    ),
]


def step_options(command: Any) -> Any:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@contextmanager
def showing_warnings(shows: bool = True) -> Iterator[None]:
    """Print the block's warnings after it, each as one line."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught if shows else ():
        click.echo(f"warning: {warning.message}", err=True)
