"""3x3 convolutions by Winograd's F(4x4, 3x3), in a quarter of the multiplications.

A 6x6 tile d of the input and a filter g give a 4x4 tile of the output as

    A^T [(G g G^T) * (B^T d B)] A.

Each pair of transforms is one product with a Kronecker square, over all tiles at once, and the sum
over the channels is 36 products of matrices. The input's gradient is the same convolution of dy
with the filters flipped. The filters' gradient is the transpose of that one in its filters, so both
read the same transformed tiles of dy, and nothing but x is kept from the forward pass.

Images are (H, W, N, C).
"""

import functools
from typing import NamedTuple

import numpy as np

from irc import core
from irc.core import Tensor
from irc.core.primitives.windows import Window
from irc.core.tensor import NDArray
from irc.dims import Shape, Size
from irc.onnx.export.onnxruntime.convolutions.columns import as_pixels, gathered, window_positions

TILE = 4
SPAN = TILE + 2
# With infinity. They are exact in binary, and round less than the usual 0, 1, -1, 2, -2.
_POINTS = (0.0, 0.625, -0.625, 1.5, -1.5)


class _Transforms(NamedTuple):
    inputs: NDArray  # (36, 36)
    filters: NDArray  # (36, 9)
    flipped_filters: NDArray
    outputs: NDArray  # (16, 36)
    cotangents: NDArray  # (36, 16)


@functools.cache
def _transforms() -> _Transforms:
    """Toom and Cook's product of polynomials: evaluate at the points, multiply, interpolate."""

    def evaluation(coefficients: int) -> NDArray:
        finite = np.vander(_POINTS, coefficients, increasing=True)
        return np.vstack([finite, np.eye(coefficients)[-1]])

    def squared(matrix: NDArray) -> NDArray:
        return np.kron(matrix, matrix).astype(np.float32)

    filters, outputs = evaluation(3), evaluation(TILE)
    inputs = np.linalg.inv(evaluation(SPAN)).T
    return _Transforms(*map(squared, (inputs, filters, filters[:, ::-1], outputs.T, outputs)))


def tile_counts(sizes: Shape) -> Shape:
    return tuple((size + TILE - 1) // TILE for size in sizes)


def _transformed(matrix: NDArray, x: Tensor, span: int, before: Shape, sizes: Shape) -> Tensor:
    """(36, tiles * N, C), of the tiles that belong to an output of these sizes."""
    reach = [count * TILE + span - TILE for count in tile_counts(sizes)]
    pads = [(a, total - a - n) for a, total, n in zip(before, reach, x.shape[:2], strict=True)]
    positions = window_positions(Window.of((span, span), (TILE, TILE), pads), x.shape[:2])
    rows, channels = positions.shape[1] * x.shape[2], x.shape[3]
    tiles = core.reshape(gathered(as_pixels(x), positions), (span * span, rows * channels))
    return core.reshape(core.matmul(matrix, tiles), (SPAN * SPAN, rows, channels))


def _filters(matrix: NDArray, w: Tensor) -> Tensor:
    """(36, out, in)."""
    flat = core.reshape(w, (w.shape[0] * w.shape[1], 9))
    return core.reshape(core.matmul(matrix, flat.T), (SPAN * SPAN, *w.shape[:2]))


def _images(products: Tensor, sizes: Shape, images: Size) -> Tensor:
    """The output, from the (36, tiles * N, C) products."""
    (down, across), (points, rows, channels) = tile_counts(sizes), products.shape
    tiles = core.matmul(_transforms().outputs, core.reshape(products, (points, rows * channels)))
    y, x = core.expand_dims(core.arange(sizes[0]), 1), core.arange(sizes[1])
    positions = ((y % TILE * TILE + x % TILE) * down + y // TILE) * across + x // TILE
    pixels = core.reshape(tiles, (TILE * TILE * down * across, images * channels))
    return core.reshape(core.take(pixels, positions), (*sizes, images, channels))


def forward(x: Tensor, w: Tensor, sliding: Window) -> Tensor:
    sizes, before = sliding.counts(x.shape[:2]), tuple(a for a, _ in sliding.pads)
    tiles = _transformed(_transforms().inputs, x, SPAN, before, sizes)
    return _images(tiles @ _filters(_transforms().filters, w).mT, sizes, x.shape[2])


def _tiles_of_cotangent(dy: Tensor, sliding: Window, sizes: Shape) -> Tensor:
    before = tuple(2 - a for a, _ in sliding.pads)
    return _transformed(_transforms().inputs, dy, SPAN, before, sizes)


def input_gradient(dy: Tensor, w: Tensor, sliding: Window, sizes: Shape) -> Tensor:
    tiles = _tiles_of_cotangent(dy, sliding, sizes)
    return _images(tiles @ _filters(_transforms().flipped_filters, w), sizes, dy.shape[2])


def weight_gradient(x: Tensor, dy: Tensor, sliding: Window) -> Tensor:
    sizes, shape = x.shape[:2], (dy.shape[3], x.shape[3])
    tiles = _tiles_of_cotangent(dy, sliding, sizes)
    products = tiles.mT @ _transformed(_transforms().cotangents, x, TILE, (0, 0), sizes)
    flat = core.reshape(products, (SPAN * SPAN, shape[0] * shape[1]))
    return core.reshape(core.matmul(flat.T, _transforms().flipped_filters), (*shape, 3, 3))
