"""Lowerings that give the same results as a primitive's own, faster, for some shapes."""

import math
from typing import Any

from irc import dims
from irc.dims import Shape
from irc.dtypes import FLOAT32, FLOAT64
from irc.onnx.control import own_outputs
from irc.onnx.mends import mend
from irc.onnx.wires import Wire

_FAST = (FLOAT32, FLOAT64)
_UNKNOWN_SIZE = 16  # what a size counts as when choosing by the number of elements
_LARGE = 4096  # elements, from which an If costs less than it can save


def _elements(shape: Shape) -> int:
    return math.prod(size if isinstance(size, int) else _UNKNOWN_SIZE for size in shape)


@mend("CoreMatMul", "f")
def _gemm(emit: Any, primitive: Any, a: Wire, b: Wire) -> Wire | None:
    """Gemm reads a transposed matrix as it lies."""
    if len(a.shape) != 2 or len(b.shape) != 2:
        return None
    operands, flags = [], {}
    for flag, x in (("transA", a), ("transB", b)):
        maker = emit.makers.get(x.key)
        if maker and maker.op_type == "Transpose":
            x, flags[flag] = maker.inputs[0], 1
        operands.append(x)
    return emit("Gemm", *operands, **flags)


def _is_zero(x: Wire) -> bool:
    return x.value is not None and x.value.size == 1 and x.value.item() == 0


@mend("Select", "b")
def _mask_by_product(emit: Any, primitive: Any, test: Wire, x: Wire, y: Wire) -> Wire | None:
    """Where is ten times slower than Mul. A product with the mask is the same if all is finite,
    which a sum shows; if not, Where runs after all."""
    kept = x if _is_zero(y) else y if _is_zero(x) else None
    if kept is None or kept.dtype not in _FAST or kept.value is not None:
        return None
    shape = dims.broadcast_shapes(test.shape, x.shape, y.shape)
    if _elements(shape) < _LARGE or len(shape) > max(len(test.shape), len(kept.shape)):
        return None
    total = emit("ReduceSum", kept, keepdims=0)
    with emit.nested() as exact:
        own_outputs(emit, exact, [emit.typed(emit("Where", test, x, y), shape)])
    with emit.nested() as fast:
        mask = emit.cast(test if kept is x else emit("Not", test), kept.dtype)
        own_outputs(emit, fast, [emit.typed(emit("Mul", kept, mask), shape)])
    not_finite = emit("IsNaN", emit("Sub", total, total))
    return emit.node("If", [kept.dtype], not_finite, then_branch=exact, else_branch=fast)[0]
