"""Which nodes may reach a `raise` or a collective, and so run even if their value is unused."""

from collections.abc import Sequence

from irc.ir.nodes import Apply, Builtin, Class, Const, Graph, Host, Node, Prim
from irc.ir.scopes import builtin_of, graph_of, uses

# A file names an operator and says no more, so this layer has to know which ones communicate.
COLLECTIVES = frozenset(
    """AllGather AllReduce AlltoAll Broadcast EmbeddingLookupCommGrad NeighborExchange
    NeighborExchangeV2 NeighborExchangeV2Grad Receive ReduceScatter Send SyncBatchNorm
    SyncBatchNormGrad _AllSwap _HostAllGather _HostReduceScatter _MicroStepAllGather
    _MiniStepAllGather""".split()
)


def _names_collective(node: Node) -> bool:
    value = node.value if type(node) is Const else None
    return isinstance(value, Prim | Class) and value.name in COLLECTIVES


def is_collective(node: Apply) -> bool:
    """Whether the node applies such an operator, which may be constructed on the spot."""
    operator = _callee(node)
    if type(operator) is Apply:
        return _names_collective(_callee(operator))
    return type(operator) is Const and type(operator.value) is Prim and _names_collective(operator)


def _callee(node: Apply) -> Node:
    return node.args[0] if builtin_of(node) == "unpack_call" else node.callee


def raising_nodes(graphs: Sequence[Graph]) -> set[Apply]:
    """Errs on the safe side: a call of an unknown function may call any that is passed around."""
    used = (node for graph in graphs for node in uses(graph))
    if not any(_is_source(node) or _names_collective(node) for node in used):
        return set()
    callers: dict[Graph | None, list[tuple[Graph, Apply]]] = {}  # None: an unknown function
    pending: list[tuple[Graph, Apply]] = []
    passed: list[Node] = []
    for graph in graphs:
        passed.append(graph.output)
        for node in graph.nodes:
            if builtin_of(node) not in ("Switch", "while_loop"):
                passed.extend(node.args)
            if is_collective(node):
                pending.append((graph, node))
            for target in _targets(node):
                if _is_source(target):
                    pending.append((graph, node))
                elif type(target) is not Const or graph_of(target):
                    callers.setdefault(graph_of(target), []).append((graph, node))
    passed_graphs = set(map(graph_of, passed))
    if any(_is_source(node) or _names_collective(node) for node in passed):
        pending.extend(callers.pop(None, ()))
    raising = set()
    while pending:
        graph, node = pending.pop()
        raising.add(node)
        pending.extend(callers.pop(graph, ()))
        if graph in passed_graphs:
            pending.extend(callers.pop(None, ()))
    return raising


def keep_effects(graph: Graph, effects: Sequence[Node]) -> None:
    """Make the graph evaluate `effects`, in order, before the rest of its output."""
    if effects and effects[-1] is graph.output:
        effects = effects[:-1]
    if not effects:
        return
    joined = effects[0]
    if len(effects) > 1:  # a second, equal tuple would be merged, and then made again, for ever
        tuples = {node.args: node for node in graph.nodes if builtin_of(node) == "MakeTuple"}
        joined = tuples.get(tuple(effects)) or graph.apply(Builtin("MakeTuple"), *effects)
    if joined is not graph.output:
        graph.output = graph.apply(Builtin("Depend"), graph.output, joined)


def _is_source(node: Node) -> bool:
    if type(node) is not Const:
        return False
    return type(node.value) is Host or (type(node.value) is Builtin and node.value.name == "raise")


def _targets(node: Apply) -> Sequence[Node]:
    """The functions that an application calls, leaving out operators and methods."""
    name = builtin_of(node)
    if name == "while_loop":
        return node.args[:2]
    callee = _callee(node)
    if type(callee) is Apply:
        maker = builtin_of(callee)
        if maker == "Switch":
            return callee.args[1:]
        made_by = _callee(callee)
        if maker == "getattr" or (type(made_by) is Const and type(made_by.value) is Class):
            return ()
    return (callee,)
