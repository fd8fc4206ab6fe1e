"""A training step, the loss and every weight's gradient, by `irc grad` and by its peers.

The functions that take a folder run in processes of their own, through `measure.apart`.
"""

import os
import statistics
import time
from pathlib import Path

import numpy as np

from benchmarks import layers, measure
from benchmarks.workloads import NETWORKS, batch, is_trained

TOLERANCE = 2e-3  # of a gradient, relative to its largest element


def write_model(folder, name):
    builder, inputs = layers.Onnx(), batch(name)
    model = builder.model(inputs, NETWORKS[name](builder, *inputs))
    Path(folder, f"{name}.onnx").write_bytes(model.SerializeToString())
    np.savez(Path(folder, f"{name}.npz"), **builder.weights)


def _weights(folder, name):
    weights = dict(np.load(Path(folder, f"{name}.npz")))
    trained = {key: weights.pop(key) for key in list(weights) if is_trained(key)}
    return trained, weights


def onnx_step(folder, name, threads):
    """A stock onnxruntime session on the file, with the weights fed on every call."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(Path(folder, f"{name}_grad.onnx"), options)
    trained, _ = _weights(folder, name)
    outputs = [session.get_outputs()[0].name, *(f"{key}_grad" for key in trained)]
    feed = batch(name) | trained
    return lambda: session.run(outputs, feed)


def torch_step(folder, name, threads, compiled=False):
    import torch

    torch.set_num_threads(threads)
    trained, fixed, inputs = (
        {key: torch.from_numpy(value) for key, value in arrays.items()}
        for arrays in (*_weights(folder, name), batch(name))
    )
    targets, nn = [x.requires_grad_() for x in trained.values()], layers.Torch(trained | fixed)
    forward = torch.compile(NETWORKS[name]) if compiled else NETWORKS[name]

    def step():
        loss = forward(nn, *inputs.values())
        return loss, *torch.autograd.grad(loss, targets)

    return step


def _differentiated(value_and_grad, make_layers, folder, name, place=lambda x: x):
    trained, fixed = _weights(folder, name)

    def loss(values, inputs):
        return NETWORKS[name](make_layers(dict(zip(trained, values, strict=True)) | fixed), *inputs)

    function = value_and_grad(loss)
    args = place((list(trained.values()), list(batch(name).values())))

    def step():
        value, gradients = function(*args)
        return value, *gradients

    return step


def jax_step(folder, name, threads):
    import jax

    step = _differentiated(
        lambda f: jax.jit(jax.value_and_grad(f)), layers.Jax, folder, name, jax.device_put
    )
    return lambda: jax.block_until_ready(step())


def autograd_step(folder, name, threads):
    import autograd

    return _differentiated(
        autograd.value_and_grad, lambda w: layers.Arrays(w, autograd.numpy), folder, name
    )


def irc_step(folder, name, threads, backend="numpy"):
    import irc

    model = irc.load(Path(folder, f"{name}.onnx"))
    trained, _ = _weights(folder, name)
    gradient = irc.value_and_grad(lambda weights, inputs: model(**inputs, **weights))
    function = irc.compile(gradient, backend, threads=None if backend == "numpy" else threads)
    inputs = batch(name)

    def step():
        value, gradients = function(trained, inputs)
        return value, *gradients.values()

    return step


STEPS = {
    "irc": onnx_step,
    "irc.compile": lambda *args: irc_step(*args, backend="onnxruntime"),
    "irc numpy": irc_step,
    "torch": torch_step,
    "torch.compile": lambda *args: torch_step(*args, compiled=True),
    "jax.jit": jax_step,
    "autograd": autograd_step,
}


def _confine(threads):
    """XLA has no setting for its number of threads, so the whole process gets that many cores."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])


def _check(steps):
    reference, *others = (
        [np.asarray(x.detach() if hasattr(x, "detach") else x) for x in step()]
        for step in steps.values()
    )
    for name, results in zip(list(steps)[1:], others, strict=True):
        for k, (got, want) in enumerate(zip(results, reference, strict=True)):
            if not np.abs(got - want).max() <= TOLERANCE * max(np.abs(want).max(), 1e-7):
                raise SystemExit(f"{name} gives a different result {k}")


def ratios(folder, name, threads, contestants):
    """The first contestant's seconds, and each other's time over it: the median of three runs."""
    _confine(threads)
    steps = {key: STEPS[key](folder, name, threads) for key in contestants}
    _check(steps)
    runs = [measure.alternating(steps, pause=0.1 * (threads > 1)) for _ in range(3)]
    base, *others = contestants
    found = [statistics.median(run[key] / run[base] for run in runs) for key in others]
    return statistics.median(run[base] for run in runs), *found


def run_a_few(folder, name, contestant):
    step = STEPS[contestant](folder, name, 1)
    for _ in range(3):
        step()


def first_gradient(folder, name, contestant):
    """Seconds from weights in a file to the first result, with the libraries already imported."""
    _confine(1)
    if contestant == "jax.jit":
        import jax

        jax.numpy.zeros(1).block_until_ready()
    else:
        import irc.onnx.model
        import irc.onnx.session

        irc.value_and_grad, irc.compile, irc.load  # noqa: B018  # these import on first use
    start = time.perf_counter()
    STEPS[contestant](folder, name, 1)()
    return time.perf_counter() - start
