"""Python's protocols on tensors and unknown sizes. Importing this module installs them.

Each gives what it gives on a NumPy array or an int, or refuses. irc's own code hashes tensors by
identity, prints their types and tells them from arrays, so those three ask who the caller is.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import NoReturn

import numpy as np

from irc import dims, dtypes
from irc.core import methods, user_code
from irc.core.control import truth
from irc.core.primitive import alias
from irc.core.primitives import elementwise as ew
from irc.core.primitives import reductions, shapes
from irc.core.primitives.convert import asarray, cast, is_numeric
from irc.core.scope import Scope
from irc.core.subscripts import At, getitem
from irc.core.tensor import Array, NDArray, Tensor, constant
from irc.dims import Dim, is_size
from irc.errors import UndecidedError, UnsupportedError
from irc.support import tree

Function = Callable[..., Array]

# The ufuncs through which a NumPy operand on the left applies an operator.
OPERATOR_UFUNCS = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "truediv",
    "floor_divide": "floordiv",
    "remainder": "mod",
    "divmod": "divmod",
    "power": "pow",
    "matmul": "matmul",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
    "left_shift": "lshift",
    "right_shift": "rshift",
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}
OPERATORS = methods.ARITHMETIC | methods.COMPARISONS
_VIEW_METHODS = ("reshape", "transpose", "swapaxes", "squeeze", "expand_dims", "ravel", "conj")


def copy_of(x: Tensor) -> Tensor:
    x = asarray(x)
    return alias(x) if x.value is None else constant(x.value.copy(), weak=x.weak)


def unshared(result: Array, arguments: object, scope: Scope) -> Array:
    """The result of the call in a scope, as arrays that share memory with no argument."""
    given = [x.value for x in tree.leaves(arguments) if isinstance(x, Tensor)]
    owners = {id(user_code.owner(value)) for value in given if value is not None}

    def own(y: Array) -> Array:
        if not isinstance(y, Tensor) or not y.ndim:
            return y
        if y.value is None:
            return y if scope.made(user_code.viewed(y)[0]) else alias(y)
        return copy_of(y) if id(user_code.owner(y.value)) in owners else y

    return tree.map_leaves(own, result)


def copying(function: Function) -> Function:
    """A function whose result the user may change in place without changing an argument."""

    @functools.wraps(function, updated=())
    def call(*args: Array, **kwargs: Array) -> Array:
        if not user_code.is_caller():
            return function(*args, **kwargs)
        scope = Scope()
        return unshared(function(*args, **kwargs), (args, kwargs), scope)

    return call


def _is_operand(x: Tensor | Dim, other: object) -> bool:
    """As in NumPy, a sequence that meets an array is an array. An integer may repeat it."""
    if not isinstance(other, tuple | list | range):
        return is_numeric(other)
    is_number = isinstance(x, Dim) or x.weak or (not x.ndim and dtypes.is_integer(x.dtype))
    return not is_number and all(map(is_numeric, tree.leaves(list(other))))


def _binary(function: Function, *, reflected: bool = False) -> Function:
    def method(self: Tensor, other: Array) -> Array:
        if type(other) is not Tensor and not _is_operand(self, other):
            return NotImplemented
        other = list(other) if isinstance(other, range) else other
        return function(other, self) if reflected else function(self, other)

    return method


def _comparison(function: Function) -> Function:
    compare = _binary(function)

    def method(self: Tensor, other: Array) -> Array:
        if isinstance(other, tuple | list) and user_code.is_caller():
            return function(self, other)
        return NotImplemented if isinstance(other, tuple | list) else compare(self, other)

    return method


def _in_place(function: Function) -> Function:
    apply = _binary(function)

    def method(self: Tensor, other: Array) -> Array:
        scope = Scope()
        result, this = apply(self, other), user_code.current.get()
        # A 0-d tensor stands for a NumPy scalar, which never changes.
        if result is NotImplemented or this is None or not self.ndim or not user_code.is_caller():
            return result
        if dtypes.kind(result.dtype) == dtypes.kind(self.dtype):
            result = cast(result, self.dtype)
        result = unshared(result, (self, other), scope)
        user_code.note_change(self, this)
        return result

    return method


def _refuse_assignment(x: Tensor, key: object, value: object = None) -> NoReturn:
    raise UnsupportedError(
        "a traced array cannot be changed in place; write `x = x.at[key].set(value)`, "
        "or put @irc.function on the function"
    )


def _length(x: Tensor) -> int:
    if not x.shape:
        raise TypeError("a 0-d array has no length")
    return operator.index(x.shape[0])


def _rows(x: Tensor) -> Iterator[Tensor]:
    return iter(shapes.unstack(x))


def _item(x: Tensor, *position: int) -> object:
    return asarray(x).concrete("a number").item(*position)


def _array(x: Tensor, dtype: dtypes.DType | None = None, copy: bool | None = None) -> NDArray:
    if x.value is None:
        raise UndecidedError(
            f"NumPy needs the contents of a traced {x.describe()} array: use np.stack in place of "
            "np.array, F.take to index a NumPy array, and leave out np.asarray. If the array was "
            "kept from an earlier call of a transform, return it from that call instead"
        )
    # The graph may hold the value, and so the user's code gets a copy.
    return np.array(asarray(x).value, dtype, copy=user_code.current.get() is not None or copy)


def _reduce(x: Tensor) -> tuple[Function, tuple[NDArray]]:
    return functools.partial(constant, weak=x.weak), (x.concrete("an array to pickle"),)


def _needs_value(use: str, x: Tensor | Dim) -> UndecidedError:
    what = f"the size {x!r}" if isinstance(x, Dim) else f"a traced {x.dtype} number"
    return UndecidedError(f"{what} has no value until run time, and so cannot be {use}")


_AS_KEY = "a key of a dict or a set: put the values in an array, and use F.take"
_AS_TEXT = "written as text: return it and print the result, or print its repr()"


def _hash(x: Tensor) -> int:
    if x.shape or not user_code.is_caller():
        return id(x) >> 4  # the last bits of an address are always zero
    if x.value is None:
        raise _needs_value(_AS_KEY, x)
    return hash(x.value.item())


def _text(x: Tensor, spec: str = "") -> str:
    if x.value is not None and (spec or user_code.is_caller()):
        return format(x.value, spec)
    # The text of an integer may well be a key; that of a float is for people.
    if spec or (not x.ndim and not dtypes.is_inexact(x.dtype) and user_code.is_caller()):
        raise _needs_value(_AS_TEXT, x)
    return repr(x)


def _class(x: Tensor) -> type:
    """`isinstance` in the user's code gives what it would on the value that x stands for."""
    if not user_code.asks_for_type():
        return Tensor
    if x.ndim:
        return np.ndarray
    return type(np.zeros((), x.dtype).item()) if x.weak else x.dtype.type


def _round(x: Tensor, digits: int | None = None) -> Tensor:
    return methods.around(x, digits) if digits is not None else cast(methods.around(x), "int64")


def apply_operator(name: str, a: Array, b: Array) -> Array:
    """What a NumPy operand on the left asks for. On sizes it gives a size, as Python would."""
    if is_size(a) and is_size(b):
        a, b = (x if isinstance(x, Dim) else int(x) for x in (a, b))
        return divmod(a, b) if name == "divmod" else getattr(operator, f"__{name}__")(a, b)
    return OPERATORS[name](a, b)


def _ufunc(_: object, ufunc: np.ufunc, method: str, *inputs: Array, **options: object) -> Array:
    """Only the operators. `irc.numpy` puts the rest of NumPy in this function's place."""
    if method != "__call__" or options or ufunc.__name__ not in OPERATOR_UFUNCS:
        return NotImplemented
    return apply_operator(OPERATOR_UFUNCS[ufunc.__name__], *inputs)


class _SizeTracing:
    as_tensor = staticmethod(asarray)
    is_caller = staticmethod(user_code.is_caller)
    asks_for_type = staticmethod(user_code.asks_for_type)

    def needs_value(self, use: str, size: Dim) -> UndecidedError:
        return _needs_value(_AS_KEY if use == "key" else _AS_TEXT, size)


def _install() -> None:
    arithmetic = methods.ARITHMETIC.items()
    members: dict[str, object] = {
        **{name: f if name in _VIEW_METHODS else copying(f) for name, f in methods.METHODS.items()},
        **{name: property(getter) for name, getter in methods.PROPERTIES.items()},
        **{f"__{name}__": _binary(f) for name, f in arithmetic},
        **{f"__r{name}__": _binary(f, reflected=True) for name, f in arithmetic},
        **{f"__i{name}__": _in_place(f) for name, f in arithmetic if name != "divmod"},
        **{f"__{name}__": _comparison(f) for name, f in methods.COMPARISONS.items()},
        "at": property(At),
        "item": _item,
        "tolist": lambda x: asarray(x).concrete().tolist(),
        "__neg__": ew.negative,
        "__pos__": copying(lambda x: x),
        "__abs__": ew.absolute,
        "__invert__": ew.invert,
        "__round__": _round,
        "__getitem__": getitem,
        "__setitem__": _refuse_assignment,
        "__len__": _length,
        "__iter__": _rows,
        "__contains__": lambda x, item: bool(reductions.reduce_any(ew.equal(x, item))),
        "__bool__": lambda x: bool(truth(x).concrete("the truth of a condition")),
        "__index__": lambda x: shapes.as_int(x, "an integer"),
        "__int__": lambda x: int(x.item()),
        "__float__": lambda x: float(x.item()),
        "__complex__": lambda x: complex(x.item()),
        "__copy__": copy_of,
        "__deepcopy__": lambda x, memo: copy_of(x),
        "__reduce__": _reduce,
        "_apparent_class": _class,
        "__hash__": _hash,
        "__str__": _text,
        "__format__": _text,
        "__array__": _array,
        "__array_ufunc__": _ufunc,
        "_stack_with": lambda x, others: shapes.stack([x, *others]),
    }
    for name, member in members.items():
        setattr(Tensor, name, member)
    dims.connect(_SizeTracing())


_install()
