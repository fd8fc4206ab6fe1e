"""A scan over large rows as ONNX's Scan.

Loop copies each row in, collects its results and copies them together at the end, and once more if
it runs backwards. Scan reads and writes the rows in place.
"""

from typing import Any

from irc import dims
from irc.core.control import SCAN
from irc.core.graph import Graph
from irc.core.primitive import Primitive
from irc.dims import Shape, Size
from irc.onnx.export.control import own_outputs
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.nodes import Wire
from irc.onnx.export.onnxruntime.fast_paths.wires import LARGE
from irc.onnx.export.target import replaces
from irc.transforms.optimize.estimates import elements


@replaces(SCAN)
def scan_in_place(
    emit: OnnxEmitter,
    primitive: Primitive,
    *operands: Wire,
    body: Graph,
    carried: int,
    scanned: int,
    length: Size,
    reverse: bool,
    rows: tuple[Shape, ...],
) -> list[Wire] | None:
    shapes = [(length, *row) for row in rows]
    if not scanned or sum(map(elements, shapes)) < LARGE or not all(rows):
        return None
    own, types = operands[: carried + scanned], [y.dtype for y in body.outputs]
    if not all(dims.same(x.shape[0], length) for x in own[carried:]):
        return None

    def scan() -> list[Wire]:
        with emit.nested() as region:
            region.inputs = [emit.wire(x.dtype, x.shape) for x in body.inputs[: len(own)]]
            own_outputs(emit, region, emit.lower(body, [*region.inputs, *operands[len(own) :]]))
        attributes: dict[str, Any] = {
            "num_scan_inputs": scanned,
            "scan_input_directions": [int(reverse)] * scanned,
            "scan_output_directions": [int(reverse)] * len(rows),
        }
        return emit.node("Scan", types, *own, body=region, **attributes)

    def no_steps() -> list[Wire]:
        pairs = zip(types[carried:], shapes, strict=True)
        empty = [
            emit("Reshape", emit.constant([], t), emit.int64(s), allowzero=1) for t, s in pairs
        ]
        return [*own[:carried], *empty]

    if dims.differ(length, 0):
        return scan()
    regions = []
    for branch in (no_steps, scan):  # Scan fails without a step to take the shapes from
        with emit.nested() as region:
            wires = zip(branch(), [x.shape for x in own[:carried]] + shapes, strict=True)
            own_outputs(emit, region, [emit.typed(wire, shape) for wire, shape in wires])
        regions.append(region)
    is_empty = emit("Equal", emit.int64(length), emit.int64(0))
    return emit.node("If", types, is_empty, then_branch=regions[0], else_branch=regions[1])
