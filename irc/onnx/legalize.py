"""Making each node one that onnxruntime has a kernel for."""

from typing import Any

from irc.onnx.wires import Wire


def legalize(emit: Any, op_type: str, dtypes: Any, inputs: Any, attributes: Any) -> list[Wire]:
    return emit.node(op_type, dtypes, *inputs, **attributes)


def legalize_cast(emit: Any, x: Wire, dtype: Any) -> Wire:
    return emit.node("Cast", [dtype], x, to=dtype)[0]
