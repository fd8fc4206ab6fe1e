"""Operators on index arrays, against dense arrays. Compiled, the indices are inputs too."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from irc import ops as P
from irc.errors import ArgumentError


@pytest.fixture(params=[0, 7])
def entries(request, rng):
    """Unsorted entries with repeats, or none, and their dense array."""
    shape, count = np.array([2, 3, 2]), request.param
    indices, values, dense = (
        rng.integers(0, shape, (count, 3)),
        rng.normal(size=count),
        np.zeros(shape),
    )
    np.add.at(dense, tuple(indices.T), values)
    return indices, values, shape, dense


def test_coalescing_sorts_and_sums(run, entries):
    indices, values, shape, dense = entries
    at, sums, _ = run(P.Coalesce(), indices.T, values, shape)
    assert_array_equal(at.T, np.argwhere(dense))
    assert_allclose(sums, dense[dense != 0])


def test_a_batch_of_compressed_matrices_transposes(run, entries):
    indices, values, shape, dense = entries

    def transposed(indices, values):
        batch = P.SparseTensorToCSRSparseMatrix()(indices, values, shape)
        return P.CSRSparseMatrixToDense()(*P.SparseMatrixTranspose()(*batch))

    assert_allclose(run(transposed, indices, values), dense.swapaxes(1, 2))


def test_a_sum_drops_only_shared_positions(run):
    x = np.array([[2], [0], [1]]), np.array([1.0, 0.01, 2.0]), (4,)
    y = np.array([[3], [2], [1]]), np.array([5.0, -1.01, 2.0]), (4,)
    at, sums, _ = run(lambda a, b, c, d: P.SparseAdd()(a, b, (4,), c, d, (4,), 0.1), *x[:2], *y[:2])
    assert (at.ravel().tolist(), sums.tolist()) == ([0, 1, 3], [0.01, 4, 5])


def test_the_softmax_of_unsorted_entries_does_not_overflow(run):
    indices, values = np.array([[1, 0], [0, 1], [1, 2]]), np.array([1000.0, -1000, 1000])
    assert run(lambda i, v: P.SparseSoftmax()(i, v, (2, 3)), indices, values).tolist() == [
        0.5,
        1,
        0.5,
    ]


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("SparseToDense", ([[0, -1]], [1.0], (2, 2)), "outside the shape"),
        ("SparseToDenseV2", ([1, 0], (2,), 1.0, 0.0), "must ascend"),
        ("SparseDenseCwiseMul", ([[0, 1]], [1.0], (2, 2), np.ones(3)), "broadcast"),
        ("CSRMV", ([0, 1], [2], [1.0], (1, 2), np.ones((2, 1))), "column is out of range"),
        ("SparseSegmentSumWithNumSegments", (np.ones(2), [0], [3], 3), "less than num_segments"),
    ],
)
def test_bad_indices_are_refused(name, args, message):
    with pytest.raises(ArgumentError, match=message):
        getattr(P, name)()(*args)


def test_list_diff_keeps_order_and_repeats(run):
    kept, positions = run(P.ListDiff(), np.array([4, 1, 4, 3, 9]), np.array([9, 3, 3]))
    assert (kept.tolist(), positions.tolist()) == ([4, 1, 4], [0, 1, 2])
