import re
import runpy
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import irc
from tests import paths
from tests.onnx.importer.graphs import run, write

ROOT = paths.ROOT


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def _gradients(w, x, labels):
    active = np.tanh(x @ w["w1"] + w["b1"])
    odds = np.exp(active @ w["w2"] + w["b2"])
    error = (odds / odds.sum(1, keepdims=True) - np.eye(2)[labels]) / len(x)
    back = error @ w["w2"].T * (1 - active**2)
    return {"w1": x.T @ back, "b1": back.sum(0), "w2": active.T @ error, "b2": error.sum(0)}


def test_fine_tuning_follows_adam_written_in_numpy(tmp_path, capsys):
    program = example("fine_tune")
    program["main"](tmp_path)
    weights = {k: w.astype("f8") for k, w in irc.load(tmp_path / "model.onnx").weights.items()}
    m, v = dict.fromkeys(weights, 0), dict.fromkeys(weights, 0)
    for t in range(1, program["STEPS"] + 1):
        for k, g in _gradients(weights, *program["data"]()).items():
            m[k], v[k] = 0.9 * m[k] + 0.1 * g, 0.999 * v[k] + 0.001 * g * g
            direction = m[k] / (1 - 0.9**t) / (np.sqrt(v[k] / (1 - 0.999**t)) + 1e-8)
            weights[k] = weights[k] - program["LEARNING_RATE"] * direction
    for name, value in irc.load(tmp_path / "tuned.onnx").weights.items():
        np.testing.assert_allclose(value, weights[name], atol=1e-3)
    assert float(capsys.readouterr().out.split()[-1]) > 0.95


def test_saliency_marks_the_pixel_that_decides(tmp_path):
    w = np.zeros((3, 4, 6, 2), "f4")
    w[0, 1, 4, 1], w[2, 3, 0, 0] = 2, 1
    text = "(float[1,3,4,6] x) => (float[1,2] y) {f = Flatten(x) y = MatMul(f, w)}"
    model = write(tmp_path, text, weights={"w": w.reshape(-1, 2)})
    Image.new("RGB", (20, 20), "white").save(tmp_path / "in.png")
    example("saliency")["main"](model, tmp_path / "in.png", tmp_path / "out.png")
    assert (np.asarray(Image.open(tmp_path / "out.png")) == 127.5 * w[0, ..., 1]).all()


def test_converted_mindir_gives_mindspores_result(tmp_path):
    source = ROOT / "tests/data/mindir/lenet-ms2.10.mindir"
    example("mindir_to_onnx")["main"](source, tmp_path / "lenet.onnx")
    recorded = np.load(source.with_suffix(".npz"))
    feed = {name: recorded[f"input_{k}"] for k, name in enumerate(irc.load(source).inputs)}
    (result,) = run(tmp_path / "lenet.onnx", feed).values()
    np.testing.assert_allclose(result, recorded["output_0"], rtol=1e-4)


@pytest.mark.slow
def test_a_downloaded_encoder_is_tuned_without_pytorch(tmp_path):
    script = (
        "import runpy, sys; sys.modules['torch'] = None; sys.argv = sys.argv[1:]; "
        "runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    words = [sys.executable, "-c", script, "examples/tune_embeddings.py", tmp_path / "tuned.onnx"]
    report = subprocess.run(words, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    first, *_, before, after = map(float, re.findall(r"(?:loss|was|is) (\d+\.\d+)", report))
    assert first == pytest.approx(before, abs=1e-3)
    assert after < before / 2
