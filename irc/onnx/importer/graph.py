"""An ONNX model as plain data. Nodes are in an order in which they can run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from irc.core.spec import Spec
from irc.core.tensor import NDArray

GraphPath = tuple[
    tuple[str, str], ...
]  # to a subgraph: at each level, a node's result and attribute


class Place(NamedTuple):
    """Where a file stores a weight, in the graph at `path`.

    `name` is an initializer or a Constant's result, or a result of the node with the `attribute`.
    """

    path: GraphPath
    name: str
    transposed: bool = False
    attribute: str = ""


class Attribute(NamedTuple):
    """`kind` is an AttributeProto type. In a function, `reference` names the caller's attribute."""

    kind: int
    value: Any
    reference: str = ""


@dataclass(eq=False, slots=True)
class Node:
    op_type: str
    domain: str
    overload: str
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Attribute]
    padding_row: int | None = None  # of an embedding: the row that gets no gradient

    @property
    def label(self) -> str:
        """The node's name, or for one that has none the name of its result."""
        return repr(self.name or next(filter(None, self.outputs), ""))

    @property
    def qualified_type(self) -> str:
        name = f"{self.domain}.{self.op_type}" if self.domain else self.op_type
        return name if name.isprintable() else repr(name)

    @property
    def operator(self) -> tuple[str, str]:
        return self.domain, self.op_type

    @property
    def callee(self) -> tuple[str, str, str]:
        return self.domain, self.op_type, self.overload

    @property
    def subgraphs(self) -> list["Graph"]:
        if not self.attributes:
            return []
        return [a.value for a in self.attributes.values() if isinstance(a.value, Graph)]

    @property
    def reads(self) -> tuple[str, ...]:
        """Its inputs, and what its subgraphs read from outside. A name may repeat."""
        if not self.attributes and all(self.inputs):
            return self.inputs
        captured = (name for graph in self.subgraphs for name in graph.captures)
        return (*filter(None, self.inputs), *captured)


@dataclass(eq=False)
class Graph:
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    initializers: dict[str, NDArray]
    nodes: list[Node]
    output_sizes: tuple[tuple[Any, ...], ...] = ()  # as declared; () where they are not
    input_ranks: tuple[int, ...] = ()  # as declared; 0 where they are not

    @cached_property
    def captures(self) -> tuple[str, ...]:
        own = {*self.inputs, *self.initializers, *(y for n in self.nodes for y in n.outputs)}
        read = [*(name for node in self.nodes for name in node.reads), *self.outputs]
        return tuple(dict.fromkeys(name for name in read if name not in own))

    @cached_property
    def released(self) -> list[list[str]]:
        """For each node, the names that nothing after it reads."""
        last = {name: k for k, n in enumerate(self.nodes) for name in (*n.reads, *n.outputs)}
        released: list[list[str]] = [[] for _ in self.nodes]
        for name in last.keys() - set(self.outputs):
            released[last[name]].append(name)
        return released

    def all_nodes(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            for graph in node.subgraphs:
                yield from graph.all_nodes()


@dataclass(eq=False)
class Function:
    body: Graph
    opset: int
    defaults: dict[str, Attribute] = field(default_factory=dict)


@dataclass(eq=False)
class Definition:
    """A whole model. `inputs` leaves out those that have an initializer."""

    graph: Graph
    opset: int
    inputs: dict[str, Spec]
    any_rank: frozenset[str]  # the inputs that declare no shape
    functions: dict[tuple[str, str, str], Function]
    data_files: list[Path]
    defaults: dict[str, Spec]  # the inputs that have an initializer
    discrete_outputs: frozenset[str]  # declared as tensors of integers, bools or strings
    places: dict[str, list[Place]] = field(default_factory=dict)  # of each initializer
    from_constants: frozenset[str] = frozenset()  # initializers that were Constant nodes
    untied: list[str] = field(default_factory=list)  # initializers that were Identity nodes
