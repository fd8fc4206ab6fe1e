"""A node written in its opset 18 form, in the form of another opset from 14 on.

Operators and attributes that an older opset lacks altogether are left for the checker to name.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from irc import dtypes
from irc.core.primitive import Emitter, Wire
from irc.errors import UnsupportedError
from irc.onnx.export.nodes import Node

BASE_OPSET = 18
OLDEST_DIRECT = 14  # before it, Reshape cannot be told that a size of 0 means 0
_BITWISE: dict[str, np.ufunc] = {"BitwiseAnd": np.bitwise_and, "BitwiseXor": np.bitwise_xor}


def _by_bytes(emit: Emitter, ufunc: np.ufunc, x: Wire, y: Wire) -> tuple[Wire, Wire]:
    """The low and high halves of a bitwise operation, from a table. Random numbers need these."""
    byte, parts = np.arange(256, dtype=np.uint8), []
    table = emit.constant(ufunc.outer(byte, byte).ravel(), byte.dtype)
    base = emit.constant(256, x.dtype)
    for k in range(4):
        place = emit.constant(256**k, x.dtype)
        row, column = (emit("Mod", emit("Div", word, place), base) for word in (x, y))
        index = emit.cast(emit("Add", emit("Mul", row, base), column), dtypes.INT64)
        parts.append(emit("Mul", emit.cast(emit("Gather", table, index), x.dtype), place))
    return emit("Add", *parts[:2]), emit("Add", *parts[2:])


def upgrade(emit: Emitter, nodes: Iterable[Node], opset: int) -> None:
    """Give the nodes a newer opset's forms. This comes last, as their dtypes decide the opset."""
    for node in nodes if opset >= 20 else ():
        if node.op_type == "DFT":
            node.attributes = rest = dict(node.attributes)
            axis: Any = emit.int64(rest.pop("axis", 1))
            node.inputs = (*(*node.inputs, None)[:2], axis)


def in_opset(
    emit: Emitter, op_type: str, inputs: Any, attributes: dict[str, Any]
) -> tuple[str, Any, Any]:
    if op_type == "Reshape" and (shape := inputs[1].value) is not None and shape.all():
        return op_type, inputs, {}
    if emit.opset >= BASE_OPSET:
        return op_type, inputs, attributes
    if op_type.startswith("Reduce") and op_type != "ReduceSum" and len(inputs) == 2:
        x, axes = inputs
        if axes.value is not None:
            return op_type, (x,), attributes | {"axes": axes.value.tolist()}
    if op_type in _BITWISE and inputs[0].dtype == np.uint32:
        return "Add", _by_bytes(emit, _BITWISE[op_type], *inputs), {}
    if op_type == "Shape" and attributes and emit.opset < 15:
        bounds = attributes.get("start", 0), attributes.get("end", 2**31)
        return "Slice", (emit("Shape", *inputs), *(emit.int64([n]) for n in bounds)), {}
    if attributes.get("reduction") in ("max", "min"):
        raise UnsupportedError(f"{op_type} by a maximum or minimum needs opset {BASE_OPSET}")
    return op_type, inputs, attributes
