"""Solvers and spectra against NumPy and SciPy, on shapes and values that no sample has."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import irc
from irc import ops as P
from irc.errors import ArgumentError


@pytest.fixture(params=["real", "complex"])
def draw(request, normal):
    if request.param == "real":
        return normal
    return lambda *shape: normal(*shape) + 1j * normal(*shape)


@pytest.mark.parametrize(
    ("shape", "complete"), [((2, 4, 2), False), ((4, 2), True), ((2, 3), False)]
)
def test_qr_has_the_signs_of_lapack(run, draw, shape, complete):
    x = draw(*shape)
    expected = np.linalg.qr(x, "complete" if complete else "reduced")
    for got, want in zip(run(P.Qr(complete), x), expected, strict=True):
        assert_allclose(got, want, atol=1e-13)


def test_a_complete_q_has_the_gradient_of_its_null_space(normal):
    x, weights = normal(4, 2), normal(4, 4)

    def by_qr(x):
        rest = P.Qr(True)(x)[0][:, 2:]
        return (rest @ rest.T * weights).sum()

    def by_projection(x):
        return -(x @ P.MatrixSolve()(x.T @ x, x.T) * weights).sum()

    assert_allclose(irc.grad(by_qr)(x), irc.grad(by_projection)(x), atol=1e-12)


def test_the_log_determinant_does_not_overflow(run, draw):
    x = draw(2, 6, 6) * 1e80
    x[1, 2] = 0
    for got, want in zip(run(P.LogMatrixDeterminant(), x), np.linalg.slogdet(x), strict=True):
        assert_allclose(got, want, atol=1e-12)


def test_each_exponential_of_a_batch_is_scaled_by_its_own_norm(run, draw):
    x = draw(4, 3, 3) * np.array([0, 1e-3, 1, 60])[:, None, None]
    assert_allclose(run(P.MatrixExp(), x), scipy.linalg.expm(x), rtol=1e-10)


def test_the_gradient_of_the_exponential_takes_a_huge_cotangent(run, normal):
    x, dy = normal(3, 3), normal(3, 3) * 1e30
    expected = scipy.linalg.expm_frechet(x.T, dy)[1]
    assert_allclose(run(P.MatrixExpGrad(), x, dy), expected, rtol=1e-11)


@pytest.mark.parametrize("size", [1, 2, 7])
def test_a_tridiagonal_solve_undoes_the_product(run, draw, size):
    diagonals, rhs = draw(2, 3, size), draw(2, size, 2)
    diagonals[:, 0, -1] = diagonals[:, 2, 0] = np.nan
    x = run(P.TridiagonalSolve(), diagonals, rhs)
    assert_allclose(P.TridiagonalMatMul()(*np.split(diagonals, 3, 1), x), rhs, atol=1e-10)


def test_a_triangular_solve_is_as_accurate_as_substitution(normal):
    a, b = np.tril(normal(40, 40)), normal(40, 2)
    expected = scipy.linalg.solve_triangular(a, b, lower=True)
    assert_allclose(P.MatrixTriangularSolve()(a + np.triu(a.T, 1), b), expected, rtol=1e-9)


def test_least_squares_of_deficient_rank_has_the_least_norm(normal):
    a, b = np.outer(normal(4), normal(3)), normal(4, 2)
    assert_allclose(P.MatrixSolveLs(False)(a, b, 0.0), np.linalg.lstsq(a, b)[0], atol=1e-12)


def test_equal_eigenvalues_have_a_gradient_while_the_vectors_are_unused():
    assert_allclose(irc.grad(lambda x: (P.Eigh()(x)[0] ** 2).sum())(np.eye(3)), 2 * np.eye(3))


def test_eigenvectors_rebuild_the_matrix_with_its_gradient(draw):
    x, weights = draw(2, 3, 3), draw(2, 3, 3)

    def rebuilt(x):
        values, vectors = P.Eig(True)(x)
        return (vectors * values[:, None] @ P.MatrixInverse()(vectors) * weights).real.sum()

    assert_allclose(irc.grad(rebuilt)(x), weights.conj(), atol=1e-11)


def test_lu_unpack_rebuilds_the_matrix(normal):
    a = normal(5, 5)
    packed, pivots = scipy.linalg.lu_factor(a)
    p, lower, upper = P.LuUnpack()(packed, pivots + 1)
    assert_allclose(p @ lower @ upper, a, atol=1e-13)
    with pytest.raises(ArgumentError, match="pivots must be from 1 to 5"):
        P.LuUnpack()(packed, pivots * 0)


@pytest.mark.parametrize("align", ["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"])
@pytest.mark.parametrize(("low", "high"), [(-2, 3), (1, 3), (-2, -1)])
def test_packed_diagonals(align, low, high):
    x = np.arange(1, 13).reshape(3, 4)
    packed = P.MatrixDiagPartV3(align)(x, (low, high), 0)
    for row, k in zip(packed, range(high, low - 1, -1), strict=True):
        own = np.diagonal(x, k)
        spare = len(row) - len(own)
        at_right = align.split("_")[0 if k > 0 else 1] == "RIGHT"
        assert_array_equal(row, np.pad(own, (spare, 0) if at_right else (0, spare)))
    band = np.triu(np.tril(x, high), low)
    assert_array_equal(P.MatrixDiagV3(align)(packed, (low, high), 3, 4, 0), band)


@pytest.mark.parametrize("offset", [-5, -1, 0, 2, 4])
def test_diagonal_is_numpys(normal, offset):
    x = normal(3, 2, 4)
    assert_array_equal(P.Diagonal(offset, 2, 0)(x), np.diagonal(x, offset, 2, 0))


def test_integer_matrices_have_powers():
    assert P.MatrixPower(30)(np.array([[1, 1], [1, 0]]))[0, 1] == 832040


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_one_huge_element_does_not_spoil_the_exponential(run, dtype):
    expected = [[np.e, 1e12 * np.sinh(1)], [0, 1 / np.e]]
    got = run(P.MatrixExp(), np.array([[1, 1e12], [0, -1]], dtype))
    assert_allclose(got, expected, rtol=20 * np.finfo(dtype).eps)


def test_the_gradient_of_the_exponential_at_a_nilpotent_matrix(normal):
    x, dy = np.triu(normal(4, 4), 1) * 300, normal(4, 4)
    assert_allclose(P.MatrixExpGrad()(x, dy), scipy.linalg.expm_frechet(x.T, dy)[1], rtol=1e-8)
