"""What is known about one function from its text: its names, and when each is read and set."""

import ast
from functools import cached_property

from irc.frontend.desugar import FIRST_ITERABLE, Comprehension, FunctionNode, desugar
from irc.frontend.source import Source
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
    assigned_by,
    walk,
)

Names = frozenset[str]
_NONE: Names = frozenset()


def definition_of(source: Source, node: FunctionNode) -> "Definition":
    if node not in source.definitions:
        source.definitions[node] = Definition(source, node)
    return source.definitions[node]


class Definition:
    def __init__(self, source: Source, node: FunctionNode) -> None:
        self.source = source
        self.node = node
        self.name: str = getattr(node, "name", "lambda")
        self.positional = [FIRST_ITERABLE]
        self.positional_only = 0
        self.keyword_only: list[str] = []
        self.vararg = self.kwarg = None
        if not isinstance(node, Comprehension):
            args = node.args
            self.positional = [arg.arg for arg in args.posonlyargs + args.args]
            self.positional_only = len(args.posonlyargs)
            self.keyword_only = [arg.arg for arg in args.kwonlyargs]
            self.vararg = args.vararg.arg if args.vararg else None
            self.kwarg = args.kwarg.arg if args.kwarg else None
        names = [*self.positional, self.vararg, *self.keyword_only, self.kwarg]
        self.parameters = [name for name in names if name]
        self.body = desugar(source, node)
        self.steps = list(walk(self.body))
        # A method call such as `table.append(x)` does not make `table` a local name.
        bound = (s for s in self.steps if isinstance(s, Assign | Define) or _is_augmented(s))
        self.locals = frozenset(self.parameters + assigned_by(list(bound)))
        self.aliasing_checked = False
        self._reads: dict[ast.AST, Names] = {}
        _mark_later(self.body, _NONE, _NONE)
        if any(isinstance(step, If | While | Update) for step in self.steps):
            self._mark_live(self.body, _NONE, _NONE)

    @property
    def signature(self) -> tuple[str, ...]:
        """The parameters as a `def` lists them, stars included."""
        rest = [f"*{self.vararg or ''}"] if self.vararg or self.keyword_only else []
        extra = [f"**{self.kwarg}"] if self.kwarg else []
        return (*self.positional, *rest, *self.keyword_only, *extra)

    @cached_property
    def free(self) -> Names:
        """The names that it takes from around it."""
        names: set[str] = set()
        for step in self.steps:
            if isinstance(step, Define):
                self._collect(step.function, names)
            elif isinstance(step, If | While):
                self._collect(step.test, names)
            elif isinstance(step, Assign | Update | Return | Raise):
                self._collect(step.value, names)
        return frozenset(names - self.locals)

    @cached_property
    def _captured_by(self) -> dict[str, Names]:
        captured: dict[str, Names] = {}
        for step in self.steps:
            if isinstance(step, Define):
                free = definition_of(self.source, step.function).free
                captured[step.name] = captured.get(step.name, _NONE) | free
        return captured

    def reads(self, node: ast.AST) -> Names:
        """The names that an expression reads. A local function reads its own when it is used."""
        if node not in self._reads:
            names: set[str] = set()
            self._collect(node, names)
            pending = list(names)
            while pending:
                more = self._captured_by.get(pending.pop(), _NONE) - names
                names |= more
                pending.extend(more)
            self._reads[node] = frozenset(names)
        return self._reads[node]

    def _collect(self, root: ast.AST, names: set[str]) -> None:
        pending = [root]
        while pending:
            node = pending.pop()
            if type(node) is ast.Name:
                names.add(node.id)
            elif type(node) is ast.Attribute:
                pending.append(node.value)
            elif type(node) is ast.Call:
                pending += [node.func, *node.args, *node.keywords]
            elif type(node) is ast.BinOp:
                pending += [node.left, node.right]
            elif isinstance(node, FunctionNode):
                names |= definition_of(self.source, node).free
                pending += evaluated_outside(node)
            elif type(node) is not ast.Constant:
                pending += ast.iter_child_nodes(node)

    def _mark_live(self, block: Block, live: Names, at_continue: Names) -> Names:
        """Record what is live after each step, and return what is live before the block."""
        for step in reversed(block):
            step.live = live
            match step:
                case Assign() | Update():
                    live = live.difference(step.assigns()) | self.reads(step.value)
                case Define():
                    defaults = map(self.reads, evaluated_outside(step.function))
                    live = (live - {step.name}).union(*defaults)
                case If():
                    branches = (step.body, step.orelse)
                    entries = [self._mark_live(b, live, at_continue) for b in branches]
                    live = self.reads(step.test).union(*entries)
                case While():
                    live |= self.reads(step.test) | step.live_at_head
                    while not (entry := self._mark_live(step.body, live, live)) <= live:
                        live |= entry
                    step.live_at_head = live
                case Return() | Raise():
                    live = self.reads(step.value)
                case Continue():
                    live = at_continue
        return live


def _is_augmented(step: Step) -> bool:
    return isinstance(step, Update) and step.augmented


def _mark_later(block: Block, later: Names, at_continue: Names) -> Names:
    for step in reversed(block):
        if isinstance(step, Return | Raise | Continue):
            later = at_continue if isinstance(step, Continue) else _NONE
        step.later = later
        if isinstance(step, If):
            branches = (step.body, step.orelse)
            later = _NONE.union(*(_mark_later(b, later, at_continue) for b in branches))
        else:
            later = later.union(step.assigns())
            if isinstance(step, While):
                _mark_later(step.body, later, later)
    return later


def evaluated_outside(node: FunctionNode) -> list[ast.expr]:
    """The parts of a nested function that the enclosing one evaluates."""
    if isinstance(node, Comprehension):
        return [node.generators[0].iter]
    defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
    return [*defaults, *getattr(node, "decorator_list", ())]
