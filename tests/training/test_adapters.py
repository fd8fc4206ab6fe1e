import numpy as np
import onnx
import pytest

import irc
from tests import paths
from tests.onnx.importer.graphs import normal, parse, run, write
from tests.training.models import WEIGHTS, command, examples, logits

W, X = normal(6, 6), normal(3, 6)
A, B = normal(6, 2) / 4, normal(2, 6) / 4
CHANGE = 3 * A @ B
OPTIONS = {"lora": "w", "lora_rank": 2, "lora_alpha": 6}
ADAPTERS = {"w.lora_a": A, "w.lora_b": B}


@pytest.mark.parametrize(
    ("body", "is_transposed"),
    [
        ("y = MatMul(x, w)", False),
        ("y = Gemm<transB=1>(x, w)", True),
        ("t = Transpose(w) y = MatMul(x, t)", True),
        ("t = Transpose(x) u = MatMul(w, t) y = Transpose(u)", True),
        ('y = Einsum<equation="ni,oi->no">(x, w)', True),
        (
            "p, q = Split<axis=1, num_outputs=2>(w) "
            "a = MatMul(x, p) b = MatMul(x, q) y = Mul(a, b)",
            False,
        ),
        ("i = ArgMax<axis=1, keepdims=0>(x) e = Gather(w, i) y = Gemm<transB=1>(e, w)", True),
        (
            "c = Constant<value=bool {1}>() n = Constant<value=int64 {2}>() y = Loop(n, c, x) "
            "<body=g (int64 i, bool go, float[N,6] h) => (bool on, float[N,6] k) "
            "{on = Identity(go) a = MatMul(h, w) k = Tanh(a)}>",
            False,
        ),
    ],
)
def test_the_step_is_that_of_the_merged_model(tmp_path, body, is_transposed):
    path = write(tmp_path, f"(float[N,6] x) => (float[] y) {{{body}}}", weights={"w": W})
    irc.update_weights(path, ADAPTERS, merged := tmp_path / "merged.onnx", lora_alpha=6)
    change = irc.load(merged).weights["w"] - W
    np.testing.assert_allclose(change.T if is_transposed else change, CHANGE, atol=1e-6)
    y = run(merged, {"x": X})["y"]
    got = run(irc.to_onnx(irc.grad_model(path, **OPTIONS)), {"x": X, "y_grad": y} | ADAPTERS)
    whole = irc.grad_model(merged)(X, y)[1]
    whole = whole.T if is_transposed else whole
    assert list(got) == ["y", "w.lora_a_grad", "w.lora_b_grad"]
    for found, want in zip(got.values(), [y, 3 * whole @ B.T, 3 * A.T @ whole], strict=True):
        np.testing.assert_allclose(found, want, atol=1e-5 * np.abs(want).max())


def test_no_tensor_of_the_matrixs_size_is_computed(tmp_path):
    path = write(tmp_path, "(float[3,6] x) => (float[] y) {y = MatMul(x, w)}", weights={"w": W})
    step = irc.to_onnx(irc.grad_model(path, loss="mse", optimizer="adam", **OPTIONS))
    values = onnx.shape_inference.infer_shapes(step).graph.value_info
    shapes = [[d.dim_value for d in value.type.tensor_type.shape.dim] for value in values]
    assert [3, 2] in shapes
    assert [6, 6] not in shapes


def test_a_reader_that_would_need_the_whole_product_is_refused(tmp_path):
    text = "(float[6,6] x) => (float[] y) {h = MatMul(x, w) y = Add(h, w)}"
    with pytest.raises(irc.Error, match="'w' cannot have an adapter: Add reads it too"):
        irc.grad_model(write(tmp_path, text, weights={"w": W}), lora="w")


def test_patterns_match_nodes_and_explain_renamed_weights(tmp_path):
    text = (
        '(float[N,6] x) => (float[] y) {["/block.0/query/MatMul"] y = MatMul(x, "onnx::MatMul_7")}'
    )
    path = write(tmp_path, text, weights={"onnx::MatMul_7": W})
    for pattern in ("*query*", "block.0.query.*"):
        assert next(iter(irc.grad_model(path, lora=pattern).targets)) == "onnx::MatMul_7.lora_a"
    with pytest.raises(irc.Error, match=r"exporter renamed.*onnx::MatMul_7.*/block.0/query"):
        irc.grad_model(path, wrt="*lora*")


def test_the_state_file_records_alpha(classifier, tmp_path):
    state, tuned = tmp_path / "state.safetensors", tmp_path / "tuned.onnx"
    irc.grad_model(classifier, state=state, lora="w1", lora_alpha=4)
    assert command("update-weights", classifier, state, "-o", tuned).stderr == ""
    wrong = command("update-weights", classifier, state, "-o", tuned, "--lora-alpha", 16)
    assert "trained with alpha 4, not 16" in wrong.stderr
    with pytest.warns(UserWarning, match="merged with alpha 16"):
        irc.update_weights(classifier, {"w1.lora_a": A[:4], "w1.lora_b": B[:, :5]}, tuned)
    with pytest.raises(irc.Error, match=r"'w1\.lora_b' is missing"):
        irc.update_weights(classifier, {"w1.lora_a": A[:4]}, tuned)


def test_a_float16_matrix_stays_narrow(tmp_path):
    text = "(float16[N,6] x) => (float16[] y) {y = MatMul(x, w)}"
    step = irc.grad_model(write(tmp_path, text, weights={"w": np.float16(W)}), **OPTIONS)
    assert {k: w.dtype for k, w in step.weights.items()} == {
        "w": "f2",
        **dict.fromkeys(ADAPTERS, "f4"),
    }
    y = step(X, X, **ADAPTERS)[0]
    np.testing.assert_allclose(y, X @ (W + CHANGE), atol=1e-2)


LEVELS = np.int8(np.round(W / np.abs(W).max() * 127))
SCALE = np.float32(np.abs(W).max() / 127)
WIDE = np.random.default_rng(0).integers(256, size=(6, 1, 8), dtype="u1")
QUANTIZED = {
    "per tensor": ("d = DequantizeLinear(w, s) y = MatMul(x, d)", {"w": LEVELS, "s": SCALE}),
    "per row": (
        "d = DequantizeLinear<axis=0>(w, s, z) y = Gemm<transB=1>(x, d)",
        {
            "w": LEVELS.view("u1"),
            "s": SCALE * np.float32(range(1, 7)),
            "z": np.uint8(range(125, 131)),
        },
    ),
    "dynamic": (
        "q, t, z = DynamicQuantizeLinear(x) i = MatMulInteger(q, w, z) f = Cast<to=1>(i) "
        "u = Mul(t, s) y = Mul(f, u)",
        {"w": LEVELS, "s": SCALE},
    ),
    "four bits": (
        "y = com.microsoft.MatMulNBits<K=6, N=6, bits=4, block_size=16>(x, w, s)",
        {"w": WIDE, "s": np.full(6, 0.02, "f4")},
    ),
}


@pytest.mark.parametrize("kind", QUANTIZED)
def test_a_quantized_matrix_gets_adapters_and_stays_quantized(tmp_path, kind):
    (body, weights), path, merged = QUANTIZED[kind], tmp_path / "m.onnx", tmp_path / "merged.onnx"
    model = parse(f"(float[N,6] x) => (float[] y) {{{body}}}", weights=weights)
    model.opset_import.add(domain="com.microsoft", version=1)
    onnx.save(model, path)
    x = np.eye(6, dtype="f4")
    before, step = run(path, {"x": x})["y"], irc.grad_model(path, **OPTIONS)
    y, da, db = step(x, W, **ADAPTERS)
    np.testing.assert_allclose(y, before + CHANGE, atol=1e-5)
    np.testing.assert_allclose([da, db.T], [3 * W @ B.T, 3 * W.T @ A], atol=1e-5)
    assert step.weights["w"].dtype == weights["w"].dtype

    with pytest.warns(UserWarning, match="quantized"):
        irc.update_weights(path, ADAPTERS, merged, lora_alpha=6)
    stored = {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(merged).graph.initializer}
    assert stored["w"].dtype == weights["w"].dtype
    np.testing.assert_allclose(run(merged, {"x": x})["y"], y, atol=1.01 * stored["s"].max())


def test_a_change_below_one_level_survives_merging_on_average(tmp_path):
    text = "(float[N,64] x) => (float[] y) {d = DequantizeLinear(w, s) y = MatMul(x, d)}"
    path = write(tmp_path, text, weights={"w": np.zeros((64, 64), "i1"), "s": np.float32(1)})
    adapters = {"w.lora_a": np.ones((64, 1)), "w.lora_b": np.full((1, 64), 0.1)}
    with pytest.warns(UserWarning, match="quantized"):
        irc.update_weights(path, adapters, tmp_path / "merged.onnx", lora_alpha=1)
    y = run(tmp_path / "merged.onnx", {"x": np.eye(64, dtype="f4")})["y"]
    assert y.mean() == pytest.approx(0.1, abs=0.02)


def test_a_new_last_layer_trains_beside_adapters_and_is_saved(classifier, tmp_path):
    trainer = irc.Trainer(classifier, loss="cross-entropy", classes=7, lora="*", learning_rate=0.1)
    x = examples(8)["x"]
    losses = [trainer.step(x=x, labels=np.arange(8) % 7) for _ in range(5)]
    assert losses[-1] < losses[0]
    w = trainer.weights
    assert {k: v.shape for k, v in w.items()} == {
        "w1.lora_a": (4, 8),
        "w1.lora_b": (8, 5),
        "w2": (7, 5),
        "b": (7,),
    }
    trainer.save(tuned := tmp_path / "tuned.onnx")
    onnx.checker.check_model(tuned, full_check=True)
    want = logits(x, WEIGHTS["w1"] + 2 * w["w1.lora_a"] @ w["w1.lora_b"], w["w2"], w["b"])
    np.testing.assert_allclose(run(tuned, {"x": x})["y"], want, atol=1e-5)


def test_a_model_that_gives_features_gets_one_more_layer(tmp_path):
    text = (
        "(float[N,6] x) => (float[N,6] y, float[N,6] z) {a = MatMul(x, w) y = Tanh(a) z = Neg(y)}"
    )
    path, tuned = write(tmp_path, text, weights={"w": W}), tmp_path / "tuned.onnx"
    trainer = irc.Trainer(path, loss="cross-entropy", classes=2, freeze="w", learning_rate=0.1)
    trainer.step(x=X, labels=[0, 1, 1])
    trainer.save(tuned)
    onnx.checker.check_model(tuned, full_check=True)
    (weight, bias), got = trainer.weights.values(), run(tuned, {"x": X})
    np.testing.assert_allclose(got["y"], np.tanh(X @ W) @ weight + bias, atol=1e-5)
    np.testing.assert_allclose(got["z"], -np.tanh(X @ W), atol=1e-5)
    with pytest.raises(irc.Error, match="not a whole last layer"):
        irc.update_weights(path, {"y.classes_weight": weight}, tuned)


def test_a_pattern_matches_the_parameter_that_dynamo_folded(tmp_path):
    model = parse("(float[N,6] x) => (float[] y) {y = MatMul(x, val_3)}", weights={"val_3": W})
    key = "pkg.torch.export.ExportedProgram.graph_signature"
    model.graph.metadata_props.add(key=key, value="p: PARAMETER target='q_proj.weight'")
    notes = model.graph.value_info.add(name="val_3").metadata_props
    notes.add(key="pkg.onnxscript.optimizer.folded_from", value="['q_proj.weight']")
    onnx.save(model, tmp_path / "m.onnx")
    assert "val_3.lora_a" in irc.grad_model(tmp_path / "m.onnx", lora="*q_proj*").targets


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a = MatMul(x, w) t = Tanh(a) y = Softmax(t)", "does not come from a linear layer"),
        ("a = MatMul(x, w) y = MatMul(a, w)", "shares 'w'"),
        ("a = MatMul(x, w) s = Constant<value_ints=[3,6]>() y = Reshape(a, s)", "no longer runs"),
    ],
)
def test_a_last_layer_that_cannot_be_replaced(tmp_path, body, message):
    path = write(tmp_path, f"(float[3,6] x) => (float[] y) {{{body}}}", weights={"w": W})
    with pytest.raises(irc.Error, match=message):
        irc.grad_model(path, classes=2)


def test_adapters_on_a_mindir_model(tmp_path):
    path = paths.DATA / "mindir/mlp-ms2.10.mindir"
    recorded, model = np.load(path.with_suffix(".npz")), irc.load(path)
    batch = {name: recorded[f"input_{k}"] for k, name in enumerate(model.inputs)}
    trainer = irc.Trainer(model, learning_rate=0.01, lora="*")
    first, *_ = (trainer.step(**batch) for _ in range(3))
    trainer.save(tmp_path / "tuned.mindir")
    assert irc.load(tmp_path / "tuned.mindir")(**batch) == pytest.approx(
        trainer.step(**batch), 1e-4
    )
    assert trainer.step(**batch) < first
