"""What the emitter is told about the runtime that a model is written for.

With the empty `Target()`, every primitive takes its own lowering, which follows the ONNX standard
and knows no runtime. `irc.onnx.export.onnxruntime` builds the targets that irc uses.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from irc.core.graph import Graph
from irc.core.primitive import Primitive
from irc.onnx.export.nodes import Region, Wire

Pass = Callable[[Graph], Graph]
Lower = Callable[..., Wire | list[Wire] | None]


class Lowering(NamedTuple):
    """A lowering that is tried before a primitive's own.

    The function gets the emitter, the primitive, and the equation's operands and parameters. It
    gives None to leave the equation to the next lowering.
    """

    primitives: tuple[Primitive, ...]
    kinds: str  # of the first operand's dtype
    function: Lower


def replaces(*primitives: Primitive, kinds: str = "biuf") -> Callable[[Lower], Lowering]:
    return lambda function: Lowering(primitives, kinds, function)


@dataclass(frozen=True)
class Target:
    """
    lowerings: tried in order, before a primitive's own.
    legalize:  emits one node, in dtypes that the runtime has a kernel for.
    passes:    over the typed graph, after the general optimizer's.
    convolutions: one more pass, for a program that allows `fast_convolutions`.
    arrange:   puts the finished nodes in the order that the runtime is to get.
    early_slopes: whether the forward pass may compute activations' slopes, to keep less.
    branches:  whether an `If` may be written that only serves speed.
    """

    lowerings: tuple[Lowering, ...] = ()
    legalize: Callable[..., list[Wire]] | None = None
    passes: tuple[Pass, ...] = ()
    convolutions: Pass | None = None
    arrange: Callable[[Region], None] | None = None
    early_slopes: bool = False
    branches: bool = False
