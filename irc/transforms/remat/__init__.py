"""Rematerialization: computing activations again in the backward pass, in place of keeping them."""

from irc import core
from irc.core import Tensor
from irc.core.graph import Graph
from irc.transforms.optimize.estimates import byte_size
from irc.transforms.optimize.prune import prune
from irc.transforms.remat.copies import Copier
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
    second: dict[Tensor, Tensor] = {}  # what has been computed again
    hidden: dict[Tensor, Tensor] = {}  # kept values, behind a barrier
    cotangent: list[Tensor] = []  # a recent one, which a barrier waits for
    with Copier(graph) as copier:
        for k, again in steps:
            equation, is_backward = graph.equations[k], not planner.is_forward[k]
            operands = copier.operands(equation)
            if again or is_backward:
                operands = list(map(second.get, equation.inputs, operands))
            if again and operands and second.keys().isdisjoint(equation.inputs):
                # On the same operands, a runtime would merge the equation with its first run.
                kept = max(operands, key=lambda x: (x.value is None, byte_size(x)))
                if kept not in hidden:
                    hidden[kept] = core.barrier(kept, *cotangent)[0]
                operands = [hidden[kept] if x is kept else x for x in operands]
            made = copier.apply(equation, operands)
            (second if again else copier.values).update(made)
            if is_backward and not planner.is_view[k]:
                cotangent = [new for old, new in made.items() if old in read][:1] or cotangent
        return copier.graph()
