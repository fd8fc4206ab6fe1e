"""Making, reshaping, joining, splitting and padding arrays."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from irc import core, dims, dtypes
from irc.core import Array, Tensor, methods
from irc.core.subscripts import span
from irc.dims import Shape, Size
from irc.errors import ArgumentError
from irc.nn import padding
from irc.numpy import statistics
from irc.numpy.arguments import Axes, Axis, along, converted, flat, refuse, strong
from irc.numpy.registry import Function, implements, register
from irc.ops.arrays import shapes as shape_operators


@implements("array", "asarray", "asanyarray")
def array(a: Array, dtype: DTypeLike | None = None) -> Tensor:
    return strong(converted(a, dtype))


@implements("empty_like")
def empty_like(prototype: Array, dtype: DTypeLike | None = None, *, shape: Axes = None) -> Tensor:
    return full_like(prototype, 0, dtype, shape=shape)


@implements("full")
def full(shape: Axes, fill_value: Array, dtype: DTypeLike | None = None) -> Tensor:
    return core.broadcast_to(array(fill_value, dtype), shape)


@implements("full_like")
def full_like(
    a: Array, fill_value: Array, dtype: DTypeLike | None = None, *, shape: Axes = None
) -> Tensor:
    a = core.asarray(a)
    return core.full(a.shape if shape is None else shape, fill_value, dtype or a.dtype)


@implements("size")
def size(a: Array, axis: Axes = None) -> Size:
    return math.prod(core.shape(a)[k] for k in core.normalize_axes(axis, core.rank(a)))


@implements("reshape")
def reshape(a: Array, shape: Axes, order: str = "C") -> Tensor:
    return methods.reshape(a, shape, order=order)


@implements("resize")
def resize(a: Array, new_shape: Axes) -> Tensor:
    a, shape = flat(a), core.as_shape(new_shape)
    if dims.same(a.shape[0], 0):
        return core.zeros(shape, a.dtype)
    return core.reshape(core.take(a, core.arange(math.prod(shape)) % a.shape[0]), shape)


@implements("rollaxis")
def rollaxis(a: Array, axis: int, start: int = 0) -> Tensor:
    a, axis = along(a, axis)
    start = start + a.ndim if start < 0 else start
    return core.moveaxis(a, axis, start - 1 if axis < start else start)


@implements("rot90")
def rot90(m: Array, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Tensor:
    first, second = core.normalize_axes(axes, core.rank(m))
    for _ in range(core.as_int(k, "k") % 4):
        m = core.swapaxes(core.flip(m, second), first, second)
    return m


@implements("roll")
def roll(a: Array, shift: Array, axis: Axes = None) -> Tensor:
    if axis is None:
        return core.reshape(roll(flat(a), shift, 0), core.shape(a))
    shifts, axes = core.broadcast_arrays(atleast_1d(shift), atleast_1d(axis))
    if shifts.value is not None:
        return shape_operators.roll(a, shift=shifts, axis=axes)
    for places, k in zip(shifts, core.as_ints(axes, "the axis"), strict=True):
        length = core.shape(a)[k]
        a = core.take(a, (core.arange(length) - places) % dims.maximum(length, 1), k)
    return a


def with_rank(x: Array, rank: int) -> Tensor:
    """x with leading axes of size 1, up to the rank."""
    return core.expand_dims(strong(x), range(rank - core.rank(x)))


def _three_axes(x: Array) -> Tensor:
    return strong(x) if core.rank(x) >= 3 else core.expand_dims(with_rank(x, 2), 2)


def _of_each(function: Function) -> Function:
    return lambda *arys: function(arys[0]) if len(arys) == 1 else tuple(map(function, arys))


atleast_1d = _of_each(lambda x: with_rank(x, 1))
register(
    {
        "atleast_1d": atleast_1d,
        "atleast_2d": _of_each(lambda x: with_rank(x, 2)),
        "atleast_3d": _of_each(_three_axes),
    }
)


@implements("concatenate")
def concatenate(
    arrays: Sequence[Array], axis: Axis = 0, *, dtype: DTypeLike | None = None
) -> Tensor:
    pieces = [converted(along(x, axis)[0], dtype) for x in arrays]
    return core.concat(pieces, axis or 0)


@implements("stack")
def stack(arrays: Sequence[Array], axis: int = 0, *, dtype: DTypeLike | None = None) -> Tensor:
    return core.stack([converted(x, dtype) for x in arrays], axis)


@implements("vstack")
def vstack(tup: Sequence[Array], *, dtype: DTypeLike | None = None) -> Tensor:
    return concatenate([with_rank(x, 2) for x in tup], 0, dtype=dtype)


@implements("hstack")
def hstack(tup: Sequence[Array], *, dtype: DTypeLike | None = None) -> Tensor:
    pieces = [with_rank(x, 1) for x in tup]
    return concatenate(pieces, 0 if pieces[0].ndim == 1 else 1, dtype=dtype)


@implements("dstack")
def dstack(tup: Sequence[Array]) -> Tensor:
    return core.concat(list(map(_three_axes, tup)), 2)


@implements("column_stack")
def column_stack(tup: Sequence[Array]) -> Tensor:
    return core.concat([x if core.rank(x) > 1 else with_rank(x, 2).T for x in tup], 1)


@implements("append")
def append(arr: Array, values: Array, axis: Axis = None) -> Tensor:
    return concatenate([arr, values], axis)


def _depth(blocks: Array) -> int:
    if not isinstance(blocks, list):
        return 0
    depths = set(map(_depth, blocks))
    if len(depths) != 1:
        raise ArgumentError("the lists must be equally deep, and none may be empty")
    return 1 + depths.pop()


def _largest_rank(blocks: Array) -> int:
    return max(map(_largest_rank, blocks)) if isinstance(blocks, list) else core.rank(blocks)


def _joined(blocks: Array, depth: int, rank: int) -> Tensor:
    if not depth:
        return with_rank(blocks, rank)
    return core.concat([_joined(part, depth - 1, rank) for part in blocks], -depth)


@implements("block")
def block(arrays: Array) -> Tensor:
    depth = _depth(arrays)
    return _joined(arrays, depth, max(depth, _largest_rank(arrays)))


@implements("array_split")
def array_split(ary: Array, indices_or_sections: Axes, axis: int = 0) -> list[Tensor]:
    ary, axis = along(ary, axis)
    length = ary.shape[axis]
    if core.rank(indices_or_sections):
        cuts = itertools.pairwise([None, *core.as_shape(indices_or_sections), None])
        return [core.slice_axis(ary, axis, *span(length, a, b, 1)) for a, b in cuts]
    count = core.as_int(indices_or_sections, "the number of sections")
    if count < 1:
        raise ArgumentError(f"the number of sections must be positive, got {count}")
    sizes = tuple((length + count - 1 - k) // count for k in range(count))
    return list(core.split(ary, sizes, axis))


@implements("split")
def split(ary: Array, indices_or_sections: Axes, axis: int = 0) -> list[Tensor]:
    pieces = array_split(ary, indices_or_sections, axis)
    if core.rank(indices_or_sections):
        return pieces
    if dims.shapes_differ(pieces[0].shape, pieces[-1].shape):
        raise ArgumentError(f"{core.shape(ary)} has no {len(pieces)} equal parts on axis {axis}")
    return [core.reshape(piece, pieces[-1].shape) for piece in pieces]  # run time checks the rest


register(
    {
        "vsplit": lambda ary, indices_or_sections: split(ary, indices_or_sections, 0),
        "dsplit": lambda ary, indices_or_sections: split(ary, indices_or_sections, 2),
        "hsplit": lambda ary, indices_or_sections: split(
            ary, indices_or_sections, min(core.rank(ary) - 1, 1)
        ),
    }
)


@implements("meshgrid")
def meshgrid(*xi: Array, sparse: bool = False, indexing: str = "xy") -> tuple[Tensor, ...]:
    if indexing not in ("xy", "ij"):
        refuse("indexing", indexing, "xy", "ij")
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    lines = [
        core.expand_dims(flat(x), [k for k in range(len(xi)) if k != axis])
        for x, axis in zip(xi, axes, strict=True)
    ]
    return tuple(lines if sparse else core.broadcast_arrays(*lines))


@implements("lib.stride_tricks.sliding_window_view")
def sliding_window_view(x: Array, window_shape: Axes, axis: Axes = None) -> Tensor:
    x, widths = core.asarray(x), core.as_shape(window_shape)
    axes = range(x.ndim) if axis is None else core.as_ints(axis, "the axis")
    if len(axes) != len(widths):
        raise ArgumentError(f"the window {widths} needs as many axes, got {len(axes)}")
    for k, width in zip([core.normalize_axis(k, x.ndim) for k in axes], widths, strict=True):
        if dims.less(x.shape[k], width):
            raise ArgumentError(f"a window of {width} does not fit in an axis of {x.shape[k]}")
        starts = core.expand_dims(core.arange(x.shape[k] - width + 1), 1)
        x = core.moveaxis(core.take(x, starts + core.arange(width), k), k + 1, -1)
    return x


@implements("apply_along_axis")
def apply_along_axis(
    func1d: Callable[..., Array], axis: int, arr: Array, *args: object, **kwargs: object
) -> Tensor:
    arr, axis = along(arr, axis)
    others = core.replace_at(arr.shape, axis)
    rows = core.reshape(core.moveaxis(arr, axis, -1), (math.prod(others), arr.shape[axis]))
    results = core.stack([func1d(row, *args, **kwargs) for row in rows])
    added = results.ndim - 1
    laid_out = core.reshape(results, others + results.shape[1:])
    return core.moveaxis(laid_out, range(-added, 0), range(axis, axis + added))


@implements("apply_over_axes")
def apply_over_axes(func: Callable[..., Array], a: Array, axes: Axes) -> Tensor:
    for axis in core.normalize_axes(axes, core.rank(a)):
        result = func(a, axis)
        a = result if core.rank(result) == core.rank(a) else core.expand_dims(result, axis)
    return a


def _pairs(values: Array, rank: int) -> list[tuple[Tensor, ...]]:
    """A (before, after) pair for each axis, from one value, one pair or all of them."""
    return [core.unstack(row) for row in core.broadcast_to(values, (rank, 2))]


_STATISTICS = {
    "maximum": statistics.amax,
    "minimum": statistics.amin,
    "mean": statistics.mean,
    "median": statistics.median,
}


def _border(x: Tensor, axis: int, side: int, width: Size, mode: str, value: Tensor) -> Tensor:
    """What goes before (side 0) or after (side 1) an axis."""
    shape: Shape = core.replace_at(x.shape, axis, width)
    if mode == "linear_ramp":
        edge = core.slice_axis(x, axis, x.shape[axis] - 1 if side else 0, 1)
        steps = core.iota(shape, axis, dtypes.FLOAT64)
        value = value + (edge - value) * (core.flip(steps, axis) if side else steps) / width
        value = core.floor(value) if dtypes.is_integer(x.dtype) else value
    elif mode in _STATISTICS:
        value = _STATISTICS[mode](x, axis, keepdims=True)
        is_rounded = dtypes.is_integer(x.dtype) and dtypes.is_float(value.dtype)
        value = core.round_even(value) if is_rounded else value
    return core.full(shape, value, x.dtype)


@implements("pad")
def pad(
    array: Array,
    pad_width: Array,
    mode: str = "constant",
    *,
    constant_values: Array = 0,
    end_values: Array = 0,
) -> Tensor:
    x = core.asarray(array)
    if isinstance(pad_width, dict):
        given = {core.normalize_axis(k, x.ndim): width for k, width in pad_width.items()}
        pad_width = [np.broadcast_to(given.get(k, 0), 2) for k in range(x.ndim)]
    widths = [core.as_shape(pair, "a width") for pair in _pairs(pad_width, x.ndim)]
    if any(dims.less(width, 0) for pair in widths for width in pair):
        raise ArgumentError(f"the widths may not be negative, got {widths}")
    modes = ("constant", "empty", "linear_ramp", *padding.COPYING, *_STATISTICS)
    if mode not in modes:
        refuse("mode", mode, *modes)
    values = core.asarray(end_values if mode == "linear_ramp" else constant_values)
    if mode in ("constant", "empty") and values.value is not None and not values.value.any():
        return core.pad(x, widths)
    for axis, (pair, ends) in enumerate(zip(widths, _pairs(values, x.ndim), strict=True)):
        if mode in padding.COPYING:
            x = padding.copying_along(x, axis, pair[0], pair[1], mode)
        else:
            first, last = (_border(x, axis, side, pair[side], mode, ends[side]) for side in (0, 1))
            x = core.concat([first, x, last], axis)
    return x


register(
    {
        "shape": lambda a: core.shape(a),
        "ndim": lambda a: core.rank(a),
        "copy": lambda a: strong(a),
        "ravel": lambda a, order="C": methods.reshape(a, math.prod(core.shape(a)), order=order),
        "squeeze": lambda a, axis=None: core.squeeze(a, axis),
        "expand_dims": lambda a, axis: core.expand_dims(a, axis),
        "transpose": lambda a, axes=None: core.transpose(a, axes),
        "swapaxes": lambda a, axis1, axis2: core.swapaxes(a, axis1, axis2),
        "moveaxis": lambda a, source, destination: core.moveaxis(a, source, destination),
        "matrix_transpose": lambda x: core.swapaxes(x, -1, -2),
        "broadcast_to": lambda array, shape: core.broadcast_to(array, shape),
        "broadcast_arrays": lambda *args: tuple(core.broadcast_arrays(*args)),
        "flip": lambda m, axis=None: core.flip(m, axis),
        "flipud": lambda m: core.flip(m, 0),
        "fliplr": lambda m: core.flip(m, 1),
        "tile": lambda A, reps: core.tile(A, reps),
        "unstack": lambda x, *, axis=0: core.unstack(x, axis),
        "zeros_like": lambda a, dtype=None, *, shape=None: full_like(a, 0, dtype, shape=shape),
        "ones_like": lambda a, dtype=None, *, shape=None: full_like(a, 1, dtype, shape=shape),
        "zeros": lambda shape, dtype=None: core.zeros(shape, dtype or dtypes.FLOAT64),
        "ones": lambda shape, dtype=None: core.ones(shape, dtype or dtypes.FLOAT64),
    }
)
