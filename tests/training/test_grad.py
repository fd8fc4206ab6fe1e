import numpy as np
import onnx
import pytest
from click.testing import CliRunner

import irc
from irc.cli import cli
from tests import paths
from tests.onnx.importer.graphs import normal, parse, run, write

DATA = paths.DATA
LINEAR = "(float[N,3] x) => (float[N,2] y) {h = MatMul(x, w) y = Add(h, b)}"
W, B, X = normal(3, 2), normal(2), normal(4, 3)


def command(*words):
    return CliRunner().invoke(cli, list(map(str, words)))


@pytest.fixture
def linear(tmp_path):
    return write(tmp_path, LINEAR, weights={"w": W, "b": B})


@pytest.mark.parametrize(
    "path",
    [*sorted(DATA.glob("onnx/*.onnx")), DATA / "mindir/lenet-ms2.10.mindir"],
    ids=lambda path: path.stem,
)
def test_targets_and_gradients_are_the_recorded_ones(path):
    recorded, step = np.load(path.with_suffix(".npz")), irc.grad_model(path)
    feed = {n: recorded[n if n in recorded else f"input_{k}"] for k, n in enumerate(step.inputs)}
    expected = {k.rpartition(":")[2] + "_grad": recorded[k] for k in recorded if "grad:" in k}
    loss, *gradients = run(irc.to_onnx(step), feed).items()
    assert loss[1] == pytest.approx(recorded["output_0"], rel=1e-4)
    assert dict(gradients).keys() == expected.keys()
    scale = max(np.abs(g).max() for g in expected.values())
    for name, gradient in gradients:
        np.testing.assert_allclose(gradient, expected[name], atol=1e-4 * scale, err_msg=name)


@pytest.mark.parametrize("path", sorted(DATA.glob("onnx/*.onnx")), ids=lambda path: path.stem)
def test_the_command_writes_what_the_function_does(path, tmp_path):
    """The command takes its graph apart while it writes, and the function keeps it."""
    assert command("grad", path, "-o", tmp_path / "command.onnx").exit_code == 0
    step = irc.grad_model(path, tmp_path / "function.onnx")
    assert (tmp_path / "command.onnx").read_bytes() == (tmp_path / "function.onnx").read_bytes()
    assert irc.to_onnx(step).graph.node


@pytest.mark.parametrize("suffix", ["onnx", "mindir"])
def test_cotangents_come_in_and_weights_can_be_overridden(linear, tmp_path, suffix):
    output, dy = tmp_path / f"step.{suffix}", normal(4, 2)
    result = command("grad", linear, "-o", output, "--wrt", "x", "--wrt", "[wb]", "--freeze", "b")
    assert "w  float32[3, 2]" in result.output
    step, feed = irc.load(output), {"x": X, "y_grad": dy, "w": 2 * W}
    assert list(step.output_names) == ["y", "x_grad", "w_grad"]
    assert step.inputs["y_grad"] == irc.Spec("float32", ["N", 2])
    results = run(output, feed).values() if suffix == "onnx" else step(**feed)
    for got, want in zip(results, [2 * X @ W + B, 2 * dy @ W.T, X.T @ dy], strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5)


def _softmax(z):
    return np.exp(z) / np.exp(z).sum(-1, keepdims=True)


@pytest.mark.parametrize("squashed", [False, True])
@pytest.mark.parametrize("loss", ["cross-entropy", "bce"])
def test_a_loss_on_logits_or_on_probabilities(tmp_path, loss, squashed):
    last = {"cross-entropy": "Softmax", "bce": "Sigmoid"}[loss] if squashed else "Identity"
    text = f"(float[N,3] x) => (float[N,2] y) {{h = MatMul(x, w) y = {last}(h)}}"
    step, z = irc.grad_model(write(tmp_path, text, weights={"w": W}), loss=loss), X @ W
    if loss == "bce":
        labels, p = np.float32(normal(4, 2) > 0), 1 / (1 + np.exp(-z))
        value, dz = -np.log(np.where(labels, p, 1 - p)).mean(), (p - labels) / 8
    else:
        labels, hot = np.array([1, -100, 0, 0]), np.float32([[0, 1], [0, 0], [1, 0], [1, 0]])
        value = -(hot * np.log(_softmax(z))).sum() / 3
        dz = (_softmax(z) * hot.sum(1, keepdims=True) - hot) / 3
    got = run(irc.to_onnx(step), {"x": X, "labels": labels})
    assert got["loss"] == pytest.approx(value, rel=1e-5)
    np.testing.assert_allclose(got["w_grad"], X.T @ dz, atol=1e-6)


@pytest.mark.parametrize(
    ("sizes", "axis", "labels"),
    [
        ("N,T,5", None, ("N", "T")),
        ("N,5,T", None, ("N", "T")),
        ("N,5,2,3", None, ("N", 2, 3)),
        ("N,5,2", 1, ("N", 2)),
    ],
)
def test_the_class_axis(tmp_path, sizes, axis, labels):
    path = write(tmp_path, f"(float[{sizes}] x) => (float[] y) {{y = Neg(x)}}")
    step = irc.grad_model(path, wrt="x", loss="cross-entropy", class_axis=axis)
    assert step.inputs["labels"] == irc.Spec("int64", labels)


@pytest.mark.parametrize(("loss", "name"), [("mse", "labels"), ("bce", "labels"), (None, "y_grad")])
def test_another_batch_size_does_not_broadcast(linear, loss, name):
    step = irc.to_onnx(irc.grad_model(linear, loss=loss))
    with pytest.raises(Exception, match="Reshape"):
        run(step, {"x": X, name: normal(1, 2)})


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "sgd"},
        {"optimizer": "sgd", "momentum": 0.9, "weight_decay": 0.1},
        {"optimizer": "adam", "betas": (0.8, 0.9), "eps": 0.01, "weight_decay": 0.1},
        {"optimizer": "adamw"},
    ],
)
def test_steps_follow_the_optimizers_formulas(linear, options):
    step = irc.to_onnx(irc.grad_model(linear, loss="mse", freeze="b", **options))
    labels, state, w, m, v = normal(4, 2), {}, W.astype("f8"), 0, 0
    kind, (b1, b2) = options["optimizer"], options.get("betas", (0.9, 0.999))
    for t, rate in enumerate([0.1, 0.2, 0.05], 1):
        feed = {"x": X, "labels": labels, "learning_rate": np.array(rate, "f4")}
        state = {k[:-4]: new for k, new in run(step, feed | state).items() if k != "loss"}
        g = X.T @ (X @ w + B - labels) / 4 + options.get("weight_decay", 0) * w
        if kind == "sgd":
            direction = m = options.get("momentum", 0) * m + g
        else:
            m, v = b1 * m + (1 - b1) * g, b2 * v + (1 - b2) * g * g
            direction = m / (1 - b1**t) / (np.sqrt(v / (1 - b2**t)) + options.get("eps", 1e-8))
        w = w * (1 - rate * 0.01 * (kind == "adamw")) - rate * direction
        np.testing.assert_allclose(state["w"], w, atol=1e-5)


def test_a_training_step_advances_running_statistics(tmp_path):
    text = (
        "(float[4,3] x) => (float[] y) {y, a, c = BatchNormalization<training_mode=1>(x,s,b,m,v)}"
    )
    path = write(tmp_path, text, weights=dict.fromkeys("sbmv", np.ones(3, "f4")))
    step = irc.grad_model(path, loss="mse", optimizer="sgd")
    results = dict(zip(step.output_names, step(X, X, 0.1), strict=True))
    assert list(results) == ["loss", "s_new", "b_new", "m_new", "v_new"]
    np.testing.assert_allclose(results["m_new"], 0.9 + 0.1 * X.mean(0), rtol=1e-6)


def test_an_inner_tensor_and_its_gradient(tmp_path):
    text = "(float[N,3] x) => (float y, int64[1,3] k) {h = Sin(x) y = ReduceSumSquare<keepdims=0>(h) k = ArgMax(h)}"  # noqa: E501
    _, gradient, hidden = irc.grad_model(write(tmp_path, text), wrt="h", keep="h")(X)
    np.testing.assert_allclose([gradient, hidden], [2 * np.sin(X), np.sin(X)], rtol=1e-6)


def test_listing_what_can_be_a_target(linear):
    lines = command("grad", linear, "--list").output.splitlines()
    assert [line.split()[0] for line in lines] == ["x", "w", "b", "h", "y"]
    assert lines[3] == "h  float32[N, 2]"


def test_one_of_several_outputs_leaves_out_what_it_does_not_use(tmp_path):
    text = "(float[4,3] x) => (float[] p, float[] q) {p = MatMul(x, w) q = Add(p, b)}"
    path = write(tmp_path, text, weights={"w": W, "b": B})
    assert list(irc.grad_model(path).inputs) == ["x", "p_grad", "q_grad"]
    step = irc.grad_model(path, of="p")
    assert (step.output_names, list(step.left_out)) == (["p", "w_grad"], ["b"])
    with pytest.raises(irc.Error, match="'p' does not depend on 'b'"):
        irc.grad_model(path, of="p", wrt=["w", "b"])


def test_the_gradient_of_a_gradient(tmp_path):
    text = "(float[3] x) => (float y) {h = Sin(x) y = ReduceSum<keepdims=0>(h)}"
    irc.grad_model(write(tmp_path, text), tmp_path / "first.onnx", wrt="x")
    second = irc.grad_model(tmp_path / "first.onnx", of="x_grad", wrt="x")
    np.testing.assert_allclose(second(X[0], X[1])[1], -np.sin(X[0]) * X[1], rtol=1e-6)


TWICE = "(float[2] x) => (float[2] y) {[Identity_0] c = Identity(b) h = Mul(x, b) y = Add(h, c)}"


@pytest.mark.parametrize(
    ("producer", "expected"), [("", {"b": [3, 4]}), ("pytorch", {"b": [2, 3], "c": [1, 1]})]
)
def test_tied_weights_accumulate_and_merged_ones_part(tmp_path, producer, expected):
    step = irc.grad_model(write(tmp_path, TWICE, weights={"b": B}, producer=producer))
    _, *gradients = step(np.float32([2, 3]), np.float32([1, 1]))
    assert dict(zip(step.targets, np.array(gradients).tolist(), strict=True)) == expected


def test_weights_that_may_have_been_merged_are_pointed_out(tmp_path):
    text = "(float[2] x) => (float[2] y) {h = Mul(x, s) y = Mul(h, s)}"
    path = write(tmp_path, text, weights={"s": np.ones(2, "f4")}, producer="pytorch")
    assert "share 's'" in command("grad", path, "-q", "-o", tmp_path / "g.onnx").stderr


def test_the_exporters_notes_decide_and_a_constant_can_still_be_named(tmp_path):
    text = "(float[2] x) => (float[2] y) {a = Mul(x, val_1) c = Add(a, table) y = Mul(c, k)}"
    model = parse(text, weights={"val_1": B, "table": B, "k": np.float32(3)})
    onnx.save(model, tmp_path / "bare.onnx")
    assert list(irc.grad_model(tmp_path / "bare.onnx").targets) == ["table"]
    key = "pkg.torch.export.ExportedProgram.graph_signature"
    model.graph.metadata_props.add(key=key, value="p_gamma: PARAMETER target='gamma'")
    for name, key, value in [
        ("val_1", "pkg.onnxscript.optimizer.folded_from", "['gamma', 'val_0']"),
        ("table", "pkg.torch.export.graph_signature.InputSpec.kind", "BUFFER"),
    ]:
        model.graph.value_info.add(name=name).metadata_props.add(key=key, value=value)
    onnx.save(model, tmp_path / "noted.onnx")
    assert list(irc.grad_model(tmp_path / "noted.onnx").targets) == ["val_1"]
    assert irc.grad_model(tmp_path / "noted.onnx", wrt="k")(B, B)[1] == pytest.approx(
        B @ (B * B + B)
    )


def test_every_quantizing_node_in_the_way_is_named(tmp_path):
    text = """(float[2] x) => (float[2] y) {h = Mul(x, w) [first] q = QuantizeLinear(h, s)
        d = DequantizeLinear(q, s) [second] r = QuantizeLinear(d, s) e = DequantizeLinear(r, s)
        y = Sum(e, h, b)}"""
    path = write(tmp_path, text, weights={"w": B, "b": B, "s": np.float32(0.1)})
    with pytest.raises(
        irc.Error, match=r"QuantizeLinear has no gradient \(nodes 'first', 'second'"
    ):
        irc.grad_model(path)
    assert list(irc.grad_model(path, freeze="w").targets) == ["b"]


def test_a_weight_that_no_gradient_reaches_is_not_given_zeros(tmp_path):
    text = "(float[2] x) => (float[2] y) {h = Mul(x, w) [snap] r = Round(h) y = Add(r, b)}"
    with pytest.raises(irc.Error, match=r"(?s)no gradient reaches 'w'.*Round.*'snap'"):
        irc.grad_model(write(tmp_path, text, weights={"w": B, "b": B}))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--wrt", "ww"], "did you mean 'w'"),
        (["--freeze", "z*"], "matches no target"),
        (["--freeze", "*"], "leaves no target"),
        (["--wrt", "x", "--optimizer", "sgd"], "only weights, not 'x'"),
        (["--momentum", "0.9"], "need an optimizer"),
        (["--optimizer", "adam", "--momentum", "0.9"], "no setting momentum"),
        (["--optimizer", "adam", "--betas", "0.9", "1"], "less than 1"),
        (["--opset", "3"], "opset"),
    ],
)
def test_bad_options_write_nothing(linear, tmp_path, words, message):
    result = command("grad", linear, "-o", tmp_path / "g.onnx", *words)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [linear])
    assert message in result.stderr


def test_the_opset_is_chosen_and_the_input_is_never_overwritten(linear, tmp_path):
    assert command("grad", linear, "-o", tmp_path / "g.onnx", "--opset", 17).exit_code == 0
    assert onnx.load(tmp_path / "g.onnx").opset_import[0].version == 17
    assert "does not overwrite" in command("grad", linear, "-o", linear).stderr


@pytest.mark.slow
def test_minilm_agrees_with_finite_differences(tmp_path):
    from huggingface_hub import hf_hub_download

    source = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    step, rng = irc.grad_model(source, tmp_path / "step.onnx"), np.random.default_rng(0)
    assert len(step.targets) == 101
    for shape in [(1, 5), (3, 12)]:
        ids, mask = rng.integers(1000, 30000, shape), np.ones(shape, np.int64)
        mask[1:, -3:] = 0
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}
        seed = normal(*shape, 384)
        got = run(tmp_path / "step.onnx", feed | {"last_hidden_state_grad": seed})
        for names in (list(step.targets), list(step.targets)[:5], list(step.targets)[-6:]):
            moves = {
                k: 2e-3 * step.weights[k].std() * normal(*step.weights[k].shape) for k in names
            }
            ends = []
            for sign in (1, -1):  # the original file is the judge
                moved = {k: step.weights[k] + sign * move for k, move in moves.items()}
                irc.update_weights(source, moved, tmp_path / "moved.onnx")
                ends.append(run(tmp_path / "moved.onnx", feed)["last_hidden_state"].astype("f8"))
            slope = sum(np.sum(got[f"{k}_grad"] * move, dtype="f8") for k, move in moves.items())
            assert slope == pytest.approx(np.sum((ends[0] - ends[1]) * seed) / 2, rel=0.01)
