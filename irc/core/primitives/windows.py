"""The geometry of a window that slides over the spatial axes of an (N, C, *spatial) array."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from irc import dims
from irc.core.primitives.elementwise import where
from irc.core.primitives.indexing import index_add, take
from irc.core.primitives.shapes import arange, expand_dims, ones, pad, reshape, window
from irc.core.tensor import Array, NDArray
from irc.dims import Shape, Size
from irc.errors import ArgumentError

Pads = Sequence[Sequence[Size]]  # (before, after) for each spatial axis
Steps = Sequence[int]


class Window(NamedTuple):
    """Each field has one entry for each spatial axis. `_asdict()` gives primitives' parameters."""

    kernel: Shape
    strides: tuple[int, ...]
    pads: tuple[tuple[Size, Size], ...]
    dilations: tuple[int, ...]

    @classmethod
    def of(
        cls,
        kernel: Sequence[Size],
        strides: Steps | None = None,
        pads: Pads | None = None,
        dilations: Steps | None = None,
    ) -> "Window":
        rank = len(kernel)
        result = cls(
            tuple(kernel),
            tuple(strides or (1,) * rank),
            tuple((before, after) for before, after in pads or [(0, 0)] * rank),
            tuple(dilations or (1,) * rank),
        )
        positive = (*result.kernel, *result.strides, *result.dilations)
        if (
            not rank
            or any(len(f) != rank for f in result)
            or any(dims.less(n, 1) for n in positive)
        ):
            raise ArgumentError(
                f"a window needs a positive size, stride and dilation and a pair of pads for each "
                f"spatial axis, got {result}"
            )
        return result

    @property
    def spans(self) -> Shape:
        return tuple((k - 1) * d + 1 for k, d in zip(self.kernel, self.dilations, strict=True))

    @property
    def flat_pads(self) -> list[Size]:
        """In ONNX's order: all befores, then all afters."""
        return [pair[side] for side in (0, 1) for pair in self.pads]

    @property
    def has_plain_pads(self) -> bool:
        return all(isinstance(width, int) and width >= 0 for width in self.flat_pads)

    def padded(self, sizes: Shape) -> Shape:
        if len(sizes) != len(self.kernel):
            raise ArgumentError(f"the window {self.kernel} does not fit the spatial sizes {sizes}")
        return tuple(n + sum(pair) for n, pair in zip(sizes, self.pads, strict=True))

    def counts(self, sizes: Shape) -> Shape:
        """How many windows fit along each axis: the spatial sizes of the output."""
        room = [n - span for n, span in zip(self.padded(sizes), self.spans, strict=True)]
        if any(dims.less(n, 0) for n in room):
            raise ArgumentError(
                f"a window that spans {self.spans} exceeds the padded sizes {self.padded(sizes)}"
            )
        return tuple(n // stride + 1 for n, stride in zip(room, self.strides, strict=True))

    def same(self, sizes: Shape, *, extra_first: bool = False) -> "Window":
        """Padded to give ceil(size / stride) windows. An odd pad goes last, or else first."""
        totals = [
            dims.maximum(span - 1 - (n - 1) % stride, 0)
            for n, span, stride in zip(sizes, self.spans, self.strides, strict=True)
        ]
        halves = [(total // 2, total - total // 2) for total in totals]
        return self._replace(pads=tuple((b, a) if extra_first else (a, b) for a, b in halves))

    def ceiled(self, sizes: Shape) -> "Window":
        """Padded further at the end, to keep a partial last window that starts before the pad."""
        pads = []
        for n, span, stride, (before, after) in zip(
            sizes, self.spans, self.strides, self.pads, strict=True
        ):
            # This width suits every size, so an unknown size leaves the pads plain numbers.
            enough = dims.minimum(after + stride - 1, span - 1)
            unused = (n + before + enough - span) % stride
            needed = enough - unused if isinstance(unused, int) else enough
            pads.append((before, dims.maximum(after, needed)))
        return self._replace(pads=tuple(pads))

    def trimmed(self, sizes: Shape) -> "Window":
        """Without the last taps, if they read only padding: a window may dwarf its input."""
        if not dims.is_static((*sizes, *self.kernel, *self.flat_pads)):
            return self
        kernel, pads = [], []
        for n, k, step, (before, after) in zip(
            sizes, self.kernel, self.dilations, self.pads, strict=True
        ):
            spare = max(min(k - max(-(-(n + before) // step), 1), after // step), 0)
            kernel.append(k - spare)
            pads.append((before, after - spare * step))
        return self._replace(kernel=tuple(kernel), pads=tuple(pads))

    def coordinates(self, sizes: Shape) -> list[Array]:
        """For each axis, the (tap, window) table of positions in the padded input."""
        return [
            expand_dims(arange(k) * dilation, 1) + arange(count) * stride
            for k, dilation, count, stride in zip(
                self.kernel, self.dilations, self.counts(sizes), self.strides, strict=True
            )
        ]

    def taps(self) -> Iterator[tuple[int, ...]]:
        """Each element's offset from the corner of its window, in row-major order."""
        return itertools.product(*map(range, [0] * len(self.kernel), self.spans, self.dilations))


def plane_positions(coordinates: Sequence[Array], sizes: Shape) -> Array:
    """Per-axis (tap, window) tables combined into (taps, *windows) row-major positions."""
    rank, total = len(sizes), 0
    for axis, (table, size) in enumerate(zip(coordinates, sizes, strict=True)):
        others = [k for k in range(2 * rank) if k % rank != axis]
        total = total * size + expand_dims(table, others)
    shape: Shape = total.shape  # type: ignore[attr-defined]
    return reshape(total, (math.prod(shape[:rank]), *shape[rank:]))


def flat_planes(x: Array) -> Array:
    """(N, C, *spatial) as (N, C, elements)."""
    return reshape(x, (*x.shape[:2], math.prod(x.shape[2:])))


def pad_planes(x: Array, pads: Pads, fill: Any = 0) -> Array:
    padded = pad(x, [(0, 0), (0, 0), *pads])
    if fill == 0 or all(dims.same(width, 0) for pair in pads for width in pair):
        return padded
    return where(pad(ones(x.shape[2:], "int32"), pads) > 0, padded, fill)


def unpad_planes(x: Array, pads: Pads, sizes: Shape) -> Array:
    """The transpose of `pad_planes`, back to the spatial `sizes`."""
    x = pad_planes(x, [[dims.maximum(-width, 0) for width in pair] for pair in pads])
    starts = [dims.maximum(before, 0) for before, _ in pads]
    return window(x, (0, 0, *starts), (*x.shape[:2], *sizes))


def patches(x: Array, sliding: Window, fill: Any = 0) -> Array:
    """Every window's elements: (N, C, taps, *windows)."""
    sizes = x.shape[2:]
    positions = plane_positions(sliding.coordinates(sizes), sliding.padded(sizes))
    return take(flat_planes(pad_planes(x, sliding.pads, fill)), positions, 2)


def fold(columns: Array, sliding: Window, sizes: Shape) -> Array:
    """The transpose of `patches`: each element summed into the place that it came from."""
    padded = sliding.padded(sizes)
    positions = plane_positions(sliding.coordinates(sizes), padded)
    planes = index_add(positions, columns, math.prod(padded), 2)
    return unpad_planes(reshape(planes, (*columns.shape[:2], *padded)), sliding.pads, sizes)


def window_view(x: NDArray, sliding: Window, fill: Any = 0) -> NDArray:
    """For kernels: a view (N, C, *kernel, *windows) of the padded array."""
    counts = sliding.counts(x.shape[2:])
    if any(sliding.flat_pads):
        x = np.pad(x, [(0, 0), (0, 0), *sliding.pads], constant_values=fill)
    steps = np.multiply(x.strides[2:] * 2, sliding.dilations + sliding.strides)
    shape = (*x.shape[:2], *sliding.kernel, *counts)
    return np.lib.stride_tricks.as_strided(x, shape, (*x.strides[:2], *steps), writeable=False)
