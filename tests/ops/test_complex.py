"""An operator that takes complex numbers has the right gradient for them, whatever its samples."""

import numpy as np
import pytest

import irc
from irc.commands.export.build import load_rules
from irc.support.files import library_folder
from tests.ops.test_samples import flat, has_half_form, is_inexact, samples

STEP = 1e-6
# A refusal by one of these would be a regression, and not an operator's choice.
ALWAYS_COMPLEX = {
    *("Add", "Sub", "Mul", "RealDiv", "Neg", "Square", "Sqrt", "Exp", "Log", "Sin", "Cos", "Tanh"),
    *("MatMul", "BatchMatMul", "ReduceSum", "ReduceMean", "Reshape", "Transpose", "Concat"),
}


@pytest.fixture(scope="module")
def conventions():
    """The rules that declare themselves not to be the derivative."""
    rules = load_rules(library_folder("bprop_defs"))
    return {name for name, rule in rules.items() if rule.convention}


def inner(xs, ys):
    return sum(np.vdot(x, y).real for x, y in zip(xs, ys, strict=True) if is_inexact(x))


def complex_like(rng, x):
    return np.asarray(rng.normal(size=x.shape) + 1j * rng.normal(size=x.shape))


@pytest.mark.slow
@samples(has_half_form)
def test_complex_inputs_are_refused_or_match_finite_differences(name, sample, conventions):
    function, xs = flat(name, sample, "float64")
    rng = np.random.default_rng(0)
    xs = [np.asarray(x + 0.1j * rng.normal(size=x.shape)) for x in xs]
    directions = [complex_like(rng, x) for x in xs]
    try:
        outs, pull = irc.vjp(function, *xs)
        seeds = [complex_like(rng, y) if y.dtype.kind == "c" else np.ones_like(y) for y in outs]
        gradients = pull([s if is_inexact(s) else None for s in seeds])
    except irc.Error:
        assert name not in ALWAYS_COMPLEX
        return

    def moved(step):
        outs = function(*(np.asarray(x + step * d) for x, d in zip(xs, directions, strict=True)))
        return inner(outs, seeds)

    expected = (moved(STEP) - moved(-STEP)) / (2 * STEP)
    found = inner(gradients, directions)
    assert name in conventions or found == pytest.approx(expected, rel=1e-4, abs=1e-6)
