"""Refuses a change in place that Python would show through another name.

The IR's lists and dicts are values, so `items.append(x)` rebinds `items`. That is Python's meaning
only if the function made the object and nothing else that is still read can reach it. To know, this
tracks for each name the places where its object, and the objects inside it, may have been made.
"""

import ast
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import Enum
from types import FunctionType
from typing import Any, Protocol

from irc.frontend import prelude
from irc.frontend.definition import Definition
from irc.frontend.steps import Assign, Block, Continue, Define, If, Raise, Return, Update, While
from irc.ir.builtins import ARITY, TYPE_NAMES
from irc.ir.nodes import Builtin, Class, Prim

_NEW_CONTAINERS = ("list", "dict", "sorted", "make_list")
_NEW_ARRAYS = ("zeros", "ones", "full", "zeros_like", "ones_like", "full_like", "eye", "arange")
_NUMBERS = ("len", "int", "float", "bool", "str", "isinstance", "make_range", "any", "all")
_ARRAY_METHODS = ("reshape", "transpose", "astype", "sum", "mean", "index", "count")
_VIEWS = ("iterable", "enumerate", "zip", "reversed")  # Python reads through these as it goes
_GUARDS = {ast.Mult: prelude.multiply_shared, ast.BitOr: prelude.or_shared}


@dataclass(frozen=True)
class _Site:
    """Where an object was made. In a loop, `old` tells earlier objects from the newest."""

    node: ast.AST | None
    container: bool = False
    old: bool = False


_OUTSIDE = _Site(None)
Sites = frozenset[_Site]


@dataclass(frozen=True)
class _Object:
    made: Sites = frozenset()
    holds: Sites = frozenset()
    watches: Sites = frozenset()  # what an iterator walks

    def __or__(self, other: "_Object") -> "_Object":
        return _Object(
            self.made | other.made, self.holds | other.holds, self.watches | other.watches
        )

    @property
    def reach(self) -> Sites:
        return self.made | self.holds | self.watches

    @property
    def item(self) -> "_Object":
        return _Object(self.holds, self.holds)


_FOREIGN = _Object(frozenset([_OUTSIDE]), frozenset([_OUTSIDE]))
State = dict[str, _Object]


class Names(Protocol):
    def resolve(self, node: ast.expr) -> Any:
        """What an outer name stands for (an IR constant if it is one), or None."""

    def result_of(self, function: FunctionType) -> "Result":
        """What a helper returns."""


class Result(Enum):
    SHARED = "an object that other code may hold"
    NEW = "an object that the function made"
    NEW_CONTAINER = "a list or dict that the function made"


def returned_by(definition: Definition, names: Names) -> Result:
    checker = _Checker(definition, names)
    checker.follows_helpers = True
    checker.block(definition.body, {}, [])
    sites = _union(result.made for result in checker.results)
    if any(site.node is None for site in sites):
        return Result.SHARED
    return Result.NEW_CONTAINER if all(site.container for site in sites) else Result.NEW


def check_aliasing(definition: Definition, names: Names, owned: Collection[str] = ()) -> None:
    """`owned` are the enclosing function's lists that this one alone uses, and so may change."""
    updates = [step for step in definition.steps if isinstance(step, Update)]
    for update in updates:
        if update.name not in definition.locals and update.name not in owned:
            raise definition.source.error(
                update.origin,
                f"`{update.name}` belongs to an enclosing scope and cannot be changed here; "
                "return the new value instead",
            )
    if not updates:
        return
    checker = _Checker(definition, names)
    checker.start |= {name: _new(ast.Name(name), _FOREIGN.holds, True) for name in owned}
    checker.block(definition.body, {}, [])
    for step, adder in checker.adders.items():
        assert isinstance(step.value, ast.BinOp)
        function = ast.copy_location(ast.Constant(adder), step.value)
        call = ast.Call(function, [step.value.left, step.value.right], [])
        step.value = ast.copy_location(call, step.value)


def _join(states: Iterable[State | None]) -> State | None:
    reached = [state for state in states if state is not None]
    if not reached:
        return None
    joined: State = {}
    for state in reached:
        for name, value in state.items():
            joined[name] = joined.get(name, value) | value
    return joined


class _Checker:
    def __init__(self, definition: Definition, names: Names) -> None:
        self.definition = definition
        self.names, self.resolve = names, names.resolve
        self.results: list[_Object] = []
        self.adders: dict[Assign | Update, Any] = {}  # each `+=` that is more than `+`
        # What a helper returns matters only where something is changed in place.
        self.follows_helpers = any(
            isinstance(s, Update) and not s.augmented for s in definition.steps
        )
        self.start: State = dict.fromkeys(definition.parameters, _FOREIGN)

    def block(self, block: Block, state: State, continued: list[State]) -> State | None:
        state = dict(state or self.start)
        for step in block:
            after: State | None = state
            match step:
                case Assign():
                    self.age(step.value, state)
                    if getattr(step.value, "in_place", False):
                        self.check_item(step, state)
                    pairs = [pair for t in step.targets for pair in _pairs(t, step.value)]
                    for target, value in [(t, self.value(v, state)) for t, v in pairs]:
                        self.bind(target, value, state)
                case Define():
                    defaults = [*step.function.args.defaults, *step.function.args.kw_defaults]
                    state[step.name] = _Object(holds=self.reach(filter(None, defaults), state))
                case Update():
                    self.age(step.value, state)
                    self.update(step, state)
                case If():
                    after = _join(self.block(b, state, continued) for b in (step.body, step.orelse))
                case While():
                    after = self.loop(step, state)
                case Continue():
                    continued.append(state)
                    return None
                case Return():
                    self.results.append(self.value(step.value, state))
                    return None
                case Raise():
                    return None
            if after is None:
                return None
            state = after
        return state

    def loop(self, step: While, state: State) -> State:
        while True:
            continued: list[State] = []
            end = self.block(step.body, state, continued)
            joined = _join([state, end, *continued]) or {}
            if joined == state:
                return state
            state = joined

    def age(self, expression: ast.expr, state: State) -> None:
        """What the expression made on an earlier trip is not what it makes now."""
        nodes = set(ast.walk(expression))

        def aged(sites: Sites) -> Sites:
            return frozenset(
                _Site(site.node, site.container, True) if site.node in nodes else site
                for site in sites
            )

        for name, value in state.items():
            if any(site.node in nodes for site in value.reach):
                state[name] = _Object(aged(value.made), aged(value.holds), aged(value.watches))

    def bind(self, target: ast.expr, value: _Object, state: State) -> None:
        if isinstance(target, ast.Name):
            state[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            for part in target.elts:
                if isinstance(part, ast.Starred):
                    self.bind(part.value, _new(part, value.holds, container=True), state)
                else:
                    self.bind(part, value.item, state)

    def update(self, step: Update, state: State) -> None:
        target = state.get(step.name, _Object())
        changed = target.made
        result = target | _Object(holds=_union(self.value(v, state).reach for v in step.stored))
        if step.augmented and not _may_be_container(self.value(step.stored[0], state)):
            # This is arithmetic unless the name holds a list, which may show only at run time.
            operation = step.value
            assert isinstance(operation, ast.BinOp)
            changed = frozenset(site for site in target.made if site.container)
            unknown = frozenset(filter(_may_be_any_type, target.made))
            if not changed:
                result = self.value(operation, state)
            if isinstance(operation.op, ast.Add) and not isinstance(operation.right, ast.Constant):
                if self.conflict(step, unknown, state):
                    self.adders[step] = prelude.add_to_shared
                elif changed:
                    self.adders.setdefault(step, prelude.add_in_place)
            elif type(operation.op) in _GUARDS and self.conflict(step, unknown, state):
                self.adders[step] = _GUARDS[type(operation.op)]
        if problem := self.conflict(step, changed, state):
            raise self.definition.source.error(
                step.origin,
                f"`{step.name}` {problem}, so it cannot be changed in place; change a copy "
                f"(`{step.name} = list({step.name})`) or build a new value",
            )
        state[step.name] = result

    def conflict(self, step: Update, changed: Sites, state: State) -> str | None:
        """How a change to these objects would show elsewhere, if it would."""
        if any(site.node is None for site in changed):
            return "may be an object that other code holds"
        others = [n for n in step.live - {step.name} if n in state and state[n].reach & changed]
        named = sorted(name for name in others if not name.startswith("."))
        if named:
            return f"may also be reached through `{named[0]}`"
        return "is being iterated" if others else None

    def check_item(self, step: Assign, state: State) -> None:
        """`table[key] += items` changes the list inside the table, whoever else holds it."""
        assert isinstance(step.value, ast.BinOp)
        operands = self.value(step.value.right, state)
        if isinstance(step.value.op, ast.Mult):
            operands = self.value(step.value.left, state)
        if _may_be_container(operands):
            raise self.definition.source.error(
                step.origin,
                "a list inside another value cannot be changed in place; write `a[i] = a[i] + b`",
            )
        if isinstance(step.value.op, ast.Add) and not isinstance(step.value.right, ast.Constant):
            self.adders[step] = prelude.add_to_shared
        elif type(step.value.op) in _GUARDS:
            self.adders[step] = _GUARDS[type(step.value.op)]

    def reach(self, expressions: Iterable[ast.AST], state: State) -> Sites:
        names = _union(self.definition.reads(node) for node in expressions)
        return _union(state[name].reach for name in names if name in state) | {_OUTSIDE}

    def value(self, node: ast.expr, state: State) -> _Object:
        match node:
            case ast.Name(name) if name in self.definition.locals or name in self.start:
                return state.get(name, _Object())
            case ast.Name():
                listed = isinstance(self.resolve(node), list | dict)
                return _FOREIGN | _Object(frozenset([_Site(None, listed)]))
            case ast.Constant() | ast.Compare() | ast.JoinedStr() | ast.UnaryOp():
                return _new(node)
            case ast.List(items) | ast.Tuple(items):
                held = _union(self.value(item, state).reach for item in items)
                return _new(node, held, container=isinstance(node, ast.List))
            case ast.Dict(_, items):
                return _new(node, _union(self.value(v, state).reach for v in items), container=True)
            case ast.Starred(inner):
                return self.value(inner, state).item
            case ast.ListComp() | ast.DictComp():
                # The items may be new lists, which nothing else holds unless they were read.
                return _new(node, self.reach([node], state), container=True)
            case ast.BinOp(left, _, right):
                both = self.value(left, state) | self.value(right, state)
                return _new(node, both.holds, any(site.container for site in both.made))
            case ast.IfExp(_, first, second):
                return self.value(first, state) | self.value(second, state)
            case ast.Subscript(base, key):
                whole = self.value(base, state)
                arrays = frozenset(site for site in whole.made if not site.container)
                if not isinstance(key, ast.Slice):
                    return whole.item | _Object(arrays)  # part of an array is a view of it
                return _new(node, whole.holds, arrays != whole.made) | _Object(arrays)
            case ast.Call():
                return self.call(node, state)
        reach = self.reach([node], state)
        return _Object(reach, reach)

    def makes_an_operator(self, node: ast.AST | None) -> bool:
        made_by = self.resolve(node.func) if isinstance(node, ast.Call) else None
        return isinstance(made_by, Class) and made_by.name not in TYPE_NAMES

    def call(self, node: ast.Call, state: State) -> _Object:
        callee = self.resolve(node.func)
        if isinstance(node.func, ast.Attribute) and node.func.attr == "copy" and callee is None:
            whole = self.value(node.func.value, state)
            return _new(node, whole.holds, any(site.container for site in whole.made))
        match node.func:
            case ast.Attribute(ast.Name(owner), method) if (
                method in _ARRAY_METHODS and owner in self.definition.locals
            ):
                return _computed_from(self.reach([node], state))
            case ast.Call() if self.makes_an_operator(node.func):
                return _new(node)
            case ast.Name(name) if (made := state.get(name, _FOREIGN).made) and all(
                self.makes_an_operator(site.node) for site in made
            ):
                return _new(node)
        if isinstance(callee, Builtin | Class | Prim):
            given = _Object()
            for argument in [*node.args, *(keyword.value for keyword in node.keywords)]:
                given |= self.value(argument, state)
            name = callee.name.removeprefix("F.")
            if name in _NEW_CONTAINERS or name == "tuple":
                held = given.reach if node.keywords or name == "make_list" else given.holds
                return _new(node, held, container=name != "tuple")
            if name in _NEW_ARRAYS or name in _NUMBERS or name.startswith("math."):
                return _new(node)
            if name in _VIEWS:
                return _Object(holds=given.holds, watches=given.made | given.watches)
            if callee.name.startswith(("F.", "ops.")) or isinstance(callee, Prim):
                return _new(node)  # called from Python, these never give a view of an argument
            is_foreign_helper = isinstance(callee, Builtin) and callee.name not in ARITY
            if self.makes_an_operator(node) or (is_foreign_helper and "." not in callee.name):
                return _new(node, given.reach)
            if "." in callee.name or not isinstance(callee, Builtin):
                return _computed_from(given.reach)
        reach = self.reach([node], state)
        if self.follows_helpers and isinstance(callee, FunctionType):
            result = self.names.result_of(callee)
            if result is not Result.SHARED:
                return _new(node, reach, result is Result.NEW_CONTAINER)
        return _Object(reach, reach)


def _pairs(target: ast.expr, value: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    """`a, b = x, y` as two assignments, so that `a` is not taken for `y`."""
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        parts = [*target.elts, *value.elts]
        starred = any(isinstance(part, ast.Starred) for part in parts)
        if not starred and len(target.elts) == len(value.elts):
            return list(zip(target.elts, value.elts, strict=True))
    return [(target, value)]


def _new(node: ast.AST, holds: Sites = frozenset(), container: bool = False) -> _Object:
    return _Object(frozenset([_Site(node, container)]), holds)


def _computed_from(given: Sites) -> _Object:
    """An operator keeps no list that it is given, but its result may be a view of an array."""
    arrays = frozenset(site for site in given if not site.container)
    return _FOREIGN | _Object(arrays, arrays)


def _union(sets: Iterable[frozenset[Any]]) -> frozenset[Any]:
    return frozenset().union(*sets)


def _may_be_container(value: _Object) -> bool:
    return any(site.container for site in value.made)


def _may_be_any_type(site: _Site) -> bool:
    match site.node:
        case ast.BinOp(left, ast.Add(), right):
            return not any(isinstance(side, ast.Constant | ast.Tuple) for side in (left, right))
        case None | ast.Subscript() | ast.Call():
            return True
    return False
