"""Further functions of single elements."""

import math

from irc import core, dtypes
from irc.core import Tensor
from irc.nn import special
from irc.nn.checks import checked, shaped
from irc.ops.base import operator


@operator("Erfinv")
def erfinv(x: Tensor) -> Tensor:
    """The inverse of Erf."""
    return special.erfinv(x)


@operator("Sinc")
def sinc(x: Tensor) -> Tensor:
    """sin(πx) / πx, and 1 at 0."""
    return special.sinc(x)


@operator("SincGrad")
def sinc_grad(x: Tensor, dy: Tensor) -> Tensor:
    """The gradient of Sinc."""
    slope = special.sinc_and_slope(core.widen(x))[1]
    return core.cast(dy * core.conj(slope), core.result_type(x, dy))


@operator("Logit")
def logit(x: Tensor, *, eps: float = -1.0) -> Tensor:
    """log(x / (1 - x)), with x first limited to [eps, 1 - eps] unless eps is negative."""
    x = checked(x, "x", kinds="f")
    p = core.widen(x) if eps < 0 else core.clip(core.widen(x), eps, 1 - eps)
    # Around 1/2 the quotient is near 1, and its logarithm would lose the leading digits.
    middle = core.where(core.absolute(p - 0.5) < 0.25, p, 0.5)
    near = core.log1p((2 * middle - 1) / (1 - middle))
    return core.cast(core.where(middle == p, near, core.log(p / (1 - p))), x.dtype)


@operator("LogitGrad")
def logit_grad(dy: Tensor, x: Tensor, *, eps: float = -1.0) -> Tensor:
    """The gradient of Logit: 0 where x was limited, and NaN where the function is."""
    p = core.widen(checked(x, "x", kinds="f"))
    outside = (p < max(eps, 0)) | (p > 1 - max(eps, 0))
    inner = core.where(outside, 0.5, p)
    dx = core.where(outside, 0 if eps >= 0 else math.nan, shaped(dy, p.shape, "dy"))
    return core.cast(dx / (inner * (1 - inner)), core.dtype_of(x))


@operator("Hypot")
def hypot(x: Tensor, y: Tensor) -> Tensor:
    """sqrt(x² + y²) without overflow. The gradient at the origin is 0."""
    return special.hypot(x, y)


@operator("NextAfter")
def next_after(x: Tensor, towards: Tensor) -> Tensor:
    """The next number of x's dtype in the direction of `towards`. ONNX has no form of it."""
    return special.next_after(x, towards)


@operator("Angle")
def angle(x: Tensor) -> Tensor:
    """The argument of a complex number, from -π to π. The gradient at 0 is 0."""
    return core.atan2(core.imag(x), core.real(x))


@operator("Polar")
def polar(modulus: Tensor, angle: Tensor) -> Tensor:
    """The complex number with that modulus and argument."""
    dtype = dtypes.accumulator(special.float_dtype(modulus, angle))
    modulus, angle = core.cast(modulus, dtype), core.cast(angle, dtype)
    return core.make_complex(modulus * core.cos(angle), modulus * core.sin(angle))


def _without_nan(x: Tensor, other: Tensor) -> Tensor:
    return core.where(core.not_equal(x, x), other, x)


@operator("Fmax")
def fmax(x: Tensor, y: Tensor) -> Tensor:
    """The larger operand, or the one that is not NaN. A tie gives half the gradient to each."""
    return core.maximum(_without_nan(x, y), _without_nan(y, x))


@operator("Fmin")
def fmin(x: Tensor, y: Tensor) -> Tensor:
    """The smaller operand, or the one that is not NaN. A tie gives half the gradient to each."""
    return core.minimum(_without_nan(x, y), _without_nan(y, x))


@operator("NanToNum")
def nan_to_num(
    x: Tensor, *, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """x with NaN and the infinities replaced; by default, by 0 and the finite extremes."""
    x = checked(x, "x", kinds="biuf")
    if not dtypes.is_float(x.dtype):
        return x
    lowest, highest = dtypes.finite_range(x.dtype)
    x = core.where(x == math.inf, highest if posinf is None else posinf, x)
    x = core.where(x == -math.inf, lowest if neginf is None else neginf, x)
    return core.where(core.isnan(x), 0.0 if nan is None else nan, x)


@operator("Trunc")
def trunc(x: Tensor) -> Tensor:
    """x rounded towards zero."""
    x = checked(x, "x", kinds="iuf")
    return core.trunc(x) if dtypes.is_float(x.dtype) else x


@operator("TruncateMod")
def truncate_mod(x: Tensor, y: Tensor) -> Tensor:
    """The remainder with the sign of x."""
    return core.fmod(x, y)
