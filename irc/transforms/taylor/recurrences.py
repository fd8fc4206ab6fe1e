"""The primitives whose derivatives of every order have a closed recurrence."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from irc import core
from irc.core.primitive import Primitive, is_symbolic_zero
from irc.core.primitives import convolution, fourier, indexing, pooling, reductions, shapes
from irc.core.primitives import elementwise as ew
from irc.core.primitives.convert import CAST
from irc.core.tensor import Tensor
from irc.dtypes import is_inexact
from irc.transforms.taylor.series import Series, Term

Apply = Callable[..., Tensor]
# (the primitive with its parameters, the operands, the result, k) -> the result's k-th derivative
Recurrence = Callable[[Apply, Sequence[Series], Series, int], Term]


def _linear(apply: Apply, xs: Sequence[Series], y: Series, k: int) -> Term:
    """Linear in all of its floating operands together. The others are indices or masks."""
    if all(x[k] is None for x in xs):
        return None
    return apply(*(x.dense(k) if is_inexact(x.dtype) else x.primal for x in xs))


def _leibniz(apply: Apply, a: Series, b: Series, k: int, orders: Iterable[int]) -> Term:
    """The sum of C(k, j) a[j] b[k - j] over the given j."""
    products = []
    for j in orders:
        left, right = a[j], b[k - j]
        if left is not None and right is not None:
            product = apply(left, right)
            products.append(product if j in (0, k) else product * float(math.comb(k, j)))
    return functools.reduce(core.add, products) if products else None


def _bilinear(apply: Apply, xs: Sequence[Series], y: Series, k: int) -> Term:
    return _leibniz(apply, xs[0], xs[1], k, range(k + 1))


def _quotient(apply: Apply, xs: Sequence[Series], y: Series, k: int) -> Term:
    """Leibniz's rule for a = b y, solved for y[k]."""
    a, b = xs
    rest = _leibniz(core.multiply, b, y, k, range(1, k + 1))
    if rest is None:
        return None if a[k] is None else apply(a.dense(k), b.primal)
    return apply(-rest if a[k] is None else a.dense(k) - rest, b.primal)


_LINEAR: list[Primitive] = [
    *(ew.NEG, ew.ADD, ew.SUB),
    *(ew.SELECT, CAST, fourier.DFT, pooling.SUM_POOL),
    *(shapes.RESHAPE, shapes.TRANSPOSE, shapes.BROADCAST, shapes.FLIP),
    *(shapes.SLICE, shapes.PAD, shapes.CONCAT),
    *(indexing.TAKE, indexing.TAKE_ALONG, indexing.INDEX_ADD),
    *(reductions.SUM, reductions.SUM_TO, reductions.CUMSUM),
]
_BILINEAR: list[Primitive] = [
    ew.multiply.primitive,
    reductions.MATMUL,
    *(convolution.CONV, convolution.CONV_INPUT, convolution.CONV_WEIGHT),
]
_RECURRENCES: dict[Primitive, Recurrence] = {
    **dict.fromkeys(_LINEAR, _linear),
    **dict.fromkeys(_BILINEAR, _bilinear),
    ew.divide.primitive: _quotient,
}


def recurrence_of(primitive: Primitive, params: dict[str, Any]) -> Recurrence | None:
    if primitive is indexing.SCATTER and params["mode"] == "add":
        return _linear
    return _RECURRENCES.get(primitive)


def as_term(x: Tensor) -> Term:
    return None if is_symbolic_zero(x) else x
