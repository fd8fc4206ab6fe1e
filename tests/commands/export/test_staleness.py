"""No change to what the rules import leaves an export looking current."""

import os
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.paths import ROOT

RULE = """from irc import bprops
{}
@bprops.register("Foo")
def bprop(x, out, dout):
    return (dout * K,)
"""
FINDER = """import importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "mylib":
            return importlib.util.spec_from_file_location(name, {!r})
sys.meta_path.append(Finder)
"""
OPTIONAL = "try:\n    from {} import K\nexcept ImportError:\n    K = 2"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("mylib.py", text)
    else:
        path.write_text(text)


@pytest.mark.parametrize(
    ("imports", "before", "changed"),
    [
        ("from mylib import K", ["editable/mylib.py"], "editable/mylib.py"),
        ("from mylib import K", ["lib.zip"], "lib.zip"),
        ("from mylib import K", ["second/mylib.py"], "first/mylib.py"),
        (OPTIONAL.format("later"), [], "second/later.py"),
        (OPTIONAL.format("pack.later"), ["second/pack/other.py"], "second/pack/later.py"),
    ],
    ids=["editable", "zip", "shadowed", "appears", "appears in a package"],
)
def test_the_next_export_sees_it(tmp_path, imports, before, changed):
    def export():
        search = [ROOT, *(tmp_path / name for name in ("first", "second", "lib.zip"))]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, search))}
        words = [sys.executable, "-B", "-m", "irc", "export", "--defs", "defs", "--out", "out"]
        return subprocess.check_output(words, cwd=tmp_path, env=environment, text=True)

    write(tmp_path / "defs" / "rule.py", RULE.format(imports))
    if "editable" in changed:
        write(tmp_path / "first" / "sitecustomize.py", FINDER.format(str(tmp_path / changed)))
    for name in before:
        write(tmp_path / name, "K = 2")
    export()
    assert (tmp_path / "out" / ".irc-stamp").exists()
    write(tmp_path / changed, "K = 3")
    assert "1 file written" in export()


@pytest.mark.slow
@pytest.mark.parametrize("hook", ["irc-export-check", "irc-export"])
def test_the_hooks_stop_a_stale_commit(tmp_path, hook):
    """With the real pre-commit. The hooks use this environment's irc, and do not install one."""

    def run(*words, folder=tmp_path / "work"):
        identity = {f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")}
        settings = {"EMAIL": "test@example.invalid", "PRE_COMMIT_HOME": str(tmp_path / "cache")}
        environment = os.environ | identity | settings | {"PYTHONPATH": str(ROOT)}
        return subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)

    def commit(*paths):
        run("git", "add", "-A", "--", *paths)
        return run("git", "commit", "-m", "Change")

    hooks = (
        (ROOT / ".pre-commit-hooks.yaml")
        .read_text()
        .replace("language: python", "language: system")
    )
    irc = f"{shlex.quote(sys.executable)} -m irc"
    write(
        tmp_path / "hooks" / ".pre-commit-hooks.yaml", hooks.replace("entry: irc", f"entry: {irc}")
    )
    for words in (["init"], ["add", "-A"], ["commit", "-m", "Hooks"], ["tag", "v1"]):
        run("git", *words, folder=tmp_path / "hooks")
    work = tmp_path / "work"
    config = f"repos:\n- repo: {tmp_path / 'hooks'}\n  rev: v1\n  hooks:\n  - id: {hook}\n"
    write(work / ".pre-commit-config.yaml", config)
    write(work / ".gitignore", ".irc-stamp\n")
    write(work / "bprop_defs" / "foo.py", RULE.format("K = 2"))
    run("git", "init")
    run(sys.executable, "-m", "pre_commit", "install")
    run(sys.executable, "-m", "irc", "export")
    assert commit().returncode == 0

    write(work / "bprop_defs" / "bar.py", RULE.format("K = 3").replace("Foo", "Bar"))
    run(sys.executable, "-m", "irc", "export")
    refused = commit("bprop_defs")
    assert refused.returncode and "untracked: generated/Bar_bprop.mindir" in refused.stderr
    assert commit().returncode == 0

    shutil.move(work / "bprop_defs" / "bar.py", tmp_path)
    refused = commit()
    assert refused.returncode and "Bar_bprop.mindir" in refused.stderr
