import numpy as np
import pytest
from numpy.testing import assert_allclose

import irc
from irc import functional as F


@irc.function
def branch(c, x):
    if c:
        return x * x
    return 3 * x


@irc.function
def grow(x):
    y = x
    while y < 10:
        y = y * x
    return y


@irc.function
def nested(x, n):
    total = 0.0
    for i in range(n):
        for _ in range(i):
            total += x * x if i % 2 else x
    return total


@irc.function
def safe_root(x):
    return F.sqrt(x) if x > 0 else 0 * x


@irc.function
def checked(x):
    if x < 0:
        raise ValueError("x is negative")
    return x * x


def powers(x):
    return 1 if x >= 10 else int(np.ceil(np.log(10) / np.log(x)))


@pytest.mark.parametrize(("c", "expected"), [(True, 4), (False, 3)])
def test_a_branch_not_taken(run, c, expected):
    assert run(irc.grad(branch, 1), np.array(c), np.float32(2)) == expected


@pytest.mark.parametrize("x", [1.5, 3.0, 12.0])
def test_a_loop_in_every_mode(run, x):
    n, x = powers(x), np.array(x)
    forward = lambda f: lambda x: irc.jvp(f, (x,), (1.0,))[1]  # noqa: E731
    for mode in (irc.grad, forward):
        assert_allclose(run(mode(grow), x), n * x ** (n - 1))
    for f in (irc.grad(irc.grad(grow)), forward(irc.grad(grow)), irc.grad(forward(grow))):
        assert_allclose(run(f, x), n * (n - 1) * x ** (n - 2))


def test_examples_that_stop_at_different_steps(run):
    x = np.array([1.5, 12.0, 3.0])
    n = np.array([powers(v) for v in x])
    assert_allclose(run(irc.vmap(grow), x), x**n)
    assert_allclose(run(irc.vmap(irc.grad(grow)), x), n * x ** (n - 1))
    assert_allclose(run(irc.grad(lambda x: irc.vmap(grow)(x).sum()), x), n * x ** (n - 1))
    second = n * (n - 1) * x ** (n - 2)
    assert_allclose(run(irc.vmap(irc.grad(irc.grad(grow))), x), second)
    assert_allclose(run(irc.grad(lambda x: irc.vmap(irc.grad(grow))(x).sum()), x), second)


def test_nested_loops_with_traced_bounds(run):
    counts = np.array([0, 1, 4, 3])
    expected = [0, 0, 4 * 2 * 1.5 + 2, 2 * 1.5 + 2]
    assert_allclose(run(irc.vmap(irc.grad(nested), (None, 0)), np.array(1.5), counts), expected)
    assert_allclose(run(irc.grad(nested), np.array(1.5), np.array(4)), expected[2])


def test_a_mapped_branch_makes_no_nan(run):
    x = np.array([4.0, 0.0, -1.0])
    assert_allclose(run(irc.grad(lambda x: irc.vmap(safe_root)(x).sum()), x), [0.25, 0, 0])
    assert_allclose(run(irc.vmap(irc.grad(safe_root)), x), [0.25, 0, 0])


def test_a_raise_survives_differentiation(run):
    assert run(irc.grad(checked), np.array(2.0)) == 4
    assert_allclose(run(irc.vmap(irc.grad(checked)), np.array([1.0, 2])), [2, 4])
    with pytest.raises(irc.Error, match="x is negative"):
        run(irc.grad(checked), np.array(-2.0))


def test_a_loops_gradient_is_a_loop():
    kinds = [node.op_type for node in irc.to_onnx(irc.grad(grow), np.float32(2)).graph.node]
    assert kinds.count("Loop") == 2
