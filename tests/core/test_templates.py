"""A rule's equations are copied only for operands that it cannot tell apart."""

import numpy as np

import irc
from irc import core
from irc.runtime.program import Rule


def test_a_rule_runs_once_for_operands_of_one_type(monkeypatch):
    def f(x):
        for _ in range(20):
            x = core.sin(x)
        return (x * x).sum()

    calls, gradients = [], Rule.gradients

    def counted(rule, *args):
        calls.append(rule.name)
        return gradients(rule, *args)

    monkeypatch.setattr(Rule, "gradients", counted)
    x = y = np.array([0.3, 0.8])
    slope = 1
    for _ in range(20):
        slope, y = slope * np.cos(y), np.sin(y)
    np.testing.assert_allclose(irc.grad(f)(x), 2 * y * slope)
    assert len(calls) <= 4


def test_operands_that_differ_in_more_than_their_values(normal):
    def f(x, y, fixed):
        a, b = x * x, x * y  # one operand twice, then two
        c = (a * fixed) * (fixed * b)  # a gradient for either side
        return core.sin(c.sum(0) @ c.sum(1) + (c * x[:1]).sum() + (c * x[:, :1]).sum())

    x, y, fixed = normal(3, 3, 3)
    direction, step = normal(3, 3), 1e-6
    change = f(*map(core.asarray, (x + step * direction, y, fixed))).value
    change = change - f(*map(core.asarray, (x - step * direction, y, fixed))).value
    got = irc.compile(irc.grad(f, (0, 1)), backend="numpy")(x, y, fixed)[0]
    np.testing.assert_allclose((got * direction).sum(), change / (2 * step), 1e-6)
