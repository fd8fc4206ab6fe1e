"""Rules of the element-wise operators, which also serve the primitives of the same names.

The cotangent of a complex input is dout times the conjugate of the derivative. At a kink: Abs has
slope 0 at 0, and a tie in Maximum or Minimum gives half to each side.
"""

import math

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P


def scaled(dout, slope, x):
    """The gradient of an operand, given the derivative, which may be in a wider dtype."""
    return F.unbroadcast(dout * F.conj(slope), x)


def divided(dout, divisor, x):
    return F.unbroadcast(dout / F.conj(divisor), x)


def wide(x, out):
    """An operand in the dtype that the operator computed in, and no narrower than float32."""
    return F.widen(F.cast(x, out.dtype))


@bprops.register(P.Neg)
def bprop_neg(x, out, dout):
    return (-dout,)


@bprops.register(P.Abs)
@bprops.register(P.ComplexAbs)
def bprop_abs(x, out, dout):
    if F.is_complex(x):
        return (dout * (x / F.where(out == 0, 1, out)),)
    return (dout if out.dtype == "bool" else dout * F.sign(x),)


@bprops.register(P.Exp)
def bprop_exp(x, out, dout):
    # A float16 result overflows or vanishes where its product with dout need not.
    slope = out if F.widen(out).dtype == out.dtype else F.exp(wide(x, out))
    return (scaled(dout, slope, x),)


@bprops.register(P.Sign)
def bprop_sign(x, out, dout):
    """A complex sign moves along the unit circle. The gradient at 0 is 0."""
    if not F.is_complex(x):
        return (F.zeros_like(x),)
    turn = F.imag(dout * F.conj(out)) / F.where(x == 0, 1, F.abs(x))
    return (out * F.make_complex(0, turn),)


@bprops.register(P.Expm1)
def bprop_expm1(x, out, dout):
    return (scaled(dout, F.exp(wide(x, out)), x),)  # out + 1 cancels for very negative x


@bprops.register(P.Log)
def bprop_log(x, out, dout):
    return (divided(dout, x, x),)


@bprops.register(P.Log1p)
def bprop_log1p(x, out, dout):
    return (divided(dout, 1 + x, x),)


@bprops.register(P.Sqrt)
def bprop_sqrt(x, out, dout):
    return (divided(dout, 2 * out, x),)


@bprops.register(P.Rsqrt)
def bprop_rsqrt(x, out, dout):
    return (P.RsqrtGrad()(out, dout),)


@bprops.register(P.Reciprocal)
@bprops.register(P.Inv)
def bprop_reciprocal(x, out, dout):
    return (P.ReciprocalGrad()(out, dout),)


@bprops.register(P.Square)
def bprop_square(x, out, dout):
    return (2 * (dout * F.conj(x)),)


@bprops.register(P.Sin)
def bprop_sin(x, out, dout):
    return (scaled(dout, F.cos(x), x),)


@bprops.register(P.Cos)
def bprop_cos(x, out, dout):
    return (scaled(dout, -F.sin(x), x),)


@bprops.register(P.Tan)
def bprop_tan(x, out, dout):
    return (scaled(dout, 1 + F.square(F.widen(out)), x),)


@bprops.register(P.Sinh)
def bprop_sinh(x, out, dout):
    return (scaled(dout, F.cosh(wide(x, out)), x),)


@bprops.register(P.Cosh)
def bprop_cosh(x, out, dout):
    return (scaled(dout, F.sinh(wide(x, out)), x),)


@bprops.register(P.Asin)
def bprop_asin(x, out, dout):
    return (P.AsinGrad()(x, dout),)


@bprops.register(P.ACos)
def bprop_acos(x, out, dout):
    return (P.ACosGrad()(x, dout),)


@bprops.register(P.Atan)
def bprop_atan(x, out, dout):
    return (P.AtanGrad()(x, dout),)


@bprops.register(P.Asinh)
def bprop_asinh(x, out, dout):
    z = wide(x, out)
    scale = F.stop_gradient(F.maximum(F.abs(z), 1))  # keeps z * z finite
    return (divided(dout, scale * F.sqrt(F.square(z / scale) + F.square(1 / scale)), x),)


@bprops.register(P.Acosh)
def bprop_acosh(x, out, dout):
    z = wide(x, out)
    return (divided(dout, F.sqrt(z - 1) * F.sqrt(z + 1), x),)


@bprops.register(P.Atanh)
def bprop_atanh(x, out, dout):
    z = wide(x, out)
    return (divided(dout, (1 - z) * (1 + z), x),)


def erf_slope(x):
    return 2 / math.sqrt(math.pi) * F.exp(-(x * x))


@bprops.register(P.Erf)
def bprop_erf(x, out, dout):
    return (scaled(dout, erf_slope(wide(x, out)), x),)


@bprops.register(P.Erfc)
def bprop_erfc(x, out, dout):
    return (scaled(dout, -erf_slope(wide(x, out)), x),)


@bprops.register(P.Add)
@bprops.register(P.ScalarAdd)
def bprop_add(x, y, out, dout):
    return F.unbroadcast(dout, x), F.unbroadcast(dout, y)


@bprops.register(P.Sub)
@bprops.register(P.ScalarSub)
def bprop_sub(x, y, out, dout):
    dy = F.unbroadcast(dout, y)
    return F.unbroadcast(dout, x), dy if dy.dtype == "bool" else -dy


@bprops.register(P.Mul)
@bprops.register(P.ScalarMul)
def bprop_mul(x, y, out, dout):
    return scaled(dout, y, x), scaled(dout, x, y)


def quotient_gradients(x, y, out, dout):
    for_x = F.widen(dout) / F.conj(y)
    # x / y**2 is taken as (x / y) / y, because y**2 overflows long before the result does.
    return F.unbroadcast(for_x, x), F.unbroadcast(-(for_x * F.conj(F.widen(x) / y)), y)


@bprops.register(P.RealDiv)
@bprops.register(P.Div)
@bprops.register(P.ScalarDiv)
def bprop_div(x, y, out, dout):
    return quotient_gradients(x, y, out, dout)


@bprops.register(P.DivNoNan)
def bprop_div_no_nan(x, y, out, dout):
    zero = F.equal(y, 0)
    top, bottom = F.where(zero, 0, wide(x, out)), F.where(zero, 1, y)
    dx, dy = quotient_gradients(top, bottom, out, F.where(zero, 0, dout))
    return F.unbroadcast(dx, x), dy


@bprops.register(P.Xdivy)
def bprop_xdivy(x, y, out, dout):
    """At x = 0 the slope in x is still 1 / y; at the origin both gradients are 0."""
    origin = F.equal(x, 0) & F.equal(y, 0)
    dx, dy = quotient_gradients(x, F.where(origin, 1, wide(y, out)), out, F.where(origin, 0, dout))
    return dx, F.unbroadcast(dy, y)


@bprops.register(P.Xlogy)
def bprop_xlogy(x, y, out, dout):
    """At x = 0 the slope in x is still log(y); where that does not exist both gradients are 0."""
    undefined = F.equal(y, 0) if F.is_complex(out) else F.less_equal(y, 0)
    base = F.where(F.equal(x, 0) & undefined, 1, wide(y, out))
    return scaled(dout, F.log(base), x), scaled(dout, x / base, y)


@bprops.register(P.MulNoNan)
def bprop_mul_no_nan(x, y, out, dout):
    """Where y is 0 and x is not finite, the product is 0 by definition, and so are the slopes."""
    slope = F.where(F.equal(y, 0) & ~F.isfinite(x), 0, x)
    return scaled(F.where(F.equal(y, 0) & ~F.isfinite(dout), 0, dout), y, x), scaled(dout, slope, y)


@bprops.register(P.Pow)
def bprop_pow(x, y, out, dout):
    """At a zero base, x**0 is constant, and the exponent's gradient is 0 where x**y is finite.

    A negative base has only whole exponents, which cannot move, so their gradient is 0 too.
    """
    base, power = wide(x, out), wide(y, out)
    lowered = F.where((base == 0) & (power == 0), 1, base) ** (power - 1)
    flat = F.where(F.real(power) >= 0, base == 0, F.isinf(base))
    if not F.is_complex(out):
        flat = flat | ((base < 0) & ~F.isnan(out))
    safe = F.where(flat, 1, base)
    return scaled(dout, power * lowered, x), scaled(dout, safe**power * F.log(safe), y)


@bprops.register(P.Atan2)
def bprop_atan2(y, x, out, dout):
    """The gradient is 0 at the origin and at infinity."""
    far = F.isinf(y) | F.isinf(x)
    a, b = F.where(far, 0, wide(y, out)), F.where(far, 0, wide(x, out))
    largest = F.stop_gradient(F.maximum(F.abs(a), F.abs(b)))  # keeps the squares in range
    scale = F.where(largest == 0, 1, largest)
    a, b = a / scale, b / scale
    share = dout / F.where(largest == 0, 1, a * a + b * b)
    return F.unbroadcast(share * b / scale, y), F.unbroadcast(-(share * a / scale), x)


@bprops.register(P.Maximum)
def bprop_maximum(x, y, out, dout):
    return P.MaximumGrad()(x, y, dout)


@bprops.register(P.Minimum)
def bprop_minimum(x, y, out, dout):
    return P.MinimumGrad()(x, y, dout)


@bprops.register(P.Mod)
@bprops.register(P.FloorMod)
@bprops.register(P.ScalarMod)
def bprop_mod(x, y, out, dout):
    # The quotient is recovered from the remainder: x / y may round across an integer.
    quotient = F.round_even(F.divide(F.widen(x) - out, y))
    return F.unbroadcast(dout, x), scaled(dout, -quotient, y)


@bprops.register(P.SquaredDifference)
def bprop_squared_difference(x, y, out, dout):
    slope = 2 * (wide(x, out) - y)
    return scaled(dout, slope, x), scaled(dout, -slope, y)


@bprops.register(P.AddN)
def bprop_add_n(xs, out, dout):
    return (tuple(F.unbroadcast(dout, x) for x in xs),)


def for_factor(dout, slope, value):
    """Among integers the factor is rounded, which is flat."""
    return scaled(dout, slope, value) if F.dtype(dout).kind in "fc" else F.zeros_like(value)


@bprops.register(P.Addcmul)
def bprop_addcmul(x, a, b, value, out, dout):
    p, q, factor = wide(a, out), wide(b, out), wide(value, out)
    da, db = scaled(dout, q * factor, a), scaled(dout, p * factor, b)
    return F.unbroadcast(dout, x), da, db, for_factor(dout, p * q, value)


@bprops.register(P.Addcdiv)
def bprop_addcdiv(x, a, b, value, out, dout):
    da, db = quotient_gradients(a, b, out, F.widen(dout) * F.conj(wide(value, out)))
    return F.unbroadcast(dout, x), da, db, for_factor(dout, wide(a, out) / b, value)


@bprops.register(P.Lerp)
def bprop_lerp(start, end, weight, out, dout):
    span = wide(end, out) - start
    return scaled(dout, 1 - weight, start), scaled(dout, weight, end), scaled(dout, span, weight)


@bprops.register(P.Select)
def bprop_select(condition, x, y, out, dout):
    dx, dy = F.where(condition, dout, 0), F.where(condition, 0, dout)
    return F.zeros_like(condition), F.unbroadcast(dx, x), F.unbroadcast(dy, y)


@bprops.register(P.MaskedFill)
def bprop_masked_fill(x, mask, value, out, dout):
    dx, dvalue = F.where(mask, 0, dout), F.where(mask, dout, 0)
    return F.unbroadcast(dx, x), F.zeros_like(mask), F.unbroadcast(dvalue, value)


@bprops.register(P.Cast)
def bprop_cast(x, dtype, out, dout):
    if F.dtype(F.divide(out, out)) != out.dtype:  # rounding to an integer is flat
        return F.zeros_like(x), None
    return F.cast(dout, F.dtype(x)), None


@bprops.register(P.Complex)
def bprop_complex(re, im, out, dout):
    return F.unbroadcast(F.real(dout), re), F.unbroadcast(F.imag(dout), im)


@bprops.register(P.Real)
def bprop_real(x, out, dout):
    return (F.cast(dout, F.dtype(x)),)


@bprops.register(P.Imag)
def bprop_imag(x, out, dout):
    return (F.make_complex(0, dout) if F.is_complex(x) else F.zeros_like(x),)


@bprops.register(P.Conj)
def bprop_conj(x, out, dout):
    return (F.conj(dout),)


def for_assigned(dout, value):
    """A single value may have more axes than the variable."""
    added = max(F.rank(value) - F.rank(dout), 0)
    return F.unbroadcast(F.expand_dims(dout, tuple(range(added))), value)


@bprops.register(P.Assign)
def bprop_assign(variable, value, out, dout):
    return F.zeros_like(variable), for_assigned(dout, value)


@bprops.register(P.AssignAdd)
def bprop_assign_add(variable, value, out, dout):
    return dout, for_assigned(dout, value)


@bprops.register(P.AssignSub)
def bprop_assign_sub(variable, value, out, dout):
    return dout, for_assigned(-dout, value)


@bprops.register(P.Identity)
def bprop_identity(x, out, dout):
    return (dout,)


@bprops.register(P.Depend)
@bprops.register(P.Load)
def bprop_depend(value, after, out, dout):
    return dout, F.zeros_like(after)


@bprops.register(P.TupleGetItem)
def bprop_tuple_getitem(items, index, out, dout):
    position = F.as_int(index, "the index") % len(items)
    return F.replace_at(F.zeros_like(items), position, dout), F.zeros_like(index)


@bprops.register(P.Switch)
def bprop_switch(condition, if_true, if_false, out, dout):
    first = P.Switch()(condition, dout, F.zeros_like(if_true))
    return F.zeros_like(condition), first, P.Switch()(condition, F.zeros_like(if_false), dout)


@bprops.register(P.StopGradient, convention="the operator exists to have no gradient")
@bprops.register(P.Floor)
@bprops.register(P.Ceil)
@bprops.register(P.Round)
@bprops.register(P.IsNan)
@bprops.register(P.IsInf)
@bprops.register(P.IsFinite)
@bprops.register(P.LogicalNot)
@bprops.register(P.ZerosLike)
@bprops.register(P.OnesLike)
@bprops.register(P.ScalarBool)
def bprop_flat(x, out, dout):
    return (F.zeros_like(x),)


@bprops.register(P.FloorDiv)
@bprops.register(P.TruncateDiv)
@bprops.register(P.Equal)
@bprops.register(P.NotEqual)
@bprops.register(P.Less)
@bprops.register(P.LessEqual)
@bprops.register(P.Greater)
@bprops.register(P.GreaterEqual)
@bprops.register(P.ApproximateEqual)
@bprops.register(P.LogicalAnd)
@bprops.register(P.LogicalOr)
@bprops.register(P.ScalarFloordiv)
@bprops.register(P.scalar_eq)
@bprops.register(P.scalar_lt)
@bprops.register(P.scalar_le)
@bprops.register(P.scalar_gt)
@bprops.register(P.scalar_ge)
@bprops.register(P.bit_and)
@bprops.register(P.bit_or)
def bprop_flat_in_both(x, y, out, dout):
    return F.zeros_like(x), F.zeros_like(y)


@bprops.register(P.SqrtGrad)
def bprop_sqrt_grad(y, dy, out, dout):
    # The operator conjugates y already, as does RsqrtGrad.
    half = dout / (2 * wide(y, out))
    return F.unbroadcast(-F.conj(half / y) * dy, y), F.unbroadcast(half, dy)


@bprops.register(P.RsqrtGrad)
def bprop_rsqrt_grad(y, dy, out, dout):
    weighted = dout * F.square(wide(y, out))
    return F.unbroadcast(-1.5 * F.conj(weighted) * dy, y), F.unbroadcast(-0.5 * weighted * y, dy)


@bprop_getters.register(P.MaximumGrad)
@bprop_getters.register(P.MinimumGrad)
def get_bprop_second_order(self):
    """The derivative of a gradient operator's own definition."""

    def bprop(*args):
        return F.operator_vjp(self, args[:-2], args[-1])

    return bprop
