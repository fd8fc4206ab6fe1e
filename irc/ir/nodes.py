"""The nodes of the generic IR.

A graph is a function: parameters, applications and one output. A node may name nodes of an
enclosing graph, so a graph used as a value is a closure. Only what the output needs is evaluated.
Nodes and graphs hash by identity; their names are labels and carry no meaning.
"""

import struct
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True, slots=True)
class Builtin:
    """A function of the evaluator's closed table; `irc.ir.builtins` lists the language's own."""

    name: str


@dataclass(frozen=True, slots=True)
class Class:
    """An operator class by its bare name, or a type in `irc.ir.builtins.TYPE_NAMES`."""

    name: str


@dataclass(frozen=True, slots=True, eq=False)
class Prim:
    """An operator instance. With `settings_trail`, its attributes follow its inputs in a call."""

    name: str
    attributes: dict[str, Any] = field(default_factory=dict)
    settings_trail: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Host:
    """A live Python callable, such as a Program or `irc.grad`. No file can hold one."""

    function: Any


@dataclass(frozen=True, slots=True)
class Namespace:
    """A module's name: the first argument of `resolve`. It is never imported."""

    name: str


@dataclass(frozen=True, slots=True)
class Symbol:
    """A name inside a namespace: the second argument of `resolve`."""

    name: str


@dataclass(frozen=True, slots=True)
class Token:
    """A state token, which orders effects and has no value."""

    kind: str = "U"


@dataclass(frozen=True, slots=True)
class ArrayType:
    """The declared type of a model's input. A size is an int, a name, or None if unknown."""

    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...] | None  # None: the rank is unknown too


@dataclass(slots=True, eq=False)
class Const:
    """A constant, which belongs to no graph.

    The value is None, a bool, int, float or str, an array, a dtype, a tuple or list of these, a
    Graph, or one of the classes above.
    """

    value: Any


@dataclass(slots=True, eq=False)
class Param:
    name: str = ""
    type: Any = None  # an ArrayType, a Token or a tuple of these; None in a rule


@dataclass(slots=True, eq=False)
class Weight:
    """A model's stored tensor, under the user's name. Like a constant, it belongs to no graph."""

    name: str
    value: np.ndarray[Any, Any]


@dataclass(slots=True, eq=False, repr=False)
class Apply:
    callee: "Node"
    args: tuple["Node", ...]
    name: str = ""

    @property
    def operands(self) -> tuple["Node", ...]:
        return (self.callee, *self.args)


Node = Const | Param | Weight | Apply


@dataclass(slots=True, eq=False, repr=False)
class Graph:
    """`nodes` says which applications the graph owns; `irc.ir.scopes` gives their order."""

    name: str = ""
    params: list[Param] = field(default_factory=list)
    nodes: list[Apply] = field(default_factory=list)
    output: Node = field(default_factory=lambda: Const(None))

    def apply(self, callee: Any, *args: Any) -> Apply:
        """Append an application. Whatever is not a node becomes a constant."""
        node = Apply(as_node(callee), tuple(map(as_node, args)))
        self.nodes.append(node)
        return node


@dataclass(slots=True, eq=False, repr=False)
class Module:
    """The contents of one file. Its graphs are those that the entry reaches."""

    entry: Graph
    weights: list[Weight] = field(default_factory=list)
    is_rule: bool = False
    takes_self: bool = False  # the entry's first parameter is the forward operator
    operator: str | None = None  # the operator whose rule this is, where that is known
    producer: str = "irc"
    metadata: dict[str, str] = field(default_factory=dict)  # kept in the entry graph's attributes
    producer_version: str = ""  # irc leaves its own out, so that an upgrade changes no file
    # The name (or "") and type of each result, as a file states them. Only for showing.
    declared_outputs: list[tuple[str, Any]] = field(default_factory=list)
    data_files: list[Path] = field(default_factory=list)  # the external data that was read

    @property
    def defines(self) -> str | None:
        """The operator or function whose definition this is, if it is one."""
        return self.metadata.get("definition")


_NODE_TYPES = frozenset([Const, Param, Weight, Apply])
_SELF_KEYED = frozenset([str, int, bool, type(None), Builtin])


def as_node(value: Any) -> Node:
    return value if type(value) in _NODE_TYPES else Const(value)


def constant_key(value: Any) -> Hashable:
    """Equal for constants of the same type and bits: 1, 1.0 and True differ, as do 0.0 and -0.0."""
    if type(value) in _SELF_KEYED:
        return (type(value).__name__, value)
    if isinstance(value, np.ndarray | np.generic):
        return ("array", value.dtype.name, value.shape, value.tobytes())
    if isinstance(value, float):
        return ("float", struct.pack("<d", value))
    if isinstance(value, complex):
        return ("complex", struct.pack("<dd", value.real, value.imag))
    if isinstance(value, tuple | list):
        return (type(value).__name__, *map(constant_key, value))
    if isinstance(value, Prim):
        attributes = ((k, constant_key(value.attributes[k])) for k in sorted(value.attributes))
        return ("prim", value.name, value.settings_trail, *attributes)
    if isinstance(value, np.dtype):
        return ("dtype", value.name)
    return (type(value).__name__, value)
