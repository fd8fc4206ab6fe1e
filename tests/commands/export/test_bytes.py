"""A file's bytes depend on its own rule's meaning alone."""

import os
import shutil
import subprocess
import sys

import pytest

from irc.commands.export.build import compile_folder
from irc.mindir.writer import to_bytes


def test_bytes_do_not_depend_on_the_folder_or_the_hash_seed(exported, tmp_path):
    shutil.copytree(exported.defs, tmp_path / "bprop_defs")
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-m", "irc", "export", "--out", seed]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True)
        files = {path.name: path.read_bytes() for path in (tmp_path / seed).glob("*.mindir")}
        assert files == exported.files()


def test_one_rule_has_the_bytes_that_it_has_among_all(exported):
    everything = exported.files()
    shutil.rmtree(exported.out)
    exported.export("--op", "Scale")
    assert exported.files() == {"Scale_bprop.mindir": everything["Scale_bprop.mindir"]}


def test_compiling_in_memory_gives_what_is_exported(exported):
    modules = compile_folder(exported.defs)
    assert {f"{name}_bprop.mindir": to_bytes(m) for name, m in modules.items()} == exported.files()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("@bprop_getters", "# a comment\n\n\n@bprop_getters"),
        ("    factor = self.factor\n", '    """Words."""\n    factor = self.factor\n'),
        ("first", "zeroth"),
        ("dout", "cotangent"),
        ("get_bprop_scale", "other"),
        ("from helpers import", "from .helpers import"),
        ("from helpers import", "from bprop_defs.helpers import"),
        ("by=second", "second"),
        ('register("Plus")', 'register("Plus", convention="a choice")'),
        ("    return dout,", "    unused = dout * dout\n    return dout,"),
    ],
)
def test_an_edit_without_meaning_changes_no_byte(exported, old, new):
    before = exported.files()
    exported.edit("rules.py", old, new)
    exported.export()
    assert exported.files() == before


def test_a_moved_rule_changes_no_byte(exported):
    before = exported.files()
    (exported.defs / "nested").mkdir()
    (exported.defs / "rules.py").rename(exported.defs / "nested" / "moved rules.v2.py")
    exported.export()
    assert exported.files() == before


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("    ", "\t").encode(),
        lambda text: text.replace("first", "первый").replace("size", "µ").encode(),
        lambda text: ("# coding: latin-1\n" + text.replace("first", "début")).encode("latin-1"),
        lambda text: ("\f\n" + text.rstrip()).encode(),
    ],
    ids=["bom", "crlf", "cr", "tabs", "unicode", "latin-1", "form feed"],
)
def test_sources_as_people_save_them(exported, save):
    before = exported.files()
    for path in exported.defs.iterdir():
        path.write_bytes(save(path.read_text()))
    exported.export()
    assert exported.files() == before


@pytest.mark.parametrize(
    ("name", "old", "new", "changed"),
    [
        ("rules.py", "1.5", "2.5", ["Plus_bprop.mindir", "Sum_bprop.mindir"]),
        ("helpers.py", "value * by", "value / by", ["Scale_bprop.mindir"]),
    ],
)
def test_an_edit_changes_only_its_own_files(exported, name, old, new, changed):
    before = exported.files()
    exported.edit(name, old, new)
    exported.export()
    assert exported.changed_since(before) == changed
