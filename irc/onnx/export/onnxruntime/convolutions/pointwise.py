"""Convolutions whose windows tile the input, such as 1x1 and patch embeddings: plain products."""

import math

from irc import core
from irc.core import Tensor
from irc.core.primitives.windows import Window
from irc.dims import Shape


def _as_matrix(x: Tensor, row_axes: int = 1) -> Tensor:
    return core.reshape(x, (math.prod(x.shape[:row_axes]), math.prod(x.shape[row_axes:])))


class ChannelsFirst:
    """1x1 filters on (C, N, H, W)."""

    @staticmethod
    def forward(x: Tensor, w: Tensor, sliding: Window) -> Tensor:
        return core.reshape(_as_matrix(w) @ _as_matrix(x), (w.shape[0], *x.shape[1:]))

    @staticmethod
    def input_gradient(dy: Tensor, w: Tensor, sliding: Window, sizes: Shape) -> Tensor:
        return core.reshape(_as_matrix(w).T @ _as_matrix(dy), (w.shape[1], *dy.shape[1:]))

    @staticmethod
    def weight_gradient(x: Tensor, dy: Tensor, sliding: Window) -> Tensor:
        return core.expand_dims(_as_matrix(dy) @ _as_matrix(x).T, (2, 3))


class PixelsFirst:
    """1x1 filters on (H, W, N, C)."""

    @staticmethod
    def forward(x: Tensor, w: Tensor, sliding: Window) -> Tensor:
        return x @ _as_matrix(w).T

    @staticmethod
    def input_gradient(dy: Tensor, w: Tensor, sliding: Window, sizes: Shape) -> Tensor:
        return dy @ _as_matrix(w)

    @staticmethod
    def weight_gradient(x: Tensor, dy: Tensor, sliding: Window) -> Tensor:
        return core.expand_dims(_as_matrix(dy, 3).T @ _as_matrix(x, 3), (2, 3))


class Patches:
    """Filters as large as their strides, on (N, C, H, W) that they divide."""

    @staticmethod
    def _rows(x: Tensor, sliding: Window) -> Tensor:
        (down, across), (high, wide) = sliding.counts(x.shape[2:]), sliding.kernel
        split = core.reshape(x, (*x.shape[:2], down, high, across, wide))
        return _as_matrix(core.transpose(split, (0, 2, 4, 1, 3, 5)), 3)

    @staticmethod
    def _cotangent_rows(dy: Tensor) -> Tensor:
        return _as_matrix(core.moveaxis(dy, 1, 3), 3)

    @classmethod
    def forward(cls, x: Tensor, w: Tensor, sliding: Window) -> Tensor:
        y = cls._rows(x, sliding) @ _as_matrix(w).T
        shape = (x.shape[0], *sliding.counts(x.shape[2:]), w.shape[0])
        return core.moveaxis(core.reshape(y, shape), 3, 1)

    @classmethod
    def input_gradient(cls, dy: Tensor, w: Tensor, sliding: Window, sizes: Shape) -> Tensor:
        rows = cls._cotangent_rows(dy) @ _as_matrix(w)
        split = core.reshape(rows, (dy.shape[0], *dy.shape[2:], *w.shape[1:]))
        return core.reshape(
            core.transpose(split, (0, 3, 1, 4, 2, 5)), (dy.shape[0], w.shape[1], *sizes)
        )

    @classmethod
    def weight_gradient(cls, x: Tensor, dy: Tensor, sliding: Window) -> Tensor:
        dw = cls._cotangent_rows(dy).T @ cls._rows(x, sliding)
        return core.reshape(dw, (dy.shape[1], x.shape[1], *sliding.kernel))
