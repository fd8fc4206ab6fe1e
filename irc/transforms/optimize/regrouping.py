"""Rewrites that regroup work so that a back end makes fewer passes over large arrays.

Most pay only where an intermediate result has no other reader. Sums may be added in another order.
"""

import math

from irc import core, dims, dtypes
from irc.core import Array, Tensor
from irc.core.primitives.elementwise import (
    ADD,
    MUL,
    STOP_GRADIENT,
    SUB,
)
from irc.core.primitives.fused import LAYER_NORM
from irc.core.primitives.indexing import INDEX_ADD, SCATTER
from irc.core.primitives.reductions import MATMUL, SUM
from irc.core.primitives.shapes import BROADCAST, CONCAT, PAD, RESHAPE, SLICE, TRANSPOSE
from irc.dims import Shape, Size
from irc.transforms.optimize.estimates import elements, estimate
from irc.transforms.optimize.rewriter import Site, filling, operands, parameters, rewrite


@rewrite(STOP_GRADIENT)
def no_stop_gradient(site: Site, x: Tensor) -> Array:
    return x


@rewrite(ADD, after=(RESHAPE,))
def bias_before_reshape(site: Site, x: Tensor, y: Tensor) -> Array:
    """reshape(a @ b) + bias -> reshape(a @ b + bias), which is one Gemm."""
    for shaped, bias in ((x, y), (y, x)):
        (product,) = operands(shaped, RESHAPE) or (shaped,)
        fits = bias.ndim == 1 and dims.same_shape(bias.shape, shaped.shape[-1:])
        if fits and product is not shaped and operands(product, MATMUL):
            last_stays = dims.same(product.shape[-1], bias.shape[0])
            if last_stays and site.alone(shaped) and site.alone(product):
                return core.reshape(product + bias, shaped.shape)
    return None


@rewrite(TRANSPOSE, after=(MATMUL,))
def transposed_product(site: Site, x: Tensor, *, perm: tuple[int, ...]) -> Array:
    """(a @ b).T -> b.T @ a.T, whose operands are read as they lie."""
    if x.ndim == 2 and (factors := operands(x, MATMUL)) and site.alone(x):
        return factors[1].T @ factors[0].T
    return None


def _scattered(x: Tensor) -> tuple[Tensor, ...]:
    """The indices and updates that x holds among zeros, or nothing."""
    found = operands(x, SCATTER)
    if not found or parameters(x)["mode"] != "add":
        return ()
    (base,) = operands(found[0], BROADCAST) or found[:1]
    return found[1:] if filling(base) == 0 else ()


@rewrite(SUM)
def sum_of_scattered(site: Site, x: Tensor, *, axes: tuple[int, ...]) -> Array:
    """sum(scatter(0, i, u)) -> sum(u), where the scatter stays to check its indices."""
    if (sparse := _scattered(x)) and parameters(x)["axis"] in axes and not site.alone(x):
        return core.reduce_sum(sparse[1], axes, keepdims=True)
    return None


_LONGEST_SUM = 2**18  # elements
_SHORTEST_STAGE = 64
_BLOCK = 1024


@rewrite(SUM)
def long_sum_in_stages(site: Site, x: Tensor, *, axes: tuple[int, ...]) -> Tensor | None:
    """sum(x) -> sum(sum(blocks of x)), over the last axes, where NumPy adds pairwise too.

    A runtime keeps a few running totals, which are off by a percent after millions of terms.
    """
    start = max((k + 1 for k in range(x.ndim) if k not in axes), default=0)
    if x.dtype != dtypes.FLOAT32 or elements(x.shape[start:]) <= _LONGEST_SUM:
        return None
    inner = next(k for k in range(start, x.ndim + 1) if elements(x.shape[k:]) <= _LONGEST_SUM)
    if elements(x.shape[inner:]) >= _SHORTEST_STAGE:
        return SUM(SUM(x, axes=tuple(range(inner, x.ndim))), axes=axes)
    leading, length = x.shape[: inner - 1], math.prod(x.shape[inner - 1 :])
    blocks = (length + _BLOCK - 1) // _BLOCK
    widths = [*[(0, 0)] * len(leading), (0, blocks * _BLOCK - length)]
    padded = core.pad(core.reshape(x, (*leading, length)), widths)
    partial = core.reduce_sum(core.reshape(padded, (*leading, blocks, _BLOCK)), -1)
    total = SUM(partial, axes=tuple(k for k in axes if k < inner))
    return core.reshape(total, SUM.infer(x, axes=axes).shape)


def _negated(site: Site, x: Tensor) -> Array:
    """-x, by way of a product's smaller factor."""
    factors = operands(x, MUL)
    if factors and site.alone(x):
        for small, large in (factors, factors[::-1]):
            if dims.same_shape(large.shape, x.shape) and not dims.same_shape(small.shape, x.shape):
                return large * -small
    return None


@rewrite(ADD, SUB, after=(SCATTER,))
def scatter_into_dense(site: Site, x: Tensor, y: Tensor) -> Array:
    """scatter(0, i, u) + y -> scatter(y, i, u), and so for a y that is cheap to negate."""
    adds = site.primitive is ADD
    for scattered, dense in [(x, y), (y, x)] if adds else [(x, y)]:
        if (sparse := _scattered(scattered)) and dims.same_shape(x.shape, y.shape):
            base = dense if adds else _negated(site, dense)
            if base is not None:
                return SCATTER(base, *sparse, **parameters(scattered))
    return None


@rewrite(ADD, after=(INDEX_ADD,))
def rows_into_dense(site: Site, x: Tensor, y: Tensor) -> Tensor | None:
    """index_add(i, u) + y -> scatter(y, i, u), for few rows of a table that is read twice."""
    for sparse, dense in ((x, y), (y, x)):
        if (found := operands(sparse, INDEX_ADD)) and site.alone(sparse):
            (indices, updates), axis = found, parameters(sparse)["axis"]
            if dims.same_shape(x.shape, y.shape) and 32 * elements(updates.shape) < elements(
                x.shape
            ):
                lined_up = core.expand_dims(indices, [k for k in range(x.ndim) if k != axis])
                return core.scatter_along(dense, lined_up, updates, axis)
    return None


def _rows_of_product(site: Site, x: Tensor) -> tuple[Tensor, ...]:
    """The factors of x = reshape(a @ b), a with x's leading axes, if a is much smaller than x."""
    (product,) = operands(x, RESHAPE) or (x,)
    factors = operands(product, MATMUL)
    if not factors or product.ndim != 2 or not site.alone(x) or not site.alone(product):
        return ()
    a, b = factors
    if not dims.same(x.shape[-1], b.shape[1]) or estimate(b.shape[1]) < 2 * estimate(b.shape[0]):
        return ()
    return core.reshape(a, (*x.shape[:-1], a.shape[1])), b


@rewrite(SLICE)
def slice_before_product(
    site: Site, x: Tensor, *, starts: Shape, sizes: Shape, steps: Shape
) -> Tensor | None:
    """(a @ b)[rows] -> a[rows] @ b."""
    if x.ndim < 2 or not dims.same(sizes[-1], x.shape[-1]):
        return None
    if not (factors := _rows_of_product(site, x)):
        return None
    a, b = factors
    return core.window(a, starts, (*sizes[:-1], a.shape[-1]), steps) @ b


def _padded_rows(x: Tensor, narrow: Size) -> Tensor | None:
    """p, if the matrix x is reshape(p), p pads only its leading axes, and its rows are long."""
    (padded,) = operands(x, RESHAPE) or (x,)
    if x.ndim != 2 or not operands(padded, PAD) or estimate(x.shape[1]) < 2 * estimate(narrow):
        return None
    return padded if dims.same(operands(padded, PAD)[0].shape[-1], x.shape[1]) else None


def _as_rows(x: Tensor) -> Tensor:
    return core.reshape(x, (math.prod(x.shape[:-1]), x.shape[-1]))


def _without_padding(padded: Tensor, partner: Tensor) -> tuple[Tensor, Tensor]:
    """The rows that are not padding, of both matrices."""
    (inner,), width = operands(padded, PAD), partner.shape[1]
    shaped = core.reshape(partner, (*padded.shape[:-1], width))
    kept = core.window(shaped, parameters(padded)["before"], (*inner.shape[:-1], width))
    return _as_rows(inner), _as_rows(kept)


@rewrite(MATMUL, after=(PAD, RESHAPE, TRANSPOSE))
def pad_after_product(site: Site, a: Tensor, b: Tensor) -> Tensor | None:
    """pad(u) @ b -> pad(u @ b) and a.T @ pad(u) -> a[rows].T @ u, as in a slice's gradient."""
    if a.ndim != 2 or b.ndim != 2:
        return None
    if (padded := _padded_rows(a, b.shape[1])) is not None:
        widths = zip(parameters(padded)["before"], parameters(padded)["after"], strict=True)
        return _as_rows(core.pad(operands(padded, PAD)[0] @ b, list(widths)))
    if not (transposed := operands(a, TRANSPOSE)):
        return None
    if (padded := _padded_rows(b, a.shape[0])) is not None:
        right, left = _without_padding(padded, transposed[0])
        return left.T @ right
    if (padded := _padded_rows(transposed[0], b.shape[1])) is not None:
        left, right = _without_padding(padded, b)
        return left.T @ right
    return None


@rewrite(MUL, after=(LAYER_NORM,))
def normalized_again(site: Site, centered: Tensor, scale: Tensor) -> Tensor | None:
    """(x - mean) * inverse_std -> y, of a layer normalization that neither scales nor shifts."""
    found, terms = operands(scale, LAYER_NORM), operands(centered, SUB)
    if not found or not terms or scale.equation is None:
        return None
    (x, gamma, beta), (y, mean, inverse_std) = found, scale.equation.outputs
    is_own = terms[0] is x and terms[1] is mean and scale is inverse_std
    return y if is_own and filling(gamma) == 1 and filling(beta) == 0 else None


@rewrite(CONCAT)
def one_concat(site: Site, *xs: Tensor, axis: int) -> Array:
    """concat(concat(a, b), c) -> concat(a, b, c)."""

    def pieces(x: Tensor) -> tuple[Tensor, ...]:
        inner = operands(x, CONCAT)
        return inner if inner and parameters(x)["axis"] == axis and site.alone(x) else (x,)

    flat = [piece for x in xs for piece in pieces(x)]
    return core.concat(flat, axis) if len(xs) < len(flat) <= _MOST_PIECES else None


_MOST_PIECES = 64  # flattening a long chain again at each link would take quadratic time
REGROUPINGS = [
    no_stop_gradient,
    bias_before_reshape,
    transposed_product,
    sum_of_scattered,
    long_sum_in_stages,
    scatter_into_dense,
    rows_into_dense,
    slice_before_product,
    pad_after_product,
    normalized_again,
    one_concat,
]
