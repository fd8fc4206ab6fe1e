"""Distances between vectors, and overlaps between boxes."""

import math

from irc import core, dims
from irc.core import Tensor
from irc.nn.checks import checked, shaped
from irc.nn.norms import scaled_norm
from irc.ops.attributes import one_of, within
from irc.ops.base import operator, pullback
from irc.ops.layout import gradients


def _norm(v: Tensor, p: float) -> Tensor:
    """The p-norm of the last axis. Its gradient at the origin is zero."""
    if p == 0:
        return core.reduce_sum(core.cast(v != 0, v.dtype), -1)
    if p == 1 or dims.same(v.shape[-1], 0):
        return core.reduce_sum(abs(v), -1)
    return core.reduce_max(abs(v), -1) if p == math.inf else scaled_norm(v, p, -1)


def _cross_distances(x: Tensor, y: Tensor, p: float) -> Tensor:
    x, y = core.promote(checked(x, "x", min_rank=2, kinds="f"), checked(y, "y", min_rank=2))
    shaped(y, (*y.shape[:-1], x.shape[-1]), "y")
    offsets = core.expand_dims(core.widen(x), -2) - core.expand_dims(core.widen(y), -3)
    return core.cast(_norm(offsets, p), x.dtype)


@operator("Cdist", p=within(0))
def cdist(x: Tensor, y: Tensor, *, p: float = 2.0) -> Tensor:
    """The p-norm distance from each row of x to each row of y. Leading axes broadcast."""
    return _cross_distances(x, y, p)


@operator("CdistGrad", p=within(0))
def cdist_grad(dy: Tensor, x: Tensor, y: Tensor, distances: Tensor, *, p: float = 2.0) -> Tensor:
    """The gradient of Cdist for x. The distances are computed anew."""
    dy = shaped(dy, core.shape(distances), "dy")
    return pullback(lambda x, y: _cross_distances(x, y, p), (x, y), dy)[0]


def _pair_distances(x: Tensor, p: float) -> Tensor:
    x = checked(x, "x", min_rank=2, kinds="f")
    size = x.shape[-2]
    count, rows = size * (size - 1) // 2, core.arange(size)
    starts = rows * (2 * size - 1 - rows) // 2  # where the pairs (i, i + 1), (i, i + 2)... begin
    first = core.cumsum(core.segment_sum(core.ones_like(rows), starts, count), 0) - 1
    second = core.arange(count) - core.take(starts, first) + first + 1
    wide = core.widen(x)
    return core.cast(_norm(core.take(wide, first, -2) - core.take(wide, second, -2), p), x.dtype)


@operator("Pdist", p=within(0))
def pdist(x: Tensor, *, p: float = 2.0) -> Tensor:
    """The p-norm distances between the rows (0, 1), (0, 2)... (1, 2)... of x."""
    return _pair_distances(x, p)


@operator("PdistGrad", p=within(0))
def pdist_grad(dy: Tensor, x: Tensor, distances: Tensor, *, p: float = 2.0) -> Tensor:
    """The gradient of Pdist. The distances are computed anew."""
    dy = shaped(dy, core.shape(distances), "dy")
    return pullback(lambda x: _pair_distances(x, p), (x,), dy)[0]


def _corners(boxes: Tensor, name: str, axis: int) -> tuple[Tensor, ...]:
    boxes = checked(boxes, name, rank=2, kinds="f")
    shaped(boxes, (boxes.shape[0], 4), name)
    return core.split(core.expand_dims(core.widen(boxes), axis), (2, 2), -1)


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def _overlaps(anchors: Tensor, truths: Tensor, mode: str) -> Tensor:
    (low, high), (true_low, true_high) = (
        _corners(anchors, "anchors", 0),
        _corners(truths, "truths", 1),
    )
    sides = core.minimum(high, true_high) - core.maximum(low, true_low) + 1
    overlap, whole = _area(core.maximum(sides, 0)), _area(true_high - true_low + 1)
    if mode == "iou":
        whole = whole + _area(high - low + 1) - overlap
    return core.cast(overlap / core.where(whole == 0, 1, whole), core.result_type(anchors, truths))


@operator("IOU", mode=one_of("iou", "iof"))
def iou(anchors: Tensor, truths: Tensor, *, mode: str = "iou") -> Tensor:
    """For each true box and anchor, their overlap over their union, or for "iof" the true box.

    A box is (x0, y0, x1, y1) with both ends included, so that its width is x1 - x0 + 1.
    """
    return _overlaps(anchors, truths, mode)


@operator("IOUGrad", mode=one_of("iou", "iof"))
def iou_grad(
    dy: Tensor, anchors: Tensor, truths: Tensor, *, mode: str = "iou"
) -> tuple[Tensor, Tensor]:
    """The gradients of IOU for the anchors and the true boxes."""
    return gradients(
        lambda anchors, truths: _overlaps(anchors, truths, mode), [anchors, truths], dy
    )
