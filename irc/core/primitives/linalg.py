"""Primitives on stacks of matrices, float32 or wider: solving, determinants, factorizations."""

from typing import Any

import numpy as np

from irc import dims
from irc.core.control import cond, scan
from irc.core.primitive import Primitive
from irc.core.primitives.convert import cast
from irc.core.primitives.elementwise import absolute, composed, isfinite, sqrt, where
from irc.core.primitives.indexing import take, take_along
from irc.core.primitives.reductions import argmax, reduce_all, reduce_prod
from irc.core.primitives.shapes import (
    arange,
    broadcast_to,
    concat,
    expand_dims,
    iota,
    ones_like,
    slice_axis,
    squeeze,
    swapaxes,
    zeros,
)
from irc.core.tensor import Array, NDArray, Tensor, Type

_LEAST_ELIMINATED_SIZE = 8


def eliminated(table: Array) -> tuple[Array, Array]:
    """Gauss-Jordan elimination with partial pivoting, as one loop over the leading square block.

    The results are the table with that block made the identity, and along a first axis the
    factors of the block's determinant.
    """
    rows = iota(table.shape, -2)

    def step(carry: list[Array], column: list[Array]) -> Any:
        (table, singular), k = carry, expand_dims(column[0], 0)
        best = argmax(where(rows >= k, absolute(take(table, k, -1)), -1), -2, keepdims=True)
        table = take_along(table, where(rows == k, best, where(rows == best, k, rows)), -2)
        pivot = take(take(table, k, -2), k, -1)
        pivot_row = take(table, k, -2) / pivot
        table = where(rows == k, pivot_row, table - take(table, k, -1) * pivot_row)
        # After a zero pivot the table is NaN, and the determinant stays 0.
        factor = where(singular, 0, where(best == k, pivot, -pivot))
        return [table, factor == 0], [squeeze(factor, (-2, -1))]

    singular = zeros((*table.shape[:-2], 1, 1), "bool")
    carry, factors = scan(step, [table, singular], [arange(table.shape[-2])])
    return carry[0], factors[0]


def solve_by_elimination(a: Array, b: Array) -> Array:
    return slice_axis(eliminated(concat([a, b], -1))[0], -1, a.shape[-1], b.shape[-1])


def determinant_by_elimination(x: Array) -> Array:
    return reduce_prod(eliminated(x)[1], 0)


SOLVE: Primitive = Primitive(
    "CoreSolve",
    kernel=np.linalg.solve,
    infer=lambda a, b: b,
    lower=composed(solve_by_elimination),
    batch=lambda a, b: SOLVE(a, b),
    linear=(1,),
)

DETERMINANT: Primitive = Primitive(
    "CoreDeterminant",
    kernel=np.linalg.det,
    infer=lambda x: Type(x.dtype, x.shape[:-2]),
    lower=lambda emit, x: emit("Det", x),
    batch=lambda x: DETERMINANT(x),
)


def _products_of_others(values: NDArray) -> NDArray:
    others = ~np.eye(values.shape[-1], dtype=bool)
    return np.where(others, values[..., None, :], 1).prod(-1)


def _cofactors_kernel(x: NDArray) -> NDArray:
    wide = x.astype(np.promote_types(x.dtype, np.float64))
    determinant, finite = np.linalg.det(wide), np.isfinite(wide).all((-2, -1))
    regular = finite & np.isfinite(determinant) & (abs(determinant) > 1e-290)
    result = np.full_like(wide, np.nan)
    result[regular] = (
        np.linalg.inv(wide[regular]).swapaxes(-1, -2) * determinant[regular, None, None]
    )
    # A singular matrix has no inverse, but its singular values give the cofactors all the same.
    u, s, vh = np.linalg.svd(wide[finite & ~regular])
    scales = (np.linalg.det(u) * np.linalg.det(vh))[:, None] * _products_of_others(s)
    result[finite & ~regular] = (u.conj() * scales[:, None, :]) @ vh.conj()
    return result.astype(x.dtype)


def cofactors_from_minors(x: Array) -> Array:
    size = x.shape[-1]
    if dims.less(size, 2):
        return ones_like(x)
    removed, kept = iota((size, size - 1), 0), iota((size, size - 1), 1)
    others = kept + (kept >= removed)
    minors = swapaxes(take(take(x, others, -1), others, -3), -3, -2)
    return DETERMINANT(minors) * cast(1 - 2 * ((removed + arange(size)) % 2), x.dtype)


def _cofactors_by_elimination(x: Array) -> Array:
    """det(x) inverse(x).T, unless a matrix is singular: the minors cost size² times as much."""
    size = x.shape[-1]
    if dims.less(size, _LEAST_ELIMINATED_SIZE):
        return cofactors_from_minors(x)
    identity = broadcast_to(cast(iota(x.shape, -2) == iota(x.shape, -1), x.dtype), x.shape)
    table, factors = eliminated(concat([x, identity], -1))
    determinant = expand_dims(reduce_prod(factors, 0), (-2, -1))
    found = swapaxes(slice_axis(table, -1, size, size), -1, -2) * determinant
    is_regular = reduce_all(isfinite(found) & (determinant != 0))
    return cond(is_regular, lambda: [found], lambda: [cofactors_from_minors(x)])[0]


COFACTORS: Primitive = Primitive(
    "CoreCofactors",
    kernel=_cofactors_kernel,
    infer=lambda x: x,
    lower=composed(_cofactors_by_elimination),
    batch=lambda x: COFACTORS(x),
)


def _cholesky_by_columns(x: Array) -> Array:
    rows = iota(x.shape, -2)

    def step(carry: list[Array], column: list[Array]) -> Any:
        (rest,), k = carry, expand_dims(column[0], 0)
        leading = take(rest, k, -1)
        found = where(rows >= k, leading / sqrt(take(leading, k, -2)), 0)
        columns = swapaxes(rows, -1, -2)
        return [where(columns == k, found, rest - found * where(columns > k, found.mT, 0))], []

    return scan(step, [x], [arange(x.shape[-1])])[0][0]


CHOLESKY: Primitive = Primitive(
    "CoreCholesky",
    kernel=np.linalg.cholesky,
    infer=lambda x: x,
    lower=composed(_cholesky_by_columns),
    batch=lambda x: CHOLESKY(x),
)


def _svd_kernel(x: NDArray, *, full: bool) -> list[NDArray]:
    u, s, vh = np.linalg.svd(x, full_matrices=full)
    return [s, u, vh.swapaxes(-1, -2)]


def _infer_svd(x: Tensor, *, full: bool) -> list[Type]:
    *batch, rows, columns = x.shape
    count = dims.minimum(rows, columns)
    vectors = [Type(x.dtype, (*batch, n, n if full else count)) for n in (rows, columns)]
    return [Type(x.dtype, (*batch, count)), *vectors]


SVD: Primitive = Primitive(
    "CoreSvd",
    kernel=_svd_kernel,
    infer=_infer_svd,
    batch=lambda x, *, full: SVD(x, full=full),
    multiple=True,
)
