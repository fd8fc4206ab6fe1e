import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from irc.ir.text import parse
from irc.ir.verify import verify

ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}


def start(project, *options, before="", after=""):
    script = (
        f"import os, sys\n{before}\nfrom irc.cli import cli\n"
        f"cli(sys.argv[1:], standalone_mode=False)\n{after}"
    )
    command = [sys.executable, "-c", script, *project.arguments, *options]
    return subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL)


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def test_export_writes_a_file_for_each_rule_and_nothing_beside_the_rules(project):
    before = snapshot(project.defs)
    assert "3 files written" in project.export()
    assert sorted(project.files()) == [f"{name}_bprop.mindir" for name in ("Plus", "Scale", "Sum")]
    assert snapshot(project.defs) == before


@pytest.mark.parametrize("options", [(), ("--op", "Sum")])
def test_a_run_with_nothing_to_do_loads_no_compiler_and_writes_nothing(exported, options):
    before = snapshot(exported.out)
    check = "assert not {'numpy', 'google.protobuf', 'irc.frontend'} & set(sys.modules)"
    assert start(exported, *options, after=check).wait() == 0
    assert snapshot(exported.out) == before


def test_check_names_each_difference_and_writes_nothing(exported):
    exported.edit("helpers.py", "value * by", "value / by")
    (exported.out / "Sum_bprop.mindir").rename(exported.out / "Old_bprop.mindir")
    before = snapshot(exported.out)
    report = exported.export("--check", status=1)
    for kind, name in [("stale", "Scale"), ("missing", "Sum"), ("orphaned", "Old")]:
        assert f"{kind}: {exported.out / name}_bprop.mindir" in report
    assert "Plus" not in report
    assert " / " in report  # the diff shows the new formula
    assert f"irc export --defs '{exported.defs}' --out '{exported.out}'" in report
    assert snapshot(exported.out) == before
    exported.export("--check", "--op", "Plus")


def test_check_makes_no_folder(project):
    project.export("--check", status=1)
    assert not project.out.exists()


def test_a_damaged_file_is_stale_and_is_mended(exported):
    before = exported.files()
    (exported.out / "Sum_bprop.mindir").write_bytes(b"\xff" * len(before["Sum_bprop.mindir"]))
    assert "stale" in exported.export("--check", status=1)
    exported.export()
    assert exported.files() == before


def test_an_edit_that_keeps_size_and_time_is_seen(exported):
    path = exported.defs / "rules.py"
    old = path.stat()
    exported.edit("rules.py", "1.5", "2.5")
    os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
    exported.export("--check", status=1)


@pytest.mark.parametrize(
    "damage",
    [
        lambda stamp: "",
        lambda stamp: "[]",
        lambda stamp: "\0" * 9,
        lambda stamp: json.dumps(stamp | {"files": ["Plus_bprop.mindir", "Scale_bprop.mindir"]}),
        lambda stamp: json.dumps(stamp | {"files": 3, "imported": [None]}),
    ],
)
def test_a_damaged_stamp_hides_nothing(exported, damage):
    path = exported.out / ".irc-stamp"
    path.write_text(damage(json.loads(path.read_text())))
    exported.export("--check")
    (exported.out / "Sum_bprop.mindir").unlink()
    assert "1 file written" in exported.export()


def test_a_helper_outside_the_folder_is_watched(project, monkeypatch):
    outside = project.root / "helpers.py"
    (project.defs / "helpers.py").rename(outside)
    outside.write_text("K = 2\ndef scaled(value, by):\n    return value * by * K\n")
    monkeypatch.syspath_prepend(project.root)
    project.export()
    before = project.files()
    outside.write_text(outside.read_text().replace("2", "3"))
    project.export()
    assert project.changed_since(before) == ["Scale_bprop.mindir"]


def test_check_and_force_see_what_no_stamp_can(project, monkeypatch):
    project.edit("helpers.py", "def scaled", "import os\nK = int(os.environ['K'])\ndef scaled")
    project.edit("helpers.py", "* by", "* K")
    monkeypatch.setenv("K", "1")
    project.export()
    monkeypatch.setenv("K", "2")
    assert "stale" in project.export("--check", status=1)
    assert "1 file written" in project.export("--force")


def test_only_orphans_that_irc_wrote_are_removed(exported):
    shutil.copy(exported.out / "Plus_bprop.mindir", exported.out / "Backup_bprop.mindir")
    (exported.out / "Theirs_bprop.mindir").write_bytes(b"something else")
    (exported.out / "model.mindir").write_bytes(b"a model")
    exported.edit("rules.py", '@bprops.register("Sum")\n', "")
    exported.export("--op", "Plus")
    assert "Sum_bprop.mindir" in exported.files()
    report = exported.export()
    assert "Sum_bprop.mindir" not in exported.files()
    assert {"Backup_bprop.mindir", "Theirs_bprop.mindir", "model.mindir"} <= set(exported.files())
    assert "Theirs_bprop.mindir" in report
    assert "orphaned" in exported.export("--check", status=1)


def test_a_folder_without_rules_removes_nothing(exported):
    (exported.defs / "rules.py").unlink()
    assert "no rule is registered" in exported.export(status=2)
    assert len(exported.files()) == 3


def test_broken_rules_are_all_named_and_leave_every_file_as_it_was(exported):
    before = snapshot(exported.out)
    exported.edit("rules.py", "1.5", "oops")
    exported.edit("helpers.py", "value * by", "print(by)")
    report = exported.export(status=2)
    assert "helpers.py:2:" in report
    assert "`oops` is not defined" in report
    assert snapshot(exported.out) == before


def test_keep_going_writes_the_rules_that_compile_and_lists_all_others(exported):
    before = exported.files()
    exported.edit("rules.py", "1.5", "2.5")
    exported.edit("helpers.py", "value * by", "print(by)")
    broken = "@bprops.register('B{0}')\ndef b{0}(x, out, dout):\n    return (oops{0},)\n"
    rules = "from irc import bprops\n" + "".join(map(broken.format, range(12)))
    (exported.defs / "more.py").write_text(rules)
    (exported.defs / "crash.py").write_text("raise ValueError('at import')")
    report = exported.export("--keep-going", status=2)
    assert all(f"B{k}: " in report and f"`oops{k}`" in report for k in range(12))
    assert "crash.py:1: ValueError: at import" in report
    assert exported.changed_since(before) == ["Plus_bprop.mindir", "Sum_bprop.mindir"]
    assert exported.files()["Scale_bprop.mindir"] == before["Scale_bprop.mindir"]
    exported.export("--keep-going", status=2)  # no stamp hides the failures


@pytest.mark.parametrize(
    "result", ["(dout,)", "-dout", "dout, dout, None", "(x, y) if x.ndim else [dout]", "None"]
)
def test_a_wrong_number_of_gradients_is_refused(project, result):
    project.edit("rules.py", "return dout, dout * 1.5", f"return {result}  #")
    assert "for 2 input(s)" in project.export(status=2)


def test_the_second_spelling_of_a_name_gets_a_file_of_its_own(project):
    project.edit("rules.py", '"Sum"', '"shape"')
    project.edit("rules.py", '"Plus"', '"Shape"')
    project.export()
    assert {"Shape_bprop.mindir", "shape-alias_bprop.mindir"} < set(project.files())
    project.export("--check", "--force")


def test_a_mistyped_operator_suggests_the_nearest(project):
    assert "did you mean 'Scale'?" in project.export("--op", "scael", status=2)


def test_operators_that_differ_only_in_case_are_refused(project):
    project.edit("rules.py", '"Sum"', '"PLUS"')
    assert "differ only in case" in project.export(status=2)


def test_a_full_disk_changes_no_file(exported, monkeypatch):
    before = snapshot(exported.out)
    exported.edit("rules.py", "1.5", "2.5")
    write = Path.write_bytes

    def fill_up(path, data):
        if "Sum" not in path.name:
            return write(path, data)
        write(path, data[:5])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert "Sum_bprop.mindir: cannot write it: No space" in exported.export(status=2)
    assert snapshot(exported.out) == before


def test_a_killed_export_leaves_whole_files_and_the_next_mends_the_rest(exported):
    old = exported.files()
    exported.edit("rules.py", "1.5", "2.5")
    die = "move = os.replace\nos.replace = lambda *paths: (move(*paths), os._exit(9))"
    assert start(exported, before=die).wait() == 9
    between = exported.files()
    assert len(exported.changed_since(old)) == 1
    assert "1 file written" in exported.export()
    new = exported.files()
    assert all(data in (old[name], new[name]) for name, data in between.items())
    assert sorted(os.listdir(exported.out)) == [".irc-stamp", *sorted(new), "operators"]


def test_two_exports_at_once(project):
    runs = [start(project, "--force") for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert "3 files up to date" in project.export("--check", "--force")


def test_dump_passes_writes_text_that_parses(exported, tmp_path):
    exported.export("--op", "Scale", "--dump-passes", str(tmp_path / "dump"))
    paths = sorted((tmp_path / "dump" / "Scale").iterdir())
    assert paths[0].name == "00-input.txt"
    assert paths[-1].name.endswith("canonicalize.txt")
    assert len(paths[-1].read_text()) < len(paths[0].read_text())
    for path in paths:
        verify(parse(path.read_text()))
