"""A running product made of multiplications alone, so that zeros need no care at any order."""

from irc import dims
from irc.core.control import scan
from irc.core.primitives.convert import asarray
from irc.core.primitives.shapes import concat, flip, moveaxis, normalize_axis, ones, split, window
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
