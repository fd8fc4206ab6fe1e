"""What irc's own tracing machinery comes to when every size and every value is known."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from irc import core, dims, dtypes
from irc.core import Array, Tensor
from irc.core.control import truth
from irc.core.primitive import is_symbolic_zero, known_sizes, with_weakness
from irc.core.primitives.convert import CAST, Convertible, at_boundary, public, unwrap, wrap
from irc.definitions.substitutes.members import replaced
from irc.dims import Shape
from irc.distributed.members import place
from irc.ir.nodes import Builtin, Class
from irc.nn.sparse_values import COOTensor, CSRTensor, MapTensor
from irc.ops.base import operator_vjp, pullback
from irc.support import tree

Function = Callable[..., Any]
_vjp: Any = Builtin("core.vjp")
_dtype: Any = Builtin("core.dtype")


def cast(x: Array, dtype: Any) -> Array:
    return CAST(x, dtype=_dtype(dtype))


def as_int(value: Any, what: str = "") -> int:
    return int(value)


def as_ints(value: Any, what: str = "") -> tuple[int, ...]:
    if isinstance(value, Tensor):
        value = core.reshape(value, (math.prod(value.shape),))
    elif not isinstance(value, tuple | list | range):
        return (int(value),)
    return tuple(int(item) for item in value)


def broadcast_size(*sizes: int) -> int:
    return next((size for size in sizes if size != 1), 1)


def broadcast_shapes(*shapes: Shape) -> Shape:
    rank = max(len(shape) for shape in shapes)
    padded = [(1,) * (rank - len(shape)) + tuple(shape) for shape in shapes]
    return tuple(broadcast_size(*sizes) for sizes in zip(*padded))  # noqa: B905


def cond(test: Array, if_true: Function, if_false: Function) -> list[Array]:
    return [core.asarray(x) for x in (if_true() if test else if_false())]


def _carried(new: Sequence[Array], old: Sequence[Array]) -> list[Array]:
    return [core.cast(after, before.dtype) for after, before in zip(new, old)]  # noqa: B905


def _stacked(rows: list[Any], example: Function) -> list[Array]:
    """Each result over all steps. Without any step, only `example()` shows their types."""
    if rows:
        return [core.stack(column) for column in zip(*rows)]  # noqa: B905
    return [core.zeros((0, *y.shape), y.dtype) for y in example()]


def scan(
    step: Function,
    carry: Sequence[Array],
    xs: Sequence[Array] = (),
    *,
    length: Any = None,
    reverse: bool = False,
) -> tuple[list[Array], list[Array]]:
    first, xs = [core.asarray(x) for x in carry], [core.asarray(x) for x in xs]
    order = range(xs[0].shape[0] if length is None else int(length))
    rows: list[Any] = []
    carry = first
    for t in reversed(order) if reverse else order:
        new, ys = step(carry, [x[t] for x in xs])
        carry, rows = _carried(new, carry), [ys, *rows] if reverse else [*rows, ys]
    return list(carry), _stacked(
        rows, lambda: step(first, [core.zeros(x.shape[1:], x.dtype) for x in xs])[1]
    )


def while_loop(
    step: Function, go: Array, carry: Sequence[Array], *, padded: bool = False
) -> tuple[list[Array], list[Array]]:
    first = [core.asarray(x) for x in carry]
    rows: list[Any] = []
    carry = first
    while go:
        go, new, ys = step(carry)
        carry, rows = _carried(new, carry), [*rows, ys]
    return list(carry), _stacked(rows, lambda: step(first)[2])


def dense_rows(indices: Array, values: Array, dense_shape: Any) -> Array:
    """A row-sparse gradient, as the dense array that it stands for."""
    shape, count = core.as_shape(dense_shape), math.prod(core.shape(indices))
    rows = core.reshape(values, (count, *shape[1:]))
    return core.segment_sum(rows, core.reshape(indices, count), shape[0])


def leaves(value: Any) -> list[Any]:
    if not isinstance(value, tuple | list | dict):
        return [value]
    items = value.values() if isinstance(value, dict) else value
    return [leaf for item in items for leaf in leaves(item)]


def unflatten(like: Any, values: Sequence[Any]) -> Any:
    """A value stands for its own structure."""
    if not isinstance(like, tuple | list | dict):
        return values[0]
    items, start = [], 0
    for part in like.values() if isinstance(like, dict) else like:
        items.append(unflatten(part, values[start:]))
        start += len(leaves(part))
    return dict(zip(like, items)) if isinstance(like, dict) else type(like)(items)  # noqa: B905


_VALUE_FIELDS = {
    f"{kind.__module__}.{kind.__name__}": tree.value_names(kind)
    for kind in (COOTensor, CSRTensor, MapTensor)
}


def map_values(function: Function, record: Any) -> Any:
    """A sparse array or a map with other values in the same pattern."""
    names = _VALUE_FIELDS[record._type]
    return replaced(record, **{name: function(getattr(record, name)) for name in names})


def promoting(composition: Function) -> Function:
    """An element-wise primitive on floats, from its composition on operands of one type."""

    def apply(*values: Array, **params: Any) -> Array:
        operands = core.broadcast_arrays(*core.promote(*values))
        if not dtypes.is_inexact(operands[0].dtype):
            operands = [core.cast(x, dtypes.FLOAT32) for x in operands]
        return composition(*operands, **params)

    return apply


def alone(composition: Function) -> Function:
    """A primitive that communicates, in a group of one process."""

    def apply(*inputs: Array, **params: Any) -> Any:
        if params["rank_size"] > 1:
            raise NotImplementedError("communication between processes needs a kernel")
        return composition(*inputs, **params)

    return apply


def _fail(test: Array, *, message: str, dtype: Any, shape: Shape) -> NoReturn:
    raise RuntimeError(message)


class _Limits(NamedTuple):
    min: float
    max: float
    bits: int
    eps: float = 1
    tiny: float = 1
    smallest_normal: float = 1
    nmant: int = 0


def _limits_of(name: str) -> _Limits:
    if "int" in name:
        whole = np.iinfo(name)
        return _Limits(whole.min, min(whole.max, 2**63 - 1), whole.bits)
    info = dtypes.finfo(np.dtype(name))
    small = float(info.eps), float(info.tiny), float(info.tiny)
    return _Limits(float(info.min), float(info.max), info.bits, *small, info.nmant)


_SIZED = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 bfloat16 float16 float32 float64"
_LIMITS = {name: _limits_of(name) for name in (*_SIZED.split(), "complex64", "complex128")}


def limits(dtype: Any) -> _Limits:
    return _LIMITS[_dtype(dtype).name]


# Mostly the primitives that Python's operators apply to tensors.
PRIMITIVES: dict[str, Function] = {
    "Add": lambda x, y: core.asarray(x) + y,
    "CoreBitwiseAnd": lambda x, y: core.asarray(x) & y,
    "CoreBitwiseOr": lambda x, y: core.asarray(x) | y,
    "CoreBitwiseXor": lambda x, y: core.asarray(x) ^ y,
    "CoreFail": _fail,
    "CoreSumTo": lambda x, *, shape: core.reduce_sum(
        x, [k for k in range(x.ndim) if shape[k] == 1], True
    ),
    "Equal": lambda x, y: core.asarray(x) == y,
    "FloorDiv": lambda x, y: core.asarray(x) // y,
    "FloorMod": lambda x, y: core.asarray(x) % y,
    "Less": lambda x, y: core.asarray(x) < y,
    "LessEqual": lambda x, y: core.asarray(x) <= y,
    "LogicalAnd": lambda x, y: core.asarray(x) & y,
    "LogicalNot": lambda x: core.asarray(x) ^ True,
    "LogicalOr": lambda x, y: core.asarray(x) | y,
    "Mul": lambda x, y: core.asarray(x) * y,
    "Neg": lambda x: -core.asarray(x),
    "Pow": lambda x, y: core.asarray(x) ** core.asarray(y),
    "RealDiv": lambda x, y: core.asarray(x) / y,
    "Sub": lambda x, y: core.asarray(x) - y,
}

SUBSTITUTES: dict[Any, Any] = {
    **dict.fromkeys([dims.Dim, Convertible, np.generic, np.integer, np.floating], ()),
    **dict.fromkeys([public, unwrap, wrap], lambda value: value),
    COOTensor.with_values: lambda sparse, values: replaced(sparse, values=values),
    at_boundary: lambda function, args, keywords: function(*args, **keywords),
    Tensor: Class("Tensor"),
    core.RowTensor: dense_rows,
    core.as_int: as_int,
    core.as_ints: as_ints,
    core.as_shape: as_ints,
    core.as_size: as_int,
    core.asarray: Builtin("F.asarray"),
    core.cast: cast,
    core.cond: cond,
    core.getitem: lambda x, key: core.asarray(x)[key],
    core.invert: lambda x: core.asarray(x) ^ core.cast(-1, core.dtype_of(x)),
    core.result_type: Builtin("F.result_type"),
    core.scan: scan,
    core.setitem: Builtin("setitem"),
    core.where: Builtin("core.Select"),
    core.while_loop: while_loop,
    dims.broadcast: broadcast_size,
    dims.broadcast_shapes: broadcast_shapes,
    dims.differ: Builtin("not_equal"),
    dims.equal: Builtin("equal"),
    dims.is_never_negative: lambda size: size >= 0,
    dims.is_size: lambda value: isinstance(value, int),
    dims.is_static: lambda shape: True,
    dims.less: Builtin("less"),
    dims.maximum: lambda a, b: b if a < b else a,
    dims.minimum: lambda a, b: b if b < a else a,
    dims.same: Builtin("equal"),
    dims.same_shape: lambda a, b: tuple(a) == tuple(b),
    dims.shapes_differ: lambda a, b: tuple(a) != tuple(b),
    dtypes.as_dtype: _dtype,
    dtypes.finfo: limits,
    dtypes.finite_range: lambda dtype: limits(dtype)[:2],
    dtypes.join: lambda a, b: core.result_type(cast(0, a), cast(0, b)),
    dtypes.kind: lambda dtype: dtype.kind,
    is_symbolic_zero: lambda x: False,
    known_sizes: lambda x: None,
    np.dtype: _dtype,
    np.finfo: limits,
    np.iinfo: limits,
    operator_vjp: lambda op, inputs, dout: _vjp(op, inputs, dout),
    place: lambda group: (0, 1),  # a runtime of several processes has kernels for the collectives
    pullback: _vjp,
    tree.flatten: lambda value: (leaves(value), value),
    tree.flatten_as: lambda like, value, what: leaves(value),
    tree.is_registered: lambda value: getattr(value, "_type", None) in _VALUE_FIELDS,
    tree.leaves: leaves,
    tree.map_values: map_values,
    tree.map_leaves: lambda function, value: unflatten(value, [function(x) for x in leaves(value)]),
    tree.unflatten: unflatten,
    truth: lambda x: core.reshape(core.cast(x, dtypes.BOOL), ()),
    with_weakness: Builtin("core.with_weakness"),
}
