"""The names that a rule or a definition calls."""

from dataclasses import dataclass, field
from typing import Any

from irc.ir.builtins import TYPE_NAMES
from irc.ir.nodes import Builtin, Class, Const, Module, Prim
from irc.ir.scopes import builtin_of
from irc.passes.sweep import live_nodes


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
    for graph, nodes in live_nodes(module).items():
        operands = [graph.output]
        for node in nodes:
            operands.append(node.callee)
            operands += node.args
            if builtin_of(node) in ("getattr", "hasattr") and type(node.args[1]) is Const:
                found.members.add(node.args[1].value)
        for operand in operands:
            if type(operand) is Const and type(operand.value) not in (str, int):
                found._add(operand.value)
    return found
