"""What can be told about a graph's result without running it."""

from irc.ir.nodes import Apply, Const, Graph, Node
from irc.ir.scopes import builtin_of, graph_of

_NEVER_A_SEQUENCE = ("negative", "sub", "div", "pow", "matmul")


def result_counts(entry: Graph) -> set[int]:
    """How many results the graph gives, on each path where the graph itself shows that."""
    counts: set[int] = set()
    seen: set[Node] = set()
    pending = [entry.output]
    while pending:
        node = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        if isinstance(node, Const):
            counts.add(len(node.value) if isinstance(node.value, tuple | list) else 1)
        elif isinstance(node, Apply):
            name = builtin_of(node)
            if name in ("MakeTuple", "make_list"):
                counts.add(len(node.args))
            elif name in _NEVER_A_SEQUENCE:
                counts.add(1)
            elif name == "Depend":
                pending.append(node.args[0])
            else:
                pending += [graph.output for graph in _callees(node.callee)]
    return counts


def _callees(callee: Node) -> list[Graph]:
    is_choice = isinstance(callee, Apply) and builtin_of(callee) == "Switch"
    choices = callee.args[1:] if isinstance(callee, Apply) and is_choice else (callee,)
    return [graph for graph in map(graph_of, choices) if graph]
