"""When a compiled function is traced again, and what it keeps."""

import dataclasses
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import irc
from irc import limits
from irc.compiled import function

X = np.array([1.0, 2.0, 3.0])
RATE = 1.0


def counted(f, traces):
    def g(*args, **kwargs):
        traces.append(1)
        return f(*args, **kwargs)

    return g


@pytest.mark.parametrize("slots", [False, True])
def test_an_object_among_the_arguments_may_change(slots):
    config = dataclasses.make_dataclass("Config", ["rate", "inner"], slots=slots)(1.0, [X.copy()])
    traces = []
    fast = irc.compile(counted(lambda x, c: x * c.rate + c.inner[0], traces), "numpy")
    assert_array_equal([fast(X, config), fast(X, config)], [2 * X] * 2)
    config.rate = 2.0
    assert_array_equal(fast(X, config), 3 * X)
    config.inner[0] *= 2
    assert_array_equal(fast(X, config), 4 * X)
    assert len(traces) == 3


@pytest.mark.parametrize("wrap", [lambda f: irc.compile(f, "numpy"), irc.function])
def test_globals_and_outer_variables_may_change(wrap, monkeypatch):
    config, table, shift = types.SimpleNamespace(scale=1.0, steps=0), {"k": 1.0}, 0.0

    def helper(x):
        return x * RATE

    def f(x):
        return helper(x) * config.scale * table["k"] + shift

    fast = wrap(f)
    assert_array_equal(fast(X), X)
    monkeypatch.setitem(globals(), "RATE", 2.0)
    assert_array_equal(fast(X), 2 * X)
    config.scale = 3.0
    assert_array_equal(fast(X), 6 * X)
    table["k"] = 0.5
    assert_array_equal(fast(X), 3 * X)
    shift = 1.0
    assert_array_equal(fast(X), 3 * X + 1)


def test_only_what_the_code_names_is_watched():
    class Net:
        def __init__(self):
            self.w, self.epoch = np.ones(200_000), 0

        def __call__(self, x):
            return (x * self.w[:3]).sum()

    net, traces = Net(), []
    fast = irc.compile(irc.grad(counted(net, traces)), "numpy")
    fast(X)
    net.epoch += 1
    assert_array_equal(fast(X), [1, 1, 1])
    assert len(traces) == 1
    net.w -= 0.5
    assert_array_equal(fast(X), [0.5] * 3)


def test_compiling_again_and_again_is_pointed_out():
    rate = 0.0
    fast = irc.compile(lambda x: x * rate, "numpy")
    with pytest.warns(RuntimeWarning, match="because rate changed"):
        for step in range(10):
            rate = float(step)
            assert_array_equal(fast(X), X * step)


def test_a_generator_that_the_trace_would_freeze_is_refused(rng):
    with pytest.raises(irc.Error, match="same numbers in every run"):
        irc.compile(lambda x: x + rng.normal(size=3), "numpy")(X)
    seeded_inside = irc.compile(lambda x: x + np.random.default_rng(1).normal(size=3), "numpy")
    assert_allclose(seeded_inside(X), X + np.random.default_rng(1).normal(size=3))


@pytest.mark.parametrize("backend", ["numpy", "onnxruntime"])
def test_declared_sizes_need_one_trace(backend, normal):
    def loss(params, x, y):
        traces.append(1)
        return ((x @ params["w"] - y) ** 2).mean()

    rows, targets = irc.Spec("float64", ["n", 3]), irc.Spec("float64", ["n"])
    for specs in [None, rows, targets], {"x": rows, "y": targets}:
        traces = []
        fast = irc.compile(loss, backend, specs=specs)
        for n in 1, 4, 7:
            x, y = normal(n, 3), normal(n)
            assert_allclose(fast({"w": X}, x, y), ((x @ X - y) ** 2).mean())
        assert len(traces) == 1
        with pytest.raises(irc.Error, match="where n is 7"):
            fast({"w": X}, x, y=y[:2])
    with pytest.raises(irc.Error, match="no parameter 'z'"):
        irc.compile(loss, specs={"z": rows})


def test_a_model_is_compiled_for_the_sizes_that_it_declares(tmp_path):
    irc.save(np.cumsum, tmp_path / "f.onnx", irc.Spec("float64", ["n"]))
    model = irc.load(tmp_path / "f.onnx")
    fast = irc.compile(model, specs=model.inputs)
    assert (list(fast(X)), list(fast(a=X[:2])), len(fast._cache)) == ([1, 3, 6], [1, 3], 2)
    assert (list(fast(X[:1])), len(fast._cache)) == ([1], 2)


@pytest.mark.parametrize("backend", ["numpy", "onnxruntime"])
def test_later_signatures_share_their_weights(backend, normal, monkeypatch):
    monkeypatch.setattr(function, "_LARGE", 2**14)
    first, second = normal(64, 64), normal(64, 64)
    second[0] = first[0]

    def f(x):
        return np.tanh(x @ first.T) @ (second * 2) + x @ second + x @ first

    fast = irc.compile(f, backend)
    for n in 1, 2, 3, 2:
        x = normal(n, 64)
        assert_allclose(fast(x), f(x))
    _, *later = [{id(w) for w in kept.weights} for kept in fast._cache.values()]
    assert len(later[0]) == 4 and later[0] == later[1]


def test_the_signature_that_was_used_longest_ago_goes_first(monkeypatch):
    monkeypatch.setattr(limits, "COMPILED_BYTES", 2_000_000)
    traces = []
    fast = irc.compile(counted(np.exp, traces), "numpy")
    for n in 100_000, 100_001, 100_000, 100_002, 100_000:
        fast(np.zeros(n))
    assert len(traces) == 3
    fast(np.zeros(100_001))
    assert len(traces) == 4
