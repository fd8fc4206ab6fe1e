import numpy as np
import onnx
import onnxruntime
import pytest

from irc import tree
from irc.core.convert import at_boundary
from irc.onnx.export import to_model
from irc.runtime.staging import stage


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
