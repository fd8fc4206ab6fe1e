import json
import shutil
from xml.etree import ElementTree

import onnx
import pytest
from click.testing import CliRunner

from irc.cli import cli
from irc.commands.diff import compare
from irc.ir.text import parse
from irc.mindir.reader import read
from irc.mindir.writer import write
from tests.mindir.samples import DATA, MODEL, RULE

SVG = "{http://www.w3.org/2000/svg}"
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


def show(*arguments):
    return CliRunner().invoke(cli, ["show", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        write(parse(text), tmp_path / "f.mindir")
        return tmp_path / "f.mindir"

    return save


def test_text_is_the_default(saved):
    assert show(saved(RULE)).output == RULE


def test_large_weights_are_digests_unless_full():
    path = DATA / "branchy-ms2.0.mindir"
    assert "weight $net.a.weight = float32[6, 6](sha256 " in show(path).output
    assert not compare(read(path), parse(show("--full", path).output))


def test_json_lists_every_application(saved):
    path = saved("rule Op\nfn(x, out, dout) { return (Op{axis=(1,)}(x, nan),) }")
    (graph,) = json.loads(show("--format", "json", path).output)["graphs"]
    first, second = graph["nodes"]
    assert first["callee"]["attributes"] == {"axis": {"tuple": [{"int": 1}]}}
    assert first["args"] == [{"node": "x"}, {"float": "nan"}]
    assert (second["args"], graph["output"]) == (
        [{"node": first["name"]}],
        {"node": second["name"]},
    )


def test_a_summary_needs_no_operator_to_be_known(saved):
    path = saved(MODEL.replace("BiasAdd", "Frobnicate"))
    facts = json.loads(show("--summary", "--format", "json", path).output)
    assert facts["operators"] == {"Frobnicate": 1, "MatMul": 1, "Mul": 1, "Switch": 1}
    assert facts["inputs"][0] == {"name": "x", "type": "float32[batch, 2]"}
    assert len(facts["outputs"]) == 2
    assert "weights: 2 with 6 values, 24 B" in show("--summary", path).output


def test_a_summary_gives_the_producer_and_output_types():
    text = show("--summary", DATA / "looped-ms2.10.mindir").output
    assert "MindSpore 2.10.0" in text and "output_0  float32[]" in text


def test_onnx_is_shown_whatever_its_suffix_and_operators(tmp_path):
    model = onnx.load(DATA / "branches.onnx")
    model.graph.node[0].domain = "vendor"
    (tmp_path / "wrong.mindir").write_bytes(model.SerializeToString())
    text = show(tmp_path / "wrong.mindir").output
    assert "onnx.vendor.Gemm{alpha=0.5, transB=1}(x, $w)" in text
    assert "onnx.If(flag, else_branch=f1, then_branch=f2)" in text
    assert "left  float32[batch, 1]" in show("--summary", tmp_path / "wrong.mindir").output


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda graph: graph.node[0].input.append("ghost"), "dangling"),
        (lambda graph: graph.node[0].input.append("left"), "cycle"),
        (lambda graph: graph.node[0].output.append("right"), "defined twice"),
        (lambda graph: graph.initializer[0].dims.append(2**40), "values, but it has 4"),
    ],
)
def test_a_damaged_onnx_graph_is_refused(tmp_path, edit, cause):
    model = onnx.load(DATA / "branches.onnx")
    edit(model.graph)
    onnx.save(model, tmp_path / "bad.onnx")
    result = show(tmp_path / "bad.onnx")
    assert result.exit_code == 2 and "bad.onnx: " in result.output and cause in result.output


@needs_graphviz
def test_svg_has_a_cluster_for_each_branch_and_loop(saved):
    picture = ElementTree.fromstring(show("--format", "svg", saved(RULE)).output)
    clusters = [g for g in picture.iter(f"{SVG}g") if g.get("class") == "cluster"]
    titles = {g.find(f"{SVG}text").text for g in clusters}
    assert titles == {"then1()", "else1()", "test1(a1, a2)", "step1(a3, a4)"}


@needs_graphviz
@pytest.mark.parametrize("name", ["<script>x</script>", 'a"]; n9 [URL="u', "\\N&lt;", "\x1b[2J"])
def test_names_stay_text(tmp_path, name):
    module = parse("fn(x) { return -x }")
    module.entry.params[0].name = name
    write(module, tmp_path / "f.mindir")
    spelled = show(tmp_path / "f.mindir").output.splitlines()[0][3:-3]
    picture = ElementTree.fromstring(show("--format", "svg", tmp_path / "f.mindir").output)
    assert [text.text for text in picture.iter(f"{SVG}text")] == [spelled, f"return -{spelled}"]
    assert not {element.tag for element in picture.iter()} & {f"{SVG}a", f"{SVG}script"}
    assert show("--summary", tmp_path / "f.mindir").output.replace("\n", "").isprintable()


def test_svg_without_graphviz_says_what_to_do(saved, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = show("--format", "svg", saved(RULE))
    assert result.exit_code == 2 and "install Graphviz" in result.output


def test_output_goes_to_a_file_but_never_over_the_input(saved, tmp_path):
    path = saved(RULE).rename(tmp_path / "rule")
    assert show(path, "-o", path).exit_code == 2
    assert show(path, "-o", tmp_path / "rule.txt").exit_code == 0
    assert (tmp_path / "rule.txt").read_text() == RULE
