"""What a higher-order primitive gives to each transform and back end, and what it gets from them.

A transform handles all of these primitives with one line, and passes itself in for their regions.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple, NoReturn, Protocol, TypeVar

from irc.core.effects import Effect, union
from irc.core.graph import Graph, Value, replay
from irc.core.primitive import Emitter, Primitive, Wire
from irc.core.primitives.shapes import broadcast_to
from irc.core.tensor import Equation, NDArray, Tensor, Typed
from irc.dims import Dim, Shape, Size
from irc.dtypes import DType

Params = dict[str, Any]
Mask = list[bool]
Flat = Callable[..., Sequence[Tensor]]
Cotangents = list[Tensor | None]
Used = Callable[[Graph, Mask], Mask]  # (region, wanted outputs) -> the inputs that they need
Pruned = Callable[[Graph, Mask, Mask], Graph]  # (region, inputs, outputs) -> what is left of it
# (operands, results, the results' cotangents) -> a rule's (inputs, out, dout)
Forms = Callable[[Sequence[Tensor], Sequence[Tensor], Sequence[Tensor]], tuple[Any, Any, Any]]
Item = TypeVar("Item")


def chosen(items: Sequence[Item], flags: Sequence[bool]) -> list[Item]:
    assert len(items) == len(flags)
    return list(compress(items, flags))


def spread(items: Sequence[Item], flags: Sequence[bool]) -> list[Item | None]:
    """The inverse of `chosen`, with None in the gaps."""
    remaining = iter(items)
    return [next(remaining) if on else None for on in flags]


def applied(graph: Graph) -> Flat:
    return lambda *args: replay(graph, args)


class Callee(Protocol):
    """A function from tensors to tensors, whose body is built only when it is needed."""

    @property
    def effect(self) -> Effect: ...

    def expand(self, *inputs: Tensor) -> list[Tensor]:
        """Apply the body, one level deep."""

    def reverse(
        self, sweep: "Sweep", equation: Equation, douts: Cotangents, wanted: Mask
    ) -> Cotangents: ...

    def sizes(self) -> Iterator[Dim]: ...

    def map_sizes(self, function: Callable[[Dim], Size]) -> "Callee": ...


class Walker(Protocol[Value]):
    """A pass that copies a graph. Its values cross the border of a region packed, as tensors."""

    def run(self, graph: Graph, args: Sequence[Value]) -> list[Value]:
        """Copy a graph into the one that is being built."""

    def region(self, graph: Graph, own: Sequence[Tensor], rest: Sequence[Value]) -> list[Tensor]:
        """Copy a region. Its first inputs and its outputs are packed."""

    def packed(self, values: Sequence[Value]) -> list[Tensor]: ...

    def unpacked(self, tensors: Sequence[Tensor], likes: Sequence[Typed]) -> list[Value]:
        """Values of the dtypes that `likes` have."""

    def call(self, callee: Callee, inputs: Sequence[Value]) -> list[Value]: ...


class Batched(NamedTuple):
    """A value under vmap. A mapped one has its batch axis first."""

    tensor: Tensor
    is_mapped: bool

    @property
    def shape(self) -> Shape:
        """The shape of one example."""
        return self.tensor.shape[1:] if self.is_mapped else self.tensor.shape

    @property
    def dtype(self) -> DType:
        return self.tensor.dtype

    def stacked(self, size: Size) -> Tensor:
        return self.tensor if self.is_mapped else broadcast_to(self.tensor, (size, *self.shape))


def all_mapped(tensors: Sequence[Tensor]) -> list[Batched]:
    return [Batched(x, True) for x in tensors]


class Batcher(Protocol):
    @property
    def size(self) -> Size: ...

    def run(self, graph: Graph, args: Sequence[Batched]) -> list[Batched]: ...

    def stacked(self, graph: Graph, args: Sequence[Batched]) -> list[Tensor]:
        """`run`, with a batch axis on every result."""

    def mapped(self, callee: Callee, flags: Sequence[bool]) -> Callee: ...


class Sweep(Protocol):
    def vjp(
        self, function: Flat, inputs: Sequence[Tensor], douts: Cotangents, wanted: Sequence[bool]
    ) -> list[Tensor]:
        """The wanted inputs' cotangents through a function, which is applied again."""

    def by_rule(
        self,
        name: str,
        owner: Any,
        forms: Forms,
        equation: Equation,
        douts: Cotangents,
        wanted: Mask,
    ) -> tuple[Cotangents, set[int]] | None:
        """The cotangents by the named rule, if there is one, and the douts that it ignores."""


class ControlEmitter(Emitter, Protocol):
    def lower(self, graph: Graph, args: Sequence[Wire]) -> list[Wire]: ...

    def branch(self, test: Wire, branches: Sequence[Graph], args: Sequence[Wire]) -> list[Wire]:
        """An If node."""

    def loop(
        self,
        count: Wire | None,
        go: Wire,
        carry: Sequence[Wire],
        rows: Sequence[Shape],
        step: Callable[[Wire, Wire, list[Wire]], list[Wire]],
    ) -> tuple[list[Wire], list[Wire]]:
        """A Loop node, where `step(trip, go, carry)` gives `(go, *carry, *ys)`."""


class Writer(Protocol):
    """Builds a graph of the generic IR, for a saved file."""

    def call(self, callee: Any, *args: Any) -> Any: ...

    def function(self, graph: Graph, bound: Sequence[Tensor]) -> Any:
        """A closure over the graph's last inputs."""


def _traced_already(*_: object, **__: object) -> NoReturn:
    raise AssertionError("a higher-order primitive is applied through its function")


class HigherOrder(Primitive, ABC):
    """A primitive whose parameters hold functions, or that transforms must treat as a whole."""

    def __init__(self, name: str) -> None:
        super().__init__(
            name,
            kernel=lambda *arrays, **params: self.execute(arrays, params),
            infer=_traced_already,
            lower=lambda emit, *wires, **params: self.emit(emit, wires, params),
            multiple=True,
        )

    def regions(self, params: Params) -> Sequence[Graph]:
        return ()

    def effect_of(self, params: Params) -> Effect:
        return union(region.effect for region in self.regions(params))

    def apply(self, inputs: Sequence[Tensor], params: Params) -> list[Tensor]:
        return self.walk(_Replay(), inputs, params)

    @abstractmethod
    def execute(self, arrays: Sequence[NDArray], params: Params) -> list[NDArray]: ...

    @abstractmethod
    def walk(self, walker: Walker[Value], inputs: Sequence[Value], params: Params) -> list[Value]:
        """Apply it to a walker's values, with its regions copied by the walker."""

    def live(self, used: Used, equation: Equation, read: Mask) -> tuple[Mask, Mask]:
        """The operands and the results that must stay, given the results that are read."""
        return [True] * len(equation.inputs), [True] * len(read)

    def narrowed(self, pruned: Pruned, params: Params, operands: Mask, results: Mask) -> Params:
        """The parameters for what `live` keeps."""
        return params

    @abstractmethod
    def map(self, batcher: Batcher, inputs: list[Batched], params: Params) -> list[Batched]:
        """Apply it to a batch. At least one operand is mapped."""

    @abstractmethod
    def reverse(
        self, sweep: Sweep, equation: Equation, douts: Cotangents, wanted: Mask
    ) -> Cotangents: ...

    @abstractmethod
    def emit(self, emit: ControlEmitter, wires: Sequence[Wire], params: Params) -> list[Wire]:
        """Lower it to ONNX."""

    def save(self, writer: Writer, inputs: Sequence[Tensor], params: Params) -> Any:
        """The node of its results in a MindIR file."""
        return writer.call(f"core.{self.name}", *inputs)


class _Replay:
    """The walker that changes nothing."""

    def run(self, graph: Graph, args: Sequence[Tensor]) -> list[Tensor]:
        return replay(graph, args)

    def region(self, graph: Graph, own: Sequence[Tensor], rest: Sequence[Tensor]) -> list[Tensor]:
        return replay(graph, [*own, *rest])

    def packed(self, values: Sequence[Tensor]) -> list[Tensor]:
        return list(values)

    def unpacked(self, tensors: Sequence[Tensor], likes: Sequence[Typed]) -> list[Tensor]:
        return list(tensors)

    def call(self, callee: Callee, inputs: Sequence[Tensor]) -> list[Tensor]:
        return callee.expand(*inputs)
