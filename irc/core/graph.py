"""A closed graph of equations, and applying it to new values."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from irc import dims
from irc.core.effects import Effect, union
from irc.core.tensor import Equation, NDArray, Tensor, Type, Typed, map_sizes, substituted
from irc.dims import Dim, Shape, Size, Symbol
from irc.support import progress

if TYPE_CHECKING:
    from irc.core.primitive import Primitive

Sizes = dict[Symbol, Size]


Value = TypeVar("Value", bound=Typed)


class Graph:
    """A closed function, which never changes. Concrete tensors may be operands and outputs.

    Every symbol that a parameter mentions is a whole dimension of an input or an earlier result.
    """

    def __init__(
        self, inputs: list[Tensor], equations: list[Equation], outputs: list[Tensor]
    ) -> None:
        self.inputs, self.equations, self.outputs = inputs, equations, outputs
        # An equation holds its results weakly, and tables are keyed by them.
        self._held = [y for equation in equations for y in equation.outputs]

    def walk(self) -> Iterator[Equation]:
        return iter(self.equations)

    @cached_property
    def results(self) -> list[tuple[Tensor, ...]]:
        """Each equation's outputs."""
        return [equation.outputs for equation in self.equations]

    @cached_property
    def primitives(self) -> set["Primitive"]:
        return {equation.primitive for equation in self.equations}

    @cached_property
    def effect(self) -> Effect:
        return union(e.effect for e in self.equations if e.effect is not Effect.PURE)

    @cached_property
    def released(self) -> list[list[Tensor]]:
        """For each equation, the tensors that nothing after it needs."""
        steps = enumerate(zip(self.equations, self.results, strict=True))
        last = {x: k for k, (equation, results) in steps for x in (*equation.inputs, *results)}
        kept = set(self.outputs)
        released: list[list[Tensor]] = [[] for _ in self.equations]
        for tensor, position in last.items():
            if tensor.value is None and tensor not in kept:
                released[position].append(tensor)
        return released

    @cached_property
    def _plan(self) -> "_Plan":
        return _Plan(self)


class SingleUse(Graph):
    """A graph that is taken apart as it is walked, so that its copy can have its memory.

    It takes over another graph's equations. Nothing else may need them or their results.
    """

    def __init__(self, graph: Graph) -> None:
        self.inputs, self.equations, self.outputs = graph.inputs, graph.equations, graph.outputs
        self._held = graph._held
        vars(graph).clear()

    def walk(self) -> Iterator[Equation]:
        pending, held = self.equations[::-1], self._held[::-1]
        del self.equations, self._held
        while pending:
            equation = pending.pop()
            yield equation
            equation.inputs = ()  # or the outputs would keep all that they are computed from
            while held and held[-1].equation is equation:
                held.pop()


def placeholder(like: Typed) -> Tensor:
    return Tensor(like.dtype, tuple(like.shape), weak=getattr(like, "weak", False))


def renewed(types: Sequence[Typed]) -> list[Type]:
    """The types with new symbols of the same names, for tracing a whole program again."""
    new: Sizes = {}
    for like in types:
        for size in like.shape:
            for symbol in size.symbols() if isinstance(size, Dim) else ():
                new.setdefault(symbol, dims.fresh(symbol.name))
    return [Type(like.dtype, substituted(like.shape, new)) for like in types]


def learn_sizes(sizes: Sizes, declared: Shape, actual: Shape) -> None:
    for size, value in zip(declared, actual, strict=True):
        if type(size) is Dim and (symbol := size.symbol) and symbol not in sizes:
            sizes[symbol] = value


def params_with(equation: Equation, sizes: Sizes) -> dict[str, Any]:
    if not equation.sources:
        return equation.params
    return map_sizes(equation.params, lambda size: dims.substitute(size, sizes))


def interpret(
    graph: Graph,
    args: Sequence[Value],
    step: Callable[[Equation, list[Value], dict[str, Any]], Sequence[Value]],
    lift: Callable[[Tensor], Value],
    drops: bool = True,
) -> list[Value]:
    """Walk the graph with values of any kind that has a type; `lift` makes one from a constant.

    If it `drops`, values are let go after their last use.
    """
    values: dict[int, Value] = {}
    sizes: Sizes = {}

    def define(tensors: Sequence[Tensor], results: Sequence[Value]) -> None:
        for tensor, result in zip(tensors, results, strict=True):
            values[tensor.serial] = result
            if Dim in map(type, tensor.shape):
                learn_sizes(sizes, tensor.shape, result.shape)

    define(graph.inputs, args)
    count = len(graph.equations)
    steps = zip(graph.walk(), graph.released if drops else itertools.repeat(()), strict=False)
    for equation, released in progress.tracked(steps, count, "transforming"):
        inputs = [values[x.serial] if x.value is None else lift(x) for x in equation.inputs]
        params = params_with(equation, sizes) if equation.sources else equation.params
        define(equation.outputs, step(equation, inputs, params))
        for tensor in released:
            del values[tensor.serial]
    return [values[x.serial] if x.value is None else lift(x) for x in graph.outputs]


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
    graph: Graph, arrays: Sequence[NDArray], kept: dict[Tensor, NDArray] | None = None
) -> list[NDArray]:
    """Run the graph's kernels. This is `interpret` with the least work for each equation."""
    plan = graph._plan
    values = plan.constants | dict(zip(graph.inputs, arrays, strict=True))
    sizes: Sizes = {}
    if plan.needs_sizes:
        for x in graph.inputs:
            learn_sizes(sizes, x.shape, values[x].shape)
    with np.errstate(all="ignore"):
        steps = zip(graph.equations, graph.results, graph.released, strict=True)
        for equation, outputs, released in steps:
            params = params_with(equation, sizes) if equation.sources else equation.params
            results = equation.primitive.compute([values[x] for x in equation.inputs], params)
            for position, y in enumerate(outputs):
                values[y] = results[position]
                if plan.needs_sizes:
                    learn_sizes(sizes, y.shape, values[y].shape)
            if kept is None:
                for x in released:
                    del values[x]
    if kept is not None:
        kept.update((x, array) for x, array in values.items() if x.value is None)
    return [values[x] for x in graph.outputs]
