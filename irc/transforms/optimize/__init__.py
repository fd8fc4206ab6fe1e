"""The optimizer of typed graphs. Its results are for running, not for differentiating."""

from irc.core.graph import Graph
from irc.transforms.optimize.prune import prune
from irc.transforms.optimize.simplify import Simplifier


def optimize(graph: Graph) -> Graph:
    """An equivalent graph of primitives alone, with the same inputs, that computes nothing twice
    and nothing that its outputs do not need."""
    return prune(Simplifier().transform(graph))
