"""The optimizer of typed graphs."""

from irc.core.graph import Graph
from irc.transforms.optimize.algebra import IDENTITIES
from irc.transforms.optimize.prune import prune
from irc.transforms.optimize.rewriter import Rewriter


def optimize(graph: Graph) -> Graph:
    """An equivalent graph of primitives alone, with the same inputs, that computes nothing twice
    and nothing that its outputs do not need."""
    return prune(Rewriter(IDENTITIES).transform(graph))
