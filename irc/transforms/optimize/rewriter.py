"""Rewrites, and the sweep that applies them.

A rewrite gets a `Site`, then the operands and parameters of an equation. It gives a tensor of the
same type to take the result's place, or None.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from irc.core.control.protocol import HigherOrder
from irc.core.graph import Graph
from irc.core.primitive import Primitive
from irc.core.tensor import Equation, Tensor
from irc.transforms.optimize.simplify import Simplifier

ELEMENTWISE = None  # stands for every primitive that works element by element
CONSTANT = "constant"  # stands for the maker of an operand that holds an array
Maker = Primitive | str | None
_LARGEST_SEARCHED = 4096  # elements


class Site(NamedTuple):
    primitive: Primitive
    # How many equations and outputs read a tensor.
    readers: Callable[[Tensor], int]
    # The result of a primitive on these operands and parameters, if the graph has it already.
    existing: Callable[..., Tensor | None]

    def alone(self, x: Tensor) -> bool:
        """Whether this equation is all that reads x, so that replacing it removes x."""
        return self.readers(x) <= 1


class Rewrite(NamedTuple):
    primitives: tuple[Primitive | None, ...]
    function: Callable[..., Any]
    after: tuple[Maker, ...]


def rewrite(
    *primitives: Primitive | None, after: tuple[Maker, ...] = ()
) -> Callable[[Callable[..., Any]], Rewrite]:
    """Make a rewrite of these primitives.

    With `after`, it is tried only where one of those makes an operand. That saves time on the
    primitives that a large graph is full of.
    """
    return lambda function: Rewrite(primitives, function, after)


def operands(x: Tensor, *primitives: Primitive) -> tuple[Tensor, ...]:
    """The operands of x's equation if its primitive is one of these, or else nothing."""
    equation = x.equation
    return equation.inputs if equation and equation.primitive in primitives else ()


def _maker(x: Tensor) -> Maker:
    if x.value is not None:
        return CONSTANT
    return x.equation.primitive if x.equation else None


def parameters(x: Tensor) -> dict[str, Any]:
    return x.equation.params if x.equation else {}


def filling(x: Tensor) -> Any:
    """The one value that a constant holds everywhere, where that is plain to see."""
    if x.value is None or not x.value.size:
        return None
    first = x.value.flat[0]
    if x.value.size == 1 or not any(x.value.strides):
        return first
    return first if x.value.size <= _LARGEST_SEARCHED and (x.value == first).all() else None


def reader_counts(graph: Graph) -> Counter[Tensor]:
    return Counter([*graph.outputs, *(x for e in graph.equations for x in e.inputs)])


class Rewriter(Simplifier):
    def __init__(self, rewrites: Iterable[Rewrite], *, counts_readers: bool = True) -> None:
        super().__init__()
        self._counts_readers = counts_readers
        self._rewrites: dict[Primitive | None, list[Rewrite]] = defaultdict(list)
        for one in rewrites:
            for primitive in one.primitives:
                self._rewrites[primitive].append(one)
        self._candidates: dict[tuple[Maker, ...], list[Callable[..., Any]]] = {}
        self._uses: Counter[Tensor] = Counter()
        self._current: Counter[Tensor] = Counter()

    def run(self, graph: Graph, args: Any) -> list[Tensor]:
        if not self._counts_readers:
            return super().run(graph, args)
        outer, self._current = self._current, reader_counts(graph)
        self._uses.update(args)  # a region does not remove what was made outside it
        try:
            return super().run(graph, args)
        finally:
            self._current = outer

    def copy(self, equation: Equation, inputs: list[Tensor], params: Any) -> list[Tensor]:
        results = self._visit(equation, inputs, params, reuse=False)
        if not self._counts_readers:
            return results
        for old, new in zip(equation.outputs, results, strict=True):
            # An equation that vanishes hands its own use of the operand to its readers.
            vanishes = id(new) in map(id, inputs)
            self._uses[new] += self._current[old] - 1 if vanishes else self._current[old]
        return results

    def may_change(self, graph: Graph) -> bool:
        """Whether a rewrite may apply to a simplified graph. Looking is cheaper than copying."""
        if any(isinstance(primitive, HigherOrder) for primitive in graph.primitives):
            return True
        self._uses = reader_counts(graph)
        try:
            return any(
                self.rewrite(e.primitive, list(e.inputs), e.params) is not None
                for e in graph.equations
            )
        finally:
            self._uses = Counter()

    def rewrite(self, primitive: Primitive, inputs: list[Tensor], params: dict[str, Any]) -> Any:
        key = (primitive, *map(_maker, inputs))
        if (found := self._candidates.get(key)) is None:
            general = self._rewrites[ELEMENTWISE] if primitive.elementwise else []
            found = self._candidates[key] = [
                one.function
                for one in general + self._rewrites[primitive]
                if not one.after or any(maker in one.after for maker in key[1:])
            ]
        if not found:
            return None
        arguments = (Site(primitive, self._uses.__getitem__, self.existing), *inputs)
        for function in found:
            replacement = function(*arguments, **params) if params else function(*arguments)
            if replacement is not None:
                return replacement
        return None
