"""Operators that read sizes, make arrays or move their elements."""

import math
from typing import Any

import numpy as np

from irc import core, dims, dtypes
from irc.core import Array
from irc.core.primitive import known_sizes, sizes_tensor
from irc.errors import ArgumentError
from irc.nn.padding import copying_along
from irc.onnx.importer.registry import choose, onnx_op
from irc.onnx.importer.tensors import check_filled, dtype_for

_NO_END = 2**31 - 1  # exporters spell "to the end" as this or more


def is_known(x: Array) -> bool:
    """Whether an integer tensor's elements are numbers, or formulas in the inputs' sizes."""
    return x.value is not None or known_sizes(x) is not None


@onnx_op("Shape")
def shape_of(x: Array, *, start: int = 0, end: int | None = None) -> Array:
    return sizes_tensor(np.array(x.shape[start:end], object))


@onnx_op("Size")
def size_of(x: Array) -> Array:
    return sizes_tensor(np.array(math.prod(x.shape), object))


@onnx_op("Reshape", since=5)
def reshape(x: Array, shape: Array, *, allowzero: int = 0) -> Array:
    sizes = [_reshaped_size(x, shape[k], k, allowzero) for k in range(len(shape))]
    if any(isinstance(size, core.Tensor) for size in sizes):
        # Any size that only run time knows may turn out to be the -1.
        asked = core.cast(core.stack(sizes), "int64")
        rest = core.maximum(core.reduce_prod(core.absolute(asked)), 1)
        settled = core.where(asked < 0, math.prod(x.shape) // rest, asked)
        sizes = [
            core.as_size(settled[k]) if isinstance(size, core.Tensor) else size
            for k, size in enumerate(sizes)
        ]
    return core.reshape(x, sizes)


def _reshaped_size(x: Array, asked: Array, axis: int, allowzero: int) -> Any:
    copies = not allowzero and axis < x.ndim
    if not is_known(asked):
        return core.where(asked == 0, x.shape[axis], asked) if copies else asked
    size = core.as_size(asked)
    return x.shape[axis] if copies and dims.same(size, 0) else size


@onnx_op("Flatten")
def flatten(x: Array, *, axis: int = 1) -> Array:
    axis = axis if axis == x.ndim else core.normalize_axis(axis, x.ndim)
    return core.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@onnx_op("Squeeze")
def squeeze(x: Array, given: Array = None, *, axes: Any = None) -> Array:
    return core.squeeze(x, axes if given is None else given)


@onnx_op("Unsqueeze")
def unsqueeze(x: Array, given: Array = None, *, axes: Any = None) -> Array:
    return core.expand_dims(x, axes if given is None else given)


@onnx_op("Transpose")
def transpose(x: Array, *, perm: Any = None) -> Array:
    return core.transpose(x, perm)


@onnx_op("Concat", since=4)
def concat(*xs: Array, axis: int) -> Array:
    return core.concat(xs, axis)


@onnx_op("Split", since=2)
def split(
    x: Array,
    given: Array = None,
    *,
    axis: int = 0,
    split: Any = None,
    num_outputs: int | None = None,
    output_count: int,
) -> tuple[Array, ...]:
    total = x.shape[core.normalize_axis(axis, x.ndim)]
    if given is None and split is None:
        if num_outputs not in (None, output_count):
            raise ArgumentError(f"num_outputs is {num_outputs}, but it has {output_count} outputs")
        each = total // output_count if num_outputs is None else -(-total // output_count)
        split = [each] * (output_count - 1) + [total - each * (output_count - 1)]
    sizes = core.as_shape(split if given is None else given)
    if dims.differ(sum(sizes), total) or len(sizes) != output_count:
        raise ArgumentError(f"cannot split {total} into {output_count} parts of the sizes {sizes}")
    return core.split(x, sizes, axis)


@onnx_op("Slice")
def slice_(
    x: Array,
    first: Array = None,
    last: Array = None,
    along: Array = None,
    steps: Array = None,
    *,
    starts: Any = None,
    ends: Any = None,
    axes: Any = None,
) -> Array:
    if starts is not None:
        first, last, along = core.asarray(starts), core.asarray(ends), axes
    count = len(first)
    axes = core.normalize_axes(range(count) if along is None else along, x.ndim)
    strides = (1,) * count if steps is None else core.as_ints(steps, "the steps")
    key = [slice(None)] * x.ndim
    for axis, start, stop, step in zip(axes, first, last, strides, strict=True):
        start, stop = (core.as_size(bound) if is_known(bound) else bound for bound in (start, stop))
        if step < 0:
            start = _backward_start(start, x.shape[axis])
        if isinstance(stop, int) and step < 0 and stop <= -_NO_END:
            stop = None
        key[axis] = slice(start, stop, step)
    return x[tuple(key)]


def _backward_start(start: Any, size: Any) -> Any:
    """ONNX moves a start before the first element onto it, where Python's slice would be empty."""
    if isinstance(start, core.Tensor) or dims.less(start, 0) is None:
        return core.where(core.less(start, -size), 0, start)
    if isinstance(start, int) and start >= _NO_END:
        return None
    return dims.maximum(start + size, 0) if start < -1 else start


@onnx_op("Expand")
def expand(x: Array, shape: Array) -> Array:
    sizes = dims.broadcast_shapes(x.shape, core.as_shape(shape))
    check_filled(sizes, x)
    return core.broadcast_to(x, sizes)


@onnx_op("Tile", since=6)
def tile(x: Array, repeats: Array) -> Array:
    if len(repeats) != x.ndim:
        raise ArgumentError(f"it has {len(repeats)} repeats for rank {x.ndim}")
    counts = core.as_shape(repeats)
    check_filled(tuple(a * b for a, b in zip(counts, x.shape, strict=True)), x)
    return core.tile(x, counts)


@onnx_op("ConstantOfShape")
def constant_of_shape(shape: Array, *, value: Any = None) -> Array:
    return expand(core.asarray(np.float32(0) if value is None else value.reshape(())), shape)


@onnx_op("EyeLike")
def eye_like(x: Array, *, dtype: int | None = None, k: int = 0) -> Array:
    ones = core.iota(x.shape, 0) + k == core.iota(x.shape, 1)
    return core.cast(ones, x.dtype if dtype is None else dtype_for(dtype))


@onnx_op("Range")
def range_(start: Array, limit: Array, delta: Array, *, stash_type: int = 1) -> Array:
    dtype = start.dtype
    start, limit, delta = (core.widen(core.reshape(x, ())) for x in (start, limit, delta))
    if dtypes.is_float(dtype):
        count = core.cast(core.ceil((limit - start) / delta), "int64")
    else:
        count = -((start - limit) // delta)
    size = core.as_size(core.maximum(count, 0))
    check_filled((size,), core.asarray(0))
    return core.cast(start + core.arange(size, start.dtype) * delta, dtype)


@onnx_op("Trilu")
def trilu(x: Array, k: Array = None, *, upper: int = 1) -> Array:
    diagonal = core.iota(x.shape[-2:], 1) - core.iota(x.shape[-2:], 0)
    k = 0 if k is None else core.reshape(k, ())
    return core.where(diagonal >= k if upper else diagonal <= k, x, core.cast(0, x.dtype))


_PAD_MODES = {mode: mode for mode in ("constant", "edge", "wrap", "reflect")}


@onnx_op("Pad", since=2)
def pad(
    x: Array,
    given: Array = None,
    fill: Array = None,
    axes: Array = None,
    *,
    mode: str = "constant",
    pads: Any = None,
    value: float = 0.0,
) -> Array:
    mode, along = choose(_PAD_MODES, mode, "mode"), core.normalize_axes(axes, x.ndim)
    given = core.asarray(pads) if given is None else given
    widths = [_width(given[k]) for k in range(len(given))]
    pairs = dict(
        zip(along, zip(widths[: len(along)], widths[len(along) :], strict=True), strict=True)
    )
    spread = [pairs.get(axis, (0, 0)) for axis in range(x.ndim)]
    grown = [[dims.maximum(width, 0) for width in pair] for pair in spread]
    cuts = [[dims.maximum(-width, 0) for width in pair] for pair in spread]
    check_filled(tuple(n + sum(pair) for n, pair in zip(x.shape, grown, strict=True)), x)
    if mode == "constant":
        fill = core.cast(value, x.dtype) if fill is None else core.reshape(fill, ())
        padded = core.pad(x, grown)
        if fill.value is None or fill.value != 0:
            padded = core.where(core.pad(core.ones(x.shape, "bool"), grown), padded, fill)
        return _cropped(padded, cuts)
    x = _cropped(x, cuts)
    for axis, (before, after) in enumerate(grown):
        x = copying_along(x, axis, before, after, mode)
    return x


def _cropped(x: Array, cuts: list[list[Any]]) -> Array:
    sizes = tuple(size - sum(pair) for size, pair in zip(x.shape, cuts, strict=True))
    return core.window(x, tuple(before for before, _ in cuts), sizes)


def _width(width: Array) -> Any:
    """A size that may be negative, though a symbol never is."""
    if is_known(width):
        return core.as_size(width)
    return core.as_size(core.maximum(width, 0)) - core.as_size(core.maximum(-width, 0))


@onnx_op("DepthToSpace")
def depth_to_space(x: Array, *, blocksize: int, mode: str = "DCR") -> Array:
    (n, c, h, w), b = x.shape, blocksize
    orders = {
        "DCR": ((b, b, c // (b * b)), (0, 3, 4, 1, 5, 2)),
        "CRD": ((c // (b * b), b, b), (0, 1, 4, 2, 5, 3)),
    }
    channels, perm = choose(orders, mode, "mode")
    return x.reshape(n, *channels, h, w).transpose(perm).reshape(n, c // (b * b), h * b, w * b)


@onnx_op("SpaceToDepth")
def space_to_depth(x: Array, *, blocksize: int, mode: str = "DCR") -> Array:
    (n, c, h, w), b = x.shape, blocksize
    perm = choose({"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)}, mode, "mode")
    blocks = x.reshape(n, c, h // b, b, w // b, b)
    return blocks.transpose(perm).reshape(n, c * b * b, h // b, w // b)
