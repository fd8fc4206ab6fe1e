"""Operators on Python numbers. A traced number is a weak 0-d tensor."""

from collections.abc import Callable

from irc import core, dtypes
from irc.core import Array, Tensor
from irc.core.primitive import with_weakness
from irc.nn.checks import checked, guarded, refuse_if_known, single
from irc.ops.base import operator

Number = Array  # a bool, an int, a float or a complex number, or a tensor that stands for one

_PYTHON_DTYPES = {
    "b": dtypes.BOOL,
    "i": dtypes.INT64,
    "u": dtypes.INT64,
    "f": dtypes.FLOAT64,
    "c": dtypes.COMPLEX128,
}


def scalar(x: Number, name: str = "the input", kinds: str = "biufc") -> Tensor:
    return checked(x, name, rank=0, kinds=kinds)


def as_number(x: Array) -> Number:
    """A 0-d array as a Python number, or as the traced value that stands for one."""
    x = core.asarray(x)
    if x.value is not None:
        return x.item()
    return with_weakness(core.cast(x, _PYTHON_DTYPES[dtypes.kind(x.dtype)]), True)


@operator("ScalarToTensor")
def scalar_to_tensor(x: Number, dtype: dtypes.DType = dtypes.FLOAT32) -> Tensor:
    """A 0-d array of the number."""
    return core.cast(scalar(x), dtype)


@operator("TensorToScalar")
def tensor_to_scalar(x: Tensor) -> Number:
    """The one element of an array, as a Python number."""
    return as_number(single(x, "x"))


@operator("array_to_scalar")
def array_to_scalar(x: Tensor) -> Number:
    """TensorToScalar."""
    return as_number(single(x, "x"))


@operator("scalar_cast")
def scalar_cast(x: Number, dtype: dtypes.DType) -> Number:
    """The number, rounded as the dtype would hold it."""
    return as_number(core.cast(single(x, "x"), dtype))


@operator("ScalarUadd")
def scalar_uadd(x: Number) -> Number:
    """+x."""
    return as_number(scalar(x) + 0)


@operator("ScalarUsub")
def scalar_usub(x: Number) -> Number:
    """-x."""
    return as_number(-scalar(x))


@operator("ScalarLog")
def scalar_log(x: Number) -> Number:
    """The natural logarithm of a positive number."""
    refuse_if_known(scalar(x, kinds="iuf") <= 0, "the input must be positive")
    return as_number(core.log(core.cast(x, dtypes.FLOAT64)))


@operator("scalar_exp")
def scalar_exp(x: Number) -> Number:
    """e to the power x."""
    return as_number(core.exp(core.cast(scalar(x, kinds="iuf"), dtypes.FLOAT64)))


@operator("ScalarPow")
def scalar_pow(x: Number, y: Number) -> Number:
    """x to the power y. An integer to a negative power needs a float base."""
    x, y = scalar(x, "x"), scalar(y, "y")
    if not dtypes.is_inexact(core.result_type(x, y)):
        y = guarded(y, y >= 0, "an integer has no negative powers: make the base a float")
    return as_number(core.power(x, y))


@operator("bool_not")
def bool_not(x: Number) -> Number:
    """not x."""
    return as_number(scalar(x) == 0)


def _shifted(shift: Callable[[Number, Number], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda x, bits: shift(x, guarded(bits, bits >= 0, "a shift may not be negative"))


def _define(name: str, kinds: str, function: Callable[[Tensor, Tensor], Tensor]) -> None:
    @operator(name)
    def apply(x: Number, y: Number) -> Number:
        """Python's operator on two numbers."""
        return as_number(function(scalar(x, "x", kinds), scalar(y, "y", kinds)))


_define("scalar_ne", "biufc", core.not_equal)
_define("bool_and", "biuf", lambda x, y: core.logical_and(x != 0, y != 0))
_define("bool_or", "biuf", lambda x, y: core.logical_or(x != 0, y != 0))
_define("bit_xor", "biu", core.bitwise_xor)
_define("bit_left_shift", "biu", _shifted(lambda x, bits: x << bits))
_define("bit_right_shift", "biu", _shifted(lambda x, bits: x >> bits))
