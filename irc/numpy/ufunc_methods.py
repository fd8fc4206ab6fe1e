"""`reduce` and `accumulate` of the ufuncs that have them."""

import math

from irc import core, dtypes
from irc.core import Array, Tensor
from irc.nn import exponentials, scans
from irc.numpy import layers
from irc.numpy.arguments import inexact
from irc.numpy.registry import Function, supported

_REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "fmax": "nanmax",
    "fmin": "nanmin",
    "logical_and": "all",
    "logical_or": "any",
}


def _running(combine: Function, x: Tensor, axis: int, identity: float) -> Tensor:
    rows = [core.moveaxis(x, axis, 0)]
    (totals,) = scans.running(lambda a, b: [combine(a[0], b[0])], rows, [identity])
    return core.moveaxis(totals, 0, axis)


def _running_maximum(x: Array, axis: int) -> Tensor:
    return _running(core.maximum, x, axis, dtypes.lowest(core.dtype_of(x)))


def _running_minimum(x: Array, axis: int) -> Tensor:
    return _running(core.minimum, x, axis, dtypes.highest(core.dtype_of(x)))


def _running_logaddexp(x: Array, axis: int) -> Tensor:
    return _running(exponentials.log_add_exp, inexact(x), axis, -math.inf)


METHODS: dict[tuple[str, str], Function] = {
    **{(ufunc, "reduce"): supported()[name] for ufunc, name in _REDUCTIONS.items()},
    ("logaddexp", "reduce"): layers.logsumexp,
    ("add", "accumulate"): supported()["cumsum"],
    ("multiply", "accumulate"): supported()["cumprod"],
    ("maximum", "accumulate"): _running_maximum,
    ("minimum", "accumulate"): _running_minimum,
    ("logaddexp", "accumulate"): _running_logaddexp,
}
