"""Seeded statistical tests against SciPy's distributions."""

import numpy as np
import pytest
from scipy import stats

import irc
from irc import ops as P

COUNT = 20_000


def test_bernoulli_follows_each_probability(run):
    p = np.array([0, 0.1, 0.7, 1])
    counts = run(P.Bernoulli(seed=3), np.zeros((COUNT, 4), "int32"), p).sum(0)
    assert (counts[0], counts[3]) == (0, COUNT)
    assert all(stats.binomtest(int(counts[k]), COUNT, p[k]).pvalue > 1e-3 for k in (1, 2))


def test_bernoulli_repeats_only_with_a_seed():
    x = np.zeros(100)
    assert (P.Bernoulli(seed=0)(x) == P.Bernoulli(seed=0)(x)).all()
    assert (P.Bernoulli(seed=0)(x) != P.Bernoulli(seed=0, offset=1)(x)).any()
    assert (P.Bernoulli()(x) != P.Bernoulli()(x)).any()


def test_log_normal(run):
    draws = run(P.LogNormalReverse(mean=0.5, std=1.5, seed=1), np.zeros(COUNT, "float32"))
    assert stats.kstest(draws, stats.lognorm(1.5, scale=np.exp(0.5)).cdf).pvalue > 1e-3


def test_truncated_normals_hold_far_into_the_tails(run):
    low, high = np.array([[-1, -np.inf, 8, -300, 0.5], [2, np.inf, np.inf, -200, 0.501]])

    def draw(low, high):
        return P.ParameterizedTruncatedNormal(seed=1)((5, COUNT), 1.0, 2.0, low, high)

    for row, a, b in zip(run(draw, 1 + 2 * low, 1 + 2 * high), low, high, strict=True):
        assert stats.kstest(row, stats.truncnorm(a, b, 1, 2).cdf).pvalue > 1e-3


@pytest.mark.parametrize("high", [2.0, np.inf])
def test_the_mean_gradient_is_the_gradient_of_the_mean(high):
    def mean(centre, scale, low):
        return P.ParameterizedTruncatedNormal(seed=2)((COUNT,), centre, scale, low, high).mean()

    def exact(centre, scale, low):
        return stats.truncnorm.mean((low - centre) / scale, (high - centre) / scale, centre, scale)

    point = np.array([0.3, 1.5, -0.5])
    expected = [(exact(*point + step) - exact(*point - step)) / 2e-5 for step in np.eye(3) * 1e-5]
    np.testing.assert_allclose(irc.grad(mean, (0, 1, 2))(*point), expected, atol=0.02)
