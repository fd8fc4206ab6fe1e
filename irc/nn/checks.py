"""Checks on the inputs of operators. A size that only run time knows passes them."""

from collections.abc import Sequence
from typing import Any

from irc import core, dims, dtypes
from irc.core import Array
from irc.core.primitive import known_sizes
from irc.dims import Shape
from irc.errors import ArgumentError

_KIND_NAMES = {"b": "bool", "i": "integer", "f": "float", "c": "complex"}


def checked(
    x: Array, name: str, *, rank: int | None = None, min_rank: int = 0, kinds: str = "biufc"
) -> Array:
    """x as a tensor, if it has the rank and one of NumPy's dtype kinds that are asked for."""
    x = core.asarray(x)
    if x.ndim < min_rank or rank not in (None, x.ndim):
        wanted = f"{min_rank} or more" if rank is None else rank
        raise ArgumentError(f"{name} must have rank {wanted}, got the shape {x.shape}")
    if dtypes.kind(x.dtype) not in kinds:
        allowed = " or ".join(word for kind, word in _KIND_NAMES.items() if kind in kinds)
        raise ArgumentError(f"{name} must hold {allowed} values, got {x.dtype}")
    return x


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


def as_float(x: Array, name: str = "the input") -> Array:
    x = core.cast(x, core.dtype_of(x))
    if not dtypes.is_float(x.dtype):
        raise ArgumentError(f"{name} must hold floats, got {x.dtype}")
    return x


def single(x: Array, name: str) -> Array:
    """A number or a one-element array, as a 0-d tensor."""
    x = core.asarray(x)
    if any(dims.differ(size, 1) for size in x.shape):
        raise ArgumentError(f"{name} must be one number, got the shape {x.shape}")
    return core.reshape(x, ())


def is_run_time(value: object) -> bool:
    """Whether integers are beyond the size arithmetic, so that not even their signs are known."""
    return isinstance(value, core.Tensor) and value.value is None and known_sizes(value) is None


def arrays(values: object, name: str) -> list[Array]:
    if not isinstance(values, tuple | list) or not values:
        raise ArgumentError(f"{name} must be a tuple or list of arrays, got {values!r:.60}")
    return list(map(core.asarray, values))


def sizes_of(value: Any, count: int, name: str, least: int = 1) -> Shape:
    """An input that lists sizes."""
    sizes = core.as_shape(value, name)
    if len(sizes) != count or any(dims.less(size, least) for size in sizes):
        raise ArgumentError(f"{name} must be {count} size(s) of at least {least}, got {sizes}")
    return sizes


def guarded(indices: Array, is_valid: Array, message: str) -> Array:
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
    return guarded(lengths, fits, f"{name} must be from {least} to {limit}")
