"""Compiles a whole function, or a rule's getter with the bprop that it returns, into a module."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

from irc.errors import CompileError
from irc.frontend.constants import as_function, to_node
from irc.frontend.frames import Frame, Function, Static, Unit
from irc.frontend.library import Body, Library
from irc.frontend.statements import compile_body
from irc.ir.effects import keep_effects, raising_nodes
from irc.ir.nodes import Apply, Const, Graph, Module, Node
from irc.ir.scopes import builtin_of, graph_of

_BPROP_SHAPE = "a bprop takes the forward inputs, `out` and `dout`, each by name"
_TOO_DEEP = "this function nests too deeply; use a loop or a table"
_lock = threading.RLock()  # a function's analysis is shared, and is completed at its first use


def compile_function(function: Callable[..., Any]) -> Module:
    """The entry takes every parameter in order: *args as one tuple, **kwargs as one dict."""
    unit = Unit(for_file=False, compile_body=compile_body)
    return _finish(unit, _compile(unit, _source_function(unit, function)))


def compile_bprop(
    function: Callable[..., Any], operator: str, is_getter: bool, arity: int = 0
) -> Module:
    unit = Unit(for_file=True, compile_body=compile_body, rule_arity=arity)
    root = _source_function(unit, function)
    unit.getter = root if is_getter else None
    definition = root.definition

    def error(message: str) -> CompileError:
        return definition.source.error(definition.node, message)

    if is_getter and (len(definition.parameters) != 1 or not definition.positional):
        raise error("a getter takes only `self`; register a plain bprop with `bprops.register`")
    if not is_getter and (definition.parameters != definition.positional or root.defaults):
        raise error(_BPROP_SHAPE)
    graph = _compile(unit, root)
    bprops = list(_functions_in(graph.output, (), set())) if is_getter else [graph]
    if not bprops or None in bprops:
        raise error("a getter must return its bprop on every path; end it with `return bprop`")
    signatures = [[param.name for param in bprop.params] for bprop in bprops if bprop]
    names = signatures[0]
    if any(len(other) != len(names) for other in signatures):
        raise error("the bprops that one getter returns must have the same number of parameters")
    if len(names) < 2 or "self" in names:
        hint = "" if is_getter else "; register a getter with `bprop_getters.register`"
        raise error(_BPROP_SHAPE + hint)
    entry = unit.new_graph(f"{operator}_bprop", ["self", *names] if is_getter else names)
    bprop = entry.apply(graph, entry.params[0]) if is_getter else Const(graph)
    entry.output = entry.apply(bprop, *entry.params[-len(names) :])
    module = _finish(unit, entry)
    module.is_rule, module.takes_self, module.operator = True, is_getter, operator
    return module


def compile_value(value: Any, library: Library, origin: Any) -> Module:
    """A definition: its entry takes nothing and gives the value. An error outside any
    function's body points at the function `origin`.
    """
    unit = Unit(for_file=True, compile_body=compile_body, library=library)
    root = _source_function(unit, Body(origin))
    entry = unit.new_graph("definition", [])
    with _lock:
        frame = Frame(unit, root, entry, {}, None)
        entry.output = to_node(frame, Static(value), root.definition.node)
    return _finish(unit, entry)


def _source_function(unit: Unit, function: Callable[..., Any] | Body) -> Function:
    try:
        found = as_function(unit, function)
    except RecursionError:
        code = getattr(function, "ir_source", function).__code__  # type: ignore[union-attr]
        raise CompileError(f"{code.co_filename}:{code.co_firstlineno}: {_TOO_DEEP}") from None
    if found is None:
        raise CompileError(f"{function!r} has no Python source; wrap it in a `def`")
    return found


def _compile(unit: Unit, function: Function) -> Graph:
    try:
        with _lock:
            return unit.instance(function, None)
    except RecursionError:
        definition = function.definition
        raise definition.source.error(definition.node, _TOO_DEEP) from None


def _finish(unit: Unit, entry: Graph) -> Module:
    may_raise = unit.raises or not unit.library  # host functions and collectives count too
    effects = (raising_nodes(unit.graphs) if may_raise else set()) | unit.statements
    for graph in unit.graphs if effects else ():
        keep_effects(graph, [node for node in graph.nodes if node in effects])
    return Module(entry)


def _functions_in(
    node: Node, path: tuple[int, ...], seen: set[tuple[Node, tuple[int, ...]]]
) -> Iterator[Graph | None]:
    """The graphs that a node, indexed by `path`, may be. None is anything else."""
    if (node, path) in seen:
        return
    seen.add((node, path))
    name = builtin_of(node)
    if not isinstance(node, Apply):
        yield None if path else graph_of(node)
    elif name == "TupleGetItem" and isinstance(node.args[1], Const):
        yield from _functions_in(node.args[0], (node.args[1].value, *path), seen)
    elif name == "MakeTuple" and path and path[0] < len(node.args):
        yield from _functions_in(node.args[path[0]], path[1:], seen)
    elif name == "Switch":
        for arm in node.args[1:]:
            yield from _functions_in(arm, path, seen)
    elif name not in ("raise", "unbound"):
        for callee in _functions_in(node.callee, (), seen):
            yield from _functions_in(callee.output, path, seen) if callee else [None]
