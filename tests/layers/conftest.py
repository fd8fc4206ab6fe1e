import numpy as np
import pytest

import irc


@pytest.fixture(params=["numpy", "onnxruntime"])
def run(request):
    """run(f, *arrays): f's results on each back end."""
    if request.param == "numpy":
        return lambda function, *arrays: function(*arrays)
    return lambda function, *arrays: irc.compile(function, backend="onnxruntime")(*arrays)


@pytest.fixture
def gradient(run):
    """gradient(f, x, *others): the gradient for x of the sum of f's first result."""

    def of(function, *arrays):
        def total(*xs):
            out = function(*xs)
            return (out[0] if isinstance(out, tuple) else out).sum()

        return run(irc.grad(total), *arrays)

    return of


@pytest.fixture
def normal():
    rng = np.random.default_rng(0)
    return lambda *shape: rng.standard_normal(shape)
