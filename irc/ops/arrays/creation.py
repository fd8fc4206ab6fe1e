"""Operators that make arrays: fills, ranges, one-hot codes, diagonals and triangles."""

import math
from typing import Any

from irc import core, dims, dtypes
from irc.core import Array
from irc.errors import ArgumentError
from irc.nn.checks import checked, shaped, single
from irc.ops.attributes import positive
from irc.ops.base import operator


@operator("Fill")
def fill(dtype: Any, shape: Any, value: Array) -> Array:
    """An array of the dtype and shape, with the value everywhere."""
    return core.full(shape, single(value, "the value"), dtype)


@operator("FillV2")
def fill_v2(shape: Any, value: Array) -> Array:
    """An array of the shape and of the value's dtype, with the value everywhere."""
    return core.broadcast_to(single(value, "the value"), shape)


@operator("Ones")
def ones(shape: Any, dtype: Any) -> Array:
    """An array of ones."""
    return core.ones(shape, dtype)


@operator("Zeros")
def zeros(shape: Any, dtype: Any) -> Array:
    """An array of zeros."""
    return core.zeros(shape, dtype)


@operator("Eye")
def eye(rows: Any, columns: Any, dtype: Any) -> Array:
    """A matrix with ones on its diagonal."""
    return core.one_hot(core.arange(rows), columns, dtype)


@operator("TupleToArray")
def tuple_to_array(values: Any) -> Array:
    """A vector of a tuple's numbers: int32 for integers, else float32."""
    vector = checked(values, "the tuple", rank=1, kinds="biuf")
    return core.cast(vector, dtypes.FLOAT32 if dtypes.is_float(vector.dtype) else dtypes.INT32)


def _numbers(**named: Array) -> list[Array]:
    return core.promote(*(checked(single(x, k), k, kinds="iuf") for k, x in named.items()))


@operator("Range", maxlen=positive)
def arange(start: Array, limit: Array, delta: Array, *, maxlen: int = 1000000) -> Array:
    """start, start + delta... up to but not including limit."""
    start, limit, delta = _numbers(start=start, limit=limit, delta=delta)
    if delta.value is not None and delta.value == 0:
        raise ArgumentError("delta may not be zero")
    if dtypes.is_float(start.dtype):
        steps = core.ceil(core.stop_gradient((limit - start) / delta))
        if steps.value is not None and not math.isfinite(steps.value):
            raise ArgumentError("start, limit and delta must be finite")
    else:
        steps = -((core.as_indices(start) - core.as_indices(limit)) // core.as_indices(delta))
    if steps.value is not None and steps.item() > maxlen:
        raise ArgumentError(f"the range has {steps.item():g} elements, but maxlen is {maxlen}")
    count = core.as_size(core.maximum(core.cast(steps, dtypes.INT64), 0))
    step = core.widen(delta)
    return core.cast(core.widen(start) + core.arange(count, step.dtype) * step, start.dtype)


@operator("LinSpace")
def linspace(start: Array, stop: Array, num: Any) -> Array:
    """`num` evenly spaced values from start to stop, both included."""
    start, stop = _numbers(start=start, stop=stop)
    dtype = start.dtype if dtypes.is_float(start.dtype) and not start.weak else dtypes.FLOAT32
    count = core.as_size(num, "num")
    if dims.less(count, 1):
        raise ArgumentError(f"num must be positive, got {count}")
    start, stop = (core.widen(core.cast(end, dtype)) for end in (start, stop))
    share = core.arange(count, start.dtype) / dims.maximum(count - 1, 1)
    return core.cast(start * (1 - share) + stop * share, dtype)


@operator("OneHot")
def one_hot(
    indices: Array, depth: Any, on_value: Array, off_value: Array, *, axis: int = -1
) -> Array:
    """A new axis with on_value at each index. An index outside [0, depth) gives only off_value."""
    hot = core.moveaxis(core.one_hot(indices, depth, dtypes.BOOL), -1, axis)
    return core.where(hot, single(on_value, "on_value"), single(off_value, "off_value"))


def diagonal_of(x: Array) -> Array:
    """The main diagonals of the matrices in the last two axes."""
    *batch, rows, columns = x.shape
    flat = core.reshape(x, (*batch, rows * columns))
    return core.take(flat, core.arange(dims.minimum(rows, columns)) * (columns + 1), -1)


@operator("Diag")
def diag(x: Array) -> Array:
    """An array of shape (*x.shape, *x.shape), with x where the two halves of an index agree."""
    x = checked(x, "x", min_rank=1)
    count = math.prod(x.shape)
    row = core.reshape(x, count)
    square = core.where(eye(count, count, dtypes.BOOL), row, core.zeros((), x.dtype))
    return core.reshape(square, x.shape * 2)


@operator("DiagPart")
def diag_part(x: Array) -> Array:
    """The elements at which the two halves of an index agree: the inverse of Diag."""
    x = checked(x, "x", min_rank=2)
    half = x.shape[: x.ndim // 2]
    if dims.shapes_differ(half * 2, x.shape):
        raise ArgumentError(f"the two halves of x's shape must be equal, got {x.shape}")
    return core.reshape(diagonal_of(core.reshape(x, (math.prod(half),) * 2)), half)


def _offsets(x: Array) -> Array:
    """The diagonal on which each element of x's matrices lies."""
    shape = checked(x, "x", min_rank=2).shape[-2:]
    return core.iota(shape, 1) - core.iota(shape, 0)


@operator("Tril")
def tril(x: Array, *, diagonal: int = 0) -> Array:
    """The matrices with zeros above the given diagonal."""
    return core.where(_offsets(x) <= diagonal, x, core.zeros((), core.dtype_of(x)))


@operator("Triu")
def triu(x: Array, *, diagonal: int = 0) -> Array:
    """The matrices with zeros below the given diagonal."""
    return core.where(_offsets(x) >= diagonal, x, core.zeros((), core.dtype_of(x)))


@operator("Trace")
def trace(x: Array) -> Array:
    """The sum of a matrix's main diagonal."""
    return core.reduce_sum(diagonal_of(checked(x, "x", rank=2)))


@operator("TraceGrad")
def trace_grad(dy: Array, x_shape: Any) -> Array:
    """The gradient of Trace for a matrix of the given shape."""
    rows, columns = core.as_shape(shaped(x_shape, (2,), "x_shape"))
    dy = single(dy, "dy")
    return core.where(eye(rows, columns, dtypes.BOOL), dy, core.zeros((), dy.dtype))
