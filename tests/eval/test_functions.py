"""A compiled function must agree with Python itself, both run at once and traced."""

import math

import numpy as np
import pytest

import irc
from irc import core, limits
from irc import functional as F
from irc.core import graph
from irc.core.scope import trace
from irc.core.spec import Spec
from irc.errors import LimitError, RaisedError, UnsupportedError
from irc.support import tree


def traced(function, example):
    """The function traced once, for any length, as a function of arrays."""
    vector = Spec(example.dtype, ["n"]).to_type({})
    compiled = irc.function(function)
    closed, _ = trace(lambda x: list(map(core.asarray, tree.leaves(compiled(x)))), [vector])
    return lambda x: graph.execute(closed, [x])


def branches(x):
    scale, name = 2, "same"
    if x.sum() > 0:
        scale, y = 3.5, (x, [x * 2])
    elif x.shape == (2,):
        return x, 0.0
    else:
        y = (-x, [0.0])
    return y[0] * scale + y[1][0], len(name) * 1.0


def counts(x):
    steps = 0
    while abs(x).sum() < 100:
        x, steps = x * 2, steps + 1
    return x, steps


def accumulates(x):
    total = 0
    for i in range(len(x)):
        total = total + x * i
    return total


def reads_scalar_first(x):
    state, seen = 1.0, 0.0
    for _ in range(x.shape[0]):
        seen = seen + F.reduce_sum(state)
        state = state * x
    return seen


def returns_early(x):
    for i, value in enumerate(x):
        if value > 1:
            return x * value, i
    return x, -1


def breaks(x):
    rows = (x, x * 2, x * 3, x * 4)
    total = x * 0
    for row in rows:
        if total.sum() > 5:
            break
        total = total + row
    return total


def nests(x):
    total = 0.0
    for i in range(int(abs(x[0])) + 1):
        for j in range(i, -1, -2):
            total += j * x[-1] if j % 2 else math.sqrt(j + 1)
    return total


def compares_sizes(x):
    n = x.shape[0]
    return n > 2 and n != 4, (n, 1) < (3, 2), n in (1, 2), max(n, 3), min(x[0], x[-1]), not n


def walks_backwards(x):
    total = 0.0
    for a, b in zip(reversed(x), x[1:]):  # noqa: B905
        total = total * 0.5 + a * b
    return total


FUNCTIONS = [branches, counts, accumulates, reads_scalar_first, returns_early, breaks, nests]
FUNCTIONS += [compares_sizes, walks_backwards]
INPUTS = [np.array(v, "float32") for v in ([1, 2, 3], [-1, -2], [-4, 0.5, 1, -2], [200])]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_agrees_with_python(function):
    run_traced = traced(function, INPUTS[0])
    for x in INPUTS:
        expected = tree.leaves(function(x))
        for got in (tree.leaves(irc.function(function)(x)), run_traced(x)):
            for a, b in zip(got, expected, strict=True):
                np.testing.assert_allclose(a, b, rtol=1e-5)


def check(x):
    if x.min() < 0:
        raise ValueError(f"negative, in rank {x.ndim}")


def checks_in_helper(x):
    check(x)
    return x * 2


def checks_in_loop(x):
    y = x
    while y.sum() > 5:
        y = y - 2
        check(y)
    return x


@pytest.mark.parametrize("function", [checks_in_helper, checks_in_loop])
def test_a_raise_survives_tracing(function):
    good, bad = np.float32([3, 4]), np.float32([-1, 9])
    for run in (traced(function, good), lambda x: [irc.function(function)(x)]):
        np.testing.assert_array_equal(run(good)[0], function(good))
        with pytest.raises(RaisedError, match="ValueError: negative, in rank 1"):
            run(bad)


def test_a_variable_that_one_branch_sets_is_refused():
    def f(x):
        if x.sum() > 0:
            y = x
        return y + 1

    with pytest.raises(irc.Error, match="not every path"):
        traced(f, INPUTS[0])


def test_a_growing_list_in_a_traced_loop_is_refused():
    def f(x):
        return [v * 2 for v in x]

    with pytest.raises(UnsupportedError, match="a list of"):
        traced(f, INPUTS[0])


def depth(n):
    return 0 if n == 0 else 1 + depth(n - 1)


def spins(n):
    return spins(n + 1)


def test_limits(monkeypatch):
    assert irc.function(depth)(3000) == 3000
    with pytest.raises(LimitError, match="depth: its calls nest"):
        irc.function(depth)(-1)
    with pytest.raises(LimitError, match="write a loop"):
        traced(lambda x: depth(x.shape[0]), INPUTS[0])
    with pytest.raises(LimitError, match="longer than"):
        irc.function(lambda n: (0,) * n)(10**12)
    monkeypatch.setattr(limits, "LOOP_STEPS", 50)
    for endless, argument in ((spins, 0), (counts, np.zeros(2))):
        with pytest.raises(LimitError, match=r"with irc\.limits\.LOOP_STEPS"):
            irc.function(endless)(argument)


def test_python_errors_become_ours():
    def f(items, k):
        return 1 / items[k]

    for k, cause in ((0, "ZeroDivisionError"), (5, "IndexError"), ("a", "TypeError")):
        with pytest.raises(irc.Error, match=f"f: {cause}"):
            irc.function(f)((0, 1), k)


def test_arguments_bind_as_in_python_and_numpy_does_not_promote():
    @irc.function
    def f(x, /, y=2, *rest, scale=1, **more):
        return x * y * scale + sum(rest) + more.get("shift", 0)

    result = f(np.float32([1]), np.int32([3]), 1, 2, scale=2, shift=10)
    assert result.dtype == np.float32
    assert result.tolist() == [19]


def test_a_number_is_not_spread_over_the_other_branch():
    def f(x):
        return F.reduce_sum(1.0 if x[0] > 0 else x)

    with pytest.raises(UnsupportedError, match="give a number and float32"):
        traced(f, INPUTS[0])
