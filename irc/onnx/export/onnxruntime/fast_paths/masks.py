"""Choices between two arrays. Where is ten times slower than Mul, so it is left for rare values."""

import numpy as np

from irc import core, dims
from irc.core.primitive import Primitive
from irc.core.primitives.elementwise import SELECT
from irc.dtypes import BOOL, FLOAT32, FLOAT64, INT64
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.nodes import Wire
from irc.onnx.export.onnxruntime.fast_paths.wires import LARGE, again, sole_maker
from irc.onnx.export.onnxruntime.guards import if_finite, if_rarely
from irc.onnx.export.onnxruntime.kernels import UINT8
from irc.onnx.export.target import replaces
from irc.transforms.optimize.estimates import elements

_FAST = (FLOAT32, FLOAT64)
_WORTH_A_BRANCH = 4096  # elements, from which an If costs less than it can save


def _is_zero(x: Wire) -> bool:
    return x.value is not None and x.value.size == 1 and x.value.item() == 0


def _is_infinite(x: Wire | None) -> bool:
    return x is not None and x.value is not None and bool(np.isinf(x.value).all())


@replaces(SELECT, kinds="b")
def rare_choice(
    emit: OnnxEmitter, primitive: Primitive, test: Wire, x: Wire, y: Wire
) -> Wire | None:
    """A test for an infinity or a NaN is false everywhere in a finite array."""
    maker = sole_maker(emit, test, "Equal", "IsNaN", "IsInf")
    shape = dims.broadcast_shapes(test.shape, x.shape, y.shape)
    if not maker or elements(test.shape) < _WORTH_A_BRANCH or not dims.same_shape(shape, y.shape):
        return None
    tested, *others = maker.inputs
    assert tested is not None
    if tested.dtype not in _FAST or not all(map(_is_infinite, others)):
        return None

    def exact() -> Wire:  # the name keeps the test inside the branch
        return emit("Where", emit(maker.op_type, *maker.inputs, name="rare"), x, again(emit, y))

    return if_finite(emit, tested, shape, lambda: again(emit, y), exact)


@replaces(SELECT, kinds="b")
def hidden_rows(
    emit: OnnxEmitter, primitive: Primitive, test: Wire, x: Wire, y: Wire
) -> Wire | None:
    """A flag for each row is quick to search, and usually none is set."""
    if x.shape or not test.shape or not dims.same(test.shape[-1], 1) or y.dtype not in _FAST:
        return None
    shape = dims.broadcast_shapes(test.shape, y.shape)
    if not dims.same_shape(shape, y.shape) or dims.same(shape[-1], 1) or elements(shape) < LARGE:
        return None
    some = emit.cast(emit("ReduceMax", emit.cast(test, UINT8), keepdims=0), BOOL)
    return if_rarely(
        emit, some, shape, lambda: again(emit, y), lambda: emit("Where", test, x, again(emit, y))
    )


@replaces(SELECT, kinds="b")
def mask_by_product(
    emit: OnnxEmitter, primitive: Primitive, test: Wire, x: Wire, y: Wire
) -> Wire | None:
    """A product with the mask is the same if all is finite, which a sum shows."""
    kept = x if _is_zero(y) else y if _is_zero(x) else None
    if kept is None or kept.dtype not in _FAST or kept.value is not None:
        return None
    shape = dims.broadcast_shapes(test.shape, x.shape, y.shape)
    if elements(shape) < _WORTH_A_BRANCH or len(shape) > max(len(test.shape), len(kept.shape)):
        return None

    def product() -> Wire:
        return emit("Mul", kept, emit.cast(test if kept is x else emit("Not", test), kept.dtype))

    return if_finite(emit, kept, shape, product, lambda: emit("Where", test, x, y))


@replaces(SELECT, kinds="b")
def mask_of_integers(
    emit: OnnxEmitter, primitive: Primitive, test: Wire, x: Wire, y: Wire
) -> Wire | None:
    kept, zero = (x, y) if _is_zero(y) else (y, x)
    if x.dtype != INT64 or not _is_zero(zero) or zero.shape:
        return None
    return emit("Mul", kept, emit.cast(test if kept is x else emit("Not", test), INT64))


@replaces(core.floor_mod.primitive, kinds="i")
def remainder_by_constant(emit: OnnxEmitter, primitive: Primitive, x: Wire, y: Wire) -> Wire | None:
    """Without `fmod`, the kernel stays in integers. Only the divisors 0 and -1 can trap it."""
    if x.dtype != INT64 or y.value is None or not (y.value > 0).all():
        return None
    return emit("Mod", x, y)
