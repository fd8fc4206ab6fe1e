"""Ufuncs, and other functions that work element by element."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from irc import core, dims, dtypes
from irc.core import Array, Tensor, methods
from irc.core.protocols import OPERATOR_UFUNCS, apply_operator
from irc.errors import ArgumentError
from irc.nn import activations, exponentials, special
from irc.numpy.arguments import inexact
from irc.numpy.registry import Function, implements, register

_SAME_NAME = (
    "fmod sign exp expm1 log log1p sqrt square sin cos tan sinh cosh tanh maximum minimum isnan "
    "isinf isfinite"
)
_INVERSES = "sin cos tan sinh cosh tanh tan2"


def _on_truth(function: Function) -> Function:
    return lambda *values: function(*(core.cast(x, dtypes.BOOL) for x in values))


def _rounding(function: Function) -> Function:
    return lambda x: function(x) if dtypes.is_inexact(core.dtype_of(x)) else core.asarray(x)


register(
    {
        **{ufunc: partial(apply_operator, name) for ufunc, name in OPERATOR_UFUNCS.items()},
        **{name: getattr(core, name) for name in _SAME_NAME.split()},
        **{f"arc{name}": getattr(core, f"a{name}") for name in _INVERSES.split()},
        "floor": _rounding(core.floor),
        "ceil": _rounding(core.ceil),
        "trunc": _rounding(core.trunc),
        "fix": _rounding(core.trunc),
        "rint": core.round_even,
        "negative": core.negative,
        "positive": core.asarray,
        "absolute": lambda x: x if core.dtype_of(x) == dtypes.BOOL else core.absolute(x),
        "invert": core.invert,
        "conjugate": core.conj,
        "reciprocal": lambda x: core.power(x, -1) if _is_integer(x) else core.reciprocal(x),
        "fabs": lambda x: core.absolute(inexact(x)),
        "logical_and": _on_truth(core.logical_and),
        "logical_or": _on_truth(core.logical_or),
        "logical_xor": _on_truth(core.not_equal),
        "logical_not": _on_truth(core.logical_not),
        "exp2": lambda x: core.power(2.0, inexact(x)),
        "log2": lambda x: core.log(x) / math.log(2),
        "log10": lambda x: core.log(x) / math.log(10),
        "real": lambda val: core.real(val),
        "imag": lambda val: core.imag(val),
        "isreal": lambda x: core.imag(x) == 0,
        "iscomplex": lambda x: core.imag(x) != 0,
        "isrealobj": lambda x: not core.is_complex(x),
        "iscomplexobj": core.is_complex,
        "isposinf": lambda x: core.equal(x, math.inf),
        "isneginf": lambda x: core.equal(x, -math.inf),
        "hypot": special.hypot,
        "nextafter": special.next_after,
        "sinc": lambda x: special.sinc(inexact(x)),
        "i0": lambda x: special.bessel(x, "i", 0),
        "scipy.special.erfinv": special.erfinv,
        "scipy.special.gammaln": special.log_gamma,
        "scipy.special.psi": special.digamma,
        "scipy.special.erf": core.erf,
        "scipy.special.erfc": core.erfc,
        "scipy.special.expit": core.sigmoid,
        "scipy.special.expm1": core.expm1,
        "scipy.special.log1p": core.log1p,
        "scipy.special.log_expit": lambda x: -activations.softplus(-inexact(x)),
        "scipy.special.logit": lambda x: core.log(x) - core.log1p(-inexact(x)),
        "scipy.special.ndtr": lambda x: core.erfc(inexact(x) * -math.sqrt(0.5)) * 0.5,
    }
)


def _is_integer(x: Array) -> bool:
    return dtypes.is_integer(core.dtype_of(x))


@implements("deg2rad", "radians")
def radians(x: Array) -> Tensor:
    return core.multiply(x, math.pi / 180)


@implements("rad2deg", "degrees")
def degrees(x: Array) -> Tensor:
    return core.multiply(x, 180 / math.pi)


@implements("float_power")
def float_power(x: Array, y: Array) -> Tensor:
    dtype = dtypes.join(core.result_type(x, y), dtypes.FLOAT64)
    return core.power(core.cast(x, dtype), core.cast(y, dtype))


@implements("signbit")
def signbit(x: Array) -> Tensor:
    return core.less(x, 0) | (core.reciprocal(x) < 0)


@implements("copysign")
def copysign(x: Array, y: Array) -> Tensor:
    size = core.absolute(inexact(core.promote(x, y)[0]))
    return size * core.where(signbit(y), core.cast(-1, size.dtype), 1)


@implements("cbrt")
def cbrt(x: Array) -> Tensor:
    x = inexact(x)
    signs = core.where(x < 0, core.cast(-1, x.dtype), 1)
    return core.power(x * signs, 1 / 3) * signs


@implements("ldexp")
def ldexp(x: Array, exponent: Array) -> Tensor:
    x, exponent = inexact(x), core.as_indices(exponent)
    half = exponent // 2  # the whole power of two may overflow where the result does not
    first, second = (core.power(2.0, core.cast(n, x.dtype)) for n in (half, exponent - half))
    return x * first * second


@implements("modf")
def modf(x: Array) -> tuple[Tensor, Tensor]:
    x = inexact(x)
    whole = core.trunc(x)
    return core.where(core.isinf(x), 0, x - whole), whole


@implements("heaviside")
def heaviside(x: Array, at_zero: Array) -> Tensor:
    x, at_zero = map(inexact, core.promote(x, at_zero))
    step = core.where(core.isnan(x), core.stop_gradient(x), core.cast(x > 0, x.dtype))
    return core.where(x == 0, at_zero, step)


def _skipping_nan(extreme: Function) -> Function:
    return lambda x, y: extreme(core.where(core.isnan(x), y, x), core.where(core.isnan(y), x, y))


register({"fmax": _skipping_nan(core.maximum), "fmin": _skipping_nan(core.minimum)})


@implements("logaddexp")
def logaddexp(x: Array, y: Array) -> Tensor:
    return exponentials.log_add_exp(*map(inexact, core.promote(x, y)))


@implements("logaddexp2")
def logaddexp2(x: Array, y: Array) -> Tensor:
    scale = math.log(2)
    return logaddexp(core.multiply(x, scale), core.multiply(y, scale)) / scale


@implements("angle")
def angle(z: Array, deg: bool = False) -> Tensor:
    turned = core.atan2(core.imag(z), core.real(z))
    return degrees(turned) if deg else turned


@implements("round", "around")
def around(a: Array, decimals: int = 0) -> Tensor:
    return methods.around(a, decimals)


@implements("clip")
def clip(
    a: Array, a_min: Array = None, a_max: Array = None, *, min: Array = None, max: Array = None
) -> Tensor:
    return methods.clip(a, min if a_min is None else a_min, max if a_max is None else a_max)


@implements("nan_to_num")
def nan_to_num(x: Array, *, nan: float = 0.0, posinf: Array = None, neginf: Array = None) -> Tensor:
    x = core.asarray(x)
    if core.is_complex(x):
        parts = (nan_to_num(p, nan=nan, posinf=posinf, neginf=neginf) for p in (x.real, x.imag))
        return core.make_complex(*parts)
    if not dtypes.is_float(x.dtype):
        return x
    largest = float(dtypes.finfo(x.dtype).max)
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
    result = x
    for is_replaced, value in ((core.isnan(x), nan), (x == math.inf, high), (x == -math.inf, low)):
        result = core.where(is_replaced, core.cast(value, x.dtype), result)
    return result


@implements("isclose")
def isclose(
    a: Array, b: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    a, b = map(inexact, core.promote(a, b))
    close = ((abs(a - b) <= atol + rtol * abs(b)) & core.isfinite(b)) | (a == b)
    return close | (core.isnan(a) & core.isnan(b)) if equal_nan else close


@implements("allclose")
def allclose(
    a: Array, b: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    return core.reduce_all(isclose(a, b, rtol, atol, equal_nan))


@implements("array_equal")
def array_equal(a1: Array, a2: Array, equal_nan: bool = False) -> Tensor | bool:
    if core.shape(a1) != core.shape(a2):
        return False
    same = core.equal(a1, a2)
    return core.reduce_all(same | (core.isnan(a1) & core.isnan(a2)) if equal_nan else same)


@implements("array_equiv")
def array_equiv(a1: Array, a2: Array) -> Tensor | bool:
    try:
        dims.broadcast_shapes(core.shape(a1), core.shape(a2))
    except ArgumentError:
        return False
    return core.reduce_all(core.equal(a1, a2))


@implements("select")
def select(condlist: Sequence[Array], choicelist: Sequence[Array], default: Array = 0) -> Tensor:
    if not 0 < len(condlist) == len(choicelist):
        raise ArgumentError("there must be one choice for each condition, and at least one")
    result = core.cast(default, core.result_type(*choicelist, default))
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = core.where(condition, choice, result)
    return result


@implements("piecewise")
def piecewise(
    x: Array,
    condlist: Sequence[Array] | Array,
    funclist: Sequence[Callable[..., Array] | Array],
    *args: object,
    **kw: object,
) -> Tensor:
    x = core.asarray(x)
    is_single = core.rank(condlist) <= x.ndim
    masks = [core.cast(c, dtypes.BOOL) for c in ([condlist] if is_single else condlist)]
    if len(funclist) == len(masks) + 1:
        masks.append(~core.reduce_any(masks, 0))
    if len(funclist) != len(masks):
        raise ArgumentError(f"{len(masks)} conditions need as many functions, or one more")
    result = core.zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        # A piece sees only its own elements, so it cannot put a NaN into the others' gradients.
        result = core.setitem(
            result, mask, piece(x[mask], *args, **kw) if callable(piece) else piece
        )
    return result


@implements("astype")
def astype(x: Array, dtype: DTypeLike) -> Tensor:
    return core.cast(x, dtype)


@implements("result_type")
def result_type(*arrays_and_dtypes: Array | DTypeLike) -> dtypes.DType:
    return np.result_type(*(x.dtype if isinstance(x, Tensor) else x for x in arrays_and_dtypes))


@implements("common_type")
def common_type(*arrays: Array) -> type:
    return np.common_type(*(np.empty(0, core.dtype_of(x)) for x in arrays))


@implements("can_cast")
def can_cast(from_: Tensor, to: DTypeLike, casting: str = "safe") -> bool:
    return np.can_cast(from_.dtype, to, casting)  # type: ignore[arg-type]
