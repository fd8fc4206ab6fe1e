"""`irc run` and `irc lower`, and binding rules, as people use them."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from click.testing import CliRunner

import irc
from irc import limits
from irc.cli import cli
from irc.ir.text import parse
from irc.mindir.writer import write
from irc.support.files import library_folder
from tests import paths

MODELS = paths.DATA / "mindir"
X = np.arange(32, dtype="float32").reshape(1, 2, 4, 4)
ONES = np.ones((1, 2, 2, 2), "float32")


def rule(name):
    return library_folder("generated") / f"{name}_bprop.mindir"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def succeeds(*words):
    result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def fails(*words):
    result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 2, result.output
    return result.output


def run(*words):
    succeeds("run", *words, "--output", "out.npz")
    with np.load("out.npz") as results:
        return list(results.values())


@pytest.mark.parametrize("backend", ["numpy", "onnxruntime"])
@pytest.mark.parametrize(
    "inputs",
    [
        {"x": X, "dout": ONES, "ignored": np.array(["text"])},
        {"input_0": X, "input_1": ONES, "input_2": ONES},
        {"input_0": X, "input_1": ONES},
        {"x": np.asfortranarray(X, ">f4"), "dout": ONES.astype("float64")},
    ],
)
def test_a_rule_finds_its_inputs(inputs, backend):
    np.savez("in.npz", **inputs)
    attributes = ["--attr", "kernel_size=2", "--attr", "strides=2"]
    (dx,) = run(rule("AvgPool"), "--inputs", "in.npz", *attributes, "--backend", backend)
    np.testing.assert_array_equal(dx, np.full_like(X, 0.25), strict=True)


@pytest.mark.parametrize("window", ["2", "2,2", "(2, 2)", "[2,2]", "2x2"])
@pytest.mark.parametrize("mode", ["same", "SAME", "'same'"])
def test_attribute_spellings(window, mode):
    np.save("x.npy", X)
    attributes = [f"--attr={pair}" for pair in (f"kernel_size={window}", f"pad_mode={mode}")]
    (dx,) = run(rule("AvgPool"), "-i", "x.npy", "--input", "dout=1", *attributes)
    np.testing.assert_array_equal(dx, irc.grad(lambda x: irc.ops.AvgPool(2, 1, "same")(x).sum())(X))


def test_json_tuples_words_and_printing():
    Path("in.json").write_text(json.dumps({"x.0": [1.0], "x.1": [2.0, 3.0], "dout": [4, 5, 6]}))
    assert [g.tolist() for g in run(rule("Concat"), "-i", "in.json")] == [[4], [5, 6]]
    words = ["--input=x=1.,3.", "--input=labels=0.,0.", "--input=dout=1", "--attr=reduction=none"]
    assert "output_0: float64[2]\n[1. 1.]" in succeeds("run", rule("SmoothL1Loss"), *words)
    words = ["--input=x=[[1.0, 2.0]]", "--input=axis=1", "--input=dout=[[3.0]]"]
    succeeds("run", rule("ReduceSum"), *words, "--attr=keep_dims=true", "-o", "out.json")
    assert json.loads(Path("out.json").read_text())["output_0"]["data"] == [[3, 3]]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b"\x80\x04random", "not a .npz, .npy or JSON file"),
        (b"PK\x03\x04cut", "damaged"),
        (b"\x93NUMPY\x01\x00\x40\x00{'descr'", "damaged"),
        (b'{"x": [[1], [2, 3]], "dout": 1}', "'x'"),
        (b'{"dout": 1, "xx": 1}', "no input is named 'x'"),
    ],
)
def test_bad_inputs(contents, cause):
    Path("in.dat").write_bytes(contents)
    assert cause in fails("run", rule("Tanh"), "-i", "in.dat")


def test_refusals():
    np.savez("in.npz", x=np.array([{}], object), dout=X)
    assert "never unpickles" in fails("run", rule("Tanh"), "-i", "in.npz")
    assert "does not overwrite" in fails("run", rule("Tanh"), "-i", "in.npz", "-o", "./in.npz")
    assert "did you mean 'strides'" in fails("run", rule("AvgPool"), "--attr", "stride=2")
    assert "pad_mode must be" in fails("run", rule("AvgPool"), "--attr", "pad_mode=full")
    np.savez("in.npz", x=X, dout=ONES)
    assert "dout has the shape (1, 2, 2, 2)" in fails("run", rule("Tanh"), "-i", "in.npz")
    assert "out_channel" in fails("run", rule("Conv2D"), "-i", "in.npz", "--input", "w=1")
    looped = MODELS / "looped-ms2.10"
    words = [f"{looped}.mindir", "-i", f"{looped}.npz", "--max-loop-steps", 1]
    assert "within 1 steps" in fails("run", *words)
    assert "--input x:float32" in fails("lower", rule("Tanh"), "-o", "f.onnx")
    assert "'flaot32'" in fails("lower", rule("Tanh"), "-o", "f.onnx", "--input", "x:flaot32:2")
    assert not Path("f.onnx").exists()


def test_a_lowered_rule_takes_any_batch():
    words = ["--input", "x:float32:n,3", "--input", "y:float32:3"]
    succeeds("lower", rule("Mul"), "-o", "f.onnx", *words)
    session = onnxruntime.InferenceSession("f.onnx")
    assert [(v.name, v.shape) for v in session.get_inputs()] == [
        *[("x", ["n", 3]), ("y", [3])],
        *[("out", ["n", 3]), ("dout", ["n", 3])],
    ]
    x, y = X.reshape(-1)[:6].reshape(2, 3), np.float32([1, 2, 3])
    dx, dy = session.run(None, {"x": x, "y": y, "out": x * y, "dout": x})
    np.testing.assert_allclose(dx, x * y)
    np.testing.assert_allclose(dy, (x * x).sum(0))


def test_a_rule_with_tuples_lowers_to_mindir():
    words = ["--input", "parts.0:float32:n", "--input", "parts.1:float32:m"]
    succeeds("lower", rule("Concat"), "-o", "f.mindir", *words)
    a, b, dout = np.float32([1]), np.float32([2, 3]), np.float32([4, 5, 6])
    np.savez("in.npz", a, b, dout, dout)
    assert [g.tolist() for g in run("f.mindir", "-i", "in.npz")] == [[4], [5, 6]]


@pytest.mark.parametrize("words", [["f.onnx"], ["f.mindir"], ["f.mindir", "--portable"]])
def test_a_model_converts_with_its_sizes_named(words):
    model = MODELS / "dynamic_batch-ms2.10"
    sizes = ["--input", "x:float32:batch,8", "--input", "y:float32:batch,4"]
    assert succeeds("lower", f"{model}.mindir", *sizes, "-o", *words) == ""
    assert irc.load(words[0]).inputs["y"] == irc.Spec("float32", ["batch", 4])
    (loss,) = run(words[0], "-i", f"{model}.npz")
    assert loss == pytest.approx(np.load(f"{model}.npz")["output_0"])


def test_binding():
    pooling = irc.load(rule("AvgPool"))
    bound = pooling.bind(kernel_size=2, strides=2, format="NCHW")
    np.testing.assert_array_equal(bound(X, ONES, ONES)[0], np.full_like(X, 0.25))
    np.testing.assert_array_equal(pooling(X, X, X)[0], X)  # binding changed nothing here
    for misuse, message in [
        (lambda: pooling.bind(irc.ops.MaxPool()), "rule of AvgPool, not of MaxPool"),
        (lambda: pooling.bind(irc.ops.AvgPool), "an operator instance"),
        (lambda: bound(X, ONES), "takes 3 arguments"),
        (lambda: bound(X, ONES, object()), "dout must be an array"),
    ]:
        with pytest.raises(irc.Error, match=f"AvgPool_bprop.mindir: .*{message}"):
            misuse()


def test_advice_fits_the_command(tmp_path, monkeypatch):
    def said(body, *words):
        write(parse(f"fn(x: float32[n]) {{ {body} }}"), tmp_path / "m.mindir")
        words = [*words, tmp_path / "m.mindir", "-o", tmp_path / "out.onnx"]
        result = CliRunner().invoke(cli, list(map(str, words)))
        assert result.exit_code == 2
        return result.output

    message = said("return F.reduce_sum(x, F.argmax(x, 0))", "lower")
    assert "no value until run time" in message and "@irc.function" not in message
    monkeypatch.setattr(limits, "LOOP_STEPS", 10)
    endless = "fn f(a) { return f(a) }; return f(x)"
    assert "--max-loop-steps" in said(endless, "lower")
    assert "steps" in said(endless, "grad", "--wrt", "x") and "--max" not in said(endless, "grad")
