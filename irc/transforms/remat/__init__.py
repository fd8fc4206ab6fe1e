"""Rematerialization: computing activations again in the backward pass, in place of keeping them."""

from irc import core
from irc.core import Tensor
from irc.core.graph import Graph, Sizes, learn_sizes, params_with, placeholder, renewed
from irc.core.scope import Scope
from irc.transforms.optimize.estimates import byte_size
from irc.transforms.optimize.prune import prune
from irc.transforms.remat.plans import Planner, Step


def rematerialize(graph: Graph) -> Graph:
    """The same results with a lower peak of memory. The graph must be tuned already.

    The forward pass is all that the first output depends on. What draws random numbers or talks to
    other processes never runs twice.
    """
    planner = Planner(graph)
    steps = planner.best()
    return graph if len(steps) == len(graph.equations) else prune(_rebuilt(graph, planner, steps))


def _rebuilt(graph: Graph, planner: Planner, steps: list[Step]) -> Graph:
    read = {x for equation in graph.equations for x in equation.inputs}
    with Scope(detached=True) as scope:
        inputs = list(map(placeholder, renewed(graph.inputs)))
        first = dict(zip(graph.inputs, inputs, strict=True))
        second: dict[Tensor, Tensor] = {}  # what has been computed again
        hidden: dict[Tensor, Tensor] = {}  # kept values, behind a barrier
        cotangent: list[Tensor] = []  # a recent one, which a barrier waits for
        sizes: Sizes = {}
        for old, new in first.items():
            learn_sizes(sizes, old.shape, new.shape)
        for k, again in steps:
            equation, results = graph.equations[k], graph.results[k]
            operands = [first.get(x, x) for x in equation.inputs]
            if again or not planner.is_forward[k]:
                operands = list(map(second.get, equation.inputs, operands))
            if again and operands and second.keys().isdisjoint(equation.inputs):
                # On the same operands, a runtime would merge the equation with its first run.
                kept = max(operands, key=lambda x: (x.value is None, byte_size(x)))
                if kept not in hidden:
                    hidden[kept] = core.barrier(kept, *cotangent)[0]
                operands = [hidden[kept] if x is kept else x for x in operands]
            made = equation.primitive.apply(operands, params_with(equation, sizes))
            (second if again else first).update(zip(results, made, strict=True))
            for old, new in zip(results, made, strict=True):
                learn_sizes(sizes, old.shape, new.shape)
                if not planner.is_forward[k] and not planner.is_view[k] and old in read:
                    cotangent = [new]
        return scope.close(inputs, [first.get(y, y) for y in graph.outputs])[0]
