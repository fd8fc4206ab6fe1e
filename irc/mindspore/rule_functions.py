"""The functions of `irc.functional` in MindSpore's operators, for rules that it is to load.

Each has the parameters of its namesake, and is compiled into the files that call it.
"""

from collections.abc import Callable, Sequence
from typing import Any

from irc import dtypes
from irc import ops as P
from irc.core import Tensor
from irc.dims import Shape
from irc.dtypes import DType
from irc.ir.nodes import Builtin, Class
from irc.mindspore.names import FUNCTIONAL
from irc.mindspore.sources.package import NATIVE

Axes = int | Sequence[int] | None

_broadcast_axes: Any = Builtin(f"{NATIVE}{FUNCTIONAL}.broadcast_gradient_args")
_TENSOR: Any = Class("Tensor")
_zeros_like: Any = Builtin("zeros_like")

# The functions that are one operator with its default attributes, or one of the language's own.
_SAME = """
    abs:Abs absolute:Abs acos:ACos acosh:Acosh asin:Asin asinh:Asinh atan:Atan atan2:Atan2
    atanh:Atanh ceil:Ceil cos:Cos cosh:Cosh erf:Erf erfc:Erfc exp:Exp expm1:Expm1 floor:Floor
    isfinite:IsFinite isinf:IsInf isnan:IsNan log:Log log1p:Log1p logical_and:LogicalAnd
    logical_not:LogicalNot logical_or:LogicalOr maximum:Maximum minimum:Minimum
    reciprocal:Reciprocal rsqrt:Rsqrt sigmoid:Sigmoid sign:Sign sin:Sin sinh:Sinh sqrt:Sqrt
    square:Square tan:Tan tanh:Tanh shape:Shape rank:Rank dtype:DType dtype_of:DType
    ones_like:OnesLike make_complex:Complex size:Size
"""
OPERATOR_OF = dict(pair.split(":") for pair in _SAME.split())
BUILTIN_OF = {
    **{name: name for name in "add sub mul div pow negative zeros_like equal not_equal".split()},
    **{name: name for name in "less less_equal greater greater_equal".split()},
    **{"subtract": "sub", "multiply": "mul", "divide": "div", "power": "pow", "neg": "negative"},
}


def cast(x: Tensor, dtype: DType) -> Tensor:
    return P.Cast()(x, dtype)


def is_complex(x: Tensor) -> bool:
    return isinstance(x, _TENSOR) and x.dtype in (dtypes.COMPLEX64, dtypes.COMPLEX128)


def conj(x: Tensor) -> Tensor:
    return P.Conj()(x) if is_complex(x) else x


def real(x: Tensor) -> Tensor:
    return P.Real()(x) if is_complex(x) else x


def widen(x: Tensor) -> Tensor:
    return cast(x, dtypes.FLOAT32) if isinstance(x, _TENSOR) and x.dtype == dtypes.FLOAT16 else x


def reshape(x: Tensor, shape: int | Shape) -> Tensor:
    return P.Reshape()(x, (shape,) if isinstance(shape, int) else tuple(shape))


def transpose(x: Tensor, perm: Sequence[int]) -> Tensor:
    return P.Transpose()(x, tuple(perm))


def expand_dims(x: Tensor, axis: int) -> Tensor:
    return P.ExpandDims()(x, axis)


def swapaxes(x: Tensor, first: int, second: int) -> Tensor:
    rank = len(x.shape)
    first, second = first % rank, second % rank
    return transpose(
        x, [second if k == first else first if k == second else k for k in range(rank)]
    )


def concat(arrays: Sequence[Tensor], axis: int = 0) -> Tensor:
    return P.Concat(axis)(tuple(arrays))


def broadcast_to(x: Tensor, shape: Shape) -> Tensor:
    return x if x.shape == tuple(shape) else P.BroadcastTo(tuple(shape))(x)


def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    # Select neither broadcasts nor takes numbers.
    if isinstance(x, _TENSOR):
        dtype = (x + y).dtype
    else:
        dtype = y.dtype if isinstance(y, _TENSOR) else dtypes.FLOAT32
    x, y = cast(x, dtype), cast(y, dtype)
    shape = (cast(condition, dtype) + x + y).shape
    return P.Select()(
        broadcast_to(condition, shape), broadcast_to(x, shape), broadcast_to(y, shape)
    )


def _reduced(operator: Any, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    if axis is None:
        return operator(keepdims)(x, ())
    if isinstance(axis, int):
        return operator(keepdims)(x, axis)
    return operator(keepdims)(x, tuple(axis)) if len(axis) > 0 else x


def reduce_sum(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _reduced(P.ReduceSum, x, axis, keepdims)


def reduce_mean(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _reduced(P.ReduceMean, x, axis, keepdims)


def reduce_max(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    return _reduced(P.ReduceMax, x, axis, keepdims)


def sum_to(x: Tensor, shape: Shape) -> Tensor:
    return reshape(reduce_sum(x, _broadcast_axes(x.shape, shape)[1]), shape)


def unbroadcast(gradient: Tensor, like: Tensor) -> Tensor:
    if not isinstance(like, _TENSOR):
        return _zeros_like(like)
    total = sum_to(gradient, like.shape)
    return cast(total if is_complex(like) else real(total), like.dtype)


FUNCTIONS: dict[str, Callable[..., object]] = {
    "select": where,
    "sum": reduce_sum,
    "mean": reduce_mean,
    "max": reduce_max,
    **{
        function.__name__: function
        for function in (
            *(cast, is_complex, conj, real, widen, reshape, transpose, broadcast_to, where),
            *(expand_dims, swapaxes, concat),
            *(reduce_sum, reduce_mean, reduce_max, sum_to, unbroadcast),
        )
    },
}
