"""Which branches of a rule run, and the variants of a sample that may reach the others."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from irc import dtypes
from irc.errors import Error
from irc.ir.nodes import Apply, Builtin, Const, Graph, Host, Module
from irc.ir.order import Order
from irc.ir.scopes import builtin_of, graph_of
from irc.ir.text.printer import Listing
from irc.ops.base import Operator
from irc.ops.cases import Case, Draw
from irc.runtime.program import Rule
from irc.support import tree

_LONGEST_CONDITION = 90


class Branches:
    """A rule whose functions note that they ran. `reached` holds those that a caller has kept."""

    def __init__(self, module: Module, name: str) -> None:
        self.module, self._order = module, Order(module.entry)
        self.reached: set[Graph] = set()
        self._entered: set[Graph] = set()
        self.rule = Rule(self._instrumented(), name)

    def _instrumented(self) -> Module:
        """A copy in which each function first calls `_enter`."""
        graphs = {graph: Graph(graph.name, graph.params) for graph in self._order.graphs}
        copies: dict[object, Apply] = {}

        def copied(node: object) -> object:
            if isinstance(node, Const) and isinstance(node.value, Graph):
                return graphs[node.value]
            return copies.get(node, node)

        for item in self._order.finished:
            if isinstance(item, Apply):
                copies[item] = graphs[self._order.owner[item]].apply(*map(copied, item.operands))
            else:
                note = graphs[item].apply(Host(partial(self._enter, item)))
                graphs[item].output = graphs[item].apply(
                    Builtin("Depend"), copied(item.output), note
                )
        return replace(self.module, entry=graphs[self.module.entry])

    def _enter(self, graph: Graph) -> None:
        self._entered.add(graph)

    @contextmanager
    def recording(self) -> Iterator[set[Graph]]:
        """Yield a set that receives the functions which run in the block."""
        self._entered = set()
        try:
            yield self._entered
        finally:
            self._entered = set()

    def owner(self, item: Apply | Graph) -> Graph:
        return item if isinstance(item, Graph) else self._order.owner[item]

    def unreached(self) -> list[Graph]:
        """The outermost functions that never ran, but for those that only raise an error."""
        users = self._order.users()
        return [
            graph
            for graph in self._order.graphs
            if graph not in self.reached
            and not self.reached.isdisjoint(users[graph])
            and not any(builtin_of(node) == "raise" for node in self._order.nodes[graph])
        ]

    @cached_property
    def _listing(self) -> Listing:
        listing = Listing(self.module, abbreviate=True)
        listing.assign_names()
        return listing

    def describe(self, graph: Graph) -> str:
        """A function under the name that `irc show` gives it, with the condition that picks it."""
        listing = self._listing
        for node in listing.forms:
            arms = [graph_of(arg) for arg in node.args[1:]]
            if builtin_of(node) == "Switch" and graph in arms:
                test = node.args[0]
                text = listing.expression(test)
                if isinstance(test, Apply) and test in listing.statements:
                    text = listing.definition(test)
                if len(text) > _LONGEST_CONDITION:
                    text = f"{text[:_LONGEST_CONDITION]}..."
                return f"{listing.names[graph]}, where `{text}` is {arms[0] is graph}"
        return listing.names[graph]

    @cached_property
    def _constants(self) -> list[object]:
        nodes = (node for graph in self._order.graphs for node in self._order.uses(graph))
        return tree.leaves([node.value for node in nodes if isinstance(node, Const)])

    def named_dtypes(self) -> list[str]:
        """The narrow floats that the rule names, and so may treat in a way of their own."""
        names = {str(value) for value in self._constants if isinstance(value, np.dtype | str)}
        return [name for name in narrow_floats() if name in names]

    def variants(self, cls: type[Operator], sample: Case) -> Iterator[Case]:
        """The sample in complex numbers, and with each attribute at the values in the rule."""
        yield Case(tree.map_leaves(_in_complex, sample.inputs), sample.attributes)
        try:
            attributes = cls(**sample.attributes).attributes
        except Error:
            return
        words = {value for value in self._constants if isinstance(value, str)}
        if "format" in words:
            words.add("data_format")
        for key, present in attributes.items():
            for value in self._values_like(present) if key in words else ():
                if value != present:
                    yield Case(sample.inputs, sample.attributes | {key: value})

    def _values_like(self, present: object) -> Sequence[object]:
        if isinstance(present, bool):
            return [False, True]
        if isinstance(present, int | float):
            numbers = {x for x in self._constants if isinstance(x, int | float)}
            near = {x + step for x in numbers for step in (-1, 0, 1)}
            return sorted(x if isinstance(present, int) else float(x) for x in near)
        if isinstance(present, str | np.dtype):
            kind = str if isinstance(present, str) else np.dtype
            return list(dict.fromkeys(x for x in self._constants if isinstance(x, kind)))
        return []


def narrow_floats() -> list[str]:
    floats = [d for d in dtypes.SUPPORTED if dtypes.is_float(d) and 2 <= d.itemsize <= 4]
    return sorted((dtype.name for dtype in floats), reverse=True)


def _in_complex(leaf: object) -> object:
    if not isinstance(leaf, Draw | np.ndarray):
        return leaf

    def make(rng: np.random.Generator) -> object:
        x = np.asarray(leaf.make(rng) if isinstance(leaf, Draw) else leaf)
        return x + 0.1j * rng.uniform(1, 2, x.shape) if x.dtype == dtypes.FLOAT64 else x

    return Draw(make)
