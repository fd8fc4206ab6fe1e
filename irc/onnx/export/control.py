"""`cond` as If, and both kinds of loop as Loop. A body reads its captures from the outer scope."""

from collections.abc import Callable, Sequence
from typing import Any

from irc.core.control import COND, SCAN, WHILE
from irc.core.graph import Graph
from irc.core.primitive import Primitive
from irc.dims import Shape, Size
from irc.dtypes import BOOL, INT64
from irc.onnx.export.nodes import Region, Wire


def own_outputs(emit: Any, region: Region, wires: Sequence[Wire]) -> None:
    """Give a region its outputs, each made by a node of its own, as ONNX requires."""
    unclaimed = {x.key for node in region.nodes for x in node.outputs}
    for position, wire in enumerate(wires):
        key = wire.key
        if key in unclaimed:
            unclaimed.remove(key)
        else:
            key = emit.plain("Identity", wire, name=f"copy {len(region.nodes)}.{position}").key
        region.outputs.append(Wire(key, wire.dtype, wire.shape))


def _cond(emit: Any, test: Wire, *operands: Wire, branches: tuple[Graph, Graph]) -> list[Wire]:
    regions = []
    for branch in branches:
        with emit.nested() as region:
            own_outputs(emit, region, emit.lower(branch, operands))
        regions.append(region)
    dtypes = [x.dtype for x in branches[0].outputs]
    return emit.node("If", dtypes, test, then_branch=regions[0], else_branch=regions[1])


def _loop(
    emit: Any,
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


def _scan(
    emit: Any,
    *operands: Wire,
    body: Graph,
    carried: int,
    scanned: int,
    length: Size,
    reverse: bool,
    rows: Sequence[Shape],
) -> list[Wire]:
    last = emit.int64(length - 1) if reverse and scanned else None

    def step(trip: Wire, go: Wire, state: list[Wire]) -> list[Wire]:
        index = emit("Sub", last, trip) if last else trip
        row = [emit("Gather", x, index, axis=0) for x in operands[carried : carried + scanned]]
        return [go, *emit.lower(body, [*state, *row, *operands[carried + scanned :]])]

    always = emit.constant(True, BOOL)
    carry, stacks = _loop(emit, emit.int64(length), always, operands[:carried], rows, step)
    if reverse:
        backwards = [emit.int64([n]) for n in (-1, -(2**63), 0, -1)]
        stacks = [emit("Slice", stack, *backwards) for stack in stacks]
    return carry + stacks


def _while(
    emit: Any, go: Wire, *operands: Wire, body: Graph, carried: int, rows: Any, padded: bool
) -> list[Wire]:
    def step(trip: Wire, go: Wire, state: list[Wire]) -> list[Wire]:
        return emit.lower(body, [*state, *operands[carried:]])

    carry, stacks = _loop(emit, None, go, operands[:carried], rows, step)
    return carry + stacks


CONTROL_FLOW: dict[Primitive, Callable[..., list[Wire]]] = {COND: _cond, SCAN: _scan, WHILE: _while}
