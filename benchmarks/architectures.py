"""The time and memory of a training step of `benchmarks.networks`, beside PyTorch's.

    python -m benchmarks.architectures [--full] [NAME ...]

The functions that take a folder run in processes of their own, through `measure.apart`.
"""

import argparse
import resource
import statistics
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

from benchmarks import measure

MODULE = "benchmarks.architectures"
VARIANTS = {"irc": [], "irc, remat": ["--remat", "auto"]}
TOLERANCE = 2e-2  # of a gradient's norm: a ReLU near zero flips between two float32 kernels


def names():
    from benchmarks.networks import NETWORKS

    return list(NETWORKS)


def export(folder, name):
    """With the batch's size unknown, and the length of a sequence too."""
    import torch

    from benchmarks.networks import build

    network, inputs = build(name)
    feed = {key: x.numpy() for key, x in zip(("x", "labels"), inputs, strict=False)}
    axes = {
        k: dict(enumerate(["batch", "length"][: 2 if x.ndim == 2 else 1])) for k, x in feed.items()
    }
    np.savez(Path(folder, f"{name}.npz"), **feed)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            inputs,
            Path(folder, f"{name}.onnx"),
            input_names=list(feed),
            output_names=["loss"],
            dynamic_axes=axes,
            dynamo=False,
            do_constant_folding=False,
            training=torch.onnx.TrainingMode.PRESERVE,
        )


def onnx_step(folder, name, threads, variant):
    """A stock session, with every weight fed. Memory patterns would hold a second arena."""
    import onnxruntime
    from safetensors.numpy import load_file

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.enable_mem_pattern = False
    session = onnxruntime.InferenceSession(Path(folder, f"{name} {variant}.onnx"), options)
    feed = {
        **np.load(Path(folder, f"{name}.npz")),
        **load_file(Path(folder, f"{name}.safetensors")),
    }
    outputs = [y.name for y in session.get_outputs()]
    return lambda: dict(zip(outputs, session.run(None, feed), strict=True))


def torch_step(folder, name, threads, variant):
    import torch

    from benchmarks.networks import build

    torch.set_num_threads(threads)
    network, inputs = build(name)
    forward = torch.compile(network) if variant == "torch.compile" else network

    def step():
        loss = forward(*inputs)
        gradients = torch.autograd.grad(loss, list(network.parameters()))
        return dict(enumerate([loss.detach(), *gradients]))

    return step


def _step(folder, name, threads, variant):
    return (onnx_step if variant in VARIANTS else torch_step)(folder, name, threads, variant)


def _norms(results):
    """The loss, then the gradients' norms in order of size, since exporters rename weights."""
    loss, *norms = (np.linalg.norm(np.asarray(y, "float64")) for y in results.values())
    return np.array([loss, *sorted(norms)])


def ratios(folder, name, threads, contestants):
    """Eager PyTorch's seconds, and each contestant's time over it."""
    steps = {key: _step(folder, name, threads, key) for key in ["torch", *contestants]}
    want = _norms(steps["torch"]())
    for key in contestants:
        got = _norms(steps[key]())
        np.testing.assert_allclose(got, want, TOLERANCE, 1e-4 * want[-1], err_msg=f"{name}, {key}")
    seconds = measure.alternating(steps, rounds=3, pause=0.3 if threads > 1 else 0)
    return seconds["torch"], *(seconds[key] / seconds["torch"] for key in contestants)


def _peak_mebibytes():
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def memory(folder, name, variant):
    """What the weights and three steps add to a process that has imported its libraries."""
    for module in ["onnxruntime"] if variant in VARIANTS else ["benchmarks.networks"]:
        __import__(module)
    before = _peak_mebibytes()
    step = _step(folder, name, 1, variant)
    for _ in range(3):
        step()
    return _peak_mebibytes() - before


def _row(folder, name, peers):
    measure.apart(MODULE, "export", folder, name)
    for variant, options in VARIANTS.items():
        files = folder / f"{name}.onnx", "-o", folder / f"{name} {variant}.onnx"
        state = "--state", folder / f"{name}.safetensors"
        measure.process([*measure.IRC, "grad", "-q", *files, *state, *options])
    (seconds, *one), _ = measure.apart(MODULE, "ratios", folder, name, 1, [*VARIANTS, *peers])
    (_, *two), _ = measure.apart(MODULE, "ratios", folder, name, 2, ["irc", *peers], threads=2)
    base, *peaks = (
        measure.apart(MODULE, "memory", folder, name, v)[0] for v in ["torch", *VARIANTS]
    )
    return [f"{1e3 * seconds:.0f}", f"{base:.0f}"], [*one, *two, *(peak / base for peak in peaks)]


def _rows(folder, chosen, peers):
    table = []
    for name in chosen:
        bases, found = _row(folder, name, peers)
        table.append(found)
        yield name, *bases, *found
    for label, summary in (("geometric mean", statistics.geometric_mean), ("worst", max)):
        yield label, "", "", *map(summary, zip(*table, strict=True))


def print_table(folder, full, chosen=()):
    peers = ["torch.compile"] if full else []
    times = [f"Time: {key}" for key in [*VARIANTS, *peers]]
    times += [f"2 threads: {key}" for key in ["irc", *peers]]
    header = ["Model", "torch, ms", "torch, MiB", *times, *(f"Memory: {key}" for key in VARIANTS)]
    rows = _rows(folder, chosen or measure.apart(MODULE, "names")[0], peers)
    measure.print_table(
        "A training step of common architectures, over PyTorch eager's", header, rows
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog=f"python -m {MODULE}", description=__doc__)
    parser.add_argument("names", nargs="*", help="of benchmarks.networks; all by default")
    parser.add_argument("--full", action="store_true", help="add torch.compile")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_table(Path(scratch), arguments.full, arguments.names)
