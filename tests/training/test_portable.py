"""Steps for other runtimes. tools/compare_runtimes.py runs them there."""

import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file

import irc
from irc import core
from irc.core.control import FAIL
from irc.onnx.export.portable import PORTABLE
from irc.onnx.export.writer import to_model
from irc.runtime.staging import stage
from tests import paths
from tests.onnx.importer.graphs import normal, run, write
from tests.training.models import WEIGHTS, command, examples
from tools import compare_runtimes


def portable(path, **options):
    irc.grad_model(path, path.with_name("step.onnx"), portable=True, **options)
    return onnx.load(path.with_name("step.onnx"))


@pytest.mark.parametrize("flags", [["--portable"], ["--state", "step.safetensors"]])
def test_the_state_is_plain_inputs_with_first_values_in_a_file(classifier, monkeypatch, flags):
    monkeypatch.chdir(classifier.parent)
    words = ["grad", classifier, "--loss", "cross-entropy", "--optimizer", "adam", "--freeze", "b"]
    assert command(*words, "-o", "step.onnx", *flags).exit_code == 0
    assert command(*words, "-o", "usual.onnx").exit_code == 0
    state, graph = load_file("step.safetensors"), onnx.load("step.onnx").graph
    stored = {tensor.name for tensor in graph.initializer}
    assert "b" in stored
    assert stored.isdisjoint(state)
    assert [y.name for y in graph.output if y.name.removesuffix("_new") not in state] == ["loss"]
    np.testing.assert_array_equal(state["w2"], WEIGHTS["w2"])
    feed = examples(4) | {"learning_rate": np.array(0.1, "f4")}
    got = run("step.onnx", feed | state)
    for name, want in run("usual.onnx", feed).items():
        np.testing.assert_allclose(got[name], want, atol=1e-6)


def test_a_failing_branch_gives_nan_where_indices_are_not_checked():
    def checked(x):
        def failure():
            return [FAIL(x.sum() > 0, message="too large", dtype=x.dtype, shape=x.shape)]

        return core.cond(x.sum() > 0, failure, lambda: [x])[0]

    model = to_model(stage(checked, [irc.Spec("float32", [2])]), target=PORTABLE)
    (branch,) = (node for node in model.graph.node if node.op_type == "If")
    (failing,) = (a.g for a in branch.attribute if a.name == "then_branch")
    stored = {t.name: onnx.numpy_helper.to_array(t) for t in model.graph.initializer}
    assert np.isnan(stored[failing.node[-1].input[1]])
    with pytest.raises(Exception, match="too large"):
        run(model, {"x": np.ones(2, "f4")})


def test_no_branch_serves_only_speed(tmp_path):
    path = write(tmp_path, "(float[n,512] x) => (float[n,512] y) {y = Relu(x)}")
    assert "If" not in [node.op_type for node in portable(path, wrt="x").graph.node]


@pytest.mark.parametrize("sizes", [(1, 3), (3, 3), (3, 1), (1, 0), (1, 1)])
def test_broadcasting_is_undone_with_constant_axes(tmp_path, sizes):
    step = portable(
        write(tmp_path, "(float[a] x, float[b] z) => (float[c] y) {y = Mul(x, z)}"), wrt="x"
    )
    stored = {tensor.name for tensor in step.graph.initializer}
    assert all(set(n.input[1:]) <= stored for n in step.graph.node if n.op_type == "ReduceSum")
    x, z = map(normal, sizes)
    got, whole = run(step, {"x": x, "z": z, "y_grad": x * z})["x_grad"], x * z * z
    np.testing.assert_allclose(got, whole.sum(keepdims=True) if sizes[0] == 1 else whole, rtol=1e-6)


def test_a_square_matrix_is_never_a_transposed_second_operand(tmp_path):
    w, x = normal(2, 2), normal(3, 2)
    path = write(tmp_path, "(float[N,2] x) => (float[N,2] y) {y = MatMul(x, w)}", weights={"w": w})
    step = portable(path, wrt="x")
    assert [len(node.attribute) for node in step.graph.node if node.input[1:2] == ["w"]] == [0]
    np.testing.assert_allclose(run(step, {"x": x, "y_grad": x})["x_grad"], x @ w.T, rtol=1e-6)


@pytest.mark.parametrize("label", [3, -1, -4, 2**40])
def test_a_bad_label_gives_nan_with_every_index_in_range(classifier, label):
    """onnxruntime would stop at an index out of range, so none is."""
    feed = examples(4) | WEIGHTS
    feed["labels"][1] = label
    got = run(portable(classifier, loss="cross-entropy"), feed)
    assert np.isnan(got["loss"])
    assert np.isnan(got["w1_grad"]).all()


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["OpenVINO", "tract"])
def test_on_another_runtime(classifier, tmp_path, runtime):
    pytest.importorskip(runtime.lower())
    model, path = paths.DATA / "onnx/bert-legacy.onnx", tmp_path / "bert.onnx"
    feed, names = compare_runtimes.write_step(model, "--portable", path)
    got, want = (compare_runtimes.momenta(k, path, feed, names) for k in (runtime, "onnxruntime"))
    assert compare_runtimes.verdict(got, want) == "right"

    square = write(
        tmp_path,
        "(float[2,2] x) => (float[2,2] y) {y = MatMul(x, w)}",
        "square.onnx",
        weights={"w": (w := normal(2, 2))},
    )
    portable(square, wrt="x", loss="mse")
    step = compare_runtimes.RUNTIMES[runtime](tmp_path / "step.onnx")
    np.testing.assert_allclose(step({"x": w, "labels": w})[1], (w @ w - w) @ w.T / 2, rtol=1e-5)

    portable(classifier, loss="cross-entropy")
    step = compare_runtimes.RUNTIMES[runtime](tmp_path / "step.onnx")
    for label in (3, -1, 57802, 2**31 - 1):
        assert np.isnan(step({"x": normal(2, 4), "labels": np.array([0, label])} | WEIGHTS)[0]), (
            label
        )
