import shutil

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

import irc
from irc.cli import cli
from irc.mindir.mind_ir_pb2 import ModelProto
from tests import paths
from tests.onnx.importer.graphs import normal, parse, run, write

DATA = paths.DATA
LINEAR = "(float[N,3] x) => (float[N,2] y) {h = MatMul(x, w) y = Add(h, b)}"
W, B, X = normal(3, 2), normal(2), normal(4, 3)


def test_only_the_weights_change(tmp_path):
    path = write(tmp_path, LINEAR, weights={"w": W, "b": B})
    np.savez(tmp_path / "new.npz", loss=1.0, w=W, w_new=2 * W.astype("f8"), adam_step_new=3)
    words = ["update-weights", path, tmp_path / "new.npz", "-o", tmp_path / "out.onnx"]
    assert "1 new weight" in CliRunner().invoke(cli, list(map(str, words))).output
    assert onnx.load(tmp_path / "out.onnx") == parse(LINEAR, weights={"w": 2 * W, "b": B})


def test_external_data_goes_to_a_file_of_the_copys_own(tmp_path):
    old, new = tmp_path / "old" / "m.onnx", tmp_path / "m.onnx"
    old.parent.mkdir()
    model = parse(LINEAR, weights={"w": W, "b": B})
    onnx.save(model, old, save_as_external_data=True, size_threshold=0, location="o.onnx.data")
    with pytest.raises(irc.Error, match="does not overwrite"):
        irc.update_weights(old, {"w": W}, old.with_name("o.onnx"))
    irc.update_weights(old, {"w": 2 * W}, new)
    shutil.rmtree(old.parent)
    np.testing.assert_allclose(run(new, {"x": X})["y"], 2 * X @ W + B, rtol=1e-5)


@pytest.mark.parametrize("name", ["mindir/mlp-ms2.10.mindir", "format-v1/external.mindir"])
def test_mindir_keeps_its_graph(tmp_path, name):
    source, target = DATA / name, tmp_path / "out.mindir"
    before = irc.load(source).weights
    changed = next(key for key, value in before.items() if value.dtype.kind == "f")
    irc.update_weights(source, {changed: before[changed] + 1}, target)
    for key, value in irc.load(target).weights.items():
        np.testing.assert_array_equal(value, before[key] + (key == changed))
    old, new = (ModelProto.FromString(path.read_bytes()).graph for path in (source, target))
    assert (old.node, old.input, old.output) == (new.node, new.input, new.output)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"W": W}, "did you mean 'w'"),
        ({"w": W.T}, r"float32\[3, 2\] is expected"),
        ({"w": W * np.nan}, "diverged"),
        ({"w_grad": W}, "no weight 'w_grad'"),
        ({"loss": 1.0}, "none of the arrays"),
    ],
)
def test_bad_weights_write_nothing(tmp_path, weights, message):
    path = write(tmp_path, LINEAR, weights={"w": W, "b": B})
    with pytest.raises(irc.Error, match=message):
        irc.update_weights(path, weights, tmp_path / "out.onnx")
    assert list(tmp_path.iterdir()) == [path]
