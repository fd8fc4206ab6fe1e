"""Eigenvalues, QR, and functions of matrices, on the last two axes."""

from irc import core
from irc.core import Tensor
from irc.nn import linear_algebra as la
from irc.nn.checks import shaped
from irc.ops.base import operator


@operator("Eigh")
def eigh(
    x: Tensor, *, compute_eigenvectors: bool = True, lower: bool = True
) -> Tensor | tuple[Tensor, Tensor]:
    """Ascending eigenvalues of a Hermitian matrix's one triangle, and the vectors as columns.

    Without `compute_eigenvectors` the result is one array. Vectors of equal eigenvalues have no
    derivative and give infinities or NaN: leave them unused. ONNX has no eigenvalues.
    """
    values, vectors = la.eigh(x, lower)
    return (values, vectors) if compute_eigenvectors else values


@operator("Eig")
def eig(x: Tensor, *, compute_v: bool = False) -> tuple[Tensor, Tensor]:
    """Complex eigenvalues by ascending modulus, and unit vectors whose largest element is positive.

    Without `compute_v` the vectors are a 0-d zero. ONNX has no eigenvalues.
    """
    values, vectors = la.eig(x)
    order = core.argsort(core.absolute(values))
    values = core.take_along(values, order, -1)
    if not compute_v:
        return values, core.zeros((), values.dtype)
    return values, core.take_along(vectors, order[..., None, :], -1)


@operator("Qr")
def qr(x: Tensor, *, full_matrices: bool = False) -> tuple[Tensor, Tensor]:
    """Orthonormal columns q and an upper triangle r with x = q @ r.

    The extra columns of `full_matrices` are taken not to rotate among themselves.
    """
    return la.qr(x, full_matrices)


@operator("LogMatrixDeterminant")
def log_matrix_determinant(x: Tensor) -> tuple[Tensor, Tensor]:
    """The determinant's sign and the logarithm of its modulus, both in x's dtype."""
    sign, logarithm = la.log_determinant(x)
    return sign, core.cast(logarithm, sign.dtype)


@operator("MatrixPower")
def matrix_power(x: Tensor, *, n: int) -> Tensor:
    """The n-th power of each matrix; for a negative n, that of its inverse."""
    return la.matrix_power(x, n)


@operator("MatrixExp")
def matrix_exp(x: Tensor) -> Tensor:
    """The exponential of each matrix."""
    return la.matrix_exp(x)


@operator("MatrixExpGrad")
def matrix_exp_grad(x: Tensor, dy: Tensor) -> Tensor:
    """The gradient of MatrixExp."""
    x = la.square_matrices(x, "x")
    return la.matrix_exp_derivative(la.adjoint(x), shaped(dy, x.shape, "dy"))
