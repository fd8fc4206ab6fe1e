"""Local rewrites, each an equation on one builtin. One that does not apply returns None."""

from collections.abc import Callable, Sequence

import numpy as np

from irc.ir.builtins import ARITY
from irc.ir.nodes import Apply, Builtin, Class, Const, Graph, Module, Node
from irc.ir.scopes import builtin_of
from irc.passes.fold import fold, is_plain
from irc.passes.sweep import sweep

Rewrite = Callable[..., Node | None]  # takes the graph, then the application's arguments
_REWRITES: dict[str, list[Rewrite]] = {}


def simplify(module: Module) -> bool:
    return sweep(module, _rewrite)


def _rewrite(graph: Graph, node: Apply) -> Node | None:
    callee = node.callee
    if type(callee) is not Const:
        return string_method(callee) if not node.args else None
    if type(callee.value) is Class and callee.value.name == "tuple" and len(node.args) == 1:
        return already_a_tuple(graph, *node.args)
    if type(callee.value) is not Builtin:
        return None
    name = callee.value.name
    result: Node | None = fold(name, node.args)
    for equation in _REWRITES.get(name, ()):
        result = result or equation(graph, *node.args)
    return result


def rewrite(*builtins: str) -> Callable[[Rewrite], Rewrite]:
    def register(equation: Rewrite) -> Rewrite:
        for name in builtins:
            _REWRITES.setdefault(name, []).append(equation)
        return equation

    return register


def _items(node: Node) -> Sequence[Node] | None:
    """The items of a tuple that is written out."""
    if type(node) is Const:
        return [Const(item) for item in node.value] if type(node.value) is tuple else None
    return node.args if type(node) is Apply and builtin_of(node) == "MakeTuple" else None


def _integer(node: Node) -> int | None:
    return node.value if type(node) is Const and type(node.value) is int else None


@rewrite("Switch")
def constant_switch(graph: Graph, condition: Node, if_true: Node, if_false: Node) -> Node | None:
    """Switch(true, a, b) -> a; Switch(false, a, b) -> b."""
    if isinstance(condition, Const) and is_plain(condition):
        return if_true if condition.value else if_false
    return None


@rewrite("Switch")
def negated_switch(graph: Graph, condition: Node, if_true: Node, if_false: Node) -> Node | None:
    """Switch(not c, a, b) -> Switch(c, b, a)."""
    if isinstance(condition, Apply) and builtin_of(condition) == "logical_not":
        return graph.apply(Builtin("Switch"), condition.args[0], if_false, if_true)
    return None


@rewrite("TupleGetItem", "getitem")
def item_of_tuple(graph: Graph, container: Node, index: Node) -> Node | None:
    """(a, b)[0] -> a."""
    position = _integer(index)
    if position is None:
        return None
    if type(container) is Const:
        values = container.value if type(container.value) is tuple else ()
        return Const(values[position]) if -len(values) <= position < len(values) else None
    items = _items(container) or ()
    return items[position] if -len(items) <= position < len(items) else None


@rewrite("unpack")
def unpack_tuple(
    graph: Graph, container: Node, count: Node, star: Node | None = None
) -> Node | None:
    """unpack((a, b), 2) -> (a, b)."""
    items = _items(container)
    return container if items is not None and not star and len(items) == _integer(count) else None


@rewrite("iterable")
def already_a_tuple(graph: Graph, container: Node) -> Node | None:
    """tuple((a, b)) -> (a, b), and the same for `iterable`."""
    return None if _items(container) is None else container


@rewrite("len")
def length_of_tuple(graph: Graph, container: Node) -> Node | None:
    """len((a, b)) -> 2."""
    items = _items(container)
    return None if items is None else Const(len(items))


@rewrite("add")
def join_tuples(graph: Graph, left: Node, right: Node) -> Node | None:
    """(a,) + (b,) -> (a, b), while that is short: repeated doubling must not be spelled out."""
    first, second = _items(left), _items(right)
    if first is None or second is None or len(first) + len(second) > 32:
        return None
    return graph.apply(Builtin("MakeTuple"), *first, *second)


@rewrite("unpack_call")
def plain_call(graph: Graph, callee: Node, *parts: Node) -> Node | None:
    """unpack_call(f, (a, b)) -> f(a, b), unless the count is wrong, which must fail only if run."""
    items = _items(parts[0]) if len(parts) == 1 else None
    if items is None:
        return None
    function = callee.value if isinstance(callee, Const) else None
    if isinstance(function, Graph) and len(function.params) != len(items):
        return None
    if isinstance(function, Builtin) and function.name in ARITY:
        return None
    return graph.apply(callee, *items)


@rewrite("getattr")
def attribute_of_array(graph: Graph, owner: Node, name: Node, *default: Node) -> Node | None:
    """A constant array's shape, rank and dtype are constants."""
    match owner, name:
        case Const(np.ndarray() as array), Const(str("shape" | "ndim" | "dtype") as attribute):
            return Const(getattr(array, attribute))
    return None


def string_method(method: Node) -> Node | None:
    """A constant string in lower or upper case is a constant."""
    if isinstance(method, Apply) and builtin_of(method) == "getattr":
        match method.args:
            case Const(str() as text), Const(str() as name) if name in ("lower", "upper"):
                return Const(getattr(text, name)())
    return None
