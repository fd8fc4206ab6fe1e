"""The names that a rule or a definition calls."""

from dataclasses import dataclass, field
from typing import Any

from irc.ir.builtins import TYPE_NAMES
from irc.ir.nodes import Builtin, Class, Const, Module, Prim
from irc.passes.sweep import graphs_of


@dataclass
class References:
    operators: set[str] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)
    members: set[str] = field(default_factory=set)  # what `getattr` is asked for

    def __bool__(self) -> bool:
        return bool(self.operators or self.functions or self.members)

    def update(self, other: "References") -> None:
        self.operators |= other.operators
        self.functions |= other.functions
        self.members |= other.members

    def without(self, other: "References") -> "References":
        return References(
            self.operators - other.operators,
            self.functions - other.functions,
            self.members - other.members,
        )

    def _add(self, constant: Any) -> None:
        kind = type(constant)
        if kind is Builtin and constant.name.startswith("ops."):
            self.operators.add(constant.name.removeprefix("ops."))
        elif kind is Builtin or (kind is Class and constant.name in TYPE_NAMES):
            self.functions.add(constant.name)
        elif kind is Class or kind is Prim:
            self.operators.add(constant.name)
        elif kind is tuple or kind is list:
            for item in constant:
                self._add(item)


def references(module: Module) -> References:
    found = References()
    for graph in graphs_of(module):
        for node in graph.nodes:
            for operand in (node.callee, *node.args):
                if type(operand) is Const:
                    found._add(operand.value)
            match node.callee, node.args:
                case Const(Builtin("getattr" | "hasattr")), (_, Const(str(member)), *_):
                    found.members.add(member)
        if type(graph.output) is Const:
            found._add(graph.output.value)
    return found
