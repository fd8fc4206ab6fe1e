"""`irc.Trainer`'s whole step beside PyTorch's with AdamW, and two processes against one.

    python -m benchmarks.trainer

The functions that take a folder run in processes of their own.
"""

import json
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import layers, measure, training
from benchmarks.workloads import NETWORKS, batch

MODULE = "benchmarks.trainer"
MARGIN = 0.1  # by which the trainer's ratio may exceed that of the bare gradient
GOOD_SPEEDUP = 1.7
# A transformer's batch is part of its definition, so it cannot be halved.
SHARED = {"mlp": 8, "cnn": 2}  # batches of the workload in one step
ROUNDS, SECONDS = 3, 2


def _trainer(path, folder, name):
    import irc

    trained, _ = training._weights(folder, name)
    return irc.Trainer(path, wrt=list(trained), threads=1)


def _torch_adamw(folder, name):
    """The step, and the optimizer's settings."""
    import torch

    trained, fixed, inputs = (
        {key: torch.from_numpy(value) for key, value in arrays.items()}
        for arrays in (*training._weights(folder, name), batch(name))
    )
    optimizer = torch.optim.AdamW([x.requires_grad_() for x in trained.values()], 1e-3)
    nn = layers.Torch(trained | fixed)

    def step():
        optimizer.zero_grad()
        loss = NETWORKS[name](nn, *inputs.values())
        loss.backward()
        optimizer.step()
        return loss.item()

    return step, optimizer.param_groups[0]


def ratios(folder, name):
    """PyTorch's seconds with AdamW, the trainer's time over that, and the bare steps' ratio."""
    trainer, data = _trainer(Path(folder, f"{name}.onnx"), folder, name), batch(name)
    adamw, settings = _torch_adamw(folder, name)
    steps = {
        "torch": training.STEPS["torch"](folder, name, 1),
        "irc": training.STEPS["irc"](folder, name, 1),
        "adamw": adamw,
        "trainer": lambda: trainer.step(**data),
    }
    for _ in range(3):
        if not np.isclose(steps["trainer"](), steps["adamw"](), rtol=training.TOLERANCE):
            raise SystemExit(f"{name}: the trainer's loss is not PyTorch's")
    # A model that has learnt its one batch by heart computes with subnormal numbers, slowly.
    trainer.learning_rate = settings["lr"] = 0
    runs = [measure.alternating(steps) for _ in range(3)]
    return (
        statistics.median(run["adamw"] for run in runs),
        statistics.median(run["trainer"] / run["adamw"] for run in runs),
        statistics.median(run["irc"] / run["torch"] for run in runs),
    )


def shared_step(folder, name):
    """Print the seconds of a step on a batch that this process shares, and its third loss."""
    from irc import distributed

    distributed.init()
    data = {
        key: np.array_split(np.concatenate([x] * SHARED[name]), distributed.size())[
            distributed.rank()
        ]
        for key, x in batch(name).items()
    }
    builder, path = layers.Onnx(), Path(folder, f"{name}_{distributed.rank()}.onnx")
    path.write_bytes(builder.model(data, NETWORKS[name](builder, *data)).SerializeToString())
    trainer, times = _trainer(path, folder, name), []
    losses = [trainer.step(**data) for _ in range(3)]
    trainer.learning_rate = 0
    while not any(distributed.group.gathered(sum(times) > SECONDS)):
        start = time.perf_counter()
        trainer.step(**data)
        times.append(time.perf_counter() - start)
    if distributed.rank() == 0:
        print(json.dumps([statistics.median(times), losses[-1]]))


def step_rows(folder):
    for name in NETWORKS:
        model = folder / f"{name}.onnx"
        measure.process([*measure.IRC, "grad", model, "-o", folder / f"{name}_grad.onnx"])
        (seconds, whole, bare), _ = measure.apart(MODULE, "ratios", folder, name)
        yield name, 1e3 * seconds, whole, bare, "yes" if whole <= bare + MARGIN else "**no**"


def process_rows(folder):
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
    for name, repeats in SHARED.items():
        script = f"import {MODULE}; {MODULE}.shared_step({str(folder)!r}, {name!r})"
        commands = [[mpiexec, "-n", count, sys.executable, "-c", script] for count in (1, 2)]
        runs = [[json.loads(measure.process(c).output) for c in commands] for _ in range(ROUNDS)]
        (one, first), (two, second) = np.median(runs, 0)
        if not np.isclose(first, second, rtol=training.TOLERANCE):
            raise SystemExit(f"{name}: two processes give another loss than one")
        examples, is_good = repeats * len(batch(name)["x"]), one / two >= GOOD_SPEEDUP
        yield name, examples, 1e3 * one, 1e3 * two, one / two, "yes" if is_good else "**no**"


def print_tables(folder):
    """The folder holds the workloads' models."""
    header = ["Workload", "torch, ms", "irc.Trainer", "Gradient alone", f"Within {MARGIN} of it"]
    title = "A step with AdamW on one thread, as time over PyTorch eager's"
    measure.print_table(title, header, step_rows(folder))
    header = ["Workload", "Batch", "One, ms", "Two, ms", "Speed-up", f"{GOOD_SPEEDUP} or more"]
    measure.print_table("Two processes against one, a thread each", header, process_rows(folder))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for workload in NETWORKS:
            training.write_model(scratch, workload)
        print_tables(Path(scratch))
