"""Rules of matrix products, solving, factorizations, Fourier transforms and distances."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P
from irc.core.primitives.fourier import DFT
from irc.core.primitives.linalg import CHOLESKY, COFACTORS, DETERMINANT, SOLVE, SVD

from .helpers import is_half, product, unrounded

INFINITY = float("inf")


def transposed(x):
    return F.swapaxes(x, -1, -2)


def adjoint(x):
    return F.conj(transposed(x))


def as_rows(x):
    return F.reshape(x, (product(x.shape[:-1]), x.shape[-1]))


@bprop_getters.register(P.MatMul)
@bprop_getters.register(P.BatchMatMul)
def get_bprop_matmul(self):
    def bprop(a, b, out, dout):
        left = transposed(a) if self.transpose_a else a
        right = transposed(b) if self.transpose_b else b
        da = F.conj(right) @ transposed(dout) if self.transpose_a else dout @ adjoint(right)
        if b.ndim == 2:  # one product of all the rows, in place of a sum of many products
            left, dout = as_rows(left), as_rows(dout)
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


def svd_gradient(x, out, dout):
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
    return dx


@bprops.register(SVD)
def bprop_core_svd(x, out, dout):
    return (svd_gradient(x, out, dout),)


@bprop_getters.register(P.Svd)
def get_bprop_svd(self):
    def bprop(x, out, dout):
        if not self.compute_uv:
            _, u, v = P.Svd()(F.widen(x))
            return (F.cast((u * F.expand_dims(dout[0], -2)) @ transposed(v), x.dtype),)
        factors = unrounded(out, P.Svd(self.full_matrices), x)
        return (F.cast(svd_gradient(x, factors, [F.widen(part) for part in dout]), x.dtype),)

    return bprop


@bprops.register(DFT)
def bprop_dft(pairs, out, dout):
    """The inverse transform, unscaled: conjugate before and after."""
    conjugation = F.cast([[1, 0], [0, -1]], dout.dtype)
    return (DFT(dout @ conjugation) @ conjugation,)


@bprop_getters.register(P.FFTWithSize)
def get_bprop_fft(self):
    """The adjoint runs the other way, and divides by the same number."""
    norm = {"backward": "forward", "forward": "backward", "ortho": "ortho"}[self.norm]
    adjoint_transform = P.FFTWithSize(self.signal_ndim, not self.inverse, False, norm)

    def bprop(x, out, dout):
        if not (self.real and self.onesided):
            return (F.unbroadcast(adjoint_transform(dout), x),)
        if not self.inverse:
            whole = F.embed(dout, x.shape, (0,) * x.ndim)
            return (F.unbroadcast(adjoint_transform(whole), x),)
        # Each frequency but the two ends stood for its mirror image too.
        k = F.arange(x.shape[-1])
        copies = F.cast(F.where((k == 0) | (2 * k == dout.shape[-1]), 1, 2), dout.dtype)
        half = P.FFTWithSize(self.signal_ndim, False, True, norm)(dout)
        return (F.unbroadcast(half * copies, x),)

    return bprop


def norm_slopes(offsets, norms, p):
    """The derivative of the p-norms over the last axis, which `norms` keeps. It is 0 at 0."""
    if p == 1:
        return F.sign(offsets)
    if p == INFINITY:
        largest = F.cast(F.abs(offsets) == norms, offsets.dtype)
        return F.sign(offsets) * largest / F.reduce_sum(largest, -1, True)
    ratios = F.where(norms == 0, 0, offsets) / F.where(norms == 0, 1, norms)
    if p == 2:
        return ratios
    return F.sign(ratios) * F.where(ratios == 0, 1, F.abs(ratios)) ** (p - 1)


@bprop_getters.register(P.Cdist)
def get_bprop_cdist(self):
    def bprop(x, y, out, dout):
        if self.p == 0:
            return F.zeros_like(x), F.zeros_like(y)
        offsets = F.expand_dims(F.widen(x), -2) - F.expand_dims(F.widen(y), -3)
        wide = P.Cdist(self.p)(F.widen(x), F.widen(y)) if is_half(out) else out
        distances = F.expand_dims(wide, -1)
        pulls = F.expand_dims(dout, -1) * norm_slopes(offsets, distances, self.p)
        return F.unbroadcast(F.reduce_sum(pulls, -2), x), F.unbroadcast(-F.reduce_sum(pulls, -3), y)

    return bprop


@bprop_getters.register(P.Pdist)
def get_bprop_pdist(self):
    return lambda x, out, dout: (P.PdistGrad(self.p)(dout, x, out),)


@bprop_getters.register(P.IOU)
def get_bprop_iou(self):
    return lambda anchors, truths, out, dout: P.IOUGrad(self.mode)(dout, anchors, truths)
