"""`numpy.linalg`."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from irc import core, dims, dtypes
from irc.core import Array, Tensor
from irc.errors import ArgumentError
from irc.nn import linear_algebra, norms
from irc.nn.checks import checked
from irc.numpy import indexing, products
from irc.numpy.arguments import Axes, flat, refuse
from irc.numpy.arguments import inexact_or_double as _floats
from irc.numpy.registry import implements, register
from irc.ops.linalg import matrices

Order = float | str | None


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


def _is_lower(triangle: str) -> bool:
    if triangle.upper() not in ("L", "U"):
        refuse("UPLO", triangle, "L", "U")
    return triangle.upper() == "L"


@implements("linalg.solve")
def solve(a: Array, b: Array) -> Tensor:
    if core.rank(b) == 1:
        return solve(a, core.expand_dims(b, 1))[..., 0]
    return matrices.matrix_solve(*linear_algebra.system(_floats(a), _floats(b)))


@implements("linalg.cholesky")
def cholesky(a: Array, *, upper: bool = False) -> Tensor:
    """As in NumPy, only one triangle is read."""
    a = linear_algebra.square_matrices(_floats(a), "a")
    offsets = linear_algebra.offsets(a)
    whole = core.where(offsets >= 0 if upper else offsets <= 0, a, a.mT)
    return matrices.cholesky(whole, upper=upper)


@implements("linalg.qr")
def qr(a: Array, mode: str = "reduced") -> QRResult | Tensor:
    if mode not in ("reduced", "complete", "r"):
        refuse("mode", mode, "reduced", "complete", "r")
    factors = QRResult(*linear_algebra.qr(_floats(a), complete=mode == "complete"))
    return factors.R if mode == "r" else factors


@implements("linalg.eigh")
def eigh(a: Array, UPLO: str = "L") -> EigResult:
    return EigResult(*linear_algebra.eigh(_floats(a), _is_lower(UPLO)))


@implements("linalg.svdvals")
def svdvals(x: Array) -> Tensor:
    return matrices.svd(_floats(x), compute_uv=False)[0]


@implements("linalg.svd")
def svd(a: Array, full_matrices: bool = True, compute_uv: bool = True) -> SVDResult | Tensor:
    if not compute_uv:
        return svdvals(a)
    s, u, v = matrices.svd(_floats(a), full_matrices=full_matrices)
    return SVDResult(u, s, v.mT)


@implements("linalg.pinv")
def pinv(a: Array, rcond: float | None = None, *, rtol: float = 1e-15) -> Tensor:
    return linear_algebra.pinv(_floats(a), rtol if rcond is None else rcond)


@implements("linalg.matrix_rank")
def matrix_rank(A: Array, tol: Array = None, *, rtol: Array = None) -> Tensor:
    if core.rank(A) < 2:
        return core.cast(core.reduce_any(A), dtypes.INT64)
    values = core.stop_gradient(svdvals(A))
    if rtol is None:
        rtol = dims.maximum(*core.shape(A)[-2:]) * float(dtypes.finfo(values.dtype).eps)
    least = core.reduce_max(values, -1) * rtol if tol is None else tol
    return core.reduce_sum(values > core.expand_dims(least, -1), -1)


def least_squares(a: Array, b: Array, rcond: float | None = None) -> Tensor:
    if core.rank(b) == 1:
        return least_squares(a, core.expand_dims(b, 1), rcond)[:, 0]
    return linear_algebra.least_squares(checked(_floats(a), "a", rank=2), _floats(b), rcond)


@implements("linalg.lstsq")
def lstsq(a: Array, b: Array, rcond: float | None = None) -> tuple[Tensor, ...]:
    if rcond is not None and rcond < 0:
        rcond = float(dtypes.finfo(_floats(a).dtype).eps)
    x, rank = least_squares(a, b, rcond), matrix_rank(a, rtol=rcond)
    rows, columns = core.shape(a)
    errors = flat(core.reduce_sum(norms.magnitude_power(b - core.matmul(a, x), 2), 0))
    is_reported = (rank == columns) & core.greater(rows, columns)
    return x, errors[core.broadcast_to(is_reported, errors.shape)], rank.astype("int32"), svdvals(a)


@implements("linalg.vector_norm")
def vector_norm(
    x: Array, *, axis: Axes = None, keepdims: bool = False, ord: float | str = 2
) -> Tensor:
    x = _floats(x)
    if isinstance(ord, str):
        raise ArgumentError(f"the order {ord!r} is for matrices")
    if ord == 0:
        length = core.reduce_sum(x != 0, axis, keepdims)
    elif math.isinf(ord):
        length = (core.reduce_max if ord > 0 else core.reduce_min)(abs(x), axis, keepdims)
    else:
        length = norms.norm(x, ord, axis, keepdims)
    return core.cast(length, dtypes.real_of(x.dtype))


@implements("linalg.matrix_norm")
def matrix_norm(x: Array, *, keepdims: bool = False, ord: Order = "fro") -> Tensor:
    x = checked(_floats(x), "x", min_rank=2)
    if ord in (None, "fro", "f"):
        return vector_norm(x, axis=(-2, -1), keepdims=keepdims)
    if ord == "nuc":
        length = core.reduce_sum(svdvals(x), -1)
    elif ord in (2, -2):
        length = svdvals(x)[..., 0 if ord == 2 else -1]
    elif ord in (1, -1, math.inf, -math.inf):
        sums = core.reduce_sum(abs(x), -2 if ord in (1, -1) else -1)
        length = (core.reduce_max if ord in (1, math.inf) else core.reduce_min)(sums, -1)
    else:
        refuse("ord", ord, "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
    return core.expand_dims(length, (-2, -1)) if keepdims else length


@implements("linalg.norm")
def norm(x: Array, ord: Order = None, axis: Axes = None, keepdims: bool = False) -> Tensor:
    axes = core.normalize_axes(axis, core.rank(x))
    if ord is None or len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ArgumentError(f"a norm of the order {ord!r} takes one or two axes, got {len(axes)}")
    length = matrix_norm(core.moveaxis(x, axes, (-2, -1)), ord=ord)
    return core.expand_dims(length, axes) if keepdims else length


@implements("linalg.cond")
def cond(x: Array, p: Order = None) -> Tensor:
    if p in (None, 2, -2):
        values = svdvals(x)
        return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    return matrix_norm(x, ord=p) * matrix_norm(matrices.matrix_inverse(_floats(x)), ord=p)


@implements("linalg.matrix_power")
def matrix_power(a: Array, n: int) -> Tensor:
    n = core.as_int(n, "n")
    return linear_algebra.matrix_power(_floats(a) if n < 0 else a, n)


@implements("linalg.tensorinv")
def tensorinv(a: Array, ind: int = 2) -> Tensor:
    rows, columns = core.shape(a)[:ind], core.shape(a)[ind:]
    square = core.reshape(_floats(a), (math.prod(rows), math.prod(columns)))
    return core.reshape(matrices.matrix_inverse(square), columns + rows)


@implements("linalg.tensorsolve")
def tensorsolve(a: Array, b: Array, axes: Sequence[int] | None = None) -> Tensor:
    a = core.moveaxis(a, axes or (), range(-len(axes or ()), 0))
    shape, b = a.shape[core.rank(b) :], flat(b)
    return core.reshape(solve(core.reshape(a, (b.shape[0], math.prod(shape))), b), shape)


register(
    {
        "linalg.inv": lambda a: matrices.matrix_inverse(_floats(a)),
        "linalg.det": lambda a: matrices.matrix_determinant(_floats(a)),
        "linalg.slogdet": lambda a: SlogdetResult(*linear_algebra.log_determinant(_floats(a))),
        "linalg.eigvalsh": lambda a, UPLO="L": eigh(a, UPLO).eigenvalues,
        "linalg.eig": lambda a: EigResult(*linear_algebra.eig(_floats(a))),
        "linalg.eigvals": lambda a: linear_algebra.eig(_floats(a))[0],
        "linalg.multi_dot": lambda arrays: functools.reduce(core.matmul, arrays),
        "linalg.matmul": lambda x1, x2: core.matmul(x1, x2),
        "linalg.matrix_transpose": lambda x: core.swapaxes(x, -1, -2),
        "linalg.outer": lambda x1, x2: checked(x1, "x1", rank=1)[:, None] * x2,
        "linalg.cross": lambda x1, x2, *, axis=-1: products.cross(x1, x2, axis=axis),
        "linalg.tensordot": lambda x1, x2, *, axes=2: products.tensordot(x1, x2, axes),
        "linalg.diagonal": lambda x, *, offset=0: indexing.diagonal(x, offset, -2, -1),
        "linalg.trace": lambda x, *, offset=0, dtype=None: indexing.trace(x, offset, -2, -1, dtype),
    }
)
