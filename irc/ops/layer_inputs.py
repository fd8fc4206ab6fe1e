"""Checks and conversions that the inputs of neural-network layers share."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from irc import core, dims, dtypes, tree
from irc.core import Array
from irc.errors import ArgumentError
from irc.ops.attributes import number


def above_zero(value: Any) -> float:
    if not number(value) > 0:
        raise ValueError("must be greater than 0")
    return float(value)


def as_float(x: Array, name: str = "the input") -> Array:
    x = core.cast(x, core.dtype_of(x))
    if x.dtype.kind != "f":
        raise ArgumentError(f"{name} must hold floats, got {x.dtype}")
    return x


def narrowed(values: Any, dtype: dtypes.DType) -> Any:
    """A tensor, or a tuple of them, with the float ones in the given dtype."""
    return tree.map_leaves(lambda x: core.cast(x, dtype) if x.dtype.kind == "f" else x, values)


def on_floats(function: Callable[..., Any]) -> Any:
    """Compute in float32 or wider, and give float results the dtype of the first input."""

    @functools.wraps(function)
    def wrapper(first: Array, *others: Any, **attributes: Any) -> Any:
        first = as_float(first, "the first input")
        return narrowed(function(*map(core.widen, (first, *others)), **attributes), first.dtype)

    return wrapper


def on_reals(function: Callable[..., Any]) -> Any:
    """`on_floats`, where the first input may hold integers: then the results are truncated."""

    @functools.wraps(function)
    def wrapper(first: Array, *others: Any, **attributes: Any) -> Any:
        dtype = core.dtype_of(first)
        wide = core.cast(first, dtypes.FLOAT64) if dtype.kind in "iu" else first
        return narrowed(on_floats(function)(wide, *others, **attributes), dtype)

    return wrapper


def shaped(x: Array, shape: Sequence[Any], name: str) -> Array:
    """x as a tensor, which must have this shape. A string names a size that may be any."""
    x = core.asarray(x)
    if x.ndim != len(shape) or any(
        not isinstance(want, str) and dims.differ(want, size)
        for want, size in zip(shape, x.shape, strict=True)
    ):
        wanted = ", ".join(map(str, shape))
        raise ArgumentError(f"{name} must have the shape [{wanted}], got {x.describe()}")
    return x


def ranked(x: Array, least: int, most: int | None = None, name: str = "x") -> Array:
    x = core.asarray(x)
    if x.ndim < least or (most is not None and x.ndim > most):
        span = "" if most == least else " or more" if most is None else f" to {most}"
        raise ArgumentError(f"{name} must have rank {least}{span}, got {x.describe()}")
    return x


def checked(indices: Array, is_valid: Array, message: str) -> Array:
    """The indices. If any is not valid, an error: now, or else when the graph runs."""
    faulty = core.logical_not(core.reduce_all(is_valid))
    if faulty.value is None:
        return indices + core.take([0], core.cast(faulty, dtypes.INT64))
    if faulty.value:
        raise ArgumentError(message)
    return indices


def lengths_up_to(lengths: Any, count: Any, limit: Any, name: str, least: int = 0) -> Array:
    """A vector of `count` sequence lengths."""
    lengths = core.as_indices(shaped(lengths, [count], name))
    fits = (lengths >= least) & (lengths <= limit)
    return checked(lengths, fits, f"{name} must be from {least} to {limit}")


def channel_axis(x: Array, data_format: str) -> int:
    rank = ranked(x, 2).ndim
    return rank - 1 if data_format == "NHWC" else 1


def per_channel(vector: Array, x: Array, axis: int, name: str) -> Array:
    """One value for each channel, shaped to broadcast against x."""
    return core.expand_dims(shaped(vector, [x.shape[axis]], name), range(1, x.ndim - axis))


def other_axes(x: Array, axis: int) -> tuple[int, ...]:
    return core.replace_at(range(x.ndim), axis)
