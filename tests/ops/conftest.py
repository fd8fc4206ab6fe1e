import onnxruntime
import pytest

import irc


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
