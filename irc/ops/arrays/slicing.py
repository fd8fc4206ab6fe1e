"""Slices given by vectors of bounds, and their gradients."""

from typing import Any

from irc import core, dims, dtypes
from irc.core import Array
from irc.dims import Shape
from irc.errors import ArgumentError
from irc.nn.checks import checked, is_run_time, shaped
from irc.ops.attributes import non_negative
from irc.ops.base import operator, pullback


def _block(shape: Shape, begin: Any, size: Any) -> tuple[Shape, Shape]:
    """The starts and sizes of a Slice, with each -1 among the sizes spelled out."""
    starts = core.as_shape(begin, "begin")
    if is_run_time(size):
        rest = core.asarray(shape) - core.as_indices(begin)
        size = core.where(size == -1, rest, size)
    sizes = core.as_shape(size, "size")
    if not len(starts) == len(sizes) == len(shape):
        raise ArgumentError(f"begin {starts} and size {sizes} need one item for each of {shape}")
    spans = zip(shape, starts, sizes, strict=True)
    return starts, tuple(n - start if dims.same(k, -1) else k for n, start, k in spans)


def _unsure_axes(shape: Shape, starts: Shape, sizes: Shape) -> list[int]:
    spans = enumerate(zip(shape, starts, sizes, strict=True))
    return [axis for axis, (n, start, size) in spans if dims.less(n, start + size) is None]


@operator("Slice")
def slice_block(x: Array, begin: Any, size: Any) -> Array:
    """The block of `size` elements from `begin`. A size of -1 reaches to the end."""
    x = core.asarray(x)
    return core.window(x, *_block(x.shape, begin, size))


@operator("SliceGrad")
def slice_grad(dy: Array, x: Array, begin: Any, size: Any) -> Array:
    """The gradient of Slice: dy in its place among zeros."""
    x = core.asarray(x)
    starts, sizes = _block(x.shape, begin, size)
    core.window(x, starts, sizes)  # refuses a block that does not fit
    dy = shaped(dy, sizes, "dy")
    for axis in _unsure_axes(x.shape, starts, sizes):
        dy = core.index_add(starts[axis] + core.arange(sizes[axis]), dy, x.shape[axis], axis)
        starts = core.replace_at(starts, axis, 0)
    return core.embed(dy, x.shape, starts)


def _subscript(
    begin: Any,
    end: Any,
    strides: Any,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> tuple[Any, ...]:
    """The key of the `x[key]` that a strided slice stands for."""
    begin, end = (checked(v, "begin and end", rank=1, kinds="iu") for v in (begin, end))
    steps = core.as_ints(strides, "the strides")
    if dims.differ(begin.shape[0], len(steps)) or dims.differ(end.shape[0], len(steps)):
        lengths = f"{begin.shape[0]}, {end.shape[0]} and {len(steps)}"
        raise ArgumentError(f"begin, end and strides must have one length, got {lengths}")

    def item(k: int) -> Any:
        if ellipsis_mask >> k & 1:
            return ...
        if new_axis_mask >> k & 1:
            return None
        if shrink_axis_mask >> k & 1:
            return begin[k] if begin.value is None else int(begin[k])
        start, stop = (
            None if m >> k & 1 else v[k] for m, v in ((begin_mask, begin), (end_mask, end))
        )
        return slice(start, stop, steps[k])

    return tuple(map(item, range(len(steps))))


def _sliced(x: Array, key: tuple[Any, ...]) -> Array:
    # An index that only run time knows would count as an array index, and could move axes.
    known = [slice(k, _after(k)) if isinstance(k, core.Tensor) else k for k in key]
    y = core.getitem(x, tuple(known))
    kept = [k for k in key if not isinstance(k, int)]
    ellipsis = next((at for at, k in enumerate(kept) if k is ...), len(kept))
    shrunk = [at for at, k in enumerate(kept) if isinstance(k, core.Tensor)]
    return core.squeeze(y, [at if at < ellipsis else at - len(kept) for at in shrunk])


def _after(index: Array) -> Array:
    return core.where(index == -1, 2**62, core.as_indices(index) + 1)


def _unsliced(dy: Array, shape: Any, key: tuple[Any, ...]) -> Array:
    x = core.zeros(shape, core.dtype_of(dy))
    dy = shaped(dy, _sliced(x, key).shape, "dy")
    if not dtypes.is_inexact(x.dtype):
        return _set_in_zeros(x, key, dy)
    return pullback(lambda x: _sliced(x, key), (x,), dy)[0]


def _set_in_zeros(x: Array, key: tuple[Any, ...], dy: Array) -> Array:
    positions = _sliced(core.arange(x.size).reshape(x.shape), key)
    return core.reshape(core.index_add(positions, dy, x.size), x.shape)


def _one_bit(mask: Any) -> int:
    mask = non_negative(mask)
    if mask & (mask - 1):
        raise ValueError("must have one bit set at most")
    return mask


_MASKS: dict[str, Any] = {
    "begin_mask": non_negative,
    "end_mask": non_negative,
    "ellipsis_mask": _one_bit,
    "new_axis_mask": non_negative,
    "shrink_axis_mask": non_negative,
}


@operator("StridedSlice", **_MASKS)
def strided_slice(
    x: Array,
    begin: Any,
    end: Any,
    strides: Any,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    """`x[begin[0]:end[0]:strides[0], ...]`, where bit k of a mask changes item k.

    From the strongest: ellipsis_mask makes it `...`, new_axis_mask `None`, and shrink_axis_mask the
    index begin[k]; begin_mask and end_mask leave a bound out.
    """
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return _sliced(x, _subscript(begin, end, strides, *masks))


@operator("StridedSliceV2", **_MASKS)
def strided_slice_v2(
    x: Array,
    begin: Any,
    end: Any,
    strides: Any,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    """The same as StridedSlice."""
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return _sliced(x, _subscript(begin, end, strides, *masks))


@operator("StridedSliceGrad", **_MASKS)
def strided_slice_grad(
    dy: Array,
    x_shape: Any,
    begin: Any,
    end: Any,
    strides: Any,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    """The gradient of StridedSlice: dy in its places among zeros."""
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return _unsliced(dy, x_shape, _subscript(begin, end, strides, *masks))


@operator("StridedSliceV2Grad", **_MASKS)
def strided_slice_v2_grad(
    x_shape: Any,
    begin: Any,
    end: Any,
    strides: Any,
    dy: Array,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    """StridedSliceGrad with dy last."""
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return _unsliced(dy, x_shape, _subscript(begin, end, strides, *masks))
