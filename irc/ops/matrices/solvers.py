"""Triangular, Cholesky, least-squares and tridiagonal systems, on the last two axes.

A singular matrix is an error in the interpreter, and gives infinities or NaN in ONNX.
"""

from irc import core, dims
from irc.core import Tensor
from irc.core.primitives.factorizations import TRIDIAGONAL_SOLVE
from irc.nn import linear_algebra as la
from irc.nn.checks import checked, guarded, shaped, single
from irc.ops.attributes import one_of
from irc.ops.base import operator


@operator("MatrixTriangularSolve")
def matrix_triangular_solve(
    matrix: Tensor, rhs: Tensor, *, lower: bool = True, adjoint: bool = False
) -> Tensor:
    """The x of matrix @ x = rhs, from one triangle; with `adjoint`, of its conjugate transpose."""
    matrix = la.matrices(matrix, "matrix")
    return la.triangular_solve(la.adjoint(matrix) if adjoint else matrix, rhs, lower != adjoint)


@operator("SolveTriangular", trans=one_of("N", "T", "C"))
def solve_triangular(
    a: Tensor, b: Tensor, *, lower: bool = False, unit_diagonal: bool = False, trans: str = "N"
) -> Tensor:
    """The x of a @ x = b, from one triangle. A b with one axis less than a holds vectors.

    `trans` "T" transposes a, and "C" conjugates it too.
    """
    a, b = la.matrices(a, "a"), checked(b, "b", min_rank=1)
    is_vector = b.ndim == a.ndim - 1
    if trans != "N":
        a, lower = (a.mT if trans == "T" else la.adjoint(a)), not lower
    x = la.triangular_solve(a, b[..., None] if is_vector else b, lower, unit_diagonal)
    return x[..., 0] if is_vector else x


@operator("CholeskySolve")
def cholesky_solve(b: Tensor, factor: Tensor, *, upper: bool = False) -> Tensor:
    """The x of L Lᴴ x = b, or of Uᴴ U x = b. It reads one triangle of the factor."""
    return la.cholesky_solve(factor, b, not upper)


@operator("CholeskyInverse")
def cholesky_inverse(factor: Tensor, *, upper: bool = False) -> Tensor:
    """The inverse of L Lᴴ, or of Uᴴ U. It reads the whole factor."""
    factor = la.square_matrices(factor, "the factor")
    inverse = la.solve(core.widen(factor), la.identity_like(factor))
    product = inverse @ la.adjoint(inverse) if upper else la.adjoint(inverse) @ inverse
    return core.cast(product, factor.dtype)


@operator("MatrixSolveLs")
def matrix_solve_ls(matrix: Tensor, rhs: Tensor, l2: Tensor, *, fast: bool = True) -> Tensor:
    """The x of least norm that minimizes |matrix @ x - rhs|² + l2 |x|².

    `fast` solves the normal equations, in double precision, and needs full rank or l2 > 0. Without
    it the rank may be any, l2 is ignored, and there is no ONNX form.
    """
    matrix, rhs = la.system(matrix, rhs)
    l2 = checked(single(l2, "l2"), "l2", kinds="iuf")
    if not fast:
        return la.least_squares(matrix, rhs)
    a = la.precise(matrix)
    is_wide = a.shape[-2] < a.shape[-1]
    gram = a @ la.adjoint(a) if is_wide else la.adjoint(a) @ a
    gram = gram + l2 * la.identity_like(gram)
    x = la.adjoint(a) @ la.solve(gram, rhs) if is_wide else la.solve(gram, la.adjoint(a) @ rhs)
    return core.cast(x, rhs.dtype)


@operator("TridiagonalSolve")
def tridiagonal_solve(diagonals: Tensor, rhs: Tensor, *, partial_pivoting: bool = True) -> Tensor:
    """Solve in linear time, always with pivoting. `diagonals` is (..., 3, n): above, main, below.

    They are indexed by row, so the last element above and the first below are ignored.
    """
    diagonals, rhs = core.promote(la.matrices(diagonals, "diagonals"), la.matrices(rhs, "rhs"))
    shaped(diagonals, (*rhs.shape[:-2], 3, rhs.shape[-2]), "diagonals")
    return core.cast(TRIDIAGONAL_SOLVE(core.widen(diagonals), core.widen(rhs)), rhs.dtype)


@operator("TridiagonalMatMul")
def tridiagonal_matmul(above: Tensor, main: Tensor, below: Tensor, rhs: Tensor) -> Tensor:
    """A tridiagonal matrix times rhs. Each diagonal is (..., 1, n), indexed by row."""
    above, main, below, rhs = core.promote(above, main, below, checked(rhs, "rhs", min_rank=2))
    shape, x = (*rhs.shape[:-2], 1, rhs.shape[-2]), core.widen(rhs)
    unpadded = [(0, 0)] * (x.ndim - 2)
    from_next = shaped(above, shape, "above").mT[..., :-1, :] * x[..., 1:, :]
    from_previous = shaped(below, shape, "below").mT[..., 1:, :] * x[..., :-1, :]
    total = shaped(main, shape, "main").mT * x + core.pad(from_next, [*unpadded, (0, 1), (0, 0)])
    return core.cast(total + core.pad(from_previous, [*unpadded, (1, 0), (0, 0)]), rhs.dtype)


def _permutation(pivots: Tensor, size: dims.Size) -> Tensor:
    """The order of the rows after the successive exchanges."""
    rows = core.broadcast_to(core.arange(size), (*pivots.shape[:-1], size))

    def exchange(carry: list[Tensor], step: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        k, other = step[0], core.expand_dims(step[1], -1)
        source = core.where(rows == k, other, core.where(rows == other, k, rows))
        return [core.take_along(carry[0], source, -1)], []

    steps = [core.arange(pivots.shape[-1]), core.moveaxis(pivots, -1, 0)]
    return core.scan(exchange, [rows], steps)[0][0]


@operator("LuUnpack")
def lu_unpack(
    packed: Tensor, pivots: Tensor, *, unpack_data: bool = True, unpack_pivots: bool = True
) -> tuple[Tensor | None, ...]:
    """P, L and U with A = P L U. The pivots are successive row exchanges, counted from 1.

    P is None without `unpack_pivots`, and L and U are None without `unpack_data`.
    """
    packed = checked(packed, "the packed factors", min_rank=2, kinds="iufc")
    rows, count = packed.shape[-2], dims.minimum(packed.shape[-2], packed.shape[-1])
    pivots = core.as_indices(shaped(pivots, (*packed.shape[:-2], count), "pivots"))
    pivots = guarded(
        pivots - 1, (pivots >= 1) & (pivots <= rows), f"pivots must be from 1 to {rows}"
    )
    p = core.one_hot(_permutation(pivots, rows), rows, packed.dtype).mT if unpack_pivots else None
    if not unpack_data:
        return p, None, None
    lower = la.triangle(packed[..., :count], True, unit_diagonal=True)
    return p, lower, la.triangle(packed[..., :count, :], False)


@operator("LuUnpackGrad")
def lu_unpack_grad(
    d_lower: Tensor,
    d_upper: Tensor,
    packed: Tensor,
    *,
    L_grad_flag: bool = True,
    U_grad_flag: bool = True,
) -> tuple[Tensor, Tensor]:
    """The shares of L and of U in the gradient of LuUnpack. A flag that is off gives zeros."""
    packed = checked(packed, "the packed factors", min_rank=2)
    corner = (0,) * packed.ndim
    below, above = (la.offsets(packed) < 0) & L_grad_flag, (la.offsets(packed) >= 0) & U_grad_flag
    from_lower = core.where(below, core.embed(d_lower, packed.shape, corner), 0)
    return from_lower, core.where(above, core.embed(d_upper, packed.shape, corner), 0)
