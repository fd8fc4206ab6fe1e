"""The optimizer of typed graphs."""

from collections.abc import Sequence

from irc.core.graph import Graph
from irc.transforms.optimize.algebra import IDENTITIES
from irc.transforms.optimize.channel_scales import fold_channel_scales
from irc.transforms.optimize.prune import prune
from irc.transforms.optimize.regrouping import REGROUPINGS
from irc.transforms.optimize.rewriter import Rewrite, Rewriter


def optimize(graph: Graph) -> Graph:
    """An equivalent graph of primitives alone, with the same inputs, that computes nothing twice
    and nothing that its outputs do not need."""
    return prune(Rewriter(IDENTITIES).transform(graph))


def tune(graph: Graph, rewrites: Sequence[Rewrite] = ()) -> Graph:
    """The graph optimized for running alone: its derivatives are no longer the original's."""
    # Only a graph without dead equations shows which results have one reader.
    graph = fold_channel_scales(optimize(graph))
    return prune(Rewriter([*IDENTITIES, *REGROUPINGS, *rewrites]).transform(graph))
