"""Operators that combine the elements along axes. An empty `axis` stands for all of them."""

import math
from typing import Any

from irc import core, dtypes
from irc.core import Array
from irc.nn.checks import checked, shaped
from irc.ops.attributes import index_dtype
from irc.ops.base import operator
from irc.ops.layout import gradient_of


def _axes(x: Array, axis: Any) -> tuple[int, ...] | None:
    axes = () if axis is None else core.as_ints(axis, "the axis")
    if not core.rank(x) and axes in ((0,), (-1,)):
        return None
    return tuple(sorted(dict.fromkeys(core.normalize_axis(k, core.rank(x)) for k in axes))) or None


@operator("ReduceSum")
def reduce_sum(
    x: Array, axis: Any = (), *, keep_dims: bool = False, skip_mode: bool = False
) -> Array:
    """The sum along axes. With `skip_mode`, an empty `axis` sums nothing."""
    return core.reduce_sum(x, _axes(x, axis) or (() if skip_mode else None), keep_dims)


@operator("ReduceMean")
def reduce_mean(x: Array, axis: Any = (), *, keep_dims: bool = False) -> Array:
    """The mean along axes. That of integers is rounded towards zero."""
    x = checked(x, "x", kinds="iufc")
    if dtypes.is_inexact(x.dtype):
        return core.reduce_mean(x, _axes(x, axis), keep_dims)
    total = core.reduce_sum(core.cast(x, dtypes.INT64), _axes(x, axis), keep_dims)
    count = math.prod(x.shape[k] for k in core.normalize_axes(_axes(x, axis), x.ndim))
    return core.cast(core.trunc_divide(total, count), x.dtype)


@operator("ReduceProd")
def reduce_prod(x: Array, axis: Any = (), *, keep_dims: bool = False) -> Array:
    """The product along axes."""
    return core.reduce_prod(x, _axes(x, axis), keep_dims)


@operator("ReduceMax")
def reduce_max(x: Array, axis: Any = (), *, keep_dims: bool = False) -> Array:
    """The maximum along axes. Equal maxima share the gradient."""
    return core.reduce_max(x, _axes(x, axis), keep_dims)


@operator("ReduceMin")
def reduce_min(x: Array, axis: Any = (), *, keep_dims: bool = False) -> Array:
    """The minimum along axes. Equal minima share the gradient."""
    return core.reduce_min(x, _axes(x, axis), keep_dims)


@operator("ReduceAll")
def reduce_all(x: Array, axis: Any = (), *, keep_dims: bool = False) -> Array:
    """Whether every element along the axes is true."""
    return core.reduce_all(x, _axes(x, axis), keep_dims)


@operator("ReduceAny")
def reduce_any(x: Array, axis: Any = (), *, keep_dims: bool = False) -> Array:
    """Whether some element along the axes is true."""
    return core.reduce_any(x, _axes(x, axis), keep_dims)


@operator("CumSum")
def cumsum(x: Array, axis: Any, *, exclusive: bool = False, reverse: bool = False) -> Array:
    """The running sum along an axis; `exclusive` leaves each element out of its own."""
    return core.cast(core.cumsum(core.widen(x), axis, exclusive, reverse), core.dtype_of(x))


@operator("CumProd")
def cumprod(x: Array, axis: Any, *, exclusive: bool = False, reverse: bool = False) -> Array:
    """The running product along an axis; `exclusive` leaves each element out of its own."""
    return core.cast(core.cumprod(core.widen(x), axis, exclusive, reverse), core.dtype_of(x))


@operator("CumProdGrad")
def cumprod_grad(
    dy: Array, x: Array, axis: Any, *, exclusive: bool = False, reverse: bool = False
) -> Array:
    """The gradient of CumProd. It does not divide, so it is right where x is zero."""
    return gradient_of(lambda x: core.cumprod(x, axis, exclusive, reverse), x, dy)


@operator("Argmax", output_type=index_dtype)
def argmax(x: Array, *, axis: int = -1, output_type: Any = dtypes.INT32) -> Array:
    """The position of the first maximum along an axis."""
    return core.cast(core.argmax(x, axis), output_type)


@operator("ArgMaxWithValue")
def argmax_with_value(x: Array, *, axis: int = 0, keep_dims: bool = False) -> tuple[Array, Array]:
    """The int32 position and the value of the first maximum, which gets the whole gradient."""
    return _with_value(core.argmax, x, axis, keep_dims)


@operator("Argmin", output_type=index_dtype)
def argmin(x: Array, *, axis: int = -1, output_type: Any = dtypes.INT32) -> Array:
    """The position of the first minimum along an axis."""
    return core.cast(core.argmin(x, axis), output_type)


@operator("ArgMinWithValue")
def argmin_with_value(x: Array, *, axis: int = 0, keep_dims: bool = False) -> tuple[Array, Array]:
    """The int32 position and the value of the first minimum, which gets the whole gradient."""
    return _with_value(core.argmin, x, axis, keep_dims)


def _with_value(position: Any, x: Array, axis: int, keep_dims: bool) -> tuple[Array, Array]:
    if not core.rank(x):
        return _with_value(position, core.reshape(x, 1), axis, keep_dims=False)
    index = position(x, axis, keepdims=True)
    dropped = () if keep_dims else axis
    value = core.squeeze(core.take_along(x, index, axis), dropped)
    return core.cast(core.squeeze(index, dropped), dtypes.INT32), value


@operator("SquareSumAll")
def square_sum_all(x: Array, y: Array) -> tuple[Array, ...]:
    """The sums of the squares of two arrays of one shape."""
    pair = checked(x, "x", kinds="f"), shaped(checked(y, "y", kinds="f"), core.shape(x), "y")
    return tuple(core.cast(core.reduce_sum(core.widen(v) ** 2), v.dtype) for v in pair)
