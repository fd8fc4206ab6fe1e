"""Operators that MindSpore's models use and `irc.ops` lacks, or has with other inputs.

Positional parameters are the node's inputs, and keyword-only ones its attributes. Each is a
composition, so it lowers and differentiates with no rule of its own.
"""

import functools
import inspect
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from irc import core, dims, ops
from irc.core.tensor import Array
from irc.core.windows import Window, patches
from irc.errors import UnsupportedError
from irc.eval import comparisons, scalars, sequences
from irc.eval.language import BUILTINS
from irc.eval.values import is_symbolic
from irc.runtime.mindir.settings import decoded


def _cast(x: Array, dtype: Any, default: Any = None) -> Array:
    """`dtype` may be None, or MindSpore's number for one."""
    dtype = default if dtype is None else decoded("dtype", dtype)
    return x if dtype is None else core.cast(x, dtype)


def _axes(axes: Any) -> Any:
    return None if isinstance(axes, tuple | list) and not axes else axes


def _reduction(reduce: Callable[..., Array], counts: bool = True) -> Callable[..., Array]:
    def apply(x: Array, axes: Any, keep_dims: bool, dtype: Any) -> Array:
        wide = "int64" if counts and x.dtype.kind in "biu" else None
        return reduce(_cast(x, dtype, wide), _axes(axes) if x.ndim else None, keep_dims)

    return apply


def _clamp(x: Array, low: Any, high: Any) -> Array:
    x = x if low is None else core.where(x < low, low, x)
    return x if high is None else core.where(x > high, high, x)


def _divide(x: Array, y: Array, rounding: Any) -> Array:
    ways = {None: core.divide, "floor": core.floor_divide, "trunc": core.trunc_divide}
    return ways[decoded("rounding_mode", rounding)](x, y)


def _dense(x: Array, w: Array, bias: Any) -> Array:
    y = core.matmul(x, core.transpose(w))
    return y if bias is None else y + bias


def _standardized(x: Array, axes: Any, epsilon: float) -> tuple[Array, Array, Array]:
    wide = core.widen(x)
    mean = core.reduce_mean(wide, axes, True)
    scale = core.rsqrt(core.reduce_mean(core.square(wide - mean), axes, True) + epsilon)
    return core.cast((wide - mean) * scale, x.dtype), mean, scale


def _group_norm(x: Array, groups: int, gamma: Array, beta: Array, epsilon: float) -> Any:
    grouped = core.reshape(x, (x.shape[0], groups, math.prod(x.shape[1:]) // groups))
    y, mean, scale = _standardized(grouped, 2, epsilon)
    gamma, beta = (core.reshape(p, (-1, *[1] * (x.ndim - 2))) for p in (gamma, beta))
    return core.reshape(y, x.shape) * gamma + beta, core.squeeze(mean, 2), core.squeeze(scale, 2)


def _layer_norm(x: Array, shape: Any, gamma: Array, beta: Array, epsilon: float) -> Any:
    y, mean, scale = _standardized(x, range(-len(shape), 0), epsilon)
    return y * gamma + beta, mean, scale


def _deviation(x: Array, axes: Any, unbiased: bool, keep_dims: bool) -> tuple[Array, Array]:
    axes = core.normalize_axes(_axes(axes), x.ndim)
    squares = core.square(x - core.reduce_mean(x, axes, True))
    count = math.prod(x.shape[k] for k in axes) - unbiased
    variance = core.reduce_sum(squares, axes, keep_dims) / count
    return core.sqrt(variance), core.reduce_mean(x, axes, keep_dims)


def _norm(x: Array, *, axis: Any, p: int = 2, keep_dims: bool = False, epsilon: float = 1e-12) -> Any:
    total = core.reduce_sum(core.absolute(x) ** p, _axes(axis), keep_dims)
    is_zero = total == 0  # where the root has no derivative
    return core.maximum(core.where(is_zero, 0, core.where(is_zero, 1, total) ** (1 / p)), epsilon)


def _cross(a: Array, b: Array, axis: int) -> Array:
    axis = a.shape.index(3) if axis == -65530 else axis  # MindSpore's "first axis of size 3"
    (a0, a1, a2), (b0, b1, b2) = core.unstack(a, axis), core.unstack(b, axis)
    return core.stack([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0], axis)


def _running(extreme: Callable[..., Array], worst: float) -> Callable[..., Any]:
    def apply(x: Array, axis: int) -> tuple[Array, Array]:
        rows = core.moveaxis(x, axis, -1)
        steps = core.arange(rows.shape[-1])
        seen = core.where(steps <= steps[:, None], rows[..., None, :], worst)
        last = rows.shape[-1] - 1 - extreme(core.flip(seen, -1), -1)
        positions = core.moveaxis(last, -1, axis)
        return core.take_along(x, positions, axis), positions

    return apply


def _diagonal(x: Array, offset: int = 0, first: int = 0, second: int = 1) -> Array:
    x = core.moveaxis(x, (first, second), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    steps = core.arange(dims.minimum(*x.shape[-2:]))
    return x[..., steps, steps]


def _is_close(x: Array, y: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    near = (core.absolute(x - y) <= atol + rtol * core.absolute(y)) & core.isfinite(x - y)
    return near | (x == y) | (core.isnan(x) & core.isnan(y) & equal_nan)


def _logit(x: Array, epsilon: float) -> Array:
    x = x if epsilon < 0 else _clamp(x, epsilon, 1 - epsilon)
    return core.log(x / (1 - x))


def _meshgrid(vectors: Any, indexing: int) -> tuple[Array, ...]:
    axes = list(range(len(vectors)))
    if decoded("indexing", indexing) == "xy" and len(axes) > 1:
        axes[:2] = 1, 0
    shapes = [core.replace_at((1,) * len(axes), axis, -1) for axis in axes]
    return tuple(core.broadcast_arrays(*map(core.reshape, vectors, shapes)))


def _nan_to_num(x: Array, nan: Any, high: Any, low: Any) -> Array:
    if x.dtype.kind != "f":
        return x
    largest = float(np.finfo(x.dtype).max)
    x = core.where(x == math.inf, largest if high is None else high, x)
    x = core.where(x == -math.inf, -largest if low is None else low, x)
    return core.where(core.isnan(x), nan or 0, x)


def _sinc(x: Array) -> Array:
    angle = math.pi * core.where(x == 0, 1, x)
    return core.where(x == 0, 1, core.sin(angle) / angle)


def _columns(x: Array, *, ksizes: Any, strides: Any, dilations: Any, pads: Any) -> Array:
    kernel, steps, gaps, widths = ((*v, *v)[:2] for v in (ksizes, strides, dilations, pads))
    if len(pads) > 2:
        raise UnsupportedError("Im2Col with four pads is not supported")
    found = patches(x, Window.of(kernel, steps, [(n, n) for n in widths], gaps))
    return core.reshape(found, (*found.shape[:3], math.prod(found.shape[3:])))


def _round(x: Array, decimals: int = 0) -> Array:
    return ops.Round()(x * 10.0**decimals) / 10.0**decimals if decimals else ops.Round()(x)


def _to_scalar(x: Array) -> Any:
    if not is_symbolic(x):
        return x.item()
    return scalars.TYPES[{"b": "bool", "f": "float"}.get(x.dtype.kind, "int")](x)


_SCALAR_NAMES = {"Eq": "equal", "Lt": "less", "Le": "less_equal", "Gt": "greater"}
_SCALAR_NAMES |= {"Ge": "greater_equal", "FloorDiv": "floordiv", "Pow": "pow", "Usub": "negative"}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"Scalar{name}": BUILTINS[builtin] for name, builtin in _SCALAR_NAMES.items()},
    "ScalarMax": BUILTINS["max"],
    "ScalarMin": BUILTINS["min"],
    "ScalarCast": lambda x, dtype: _to_scalar(_cast(x, dtype)),
    "BoolNot": comparisons.logical_not,
    "ScalarToTensor": lambda x, dtype=None: _cast(x, dtype, "float32"),
    "TupleToTensor": lambda x, dtype=None: _cast(x, dtype, core.dtype_of(x)),
    "TensorToScalar": _to_scalar,
    "TensorToTuple": lambda x: tuple(map(_to_scalar, x)),
    "sequence_len": sequences.length,
    "tuple_equal": comparisons.equal,
    "list_equal": comparisons.equal,
    "RealMakeTuple": lambda *items: items,
    "RealTupleGetItem": sequences.getitem,
    "list_getitem": sequences.getitem,
    "SequenceAdd": operator.add,
    "SequenceSlice": lambda items, start, stop, step: items[start:stop:step],
    "JoinedStr": lambda *parts: "".join(map(scalars.text, parts)),
    "Print": lambda *_: None,
    **dict.fromkeys(["Contiguous", "Clone", "Copy", "TensorMove"], lambda x: x),
    "Cast": lambda x, dtype: ops.Cast()(x, decoded("dtype", dtype)),
    "Eye": lambda rows, columns, dtype: ops.Eye()(rows, columns, decoded("dtype", dtype)),
    "Ones": lambda shape, dtype: _cast(core.ones(shape), dtype),
    "Zeros": lambda shape, dtype: _cast(core.zeros(shape), dtype),
    "NewOnes": lambda x, shape, dtype: _cast(core.ones(shape, x.dtype), dtype),
    "NewZeros": lambda x, shape, dtype: _cast(core.zeros(shape, x.dtype), dtype),
    "OnesLikeExt": lambda x, dtype: _cast(core.ones_like(x), dtype),
    "ZerosLikeExt": lambda x, dtype: _cast(core.zeros_like(x), dtype),
    "FillV2": lambda shape, value: core.broadcast_to(value, shape),
    "AddScalar": lambda x, y, alpha=1: x + y * alpha,
    "SubScalar": lambda x, y, alpha=1: x - y * alpha,
    "AddExt": lambda x, y, alpha: x + y * alpha,
    "SubExt": lambda x, y, alpha: x - y * alpha,
    "Muls": core.multiply,
    "Divs": core.divide,
    "DivMod": _divide,
    "DivMods": _divide,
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
    "IsClose": _is_close,
    "ClampScalar": _clamp,
    "ClampTensor": _clamp,
    "MaskedFillScalar": lambda x, mask, value: core.where(mask, core.cast(value, x.dtype), x),
    "NanToNum": _nan_to_num,
    "Trunc": core.trunc,
    "Round": _round,
    "Logit": _logit,
    "Sinc": _sinc,
    "SumExt": _reduction(core.reduce_sum),
    "ProdExt": _reduction(core.reduce_prod),
    "MeanExt": _reduction(core.reduce_mean, counts=False),
    "Max": lambda x: ops.ReduceMax()(x, ()),
    "Min": lambda x: ops.ReduceMin()(x, ()),
    "ReduceStd": _deviation,
    "LpNorm": _norm,
    "Cummax": _running(core.argmax, -math.inf),
    "Cummin": _running(core.argmin, math.inf),
    **dict.fromkeys(["MatMulExt", "BatchMatMulExt", "Mm", "Mv"], core.matmul),
    "Dense": _dense,
    "Cross": _cross,
    "Diagonal": _diagonal,
    "Meshgrid": _meshgrid,
    "TransposeView": core.transpose,
    "TransposeExtView": core.swapaxes,
    "GroupNorm": _group_norm,
    "LayerNormExt": _layer_norm,
    "Im2Col": _columns,
    "TensorScatterElements": lambda x, indices, updates, axis, way: ops.TensorScatterElements(
        axis, decoded("scatter_reduction", way)
    )(x, indices, updates),
}


def bound(name: str, attributes: dict[str, Any]) -> Callable[..., Any]:
    function = FUNCTIONS[name]
    keywords = inspect.getfullargspec(function).kwonlyargs if inspect.isfunction(function) else ()
    return functools.partial(function, **{k: v for k, v in attributes.items() if k in keywords})
