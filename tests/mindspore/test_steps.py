"""Training steps that MindSpore exported, against the weights that it had after one step."""

import numpy as np
import onnxruntime
import pytest

import irc
from irc.ir.text import parse
from irc.mindir.writer import write
from tests import paths

STEPS = sorted((paths.DATA / "mindir-steps").glob("*.mindir"))


@pytest.mark.parametrize("path", STEPS, ids=lambda path: path.stem)
def test_the_new_weights_are_further_outputs(path):
    model, recorded = irc.load(path), dict(np.load(path.with_suffix(".npz")))
    inputs = [recorded["input_0"], recorded["input_1"]]
    after = {key.rpartition(":")[2]: x for key, x in recorded.items() if key.startswith("after:")}
    changed = {k: x for k, x in after.items() if not np.array_equal(x, model.weights.get(k, x))}
    assert len(changed) >= 4
    expected = {f"{name}_new": x for name, x in changed.items()} | {
        "output_0": recorded["output_0"]
    }

    session = onnxruntime.InferenceSession(irc.to_onnx(model).SerializeToString())
    lowered = session.run(None, dict(zip(model.inputs, inputs, strict=True)))
    assert [output.name for output in session.get_outputs()] == model.output_names
    for results in (model(*inputs), lowered):
        named = dict(zip(model.output_names, results, strict=True))
        for name, value in expected.items():
            np.testing.assert_allclose(named[name], value, 1e-4, 1e-5, err_msg=name, strict=True)


def load(tmp_path, body):
    text = f"weight $w = float32[1](1.0)\nfn(x: float32[1]) {{\n{body}\n}}"
    write(parse(text), tmp_path / "m.mindir")
    return irc.load(tmp_path / "m.mindir")


def test_a_read_sees_the_value_at_its_token(tmp_path):
    model = load(
        tmp_path,
        """first = UpdateState(token, AssignAdd{}($w, x, token))
        second = UpdateState(first, AssignAdd{}($w, x, first))
        return (Load($w, second), Load($w, first), Load($w, token))""",
    )
    results, new = model(np.float32([10]))
    assert [float(x[0]) for x in (*results, new)] == [21, 11, 1, 21]


def test_a_read_that_no_token_orders_is_refused(tmp_path):
    with pytest.raises(irc.Error, match="changes 'w' in place, and also reads it"):
        load(tmp_path, "return Depend(Neg{}($w), UpdateState(token, Assign{}($w, x, token)))")
