"""The longer bodies of the operators that `operators_2_10` lists."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from irc import core, dtypes, ops
from irc.core import Tensor
from irc.core.tensor import Array
from irc.errors import RaisedError, UnsupportedError
from irc.eval import scalars
from irc.eval.values import Choice, is_symbolic
from irc.mindspore.enums import decoded
from irc.nn import activations, normalization, norms
from irc.nn.losses import reduced


def converted(x: Array, dtype: Any, default: Any = None) -> Array:
    """`dtype` may be None, or MindSpore's number for one."""
    dtype = default if dtype is None else decoded("dtype", dtype)
    return x if dtype is None else core.cast(x, dtype)


def widened(x: Array, dtype: Any) -> Array:
    return converted(x, dtype, "int64" if dtypes.kind(x.dtype) in "biu" else None)


def are_integers(x: Array, y: Array) -> bool:
    return dtypes.kind(core.result_type(x, y)) in "biu"


def some_axes(axes: Any) -> Any:
    return None if isinstance(axes, tuple | list) and not axes else axes


def reduction(name: str, counts: bool = True) -> Callable[..., Array]:
    def apply(x: Array, axes: Any, keep_dims: bool, dtype: Any) -> Array:
        x = widened(x, dtype) if counts else converted(x, dtype)
        if not dtypes.is_inexact(x.dtype) and not counts:
            return core.reduce_mean(x, some_axes(axes) if x.ndim else None, keep_dims)
        return getattr(ops, name)(keep_dims)(x, axes)

    return apply


def matmul(a: Array, b: Array, transpose_b: bool = False) -> Array:
    if min(a.ndim, b.ndim) < 2:
        return core.matmul(a, core.transpose(b) if transpose_b else b)
    product = ops.MatMul if a.ndim == b.ndim == 2 else ops.BatchMatMul
    return product(transpose_b=transpose_b)(a, b)


def narrow(x: Array, axis: int, start: int, size: int) -> Array:
    return core.slice_axis(x, axis, start + x.shape[axis] if start < 0 else start, size)


def clamp(x: Array, low: Any, high: Any) -> Array:
    x = x if low is None else core.where(x < low, low, x)
    return x if high is None else core.where(x > high, high, x)


def divide(x: Array, y: Array, rounding: Any) -> Array:
    ways = {None: core.divide, "floor": core.floor_divide, "trunc": core.trunc_divide}
    return ways[decoded("rounding_mode", rounding)](x, y)


def dense(x: Array, w: Array, bias: Any) -> Array:
    y = matmul(x, w, transpose_b=True)
    return y if bias is None else y + bias


def group_norm(x: Array, groups: int, gamma: Array, beta: Array, epsilon: float) -> Any:
    return tuple(normalization.group_norm(x, groups, gamma, beta, epsilon))


def layer_norm(x: Array, shape: Any, gamma: Array, beta: Array, epsilon: float) -> Any:
    _, mean, inverse_std = normalization.layer_norm(x, gamma, beta, -len(shape), epsilon)
    return ops.LayerNorm(-len(shape), -len(shape), epsilon)(x, gamma, beta)[0], mean, inverse_std


def running_extreme(
    extreme: Callable[..., Array], worst: Callable[[dtypes.DType], float], dtype: str
) -> Callable[..., Any]:
    def apply(x: Array, axis: int) -> tuple[Array, Array]:
        rows = core.moveaxis(x, axis, -1)
        steps = core.arange(rows.shape[-1])
        seen = core.where(steps <= steps[:, None], rows[..., None, :], worst(x.dtype))
        last = core.minimum(rows.shape[-1] - 1 - extreme(core.flip(seen, -1), -1), steps)
        positions = core.moveaxis(last, -1, axis)
        return core.take_along(x, positions, axis), core.cast(positions, dtype)

    return apply


def is_close(x: Array, y: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    near = (core.absolute(x - y) <= atol + rtol * core.absolute(y)) & core.isfinite(x - y)
    return near | (x == y) | (core.isnan(x) & core.isnan(y) & equal_nan)


def meshgrid(vectors: Any, indexing: int) -> tuple[Array, ...]:
    axes = list(range(len(vectors)))
    if decoded("indexing", indexing) == "xy" and len(axes) > 1:
        axes[:2] = 1, 0
    shapes = [core.replace_at((1,) * len(axes), axis, -1) for axis in axes]
    return tuple(core.broadcast_arrays(*map(core.reshape, vectors, shapes)))


def rounded(x: Array, decimals: int = 0) -> Array:
    return ops.Round()(x * 10.0**decimals) / 10.0**decimals if decimals else ops.Round()(x)


def to_scalar(x: Array) -> Any:
    if not is_symbolic(x):
        return x.item()
    return scalars.TYPES[{"b": "bool", "f": "float"}.get(dtypes.kind(x.dtype), "int")](x)


def chunks(x: Array, size: int, axis: int) -> tuple[Array, ...]:
    total = x.shape[axis]
    return core.split(x, tuple(min(size, total - at) for at in range(0, total, size)), axis)


def flattened(x: Array, first: int, last: int) -> Array:
    first, last = (core.normalize_axis(axis, max(x.ndim, 1)) for axis in (first, last))
    merged = math.prod(x.shape[first : last + 1])
    return core.reshape(x, (*x.shape[:first], merged, *x.shape[last + 1 :]))


def embedding(ids: Array, table: Array, padding: Any, max_norm: Any, _: Any, scaled: bool) -> Any:
    if max_norm is not None or scaled:
        raise UnsupportedError("Embedding with max_norm or scale_grad_by_freq is not supported")
    rows = core.take(table, ids, 0)
    if padding is None:
        return rows
    return core.where((ids == padding % table.shape[0])[..., None], core.stop_gradient(rows), rows)


def gelu(x: Array, approximate: int) -> Array:
    return ops.GeLU()(x) if approximate else core.cast(activations.gelu(core.widen(x)), x.dtype)


def extreme_position(find: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, axis, keep: find(x.flatten(), 0) if axis is None else find(x, axis, keep)


def with_extreme(find: Callable[..., Array]) -> Callable[..., tuple[Array, Array]]:
    """The position and the value of an extreme element."""

    def apply(x: Array, axis: int, keep_dims: bool) -> tuple[Array, Array]:
        positions = find(x, axis, True)
        pair = positions, core.take_along(x, positions, axis)
        return pair if keep_dims else (core.squeeze(pair[0], axis), core.squeeze(pair[1], axis))

    return apply


def ordered(x: Array, axis: int, descending: bool, count: Any = None) -> tuple[Array, Array]:
    order = core.argsort(x, axis, descending)
    order = order if count is None else core.slice_axis(order, axis, 0, count)
    return core.take_along(x, order, axis), order


def search_sorted(rows: Array, values: Array, sorter: Any, dtype: Any, right: bool) -> Array:
    rows = rows if rows.ndim == 1 else rows[..., None, :]  # counting needs no order, so no sorter
    before = (core.less_equal if right else core.less)(rows, values[..., None])
    return converted(core.reduce_sum(before, -1), dtype)


def scatter(x: Array, axis: int, indices: Array, source: Array, way: int) -> Array:
    used = core.window(source, (0,) * source.ndim, indices.shape)
    return ops.TensorScatterElements(axis, decoded("scatter_reduction", way))(x, indices, used)


def triplet_loss(
    x: Array,
    near: Array,
    far: Array,
    margin: Array,
    *,
    p: int,
    swap: bool,
    eps: float,
    reduction: str,
) -> Array:
    def distance(a: Array, b: Array) -> Array:
        return core.cast(norms.norm(a - b + eps, p, 1), a.dtype)

    apart = core.minimum(distance(x, far), distance(near, far)) if swap else distance(x, far)
    losses = clamp(margin + distance(x, near) - apart, 0, None)
    return reduced(losses, reduction)


def switch_layer(index: Tensor, layers: Sequence[object]) -> object:
    """The function at an index, which may be negative, or known only at run time."""
    count = len(layers)
    position = core.reshape(core.cast(index, "int64"), ())

    def out_of_range(*_: object) -> NoReturn:
        raise RaisedError(f"switch_layer: the index must be from {-count} to {count - 1}")

    def either(test: Tensor, if_true: object, if_false: object) -> object:
        if test.value is None:
            return Choice(test, if_true, if_false)
        return if_true if test.value else if_false

    def among(start: int, stop: int) -> object:
        if stop - start == 1:
            return layers[start]
        middle = (start + stop) // 2
        return either(position % count < middle, among(start, middle), among(middle, stop))

    if not count:
        return out_of_range
    return either((position >= -count) & (position < count), among(0, count), out_of_range)
