"""`irc.scan` against the same loop in Python."""

import numpy as np
import pytest

import irc
from irc import functional as F


def unrolled(f, init, xs, reverse=False):
    carry, ys, step = init, [], -1 if reverse else 1
    for t in range(len(xs))[::step]:
        carry, y = f(carry, xs[t])
        ys.append(y)
    return carry, F.stack(ys[::step])


def loss(scan, reverse=False):
    def f(w, xs):
        def cell(state, x):
            h = np.tanh(state["h"] @ w + x)
            return {"total": state["total"] + h.sum(), "h": h}, h * x

        state, ys = scan(cell, {"h": np.zeros(3, "f4"), "total": 0.0}, xs, reverse=reverse)
        return state["total"] + (ys * ys).cumsum(0).sum()

    return f


@pytest.fixture
def args(normal):
    return normal(3, 3).astype("f4"), normal(4, 3).astype("f4")


@pytest.mark.parametrize("reverse", [False, True])
def test_values_and_gradients(run, args, reverse):
    got = run(irc.value_and_grad(loss(irc.scan, reverse), (0, 1)), *args)
    want = irc.value_and_grad(loss(unrolled, reverse), (0, 1))(*args)
    for a, b in zip([got[0], *got[1]], [want[0], *want[1]], strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, strict=True)


def test_jvp_and_vmap(args):
    w, xs = args
    for transform in (
        lambda f: irc.jvp(f, args, args)[1],
        lambda f: irc.vmap(irc.grad(f), (None, 0))(w, np.stack([xs, -2 * xs])),
    ):
        np.testing.assert_allclose(transform(loss(irc.scan)), transform(loss(unrolled)), rtol=1e-4)


@pytest.mark.parametrize("suffix", ["onnx", "mindir"])
def test_a_saved_scan_takes_any_length(tmp_path, args, suffix):
    w, xs = args
    irc.save(loss(irc.scan), tmp_path / f"f.{suffix}", w, irc.Spec("float32", ["n", 3]))
    got = irc.grad(irc.load(tmp_path / f"f.{suffix}"))(w, xs[:2])
    np.testing.assert_allclose(got, irc.grad(loss(unrolled))(w, xs[:2]), rtol=1e-4)


def test_a_length_in_place_of_rows():
    carry, ys = irc.scan(
        lambda c, _: ((c[1], c[0] + c[1]), {"n": c[0], "no": None}), (0, 1), None, 6
    )
    np.testing.assert_equal((carry, ys), ((8, 13), {"n": [0, 1, 1, 2, 3, 5], "no": None}))
    assert type(ys["n"]) is np.ndarray


def test_a_python_number_takes_the_dtype_that_a_step_gives_it():
    total, ys = irc.scan(lambda c, x: (c + x, None), 0, np.float16([0.5, 1]))
    assert (total, total.dtype, ys) == (1.5, np.float16, None)
    assert irc.scan(lambda c, _: (c + 0.25, None), 0, length=2)[0] == 0.5


def test_no_steps(run):
    carry, ys = run(lambda xs: irc.scan(lambda c, x: (c + x, x), np.ones(2), xs), np.ones((0, 2)))
    assert carry.tolist() == [1, 1] and ys.shape == (0, 2)


@pytest.mark.parametrize(
    ("f", "init", "xs", "message"),
    [
        (lambda c, x: c, 0.0, np.ones(2), r"pair \(carry, y\)"),
        (lambda c, x: ((c, c), x), 0.0, np.ones(2), "has the structure"),
        (lambda c, x: (None, x), 0.0, np.ones(2), "None just where"),
        (lambda c, x: (c + x, x), np.float32(0), np.ones(2), "changes from float32"),
        (lambda c, x: (c, x), 0.0, (np.ones(2), np.ones(3)), r"one length.*\[2, 3\]"),
        (lambda c, x: (c, x), 0.0, [1.0, 2.0], "make a list into an array"),
        (lambda c, x: (c, x), 0.0, None, "xs or a length"),
        (lambda c, x: (c, "a"), 0.0, np.ones(2), "arrays or numbers in y"),
    ],
)
def test_refusals(f, init, xs, message):
    with pytest.raises(irc.Error, match=message):
        irc.scan(f, init, xs)
