"""Removing what no output needs: equations, and the results, tapes, carries and captures of
control flow. It edits control-flow equations in place, so the graph must be a private copy."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from irc.core.control import COND, SCAN, WHILE
from irc.core.graph import Graph
from irc.core.tensor import Equation, Tensor

Mask = list[bool]


def prune(graph: Graph) -> Graph:
    return _pruned(graph, [True] * len(graph.inputs), [True] * len(graph.outputs))


class _Liveness:
    """Which tensors of a graph some of its outputs need. Answers are kept, for nested loops."""

    def __init__(self) -> None:
        self._answers: dict[Any, set[Tensor]] = {}

    def live(self, graph: Graph, wanted: Mask) -> set[Tensor]:
        key = (graph, *wanted)
        if key not in self._answers:
            live = set(compress(graph.outputs, wanted))
            for equation in reversed(graph.equations):
                if live.isdisjoint(equation.outputs):
                    continue
                live.update(equation.sources)
                if equation.primitive in (COND, SCAN, WHILE):
                    live.update(compress(equation.inputs, self.masks(equation, live)[0]))
                else:
                    live.update(equation.inputs)
            self._answers[key] = live
        return self._answers[key]

    def used(self, graph: Graph, wanted: Mask) -> Mask:
        live = self.live(graph, wanted)
        return [x in live for x in graph.inputs]

    def masks(self, equation: Equation, live: set[Tensor]) -> tuple[Mask, Mask]:
        """The operands and the results that a control-flow equation has to keep."""
        kept = [x in live for x in equation.outputs]
        if equation.primitive is COND:
            first, second = (self.used(branch, kept) for branch in equation.params["branches"])
            return [True, *(a or b for a, b in zip(first, second, strict=True))], kept
        body, carried = equation.params["body"], equation.params["carried"]
        test = [True] if equation.primitive is WHILE else []
        while True:  # a carry stays if its result is read, or if a step reads it for one that is
            used = self.used(body, test + kept)
            carry = [a or b for a, b in zip(used[:carried], kept, strict=False)]
            if carry == kept[:carried]:
                return test + carry + used[carried:], kept
            kept = carry + kept[carried:]


def _pruned(graph: Graph, inputs: Mask, outputs: Mask, liveness: _Liveness | None = None) -> Graph:
    liveness = liveness or _Liveness()
    live = liveness.live(graph, outputs)
    equations = [e for e in graph.equations if not live.isdisjoint(e.outputs)]
    for equation in equations:
        if equation.primitive in (COND, SCAN, WHILE):
            _narrow(equation, *liveness.masks(equation, live), liveness)
    return Graph(_some(graph.inputs, inputs), equations, _some(graph.outputs, outputs))


def _some(items: Sequence[Any], mask: Mask) -> list[Any]:
    return list(compress(items, mask))


def _narrow(equation: Equation, inputs: Mask, outputs: Mask, liveness: _Liveness) -> None:
    params = dict(equation.params)
    if equation.primitive is COND:
        branches = params["branches"]
        params["branches"] = tuple(_pruned(b, inputs[1:], outputs, liveness) for b in branches)
    else:
        carried = params["carried"]
        test = [True] if equation.primitive is WHILE else []
        params["body"] = _pruned(params["body"], inputs[len(test) :], test + outputs, liveness)
        params["carried"] = sum(outputs[:carried])
        params["rows"] = tuple(compress(params["rows"], outputs[carried:]))
        if equation.primitive is SCAN:
            params["scanned"] = sum(inputs[carried : carried + params["scanned"]])
    equation.params = params
    equation.inputs = tuple(compress(equation.inputs, inputs))
    equation.outputs = tuple(compress(equation.outputs, outputs))
