"""A running product made of multiplications alone, so that zeros need no care at any order."""

import math

from irc import dims
from irc.core.control.scan import scan
from irc.core.primitives.convert import asarray
from irc.core.primitives.shapes import (
    concat,
    expand_dims,
    flip,
    moveaxis,
    normalize_axis,
    ones,
    reshape,
    split,
    window,
)
from irc.core.tensor import Array


def cumprod(x: Array, axis: int, exclusive: bool = False, reverse: bool = False) -> Array:
    x = asarray(x)
    axis = normalize_axis(axis, x.ndim)
    if reverse:
        return flip(cumprod(flip(x, axis), axis, exclusive), axis)
    rows = moveaxis(x, axis, 0)
    size, *rest = rows.shape
    if exclusive:
        rows = window(concat([ones((1, *rest), x.dtype), rows]), (0,) * x.ndim, rows.shape)
    if isinstance(size, dims.Dim):
        _, (rows,) = scan(lambda c, r: ([c[0] * r[0]],) * 2, [ones(rest, x.dtype)], [rows])
    else:
        reach = 1
        while reach < size:  # each pass doubles the number of factors in every element
            done, pending = split(rows, (reach, size - reach))
            rows = concat([done, pending * split(rows, (size - reach,))[0]])
            reach *= 2
    return moveaxis(rows, 0, axis)


def product_by_loop(z: Array, *, axes: tuple[int, ...]) -> Array:
    """The product over some axes, which stay with size 1, by one multiplication a step."""
    rest = [n for k, n in enumerate(z.shape) if k not in axes]
    count = math.prod(z.shape[k] for k in axes)
    rows = reshape(moveaxis(z, axes, range(len(axes))), (count, *rest))
    (total,), _ = scan(lambda c, row: ([c[0] * row[0]], []), [ones(rest, z.dtype)], [rows])
    return expand_dims(total, axes)
