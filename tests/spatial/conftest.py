import numpy as np
import onnxruntime
import pytest

import irc


@pytest.fixture(params=["numpy", "onnxruntime"])
def run(request):
    """Call a function on arrays with each back end."""
    if request.param == "numpy":
        return lambda function, *args: function(*args)
    return lambda function, *args: irc.compile(function, backend="onnxruntime")(*args)


@pytest.fixture
def run_unsized():
    """Run a function's ONNX model, lowered with the given axes of each argument unknown."""

    def run(function, args, axes):
        specs = [
            irc.Spec(x.dtype, [f"n{k}" if k in unknown else n for k, n in enumerate(x.shape)])
            for x, unknown in zip(args, axes, strict=True)
        ]
        session = onnxruntime.InferenceSession(irc.to_onnx(function, *specs).SerializeToString())
        return session.run(
            None, dict(zip([i.name for i in session.get_inputs()], args, strict=True))
        )

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)
