"""Rules of matrix products, solving, factorizations, Fourier transforms and distances."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P
from irc.core.primitives.fourier import DFT
from irc.core.primitives.linalg import CHOLESKY, COFACTORS, DETERMINANT, SOLVE, SVD


def transposed(x):
    return F.swapaxes(x, -1, -2)


def adjoint(x):
    return F.conj(transposed(x))


@bprop_getters.register(P.MatMul)
def get_bprop_matmul(self):
    def bprop(a, b, out, dout):
        left = transposed(a) if self.transpose_a else a
        right = transposed(b) if self.transpose_b else b
        da = F.conj(right) @ transposed(dout) if self.transpose_a else dout @ adjoint(right)
        db = transposed(dout) @ F.conj(left) if self.transpose_b else adjoint(left) @ dout
        return F.unbroadcast(da, a), F.unbroadcast(db, b)

    return bprop


@bprop_getters.register(P.Einsum)
def get_bprop_einsum(self):
    return lambda operands, out, dout: (P.EinsumGrad(self.equation)(operands, dout),)


@bprops.register(SOLVE)
def bprop_solve(a, b, out, dout):
    db = P.MatrixSolve(adjoint=True)(a, dout)
    return -db @ adjoint(out), db


@bprop_getters.register(P.MatrixSolve)
def get_bprop_matrix_solve(self):
    def bprop(matrix, rhs, out, dout):
        d_rhs = P.MatrixSolve(not self.adjoint)(matrix, F.widen(dout))
        d_matrix = -out @ adjoint(d_rhs) if self.adjoint else -d_rhs @ adjoint(out)
        return F.unbroadcast(d_matrix, matrix), F.unbroadcast(d_rhs, rhs)

    return bprop


@bprop_getters.register(P.MatrixInverse)
def get_bprop_matrix_inverse(self):
    def bprop(x, out, dout):
        inverse = adjoint(F.widen(out))
        dx = F.cast(-(inverse @ dout @ inverse), x.dtype)
        return (adjoint(dx) if self.adjoint else dx,)

    return bprop


@bprops.register(DETERMINANT)
@bprops.register(P.MatrixDeterminant)
def bprop_determinant(x, out, dout):
    """The cofactors, which a singular matrix has too, where det * inverse would fail."""
    return (F.cast(F.expand_dims(dout, (-2, -1)) * F.conj(COFACTORS(F.widen(x))), x.dtype),)


@bprops.register(COFACTORS)
def bprop_cofactors(x, out, dout):
    """Each cofactor is the signed determinant of a minor."""
    size = x.shape[-1]
    if size < 2:
        return (F.zeros_like(x),)
    removed, kept = F.iota((size, size - 1), 0), F.iota((size, size - 1), 1)
    others = kept + (kept >= removed)
    minors = F.swapaxes(F.take(F.take(x, others, -1), others, -3), -3, -2)
    signed = F.where((removed + F.arange(size)) % 2 == 0, dout, -dout)
    d_minors = F.expand_dims(signed, (-2, -1)) * F.conj(COFACTORS(minors))
    d_rows = F.index_add(others, F.swapaxes(d_minors, -3, -2), size, -3)
    return (F.index_add(others, d_rows, size, -1),)


@bprops.register(CHOLESKY)
def bprop_lower_factor(x, out, dout):
    return (P.CholeskyGrad()(out, dout),)


@bprop_getters.register(P.Cholesky)
def get_bprop_cholesky(self):
    def bprop(x, out, dout):
        if self.upper:
            return (P.CholeskyGrad()(transposed(out), transposed(dout)),)
        return (P.CholeskyGrad()(out, dout),)

    return bprop


def leaving_the_span(vectors, cotangent, count):
    """The part of the cotangent that moves the first `count` vectors out of their own span."""
    own, d_own = vectors[..., :count], cotangent[..., :count]
    extra = vectors[..., count:] @ (transposed(cotangent[..., count:]) @ own)
    return d_own - own @ (transposed(own) @ d_own) - extra


@bprops.register(SVD)
def bprop_svd(x, out, dout):
    """0 / 0 at equal singular values stays NaN: for u diag(s - 1) v.T its limit is not 0."""
    s, count = out[0], out[0].shape[-1]
    u, v = out[1][..., :count], out[2][..., :count]
    turn_u = transposed(u) @ dout[1][..., :count]
    turn_v = transposed(v) @ dout[2][..., :count]
    turn_u, turn_v = turn_u - transposed(turn_u), turn_v - transposed(turn_v)
    diagonal = P.Eye()(count, count, "bool")
    across, down = F.expand_dims(s, -2), F.expand_dims(s, -1)
    together = (turn_u + turn_v) / F.where(diagonal, 1, 2 * (across - down))
    opposed = (turn_u - turn_v) / F.where(diagonal, 1, 2 * (across + down))
    dx = (u * F.expand_dims(dout[0], -2) + u @ (together + opposed)) @ transposed(v)
    if x.shape[-2] > x.shape[-1]:
        dx = dx + (leaving_the_span(out[1], dout[1], count) / across) @ transposed(v)
    elif x.shape[-2] < x.shape[-1]:
        dx = dx + u @ transposed(leaving_the_span(out[2], dout[2], count) / across)
    return (dx,)


@bprops.register(DFT)
def bprop_dft(pairs, out, dout):
    """The inverse transform, unscaled: conjugate before and after."""
    signs = F.cast([1, -1], dout.dtype)
    return (DFT(dout * signs) * signs,)


@bprop_getters.register(P.BatchMatMul)
@bprop_getters.register(P.Svd)
@bprop_getters.register(P.FFTWithSize)
@bprop_getters.register(P.Cdist)
@bprop_getters.register(P.Pdist)
@bprop_getters.register(P.IOU)
def get_bprop_composition(self):
    def bprop(*args):
        return F.operator_vjp(self, args[:-2], args[-1])

    return bprop
