"""`irc update-weights`."""

from pathlib import Path

import click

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
def command(model: Path, weights: Path, output: Path) -> None:
    """Write a copy of MODEL that has the trained WEIGHTS of an .npz file, and nothing else changed.

    An array is named as the weight, or as a training step's output: NAME_new.
    """
    from irc.training.write_back import update_weights

    with progress.working("writing"):
        count = len(update_weights(model, weights, output))
    click.echo(f"wrote {output} with {count} new weight{'s' * (count != 1)}")
