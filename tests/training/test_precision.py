import ml_dtypes
import numpy as np
import pytest

import irc
from tests.onnx.importer.graphs import run, write

SCALED = "({0}[N] x) => ({0}[N] y) {{a = Mul(x, w) b = Mul(a, s) c = Mul(b, s) y = Mul(c, s)}}"


def test_a_half_precision_gradient_does_not_underflow(tmp_path):
    weights = {"w": np.float16([1]), "s": np.float16(2**-10)}
    step = irc.grad_model(write(tmp_path, SCALED.format("float16"), weights=weights))
    got = run(irc.to_onnx(step), {"x": np.float16([3]), "y_grad": np.float16([1])})
    assert (got["y"].dtype, got["w_grad"].tolist()) == ("float16", [3 * 2**-30])


@pytest.mark.parametrize("dtype", [np.dtype("float16"), np.dtype(ml_dtypes.bfloat16)], ids=str)
def test_small_updates_add_up_in_master_weights(tmp_path, dtype):
    weights = {"w": np.ones(1, dtype), "s": np.ones((), dtype)}
    path = write(tmp_path, SCALED.format(dtype.name), weights=weights)
    trainer = irc.Trainer(path, "sgd", 1e-4, loss="mse")
    for _ in range(100):  # each is a fifth of float16's spacing at most
        trainer.step(x=np.ones(1, dtype), labels=np.full(1, 2, dtype))
    np.testing.assert_allclose(trainer.weights["w"], 2 - (1 - 2e-4) ** 100, rtol=1e-5)
    trainer.save(tmp_path / "tuned.onnx")
    saved = irc.load(tmp_path / "tuned.onnx").weights["w"]
    assert saved.dtype == dtype
    assert float(saved[0]) == pytest.approx(1.02, abs=4e-3)


def test_casts_and_loops_are_widened_too(tmp_path):
    text = """(float[2] x) => (float y) <int64 n = {3}, bool c = {1}> { h = Cast<to=10>(x)
        z = Loop(n, c, h) <body=g (int64 i, bool go, float16[2] a) => (bool on, float16[2] b)
            {on = Identity(go) b = Mul(a, w)}>
        f = Cast<to=1>(z) y = ReduceSum<keepdims=0>(f) }"""
    step = irc.grad_model(write(tmp_path, text, weights={"w": np.float16([2**-14, 1])}))
    np.testing.assert_allclose(step(np.float32([1, 1]))[1], [3 * 2**-28, 3])
