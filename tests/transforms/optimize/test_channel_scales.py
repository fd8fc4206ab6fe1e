import numpy as np
import pytest

import irc
from irc import functional as F
from irc import ops as P
from irc.runtime.staging import stage
from irc.transforms.optimize import tune

IMAGES = (2, 4, 5, 5)


def layer(x, w, b, scale, shift, mean, *, is_training=False, skip=False):
    convolved = F.conv(x, w, pads=[(1, 1)] * 2, groups=2) + b.reshape(4, 1, 1)
    y = P.BatchNorm(is_training)(convolved, scale, shift, mean, mean * mean + 1)[0]
    return F.tanh(y + convolved if skip else y).sum()


def counts(function, args):
    """The convolutions, and the products that are as large as the images."""
    equations = tune(stage(function, args).graph).equations
    names = [e.primitive.name for e in equations if e.outputs[0].ndim == 4]
    products = [e for e in equations if e.primitive.name == "Mul" and e.outputs[0].shape == IMAGES]
    return sum(name.startswith("CoreConv") for name in names), len(products)


@pytest.fixture
def args(normal):
    return normal(*IMAGES), normal(4, 2, 3, 3) / 4, *normal(4, 4)


def test_inference_statistics_cost_no_pass_over_the_images(args):
    both = irc.value_and_grad(layer, tuple(range(6)))
    assert counts(layer, args) == (1, 0)
    assert counts(both, args) == (3, 1)  # the one product is in the slope of tanh


@pytest.mark.parametrize("how", [{}, {"is_training": True}, {"skip": True}])
@pytest.mark.parametrize("varied", [range(6), (0,), (3,), (2, 4)])
def test_results_stay_and_no_convolution_is_added(args, how, varied):
    both = irc.value_and_grad(lambda *xs: layer(*xs, **how), tuple(varied))
    assert counts(both, args)[0] == 1 + len({0, 1} & set(varied))
    (value, gradients), (expected_value, expected) = irc.compile(both)(*args), both(*args)
    for got, want in zip([value, *gradients], [expected_value, *expected], strict=True):
        np.testing.assert_allclose(got, want, atol=1e-10)
