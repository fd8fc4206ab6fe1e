"""Closing the equations behind some tensors into a graph, and applying a graph to new values."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from irc import dims
from irc.core.tensor import Equation, NDArray, Tensor, Type, constant, map_sizes, next_serial
from irc.dims import Dim, Shape, Size, Symbol
from irc.support import progress

Sizes = dict[Symbol, Size]


@dataclass(eq=False, repr=False)
class Graph:
    """A closed function. Concrete tensors may stand among operands and outputs.

    Every symbol that a parameter mentions is a whole dimension of an input or an earlier result.
    """

    inputs: list[Tensor]
    equations: list[Equation]
    outputs: list[Tensor]
    _released: list[list[Tensor]] | None = field(default=None, init=False)
    _plan: "_Plan | None" = field(default=None, init=False)

    @property
    def released(self) -> list[list[Tensor]]:
        """For each equation, the tensors that nothing after it needs."""
        if self._released is None:
            last = {t: k for k, e in enumerate(self.equations) for t in (*e.inputs, *e.outputs)}
            kept = set(self.outputs)
            released: list[list[Tensor]] = [[] for _ in self.equations]
            for tensor, position in last.items():
                if tensor.value is None and tensor not in kept:
                    released[position].append(tensor)
            self._released = released
        return self._released


def collect(outputs: Iterable[Tensor], since: int) -> tuple[list[Equation], list[Tensor]]:
    """The equations after the serial `since` that the outputs need, and their roots."""
    equations: set[Equation] = set()
    roots: set[Tensor] = set()
    pending = list(outputs)
    while pending:
        tensor = pending.pop()
        equation = tensor.equation
        if equation is None or equation.serial < since:
            if tensor.value is None:
                roots.add(tensor)
        elif equation not in equations:
            equations.add(equation)
            pending += equation.inputs
            pending += equation.sources
    return sorted(equations, key=_serial), sorted(roots, key=_serial)


def _serial(item: Tensor | Equation) -> int:
    return item.serial


def close(
    inputs: Sequence[Tensor], outputs: Sequence[Tensor], since: int
) -> tuple[Graph, list[Tensor]]:
    """The graph from inputs to outputs, and the older tensors that it takes after those inputs."""
    equations, roots = collect(outputs, since)
    own = set(inputs)
    captures = [root for root in roots if root not in own]
    return Graph([*inputs, *captures], equations, list(outputs)), captures


def placeholder(like: Any) -> Tensor:
    return Tensor(like.dtype, tuple(like.shape), weak=getattr(like, "weak", False))


def trace(
    function: Callable[..., Sequence[Tensor]], types: Sequence[Any]
) -> tuple[Graph, list[Tensor]]:
    since = next_serial()
    inputs = [placeholder(like) for like in types]
    return close(inputs, function(*inputs), since)


def renewed(types: Sequence[Any]) -> list[Type]:
    """The types with new symbols of the same names, for tracing a whole program again."""
    new: Sizes = {}
    for like in types:
        for size in like.shape:
            for symbol in size.symbols() if isinstance(size, Dim) else ():
                new.setdefault(symbol, dims.fresh(symbol.name))
    return [Type(t.dtype, tuple(dims.substitute(size, new) for size in t.shape)) for t in types]


def is_newer(size: Size, since: int) -> bool:
    """Whether the size depends on data computed after the serial `since`."""
    return isinstance(size, Dim) and any(s.source.serial > since for s in size.symbols())


def learn_sizes(sizes: Sizes, declared: Shape, actual: Shape) -> None:
    for size, value in zip(declared, actual, strict=True):
        if type(size) is Dim and (symbol := size.symbol) and symbol not in sizes:
            sizes[symbol] = value


def params_with(equation: Equation, sizes: Sizes) -> dict[str, Any]:
    if not equation.sources:
        return equation.params
    return map_sizes(equation.params, lambda size: dims.substitute(size, sizes))


Step = Callable[[Equation, list[Any], dict[str, Any]], Sequence[Any]]


def interpret(
    graph: Graph,
    args: Sequence[Any],
    step: Step,
    lift: Callable[[Tensor], Any],
    kept: dict[Tensor, Any] | None = None,
) -> list[Any]:
    """Walk the graph with values of any kind that has a shape; `lift` makes one from a constant.

    Values are dropped after their last use, unless `kept` is given to receive them all.
    """
    values: dict[Tensor, Any] = {} if kept is None else kept
    sizes: Sizes = {}

    def define(tensors: Sequence[Tensor], results: Sequence[Any]) -> None:
        for tensor, result in zip(tensors, results, strict=True):
            values[tensor] = result
            if Dim in map(type, tensor.shape):
                learn_sizes(sizes, tensor.shape, result.shape)

    define(graph.inputs, args)
    steps = zip(graph.equations, graph.released, strict=True)
    for equation, released in progress.tracked(steps, len(graph.equations), "transforming"):
        inputs = [values[x] if x.value is None else lift(x) for x in equation.inputs]
        define(equation.outputs, step(equation, inputs, params_with(equation, sizes)))
        if kept is None:
            for tensor in released:
                del values[tensor]
    return [values[x] if x.value is None else lift(x) for x in graph.outputs]


def replay(graph: Graph, args: Sequence[Tensor]) -> list[Tensor]:
    """Apply the graph to tensors, concrete or symbolic."""
    return interpret(graph, args, lambda e, xs, params: e.primitive.apply(xs, params), lambda x: x)


class _Plan:
    """What `execute` can work out once, for a graph that runs many times."""

    def __init__(self, graph: Graph) -> None:
        read = [*graph.outputs, *(x for equation in graph.equations for x in equation.inputs)]
        # Read-only, so that a result which is a view of a constant is known to need a copy.
        self.constants = {x: _read_only(x.value) for x in read if x.value is not None}
        self.needs_sizes = any(equation.sources for equation in graph.equations)


def _read_only(array: NDArray) -> NDArray:
    view = array.view()
    view.flags.writeable = False
    return view


def execute(
    graph: Graph, arrays: Sequence[NDArray], kept: dict[Tensor, Any] | None = None
) -> list[NDArray]:
    """Run the graph's kernels. This is `interpret` with the least work for each equation."""
    plan = graph._plan = graph._plan or _Plan(graph)
    values = plan.constants | dict(zip(graph.inputs, arrays, strict=True))
    sizes: Sizes = {}
    if plan.needs_sizes:
        for x in graph.inputs:
            learn_sizes(sizes, x.shape, values[x].shape)
    with np.errstate(all="ignore"):
        for equation, released in zip(graph.equations, graph.released, strict=True):
            params = params_with(equation, sizes) if equation.sources else equation.params
            results = equation.primitive.compute([values[x] for x in equation.inputs], params)
            for position, y in enumerate(equation.outputs):
                values[y] = results[position]
                if plan.needs_sizes:
                    learn_sizes(sizes, y.shape, values[y].shape)
            if kept is None:
                for x in released:
                    del values[x]
    if kept is not None:
        kept.update((x, array) for x, array in values.items() if x.value is None)
    return [values[x] for x in graph.outputs]


def realize(
    tensors: Sequence[Tensor], since: int, known: dict[Tensor, NDArray] | None = None
) -> list[Tensor]:
    """Compute tensors traced after `since`, unless they depend on an enclosing trace.

    `known` gives the values of older tensors, and receives all that are computed.
    """
    graph, captures = close([], tensors, since)
    if any(known is None or x not in known for x in captures):
        return list(tensors)
    arrays = execute(graph, [known[x] for x in captures] if known else [], known)
    return [constant(array, weak=x.weak) for array, x in zip(arrays, tensors, strict=True)]
