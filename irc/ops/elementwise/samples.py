"""Samples of the element-wise and scalar operators."""

import numpy as np

from irc.ops.cases import (
    case,
    complex_normal,
    distinct,
    each,
    integers,
    mask,
    normal,
    positive,
    uniform,
)

_ANY, _COMPLEX = [case(normal(2, 3)), case(normal())], [case(complex_normal(3))]
_PAIRS = [case(normal(2, 3), positive(3)), case(normal(2, 1), positive(1, 3)), case(normal(2), 1.5)]
_COMPLEX_PAIRS = [case(complex_normal(2, 2), complex_normal(2)), case(normal(2), complex_normal(2))]
_SIDES = (distinct(2, 3), uniform(-0.05, 0.05, 3))

SAMPLES = {
    **each("Neg Exp Expm1 Sin Cos Sinh Cosh Atan Asinh Square Abs Conj Real Imag", _ANY + _COMPLEX),
    **each("Erf Erfc Identity StopGradient ZerosLike OnesLike IsNan IsInf IsFinite", _ANY),
    **each("Floor Ceil Round Sign", [case(distinct(2, 3))]),
    **each("Log Log1p Sqrt Rsqrt Reciprocal Inv", [case(positive(2, 3)), *_COMPLEX]),
    **each("Tan Asin ACos Atanh", [case(uniform(-0.8, 0.8, 2, 3)), *_COMPLEX]),
    "Acosh": [case(uniform(1.2, 3, 2, 3)), *_COMPLEX],
    "ComplexAbs": _COMPLEX,
    "Complex": _PAIRS[:2],
    **each("Add Sub Mul Div RealDiv SquaredDifference", _PAIRS + _COMPLEX_PAIRS),
    **each("DivNoNan MulNoNan Xdivy Xlogy Atan2 Mod FloorMod FloorDiv TruncateDiv", _PAIRS),
    **each("Equal NotEqual Less LessEqual Greater GreaterEqual ApproximateEqual", _PAIRS),
    "Pow": [case(positive(2, 3), normal(3)), case(normal(3), 3), case(2.0, normal(3))],
    **each("Maximum Minimum", [case(*_SIDES), case(distinct(4), 0.0)]),
    **each("MaximumGrad MinimumGrad", [case(*_SIDES, normal(2, 3))]),
    **each("MaximumGradGrad MinimumGradGrad", [case(*_SIDES, normal(2, 3), normal(3))]),
    **each("AbsGrad AsinGrad ACosGrad AtanGrad", [case(uniform(-0.8, 0.8, 3), normal(3))]),
    **each(
        "AsinhGrad AcoshGrad SqrtGrad RsqrtGrad ReciprocalGrad InvGrad",
        [case(positive(3), normal(3))],
    ),
    "LogicalNot": [case(mask(3))],
    **each("LogicalAnd LogicalOr", [case(mask(2, 1), mask(3))]),
    **each("BitwiseAnd BitwiseOr BitwiseXor", [case(integers(-9, 9, 2, 1), integers(-9, 9, 3))]),
    "Select": [case(mask(2, 3), normal(2, 3), normal(3))],
    "MaskedFill": [case(normal(3), mask(2, 3), normal())],
    "Cast": [case(normal(3), np.dtype("complex128")), case(distinct(3), np.dtype("int32"))],
    "AddN": [case((normal(3), normal(3), normal(3)))],
    **each("Addcmul Addcdiv", [case(normal(2, 3), normal(2, 1), positive(3), normal())]),
    "Lerp": [case(normal(2, 3), normal(3), normal(2, 1)), case(normal(3), normal(3), 0.25)],
    **each("Assign AssignAdd AssignSub", [case(normal(2, 3), normal(2, 3)), case(normal(2), 1.0)]),
    **each(
        "ScalarAdd ScalarSub ScalarMul ScalarDiv ScalarFloordiv ScalarMod "
        "scalar_eq scalar_lt scalar_le scalar_gt scalar_ge",
        [case(normal(), positive())],
    ),
    **each("bit_and bit_or", [case(-30, 53)]),
    "ScalarBool": [case(normal())],
    **each("Depend Load", [case(normal(3), normal(2))]),
    "TupleGetItem": [case((normal(2), normal(3)), -1)],
    "Switch": [case(True, normal(2), normal(2)), case(np.array(False), normal(2), normal(2))],
}
