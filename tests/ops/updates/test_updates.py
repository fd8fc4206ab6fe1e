import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from irc import ops as P
from irc.errors import ArgumentError


def test_segment_products_are_exact_at_zeros(run, gradient):
    x, ids = np.array([0.0, 2, 0, 3, 0, 5, 7]), np.array([1, 1, 0, 1, 0, 0, 9])

    def products(x, ids):
        return P.UnsortedSegmentProd()(x, ids, 3)

    assert run(products, x, ids).tolist() == [0, 0, 1]
    assert gradient(products, x, ids).tolist() == [6, 0, 0, 0, 0, 0, 0]


def test_repeated_and_negative_indices_compound(run, rng):
    x, at, updates = rng.normal(size=(4, 2)), rng.integers(-4, 4, (11, 1)), rng.normal(size=(11, 2))
    expected = x.copy()
    np.multiply.at(expected, at[:, 0], updates)
    assert_allclose(run(P.TensorScatterMul(), x, at, updates), expected)


def test_only_the_last_of_repeated_writes_has_a_gradient(gradient):
    def put(values, rows):
        return P.IndexPut()(np.zeros((2, 2)), values, [rows, np.array([1])])

    assert gradient(put, np.ones(3), np.array([1, 0, -1])).tolist() == [0, 1, 1]


def test_equal_maxima_share_the_gradient(gradient):
    assert gradient(P.SegmentMax(), np.array([3.0, 3, 1]), np.zeros(3, int)).tolist() == [
        0.5,
        0.5,
        0,
    ]


@pytest.mark.parametrize(
    ("name", "expected"), [("Sum", [0, -7]), ("Mean", [0, -3]), ("Max", [0, -3]), ("Min", [0, -4])]
)
def test_segments_of_integers(run, name, expected):
    got = run(getattr(P, f"Segment{name}")(), np.int32([-3, -4]), np.array([1, 1]))
    assert_array_equal(got, np.int32(expected), strict=True)


def test_bad_inputs_are_refused():
    with pytest.raises(ArgumentError, match="must ascend"):
        P.SegmentSum()(np.ones(2), np.array([1, 0]))
    with pytest.raises(ArgumentError, match="needs more updates"):
        P.MaskedScatter()(np.ones(3), np.array([True, False, True]), np.ones(1))
