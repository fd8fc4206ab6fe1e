"""Rules that assign items and call NumPy on constants give what their Python gives."""

from types import SimpleNamespace

import numpy as np
import pytest

import irc
from irc.commands.export.build import compile_folder
from irc.errors import CompileError
from irc.frontend.registry import load_definitions
from irc.runtime.program import Rule

SOURCE = """\
import numpy as np
from irc import bprop_getters, constexpr, functional as F, ops as P

def order(rank):
    return [k for k in range(rank)]

@constexpr
def swapped(axis, rank):
    return tuple(np.r_[np.arange(axis), [rank - 1], np.arange(axis + 1, rank - 1), [axis]].tolist())

@constexpr
def scale(n):
    return 1 / np.sqrt(n)

@bprop_getters.register("Items")
def items(self):
    negate = P.Neg()
    def bprop(x, out, dout):
        perm, square = order(x.ndim), P.Square()
        perm[0], perm[-1] = perm[-1], perm[0]
        a, b, c = negate(dout), square(x), F.reshape(x, x.shape)
        a[0], b[-1, 0], c[1:] = 5, x[1, 1], 0
        return (F.transpose(a + b + c + x, perm),)
    return bprop

@bprop_getters.register("Constants")
def constants(self):
    def bprop(x, out, dout):
        weights = np.linspace(0, 2 * 3, num=4) * np.finfo(np.float16).max * np.sqrt(2.0)
        return (F.transpose(dout * weights, swapped(self.axes[0] % 3, 3)) * scale(x.shape[1]),)
    return bprop

@bprop_getters.register("Captured")
def captured(self):
    axes = list(self.axes)
    def bprop(x, out, dout):
        for k, _ in enumerate(axes):
            if axes[k] < 0:
                axes[k] = axes[k] + x.ndim
        if len(axes) < 2:
            axes.append(2)
        return (dout * sum(axes),)
    return bprop
"""


@pytest.mark.parametrize("name", ["Items", "Constants", "Captured"])
def test_the_file_agrees_with_the_python(tmp_path, name, normal):
    (tmp_path / "rules.py").write_text(SOURCE)
    args = normal(2, 3, 4), normal(2, 3, 4), normal(2, 3, 4)
    want = load_definitions(tmp_path)[name].function(SimpleNamespace(axes=(-2,)))(*args)
    rule = Rule(compile_folder(tmp_path, [name])[name], name).bind(axes=(-2,))
    for run in (rule, rule, irc.compile(rule, backend="numpy")):
        np.testing.assert_allclose(run(*args)[0], want[0], rtol=1e-6)


def test_a_list_that_the_getter_shares_cannot_be_changed(tmp_path):
    shared = SOURCE.replace("axes = list(self.axes)", "axes = list(self.axes)\n    other = axes")
    (tmp_path / "rules.py").write_text(shared)
    with pytest.raises(CompileError, match="enclosing scope"):
        compile_folder(tmp_path, ["Captured"])
