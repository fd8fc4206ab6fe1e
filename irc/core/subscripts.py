"""`x[key]` with NumPy's meaning, on known and unknown sizes."""

import math
from typing import Any

from irc import dims, dtypes
from irc.core.primitive import known_sizes
from irc.core.primitives.convert import asarray, at_boundary, cast
from irc.core.primitives.elementwise import maximum, minimum, negative, where
from irc.core.primitives.indexing import flat_positions, flatnonzero, scatter_along, take
from irc.core.primitives.shapes import (
    arange,
    as_int,
    as_size,
    broadcast_to,
    expand_dims,
    flip,
    moveaxis,
    reshape,
    slice_axis,
    squeeze,
    window,
)
from irc.core.tensor import Array, Tensor
from irc.dims import Dim, Size
from irc.errors import ArgumentError, UnsupportedError


def _static(bound: Any) -> Any:
    """A slice's bound as None or a size where it is one, else as a tensor."""
    if isinstance(bound, Tensor) and bound.value is None and known_sizes(bound) is None:
        return cast(reshape(bound, ()), dtypes.INT64)
    return None if bound is None else as_size(bound, "a slice bound")


def _is_signed(bound: Any) -> bool:
    return bound is None or (not isinstance(bound, Tensor) and dims.less(bound, 0) is not None)


def span(size: Size, start: Any, stop: Any, step: int) -> tuple[Size, Size]:
    """Where a slice with a positive step starts, and its length. The bounds' signs are known."""
    if isinstance(size, Dim) and isinstance(stop, int) and stop >= 2**31 - 1:
        stop = None  # how exporters spell "to the end"
    start = 0 if start is None else dims.maximum(start + size, 0) if start < 0 else start
    stop = size if stop is None else stop + size if stop < 0 else dims.minimum(stop, size)
    return dims.minimum(start, size), dims.maximum((stop - start + step - 1) // step, 0)


def _slice_at_run_time(x: Array, axis: int, start: Any, stop: Any, step: int) -> Array:
    size = x.shape[axis]

    def clamped(bound: Any, default: Size) -> Array:
        bound = asarray(default if bound is None else bound)
        return minimum(maximum(where(bound < 0, bound + size, bound), 0), size)

    first, last = clamped(start, 0), clamped(stop, size)
    count = as_size(maximum((last - first + step - 1) // step, 0))
    return take(x, first + arange(count) * step, axis)


def _apply_slices(x: Array, slices: dict[int, slice]) -> Array:
    starts, sizes, steps = [0] * x.ndim, list(x.shape), [1] * x.ndim
    for axis, part in slices.items():
        step = 1 if part.step is None else as_int(part.step, "a slice's step")
        if step == 0:
            raise ArgumentError("a slice's step may not be zero")
        start, stop = _static(part.start), _static(part.stop)
        if step < 0:  # position p of the array is position -1 - p of its mirror image
            x, step = flip(x, axis), -step
            start, stop = (None if bound is None else -1 - bound for bound in (start, stop))
        if _is_signed(start) and _is_signed(stop):
            starts[axis], sizes[axis] = span(x.shape[axis], start, stop, step)
            steps[axis] = step
        else:
            x = _slice_at_run_time(x, axis, start, stop, step)
            sizes[axis] = x.shape[axis]
    return window(x, tuple(starts), tuple(sizes), tuple(steps))


def _axes_used(item: Any) -> int:
    if isinstance(item, Tensor) and item.dtype == dtypes.BOOL:
        return item.ndim
    return 0 if item is None or item is Ellipsis else 1


def _items(x: Array, key: Any) -> list[Any]:
    items = [
        item if item is None or item is Ellipsis or isinstance(item, slice) else _index(item)
        for item in (key if isinstance(key, tuple) else (key,))
    ]
    missing = x.ndim - sum(map(_axes_used, items))
    ellipses = [k for k, item in enumerate(items) if item is Ellipsis]
    if missing < 0 or len(ellipses) > 1:
        raise ArgumentError(f"too many indices for an array of shape {x.shape}")
    if not ellipses:
        items.append(Ellipsis)
    at = ellipses[0] if ellipses else len(items) - 1
    # The ellipsis stays as a mark: even an empty one separates array indices.
    return items[: at + 1] + [slice(None)] * missing + items[at + 1 :]


def _index(item: Any) -> Any:
    item = list(item) if isinstance(item, range) else item
    return int(item) if dims.is_size(item) and not isinstance(item, bool | Dim) else asarray(item)


def getitem(x: Array, key: Any) -> Array:
    x = asarray(x)
    items = _items(x, key)
    picks = [k for k, item in enumerate(items) if isinstance(item, int | Tensor)]
    adjacent = not picks or picks[-1] - picks[0] == len(picks) - 1
    slices: dict[int, slice] = {}
    indices: dict[int, Any] = {}
    axis = 0
    for item in items:
        if item is Ellipsis:
            continue
        if item is None:
            x = expand_dims(x, axis)
        elif isinstance(item, slice):
            slices[axis] = item
        elif isinstance(item, Tensor) and item.dtype == dtypes.BOOL:
            if dims.shapes_differ(item.shape, x.shape[axis : axis + item.ndim]):
                raise ArgumentError(f"a mask of shape {item.shape} does not fit {x.shape}")
            x = reshape(x, (*x.shape[:axis], math.prod(item.shape), *x.shape[axis + item.ndim :]))
            indices[axis] = flatnonzero(item)
        else:
            indices[axis] = item
        axis += 1
    return _apply_indices(_apply_slices(x, slices), indices, adjacent)


def _apply_indices(x: Array, indices: dict[int, Any], adjacent: bool) -> Array:
    if all(isinstance(index, int) for index in indices.values()):
        for axis, index in indices.items():
            size = x.shape[axis]
            if dims.less(size, index + 1) or dims.less(index + size, 0):
                raise ArgumentError(f"index {index} is out of range for an axis of size {size}")
            x = slice_axis(x, axis, index if index >= 0 else index + size, 1)
        return squeeze(x, list(indices))
    axes = list(indices)
    if len(axes) == 1:
        return take(x, indices[axes[0]], axes[0])
    at = axes[0] if adjacent else 0
    x = moveaxis(x, axes, range(at, at + len(axes)))
    picked = x.shape[at : at + len(axes)]
    flat = reshape(x, (*x.shape[:at], math.prod(picked), *x.shape[at + len(axes) :]))
    return take(flat, flat_positions(list(indices.values()), picked), at)


def setitem(x: Array, key: Any, value: Array, mode: str = "set") -> Array:
    """A copy of x with `x[key]` replaced, or combined with the value by "add", "max" or "min"."""
    x = asarray(x)
    total = math.prod(x.shape)
    positions = getitem(reshape(arange(total), x.shape), key)
    count, value = math.prod(positions.shape), cast(value, x.dtype)
    value = squeeze(value, range(value.ndim - positions.ndim))  # NumPy drops leading axes of 1
    updates = reshape(broadcast_to(value, positions.shape), count)
    changed = scatter_along(reshape(x, total), reshape(positions, count), updates, 0, mode)
    return reshape(changed, x.shape)


class At:
    """`x.at[key].set(value)` and its like give a changed copy of x, as in JAX.

    An index that occurs several times counts each time. With `set`, the last one wins.
    """

    def __init__(self, x: Array, key: Any = Ellipsis) -> None:
        self._x, self._key = x, key

    def __getitem__(self, key: Any) -> "At":
        return At(self._x, key)

    def get(self) -> Array:
        return at_boundary(getitem, (self._x, self._key), {})

    def _update(self, value: Array, mode: str) -> Array:
        return at_boundary(setitem, (self._x, self._key, value, mode), {})

    def set(self, value: Array) -> Array:
        return self._update(value, "set")

    def add(self, value: Array) -> Array:
        return self._update(value, "add")

    def subtract(self, value: Array) -> Array:
        return self._update(at_boundary(negative, (value,), {}), "add")

    def max(self, value: Array) -> Array:
        return self._update(value, "max")

    def min(self, value: Array) -> Array:
        return self._update(value, "min")

    def multiply(self, value: Array) -> Array:
        items = _items(asarray(self._x), self._key)
        if any(isinstance(k, Tensor) and k.ndim and k.dtype != dtypes.BOOL for k in items):
            raise UnsupportedError(
                "`multiply` takes no array of positions, since they may repeat; "
                "write x.at[key].set(x[key] * value)"
            )
        return self.set(self.get() * value)
