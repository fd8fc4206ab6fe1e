"""Every operator in bfloat16, on both back ends, beside its float32 results."""

import numpy as np
import pytest

import irc
from irc.commands.catalog import lowers
from irc.dtypes import BFLOAT16, is_float
from irc.ops.samples import all_samples
from tests.ops.test_samples import flat, has_half_form, samples


def with_gradients(function):
    def both(*xs):
        outs, pull = irc.vjp(function, *xs)
        seeds = [y * 0.5 + 1 if is_float(y.dtype) else None for y in outs]
        return [y for y in outs if is_float(y.dtype)], pull(seeds)

    return both


def error(got, expected):
    """Relative to the whole array, since rounding moves single elements across kinks and ties."""
    got, expected = (np.nan_to_num(np.asarray(x, "float64")) for x in (got, expected))
    return np.linalg.norm(got - expected) / max(np.linalg.norm(expected), 1)


@pytest.mark.slow
@samples(lambda name, sample: sample is all_samples()[name][0] and has_half_form(name, sample))
def test_bfloat16_is_near_float32(name, sample):
    function, xs = flat(name, sample, "float16")
    xs, both = [x.astype(BFLOAT16) for x in xs], with_gradients(function)
    outputs, gradients = both(*xs)
    assert [g.dtype for g in gradients] == [BFLOAT16] * len(xs)
    expected = both(*(x.astype("float32") for x in xs))
    found = [(outputs, gradients), *([irc.compile(both)(*xs)] if lowers(name) else [])]
    for results in found:
        for got, wanted in zip(results, expected, strict=True):
            assert max(map(error, got, wanted), default=0) < 0.1
