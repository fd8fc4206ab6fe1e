"""Inlining: a graph that is called from one place moves there, and a small leaf is copied.

A leaf mentions no graph, so nothing nested is ever cloned, and no module can grow exponentially.
"""

from collections.abc import Iterator

from irc.ir.nodes import Apply, Graph, Module, Node
from irc.ir.scopes import graph_of, uses
from irc.passes.sweep import graphs_of, substitute

_LARGEST_COPIED = 16


def inline(module: Module) -> bool:
    mentions = graphs_of(module)
    if len(mentions) == 1:
        return False
    movable = {graph for graph, count in mentions.items() if count == 1} - {module.entry}
    leaves = {
        graph: _copy(graph)
        for graph, count in mentions.items()
        if count > 1 and len(graph.nodes) <= _LARGEST_COPIED and not any(map(graph_of, uses(graph)))
    }
    replaced: dict[Node, Node] = {}
    moved: set[Graph] = set()
    for graph in mentions:
        if graph not in moved:
            _inline_calls(graph, movable, leaves, replaced, moved)
    return bool(replaced)


def _inline_calls(
    graph: Graph,
    movable: set[Graph],
    leaves: dict[Graph, Graph],
    replaced: dict[Node, Node],
    moved: set[Graph],
) -> None:
    stack: list[tuple[Apply | None, Node, Iterator[Apply]]] = [
        (None, graph.output, iter(graph.nodes))
    ]
    graph.nodes = []
    while stack:
        call, output, remaining = stack[-1]
        for node in remaining:
            # A graph that arrives by substitution may arrive in several places: it waits a round.
            callee = graph_of(node.callee)
            substitute(node, replaced)
            wanted = callee in movable or callee in leaves
            if callee and wanted and len(callee.params) == len(node.args):
                body = _copy(leaves[callee]) if callee in leaves else callee
                moved.add(body)
                replaced.update(zip(body.params, node.args, strict=True))
                stack.append((node, body.output, iter(body.nodes)))
                break
            graph.nodes.append(node)
        else:
            stack.pop()
            result = replaced.get(output, output)
            if call is None:
                graph.output = result
            else:
                replaced[call] = result


def _copy(leaf: Graph) -> Graph:
    copy = Graph(leaf.name, [type(param)(param.name) for param in leaf.params])
    twins: dict[Node, Node] = dict(zip(leaf.params, copy.params, strict=True))
    for node in leaf.nodes:
        twins[node] = copy.apply(*(twins.get(operand, operand) for operand in node.operands))
    copy.output = twins.get(leaf.output, leaf.output)
    return copy
