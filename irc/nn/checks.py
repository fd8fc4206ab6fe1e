"""Checks on the inputs of operators. A size that only run time knows passes them."""

from collections.abc import Sequence

from irc import core, dims, dtypes
from irc.core import Array, Tensor
from irc.core.primitive import known_sizes
from irc.dims import Shape, Size
from irc.errors import ArgumentError

Sizes = Tensor | Sequence[Size]  # an input that lists sizes

_KIND_NAMES = {"b": "bool", "i": "integer", "f": "float", "c": "complex"}


def checked(
    x: Array,
    name: str,
    *,
    rank: int | None = None,
    min_rank: int = 0,
    max_rank: int | None = None,
    kinds: str = "biufc",
) -> Tensor:
    """x as a tensor, if it has the rank and one of the dtype kinds that are asked for."""
    x = core.asarray(x)
    least, most = (min_rank, max_rank) if rank is None else (rank, rank)
    if x.ndim < least or (most is not None and x.ndim > most):
        span = "" if most == least else " or more" if most is None else f" to {most}"
        raise ArgumentError(f"{name} must have rank {least}{span}, got the shape {x.shape}")
    if dtypes.kind(x.dtype) not in kinds:
        allowed = " or ".join(word for kind, word in _KIND_NAMES.items() if kind in kinds)
        raise ArgumentError(f"{name} must hold {allowed} values, got {x.dtype}")
    return x


def shaped(x: Array, shape: Sequence[Size | str], name: str) -> Tensor:
    """x as a tensor, which must have this shape. A string names a size that may be any."""
    x = core.asarray(x)
    if x.ndim != len(shape) or any(
        not isinstance(want, str) and dims.differ(want, size)
        for want, size in zip(shape, x.shape, strict=True)
    ):
        wanted = ", ".join(map(str, shape))
        raise ArgumentError(f"{name} must have the shape [{wanted}], got {x.describe()}")
    return x


def as_float(x: Array, name: str = "the input") -> Tensor:
    """x as a float tensor that keeps its dtype in promotion, even if it was a Python number."""
    x = checked(x, name, kinds="f")
    return core.cast(x, x.dtype)


def single(x: Array, name: str) -> Tensor:
    """A number or a one-element array, as a 0-d tensor."""
    x = core.asarray(x)
    if any(dims.differ(size, 1) for size in x.shape):
        raise ArgumentError(f"{name} must be one number, got the shape {x.shape}")
    return core.reshape(x, ())


def is_run_time(value: object) -> bool:
    """Whether integers are beyond the size arithmetic, so that not even their signs are known."""
    return isinstance(value, core.Tensor) and value.value is None and known_sizes(value) is None


def arrays(values: object, name: str) -> list[Tensor]:
    if not isinstance(values, tuple | list) or not values:
        raise ArgumentError(f"{name} must be a tuple or list of arrays, got {values!r:.60}")
    return list(map(core.asarray, values))


def sizes_of(value: object, count: int, name: str, least: int = 1) -> Shape:
    """An input that lists sizes."""
    sizes = core.as_shape(value, name)
    if len(sizes) != count or any(dims.less(size, least) for size in sizes):
        raise ArgumentError(f"{name} must be {count} size(s) of at least {least}, got {sizes}")
    return sizes


def refuse_if_known(is_faulty: Tensor, message: str) -> None:
    """An error if any element is known to be true. A graph does not check this when it runs."""
    if is_faulty.value is not None and is_faulty.value.any():
        raise ArgumentError(message)


def guarded(indices: Tensor, is_valid: Tensor, message: str) -> Tensor:
    """The indices. If any is not valid, an error: now, or else when the graph runs."""
    faulty = core.logical_not(core.reduce_all(is_valid))
    if faulty.value is None:
        return indices + core.take([0], core.cast(faulty, dtypes.INT64))
    if faulty.value:
        raise ArgumentError(message)
    return indices


def positions_below(indices: Tensor, count: Size, message: str) -> Tensor:
    """A cheaper `guarded`, for indices that a gather or a scatter along `count` elements reads."""
    refuse_if_known((indices < 0) | (indices >= count), message)
    return core.where(indices < 0, count, indices)  # out of range, and not counted from the end


def lengths_up_to(lengths: Array, count: Size, limit: Size, name: str, least: int = 0) -> Tensor:
    """A vector of `count` sequence lengths."""
    lengths = core.as_indices(shaped(lengths, [count], name))
    fits = (lengths >= least) & (lengths <= limit)
    return guarded(lengths, fits, f"{name} must be from {least} to {limit}")
