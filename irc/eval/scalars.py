"""Python's number types, `math` and text formatting, on numbers that may be traced."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.primitive import with_weakness
from irc.dims import Dim
from irc.errors import UndecidedError
from irc.eval.values import as_scalar, check_length, decide, is_symbolic, items_of
from irc.support import tree


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, Tensor) else value


def _converter(kind: type, dtype: str) -> Callable[..., Any]:
    def convert(*args: Any) -> Any:
        if not any(map(is_symbolic, args)):
            return kind(*map(_plain, args))
        if kind is complex and len(args) == 2:
            return convert(args[0]) + convert(args[1]) * 1j
        (value,) = args
        return value if kind is int and isinstance(value, Dim) else as_scalar(value, dtype)

    return convert


to_int = _converter(int, "int64")


class UnknownText:
    """Text that describes a traced value in place of showing it. Only a message may use it."""

    def __init__(self, description: str) -> None:
        self._description = description

    def __repr__(self) -> str:
        return self._description

    def __add__(self, other: object) -> "UnknownText":
        return UnknownText(f"{self}{other}")

    def __radd__(self, other: object) -> "UnknownText":
        return UnknownText(f"{other}{self}")

    def refuse(self, *_: object) -> NoReturn:
        raise UndecidedError(
            f"the text {self._description!r:.60} shows a value that is not known until run time, "
            "and can only be the message of an error; work with the number itself"
        )

    __eq__ = __hash__ = __len__ = __contains__ = __getitem__ = refuse


def as_known_as(text: str, sources: Any) -> str | UnknownText:
    is_unknown = any(is_symbolic(x) or isinstance(x, UnknownText) for x in tree.leaves(sources))
    return UnknownText(text) if is_unknown else text


def text(value: Any, spec: str = "", conversion: str = "") -> str | UnknownText:
    def shown(leaf: Any) -> Any:
        return leaf.value[()] if isinstance(leaf, Tensor) and leaf.value is not None else leaf

    for width in re.findall(r"\d+", spec):
        check_length(int(width))
    value = tree.map_leaves(shown, value)
    if is_symbolic(value) or isinstance(value, UnknownText):
        return UnknownText(value.describe() if isinstance(value, Tensor) else repr(value))
    converted = {"r": repr, "s": str}[conversion](value) if conversion else value
    return as_known_as(format(converted, spec), value)


def _tensor(value: Any, dtype: Any = None) -> Any:
    return core.cast(value, core.dtype_of(value) if dtype is None else dtype)


@dataclass(frozen=True)
class PythonType:
    """A type as a value: it converts when called, and `isinstance` and `astype` take it."""

    convert: Callable[..., Any]
    kinds: tuple[type, ...]
    weak_kinds: str = ""  # a weak scalar tensor of these dtype kinds stands for an instance
    dtype: np.dtype[Any] | None = None

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.convert(*args, **keywords)

    def __repr__(self) -> str:
        return self.kinds[0].__name__

    def has(self, value: Any) -> bool:
        if isinstance(value, Tensor) and value.weak and not value.ndim:
            return dtypes.kind(value.dtype) in self.weak_kinds
        return isinstance(value, self.kinds)


TYPES = {
    "bool": PythonType(lambda value=False: decide(value), (bool,), "b", np.dtype(bool)),
    "int": PythonType(to_int, (int, Dim), "biu", np.dtype("int64")),
    "float": PythonType(_converter(float, "float64"), (float,), "f", np.dtype(float)),
    "complex": PythonType(_converter(complex, "complex128"), (complex,), "c", np.dtype(complex)),
    "str": PythonType(lambda value="": text(value), (str,)),
    "tuple": PythonType(lambda items=(): items_of(items), (tuple,)),
    "list": PythonType(lambda items=(): list(items_of(items)), (list,)),
    "dict": PythonType(dict, (dict,)),
    "slice": PythonType(slice, (slice,)),
    "Tensor": PythonType(_tensor, (Tensor, core.RowTensor)),
}


def is_instance(value: Any, kind: Any) -> bool:
    if isinstance(kind, tuple):
        return any(is_instance(value, one) for one in kind)
    return kind.has(value) if isinstance(kind, PythonType) else isinstance(value, kind)


def rounded(value: Any, digits: Any = None) -> Any:
    if isinstance(value, Tensor):
        if digits is None:
            return to_int(core.round_even(value) if dtypes.is_float(value.dtype) else value)
        return core.round_even(value * 10.0**digits) / 10.0**digits
    check_length(abs(digits or 0))
    return value if isinstance(value, Dim) else round(value, digits)


def extreme(pick: Any, of_sizes: Any, of_tensors: Any) -> Callable[..., Any]:
    def pair(a: Any, b: Any) -> Any:
        if not any(isinstance(value, Tensor | Dim) for value in (a, b)):
            return pick(a, b)
        if dims.is_size(a) and dims.is_size(b):
            return of_sizes(a, b)
        return core.where(decide(of_tensors(b, a)), b, a)  # the first wins a tie, as in Python

    def apply(*values: Any) -> Any:
        items = items_of(values[0]) if len(values) == 1 else values
        return reduce(pair, items) if items else pick(())

    return apply


_SAME_NAME = (
    "sqrt exp expm1 log1p sin cos tan asin acos atan atan2 sinh cosh tanh erf erfc fmod "
    "isnan isinf isfinite"
)
_TRACED: dict[str, Callable[..., Any] | None] = {
    **{name: getattr(core, name) for name in _SAME_NAME.split()},
    **dict.fromkeys(["gcd", "lcm", "factorial", "comb", "gamma", "lgamma", "copysign", "isqrt"]),
    "log": lambda x, base=None: core.log(x) if base is None else core.log(x) / core.log(base),
    "log2": lambda x: core.log(x) / math.log(2),
    "log10": lambda x: core.log(x) / math.log(10),
    "pow": core.power,
    "fabs": core.absolute,
    "floor": lambda x: to_int(core.floor(x)),
    "ceil": lambda x: to_int(core.ceil(x)),
    "trunc": to_int,
    "hypot": lambda *sides: core.sqrt(sum(map(core.square, sides))),
}


def _math(name: str) -> Callable[..., Any]:
    def apply(*args: Any) -> Any:
        if not any(map(is_symbolic, args)):
            if name in ("factorial", "comb"):
                check_length(100 * _plain(args[-1]))
            return getattr(math, name)(*map(_plain, args))
        traced = _TRACED[name]
        if traced is None:
            raise UndecidedError(f"math.{name} needs a number that is known before run time")
        return with_weakness(traced(*(as_scalar(arg, "float64") for arg in args)), True)

    return apply


MATH: dict[str, Callable[..., Any]] = {name: _math(name) for name in _TRACED}
MATH["prod"] = lambda items, start=1: math.prod(items_of(items), start=start)
