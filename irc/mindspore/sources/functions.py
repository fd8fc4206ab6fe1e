"""Stand-ins for MindSpore's functions, with its meanings. They are compiled into each rule."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from irc import functional as F
from irc import ops as P
from irc.core import Tensor
from irc.dims import Shape
from irc.dtypes import DType
from irc.ir.nodes import Builtin, Class

# What `typeof` gives for a value that has no dtype, and the kinds that `issubclass_` takes.
TYPE_KINDS = {"list_": "list", "tuple_": "tuple", "tensor_type": "Tensor", "number": "number"}
Kind = DType | str

# The functions that apply one operator, with its default attributes, to their arguments.
_OPERATORS = """
    abs:Abs absolute:Abs acos:ACos acosh:Acosh add:Add addn:AddN asin:Asin asinh:Asinh atan:Atan
    atan2:Atan2 atanh:Atanh ceil:Ceil conj:Conj cos:Cos cosh:Cosh div:Div equal:Equal erf:Erf
    erfc:Erfc exp:Exp expand_dims:ExpandDims expm1:Expm1 fill:Fill floor:Floor floor_div:FloorDiv
    floor_mod:FloorMod gather_d:GatherD gather_nd:GatherNd ge:GreaterEqual greater:Greater
    greater_equal:GreaterEqual gt:Greater imag:Imag isfinite:IsFinite isinf:IsInf isnan:IsNan
    le:LessEqual less:Less less_equal:LessEqual lgamma:Lgamma log:Log log1p:Log1p
    logical_and:LogicalAnd logical_not:LogicalNot logical_or:LogicalOr masked_fill:MaskedFill
    masked_select:MaskedSelect maximum:Maximum minimum:Minimum mul:Mul ne:NotEqual neg:Neg
    not_equal:NotEqual ones_like:OnesLike pow:Pow range:Range rank:Rank real:Real
    reciprocal:Reciprocal relu:ReLU reshape:Reshape round:Round rsqrt:Rsqrt scatter_nd:ScatterNd
    select:Select shape:Shape sigmoid:Sigmoid sign:Sign sin:Sin sinh:Sinh size:Size slice:Slice
    sqrt:Sqrt square:Square sub:Sub tan:Tan tanh:Tanh tile:Tile transpose:Transpose
    tuple_to_array:TupleToArray unsorted_segment_sum:UnsortedSegmentSum assign:Assign
    assign_add:AssignAdd assign_sub:AssignSub dyn_shape:TensorShape
"""
OPERATOR_OF = dict(pair.split(":") for pair in _OPERATORS.split())


def never_unknown(shape: Shape) -> bool:
    """Ranks are always known, and the branches for known sizes work on symbolic ones too."""
    return False


def is_subclass(kind: Kind, parent: Kind) -> bool:
    if not isinstance(parent, str):
        return not isinstance(kind, str) and kind == parent
    if parent in ("Tensor", "number"):
        return not isinstance(kind, str)
    return isinstance(kind, str) and kind == parent


def is_instance(value: object, parent: Kind) -> bool:
    if isinstance(parent, str) and parent == "number":
        return isinstance(value, int | float)
    return is_subclass(_typeof(value), parent)


_typeof: Any = Builtin("typeof")
_make_csr: Any = Class("MakeCSRTensor")


def scalar_to_tensor(value: float, dtype: Kind = "float32") -> Tensor:
    return F.cast(value, dtype)


def scalar_cast(value: Tensor, dtype: Kind) -> object:
    return F.reshape(F.cast(value, dtype), ()).item()


def gather(x: Tensor, indices: Tensor, axis: int, batch_dims: int = 0) -> Tensor:
    return P.Gather(batch_dims)(x, indices, axis)


def concat(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    return P.Concat(axis)(tensors)


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    parts = [F.reshape(x, (1,)) if F.rank(x) == 0 else x for x in tensors]
    return F.concat(parts, 0 if F.rank(parts[0]) == 1 else 1)


def sort(x: Tensor, axis: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]:
    return P.Sort(axis, descending)(x)


def prod(x: Tensor, axis: int | Shape = (), keep_dims: bool = False) -> Tensor:
    return P.ReduceProd(keep_dims)(x, axis)


def strided_slice(x: Tensor, begin: Shape, end: Shape, strides: Shape) -> Tensor:
    return P.StridedSlice()(x, begin, end, strides)


def filled_with(value: int) -> Callable[..., Tensor]:
    def fill(size: Shape, dtype: Kind | None = None) -> Tensor:
        return F.full(size, value, "float32" if dtype is None else dtype)

    return fill


def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return F.where(F.cast(condition, "bool"), x, y)


def arange(
    start: float, stop: float | None = None, step: float | None = None, dtype: Kind | None = None
) -> Tensor:
    if stop is None:
        start, stop = 0, start
    step = 1 if step is None else step
    if dtype is None:
        dtype = "float32" if isinstance(start + stop + step, float) else "int32"
    count = max(0, -int((start - stop) // step))
    return F.cast(F.cast(F.arange(count), "float64") * step + start, dtype)


def matmul(x: Tensor, y: Tensor) -> Tensor:
    return x @ y


def matmul_cell(transpose_x1: bool = False, transpose_x2: bool = False) -> Callable[..., Tensor]:
    def oriented(x: Tensor, is_transposed: bool) -> Tensor:
        return F.swapaxes(x, -1, -2) if is_transposed and F.rank(x) > 1 else x

    return lambda x, y: oriented(x, transpose_x1) @ oriented(y, transpose_x2)


def reduced_shape(shape: Shape, axis: int | Shape) -> Shape:
    axes = F.normalize_axes(axis, len(shape)) or tuple(range(len(shape)))
    return tuple(1 if k in axes else shape[k] for k in range(len(shape)))


def tuple_div(sizes: Shape, divisors: Shape) -> Shape:
    return tuple(sizes[k] // divisors[k] for k in range(len(sizes)))


def epsilon(dtype: DType) -> float:
    return {2: 2.0**-10, 4: 2.0**-23, 8: 2.0**-52}[dtype.itemsize]


def dyn_rank_1d(x: Tensor) -> Tensor:
    return F.cast((F.rank(x),), "int64")


def dyn_fill(dtype: Kind, shape: Shape, value: float) -> Tensor:
    return F.broadcast_to(F.cast(value, dtype), shape)


def binop_grad_common(x: Tensor, y: Tensor, dx: Tensor, dy: Tensor) -> tuple[Tensor, Tensor]:
    return F.sum_to(dx, F.shape(x)), F.sum_to(dy, F.shape(y))


def sum_gradient(x: Tensor, axis: int | Shape, dout: Tensor) -> Tensor:
    return F.broadcast_to(F.reshape(dout, reduced_shape(F.shape(x), axis)), F.shape(x))


def _sparse(name: str) -> Callable[..., object]:
    def apply(matrix: Any, other: object) -> object:
        return operator()(matrix.indptr, matrix.indices, matrix.values, matrix.shape, other)

    operator: Any = Class(name)
    return apply


def _sparse_elementwise(name: str) -> Callable[..., object]:
    def apply(matrix: Any, other: object) -> object:
        return _make_csr()(matrix.indptr, matrix.indices, values(matrix, other), matrix.shape)

    values = _sparse(name)
    return apply


def _making(function: Callable[..., object]) -> Callable[[], object]:
    """A class whose instances are one function."""
    return lambda: function


# By the name that MindSpore gives the function, or the primitive that the function is.
STAND_INS: dict[str, object] = {
    "IsShapeUnKnown": never_unknown,
    "IsDimUnKnown": never_unknown,
    "IsSubClass": _making(is_subclass),
    "IsInstance": _making(is_instance),
    "issubclass_": is_subclass,
    "typeof": _typeof,
    "zeros_like": F.zeros_like,
    "stop_gradient": F.stop_gradient,
    "MakeRowTensor": F.row_tensor,
    "sequence_len": Builtin("len"),
    "list_setitem": Builtin("setitem"),
    "dict_setitem": Builtin("setitem"),
    "list_getitem": Builtin("getitem"),
    "dict_getitem": Builtin("getitem"),
    "shape_mul": math.prod,
    "scalar_to_tensor": scalar_to_tensor,
    "scalar_cast": scalar_cast,
    "gather": gather,
    "concat": concat,
    "hstack": hstack,
    "sort": sort,
    "prod": prod,
    "strided_slice": strided_slice,
    "ones": filled_with(1),
    "zeros": filled_with(0),
    "where": where,
    "arange": arange,
    "matmul": matmul,
    "reduced_shape": reduced_shape,
    "tuple_div": tuple_div,
    "get_np_eps": epsilon,
    "infer_out_shape": F.broadcast_shapes,
    "dyn_rank_1d": dyn_rank_1d,
    "dyn_fill": dyn_fill,
    "dyn_invert_permutation": P.InvertPermutation(),
    "binop_grad_common": binop_grad_common,
    "_sum_grad": sum_gradient,
    "csr_mv": _sparse("CSRMV"),
    "csr_reduce_sum": _sparse("CSRReduceSum"),
    "csr_mul": _sparse_elementwise("CSRMul"),
    "csr_div": _sparse_elementwise("CSRDiv"),
}
