"""Copying a step's graph with changes, also inside control flow."""

from collections.abc import Sequence
from typing import Any

from irc.core import Tensor
from irc.core.control import CALL
from irc.core.control.protocol import Callee, HigherOrder, Params
from irc.core.graph import Graph, interpret, placeholder
from irc.core.primitive import ALIAS, Primitive, alias
from irc.core.scope import Scope
from irc.core.tensor import Equation, Typed
from irc.ops.application import Application


class Copier:
    """A walker that changes nothing. A subclass may have values of its own beside tensors."""

    def run(self, graph: Graph, args: Sequence[Any]) -> list[Any]:
        return interpret(graph, args, self._step, self.constant)

    def _step(self, equation: Equation, inputs: list[Any], params: Params) -> list[Any]:
        if isinstance(equation.primitive, HigherOrder):
            return equation.primitive.walk(self, inputs, params)
        return self.copy(equation.primitive, inputs, params)

    def constant(self, x: Tensor) -> Tensor:
        return x

    def copy(self, primitive: Primitive, inputs: list[Any], params: Params) -> list[Any]:
        """An alias stays, since it may be a target."""
        return [alias(inputs[0])] if primitive is ALIAS else primitive.apply(inputs, params)

    def call(self, callee: Callee, inputs: Sequence[Any]) -> list[Any]:
        return CALL.apply(self.packed(inputs), {"callee": callee})

    def through(self, callee: Application, inputs: Sequence[Any], plain: list[Tensor]) -> list[Any]:
        """Copy a named operator's body. `plain` has the inputs as tensors."""
        own = [placeholder(x) for x in plain]
        args = [new if x.value is None else x for new, x in zip(own, plain, strict=True)]
        with Scope() as scope:
            body, captures = scope.close(own, callee.expand(*args))
        return self.run(body, [*inputs, *captures])

    def region(self, graph: Graph, own: Sequence[Tensor], rest: Sequence[Any]) -> list[Tensor]:
        return self.packed(self.run(graph, [*own, *rest]))

    def packed(self, values: Sequence[Any]) -> list[Tensor]:
        return list(values)

    def unpacked(self, tensors: Sequence[Tensor], likes: Sequence[Typed]) -> list[Any]:
        return list(tensors)


class _Inliner(Copier):
    def call(self, callee: Callee, inputs: Sequence[Tensor]) -> list[Tensor]:
        if isinstance(callee, Application):
            return self.through(callee, inputs, list(inputs))
        return super().call(callee, inputs)


def inlined(graph: Graph) -> list[Tensor]:
    """The graph's outputs, with its named operators written out."""
    return _Inliner().run(graph, graph.inputs)
