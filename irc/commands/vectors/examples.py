"""Calls of each core function, chosen to show the corners of its meaning."""

import numpy as np

from irc.frontend.library import Call
from irc.ir.nodes import Builtin, Class
from irc.ops.cases import Case, case, complex_normal, distinct, each, normal, positive, uniform

_EDGES = np.array([-np.inf, -2.5, -1, -0.5, -0.0, 0, 1e-10, 0.5, 1, 1.5, 30, np.inf, np.nan])
_WHOLE, _DIVISORS = np.array([-7, -2, 0, 5], "int32"), np.array([2, -3, 4, -5], "int32")
_TIES = np.array([[1.0, 3, 3, 1], [2, np.nan, 0, 2]])
_FLAGS = np.array([True, False, True, False])
_GRID = np.arange(24.0).reshape(2, 3, 4)
_AT = np.array([[2, 0, -1], [1, 1, 1]])
_SPD = np.array([[4.0, 1, 0.5], [1, 3, -1], [0.5, -1, 2]])
_FLOAT16, _INT32 = np.dtype("float16"), np.dtype("int32")
_GEOMETRY = {"strides": (2, 1), "pads": ((1, 0), (0, 2)), "dilations": (1, 2)}
_TUPLE = Builtin("MakeTuple")
_POINT = Call(Builtin("core.record"), ("Point", ("x", "y"), (1, 2)))
_PROMOTIONS = [
    case(normal(2, 3), normal(3)),
    case(_WHOLE, _DIVISORS),
    case(_WHOLE, 2.5),
    case(3, np.array([2, -4], "float16")),
    case(np.array([1, 3], "uint8"), np.array([2, 5], "int8")),
    case(_DIVISORS, np.array([1.5], "float16")),
    case(7, -2),
]

# The vectors of a function that gives a function call its result with these.
THEN = {"Partial": case(4), "core.function": case(1, 2, 3, extra=5)}

EXAMPLES: dict[str, list[Case]] = {
    "bool": [case(0), case(()), case("a"), case(None), case(np.array([0.5]))],
    "int": [case(-2.7), case(True), case(np.array([[3.9]]))],
    "float": [case(3), case(np.array(2, "int32"))],
    "complex": [case(1, 2.5), case(2.0)],
    "str": [case(3), case(_FLOAT16), case(None)],
    **each("tuple list", [case([1, "a"]), case({"k": 1}), case(range(3))]),
    "iterable": [case((1, "a")), case({"k": 1})],
    "dict": [case((("a", 1), ("b", 2))), case({"a": 1}, b=2)],
    **each("slice make_slice", [case(1, None, -2)]),
    "Tensor": [case(2.5), case((1, 2), _FLOAT16)],
    "core.dtype": [case("uint8"), case(_INT32), case(Class("float")), case(Class("bool"))],
    "F.asarray": [case(1), case(0.5), case(True), case(()), case([(1, 2.5), (3, 4)])],
    "F.result_type": [*_PROMOTIONS, case(_FLAGS, 1), case(normal(1), 1j), case(1, 2.0)],
    "core.with_weakness": [
        case(np.array(2.0), True),
        case(Call(Builtin("F.asarray"), (1,)), False),
    ],
    "isinstance": [
        case(True, Class("int")),
        case(1, (Class("float"), Class("str"))),
        case(normal(2), Class("Tensor")),
        case([1], Class("tuple")),
        case(_POINT, Class("tuple")),
    ],
    **each("MakeTuple make_list", [case(), case(1, "a", None)]),
    "make_dict": [case(("b", "a"), (1, 2))],
    "make_range": [case(3), case(5, -1, -2)],
    "ellipsis": [case()],
    "core.record": [case("Point", ("x", "y"), (1, 2))],
    "len": [case((1, 2)), case("abc"), case({}), case(_GRID)],
    "TupleGetItem": [case((4, 5), 1)],
    "getitem": [
        case([1, 2, 3], -1),
        case((1, 2, 3), slice(None, None, -2)),
        case({"a": 1}, "a"),
        case(_GRID, (..., None, slice(3, 0, -2))),
        case(_GRID, (np.array([1, 0]), slice(None), np.array([-1, 2]))),
        case(_GRID, _GRID > 20),
    ],
    "setitem": [
        case([1, 2], 0, 5),
        case({"a": 1}, "b", 2),
        case(_GRID, (0, slice(1, None)), -1),
        case(_WHOLE, np.array([1, 1]), np.array([8.5, 9.5])),
    ],
    "in": [case(2, (1, 2)), case("C", "NCHW"), case(1, {"a": 1}), case(5, _WHOLE)],
    "unpack": [case([1, 2], 2), case((1, 2, 3, 4), 3, 1), case(normal(2, 2), 2)],
    "zip": [case((1, 2, 3), "ab"), case()],
    "format": [case(1.5), case(3, "03d"), case("a", "", "r")],
    "getattr": [
        *(case(_GRID, name) for name in ("shape", "ndim", "dtype")),
        *(case(_FLOAT16, name) for name in ("kind", "itemsize", "name")),
        case(2.0, "shape"),
        case(slice(1, 5, None), "stop"),
        case(_POINT, "y"),
        case(_GRID, "absent", 7),
    ],
    "Switch": [case(True, 1, 2), case((), 1, 2), case(np.array([0]), 1, 2)],
    "while_loop": [case(Class("bool"), Class("tuple"), (((0,),),))],
    "Depend": [case(1, 2)],
    "raise": [case("ValueError", "got ", 3)],
    "unbound": [case()],
    "logical_not": [case(0), case((0,)), case(np.array(True))],
    **each("is_ is_not", [case(None, None), case(0, None), case(True, 1)]),
    "Partial": [case(Builtin("sub"), 10)],
    "unpack_call": [case(Class("dict"), ({"a": 1},), {"b": 2}), case(_TUPLE, (1,), [2, 3])],
    "core.function": [case(_TUPLE, ("x", "*rest", "axis", "**more"), {"axis": -1})],
    "core.vjp": [
        case(Builtin("core.Tanh"), (normal(3),), normal(3)),
        case(Builtin("mul"), (normal(2, 3), normal(3)), normal(2, 3)),
        case(Builtin("getitem"), (normal(3), np.array([0, 0, 2])), normal(3)),
        case(Builtin("core.StopGradient"), (normal(2),), normal(2)),
        case(_TUPLE, (normal(2), 3, "a"), (normal(2), None, None)),
    ],
    **each("sub div floordiv mod less less_equal", _PROMOTIONS),
    "add": [*_PROMOTIONS, case((1,), (2,)), case("a", "b"), case(normal(2), (1, 2))],
    "mul": [*_PROMOTIONS, case((0, 1), 2), case(complex_normal(2), 1j)],
    "pow": [case(positive(3), normal(3)), case(_DIVISORS, _WHOLE), case(2, -1), case(_WHOLE, 2)],
    "negative": [case(2), case(_EDGES)],
    **each("equal not_equal", [case(_EDGES, _EDGES), case((1, 2), [1, 2]), case(_INT32, "int32")]),
    **each("bitwise_and bitwise_xor", [case(_WHOLE, 6), case(_FLAGS, True), case(6, 3)]),
    "bitwise_or": [case(_WHOLE, 6), case(_FLAGS, False), case({"a": 1, "b": 1}, {"a": 2})],
    **{
        f"core.{name}": [case(_EDGES), case(_WHOLE), case(0.25)]
        for name in "Floor Ceil Round Erf Erfc IsNan IsInf Abs Sign ReLU StopGradient".split()
    },
    **{
        f"core.{name}": [case(_EDGES), case(_WHOLE), case(0.25), case(complex_normal(3))]
        for name in "Exp Expm1 Log Log1p Sqrt Sin Cos Tan Asin ACos Atan Sinh Cosh Tanh Asinh "
        "Acosh Atanh Sigmoid".split()
    },
    **each("core.Real core.Imag core.Conj core.ComplexAbs", [case(complex_normal(3))]),
    **each("core.Atan2 core.Maximum core.Minimum", [case(_EDGES[:, None], _EDGES), *_PROMOTIONS]),
    **each("core.Mod core.TruncateDiv", _PROMOTIONS),
    **each("core.Complex core.CoreNextAfter core.ReluGrad", [case(normal(2, 3), normal(3))]),
    "core.Select": [case(_FLAGS, _WHOLE, 0.5), case(_WHOLE, 1, 0), case(True, 1.0, 2)],
    "core.CoreCast": [
        case(uniform(-9, 9, 5), dtype=_INT32),
        case(normal(3), dtype=_FLOAT16),
        case(_EDGES, dtype=np.dtype(bool)),
        case(complex_normal(2), dtype=np.dtype("float32")),
    ],
    "core.CoreIota": [case(size=4), case(size=0)],
    "core.CoreReshape": [case(_GRID, shape=(4, 6))],
    "core.CoreTranspose": [case(_GRID, perm=(2, 0, 1))],
    "core.CoreBroadcast": [case(normal(3, 1), shape=(2, 3, 2))],
    "core.CoreSlice": [case(_GRID, starts=(1, 0, 1), sizes=(1, 2, 2), steps=(1, 2, 2))],
    "core.CorePad": [case(normal(2, 2), before=(1, 0), after=(0, 2))],
    "core.CoreFlip": [case(_GRID, axes=(0, 2))],
    "core.CoreConcat": [case(normal(2, 1), normal(2, 3), axis=1)],
    "core.CoreTake": [case(_GRID, _AT, axis=1)],
    "core.CoreIndexAdd": [case(np.array([1, -1, 1]), _GRID, axis=1, size=4)],
    "core.CoreTakeAlong": [case(normal(2, 4), _AT, axis=1)],
    "core.CoreScatter": [
        case(normal(2, 4), _AT, normal(2, 3), axis=1, mode=mode) for mode in ("add", "max", "min")
    ],
    "core.CoreArgSort": [case(_TIES, axis=1, descending=flag) for flag in (False, True)],
    "core.CoreNonZero": [case(_FLAGS)],
    **each(
        "core.CoreSum core.CoreProd core.CoreMax core.CoreMin",
        [
            case(distinct(2, 3, 2), axes=(0, 2)),
            case(_TIES, axes=(1,)),
            case(_WHOLE, axes=(0,)),
            case(normal(0, 2), axes=(0,)),
        ],
    ),
    **each("core.CoreArgMax core.CoreArgMin core.CoreCumSum", [case(_TIES, axis=1)]),
    **each("core.Softmax core.LogSoftmax", [case(normal(2, 3), axis=0), case(_GRID * 50, axis=2)]),
    "core.CoreLayerNorm": [case(normal(2, 4), normal(4), normal(4), epsilon=0.01)],
    "core.CoreMatMul": [case(normal(2, 1, 2, 3), normal(3, 3, 2))],
    "core.CoreSolve": [case(_SPD, normal(3, 2))],
    **each(
        "core.CoreDeterminant core.CoreCofactors", [case(normal(2, 3, 3)), case(np.ones((2, 2)))]
    ),
    **each("core.CoreCholesky core.CoreEigh", [case(_SPD)]),
    "core.CoreEig": [case(np.array([[1.0, -2], [3, 0.5]]))],
    "core.CoreSvd": [case(normal(3, 2), full=flag) for flag in (False, True)],
    "core.CorePseudoInverse": [case(normal(3, 2), rcond=1e-5), case(np.ones((2, 2)), rcond=1e-5)],
    "core.CoreDft": [case(normal(2, 5, 2))],
    "core.CoreConv": [case(normal(1, 4, 5, 4), normal(2, 2, 2, 3), groups=2, **_GEOMETRY)],
    "core.CoreConvInput": [
        case(normal(1, 2, 3, 2), normal(2, 2, 2, 3), sizes=(5, 4), groups=2, **_GEOMETRY)
    ],
    "core.CoreConvWeight": [
        case(normal(1, 4, 5, 4), normal(1, 2, 3, 2), kernel=(2, 3), groups=2, **_GEOMETRY)
    ],
    **each(
        "core.CoreSumPool core.CoreMaxPool core.CoreMaxPoolPositions",
        [
            case(distinct(1, 2, 5, 4), kernel=(2, 3), **_GEOMETRY),
            case(-np.ones((1, 1, 4)), kernel=(2,), strides=(1,), pads=((1, 1),), dilations=(1,)),
        ],
    ),
}

# Primitives outside the core, for the vectors of their rules.
DEFINED_PRIMITIVES: dict[str, list[Case]] = {
    **each("CoreDigamma CoreLogGamma", [case(positive(3))]),
    "CoreBessel": [case(positive(3), kind=kind, order=1) for kind in ("j", "ie")],
    "CoreErfinv": [case(uniform(-0.9, 0.9, 3))],
    "CoreIncompleteBeta": [case(positive(2), positive(2), uniform(0.1, 0.9, 2))],
    "CoreIncompleteGamma": [case(positive(2), positive(2), upper=True)],
    "CoreLogDeterminant": [case(_SPD)],
    "CoreQR": [case(normal(3, 2), complete=False)],
    "CoreTridiagonalSolve": [case(np.array([[1.0, 1, 0], [4, 5, 6], [0, 2, 1]]), normal(3, 2))],
    "CoreZeta": [case(uniform(2, 3, 2), positive(2))],
}
