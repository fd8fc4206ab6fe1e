import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import irc
from irc import functional as F
from irc import ops as P

FORMULAS = {
    "Elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "SeLU": lambda x: 1.05070098 * np.where(x > 0, x, 1.67326324 * np.expm1(x)),
    "GeLU": lambda x: x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2,
    "FastGeLU": lambda x: x * special.expit(1.702 * x),
    "SiLU": lambda x: x * special.expit(x),
    "Softplus": lambda x: np.logaddexp(0, x),
    "Mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "Softsign": lambda x: x / (1 + abs(x)),
    "HSwish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "HSigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
    "ReLU6": lambda x: np.clip(x, 0, 6),
    "SoftShrink": lambda x: np.sign(x) * np.maximum(abs(x) - 0.5, 0),
    "HShrink": lambda x: x * (abs(x) > 0.5),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_formula(name):
    x = np.linspace(-15, 15, 97)
    assert_allclose(getattr(P, name)()(x), FORMULAS[name](x), rtol=1e-7, atol=1e-14)


@pytest.mark.parametrize(("dtype", "huge"), [("float32", 3e38), ("float16", 6e4)])
def test_slopes_far_from_zero_do_not_overflow(run, dtype, huge):
    ramps = "Elu CeLU GeLU FastGeLU SiLU Softplus Mish HSwish".split()
    flats = "Softsign Sigmoid Tanh HSigmoid ReLU6".split()
    ops = [getattr(P, name)() for name in ramps + flats]
    x = np.array([-huge, huge], dtype)
    slopes = run(lambda x: [irc.vjp(op, x)[1](F.ones_like(x))[0] for op in ops], x)
    assert {slope.dtype for slope in slopes} == {x.dtype}
    assert_allclose(slopes, [[0, 1]] * len(ramps) + [[0, 0]] * len(flats), atol=1e-6)


@pytest.mark.parametrize(
    ("op", "kinks", "slopes"),
    [
        (P.ReLU(), [0], [0]),
        (P.ReLU6(), [0, 6], [0, 1]),
        (P.HSwish(), [-3, 3], [0, 1]),
        (P.HSigmoid(), [-3, 3], [0, 0]),
        (P.SoftShrink(), [-0.5, 0.5], [0, 0]),
        (P.Elu(0.25), [0], [0.25]),
        (lambda x: P.PReLU()(x, np.float32([0.25])), [0], [0.25]),
    ],
)
def test_slopes_at_kinks(gradient, op, kinks, slopes):
    assert_array_equal(gradient(op, np.float32(kinks)), slopes)


def test_softplus_is_smooth_at_zero(gradient):
    assert_allclose(gradient(irc.grad(P.Softplus()), np.zeros((), "float32")), 0.25)


def test_selu_below_zero(gradient):
    assert_allclose(gradient(P.SeLU(), np.float32([-2, -30])), [0.237933, 1.64516e-13], rtol=1e-4)


@pytest.mark.parametrize("repeats", [1, 10_000])
def test_an_inactive_unit_stops_an_infinite_cotangent(gradient, repeats):
    x = np.tile(np.float32([-1, 4]), repeats)
    assert_array_equal(gradient(lambda x: F.sqrt(P.ReLU()(x)), x), np.tile([0, 0.25], repeats))
    assert_array_equal(gradient(lambda x: F.square(P.ReLU()(x)), x), np.tile([0, 8], repeats))


def test_softmax_over_several_axes_of_large_values(run, normal):
    x = (normal(2, 3, 4) + 1000).astype("float32")
    assert_allclose(run(P.Softmax((0, 2)), x), special.softmax(x, (0, 2)), rtol=1e-5)


def test_softmax_of_masked_scores(gradient):
    x = np.float32([[0, 0, -np.inf]])
    assert_allclose(gradient(lambda x: P.Softmax()(x)[:, 0], x), [[0.25, -0.25, 0]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: P.CeLU(0.0), "alpha must not be 0"),
        (lambda: P.SoftShrink(-1.0), "lambd must be at least 0"),
        (lambda: P.GeLU()(np.arange(3)), "must hold float values"),
        (lambda: P.GLU()(np.ones((2, 3))), "even size"),
        (lambda: P.PReLU()(np.ones((2, 3)), np.ones(2)), r"weight must have the shape \[3\]"),
        (lambda: P.ReluGrad()(np.ones(1), np.ones(3)), "gradient must have the shape"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(irc.Error, match=message):
        call()
