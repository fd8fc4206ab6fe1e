"""The If and Loop nodes of control flow. A body reads its captures from the outer scope."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from irc.core.graph import Graph
from irc.dims import Shape
from irc.dtypes import BOOL, INT64
from irc.onnx.export.nodes import Region, Wire

if TYPE_CHECKING:
    from irc.onnx.export.emitter import OnnxEmitter


def own_outputs(emit: "OnnxEmitter", region: Region, wires: Sequence[Wire]) -> None:
    """Give a region its outputs, each made by a node of its own, as ONNX requires."""
    unclaimed = {x.key for node in region.nodes for x in node.outputs}
    for position, wire in enumerate(wires):
        key = wire.key
        if key in unclaimed:
            unclaimed.remove(key)
        else:
            key = emit.plain("Identity", wire, name=f"copy {len(region.nodes)}.{position}").key
        region.outputs.append(Wire(key, wire.dtype, wire.shape))


def branch(
    emit: "OnnxEmitter", test: Wire, branches: Sequence[Graph], args: Sequence[Wire]
) -> list[Wire]:
    regions = []
    for graph in branches:
        with emit.nested() as region:
            own_outputs(emit, region, emit.lower(graph, args))
        regions.append(region)
    dtypes = [x.dtype for x in branches[0].outputs]
    return emit.node("If", dtypes, test, then_branch=regions[0], else_branch=regions[1])


def loop(
    emit: "OnnxEmitter",
    count: Wire | None,
    go: Wire,
    carry: Sequence[Wire],
    rows: Sequence[Shape],
    step: Callable[[Wire, Wire, list[Wire]], list[Wire]],
) -> tuple[list[Wire], list[Wire]]:
    with emit.nested() as body:
        state = [emit.wire(x.dtype, x.shape) for x in carry]
        body.inputs = [emit.wire(INT64, ()), emit.wire(BOOL, ()), *state]
        own_outputs(emit, body, step(body.inputs[0], body.inputs[1], state))
    results = emit.node("Loop", [x.dtype for x in body.outputs[1:]], count, go, *carry, body=body)
    stacks = []
    for stack, row in zip(results[len(carry) :], rows, strict=True):
        # After zero trips, a runtime has seen no row to take the shape from.
        shape = emit("Concat", emit("Shape", stack, end=1), emit.int64(row), axis=0)
        stacks.append(emit("Reshape", stack, shape, allowzero=1) if row else stack)
    return results[: len(carry)], stacks
