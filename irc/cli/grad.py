"""`irc grad`."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from irc.cli.output import emit
from irc.cli.step_options import globs, showing_warnings, step_options
from irc.support import progress

if TYPE_CHECKING:
    from irc.training.gradient import GradientModel

_NAMES_SHOWN = 8


@click.command("grad")
@click.argument("model", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    help="The .onnx or .mindir file to write.",
)
@click.option(
    "--optimizer",
    type=click.Choice(["sgd", "adam", "adamw"]),
    help="Write a whole training step, with an input `learning_rate`.",
)
@step_options
@globs("--keep", "Inner tensors to give as further outputs.")
@click.option(
    "--state",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Make what a step changes plain inputs, with first values in this .safetensors file.",
)
@click.option(
    "--portable",
    is_flag=True,
    help="Write only what other ONNX runtimes run rightly too. Implies --state OUTPUT.safetensors.",
)
@click.option("--opset", type=int, help="The ONNX opset to write.")
@click.option("-q", "--quiet", is_flag=True, help="Do not print what was chosen.")
@click.option("--list", "listing", is_flag=True, help="Only print what --wrt can name.")
def command(model: Path, output: Path | None, quiet: bool, listing: bool, **options: Any) -> None:
    """Write the gradient of an ONNX or MindIR MODEL as a model of standard operators.

    Its outputs are the loss, then NAME_grad for each target. With --optimizer they are the loss,
    then NAME_new for each weight and piece of state, to be fed as NAME in the next step.
    """
    from irc.training.gradient import as_model, possible_targets, write_gradient

    if listing:
        return _print(_typed(possible_targets(as_model(model), options["inputs"])))
    if output is None:
        raise click.UsageError("Missing option '-o' / '--output'.")
    with showing_warnings(), progress.working("working"):
        result = write_gradient(model, output, **options)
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
    yield f"with respect to {count} {'tensor' if count == 1 else 'tensors'}{size}:"
    yield from (f"  {line}" for line in _typed(result.targets))
    kinds = defaultdict(list)
    for name, kind in result.left_out.items():
        kinds[kind].append(_plain(name))
    for kind, names in kinds.items():
        more = f" and {len(names) - _NAMES_SHOWN} more" if names[_NAMES_SHOWN:] else ""
        yield f"left out {kind}: {', '.join(names[:_NAMES_SHOWN])}{more}"
    yield f"wrote {output}, which takes {', '.join(map(_plain, result.inputs)) or 'no inputs'}"
    if result.state_file:
        yield f"wrote {result.state_file}, with the first values of {len(result.state)} more inputs"
