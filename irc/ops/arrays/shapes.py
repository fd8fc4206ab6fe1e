"""Operators that describe an array, or rearrange all of its elements."""

import itertools
import math
from typing import Any

from irc import core, dims, dtypes
from irc.core import Array
from irc.dims import Shape
from irc.errors import ArgumentError
from irc.nn.checks import arrays, checked, is_run_time, shaped
from irc.ops.attributes import integer, ints, optional, positive
from irc.ops.base import operator


@operator("Shape")
def shape_of(x: Array) -> Shape:
    """The shape, as a tuple."""
    return core.shape(x)


@operator("TensorShape")
def tensor_shape(x: Array) -> Array:
    """The shape, as an int64 vector."""
    return core.cast(core.shape(x), dtypes.INT64)


@operator("DynamicShape")
def dynamic_shape(x: Array) -> Array:
    """An older name of TensorShape."""
    return tensor_shape(x)


@operator("Rank")
def rank_of(x: Array) -> int:
    """The number of axes."""
    return core.rank(x)


@operator("Size")
def size_of(x: Array) -> Any:
    """The number of elements."""
    return math.prod(core.shape(x))


@operator("DType")
def dtype_of(x: Array) -> Any:
    """The type of the elements."""
    return core.dtype_of(x)


@operator("InvertPermutation")
def invert_permutation(perm: Any) -> tuple[int, ...]:
    """The tuple that holds k at position perm[k]."""
    return core.invert_permutation(perm)


@operator("Reshape")
def reshape(x: Array, shape: Any) -> Array:
    """The elements in row-major order under a new shape, in which one size may be -1."""
    if is_run_time(shape):
        shape = core.as_indices(shape)
        rest = core.maximum(abs(core.reduce_prod(shape)), 1)
        shape = core.where(shape == -1, size_of(x) // rest, shape)
    return core.reshape(x, shape)


@operator("TransShape")
def trans_shape(x: Array, shape: Any) -> Array:
    """A reshape: irc has no device layouts to convert between."""
    return reshape(x, shape)


@operator("Flatten")
def flatten(x: Array) -> Array:
    """A matrix with one row for each index of the first axis."""
    x = checked(x, "x", min_rank=1)
    return core.reshape(x, (x.shape[0], math.prod(x.shape[1:])))


@operator("FlattenGrad")
def flatten_grad(dy: Array, shape: Any) -> Array:
    """The gradient of Flatten for an input of the given shape."""
    return core.reshape(dy, shape)


@operator("ExpandDims")
def expand_dims(x: Array, axis: Any) -> Array:
    """Insert an axis of size 1."""
    return core.expand_dims(x, core.as_int(axis, "the axis"))


@operator("Squeeze", axis=ints())
def squeeze(x: Array, *, axis: Any = ()) -> Array:
    """Remove the given axes, or every axis of size 1."""
    return core.squeeze(x, axis or None)


@operator("Transpose")
def transpose(x: Array, perm: Any) -> Array:
    """Axis k of the result is axis perm[k] of x."""
    return core.transpose(x, perm)


@operator("BroadcastTo", shape=core.as_shape)
def broadcast_to(x: Array, *, shape: Any) -> Array:
    """Broadcast to a shape, in which -1 keeps the size of x's axis."""
    return dynamic_broadcast_to(x, shape)


@operator("DynamicBroadcastTo")
def dynamic_broadcast_to(x: Array, shape: Any) -> Array:
    """BroadcastTo with the shape as an input."""
    if is_run_time(shape):
        own = (-1,) * (len(shape) - core.rank(x)) + core.shape(x)
        shape = core.where(shape == -1, core.asarray(own), shape)
    x, shape = core.asarray(x), core.as_shape(shape)
    own = (-1,) * (len(shape) - x.ndim) + x.shape
    return core.broadcast_to(
        x, [own[k] if dims.same(size, -1) else size for k, size in enumerate(shape)]
    )


@operator("DynamicBroadcastGradientArgs")
def dynamic_broadcast_gradient_args(first: Any, second: Any) -> tuple[Array, ...]:
    """For each shape, the axes of their broadcast on which it is 1 or missing; none if equal."""
    shapes = core.as_shape(first), core.as_shape(second)
    rank = len(dims.broadcast_shapes(*shapes))
    a, b = (core.asarray((1,) * (rank - len(shape)) + shape) for shape in shapes)
    unequal = core.reduce_any(a != b) | (len(shapes[0]) != len(shapes[1]))
    return tuple(core.flatnonzero((sizes == 1) & unequal) for sizes in (a, b))


@operator("Tile")
def tile(x: Array, multiples: Any) -> Array:
    """Repeat x along each axis. The shorter of its shape and `multiples` gains leading 1s."""
    multiples = core.as_shape(multiples, "the multiples")
    if any(dims.less(count, 0) for count in multiples):
        raise ArgumentError(f"the multiples may not be negative, got {multiples}")
    return core.tile(x, multiples)


@operator("Concat")
def concat(xs: Any, *, axis: int = 0) -> Array:
    """Join a tuple or list of arrays along an axis."""
    return core.concat(xs, axis)


@operator("ConcatOffset")
def concat_offset(xs: Any, *, N: int = 2, axis: int = 0) -> tuple[Shape, ...]:
    """The coordinates at which each array starts in their concatenation. N is not consulted."""
    xs = arrays(xs, "the input")
    axis = core.normalize_axis(axis, xs[0].ndim)
    starts = itertools.accumulate((x.shape[axis] for x in xs[:-1]), initial=0)
    return tuple(core.replace_at((0,) * xs[0].ndim, axis, start) for start in starts)


@operator("Stack")
def stack(xs: Any, *, axis: int = 0) -> Array:
    """Join a tuple or list of arrays of one shape along a new axis."""
    xs = arrays(xs, "the input")
    return core.stack([shaped(x, xs[0].shape, "each array") for x in xs], axis)


@operator("Split", output_num=positive)
def split(x: Array, *, axis: int = 0, output_num: int = 1) -> tuple[Array, ...]:
    """Cut an axis into equal pieces."""
    x = core.asarray(x)
    axis = core.normalize_axis(axis, x.ndim)
    size = x.shape[axis]
    if dims.differ(size % output_num, 0):
        raise ArgumentError(f"an axis of size {size} does not split into {output_num} equal pieces")
    if isinstance(size, dims.Dim):  # a reshape fails at run time where slices would drop the rest
        parts = core.replace_at(x.shape, axis, output_num, size // output_num)
        return core.unstack(core.reshape(x, parts), axis)
    return core.split(x, (size // output_num,) * output_num, axis)


@operator("Unstack", num=optional(integer))
def unstack(x: Array, *, axis: int = 0, num: Any = None) -> tuple[Array, ...]:
    """The slices along an axis, whose size `num` must be if it is given."""
    x = checked(x, "x", min_rank=1)
    axis = core.normalize_axis(axis, x.ndim)
    if num is not None:
        if dims.differ(x.shape[axis], num):
            raise ArgumentError(f"num is {num}, but axis {axis} has size {x.shape[axis]}")
        x = core.reshape(x, core.replace_at(x.shape, axis, num))
    return core.unstack(x, axis)


@operator("ReverseV2", axis=ints())
def reverse(x: Array, *, axis: Any) -> Array:
    """Reverse the given axes."""
    return core.flip(x, axis)


@operator(
    "ReverseSequence",
    derived=lambda op, *_: {"seq_dim_": op.seq_dim, "batch_dim_": op.batch_dim},
)
def reverse_sequence(x: Array, seq_lengths: Array, *, seq_dim: int, batch_dim: int = 0) -> Array:
    """Reverse the first seq_lengths[b] steps of each sequence b, and keep the rest in place."""
    x = checked(x, "x", min_rank=2)
    time, batch = core.normalize_axes((seq_dim, batch_dim), x.ndim)
    lengths = shaped(core.as_indices(seq_lengths), (x.shape[batch],), "seq_lengths")
    known = lengths.value
    if known is not None and (
        any(known < 0) or dims.less(x.shape[time], int(known.max(initial=0)))
    ):
        raise ArgumentError(f"seq_lengths must lie in [0, {x.shape[time]}], got {known}")
    lengths = core.expand_dims(lengths, [k for k in range(x.ndim) if k != batch])
    steps = core.iota(x.shape, time)
    return core.take_along(x, core.where(steps < lengths, lengths - 1 - steps, steps), time)


@operator("Roll", shift=ints(), axis=ints())
def roll(x: Array, *, shift: Any, axis: Any) -> Array:
    """Move the elements `shift` places along each axis; those that fall off come round again."""
    x = core.asarray(x)
    if len(shift) != len(axis):
        raise ArgumentError(f"shift {shift} and axis {axis} must have the same length")
    for places, along in zip(shift, axis, strict=True):
        size = x.shape[core.normalize_axis(along, x.ndim)]
        moved = places % dims.maximum(size, 1)
        x = core.concat(core.split(x, (size - moved, moved), along)[::-1], along)
    return x
