import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import onnx.parser
import pytest
from click.testing import CliRunner

from irc.cli import cli
from irc.ir.text import parse
from irc.mindir.writer import write
from tests import paths
from tests.mindir.samples import DATA, MODEL, RULE
from tests.release.shell import write_linear

EDITED = RULE.replace("0.1", "0.25")
ROOT = paths.ROOT
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def irc(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(**files):
    for name, text in files.items():
        path = Path(*name.split("_")).with_suffix(".mindir")
        path.parent.mkdir(parents=True, exist_ok=True)
        write(parse(text), path)


@pytest.fixture
def folders():
    save(old_same=RULE, old_sub_edited=RULE, old_gone=RULE)
    save(new_same=RULE, new_sub_edited=EDITED, new_fresh=MODEL)


def test_folders_list_every_change_and_end_with_a_summary(folders):
    result = irc("diff", "old", "new")
    lines = result.output.splitlines()
    assert result.exit_code == 1
    headings = [line for line in lines if line.endswith(".mindir")]
    assert headings == ["added fresh.mindir", "removed gone.mindir", "changed sub/edited.mindir"]
    assert lines[-1] == "4 files: 1 changed, 1 added, 1 removed, 1 unchanged."


def test_a_damaged_file_is_reported_and_the_others_are_compared(folders):
    Path("new/same.mindir").write_bytes(b"")
    result = irc("diff", "old", "new")
    assert result.exit_code == 2
    assert "same.mindir: the file is empty" in result.output and "- 0.25" in result.output


def test_a_file_is_compared_with_its_namesake_in_a_folder(folders):
    assert irc("diff", "old/same.mindir", "new").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["old"], "give OLD and NEW"), (["old", "nowhere"], "nowhere: there is no such file")],
)
def test_bad_usage(folders, arguments, message):
    result = irc("diff", *arguments)
    assert result.exit_code == 2 and message in result.output


def test_stat_has_one_line_for_each_file(folders):
    assert irc("diff", "--stat", "old", "new").output.splitlines()[:3] == [
        "added   fresh.mindir",
        "removed gone.mindir",
        "changed sub/edited.mindir  +1 -1",
    ]


def test_json_holds_the_lines_and_the_counts(folders):
    report = json.loads(irc("diff", "--format", "json", "old", "new").output)
    assert report["summary"] == {
        "changed": 1,
        "added": 1,
        "removed": 1,
        "damaged": 0,
        "unchanged": 1,
    }
    (hunk,) = report["files"][2]["hunks"]
    assert [line["mark"] for line in hunk["lines"]] == [" ", " ", "-", "+", " ", " "]


def test_json_has_no_bare_nan():
    save(a=MODEL, b=MODEL.replace("4.5", "nan"))
    output = irc("diff", "--format", "json", "a.mindir", "b.mindir").output
    assert json.loads(output)["files"][0]["weights"][0]["largest_change"] == "nan"


def test_names_stay_text_in_markdown_and_on_the_terminal():
    save(old_a=RULE, new_a=RULE.replace('"sum"', r'"\n```\n<b>\x1b[2J"'))
    Path("new/a.mindir").rename("new/`<i>|\x1b.mindir")
    Path("old/a.mindir").rename("old/`<i>|\x1b.mindir")
    text = irc("diff", "--color", "never", "old", "new").output
    markdown = irc("diff", "--format", "markdown", "old", "new").output
    assert (text + markdown).replace("\n", "").isprintable()
    outside_code = re.sub(r"(`+)(?!`).*?(?<!`)\1(?!`)", "", markdown, flags=re.S)
    assert "<b>" in markdown and "<" not in outside_code
    assert {line.count("|") for line in markdown.splitlines() if line[:1] == "|"} == {4}


def test_markdown_fits_in_a_comment():
    for k in range(12):
        for side in ("old", "new"):
            calls = "".join(f'x = F.f(x, x, "{side * 60}{i}")\n' for i in range(40))
            save(**{f"{side}_f{k}": f"fn(x) {{\n{calls}return x }}"})
    markdown = irc("diff", "--format", "markdown", "old", "new").output
    assert len(markdown) < 65_536 and "No room for" in markdown


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal_unless_no_color(folders, no_color, coloured):
    reader, terminal = os.openpty()
    environment = os.environ | {"NO_COLOR": no_color, "PYTHONPATH": str(ROOT)}
    subprocess.run(
        [sys.executable, "-m", "irc", "diff", "old", "new"], stdout=terminal, env=environment
    )
    os.close(terminal)
    with open(reader, "rb", buffering=0) as screen:
        shown = screen.read(4096)
    assert b"fresh.mindir" in shown and (b"\x1b[" in shown) == coloured
    assert "\x1b" not in irc("diff", "old", "new").output


def test_a_picture_colours_what_changed():
    save(a=RULE, b=EDITED.replace("dout * self.factor", "F.f(F.abs(dout * self.factor) * x) * x"))
    dot = irc("diff", "--format", "dot", "a.mindir", "b.mindir").output
    amber, green = (
        [line for line in dot.splitlines() if c in line] for c in ("#fde68a", "#bbf7d0")
    )
    assert any("0.1" in line and "0.25" in line for line in amber)
    assert any("F.abs" in line for line in green)
    backwards = irc("diff", "--format", "dot", "b.mindir", "a.mindir").output
    assert any("F.abs" in line for line in backwards.splitlines() if "#fecaca" in line)


def rename_values(graph):
    for node in graph.node:
        node.name = "renamed"
        for names in (node.input, node.output):
            names[:] = [f"{name}_2" if name in ("h", "right") else name for name in names]
        for attribute in node.attribute:
            rename_values(attribute.g)


def test_onnx_files_differ_by_meaning():
    model = onnx.load(DATA / "branches.onnx")
    rename_values(model.graph)
    model.producer_name = "another"
    onnx.save(model, "same.onnx", save_as_external_data=True, size_threshold=0, location="data")
    assert irc("diff", DATA / "branches.onnx", "same.onnx").exit_code == 0
    model = onnx.load("same.onnx")
    model.functions[0].node[1].op_type = "Div"
    model.opset_import[0].version = 19
    onnx.save(model, "other.onnx")
    lines = irc("diff", "same.onnx", "other.onnx").output.splitlines()
    assert [" ".join(line.split()) for line in lines if line[:1] in ("+", "!")] == [
        '! metadata "opsets": "ai.onnx 18, local 1" became "ai.onnx 19, local 1"',
        "+ return onnx.Div(a1, constant1)",
    ]


@pytest.mark.parametrize(
    ("operator", "old", "new", "verdict"),
    [
        ("Tanh", "dout * (1 - out * out)", "dout - dout * F.tanh(x) ** 2", "results agree on"),
        (
            "Tanh",
            "dout * (1 - out * out)",
            "dout * (1 - out)",
            "results differ: gradient 0 changes by",
        ),
        ("Abs", "dout * F.sign(x)", "dout * x / out", "results differ"),  # only at zero
        (
            "Tanh",
            "dout",
            "F.cast(dout, float64)",
            "is float64[",
        ),  # only in float32
        ("Tanh", "dout", "F.frob(dout)", "unknown: irc can run only one version"),
        ("Tanh", "F.frob(x)", "F.frob(dout)", "neither version runs"),
        ("Mine", "2 * dout * x", "x * dout + dout * x", "sample inputs; `out` is random"),
    ],
)
def test_numeric_tells_a_refactoring_from_a_change(operator, old, new, verdict):
    template = "rule {}\nfn(x, out, dout) {{ return ({},) }}"
    save(a=template.format(operator, old), b=template.format(operator, new))
    result = irc("diff", "--numeric", "a.mindir", "b.mindir")
    assert result.exit_code == 1 and verdict in result.output
    assert ("    dout = " in result.output) == bool(re.search("differ|only one", result.output))


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(["git", *identity, *arguments], capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def commit():
    git("init", "-q")
    git("add", "-A")
    git("commit", "-qm", "Files")


@needs_git
def test_an_edited_rule_reads_well_in_git_diff_and_export_check():
    source = Path("bprop_defs/rules.py")
    source.parent.mkdir()
    source.write_text(
        "from irc import bprops\n"
        "@bprops.register('Cube')\ndef cube(x, out, dout):\n    return (3 * x * x * dout,)\n"
        "@bprops.register('Twice')\ndef twice(x, out, dout):\n    return (2 * dout,)\n"
    )
    shutil.copy(ROOT / ".gitattributes", ".")
    assert irc("export").exit_code == 0
    commit()
    git("config", "diff.irc.textconv", shlex.join([sys.executable, "-m", "irc", "show"]))
    source.write_text(source.read_text().replace("3 * x", "30 * x"))

    def changed_lines(text):
        return re.findall(r"^ *([-+]) +(return .*)", text, re.M)

    expected = [("-", "return (3 * x * x * dout,)"), ("+", "return (30 * x * x * dout,)")]
    check = irc("export", "--check")
    assert (check.exit_code, changed_lines(check.output)) == (1, expected)
    assert "irc export" in check.output and "Twice" not in check.output
    assert irc("export").exit_code == 0
    assert changed_lines(git("diff", "generated")) == expected
    result = irc("diff", "--git", "HEAD")
    assert (result.exit_code, changed_lines(result.output)) == (1, expected)
    assert result.output.endswith("2 files: 1 changed, 1 unchanged.\n")


@needs_git
def test_git_finds_added_removed_and_nested_files(monkeypatch):
    save(a_kept=RULE, a_gone=RULE, b_gone=RULE, c_edited=RULE)
    commit()
    shutil.rmtree("b")
    Path("a/gone.mindir").unlink()
    save(a_fresh=RULE, c_edited=EDITED)

    def listed(*path):
        return irc("diff", "--stat", "--git", "HEAD", *path).output.splitlines()[:-1]

    assert listed("a") == ["added   a/fresh.mindir", "removed a/gone.mindir"]
    assert listed("b") == ["removed b/gone.mindir"]
    assert listed("a/kept.mindir") == []
    monkeypatch.chdir("c")
    assert listed() == ["changed edited.mindir  +1 -1"]
    assert "knows no such revision" in irc("diff", "--git", "nowhere").output
    assert irc("diff", "--git", "HEAD", "typo").exit_code == 2


@needs_git
def test_git_reads_external_data_from_the_revision():
    write(parse(MODEL), "net.mindir", inline_bytes=0)
    commit()
    (data,) = Path("net_variables").iterdir()
    data.write_bytes(bytes(data.stat().st_size))
    assert "fc.weight: 4 of 4 values differ" in irc("diff", "--git", "HEAD").output


@needs_git
def test_git_log_shows_a_model_whose_data_is_beside_it():
    write_linear(external=True)
    Path(".gitattributes").write_text("*.onnx binary diff=irc\n")
    commit()
    Path("m.onnx").unlink()  # so that git reads the commit's copy, as for any older version
    driver = f"diff.irc.textconv={shlex.quote(sys.executable)} -m irc show"
    assert "onnx.MatMul(x, $weight)" in git("-c", driver, "log", "-p")


@needs_git
def test_git_in_a_hook_of_a_linked_worktree(monkeypatch):
    save(generated_a=RULE)
    commit()
    git("worktree", "add", "-q", "linked")
    monkeypatch.setenv("GIT_DIR", os.path.abspath(".git/worktrees/linked"))
    monkeypatch.setenv("GIT_INDEX_FILE", os.path.abspath(".git/worktrees/linked/index"))
    monkeypatch.chdir("linked")
    assert irc("diff", "--git", "HEAD", "generated").output == "No differences in 1 file.\n"


@needs_git
def test_git_follows_a_committed_link_inside_the_revision():
    save(store_v1=RULE, store_v2=EDITED)
    Path("rules").mkdir()
    os.symlink("../store/v1.mindir", "rules/a.mindir")
    commit()
    assert irc("diff", "--git", "HEAD", "rules").output == "No differences in 1 file.\n"
    shutil.copy("store/v2.mindir", "store/v1.mindir")
    assert "changed rules/a.mindir" in irc("diff", "--git", "HEAD", "rules").output


@needs_git
def test_git_compares_a_submodule_or_says_that_it_cannot(monkeypatch):
    save(inner_a=RULE)
    with monkeypatch.context() as patch:
        patch.chdir("inner")
        commit()
    commit()
    assert irc("diff", "--git", "HEAD").output == "No differences in 1 file.\n"
    save(inner_a=EDITED)
    assert "changed inner/a.mindir" in irc("diff", "--git", "HEAD").output
    shutil.rmtree("inner")
    assert "inner: the submodule is not compared" in irc("diff", "--git", "HEAD").output


@needs_git
def test_git_reads_a_pointer_through_the_checkout_filter():
    save(a=RULE)
    shutil.copy("a.mindir", "stored")
    Path(".gitattributes").write_text("*.mindir filter=pointer\n")
    git("init", "-q")
    git("config", "filter.pointer.clean", "cat >/dev/null; echo version https://git-lfs")
    git("config", "filter.pointer.smudge", "cat >/dev/null; cat stored")
    commit()
    assert irc("diff", "--git", "HEAD").output == "No differences in 1 file.\n"


def test_inputs_with_a_default_and_metadata_are_compared():
    body = "=> (float[2] y) <float t = {2}> {y = Div(x, t)}"
    head = '<ir_version: 8, opset_import: ["": 17]> g '
    onnx.save(onnx.parser.parse_model(f"{head}(float[2] x, float t) {body}"), "a.onnx")
    model = onnx.parser.parse_model(f"{head}(float[2] x) {body}")
    model.metadata_props.add(key="labels", value="cat,dog")
    onnx.save(model, "b.onnx")
    said = irc("diff", "a.onnx", "b.onnx").output
    assert '"inputs with a default": "t: float32[]" became nothing' in said
    assert '"metadata.labels": nothing became "cat,dog"' in said


@pytest.mark.parametrize("form", ["text", "json", "markdown", "dot"])
def test_an_added_rule_is_shown_whole(form):
    save(new_a="rule Mine\nfn(x, out, dout) { return (dout * 12345,) }")
    Path("old").mkdir()
    assert "12345" in irc("diff", "old", "new", "--format", form).output


@pytest.mark.parametrize(
    ("operator", "condition", "options", "verdict"),
    [
        ("Tanh", "x.dtype == float16", [], "results differ"),
        ("Tanh", "x.ndim == 9", [], "unknown: no sample reaches"),
        ("SoftShrink", "self.lambd == 0.125", [], "results differ"),
        ("SoftShrink", "self.lambd * 7 == 77", [], "`self.lambd * 7 == 77` is True"),
        ("SoftShrink", "self.lambd * 7 == 77", ["--attr", "lambd=11"], "results differ"),
        ("Mine", "self.k == 3", ["--attr", "k=3"], "results differ"),
    ],
)
def test_numeric_agrees_only_on_code_that_ran(operator, condition, options, verdict):
    text = (
        f"rule {operator}\nfn(self, x, out, dout) {{ return "
        f"Switch({condition}, fn() {{ return (SIGN * dout,) }}, "
        "fn() { return (dout,) })() }"
    )
    save(a=text.replace("SIGN", "1"), b=text.replace("SIGN", "-1"))
    said = irc("diff", "--numeric", "a.mindir", "b.mindir", *options).output
    assert verdict in said and "agree" not in said


def test_a_users_operator_is_found_through_defs():
    Path("defs").mkdir()
    Path("defs/cube.py").write_text("import irc\nirc.operator('DiffCube')(lambda x: x * x * x)")
    template = "rule DiffCube\nfn(x, out, dout) {{ return (3 * dout * {},) }}"
    save(a=template.format("F.abs(x) * F.abs(x) * x"), b=template.format("out"))
    said = irc("diff", "--numeric", "a.mindir", "b.mindir", "--defs", "defs").output
    assert "results agree" in said and "random" not in said
    inputs = ["--input", "x=2.0", "--input", "dout=1.0", "--defs", "defs"]
    assert "24" in irc("run", "b.mindir", *inputs).output
    lowering = ["--input", "x:float32:3", "--defs", "defs", "-o", "b.onnx"]
    assert irc("lower", "b.mindir", *lowering).exit_code == 0
