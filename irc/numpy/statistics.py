"""Reductions, running totals and statistics."""

import math

from numpy.typing import DTypeLike

from irc import core, dims, dtypes
from irc.core import Array, Tensor, methods
from irc.errors import ArgumentError
from irc.nn import norms
from irc.nn.checks import guarded
from irc.numpy.arguments import Axes, Axis, along, converted, inexact, refuse
from irc.numpy.registry import Function, implements, register
from irc.numpy.sorting import sort


def _masked(a: Array, where: Array, filler: Array) -> Tensor:
    a = core.asarray(a)
    if where is True:
        return a
    return core.where(core.broadcast_to(where, a.shape), a, core.cast(filler, a.dtype))


def _accumulation(method: Function, combine: Function, identity: int) -> Function:
    def accumulate(
        a: Array,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
        initial: Array = None,
        where: Array = True,
    ) -> Tensor:
        total = method(_masked(a, where, identity), axis, dtype, keepdims=keepdims)
        return total if initial is None else combine(total, core.cast(initial, total.dtype))

    return accumulate


def _extreme(reduce: Function, combine: Function) -> Function:
    def extreme(
        a: Array,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        initial: Array = None,
        where: Array = True,
    ) -> Tensor:
        if initial is None and where is not True:
            raise ArgumentError("with `where`, give `initial` too")
        found = reduce(_masked(a, where, initial), axis, keepdims)
        return found if initial is None else combine(found, core.cast(initial, found.dtype))

    return extreme


def _logical(reduce: Function, identity: bool) -> Function:
    return lambda a, axis=None, *, keepdims=False, where=True: reduce(
        _masked(a, where, identity), axis, keepdims
    )


def _position(method: Function) -> Function:
    return lambda a, axis=None, *, keepdims=False: method(a, axis, keepdims=keepdims)


total = _accumulation(methods.total, core.add, 0)
product = _accumulation(methods.product, core.multiply, 1)
amax = _extreme(core.reduce_max, core.maximum)
amin = _extreme(core.reduce_min, core.minimum)


def _count(a: Tensor, axis: Axes, keepdims: bool, where: Array) -> Tensor | dims.Size:
    if where is True:
        return math.prod(a.shape[k] for k in core.normalize_axes(axis, a.ndim))
    return core.reduce_sum(core.full(a.shape, where, dtypes.BOOL), axis, keepdims)


def _wide(a: Array, dtype: DTypeLike | None = None) -> tuple[Tensor, dtypes.DType]:
    """The array in a dtype that can hold its sums, and the dtype of its statistics."""
    a = converted(a, dtype)
    if dtypes.is_inexact(a.dtype):
        return core.widen(a), a.dtype
    return core.cast(a, dtypes.FLOAT64), dtypes.FLOAT32 if dtype is None else a.dtype


@implements("mean")
def mean(
    a: Array,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    where: Array = True,
) -> Tensor:
    if where is True:
        return methods.mean(a, axis, dtype, keepdims=keepdims)
    a, result = _wide(a, dtype)
    summed = total(a, axis, keepdims=keepdims, where=where)
    return core.cast(summed / _count(a, axis, keepdims, where), result)


def _variance(a: Tensor, axis: Axes, ddof: float, keepdims: bool, where: Array) -> Tensor:
    deviations = _masked(a - mean(a, axis, keepdims=True, where=where), where, 0)
    squares = core.reduce_sum(core.real(deviations * core.conj(deviations)), axis, keepdims)
    return squares / core.maximum(_count(a, axis, keepdims, where) - ddof, 0)


def _spread(finish: Function) -> Function:
    def spread(
        a: Array,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
        where: Array = True,
        correction: float | None = None,
    ) -> Tensor:
        a, result = _wide(a, dtype)
        variance = _variance(a, axis, ddof if correction is None else correction, keepdims, where)
        return core.cast(finish(variance), dtypes.real_of(result))

    return spread


var, std = _spread(core.asarray), _spread(lambda variance: norms.root(variance, 2))


@implements("cumprod")
def cumprod(a: Array, axis: Axis = None, dtype: DTypeLike | None = None) -> Tensor:
    a, axis = along(methods.accumulating(a, dtype), axis)
    return core.cast(core.cumprod(core.widen(a), axis), a.dtype)


def _cumulative(running: Function, identity: int) -> Function:
    def cumulative(
        x: Array,
        *,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        include_initial: bool = False,
    ) -> Tensor:
        if axis is None and core.rank(x) > 1:
            raise ArgumentError("an array of several axes needs `axis`")
        x, axis = along(running(x, axis, dtype), axis)
        first = core.full(core.replace_at(x.shape, axis, 1), identity, x.dtype)
        return core.concat([first, x], axis) if include_initial else x

    return cumulative


def _replacing_nan(a: Array, value: float) -> Tensor:
    return _masked(a, ~core.isnan(a), value) if dtypes.is_inexact(core.dtype_of(a)) else a


def _nan_accumulation(accumulate: Function) -> Function:
    return lambda a, axis=None, dtype=None, *, keepdims=False, where=True: accumulate(
        a, axis, dtype, keepdims=keepdims, where=~core.isnan(a) & where
    )


def _nan_spread(spread: Function) -> Function:
    return lambda a, axis=None, dtype=None, *, ddof=0, keepdims=False, where=True: spread(
        a, axis, dtype, ddof=ddof, keepdims=keepdims, where=~core.isnan(a) & where
    )


def _nan_extreme(reduce: Function, worst: float) -> Function:
    def extreme(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        found = reduce(_replacing_nan(a, worst), axis, keepdims)
        if not dtypes.is_float(found.dtype):
            return found
        return core.where(core.reduce_all(core.isnan(a), axis, keepdims), math.nan, found)

    return extreme


def _nan_position(method: Function, worst: float) -> Function:
    def position(a: Array, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
        found = method(_replacing_nan(a, worst), axis, keepdims=keepdims)
        return guarded(found, ~core.reduce_all(core.isnan(a), axis), "a slice holds only NaN")

    return position


register(
    {
        "sum": total,
        "prod": product,
        "max": amax,
        "amax": amax,
        "min": amin,
        "amin": amin,
        "any": _logical(core.reduce_any, False),
        "all": _logical(core.reduce_all, True),
        "argmax": _position(methods.argmax),
        "argmin": _position(methods.argmin),
        "var": var,
        "std": std,
        "cumsum": lambda a, axis=None, dtype=None: methods.cumsum(a, axis, dtype),
        "cumulative_sum": _cumulative(methods.cumsum, 0),
        "cumulative_prod": _cumulative(cumprod, 1),
        "nansum": _nan_accumulation(total),
        "nanprod": _nan_accumulation(product),
        "nanmean": _nan_accumulation(mean),
        "nanvar": _nan_spread(var),
        "nanstd": _nan_spread(std),
        "nanmax": _nan_extreme(core.reduce_max, -math.inf),
        "nanmin": _nan_extreme(core.reduce_min, math.inf),
        "nanargmax": _nan_position(methods.argmax, -math.inf),
        "nanargmin": _nan_position(methods.argmin, math.inf),
        "nancumsum": lambda a, axis=None, dtype=None: methods.cumsum(
            _replacing_nan(a, 0), axis, dtype
        ),
        "nancumprod": lambda a, axis=None, dtype=None: cumprod(_replacing_nan(a, 1), axis, dtype),
    }
)


@implements("ptp")
def ptp(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return core.reduce_max(a, axis, keepdims) - core.reduce_min(a, axis, keepdims)


@implements("count_nonzero")
def count_nonzero(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return core.reduce_sum(core.cast(a, dtypes.BOOL), axis, keepdims)


@implements("average")
def average(
    a: Array,
    axis: Axes = None,
    weights: Array = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    a, weights = core.promote(a, core.ones_like(a) if weights is None else weights)
    (a, result), (weights, _) = _wide(a), _wide(weights)
    if dims.shapes_differ(a.shape, weights.shape):
        axes = core.normalize_axes(axis, a.ndim)
        if axis is None or dims.shapes_differ(weights.shape, [a.shape[k] for k in axes]):
            raise ArgumentError(f"weights of {weights.shape} do not fit the axes of {a.shape}")
        spread = core.expand_dims(weights, range(len(axes), a.ndim))
        weights = core.broadcast_to(core.moveaxis(spread, range(len(axes)), axes), a.shape)
    scale = core.reduce_sum(weights, axis, keepdims)
    found = core.cast(core.reduce_sum(a * weights, axis, keepdims) / scale, result)
    return (found, core.cast(scale, result)) if returned else found


# Where a quantile lies among the sorted values, from where linear interpolation puts it.
_METHODS: dict[str, Function] = {
    "linear": core.asarray,
    "lower": core.floor,
    "higher": core.ceil,
    "nearest": core.round_even,
    "midpoint": lambda place: (core.floor(place) + core.ceil(place)) / 2,
}


def _quantile(a: Array, q: Array, axis: Axes, method: str, keepdims: bool, skip: bool) -> Tensor:
    """With `skip`, NaNs are left out; otherwise one makes the result NaN."""
    if method not in _METHODS:
        refuse("method", method, *_METHODS)
    (a, result), q = _wide(a), core.cast(q, dtypes.FLOAT64)
    axes = core.normalize_axes(axis, a.ndim)
    kept = [size for k, size in enumerate(a.shape) if k not in axes]
    length = math.prod(a.shape[k] for k in axes)
    rows = core.reshape(core.moveaxis(a, axes, range(len(axes))), (length, *kept))
    is_nan = core.isnan(rows)
    rows = sort(core.where(is_nan, math.inf, rows), 0)
    last = length - 1 - core.reduce_sum(is_nan, 0)
    place = _METHODS[method](core.reshape(q, (q.size, *[1] * len(kept))) * core.maximum(last, 0))
    below = guarded(core.cast(place, dtypes.INT64), (q >= 0) & (q <= 1), "q is out of range")
    low, high = (core.take_along(rows, k, 0) for k in (below, core.minimum(below + 1, last)))
    share = core.cast(place - below, a.dtype)
    # An infinite neighbour that has no share must not make a NaN.
    high = core.where((share == 0) & ~core.isfinite(high - low), 0, high)
    found = low * (1 - share) + high * share
    found = core.where(last < 0 if skip else last < length - 1, math.nan, found)
    shape = [1 if k in axes else size for k, size in enumerate(a.shape)] if keepdims else kept
    return core.cast(core.reshape(found, (*q.shape, *shape)), result)


def _quantiles(whole: int, skip: bool) -> Function:
    return lambda a, q, axis=None, *, method="linear", keepdims=False: _quantile(
        a, core.cast(q, dtypes.FLOAT64) / whole, axis, method, keepdims, skip
    )


@implements("median")
def median(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _quantile(a, 0.5, axis, "linear", keepdims, skip=False)


@implements("nanmedian")
def nanmedian(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _quantile(a, 0.5, axis, "linear", keepdims, skip=True)


register(
    {
        "quantile": _quantiles(1, skip=False),
        "percentile": _quantiles(100, skip=False),
        "nanquantile": _quantiles(1, skip=True),
        "nanpercentile": _quantiles(100, skip=True),
    }
)


def _variables(m: Array, rowvar: bool) -> Tensor:
    """A row for each variable."""
    m = core.asarray(m)
    if m.ndim > 2:
        raise ArgumentError(f"expected a vector or a matrix, got the shape {m.shape}")
    return core.reshape(m, (1, m.size)) if m.ndim < 2 else m if rowvar else m.T


@implements("cov")
def cov(
    m: Array,
    y: Array = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Array = None,
    aweights: Array = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    rows = core.concat([_variables(x, rowvar) for x in (m, y) if x is not None])
    rows = core.cast(rows, dtype or dtypes.join(rows.dtype, dtypes.FLOAT64))
    ones = core.ones(rows.shape[1], dtypes.real_of(rows.dtype))
    importance = ones if aweights is None else ones * inexact(aweights)
    weights = importance if fweights is None else importance * fweights
    centred = rows - (rows @ weights)[:, None] / weights.sum()
    lost = (0 if bias else 1) if ddof is None else ddof
    freedom = weights.sum() - lost * (weights @ importance) / weights.sum()
    result = centred @ core.conj(centred * weights).T / core.maximum(freedom, 0)
    return core.squeeze(result) if dims.same(rows.shape[0], 1) else result


@implements("corrcoef")
def corrcoef(
    x: Array, y: Array = None, rowvar: bool = True, *, dtype: DTypeLike | None = None
) -> Tensor:
    covariance = cov(x, y, rowvar, dtype=dtype)
    if not covariance.ndim:
        return covariance / covariance
    at = core.arange(covariance.shape[0])
    deviations = core.sqrt(covariance[at, at].real)
    ratios = covariance / deviations[:, None] / deviations
    return ratios if core.is_complex(ratios) else core.clip(ratios, -1, 1)
