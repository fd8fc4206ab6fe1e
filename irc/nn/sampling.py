"""Reading images between their pixels: grid sampling and deformable windows.

At a whole pixel, the gradient of a coordinate is the slope towards the next pixel. A coordinate
that is held at the border has none.
"""

import math
from collections.abc import Callable, Sequence

from irc import core, dims
from irc.core import Tensor
from irc.core.primitives.windows import Window
from irc.dims import Shape, Size
from irc.dtypes import DType
from irc.nn.resize import keys_cubic

AxisTaps = list[tuple[Tensor, Tensor]]  # whole-numbered float coordinates, each with its weight
Reader = Callable[[Sequence[Tensor]], Tensor]  # the pixels at whole coordinates


def linear_taps(at: Tensor) -> AxisTaps:
    low = core.floor(core.stop_gradient(at))
    fraction = at - low
    return [(low, 1 - fraction), (low + 1, fraction)]


def _cubic_taps(at: Tensor) -> AxisTaps:
    low = core.floor(core.stop_gradient(at))
    fraction = at - low
    return [
        (low + k, keys_cubic(k - fraction if k > 0 else fraction - k, -0.75)) for k in range(-1, 3)
    ]


def flat_position(point: Sequence[Tensor], sizes: Shape) -> tuple[Tensor, Tensor]:
    """Of whole coordinates: the position in a flattened image, and whether they lie in it."""
    position, is_inside = core.cast(0, "int64"), core.asarray(True)
    for at, size in zip(point, sizes, strict=True):
        fits = (at >= 0) & (at < size)
        position = position * size + core.cast(core.where(fits, at, 0), "int64")
        is_inside = is_inside & fits
    return position, is_inside


def _reader(x: Tensor) -> Reader:
    """Reads (N, C, *spatial) at (N, points) coordinates, giving (N, C, points); zero outside."""
    count = math.prod(x.shape[2:])
    planes = core.pad(core.reshape(x, (*x.shape[:2], count)), [(0, 0), (0, 0), (0, 1)])

    def read(point: Sequence[Tensor]) -> Tensor:
        position, is_inside = flat_position(point, x.shape[2:])
        return core.take_along(
            planes, core.expand_dims(core.where(is_inside, position, count), 1), 2
        )

    return read


def interpolated(read: Reader, taps: Sequence[AxisTaps], channel_axis: int) -> Tensor:
    """The weighted sum of the pixels at every combination of one tap from each axis."""
    corners = [([at], weight) for at, weight in taps[0]]
    for axis in taps[1:]:
        corners = [
            ([*point, at], share * weight) for point, share in corners for at, weight in axis
        ]
    first, *rest = [
        read(point) * core.expand_dims(weight, channel_axis) for point, weight in corners
    ]
    return sum(rest, first)


def held(at: Tensor, last: Tensor | Size) -> Tensor:
    """The coordinate, limited to [0, last]."""
    return core.where(at <= 0, 0, core.where(at >= last, core.cast(last, at.dtype), at))


def _padded(at: Tensor, size: Size, padding: str, align_corners: bool) -> Tensor:
    if padding == "zeros":
        return at
    if padding == "reflection":
        low, span = (0.0, size - 1) if align_corners else (-0.5, size)
        period = 2 * dims.maximum(span, 1)
        offset = at - low
        offset = offset - core.floor(core.stop_gradient(offset) / period) * period
        at = core.where(offset > span, period - offset, offset) + low
    return held(at, size - 1)


def grid_sample(x: Tensor, grid: Tensor, mode: str, padding: str, align_corners: bool) -> Tensor:
    """(N, C, *spatial) read at the grid's points, which run from -1 to 1, the last axis first.

    The mode is "nearest", "linear" or "cubic", and the padding "zeros", "border" or "reflection".
    """
    points = core.reshape(grid, (x.shape[0], math.prod(grid.shape[1:-1]), x.ndim - 2))
    sizes = x.shape[2:]
    places = [
        (unit + 1) / 2 * (size - 1) if align_corners else ((unit + 1) * size - 1) / 2
        for unit, size in zip(core.unstack(points, 2)[::-1], sizes, strict=True)
    ]

    def padded(at: Tensor, axis: int) -> Tensor:
        return _padded(at, sizes[axis], padding, align_corners)

    if mode == "nearest":
        y = _reader(x)([core.round_even(padded(at, k)) for k, at in enumerate(places)])
    elif mode == "linear":
        y = interpolated(_reader(x), [linear_taps(padded(at, k)) for k, at in enumerate(places)], 1)
    else:  # each tap is padded, not the point
        taps = [[(padded(tap, k), w) for tap, w in _cubic_taps(at)] for k, at in enumerate(places)]
        y = interpolated(_reader(x), taps, 1)
    return core.reshape(y, (*x.shape[:2], *grid.shape[1:-1]))


def pixel_centres(sizes: Shape, align_corners: bool, dtype: DType) -> Tensor:
    """A row (x, y, [z,] 1) for each pixel, in the coordinates of `grid_sample`."""
    units = [
        (2 * core.iota(sizes, k, dtype) + 1 - n) / (dims.maximum(n - 1, 1) if align_corners else n)
        for k, n in enumerate(sizes)
    ]
    columns = core.stack(core.broadcast_arrays(*units[::-1], core.ones((), dtype)), -1)
    return core.reshape(columns, (math.prod(sizes), len(sizes) + 1))


def deformed_windows(
    x: Tensor, sliding: Window, shifts: Sequence[Tensor], mask: Tensor | None
) -> Tensor:
    """The windows of a deformable convolution over (N, C, *spatial): (N, C, *kernel, *counts).

    The mask, and the shift along each spatial axis, are (N, groups, *kernel, *counts).
    """
    batch, channels, sizes, rank = x.shape[0], x.shape[1], x.shape[2:], x.ndim - 2
    groups, windows = shifts[0].shape[1], shifts[0].shape[2:]
    rows, taps = (batch * groups, math.prod(windows)), []
    for axis, table in enumerate(sliding.coordinates(sizes)):
        regular = core.expand_dims(table, [k for k in range(2 * rank) if k % rank != axis])
        at = shifts[axis] + (regular - sliding.pads[axis][0])
        taps.append(linear_taps(core.reshape(at, rows)))
    y = interpolated(_reader(core.reshape(x, (rows[0], channels // groups, *sizes))), taps, 1)
    if mask is not None:
        y = y * core.expand_dims(core.reshape(mask, rows), 1)
    return core.reshape(y, (batch, channels, *windows))
