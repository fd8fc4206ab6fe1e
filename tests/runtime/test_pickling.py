import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import irc
from irc import ops as P
from irc.runtime import origin
from tests import paths

W = np.float32([[1, 2], [3, -4]]) / 4


@irc.function
def halved(x):
    while (x * x).sum() > 1:
        x = x / 2
    return x


def network(x):
    rows = irc.scan(lambda h, row: (np.tanh(h @ W + row),) * 2, np.zeros(2, "float32"), x)[1]
    kept = irc.checkpoint(P.Softplus())(halved(rows[1:]))
    return kept[kept > 0.5].sum() + np.linalg.det(W * x[0])


def again(program):
    return pickle.loads(pickle.dumps(program))


@pytest.mark.parametrize("suffix", [".onnx", ".mindir"])
def test_models_and_their_gradients(tmp_path, suffix, normal):
    path, x = tmp_path / f"m{suffix}", normal(5, 2).astype("float32")
    irc.save(network, path, irc.Spec("float32", ["n", 2]))
    model = irc.load(path)
    gradient = irc.grad_model(model, wrt="x")
    path.unlink()
    assert_array_equal(again(model)(x), model(x))
    args = (x, np.float32(1))[: len(gradient.inputs)]
    expected = gradient(*args)[-1]
    assert_array_equal(again(again(gradient))(*args)[-1], expected)
    assert_allclose(irc.compile(again(gradient))(*args)[-1], expected, rtol=1e-4, atol=1e-6)
    (tmp_path / "job").write_bytes(pickle.dumps((gradient, args, expected)))
    job = "import pickle; f, a, y = pickle.load(open('job', 'rb')); assert (f(*a)[-1] == y).all()"
    subprocess.run([sys.executable, "-c", job], cwd=tmp_path, check=True)


def test_a_bound_rule_a_compiled_function_and_an_operator():
    rule = irc.load(paths.GENERATED / "Dropout_bprop.mindir").bind(P.Dropout(0.25))
    assert_array_equal(again(rule)(W, (W, W * 0 + 1), (W, W))[0], 4 * W)
    assert_array_equal(again(irc.compile(halved, "numpy"))(W), W / 2)
    op = P.Dropout(0.5, Seed0=1)
    op(W)
    assert_array_equal(again(op)(np.ones(64))[1], op(np.ones(64))[1])


def test_a_large_file_is_read_again_unless_it_has_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(origin, "_LARGEST_KEPT", 0)
    irc.save(np.exp, tmp_path / "f.mindir", W)
    model = irc.load(tmp_path / "f.mindir")
    assert_array_equal(again(model)(W), np.exp(W))
    irc.save(np.cumsum, tmp_path / "f.mindir", W)
    with pytest.raises(irc.Error, match="has changed since it was loaded"):
        pickle.dumps(model)
