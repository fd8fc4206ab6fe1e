"""Primitives that make arrays or move their elements, and the functions that apply them."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from irc import dims, dtypes
from irc.core.primitive import Emitter, Primitive, Wire, known_sizes
from irc.core.primitives.convert import asarray, cast, promote
from irc.core.tensor import Array, NDArray, Tensor, Type
from irc.dims import Dim, Shape, Size, differ, same, same_shape
from irc.errors import ArgumentError
from irc.support import tree

Axes = Any  # an int, a sequence of ints, or a concrete integer tensor


def as_int(value: Any, what: str) -> int:
    """An argument that must be known while the graph is built."""
    if isinstance(value, Tensor):
        value = value.concrete(what)
    if isinstance(value, Dim):
        return value.__index__()
    if isinstance(value, np.ndarray) and value.size == 1 and dtypes.is_integer(value.dtype):
        return int(value.item())
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise ArgumentError(f"{what} must be an integer, got {value!r:.60}")
    return int(value)


def as_ints(value: Axes, what: str) -> tuple[int, ...]:
    if isinstance(value, Tensor):
        value = value.concrete(what)
    if isinstance(value, np.ndarray):
        value = value.reshape(-1).tolist()
    items = value if isinstance(value, tuple | list | range) else [value]
    return tuple(as_int(item, what) for item in items)


def _sized_kernel(n: NDArray) -> NDArray:
    if n < 0:
        raise ArgumentError(f"a size computed at run time is {n}, and may not be negative")
    return np.zeros((int(n), 0), bool)


SIZED = Primitive(
    "CoreSized",
    kernel=_sized_kernel,
    infer=lambda n: Type(dtypes.BOOL, (dims.fresh(), 0)),
    lower=lambda emit, n: emit(
        "Expand",
        emit.constant([[]], dtypes.BOOL),
        emit("Concat", emit("Reshape", n, emit.int64([1])), emit.int64([0]), axis=0),
    ),
)


def as_size(value: Any, what: str = "a size") -> Size:
    """An int or a Dim. An integer that only run time knows becomes a new symbol."""
    if isinstance(value, Dim):
        return value
    if isinstance(value, Tensor) and value.value is None:
        if not dtypes.is_integer(value.dtype) or differ(math.prod(value.shape), 1):
            raise ArgumentError(f"{what} must be one integer, got a {value.describe()} array")
        known = known_sizes(value)
        if known is not None:
            return known.item()
        return SIZED(cast(reshape(value, ()), dtypes.INT64)).shape[0]
    return as_int(value, what)


def as_shape(value: Any, what: str = "a shape") -> Shape:
    """Sizes from one size, a sequence of them or an integer vector."""
    if isinstance(value, Tensor) and value.value is None and value.ndim == 1:
        value = [slice_axis(value, 0, k, 1) for k in range(value.shape[0])]
    if isinstance(value, tuple | list):
        return tuple(as_size(item, what) for item in value)
    if isinstance(value, Dim) or (isinstance(value, Tensor) and value.value is None):
        return (as_size(value, what),)
    return as_ints(value, what)


def normalize_axis(axis: Any, rank: int) -> int:
    axis = as_int(axis, "the axis")
    if not -rank <= axis < rank:
        raise ArgumentError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def normalize_axes(axes: Axes, rank: int) -> tuple[int, ...]:
    """Non-negative axes in the order given. None means all."""
    if axes is None:
        return tuple(range(rank))
    found = tuple(normalize_axis(axis, rank) for axis in as_ints(axes, "the axis"))
    if len(set(found)) < len(found):
        raise ArgumentError(f"the axes {as_ints(axes, 'the axis')} name an axis twice")
    return found


def replace_at(items: Sequence[Any], position: int, *new: Any) -> tuple[Any, ...]:
    """The items with the one at a non-negative position replaced by any number of others."""
    return (*items[:position], *new, *items[position + 1 :])


def _check_sizes(shape: Shape) -> Shape:
    if any(type(size) is not Dim and size < 0 for size in shape):
        raise ArgumentError(f"the shape {shape} has a negative size")
    return shape


RESHAPE = Primitive(
    "CoreReshape",
    kernel=lambda x, *, shape: x.reshape(shape),
    infer=lambda x, *, shape: Type(x.dtype, shape),
    lower=lambda emit, x, *, shape: emit("Reshape", x, emit.int64(shape), allowzero=1),
    batch=lambda x, *, shape: reshape(x, (x.shape[0], *shape)),
    linear=(0,),
    on_sizes=True,
)


def reshape(x: Array, shape: Any) -> Array:
    """One size may be -1."""
    x = asarray(x)
    shape = asked = as_shape(shape)
    total = math.prod(x.shape)
    free = [k for k, size in enumerate(shape) if same(size, -1)]
    if len(free) == 1:
        rest = math.prod(replace_at(shape, free[0]))
        shape = replace_at(shape, free[0], -1 if same(rest, 0) else total // rest)
    if differ(math.prod(shape), total) or any(dims.less(size, 0) for size in shape):
        raise ArgumentError(f"cannot reshape {x.shape} to {asked}")
    return x if same_shape(shape, x.shape) else RESHAPE(x, shape=shape)


def expand_dims(x: Array, axis: Axes) -> Array:
    x = asarray(x)
    rank = x.ndim + len(as_ints(axis, "the axis"))
    shape = list(x.shape)
    for position in sorted(normalize_axes(axis, rank)):
        shape.insert(position, 1)
    return reshape(x, shape)


def squeeze(x: Array, axis: Axes = None) -> Array:
    x = asarray(x)
    if axis is None:
        axis = [k for k, size in enumerate(x.shape) if size == 1]
    removed = normalize_axes(axis, x.ndim)
    if any(differ(x.shape[k], 1) for k in removed):
        raise ArgumentError(f"cannot squeeze the axes {removed} of {x.shape}: a size is not 1")
    return reshape(x, [size for k, size in enumerate(x.shape) if k not in removed])


TRANSPOSE = Primitive(
    "CoreTranspose",
    kernel=lambda x, *, perm: x.transpose(perm),
    infer=lambda x, *, perm: Type(x.dtype, tuple(x.shape[k] for k in perm)),
    lower=lambda emit, x, *, perm: emit("Transpose", x, perm=perm),
    batch=lambda x, *, perm: transpose(x, (0, *(k + 1 for k in perm))),
    linear=(0,),
    on_sizes=True,
)


def transpose(x: Array, perm: Axes = None) -> Array:
    x = asarray(x)
    perm = tuple(range(x.ndim))[::-1] if perm is None else normalize_axes(perm, x.ndim)
    if len(perm) != x.ndim:
        raise ArgumentError(f"the permutation {perm} does not fit rank {x.ndim}")
    return x if perm == tuple(range(x.ndim)) else TRANSPOSE(x, perm=perm)


def invert_permutation(perm: Axes) -> tuple[int, ...]:
    perm = normalize_axes(perm, len(as_ints(perm, "the permutation")))
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))


def moveaxis(x: Array, source: Axes, destination: Axes) -> Array:
    x = asarray(x)
    source, destination = normalize_axes(source, x.ndim), normalize_axes(destination, x.ndim)
    perm = [k for k in range(x.ndim) if k not in source]
    for position, axis in sorted(zip(destination, source, strict=True)):
        perm.insert(position, axis)
    return transpose(x, perm)


def swapaxes(x: Array, first: int, second: int) -> Array:
    x = asarray(x)
    first, second = normalize_axis(first, x.ndim), normalize_axis(second, x.ndim)
    return transpose(x, [{first: second, second: first}.get(k, k) for k in range(x.ndim)])


def _batch_broadcast(x: Tensor, *, shape: Shape) -> Tensor:
    lined_up = expand_dims(x, range(1, len(shape) - x.ndim + 2))
    return broadcast_to(lined_up, (x.shape[0], *shape))


BROADCAST = Primitive(
    "CoreBroadcast",
    kernel=lambda x, *, shape: np.broadcast_to(x, shape),
    infer=lambda x, *, shape: Type(x.dtype, shape),
    lower=lambda emit, x, *, shape: emit("Expand", x, emit.int64(shape)),
    batch=_batch_broadcast,
    linear=(0,),
    on_sizes=True,
)


def broadcast_to(x: Array, shape: Any) -> Array:
    x, shape = asarray(x), _check_sizes(as_shape(shape))
    pairs = zip(reversed(x.shape), reversed(shape), strict=False)
    if x.ndim > len(shape) or any(differ(a, 1) and differ(a, b) for a, b in pairs):
        raise ArgumentError(f"cannot broadcast {x.shape} to {shape}")
    return x if same_shape(x.shape, shape) else BROADCAST(x, shape=shape)


def broadcast_arrays(*arrays: Array) -> list[Array]:
    shape = dims.broadcast_shapes(*(asarray(x).shape for x in arrays))
    return [broadcast_to(x, shape) for x in arrays]


def full(shape: Any, value: Array, dtype: Any = dtypes.FLOAT32) -> Array:
    return broadcast_to(cast(value, dtype), shape)


def zeros(shape: Any, dtype: Any = dtypes.FLOAT32) -> Array:
    return full(shape, 0, dtype)


def ones(shape: Any, dtype: Any = dtypes.FLOAT32) -> Array:
    return full(shape, 1, dtype)


def full_like(x: Array, value: Array) -> Array:
    x = asarray(x)
    return full(x.shape, value, x.dtype)


def ones_like(x: Array) -> Array:
    return full_like(x, 1)


def zeros_like(x: Any) -> Any:
    """Zeros of any value's structure: 0 for a Python number, None for what is no number."""
    if tree.is_registered(x):  # first, because in a definition it is a tuple too
        return tree.map_values(zeros_like, x)
    if isinstance(x, tuple | list):
        return type(x)(map(zeros_like, x))
    if type(x) in (bool, int, float, complex, Dim):
        return 0 if isinstance(x, Dim) else type(x)(0)
    return full_like(x, 0) if hasattr(x, "dtype") and not isinstance(x, type) else None


IOTA = Primitive(
    "CoreIota",
    kernel=lambda *, size: np.arange(size, dtype=dtypes.INT64),
    infer=lambda *, size: Type(dtypes.INT64, (size,)),
    lower=lambda emit, *, size: emit("Range", emit.int64(0), emit.int64(size), emit.int64(1)),
)


def arange(size: Any, dtype: Any = dtypes.INT64) -> Array:
    """0, 1, ... up to but not including `size`."""
    return cast(IOTA(size=_check_sizes((as_size(size),))[0]), dtype)


def iota(shape: Shape, axis: int, dtype: Any = dtypes.INT64) -> Array:
    """Each position's index along one axis, with size 1 on the other axes of the shape."""
    axis = normalize_axis(axis, len(shape))
    return reshape(arange(shape[axis], dtype), replace_at((1,) * len(shape), axis, shape[axis]))


def _slice_kernel(x: NDArray, *, starts: Shape, sizes: Shape, steps: Shape) -> NDArray:
    spans = zip(starts, sizes, steps, strict=True)
    result = x[tuple(slice(start, start + size * step, step) for start, size, step in spans)]
    if result.shape != sizes or (result.size and min(starts) < 0):
        raise ArgumentError(f"a slice of {sizes} from {starts} does not fit in {x.shape}")
    return result


def _failing_unless(emit: Emitter, x: Wire, shape: Shape) -> Wire:
    """x, if it has the shape. ONNX's Slice and Pad silently cut short what does not fit."""
    sizes = [n if dims.is_never_negative(n) else n + dims.minimum(n, 0) for n in shape]  # never -1
    return emit("Reshape", x, emit.int64(sizes), allowzero=1)


def _lower_slice(emit: Emitter, x: Wire, *, starts: Shape, sizes: Shape, steps: Shape) -> Wire:
    axes = [k for k, size in enumerate(sizes) if not same(size, x.shape[k]) or steps[k] != 1]
    if not axes:
        return x
    firsts, ends = [starts[k] for k in axes], [starts[k] + sizes[k] * steps[k] for k in axes]
    lasts = [end - steps[k] for k, end in zip(axes, ends, strict=True)]
    room = [x.shape[k] - 1 - last for k, last in zip(axes, lasts, strict=True)]
    fits = all(map(dims.is_never_negative, [*firsts, *room, *(sizes[k] for k in axes)]))
    if not fits:  # a negative bound would count from the end
        firsts = [dims.maximum(first, 0) for first in firsts]
        ends = [dims.maximum(last + 1, 0) for last in lasts]
    part = emit("Slice", x, *map(emit.int64, (firsts, ends, axes, [steps[k] for k in axes])))
    return part if fits else _failing_unless(emit, part, sizes)


SLICE = Primitive(
    "CoreSlice",
    kernel=_slice_kernel,
    infer=lambda x, *, starts, sizes, steps: Type(x.dtype, sizes),
    lower=_lower_slice,
    batch=lambda x, *, starts, sizes, steps: window(
        x, (0, *starts), (x.shape[0], *sizes), (1, *steps)
    ),
    linear=(0,),
    on_sizes=True,
)


def window(x: Array, starts: Shape, sizes: Shape, steps: Shape | None = None) -> Array:
    """On each axis, `size` elements from `start`, a positive `step` apart. They must exist."""
    x, starts, sizes = asarray(x), tuple(starts), _check_sizes(tuple(sizes))
    steps = (1,) * x.ndim if steps is None else as_ints(steps, "a step")
    if not len(starts) == len(sizes) == len(steps) == x.ndim or any(
        dims.less(start, 0) or (dims.less(0, size) and dims.less(n - 1, start + (size - 1) * step))
        for n, start, size, step in zip(x.shape, starts, sizes, steps, strict=True)
    ):
        raise ArgumentError(f"a slice of {sizes} from {starts} does not fit in {x.shape}")
    return x if same_shape(sizes, x.shape) else SLICE(x, starts=starts, sizes=sizes, steps=steps)


def slice_axis(x: Array, axis: int, start: Size, size: Size, step: int = 1) -> Array:
    x = asarray(x)
    axis, rank = normalize_axis(axis, x.ndim), x.ndim
    starts, steps = replace_at((0,) * rank, axis, start), replace_at((1,) * rank, axis, step)
    return window(x, starts, replace_at(x.shape, axis, size), steps)


def split(x: Array, sizes: Shape, axis: int = 0) -> tuple[Array, ...]:
    """Consecutive pieces of the given sizes."""
    starts = itertools.accumulate(sizes, initial=0)
    return tuple(slice_axis(x, axis, a, n) for a, n in zip(starts, sizes, strict=False))


def unstack(x: Array, axis: int = 0) -> tuple[Array, ...]:
    shape = asarray(x).shape
    if not shape:
        raise ArgumentError("cannot iterate over a 0-d array")
    sizes = (1,) * shape[normalize_axis(axis, len(shape))]
    return tuple(squeeze(piece, axis) for piece in split(x, sizes, axis))


def _padded(shape: Shape, before: Shape, after: Shape) -> Shape:
    return tuple(a + n + b for a, n, b in zip(before, shape, after, strict=True))


def _pad_kernel(x: NDArray, *, before: Shape, after: Shape) -> NDArray:
    result = np.zeros(_padded(x.shape, before, after), x.dtype)
    if not x.size:
        return result
    if min(before + after) < 0:
        raise ArgumentError(f"an array of {x.shape} from {before} does not fit in {result.shape}")
    result[tuple(slice(a, a + n) for a, n in zip(before, x.shape, strict=True))] = x
    return result


def _lower_pad(emit: Emitter, x: Wire, *, before: Shape, after: Shape) -> Wire:
    if all(map(dims.is_never_negative, before + after)):
        return emit("Pad", x, emit.int64(before + after))
    padded = emit("Pad", x, emit.int64([dims.maximum(width, 0) for width in before + after]))
    return _failing_unless(emit, padded, _padded(x.shape, before, after))


PAD: Primitive = Primitive(
    "CorePad",
    kernel=_pad_kernel,
    infer=lambda x, *, before, after: Type(x.dtype, _padded(x.shape, before, after)),
    lower=_lower_pad,
    batch=lambda x, *, before, after: PAD(x, before=(0, *before), after=(0, *after)),
    linear=(0,),
)


def pad(x: Array, widths: Sequence[Sequence[Size]]) -> Array:
    """Zeros before and after each axis. A width that is known to be negative crops."""
    x = asarray(x)
    if len(widths) != x.ndim or any(len(pair) != 2 for pair in widths):
        raise ArgumentError(f"padding rank {x.ndim} needs as many pairs of widths, got {widths}")
    before, after = (as_shape([pair[side] for pair in widths], "a width") for side in (0, 1))
    sizes = _padded(x.shape, before, after)
    starts = tuple(-a if dims.less(a, 0) else 0 for a in before)
    before, after = (tuple(0 if dims.less(w, 0) else w for w in side) for side in (before, after))
    if not all(same(width, 0) for width in before + after):
        x = PAD(x, before=before, after=after)
    return window(x, starts, sizes)


def embed(x: Array, shape: Shape, starts: Shape, steps: Shape | None = None) -> Array:
    """Zeros of `shape` with x in the places that `window` would read: its transpose."""
    x = asarray(x)
    steps = (1,) * x.ndim if steps is None else steps
    for axis, step in enumerate(steps):
        if step > 1:
            widths = replace_at([(0, 0)] * (x.ndim + 1), axis + 1, (0, step - 1))
            spread = pad(expand_dims(x, axis + 1), widths)
            x = reshape(spread, replace_at(x.shape, axis, x.shape[axis] * step))
    after = [n - start - size for n, start, size in zip(shape, starts, x.shape, strict=True)]
    after = [w if step == 1 else dims.maximum(w, 0) for w, step in zip(after, steps, strict=True)]
    return window(pad(x, list(zip(starts, after, strict=True))), (0,) * x.ndim, shape)


def _lower_flip(emit: Emitter, x: Wire, *, axes: tuple[int, ...]) -> Wire:
    backwards, end = emit.int64([-1] * len(axes)), emit.int64([-(2**63)] * len(axes))
    return emit("Slice", x, backwards, end, emit.int64(axes), backwards)


FLIP = Primitive(
    "CoreFlip",
    kernel=lambda x, *, axes: np.flip(x, axes),
    infer=lambda x, *, axes: x,
    lower=_lower_flip,
    batch=lambda x, *, axes: flip(x, [axis + 1 for axis in axes]),
    linear=(0,),
    on_sizes=True,
)


def flip(x: Array, axis: Axes = None) -> Array:
    x = asarray(x)
    axes = [k for k in sorted(normalize_axes(axis, x.ndim)) if not dims.less(x.shape[k], 2)]
    return FLIP(x, axes=tuple(axes)) if axes else x


def _infer_concat(*xs: Tensor, axis: int) -> Type:
    first = xs[0].shape
    if any(dims.shapes_differ(replace_at(x.shape, axis), replace_at(first, axis)) for x in xs) or (
        any(x.ndim != len(first) for x in xs)
    ):
        raise ArgumentError(f"cannot join the shapes {[x.shape for x in xs]} along axis {axis}")
    return Type(xs[0].dtype, replace_at(first, axis, sum(x.shape[axis] for x in xs)))


CONCAT: Primitive = Primitive(
    "CoreConcat",
    kernel=lambda *xs, axis: np.concatenate(xs, axis),
    infer=_infer_concat,
    lower=lambda emit, *xs, axis: emit("Concat", *xs, axis=axis),
    batch=lambda *xs, axis: CONCAT(*xs, axis=axis + 1),
    variadic=True,
    additive=slice(None),
    on_sizes=True,
)


def _some(arrays: Sequence[Array]) -> list[Array]:
    if not isinstance(arrays, tuple | list) or not arrays:
        raise ArgumentError(f"expected a tuple or list of at least one array, got {arrays!r:.60}")
    return promote(*arrays)


def concat(arrays: Sequence[Array], axis: int = 0) -> Array:
    arrays = _some(arrays)
    axis = normalize_axis(axis, arrays[0].ndim)
    return arrays[0] if len(arrays) == 1 else CONCAT(*arrays, axis=axis)


def stack(arrays: Sequence[Array], axis: int = 0) -> Array:
    return concat([expand_dims(x, axis) for x in _some(arrays)], axis)


def tile(x: Array, multiples: Any) -> Array:
    x, multiples = asarray(x), as_shape(multiples, "the multiples")
    rank = max(x.ndim, len(multiples))
    shape, multiples = ((1,) * (rank - len(part)) + part for part in (x.shape, multiples))
    spaced = reshape(x, [n for size in shape for n in (1, size)])
    pairs = list(zip(multiples, shape, strict=True))
    repeated = broadcast_to(spaced, [n for pair in pairs for n in pair])
    return reshape(repeated, [count * size for count, size in pairs])
