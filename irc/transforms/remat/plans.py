"""Choosing what to compute again.

The forward pass is cut into segments at its narrow places, and nothing is computed again across a
cut, so only one segment's values are back in memory at a time. Within the segments, a minimum cut
weighs the bytes of each kept value against the work of making it again, at some price for a byte.
Several numbers of segments and several prices are tried, and the plan with the least product of
peak memory and time wins.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from irc.core.graph import Graph
from irc.core.tensor import Tensor
from irc.transforms.optimize.estimates import byte_size
from irc.transforms.remat.costs import is_view, work

Step = tuple[int, bool]  # an equation's position, and whether this is its second run
_PRICES = (0.5, 1.5, 5, 50)  # nanoseconds for a byte
_SEGMENTS = (2, 4, 8, 16, 48)
_CAPACITY = 2**29  # the sum of all finite edges stays below it, since SciPy's flows are int32


class Planner:
    """The graph as lists of numbers. Values are numbered, and the graph's inputs are left out."""

    def __init__(self, graph: Graph) -> None:
        tensors = [y for results in graph.results for y in results]
        number = {y: n for n, y in enumerate(tensors)}

        def numbered(xs: tuple[Tensor, ...] | list[Tensor]) -> list[int]:
            return [number[x] for x in xs if x in number]

        self.reads = [numbered(e.inputs) for e in graph.equations]
        self.makes = list(map(numbered, graph.results))
        self.maker = [k for k, results in enumerate(self.makes) for _ in results]
        self.is_view = list(map(is_view, graph.equations))
        self.work = list(map(work, graph.equations))
        self.bytes = list(map(byte_size, tensors))
        self.outputs = numbered(graph.outputs)
        self.fixed_bytes = sum(map(byte_size, graph.inputs))
        self.may_repeat = [e.effect.is_repeatable and not e.defined for e in graph.equations]
        self.is_forward = self._ancestors(numbered(graph.outputs[:1]))
        # A mask may be traced with the forward pass though only the backward pass reads it. A
        # runtime computes it on demand, so it cannot be kept in place of its operands.
        end = max(map(self.maker.__getitem__, self._needed()), default=0)
        self.on_demand = {k for k in range(end) if not self.is_forward[k] and self.may_repeat[k]}
        self.is_forward[:end] = [True] * end
        self.needed = self._needed()

    def _needed(self) -> list[int]:
        """The values of the forward pass that the backward pass reads."""
        backward = (k for k, is_forward in enumerate(self.is_forward) if not is_forward)
        read = {x for k in backward for x in self.reads[k]}
        return [x for x in sorted(read) if self.is_forward[self.maker[x]]]

    def _ancestors(self, values: list[int]) -> list[bool]:
        found = [False] * len(self.reads)
        for x in values:
            found[self.maker[x]] = True
        for k in reversed(range(len(found))):
            for x in self.reads[k] if found[k] else ():
                found[self.maker[x]] = True
        return found

    def best(self) -> list[Step]:
        plans = [self.schedule(set())]
        tried: list[set[int]] = [set()]
        for count in _SEGMENTS if self.needed else ():
            movable = self._movable(count)
            for price in _PRICES:
                if (repeated := self._repeated(movable, price)) not in tried:
                    tried.append(repeated)
                    plans.append(self.schedule(repeated))
        return min(plans, key=lambda plan: self.peak(plan) * sum(self.work[k] for k, _ in plan))

    def _forward_reads(self) -> Iterator[tuple[int, int]]:
        for k, reads in enumerate(self.reads):
            yield from ((k, x) for x in reads if self.is_forward[k])

    def _cuts(self, count: int) -> list[int]:
        """Positions that part the bytes which the backward pass needs about evenly."""
        kept, change = np.zeros((2, len(self.reads) + 1))
        for x in self.needed:
            kept[self.maker[x] + 1] += self.bytes[x]
        for x, last in {x: k for k, x in self._forward_reads()}.items():
            change[self.maker[x] + 1] += self.bytes[x]
            change[last + 1] -= self.bytes[x]
        before, crossing = kept.cumsum(), change.cumsum()
        shares = (np.arange(count) + 0.5) / count
        bounds = np.searchsorted(before, shares * before[-1])
        return [a + int(crossing[a:b].argmin()) for a, b in itertools.pairwise(bounds) if a < b]

    def _movable(self, count: int) -> list[bool]:
        """Which equations may run again: none whose result a later segment reads."""
        segment = np.searchsorted(self._cuts(count), range(len(self.reads)), "right").tolist()
        movable = [a and b for a, b in zip(self.is_forward, self.may_repeat, strict=True)]
        for k, x in self._forward_reads():
            if segment[self.maker[x]] != segment[k]:
                while self.is_view[self.maker[x]] and self.reads[self.maker[x]]:
                    (x,) = self.reads[self.maker[x]]
                movable[self.maker[x]] = False
        return movable

    def _repeated(self, movable: list[bool], price: float) -> set[int]:
        """The equations on the sink's side of a minimum cut.

        There an equation runs again, and a value is at hand in the backward pass. A value that is
        at hand while its equation does not run again is kept, which cuts the edge between them.
        """
        from scipy.sparse import csgraph, csr_array

        first_value = len(self.reads)
        source = first_value + len(self.bytes)
        sink = source + 1
        scale = _CAPACITY / (1 + sum(self.work) + price * sum(self.bytes))
        edges = {(first_value + x, sink): _CAPACITY for x in self.needed}
        for k in itertools.compress(range(len(self.reads)), self.is_forward):
            is_late = k in self.on_demand
            edges[source, k] = int(self.work[k] * scale) if movable[k] or is_late else _CAPACITY
            for y in self.makes[k]:
                cost = int(self.bytes[y] * price * scale)
                edges[k, first_value + y] = _CAPACITY if is_late else cost
            edges.update(((first_value + x, k), _CAPACITY) for x in self.reads[k])
        ends = tuple(np.array(list(edges), np.int32).T)
        capacities = csr_array((np.fromiter(edges.values(), np.int32), ends), (sink + 1, sink + 1))
        spare = capacities - csgraph.maximum_flow(capacities, source, sink).flow
        reaching = csgraph.breadth_first_order((spare > 0).T, sink, return_predecessors=False)
        return self._with_views({k for k in reaching.tolist() if k < first_value})

    def _with_views(self, repeated: set[int]) -> set[int]:
        """A view runs again exactly if its operand does: it is free, but holds its operand."""
        for k, reads in enumerate(self.reads):
            if self.is_view[k] and self.is_forward[k]:
                if reads and self.maker[reads[0]] in repeated:
                    repeated.add(k)
                else:
                    repeated.discard(k)
        return repeated

    def schedule(self, repeated: set[int]) -> list[Step]:
        """Each of these equations runs again just before the backward pass first needs it."""
        steps: list[Step] = []
        waiting = set(repeated)
        for k, reads in enumerate(self.reads):
            if not self.is_forward[k] and waiting:
                cone, pending = [], list(reads)
                while pending:
                    if (maker := self.maker[pending.pop()]) in waiting:
                        waiting.remove(maker)
                        cone.append(maker)
                        pending += self.reads[maker]
                steps += [(maker, True) for maker in sorted(cone)]
            steps.append((k, False))
        return steps

    def peak(self, steps: list[Step]) -> int:
        """The most bytes in use, if each value is freed after its last reader."""
        first: dict[int, int] = {}  # the buffer of each value's first run
        latest: dict[int, int] = {}
        spans: list[list[int]] = []  # for each buffer: its bytes, its first step and its last
        for time, (k, again) in enumerate(steps):
            table = first if self.is_forward[k] and not again else latest
            buffers = [table[x] for x in self.reads[k] if x in table]
            for buffer in buffers:
                spans[buffer][2] = time
            for y in self.makes[k]:
                if not self.is_view[k]:
                    buffers = [len(spans)]
                    spans.append([self.bytes[y], time, time])
                if buffers:
                    latest[y] = buffers[0]
                    first.setdefault(y, buffers[0])
        for y in filter(first.__contains__, self.outputs):
            spans[first[y]][2] = len(steps)
        change = [0] * (len(steps) + 2)
        for size, start, end in spans:
            change[start] += size
            change[end + 1] -= size
        return self.fixed_bytes + max(itertools.accumulate(change))
