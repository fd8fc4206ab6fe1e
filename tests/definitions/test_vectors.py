"""Definitions, run by the minimal runtime, give what irc's Python gives."""

import json

import pytest
from click.testing import CliRunner
from minimal_runtime import vectors
from minimal_runtime.runtime import Runtime

from irc.cli import cli
from irc.commands.vectors.generate import core_rows, operator_rows, rule_rows
from irc.ops.base import operators
from irc.support.rule_files import ruled_operators
from tests.paths import GENERATED

RULED = ruled_operators(GENERATED)
NAMES = sorted({*RULED, *(name for name, cls in operators().items() if cls.is_built_in)})
QUICK = """AvgPool3D BatchNormGrad COOTensorGetIndices Conv2D CoreConcat CoreConvInput Einsum Gather
LSTM ResizeBilinear""".split()


@pytest.fixture(scope="module")
def runtime():
    return Runtime(GENERATED)


def check(runtime, rows):
    for row in rows:
        vectors.check(runtime, json.loads(json.dumps(row, allow_nan=False)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_core_functions(runtime, dtype):
    check(runtime, core_rows(dtype))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in NAMES]
)
def test_operators_and_rules(runtime, name):
    rows = [*operator_rows(name, "float32")]
    check(runtime, rows + ([*rule_rows(GENERATED, name, "float32")] if name in RULED else []))


def test_the_command_writes_vectors_that_notice_a_wrong_result(tmp_path, capsys):
    done = CliRunner().invoke(cli, ["vectors", "--out", str(tmp_path), "--op", "Softsign"])
    assert done.exit_code == 0, done.output
    assert vectors.main(GENERATED, tmp_path) == 0
    path = tmp_path / "rules.jsonl"
    row = json.loads(path.read_text().splitlines()[0])
    row["result"]["tuple"][0]["data"][0] += 0.01
    path.write_text(json.dumps(row))
    assert vectors.main(GENERATED, tmp_path) == 1
    assert "rules Softsign: AssertionError" in capsys.readouterr().out
