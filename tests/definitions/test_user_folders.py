"""A user's folder gets the definitions that its rules need."""

import numpy as np
import pytest
from click.testing import CliRunner
from minimal_runtime import load_operator, load_rule

from irc.cli import cli
from irc.commands.requirements import Requirements
from irc.ops import base

SOURCE = """\
import dataclasses, functools
from typing import NamedTuple
import irc
from irc import bprop_getters, bprops, functional as F, ops as P

class Line(NamedTuple):
    slope: float
    offset: float = 1.0
    def at(self, x):
        return self.slope * x + self.offset

@dataclasses.dataclass(frozen=True)
class Power:
    exponent: int
    @property
    def lower(self):
        return dataclasses.replace(self, exponent=self.exponent - 1)

def raised(x, *, power):
    return x ** power.lower.exponent * x

@irc.operator("Bend", power=abs)
def bend(x, *, slope: float = 2.0, power: int = 2):
    if slope == 0:
        raise ValueError("flat")
    return functools.partial(raised, power=Power(power))(F.tanh(Line(slope).at(x)))

@bprop_getters.register(P.Bend)
def get_bprop_bend(self):
    return lambda x, out, dout: F.operator_vjp(self, (x,), dout)

TABLE = {"k": 3.0}

@irc.operator("Odd")
def odd(x):
    try:
        return x * TABLE["k"]
    finally:
        pass

@bprops.register("UsesOdd")
def bprop_uses_odd(x, out, dout):
    return (P.Odd()(dout),)
"""


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "_CLASSES", dict(base.operators()))
    (tmp_path / "defs").mkdir()

    def run(source, *options):
        (tmp_path / "defs" / "rules.py").write_text(source)
        words = ["export", "--defs", str(tmp_path / "defs"), "--out", str(tmp_path / "out")]
        return CliRunner().invoke(cli, [*words, *options], catch_exceptions=False)

    assert run(SOURCE).exit_code == 0
    return run


def test_a_users_operator_and_its_gradient_run_from_the_folder_alone(export, tmp_path):
    x, dout = np.array([-1.0, 0.3]), np.array([2.0, 5.0])
    y = np.tanh(0.5 * x + 1)
    attributes = {"slope": 0.5, "power": -3}
    np.testing.assert_allclose(load_operator(tmp_path / "out", "Bend", **attributes)(x), y**3)
    (dx,) = load_rule(tmp_path / "out", "Bend", **attributes)(x, y**3, dout)
    np.testing.assert_allclose(dx, dout * 3 * y**2 * (1 - y**2) * 0.5)
    with pytest.raises(RuntimeError, match="ValueError: flat"):
        load_operator(tmp_path / "out", "Bend", slope=0)(x)


def test_an_operator_that_does_not_compile_is_a_kernel_whose_changes_show(export, tmp_path):
    assert Requirements(tmp_path / "out").of_all_rules()["kernels"] == ["Odd"]
    with pytest.raises(RuntimeError, match="Odd has no definition"):
        load_rule(tmp_path / "out", "UsesOdd")(1.0, 1.0, 1.0)
    for old, new in [("x * TABLE", "x / TABLE"), ("3.0}", "4.5}")]:
        report = export(SOURCE.replace(old, new), "--check")
        assert report.exit_code == 1
        assert report.output.count("stale: ") == 1
        assert "Odd.mindir" in report.output
        assert new.strip("}") in report.output


def test_the_identity_of_a_record_is_not_compiled(export, tmp_path):
    source = SOURCE.replace("if slope == 0:", "if Line(slope) is STEEP:")
    export(source + "STEEP = Line(9.0)")
    assert Requirements(tmp_path / "out").kernels_of("Bend") == ["Bend"]


def test_definitions_that_nothing_needs_any_more_are_removed(export, tmp_path):
    folder = tmp_path / "out" / "operators"
    (folder / "Notes.mindir").write_bytes((folder / "Bend.mindir").read_bytes())
    export(SOURCE.replace("@bprop_getters.register(P.Bend)", ""))
    assert sorted(path.name for path in folder.glob("*.mindir")) == [
        "Notes.mindir",
        "Odd.mindir",
    ]
