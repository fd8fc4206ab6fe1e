"""Check that a module is well formed, so that nothing downstream has to."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from irc import limits
from irc.errors import FormatError, LimitError
from irc.ir import nodes
from irc.ir.builtins import ARITY
from irc.ir.nodes import Apply, Builtin, Const, Graph, Module, Node, Param, Prim, Weight
from irc.ir.scopes import Scopes, graph_of, uses

Extent = tuple[int, int]  # how many items a constant has, and how deep they nest
_ATOMS = (
    *(type(None), bool, int, float, complex, str, np.ndarray, np.generic, np.dtype),
    *(Builtin, nodes.Host, nodes.Class, nodes.Namespace, nodes.Symbol, nodes.Token),
)


def verify(module: Module) -> None:
    """Raise a FormatError at the first fault. Dead nodes are checked too; operators are not."""
    scopes = Scopes(module.entry)
    _check_interface(module)
    _check_ownership(scopes)
    _check_operands(module, scopes)
    for node in scopes.free[module.entry]:
        raise FormatError(
            f"{_label(node)} is used outside {_label(scopes.owner[node])}, which defines it"
        )
    for graph in scopes.graphs:
        _check_acyclic(graph, scopes)
        for node in graph.nodes:
            _check_argument_count(node)


def _label(item: Any) -> str:
    kind = {Graph: "graph", Param: "parameter", Weight: "weight"}.get(type(item), "node")
    return f"{kind} {item.name!r}" if item.name else f"an unnamed {kind}"


def _check_interface(module: Module) -> None:
    least = module.takes_self + 2 * module.is_rule
    if len(module.entry.params) < least:
        raise FormatError(
            f"a rule takes {'self, ' * module.takes_self}the forward inputs, out and dout, "
            f"but this one has {len(module.entry.params)} parameters"
        )
    for name, count in Counter(weight.name for weight in module.weights).items():
        if count > 1:
            raise FormatError(f"the weight name {name!r} is defined twice")


def _check_ownership(scopes: Scopes) -> None:
    seen: set[Node] = set()
    for graph in scopes.graphs:
        for members, kind in ((graph.params, Param), (graph.nodes, Apply)):
            for node in members:
                if type(node) is not kind:
                    raise FormatError(f"{_label(graph)} lists a {type(node).__name__} wrongly")
                if node in seen:
                    raise FormatError(f"{_label(node)} is defined twice")
                seen.add(node)


def _check_operands(module: Module, scopes: Scopes) -> None:
    known: set[Node] = set(module.weights)
    measured: dict[Prim, Extent] = {}
    for graph in scopes.graphs:
        for node in uses(graph):
            if type(node) is Const:
                if node not in known and type(node.value) is not Graph:
                    _check_constant(node.value, measured, 0)
                    known.add(node)
            elif not isinstance(node, Node):
                raise FormatError(f"{_label(graph)} uses a {type(node).__name__} as a node")
            elif node not in scopes.owner and node not in known:
                raise FormatError(
                    f"{_label(graph)} uses {_label(node)}, which no graph in reach defines "
                    "(a dangling name)"
                )


def _check_constant(value: Any, measured: dict[Prim, Extent], depth: int) -> Extent:
    """Operators may hold operators and share them, so a small file can spell a vast constant."""
    if isinstance(value, _ATOMS):
        extent = (1, 0)
    elif isinstance(value, Prim) and value in measured:
        extent = measured[value]
    elif not isinstance(value, tuple | list | Prim):
        raise FormatError(f"a constant cannot hold a {type(value).__name__}")
    elif depth >= limits.NESTING:
        extent = (1, 1)
    else:
        items = value.attributes.values() if isinstance(value, Prim) else value
        parts = [_check_constant(item, measured, depth + 1) for item in items]
        extent = (1 + sum(n for n, _ in parts), 1 + max((deep for _, deep in parts), default=0))
        if isinstance(value, Prim):
            measured[value] = extent
    if depth + extent[1] > limits.NESTING:
        raise LimitError(f"a constant is nested more than {limits.NESTING} deep")
    if extent[0] > limits.CONSTANT_ITEMS:
        raise LimitError(f"a constant has more than {limits.CONSTANT_ITEMS:,} items")
    return extent


def _check_acyclic(graph: Graph, scopes: Scopes) -> None:
    """A closure is a step of its own, so that many uses of it cost no more than one."""

    def needs(item: Apply | Graph) -> Iterator[Any]:
        if isinstance(item, Graph):
            return iter(scopes.free[item])
        return (graph_of(node) or node for node in item.operands)

    finished: dict[Apply | Graph, bool] = {}
    stack: list[tuple[Any, Iterator[Any]]] = [(None, iter(graph.nodes))]
    while stack:
        current, remaining = stack[-1]
        for item in remaining:
            if type(item) is Graph or (type(item) is Apply and scopes.owner[item] is graph):
                if item not in finished:
                    finished[item] = False
                    stack.append((item, needs(item)))
                    break
                if not finished[item]:
                    culprit = item if type(item) is Apply else current
                    raise FormatError(f"{_label(culprit)} depends on itself (a cycle)")
        else:
            stack.pop()
            finished[current] = True


def _check_argument_count(node: Apply) -> None:
    match node.callee:
        case Const(Builtin(name)) if name in ARITY:
            _expect(node, name, len(node.args), *ARITY[name])
            inner = graph_of(node.args[0]) if name == "Partial" else None
            if inner is not None:
                _expect(node, _label(inner), len(node.args) - 1, 0, len(inner.params))
        case Apply(Const(Builtin("Switch")), (_, if_true, if_false)):
            _check_call(node, if_true)
            _check_call(node, if_false)
        case callee:
            _check_call(node, callee)


def _check_call(node: Apply, callee: Node) -> None:
    given = len(node.args)
    if isinstance(callee, Apply) and callee.args and _is_partial(callee.callee):
        given += len(callee.args) - 1
        callee = callee.args[0]
    graph = graph_of(callee)
    if graph is not None:
        _expect(node, _label(graph), given, len(graph.params), len(graph.params))


def _is_partial(callee: Node) -> bool:
    return (
        type(callee) is Const and type(callee.value) is Builtin and callee.value.name == "Partial"
    )


def _expect(node: Apply, callee: str, given: int, least: int, most: int | None) -> None:
    if given < least or (most is not None and given > most):
        wanted = least if least == most else f"at least {least}"
        if most not in (least, None):
            wanted = f"{least} to {most}"
        raise FormatError(
            f"{_label(node)} has a wrong argument count: {callee} takes {wanted}, not {given}"
        )
