"""Maxima, sums and means over sliding windows of (N, C, *spatial) arrays.

A position is row-major within one channel's plane. Of tied maxima, the first is the one.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from irc import dims, dtypes
from irc.core.primitive import Emitter, Primitive, Wire
from irc.core.primitives.convert import asarray, cast
from irc.core.primitives.convolution import conv_input_gradient, merge_axes
from irc.core.primitives.elementwise import maximum, widen
from irc.core.primitives.indexing import scatter_along, take, take_along
from irc.core.primitives.reductions import argmax, reduce_max, reduce_sum
from irc.core.primitives.shapes import (
    arange,
    as_shape,
    broadcast_to,
    expand_dims,
    ones,
    reshape,
    squeeze,
    zeros,
)
from irc.core.primitives.windows import (
    Pads,
    Steps,
    Window,
    flat_planes,
    pad_planes,
    patches,
    plane_positions,
    unpad_planes,
    window_view,
)
from irc.core.tensor import Array, NDArray, Tensor, Type
from irc.dims import Shape
from irc.errors import ArgumentError

_WIDEST_PAD = 8  # that a gradient fills and crops again


def gather_planes(x: Array, positions: Array) -> Array:
    """The elements of each plane at its own positions, in the shape of the positions."""
    taken = take_along(flat_planes(x), flat_planes(positions), 2)
    return reshape(taken, (*x.shape[:2], *positions.shape[2:]))


def scatter_planes(values: Array, positions: Array, sizes: Any, mode: str = "add") -> Array:
    """The transpose of `gather_planes`, into planes of zeros with the spatial `sizes`."""
    leading, sizes = values.shape[:2], as_shape(sizes)
    if dims.shapes_differ(values.shape, positions.shape):
        raise ArgumentError(f"values of shape {values.shape} have positions of {positions.shape}")
    planes = zeros((*leading, math.prod(sizes)), values.dtype)
    planes = scatter_along(planes, flat_planes(positions), flat_planes(values), 2, mode)
    return reshape(planes, (*leading, *sizes))


def positions_of_maxima(x: Array, candidates: Array) -> Array:
    """Each window's best position among the (taps, *windows) `candidates` that all planes share."""
    best = argmax(take(flat_planes(x), candidates, 2), 2, keepdims=True)
    return squeeze(take_along(expand_dims(candidates, (0, 1)), best, 2), 2)


def _inside(sliding: Window, sizes: Shape, taps: bool = True) -> Array:
    """Each window's positions. A tap in the padding repeats the nearest one inside the input."""
    tables = []
    for table, n, (before, _), step in zip(
        sliding.coordinates(sizes), sizes, sliding.pads, sliding.dilations, strict=True
    ):
        at = (table if taps else table[:1]) - before
        at = at + maximum(step - 1 - at, 0) // step * step
        tables.append(at - maximum(at - n + step, 0) // step * step)
    return plane_positions(tables, sizes)


def _check_no_empty_window(sliding: Window, sizes: Shape) -> None:
    if dims.is_static((*sizes, *sliding.kernel, *sliding.flat_pads)) and any(sliding.flat_pads):
        for table, n, (before, _) in zip(
            sliding.coordinates(sizes), sizes, sliding.pads, strict=True
        ):
            if not ((table.value >= before) & (table.value < before + n)).any(0).all():
                raise ArgumentError(f"with the pads {sliding.pads}, a window holds only padding")


def _reducing(ufunc: np.ufunc) -> Callable[..., NDArray]:
    def kernel(x: NDArray, **geometry: Any) -> NDArray:
        sliding = Window(**geometry).trimmed(x.shape[2:])
        fill = 0 if ufunc is np.add else dtypes.lowest(x.dtype)
        view = window_view(x, sliding, fill)
        if math.prod(sliding.kernel) > math.prod(view.shape[x.ndim :]):
            return ufunc.reduce(view, tuple(range(2, x.ndim)), x.dtype)
        taps = (view[(slice(None), slice(None), *tap)] for tap in np.ndindex(sliding.kernel))
        return functools.reduce(ufunc, taps)  # far faster than reducing short strided axes

    return kernel


def positions_composed(x: Array, **geometry: Any) -> Array:
    return positions_of_maxima(x, _inside(Window(**geometry).trimmed(x.shape[2:]), x.shape[2:]))


def sum_composed(x: Array, **geometry: Any) -> Array:
    return reduce_sum(patches(x, Window(**geometry)), 2)


def first_positions(x: Array, **geometry: Any) -> Array:
    """The first position of each window that is not in the padding."""
    return _inside(Window(**geometry), x.shape[2:], taps=False)


def _is_native(x: Wire, sliding: Window) -> bool:
    """Whether ONNX's pooling operators cover the case."""
    return (
        dtypes.is_float(x.dtype)
        and len(sliding.kernel) <= 3
        and dims.is_static(sliding.kernel)
        and sliding.has_plain_pads
        and all(max(pair) < k for pair, k in zip(sliding.pads, sliding.kernel, strict=True))
        and not any(dims.same(size, 0) for size in x.shape)
    )


def _attributes(sliding: Window) -> dict[str, Any]:
    common = {"kernel_shape": list(sliding.kernel), "strides": list(sliding.strides)}
    dilated = {"dilations": list(sliding.dilations)} if max(sliding.dilations) > 1 else {}
    return common | dilated | {"pads": sliding.flat_pads}


def _lower_max(emit: Emitter, x: Wire, **geometry: Any) -> Wire:
    sliding = Window(**geometry)
    if _is_native(x, sliding):
        # With both outputs, this is also the node that a gradient reads the positions from.
        return emit.several("MaxPool", (x.dtype, dtypes.INT64), x, **_attributes(sliding))[0]
    return emit.compose(lambda x: reduce_max(patches(x, sliding, dtypes.lowest(x.dtype)), 2), x)


def plane_starts(x: Array) -> Array:
    """Where each plane begins. ONNX counts positions through the whole array."""
    starts = arange(x.shape[0] * x.shape[1]) * math.prod(x.shape[2:])
    return reshape(starts, (*x.shape[:2], *(1,) * (x.ndim - 2)))


def _lower_positions(emit: Emitter, x: Wire, **geometry: Any) -> Wire:
    sliding = Window(**geometry)
    if not _is_native(x, sliding):
        return emit.compose(lambda x: positions_composed(x, **geometry), x)

    _, found = emit.several("MaxPool", (x.dtype, dtypes.INT64), x, **_attributes(sliding))
    return emit("Sub", found, emit.compose(plane_starts, x))


def _lower_sum(emit: Emitter, x: Wire, **geometry: Any) -> Wire:
    sliding = Window(**geometry)
    if not _is_native(x, sliding) or max(sliding.dilations) > 1:
        return emit.compose(lambda x: sum_composed(x, **geometry), x)
    mean = emit("AveragePool", x, count_include_pad=1, **_attributes(sliding))
    return emit("Mul", mean, emit.constant(math.prod(sliding.kernel), x.dtype))


def _pool(name: str, dtype: Any = None, **parts: Any) -> Primitive:
    def infer(x: Tensor, **geometry: Any) -> Type:
        if dtypes.kind(x.dtype) not in "iuf":
            raise ArgumentError(f"pooling does not take {x.dtype} values")
        return Type(dtype or x.dtype, (*x.shape[:2], *Window(**geometry).counts(x.shape[2:])))

    def batch(x: Tensor, **geometry: Any) -> Array:
        y = primitive(merge_axes(x, 0), **geometry)
        return reshape(y, (*x.shape[:2], *y.shape[1:]))

    primitive: Primitive = Primitive(name, infer=infer, batch=batch, **parts)
    return primitive


MAX_POOL = _pool("CoreMaxPool", kernel=_reducing(np.maximum), lower=_lower_max)
MAX_POOL_POSITIONS = _pool(
    "CoreMaxPoolPositions",
    dtypes.INT64,
    kernel=lambda x, **geometry: positions_composed(asarray(x), **geometry).value,
    lower=_lower_positions,
)
SUM_POOL = _pool("CoreSumPool", kernel=_reducing(np.add), lower=_lower_sum, linear=(0,))


def _window(x: Array, *geometry: Any, ceil_mode: bool) -> Window:
    sliding = Window.of(*geometry)
    sliding.padded(x.shape[2:])  # checks the rank
    if any(dims.less(width, 0) for width in sliding.flat_pads):
        raise ArgumentError(f"pooling takes no negative pads, got {sliding.pads}")
    return sliding.ceiled(x.shape[2:]) if ceil_mode else sliding


def _maximizing(primitive: Primitive) -> Callable[..., Array]:
    def function(
        x: Array,
        kernel: Shape,
        *,
        strides: Steps | None = None,
        pads: Pads | None = None,
        dilations: Steps | None = None,
        ceil_mode: bool = False,
    ) -> Array:
        """Each window's maximum, or its position. Padding never wins; strides default to 1."""
        x = asarray(x)
        sliding = _window(x, kernel, strides, pads, dilations, ceil_mode=ceil_mode)
        _check_no_empty_window(sliding, x.shape[2:])
        return primitive(x, **sliding._asdict())

    return function


max_pool = _maximizing(MAX_POOL)
max_pool_positions = _maximizing(MAX_POOL_POSITIONS)


def sum_pool(
    x: Array,
    kernel: Shape,
    *,
    strides: Steps | None = None,
    pads: Pads | None = None,
    dilations: Steps | None = None,
    ceil_mode: bool = False,
) -> Array:
    x = asarray(x)
    sliding = _window(x, kernel, strides, pads, dilations, ceil_mode=ceil_mode)
    return cast(SUM_POOL(widen(x), **sliding._asdict()), x.dtype)


def _spread(dy: Array, tiles: Window, sizes: Shape) -> Array:
    """Each element takes its tile's value. Tiles that dwarf the input are never filled."""
    dy = pad_planes(dy, [(0, 1)] * len(sizes))  # for the elements past the last tile
    for axis, (n, k, (before, _)) in enumerate(zip(sizes, tiles.kernel, tiles.pads, strict=True)):
        dy = take(dy, (arange(n) + before) // k, axis + 2)
    return dy


def sum_pool_gradient(dy: Array, sizes: Any, **geometry: Any) -> Array:
    """The transpose of `sum_pool` in an input with the spatial `sizes`."""
    sliding, sizes = Window.of(**geometry), as_shape(sizes)
    (kernel, strides, pads, dilations), counts = sliding, sliding.counts(sizes)
    if dims.same_shape(kernel, strides) and max(dilations) == 1:  # the windows tile the input
        if not all(dims.less(after, _WIDEST_PAD) for _, after in pads):
            return _spread(dy, sliding, sizes)
        spaced = reshape(dy, (*dy.shape[:2], *(n for count in counts for n in (count, 1))))
        blocks = [n for pair in zip(counts, kernel, strict=True) for n in pair]
        covered = [count * k for count, k in zip(counts, kernel, strict=True)]
        tiled = reshape(broadcast_to(spaced, (*dy.shape[:2], *blocks)), (*dy.shape[:2], *covered))
        widths = [(a, m - n - a) for (a, _), m, n in zip(pads, covered, sizes, strict=True)]
        return unpad_planes(tiled, widths, sizes)
    planes = reshape(dy, (dy.shape[0] * dy.shape[1], 1, *dy.shape[2:]))
    box = ones((1, 1, *kernel), dy.dtype)
    dx = conv_input_gradient(planes, box, sizes, strides=strides, pads=pads, dilations=dilations)
    return reshape(dx, (*dy.shape[:2], *sizes))


def avg_pool(
    x: Array,
    kernel: Shape,
    *,
    strides: Steps | None = None,
    pads: Pads | None = None,
    dilations: Steps | None = None,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Array:
    """Each window's mean. What `ceil_mode` adds beyond the pads is never counted."""
    x = asarray(x)
    asked = _window(x, kernel, strides, pads, dilations, ceil_mode=False)
    sizes = x.shape[2:]
    sliding = asked.ceiled(sizes) if ceil_mode else asked
    total = SUM_POOL(widen(x), **sliding._asdict())
    if not count_include_pad:
        _check_no_empty_window(sliding, sizes)
    counted: Array = 1
    for axis, (table, n, (before, after)) in enumerate(
        zip(sliding.coordinates(sizes), sizes, asked.pads, strict=True)
    ):
        low, high = (0, before + n + after) if count_include_pad else (before, before + n)
        counted = counted * expand_dims(
            reduce_sum((table >= low) & (table < high), 0), range(1, len(sizes) - axis)
        )
    mean = total / cast(counted, total.dtype)
    return cast(mean, x.dtype) if dtypes.is_float(x.dtype) else mean
