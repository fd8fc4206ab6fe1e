"""Operators of object detectors: pooling over regions, and suppression of overlapping boxes."""

import math

from irc import core
from irc.core import Array
from irc.nn import regions as nn
from irc.onnx.importer.registry import check_choice, choose, onnx_op


@onnx_op("RoiAlign")
def roi_align(
    x: Array,
    regions: Array,
    images: Array,
    *,
    coordinate_transformation_mode: str | None = None,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    opset: int,
) -> Array:
    check_choice(mode, "mode", "avg", "max")
    alignments = {None: opset >= 16, "half_pixel": True, "output_half_pixel": False}
    aligned = choose(alignments, coordinate_transformation_mode, "coordinate_transformation_mode")
    corners = core.widen(regions) * spatial_scale
    left, top, right, bottom = core.unstack(corners - 0.5 if aligned else corners, 1)
    boxes, bins = nn.Boxes(images, top, left, bottom, right), (output_height, output_width)
    least = None if aligned else 1.0
    y = nn.roi_align(core.widen(x), boxes, bins, sampling_ratio, least_length=least, mode=mode)
    return core.cast(y, x.dtype)


@onnx_op("NonMaxSuppression")
def non_max_suppression(
    boxes: Array,
    scores: Array,
    most: Array = None,
    overlap_limit: Array = None,
    score_limit: Array = None,
    *,
    center_point_box: int = 0,
) -> Array:
    """Each step keeps the best remaining box of every image and class."""
    most, overlap_limit, score_limit = (
        default if given is None else core.reshape(given, ())
        for given, default in ((most, 0), (overlap_limit, 0), (score_limit, -math.inf))
    )
    first, second = core.split(core.expand_dims(core.stop_gradient(boxes), 1), (2, 2), 3)
    if center_point_box:
        first, second = first - second / 2, first + second / 2
    low, high = core.minimum(first, second), core.maximum(first, second)
    area, scores = (high - low).prod(3), core.stop_gradient(scores)

    def step(state: list[Array]) -> tuple[Array, list[Array], list[Array]]:
        count, remaining = state
        best = core.argmax(core.where(remaining, scores, -math.inf), 2, keepdims=True)
        corner, opposite = (core.take_along(p, core.expand_dims(best, 3), 2) for p in (low, high))
        common = core.maximum(core.minimum(high, opposite) - core.maximum(low, corner), 0).prod(3)
        overlap = common / (area + core.take_along(area, best, 2) - common)
        left = remaining & ~(overlap > overlap_limit) & (core.iota(scores.shape, 2) != best)
        kept = core.where(remaining.any(2), core.squeeze(best, 2), -1)
        return (count + 1 < most) & left.any(), [count + 1, left], [kept]

    candidates = scores > score_limit
    go = core.greater(most, 0) & candidates.any()
    _, (kept,) = core.while_loop(step, go, [core.cast(0, "int64"), candidates])
    kept = core.moveaxis(kept, 0, 2)
    image, kind, box = core.broadcast_arrays(
        core.iota(kept.shape, 0), core.iota(kept.shape, 1), kept
    )
    rows = core.stack([part.flatten() for part in (image, kind, box)], 1)
    return core.take(rows, core.flatnonzero(kept >= 0))
