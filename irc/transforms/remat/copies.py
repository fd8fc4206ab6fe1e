"""Copying a graph's equations in an order of the caller's choice."""

from collections.abc import Sequence

from irc.core import Tensor
from irc.core.graph import Graph, Sizes, learn_sizes, params_with, placeholder, renewed
from irc.core.scope import Scope
from irc.core.tensor import Equation


class Copier(Scope):
    """`values` has the copy of each of the graph's tensors so far."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(detached=True)
        self._graph = graph
        self._inputs = list(map(placeholder, renewed(graph.inputs)))
        self.values = dict(zip(graph.inputs, self._inputs, strict=True))
        self._sizes: Sizes = {}
        for old, new in self.values.items():
            learn_sizes(self._sizes, old.shape, new.shape)

    def operands(self, equation: Equation) -> list[Tensor]:
        return [self.values.get(x, x) for x in equation.inputs]

    def apply(self, equation: Equation, operands: Sequence[Tensor]) -> dict[Tensor, Tensor]:
        """The equation's results on other operands, by its own results."""
        results = equation.primitive.apply(operands, params_with(equation, self._sizes))
        made = dict(zip(equation.outputs, results, strict=True))
        for old, new in made.items():
            learn_sizes(self._sizes, old.shape, new.shape)
        return made

    def copy(self, equation: Equation) -> None:
        self.values |= self.apply(equation, self.operands(equation))

    def graph(self) -> Graph:
        return self.close(self._inputs, [self.values.get(y, y) for y in self._graph.outputs])[0]
