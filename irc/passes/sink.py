"""Move a value that only some branches read into those branches.

A lazy language computes a value when it is first needed, so its rules may hold, before an `if`, an
expression that is valid only on the side that reads it.
"""

from collections import defaultdict

from irc.ir.nodes import Apply, Graph, Module, Node
from irc.ir.order import Order
from irc.ir.scopes import builtin_of, graph_of
from irc.passes.sweep import substitute

_MOST_ROUNDS = 16  # a round passes one value that is itself chosen by a branch


def sink_into_branches(module: Module) -> None:
    for _ in range(_MOST_ROUNDS):
        if not _Sinker(module).moved_a_branch():
            return


class _Sinker:
    def __init__(self, module: Module) -> None:
        self.order = Order(module.entry)
        self.parents = self.order.parents()
        self.owner = dict(self.order.owner)
        self.readers: dict[Node, list[Apply | Graph]] = defaultdict(list)  # a graph returns it
        self.siblings: dict[Graph, Graph] = {}  # the other arm of the same branch
        for graph in self.order.graphs:
            graph.nodes = self.order.nodes[graph]
            self.readers[graph.output].append(graph)
            for node in graph.nodes:
                self._note(node)
                arms = [arm for arm in map(graph_of, node.args[1:]) if arm]
                if builtin_of(node) == "Switch" and len(arms) == 2:
                    self.siblings[arms[0]] = arms[1]

    def _note(self, node: Apply) -> None:
        for operand in node.operands:
            self.readers[operand].append(node)

    def _place(self, reader: Apply | Graph) -> Graph:
        return reader if isinstance(reader, Graph) else self.owner[reader]

    def moved_a_branch(self) -> bool:
        """Sink each node, readers first. Moving a graph changes what its captures can pass."""
        again = False
        for node in reversed(self.order.finished):
            if isinstance(node, Apply):
                homes = self._homes(node)
                mentions_graph = any(map(graph_of, node.operands))
                if len(homes) == 1 or (homes and not mentions_graph):
                    self._move(node, homes)
                    again = again or mentions_graph
        return again

    def _homes(self, node: Apply) -> list[Graph]:
        """The outermost branches that read the node. None, if it is needed where it is."""
        own = self.owner[node]
        paths = [self._path(self._place(reader), own) for reader in self.readers[node]]
        if not all(paths):
            return []
        homes = {path[-1] for path in paths}
        while True:
            homes = {home for home in homes if homes.isdisjoint(self._path(home, own)[:-1])}
            both = [home for home in homes if self.siblings.get(home) in homes]
            if not both:
                break
            homes = (homes - {both[0], self.siblings[both[0]]}) | {self.parents[both[0]] or own}
            if own in homes:
                return []
        return [graph for graph in self.order.graphs if graph in homes]

    def _path(self, graph: Graph | None, outer: Graph) -> list[Graph]:
        """The graphs from inside `outer` down to `graph`, up to one that may run many times."""
        path: list[Graph] = []
        while graph is not outer:
            if graph is None:
                return []
            path = [] if graph.params else [graph, *path]
            graph = self.parents[graph]
        return path

    def _move(self, node: Apply, homes: list[Graph]) -> None:
        own = self.owner[node]
        own.nodes.remove(node)
        paths = {reader: self._path(self._place(reader), own) for reader in self.readers[node]}
        for home in homes:
            copy = node if home is homes[0] else Apply(node.callee, node.args, node.name)
            home.nodes.insert(0, copy)
            self.owner[copy] = home
            if copy is not node:
                self._note(copy)
                for reader in (reader for reader, path in paths.items() if home in path):
                    if isinstance(reader, Graph):
                        reader.output = copy
                    else:
                        substitute(reader, {node: copy})
