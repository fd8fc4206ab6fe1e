import pytest

import irc


@pytest.fixture(params=["numpy", "onnxruntime"])
def run(request):
    """Call a function on one back end. In ONNX every array, indices too, is a run-time input."""
    if request.param == "numpy":
        return lambda f, *args: f(*args)
    return lambda f, *args: irc.compile(f, backend="onnxruntime")(*args)


@pytest.fixture
def gradient(run):
    """The gradient of the sum of a function's result, for its first argument."""
    return lambda f, *args: run(irc.grad(lambda *xs: f(*xs).sum()), *args)
