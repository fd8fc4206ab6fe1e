"""`irc.checkpoint`: a function whose inner values the backward pass computes again."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from irc import core
from irc.core.control.call import CALL, result_types
from irc.core.control.protocol import Cotangents, Mask, Sweep, Writer, spread
from irc.core.effects import Effect
from irc.core.graph import Graph, replay
from irc.core.scope import Scope
from irc.core.tensor import Equation, Tensor
from irc.dims import Dim, Size
from irc.errors import ArgumentError
from irc.ir.nodes import Host
from irc.support import tree

Function = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The callee. Its graph is closed, so it holds no unknown size of its own."""

    graph: Graph

    def __str__(self) -> str:
        return "checkpoint"

    @property
    def effect(self) -> Effect:
        return self.graph.effect

    def expand(self, *inputs: Tensor) -> list[Tensor]:
        return replay(self.graph, inputs)

    def reverse(
        self, sweep: Sweep, equation: Equation, douts: Cotangents, wanted: Mask
    ) -> Cotangents:
        # With the cotangents in the barrier, no runtime starts the second run before it is needed.
        held = core.barrier(*equation.inputs, *(dout for dout in douts if dout is not None))
        return spread(sweep.vjp(self.expand, held[: len(wanted)], douts, wanted), wanted)

    def save(self, writer: Writer, inputs: Sequence[Tensor]) -> Any:
        return writer.call("staged.checkpoint", writer.function(self.graph, ()), inputs)

    def sizes(self) -> Iterator[Dim]:
        return iter(())

    def map_sizes(self, function: Callable[[Dim], Size]) -> "Checkpoint":
        return self


def checkpoint(f: Function) -> Function:
    """f with the same results. A gradient keeps only what f reads, and runs it a second time."""
    if not callable(f):
        raise ArgumentError(f"checkpoint takes a function, got {f!r:.60}")

    @functools.wraps(f, updated=())
    def checkpointed(*args: Any, **kwargs: Any) -> Any:
        scope = Scope()
        result = f(*args, **kwargs)
        leaves, structure = tree.flatten(result)
        inner = [x for x in leaves if isinstance(x, Tensor) and scope.made(x)]
        outputs = list(dict.fromkeys(inner))
        if not outputs:
            return result
        graph, captures = scope.close([], outputs)
        types, weak = result_types(outputs, scope), [y.weak for y in outputs]
        results = CALL.record(captures, {"callee": Checkpoint(graph)}, types, weak)
        outer = dict(zip(map(id, outputs), results, strict=True))
        return tree.unflatten(structure, (outer.get(id(x), x) for x in leaves))

    vars(checkpointed)["ir_constant"] = Host(checkpointed)  # compiled code calls it as it is
    return checkpointed
