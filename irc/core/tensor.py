"""Tensors and equations: the typed graph, built as a side effect of ordinary Python calls.

A tensor is *concrete* (it holds an array) or *symbolic*. A symbolic one is an input, or points to
the equation that makes it, so running a function on symbolic tensors leaves a graph behind its
results. Serial numbers are unique and say what came after what. They are also the quickest key.

Strong references run one way, from a result to what it is computed from, so a graph and the arrays
in it are freed as soon as its results are dropped.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol
from weakref import ref

import numpy as np

from irc import dims
from irc.core.effects import Effect
from irc.dims import Dim, Shape, Size, Symbol
from irc.dtypes import DType
from irc.errors import UndecidedError

if TYPE_CHECKING:
    from irc.core.primitive import Primitive

Array = Any  # a Tensor, or anything that `asarray` takes
NDArray = np.ndarray[Any, Any]

# The numbers after an equation's are its results', and those before a scope's its outer inputs'.
SERIAL_STEP = 2**24 + 1  # odd, or all numbers would start at the same slot of a hash table
next_serial = itertools.count(SERIAL_STEP, SERIAL_STEP).__next__
serial_of = attrgetter("serial")
_NO_PARAMS: dict[str, Any] = {}  # shared, since a large graph would hold many


class Typed(Protocol):
    """A tensor, an array or a `Type`."""

    @property
    def dtype(self) -> DType: ...

    @property
    def shape(self) -> Shape: ...


class Type(NamedTuple):
    dtype: DType
    shape: Shape


class Tensor:
    """`irc.core.protocols` adds the operators and methods. A weak tensor promotes as a scalar."""

    __slots__ = ("__weakref__", "dtype", "equation", "serial", "shape", "value", "weak")

    def __init__(
        self,
        dtype: DType,
        shape: Shape,
        *,
        value: NDArray | None = None,
        equation: "Equation | None" = None,
        weak: bool = False,
        serial: int | None = None,
    ) -> None:
        self.dtype, self.shape, self.weak = dtype, shape, weak
        self.value, self.equation = value, equation
        self.serial = next_serial() if serial is None else serial
        if value is None and equation is None:
            for symbol in _undefined(shape):
                symbol.source = _Input(self)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self._apparent_class()

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def type(self) -> Type:
        return Type(self.dtype, self.shape)

    def concrete(self, need: str = "its contents") -> NDArray:
        if self.value is None:
            needs = f"needs {need}, but the {self.describe()} array has no value until run time"
            advice = "use irc's operators on it, and put @irc.function on a function that branches"
            raise UndecidedError(f"Python {needs}: {advice}", f"irc {needs}")
        return self.value

    def describe(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"

    def __repr__(self) -> str:
        return f"Tensor({self.describe() if self.value is None else repr(self.value)})"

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


def _dropped() -> None:
    """What a weak reference gives when its tensor is gone."""


class Equation:
    """One application of a primitive. `sources` define the symbols that its parameters mention.

    It holds its results weakly, as it does the symbols that they define. One that has been dropped
    is made again on request, and nobody is left who could tell the difference.
    """

    __slots__ = (
        "_first",
        "_others",
        "_symbols",
        "_types",
        "effect",
        "inputs",
        "params",
        "primitive",
        "serial",
        "sources",
    )

    def __init__(
        self, primitive: "Primitive", inputs: tuple[Tensor, ...], params: dict[str, Any]
    ) -> None:
        self.primitive, self.inputs, self.params = primitive, inputs, params or _NO_PARAMS
        self.effect: Effect = primitive.effect_of(params)
        self.serial = next_serial()
        self.sources: tuple[Tensor, ...] = ()
        self._types: tuple[tuple[DType, Shape, bool], ...] = ()
        # Nearly all equations have one result, and a large graph cannot afford a list for each.
        self._first: Callable[[], Tensor | None] = _dropped
        self._others: dict[int, ref[Tensor]] | None = None
        # By a stand-in that the shapes in `_types` hold: each symbol, and its result's position.
        self._symbols: dict[Symbol, tuple[ref[Symbol], int]] | None = None
        if params:
            symbols = (symbol for size in dims_in(params.values()) for symbol in size.symbols())
            self.sources = tuple(dict.fromkeys(map(source_of, symbols)))

    def make_results(self, types: Sequence[Typed], weak: Sequence[bool] = ()) -> list[Tensor]:
        """Give a new equation its results. Symbols that no tensor has yet become theirs."""
        weak = weak or [False] * len(types)
        if len(types) == 1 and dims.is_static(shape := tuple(types[0].shape)):  # nearly all
            self._types = ((types[0].dtype, shape, weak[0]),)
            return [self._made(0, *self._types[0])]
        self._types = tuple(
            [(y.dtype, tuple(y.shape), w) for y, w in zip(types, weak, strict=True)]
        )
        results = [self._made(position, *like) for position, like in enumerate(self._types)]
        if any(_undefined(y.shape) for y in results):
            stand_ins = self._define(results)
            self._types = tuple((y.dtype, substituted(y.shape, stand_ins), y.weak) for y in results)
        return results

    def _made(self, position: int, dtype: DType, shape: Shape, weak: bool) -> Tensor:
        y = Tensor(dtype, shape, equation=self, weak=weak, serial=self.serial + 1 + position)
        if not position:
            self._first = ref(y)
        elif self._others is None:
            self._others = {position: ref(y)}
        else:
            self._others[position] = ref(y)
        return y

    @property
    def is_plain(self) -> bool:
        """Whether it has no effect, and one result that defines no symbol."""
        return self.effect is Effect.PURE and len(self._types) == 1 and not self._symbols

    def repeated(self, inputs: tuple[Tensor, ...], weak: bool = False) -> Tensor:
        """The result of a plain equation on other operands of the very same types."""
        ((dtype, shape, was_weak),) = self._types
        new = Equation.__new__(Equation)
        new.primitive, new.inputs, new.params = self.primitive, inputs, self.params
        new.effect, new.sources, new.serial = self.effect, self.sources, next_serial()
        new._symbols = new._others = None
        new._types = self._types if weak == was_weak else ((dtype, shape, weak),)
        return new._made(0, dtype, shape, weak)

    def _define(self, results: list[Tensor]) -> dict[Symbol, Size]:
        """A symbol is read from the smallest result that has it, which is the cheapest to keep."""
        self._symbols, stand_ins = {}, {}
        by_size = sorted(
            enumerate(results), key=lambda pair: (pair[1].ndim, pair[1].dtype.itemsize)
        )
        for position, y in by_size:
            for symbol in _undefined(y.shape):
                symbol.source, stand_in = _Result(self, position), Symbol(symbol.name)
                self._symbols[stand_in] = ref(symbol), position
                stand_ins[symbol] = _size_of(stand_in)
        return stand_ins

    def _live_symbols(self) -> dict[Symbol, Size]:
        symbols, sizes = self._symbols or {}, {}
        for stand_in, (held, position) in symbols.items():
            if (symbol := held()) is None:
                symbol = Symbol(stand_in.name)
                symbol.source = _Result(self, position)
                symbols[stand_in] = ref(symbol), position
            sizes[stand_in] = _size_of(symbol)
        return sizes

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        if self._others is None and (y := self._first()) is not None:
            return (y,)
        found = []
        for position, (dtype, shape, weak) in enumerate(self._types):
            held = self._others[position] if position and self._others else self._first
            if (y := held()) is None:
                actual = substituted(shape, self._live_symbols()) if self._symbols else shape
                y = self._made(position, dtype, actual, weak)
            found.append(y)
        return tuple(found)

    @property
    def defined(self) -> list[Symbol]:
        """The symbols whose values are known only once this equation has run."""
        return [s for size in dims_in(self._live_symbols().values()) for s in size.symbols()]


class _Result(NamedTuple):
    """The source of a symbol that an equation defines."""

    equation: Equation
    position: int


class _Input:
    """The source of a symbol that an input defines. The input's shape holds the symbol."""

    __slots__ = ("held", "serial")

    def __init__(self, x: Tensor) -> None:
        self.held, self.serial = ref(x), x.serial


def source_of(symbol: Symbol) -> Tensor:
    """The tensor that has the symbol as a whole dimension, and from which its value is read."""
    source = symbol.source
    if isinstance(source, _Result):
        return source.equation.outputs[source.position]
    assert isinstance(source, _Input), f"no tensor has the size {symbol}"
    if (x := source.held()) is None:  # the size has outlived its trace
        x = Tensor(np.dtype(bool), (_size_of(symbol),), serial=source.serial)
        source.held = ref(x)
    return x


def _undefined(shape: Shape) -> list[Symbol]:
    if Dim not in map(type, shape):
        return []
    symbols = (size.symbol for size in shape if type(size) is Dim)
    return list(dict.fromkeys(s for s in symbols if s and s.source is None))


def _size_of(symbol: Symbol) -> Dim:
    return Dim({(symbol,): 1})


def substituted(shape: Shape, sizes: dict[Symbol, Size]) -> Shape:
    return tuple(dims.substitute(size, sizes) for size in shape)


def dims_in(values: Iterable[Any]) -> Iterator[Dim]:
    """The unknown sizes among parameter values. An object lists its own in a `sizes` method."""
    for value in values:
        kind = type(value)
        if kind is Dim:
            yield value
        elif kind is tuple or kind is list:
            yield from dims_in(value)
        elif hasattr(kind, "map_sizes"):
            yield from value.sizes()


def map_sizes(value: Any, function: Callable[[Dim], Size]) -> Any:
    """A parameter value with `function` applied to each unknown size in it."""
    kind = type(value)
    if kind is Dim:
        return function(value)
    if kind is tuple or kind is list:
        return kind(map_sizes(item, function) for item in value)
    if kind is dict:
        return {key: map_sizes(item, function) for key, item in value.items()}
    return value.map_sizes(function) if hasattr(kind, "map_sizes") else value
