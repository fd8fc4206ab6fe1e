"""What Python's operators and NumPy's basic methods mean on tensors. Files may call these too."""

import math
from collections.abc import Callable

from numpy.typing import DTypeLike

from irc import dims, dtypes
from irc.core.primitive import known_sizes, with_weakness
from irc.core.primitives import elementwise as ew
from irc.core.primitives import reductions, shapes
from irc.core.primitives.convert import asarray, cast, result_type
from irc.core.primitives.shapes import Axes
from irc.core.tensor import Array, Tensor
from irc.errors import ArgumentError, UnsupportedError

Function = Callable[..., Array]


def _may_be_negative(exponent: Tensor) -> bool:
    if exponent.value is not None:
        return bool((exponent.value < 0).any())
    sizes = known_sizes(exponent)
    return sizes is not None and not all(map(dims.is_never_negative, sizes.flat))


def _power(x: Array, y: Array) -> Tensor:
    if type(y) is int and y == 2:
        return ew.square(x)
    x, y = asarray(x), asarray(y)
    if x.weak and y.weak and dtypes.is_integer(result_type(x, y)) and _may_be_negative(y):
        x = with_weakness(cast(x, dtypes.FLOAT64), True)  # in Python, 2 ** -1 is 0.5
    return ew.power(x, y)


def _shift(combine: Function) -> Function:
    def shift(x: Array, bits: Array) -> Tensor:
        x, bits = asarray(x), asarray(bits)
        dtype = result_type(x, bits)
        if not dtypes.is_integer(dtype):
            raise ArgumentError(f"only integers can be shifted, got {dtype}")
        wide = dtype if dtype.itemsize == 8 else dtypes.INT64
        shifted = combine(cast(x, wide), ew.power(2, cast(bits, wide)))
        return with_weakness(cast(shifted, dtype), x.weak and bits.weak)

    return shift


ARITHMETIC: dict[str, Function] = {
    "add": ew.add,
    "sub": ew.subtract,
    "mul": ew.multiply,
    "truediv": ew.divide,
    "floordiv": ew.floor_divide,
    "mod": ew.floor_mod,
    "divmod": lambda x, y: (ew.floor_divide(x, y), ew.floor_mod(x, y)),
    "pow": _power,
    "matmul": reductions.matmul,
    "and": ew.bitwise_and,
    "or": ew.bitwise_or,
    "xor": ew.bitwise_xor,
    "lshift": _shift(ew.multiply),
    "rshift": _shift(ew.floor_divide),
}
COMPARISONS: dict[str, Function] = {
    "eq": ew.equal,
    "ne": ew.not_equal,
    "lt": ew.less,
    "le": ew.less_equal,
    "gt": ew.greater,
    "ge": ew.greater_equal,
}


def _no_out(out: object) -> None:
    if out is not None:
        raise UnsupportedError("`out` cannot be traced; leave it out, and use the result")


def _is_flag(value: object) -> bool:
    """Whether the argument after `axis` is `keepdims`, as in MindSpore, and not NumPy's."""
    return isinstance(value, int)


def flatten(x: Array, order: str = "C") -> Tensor:
    return reshape(x, math.prod(asarray(x).shape), order=order)


def reshape(x: Array, *shape: Axes, order: str = "C") -> Tensor:
    sizes = shape[0] if len(shape) == 1 else shape
    if order == "F":
        return shapes.transpose(shapes.reshape(shapes.transpose(x), shapes.as_shape(sizes)[::-1]))
    if order != "C":
        raise UnsupportedError(
            f"a traced array has no memory layout: use 'C' or 'F', not {order!r}"
        )
    return shapes.reshape(x, sizes)


def _transpose(x: Array, *axes: Axes) -> Tensor:
    return shapes.transpose(x, axes[0] if len(axes) == 1 else axes or None)


def accumulating(x: Array, dtype: DTypeLike | None = None) -> Tensor:
    """x in the dtype in which NumPy sums it: narrow integers become 64 bits wide."""
    x = asarray(x)
    if dtype is None and dtypes.kind(x.dtype) in "biu" and x.dtype.itemsize < 8:
        dtype = "uint64" if dtypes.kind(x.dtype) == "u" else "int64"
    return x if dtype is None else cast(x, dtype)


def _accumulation(reduce: Function, widen: Function) -> Function:
    def method(
        x: Array,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: None = None,
        keepdims: bool = False,
    ) -> Tensor:
        _no_out(out)
        if _is_flag(dtype):
            dtype, keepdims = None, bool(dtype)
        result = reduce(widen(x, dtype), axis, keepdims)
        return result if dtype is None else cast(result, dtype)

    return method


def _selection(reduce: Function) -> Function:
    def method(x: Array, axis: Axes = None, out: None = None, keepdims: bool = False) -> Tensor:
        if _is_flag(out):
            out, keepdims = None, bool(out)
        _no_out(out)
        return reduce(x, axis, keepdims)

    return method


def _position(function: Function) -> Function:
    def position(x: Array, axis: int | None, keepdims: bool) -> Tensor:
        if axis is not None:
            return function(x, axis, keepdims)
        found = function(flatten(x), 0)
        return shapes.reshape(found, (1,) * asarray(x).ndim) if keepdims else found

    return _selection(position)


total = _accumulation(reductions.reduce_sum, accumulating)
product = _accumulation(reductions.reduce_prod, accumulating)
mean = _accumulation(reductions.reduce_mean, lambda x, dtype: cast(x, dtype) if dtype else x)
argmax, argmin = _position(reductions.argmax), _position(reductions.argmin)


def cumsum(
    x: Array, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Tensor:
    _no_out(out)
    x = accumulating(x, dtype)
    return reductions.cumsum(flatten(x), 0) if axis is None else reductions.cumsum(x, axis)


def clip(x: Array, min: Array = None, max: Array = None, out: None = None) -> Tensor:
    _no_out(out)
    if min is None:
        return asarray(x) if max is None else ew.where(ew.greater(x, max), max, x)
    return ew.where(ew.less(x, min), min, x) if max is None else ew.clip(x, min, max)


def around(x: Array, decimals: int = 0) -> Tensor:
    x, decimals = asarray(x), shapes.as_int(decimals, "decimals")
    if ew.is_complex(x):
        return ew.make_complex(around(ew.real(x), decimals), around(ew.imag(x), decimals))
    is_float, scale = dtypes.is_float(x.dtype), 10.0 ** abs(decimals)
    if decimals >= 0:
        return ew.round_even(x * scale) / scale if is_float else x
    wide = x if is_float else cast(x, dtypes.FLOAT64)
    return cast(ew.round_even(wide / scale) * scale, x.dtype)


def dot(a: Array, b: Array) -> Tensor:
    a, b = asarray(a), asarray(b)
    if not a.ndim or not b.ndim:
        return ew.multiply(a, b)
    if b.ndim <= 2:
        return reductions.matmul(a, b)
    inner, *outer = (columns := shapes.moveaxis(b, -2, 0)).shape
    result = reductions.matmul(a, shapes.reshape(columns, (inner, math.prod(outer))))
    return shapes.reshape(result, (*a.shape[:-1], *outer))


def _astype(x: Array, dtype: DTypeLike, order: str = "K", *, copy: bool = True) -> Tensor:
    return cast(x, dtype)


METHODS: dict[str, Function] = {
    "astype": _astype,
    "reshape": reshape,
    "transpose": _transpose,
    "swapaxes": shapes.swapaxes,
    "squeeze": shapes.squeeze,
    "expand_dims": shapes.expand_dims,
    "flatten": flatten,
    "ravel": flatten,
    "copy": lambda x, order="C": x,
    "sum": total,
    "mean": mean,
    "prod": product,
    "max": _selection(reductions.reduce_max),
    "min": _selection(reductions.reduce_min),
    "any": _selection(reductions.reduce_any),
    "all": _selection(reductions.reduce_all),
    "argmax": argmax,
    "argmin": argmin,
    "cumsum": cumsum,
    "clip": clip,
    "conj": ew.conj,
    "abs": ew.absolute,
    "dot": dot,
}
PROPERTIES: dict[str, Function] = {
    "T": shapes.transpose,
    "mT": lambda x: shapes.swapaxes(x, -1, -2),
    "real": ew.real,
    "imag": ew.imag,
    "size": lambda x: math.prod(x.shape),
}
