"""A function kept whole in the typed graph, so that it can have a derivative of its own.

The callees are named operators, mapped functions, checkpoints and custom vjps.
"""

from collections.abc import Hashable, Sequence
from typing import NoReturn

from irc import dims
from irc.core.control.protocol import (
    Batched,
    Batcher,
    Callee,
    ControlEmitter,
    Cotangents,
    HigherOrder,
    Mask,
    Params,
    Sweep,
    Walker,
    all_mapped,
)
from irc.core.effects import Effect
from irc.core.graph import Value
from irc.core.primitive import Wire
from irc.core.primitives.convert import asarray
from irc.core.scope import Scope
from irc.core.tensor import Equation, NDArray, Tensor, Type
from irc.dims import Dim, Size


def result_types(results: Sequence[Tensor], scope: Scope) -> list[Type]:
    """The types of a body's results as seen from outside, where its own symbols mean nothing."""
    minted: dict[Hashable, Size] = {}

    def outside(size: Size) -> Size:
        is_inner = isinstance(size, Dim) and scope.defines(size)
        return minted.setdefault(size.key, dims.fresh()) if is_inner else size

    return [Type(x.dtype, tuple(map(outside, x.shape))) for x in results]


def call(callee: Callee, inputs: Sequence[Tensor]) -> list[Tensor]:
    if callee.effect.is_repeatable and all(x.value is not None for x in inputs):
        return callee.expand(*inputs)
    with Scope() as scope:
        types = result_types(callee.expand(*inputs), scope)
        scope.take_effects()
    return CALL.record(inputs, {"callee": callee}, types)


class _Call(HigherOrder):
    def effect_of(self, params: Params) -> Effect:
        return params["callee"].effect

    def apply(self, inputs: Sequence[Tensor], params: Params) -> list[Tensor]:
        return call(params["callee"], inputs)

    def execute(self, arrays: Sequence[NDArray], params: Params) -> list[NDArray]:
        with Scope(detached=True) as scope:
            results = scope.realize(params["callee"].expand(*map(asarray, arrays)))
        return [y.concrete() for y in results]

    def walk(self, walker: Walker[Value], inputs: Sequence[Value], params: Params) -> list[Value]:
        return walker.call(params["callee"], inputs)

    def map(self, batcher: Batcher, inputs: list[Batched], params: Params) -> list[Batched]:
        callee = batcher.mapped(params["callee"], [x.is_mapped for x in inputs])
        return all_mapped(call(callee, [x.tensor for x in inputs]))

    def reverse(
        self, sweep: Sweep, equation: Equation, douts: Cotangents, wanted: Mask
    ) -> Cotangents:
        return equation.params["callee"].reverse(sweep, equation, douts, wanted)

    def emit(self, emit: ControlEmitter, wires: Sequence[Wire], params: Params) -> NoReturn:
        raise AssertionError("the optimizer expands calls before they are lowered")


CALL = _Call("CoreCall")
