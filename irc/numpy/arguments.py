"""Conventions that many NumPy functions share."""

import math
from typing import NoReturn

from numpy.typing import DTypeLike

from irc import core, dtypes
from irc.core import Array, Tensor
from irc.errors import UnsupportedError

Axis = int | None
Axes = int | tuple[int, ...] | list[int] | None


def strong(x: Array) -> Tensor:
    """x as an array: where NumPy converts a Python number, it keeps that dtype."""
    return core.cast(x, core.dtype_of(x))


def flat(x: Array) -> Tensor:
    return core.reshape(x, math.prod(core.shape(x)))


def along(x: Array, axis: Axis) -> tuple[Tensor, int]:
    """The array and its non-negative axis. An axis of None stands for the flattened array."""
    if axis is None:
        return flat(x), 0
    return core.asarray(x), core.normalize_axis(axis, core.rank(x))


def converted(x: Array, dtype: DTypeLike | None) -> Tensor:
    return core.asarray(x) if dtype is None else core.cast(x, dtype)


def inexact(x: Array) -> Tensor:
    """Integers and bools as the floats that dividing them gives."""
    x = core.asarray(x)
    return x if dtypes.is_inexact(x.dtype) else core.divide(x, 1)


def inexact_or_double(x: Array) -> Tensor:
    """Integers and bools as float64, in which NumPy solves and transforms them."""
    x = core.asarray(x)
    return x if dtypes.is_inexact(x.dtype) else core.cast(x, dtypes.FLOAT64)


def refuse(name: str, value: object, *choices: object) -> NoReturn:
    listed = ", ".join(map(repr, choices))
    raise UnsupportedError(f"{name}={value!r:.40} cannot be traced; use one of {listed}")
