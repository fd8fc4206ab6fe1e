"""Operators of object detectors: pooling over regions, and suppression of overlapping boxes."""

import math
from typing import Any

from irc import core
from irc.core import Array
from irc.onnx.importer.registry import check_choice, choose, onnx_op


def _bin_taps(
    start: Array, end: Array, size: Any, bins: int, ratio: int, aligned: bool
) -> tuple[Array, Array, Array]:
    """Along one axis: (regions, bins, taps) positions, weights and shares in a mean."""
    start, end = (core.expand_dims(bound, (1, 2)) for bound in (start, end))
    step = (end - start if aligned else core.maximum(end - start, 1)) / bins
    count = core.full_like(step, ratio) if ratio > 0 else core.maximum(core.ceil(step), 0)
    most = ratio if ratio > 0 else core.as_size(core.cast(core.maximum(count.max(), 1), "int64"))
    # A region with fewer samples than the most repeats its last one, which a mean leaves out.
    sample, divisor = core.arange(most, step.dtype), core.maximum(count, 1)
    inside_bin = (core.minimum(sample, divisor - 1) + 0.5) / divisor
    at = start + (core.expand_dims(core.arange(bins, step.dtype), 1) + inside_bin) * step
    near = core.cast((at >= -1) & (at <= size) & (count > 0), at.dtype)
    at = core.clip(at, 0, size - 1)
    low = core.floor(core.stop_gradient(at))
    positions = core.cast(core.concat([low, core.minimum(low + 1, size - 1)], 2), "int64")
    weights = core.concat([(low + 1 - at) * near, (at - low) * near], 2)
    return positions, weights, core.tile(core.cast(sample < count, at.dtype) / divisor, (2,))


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
    batch, channels, height, width = x.shape
    corners = core.widen(regions) * spatial_scale - 0.5 * aligned
    left, top, right, bottom = core.unstack(corners, 1)
    down = _bin_taps(top, bottom, height, output_height, sampling_ratio, aligned)
    across = _bin_taps(left, right, width, output_width, sampling_ratio, aligned)
    rows, row_weights, row_shares = (core.expand_dims(table, (2, 4, 5)) for table in down)
    columns, column_weights, column_shares = (core.expand_dims(t, (1, 3, 5)) for t in across)
    positions = (core.expand_dims(images, range(1, 6)) * height + rows) * width + columns
    pixels = core.moveaxis(core.widen(x), 1, -1).reshape(batch * height * width, channels)
    terms = core.take(pixels, core.squeeze(positions, 5)) * (row_weights * column_weights)
    y = terms.max((3, 4)) if mode == "max" else (terms * (row_shares * column_shares)).sum((3, 4))
    return core.cast(core.moveaxis(y, -1, 1), x.dtype)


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
