"""bfloat16, float8 and int4 in a written model.

Few operators take these types, and runtimes have kernels for fewer still. So values are stored and
passed on in them, and each node computes in a native type that holds them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from irc import dtypes
from irc.core.graph import placeholder, renewed, replay
from irc.core.primitives.convert import CAST
from irc.core.scope import Scope
from irc.core.staged import Staged
from irc.core.tensor import Tensor, Type
from irc.dtypes import DType
from irc.onnx.export.nodes import Wire

if TYPE_CHECKING:
    from irc.onnx.export.emitter import OnnxEmitter

_FIRST_OPSETS = {
    **dict.fromkeys(["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"], 19),
    **dict.fromkeys(["int4", "uint4"], 21),
    "float4_e2m1fn": 23,
    "float8_e8m0fnu": 24,
    **dict.fromkeys(["int2", "uint2"], 25),
}
_MOVE_BFLOAT16 = ("Concat", "Gather", "Reshape", "Shape", "Slice", "Squeeze", "Transpose")


def first_opset(types: Iterable[DType], least: int) -> int:
    return max([least, *(_FIRST_OPSETS.get(dtype.name, 0) for dtype in set(types))])


def cast_attributes(dtype: DType) -> dict[str, int]:
    """As in NumPy, a number that is too large for a float8 does not become its largest."""
    return {"saturate": 0} if _FIRST_OPSETS.get(dtype.name) == 19 else {}


def in_carriers(
    emit: "OnnxEmitter",
    op_type: str,
    types: Sequence[DType],
    inputs: Sequence[Any],
    attributes: dict[str, Any],
) -> list[Wire]:
    """A node with narrow inputs or outputs, between casts."""
    if op_type in _MOVE_BFLOAT16 and inputs[0].dtype == dtypes.BFLOAT16:
        return emit.node(op_type, types, *inputs, **attributes)

    def widened(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value.astype(dtypes.carrier(value.dtype))
        return dtypes.carrier(value) if isinstance(value, np.dtype) else value

    results = emit.several(
        op_type,
        list(map(dtypes.carrier, types)),
        *(x and emit.cast(x, dtypes.carrier(x.dtype)) for x in inputs),
        **{name: widened(value) for name, value in attributes.items()},
    )
    return [emit.cast(y, dtype) for y, dtype in zip(results, types, strict=True)]


def with_native_interface(staged: Staged) -> Staged:
    """The program with its data inputs and outputs in native types, as onnxruntime's API needs."""
    graph, count = staged.graph, len(staged.input_names)
    if all(x.dtype in dtypes.NATIVE for x in [*graph.inputs[:count], *graph.outputs]):
        return staged

    def converted(x: Tensor, dtype: DType) -> Tensor:
        return x if x.dtype == dtype else CAST(x, dtype=dtype)

    types = renewed(graph.inputs)
    inputs = [placeholder(Type(dtypes.carrier(t.dtype), t.shape)) for t in types[:count]]
    inputs += map(placeholder, types[count:])
    with Scope(detached=True) as scope:
        results = replay(graph, [converted(x, t.dtype) for x, t in zip(inputs, types, strict=True)])
    outputs = [converted(y, dtypes.carrier(y.dtype)) for y in results]
    return replace(staged, graph=scope.close(inputs, outputs)[0])
