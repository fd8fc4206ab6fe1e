"""The passes that remove what is repeated or unused, and that fix order and names."""

from collections.abc import Hashable, Iterator
from itertools import count
from typing import Any

from irc.ir.effects import is_collective, keep_effects, raising_nodes
from irc.ir.nodes import Apply, Builtin, Const, Graph, Host, Module, Node, constant_key
from irc.ir.scopes import builtin_of
from irc.passes.sweep import graphs_of, live_nodes, sweep


def dce(module: Module) -> bool:
    """Keep the nodes that each output needs, in running order."""
    changed = False
    for graph, live in live_nodes(module).items():
        changed = changed or len(live) < len(graph.nodes)
        graph.nodes = live
    return changed


def cse(module: Module) -> bool:
    """Within one graph, equal applications become one, but for collectives and host functions."""
    seen: dict[Hashable, Apply] = {}

    def visit(graph: Graph, node: Apply) -> Node | None:
        if is_collective(node) or (type(node.callee) is Const and type(node.callee.value) is Host):
            return None
        key = [_key(n.value) if type(n) is Const else n for n in (node.callee, *node.args)]
        first = seen.setdefault((graph, *key), node)
        return None if first is node else first

    return sweep(module, visit)


def _key(value: Any) -> Hashable:
    kind = type(value)
    if kind is Builtin:
        return "builtin", value.name
    return value if kind is str or kind is int or kind is Graph else constant_key(value)


def gather_effects(module: Module) -> bool:
    """Leave each graph one `Depend`, at its output, where it hides nothing from the rewrites."""
    if not any(builtin_of(node) == "Depend" for g in graphs_of(module) for node in g.nodes):
        return False
    dce(module)
    graphs = list(graphs_of(module))
    before = {graph: _summary(graph) for graph in graphs}
    effects: dict[Graph, list[Node]] = {graph: [] for graph in graphs}

    def strip(graph: Graph, node: Apply) -> Node | None:
        if builtin_of(node) != "Depend":
            return None
        effects[graph].append(node.args[1])
        return node.args[0]

    sweep(module, strip)
    raising = raising_nodes(graphs)
    needed = {node for live in live_nodes(module).values() for node in live}
    for graph in graphs:
        parts = dict.fromkeys(node for effect in effects[graph] for node in _parts(effect))
        kept = [node for node in parts if node in raising or node not in needed]
        position: dict[Node, int] = {node: index for index, node in enumerate(graph.nodes)}
        keep_effects(graph, sorted(kept, key=lambda node: position.get(node, -1)))
    dce(module)
    return any(_summary(graph) != before[graph] for graph in graphs)


def _parts(effect: Node) -> Iterator[Node]:
    pending = [effect]
    seen = set()
    while pending:
        node = pending.pop()
        if isinstance(node, Apply) and node not in seen:
            seen.add(node)
            if builtin_of(node) == "MakeTuple":
                pending.extend(node.args)
            else:
                yield node


def _summary(graph: Graph) -> tuple[list[bool], set[Node]]:
    """Which of the graph's `Depend` nodes are its output, and what they keep."""
    depends = [node for node in graph.nodes if builtin_of(node) == "Depend"]
    kept = {part for node in depends for part in _parts(node.args[1])}
    return [node is graph.output for node in depends], kept


def canonicalize(module: Module) -> bool:
    """Number everything in running order. Only the entry and its parameters keep their names."""
    numbers = count(1)
    for position, graph in enumerate(graphs_of(module)):
        if position:
            graph.name = f"g{position}"
            for index, param in enumerate(graph.params):
                param.name = f"p{index}"
        for node in graph.nodes:
            node.name = f"n{next(numbers)}"
    return False
