"""vmap on flat lists of tensors: trace one example, then apply each equation to a whole batch.

A batched value has its batch axis first. Values that do not depend on a mapped input stay single.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from irc import core
from irc.core.control.call import call
from irc.core.control.protocol import (
    Batched,
    Callee,
    Cotangents,
    Flat,
    HigherOrder,
    Mask,
    Sweep,
    all_mapped,
    chosen,
    spread,
)
from irc.core.effects import Effect
from irc.core.graph import Graph, interpret
from irc.core.scope import trace
from irc.core.tensor import Equation, Tensor
from irc.dims import Dim, Size
from irc.errors import UnsupportedError


@dataclass(frozen=True, eq=False)
class Mapped:
    """A mapped callee stays one call, so that its own rule still gives its gradient."""

    inner: Callee
    mapped: tuple[bool, ...]

    def __str__(self) -> str:
        return f"vmap({self.inner}, {list(self.mapped)})"

    @property
    def effect(self) -> Effect:
        return self.inner.effect

    def expand(self, *inputs: Tensor) -> list[Tensor]:
        return map_flat(self.inner.expand, inputs, self.mapped)

    def reverse(
        self, sweep: Sweep, equation: Equation, douts: Cotangents, wanted: Mask
    ) -> Cotangents:
        """The inner callee's own gradient, mapped."""
        inputs, present = equation.inputs, [dout is not None for dout in douts]

        def one_example(*values: Tensor) -> list[Tensor]:
            given = spread(values[len(inputs) :], present)
            return sweep.vjp(lambda *xs: call(self.inner, xs), values[: len(inputs)], given, wanted)

        seeds = [dout for dout in douts if dout is not None]
        results = map_flat(one_example, [*inputs, *seeds], [*self.mapped, *[True] * len(seeds)])
        pairs = zip(results, chosen(self.mapped, wanted), strict=True)
        return spread([dx if on else core.reduce_sum(dx, 0) for dx, on in pairs], wanted)

    def sizes(self) -> Iterator[Dim]:
        return self.inner.sizes()

    def map_sizes(self, function: Callable[[Dim], Size]) -> "Mapped":
        return Mapped(self.inner.map_sizes(function), self.mapped)


def map_batched(function: Flat, args: Sequence[Batched]) -> list[Batched]:
    """Apply a function of one example to values of which at least one is mapped."""

    def one_example(*rows: Tensor) -> Sequence[Tensor]:
        remaining = iter(rows)
        return function(*(next(remaining) if x.is_mapped else x.tensor for x in args))

    mapped = [x for x in args if x.is_mapped]
    graph, captures = trace(one_example, mapped)
    return _Batcher(_size(args)).run(graph, [*mapped, *map(_single, captures)])


def map_flat(function: Flat, inputs: Sequence[Tensor], mapped: Sequence[bool]) -> list[Tensor]:
    args = list(map(Batched, inputs, mapped))
    return [y.stacked(_size(args)) for y in map_batched(function, args)]


def _size(args: Sequence[Batched]) -> Size:
    return next(x.tensor.shape[0] for x in args if x.is_mapped)


def _single(x: Tensor) -> Batched:
    return Batched(x, False)


@dataclass(frozen=True)
class _Batcher:
    size: Size

    def run(self, graph: Graph, args: Sequence[Batched]) -> list[Batched]:
        return interpret(graph, args, self._step, _single)

    def stacked(self, graph: Graph, args: Sequence[Batched]) -> list[Tensor]:
        return [y.stacked(self.size) for y in self.run(graph, args)]

    def mapped(self, callee: Callee, flags: Sequence[bool]) -> Callee:
        return Mapped(callee, tuple(flags))

    def _step(self, equation: Equation, inputs: list[Batched], params: Any) -> list[Batched]:
        primitive = equation.primitive
        if not any(x.is_mapped for x in inputs):
            return list(map(_single, primitive.apply([x.tensor for x in inputs], params)))
        if isinstance(primitive, HigherOrder):
            return primitive.map(self, inputs, params)
        return all_mapped(self._first_order(equation, inputs, params))

    def _first_order(self, equation: Equation, inputs: list[Batched], params: Any) -> list[Tensor]:
        primitive = equation.primitive
        if equation.defined:
            raise UnsupportedError(
                "vmap cannot stack results whose size depends on each example's data "
                f"({primitive.name.removeprefix('Core')})"
            )
        result = NotImplemented
        if primitive.batch_some:
            mapped = tuple(x.is_mapped for x in inputs)
            result = primitive.batch_some(mapped, *(x.tensor for x in inputs), **params)
        if result is NotImplemented and primitive.batch:
            result = primitive.batch(*(x.stacked(self.size) for x in inputs), **params)
        if result is not NotImplemented:
            return list(result) if primitive.multiple else [result]

        def one(_: list[Tensor], rows: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
            remaining = iter(rows)
            return [], primitive.apply([next(remaining) if m else x for x, m in inputs], params)

        return core.scan(one, [], [x for x, is_mapped in inputs if is_mapped], length=self.size)[1]
