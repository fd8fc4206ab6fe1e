import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

from irc import ops as P


@pytest.mark.parametrize("p", [0, 1, 2, 5, -2, np.inf, -np.inf])
def test_lp_norm_is_numpys_at_any_magnitude(run, normal, p):
    x = normal(3, 4)
    expected = np.linalg.norm(x, p, 1) * (1e20 if p else 1)
    assert_allclose(run(P.LpNorm(1, p), np.float32(x * 1e20)), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (P.LpNorm(0, 3), 0),
        (lambda x: P.EuclideanNorm()(x, 0), 0),
        (lambda x: P.ClipByNorm()(x, 1.0), 1),
        (P.Renorm(2, 0, 1.0), 1),
        (P.ReduceStd(), 0),
    ],
)
def test_the_gradient_at_the_origin_is_finite(gradient, function, expected):
    assert gradient(function, np.zeros(3, "float32")).tolist() == [expected] * 3


def test_running_log_sums_span_any_range(run, gradient):
    x = np.array([-np.inf, -2000, -1999, 5, 3000, 2999])
    assert_allclose(run(lambda x: P.CumulativeLogsumexp()(x, 0), x), np.logaddexp.accumulate(x))
    expected = sum(np.pad(scipy.special.softmax(x[:k]), (0, 6 - k)) for k in range(2, 7))
    assert_allclose(gradient(lambda x: P.CumulativeLogsumexp()(x, 0)[1:], x), expected)


def test_an_exclusive_running_log_sum_starts_at_the_lowest_finite_value(run):
    got = run(lambda x: P.CumulativeLogsumexp(exclusive=True)(x, 0), np.float32([1, 2]))
    assert got.tolist() == [np.finfo("float32").min, 1]


def test_a_zero_makes_a_norm_of_negative_order_zero(run):
    assert run(P.LpNorm(0, -2, epsilon=0), np.array([0.0, 1])) == 0
