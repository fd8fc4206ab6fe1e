"""Inputs as people save them, and names as they mistype them."""

import json
from pathlib import Path

import numpy as np
import pytest

from irc.cli import show
from tests.release.shell import W, X, irc_says, rule, write_linear

TEXT = json.dumps({"x": X.tolist()}, indent="\t")
SAVERS = {
    "big-endian.npy": lambda path: np.save(path, X.astype(">f4")),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(X)),
    "double.npz": lambda path: np.savez_compressed(path, x=np.asfortranarray(X, ">f8")),
    "unnamed.npz": lambda path: np.savez(path, X),
    "mark and crlf.json": lambda path: path.write_text(TEXT, "utf-8-sig", newline="\r\n"),
    "powershell.JSON": lambda path: path.write_text(TEXT, "utf-16"),
    "bare.json": lambda path: path.write_text(json.dumps(X.tolist())),
}


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_linear()


@pytest.mark.parametrize("name", SAVERS)
def test_inputs_give_the_same_result_however_they_were_saved(name):
    SAVERS[name](Path(name))
    irc_says("run", "m.onnx", "-i", name, "-o", "y.npy", status=0)
    np.testing.assert_allclose(np.load("y.npy"), X @ W, atol=1e-5)
    assert np.load("y.npy").dtype == np.float32


@pytest.mark.parametrize(
    ("line", "nearest"),
    [
        ("verify --op Sofmax", "Softmax"),
        ("export --out g --op Sofmax", "Softmax"),
        ("run AvgPool --attr kernelsize=2", "kernel_size"),
        ("lower AvgPool --attr stride=2 -o out.onnx", "strides"),
        ("run m.onnx --input X=1", "x"),
        ("lower m.onnx --input X:float32:2,64 -o out.onnx", "x"),
        ("grad m.onnx --wrt wieght -o out.onnx", "weight"),
        ("grad m.onnx --freeze wieght -o out.onnx", "weight"),
        ("grad m.onnx --of Y -o out.onnx", "y"),
        ("update-weights m.onnx typo.npz -o out.onnx", "weight"),
        ("shwo m.onnx", "show"),
    ],
)
def test_a_mistyped_name_suggests_the_nearest(line, nearest):
    np.savez("typo.npz", wieght=W)
    words = [rule(word) if word == "AvgPool" else word for word in line.split()]
    assert f"did you mean {nearest!r}" in irc_says(*words)


def test_a_fault_of_ircs_own_is_neither_a_traceback_nor_a_difference(monkeypatch):
    monkeypatch.setattr(show, "read_any", lambda *_: [][0])
    assert "a fault in irc (IndexError" in irc_says("show", "m.onnx", status=3)
    with pytest.raises(IndexError):
        irc_says("show", "m.onnx", "--debug")
