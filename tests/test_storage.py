"""A saved MindIR file runs, lowers and differentiates as the function that it came from."""

import numpy as np
import pytest

import irc
from irc import functional as F
from irc import ops as P
from irc.errors import RaisedError
from irc.support import tree

RANDOM = np.random.default_rng(0)
W = RANDOM.normal(size=(4, 4)).astype("float32")
FILTERS = RANDOM.normal(size=(2, 1, 2, 2)).astype("float32")
BATCH = irc.Spec("float32", ["batch", 4])


def layers(x):
    h = P.ReLU()(P.MatMul(transpose_b=True)(x, W) + 1)
    return {"loss": P.Softmax()(h)[:, 1:].mean(), "parts": (h[::-1], [None, "text"])}


@irc.function
def control(x):
    if x.min() < -50:
        raise ValueError("too low")
    steps = 0
    while abs(x).sum() < 60:
        x = x * 1.5 if x.sum() > 0 else x * -2
        steps += 1
    for row in x:
        x = x + row * 0.1
    return P.Mul()(x, steps / 2)


def sizes(x):
    kept = x[x > 0]
    return F.concat([x.reshape(-1), kept])[: x.shape[0] // 2 + 1] * x.shape[0], kept.sum()


def complex_numbers(x):
    z = F.make_complex(x, x * x) * (1 + 2j)
    return F.absolute(F.exp(z * 0.1)), F.real(F.conj(z))


def images(x):
    y = P.Conv2D(2, 2, pad_mode="same")(x.reshape(-1, 1, 2, 2), FILTERS)
    return P.MaxPool(2, 1, "same")(y) + P.AvgPool(2, 1, "same")(y)


def indexes(x):
    order = F.argsort(x, 1)
    picked = F.take_along(x, order - 4, 1) + F.take(x, np.array([-1, 0, 0, 2]), 1)
    return (
        F.pad(picked.cumsum(1), [(0, 0), (1, 2)]),
        x.max(0) * F.stop_gradient(x),
        F.round(x),
        x.argmax(1),
    )


def total(function):
    def loss(x):
        floats = [y for y in tree.leaves(function(x)) if getattr(y, "dtype", None) == "float32"]
        return sum(F.sin(y * 0.1).sum() for y in floats)

    return loss


def assert_same(got, expected):
    assert tree.flatten(got)[1] == tree.flatten(expected)[1]
    for a, b in zip(tree.leaves(got), tree.leaves(expected), strict=True):
        if isinstance(b, np.ndarray | np.generic):
            np.testing.assert_allclose(a, b, 2e-4, 2e-5, strict=True)
        else:
            assert a == b


FUNCTIONS = [layers, control, sizes, complex_numbers, images, indexes]
FUNCTIONS += [irc.grad(total(images)), irc.grad(total(indexes)), irc.vmap(P.LogSoftmax())]


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_round_trip(function, portable, tmp_path):
    irc.save(function, tmp_path / "f.mindir", BATCH, portable=portable)
    loaded = irc.load(tmp_path / "f.mindir")
    assert list(loaded.inputs.values()) == [BATCH]
    for batch in (2, 5):
        x = np.random.default_rng(batch).normal(size=(batch, 4)).astype("float32")
        assert_same(loaded(x), function(x))
    assert_same(irc.compile(loaded)(x), function(x))
    assert_same(irc.grad(total(loaded))(x), irc.grad(total(function))(x))


def test_the_gradient_of_loops_is_saved(tmp_path):
    gradient = irc.grad(total(control))
    irc.save(gradient, tmp_path / "f.mindir", BATCH)
    assert_same(irc.load(tmp_path / "f.mindir")(W), gradient(W))


def test_a_check_is_saved(tmp_path):
    irc.save(control, tmp_path / "f.mindir", BATCH)
    with pytest.raises(RaisedError, match="too low"):
        irc.load(tmp_path / "f.mindir")(W - 100)


@pytest.mark.parametrize("transform", [lambda f: f, irc.vmap])
def test_rules_still_apply(transform, tmp_path):
    def quantized(x):
        return P.FakeQuantPerLayer()(x, np.float32([-6]), np.float32([6]))

    irc.save(transform(quantized), tmp_path / "f.mindir", W)
    loaded = irc.load(tmp_path / "f.mindir")
    np.testing.assert_array_equal(irc.grad(lambda x: loaded(x).sum())(W), np.ones_like(W))


def test_nested_arguments_and_random_streams(tmp_path):
    def f(pair):
        dropout = P.Dropout(0.5, 1, 2)
        return dropout(pair[0])[0], dropout(pair[1])[0]

    irc.save(f, tmp_path / "f.mindir", (W, W))
    assert_same(irc.load(tmp_path / "f.mindir")((W, W)), f((W, W)))


def test_the_suffix_must_name_a_format(tmp_path):
    with pytest.raises(irc.Error, match=r"must end in \.onnx or \.mindir"):
        irc.save(layers, tmp_path / "f.pb", W)
    assert not list(tmp_path.iterdir())
