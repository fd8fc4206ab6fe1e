"""The canonical order of a module's live graphs and nodes.

One depth-first walk from the entry's output enters each graph where it is first mentioned. Neither
names, dead nodes nor the order of `Graph.nodes` affect it, so equal graphs get equal orders.
"""

from collections.abc import Iterator

from irc.ir.nodes import Apply, Const, Graph, Node, Param, Weight


class Order:
    """An analysis of a verified entry graph."""

    def __init__(self, entry: Graph) -> None:
        self.graphs: list[Graph] = []  # as they are met, the entry first
        self.nodes: dict[Graph, list[Apply]] = {}  # each after the nodes that it needs
        self.owner: dict[Node, Graph] = {}
        self.finished: list[Apply | Graph] = []  # all of the above, as the walk leaves them
        seen: set[Apply | Graph] = {entry}
        stack: list[tuple[Apply | Graph, Iterator[Node]]] = [(entry, self._enter(entry))]
        while stack:
            current, remaining = stack[-1]
            for node in remaining:
                item = node.value if type(node) is Const else node
                if type(item) is Apply and item not in seen:
                    stack.append((item, iter(item.operands)))
                elif type(item) is Graph and item not in seen:
                    stack.append((item, self._enter(item)))
                else:
                    continue
                seen.add(item)
                break
            else:
                stack.pop()
                self.finished.append(current)
                if type(current) is Apply:
                    self.nodes[self.owner[current]].append(current)

    def _enter(self, graph: Graph) -> Iterator[Node]:
        self.graphs.append(graph)
        self.nodes[graph] = []
        self.owner.update(dict.fromkeys([*graph.params, *graph.nodes], graph))
        return iter([graph.output])

    def uses(self, graph: Graph) -> Iterator[Node]:
        for node in self.nodes[graph]:
            yield node.callee
            yield from node.args
        yield graph.output

    def users(self) -> dict[Graph, list[Graph]]:
        """For each graph, the graphs that mention it."""
        users: dict[Graph, dict[Graph, None]] = {graph: {} for graph in self.graphs}
        for graph in self.graphs:
            for node in self.uses(graph):
                if type(node) is Const and type(node.value) is Graph:
                    users[node.value][graph] = None
        return {graph: list(found) for graph, found in users.items()}

    def captures(self, weights: bool = False) -> dict[Graph, list[Node]]:
        """For each graph, what it needs from outside. `weights` counts those as the entry's."""
        kinds = (Apply, Param, Weight) if weights else (Apply, Param)
        users = self.users()
        captured: dict[Graph, dict[Node, None]] = {graph: {} for graph in self.graphs}
        for graph in self.graphs:
            for node in self.uses(graph):
                owner = self.owner.get(node, self.graphs[0])
                pending = [graph] if type(node) in kinds else []
                while pending:
                    user = pending.pop()
                    if user is not owner and node not in captured[user]:
                        captured[user][node] = None
                        pending.extend(users[user])
        return {graph: list(found) for graph, found in captured.items()}

    def parents(self) -> dict[Graph, Graph | None]:
        """Where each graph nests: in its only user, else in the innermost that it captures from."""
        position = {graph: number for number, graph in enumerate(self.graphs)}
        users = {g: [u for u in found if u is not g] for g, found in self.users().items()}
        captured = self.captures() if any(len(found) > 1 for found in users.values()) else {}
        parents: dict[Graph, Graph | None] = {self.graphs[0]: None}
        for graph in self.graphs[1:]:
            if len(users[graph]) == 1:
                parents[graph] = users[graph][0]
            else:
                owners = (self.owner[node] for node in captured[graph])
                parents[graph] = max(owners, key=position.__getitem__, default=None)
        return parents
