"""Sparse arrays and maps as values, against SciPy and against dense arrays."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import irc
from irc import ops as P
from irc.errors import ArgumentError


@pytest.fixture(params=[irc.COOTensor, irc.CSRTensor])
def matrix(request, rng):
    return request.param.from_scipy(
        scipy.sparse.random_array((4, 5), density=0.4, random_state=rng)
    )


def test_conversions_keep_the_matrix(matrix):
    dense = matrix.to_scipy().toarray()
    assert np.count_nonzero(dense) == 8
    for other in (matrix, matrix.to_coo(), matrix.to_csr(), matrix.T.to_csr().T):
        assert_array_equal(other.to_dense(), dense, strict=True)


@pytest.mark.parametrize("shape", [(), (3,), (2, 3)])
def test_products_on_either_side(run, normal, matrix, shape):
    right, left = normal(*shape[:-1], 5, *shape[-1:]), normal(*shape, 4)
    assert_allclose(run(lambda a, x: a @ x, matrix, right), matrix.to_dense() @ right)
    assert_allclose(run(lambda a, x: x @ a, matrix, left), left @ matrix.to_dense())


def test_the_gradient_of_a_sparse_array_has_its_pattern(run, normal, matrix):
    def loss(a, x):
        return ((a @ x) ** 2).sum()

    x, dense = normal(5, 2), matrix.to_dense()
    d_matrix, dx = run(irc.grad(loss, (0, 1)), matrix, x)
    d_dense, expected = irc.grad(loss, (0, 1))(dense, x)
    assert type(d_matrix) is type(matrix)
    assert_allclose(d_matrix.to_dense(), d_dense * (dense != 0))
    assert_allclose(dx, expected)


def test_compiled_code_reads_and_multiplies_sparse_arrays(normal, matrix):
    @irc.function
    def loss(a, x):
        return (a.T @ x).sum() + (a.values**2).sum()

    x = normal(4)
    expected = 2 * matrix.to_dense() + x[:, None] * (matrix.to_dense() != 0)
    assert_allclose(irc.grad(loss)(matrix, x).to_dense(), expected)


def test_a_tangent_shares_the_pattern(matrix):
    ones = matrix.with_values(np.ones(8))
    _, tangent = irc.jvp(lambda a: a.with_values(a.values**2), (matrix,), (ones,))
    assert_allclose(tangent.to_dense(), 2 * matrix.to_dense())
    moved = type(matrix).from_scipy(scipy.sparse.csr_array(np.roll(matrix.to_dense(), 1, 1)))
    with pytest.raises(ArgumentError, match="needs the indices of its sparse value"):
        irc.jvp(lambda a: a.values, (matrix,), (moved,))


def test_a_huge_matrix_is_never_made_dense():
    size = 10**6
    matrix = irc.COOTensor([[3, size - 1], [size - 2, 0]], [2.0, 5.0], (size, size))
    d_matrix = irc.grad(lambda a, x: (a @ x).sum())(matrix, np.arange(1.0, size + 1))
    assert d_matrix.values.tolist() == [size, 1]
    with pytest.raises(ArgumentError, match="expected an array"):
        P.MatMul()(matrix, np.ones((size, 1)))


def test_a_row_sparse_gradient_converts_too():
    rows = irc.functional.row_tensor(np.array([2, 9, 2]), np.ones((3, 2)), (3, 2))
    assert (
        rows.to_scipy().toarray().tolist() == rows.to_dense().tolist() == [[0, 0], [0, 0], [2, 2]]
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: irc.COOTensor([[0, 2]], [1.0], (2, 2)), "out of range"),
        (lambda: irc.COOTensor([[0, -1]], [1.0], (2, 2)), "out of range"),
        (lambda: irc.COOTensor([[0, 1]], [1.0, 2.0], (2, 2)), "the values must have the shape"),
        (lambda: irc.CSRTensor([0, 2, 1], [0], [1.0], (2, 2)), "indptr must ascend"),
        (lambda: irc.MapTensor([4, 4], [1.0, 2.0]), "a key is given twice"),
    ],
)
def test_malformed_values_are_refused(make, message):
    with pytest.raises(ArgumentError, match=message):
        make()


def test_a_map_looks_up_and_gathers_its_gradient(run):
    table = irc.MapTensor([2**40, -3], [[1.0, 2.0], [3.0, 4.0]], default_value=0.5)
    keys = np.array([[-3, 7], [-3, 8]])
    assert run(P.MapTensorGet(), table, keys)[0].tolist() == [[3, 4], [0.5, 0.5]]
    gradient = run(irc.grad(lambda t, k: (t.get(k) ** 2).sum()), table, keys)
    assert gradient.keys.tolist() == [2**40, -3]
    assert (gradient.values.tolist(), gradient.default_value.tolist()) == (
        [[0, 0], [12, 16]],
        [2, 2],
    )


def test_putting_gives_a_new_map():
    table = irc.MapTensor([5], [1.0])
    changed = table.put(np.array([9, 5, 9]), np.array([2.0, 3.0, 4.0]))
    assert (changed.keys.tolist(), changed.values.tolist()) == ([5, 9], [3, 4])
    assert table.get(np.array([5, 9])).tolist() == [1, 0]


def test_a_sparse_array_passes_branches_loops_and_stopped_gradients(run, matrix):
    @irc.function
    def doubled_if_positive(a, x):
        return a.with_values(a.values * 2) if x > 0 else a

    def loss(a, x):
        a, _ = irc.scan(lambda a, x: (doubled_if_positive(a, x), None), a, x)
        return (a.values * irc.stop_gradient(a).values).sum()

    gradient = run(irc.grad(loss), matrix, np.array([1.0, -1.0]))
    assert_allclose(gradient.values, 4 * matrix.values)


def test_the_arrays_of_a_sparse_argument_name_the_inputs_of_a_model():
    matrix = irc.CSRTensor([0, 1], [0], [2.0], (1, 1))
    model = irc.to_onnx(lambda a, x: a @ x, matrix, np.ones(1))
    assert [i.name for i in model.graph.input] == ["a.indptr", "a.indices", "a.values", "x"]
