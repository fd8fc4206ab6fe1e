"""The optimizer of typed graphs."""

from collections.abc import Sequence

from irc.core.graph import Graph
from irc.core.primitives.fused import SOFTMAX
from irc.transforms.optimize.algebra import IDENTITIES
from irc.transforms.optimize.channel_scales import fold_channel_scales
from irc.transforms.optimize.factors import FACTORS
from irc.transforms.optimize.loops import hoist_from_loops
from irc.transforms.optimize.masks import MASKS
from irc.transforms.optimize.prune import prune
from irc.transforms.optimize.regrouping import REGROUPINGS
from irc.transforms.optimize.rewriter import Rewrite, Rewriter

_FOR_SPEED = [*REGROUPINGS, *FACTORS, *MASKS]


def optimize(graph: Graph) -> Graph:
    """An equivalent graph of primitives alone, with the same inputs, that computes nothing twice
    and nothing that its outputs do not need."""
    return prune(Rewriter(IDENTITIES, counts_readers=False).transform(graph))


def tune(graph: Graph) -> Graph:
    """The graph optimized for running alone: its derivatives are no longer the original's."""
    # Only a graph without dead equations shows which results have one reader.
    simple = optimize(graph)
    graph = hoist_from_loops(fold_channel_scales(simple))
    # Attention's rewrites look up earlier results, which only a real sweep can give them.
    is_final = graph is simple and SOFTMAX not in graph.primitives
    return graph if is_final and not Rewriter(_FOR_SPEED).may_change(graph) else regroup(graph)


def regroup(graph: Graph, rewrites: Sequence[Rewrite] = ()) -> Graph:
    """One sweep over a graph without dead equations, with these rewrites after the general ones."""
    return prune(Rewriter([*IDENTITIES, *_FOR_SPEED, *rewrites]).transform(graph))
