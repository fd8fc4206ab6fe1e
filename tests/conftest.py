import numpy as np
import onnx
import onnxruntime
import pytest

import irc
from irc.core.primitives.convert import at_boundary
from irc.onnx.export.writer import to_model
from irc.runtime.staging import stage
from irc.support import tree
from tools.fetch_mindspore_rules import fetch


@pytest.fixture(scope="session")
def mindspore_rules():
    """The folder of MindSpore 2.0.0's 147 rule files. It may download, so it is for slow tests."""
    return fetch()


@pytest.fixture(params=["eager", "numpy", "onnxruntime"])
def run(request):
    """Call a function directly, or compiled for a back end, where every array is an input."""
    if request.param == "eager":
        return lambda f, *args: f(*args)
    return lambda f, *args: irc.compile(f, backend=request.param)(*args)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def normal(rng):
    return lambda *shape: rng.standard_normal(shape)


def _session(model):
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [value.name for value in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, map(np.asarray, arrays), strict=True)))


@pytest.fixture
def session():
    """A checked model as a function, run by a plain onnxruntime session."""
    return _session


@pytest.fixture
def agrees():
    """Lower a function once, and compare it with the interpreter on each set of arguments."""

    def check(f, examples, *calls, opset=None):
        model = to_model(stage(f, examples), opset)
        run = _session(model)
        for args in calls or [examples]:
            for got, want in zip(run(*args), tree.leaves(at_boundary(f, args, {})), strict=True):
                np.testing.assert_allclose(got, want, rtol=2e-5, atol=1e-6, strict=True)
        return model

    return check
