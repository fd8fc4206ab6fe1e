"""Reduces a function's statements to `steps`.

A `for` becomes a `while` over an index; `break`, and `return` in a loop, set flags and continue;
a comprehension is the body of a function that takes its first iterable; a change in place is a
rebinding. The names made up here begin with a dot, so they meet none of the user's.
"""

import ast
from dataclasses import dataclass
from itertools import count
from typing import Any

from irc.frontend import prelude
from irc.frontend.checks import without_checks
from irc.frontend.records import initializer_body
from irc.frontend.source import Source
from irc.frontend.steps import (
    Assign,
    Block,
    Continue,
    Define,
    If,
    Raise,
    Return,
    Update,
    While,
    falls_through,
    names_in,
)
from irc.ir.nodes import Builtin, Class

Comprehension = ast.ListComp | ast.GeneratorExp | ast.DictComp | ast.SetComp
FunctionNode = ast.FunctionDef | ast.Lambda | Comprehension
FIRST_ITERABLE = ".iterable"

_INSTEAD = {
    ast.Try: "`try` cannot be compiled; test the condition with `if`",
    ast.TryStar: "`try` cannot be compiled; test the condition with `if`",
    ast.With: "`with` cannot be compiled; move it out of the function",
    ast.Global: "`global` cannot be compiled; return the value instead",
    ast.Nonlocal: "`nonlocal` cannot be compiled; return the value instead",
    ast.Import: "`import` cannot be compiled; move it to the top of the file",
    ast.ImportFrom: "`import` cannot be compiled; move it to the top of the file",
    ast.ClassDef: "`class` cannot be compiled; use a tuple or a dict",
    ast.Match: "`match` cannot be compiled; write `if` and `elif`",
    ast.Delete: "`del` takes only an item of a local list or dict here; leave it out",
    ast.Raise: "a bare `raise` cannot be compiled; write `raise ValueError(message)`",
}
# Methods that change a list or dict, with the numbers of arguments that they take.
_METHODS = {
    "append": (1,),
    "extend": (1,),
    "insert": (2,),
    "pop": (0, 1),
    "reverse": (0,),
    "update": (1,),
}


@dataclass
class _Loop:
    stop: str
    returned: str
    result: str
    breaks: bool = False
    returns: bool = False


def desugar(source: Source, node: FunctionNode) -> Block:
    desugarer = _Desugarer(source, node)
    if isinstance(node, ast.FunctionDef):
        body = without_checks(node.body) if source.drops_checks else node.body
        if node.name == "__init__":
            if (as_record := initializer_body(node, body)) is None:
                raise source.error(node, "`__init__` compiles only if it just sets attributes")
            body = as_record
        return desugarer.block(body, None)
    if isinstance(node, ast.Lambda):
        return [Return(node.body, node.body)]
    return desugarer.comprehension(node)


class _Desugarer:
    def __init__(self, source: Source, function: FunctionNode) -> None:
        self.source = source
        self.numbers = count()
        self.function = function
        self.origin: ast.AST = function

    def fresh(self) -> str:
        return f".{next(self.numbers)}"

    def at(self, node: Any) -> Any:
        return ast.copy_location(node, self.origin)

    def name(self, name: str) -> ast.expr:
        return self.at(ast.Name(name, ast.Load()))

    def constant(self, value: Any) -> ast.expr:
        return self.at(ast.Constant(value))

    def call(self, function: Any, *args: ast.expr) -> ast.expr:
        function = Builtin(function) if isinstance(function, str) else function
        return self.at(ast.Call(self.constant(function), list(args), []))

    def let(self, name: str, value: ast.expr) -> Assign:
        return Assign(self.origin, [self.name(name)], value)

    def block(self, statements: list[ast.stmt], loop: _Loop | None) -> Block:
        block: Block = []
        for statement in statements:
            self.origin = statement
            block += self.statement(statement, loop)
            if not falls_through(block):
                break
        return block

    def statement(self, node: ast.stmt, loop: _Loop | None) -> Block:
        match node:
            case ast.Assign([ast.Name(name)], ast.Lambda() as function):
                return [Define(node, name, function)]
            case ast.Assign(targets, value):
                return self.assign(targets, value)
            case ast.Return(value):
                return self.leave(value or self.constant(None), loop)
            case ast.FunctionDef():
                return [Define(node, node.name, node)]
            case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
                return []
            case ast.Expr(value):
                return self.method(value) or self.assign([], value)
            case ast.If(test, body, orelse):
                return [If(node, test, self.block(body, loop), self.block(orelse, loop))]
            case ast.AnnAssign(target, _, value) if value:
                return self.assign([target], value)
            case ast.AugAssign():
                return self.augment(node)
            case ast.For() | ast.While():
                return self.loop(node, loop)
            case ast.Break() if loop:
                loop.breaks = True
                return [self.let(loop.stop, self.constant(True)), Continue(node)]
            case ast.Continue():
                return [Continue(node)]
            case ast.Raise(value) if value:
                return [Raise(node, value)]
            case ast.Assert(test, message):
                error = self.call(AssertionError, message or self.constant("assertion failed"))
                return [If(node, test, [], [Raise(node, error)])]
            case ast.Delete([ast.Subscript(ast.Name(name) as items, key)]) if not isinstance(
                key, ast.Slice
            ):
                return [Update(node, name, self.call(prelude.without, items, key), [])]
        hint = _INSTEAD.get(type(node), "this statement cannot be compiled; write plain functions")
        raise self.source.error(node, hint)

    def assign(self, targets: list[ast.expr], value: ast.expr) -> Block:
        match value:
            case ast.Call(ast.Attribute(ast.Name(name) as items, "pop"), [] | [_] as args, []):
                index, item = self.fresh(), self.fresh()
                rest = self.call(prelude.without, items, self.name(index))
                return [
                    self.let(index, args[0] if args else self.constant(-1)),
                    self.let(item, self.at(ast.Subscript(items, self.name(index), ast.Load()))),
                    Update(self.origin, name, rest, []),
                    *self.assign(targets, self.name(item)),
                ]
        if all(map(_is_pattern, targets)):
            return [Assign(self.origin, targets, value)]
        held = self.fresh()
        return [self.let(held, value), *(s for t in targets for s in self.store(t, held))]

    def store(self, target: ast.expr, held: str) -> Block:
        value = self.name(held)
        match target:
            case _ if _is_pattern(target):
                return [Assign(self.origin, [target], value)]
            case ast.Subscript(ast.Name(name) as container, key):
                changed = self.call("setitem", container, key, value)
                return [Update(self.origin, name, changed, [value])]
            case ast.Tuple(items) | ast.List(items):
                parts = [self.fresh() for _ in items]
                pattern = self.at(ast.Tuple(list(map(self.name, parts)), ast.Store()))
                stores = [s for t, p in zip(items, parts, strict=True) for s in self.store(t, p)]
                return [Assign(self.origin, [pattern], value), *stores]
        raise self.source.error(
            target,
            "only a local name, or an item of one, can be assigned; build the new value instead",
        )

    def augment(self, node: ast.AugAssign) -> Block:
        target = node.target
        if isinstance(target, ast.Name):
            value = self.at(ast.BinOp(target, node.op, node.value))
            if isinstance(node.op, ast.Add | ast.Mult | ast.BitOr):
                return [Update(node, target.id, value, [node.value], augmented=True)]
            return [Assign(node, [target], value)]
        held = self.fresh()
        value = self.at(ast.BinOp(target, node.op, node.value))
        value.in_place = True  # `aliasing` asks whether the item is a list that others hold
        return [self.let(held, value), *self.store(target, held)]

    def method(self, call: ast.expr) -> Block:
        """A statement such as `items.append(x)`, or nothing for any other expression."""
        match call:
            case ast.Call(ast.Attribute(ast.Name(name) as items, method), args, []) if (
                method != "pop"
                and len(args) in _METHODS.get(method, ())
                and not any(isinstance(arg, ast.Starred) for arg in args)
            ):
                if method == "append":
                    value = self.call("add", items, self.call("make_list", *args))
                elif method == "extend":
                    value = self.call("add", items, self.call(Class("list"), *args))
                else:
                    function = prelude.merge if method == "update" else getattr(prelude, method)
                    value = self.call(function, items, *args)
                return [Update(self.origin, name, value, args)]
        return []

    def leave(self, value: ast.expr, loop: _Loop | None) -> Block:
        """`return value`."""
        if loop is None:
            if isinstance(value, ast.Call) and getattr(value.func, "attr", "") == "pop":
                held = self.fresh()
                return [*self.assign([self.name(held)], value), Return(value, self.name(held))]
            return [Return(self.origin, value)]
        loop.returns = True
        flags = [self.let(flag, self.constant(True)) for flag in (loop.returned, loop.stop)]
        return [*self.assign([self.name(loop.result)], value), *flags, Continue(self.origin)]

    def counting(self, target: ast.expr, items: ast.expr) -> tuple[Block, ast.expr, Block]:
        """What comes before a `for` loop, its test, and how its body begins."""
        sequence, size, index = self.fresh(), self.fresh(), self.fresh()
        before: Block = [
            self.let(sequence, self.call("iterable", items)),
            self.let(size, self.call("len", self.name(sequence))),
            self.let(index, self.constant(0)),
        ]
        item = self.at(ast.Subscript(self.name(sequence), self.name(index), ast.Load()))
        following = self.let(index, self.call("add", self.name(index), self.constant(1)))
        test = self.at(ast.Compare(self.name(index), [ast.Lt()], [self.name(size)]))
        return before, test, [*self.assign([target], item), following]

    def walked(self, node: ast.For) -> tuple[ast.expr, ast.expr]:
        """A loop's target and items. One that only counts a list's items may assign to them."""
        match node.target, node.iter:
            case ast.Tuple([index, ast.Name("_")]), ast.Call(
                ast.Name("enumerate"), [ast.Name(name) as items], []
            ) if _only_indexes(node.body, name) and not _reads(self.function, "_"):
                return index, self.call("make_range", self.call("len", items))
        return node.target, node.iter

    def loop(self, node: ast.For | ast.While, outer: _Loop | None) -> Block:
        loop = _Loop(self.fresh(), self.fresh(), self.fresh())
        if isinstance(node, ast.For):
            steps, test, body = self.counting(*self.walked(node))
        else:
            steps, test, body = [], node.test, []
        endless = isinstance(test, ast.Constant) and bool(test.value)
        body += self.block(node.body, loop)
        self.origin = node
        if loop.breaks or loop.returns:
            steps.append(self.let(loop.stop, self.constant(False)))
            going = self.at(ast.UnaryOp(ast.Not(), self.name(loop.stop)))
            test = going if endless else self.at(ast.BoolOp(ast.And(), [going, test]))
        if loop.returns:
            steps.append(self.let(loop.returned, self.constant(False)))
            steps.append(self.let(loop.result, self.call("unset")))
        steps.append(While(node, test, body))
        if loop.returns:
            leaving = self.leave(self.name(loop.result), outer)
            if endless and not loop.breaks:
                return steps + leaving
            steps.append(If(node, self.name(loop.returned), leaving, []))
        orelse = self.block(node.orelse, outer)
        if loop.breaks and orelse:
            return [*steps, If(node, self.name(loop.stop), [], orelse)]
        return steps + orelse

    def comprehension(self, node: Comprehension) -> Block:
        result = self.fresh()
        if isinstance(node, ast.DictComp):
            empty = self.at(ast.Dict([], []))
            grown = self.call("setitem", self.name(result), node.key, node.value)
        else:
            empty = self.call("make_list")
            grown = self.call("add", self.name(result), self.call("make_list", node.elt))
        steps: Block = [self.let(result, grown)]
        for clause in reversed(node.generators):
            for condition in reversed(clause.ifs):
                steps = [If(node, condition, steps, [])]
            items = self.name(FIRST_ITERABLE) if clause is node.generators[0] else clause.iter
            before, test, body = self.counting(clause.target, items)
            steps = [*before, While(node, test, body + steps)]
        return [self.let(result, empty), *steps, Return(node, self.name(result))]


def _reads(root: ast.AST, name: str) -> bool:
    names = (node for node in ast.walk(root) if isinstance(node, ast.Name) and node.id == name)
    return any(isinstance(node.ctx, ast.Load) for node in names)


def _only_indexes(body: list[ast.stmt], name: str) -> bool:
    """Whether statements assign single items of a list, and do nothing that changes its length."""
    nodes = [node for statement in body for node in ast.walk(statement)]
    items = [
        node
        for node in nodes
        if isinstance(node, ast.Subscript) and getattr(node.value, "id", None) == name
        if not isinstance(node.slice, ast.Slice) and not isinstance(node.ctx, ast.Del)
    ]
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
    return len(uses) == len(items) and any(isinstance(node.ctx, ast.Store) for node in items)


def _is_pattern(target: ast.expr) -> bool:
    if isinstance(target, ast.Tuple | ast.List):
        return all(map(_is_pattern, target.elts))
    return any(names_in(target))
