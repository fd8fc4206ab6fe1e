"""Tensors and equations: the typed graph, built as a side effect of ordinary Python calls.

A tensor is *concrete* (it holds an array) or *symbolic*. A symbolic one is an input, or points to
the equation that makes it, so running a function on symbolic tensors leaves a graph behind its
results. No builder or tracing context exists: a serial number says what came after what.
"""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from irc.dims import Dim, Shape
from irc.dtypes import DType
from irc.errors import UndecidedError

Array = Any  # a Tensor, or anything that `asarray` takes
NDArray = np.ndarray[Any, Any]

next_serial = itertools.count().__next__


class Type(NamedTuple):
    dtype: DType
    shape: Shape


class Tensor:
    """`irc.core.methods` adds the operators and methods. A weak tensor promotes as a scalar."""

    __slots__ = ("dtype", "equation", "serial", "shape", "value", "weak")

    def __init__(
        self,
        dtype: DType,
        shape: Shape,
        *,
        value: NDArray | None = None,
        equation: "Equation | None" = None,
        weak: bool = False,
    ) -> None:
        self.dtype, self.shape, self.weak = dtype, shape, weak
        self.value, self.equation = value, equation
        self.serial = next_serial()
        if value is None:
            for size in shape:
                if type(size) is Dim and (symbol := size.symbol) and symbol.source is None:
                    symbol.source = self

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def type(self) -> Type:
        return Type(self.dtype, self.shape)

    def concrete(self, need: str = "its contents") -> NDArray:
        if self.value is None:
            raise UndecidedError(
                f"Python needs {need}, but the {self.describe()} array has no value until run "
                "time: use irc's operators on it, and put @irc.function on a function that branches"
            )
        return self.value

    def describe(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"

    def __repr__(self) -> str:
        return f"Tensor({self.describe() if self.value is None else repr(self.value)})"

    __hash__ = object.__hash__

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

        __add__: Any
        __sub__: Any
        __mul__: Any
        __neg__: Any
        __invert__: Any
        __radd__: Any
        __rsub__: Any
        __rmul__: Any
        __truediv__: Any
        __rtruediv__: Any
        __floordiv__: Any
        __mod__: Any
        __pow__: Any
        __matmul__: Any
        __rmatmul__: Any
        __and__: Any
        __rand__: Any
        __or__: Any
        __ror__: Any
        __xor__: Any
        __abs__: Any
        __lt__: Any
        __le__: Any
        __gt__: Any
        __ge__: Any
        __getitem__: Any
        __iter__: Any


def constant(value: NDArray, *, weak: bool = False) -> Tensor:
    return Tensor(value.dtype, value.shape, value=value, weak=weak)


class Equation:
    """One application of a primitive. `sources` define the symbols that its parameters mention."""

    __slots__ = ("inputs", "outputs", "params", "primitive", "serial", "sources")

    def __init__(self, primitive: Any, inputs: tuple[Tensor, ...], params: dict[str, Any]) -> None:
        self.primitive, self.inputs, self.params = primitive, inputs, params
        self.outputs: tuple[Tensor, ...] = ()
        self.serial = next_serial()
        self.sources: tuple[Tensor, ...] = ()
        if params:
            symbols = (symbol for size in dims_in(params.values()) for symbol in size.symbols())
            self.sources = tuple(dict.fromkeys(symbol.source for symbol in symbols))


def dims_in(values: Any) -> Iterator[Dim]:
    """The unknown sizes among parameter values. An object lists its own in a `sizes` method."""
    for value in values:
        kind = type(value)
        if kind is Dim:
            yield value
        elif kind is tuple or kind is list:
            yield from dims_in(value)
        elif hasattr(kind, "map_sizes"):
            yield from value.sizes()


def map_sizes(value: Any, function: Any) -> Any:
    """A parameter value with `function` applied to each unknown size in it."""
    kind = type(value)
    if kind is Dim:
        return function(value)
    if kind is tuple or kind is list:
        return kind(map_sizes(item, function) for item in value)
    if kind is dict:
        return {key: map_sizes(item, function) for key, item in value.items()}
    return value.map_sizes(function) if hasattr(kind, "map_sizes") else value
