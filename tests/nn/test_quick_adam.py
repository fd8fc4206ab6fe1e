"""The trainer's form of Adam gives what the plain formula gives, also on onnxruntime."""

import numpy as np
import pytest

import irc
from irc.nn.optimizers import adam_step, quick_adam_step


@pytest.mark.parametrize("betas", [(0.9, 0.999), (0.0, 0.0), (0.999, 0.5)])
def test_it_agrees_with_the_plain_step(betas):
    rng = np.random.default_rng(0)
    weight, m, v, gradient = rng.normal(size=(4, 256, 256)).astype("float32")
    v, gradient = v * v, gradient * np.float32(10.0 ** rng.integers(-6, 6, gradient.shape))
    weight[0] = m[0] = v[0] = gradient[0] = 0
    quick = irc.compile(lambda *args: quick_adam_step(*args, betas))
    plain = irc.compile(lambda *args: adam_step(*args, betas))
    for rate in (1e-3, 0.5, 1e-38, 0):
        args = weight, m, v, gradient, np.float32(rate), np.float32(1e-8)
        for got, want in zip(quick(*args), plain(*args), strict=True):
            np.testing.assert_allclose(got, want, 1e-5, 1e-6)
    np.testing.assert_array_equal(quick(*args)[0], weight)
