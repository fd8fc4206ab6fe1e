"""`irc train`."""

from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from irc.cli.step_options import Decorator, showing_warnings, step_options
from irc.support import progress

_POSITIVE = click.IntRange(min=1)


def _file(*names: str, help: str, required: bool = False) -> Decorator:
    return click.option(*names, type=click.Path(path_type=Path), required=required, help=help)


@click.command("train", context_settings={"show_default": True})
@click.argument("model", type=click.Path(path_type=Path))
@_file("--data", required=True, help="An .npz file or a folder of .npy files, named as the inputs.")
@_file("-o", "--output", required=True, help="The tuned model, in the format of MODEL.")
@click.option("--epochs", type=_POSITIVE, default=1, help="Passes over the data.")
@click.option(
    "--batch-size",
    type=_POSITIVE,
    help="Examples in a batch, on all processes together.  [default: 32, or the model's own]",
)
@click.option("--accumulate", type=_POSITIVE, default=1, help="Batches in one step.")
@click.option("--learning-rate", type=click.FloatRange(min=0), default=1e-3, help="At its peak.")
@click.option(
    "--schedule",
    type=click.Choice(["constant", "cosine", "linear"]),
    default="constant",
    help="How the learning rate falls to zero.",
)
@click.option("--warmup", type=click.IntRange(min=0), default=0, help="Steps in which it rises.")
@click.option("--optimizer", type=click.Choice(["sgd", "adam", "adamw"]), default="adamw")
@step_options
@click.option("--shuffle/--no-shuffle", default=True, help="Take a new order in each epoch.")
@_file("--validation", help="Data whose loss is reported after each epoch.")
@click.option(
    "--validation-split",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Hold back this share of --data for that.",
)
@_file("--checkpoint", help="A safetensors file to save progress in. If it exists, go on from it.")
@click.option(
    "--checkpoint-every",
    type=_POSITIVE,
    metavar="STEPS",
    help="[default: 100 steps or a minute, whichever is sooner]",
)
@_file("--log", help="Write each step's loss to this CSV file.")
@_file("--plot", help="Draw the loss in this .png, .svg or .pdf file.")
@click.option("--threads", type=_POSITIVE, help="For each process.  [default: its share of cores]")
@click.option(
    "--provider",
    "providers",
    multiple=True,
    metavar="NAME",
    help="An execution provider of onnxruntime. Repeatable.  [default: the CPU]",
)
@click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors.")
def command(model: Path, **options: Any) -> None:
    """Fine-tune an ONNX or MindIR MODEL on onnxruntime, and write it with its new weights.

    Under `mpiexec -n N`, the processes share each batch.
    """
    from irc.distributed import group
    from irc.training.gradient import as_model
    from irc.training.run import Plan, Run
    from irc.training.trainer import Trainer

    if group.launched_size() > 1:
        group.init()
    plan = Plan(**{field.name: options.pop(field.name) for field in fields(Plan)})
    is_first = group.rank() == 0

    def report(line: str) -> None:
        if is_first and not plan.quiet:
            click.echo(line)

    with group.failing_together(), ExitStack() as stack:
        with showing_warnings(is_first), progress.working("preparing"):
            source = as_model(model)
            plan.check(source)
            trainer = Trainer(source, seed=plan.seed, **options)
            run = Run(trainer, plan, stack)
        report(trainer.description)
        if trainer.updates:
            report(f"going on from step {trainer.updates} of {run.total}, in {plan.checkpoint}")
        with showing_warnings(is_first):
            run.train(report)
    report(f"wrote {plan.output}")
