"""Removing what no output and no effect needs: equations, and the results, tapes, carries and
captures of control flow. An equation that is narrowed is copied, and so is all that reads it."""

from itertools import compress

from irc import dims
from irc.core.control.protocol import HigherOrder, Mask, chosen
from irc.core.graph import Graph, Sizes, params_with
from irc.core.tensor import Equation, Tensor, Type, dims_in, substituted


def prune(graph: Graph) -> Graph:
    """Takes a graph that a scope has closed, where only control flow can hide what is unneeded."""
    if not any(isinstance(primitive, HigherOrder) for primitive in graph.primitives):
        return graph
    return _Pruner().pruned(graph, [True] * len(graph.inputs), [True] * len(graph.outputs))


class _Pruner:
    def __init__(self) -> None:
        self._answers: dict[tuple[Graph, tuple[bool, ...]], set[Tensor]] = {}  # for nested loops
        self._copies: dict[Tensor, Tensor] = {}
        self._sizes: Sizes = {}  # the symbols of copied results

    def live(self, graph: Graph, wanted: Mask) -> set[Tensor]:
        """The tensors of a graph that some of its outputs, or its effects, need."""
        key = graph, tuple(wanted)
        if key not in self._answers:
            live = set(chosen(graph.outputs, wanted))
            for equation, results in zip(graph.equations[::-1], graph.results[::-1], strict=True):
                if live.isdisjoint(results) and not equation.effect.is_kept:
                    continue
                live.update(equation.sources)
                if isinstance(equation.primitive, HigherOrder):
                    read = [y in live for y in results]
                    operands, _ = equation.primitive.live(self.used, equation, read)
                    live.update(compress(equation.inputs, operands))
                else:
                    live.update(equation.inputs)
            self._answers[key] = live
        return self._answers[key]

    def used(self, graph: Graph, wanted: Mask) -> Mask:
        live = self.live(graph, wanted)
        return [x in live for x in graph.inputs]

    def pruned(self, graph: Graph, inputs: Mask, outputs: Mask) -> Graph:
        live, copies = self.live(graph, outputs), self._copies
        kept = [self._input(x) for x in chosen(graph.inputs, inputs)]
        equations = []
        for equation, results in zip(graph.equations, graph.results, strict=True):
            if live.isdisjoint(results) and not equation.effect.is_kept:
                continue
            if isinstance(equation.primitive, HigherOrder) or self._reads_a_copy(equation):
                equation = self._copy(equation, live)
            equations.append(equation)
        return Graph(kept, equations, [copies.get(y, y) for y in chosen(graph.outputs, outputs)])

    def _reads_a_copy(self, equation: Equation) -> bool:
        read = (*equation.inputs, *equation.sources) if self._copies else ()
        return any(x in self._copies for x in read)

    def _input(self, x: Tensor) -> Tensor:
        """A region's input, in terms of the sizes that are in reach."""
        symbols = (symbol for size in dims_in(x.shape) for symbol in size.symbols())
        if x not in self._copies and any(symbol in self._sizes for symbol in symbols):
            self._copies[x] = Tensor(x.dtype, substituted(x.shape, self._sizes), weak=x.weak)
        return self._copies.get(x, x)

    def _copy(self, equation: Equation, live: set[Tensor]) -> Equation:
        primitive, params = equation.primitive, params_with(equation, self._sizes)
        inputs, results = list(equation.inputs), list(equation.outputs)
        if isinstance(primitive, HigherOrder):
            operands, kept = primitive.live(self.used, equation, [y in live for y in results])
            params = primitive.narrowed(self.pruned, params, operands, kept)
            inputs, results = chosen(inputs, operands), chosen(results, kept)
        self._sizes.update((symbol, dims.fresh(symbol.name)) for symbol in equation.defined)
        copy = Equation(primitive, tuple(self._copies.get(x, x) for x in inputs), params)
        types = [Type(y.dtype, substituted(y.shape, self._sizes)) for y in results]
        made = copy.make_results(types, [y.weak for y in results])
        self._copies.update(zip(results, made, strict=True))
        return copy
