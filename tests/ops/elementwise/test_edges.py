"""Inputs on which gradients of element-wise operators go wrong, with the right values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irc
from irc import functional as F
from irc import ops as P

INF = np.inf
CASES = [
    (P.Pow(), "float32", ([0, 0, 0], [0, 1, 2]), ([0, 1, 0], [0, 0, 0])),
    (P.Pow(), "float16", (0.001, -0.5), (-15805, -218.4)),
    (P.Maximum(), "float32", (1, 1), (0.5, 0.5)),
    (P.Minimum(), "float32", ([1, 0], 1), ([0.5, 1], 0.5)),
    (P.Div(), "float32", (1e20, 1e20), (1e-20, -1e-20)),
    (P.RealDiv(), "float16", (300, 300), (1 / 300, -1 / 300)),
    (P.DivNoNan(), "float32", ([1, 1e20], [0, 1e20]), ([0, 1e-20], [0, -1e-20])),
    (P.Xdivy(), "float32", ([0, 0], [2, 0]), ([0.5, 0], [0, 0])),
    (P.Xlogy(), "float32", ([0, 0], [np.e, 0]), ([1, 0], [0, 0])),
    (P.MulNoNan(), "float32", ([INF, 3], [0, 0]), ([0, 0], [0, 3])),
    (
        P.Atan2(),
        "float32",
        ([0, 1e30, 1e-30], [0, 1e30, 1e-30]),
        ([0, 5e-31, 5e29], [0, -5e-31, -5e29]),
    ),
    (P.Atan(), "float16", (300,), (1 / 90001,)),
    (P.Asinh(), "float32", (1e30,), (1e-30,)),
    (P.Acosh(), "float32", (1e30,), (1e-30,)),
    (P.Expm1(), "float32", (-30,), (np.exp(-30),)),
    (P.Reciprocal(), "float16", (300,), (-1 / 90000,)),
    (P.Abs(), "float32", ([-2, 0, 2],), ([-1, 0, 1],)),
    (P.Mod(), "float32", (1, 0.1), (1, -9)),
    (lambda x, y: F.abs(F.make_complex(x, y)), "float32", (0, 0), (0, 0)),
    (lambda x: F.clip(x, 0, 1), "float32", ([-1, 0, 1, 2],), ([0, 1, 1, 0],)),
    (F.reduce_max, "float32", ([3, 3, 1],), ([0.5, 0.5, 0],)),
    (F.reduce_prod, "float32", ([2, 0, 3, 4],), ([0, 24, 0, 0],)),
    (F.reduce_mean, "float16", (np.full(70000, 2),), (np.full(70000, 1 / 70000),)),
    (P.Add(), "float32", (np.ones((4, 0)), np.ones((4, 1))), (np.ones((4, 0)), np.zeros((4, 1)))),
]


@pytest.mark.parametrize(("op", "dtype", "inputs", "expected"), CASES)
def test_gradient_of_the_sum(run, op, dtype, inputs, expected):
    args = [np.array(x, dtype) for x in inputs]
    gradients = run(irc.grad(lambda *xs: op(*xs).sum(), tuple(range(len(args)))), *args)
    for got, want in zip(gradients, expected, strict=True):
        rtol = 1e-2 if dtype == "float16" else 1e-5
        assert_allclose(got, np.array(want, dtype), rtol=rtol, strict=True)


@pytest.mark.parametrize(("power", "expected"), [(0, 0), (1, 0), (2.0, 2), (3, 0)])
def test_second_derivative_of_a_power_at_zero(run, power, expected):
    assert run(irc.grad(irc.grad(lambda x: F.power(x, power))), np.float32(0)) == expected
