from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import irc
from irc import core

X = np.arange(6, dtype="float32").reshape(2, 3)
both = pytest.mark.parametrize("backend", ["numpy", "onnxruntime"])


@both
def test_one_trace_for_each_signature(backend):
    traces = []

    def f(x, *, scale=1):
        traces.append(x.shape)
        return {"y": x * scale, "note": ("text", None)}

    fast = irc.compile(f, backend)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda k: fast(X + k, scale=2), range(16)))
    for k, result in enumerate(results):
        np.testing.assert_array_equal(result["y"], (X + k) * 2, strict=True)
    assert (len(traces), results[0]["note"]) == (1, ("text", None))
    assert fast(np.arange(2), scale=1)["y"].dtype == "int64"
    assert fast(np.arange(2), scale=1.0)["y"].dtype == "float32"


@both
def test_results_share_no_memory(backend):
    table = np.ones(3)
    fast = irc.compile(lambda x: (x, x.T, x + 1, x + 1, table), backend)
    x = X.copy()
    for result in fast(x):
        result += 100
    assert [result.max() for result in fast(x)] == [5, 5, 6, 6, 1]


@both
def test_views_scalars_and_other_byte_orders(backend):
    fast = irc.compile(lambda x, y: x * y, backend)
    np.testing.assert_array_equal(fast(X.T[::-1], np.float32(2)), X.T[::-1] * 2)
    np.testing.assert_array_equal(fast(X.astype(">f4"), np.float32(2)), X * 2)


@both
@pytest.mark.parametrize("f", [core.floor_divide, core.fmod, core.take, lambda x, y: x ** (y - 1)])
def test_a_failure_at_run_time_is_an_irc_error(backend, f):
    with pytest.raises(irc.Error):
        irc.compile(f, backend)(np.arange(2), np.array([0, 5]))


def test_repeated_indices_on_several_threads():
    fast = irc.compile(lambda i, u: core.index_add(i, u, 4), threads=4)
    indices, updates = np.zeros(50_000, "int64"), np.ones((50_000, 8), "float32")
    assert all((fast(indices, updates)[0] == 50_000).all() for _ in range(10))


@pytest.mark.parametrize(
    "options",
    [
        {"backend": "tvm"},
        {"threads": 0},
        {"providers": ["Nope"]},
        {"backend": "numpy", "threads": 2},
    ],
)
def test_bad_options(options):
    with pytest.raises(irc.Error):
        irc.compile(abs, **options)
