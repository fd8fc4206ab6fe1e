"""Python's operators and NumPy's methods on tensors. Importing this module installs them."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from irc.core.control import truth
from irc.core.primitive import with_weakness
from irc.core.primitives import elementwise as ew
from irc.core.primitives import reductions, shapes
from irc.core.primitives.convert import asarray, cast, is_numeric
from irc.core.subscripts import getitem
from irc.core.tensor import Array, NDArray, Tensor
from irc.dims import Dim
from irc.errors import UnsupportedError


def _power(x: Array, y: Array) -> Array:
    return ew.square(x) if type(y) is int and y == 2 else ew.power(x, y)


def _scaled(combine: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, bits: combine(x, with_weakness(cast(ew.power(2, bits), "int64"), True))


_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "add": ew.add,
    "sub": ew.subtract,
    "mul": ew.multiply,
    "truediv": ew.divide,
    "floordiv": ew.floor_divide,
    "mod": ew.floor_mod,
    "pow": _power,
    "matmul": reductions.matmul,
    "and": ew.bitwise_and,
    "or": ew.bitwise_or,
    "xor": ew.bitwise_xor,
    "lshift": _scaled(ew.multiply),
    "rshift": _scaled(ew.floor_divide),
}
_COMPARISONS = {
    "eq": ew.equal,
    "ne": ew.not_equal,
    "lt": ew.less,
    "le": ew.less_equal,
    "gt": ew.greater,
    "ge": ew.greater_equal,
}


def _binary(function: Callable[..., Array], *, reflected: bool = False) -> Callable[..., Any]:
    def method(self: Any, other: Any) -> Any:
        if not is_numeric(other):
            return NotImplemented
        return function(other, self) if reflected else function(self, other)

    return method


def _spread(function: Callable[..., Array]) -> Callable[..., Array]:
    """A method that takes its sizes or axes one by one, or as a sequence."""
    return lambda x, *items: function(x, items[0] if len(items) == 1 else items or None)


def _flatten(x: Array) -> Array:
    return shapes.reshape(x, math.prod(x.shape))


def _position(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, axis=None, keepdims=False: (
        function(_flatten(x), 0) if axis is None else function(x, axis, keepdims)
    )


def _dot(a: Array, b: Array) -> Array:
    a, b = asarray(a), asarray(b)
    if b.ndim > 2:
        raise UnsupportedError("dot takes a second operand of rank 2 at most; use @")
    return reductions.matmul(a, b) if a.ndim and b.ndim else ew.multiply(a, b)


METHODS: dict[str, Callable[..., Any]] = {
    "astype": cast,
    "reshape": _spread(shapes.reshape),
    "transpose": _spread(shapes.transpose),
    "swapaxes": shapes.swapaxes,
    "squeeze": shapes.squeeze,
    "expand_dims": shapes.expand_dims,
    "flatten": _flatten,
    "ravel": _flatten,
    "copy": lambda x: x,
    "sum": reductions.reduce_sum,
    "mean": reductions.reduce_mean,
    "prod": reductions.reduce_prod,
    "max": reductions.reduce_max,
    "min": reductions.reduce_min,
    "any": reductions.reduce_any,
    "all": reductions.reduce_all,
    "argmax": _position(reductions.argmax),
    "argmin": _position(reductions.argmin),
    "cumsum": lambda x, axis=None: reductions.cumsum(_flatten(x) if axis is None else x, axis or 0),
    "clip": ew.clip,
    "conj": ew.conj,
    "abs": ew.absolute,
    "dot": _dot,
}
PROPERTIES: dict[str, Callable[..., Any]] = {
    "T": shapes.transpose,
    "mT": lambda x: shapes.swapaxes(x, -1, -2),
    "real": ew.real,
    "imag": ew.imag,
    "size": lambda x: math.prod(x.shape),
}

_SAME_NAME = (
    "add subtract multiply divide floor_divide fmod negative absolute sign floor ceil trunc exp "
    "expm1 log log1p sqrt square reciprocal sin cos tan sinh cosh tanh maximum minimum equal "
    "not_equal less less_equal greater greater_equal logical_and logical_or logical_not isnan "
    "isinf isfinite bitwise_and bitwise_or bitwise_xor invert where clip real imag"
)
_NUMPY: dict[str, Callable[..., Any]] = {
    **{name: getattr(ew, name) for name in _SAME_NAME.split()},
    **{f"arc{name}": getattr(ew, f"a{name}") for name in "sin cos tan sinh cosh tanh tan2".split()},
    **{name: getattr(shapes, name) for name in "stack moveaxis broadcast_to flip tile".split()},
    **{name: getattr(shapes, name) for name in ("zeros_like", "ones_like", "full_like")},
    **METHODS,
    "reshape": shapes.reshape,
    "transpose": lambda x, axes=None: shapes.transpose(x, axes),
    "concatenate": shapes.concat,
    "conjugate": ew.conj,
    "matmul": reductions.matmul,
    "power": _power,
    "remainder": ew.floor_mod,
    "rint": ew.round_even,
    "shape": lambda x: x.shape,
    "ndim": lambda x: x.ndim,
}


def _from_numpy(function: Any, args: Any, kwargs: dict[str, Any], method: str = "__call__") -> Any:
    ours = _NUMPY.get(function.__name__)
    unknown = set(kwargs) - {"axis", "axes", "keepdims", "shape"}
    if ours is None or method != "__call__" or unknown or "linalg" in str(function.__module__):
        raise UnsupportedError(
            f"this use of numpy.{function.__name__} cannot be traced; use irc.functional or irc.ops"
        )
    return ours(*args, **kwargs)


def _array(x: Tensor, dtype: Any = None, copy: bool | None = None) -> NDArray:
    return np.array(x.concrete(), dtype, copy=copy)


def _refuse_assignment(x: Tensor, key: Any, value: Any) -> None:
    raise UnsupportedError(
        "a traced array cannot be changed in place; use F.where, or compile with @irc.function"
    )


def _length(x: Tensor) -> int:
    if not x.shape:
        raise TypeError("a 0-d array has no length")
    return operator.index(x.shape[0])


def _install() -> None:
    members: dict[str, Any] = {
        **METHODS,
        **{name: property(getter) for name, getter in PROPERTIES.items()},
        **{f"__{name}__": _binary(f) for name, f in (_ARITHMETIC | _COMPARISONS).items()},
        **{f"__r{name}__": _binary(f, reflected=True) for name, f in _ARITHMETIC.items()},
        "__neg__": ew.negative,
        "__pos__": lambda x: x,
        "__abs__": ew.absolute,
        "__invert__": ew.invert,
        "__getitem__": getitem,
        "__setitem__": _refuse_assignment,
        "__len__": _length,
        "__iter__": lambda x: iter(shapes.unstack(x)),
        "__bool__": lambda x: bool(truth(x).concrete("the truth of a condition")),
        "__index__": lambda x: shapes.as_int(x, "an integer"),
        "__int__": lambda x: int(x.item()),
        "__float__": lambda x: float(x.item()),
        "item": lambda x: x.concrete("a number").item(),
        "tolist": lambda x: x.concrete().tolist(),
        "__array__": _array,
        "__array_ufunc__": lambda _, ufunc, method, *args, **kwargs: _from_numpy(
            ufunc, args, kwargs, method
        ),
        "__array_function__": lambda _, function, types, args, kwargs: _from_numpy(
            function, args, kwargs
        ),
        "_stack_with": lambda x, others: shapes.stack([x, *others]),
    }
    for name, member in members.items():
        setattr(Tensor, name, member)
    # Past the integers, an unknown size is a weak scalar tensor.
    size_members: dict[str, Any] = {
        "_beyond_integers": lambda size, name, other: getattr(asarray(size), name)(other),
        "__truediv__": members["__truediv__"],
        "__rtruediv__": members["__rtruediv__"],
        "__rpow__": members["__rpow__"],
    }
    for name, member in size_members.items():
        setattr(Dim, name, member)


_install()
