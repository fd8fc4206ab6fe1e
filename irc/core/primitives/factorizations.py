"""More primitives on stacks of matrices, float32 or wider: QR, spectra and banded systems."""

import numpy as np

from irc import core, dims, dtypes
from irc.core.primitive import Primitive
from irc.core.primitives.elementwise import composed
from irc.core.primitives.linalg import eliminated
from irc.core.tensor import NDArray, Tensor, Type

Step = tuple[list[Tensor], list[Tensor]]


def log_determinant_by_elimination(x: Tensor) -> list[Tensor]:
    factors = eliminated(x)[1]
    sizes = core.absolute(factors)
    signs = factors / core.where(sizes == 0, 1, sizes)
    return [core.reduce_prod(signs, 0), core.reduce_sum(core.log(sizes), 0)]


LOG_DETERMINANT: Primitive = Primitive(
    "CoreLogDeterminant",
    kernel=np.linalg.slogdet,
    infer=lambda x: [Type(x.dtype, x.shape[:-2]), Type(dtypes.real_of(x.dtype), x.shape[:-2])],
    lower=composed(log_determinant_by_elimination),
    batch=lambda x: LOG_DETERMINANT(x),
    multiple=True,
)


def _reflected(x: Tensor, normal: Tensor, factor: Tensor) -> Tensor:
    return x - factor * normal * (core.conj(normal.mT) @ x)


def qr_by_reflections(x: Tensor, *, complete: bool) -> list[Tensor]:
    """Householder's method, with LAPACK's choice of signs."""
    height, count = x.shape[-2], dims.minimum(x.shape[-2], x.shape[-1])
    rows = core.iota((height, 1), 0)

    def clear_column(carry: list[Tensor], position: list[Tensor]) -> Step:
        k = core.expand_dims(position[0], 0)
        column = core.where(rows >= k, core.take(carry[0], k, -1), 0)
        head, below = core.take(column, k, -2), core.where(rows > k, column, 0)
        is_clear = core.reduce_all(below == 0, -2, True) & (core.imag(head) == 0)
        scale = core.reduce_max(core.absolute(column), -2, True)  # keeps the squares in range
        norm = scale * core.sqrt(core.reduce_sum(core.absolute(column / scale) ** 2, -2, True))
        image = core.where(core.real(head) < 0, norm, -norm)
        factor = core.where(is_clear, 0, (image - head) / image)
        normal = core.where(rows == k, 1, core.where(is_clear, 0, below / (head - image)))
        return [_reflected(carry[0], normal, core.conj(factor))], [normal, factor]

    def reflect(carry: list[Tensor], reflection: list[Tensor]) -> Step:
        return [_reflected(carry[0], reflection[0], reflection[1])], []

    cleared, reflections = core.scan(clear_column, [x], [core.arange(count)])
    width = height if complete else count
    identity = core.one_hot(core.arange(height), width, x.dtype)
    start = core.broadcast_to(identity, (*x.shape[:-1], width))
    q = core.scan(reflect, [start], reflections, reverse=True)[0][0]
    r = core.where(rows <= core.arange(x.shape[-1]), cleared[0], 0)
    return [q, core.slice_axis(r, -2, 0, width)]


def _infer_qr(x: Tensor, *, complete: bool) -> list[Type]:
    *batch, rows, columns = x.shape
    inner = rows if complete else dims.minimum(rows, columns)
    return [Type(x.dtype, (*batch, rows, inner)), Type(x.dtype, (*batch, inner, columns))]


QR: Primitive = Primitive(
    "CoreQR",
    kernel=lambda x, *, complete: np.linalg.qr(x, "complete" if complete else "reduced"),
    infer=_infer_qr,
    lower=composed(qr_by_reflections),
    batch=lambda x, *, complete: QR(x, complete=complete),
    multiple=True,
)


def _with_fixed_phase(vectors: NDArray) -> NDArray:
    """Complex columns turned so that the largest element is positive, which the rules assume."""
    if not dtypes.is_complex(vectors.dtype) or not vectors.size:
        return vectors
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(-2, keepdims=True), -2)
    return vectors * (largest.conj() / np.abs(largest))


def _eigh_kernel(x: NDArray) -> list[NDArray]:
    values, vectors = np.linalg.eigh(x)
    return [values, _with_fixed_phase(vectors)]


# The operand is Hermitian.
EIGH: Primitive = Primitive(
    "CoreEigh",
    kernel=_eigh_kernel,
    infer=lambda x: [Type(dtypes.real_of(x.dtype), x.shape[:-1]), x],
    batch=lambda x: EIGH(x),
    multiple=True,
)


def _eig_kernel(x: NDArray) -> list[NDArray]:
    values, vectors = (part.astype(dtypes.complex_of(x.dtype)) for part in np.linalg.eig(x))
    return [values, _with_fixed_phase(vectors)]


EIG: Primitive = Primitive(
    "CoreEig",
    kernel=_eig_kernel,
    infer=lambda x: [Type(dtypes.complex_of(x.dtype), s) for s in (x.shape[:-1], x.shape)],
    batch=lambda x: EIG(x),
    multiple=True,
)

PSEUDO_INVERSE: Primitive = Primitive(
    "CorePseudoInverse",
    kernel=lambda x, *, rcond: np.linalg.pinv(x, rtol=rcond),
    infer=lambda x, *, rcond: Type(x.dtype, (*x.shape[:-2], x.shape[-1], x.shape[-2])),
    batch=lambda x, *, rcond: PSEUDO_INVERSE(x, rcond=rcond),
)


def _tridiagonal_kernel(diagonals: NDArray, rhs: NDArray) -> NDArray:
    from scipy.linalg import solve_banded

    bands = diagonals.copy()  # SciPy indexes the bands by column
    bands[..., 0, 1:], bands[..., 2, :-1] = diagonals[..., 0, :-1], diagonals[..., 2, 1:]
    result = np.empty_like(rhs)
    for at in np.ndindex(rhs.shape[:-2]) if rhs.size else ():
        result[at] = solve_banded((1, 1), bands[at], rhs[at], check_finite=False)
    return result


def _advanced(row: Tensor) -> Tensor:
    """A row's three coefficients from the next column on, and its right-hand sides."""
    return core.concat([row[..., 1:3], core.zeros_like(row[..., :1]), row[..., 3:]], -1)


def tridiagonal_by_elimination(diagonals: Tensor, rhs: Tensor) -> Tensor:
    """Elimination with partial pivoting, which fills one more diagonal, then back substitution."""
    size = rhs.shape[-2]
    beyond = core.arange(size) + core.iota((3, 1), 0) > size
    coefficients = core.where(beyond, 0, core.flip(diagonals, -2)).mT
    rows = core.moveaxis(core.concat([coefficients, rhs], -1), -2, 0)

    def eliminate(carry: list[Tensor], following: list[Tensor]) -> Step:
        swaps = core.absolute(following[0][..., :1]) > core.absolute(carry[0][..., :1])
        pivot = core.where(swaps, following[0], carry[0])
        other = core.where(swaps, carry[0], following[0])
        return [_advanced(other - other[..., :1] / pivot[..., :1] * pivot)], [pivot]

    def substitute(known: list[Tensor], pivots: list[Tensor]) -> Step:
        row = pivots[0]
        found = (row[..., 3:] - row[..., 1:2] * known[0] - row[..., 2:3] * known[1]) / row[..., :1]
        return [found, known[0]], [found]

    later = core.concat([rows[1:], core.zeros_like(rows[:1])])
    pivots = core.scan(eliminate, [_advanced(rows[0])], [later])[1]
    nothing = core.zeros_like(rhs[..., 0, :])
    return core.moveaxis(
        core.scan(substitute, [nothing, nothing], pivots, reverse=True)[1][0], 0, -2
    )


# The operands are (..., 3, n) diagonals as (above, main, below), indexed by row, and (..., n, k).
TRIDIAGONAL_SOLVE: Primitive = Primitive(
    "CoreTridiagonalSolve",
    kernel=_tridiagonal_kernel,
    infer=lambda diagonals, rhs: rhs,
    lower=composed(tridiagonal_by_elimination),
    batch=lambda diagonals, rhs: TRIDIAGONAL_SOLVE(diagonals, rhs),
    linear=(1,),
)
