"""Operators that MindSpore's models use and `irc.ops` lacks, or has with other inputs.

Positional parameters are the node's inputs, and keyword-only ones its attributes. One that means
an operator of `irc.ops` applies it, so that its rule applies. The others need no rule of their own.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from irc import core, dtypes, ops
from irc.eval import comparisons, scalars, sequences
from irc.eval.language import BUILTINS
from irc.mindspore import compositions as made
from irc.mindspore.enums import decoded
from irc.nn import activations

_SCALAR_NAMES = {"Eq": "equal", "Lt": "less", "Le": "less_equal", "Gt": "greater"}
_SCALAR_NAMES |= {"Ge": "greater_equal", "FloorDiv": "floordiv", "Pow": "pow", "Usub": "negative"}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"Scalar{name}": BUILTINS[builtin] for name, builtin in _SCALAR_NAMES.items()},
    "ScalarMax": BUILTINS["max"],
    "ScalarMin": BUILTINS["min"],
    "ScalarCast": lambda x, dtype: made.to_scalar(made.converted(x, dtype)),
    "BoolNot": comparisons.logical_not,
    "ScalarToTensor": lambda x, dtype=None: made.converted(x, dtype, "float32"),
    "TupleToTensor": lambda x, dtype=None: made.converted(x, dtype, core.dtype_of(x)),
    "TensorToScalar": made.to_scalar,
    "TensorToTuple": lambda x: tuple(map(made.to_scalar, x)),
    "sequence_len": sequences.length,
    "tuple_equal": comparisons.equal,
    "list_equal": comparisons.equal,
    "RealMakeTuple": lambda *items: items,
    "RealTupleGetItem": sequences.getitem,
    "list_getitem": sequences.getitem,
    "SequenceAdd": operator.add,
    "SequenceSlice": lambda items, start, stop, step: items[start:stop:step],
    "JoinedStr": lambda *parts: "".join(str(scalars.text(part)) for part in parts),
    "switch_layer": made.switch_layer,
    "Print": lambda *_: None,
    **dict.fromkeys(["Contiguous", "Clone", "Copy", "TensorMove"], lambda x: x),
    "Cast": lambda x, dtype: ops.Cast()(x, decoded("dtype", dtype)),
    "Eye": lambda rows, columns, dtype: ops.Eye()(rows, columns, decoded("dtype", dtype)),
    "Ones": lambda shape, dtype: made.converted(core.ones(shape), dtype),
    "Zeros": lambda shape, dtype: made.converted(core.zeros(shape), dtype),
    "NewOnes": lambda x, shape, dtype: made.converted(core.ones(shape, x.dtype), dtype),
    "NewZeros": lambda x, shape, dtype: made.converted(core.zeros(shape, x.dtype), dtype),
    "OnesLikeExt": lambda x, dtype: made.converted(core.ones_like(x), dtype),
    "ZerosLikeExt": lambda x, dtype: made.converted(core.zeros_like(x), dtype),
    "FillV2": lambda shape, value: core.broadcast_to(value, shape),
    "AddScalar": lambda x, y, alpha=1: x + y * alpha,
    "SubScalar": lambda x, y, alpha=1: x - y * alpha,
    "AddExt": lambda x, y, alpha: x + y * alpha,
    "SubExt": lambda x, y, alpha: x - y * alpha,
    "Muls": core.multiply,
    "Divs": core.divide,
    "DivMod": made.divide,
    "DivMods": made.divide,
    "FloorDivScalar": core.floor_divide,
    "PowTensorScalar": operator.pow,
    "PowScalarTensor": core.power,
    **dict.fromkeys(["RemainderTensorTensor", "RemainderTensorScalar"], core.floor_mod),
    "RemainderScalarTensor": core.floor_mod,
    **dict.fromkeys(["FmodTensor", "FmodScalar"], core.fmod),
    "EqScalar": core.equal,
    "LessScalar": core.less,
    "GreaterEqualScalar": core.greater_equal,
    "LogicalXor": lambda x, y: core.cast(x, bool) != core.cast(y, bool),
    "IsClose": made.is_close,
    "ClampScalar": made.clamp,
    "ClampTensor": made.clamp,
    "MaskedFillScalar": lambda x, mask, value: core.where(mask, core.cast(value, x.dtype), x),
    "Rint": core.round_even,
    "Round": made.rounded,
    "SumExt": made.reduction("ReduceSum"),
    "ProdExt": made.reduction("ReduceProd"),
    "MeanExt": made.reduction("ReduceMean", counts=False),
    "Max": lambda x: ops.ReduceMax()(x, ()),
    "Min": lambda x: ops.ReduceMin()(x, ()),
    "Cummax": made.running_extreme(core.argmax, dtypes.lowest, "int64"),
    "Cummin": made.running_extreme(core.argmin, dtypes.highest, "int32"),
    **dict.fromkeys(["MatMulExt", "BatchMatMulExt", "Mm", "Mv"], made.matmul),
    "Dense": made.dense,
    "Meshgrid": made.meshgrid,
    "TransposeView": core.transpose,
    "TransposeExtView": core.swapaxes,
    "GroupNorm": made.group_norm,
    "LayerNormExt": made.layer_norm,
    "Div": lambda x, y: core.divide(x, y) if made.are_integers(x, y) else ops.Div()(x, y),
    "Heaviside": lambda x, at_zero: core.where(x == 0, at_zero, core.cast(x > 0, x.dtype)),
    "Log2": lambda x: core.log(x) / math.log(2),
    "Log10": lambda x: core.log(x) / math.log(10),
    "GeluExt": made.gelu,
    "EluExt": lambda x, alpha: ops.Elu(alpha)(x),
    "LeakyReLUExt": activations.leaky_relu,
    "SoftplusExt": lambda x, beta, linear_from: core.where(
        x * beta > linear_from, x, ops.Softplus()(x * beta) / beta
    ),
    "LogSoftmaxExt": lambda x, axis, dtype: ops.LogSoftmax(axis)(made.converted(x, dtype)),
    "Embedding": made.embedding,
    "TripletMarginLoss": made.triplet_loss,
    "ArgMaxExt": made.extreme_position(core.argmax),
    "ArgMinExt": made.extreme_position(core.argmin),
    "ArgMaxWithValue": made.with_extreme(core.argmax),
    "ArgMinWithValue": made.with_extreme(core.argmin),
    "MaxDim": lambda *args: made.with_extreme(core.argmax)(*args)[::-1],
    "MinDim": lambda *args: made.with_extreme(core.argmin)(*args)[::-1],
    "CumsumExt": lambda x, axis, dtype: core.cumsum(made.widened(x, dtype), axis),
    "SortExt": lambda x, axis, descending, stable: made.ordered(x, axis, descending),
    "TopkExt": lambda x, count, axis, largest, ordered: made.ordered(x, axis, largest, count),
    "SearchSorted": made.search_sorted,
    "StackExt": core.stack,
    "FlattenExt": made.flattened,
    "ExpandDimsView": core.expand_dims,
    "BroadcastToView": lambda x, shape: ops.BroadcastTo(shape)(x),
    **dict.fromkeys(["SplitTensor", "SplitTensorView"], made.chunks),
    **dict.fromkeys(["SplitWithSize", "SplitWithSizeView"], core.split),
    **dict.fromkeys(
        ["Chunk", "ChunkView"],
        lambda x, count, axis: made.chunks(x, -(-x.shape[axis] // count), axis),
    ),
    **dict.fromkeys(
        ["Narrow", "NarrowView"],
        made.narrow,
    ),
    "IndexSelect": lambda x, axis, indices: core.take(x, indices, axis),
    "Scatter": made.scatter,
    "TrilExt": lambda x, diagonal: ops.Tril(diagonal)(x),
    "ResizeNearestNeighborV2": lambda x, size, *flags: ops.ResizeNearestNeighborV2(
        *flags, data_format="NCHW"
    )(x, size),
    "TensorScatterElements": lambda x, indices, updates, axis, way: ops.TensorScatterElements(
        axis, decoded("scatter_reduction", way)
    )(x, indices, updates),
}
