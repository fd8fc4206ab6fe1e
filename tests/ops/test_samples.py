"""Every operator, on its samples, under every back end and transform.

The quick run takes each operator's first sample; the slow run takes the others.
"""

import numpy as np
import onnxruntime
import pytest

import irc
from irc import core
from irc import functional as F
from irc.commands.catalog import lowers
from irc.errors import UnsupportedError
from irc.ops.base import operators
from irc.ops.devices.missing import MISSING_KERNELS
from irc.ops.samples import all_samples
from irc.support import tree

BUILT_IN = {k: c for k, c in operators().items() if c.function.__module__.startswith("irc.")}
WITHOUT_ONNX = {"Svd", "Eig", "Eigh", "MatrixSolveLs", "NextAfter"}
SIZED_BY_FLOATS = {"Unique", "UniqueGrad", "NonZero", "Range", "SparseAdd"}
# These give no number, so there is nothing to lower.
WITHOUT_NUMBERS = {
    *("DType", "string_concat", "string_getitem", "string_mul"),
    *("HistogramSummary", "ImageSummary", "ScalarSummary", "TensorSummary"),
}
# These must know their first input's first size, on some sample.
NEED_THE_FIRST_SIZE = {"MatrixSolveLs", "Squeeze", "TensorToList", "TensorToTuple"}


def is_inexact(x):
    return hasattr(x, "shape") and not isinstance(x, np.dtype) and x.dtype.kind in "fc"


def floats_of(sample):
    return list(filter(is_inexact, tree.leaves(sample.arguments())))


def is_real(sample):
    return bool(floats_of(sample)) and all(x.dtype.kind == "f" for x in floats_of(sample))


def has_half_form(name, sample):
    if name == "CumulativeLogsumexp" and sample.attributes.get("exclusive"):
        return False  # it starts at the lowest value of its dtype
    return bool(floats_of(sample)) and all(x.dtype == np.float64 for x in floats_of(sample))


def samples(applies=lambda name, sample: True):
    """The test's parameters. Each operator's first sample that applies is in the quick run."""
    found = []
    for name, own in sorted(all_samples().items()):
        chosen = [(k, s) for k, s in enumerate(own) if name in BUILT_IN and applies(name, s)]
        for k, sample in chosen:
            marks = [] if k == chosen[0][0] else [pytest.mark.slow]
            found.append(pytest.param(name, sample, id=f"{name}-{k}", marks=marks))
    return pytest.mark.parametrize(("name", "sample"), found)


def flat(name, sample, dtype):
    """The operator from its floating arrays to all of its numbers as arrays, and those inputs."""
    leaves, structure = tree.flatten(sample.arguments(dtype))
    varied = [k for k, x in enumerate(leaves) if is_inexact(x)]

    def function(*xs):
        given = dict(zip(varied, xs, strict=True))
        args = tree.unflatten(structure, map(given.get, range(len(leaves)), leaves))
        results = tree.leaves(BUILT_IN[name](**sample.attributes)(*args))
        return [F.cast(y, F.dtype(y)) for y in results if core.is_numeric(y)]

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
    assert set(BUILT_IN) - set(all_samples()) == set(MISSING_KERNELS)


@pytest.mark.parametrize("name", sorted(WITHOUT_ONNX))
def test_what_onnx_lacks_is_refused(name):
    function, xs = flat(name, all_samples()[name][-1], "float32")
    assert not lowers(name)
    with pytest.raises(UnsupportedError, match="ONNX"):
        irc.to_onnx(function, *xs)


def has_onnx(name, sample):
    return name not in WITHOUT_ONNX or (name == "MatrixSolveLs" and "fast" not in sample.attributes)


@samples(lambda name, sample: has_onnx(name, sample) and name not in WITHOUT_NUMBERS)
@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.slow)])
def test_onnxruntime_agrees_with_the_interpreter(name, sample, dtype):
    function, xs = flat(name, sample, dtype)
    both = with_gradients(function)
    expected = both(*xs)
    assert expected
    got = irc.compile(both, backend="onnxruntime")(*xs)
    assert_close(got, expected, 2e-4 if dtype == "float32" else 1e-8)


@samples(lambda name, sample: floats_of(sample))
def test_vmap_and_jvp(name, sample):
    function, xs = flat(name, sample, "float64")
    both, others = with_gradients(function), [np.asarray(x * 0.96875) for x in xs]
    stacked = [np.stack(pair) for pair in zip(xs, others, strict=True)]
    if name not in SIZED_BY_FLOATS:
        expected = [np.stack(pair) for pair in zip(both(*xs), both(*others), strict=True)]
        assert_close(irc.vmap(both)(*stacked), expected, 1e-9)
    # <jvp(t), u> = <t, vjp(u)>
    outs, pull = irc.vjp(function, *xs)
    seeds = [np.asarray(np.cos(np.arange(y.size)).reshape(y.shape), y.dtype) for y in outs]
    others = [np.where(np.isfinite(x), x, 1) for x in others]  # a sample may hold a NaN
    _, pushed = irc.jvp(function, xs, others)
    left = sum(np.vdot(a, b).real for a, b in zip(pushed, seeds, strict=True) if is_inexact(a))
    right = sum(np.vdot(a, b).real for a, b in zip(others, pull(seeds), strict=True))
    is_precise = all(y.dtype.itemsize >= 8 for y in outs if is_inexact(y))
    assert left == pytest.approx(right, rel=1e-7 if is_precise else 2e-2, abs=1e-9)


@pytest.mark.slow
@samples(has_half_form)
def test_float16_is_near_float64(name, sample):
    half, xs = flat(name, sample, "float16")
    exact, _ = flat(name, sample, "float64")
    got, expected = half(*xs), exact(*(x.astype("float64") for x in xs))
    gradients = with_gradients(half)(*xs)[len(got) :]
    assert [g.dtype for g in gradients] == [np.float16] * len(xs)
    for a, b in zip(got, expected, strict=True):
        if b.dtype == np.float64:
            assert_close([a], [b.astype(a.dtype)], 0.03)


@pytest.mark.slow
@samples(lambda name, s: is_real(s) and floats_of(s)[0].ndim and has_onnx(name, s))
def test_an_unknown_first_size_is_right_or_refused(name, sample):
    function, xs = flat(name, sample, "float32")
    both = with_gradients(function)
    expected = both(*xs)
    specs = [irc.Spec(xs[0].dtype, ["n", *xs[0].shape[1:]]), *xs[1:]]
    try:
        model = irc.to_onnx(both, *specs)
    except UnsupportedError:
        assert name in NEED_THE_FIRST_SIZE
        return
    session = onnxruntime.InferenceSession(model.SerializeToString())
    got = session.run(None, {i.name: x for i, x in zip(session.get_inputs(), xs, strict=True)})
    got = [
        a.view(b.dtype)[..., 0] if b.dtype.kind == "c" else a
        for a, b in zip(got, expected, strict=True)
    ]
    assert_close(got, expected, 2e-4)
