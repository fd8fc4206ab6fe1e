"""Rewrites that are right for every value, infinities and NaNs too, and never add work.

They keep derivatives as well. They may turn -0.0 into 0.0 or back.
"""

import math
from typing import Any

import numpy as np

from irc import core, dims, dtypes
from irc.core import Array, Tensor
from irc.core.primitives.convert import CAST
from irc.core.primitives.elementwise import (
    ADD,
    AND,
    DIV,
    MUL,
    NEG,
    NOT,
    OR,
    POW,
    SELECT,
    SUB,
)
from irc.core.primitives.shapes import BROADCAST, PAD, RESHAPE, SLICE, TRANSPOSE
from irc.core.tensor import constant
from irc.dims import Shape, same
from irc.transforms.optimize.rewriter import (
    CONSTANT,
    ELEMENTWISE,
    Site,
    filling,
    operands,
    parameters,
    rewrite,
)


def _spread(x: Tensor, *others: Tensor) -> Array:
    return core.broadcast_to(x, dims.broadcast_shapes(x.shape, *(y.shape for y in others)))


def _unspread(x: Tensor) -> Tensor:
    """The array that x is a broadcast of."""
    if x.value is None:
        if not (inner := operands(x, BROADCAST, RESHAPE)):
            return x
        padded = (1,) * (x.ndim - inner[0].ndim) + inner[0].shape
        return inner[0] if operands(x, BROADCAST) or dims.same_shape(padded, x.shape) else x
    if x.value.size > 1 and not all(x.value.strides):
        piece = x.value[tuple(slice(None if stride else 1) for stride in x.value.strides)]
        if piece.size < x.value.size:
            return constant(piece.reshape(()) if piece.size == 1 else piece)
    return x


@rewrite(ELEMENTWISE, after=(BROADCAST, RESHAPE, CONSTANT))
def broadcast_last(site: Site, *xs: Tensor, **params: Any) -> Array:
    """f(broadcast(x), y) -> broadcast(f(x, y))."""
    for x in xs:
        if _unspread(x) is not x:
            return _spread(site.primitive(*map(_unspread, xs), **params), *xs)
    return None


@rewrite(ADD, SUB, MUL, DIV, POW, AND, OR, after=(CONSTANT,))
def neutral_operand(site: Site, x: Tensor, y: Tensor) -> Array:
    """x + 0, 0 + x, x - 0, x * 1, 1 * x, x / 1, x ** 1, x and True, x or False -> x."""
    neutral = 0 if site.primitive in (ADD, SUB, OR) else 1
    if filling(y) == neutral:
        return _spread(x, y)
    commutes = site.primitive not in (SUB, DIV, POW)
    return _spread(y, x) if commutes and filling(x) == neutral else None


@rewrite(POW)
def square_by_product(site: Site, x: Tensor, y: Tensor) -> Array:
    """x ** 2 -> x * x."""
    return _spread(x * x, y) if filling(y) == 2 else None


@rewrite(NEG, NOT, after=(NEG, NOT))
def double_negation(site: Site, x: Tensor) -> Array:
    """-(-x), not not x -> x."""
    return inner[0] if (inner := operands(x, site.primitive)) else None


@rewrite(ADD, SUB, after=(NEG,))
def negated_term(site: Site, x: Tensor, y: Tensor) -> Array:
    """x + -y -> x - y; -x + y -> y - x; x - -y -> x + y."""
    adds = site.primitive is ADD
    if negated := operands(y, NEG):
        return x - negated[0] if adds else x + negated[0]
    return y - negated[0] if adds and (negated := operands(x, NEG)) else None


@rewrite(SELECT)
def known_choice(site: Site, test: Tensor, x: Tensor, y: Tensor) -> Array:
    """where(True, x, y), where(c, x, x) -> x; where(not c, x, y) -> where(c, y, x)."""
    if x is y or filling(test) is not None:
        return _spread(x if filling(test) else y, test, x, y)
    return core.where(negated[0], y, x) if (negated := operands(test, NOT)) else None


@rewrite(CAST)
def exact_cast_between(site: Site, x: Tensor, *, dtype: Any) -> Array:
    """cast(cast(x)) -> cast(x), where the inner one widens within its kind."""
    if not (inner := operands(x, CAST)):
        return None
    narrow = inner[0].dtype
    widens = dtypes.kind(narrow) in ("b", dtypes.kind(x.dtype)) and np.can_cast(narrow, x.dtype)
    return core.cast(inner[0], dtype) if widens else None


@rewrite(RESHAPE)
def one_reshape(site: Site, x: Tensor, *, shape: Shape) -> Array:
    """reshape(reshape(x)) -> reshape(x); reshape(broadcast(scalar)) -> broadcast(scalar)."""
    if inner := operands(x, RESHAPE):
        return core.reshape(inner[0], shape)
    if (inner := operands(x, BROADCAST)) and same(math.prod(inner[0].shape), 1):
        return core.broadcast_to(core.reshape(inner[0], ()), shape)
    return None


@rewrite(BROADCAST)
def one_broadcast(site: Site, x: Tensor, *, shape: Shape) -> Array:
    """broadcast(broadcast(x)) -> broadcast(x); one that only adds axes of size 1 is a reshape."""
    if dims.same_shape((1,) * (len(shape) - x.ndim) + x.shape, shape):
        return core.reshape(x, shape)
    return core.broadcast_to(inner[0], shape) if (inner := operands(x, BROADCAST)) else None


@rewrite(TRANSPOSE)
def one_transpose(site: Site, x: Tensor, *, perm: tuple[int, ...]) -> Array:
    """transpose(transpose(x)) -> transpose(x); one that moves only axes of size 1 is a reshape."""
    if inner := operands(x, TRANSPOSE):
        return core.transpose(inner[0], [parameters(x)["perm"][k] for k in perm])
    moved = [k for k in perm if not same(x.shape[k], 1)]
    return core.reshape(x, [x.shape[k] for k in perm]) if moved == sorted(moved) else None


def _split_axes(coarse: Shape, fine: Shape) -> list[range] | None:
    """For each coarse axis, the consecutive fine ones that it is the product of."""
    groups, end = [], 0
    for size in coarse:
        start, product = end, 1
        while end < len(fine) and (not same(product, size) or same(fine[end], 1)):
            product, end = product * fine[end], end + 1
        if not same(product, size):
            return None
        groups.append(range(start, end))
    return groups if end == len(fine) else None


@rewrite(RESHAPE)
def transpose_after_splitting(site: Site, x: Tensor, *, shape: Shape) -> Array:
    """reshape(transpose(reshape(x))) -> transpose(reshape(x)), if the outer reshape splits axes."""
    if not (inner := operands(x, TRANSPOSE)) or not operands(inner[0], RESHAPE):
        return None
    if len(shape) <= x.ndim or not (groups := _split_axes(x.shape, shape)):
        return None
    before = [k for axis in core.invert_permutation(parameters(x)["perm"]) for k in groups[axis]]
    split = core.reshape(inner[0], [shape[k] for k in before])
    return core.transpose(split, core.invert_permutation(before))


@rewrite(SLICE)
def one_slice(site: Site, x: Tensor, *, starts: Shape, sizes: Shape, steps: Shape) -> Array:
    """slice(slice(x)) -> slice(x)."""
    if not (inner := operands(x, SLICE)) or not dims.is_static((*x.shape, *sizes, *starts)):
        return None
    outer = list(zip(parameters(x)["starts"], parameters(x)["steps"], starts, steps, strict=True))
    starts, steps = tuple(a + s * b for a, s, b, _ in outer), tuple(s * t for _, s, _, t in outer)
    return core.window(inner[0], starts, sizes, steps)


def _padded_axis(x: Tensor) -> int | None:
    if not operands(x, PAD):
        return None
    widths = zip(parameters(x)["before"], parameters(x)["after"], strict=True)
    axes = [k for k, (a, b) in enumerate(widths) if not same(a + b, 0)]
    return axes[0] if len(axes) == 1 else None


@rewrite(ADD, after=(PAD,))
def adjoining_pads(site: Site, x: Tensor, y: Tensor) -> Array:
    """pad(a) + pad(b) -> pad(concat(a, b)), where b starts as a ends: the gradient of a split."""
    axis = _padded_axis(x)
    if axis is None or axis != _padded_axis(y) or not dims.same_shape(x.shape, y.shape):
        return None
    for first, second in ((x, y), (y, x)):
        (a,), (b,) = operands(first, PAD), operands(second, PAD)
        before, after = parameters(first)["before"], parameters(second)["after"]
        if same(before[axis] + a.shape[axis], parameters(second)["before"][axis]):
            return core.pad(core.concat([a, b], axis), list(zip(before, after, strict=True)))
    return None


IDENTITIES = [
    broadcast_last,
    neutral_operand,
    square_by_product,
    double_negation,
    negated_term,
    known_choice,
    exact_cast_between,
    one_reshape,
    one_broadcast,
    one_transpose,
    transpose_after_splitting,
    one_slice,
    adjoining_pads,
]
