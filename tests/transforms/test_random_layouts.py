"""Random chains of layout operations on unknown sizes: one lowered gradient serves every size."""

import random

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import irc
from irc import functional as F
from irc.support import tree


def step(rng, x, y):
    """One operation on 3-d arrays whose sizes, but for the last, may be unknown."""
    axis, kind = rng.randrange(3), rng.randrange(14)
    at = (slice(None),) * axis
    a, b, c = x.shape
    bounds = [rng.choice([None, -2, -1, 0, 1, 2]) for _ in range(2)]
    choices = [
        lambda: F.transpose(x, rng.sample(range(3), 3)),
        lambda: F.reshape(x, rng.choice([(a * b, 1, c), (a, b * c, 1), (c, a, b), (1, b, a * c)])),
        lambda: F.concat([x[(*at, slice(*bounds, rng.choice([1, 2, -1, -2])))], x], axis),
        lambda: F.pad(x, F.replace_at([(0, 0)] * 3, axis, (rng.randrange(2), rng.randrange(3)))),
        lambda: x * F.sin(y).sum() + y.mean(),
        lambda: x - x.mean(axis, keepdims=True),
        lambda: F.sin(x) * F.sum(x, rng.sample(range(3), 2), True),
        lambda: F.take(x, np.array([0, -1, 0]), axis),
        lambda: F.cumsum(x, axis, rng.random() < 0.5, rng.random() < 0.5),
        lambda: F.tanh(x @ F.swapaxes(x, 1, 2)),
        lambda: x[(*at, slice(1))] + F.sum(y, None, True) * x,
        lambda: F.concat([F.cos(x[(*at, slice(1, None))]), x[(*at, slice(1))] * 2], axis),
        lambda: -F.tile(x, F.replace_at((1, 1, 1), axis, 2)) + 1,
        lambda: F.cumprod(F.cos(x), axis),
    ]
    return choices[kind]()


def program(seed):
    def loss(x, y):
        rng, values = random.Random(seed), [x, y, x * y]
        for _ in range(6):
            values.append(step(rng, rng.choice(values[-2:]), rng.choice(values)))
        return F.sin(values[-1]).sum() + F.cos(values[-2]).mean()

    return loss


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(8, 200))]
)
def test_one_file_serves_every_size(seed):
    loss, rng = program(seed), np.random.default_rng(seed)
    both = irc.value_and_grad(loss, (0, 1))
    model = irc.to_onnx(both, irc.Spec("float64", ["n", "k", 2]), irc.Spec("float64", ["m", 1, 2]))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for n, m, k in ((3, 3, 2), (1, 2, 3), (2, 1, 1)):
        x, y = 0.5 * rng.standard_normal((n, k, 2)), 0.5 * rng.standard_normal((m, 1, 2))
        feed = dict(zip([i.name for i in session.get_inputs()], (x, y), strict=True))
        value, (dx, dy) = both(x, y)
        for got in (session.run(None, feed), tree.leaves(irc.compile(both)(x, y))):
            for a, b in zip(got, (value, dx, dy), strict=True):
                assert_allclose(a, b, rtol=1e-7, atol=1e-8, strict=True)
        slope = (loss(x + 1e-7 * x, y - 1e-7) - loss(x - 1e-7 * x, y + 1e-7)) / 2e-7
        assert_allclose(np.vdot(dx, x) - dy.sum(), slope, rtol=1e-3, atol=1e-4)
