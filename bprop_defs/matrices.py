"""Rules of solvers, spectra, functions of matrices and packed diagonals."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P
from irc.core.primitives.factorizations import (
    EIG,
    EIGH,
    LOG_DETERMINANT,
    PSEUDO_INVERSE,
    QR,
    TRIDIAGONAL_SOLVE,
)

from .helpers import total_for
from .linalg import adjoint, transposed


def offsets(x):
    return F.iota(x.shape[-2:], 1) - F.iota(x.shape[-2:], 0)


def triangle(x, lower, strict=False):
    return P.Tril(-1 if strict else 0)(x) if lower else P.Triu(1 if strict else 0)(x)


@bprop_getters.register(P.MatrixTriangularSolve)
def get_bprop_matrix_triangular_solve(self):
    def bprop(matrix, rhs, out, dout):
        d_rhs = P.MatrixTriangularSolve(self.lower, not self.adjoint)(matrix, F.widen(dout))
        d_matrix = -out @ adjoint(d_rhs) if self.adjoint else -d_rhs @ adjoint(out)
        return F.unbroadcast(triangle(d_matrix, self.lower), matrix), F.unbroadcast(d_rhs, rhs)

    return bprop


@bprop_getters.register(P.SolveTriangular)
def get_bprop_solve_triangular(self):
    def bprop(a, b, out, dout):
        is_vector = b.ndim == a.ndim - 1
        x, dx = (out[..., None], dout[..., None]) if is_vector else (out, dout)
        back = P.SolveTriangular(self.lower, self.unit_diagonal, "C" if self.trans == "N" else "N")
        db = back(F.conj(a) if self.trans == "T" else a, F.widen(dx))
        da = -db @ adjoint(x)
        if self.trans != "N":
            da = transposed(da) if self.trans == "T" else adjoint(da)
        da = triangle(da, self.lower, self.unit_diagonal)
        return F.unbroadcast(da, a), F.unbroadcast(db[..., 0] if is_vector else db, b)

    return bprop


def for_factor(d_product, factor, upper):
    """The gradient of a factor, from that of L Lᴴ or of Uᴴ U."""
    symmetric = d_product + adjoint(d_product)
    return factor @ symmetric if upper else symmetric @ factor


@bprop_getters.register(P.CholeskySolve)
def get_bprop_cholesky_solve(self):
    def bprop(b, factor, out, dout):
        db, lower = P.CholeskySolve(self.upper)(F.widen(dout), factor), not self.upper
        d_factor = for_factor(-db @ adjoint(out), triangle(factor, lower), self.upper)
        return F.unbroadcast(db, b), F.unbroadcast(triangle(d_factor, lower), factor)

    return bprop


@bprop_getters.register(P.CholeskyInverse)
def get_bprop_cholesky_inverse(self):
    def bprop(factor, out, dout):
        d_product = -(F.widen(out) @ dout @ out)
        return (F.cast(for_factor(d_product, factor, self.upper), factor.dtype),)

    return bprop


def through_pseudo_inverse(x, inverse, dout):
    """Golub and Pereyra's derivative, which holds while the rank stays the same."""
    back, d_back = adjoint(inverse), adjoint(dout)
    beyond_columns = d_back - x @ (inverse @ d_back)
    beyond_rows = d_back - d_back @ inverse @ x
    within = back @ (dout @ back)
    return beyond_columns @ (inverse @ back) + back @ (inverse @ beyond_rows) - within


@bprops.register(PSEUDO_INVERSE)
def bprop_pseudo_inverse(x, out, dout):
    return (through_pseudo_inverse(x, out, dout),)


def through_normal_equations(a, b, l2, x, dx):
    """The gradients of regularized least squares for the matrix, the right-hand side and l2."""
    is_wide = a.shape[-2] < a.shape[-1]
    gram = a @ adjoint(a) if is_wide else adjoint(a) @ a
    gram = gram + F.where(offsets(gram) == 0, F.reshape(l2, ()), 0)
    if is_wide:
        y, z = P.MatrixSolve()(gram, b), P.MatrixSolve()(gram, a @ dx)
        return y @ adjoint(dx - adjoint(a) @ z) - z @ adjoint(x), z, -F.sum(F.conj(z) * y)
    z = P.MatrixSolve()(gram, dx)
    return (b - a @ x) @ adjoint(z) - a @ z @ adjoint(x), a @ z, -F.sum(F.conj(z) * x)


@bprop_getters.register(P.MatrixSolveLs)
def get_bprop_matrix_solve_ls(self):
    def bprop(matrix, rhs, l2, out, dout):
        if self.fast:
            precise = "complex128" if F.is_complex(out) else "float64"
            a = F.broadcast_to(F.cast(matrix, precise), out.shape[:-2] + matrix.shape[-2:])
            b = F.broadcast_to(rhs, out.shape[:-2] + rhs.shape[-2:])
            da, db, d_l2 = through_normal_equations(a, b, l2, out, dout)
            d_l2 = F.unbroadcast(F.reshape(d_l2, F.shape(l2)), l2)
        else:
            a = F.widen(F.cast(matrix, out.dtype))
            inverse = PSEUDO_INVERSE(a, rcond=None)
            da = through_pseudo_inverse(a, inverse, F.widen(dout) @ adjoint(rhs))
            db, d_l2 = adjoint(inverse) @ dout, F.zeros_like(l2)
        return F.unbroadcast(da, matrix), F.unbroadcast(db, rhs), d_l2

    return bprop


def padded(x, axis, before, after):
    return F.pad(x, F.replace_at([(0, 0)] * x.ndim, x.ndim + axis, (before, after)))


def adjoint_diagonals(above, main, below):
    """The three diagonals of a tridiagonal matrix's conjugate transpose."""
    moved = padded(below[..., 1:], -1, 0, 1), main, padded(above[..., :-1], -1, 1, 0)
    return [F.conj(diagonal) for diagonal in moved]


def diagonals_of_product(left, right):
    """The three middle diagonals of left @ rightᴴ, each of the shape (..., 1, n)."""
    left, right = transposed(F.widen(left)), adjoint(right)
    above = padded(left[..., :-1] * right[..., 1:], -1, 0, 1)
    below = padded(left[..., 1:] * right[..., :-1], -1, 1, 0)
    return [F.sum(terms, -2, True) for terms in (above, left * right, below)]


@bprops.register(TRIDIAGONAL_SOLVE)
@bprops.register(P.TridiagonalSolve)
def bprop_tridiagonal_solve(diagonals, rhs, out, dout):
    backwards = F.concat(adjoint_diagonals(*F.split(diagonals, (1, 1, 1), -2)), -2)
    d_rhs = P.TridiagonalSolve()(backwards, F.widen(dout))
    d_diagonals = -F.concat(diagonals_of_product(d_rhs, out), -2)
    return F.unbroadcast(d_diagonals, diagonals), F.unbroadcast(d_rhs, rhs)


@bprops.register(P.TridiagonalMatMul)
def bprop_tridiagonal_matmul(above, main, below, rhs, out, dout):
    found = diagonals_of_product(dout, rhs)
    d_rhs = P.TridiagonalMatMul()(*adjoint_diagonals(above, main, below), dout)
    pairs = zip([*found, d_rhs], (above, main, below, rhs), strict=True)
    return tuple(F.unbroadcast(gradient, x) for gradient, x in pairs)


@bprop_getters.register(P.LuUnpack)
def get_bprop_lu_unpack(self):
    def bprop(packed, pivots, out, dout):
        if not self.unpack_data:
            return F.zeros_like(packed), F.zeros_like(pivots)
        from_lower, from_upper = P.LuUnpackGrad()(dout[1], dout[2], packed)
        return from_lower + from_upper, F.zeros_like(pivots)

    return bprop


def in_eigenbasis(values, vectors, d_values, d_vectors):
    """The gradient of V⁻¹ A V for a fixed V. Equal eigenvalues give infinities or NaN.

    A vector keeps its length, and a complex one keeps its largest element real.
    """
    along = F.sum(F.conj(vectors) * d_vectors, -2, True)
    d_vectors = d_vectors - vectors * F.real(along)
    if F.is_complex(vectors):
        position = F.argmax(F.real(vectors), -2, True)
        turn = F.imag(along) / F.real(F.take_along(vectors, position, -2))
        is_largest = F.iota((vectors.shape[-2], 1), 0) == position
        d_vectors = d_vectors - F.make_complex(0, turn) * is_largest
    diagonal = offsets(vectors) == 0
    gaps = F.where(diagonal, 1, F.conj(values[..., None, :] - values[..., None]))
    # Products, unlike selections, let the absent cotangent of unused vectors vanish.
    return adjoint(vectors) @ d_vectors * ~diagonal / gaps + d_values[..., None] * diagonal


def through_eigh(values, vectors, d_values, d_vectors):
    whole = vectors @ in_eigenbasis(values, vectors, d_values, d_vectors) @ adjoint(vectors)
    return (whole + adjoint(whole)) * 0.5


@bprops.register(EIGH)
def bprop_hermitian_eigenvalues(x, out, dout):
    return (through_eigh(out[0], out[1], dout[0], dout[1]),)


@bprop_getters.register(P.Eigh)
def get_bprop_eigh(self):
    def bprop(x, out, dout):
        if self.compute_eigenvectors:
            whole = through_eigh(F.widen(out[0]), F.widen(out[1]), dout[0], dout[1])
        else:
            vectors = P.Eigh(True, self.lower)(F.widen(x))[1]
            whole = (vectors * dout[..., None, :]) @ adjoint(vectors)
        dx = triangle(whole, self.lower) + triangle(whole, self.lower, strict=True)
        return (F.cast(dx, x.dtype),)

    return bprop


def out_of_eigenbasis(inner, vectors, x):
    return F.cast(P.MatrixSolve(adjoint=True)(vectors, inner @ adjoint(vectors)), x.dtype)


@bprops.register(EIG)
def bprop_eigenvalues(x, out, dout):
    return (out_of_eigenbasis(in_eigenbasis(out[0], out[1], dout[0], dout[1]), out[1], x),)


@bprop_getters.register(P.Eig)
def get_bprop_eig(self):
    def bprop(x, out, dout):
        if self.compute_v:
            return bprop_eigenvalues(x, out, dout)
        inner = dout[0][..., None] * (offsets(x) == 0)
        return (out_of_eigenbasis(inner, P.Eig(True)(x)[1], x),)

    return bprop


@bprops.register(QR)
@bprops.register(P.Qr)
def bprop_qr(x, out, dout):
    """The leading square block of r is triangular, and the rest of r is qᴴ x."""
    count = min(x.shape[-2:])
    q, spare = F.widen(out[0][..., :count]), out[0][..., count:]
    r, dr = F.widen(out[1][..., :count, :count]), dout[1][..., :count, :count]
    d_rest = dout[1][..., :count, count:]
    dq = dout[0][..., :count] + F.widen(x[..., count:]) @ adjoint(d_rest)
    dq = dq - spare @ (adjoint(dout[0][..., count:]) @ q)
    inner = dr @ adjoint(r) - adjoint(q) @ dq
    above = triangle(inner, False, strict=True)
    symmetric = F.where(offsets(inner) == 0, F.real(inner), above + adjoint(above))
    d_leading = adjoint(P.MatrixTriangularSolve(lower=False)(r, adjoint(dq + q @ symmetric)))
    return (F.cast(F.concat([d_leading, q @ d_rest], -1), x.dtype),)


@bprops.register(LOG_DETERMINANT)
@bprops.register(P.LogMatrixDeterminant)
def bprop_log_determinant(x, out, dout):
    """A complex sign moves along the unit circle, and a real one not at all."""
    turned = dout[0] * F.conj(out[0])
    factor = F.real(dout[1]) + (turned - F.conj(turned)) * 0.5
    return (F.cast(factor[..., None, None] * P.MatrixInverse(True)(F.widen(x)), x.dtype),)


@bprop_getters.register(P.MatrixPower)
def get_bprop_matrix_power(self):
    def bprop(x, out, dout):
        """A function of [[a, d], [0, a]] has its derivative at a, along d, at the top right."""
        size, a = x.shape[-1], adjoint(F.widen(x))
        blocks = F.concat([F.concat([a, dout], -1), padded(a, -1, size, 0)], -2)
        return (F.cast(P.MatrixPower(self.n)(blocks)[..., :size, size:], x.dtype),)

    return bprop


@bprops.register(P.MatrixExp)
def bprop_matrix_exp(x, out, dout):
    return (P.MatrixExpGrad()(x, dout),)


@bprops.register(P.Ger)
def bprop_ger(x, y, out, dout):
    return F.unbroadcast(dout @ F.conj(y), x), F.unbroadcast(F.conj(x) @ dout, y)


@bprop_getters.register(P.Cross)
def get_bprop_cross(self):
    def bprop(x, y, out, dout):
        cross = P.Cross(self.dim)
        return F.unbroadcast(cross(F.conj(y), dout), x), F.unbroadcast(cross(dout, F.conj(x)), y)

    return bprop


@bprop_getters.register(P.MatrixDiagPartV3)
def get_bprop_matrix_diag_part_v3(self):
    def bprop(x, k, padding_value, out, dout):
        dx = P.MatrixSetDiagV3(self.align)(F.zeros_like(x), dout, k)
        is_padding = P.MatrixDiagPartV3(self.align)(F.zeros(x.shape[-2:], "bool"), k, True)
        return dx, F.zeros_like(k), total_for(padding_value, F.where(is_padding, dout, 0))

    return bprop


def apart(dout, k, align):
    """A cotangent without its diagonals k, and those."""
    packed = P.MatrixDiagPartV3(align)(dout, k, 0)
    return P.MatrixSetDiagV3(align)(dout, F.zeros_like(packed), k), packed


@bprop_getters.register(P.MatrixSetDiagV3)
def get_bprop_matrix_set_diag_v3(self):
    def bprop(x, diagonal, k, out, dout):
        rest, packed = apart(dout, k, self.align)
        return rest, F.unbroadcast(packed, diagonal), F.zeros_like(k)

    return bprop


@bprop_getters.register(P.MatrixDiagV3)
def get_bprop_matrix_diag_v3(self):
    def bprop(x, k, rows, columns, padding_value, out, dout):
        rest, packed = apart(dout, k, self.align)
        return packed, *F.zeros_like((k, rows, columns)), total_for(padding_value, rest)

    return bprop


@bprops.register(P.MatrixDiag)
def bprop_matrix_diag(x, assist, out, dout):
    return P.MatrixDiagPart()(dout, assist), F.zeros_like(assist)


@bprops.register(P.MatrixDiagPart)
def bprop_matrix_diag_part(x, assist, out, dout):
    return P.MatrixSetDiag()(F.zeros_like(x), dout, assist), F.zeros_like(assist)


@bprops.register(P.MatrixSetDiag)
def bprop_matrix_set_diag(x, diagonal, assist, out, dout):
    rest, packed = apart(dout, 0, "RIGHT_LEFT")
    return rest, F.unbroadcast(packed, diagonal), F.zeros_like(assist)


@bprop_getters.register(P.Diagonal)
def get_bprop_diagonal(self):
    def bprop(x, out, dout):
        axes = (self.dim1, self.dim2)
        rows, columns = x.shape[self.dim1], x.shape[self.dim2]
        along = F.arange(dout.shape[-1])
        positions = (along + max(-self.offset, 0)) * columns + along + max(self.offset, 0)
        flat = F.index_add(positions, dout, rows * columns, -1)
        return (F.moveaxis(F.reshape(flat, (*dout.shape[:-1], rows, columns)), (-2, -1), axes),)

    return bprop


@bprops.register(P.MatrixBandPart)
def bprop_matrix_band_part(x, lower, upper, out, dout):
    return P.MatrixBandPart()(dout, lower, upper), F.zeros_like(lower), F.zeros_like(upper)
