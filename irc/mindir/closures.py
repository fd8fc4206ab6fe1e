"""Turn what a model's graphs capture into leading parameters, bound by `Partial`.

MindSpore runs no branch of a model that uses a node or a weight of another graph directly.
"""

from dataclasses import replace

from irc.ir.nodes import Apply, Builtin, Const, Graph, Module, Node, Param
from irc.ir.order import Order
from irc.ir.scopes import graph_of


def without_captures(module: Module) -> Module:
    """An equivalent module whose graphs are closed. The argument is not changed."""
    order = Order(module.entry)
    captured = order.captures(weights=True)
    if not any(captured.values()):
        return module
    copies = {graph: Graph(graph.name) for graph in order.graphs}
    for graph in order.graphs:
        _close(graph, order.nodes[graph], captured, copies)
    return replace(module, entry=copies[module.entry])


def _close(
    graph: Graph, nodes: list[Apply], captured: dict[Graph, list[Node]], copies: dict[Graph, Graph]
) -> None:
    copy = copies[graph]
    passed = {node: Param() for node in captured[graph]}
    copy.params = [*passed.values(), *graph.params]
    local: dict[Node, Node] = {**passed}

    def value(node: Node) -> Node:
        inner = graph_of(node)
        if inner is None:
            return local.get(node, node)
        if not captured[inner]:
            return Const(copies[inner])
        return copy.apply(Builtin("Partial"), copies[inner], *map(value, captured[inner]))

    def with_captured(inner: Graph, args: tuple[Node, ...]) -> list[Node]:
        return [Const(copies[inner]), *map(value, (*captured[inner], *args))]

    for node in nodes:
        match node.callee, node.args:
            case Const(Graph() as inner), args:
                local[node] = copy.apply(*with_captured(inner, args))
            case Const(Builtin("Partial")), (Const(Graph() as inner), *rest):
                local[node] = copy.apply(node.callee, *with_captured(inner, tuple(rest)))
            case _:
                local[node] = copy.apply(*map(value, node.operands))
    copy.output = value(graph.output)
