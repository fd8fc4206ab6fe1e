"""A graph as a flat list of steps over numbered slots, which is what the interpreter runs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from irc.ir.nodes import Const, Graph, Node, Weight
from irc.ir.scopes import Scopes, graph_of


class Step(NamedTuple):
    """`slots[result] = slots[callee](*slots[args])`, or, with `code`, a closure over the args."""

    result: int
    callee: int
    args: tuple[int, ...]
    code: "Code | None"
    released: list[int]  # slots that no later step reads
    name: str


@dataclass(eq=False, repr=False)
class Code:
    """Slots hold the parameters, then the captured values, then what `rest` starts them with."""

    name: str
    arity: int
    rest: list[Any] = field(default_factory=list)
    weights: list[tuple[int, str]] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    output: int = 0


def flatten(entry: Graph, meaning: Callable[[Any], Any]) -> Code:
    """`meaning` turns a constant into its run-time value."""
    scopes = Scopes(entry)
    codes = {graph: Code(graph.name, len(graph.params)) for graph in scopes.graphs}
    for graph in scopes.graphs:
        _fill(graph, scopes, codes, meaning)
    return codes[entry]


def _fill(
    graph: Graph, scopes: Scopes, codes: dict[Graph, Code], meaning: Callable[[Any], Any]
) -> None:
    code = codes[graph]
    slots: dict[Node, int] = {n: k for k, n in enumerate([*graph.params, *scopes.free[graph]])}

    def slot(node: Node) -> int:
        if node not in slots:
            inner = graph_of(node)
            code.rest.append(meaning(node.value) if type(node) is Const and not inner else None)
            slots[node] = len(slots)
            if inner:
                captured = tuple(slots[free] for free in scopes.free[inner])
                code.steps.append(Step(slots[node], 0, captured, codes[inner], [], ""))
            elif type(node) is Weight:
                code.weights.append((slots[node], node.name))
        return slots[node]

    for node in scopes.schedule(graph):
        callee, *args = map(slot, node.operands)
        code.steps.append(Step(slot(node), callee, tuple(args), None, [], node.name))
    code.output = slot(graph.output)
    last_reader = {k: step for step in code.steps for k in (step.callee, *step.args)}
    for k, step in last_reader.items():
        if k != code.output:
            step.released.append(k)
