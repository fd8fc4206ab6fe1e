"""What the rewrites of a step's graph share."""

from collections.abc import Callable, Sequence
from typing import Any

from irc.core import Tensor
from irc.core.control import CALL
from irc.core.graph import Graph, interpret, placeholder
from irc.core.primitive import ALIAS, alias
from irc.core.scope import Scope
from irc.core.tensor import Equation

Params = dict[str, Any]
Apply = Callable[[Equation, list[Any], Params], Sequence[Any]]


def reapplied(equation: Equation, inputs: Sequence[Tensor], params: Params) -> list[Tensor]:
    """The equation on other operands. An alias stays, since it may be a target."""
    if equation.primitive is ALIAS:
        return [alias(inputs[0])]
    return list(equation.primitive.apply(inputs, params))


def body_of(params: Params, likes: Sequence[Tensor]) -> tuple[Graph, list[Tensor]]:
    """A named operator's body for operands of these types, and what else it takes after them."""
    inputs = [placeholder(x) for x in likes]
    args = [new if x.value is None else x for new, x in zip(inputs, likes, strict=True)]
    with Scope() as scope:
        return scope.close(inputs, params["callee"].expand(*args))


def inlined(graph: Graph, args: Sequence[Tensor] | None = None) -> list[Tensor]:
    """The graph's outputs, computed by primitives alone."""

    def apply(equation: Equation, inputs: list[Tensor], params: Params) -> list[Tensor]:
        if equation.primitive is not CALL:
            return reapplied(equation, inputs, params)
        body, captures = body_of(params, inputs)
        return inlined(body, [*inputs, *captures])

    return interpret(graph, graph.inputs if args is None else args, apply, lambda x: x)
