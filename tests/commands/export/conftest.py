import pytest
from click.testing import CliRunner

from irc.cli import cli

RULES = """\
from irc import bprop_getters, bprops
from helpers import scaled


@bprop_getters.register("Scale")
def get_bprop_scale(self):
    factor = self.factor

    def bprop(x, out, dout):
        first, second = dout, factor
        if x.ndim > 1:
            second, first = second * 1, first * 2
        for size in x.shape:
            first, second = first + size, second + 1
        return (scaled(first, by=second),)

    return bprop


@bprops.register("Plus")
@bprops.register("Sum")
def bprop_plus(x, y, out, dout):
    return dout, dout * 1.5 if "a" in {"a", "b", "c"} else dout
"""
HELPERS = """\
def scaled(value, by=1):
    return value * by
"""


class Project:
    def __init__(self, root):
        self.root = root
        self.defs = root / "bprop_defs"
        self.out = root / "generated"
        self.defs.mkdir(parents=True)
        (self.defs / "rules.py").write_text(RULES)
        (self.defs / "helpers.py").write_text(HELPERS)
        self.arguments = ["export", "--defs", str(self.defs), "--out", str(self.out)]

    def export(self, *options, status=0):
        result = CliRunner().invoke(cli, [*self.arguments, *options], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    def edit(self, name, old, new):
        path = self.defs / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def files(self):
        return {path.name: path.read_bytes() for path in self.out.glob("*.mindir")}

    def changed_since(self, before):
        return sorted(name for name, data in self.files().items() if before.get(name) != data)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my project")


@pytest.fixture
def exported(project):
    project.export()
    return project
