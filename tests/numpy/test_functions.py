"""Every traced NumPy function, against NumPy itself and against finite differences of it."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irc
from irc.numpy.registry import supported
from irc.support import tree
from tests.numpy.expressions import ARRAYS, EXPRESSIONS

WITHOUT_ONNX = re.compile(
    r"""linalg.eig|nextafter|svd|pinv|lstsq|polyfit|matrix_rank|cond\(s\)|norm\(x, (2|"nuc")"""
)
STEP = 1e-6
pytestmark = pytest.mark.filterwarnings("ignore:Arrays of 2-dimensional vectors")
SOME_QUICK = [
    pytest.param(text, marks=[pytest.mark.slow] if k % 8 else [])
    for k, text in enumerate(EXPRESSIONS)
]


def parsed(text):
    """The expression as a function of the arrays that it names, and those."""
    names = [name for name in compile(text, "", "eval").co_names if name in ARRAYS]
    return eval(f"lambda {', '.join(names)}: {text}"), [ARRAYS[name] for name in names]


def assert_agrees(got, expected):
    got, expected = tree.leaves(got), tree.leaves(expected)
    for a, b in zip(map(np.asarray, got), map(np.asarray, expected), strict=True):
        assert a.shape == b.shape
        # The mean of integers is float32, by irc's promotion.
        assert a.dtype == b.dtype or (a.dtype, b.dtype) == ("float32", "float64")
        assert_allclose(a, b, rtol=1e-5 if a.dtype == "float32" else 1e-7, atol=1e-9)


def with_gradients(function, arrays):
    varied = tuple(k for k, x in enumerate(arrays) if x.dtype.kind in "fc")

    def loss(*arrays):
        return np.float64(0) + sum(
            np.sin(y.real + 2 * y.imag + 1).sum() + (y.real.reshape(-1)[:1] ** 2).sum()
            for y in tree.leaves(function(*arrays))
            if getattr(y, "dtype", None) in ("float64", "complex128")
        )

    return loss, irc.grad(loss, varied) if varied else lambda *_: (), varied


@pytest.mark.parametrize("text", SOME_QUICK)
def test_values_and_gradients(text, rng):
    function, arrays = parsed(text)
    assert_agrees(irc.compile(function, "numpy")(*arrays), function(*arrays))
    loss, gradient, varied = with_gradients(function, arrays)
    for k, found in zip(varied, gradient(*arrays), strict=True):
        direction = rng.normal(size=found.shape).astype(found.dtype)
        if found.dtype.kind == "c":
            direction += 1j * rng.normal(size=found.shape)
        ahead, behind = (
            loss(*arrays[:k], arrays[k] + step * direction, *arrays[k + 1 :])
            for step in (STEP, -STEP)
        )
        slope = (ahead - behind) / (2 * STEP)
        assert np.vdot(found, direction).real == pytest.approx(slope, rel=1e-4, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("text", EXPRESSIONS)
def test_onnxruntime_agrees(text):
    function, arrays = parsed(text)
    _, gradient, _ = with_gradients(function, arrays)

    def both(*arrays):
        return function(*arrays), gradient(*arrays)

    if WITHOUT_ONNX.search(text):
        with pytest.raises(irc.Error, match="ONNX"):
            irc.compile(both)(*arrays)
    else:
        assert_agrees(irc.compile(both, threads=1)(*arrays), both(*arrays))


def test_every_supported_function_has_an_expression():
    used = set(re.findall(r"\bnp\.([\w.]+)\(", " ".join(EXPRESSIONS)))
    assert sorted(name for name in supported().keys() - used if "scipy" not in name) == []
