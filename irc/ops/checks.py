"""Checks on the inputs of operators. A size that only run time knows passes them."""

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
    if x.dtype.kind not in kinds:
        allowed = " or ".join(word for kind, word in _KIND_NAMES.items() if kind in kinds)
        raise ArgumentError(f"{name} must hold {allowed} values, got {x.dtype}")
    return x


def shaped(x: Array, name: str, shape: Shape) -> Array:
    x = core.asarray(x)
    if dims.shapes_differ(x.shape, shape):
        raise ArgumentError(f"{name} must have the shape {tuple(shape)}, got {x.shape}")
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


def index_dtype(value: object) -> object:
    """The converter of an attribute that chooses the dtype of positions."""
    dtype = dtypes.as_dtype(value)
    if dtype not in (dtypes.INT32, dtypes.INT64):
        raise ValueError("must be int32 or int64")
    return dtype


def width_pairs(value: object) -> tuple[tuple[int, ...], ...]:
    """The converter of an attribute with a (before, after) pair for each axis."""
    rows = value if isinstance(value, tuple | list) else [()]
    pairs = tuple(core.as_ints(row, "a width") for row in rows)
    if any(len(pair) != 2 or min(pair) < 0 for pair in pairs):
        raise ValueError("must be pairs of integers that are not negative")
    return pairs
