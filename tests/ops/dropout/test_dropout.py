import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import irc
from irc import ops as P
from irc.nn.random import uniform

COUNT = 40_000
ONES = np.ones(COUNT, "float32")


def draws(*key):
    return np.asarray(uniform(COUNT, *key))


def assert_rate(events, probability):
    assert stats.binomtest(int(events.sum()), events.size, probability).pvalue > 1e-5


def test_draws_are_uniform_and_unrelated():
    series = [draws(1, 0), draws(2, 0), draws(1, 1), draws(1, 0, 0), draws(1, 0, 1), draws(1, 0, 2)]
    assert all(stats.kstest(s, "uniform").pvalue > 1e-4 for s in series)
    lagged = [np.roll(series[0], lag) for lag in (1, 2, 256)]
    assert abs(np.corrcoef(series + lagged) - np.eye(9)).max() < 4.5 / COUNT**0.5


def test_a_step_gives_the_same_mask_on_both_back_ends(run):
    _, mask = run(P.Dropout(0.7, Seed0=5), ONES, np.array(3))
    assert_array_equal(mask, draws((5, 0), 0, 3) < np.float32(0.7))


def test_one_compiled_graph_varies_its_mask_with_the_step():
    fast = irc.compile(irc.grad(lambda x, step: P.Dropout(0.5)(x, step)[0].sum()))
    first, second, again = (fast(ONES, np.array(step)) > 0 for step in (0, 1, 0))
    assert_array_equal(first, again)
    assert_rate(first & second, 0.25)


def test_calls_and_unseeded_instances_are_independent():
    op = P.Dropout(0.5, Seed0=1)
    assert_rate(op(ONES)[1] == op(ONES)[1], 0.5)
    assert_rate(P.Dropout(0.5)(ONES)[1] == P.Dropout(0.5)(ONES)[1], 0.5)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: P.Dropout(0.8, 1), (COUNT,)),
        (lambda: P.Dropout2D(0.8, 1), (100, 100, 2, 2)),
        (lambda: P.Dropout3D(0.8, 1), (100, 100, 1, 2, 2)),
    ],
)
def test_the_gradient_uses_the_forward_mask(run, make, shape):
    def both(x):
        y, pull = irc.vjp(lambda x: make()(x)[0], x)
        return y, pull(x)[0]

    y, dx = run(both, ONES.reshape(shape))
    assert_array_equal(y, dx)
    assert_allclose(np.unique(y), [0, 1.25])
    units = y.reshape(*shape[:2], -1)
    assert (units == units[..., :1]).all()
    assert_rate(units[..., 0] > 0, 0.8)


def test_packed_masks(run):
    mask = run(lambda p: P.DropoutGenMask(1, 2)((COUNT + 1,), p), np.array(0.3, "float32"))
    assert (mask.dtype, mask.shape) == (np.uint8, (5008,))
    bits = np.unpackbits(mask, bitorder="little")[:COUNT]
    assert_rate(bits, 0.3)
    assert_array_equal(run(lambda x, m: P.DropoutDoMask()(x, m, 0.25), ONES, mask), 4 * bits)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: P.Dropout(0.0), "greater than 0"),
        (lambda: P.Dropout()(ONES, 1.5), "step must be one integer"),
        (lambda: P.Dropout2D()(ONES), "rank 4"),
        (lambda: P.DropoutGenMask()((4,), 1.5), "keep_prob must be from 0 to 1"),
        (lambda: P.DropoutDoMask()(ONES, np.ones(2, "uint8"), 0.5), "must hold 40000 bits"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(irc.Error, match=message):
        call()
