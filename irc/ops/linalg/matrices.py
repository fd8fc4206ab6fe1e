"""Matrix products, solving, determinants and factorizations, on the last two axes."""

from irc import core
from irc.core import Array
from irc.core.primitives.linalg import CHOLESKY, DETERMINANT, SVD
from irc.nn.checks import checked, shaped
from irc.nn.linear_algebra import solve, square_matrices
from irc.ops.arrays.creation import eye, tril
from irc.ops.base import operator


def _product(a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> Array:
    return core.matmul(a.mT if transpose_a else a, b.mT if transpose_b else b)


@operator("MatMul")
def matmul(a: Array, b: Array, *, transpose_a: bool = False, transpose_b: bool = False) -> Array:
    """The product of two matrices."""
    return _product(checked(a, "a", rank=2), checked(b, "b", rank=2), transpose_a, transpose_b)


@operator("BatchMatMul")
def batch_matmul(
    a: Array, b: Array, *, transpose_a: bool = False, transpose_b: bool = False
) -> Array:
    """The products of two stacks of matrices, whose leading axes broadcast."""
    a, b = checked(a, "a", min_rank=2), checked(b, "b", min_rank=2)
    return _product(a, b, transpose_a, transpose_b)


@operator("MatrixSolve")
def matrix_solve(matrix: Array, rhs: Array, *, adjoint: bool = False) -> Array:
    """The x of matrix @ x = rhs; with `adjoint`, of the conjugate transpose.

    A singular matrix is an error in the interpreter, and gives infinities or NaN in ONNX.
    """
    matrix, rhs = core.promote(square_matrices(matrix, "matrix"), checked(rhs, "rhs", min_rank=2))
    shaped(rhs, (*matrix.shape[:-1], rhs.shape[-1]), "rhs")
    return solve(core.conj(matrix.mT) if adjoint else matrix, rhs)


@operator("MatrixInverse")
def matrix_inverse(x: Array, *, adjoint: bool = False) -> Array:
    """The inverse of each matrix; with `adjoint`, of its conjugate transpose."""
    x = square_matrices(x, "x")
    identity = core.broadcast_to(eye(x.shape[-1], x.shape[-1], x.dtype), x.shape)
    return matrix_solve(x, identity, adjoint=adjoint)


@operator("MatrixDeterminant")
def matrix_determinant(x: Array) -> Array:
    """The determinant of each matrix. Its gradient is right for singular ones too."""
    x = square_matrices(x, "x")
    return core.cast(DETERMINANT(core.widen(x)), x.dtype)


@operator("Cholesky")
def cholesky(x: Array, *, upper: bool = False) -> Array:
    """The triangular factor of each positive definite matrix.

    Both triangles are read, and averaged, so the gradient is symmetric.
    """
    wide = core.widen(square_matrices(checked(x, "x", kinds="f"), "x"))
    lower = core.cast(CHOLESKY(wide * 0.5 + wide.mT * 0.5), core.dtype_of(x))
    return lower.mT if upper else lower


@operator("CholeskyGrad")
def cholesky_grad(lower: Array, dy: Array) -> Array:
    """The symmetric gradient of Cholesky, from the lower factor and its cotangent."""
    factor = core.widen(square_matrices(checked(lower, "the factor", kinds="f"), "the factor"))
    inner = factor.mT @ core.cast(shaped(dy, factor.shape, "dy"), factor.dtype)
    symmetric = (tril(inner) + tril(inner, diagonal=-1).mT) * 0.5
    half_solved = matrix_solve(factor, symmetric, adjoint=True)
    return core.cast(matrix_solve(factor, half_solved.mT, adjoint=True), core.dtype_of(lower))


@operator("Svd")
def svd(x: Array, *, full_matrices: bool = False, compute_uv: bool = True) -> tuple[Array, ...]:
    """(s, u, v) with x = u @ diag(s) @ v.T. Without `compute_uv`, u and v are [0].

    Vectors of equal singular values have no derivative, and give infinities or NaN even for a
    cotangent of zeros: leave them unused. The extra columns of `full_matrices` are taken not to
    rotate among themselves. ONNX has no SVD.
    """
    x = checked(x, "x", min_rank=2, kinds="f")
    s, u, v = SVD(core.widen(x), full=full_matrices and compute_uv)
    if not compute_uv:
        u = v = core.zeros(1, x.dtype)
    return tuple(core.cast(part, x.dtype) for part in (s, u, v))
