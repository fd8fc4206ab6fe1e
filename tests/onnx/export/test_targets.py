"""What is specific to onnxruntime can be switched off, part by part."""

import numpy as np
import pytest

import irc
from irc import core
from irc.core.primitives import fused
from irc.core.primitives.convert import at_boundary
from irc.onnx.export.onnxruntime import ONNXRUNTIME, PORTABLE, WITHOUT_FAST_PATHS
from irc.onnx.export.target import Target, replaces
from irc.onnx.export.writer import to_model
from irc.runtime.staging import stage

TARGETS = {"standard": Target(), "workarounds": WITHOUT_FAST_PATHS, "portable": PORTABLE}


def loss(w, x):
    y = fused.relu(core.conv(x, w, pads=[(1, 1)] * 2))
    return core.sigmoid(core.max_pool(y, (2, 2), strides=(2, 2))).mean()


def op_types(model):
    return [node.op_type for node in model.graph.node]


@pytest.fixture
def arrays(normal):
    return [normal(8, 8, 3, 3).astype("float32") / 8, normal(4, 8, 16, 16).astype("float32")]


@pytest.mark.parametrize("name", TARGETS)
def test_other_targets_give_the_same_gradient_without_branches(session, arrays, name):
    f = irc.grad(loss)
    model = to_model(stage(f, arrays), target=TARGETS[name])
    assert "If" not in op_types(model)
    np.testing.assert_allclose(session(model)(*arrays)[0], at_boundary(f, arrays, {}), 1e-4, 1e-7)


def test_the_default_target_branches(arrays):
    assert "If" in op_types(to_model(stage(irc.grad(loss), arrays), target=ONNXRUNTIME))


def test_the_standard_target_writes_the_plain_operator():
    staged = stage(core.sigmoid, [np.ones(3)])
    assert op_types(to_model(staged, target=Target())) == ["Sigmoid"]
    assert "Sigmoid" not in op_types(to_model(staged))


def test_the_first_lowering_that_answers_is_taken():
    def writing(op_type):
        return replaces(core.exp.primitive)(lambda emit, _, x: op_type and emit(op_type, x))

    target = Target((writing(None), writing("Sin"), writing("Cos")))
    assert op_types(to_model(stage(core.exp, [np.ones(3)]), target=target)) == ["Sin"]
