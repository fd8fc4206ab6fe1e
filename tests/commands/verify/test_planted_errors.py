import json

import pytest
from click.testing import CliRunner

from irc.cli import cli

HEAD = "import numpy as np\nimport irc\nfrom irc import bprops, functional as F, ops as P\n"


def verify(tmp_path, name, body, before="", options=""):
    source = f'{HEAD}{before}\n@bprops.register("{name}"{options})\ndef bprop{body}\n'
    (tmp_path / "rules.py").write_text(source)
    return CliRunner().invoke(cli, ["verify", "--defs", str(tmp_path)])


@pytest.mark.parametrize(
    ("name", "body", "fault"),
    [
        ("Sin", "(x, out, dout): return (1.001 * dout * F.conj(F.cos(x)),)", "gradient for x"),
        ("Sin", "(x, out, dout): return (dout * F.cos(x),)", "gradient for x"),  # no conjugate
        ("Sin", "(x, out, dout): return (dout * F.conj(F.stop_gradient(F.cos(x))),)", "second"),
        ("Add", "(x, y, out, dout): return dout, dout", "shape of the gradient for y"),
        (
            "Sub",
            "(x, y, out, dout): return F.unbroadcast(dout, x), F.unbroadcast(dout, y)",
            "for y",
        ),
        ("Floor", "(x, out, dout): return (dout,)", "gradient for x"),
        ("Mul", "(x, y, out, dout): return (dout,)", "1 gradients for 2 inputs"),
        ("CoreSumTo", "(x, out, dout): return (2 * F.broadcast_to(dout, x.shape),)", "is wrong"),
        ("CoreCofactors", "(x, out, dout): return (dout,)", "is wrong"),
        ("Nobody", "(x, out, dout): return (dout,)", "no forward computation"),
    ],
)
def test_a_planted_error_is_caught(tmp_path, name, body, fault):
    result = verify(tmp_path, name, body)
    assert result.exit_code == 1
    assert f"rules.py:5: {name}" in result.output
    assert fault in result.output


def test_the_report_has_the_input_and_both_values(tmp_path):
    output = verify(tmp_path, "Neg", "(x, out, dout): return (dout,)").output
    assert all(part in output for part in ("x = [[", "the rule gives = [[", "expected       = [["))


def test_a_convention_must_still_be_linear(tmp_path):
    options = ', convention="straight through"'
    assert (
        verify(tmp_path, "Round", "(x, out, dout): return (dout,)", options=options).exit_code == 0
    )
    result = verify(tmp_path, "Round", "(x, out, dout): return (dout * dout,)", options=options)
    assert (result.exit_code, "linearity" in result.output) == (1, True)


@pytest.mark.parametrize(("slope", "status"), [("1 / x", 0), ("1 / F.abs(x - 9)", 1)])
@pytest.mark.parametrize("sample", ["", 'irc.add_sample("TestLog", np.array([3.0], "float32"))'])
def test_a_users_own_operator(tmp_path, slope, status, sample):
    before = f'irc.operator("TestLog")(lambda x: F.log(x))\n{sample}'
    body = f"(x, out, dout): return (dout * ({slope}),)"
    assert verify(tmp_path, "TestLog", body, before).exit_code == status


def test_a_mistyped_operator_gets_a_suggestion():
    result = CliRunner().invoke(cli, ["verify", "--op", "Sqr"])
    assert (result.exit_code, "did you mean 'Sqrt'" in result.output) == (2, True)


def test_ops_says_which_rules_call_an_operator():
    lines = CliRunner().invoke(cli, ["ops", "--uses", "Sqrt"]).output.splitlines()
    assert {"Acosh", "Asin (through AsinGrad)"} <= set(lines)
    assert "Neg" not in lines


def test_ops_lists_what_a_runtime_needs():
    listing = json.loads(CliRunner().invoke(cli, ["ops", "--format", "json"]).output)
    assert "MaximumGrad" in listing["required"]["operators"]
    assert "F.unbroadcast" in listing["required"]["functions"]
    assert set(listing["required"]["operators"]) <= {row["name"] for row in listing["operators"]}
