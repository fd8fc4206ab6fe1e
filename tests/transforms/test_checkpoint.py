"""`irc.checkpoint` changes no derivative, and does keep fewer arrays."""

import tracemalloc

import numpy as np
import pytest

import irc
from irc import Spec
from irc import ops as P
from irc.runtime.staging import stage
from irc.transforms.optimize import tune


def network(wrap):
    def f(w, x):
        def block(h, *, gain):
            y = np.sin(np.tanh(h @ w) * gain)
            return {"y": y, "same": y, "input": h, "rows": h.shape[0]}

        for gain in (1.5, 0.5):
            out = wrap(block)(x, gain=gain)
            x = out["y"] + out["same"] * out["input"] / out["rows"]
        return (x * x).sum()

    return f


PLAIN, CHECKPOINTED = network(lambda f: f), network(irc.checkpoint)
TRANSFORMS = {
    "value": lambda f: f,
    "grad": irc.grad,
    "hessian": irc.hessian,
    "jvp": lambda f: lambda w, x: irc.jvp(f, (w, x), (w, x))[1],
    "vmap of grad": lambda f: lambda w, x: irc.vmap(irc.grad(f), (None, 0))(w, x[:, None]),
    "grad of vmap": lambda f: irc.grad(lambda w, x: irc.vmap(f, (None, 0))(w, x[:, None]).sum()),
    "nested": lambda f: irc.grad(irc.checkpoint(f)),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_derivatives_are_the_same(run, normal, name):
    args, transform = (normal(2, 2), normal(3, 2)), TRANSFORMS[name]
    np.testing.assert_allclose(run(transform(CHECKPOINTED), *args), transform(PLAIN)(*args), 1e-9)


def test_the_second_run_draws_the_same_numbers(run):
    dropped = irc.checkpoint(lambda x: P.Dropout(0.5)(x * x)[0])
    (_, y), gradient = run(
        irc.value_and_grad(lambda x: ((y := dropped(x)).sum(), y), 0, True), np.ones(64)
    )
    np.testing.assert_array_equal(gradient, 2 * y)
    assert set(y) == {0, 2}


def count_tanh(f):
    graph = tune(stage(irc.grad(f), [np.ones((2, 2)), Spec("float64", ["n", 2])]).graph)
    return [equation.primitive.name for equation in graph.equations].count("Tanh")


def test_a_saved_function_is_computed_again_too(tmp_path, normal):
    w, x = normal(2, 2), normal(3, 2)
    irc.save(CHECKPOINTED, tmp_path / "f.mindir", w, Spec("float64", ["n", 2]))
    loaded = irc.load(tmp_path / "f.mindir")
    assert list(map(count_tanh, (PLAIN, CHECKPOINTED, loaded))) == [2, 4, 4]
    np.testing.assert_allclose(irc.grad(loaded)(w, x), irc.grad(PLAIN)(w, x), 1e-9)


def test_the_peak_of_memory_falls():
    def peak(wrap):
        def block(x):
            for _ in range(8):
                x = np.sin(x)
            return x

        def f(x):
            for _ in range(8):
                x = wrap(block)(x)
            return x.sum()

        gradient, x = irc.compile(irc.grad(f), "numpy"), np.ones(20_000)
        gradient(x)
        tracemalloc.start()
        try:
            gradient(x)
            return tracemalloc.get_traced_memory()[1] / x.nbytes
        finally:
            tracemalloc.stop()

    assert peak(irc.checkpoint) < 22 and peak(lambda f: f) > 60
