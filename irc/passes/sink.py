"""Move a value that only one branch reads into that branch.

MindSpore computes a value when it is first needed, so its rule files may hold, before an `if`, an
expression that is valid only on the side that reads it.
"""

from collections import defaultdict

from irc.ir.nodes import Apply, Graph, Module, Node
from irc.ir.scopes import Scopes, uses


def sink_into_branches(module: Module) -> None:
    scopes = Scopes(module.entry)
    readers: dict[Node, set[Graph]] = defaultdict(set)
    for graph in scopes.graphs:
        for node in uses(graph):
            readers[node].add(graph)
    for graph in scopes.graphs:
        kept: list[Apply] = []
        for node in reversed(graph.nodes):
            home = next(iter(readers[node])) if len(readers[node]) == 1 else graph
            if home is graph or home.params:
                kept.append(node)
            else:
                home.nodes.insert(0, node)
        graph.nodes = kept[::-1]
