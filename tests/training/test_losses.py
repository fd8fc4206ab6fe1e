import numpy as np
import pytest

import irc
from irc import functional as F
from tests.onnx.importer.graphs import normal, run, write
from tests.training.models import WEIGHTS, command, cross_entropy, examples, logits

Z = normal(2, 3, 3, 3)


def loss_of(folder, text, x, labels, opset=21, weights=None, **options):
    step = irc.grad_model(write(folder, text, opset=opset, weights=weights), wrt="x", **options)
    return step(x, labels)[0]


@pytest.mark.parametrize(
    ("body", "opset", "scores"),
    [
        ("y = Softmax<axis=-1>(x)", 21, Z),
        ("y = Softmax<axis=2>(x)", 21, np.moveaxis(Z, 2, -1)),
        ("y = LogSoftmax<axis=-1>(x)", 21, Z),
        ("y = Softmax<axis=3>(x)", 11, Z),
        ("s = Softmax<axis=1>(x) y = Transpose<perm=[0,2,3,1]>(s)", 21, np.moveaxis(Z, 1, -1)),
        ("s = Softmax(x) y = Flatten<axis=3>(s)", 21, Z.reshape(-1, 3)),
        ("a = MatMul(x, w) y = Relu(a)", 21, np.maximum(2 * Z, 0)),
    ],
)
def test_the_models_own_last_steps_say_where_the_classes_are(tmp_path, body, opset, scores):
    labels = np.random.default_rng(0).integers(3, size=scores.shape[:-1])
    text, weights = f"(float[N,3,3,3] x) => (float[] y) {{{body}}}", {"w": 2 * np.eye(3, dtype="f")}
    got = loss_of(tmp_path, text, Z, labels, opset, weights, loss="cross-entropy")
    assert got == pytest.approx(cross_entropy(scores, labels), rel=1e-5)


def test_a_sigmoid_behind_views_is_not_applied_twice(tmp_path):
    text = "(float[N,1] x) => (float[N] y) {s = Sigmoid(x) t = Transpose(s) y = Squeeze(t, a)}"
    x, labels = np.float32([[2], [-100]]), np.float32([1, 1])
    got = loss_of(tmp_path, text, x, labels, weights={"a": [0]}, loss="bce")
    assert got == pytest.approx(np.logaddexp(0, -x).mean())


@pytest.mark.parametrize(
    ("body", "loss", "flag"),
    [
        ("y = Neg(x)", "cross-entropy", "--class-axis"),
        ("s = Sigmoid(x) y = Concat<axis=1>(s, s)", "bce", "--output-holds"),
        ("y = Softmax(x)", "bce", "--output-holds"),
        ("s = Sigmoid(x) y = Flatten(s)", "cross-entropy", "--output-holds"),
        ("s = Softmax(x) y = ReduceMean<keepdims=0>(s, a)", "causal-lm", "--output-holds"),
        ("e = Exp(x) t = ReduceSum(e, a) y = Div(e, t)", "bce", "--output-holds"),
    ],
)
def test_an_unclear_output_is_refused_with_the_flag(tmp_path, body, loss, flag):
    path = write(tmp_path, f"(float[N,3,3,3] x) => (float[] y) {{{body}}}", weights={"a": [1]})
    with pytest.raises(irc.Error, match=flag):
        irc.grad_model(path, wrt="x", loss=loss)


def test_the_flag_says_what_the_output_holds(tmp_path):
    text = "(float[N,3] x) => (float[] y) {s = Sigmoid(x) y = Concat<axis=0>(s, s)}"
    x, labels = Z[0, 0], np.float32(Z[1, :2].reshape(6, 3) > 0)
    p = np.tile(1 / (1 + np.exp(-x)), (2, 1))
    for holds, q in {"probabilities": p, "logits": 1 / (1 + np.exp(-p))}.items():
        got = loss_of(tmp_path, text, x, labels, loss="bce", output_holds=holds)
        assert got == pytest.approx(-np.log(np.where(labels, q, 1 - q)).mean(), rel=1e-5)


def test_a_gated_output_holds_logits(tmp_path):
    text = "(float[N,3] x) => (float[] y) {s = Sigmoid(x) y = Mul(x, s)}"
    x, labels = Z[0, 0], np.array([0, 2, 1])
    got = loss_of(tmp_path, text, x, labels, loss="cross-entropy")
    assert got == pytest.approx(cross_entropy(x / (1 + np.exp(-x)), labels), rel=1e-5)


@pytest.mark.parametrize(("loss", "name"), [("mse", "labels"), (None, "y_grad")])
def test_a_transposed_input_fails_at_run_time(tmp_path, loss, name):
    path = write(tmp_path, "(float[B,T] x) => (float[B,T] y) {y = Sin(x)}")
    step, x = irc.to_onnx(irc.grad_model(path, wrt="x", loss=loss)), normal(2, 3)
    assert run(step, {"x": x, name: x})["x_grad"].shape == (2, 3)
    with pytest.raises(Exception, match="out of data bounds"):
        run(step, {"x": x, name: x.T.copy()})


@pytest.mark.parametrize("shape", [(1, 3), (3, 2)])
def test_inputs_that_share_the_name_of_a_size_must_agree(tmp_path, shape):
    text = "(float[n,m] a, float[n,m] b) => (float y) {p = Mul(a, b) y = ReduceMean<keepdims=0>(p)}"
    step, b = irc.to_onnx(irc.grad_model(write(tmp_path, text), wrt="a")), normal(2, 3)
    np.testing.assert_allclose(run(step, {"a": b, "b": b})["a_grad"], b / 6, rtol=1e-6)
    with pytest.raises(Exception, match=r"Reshape|out of data bounds"):
        run(step, {"a": normal(*shape), "b": b})


def test_a_gradient_that_is_truly_zero_is_given(tmp_path):
    text = "(float[1] a, float[1] b) => (float[1] y) <bool c = {1}> { y = Where(c, a, b) }"
    step = irc.grad_model(write(tmp_path, text), wrt=["a", "b"])
    assert np.ravel(step(np.float32([2]), np.float32([3]))).tolist() == [2, 1, 0]


def central_differences(f, w, h=1e-5):
    steps = h * np.eye(w.size).reshape(-1, *w.shape)
    return np.reshape([(f(w + d) - f(w - d)) / (2 * h) for d in steps], w.shape)


def test_a_python_loss_may_call_the_model_twice(classifier, tmp_path):
    (tmp_path / "loss.py").write_text(
        "def apart(model, left, right):\n    return (model(left).mean(0) * model(x=right)).sum()"
    )
    words = ["--loss", f"{tmp_path}/loss.py:apart", "-o", tmp_path / "step.onnx"]
    inputs = ["--input", "left:float32:n,4", "--input", "right:float32:m,4"]
    assert command("grad", classifier, *words, *inputs).exit_code == 0
    left, right = normal(2, 4), normal(5, 4)
    got = run(tmp_path / "step.onnx", {"left": left, "right": right})
    assert list(got) == ["loss", "w1_grad", "w2_grad", "b_grad"]

    def expected(w1):
        weights = WEIGHTS | {"w1": w1}
        return (logits(left, **weights).mean(0) * logits(right, **weights)).sum()

    np.testing.assert_allclose(got["w1_grad"], central_differences(expected, WEIGHTS["w1"]), 1e-3)


def test_a_python_loss_may_differentiate_the_model(classifier):
    def steepness(model, x):
        return F.square(irc.grad(lambda x: model(x).sum())(x)).mean()

    x, step = examples(3)["x"], irc.grad_model(classifier, loss=steepness)

    def expected(w1):
        return np.mean(((WEIGHTS["w2"].sum(0) / np.cosh(x @ w1) ** 2) @ w1.T) ** 2)

    assert (list(step.targets), list(step.left_out)) == (["w1", "w2"], ["b"])
    np.testing.assert_allclose(step(x)[1], central_differences(expected, WEIGHTS["w1"]), atol=1e-4)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def los(model, x): pass", "did you mean 'los'"),
        ("def loss(model, x): return model(x)", r"one float, but returns float32[N, 3]"),
        ("def loss(model, x):\n    return y", "loss.py:2"),
        ("def loss(model): pass", "unexpected keyword argument 'x'"),
        ("def loss(:", "SyntaxError"),
    ],
)
def test_a_faulty_python_loss_is_named(classifier, tmp_path, source, message):
    (tmp_path / "loss.py").write_text(source)
    done = command(
        "grad", classifier, "--loss", f"{tmp_path}/loss.py:loss", "-o", tmp_path / "g.onnx"
    )
    assert done.exit_code == 2
    assert message in done.stderr


def test_the_users_rules_apply(tmp_path):
    (tmp_path / "defs").mkdir()
    (tmp_path / "defs/rule.py").write_text(
        "from irc import bprops\n@bprops.register('Softsign')\n"
        "def bprop(x, out, dout):\n    return (42 * dout,)\n"
    )
    assert (
        command("export", "--defs", tmp_path / "defs", "--out", tmp_path / "rules").exit_code == 0
    )
    path = write(tmp_path, "(float[1] x) => (float[1] y) {y = Softsign(x)}")
    command("grad", path, "--wrt", "x", "--rules", tmp_path / "rules", "-o", tmp_path / "g.onnx")
    assert run(tmp_path / "g.onnx", {"x": np.float32([1])})["x_grad"] == 42
