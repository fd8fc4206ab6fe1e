import random
from collections import Counter

import pytest
from click.testing import CliRunner

from irc.cli import cli
from irc.commands.diff import compare, describe_change
from irc.ir.text import parse
from irc.support.files import library_folder
from tests.commands.diff.edits import disguised, mutated
from tests.mindir.samples import MINDSPORE_MODELS, MODEL, RULE

KINDS = ["arguments", "branches", "constant", "attribute", "table entry", "operator"]


def described(old, new):
    return describe_change(parse(old), parse(new))


def marked(old, new):
    return [" ".join(line.split()) for line in described(old, new).splitlines() if line[0] in "+-!"]


def our_rules(count=None):
    paths = sorted(library_folder("generated").glob("*.mindir"))
    assert paths
    return random.Random(0).sample(paths, min(count or len(paths), len(paths)))


def diff_folders(tmp_path, olds, news):
    for side, files in (("old", olds), ("new", news)):
        (tmp_path / side).mkdir(exist_ok=True)
        for stale in (tmp_path / side).iterdir():
            stale.unlink()
        for name, data in files.items():
            (tmp_path / side / name).write_bytes(data)
    return CliRunner().invoke(cli, ["diff", str(tmp_path / "old"), str(tmp_path / "new")])


def check_disguises(tmp_path, paths):
    olds = {path.name: path.read_bytes() for path in paths}
    news = {name: disguised(data, random.Random(name)) for name, data in olds.items()}
    assert all(olds[name] != news[name] for name in olds)
    result = diff_folders(tmp_path, olds, news)
    assert (result.exit_code, result.output) == (0, f"No differences in {len(paths)} files.\n")


def check_mutations(tmp_path, paths, rounds):
    tried = Counter()
    bystander = {"Same_bprop.mindir": min(paths, key=lambda p: p.stat().st_size).read_bytes()}
    for path in paths:
        old = path.read_bytes()
        for kind, seed in ((kind, seed) for kind in KINDS for seed in range(rounds)):
            rng = random.Random(f"{path.name} {kind} {seed}")
            if (new := mutated(old, kind, rng)) is not None:
                tried[kind] += 1
                sides = ({path.name: data} | bystander for data in (old, disguised(new, rng)))
                result = diff_folders(tmp_path, *sides)
                lines = result.output.splitlines()
                assert result.exit_code == 1, (path.name, kind, seed, result.output)
                assert (lines[0], lines[-1]) == (
                    f"changed {path.name}",
                    "2 files: 1 changed, 1 unchanged.",
                )
                assert len(lines) < 40 and any(line[:1] == "+" for line in lines), result.output
    return tried


def test_names_and_order_are_no_difference(tmp_path):
    check_disguises(tmp_path, [*our_rules(20), *MINDSPORE_MODELS])


def test_each_single_mutation_is_reported_briefly(tmp_path):
    assert set(check_mutations(tmp_path, [*our_rules(8), *MINDSPORE_MODELS[:2]], 1)) == set(KINDS)


@pytest.mark.slow
def test_names_and_order_in_all_of_mindspore_s_rules(tmp_path, mindspore_rules):
    paths = sorted(mindspore_rules.glob("*.mindir"))
    assert len(paths) == 147
    check_disguises(tmp_path, paths)


@pytest.mark.slow
def test_single_mutations_of_all_of_mindspore_s_rules(tmp_path, mindspore_rules):
    assert check_mutations(tmp_path, sorted(mindspore_rules.glob("*.mindir")), 2).total() > 900


@pytest.mark.slow
def test_single_mutations_of_all_of_our_rules(tmp_path):
    assert check_mutations(tmp_path, our_rules(), 1).total() > len(our_rules())


def test_one_change_is_one_line_with_context():
    assert described(RULE, RULE.replace("a3 + 1", "a3 + 2")).splitlines() == [
        "@@ in step1",
        "      }",
        "      fn step1(a3, a4) {",
        "-       return (a3 + 1, a4 / x.shape[a3])",
        "+       return (a3 + 2, a4 / x.shape[a3])",
        "      }",
        "      return while_loop(test1, step1, (0, mul1))[1] - 0.1",
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1", "1.0"),
        ("1", "True"),
        ("0.0", "-0.0"),
        ("nan", "-nan"),
        ("(1,)", "[1]"),
        ("float32[](1.0)", "float64[](1.0)"),
        ("float32[](1.0)", "float32[1](1.0)"),
        ("Op{k=1}", "Op{k=1, ...}"),
        ("x - y", "y - x"),
    ],
)
def test_constants_differ_by_type_and_bits(old, new):
    versions = [f"fn(x, y) {{ return F.f({text}) }}" for text in (old, new)]
    assert marked(*versions) == [f"- return F.f({old})", f"+ return F.f({new})"]
    assert not described(versions[0], versions[0])


def test_a_change_inside_a_large_array_is_seen():
    old = f"fn() {{ return int8[40]({'0, ' * 39}0) }}"
    assert len(marked(old, old.replace("0) }", "1) }"))) == 2


def test_a_node_that_moves_out_of_a_branch_is_a_change():
    inside = "fn(c, x) { fn f() { y = F.f(x); return y + y }; return Switch(c, f, x) }"
    outside = "fn(c, x) { y = F.f(x); fn f() { return y + y }; return Switch(c, f, x) }"
    assert marked(inside, outside) == ["- f1 = F.f(x)", "+ f1 = F.f(x)"]


def residual_blocks(activations):
    steps = "".join(f"x = x + {name}(MatMul(x, w))\n" for name in activations)
    return f"fn(x, w) {{\n{steps}return x }}"


def test_edits_among_identical_blocks_stay_local():
    edited = ["ReLU"] * 60
    edited[10], edited[30], edited[50] = "Tanh", "F.abs", "Sigmoid"
    change = compare(parse(residual_blocks(["ReLU"] * 60)), parse(residual_blocks(edited)))
    assert (change.count("-"), change.count("+")) == (3, 3)


def test_an_inserted_block_renumbers_nothing():
    old, new = ["ReLU"] * 40, ["ReLU"] * 20 + ["Tanh"] + ["ReLU"] * 20
    change = compare(parse(residual_blocks(old)), parse(residual_blocks(new)))
    assert (change.count("-"), change.count("+")) == (1, 2)


def test_a_replacement_made_everywhere_is_shown_three_times():
    lines = marked(residual_blocks(["ReLU"] * 30), residual_blocks(["GeLU"] * 30))
    assert len(lines) == 7 and lines[-1] == "! and the same replacement in 27 more lines"


@pytest.mark.parametrize(
    ("before", "after", "note"),
    [
        (
            "3.0, 4.5",
            "3.25, 4.0",
            "weight fc.weight: 2 of 4 values differ, largest change 0.5 at [1, 1]",
        ),
        (
            "3.0, 4.5",
            "nan, 9.0",
            "weight fc.weight: 2 of 4 values differ, largest change nan at [1, 0]",
        ),
        ("float32[2](", "float64[2](", "weight fc.bias: float32[2] became float64[2]"),
        ("fn(x", "weight $u = int8[](1)\nfn(x", "weight u: added, int8[]"),
        ("batch, 2", "8, 2", "input 0: float32[batch, 2] became float32[8, 2]"),
        ("flag", "switched", "input 1: the name flag became switched"),
        ("a test", "none", 'metadata "purpose": "a test" became "none"'),
    ],
)
def test_weights_and_signatures(before, after, note):
    assert described(MODEL, MODEL.replace(before, after)) == f"! {note}"


def test_the_distance_between_large_integers_is_exact():
    old, new = (f"weight $w = int64[]({2**62 + n})\nfn() {{ return $w }}" for n in (0, -3))
    assert "largest change 3 " in described(old, new)


def test_an_unused_self_changes_only_the_signature():
    old, new = (
        f"rule Op\nfn({first}x, out, dout) {{ return (x * dout,) }}" for first in ("self, ", "")
    )
    assert marked(old, new) == [
        "! a rule with self became a rule without self",
        "! it takes 3 inputs, not 4",
        "- fn(self, x, out, dout) {",
        "+ fn(x, out, dout) {",
    ]
