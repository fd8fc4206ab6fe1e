"""Which graphs a module has, what each captures, and the order in which its nodes run.

Nesting is not declared: it follows from the nodes that a graph uses and does not own. A closure
captures when it is made, so a node that mentions a graph runs after that graph's free variables.
"""

from collections.abc import Iterator

from irc import limits
from irc.errors import FormatError, LimitError
from irc.ir.nodes import Apply, Builtin, Const, Graph, Node, Param


def uses(graph: Graph) -> Iterator[Node]:
    for node in graph.nodes:
        yield node.callee
        yield from node.args
    yield graph.output


def graph_of(node: Node) -> Graph | None:
    """The graph that a constant holds, if it holds one."""
    return node.value if type(node) is Const and type(node.value) is Graph else None


def builtin_of(node: Node) -> str | None:
    """The name of the builtin that a node applies, if it applies one."""
    if type(node) is Apply and type(node.callee) is Const and type(node.callee.value) is Builtin:
        return node.callee.value.name
    return None


def _in_running_order(node: Apply) -> tuple[Node, ...]:
    # Depend's second operand is a check, which must speak before the value fails in its own way.
    return node.args[::-1] if builtin_of(node) == "Depend" else node.operands


class Scopes:
    """An analysis of the graphs that `entry` reaches. Make a new one after changing them."""

    def __init__(self, entry: Graph) -> None:
        self.graphs: list[Graph] = [entry]
        self.owner: dict[Node, Graph] = {}
        self.users: dict[Graph, dict[Graph, None]] = {entry: {}}  # dicts serve as ordered sets
        for graph in self.graphs:
            self.owner.update(dict.fromkeys([*graph.params, *graph.nodes], graph))
            for used in filter(None, map(graph_of, uses(graph))):
                if used not in self.users:
                    self.users[used] = {}
                    self.graphs.append(used)
                self.users[used][graph] = None
        self._captures = 0
        self.free: dict[Graph, dict[Node, None]] = {graph: {} for graph in self.graphs}
        for graph in self.graphs:
            for node in uses(graph):
                if type(node) in (Apply, Param) and self.owner.get(node) is not graph:
                    self._capture(graph, node)

    def _capture(self, graph: Graph, node: Node) -> None:
        pending = [graph]
        while pending:
            graph = pending.pop()
            if node not in self.free[graph] and self.owner.get(node) is not graph:
                self.free[graph][node] = None
                pending.extend(self.users[graph])
                self._captures += 1
                if self._captures > limits.CAPTURES:  # nesting times values: it grows as a square
                    raise LimitError(f"its closures capture more than {limits.CAPTURES:,} values")

    def needs(self, node: Node) -> Iterator[Node]:
        """The nodes whose values must exist before an operand can be used."""
        if type(node) is not Const:
            yield node
        elif type(node.value) is Graph:
            yield from self.free[node.value]

    def schedule(self, graph: Graph) -> list[Apply]:
        """The graph's live nodes, depth first from its output: an order that ignores names."""
        order: list[Apply] = []
        finished: dict[Node, bool] = {}
        stack: list[tuple[Apply | None, Iterator[Node]]] = [(None, self.needs(graph.output))]
        while stack:
            current, remaining = stack[-1]
            for node in remaining:
                if type(node) is not Apply or self.owner.get(node) is not graph:
                    continue
                if node not in finished:
                    finished[node] = False
                    operands = _in_running_order(node)
                    stack.append((node, (n for used in operands for n in self.needs(used))))
                    break
                if not finished[node]:
                    raise FormatError(f"node {node.name!r} depends on itself (a cycle)")
            else:
                stack.pop()
                if current is not None:
                    finished[current] = True
                    order.append(current)
        return order
