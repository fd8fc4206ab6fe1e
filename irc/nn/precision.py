"""The precision that operators compute in: half precision is widened, and rounded once.

`dtypes.accumulator` alone says which dtypes are too narrow, and `core.widen` applies it.
"""

import functools
from collections.abc import Callable
from typing import Any

from irc import core, dtypes
from irc.core import Array, Tensor
from irc.errors import ArgumentError
from irc.nn.checks import as_float
from irc.support import tree


def narrowed(values: Any, dtype: dtypes.DType) -> Any:
    """A tensor, or a tuple of them, with the float ones in the given dtype."""
    return tree.map_leaves(lambda x: core.cast(x, dtype) if dtypes.is_float(x.dtype) else x, values)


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
        wide = core.cast(first, dtypes.FLOAT64) if dtypes.is_integer(dtype) else first
        return narrowed(on_floats(function)(wide, *others, **attributes), dtype)

    return wrapper


def floating(x: Array) -> Tensor:
    """In a dtype fit for interpolating: float64 stays, and any other real one becomes float32."""
    x = core.asarray(x)
    if dtypes.kind(x.dtype) not in "iuf":
        raise ArgumentError(f"expected real numbers, got {x.dtype}")
    return x if x.dtype == "float64" else core.cast(x, "float32")


def like(result: Tensor, x: Tensor) -> Tensor:
    """The result in x's dtype, if that is a floating one."""
    return core.cast(result, x.dtype) if dtypes.is_float(x.dtype) else result
