"""Matrix products and determinants."""

import functools

from irc import core, dims
from irc.core import Array
from irc.errors import ArgumentError, UnsupportedError
from irc.onnx.importer.registry import onnx_op

_LARGEST_DETERMINANT = 64

onnx_op("MatMul")(core.matmul)


@onnx_op("Gemm", since=7)
def gemm(
    a: Array,
    b: Array,
    c: Array = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    opset: int,
) -> Array:
    if b.ndim != 2 or (a.ndim != 2 and opset < 29):
        raise ArgumentError(f"it multiplies matrices, got the shapes {a.shape} and {b.shape}")
    y = core.matmul(a.mT if transA and a.ndim > 1 else a, b.T if transB else b)
    y = y if alpha == 1 else y * alpha
    if c is not None and beta != 0:
        y = y + (c if beta == 1 else c * beta)
    return core.cast(y, a.dtype)


@onnx_op("Einsum")
def einsum(*xs: Array, equation: str) -> Array:
    from irc.ops.linalg.einsum import (
        einsum as contract,  # few models pay for loading the named operators
    )

    return core.cast(contract(equation, xs), xs[0].dtype)


@onnx_op("Det")
def determinant(x: Array) -> Array:
    """Elimination with full pivoting, which keeps the gradient right for singular matrices."""
    size = x.shape[-1]
    if dims.differ(x.shape[-2], size):
        raise ArgumentError(f"it needs square matrices, got the shape {x.shape}")
    if not isinstance(size, int) or size > _LARGEST_DETERMINANT:
        raise UnsupportedError(f"its matrices need a fixed size of {_LARGEST_DETERMINANT} at most")
    rest, factors = core.widen(x), [core.ones(x.shape[:-2], x.dtype)]
    for _ in range(size):
        rest, row_sign = _largest_first(rest, -2)
        rest, column_sign = _largest_first(rest, -1)
        pivot = rest[..., :1, :1]
        factors.append(core.squeeze(pivot * row_sign * column_sign, (-2, -1)))
        multipliers = rest[..., 1:, :1] / core.where(pivot == 0, 1, pivot)
        rest = rest[..., 1:, 1:] - multipliers * rest[..., :1, 1:]
    return core.cast(functools.reduce(core.multiply, factors), x.dtype)


def _largest_first(x: Array, axis: int) -> tuple[Array, Array]:
    """Swap the row or column that holds the largest element into first place; and the sign."""
    peaks = core.reduce_max(core.absolute(core.stop_gradient(x)), -3 - axis, keepdims=True)
    best, place = core.argmax(peaks, axis, keepdims=True), core.iota(x.shape, axis)
    order = core.where(place == 0, best, core.where(place == best, 0, place))
    return core.take_along(x, order, axis), core.cast(core.where(best == 0, 1, -1), x.dtype)
