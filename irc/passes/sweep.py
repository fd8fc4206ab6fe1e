"""The walk that the passes share."""

from collections.abc import Callable

from irc.ir.nodes import Apply, Const, Graph, Module, Node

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


def substitute(node: Apply, replaced: dict[Node, Node]) -> None:
    node.callee = replaced.get(node.callee, node.callee)
    node.args = tuple([replaced.get(arg, arg) for arg in node.args])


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
