"""Computing an activation function's slope in the forward pass, where that takes less memory.

The slope of GELU is made from two arrays of the forward pass, and the mask of a clip from one that
is four times its size. Made at once, they let those arrays go. Nothing is computed twice.
"""

from collections import defaultdict
from typing import NamedTuple

from irc import core
from irc.core import Tensor
from irc.core.graph import Graph
from irc.core.primitives.shapes import RESHAPE
from irc.core.tensor import Equation, serial_of
from irc.transforms.optimize.estimates import byte_size
from irc.transforms.optimize.rewriter import operands
from irc.transforms.remat.copies import Copier

_LEAST_SAVING = 2**18  # bytes


class _Slope(NamedTuple):
    result: Tensor
    equations: list[Equation]
    after: Equation  # the forward pass goes on from this one's result once the slope is there


def _buffer(x: Tensor) -> Tensor:
    while inner := operands(x, RESHAPE):
        (x,) = inner
    return x


class _Finder:
    def __init__(self, graph: Graph) -> None:
        self.outputs = set(map(_buffer, graph.outputs))
        self.forward: set[Equation | None] = {graph.outputs[0].equation}
        for equation in reversed(graph.equations):
            if equation in self.forward:
                self.forward.update(x.equation for x in equation.inputs)
        self.forward.add(None)
        # Element-wise equations of the backward pass that need no cotangent.
        self.free: dict[Equation, None] = {}
        for e in graph.equations:
            is_ready = all(x.equation in self.forward or x.equation in self.free for x in e.inputs)
            if e.primitive.elementwise and e not in self.forward and is_ready:
                self.free[e] = None
        self.readers: dict[Tensor, list[Equation]] = defaultdict(list)  # by buffer
        for equation in graph.equations if self.free else ():
            for x in equation.inputs if equation.primitive is not RESHAPE else ():
                self.readers[_buffer(x)].append(equation)

    def slopes(self) -> list[_Slope]:
        ends = [y for e in self.free for y in e.outputs if not self._stays_in(y, self.free)]
        return list(filter(None, map(self._slope, ends)))

    def _stays_in(self, x: Tensor, equations: dict[Equation, None]) -> bool:
        """Whether the backward pass reads x in these equations alone."""
        late = [e for e in self.readers[x] if e not in self.forward]
        return x not in self.outputs and all(e in equations for e in late)

    def _slope(self, result: Tensor) -> _Slope | None:
        cone: dict[Equation, None] = {}
        pending = [result]
        while pending:
            if (e := pending.pop().equation) and e in self.free and e not in cone:
                cone[e] = None
                pending += e.inputs
        read = {_buffer(x) for e in cone for x in e.inputs if x.equation}
        if not all(self._stays_in(x, cone) for x in read if x.equation in cone):
            return None
        freed = [
            x for x in read if x.equation and x.equation not in cone and self._stays_in(x, cone)
        ]
        if sum(map(byte_size, freed)) < byte_size(result) + _LEAST_SAVING:
            return None
        needs = [
            x.equation for e in cone for x in e.inputs if x.equation and x.equation not in cone
        ]
        needs += [e for x in freed for e in self.readers[x] if e in self.forward]
        last = self._end_of_chain(max(needs, key=serial_of))
        is_in_time = all(last.serial < e.serial for e in self.readers[result])
        return (
            _Slope(result, sorted(cone, key=serial_of), last)
            if is_in_time and len(last.outputs) == 1
            else None
        )

    def _end_of_chain(self, equation: Equation) -> Equation:
        """A barrier between element-wise steps would keep a back end from fusing them."""
        while len(readers := self.readers[equation.outputs[0]]) == 1:
            if not readers[0].primitive.elementwise or readers[0] not in self.forward:
                break
            (equation,) = readers
        return equation


def compute_slopes_early(graph: Graph) -> Graph:
    """The forward pass is all that the first output depends on."""
    slopes: dict[Equation, list[_Slope]] = defaultdict(list)
    made = (y for equation in graph.equations for y in equation.outputs)
    if all(byte_size(y) < _LEAST_SAVING / 4 for y in made):
        return graph
    for slope in _Finder(graph).slopes():
        slopes[slope.after].append(slope)
    if not slopes:
        return graph
    moved = {e for found in slopes.values() for slope in found for e in slope.equations}
    with Copier(graph) as copier:
        for equation in graph.equations:
            if equation not in moved:
                copier.copy(equation)
            for slope in slopes.get(equation, ()):
                for e in slope.equations:
                    copier.copy(e)
                # A runtime that computes on demand would otherwise put the slope off again.
                (y,), values = equation.outputs, copier.values
                values[y] = core.barrier(values[y], values[slope.result])[0]
        return copier.graph()
