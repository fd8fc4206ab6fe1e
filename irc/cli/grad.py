"""`irc grad`."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from irc.cli.output import emit
from irc.support import progress

if TYPE_CHECKING:
    from irc.training.gradient import GradientModel

_NAMES_SHOWN = 8


def _globs(name: str, text: str) -> Any:
    return click.option(name, multiple=True, metavar="GLOB", help=f"{text} Repeatable.")


@click.command("grad")
@click.argument("model", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    help="The .onnx or .mindir file to write.",
)
@_globs("--wrt", "Weights, inputs or inner tensors to take instead of the trainable weights.")
@_globs("--freeze", "Targets to leave out.")
@_globs("--of", "The outputs to differentiate, if not all.")
@_globs("--keep", "Inner tensors to give as further outputs.")
@click.option(
    "--loss",
    type=click.Choice(["cross-entropy", "mse", "bce"]),
    help="Attach this loss, and an input `labels`.",
)
@click.option("--class-axis", type=int, help="The axis of the classes, for cross-entropy.")
@click.option(
    "--optimizer",
    type=click.Choice(["sgd", "adam", "adamw"]),
    help="Write a whole training step, with an input `learning_rate`.",
)
@click.option("--momentum", type=float, help="For sgd.  [default: 0]")
@click.option("--betas", type=float, nargs=2, help="For adam and adamw.  [default: 0.9 0.999]")
@click.option("--eps", type=float, help="For adam and adamw.  [default: 1e-8]")
@click.option("--weight-decay", type=float, help="[default: 0.01 for adamw, else 0]")
@click.option("--opset", type=int, help="The ONNX opset to write.")
@click.option("-q", "--quiet", is_flag=True, help="Do not print what was chosen.")
@click.option("--list", "listing", is_flag=True, help="Only print what --wrt can name.")
def command(model: Path, output: Path | None, quiet: bool, listing: bool, **options: Any) -> None:
    """Write the gradient of an ONNX or MindIR MODEL as a model of standard operators.

    Its outputs are the loss, then NAME_grad for each target. With --optimizer they are the loss,
    then NAME_new for each weight and piece of state, to be fed as NAME in the next step.
    """
    from irc.training.gradient import as_model, grad_model, possible_targets

    if listing:
        return _print(_typed(possible_targets(as_model(model))))
    if output is None:
        raise click.UsageError("Missing option '-o' / '--output'.")
    with warnings.catch_warnings(record=True) as caught, progress.working("working"):
        result = grad_model(model, output, **options)
    for warning in caught:
        click.echo(f"warning: {warning.message}", err=True)
    if not quiet:
        _print(_report(result, output))


def _print(lines: Iterator[str]) -> None:
    emit("".join(f"{line}\n" for line in lines), None, [])


def _typed(specs: dict[str, Any]) -> Iterator[str]:
    for name, spec in specs.items():
        sizes = ", ".join("?" if n is None else _plain(str(n)) for n in spec.shape)
        yield f"{_plain(name)}  {spec.dtype}[{sizes}]"


def _plain(name: str) -> str:
    return name if name.isprintable() else repr(name)


def _report(result: "GradientModel", output: Path) -> Iterator[str]:
    count, size = len(result.targets), ""
    if result.targets.keys() <= result.weights.keys():
        size = f" ({sum(result.weights[name].size for name in result.targets):,} values)"
    yield f"differentiated {result.objective}"
    yield f"with respect to {count} tensor{'s' * (count > 1)}{size}:"
    yield from (f"  {line}" for line in _typed(result.targets))
    kinds = defaultdict(list)
    for name, kind in result.left_out.items():
        kinds[kind].append(_plain(name))
    for kind, names in kinds.items():
        more = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
        yield f"left out {kind}: {', '.join(names[:_NAMES_SHOWN])}{more}"
    yield f"wrote {output}, which takes {', '.join(map(_plain, result.inputs)) or 'no inputs'}"
