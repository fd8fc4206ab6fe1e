"""The functions on shapes and constants that MindSpore's rule files name but do not contain."""

import math
from collections.abc import Callable
from typing import Any, NoReturn

from irc import core, dims
from irc.core import Tensor
from irc.errors import ArgumentError, RaisedError
from irc.eval import sequences
from irc.eval.values import is_symbolic
from irc.ir.nodes import Module
from irc.passes.sink import sink_into_branches

Sizes = tuple[Any, ...]


def _left_padded(*shapes: Any) -> list[Sizes]:
    sizes = [core.as_shape(shape) for shape in shapes]
    return [(1,) * (max(map(len, sizes)) - len(shape)) + shape for shape in sizes]


def _broadcast_gradient_args(first: Any, second: Any) -> tuple[Sizes, Sizes]:
    if dims.same_shape(core.as_shape(first), core.as_shape(second)):
        return (), ()
    a, b = _left_padded(first, second)

    def axes(own: Sizes, other: Sizes) -> Sizes:
        # Where the other size is the same or 1, an axis is not broadcast, whatever its size.
        return tuple(
            k
            for k, (n, m) in enumerate(zip(own, other, strict=True))
            if dims.same(n, 1) or not (dims.same(n, m) or dims.same(m, 1) or n != 1)
        )

    return axes(a, b), axes(b, a)


def _tile_shape(multiples: Any, shape: Any) -> Sizes:
    return tuple(n for pair in zip(*_left_padded(multiples, shape), strict=True) for n in pair)


def _shape_index(out_shape: Any, indices_shape: Any, axis: Any, batch_dims: Any = 0) -> Sizes:
    rank, index_rank = len(out_shape), len(indices_shape)
    axis, batch_dims = core.as_int(axis, "the axis"), core.as_int(batch_dims, "batch_dims")
    axis += rank - index_rank + batch_dims + 1 if axis < 0 else 0
    end = axis + index_rank - batch_dims
    order = tuple(range(rank))
    return order[:batch_dims] + order[axis:end] + order[batch_dims:axis] + order[end:]


def _inverse_index(shape: Any, axis: Any, batch_dims: Any = 0) -> Sizes:
    order = list(range(len(shape)))
    moved = order.pop(batch_dims)
    order.insert(core.normalize_axis(axis, len(shape)), moved)
    return tuple(order)


def _output_shape(shape: Any, indices_shape: Any, axis: Any) -> Sizes:
    position = core.normalize_axis(axis, len(shape))
    return core.replace_at(core.as_shape(shape), position, *core.as_shape(indices_shape))


def _transposition(axis: Any, rank: int) -> Sizes:
    axis = core.normalize_axis(axis, rank)
    return tuple({axis: rank - 1, rank - 1: axis}.get(k, k) for k in range(rank))


def _all_alike(shapes: Any, count: int) -> bool:
    # "No" leads to the general path, which is right for any sizes.
    return all(dims.same_shape(shape, shapes[0]) for shape in shapes[:count])


def _bias_shapes(shape: Any, bias_shape: Any, data_format: str) -> tuple[Sizes, Sizes]:
    shape = core.as_shape(shape)
    channel = 1 if data_format == "NCHW" else len(shape) - 1
    spread = core.replace_at((1,) * len(shape), channel, *core.as_shape(bias_shape))
    return spread, core.replace_at(shape, channel, 1)


def _range(start: Any, limit: Any, step: Any, dtype: Any) -> Any:
    count = sequences.length(sequences.make_range(start, limit, step))
    return core.cast(core.arange(count) * step + start, dtype)


def _raise_type_error(message: str) -> NoReturn:
    raise RaisedError(f"TypeError: {message}")


def _batch_gather(values: Any, indices: Any, shape: Any, axis: Any, batch_dims: int) -> Any:
    shape, indices = core.as_shape(shape), core.as_indices(indices)
    segments, batch = shape[core.normalize_axis(axis, len(shape))], indices.shape[:batch_dims]
    count, total = math.prod(batch), math.prod(indices.shape)
    rest = core.shape(values)[indices.ndim :]
    local = core.reshape(indices, (count, math.prod(indices.shape[batch_dims:])))
    inside = core.logical_and(local >= 0, local < segments)
    flat = core.where(inside, local + core.iota(local.shape, 0) * segments, -1)
    rows = core.reshape(values, (total, *rest))
    summed = core.segment_sum(rows, core.reshape(flat, total), count * segments)
    return core.reshape(summed, (*batch, segments, *rest))


def _vector(value: Any) -> Any:
    return core.cast(value, "int64") if isinstance(value, tuple | list) else value


def _giving_vectors(function: Callable[..., Any], several: bool = False) -> Callable[..., Any]:
    def apply(*args: Any) -> Any:
        result = function(*args)
        return tuple(map(_vector, result)) if several else _vector(result)

    return apply


def _sum_over(x: Any, axes: Any, keep_dims: bool = False) -> Any:
    axes = core.as_ints(axes, "the axes")
    return core.reduce_sum(x, axes, keep_dims) if axes else x


def _begin(shape: Any) -> Sizes:
    return (0,) * len(shape)


def _checked_length(value: Any) -> Any:
    if not hasattr(value, "__iter__"):
        raise ArgumentError(f"{value!r:.40} is not iterable")
    return sequences.length(value)


HELPERS: dict[str, Callable[..., Any]] = {
    # Ranks are always known, and the branches for known sizes work on symbolic ones too.
    "IsShapeUnKnown": lambda shape: False,
    "IsDimUnKnown": lambda shape: False,
    "is_constant": lambda value: not is_symbolic(value),
    "zeros_like": core.zeros_like,
    "MakeRowTensor": core.RowTensor,
    "BroadcastGradientArgs": _broadcast_gradient_args,
    "DynamicBroadcastGradientArgs": _giving_vectors(_broadcast_gradient_args, several=True),
    "_tile_shape": _tile_shape,
    "generate_shape_index": _shape_index,
    "_generate_inverse_index": _inverse_index,
    "_regenerate_output_shape": _output_shape,
    "_get_transposition": _transposition,
    "_concat_grad_uniform": _all_alike,
    "bias_add_gradgrad_helper": _bias_shapes,
    "make_begin": _begin,
    "get_1d_shape": lambda shape: (math.prod(core.as_shape(shape)),),
    "range_op": _range,
    "python_len_with_check": _checked_length,
    "raise_type_error": _raise_type_error,
    "ms_len": sequences.length,
    "enumerate_": sequences.enumerated,
    "convert_to_tensor": lambda value: (isinstance(value, Tensor), value),
    "calculate_batch_gather": _batch_gather,
    "create_tensor_by_element": _vector,
    "dyn_rank": lambda x: core.cast(core.rank(x), "int64"),
    "dyn_size": lambda x, dtype="int64": core.cast(math.prod(core.shape(x)), dtype),
    "dyn_ones": core.ones,
    "sum_grad_reduce_axis": _sum_over,
    "_dyn_generate_shape_index": _giving_vectors(_shape_index),
    "_dyn_generate_inverse_index": _giving_vectors(_inverse_index),
    "_dyn_regenerate_output_shape": _giving_vectors(_output_shape),
    "make_dynamic_begin": _giving_vectors(_begin),
    "bias_add_gradgrad_helper_dynamic": _giving_vectors(_bias_shapes, several=True),
}


def foreign_function(name: str) -> Callable[..., object] | None:
    return HELPERS.get(name)


def prepare(module: Module) -> None:
    """MindSpore computes a value when it is first needed, and its rules rely on that."""
    if module.is_rule and module.producer == "MindSpore":
        sink_into_branches(module)
