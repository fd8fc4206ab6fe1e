"""The longer bodies of the operators that `operators_2_10` lists."""

import math
from collections.abc import Callable
from typing import Any

from irc import core, dims, dtypes, ops
from irc.core.primitives.windows import Window, fold, patches
from irc.core.tensor import Array
from irc.errors import UnsupportedError
from irc.eval import scalars
from irc.eval.values import is_symbolic
from irc.mindspore.enums import decoded
from irc.nn import activations, normalization, norms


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


def reduction(reduce: Callable[..., Array], counts: bool = True) -> Callable[..., Array]:
    def apply(x: Array, axes: Any, keep_dims: bool, dtype: Any) -> Array:
        x = widened(x, dtype) if counts else converted(x, dtype)
        return reduce(x, some_axes(axes) if x.ndim else None, keep_dims)

    return apply


def clamp(x: Array, low: Any, high: Any) -> Array:
    x = x if low is None else core.where(x < low, low, x)
    return x if high is None else core.where(x > high, high, x)


def divide(x: Array, y: Array, rounding: Any) -> Array:
    ways = {None: core.divide, "floor": core.floor_divide, "trunc": core.trunc_divide}
    return ways[decoded("rounding_mode", rounding)](x, y)


def dense(x: Array, w: Array, bias: Any) -> Array:
    y = core.matmul(x, core.transpose(w))
    return y if bias is None else y + bias


def group_norm(x: Array, groups: int, gamma: Array, beta: Array, epsilon: float) -> Any:
    return tuple(normalization.group_norm(x, groups, gamma, beta, epsilon))


def layer_norm(x: Array, shape: Any, gamma: Array, beta: Array, epsilon: float) -> Any:
    _, mean, inverse_std = normalization.layer_norm(x, gamma, beta, -len(shape), epsilon)
    return ops.LayerNorm(-len(shape), -len(shape), epsilon)(x, gamma, beta)[0], mean, inverse_std


def deviation(x: Array, axes: Any, unbiased: bool, keep_dims: bool) -> tuple[Array, Array]:
    axes = core.normalize_axes(some_axes(axes), x.ndim)
    squares = core.square(x - core.reduce_mean(x, axes, True))
    count = math.prod(x.shape[k] for k in axes) - unbiased
    variance = core.reduce_sum(squares, axes, keep_dims) / count
    return core.sqrt(variance), core.reduce_mean(x, axes, keep_dims)


def norm(
    x: Array, *, axis: Any, p: int = 2, keep_dims: bool = False, epsilon: float = 1e-12
) -> Any:
    return core.cast(core.maximum(norms.norm(x, p, some_axes(axis), keep_dims), epsilon), x.dtype)


def cross(a: Array, b: Array, axis: int) -> Array:
    axis = a.shape.index(3) if axis == -65530 else axis  # MindSpore's "first axis of size 3"
    (a0, a1, a2), (b0, b1, b2) = core.unstack(a, axis), core.unstack(b, axis)
    return core.stack([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0], axis)


def running_extreme(extreme: Callable[..., Array], worst: float, dtype: str) -> Callable[..., Any]:
    def apply(x: Array, axis: int) -> tuple[Array, Array]:
        rows = core.moveaxis(x, axis, -1)
        steps = core.arange(rows.shape[-1])
        filler = (dtypes.lowest if worst < 0 else dtypes.highest)(x.dtype)
        seen = core.where(steps <= steps[:, None], rows[..., None, :], filler)
        last = core.minimum(rows.shape[-1] - 1 - extreme(core.flip(seen, -1), -1), steps)
        positions = core.moveaxis(last, -1, axis)
        return core.take_along(x, positions, axis), core.cast(positions, dtype)

    return apply


def diagonal(x: Array, offset: int = 0, first: int = 0, second: int = 1) -> Array:
    x = core.moveaxis(x, (first, second), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    steps = core.arange(dims.minimum(*x.shape[-2:]))
    return x[..., steps, steps]


def is_close(x: Array, y: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    near = (core.absolute(x - y) <= atol + rtol * core.absolute(y)) & core.isfinite(x - y)
    return near | (x == y) | (core.isnan(x) & core.isnan(y) & equal_nan)


def logit(x: Array, epsilon: float) -> Array:
    x = x if epsilon < 0 else clamp(x, epsilon, 1 - epsilon)
    return core.log(x / (1 - x))


def meshgrid(vectors: Any, indexing: int) -> tuple[Array, ...]:
    axes = list(range(len(vectors)))
    if decoded("indexing", indexing) == "xy" and len(axes) > 1:
        axes[:2] = 1, 0
    shapes = [core.replace_at((1,) * len(axes), axis, -1) for axis in axes]
    return tuple(core.broadcast_arrays(*map(core.reshape, vectors, shapes)))


def nan_to_num(x: Array, nan: Any, high: Any, low: Any) -> Array:
    if not dtypes.is_float(x.dtype):
        return x
    largest = float(dtypes.finfo(x.dtype).max)
    x = core.where(x == math.inf, largest if high is None else high, x)
    x = core.where(x == -math.inf, -largest if low is None else low, x)
    return core.where(core.isnan(x), nan or 0, x)


def sinc(x: Array) -> Array:
    angle = math.pi * core.where(x == 0, 1, x)
    return core.where(x == 0, 1, core.sin(angle) / angle)


def to_columns(x: Array, *, ksizes: Any, strides: Any, dilations: Any, pads: Any) -> Array:
    found = patches(x, sliding_window(ksizes, strides, pads, dilations))
    return core.reshape(found, (*found.shape[:3], math.prod(found.shape[3:])))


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


def index_fill(x: Array, axis: Any, indices: Array, value: Array) -> Array:
    axis = core.normalize_axis(axis, x.ndim)
    chosen = core.index_add(indices, core.ones_like(indices), x.shape[axis]) > 0
    return core.where(core.reshape(chosen, (-1, *[1] * (x.ndim - axis - 1))), value, x)


def scatter(x: Array, axis: int, indices: Array, source: Array, way: int) -> Array:
    used = core.window(source, (0,) * source.ndim, indices.shape)
    return ops.TensorScatterElements(axis, decoded("scatter_reduction", way))(x, indices, used)


def from_columns(
    columns: Array, sizes: Any, *, kernel_size: Any, stride: Any, padding: Any, dilation: Any
) -> Array:
    sliding = sliding_window(kernel_size, stride, padding, dilation)
    sizes = core.as_shape(sizes)
    return fold(core.reshape(columns, (*columns.shape[:3], *sliding.counts(sizes))), sliding, sizes)


def sliding_window(kernel: Any, strides: Any, pads: Any, dilations: Any) -> Window:
    if len(pads) > 2:
        raise UnsupportedError("a sliding window with four pads is not supported")
    kernel, strides, pads, dilations = ((*v, *v)[:2] for v in (kernel, strides, pads, dilations))
    return Window.of(kernel, strides, [(n, n) for n in pads], dilations)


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
        return norm(a - b + eps, axis=1, p=p, epsilon=0)

    apart = core.minimum(distance(x, far), distance(near, far)) if swap else distance(x, far)
    losses = clamp(margin + distance(x, near) - apart, 0, None)
    return {"mean": core.reduce_mean, "sum": core.reduce_sum}.get(reduction, lambda y: y)(losses)


def matrix_power(x: Array, *, n: int) -> Array:
    if n < 0:
        return matrix_power(ops.MatrixInverse()(x), n=-n)
    if n == 0:
        return core.broadcast_to(ops.Eye()(x.shape[-1], x.shape[-1], x.dtype), x.shape)
    even = x if n == 1 else matrix_power(x @ x, n=n // 2)
    return even @ x if n % 2 and n > 1 else even


def running_logsumexp(x: Array, axis: Any, *, exclusive: bool, reverse: bool) -> Array:
    rows = core.moveaxis(x, axis, -1)
    steps = core.arange(rows.shape[-1]) * (-1 if reverse else 1)
    seen = core.where(steps + exclusive <= steps[:, None], rows[..., None, :], -math.inf)
    peak = core.stop_gradient(core.reduce_max(seen, -1))
    peak = core.where(core.isfinite(peak), peak, 0)
    total = core.reduce_sum(core.exp(seen - peak[..., None]), -1)
    return core.moveaxis(peak + core.log(total), -1, axis)
