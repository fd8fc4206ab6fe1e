"""Expressions. Whatever Python may skip (`and`, `or`, `a if c else b`) gets a graph of its own."""

import ast
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from irc.errors import did_you_mean
from irc.frontend import numpy_calls, prelude
from irc.frontend.calls import Arguments, Spread, call, known_entries, sequence
from irc.frontend.constants import ir_constant, is_data, to_node
from irc.frontend.definition import definition_of
from irc.frontend.desugar import Comprehension, FunctionNode
from irc.frontend.frames import Frame, Function, Static, Value
from irc.ir.builtins import TYPE_NAMES
from irc.ir.nodes import Apply, Builtin, Class, Const, Node, Param, Prim

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.LShift: "left_shift",
    ast.RShift: "right_shift",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Invert: "invert",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Is: "is_",
    ast.IsNot: "is_not",
    ast.In: "in",
    ast.NotIn: "not_in",
}
_INSTEAD: dict[type[ast.AST], str] = {
    ast.NamedExpr: "`:=` cannot be compiled; assign on a line of its own",
    ast.Set: "a set can only follow `in`; use a tuple",
    ast.SetComp: "a set cannot be compiled; use a list comprehension",
    ast.Yield: "`yield` cannot be compiled; return a list",
    ast.YieldFrom: "`yield` cannot be compiled; return a list",
    ast.GeneratorExp: "a generator must be used where it is written; use a list comprehension",
}
_MUTATORS = {
    **dict.fromkeys(
        ["append", "extend", "insert", "pop", "reverse", "update"],
        "call it on a local name, by position, in a statement of its own",
    ),
    "sort": "write `items = sorted(items)`",
    **dict.fromkeys(["remove", "clear", "setdefault", "popitem", "fill"], "build a new value"),
}
_CONSTEXPR = ("constexpr", "_primexpr")  # MindSpore has both
_UNIQUE = (type(None), bool, type(...), type)
_CONVERSIONS = {-1: "", ord("r"): "r", ord("s"): "s", ord("a"): "r"}


def evaluate(frame: Frame, node: ast.expr) -> Value:
    handler = _HANDLERS.get(type(node))
    if handler is None and isinstance(node, ast.GeneratorExp) and frame.unit.library:
        return _comprehension(frame, node)
    if handler is None:
        hint = _INSTEAD.get(type(node), "this expression cannot be compiled; write it more plainly")
        raise frame.error(node, hint)
    return handler(frame, node)


def compile_expression(frame: Frame, node: ast.expr) -> Node:
    return to_node(frame, evaluate(frame, node), node)


def compile_consumed(frame: Frame, node: ast.expr) -> Node:
    """An expression that is used up on the spot, which may therefore be a generator."""
    if isinstance(node, ast.GeneratorExp):
        return _comprehension(frame, node)
    return compile_expression(frame, node)


def compile_test(frame: Frame, node: ast.expr) -> Node:
    """An expression of which only the truth matters, so that its branches agree in type."""
    if not isinstance(node, ast.BoolOp):
        return compile_expression(frame, node)
    result = compile_test(frame, node.values[0])
    for operand in node.values[1:]:
        rest = frame.branch("rest")
        truth = compile_test(rest, operand)
        if not isinstance(operand, ast.Compare | ast.BoolOp):
            truth = rest.graph.apply(Class("bool"), truth)
        rest.graph.output = truth
        result = _short_circuit(frame, node.op, result, rest, Const(isinstance(node.op, ast.Or)))
    return result


def define(frame: Frame, node: FunctionNode) -> Function:
    parent = frame.function.definition
    definition = definition_of(parent.source, node)
    defaults: dict[str, Value] = {}
    if not isinstance(node, Comprehension):
        optional = definition.positional[len(definition.positional) - len(node.args.defaults) :]
        written = [*node.args.defaults, *node.args.kw_defaults]
        for name, default in zip(optional + definition.keyword_only, written, strict=True):
            if default:
                defaults[name] = compile_expression(frame, default)
    return Function(definition, defaults, frame.function.python, parent)


def global_constant(frame: Frame, node: ast.expr) -> Any:
    """The IR constant, list, dict or function that a dotted outer name stands for.

    An operator that an enclosing function made counts as its class. It emits nothing.
    """
    path = []
    while isinstance(node, ast.Attribute):
        path.append(node.attr)
        node = node.value
    if not isinstance(node, ast.Constant | ast.Name):
        return None
    if owner := frame.owner(getattr(node, "id", "")):
        held = None if owner is frame or path else owner.env.get(getattr(node, "id", ""))
        match held:
            case Apply(Const(Class(name))) if name not in TYPE_NAMES:
                return Prim(name)
        return None
    value = getattr(evaluate(frame, node), "value", None)
    for name in reversed(path):
        value = getattr(value, name, None)
    return ir_constant(value) or (value if isinstance(value, list | dict | FunctionType) else None)


def _short_circuit(frame: Frame, op: ast.boolop, first: Node, rest: Frame, early: Node) -> Node:
    decided = frame.branch("decided")
    decided.graph.output = early
    return frame.choose(first, *((rest, decided) if isinstance(op, ast.And) else (decided, rest)))


def _boolean(frame: Frame, node: ast.BoolOp) -> Node:
    result = compile_expression(frame, node.values[0])
    for operand in node.values[1:]:
        rest = frame.branch("rest")
        rest.graph.output = compile_expression(rest, operand)
        result = _short_circuit(frame, node.op, result, rest, result)
    return result


def _conditional(frame: Frame, node: ast.IfExp) -> Node:
    condition = compile_test(frame, node.test)
    if_true, if_false = frame.branch("then"), frame.branch("else")
    if_true.graph.output = compile_expression(if_true, node.body)
    if_false.graph.output = compile_expression(if_false, node.orelse)
    return frame.choose(condition, if_true, if_false)


def _compare(frame: Frame, node: ast.Compare) -> Node:
    def chain(frame: Frame, left: Node, position: int) -> Node:
        op, operand = node.ops[position], node.comparators[position]
        member = isinstance(op, ast.In | ast.NotIn)
        if frame.unit.library and isinstance(op, ast.Is | ast.IsNot):
            _check_identity(frame, node.left if position == 0 else operand, operand)
        right = _collection(frame, operand) if member else compile_expression(frame, operand)
        result = frame.emit(_OPERATORS[type(op)], left, right)
        if position + 1 == len(node.ops):
            return result
        rest = frame.branch("rest")
        rest.graph.output = chain(rest, right, position + 1)
        return _short_circuit(frame, ast.And(), result, rest, result)

    return chain(frame, compile_expression(frame, node.left), 0)


def _check_identity(frame: Frame, left: ast.expr, right: ast.expr) -> None:
    """A file builds its values anew, so only Python's constants and types keep an identity."""
    for side in (left, right):
        if isinstance(side, ast.Name | ast.Attribute | ast.Constant):
            value = evaluate(frame, side)
            if isinstance(value, Static) and isinstance(value.value, _UNIQUE):
                return
    raise frame.error(right, "in a definition, `is` compares only with None, a bool or a type")


def _collection(frame: Frame, node: ast.expr) -> Node:
    if isinstance(node, ast.Set):
        return sequence(frame, "tuple", _items(frame, node.elts))
    if isinstance(node, ast.GeneratorExp):
        return _comprehension(frame, node)
    value = evaluate(frame, node)
    if isinstance(value, Static) and isinstance(value.value, set | frozenset):
        value = Static(tuple(sorted(value.value, key=repr)))  # no hash seed may show in a file
    return to_node(frame, value, node)


def _binary(frame: Frame, node: ast.BinOp) -> Node:
    chain = [node]  # a long sum leans left, and must not exhaust the stack
    while isinstance(chain[-1].left, ast.BinOp):
        chain.append(chain[-1].left)
    result = compile_expression(frame, chain[-1].left)
    for link in reversed(chain):
        right = compile_expression(frame, link.right)
        result = frame.emit(_OPERATORS[type(link.op)], result, right)
    return result


def _unary(frame: Frame, node: ast.UnaryOp) -> Value:
    if isinstance(node.op, ast.Not):
        return frame.emit("logical_not", compile_test(frame, node.operand))
    match node:
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return Static(-number)
    return frame.emit(_OPERATORS[type(node.op)], compile_expression(frame, node.operand))


def _attribute(frame: Frame, node: ast.Attribute) -> Value:
    base = evaluate(frame, node.value)
    if isinstance(base, Static) and not is_data(base.value):
        owner = base.value
        if isinstance(owner, ModuleType) or not isinstance(ir_constant(owner), Prim):
            try:
                return Static(getattr(owner, node.attr))
            except AttributeError:
                hint = did_you_mean(node.attr, dir(owner))
                message = f"`{ast.unparse(node.value)}` has no `{node.attr}`{hint}"
                raise frame.error(node, message) from None
    if node.attr in _MUTATORS and not (isinstance(base, Param) and base.name == "self"):
        hint = _MUTATORS[node.attr]
        raise frame.error(node, f"`.{node.attr}()` changes its object in place; {hint}")
    return frame.emit("getattr", to_node(frame, base, node.value), node.attr)


def _items(frame: Frame, nodes: list[ast.expr]) -> list[Node | Spread]:
    return [_item(frame, node, compile_expression) for node in nodes]


def _item(frame: Frame, node: ast.expr, compile_: Callable[..., Node]) -> Node | Spread:
    if isinstance(node, ast.Starred):
        return Spread(compile_consumed(frame, node.value))
    return compile_(frame, node)


def _is_constexpr(frame: Frame | None) -> bool:
    if frame is None:
        return False
    decorators = getattr(frame.function.definition.node, "decorator_list", ())
    names = (ast.unparse(getattr(decorator, "func", decorator)) for decorator in decorators)
    return any(name.endswith(_CONSTEXPR) for name in names) or _is_constexpr(frame.outer)


def _call(frame: Frame, node: ast.Call) -> Value:
    match node:
        case ast.Call(ast.Attribute(array, "tolist"), [], []) if frame.unit.for_file:
            given = Arguments([compile_expression(frame, array)])
            return call(frame, Static(numpy_calls.to_list), given, node)
    callee = evaluate(frame, node.func)
    written = node.args
    if isinstance(callee, Static) and callee.value is isinstance and len(written) == 2:
        written = [written[0], _union_as_tuple(written[1])]
    arguments = Arguments([_item(frame, argument, compile_consumed) for argument in written])
    for keyword in node.keywords:
        value = compile_consumed(frame, keyword.value)
        entries = {keyword.arg: value} if keyword.arg else known_entries(value)
        if entries is None:
            arguments.mappings.append(value)
        elif repeated := entries.keys() & arguments.keywords.keys():
            raise frame.error(node, f"the keyword `{min(repeated)}` is given twice")
        else:
            arguments.keywords |= entries
    if frame.unit.for_file and isinstance(callee, Static) and numpy_calls.is_numpy(callee.value):
        if constant := numpy_calls.on_constants(frame, callee.value, arguments, node):
            return constant
        if _is_constexpr(frame):
            callee = Static(numpy_calls.in_constexpr(callee.value) or callee.value)
    return call(frame, callee, arguments, node)


def _union_as_tuple(node: ast.expr) -> ast.expr:
    members = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        members.append(node.right)
        node = node.left
    if not members:
        return node
    return ast.copy_location(ast.Tuple([node, *reversed(members)], ast.Load()), node)


def _comprehension(frame: Frame, node: Comprehension) -> Node:
    items = compile_consumed(frame, node.generators[0].iter)
    return call(frame, define(frame, node), Arguments([items]), node)


def _dict(frame: Frame, node: ast.Dict) -> Node:
    entries = list(zip(node.keys, node.values, strict=True))
    written = next((i for i, key in enumerate(node.keys) if key is None), len(entries))
    pairs = [_items(frame, [key, value]) for key, value in entries[:written] if key]
    keys, values = (sequence(frame, "tuple", [pair[side] for pair in pairs]) for side in (0, 1))
    result: Node = frame.emit("make_dict", keys, values)
    for key, value in entries[written:]:
        if key is None:
            both = Arguments([result, compile_expression(frame, value)])
            result = call(frame, Static(prelude.merge), both, node)
        else:
            result = frame.emit("setitem", result, *_items(frame, [key, value]))
    return result


def _subscript(frame: Frame, node: ast.Subscript) -> Node:
    base = evaluate(frame, node.value)
    if isinstance(base, Static) and base.value is np.r_:
        parts = Arguments([compile_expression(frame, node.slice)])
        return call(frame, Static(numpy_calls.joined), parts, node)
    container = to_node(frame, base, node.value)
    return frame.emit("getitem", container, compile_expression(frame, node.slice))


def _slice(frame: Frame, node: ast.Slice) -> Node:
    bounds = (node.lower, node.upper, node.step)
    return frame.emit(
        "make_slice", *(bound and compile_expression(frame, bound) for bound in bounds)
    )


def _formatted(frame: Frame, node: ast.FormattedValue) -> Node:
    value = compile_expression(frame, node.value)
    spec = compile_expression(frame, node.format_spec) if node.format_spec else ""
    return frame.emit("format", value, spec, _CONVERSIONS[node.conversion])


def _joined(frame: Frame, node: ast.JoinedStr) -> Node:
    result, *rest = [compile_expression(frame, part) for part in node.values] or [Const("")]
    for part in rest:
        result = frame.graph.apply(Builtin("add"), result, part)
    return result


_HANDLERS: dict[type[ast.AST], Callable[[Frame, Any], Value]] = {
    ast.Name: Frame.lookup,
    ast.Constant: lambda frame, node: Static(node.value),
    ast.Attribute: _attribute,
    ast.Call: _call,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: _boolean,
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.Tuple: lambda frame, node: sequence(frame, "tuple", _items(frame, node.elts)),
    ast.List: lambda frame, node: sequence(frame, "list", _items(frame, node.elts)),
    ast.Dict: _dict,
    ast.Subscript: _subscript,
    ast.Slice: _slice,
    ast.JoinedStr: _joined,
    ast.FormattedValue: _formatted,
    ast.Lambda: define,
    ast.ListComp: _comprehension,
    ast.DictComp: _comprehension,
}
