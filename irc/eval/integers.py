"""Python's ints have no limit, but a traced one has 64 bits, so an overflow stops the program."""

from collections.abc import Callable

from irc import core, dtypes
from irc.core import Array, Tensor
from irc.core.control import FAIL
from irc.core.primitive import made_by, with_weakness
from irc.dims import Dim
from irc.nn.checks import is_run_time

_HARMLESS = 2**16  # adding so little would take more steps to overflow than any loop has


def _is_int(value: Array) -> bool:
    if isinstance(value, Tensor):
        return value.weak and dtypes.is_integer(value.dtype)
    return isinstance(value, int | Dim)


def _is_from_data(value: Array) -> bool:
    return type(value) is Tensor and value.weak and is_run_time(value)


def are_traced(a: Array, b: Array) -> bool:
    """Whether both stand for Python ints, and one comes from data and not from sizes alone."""
    return (_is_from_data(a) or _is_from_data(b)) and _is_int(a) and _is_int(b)


def _as_float(x: Array) -> Tensor:
    return with_weakness(core.cast(x, dtypes.FLOAT64), True)


def _unless(fails: Tensor, message: str, result: Tensor) -> Tensor:
    def fail() -> list[Tensor]:
        return [FAIL(fails, message=message, dtype=result.dtype, shape=result.shape)]

    return with_weakness(core.cond(core.reduce_any(fails), fail, lambda: [result])[0], True)


def checked(function: Callable[[Array, Array], Tensor], a: Array, b: Array) -> Tensor:
    overflows = abs(function(_as_float(a), _as_float(b))) >= 2.0**63
    message = "an int does not fit in 64 bits; start it as a float, such as 1.0"
    return _unless(overflows, message, function(a, b))


def add(function: Callable[[Array, Array], Tensor], a: Array, b: Array) -> Tensor:
    is_small = any(type(x) is int and abs(x) < _HARMLESS for x in (a, b))
    return function(a, b) if is_small else checked(function, a, b)


def power(a: Array, b: Array) -> Tensor:
    """In Python, a negative exponent gives a float."""
    exponent = core.asarray(b)
    if exponent.value is not None:
        return checked(pow, a, b) if exponent.value >= 0 else _as_float(a) ** b
    if made_by(exponent, core.negative.primitive):
        return _as_float(a) ** b
    message = "an int is raised to a negative power; write the base as a float, such as 2.0"
    return checked(pow, a, _unless(exponent < 0, message, exponent))
