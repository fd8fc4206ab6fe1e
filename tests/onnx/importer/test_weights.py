"""Finding a model's weights, keeping shared ones together, and writing them back."""
# ruff: noqa: E501

import ml_dtypes
import numpy as np
import onnx
import pytest
from click.testing import CliRunner

import irc
from irc.cli import cli
from tests.onnx.importer.graphs import gradients, normal, parse, run, write

W, X = normal(3, 2), normal(4, 2)


def trained(path, feed, **options):
    """Take a step, write it back, and check that the new file has the step's next loss."""
    step = irc.grad_model(path, loss="mse", optimizer="sgd", **options)
    labels = np.ones_like(next(iter(run(path, feed).values())))
    first, *new = step(**feed, labels=labels, learning_rate=0.05)
    state = dict(zip(step.targets, new, strict=True))
    irc.update_weights(path, state, tuned := path.with_name("tuned.onnx"))
    second = step(**feed, labels=labels, learning_rate=0, **state)[0]
    y = next(iter(run(tuned, feed).values()))
    assert np.mean((y - labels) ** 2) == pytest.approx(second, rel=1e-4)
    assert second < first
    return list(step.targets), tuned


def saved(folder, model):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def noted(model, **origins):
    """With the dynamo exporter's notes on the parameter that each tensor was folded from."""
    signature = "\n".join(f"p: PARAMETER target='{name}'" for name in set(origins.values()))
    key = "pkg.torch.export.ExportedProgram.graph_signature"
    model.graph.metadata_props.add(key=key, value=signature)
    for name, parameter in origins.items():
        notes = model.graph.value_info.add(name=name).metadata_props
        notes.add(key="pkg.onnxscript.optimizer.folded_from", value=f"['{parameter}']")
    return model


TIED = '(int64[N] i) => (float[N, 3] y) {h = Gather("emb.weight", i) y = MatMul(h, "%s")}'


@pytest.mark.parametrize("copy", ["onnx::MatMul_6", "val_3", "/head/Transpose_output_0"])
def test_a_transposed_copy_is_tied_again_and_both_are_written(tmp_path, copy):
    path = write(tmp_path, TIED % copy, weights={"emb.weight": W, copy: W.T})
    feed = {"i": np.int64([0, 2, 2])}
    wanted = irc.grad(lambda w: (w[feed["i"]] @ w.T).sum())(W)
    found = gradients(path, feed | {"y_grad": np.ones((3, 3), "f4")})
    np.testing.assert_allclose(found["emb.weight_grad"], wanted, rtol=1e-5)
    targets, tuned = trained(path, feed)
    assert targets == ["emb.weight"] == list(irc.grad_model(tuned).targets)


def test_two_parameters_that_start_as_transposes_stay_apart(tmp_path):
    named = write(tmp_path, TIED % "head.weight", weights={"emb.weight": W, "head.weight": W.T})
    assert len(irc.grad_model(named).targets) == 2
    model = parse(TIED % "val_3", weights={"emb.weight": W, "val_3": W.T})
    assert len(irc.grad_model(saved(tmp_path, noted(model, val_3="head.weight"))).targets) == 2


def test_parts_of_one_parameter_that_cannot_be_tied_are_pointed_out(tmp_path):
    text = "(float[N, 2] x) => (float[N, 2] y) {h = Mul(x, val_1) y = Add(h, val_2)}"
    model = parse(text, weights={"val_1": W[0], "val_2": 2 * W[0]})
    with pytest.warns(UserWarning, match="'val_1', 'val_2' from the one parameter 'gain'"):
        irc.grad_model(saved(tmp_path, noted(model, val_1="gain", val_2="gain")))


LAYERS = """(float[N, 2] x) => (float[N, 2] y) {
    [Identity_0] "onnx::MatMul_9" = Identity("onnx::MatMul_8")
    [Identity_1] "b.bias" = Identity("a.bias")
    p = MatMul(x, "onnx::MatMul_8")  q = Add(p, "a.bias")
    r = MatMul(q, "onnx::MatMul_9")  y = Add(r, "b.bias") }"""


@pytest.mark.parametrize(
    ("bias", "count"), [(np.zeros(2, "f4"), 3), (W[2], 4)], ids=["shared layer", "copied layer"]
)
def test_merged_weights_part_only_if_they_can_be_equal_by_accident(tmp_path, bias, count):
    weights = {"onnx::MatMul_8": W[:2], "a.bias": bias}
    path = write(tmp_path, LAYERS, weights=weights, producer="pytorch")
    assert len(trained(path, {"x": X})[0]) == count


def test_a_saved_function_keeps_a_models_weights_whole(tmp_path):
    text = "(float[N, 2] x) => (float[N, 2] y) {h = MatMul(x, w) y = Tanh(h)}"
    model = irc.load(write(tmp_path, text, weights={"w": W[:2]}))

    def penalty(x, **weights):
        return (irc.grad(lambda x: model(x, **weights).sum())(x) ** 2).mean()

    for name in ("loss.onnx", "loss.mindir"):
        irc.save(lambda x: penalty(x), tmp_path / name, irc.Spec("float32", ["n", 2]))
        step = irc.grad_model(tmp_path / name)
        assert list(step.targets) == ["w"]
        np.testing.assert_allclose(step(X)[1], irc.grad(lambda w: penalty(X, w=w))(W[:2]), 1e-4)


def test_weights_in_constant_nodes_train_and_constants_do_not(tmp_path):
    text = """(float[N, 2] x) => (float[N, 1] y) {
        "linear_0.w_0" = Constant<value = float[2, 1] {1, 2}>()
        "linear_0.b_0" = Constant<value = float[1] {0.5}>()
        "/Constant_output_0" = Constant<value = float[2, 2] {0, 1, 1, 0}>()
        half = Constant<value = float[1] {0.5}>()
        a = MatMul(x, "/Constant_output_0")  b = MatMul(a, "linear_0.w_0")
        c = Add(b, "linear_0.b_0")  y = Mul(c, half) }"""
    path = write(tmp_path, text, opset=11)
    targets, tuned = trained(path, {"x": X})
    assert targets == ["linear_0.w_0", "linear_0.b_0"]
    assert not onnx.load(tuned).graph.initializer
    assert trained(path, {"x": X}, wrt="half")[0] == ["half"]


BRANCHES = """(float[N, 2] x, bool c) => (float[N, 2] y) {
    y = If(c) <then_branch = a () => (float[N, 2] p) <float[2, 2] w = {1, 2, 3, 5}> {p = MatMul(x, w)},
        else_branch = b () => (float[N, 2] q) <float[2, 2] w = {%s}> {q = MatMul(x, w)}> }"""


@pytest.mark.parametrize("taken", [True, False])
@pytest.mark.parametrize(("other", "names"), [("1, 2, 3, 5", ["w"]), ("0, 1, 2, 1", ["w", "w@2"])])
def test_weights_in_branches_train(tmp_path, taken, other, names):
    feed = {"x": X, "c": np.array(taken)}
    assert trained(write(tmp_path, BRANCHES % other), feed)[0] == names


def test_a_weight_in_a_loop_trains(tmp_path):
    text = """(float[N, 2] x) => (float[N, 2] y) <int64 trips = {3}> {
        y = Loop(trips, "", x) <body = g (int64 i, bool c, float[N, 2] h) => (bool d, float[N, 2] k) {
            w = Constant<value = float[2, 2] {0.5, -1, 0.2, 0.7}>()
            d = Identity(c)  m = MatMul(h, w)  k = Tanh(m) }> }"""
    assert trained(write(tmp_path, text), {"x": X})[0] == ["w"]


@pytest.mark.parametrize(
    ("arguments", "row"),
    [("%i, 0), kwargs = {}", [0, 0]), ("%i), kwargs = {padding_idx: 0}", [0, 0]), ("%i)", [2, 2])],
)
def test_an_embeddings_padding_row_gets_no_gradient(tmp_path, arguments, row):
    text = "(int64[N] i) => (float y) {e = Gather(table, i) y = ReduceSum<keepdims = 0>(e)}"
    model = parse(text, weights={"table": W})
    call = f"call_function[target=torch.ops.aten.embedding.default](args = (%p_table, {arguments})"
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.fx_node", value=call)
    found = gradients(saved(tmp_path, model), {"i": [0, 0, 2]})
    assert found["table_grad"].tolist() == [row, [0, 0], [1, 1]]
    assert found["y"] == pytest.approx(W[[0, 0, 2]].sum())


def test_an_input_with_a_default_can_be_given_everywhere(tmp_path):
    text = "(float[2] x, float t) => (float[2] y) <float t = {2}> {y = Div(x, t)}"
    path, x, t = write(tmp_path, text), np.float32([1, 2]), np.array(4, "f4")
    assert irc.load(path)(x).tolist() == [0.5, 1]
    assert irc.load(path)(x, t=t).tolist() == [0.25, 0.5]
    assert run(irc.to_onnx(irc.load(path)), {"x": x, "t": t})["y"].tolist() == [0.25, 0.5]
    assert gradients(path, {"x": x, "t": t, "y_grad": x}, wrt="x")["x_grad"].tolist() == [0.25, 0.5]
    np.savez(tmp_path / "in.npz", x=x, t=t)
    words = ["run", str(path), "--inputs", str(tmp_path / "in.npz")]
    assert "[0.25 0.5 ]" in CliRunner().invoke(cli, words).output


def test_lowering_keeps_the_metadata(tmp_path):
    model = parse("(float[2] x) => (float[2] y) {y = Relu(x)}")
    onnx.helper.set_model_props(model, {"names": "cat,dog"})
    CliRunner().invoke(cli, ["lower", str(saved(tmp_path, model)), "-o", str(tmp_path / "l.onnx")])
    assert onnx.load(tmp_path / "l.onnx").metadata_props == model.metadata_props


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("name", ["int8", "int4", "uint4", "float8_e4m3fn", "float8_e5m2"])
def test_frozen_quantized_weights_stay_quantized(tmp_path, name, external):
    levels = (np.arange(35 * 33).reshape(35, 33) % 7 - (0 if name == "uint4" else 3)).astype(name)
    scales = np.abs(normal(3, 33)) / 9
    text = """(float[N, 35] x) => (float[N, 33] y) {
        w = DequantizeLinear<axis = 0, block_size = 16>(q, s)  h = MatMul(x, w)  y = Add(h, b) }"""
    model = parse(text, weights={"q": levels, "s": scales, "b": normal(33)})
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=external, size_threshold=0)
    w, x, seed = levels.astype("f4") * scales.repeat(16, 0)[:35], normal(2, 35), normal(2, 33)
    found = gradients(path, {"x": x, "y_grad": seed}, wrt=["x", "b"])
    np.testing.assert_allclose(found["x_grad"], seed @ w.T, rtol=1e-4, atol=1e-5)
    irc.update_weights(path, {"b": normal(33, seed=1)}, tmp_path / "tuned.onnx")
    for written in ("gradient.onnx", "tuned.onnx"):
        stored = onnx.load(tmp_path / written).graph.initializer
        (large,) = [t for t in stored if np.prod(t.dims) >= levels.size]
        assert onnx.numpy_helper.to_array(large).tobytes() == levels.tobytes()


def test_an_older_opset_than_the_element_types_need_is_refused(tmp_path):
    text = "(float[2] x) => (float[2, 2] y) {w = DequantizeLinear(q, s) y = Mul(x, w)}"
    path = write(tmp_path, text, weights={"q": np.eye(2).astype("int4"), "s": np.float32(1)})
    with pytest.raises(irc.Error, match="int4 values, which need opset 21"):
        irc.grad_model(path, tmp_path / "g.onnx", wrt="x", opset=18)


@pytest.mark.parametrize("suffix", [".onnx", ".mindir"])
def test_bfloat16_in_both_formats_and_on_both_back_ends(tmp_path, suffix):
    text = "(bfloat16[N, 3] x) => (bfloat16[N, 2] y) {h = MatMul(x, w) y = Tanh(h)}"
    w, x, seed = (a.astype(ml_dtypes.bfloat16) for a in (W, normal(4, 3), X))
    irc.save(irc.load(write(tmp_path, text, weights={"w": w})), path := tmp_path / f"m{suffix}")
    wide = [a.astype("f4") for a in (w, x, seed)]
    wanted = wide[1].T @ (wide[2] / np.cosh(wide[1] @ wide[0]) ** 2)
    irc.grad_model(path, written := tmp_path / f"g{suffix}")
    for call in (irc.load(written), irc.compile(irc.load(written))):
        y, gradient = call(x, seed)
        assert y.dtype == w.dtype
        np.testing.assert_allclose(gradient.astype("f4"), wanted, rtol=0.03, atol=0.03)


def test_the_scales_of_a_dynamically_quantized_product_are_no_weights(tmp_path):
    text = """(float[N, 3] x) => (float[N, 2] y) { h = Add(x, shift) q, s, z = DynamicQuantizeLinear(h)
        i = MatMulInteger(q, w, z) f = Cast<to = 1>(i) k = Mul(s, columns) y = Mul(f, k) }"""
    weights = {"shift": W[:, 0], "w": np.int8(9 * W), "columns": np.float32([0.1, 0.2])}
    path = write(tmp_path, text, weights=weights)
    assert trained(path, {"x": normal(4, 3)}, straight_through=True)[0] == ["shift"]


def test_external_data_in_the_hugging_face_cache(tmp_path):
    model = parse("(float[N, 2] x) => (float[N, 2] y) {y = MatMul(x, w)}", weights={"w": W[:2]})
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "abc"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    onnx.save(
        model, blobs / "model.onnx", save_as_external_data=True, location="data", size_threshold=0
    )
    for number, name in enumerate(["model.onnx", "data"]):
        (blobs / name).rename(blobs / str(number))
        (snapshot / name).symlink_to(f"../../blobs/{number}")
    np.testing.assert_allclose(irc.load(snapshot / "model.onnx")(X), X @ W[:2], rtol=1e-5)
