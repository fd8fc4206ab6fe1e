"""Convolutions of one group as one product with a matrix of windows.

Images are (H, W, N, C) here, so that a gather of pixels copies long runs.
"""

import math

from irc import core
from irc.core import Tensor
from irc.core.primitives.windows import Window, plane_positions
from irc.dims import Shape


def _pixel_positions(tables: list[Tensor], sizes: Shape) -> Tensor:
    """(taps, windows) positions from per-axis tables. Those outside point past the last pixel."""
    flags = [core.cast((t < 0) | (t >= n), "int64") for t, n in zip(tables, sizes, strict=True)]
    is_outside = plane_positions(flags, (1,) * len(sizes)) > 0
    positions = core.where(is_outside, math.prod(sizes), plane_positions(tables, sizes))
    return core.reshape(positions, (positions.shape[0], math.prod(positions.shape[1:])))


def window_positions(sliding: Window, sizes: Shape) -> Tensor:
    tables = zip(sliding.coordinates(sizes), sliding.pads, strict=True)
    return _pixel_positions([table - before for table, (before, _) in tables], sizes)


def gathered(rows: Tensor, positions: Tensor) -> Tensor:
    """The rows of a matrix at the positions, where a row of zeros follows the last."""
    if positions.value is None or positions.value.max() == core.asarray(rows.shape[0]).value:
        rows = core.pad(rows, [(0, 1), (0, 0)])
    return core.take(rows, positions)


def as_pixels(x: Tensor) -> Tensor:
    height, width, images, channels = x.shape
    return core.reshape(x, (height * width, images * channels))


def _columns(x: Tensor, sliding: Window) -> Tensor:
    """(windows * N, C * taps): the columns are in the order of a filter's elements."""
    positions = window_positions(sliding, x.shape[:2]).T
    windows, taps = positions.shape
    by_tap = gathered(as_pixels(x), positions)
    return core.reshape(core.swapaxes(by_tap, 1, 2), (windows * x.shape[2], x.shape[3] * taps))


def _as_rows(x: Tensor) -> Tensor:
    return core.reshape(x, (math.prod(x.shape[:-1]), x.shape[-1]))


def _filters(w: Tensor) -> Tensor:
    return core.reshape(w, (w.shape[0], math.prod(w.shape[1:])))


def forward(x: Tensor, w: Tensor, sliding: Window) -> Tensor:
    y = _columns(x, sliding) @ _filters(w).T
    return core.reshape(y, (*sliding.counts(x.shape[:2]), x.shape[2], w.shape[0]))


def weight_gradient(x: Tensor, dy: Tensor, sliding: Window) -> Tensor:
    x, dy = core.barrier(x, dy)  # or the forward pass's columns would be kept
    dw = _as_rows(dy).T @ _columns(x, sliding)
    return core.reshape(dw, (dy.shape[3], x.shape[3], *sliding.kernel))


def _readers(sliding: Window, sizes: Shape) -> Tensor:
    """For each pixel, the rows of (windows * taps) that read it, as (readers, pixels).

    The dilations must be 1.
    """
    counts = sliding.counts(sizes)
    windows, taps = [], []
    for n, kernel, stride, (before, _) in zip(sizes, *sliding[:3], strict=True):
        at = core.arange(n) + before
        window = at // stride - core.expand_dims(core.arange(-(-kernel // stride)), 1)
        tap = at - window * stride
        windows.append(core.where(tap < kernel, window, -1))
        taps.append(tap)
    window, tap = _pixel_positions(windows, counts), _pixel_positions(taps, sliding.kernel)
    tap_count, window_count = math.prod(sliding.kernel), math.prod(counts)
    return window * tap_count + core.where(window == window_count, 0, tap)


def input_gradient(dy: Tensor, w: Tensor, sliding: Window, sizes: Shape) -> Tensor:
    (height, width, images, _), channels = dy.shape, w.shape[1]
    windows, taps = height * width, math.prod(sliding.kernel)
    columns = core.reshape(_as_rows(dy) @ _filters(w), (windows, images * channels, taps))
    rows = core.reshape(core.swapaxes(columns, 1, 2), (windows * taps, images * channels))
    dx = core.reduce_sum(gathered(rows, _readers(sliding, sizes)), 0)
    return core.reshape(dx, (*sizes, images, channels))
