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
        ("Mul", "(x, y, out, dout): return (dout,) * (x.ndim + 5)", "gradients for 2 inputs"),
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


@pytest.mark.parametrize(
    "flipped",
    [
        "-slope if x.dtype == np.float16 else slope",
        "F.where(x.dtype == np.float16, -slope, slope)",
        "-slope if x.dtype.itemsize < 4 else slope",
    ],
)
def test_a_sign_error_in_float16_alone_is_caught(tmp_path, flipped):
    body = f"(x, out, dout):\n    slope = dout * F.conj(out)\n    return ({flipped},)"
    result = verify(tmp_path, "Exp", body)
    assert (result.exit_code, "the gradient in float16 for x" in result.output) == (1, True)


SCALED = """
@irc.operator("TestScaled")
def scaled(x, *, mode="plain"):
    return 2 * x

@irc.bprop_getters.register("TestScaled")
def get(self):
    return lambda x, out, dout: (3 * dout if {} else 2 * dout,)
"""


@pytest.mark.parametrize(
    ("condition", "status", "said"),
    [
        ("self.mode == 'other'", 1, "TestScaled(mode='other')"),
        ("x.ndim == 5", 0, "never ran: then1, where `x.ndim == 5` is True"),
    ],
)
def test_each_branch_runs_or_is_named(tmp_path, condition, status, said):
    result = verify(tmp_path, "Neg", "(x, out, dout): return (-dout,)", SCALED.format(condition))
    assert (result.exit_code, said in result.output) == (status, True), result.output


@pytest.mark.parametrize(("factor", "status"), [("x32", 0), ("F.stop_gradient(x32)", 1)])
def test_rounding_in_a_rule_that_casts_is_no_fault(tmp_path, factor, status):
    before = 'irc.operator("TestSine")(lambda x: F.sin(x))'
    body = (
        "(x, out, dout):\n    x32 = F.cast(x, 'float32')\n"
        f"    return (F.cast(F.cast(dout, 'float32') * F.cos({factor}), x.dtype),)"
    )
    assert verify(tmp_path, "TestSine", body, before).exit_code == status
