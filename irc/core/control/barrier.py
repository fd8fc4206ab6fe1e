"""The optimization barrier, which keeps a value that is computed again apart from its original."""

from collections.abc import Sequence
from functools import reduce

from irc import dtypes
from irc.core.control.protocol import (
    Batched,
    Batcher,
    ControlEmitter,
    Cotangents,
    HigherOrder,
    Mask,
    Params,
    Sweep,
    Walker,
)
from irc.core.graph import Value
from irc.core.primitive import Wire, is_symbolic_zero, known_sizes
from irc.core.primitives.convert import asarray
from irc.core.tensor import Array, Equation, NDArray, Tensor


def barrier(*values: Array) -> list[Tensor]:
    """The same values, as tensors that no optimizer identifies with them, onnxruntime included.

    None of the results is ready before all of the operands are. Constants pass around it.
    """
    tensors = list(map(asarray, values))
    held = list(dict.fromkeys(filter(_is_computed, tensors)))
    results = BARRIER.record(held, {}, held, [x.weak for x in held]) if held else []
    hidden = dict(zip(held, results, strict=True))
    return [hidden.get(x, x) for x in tensors]


def _is_computed(x: Tensor) -> bool:
    return x.value is None and not is_symbolic_zero(x) and known_sizes(x) is None


def _opaque_truth(emit: ControlEmitter, x: Wire) -> Wire:
    """True, in a way that needs x's data and that no runtime sees through."""
    first = emit("Slice", emit("Reshape", x, emit.int64([-1])), emit.int64([0]), emit.int64([1]))
    number = emit("ReduceSum", emit.cast(first, dtypes.FLOAT32), keepdims=0)
    return emit("Not", emit("Less", number, number))


class _Barrier(HigherOrder):
    def execute(self, arrays: Sequence[NDArray], params: Params) -> list[NDArray]:
        return list(arrays)

    def walk(self, walker: Walker[Value], inputs: Sequence[Value], params: Params) -> list[Value]:
        return walker.unpacked(barrier(*walker.packed(inputs)), inputs)

    def map(self, batcher: Batcher, inputs: list[Batched], params: Params) -> list[Batched]:
        results = barrier(*(x.tensor for x in inputs))
        return [Batched(y, x.is_mapped) for x, y in zip(inputs, results, strict=True)]

    def reverse(
        self, sweep: Sweep, equation: Equation, douts: Cotangents, wanted: Mask
    ) -> Cotangents:
        return douts

    def emit(self, emit: ControlEmitter, wires: Sequence[Wire], params: Params) -> list[Wire]:
        # A runtime removes Identity and merges reshapes. A product with 1 is exact, and stays.
        ready = reduce(lambda a, b: emit("And", a, b), (_opaque_truth(emit, x) for x in wires))
        return [emit("Mul", x, emit.cast(ready, x.dtype)) for x in wires]


BARRIER = _Barrier("CoreBarrier")
