"""Steps become graphs. Control flow stays structured, so that it can be traced as well as run.

An `if` whose branches rejoin returns the variables that they set. One that may return or continue
is the last node of its graph: what follows moves into the one branch that goes on, or into a graph
that both call. A loop is `while_loop` over the variables that change.
"""

import ast
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from types import FunctionType
from typing import Any

from irc.errors import CompileError
from irc.frontend.aliasing import Result, check_aliasing, returned_by
from irc.frontend.constants import as_function, returned_value, to_node
from irc.frontend.desugar import FunctionNode
from irc.frontend.expressions import (
    compile_consumed,
    compile_expression,
    compile_test,
    define,
    evaluate,
    global_constant,
)
from irc.frontend.frames import Frame, Function, Static, Value
from irc.frontend.steps import (
    Assign,
    Block,
    Continue,
    Define,
    If,
    Raise,
    Return,
    Step,
    Update,
    While,
    falls_through,
)
from irc.ir.nodes import Apply, Builtin, Class, Const, Graph, Node
from irc.ir.scopes import builtin_of

Exit = Callable[[Frame], Node]  # gives the output of a graph whose steps have run


class _Names:
    """What the check for aliases may know of the names around a function."""

    def __init__(self, frame: Frame, callers: tuple[FunctionType, ...] = ()) -> None:
        self.frame, self.callers = frame, callers

    def resolve(self, node: ast.expr) -> Any:
        return global_constant(self.frame, node)

    def result_of(self, function: FunctionType) -> Result:
        unit = self.frame.unit
        with suppress(CompileError):
            if function not in self.callers and (helper := as_function(unit, function)):
                names = _Names(Frame(unit, helper, Graph(), {}, None), (*self.callers, function))
                return returned_by(helper.definition, names)
        return Result.SHARED


def compile_body(frame: Frame) -> None:
    definition = frame.function.definition
    owned = _lists_of_the_getter(frame)
    frame.env |= owned
    if not definition.aliasing_checked:
        check_aliasing(definition, _Names(frame), owned)
        definition.aliasing_checked = True
    _fill(frame, definition.body, _nothing, _nothing)


def _lists_of_the_getter(frame: Frame) -> dict[str, Value]:
    """The lists that a getter makes for its only function to change.

    A file runs the getter anew for each call of the bprop, so no change outlives the call.
    """
    getter, definition = frame.outer, frame.function.definition
    if getter is None or getter.function is not frame.unit.getter:
        return {}
    changed = {s.name for s in definition.steps if isinstance(s, Update)} - definition.locals
    if not changed:
        return {}
    steps, node = getter.function.definition.steps, definition.node
    uses = [n for n in ast.walk(getter.function.definition.node) if isinstance(n, ast.Name)]
    is_only_returned = isinstance(steps[-1], Return) and [
        n for n in uses if n.id == definition.name
    ] == [steps[-1].value]
    if not is_only_returned:
        return {}
    inner = [n for n in ast.walk(node) if isinstance(n, FunctionNode) and n is not node]
    captured = {n.id for f in inner for n in ast.walk(f) if isinstance(n, ast.Name)}
    outside = [n.id for n in uses if not node.lineno <= n.lineno <= (node.end_lineno or 0)]
    owned: dict[str, Value] = {}
    for name in sorted(changed - captured):
        match getter.env.get(name):
            case Apply(Const(Class("list") | Builtin("make_list"))) as made if (
                outside.count(name) == 1
            ):
                owned[name] = made
    return owned


def _nothing(frame: Frame) -> Node:
    return Const(None)


def _fill(frame: Frame, block: Block, at_end: Exit, at_continue: Exit) -> None:
    frame.graph.output = _block(frame, block, at_end, at_continue)


def _block(frame: Frame, block: Block, at_end: Exit, at_continue: Exit) -> Node:
    for position, step in enumerate(block):
        frame.later = step.later.union(step.assigns())
        match step:
            case Assign():
                _assign(frame, step)
            case Return():
                return returned_value(frame, evaluate(frame, step.value), step.value)
            case Define():
                frame.env[step.name] = _define(frame, step)
            case Update():
                frame.env[step.name] = compile_expression(frame, step.value)
            case If() if step.jumps or not step.falls_through:
                return _leaving_if(frame, step, block[position + 1 :], at_end, at_continue)
            case If():
                _rejoining_if(frame, step)
            case While():
                _loop(frame, step)
            case Raise():
                return _raise(frame, step.value)
            case Continue():
                return at_continue(frame)
    return at_end(frame)


def _assign(frame: Frame, step: Assign) -> None:
    value: Value
    if len(step.targets) == 1 and isinstance(step.targets[0], ast.Tuple | ast.List):
        value = compile_consumed(frame, step.value)
    else:
        value = evaluate(frame, step.value)
    if isinstance(value, Function):  # liveness follows a local function under its own name alone
        value = to_node(frame, value, step.value)
    if not step.targets and isinstance(step.value, ast.Call) and isinstance(value, Apply):
        frame.unit.statements.add(value)
    for target in step.targets:
        _bind(frame, target, value)


def _bind(frame: Frame, target: ast.expr, value: Value) -> None:
    if isinstance(target, ast.Name):
        frame.env[target.id] = value
    elif isinstance(target, ast.Starred):
        _bind(frame, target.value, value)
    elif isinstance(target, ast.Tuple | ast.List):
        starred = [i for i, part in enumerate(target.elts) if isinstance(part, ast.Starred)]
        written = (
            value.args if isinstance(value, Apply) and builtin_of(value) == "MakeTuple" else ()
        )
        if written and len(written) == len(target.elts) and not starred:
            for part, item in zip(target.elts, written, strict=True):
                _bind(frame, part, item)
            return
        items = frame.emit("unpack", to_node(frame, value, target), len(target.elts), *starred)
        for index, part in enumerate(target.elts):
            _bind(frame, part, frame.emit("TupleGetItem", items, index))


def _define(frame: Frame, step: Define) -> Function:
    for decorator in getattr(step.function, "decorator_list", ()):
        value = evaluate(frame, decorator.func if isinstance(decorator, ast.Call) else decorator)
        known = value.value if isinstance(value, Static) else None
        if not (known is wraps or getattr(known, "is_marker", False)):
            raise frame.error(
                decorator,
                "a local function takes no decorator but `@constexpr`; "
                "call the decorator and give the result a new name",
            )
    return define(frame, step.function)


def _raise(frame: Frame, node: ast.expr) -> Node:
    call = node if isinstance(node, ast.Call) else None
    kind = evaluate(frame, call.func if call else node)
    if not (
        isinstance(kind, Static)
        and isinstance(kind.value, type)
        and issubclass(kind.value, Exception)
        and not (call and (call.keywords or len(call.args) > 1))
    ):
        raise frame.error(
            node, "raise an exception class with one message: `raise ValueError(text)`"
        )
    frame.unit.raises = True
    parts = call.args if call else []
    if parts and isinstance(parts[0], ast.JoinedStr):
        parts = parts[0].values
    return frame.emit("raise", kind.value.__name__, *(compile_expression(frame, p) for p in parts))


def _values(frame: Frame, names: list[str], step: Step) -> list[Node]:
    frame.later = step.later.union(step.assigns()) if isinstance(step, While) else step.later
    return [
        to_node(frame, frame.env[name], step.origin) if name in frame.env else frame.emit("unbound")
        for name in names
    ]


def _packer(names: list[str], step: Step) -> Exit:
    return lambda frame: frame.emit("MakeTuple", *_values(frame, names, step))


def _forget(frame: Frame, step: Step) -> None:
    for name in step.assigns():
        frame.env.pop(name, None)


def _branches(frame: Frame, step: If, rest: Block, at_end: Exit, at_continue: Exit) -> Node:
    condition = compile_test(frame, step.test)
    if_true, if_false = frame.branch("then"), frame.branch("else")
    for branch, block in ((if_true, step.body), (if_false, step.orelse)):
        _fill(branch, block + rest if falls_through(block) else block, at_end, at_continue)
    return frame.choose(condition, if_true, if_false)


def _rejoining_if(frame: Frame, step: If) -> None:
    names = [name for name in step.assigns() if name in step.live]
    result = _branches(frame, step, [], _packer(names, step), _nothing)
    _forget(frame, step)
    for index, name in enumerate(names):
        frame.env[name] = frame.emit("TupleGetItem", result, index)


def _leaving_if(frame: Frame, step: If, rest: Block, at_end: Exit, at_continue: Exit) -> Node:
    if not (rest and falls_through(step.body) and falls_through(step.orelse)):
        return _branches(frame, step, rest, at_end, at_continue)
    names = [name for name in step.assigns() if name in step.live]
    after = frame.branch("after", names)
    for name in set(step.assigns()).difference(names):
        after.env.pop(name, None)

    def go_on(branch: Frame) -> Node:
        return branch.graph.apply(after.graph, *_values(branch, names, step))

    result = _branches(frame, step, [], go_on, at_continue)
    _fill(after, rest, at_end, at_continue)
    return result


def _loop(frame: Frame, step: While) -> None:
    names = [name for name in step.assigns() if name in step.live_at_head]
    pack = _packer(names, step)
    initial = pack(frame)
    _forget(frame, step)
    test, body = frame.branch("test", names), frame.branch("body", names)
    test.graph.output = compile_test(test, step.test)
    _fill(body, step.body, pack, pack)
    final = frame.emit("while_loop", test.graph, body.graph, initial)
    for index, name in enumerate(names):
        frame.env[name] = frame.emit("TupleGetItem", final, index)
