"""Every operator, on its samples, under every back end and transform.

The quick run takes each operator's first sample; the slow run takes the others.
"""

import numpy as np
import pytest

import irc
from irc.commands.catalog import lowers
from irc.errors import UndecidedError, UnsupportedError
from irc.ops.base import operators
from irc.ops.samples import all_samples
from irc.support import tree

BUILT_IN = {k: c for k, c in operators().items() if c.function.__module__.startswith("irc.")}
WITHOUT_ONNX = "Svd"
SIZED_BY_FLOATS = ("Unique", "NonZero", "Range")
SAMPLES = [
    pytest.param(name, sample, id=f"{name}-{k}", marks=[pytest.mark.slow] * (k > 0))
    for name, samples in sorted(all_samples().items())
    for k, sample in enumerate(samples)
    if name in BUILT_IN
]


def is_inexact(x):
    return hasattr(x, "shape") and not isinstance(x, np.dtype) and x.dtype.kind in "fc"


def flat(name, sample, dtype):
    """The operator from its floating arrays to all of its arrays, and those inputs."""
    leaves, structure = tree.flatten(sample.arguments(dtype))
    varied = [k for k, x in enumerate(leaves) if is_inexact(x)]

    def function(*xs):
        given = dict(zip(varied, xs, strict=True))
        args = tree.unflatten(structure, map(given.get, range(len(leaves)), leaves))
        results = tree.leaves(BUILT_IN[name](**sample.attributes)(*args))
        return [y for y in results if hasattr(y, "astype")]

    return function, [leaves[k] for k in varied]


def with_gradients(function):
    def both(*xs):
        outs, pull = irc.vjp(function, *xs)
        return [*outs, *pull([y * 0.5 + 1 if is_inexact(y) else None for y in outs])]

    return both


def assert_close(got, expected, tolerance):
    for a, b in zip(got, expected, strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        if b.dtype.kind not in "fc":
            np.testing.assert_array_equal(a, b)
            continue
        limit = max(tolerance, 50 * float(np.finfo(b.dtype).eps))
        scale = np.abs(b[np.isfinite(b)]).max(initial=1)
        np.testing.assert_allclose(a, b, rtol=limit, atol=limit * scale)


def test_every_operator_has_a_sample():
    assert sorted(set(BUILT_IN) - set(all_samples())) == []


def test_only_svd_refuses_to_lower():
    assert [
        name for name in BUILT_IN if not lowers(name) and not name.startswith(WITHOUT_ONNX)
    ] == []


@pytest.mark.parametrize(("name", "sample"), SAMPLES)
@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.slow)])
def test_onnxruntime_agrees_with_the_interpreter(name, sample, dtype):
    function, xs = flat(name, sample, dtype)
    both = with_gradients(function)
    expected = both(*xs)
    backend = "onnxruntime" if lowers(name) and expected else "numpy"
    assert_close(
        irc.compile(both, backend=backend)(*xs), expected, 2e-4 if dtype == "float32" else 1e-8
    )


@pytest.mark.parametrize(("name", "sample"), SAMPLES)
def test_vmap_and_jvp(name, sample):
    function, xs = flat(name, sample, "float64")
    if not xs:
        assert_close(function(), function(), 0)
        return
    both, others = with_gradients(function), [np.asarray(x * 0.96875) for x in xs]
    stacked = [np.stack(pair) for pair in zip(xs, others, strict=True)]
    if not name.startswith(SIZED_BY_FLOATS):
        expected = [np.stack(pair) for pair in zip(both(*xs), both(*others), strict=True)]
        assert_close(irc.vmap(both)(*stacked), expected, 1e-9)
    # <jvp(t), u> = <t, vjp(u)>
    outs, pull = irc.vjp(function, *xs)
    seeds = [np.asarray(np.cos(np.arange(y.size)).reshape(y.shape), y.dtype) for y in outs]
    _, pushed = irc.jvp(function, xs, others)
    left = sum(np.vdot(a, b).real for a, b in zip(pushed, seeds, strict=True) if is_inexact(a))
    right = sum(np.vdot(a, b).real for a, b in zip(others, pull(seeds), strict=True))
    is_precise = all(y.dtype.itemsize >= 8 for y in outs if is_inexact(y))
    assert left == pytest.approx(right, rel=1e-7 if is_precise else 2e-2, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "sample"), SAMPLES)
def test_float16_is_near_float64(name, sample):
    half, xs = flat(name, sample, "float16")
    if any(x.dtype != np.float16 for x in xs) or not xs:
        pytest.skip("the sample has no float16 form")
    exact, _ = flat(name, sample, "float64")
    got, expected = half(*xs), exact(*(x.astype("float64") for x in xs))
    gradients = with_gradients(half)(*xs)[len(got) :]
    assert [g.dtype for g in gradients] == [np.float16] * len(xs)
    for a, b in zip(got, expected, strict=True):
        if b.dtype == np.float64:
            assert_close([a], [b.astype(a.dtype)], 0.03)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "sample"), SAMPLES)
def test_an_unknown_first_size_is_right_or_refused(name, sample):
    function, xs = flat(name, sample, "float32")
    if not xs or not xs[0].ndim or not lowers(name) or any(x.dtype.kind == "c" for x in xs):
        pytest.skip("the sample has no real array with a first axis")
    onnxruntime = pytest.importorskip("onnxruntime")
    both = with_gradients(function)
    expected = both(*xs)
    specs = [irc.Spec(xs[0].dtype, ["n", *xs[0].shape[1:]]), *xs[1:]]
    try:
        model = irc.to_onnx(both, *specs)
    except (UndecidedError, UnsupportedError) as error:
        pytest.skip(f"refused: {error}")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    got = session.run(None, {i.name: x for i, x in zip(session.get_inputs(), xs, strict=True)})
    got = [
        a.view(b.dtype)[..., 0] if b.dtype.kind == "c" else a
        for a, b in zip(got, expected, strict=True)
    ]
    assert_close(got, expected, 2e-4)
