"""How much memory a compiled graph keeps, and one copy of the weights for many graphs."""

import math
import weakref
from collections.abc import Hashable, Iterator

import numpy as np

from irc import dims, dtypes
from irc.core.control import HigherOrder
from irc.core.graph import Graph, interpret, placeholder, renewed
from irc.core.scope import Scope
from irc.core.tensor import NDArray, Tensor
from irc.core.user_code import same_bits
from irc.transforms.optimize import optimize

_SMALLEST_WEIGHT = 2**14  # bytes; a smaller constant stays in the graph
_EQUATION_BYTES = 2**12


def _is_weight(x: Tensor) -> bool:
    if x.value is None or not dtypes.is_inexact(x.dtype):
        return False
    return x.value.nbytes >= _SMALLEST_WEIGHT and all(x.value.strides)


def _weights(graph: Graph) -> Iterator[Tensor]:
    for equation in graph.equations:
        yield from filter(_is_weight, equation.inputs)
        if isinstance(equation.primitive, HigherOrder):
            for region in equation.primitive.regions(equation.params):
                yield from _weights(region)


def _bytes(x: Tensor) -> int:
    known = [size for size in x.shape if not isinstance(size, dims.Dim)]
    return math.prod(known) * x.dtype.itemsize


def weight_bytes(graph: Graph) -> int:
    return sum(map(_bytes, set(_weights(graph))))


def buffer_bytes(graph: Graph) -> int:
    """The most that the results of a run take at one time. An unknown size counts as 1."""
    live = peak = 0
    for results, released in zip(graph.results, graph.released, strict=True):
        live += sum(map(_bytes, results))
        peak = max(peak, live)
        live -= sum(_bytes(x) for x in released if x.equation is not None)
    return peak


def own_bytes(graph: Graph) -> int:
    """A runtime copies the weights that a graph holds, and may pack a second copy."""
    return 2 * weight_bytes(graph) + _EQUATION_BYTES * len(graph.equations)


class SharedWeights:
    """Equal arrays become one, which lives as long as some graph reads it."""

    def __init__(self) -> None:
        self._arrays = weakref.WeakValueDictionary[Hashable, NDArray]()

    def _shared(self, array: NDArray) -> NDArray:
        key: tuple[Hashable, ...] = (array.dtype, array.shape, array.flat[:8].tobytes())
        whole = np.ascontiguousarray(array)
        while (known := self._arrays.setdefault(key, whole)) is not whole:
            if known.ctypes.data == whole.ctypes.data or same_bits(known, whole):
                break
            key = (*key, None)
        return known

    def taken_from(self, graph: Graph) -> tuple[Graph, list[NDArray]]:
        """The graph with its weights as further inputs, and their values."""
        graph, lifted = optimize(graph), dict[Tensor, Tensor]()

        def lift(x: Tensor) -> Tensor:
            if _is_weight(x) and x not in lifted:
                lifted[x] = placeholder(x)
            return lifted.get(x, x)

        with Scope(detached=True) as scope:
            inputs = list(map(placeholder, renewed(graph.inputs)))
            outputs = interpret(graph, inputs, lambda e, xs, p: e.primitive.apply(xs, p), lift)
            graph, _ = scope.close([*inputs, *lifted.values()], outputs)
        return graph, [self._shared(x.concrete()) for x in lifted]
