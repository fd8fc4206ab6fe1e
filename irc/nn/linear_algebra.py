"""Solvers, factorizations and functions of matrices, on the last two axes.

Inputs hold floats or complex numbers. Half precision is computed in float32 and rounded once. A
singular system is an error in the interpreter, and gives infinities or NaN in ONNX.
"""

import math

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.primitives.factorizations import EIG, EIGH, LOG_DETERMINANT, PSEUDO_INVERSE, QR
from irc.core.primitives.linalg import SOLVE
from irc.errors import ArgumentError
from irc.nn.checks import checked

# The Padé approximant of exp of this degree is exact in float64 up to this 1-norm (Higham, 2005).
_PADE_DEGREE, _PADE_NORM = 9, 2.09
_PADE = tuple(
    math.comb(_PADE_DEGREE, k) / math.perm(2 * _PADE_DEGREE, k) for k in range(_PADE_DEGREE + 1)
)


def matrices(x: Tensor, name: str) -> Tensor:
    return checked(x, name, min_rank=2, kinds="fc")


def square_matrices(x: Tensor, name: str) -> Tensor:
    x = matrices(x, name)
    if dims.differ(x.shape[-2], x.shape[-1]):
        raise ArgumentError(f"{name} must hold square matrices, got the shape {x.shape}")
    return x


def adjoint(x: Tensor) -> Tensor:
    return core.conj(x.mT)


def offsets(x: Tensor) -> Tensor:
    """The diagonal on which each element of x's matrices lies; those above count from 1."""
    return core.iota(x.shape[-2:], 1) - core.iota(x.shape[-2:], 0)


def identity_like(x: Tensor) -> Tensor:
    return core.broadcast_to(core.cast(offsets(x) == 0, x.dtype), x.shape)


def system(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The two sides of a @ x = b in one dtype, with their leading axes broadcast."""
    a, b = core.promote(matrices(a, "the matrix"), checked(b, "the right-hand side", min_rank=2))
    if dims.differ(a.shape[-2], b.shape[-2]):
        raise ArgumentError(
            f"the matrix and the right-hand side differ in their rows: {a.shape} and {b.shape}"
        )
    batch = dims.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return core.broadcast_to(a, batch + a.shape[-2:]), core.broadcast_to(b, batch + b.shape[-2:])


def solve(a: Tensor, b: Tensor) -> Tensor:
    """The x of a @ x = b."""
    a, b = system(square_matrices(a, "the matrix"), b)
    return core.cast(SOLVE(core.widen(a), core.widen(b)), b.dtype)


def triangle(x: Tensor, lower: bool, unit_diagonal: bool = False) -> Tensor:
    kept = core.where(offsets(x) <= 0 if lower else offsets(x) >= 0, x, 0)
    return core.where(offsets(x) == 0, 1, kept) if unit_diagonal else kept


def triangular_solve(a: Tensor, b: Tensor, lower: bool, unit_diagonal: bool = False) -> Tensor:
    """`solve` that reads one triangle of a."""
    a = triangle(square_matrices(a, "the matrix"), lower, unit_diagonal)
    if not lower:
        return solve(a, b)
    # In an upper triangle, pivoting finds nothing to exchange and only substitution is left.
    return core.flip(solve(core.flip(a, (-2, -1)), core.flip(system(a, b)[1], -2)), -2)


def cholesky_solve(factor: Tensor, b: Tensor, lower: bool) -> Tensor:
    """The x of L Lᴴ x = b, or of Uᴴ U x = b. It reads one triangle of the factor."""
    factor, b = system(factor, b)
    left = core.widen(factor if lower else adjoint(factor))
    halfway = triangular_solve(left, b, True)
    return core.cast(triangular_solve(adjoint(left), halfway, False), b.dtype)


def pinv(x: Tensor, rcond: float | None = None) -> Tensor:
    """The pseudo-inverse. Its derivative is the one at constant rank. ONNX has no form of it.

    Singular values up to `rcond` times the largest count as 0; by default, those within rounding.
    """
    x = matrices(x, "x")
    return core.cast(PSEUDO_INVERSE(core.widen(x), rcond=rcond), x.dtype)


def least_squares(a: Tensor, b: Tensor, rcond: float | None = None) -> Tensor:
    """The x of least norm among those that minimize |a @ x - b|."""
    a, b = system(a, b)
    return core.cast(pinv(core.widen(a), rcond) @ core.widen(b), b.dtype)


def log_determinant(x: Tensor) -> tuple[Tensor, Tensor]:
    """The determinant's sign, and the logarithm of its modulus. A singular matrix gives 0, -inf."""
    x = square_matrices(x, "x")
    sign, logarithm = LOG_DETERMINANT(core.widen(x))
    return core.cast(sign, x.dtype), core.cast(logarithm, dtypes.real_of(x.dtype))


def qr(x: Tensor, complete: bool = False) -> tuple[Tensor, Tensor]:
    """Orthonormal columns q and an upper triangle r with x = q @ r.

    The derivative needs independent leading columns. The further columns of a `complete` q are
    taken not to rotate among themselves.
    """
    x = matrices(x, "x")
    q, r = QR(core.widen(x), complete=complete)
    return core.cast(q, x.dtype), core.cast(r, x.dtype)


def eigh(x: Tensor, lower: bool = True) -> tuple[Tensor, Tensor]:
    """Ascending eigenvalues, and eigenvectors as columns, of a Hermitian matrix's one triangle.

    The largest element of a complex vector is positive. Vectors of equal eigenvalues have no
    derivative and give infinities or NaN: leave them unused. ONNX has no eigenvalues.
    """
    x = square_matrices(x, "x")
    strict = core.where(offsets(x) < 0 if lower else offsets(x) > 0, x, 0)
    whole = core.where(offsets(x) == 0, core.real(x), strict + adjoint(strict))
    values, vectors = EIGH(core.widen(whole))
    return core.cast(values, dtypes.real_of(x.dtype)), core.cast(vectors, x.dtype)


def eig(x: Tensor) -> tuple[Tensor, Tensor]:
    """Complex eigenvalues in LAPACK's order, and unit eigenvectors as `eigh` gives them."""
    values, vectors = EIG(core.widen(square_matrices(x, "x")))
    return values, vectors


def matrix_power(x: Tensor, n: int) -> Tensor:
    """The n-th power by repeated squaring; for a negative n, that of the inverse."""
    x = checked(x, "x", min_rank=2, kinds="iufc" if n >= 0 else "fc")
    if dims.differ(x.shape[-2], x.shape[-1]):
        raise ArgumentError(f"x must hold square matrices, got the shape {x.shape}")
    if n == 0:
        return identity_like(x)
    base = core.widen(x) if n > 0 else solve(core.widen(x), identity_like(x))
    result = base
    for bit in format(abs(n), "b")[1:]:
        result = result @ result @ base if bit == "1" else result @ result
    return core.cast(result, x.dtype)


def _with_direction(x: Tensor, direction: Tensor) -> Tensor:
    """[[x, direction], [0, x]]. A function of it has the function's derivative at its top right."""
    x, direction = core.promote(x, direction)
    top, bottom = core.concat([x, direction], -1), core.concat([core.zeros_like(x), x], -1)
    return core.concat([top, bottom], -2)


def precise(x: Tensor) -> Tensor:
    return core.cast(x, dtypes.COMPLEX128 if core.is_complex(x) else dtypes.FLOAT64)


def _one_norm(x: Tensor) -> Tensor:
    return core.reduce_max(core.reduce_sum(core.absolute(x), -2, True), -1, True)


def _growth(x: Tensor) -> Tensor:
    """How fast the powers of x grow. Its norm may be far more, and squaring loses digits."""
    norm = _one_norm(x)
    square = (x / norm) @ (x / norm)
    fourth = square @ square
    return norm * core.maximum(_one_norm(fourth) ** (1 / 4), _one_norm(fourth @ square) ** (1 / 6))


def _exp_by_squaring(x: Tensor, gauge: Tensor) -> Tensor:
    """exp(x / 2**s) squared s times, with an s that makes the powers of `gauge` small."""
    excess = core.log(_growth(core.stop_gradient(gauge)) / _PADE_NORM) / math.log(2)
    squarings = core.where((excess > 0) & (excess < math.inf), core.ceil(excess), 0)
    small = x * core.power(0.5, squarings)
    square = small @ small
    even, odd = _PADE[0] * identity_like(x), _PADE[1] * identity_like(x)
    power = square
    for k in range(2, _PADE_DEGREE, 2):
        power = square if k == 2 else power @ square
        even, odd = even + _PADE[k] * power, odd + _PADE[k + 1] * power
    odd = small @ odd

    def squared(carry: list[Tensor]) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        result, left = carry
        pending = core.where(left > 0, result, 0)  # a finished matrix must not overflow
        result = core.where(left > 0, pending @ pending, result)
        return core.reduce_any(left > 1), [result, left - 1], []

    start = [solve(even - odd, even + odd), core.cast(squarings, dtypes.INT64)]
    return core.while_loop(squared, core.reduce_any(squarings > 0), start)[0][0]


def matrix_exp(x: Tensor) -> Tensor:
    x = square_matrices(x, "x")
    return core.cast(_exp_by_squaring(precise(x), precise(x)), x.dtype)


def matrix_exp_derivative(x: Tensor, direction: Tensor) -> Tensor:
    """The derivative of `matrix_exp` at x in a direction."""
    size = square_matrices(x, "x").shape[-1]
    blocks = _exp_by_squaring(_with_direction(precise(x), direction), precise(x))
    return core.cast(blocks[..., :size, size:], x.dtype)
