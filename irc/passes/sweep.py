"""The walk that the passes share."""

from collections.abc import Callable
from typing import Any

from irc.ir.nodes import Apply, Const, Graph, Module, Node
from irc.ir.scopes import builtin_of

# Gives the node that takes the place of an application, or None to keep it. It may append nodes to
# the graph, which so far holds those that come earlier.
Visit = Callable[[Graph, Apply], Node | None]


def graphs_of(module: Module) -> dict[Graph, int]:
    """Each graph, outer ones first, with the number of places that mention it."""
    mentions = {module.entry: 1}
    pending = [module.entry]
    for graph in pending:
        operands = [graph.output]
        for node in graph.nodes:
            operands.append(node.callee)
            operands += node.args
        for operand in operands:
            if type(operand) is Const and type(operand.value) is Graph:
                if operand.value not in mentions:
                    pending.append(operand.value)
                mentions[operand.value] = mentions.get(operand.value, 0) + 1
    return mentions


def live_nodes(module: Module) -> dict[Graph, list[Apply]]:
    """What each live graph's output needs, depth first, a `Depend`'s check before its value."""
    live: dict[Graph, list[Apply]] = {}
    unvisited: dict[Apply, list[Apply]] = {}  # each node, with its owner's list
    stack: list[Any] = [Const(module.entry)]
    while stack:
        item = stack.pop()
        kind = type(item)
        if kind is Const:
            graph = item.value
            if type(graph) is Graph and graph not in live:
                live[graph] = []
                unvisited.update(dict.fromkeys(graph.nodes, live[graph]))
                stack.append(graph.output)
        elif kind is tuple:  # all that the node needs is listed by now
            item[0].append(item[1])
        elif item in unvisited:
            stack.append((unvisited.pop(item), item))
            stack += item.args if builtin_of(item) == "Depend" else item.args[::-1]
            stack.append(item.callee)
    return live


def substitute(node: Apply, replaced: dict[Node, Node]) -> None:
    node.callee = replaced.get(node.callee, node.callee)
    node.args = tuple(map(replaced.get, node.args, node.args))


def sweep(module: Module, visit: Visit) -> bool:
    """Visit every application after its operands. Owners come before the graphs that capture."""
    replaced: dict[Node, Node] = {}
    for graph in graphs_of(module):
        nodes, graph.nodes = graph.nodes, []
        for node in nodes:
            if replaced:
                substitute(node, replaced)
            replacement = visit(graph, node)
            if replacement is None:
                graph.nodes.append(node)
            else:
                replaced[node] = replacement
        graph.output = replaced.get(graph.output, graph.output)
    return bool(replaced)
