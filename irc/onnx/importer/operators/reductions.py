"""Reductions and running totals."""

import math
from collections.abc import Callable
from typing import Any

from irc import core, dims, dtypes
from irc.core import Array
from irc.nn.exponentials import log_sum_exp
from irc.nn.norms import norm
from irc.onnx.importer.registry import onnx_op

Axes = tuple[int, ...]


def _log_sum_exp(x: Array, axes: Axes, keepdims: bool) -> Array:
    return log_sum_exp(x if dtypes.is_float(x.dtype) else core.cast(x, "float64"), axes, keepdims)


def _mean(x: Array, axes: Axes, keepdims: bool) -> Array:
    """ONNX leaves the mean of nothing undefined. It is 0 in onnxruntime, as for an empty bag."""
    x = x if dtypes.is_float(x.dtype) else core.cast(x, "float64")
    count = math.prod(x.shape[axis] for axis in core.normalize_axes(axes, x.ndim))
    if dims.less(0, count):
        return core.reduce_mean(x, axes, keepdims)
    return core.reduce_sum(core.widen(x), axes, keepdims) / dims.maximum(count, 1)


def _register_reduction(name: str, reduce: Callable[[Array, Axes, bool], Array]) -> None:
    @onnx_op(name)
    def reduction(
        x: Array,
        given: Array = None,
        *,
        axes: Any = (),
        keepdims: int = 1,
        noop_with_empty_axes: int = 0,
    ) -> Array:
        if given is not None and not dims.same_shape(given.shape, (0,)):
            axes = core.as_ints(given, "the axes")
        if not axes and not noop_with_empty_axes:
            axes = tuple(range(x.ndim))
        return core.cast(reduce(x, axes, bool(keepdims)), x.dtype)


_REDUCTIONS: dict[str, Callable[[Array, Axes, bool], Array]] = {
    "ReduceSum": core.reduce_sum,
    "ReduceProd": core.reduce_prod,
    "ReduceMax": core.reduce_max,
    "ReduceMin": core.reduce_min,
    "ReduceMean": _mean,
    "ReduceL1": lambda x, axes, keep: norm(x, 1, axes, keep),
    "ReduceL2": lambda x, axes, keep: norm(x, 2, axes, keep),
    "ReduceSumSquare": lambda x, axes, keep: core.reduce_sum(
        core.square(core.widen(x)), axes, keep
    ),
    "ReduceLogSum": lambda x, axes, keep: core.log(core.reduce_sum(core.widen(x), axes, keep)),
    "ReduceLogSumExp": _log_sum_exp,
}
for _name, _reduce in _REDUCTIONS.items():
    _register_reduction(_name, _reduce)


def _register_position(name: str, find: Callable[..., Array]) -> None:
    @onnx_op(name)
    def position(
        x: Array, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
    ) -> Array:
        if select_last_index:
            return x.shape[axis] - 1 - find(core.flip(x, axis), axis, bool(keepdims))
        return find(x, axis, bool(keepdims))


_register_position("ArgMax", core.argmax)
_register_position("ArgMin", core.argmin)


@onnx_op("CumSum")
def cumsum(x: Array, axis: Array, *, exclusive: int = 0, reverse: int = 0) -> Array:
    return core.cumsum(x, core.as_int(axis, "the axis"), bool(exclusive), bool(reverse))


@onnx_op("CumProd")
def cumprod(x: Array, axis: Array, *, exclusive: int = 0, reverse: int = 0) -> Array:
    along = core.normalize_axis(axis, x.ndim)
    if reverse:
        return core.flip(cumprod(core.flip(x, along), along, exclusive=exclusive), along)
    if exclusive:
        one = core.ones(core.replace_at(x.shape, along, 1), x.dtype)
        x = core.slice_axis(core.concat([one, x], along), along, 0, x.shape[along])
    return core.cumprod(x, along)
