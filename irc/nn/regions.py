"""Fixed-size summaries of boxes in images: ROI align, crops and position-sensitive pooling."""

from collections.abc import Sequence
from typing import NamedTuple

from irc import core, dims
from irc.core import Tensor
from irc.dims import Size
from irc.nn.sampling import flat_position, held, interpolated, linear_taps


class Boxes(NamedTuple):
    """Vectors with an element for each box. `image` holds the position of its image."""

    image: Tensor
    top: Tensor
    left: Tensor
    bottom: Tensor
    right: Tensor


def _bin_taps(
    start: Tensor, end: Tensor, size: Size, bins: int, samples: int, least_length: float | None
) -> list[Tensor]:
    """Along one axis: the (box, bin, tap) positions, weights and shares in a mean."""
    start, end = core.expand_dims(start, (1, 2)), core.expand_dims(end, (1, 2))
    step = (end - start if least_length is None else core.maximum(end - start, least_length)) / bins
    if samples > 0:
        count, most = core.full_like(step, samples), samples
    else:
        count = core.maximum(core.ceil(step), 0)
        most = core.as_size(core.cast(core.maximum(core.reduce_max(count), 1), "int64"))
    # A box with fewer samples than the most repeats its last one, which a mean leaves out.
    sample, divisor = core.arange(most, step.dtype), core.maximum(count, 1)
    inside_bin = (core.minimum(sample, divisor - 1) + 0.5) / divisor
    at = start + (core.expand_dims(core.arange(bins, step.dtype), 1) + inside_bin) * step
    near = core.cast((at >= -1) & (at <= size) & (count > 0), at.dtype)
    (low, below), (high, above) = linear_taps(core.clip(at, 0, size - 1))
    positions = core.cast(core.concat([low, core.minimum(high, size - 1)], 2), "int64")
    shares = core.tile(core.cast(sample < count, at.dtype) / divisor, (2,))
    return [positions, core.concat([below * near, above * near], 2), shares]


def roi_align(
    x: Tensor,
    boxes: Boxes,
    bins: tuple[int, int],
    samples: int,
    *,
    least_length: float | None = None,
    mode: str = "avg",
) -> Tensor:
    """For each box of the NCHW images, the "avg" or "max" of bilinear samples in each bin.

    With `samples` of 0 or less, a bin takes about one sample for each pixel. As in ONNX, "max"
    is taken over the weighted corners of the samples.
    """
    batch, channels, height, width = x.shape
    down = _bin_taps(boxes.top, boxes.bottom, height, bins[0], samples, least_length)
    across = _bin_taps(boxes.left, boxes.right, width, bins[1], samples, least_length)
    rows, row_weights, row_shares = [core.expand_dims(table, (2, 4, 5)) for table in down]
    columns, column_weights, column_shares = [core.expand_dims(t, (1, 3, 5)) for t in across]
    image = core.expand_dims(core.as_indices(boxes.image), range(1, 6))
    positions = core.squeeze((image * height + rows) * width + columns, 5)
    table = core.reshape(core.moveaxis(x, 1, -1), (batch * height * width, channels))
    if mode == "max":
        y = core.reduce_max(core.take(table, positions) * (row_weights * column_weights), (3, 4))
    else:
        weights = (row_weights * row_shares) * (column_weights * column_shares)
        y = core.reduce_sum(core.take(table, positions) * weights, (3, 4))
    return core.moveaxis(y, -1, 1)


def _crop_points(
    start: Tensor, end: Tensor, size: Size, count: Size, method: str
) -> tuple[Tensor, Tensor]:
    """Along one axis, each box's coordinates and whether they lie in the image."""
    start, end = core.expand_dims(start, 1), core.expand_dims(end, 1)
    index = core.arange(count, start.dtype)
    share = core.where(core.equal(count, 1), 0.5, index / dims.maximum(count - 1, 1))
    points = (start * (1 - share) + end * share) * (size - 1)
    is_inside = (points >= 0) & (points <= size - 1)
    if method == "bilinear_v2":
        first = core.trunc(start * size)
        length = core.maximum(core.trunc(end * size) - first + 1, 1)
        points = first + held((index + 0.5) * length / count - 0.5, length - 1)
    points = held(points, size - 1)
    return core.floor(points + 0.5) if method == "nearest" else points, is_inside


def crop_and_resize(
    images: Tensor, boxes: Boxes, height: Size, width: Size, method: str, outside: float
) -> Tensor:
    """Boxes, in fractions of the NHWC images, resized by "nearest", "bilinear" or "bilinear_v2"."""
    rows, row_inside = _crop_points(boxes.top, boxes.bottom, images.shape[1], height, method)
    columns, column_inside = _crop_points(boxes.left, boxes.right, images.shape[2], width, method)
    batch, sizes, channels = images.shape[0], images.shape[1:3], images.shape[3]
    image = core.expand_dims(core.take(core.arange(batch), boxes.image), (1, 2))  # checks the range
    count = batch * sizes[0] * sizes[1]
    table = core.pad(core.reshape(images, (count, channels)), [(0, 1), (0, 0)])

    def read(point: Sequence[Tensor]) -> Tensor:
        position, is_inside = flat_position(point, sizes)
        return core.take(
            table, core.where(is_inside, image * sizes[0] * sizes[1] + position, count)
        )

    point = [rows[:, :, None], columns[:, None]]
    y = (
        read(point)
        if method == "nearest"
        else interpolated(read, [linear_taps(at) for at in point], -1)
    )
    return core.where(row_inside[:, :, None, None] & column_inside[:, None, :, None], y, outside)


def _bin_edges(start: Tensor, end: Tensor, size: Size, bins: int, axis: int) -> list[Tensor]:
    start, end = core.expand_dims(start, (1, 2, 3)), core.expand_dims(end, (1, 2, 3))
    length, index = core.maximum(end - start, 1), core.iota((1, 1, bins, bins), axis)
    edges = start + index * length // bins, start + ((index + 1) * length + bins - 1) // bins
    return [core.clip(edge, 0, size) for edge in edges]


def position_sensitive_means(x: Tensor, boxes: Boxes, bins: int) -> Tensor:
    """Bin (i, j) of the output c is a mean over the channel (c * bins + i) * bins + j, in float64.

    The boxes hold integers, and their ends are exclusive.
    """
    top, bottom = _bin_edges(boxes.top, boxes.bottom, x.shape[2], bins, 2)
    left, right = _bin_edges(boxes.left, boxes.right, x.shape[3], bins, 3)
    rectangles = Boxes(core.expand_dims(boxes.image, (1, 2, 3)), top, left, bottom, right)
    return rectangle_means(x, rectangles, core.reshape(core.arange(x.shape[1]), (-1, bins, bins)))


def rectangle_means(x: Tensor, boxes: Boxes, channel: Tensor) -> Tensor:
    """The float64 mean of a channel over each box, or 0 if it is empty. The integers broadcast."""
    batch, channels, height, width = x.shape
    image, top, left, bottom, right = boxes
    # A bin's sum is four entries of the running sums; float64 keeps their difference accurate.
    sums = core.cumsum(core.cumsum(core.cast(x, "float64"), 2), 3)
    sums = core.reshape(core.pad(sums, [(0, 0), (0, 0), (1, 0), (1, 0)]), -1)
    plane = core.take(core.arange(batch), image) * channels + channel

    def above(row: Tensor, column: Tensor) -> Tensor:
        return core.take(sums, (plane * (height + 1) + row) * (width + 1) + column)

    total = (above(bottom, right) - above(top, right)) - (above(bottom, left) - above(top, left))
    return total / core.maximum((bottom - top) * (right - left), 1)
