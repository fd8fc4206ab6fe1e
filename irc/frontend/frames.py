"""The compiler's state at one point in a function, and the values that names have there.

A value is a node, or something known at compile time that becomes a node only if it must: a live
Python object, or a function. A local function is compiled where it is used, not where it is
defined, so it sees the enclosing variables as they are then, as in Python.
"""

import ast
import builtins
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from irc.errors import CompileError, did_you_mean
from irc.frontend.definition import Definition, Names
from irc.frontend.library import Library
from irc.ir.builtins import ARITY
from irc.ir.nodes import Apply, Builtin, Const, Graph, Node, Param

_BUILTINS = {name: Const(Builtin(name)) for name in ARITY}


@dataclass(slots=True, eq=False)
class Static:
    value: Any


@dataclass(slots=True, eq=False)
class Function:
    definition: Definition
    defaults: dict[str, "Value"]
    python: FunctionType  # the outermost function around it, which has the globals and cells
    parent: Definition | None = None


Value = Node | Static | Function


@dataclass
class Unit:
    """One module in the making."""

    for_file: bool
    compile_body: Callable[["Frame"], None]
    getter: Function | None = None  # the function whose result is the rule
    rule_arity: int = 0  # how many arguments the rule gets, where its operator says
    library: Library | None = None  # set while a definition is compiled
    cells: dict[FunctionType, dict[str, Param]] = field(default_factory=dict)  # see `Maker`
    graphs: list[Graph] = field(default_factory=list)
    instances: dict[Hashable, Graph] = field(default_factory=dict)
    functions: dict[FunctionType, Function] = field(default_factory=dict)
    raises: bool = False  # whether any graph has a `raise`
    statements: set[Apply] = field(default_factory=set)  # calls made for their effect alone

    def new_graph(self, name: str, parameters: list[str]) -> Graph:
        self.graphs.append(Graph(name, [Param(parameter) for parameter in parameters]))
        return self.graphs[-1]

    def instance(self, function: Function, user: "Frame | None") -> Graph:
        """The function's graph, for the values that its captured variables now have."""
        outer = user.around(function) if user else None
        captured = outer.captures(function) if outer else []
        key = (function, *((name, f.env.get(name), name in f.later) for f, name in captured))
        if key not in self.instances:
            definition = function.definition
            graph = self.instances[key] = self.new_graph(definition.name, definition.parameters)
            env: dict[str, Value] = dict(zip(definition.parameters, graph.params, strict=True))
            self.compile_body(Frame(self, function, graph, env, outer))
        return self.instances[key]


@dataclass(slots=True, eq=False)
class Frame:
    unit: Unit
    function: Function
    graph: Graph
    env: dict[str, Value]
    outer: "Frame | None"
    later: Names = frozenset()  # the names that may yet be assigned

    def error(self, node: ast.AST, message: str) -> CompileError:
        return self.function.definition.source.error(node, message)

    def emit(self, builtin: str, *args: Any) -> Apply:
        return self.graph.apply(_BUILTINS[builtin], *args)

    def branch(self, name: str, parameters: list[str] | None = None) -> "Frame":
        """A frame for a new graph inside this one, in which `parameters` are bound afresh."""
        graph = self.unit.new_graph(name, parameters or [])
        env = self.env | {param.name: param for param in graph.params}
        return Frame(self.unit, self.function, graph, env, self.outer, self.later)

    def choose(self, condition: Node, if_true: "Frame", if_false: "Frame") -> Apply:
        return self.graph.apply(self.emit("Switch", condition, if_true.graph, if_false.graph))

    def around(self, function: Function) -> "Frame | None":
        """The frame of the function whose body defines `function`."""
        frame: Frame | None = self
        while frame and frame.function.definition is not function.parent:
            frame = frame.outer
        return frame

    def owner(self, name: str) -> "Frame | None":
        frame: Frame | None = self
        while frame and name not in frame.function.definition.locals and name not in frame.env:
            frame = frame.outer
        return frame

    def captures(self, function: Function) -> list[tuple["Frame", str]]:
        """The variables that a function defined here reads, also through other local functions."""
        found: dict[tuple[Frame, str], None] = {}
        pending = [(self, function)]
        for frame, reader in pending:
            for name in sorted(reader.definition.free):
                owner = frame.owner(name)
                if owner and (owner, name) not in found:
                    found[owner, name] = None
                    value = owner.env.get(name)
                    if isinstance(value, Function) and (around := owner.around(value)):
                        pending.append((around, value))
        return list(found)

    def lookup(self, node: ast.Name) -> Value:
        name, python = node.id, self.function.python
        if owner := self.owner(name):
            if name in owner.env:
                return owner.env[name]
            raise self.error(node, f"`{name}` has no value here; assign it first")
        if name in python.__code__.co_freevars and python.__closure__:
            if python in self.unit.cells:
                return self.unit.cells[python][name]
            try:
                cell = python.__closure__[python.__code__.co_freevars.index(name)]
                return Static(cell.cell_contents)
            except ValueError:
                raise self.error(node, f"`{name}` has no value yet; assign it first") from None
        for namespace in (python.__globals__, vars(builtins)):
            if name in namespace:
                return Static(namespace[name])
        known = [*self.function.definition.locals, *python.__globals__, *vars(builtins)]
        hint = did_you_mean(name, sorted(known)) or "; define or import it"
        raise self.error(node, f"`{name}` is not defined{hint}")
