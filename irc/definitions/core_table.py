"""The core: the functions that a runtime must implement."""

_LANGUAGE = """MakeTuple make_list make_dict make_slice make_range TupleGetItem Switch Depend
Partial getattr isinstance is_ is_not raise unpack_call while_loop unbound ellipsis len getitem setitem
unpack iterable format logical_not in zip core.record core.function core.vjp bool int float complex
str tuple list dict slice Tensor core.dtype add sub mul div floordiv mod pow negative equal
not_equal less less_equal bitwise_and bitwise_or bitwise_xor F.asarray F.result_type
core.with_weakness"""
_PRIMITIVES = """Abs ComplexAbs Sign Floor Ceil Round Exp Expm1 Log Log1p Sqrt Sin Cos Tan Asin ACos
Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Erfc Sigmoid IsNan IsInf Atan2 Maximum Minimum Mod
TruncateDiv Real Imag Conj Complex StopGradient Select ReLU ReluGrad CoreCast CoreReshape
CoreTranspose CoreBroadcast CoreIota CoreSlice CorePad CoreFlip CoreConcat CoreSum CoreProd CoreMax
CoreMin CoreArgMax CoreArgMin CoreCumSum CoreMatMul CoreTake CoreIndexAdd CoreTakeAlong CoreScatter
CoreArgSort CoreNonZero CoreSolve CoreDeterminant CoreCofactors CoreCholesky CoreSvd CoreDft Softmax
LogSoftmax CoreLayerNorm CoreConv CoreConvInput CoreConvWeight CoreMaxPool CoreMaxPoolPositions
CoreSumPool CoreEigh CoreEig CorePseudoInverse CoreNextAfter"""
CORE = dict.fromkeys([*_LANGUAGE.split(), *(f"core.{name}" for name in _PRIMITIVES.split())])
