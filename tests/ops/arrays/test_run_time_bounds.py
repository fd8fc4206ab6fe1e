"""A slice whose fit only run time knows fails there, and one that is sure to fit costs nothing."""

import itertools

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal

import irc
from irc import dims
from irc import functional as F


def lowered(function):
    return irc.to_onnx(function, irc.Spec("float32", ("n",)))


@pytest.mark.parametrize(
    ("function", "fitting", "too_short"),
    [
        (lambda x: F.window(x, (1,), (3,)), 4, 3),
        (lambda x: F.window(x, (x.shape[0] - 4,), (1,)), 4, 2),
        (lambda x: F.window(x, (x.shape[0] - 3,), (2,), (2,)), 3, 2),
        (lambda x: F.window(x, (0,), (x.shape[0] - 3,)), 3, 2),
        (irc.grad(lambda x: x[3]), 4, 2),
        (irc.grad(lambda x: x[-3]), 3, 2),
    ],
)
def test_slice_that_does_not_fit(function, fitting, too_short):
    session = onnxruntime.InferenceSession(lowered(function).SerializeToString())
    name, x = session.get_inputs()[0].name, np.arange(fitting, dtype="float32")
    assert_array_equal(session.run(None, {name: x})[0], function(x))
    with pytest.raises(Exception, match=r"Reshape|negative"):
        session.run(None, {name: x[:too_short]})


def test_clamped_slices_need_no_guard():
    for bounds in itertools.product((None, 2, -3), (None, 5, -1), (1, 2)):
        model = lowered(lambda x, part=slice(*bounds): x[part])
        assert "Reshape" not in {node.op_type for node in model.graph.node}, bounds


def test_proofs_of_sign_are_sound():
    random, n = np.random.default_rng(0), dims.fresh("n")

    def size(depth):
        if not depth:
            return int(random.integers(-1, 2)) * n + int(random.integers(-3, 4))
        a, b = size(depth - 1), size(depth - 1)
        return [a - b, a + b, dims.minimum(a, b), dims.maximum(a, b), a // 2 * 2][
            random.integers(5)
        ]

    proven = [s for s in (size(3) for _ in range(400)) if dims.is_never_negative(s)]
    assert any(dims.bounds(s)[0] < 0 for s in proven)
    assert all(dims.substitute(s, {n.symbol: k}) >= 0 for s in proven for k in range(12))
