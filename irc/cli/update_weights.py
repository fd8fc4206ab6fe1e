"""`irc update-weights`."""

from pathlib import Path

import click

from irc.cli.step_options import showing_warnings
from irc.support import progress


@click.command("update-weights")
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("weights", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path, dir_okay=False),
    help="The file to write, in the format of MODEL.",
)
@click.option(
    "--lora-alpha",
    type=float,
    help="That the adapters were trained with.  [default: what WEIGHTS records, or 16]",
)
def command(model: Path, weights: Path, output: Path, lora_alpha: float | None) -> None:
    """Write a copy of MODEL that has the trained WEIGHTS of an .npz or .safetensors file.

    An array is named as the weight, or as a training step's output: NAME_new. Adapters are merged.
    """
    from irc.training.write_back import update_weights

    with showing_warnings(), progress.working("writing"):
        count = len(update_weights(model, weights, output, lora_alpha=lora_alpha))
    click.echo(f"wrote {output} with {count} new {'weight' if count == 1 else 'weights'}")
