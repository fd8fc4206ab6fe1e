import pytest

import irc


@pytest.fixture(params=["eager", "numpy", "onnxruntime"])
def run(request):
    """Call a function directly, or compiled for a back end."""
    if request.param == "eager":
        return lambda f, *args: f(*args)
    return lambda f, *args: irc.compile(f, backend=request.param)(*args)
