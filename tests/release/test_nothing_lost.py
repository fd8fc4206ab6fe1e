"""Killed saves, full disks, outputs that are inputs, Ctrl-C and closed pipes."""

import os
import select
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import irc
from irc.ir.text import parse
from irc.mindir import writer
from irc.onnx.export import writer as onnx_writer
from irc.support import files
from tests.onnx.importer import graphs
from tests.release.shell import DATA, W, X, contents, finished, irc_says, started, write_linear

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and resource limits")
SAVES = [
    "lower m.onnx -o out.onnx",
    "lower m.onnx -o out.mindir",
    "grad m.onnx -o out.onnx",
    "run m.onnx -i in.npz -o out.npz",
    "update-weights m.onnx w.npz -o out.onnx",
    "update-weights big.onnx w.npz -o out.onnx",
    "show m.onnx --full -o out.txt",
    "save out.onnx",
]
SAVE = """import sys, irc
try: irc.save(irc.load("m.onnx"), sys.argv[2])
except irc.Error as error: print("error:", error, file=sys.stderr); sys.exit(2)"""
ENDLESS = """(float x) => (float y) { go = Constant<value = bool {1}>()
  y = Loop("", go, x) <body = b (int64 i, bool c, float a) => (bool d, float e) {
    e = Neg(a) d = Equal(a, a) }> }"""  # only running it shows that it does not end


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_linear()
    write_linear("big.onnx", external=True)


@pytest.mark.slow
@pytest.mark.parametrize("line", SAVES)
def test_a_full_disk_or_a_kill_keeps_the_old_file_and_the_next_run_clears_up(line):
    words = line.split()
    how = {"then": SAVE} if words[0] == "save" else {}
    Path(words[-1]).write_bytes(b"old")
    before = contents()
    full = "r.setrlimit(r.RLIMIT_FSIZE, (200, 200)); r.setrlimit(r.RLIMIT_CORE, (0, 0))"
    status, errors = finished(*words, first=full, **how)
    assert (status, errors.startswith("error: "), "cannot write it" in errors) == (2, True, True)
    assert words[-1] in errors
    assert contents() == before

    fatal = f"{full}; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)"  # dies at the 200th byte
    assert finished(*words, first=fatal, **how)[0] == -signal.SIGXFSZ
    assert contents().items() > before.items()

    assert finished(*words, **how) == (0, "")
    assert contents().keys() - before.keys() <= {"out.onnx.data"}
    assert contents()[words[-1]] != b"old"


def save_scaled(kind, scale):
    if kind == "update":
        return irc.update_weights("big.onnx", {"weight": scale * W}, "out.onnx")
    if kind == "mindir":
        write_linear(weight=scale * W)
        return irc.save(irc.load("m.onnx"), "out.mindir")
    # The graph changes with the weights, so that a mix of two saves gives a third result.
    return irc.save(lambda x: x @ (scale**2 * W) / scale, f"out.{kind}", X)


@pytest.mark.parametrize("kind", ["onnx", "mindir", "update"])
def test_a_model_and_its_data_agree_at_every_moment_of_a_save(monkeypatch, kind):
    def replace_and_copy(source, target, replace=os.replace):
        replace(source, target)
        if kind != "mindir":
            onnx.load("out.onnx")  # stricter than irc about links
        moments.append(shutil.copytree(".", f"{Path.cwd()}-{len(moments)}"))

    def scale_in(folder):
        (model,) = (p for p in Path(folder).glob("out.*") if p.suffix in (".onnx", ".mindir"))
        return round(float(np.median(irc.load(model)(X) / (X @ W))), 2)

    monkeypatch.setattr(writer.write, "__defaults__", (0,))
    monkeypatch.setattr(onnx_writer, "LARGEST_MESSAGE", 2000)
    save_scaled(kind, 1)
    count, moments = len(contents()), []
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace_and_copy)
        save_scaled(kind, 3)
    assert len(moments) > 1
    assert {scale_in(folder) for folder in moments} <= {1, 3}
    for folder in [Path.cwd(), *moments]:  # as if killed there
        monkeypatch.chdir(folder)
        save_scaled(kind, 5)
        assert (scale_in("."), len(contents())) == (5, count)


def test_a_file_that_is_being_written_is_no_leftover():
    with files.replacing("out.txt") as temporary:
        temporary.write_text("first")
        files.write_bytes("out.txt", b"second")
    assert Path("out.txt").read_text() == "first"


def test_data_that_is_an_input_or_not_ircs_outlives_the_model_that_named_it():
    shutil.copytree(DATA / "format-v1", ".", dirs_exist_ok=True)
    shutil.copy("external.mindir", "copy.mindir")
    irc_says("lower", "copy.mindir", "-o", "external.mindir", status=0)
    assert irc.load("copy.mindir").weights
    Path("external_variables/data_0").write_text("MindSpore's")
    writer.write(parse("fn(x) { return x }"), "external.mindir")
    assert os.listdir("external_variables") == ["data_0"]


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("model", ["big.onnx", "external.mindir"])
@pytest.mark.parametrize(
    "line",
    [
        "show {} -o out.txt",
        "diff m.onnx {} -o out.txt",
        "diff . . -o out.txt",
        "run {} -i in.npz -o out.npz",
        "lower {} -o out.onnx",
        "lower {} -o out.mindir",
        "grad {} -o out.onnx",
        "update-weights {} w.npz -o out",
    ],
)
def test_no_command_writes_over_a_model_or_its_data(line, model, link):
    shutil.copytree(DATA / "format-v1", ".", dirs_exist_ok=True)
    words = line.format(model).split()
    for victim in (model, *irc.load(model).data_files):
        link(victim, words[-1])
        before = contents()
        assert f"{words[-1]}: it is an input" in irc_says(*words)
        assert contents() == before
        os.unlink(words[-1])
    assert victim != model


@pytest.mark.parametrize(
    "line",
    [
        "run m.onnx -i in.npz -o ./in.npz",
        "run m.onnx --input x=in.npz -o in.npz",
        "update-weights m.onnx w.npz -o w.npz",
    ],
)
def test_no_command_writes_over_its_arrays(line):
    assert "it is an input" in irc_says(*line.split())


def test_an_output_keeps_its_permissions_and_may_have_a_long_name():
    path = Path("é" * 124 + ".onnx")
    path.touch(0o600)
    irc_says("lower", "m.onnx", "-o", path, status=0)
    assert (path.stat().st_mode & 0o777, path.stat().st_size > 0) == (0o600, True)


def test_a_pipe_is_not_replaced_and_a_missing_folder_is_named():
    os.mkfifo("pipe")
    assert "pipe: cannot write it: it is not a regular" in irc_says("show", "m.onnx", "-o", "pipe")
    assert "there is no folder new" in irc_says("grad", "m.onnx", "-o", "new/g.onnx")


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", ["ops", "show m.onnx", "diff m.onnx big.onnx", "run m.onnx -i in.npz", "--help"]
)
def test_a_closed_pipe_is_quiet_and_a_full_one_is_named(line):
    reading, writing = os.pipe()
    os.close(reading)
    assert finished(*line.split(), stdout=writing) == (141, "")
    os.close(writing)
    with Path("out.txt").open("w") as file:
        result = finished(*line.split(), stdout=file, first="r.setrlimit(r.RLIMIT_FSIZE, (0, 0))")
    assert result == (2, "error: cannot write the output: File too large\n")


@pytest.mark.slow
@pytest.mark.parametrize("line", ["run loop.onnx --input x=1.0 -o out.npz", "verify"])
def test_long_work_shows_progress_and_ctrl_c_ends_it_quietly(line):
    graphs.write(Path(), ENDLESS, "loop.onnx")
    before, (screen, terminal) = contents(), os.openpty()
    first = "signal.signal(signal.SIGINT, signal.default_int_handler)"
    with started(*line.split(), first=first, stderr=terminal) as process:
        has_progress = select.select([screen], [], [], 60)[0]
        process.send_signal(signal.SIGINT)
    shown = os.read(screen, 10_000) if has_progress else b""
    os.close(screen), os.close(terminal)
    assert (process.returncode, contents()) == (130, before)
    assert shown.startswith(b"\r")
    assert b"Traceback" not in shown


def test_an_output_that_is_a_link_stays_one_and_its_target_is_new():
    os.mkdir("store")
    Path("store/real.onnx").write_bytes(b"old")
    os.symlink("store/real.onnx", "current.onnx")
    irc_says("grad", "m.onnx", "-o", "current.onnx", status=0)
    assert os.path.islink("current.onnx") and onnx.load("store/real.onnx").graph.node
    said = irc_says("update-weights", "big.onnx", "w.npz", "-o", "current.onnx")
    assert "would not find its data file" in said


@pytest.mark.parametrize("mode", [0o600, 0o400, 0o640])
def test_a_private_file_is_private_while_it_is_written(mode):
    Path("secret").touch(mode)
    with files.replacing("secret") as temporary:
        assert temporary.stat().st_mode & 0o077 == mode & 0o077
        temporary.write_text("new")
    assert Path("secret").stat().st_mode & 0o777 == mode


def test_a_closed_standard_output_is_no_fault():
    for words in (["grad", "m.onnx", "-o", "out.onnx"], ["show", "m.onnx"]):
        assert finished(*words, preexec_fn=lambda: os.close(1)) == (0, "")


@pytest.mark.parametrize("module", ["click", "numpy"])
def test_an_interrupt_during_start_up_gives_no_traceback(module):
    first = (
        "signal.signal(signal.SIGINT, signal.default_int_handler); "  # a background job ignores it
        "import sys; sys.addaudithook(lambda event, args: event == 'import' "
        f"and args[0] == {module!r} and os.kill(os.getpid(), signal.SIGINT))"
    )
    then = "from irc.__main__ import main; main()"
    assert finished("show", "m.onnx", first=first, then=then) == (130, "")


def test_a_weightless_graph_file_gets_the_folder_that_mindspore_looks_for():
    irc.save(lambda x: x * 2, "f_graph.mindir", X, portable=True)
    assert Path("f_variables").is_dir()
