"""A whole program, traced: a typed graph with the names and weights that a file needs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from irc.core.graph import Graph
from irc.core.tensor import NDArray
from irc.support import tree


@dataclass(eq=False, repr=False)
class Staged:
    """The graph's inputs are the data inputs, named by `input_names`, and then the weights.

    `overridable` makes the weights inputs of an ONNX model too. `structure` is that of the traced
    function's result, whose leaves are the outputs, and `fixed` at the positions of the others.

    `fast_convolutions` allows forms of a convolution that round differently, such as Winograd's.
    `remat` asks for values to be computed again where that saves memory.
    """

    graph: Graph
    input_names: list[str]
    output_names: list[str]
    weights: dict[str, NDArray] = field(default_factory=dict)
    overridable: bool = False
    structure: tree.Structure = None
    fixed: dict[int, Any] = field(default_factory=dict)
    fast_convolutions: bool = False
    remat: bool = False
    optional: Collection[str] = ()  # weights that are inputs of an ONNX model in any case
    metadata: Mapping[str, str] = field(default_factory=dict)

    def result(self, outputs: list[Any]) -> Any:
        """What the traced function returns, given the values of the graph's outputs."""
        if self.structure is None and len(outputs) + len(self.fixed) != 1:
            return tuple(outputs)
        found = list(outputs)
        for position, value in self.fixed.items():
            found.insert(position, value)
        return tree.unflatten(self.structure, found)
