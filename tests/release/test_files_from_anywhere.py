"""Damaged and exhausting files, through every command that reads them."""

import io
import os
import random
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from irc.ir.text import parse
from irc.mindir.writer import write
from tests.onnx.importer import graphs
from tests.release.shell import CAPPED, DATA, W, contents, finished, irc_says, write_linear

READERS = [
    "show {}",
    "diff m.onnx {}",
    "run {} -i in.npz",
    "lower {} -o out.onnx",
    "grad {} -o out.onnx",
    "update-weights {} w.npz -o out",
]
ARRAY_READERS = ["run m.onnx -i {}", "run m.onnx --input x={}", "update-weights m.onnx {} -o out"]
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
BYTES = {
    "empty": lambda data: b"",
    "truncated|damaged": lambda data: data[: len(data) // 2],
    "it is not a": lambda data: random.Random(0).randbytes(4096),
    "Git LFS": lambda data: POINTER,
    "line.end|damaged": lambda data: data.replace(b"\n", b"\r\n"),
}
EDITS = {
    "newer|version": lambda m: setattr(m, "ir_version", 99),
    "nowhere": lambda m: m.graph.node[0].input.__setitem__(0, "nowhere"),
    "twice": lambda m: m.graph.node.append(m.graph.node[0]),
    "cycle": lambda m: m.graph.node[0].input.__setitem__(0, "y"),
    "inputs": lambda m: m.graph.node[0].input.append("x"),
    "weight": lambda m: m.graph.initializer[0].dims.append(2**30),
}


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    write_linear()


@pytest.fixture(params=["here", pytest.param("capped", marks=pytest.mark.slow)])
def refused(request):
    def check(name, cause, lines):
        before = contents()
        if request.param == "here":
            messages = [irc_says(*line.format(name).split()) for line in lines]
        else:
            status, message = finished(*lines[-1].format(name).split(), first=CAPPED)
            assert status == 2, message
            messages = [message]
        for message in messages:
            assert name in message
            assert re.search(cause, message), message
        assert contents() == before

    if request.param == "capped" and sys.platform != "linux":
        pytest.skip("needs RLIMIT_AS")
    return check


@pytest.mark.parametrize("cause", BYTES)
@pytest.mark.parametrize("suffix", ["mindir", "onnx", "npz"])
def test_damaged_bytes(refused, suffix, cause):
    np.savez("both.npz", x=W, weight=W)
    source = {"mindir": DATA / "mindir/mlp-ms2.10.mindir", "onnx": "m.onnx", "npz": "both.npz"}
    Path(f"bad.{suffix}").write_bytes(BYTES[cause](Path(source[suffix]).read_bytes()))
    refused(f"bad.{suffix}", cause, ARRAY_READERS[::2] if suffix == "npz" else READERS)


@pytest.mark.parametrize("cause", EDITS)
def test_damaged_onnx(refused, cause):
    message = onnx.load("m.onnx")
    EDITS[cause](message)
    Path("bad.onnx").write_bytes(message.SerializeToString())
    # Looking at a file needs no knowledge of its operators.
    refused("bad.onnx", cause, READERS[2:] if cause in ("inputs", "newer|version") else READERS)


@pytest.mark.parametrize("location", ["gone", "../beside", "absolute", "link"])
def test_external_data_that_is_missing_or_outside(refused, location):
    write_linear("bad.onnx", external=True)
    os.rename("bad.onnx.data", "../beside")
    os.symlink("../beside", "link")
    message = onnx.load("bad.onnx", load_external_data=False)
    entry = message.graph.initializer[0].external_data[0]
    entry.value = os.path.abspath("../beside") if location == "absolute" else location
    Path("bad.onnx").write_bytes(message.SerializeToString())
    if location == "gone":
        refused("bad.onnx", "missing", ["show --full {}", *READERS[1:]])
        shown = irc_says("show", "bad.onnx", status=0)
        assert "float32[64, 64](in a data file that is missing)" in shown and "warning" in shown
    else:
        refused("bad.onnx", "outside", READERS)


def test_a_data_file_that_is_an_lfs_pointer(refused):
    write_linear("bad.onnx", external=True)
    Path("bad.onnx.data").write_bytes(POINTER)
    refused("bad.onnx", "git lfs pull", READERS)


@pytest.mark.parametrize(("store", "status"), [("blobs", 0), ("private", 2)])
def test_a_model_in_the_hugging_face_cache(store, status):
    write_linear("cached.onnx", external=True)
    os.mkdir(store)
    os.makedirs("snapshots/1")
    for name, blob in (("cached.onnx", "a1"), ("cached.onnx.data", "b2")):
        os.rename(name, f"{store}/{blob}")
        os.symlink(f"../../{store}/{blob}", f"snapshots/1/{name}")
    for line in (READERS[0], READERS[2], READERS[4]):
        irc_says(*line.format("snapshots/1/cached.onnx").split(), status=status)


class Marker:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_nothing_is_unpickled(refused):
    np.savez("bad.npz", x=np.array([Marker()]), weight=np.array([Marker()]))
    refused("bad.npz", "never unpickles", ARRAY_READERS)
    assert not Path("unpickled").exists()


def test_an_array_that_claims_more_than_it_holds(refused):
    header = io.BytesIO()
    claim = {"descr": "<f4", "fortran_order": False, "shape": (2**40, 64)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile("bad.npz", "w") as archive:
        for name in ("x.npy", "weight.npy"):
            archive.writestr(name, header.getvalue())
    refused("bad.npz", "more data than fits|damaged", ARRAY_READERS)


def chain(first, step, last="a60"):
    steps = "\n".join(step.format(f"a{k + 1}", f"a{k}") for k in range(60))
    return f"{first}\n{steps}\nreturn {last}"


EXHAUSTING = {
    "pairs": (chain("a0 = (x, x)", "{0} = ({1}, {1})"), "longer than"),
    "compared": (chain("a0 = (x, x)", "{0} = ({1}, {1})", "a60 == (a59, a59)"), "longer than"),
    "number": (chain("a0 = 3", "{0} = {1} * {1}"), "longer than"),
    "recursion": ("fn f(a) { return (f(a), 1) }\nreturn f(x)", "nest deeper than 10,000"),
    "loop": ("fn f(a) { return f(a) }\nreturn f(x)", "--max-loop-steps"),
    "calls": (
        chain("fn a0(b) { return b }", "fn {0}({0}b) {{ return {1}({1}({0}b)) }}", "a60(x)"),
        "too many calls",
    ),
}


@pytest.mark.parametrize("name", EXHAUSTING)
def test_a_small_program_cannot_run_for_ever(refused, name):
    body, cause = EXHAUSTING[name]
    write(parse(f"fn(x) {{ {body} }}"), "bad.mindir")
    lines = ["lower {} --input x:float32:2 -o out.onnx", "run {} --input input_0=1.5"]
    refused("bad.mindir", cause, [f"{line} --max-loop-steps 100" for line in lines])
    assert len(irc_says("show", "bad.mindir", status=0)) < 10_000


def test_a_result_that_cannot_fit_in_memory(refused):
    write(parse(f"fn(x) {{ return F.broadcast_to(x, ({2**25}, {2**25})) }}"), "bad.mindir")
    refused("bad.mindir", "not enough memory", ["run {} --input input_0=1.5"])


def test_the_flag_raises_the_limit_on_loop_steps():
    text = """(float x, int64 n) => (float y) {
      y = Loop(n, "", x) <body = b (int64 i, bool c, float a) => (bool d, float e) {
        d = Identity(c) e = Neg(a) }> }"""
    words = ["run", graphs.write(Path(), text), "--input", "x=1.5", "--input", "n=11"]
    assert "within 10 steps" in irc_says(*words, "--max-loop-steps", 10)
    assert "-1.5" in irc_says(*words, "--max-loop-steps", 11, status=0)


def test_a_file_cannot_import_or_reach_python():
    for body in ("builtin.os.getcwd()", "x.__class__", 'getattr(F.abs, "__globals__")'):
        write(parse(f"fn(x) {{ return {body} }}"), "bad.mindir")
        assert "bad.mindir" in irc_says("run", "bad.mindir", "--input", "input_0=1.5")


@pytest.mark.parametrize("line", READERS[2:5])
def test_a_name_in_an_error_cannot_drive_the_terminal(line):
    message = onnx.load("m.onnx")
    message.graph.node[0].op_type = message.graph.input[0].name = "\x07\x1b]0;title"
    message.graph.node[0].input[0] = message.graph.input[0].name
    Path("bad.onnx").write_bytes(message.SerializeToString())
    assert irc_says(*line.format("bad.onnx").split()).replace("\n", "").isprintable()
