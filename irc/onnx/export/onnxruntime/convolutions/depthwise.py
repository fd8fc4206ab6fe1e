"""Depthwise convolutions as one product for each channel.

Images are (C, N, H, W). The rows that an output row reads are gathered side by side, and multiplied
by a banded matrix that holds the channel's filter. Most of that matrix is zeros, but one product is
still faster than onnxruntime's work for each plane, unless the rows are very long. Both gradients
read the same gathered rows of dy. A very small plane is taken whole, with no gather.
"""

import functools

import numpy as np

from irc import core
from irc.core import Tensor
from irc.core.primitives.windows import Window, flat_planes
from irc.core.tensor import NDArray
from irc.dims import Shape, Size


@functools.lru_cache(64)
def _band(kernel: int, stride: int, before: int, dilation: int, count: int, width: int) -> NDArray:
    """(taps, output column, input column): 1 where that tap joins the two."""
    tap, column, source = np.ogrid[:kernel, :count, :width]
    return (column * stride + tap * dilation - before == source).astype(np.float32)


def _along(sliding: Window, axis: int) -> tuple[Size, int, Size, int]:
    """The kernel's size, the stride, the first pad and the dilation."""
    kernel, strides, pads, dilations = sliding
    return kernel[axis], strides[axis], pads[axis][0], dilations[axis]


def _band_of(sliding: Window, sizes: Shape, axis: int = 1) -> NDArray:
    return _band(*_along(sliding, axis), sliding.counts(sizes)[axis], sizes[axis])


def _filter_matrices(w: Tensor, band: NDArray) -> Tensor:
    (channels, _, down, across), (_, rows, columns) = w.shape, band.shape
    filled = core.matmul(core.reshape(w, (channels * down, across)), band.reshape(across, -1))
    return core.reshape(filled, (channels, down * rows, columns))


def _side_by_side(x: Tensor, rows: Tensor, exist: Tensor) -> Tensor:
    """(C, N * len(rows), taps * W), with zeros for the rows that do not exist."""
    channels, images, height, width = x.shape
    planes = core.reshape(x, (channels, images * height * width))
    padded = core.reshape(
        core.pad(planes, [(0, 0), (0, width)]), (channels, images * height + 1, width)
    )
    positions = core.where(exist, core.iota((images, 1, 1), 0) * height + rows, images * height)
    count, taps = rows.shape
    return core.reshape(core.take(padded, positions, 1), (channels, images * count, taps * width))


def forward(x: Tensor, w: Tensor, sliding: Window) -> Tensor:
    sizes = x.shape[2:]
    rows = sliding.coordinates(sizes)[0].T - sliding.pads[0][0]
    lines = _side_by_side(x, rows, (rows >= 0) & (rows < sizes[0]))
    y = lines @ _filter_matrices(w, _band_of(sliding, sizes).swapaxes(1, 2))
    return core.reshape(y, (*x.shape[:2], *sliding.counts(sizes)))


def _lines_of_cotangent(dy: Tensor, sliding: Window, sizes: Shape) -> Tensor:
    """For each input row and tap, the row of dy that read it."""
    kernel, stride, before, dilation = _along(sliding, 0)
    reach = core.expand_dims(core.arange(sizes[0]), 1) + before - core.arange(kernel) * dilation
    rows = reach // stride
    return _side_by_side(dy, rows, (reach % stride == 0) & (rows >= 0) & (rows < dy.shape[2]))


def input_gradient(dy: Tensor, w: Tensor, sliding: Window, sizes: Shape) -> Tensor:
    dx = _lines_of_cotangent(dy, sliding, sizes) @ _filter_matrices(w, _band_of(sliding, sizes))
    return core.reshape(dx, (*dy.shape[:2], *sizes))


def weight_gradient(x: Tensor, dy: Tensor, sliding: Window) -> Tensor:
    (channels, images, height, width), (down, across) = x.shape, sliding.kernel
    lines = _lines_of_cotangent(dy, sliding, (height, width))
    products = lines.mT @ core.reshape(x, (channels, images * height, width))
    band = _band_of(sliding, (height, width)).reshape(across, -1)
    dw = core.matmul(core.reshape(products, (channels * down, band.shape[1])), band.T)
    return core.reshape(dw, (channels, 1, down, across))


class WholePlanes:
    """Each plane is one row, and a channel's matrix joins all its pixels."""

    @staticmethod
    def _joins(sliding: Window, sizes: Shape) -> NDArray:
        """(taps, output pixels * input pixels)."""
        joins = np.kron(_band_of(sliding, sizes, 0), _band_of(sliding, sizes, 1))
        return joins.reshape(len(joins), -1)

    @classmethod
    def _matrices(cls, w: Tensor, sliding: Window, sizes: Shape) -> Tensor:
        joins = cls._joins(sliding, sizes)
        filled = core.matmul(core.reshape(w, (w.shape[0], len(joins))), joins)
        return core.reshape(filled, (w.shape[0], -1, sizes[0] * sizes[1]))

    @classmethod
    def forward(cls, x: Tensor, w: Tensor, sliding: Window) -> Tensor:
        y = flat_planes(x) @ cls._matrices(w, sliding, x.shape[2:]).mT
        return core.reshape(y, (*x.shape[:2], *sliding.counts(x.shape[2:])))

    @classmethod
    def input_gradient(cls, dy: Tensor, w: Tensor, sliding: Window, sizes: Shape) -> Tensor:
        dx = flat_planes(dy) @ cls._matrices(core.barrier(w, dy)[0], sliding, sizes)
        return core.reshape(dx, (*dy.shape[:2], *sizes))

    @classmethod
    def weight_gradient(cls, x: Tensor, dy: Tensor, sliding: Window) -> Tensor:
        products = core.reshape(flat_planes(dy).mT @ flat_planes(x), (x.shape[0], -1))
        dw = core.matmul(products, cls._joins(sliding, x.shape[2:]).T)
        return core.reshape(dw, (x.shape[0], 1, *sliding.kernel))
