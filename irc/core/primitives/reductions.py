"""Primitives that combine the elements along axes, and matrix products."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from irc import dims, dtypes
from irc.core.primitive import Emitter, Primitive, Wire
from irc.core.primitives.convert import asarray, cast, promote
from irc.core.primitives.elementwise import divide, line_up, real, widen
from irc.core.primitives.shapes import (
    Axes,
    as_shape,
    expand_dims,
    flip,
    normalize_axes,
    normalize_axis,
    pad,
    replace_at,
    reshape,
    slice_axis,
    squeeze,
)
from irc.core.tensor import Array, NDArray, Tensor, Type
from irc.dims import Shape, differ, same
from irc.dtypes import DType
from irc.errors import ArgumentError


def _kept(shape: Shape, axes: tuple[int, ...]) -> Shape:
    return tuple(1 if k in axes else size for k, size in enumerate(shape))


def _reduction(
    name: str, kernel: Callable[..., NDArray], op_type: str, kinds: str, **traits: Any
) -> Primitive:
    """A reduction over sorted axes, which stay in the result with size 1."""

    def infer(x: Tensor, *, axes: tuple[int, ...]) -> Type:
        if dtypes.kind(x.dtype) not in kinds:
            raise ArgumentError(f"{op_type} does not take {x.dtype} values")
        return Type(x.dtype, _kept(x.shape, axes))

    primitive: Primitive = Primitive(
        name,
        kernel=kernel,
        infer=infer,
        lower=lambda emit, x, *, axes: emit(op_type, x, emit.int64(axes), keepdims=1),
        batch=lambda x, *, axes: primitive(x, axes=tuple(axis + 1 for axis in axes)),
        **traits,
    )
    return primitive


def _accumulating(ufunc: np.ufunc) -> Callable[..., NDArray]:
    return lambda x, *, axes: ufunc.reduce(
        x, axes, dtypes.accumulator(x.dtype), keepdims=True
    ).astype(x.dtype, copy=False)


def _extreme(ufunc: np.ufunc, identity: Callable[[DType], Any]) -> Callable[..., NDArray]:
    return lambda x, *, axes: ufunc.reduce(x, axes, keepdims=True, initial=identity(x.dtype))


SUM = _reduction("CoreSum", _accumulating(np.add), "ReduceSum", "iufc", linear=(0,), on_sizes=True)
PROD = _reduction("CoreProd", _accumulating(np.multiply), "ReduceProd", "iufc", on_sizes=True)
MAX = _reduction("CoreMax", _extreme(np.maximum, dtypes.lowest), "ReduceMax", "biuf")
MIN = _reduction("CoreMin", _extreme(np.minimum, dtypes.highest), "ReduceMin", "biuf")


def _reduce(primitive: Primitive, x: Array, axis: Axes, keepdims: bool) -> Array:
    """`axis` None means all the axes, and () means none."""
    x = asarray(x)
    axes = normalize_axes(axis, x.ndim)
    real_axes = tuple(k for k in sorted(axes) if not same(x.shape[k], 1))
    result = primitive(x, axes=real_axes) if real_axes else x
    return result if keepdims else squeeze(result, axes)


def _counted(x: Array) -> Array:
    return cast(x, dtypes.INT64) if asarray(x).dtype == dtypes.BOOL else x


def reduce_sum(x: Array, axis: Axes = None, keepdims: bool = False) -> Array:
    return _reduce(SUM, _counted(x), axis, keepdims)


def reduce_prod(x: Array, axis: Axes = None, keepdims: bool = False) -> Array:
    return _reduce(PROD, _counted(x), axis, keepdims)


def reduce_max(x: Array, axis: Axes = None, keepdims: bool = False) -> Array:
    return _reduce(MAX, x, axis, keepdims)


def reduce_min(x: Array, axis: Axes = None, keepdims: bool = False) -> Array:
    return _reduce(MIN, x, axis, keepdims)


def reduce_any(x: Array, axis: Axes = None, keepdims: bool = False) -> Array:
    return reduce_max(cast(x, dtypes.BOOL), axis, keepdims)


def reduce_all(x: Array, axis: Axes = None, keepdims: bool = False) -> Array:
    return reduce_min(cast(x, dtypes.BOOL), axis, keepdims)


def reduce_mean(x: Array, axis: Axes = None, keepdims: bool = False) -> Array:
    x = asarray(x)
    count = math.prod(x.shape[k] for k in normalize_axes(axis, x.ndim))
    if dtypes.is_inexact(x.dtype):
        return cast(divide(reduce_sum(widen(x), axis, keepdims), count), x.dtype)
    mean = divide(reduce_sum(cast(x, dtypes.FLOAT64), axis, keepdims), count)
    return cast(mean, dtypes.FLOAT32)


def _sum_to_kernel(x: NDArray, *, shape: Shape) -> NDArray:
    axes = tuple(k for k, size in enumerate(shape) if size != x.shape[k])
    if any(shape[k] != 1 for k in axes):
        raise ArgumentError(f"{shape} does not broadcast to {x.shape}")
    return SUM.kernel(x, axes=axes) if axes else x


def _lower_sum_to(emit: Emitter, x: Wire, *, shape: Shape) -> Wire:
    kept = emit("Equal", emit.int64(shape), emit.int64(x.shape))
    axes = emit("Compress", emit.int64(range(len(shape))), emit("Not", kept), axis=0)
    return emit("ReduceSum", x, axes, keepdims=1, noop_with_empty_axes=1)


SUM_TO = Primitive(
    "CoreSumTo",
    kernel=_sum_to_kernel,
    infer=lambda x, *, shape: Type(x.dtype, shape),
    lower=_lower_sum_to,
    batch=lambda x, *, shape: sum_to(x, (x.shape[0], *shape)),
    linear=(0,),
)


def sum_to(x: Array, shape: Any) -> Array:
    """Undo the broadcasting of an array of `shape` to x's shape. Run time settles unknown sizes."""
    x, shape = asarray(x), as_shape(shape)
    target = (1,) * (x.ndim - len(shape)) + shape
    if len(shape) > x.ndim or any(
        differ(a, 1) and differ(a, b) for a, b in zip(target, x.shape, strict=True)
    ):
        raise ArgumentError(f"cannot sum {x.shape} to {shape}, which does not broadcast to it")
    x = reduce_sum(x, [k for k, size in enumerate(target) if same(size, 1)], keepdims=True)
    if any(not same(a, b) and not differ(a, 1) for a, b in zip(target, x.shape, strict=True)):
        x = SUM_TO(x, shape=target)
    return reshape(x, shape)


def unbroadcast(gradient: Array, like: Array) -> Array:
    """The gradient of an operand that was broadcast and promoted: summed and cast back to it."""
    operand = asarray(like)
    total = sum_to(gradient, operand.shape)
    if operand.weak:
        return total if dtypes.is_complex(operand.dtype) else real(total)
    return cast(total, operand.dtype)


def _infer_position(x: Tensor, *, axis: int) -> Type:
    if same(x.shape[axis], 0) or dtypes.is_complex(x.dtype):
        raise ArgumentError(f"a {x.describe()} array has no extreme element along axis {axis}")
    return Type(dtypes.INT64, _kept(x.shape, (axis,)))


def _position(name: str, kernel: Callable[..., NDArray]) -> Primitive:
    primitive: Primitive = Primitive(
        f"Core{name}",
        kernel=lambda x, *, axis: kernel(x, axis, keepdims=True).astype(dtypes.INT64),
        infer=_infer_position,
        lower=lambda emit, x, *, axis: emit(name, x, axis=axis, keepdims=1),
        batch=lambda x, *, axis: primitive(x, axis=axis + 1),
    )
    return primitive


def _finding(primitive: Primitive) -> Callable[..., Array]:
    def function(x: Array, axis: int = -1, keepdims: bool = False) -> Array:
        """The int64 position of the first extreme element along an axis."""
        x = asarray(x)
        found = primitive(x, axis=normalize_axis(axis, x.ndim))
        return found if keepdims else squeeze(found, axis)

    return function


ARGMAX, ARGMIN = _position("ArgMax", np.argmax), _position("ArgMin", np.argmin)
argmax, argmin = _finding(ARGMAX), _finding(ARGMIN)

CUMSUM: Primitive = Primitive(
    "CoreCumSum",
    kernel=lambda x, *, axis: np.cumsum(x, axis, dtypes.accumulator(x.dtype)).astype(
        x.dtype, copy=False
    ),
    infer=lambda x, *, axis: x,
    lower=lambda emit, x, *, axis: emit("CumSum", x, emit.int64(axis)),
    batch=lambda x, *, axis: CUMSUM(x, axis=axis + 1),
    linear=(0,),
)


def cumsum(x: Array, axis: int, exclusive: bool = False, reverse: bool = False) -> Array:
    x = asarray(_counted(x))
    axis = normalize_axis(axis, x.ndim)
    if reverse:
        return flip(cumsum(flip(x, axis), axis, exclusive), axis)
    if exclusive:
        x = slice_axis(pad(x, replace_at([(0, 0)] * x.ndim, axis, (1, 0))), axis, 0, x.shape[axis])
    return CUMSUM(x, axis=axis)


def _infer_matmul(a: Tensor, b: Tensor) -> Type:
    if differ(a.shape[-1], b.shape[-2]):
        raise ArgumentError(f"cannot multiply matrices of the shapes {a.shape} and {b.shape}")
    batch = dims.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return Type(a.dtype, (*batch, a.shape[-2], b.shape[-1]))


def _matmul_kernel(a: NDArray, b: NDArray) -> NDArray:
    if dtypes.is_half(a.dtype):
        return _matmul_kernel(a.astype(dtypes.FLOAT32), b.astype(dtypes.FLOAT32)).astype(a.dtype)
    if a.ndim > 2 and b.ndim == 2:  # one large product instead of many small ones
        rows = math.prod(a.shape[:-1])
        return (a.reshape(rows, a.shape[-1]) @ b).reshape(*a.shape[:-1], b.shape[-1])
    return a @ b


MATMUL: Primitive = Primitive(
    "CoreMatMul",
    kernel=_matmul_kernel,
    infer=_infer_matmul,
    lower=lambda emit, a, b: emit("MatMul", a, b),
    batch_some=lambda mapped, a, b: MATMUL(*line_up(mapped, (a, b))),
    linear=(0, 1),
)


def matmul(a: Array, b: Array) -> Array:
    """As NumPy's: vectors count as a row or a column, and leading axes broadcast."""
    a, b = promote(a, b)
    if not a.ndim or not b.ndim:
        raise ArgumentError(f"a matrix product needs rank 1 or more, got {a.shape} and {b.shape}")
    if a.ndim == 1:
        return squeeze(matmul(expand_dims(a, 0), b), -2 if b.ndim > 1 else -1)
    if b.ndim == 1:
        return squeeze(matmul(a, expand_dims(b, 1)), -1)
    if a.ndim > 2 and b.ndim == 2:  # so that b's gradient is one product too, with no sum after it
        rows = reshape(a, (math.prod(a.shape[:-1]), a.shape[-1]))
        return reshape(MATMUL(rows, b), (*a.shape[:-1], b.shape[-1]))
    return MATMUL(a, b)
