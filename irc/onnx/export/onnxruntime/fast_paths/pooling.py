"""The gradient of a maximum over windows that tile the image.

MaxPool is ten times slower when it also gives positions, and ScatterElements five times slower than
MaxUnpool, which can serve where no two positions are equal.
"""

import math
from typing import Any

import numpy as np

from irc import dims
from irc.core.primitive import Primitive
from irc.core.primitives import pooling
from irc.core.primitives.indexing import SCATTER
from irc.core.primitives.pooling import MAX_POOL, MAX_POOL_POSITIONS
from irc.core.primitives.windows import Window
from irc.dims import Size
from irc.dtypes import FLOAT32, INT64
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.nodes import Wire
from irc.onnx.export.onnxruntime.fast_paths.wires import LARGE
from irc.onnx.export.onnxruntime.guards import if_finite
from irc.onnx.export.target import replaces
from irc.transforms.optimize.estimates import elements

_LARGEST_PLANE = 2**18  # pixels, for each of which the model holds a float


def _tiles(sliding: Window, x: Wire) -> bool:
    kernel, strides, _, dilations = sliding
    sizes = x.shape[2:]
    if len(sizes) != 2 or not dims.is_static((*sizes, *kernel, *sliding.flat_pads)):
        return False
    is_plain = kernel == strides and max(dilations) == 1 and not any(sliding.flat_pads)
    divides = not any(n % k for n, k in zip(sizes, kernel, strict=True))
    return is_plain and divides and math.prod(sizes) <= _LARGEST_PLANE


def _label(pixels: Size) -> str:
    """The name of a node whose results are distinct positions in planes of this size."""
    return f"positions among {pixels} pixels"


@replaces(MAX_POOL_POSITIONS, kinds="f")
def positions_in_tiles(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, **geometry: Any
) -> Wire | None:
    """Pool a second time, over keys: minus the position, and lower still below the maximum."""
    sliding = Window(**geometry)
    if x.dtype != FLOAT32 or elements(x.shape) < LARGE or not _tiles(sliding, x):
        return None
    pixels = math.prod(x.shape[2:])

    def pooled(planes: Wire) -> Wire:
        return emit.standard(MAX_POOL, emit.typed(planes, x.shape), **geometry)

    def by_keys() -> Wire:
        scales = emit.constant([1, 1, *sliding.kernel], FLOAT32)
        rounding = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        maxima = emit("Resize", pooled(x), None, scales, **rounding)
        fractions = np.arange(pixels).reshape(x.shape[2:]) / -_LARGEST_PLANE  # exact, above -1
        is_lower = emit.cast(emit("Less", x, maxima), FLOAT32)
        first = pooled(emit("Sub", emit.constant(fractions, FLOAT32), is_lower))
        return emit.cast(emit("Mul", first, emit.constant(-_LARGEST_PLANE, FLOAT32)), INT64)

    def general() -> Wire:
        return emit.compose(lambda x: pooling.positions_composed(x, **geometry), x)

    shape = primitive.infer(x, **geometry).shape
    return if_finite(emit, x, shape, by_keys, general, name=_label(pixels))


def _is_zero(emit: OnnxEmitter, x: Wire) -> bool:
    maker = emit.makers[x.key]
    source = maker.inputs[0] if maker and maker.op_type == "Expand" else x
    return source is not None and source.value is not None and not source.value.any()


@replaces(SCATTER, kinds="f")
def unpool(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, at: Wire, dy: Wire, *, axis: int, mode: str
) -> Wire | None:
    flattening = emit.makers[at.key]
    positions = flattening.inputs[0] if flattening and flattening.op_type == "Reshape" else None
    maker = emit.makers[positions.key] if positions else None
    if not positions or not maker or maker.name != _label(x.shape[axis]):
        return None
    is_by_plane = dims.same_shape(at.shape, (*x.shape[:2], math.prod(positions.shape[2:])))
    if axis != 2 or mode != "add" or dy.dtype != FLOAT32 or not is_by_plane:
        return None
    if not _is_zero(emit, x):
        return None
    tile = [x.shape[2] // at.shape[2]]
    flat = emit("Add", at, emit.compose(pooling.plane_starts, x))
    return emit("MaxUnpool", dy, flat, kernel_shape=tile, strides=tile)
