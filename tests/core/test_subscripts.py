import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices
from numpy.testing import assert_array_equal

import irc
from irc import core, dtypes
from irc.core.graph import execute
from irc.core.scope import trace

X = np.arange(24.0).reshape(2, 3, 4)
BOUND = st.none() | st.integers(-6, 6)
ROWS = np.array([[1], [0]])


def symbolically(function, x):
    """The function traced with every size unknown, then run."""
    like = irc.Spec(x.dtype, [None] * x.ndim).to_type({})
    return execute(trace(lambda x: [function(x)], [like])[0], [x])[0]


def check(x, key):
    assert_array_equal(core.getitem(x, key).value, x[key], strict=True)
    assert_array_equal(symbolically(lambda x: x[key], x), x[key], strict=True)
    counts = np.zeros_like(x)
    np.add.at(counts, key, 1)
    assert_array_equal(symbolically(irc.grad(lambda x: x[key].sum()), x), counts, strict=True)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(basic_indices(X.shape, allow_newaxis=True))
def test_basic_indices_match_numpy(key):
    check(X, key)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(0, 5), BOUND, BOUND, st.sampled_from([-3, -1, 1, 2, 3]))
def test_slices_past_the_ends(size, start, stop, step):
    check(np.arange(float(size)), slice(start, stop, step))


@pytest.mark.parametrize(
    "key",
    [
        ([1, 1, -2],),
        (ROWS, [0, 2]),
        (slice(None), ROWS, [0, -1]),
        (ROWS, slice(None), [0, 3]),
        (0, slice(None), [1, 2]),
        (slice(None), [0], ..., [1, 2]),
        (None, X[:, :, 0] > 5),
        (..., np.array([True, False, True, True])),
    ],
)
def test_array_indices_match_numpy(key):
    check(X, key)


def test_setitem_gives_a_copy():
    expected = X.copy()
    expected[:, [0, 2], ::2] = [7, 8]
    assert_array_equal(
        core.setitem(X, (slice(None), [0, 2], slice(None, None, 2)), [7, 8]).value, expected
    )
    assert X.max() == 23


@pytest.mark.parametrize("key", [5, (0, 0, 0, 0), ([0], [3]), 1.5])
def test_a_bad_index_is_an_error(key):
    with pytest.raises(irc.Error):
        core.getitem(X, key)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [("float32", "int64", "float32"), ("float16", "int32", "float16"), ("uint8", "int8", "int16"),
     ("float64", "complex64", "complex128"), ("bool", "int8", "int8")],
)  # fmt: skip
def test_promotion(a, b, expected):
    assert (
        dtypes.join(np.dtype(a), np.dtype(b)) == dtypes.join(np.dtype(b), np.dtype(a)) == expected
    )
