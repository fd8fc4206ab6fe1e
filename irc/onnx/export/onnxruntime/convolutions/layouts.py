"""Keeping one layout of images along a chain of layers.

A convolution that is written as products transposes its images to a layout of its own, and its
result back. The rewrites here move that last transpose past the work between two convolutions,
until it meets the next one's first transpose and both vanish.
"""

from typing import Any

from irc import core, dims
from irc.core import Tensor
from irc.core.primitives.convert import CAST
from irc.core.primitives.reductions import MAX, SUM
from irc.core.primitives.shapes import CONCAT, TRANSPOSE
from irc.transforms.optimize.rewriter import ELEMENTWISE, Site, operands, parameters, rewrite

# Permutations of (N, C, H, W). Each is its own inverse.
Layout = tuple[int, ...]
PIXELS_FIRST: Layout = (2, 3, 0, 1)
CHANNELS_FIRST: Layout = (1, 0, 2, 3)


def layout_of(x: Tensor) -> Layout | None:
    """The layout that x was transposed from, if it is one of the two."""
    perm = parameters(x)["perm"] if operands(x, TRANSPOSE) else None
    return perm if perm in (PIXELS_FIRST, CHANNELS_FIRST) else None


def _moved(x: Tensor, layout: Layout) -> Tensor:
    if not x.ndim:
        return x
    return core.transpose(core.reshape(x, (1,) * (4 - x.ndim) + x.shape), layout)


def _has_planes(x: Tensor) -> bool:
    return x.ndim >= 2 and not all(dims.same(size, 1) for size in x.shape[-2:])


def _shared_layout(site: Site, xs: tuple[Tensor, ...]) -> Layout | None:
    """The layout of an operand, if all the other images are at hand in it too."""
    images = list(filter(_has_planes, xs))
    leader = next((x for x in images if layout_of(x)), None)
    if leader is None or any(x.ndim > 4 for x in xs):
        return None
    layout = layout_of(leader)
    for x in images:
        if layout_of(x) != layout:
            # The newer transpose wins, or the two layouts would take turns for ever.
            other = site.existing(TRANSPOSE, x, perm=layout)
            if other is None or other.serial > leader.serial:
                return None
    return layout


@rewrite(ELEMENTWISE, CAST)
def elementwise_in_layout(site: Site, *xs: Tensor, **params: Any) -> Tensor | None:
    """f(transpose(x), y) -> transpose(f(x, transpose(y)))."""
    if not (layout := _shared_layout(site, xs)):
        return None
    return core.transpose(site.primitive(*(_moved(x, layout) for x in xs), **params), layout)


@rewrite(CONCAT)
def concat_in_layout(site: Site, *xs: Tensor, axis: int) -> Tensor | None:
    """concat(transpose(x), transpose(y)) -> transpose(concat(x, y))."""
    if not (layout := _shared_layout(site, xs)):
        return None
    return core.transpose(core.concat([_moved(x, layout) for x in xs], layout[axis]), layout)


@rewrite(SUM, MAX)
def reduction_in_layout(site: Site, x: Tensor, *, axes: tuple[int, ...]) -> Tensor | None:
    """sum(transpose(x)) -> transpose(sum(x))."""
    if not (layout := layout_of(x)):
        return None
    moved_axes = tuple(sorted(layout[axis] for axis in axes))
    return core.transpose(site.primitive(_moved(x, layout), axes=moved_axes), layout)


@rewrite(ELEMENTWISE)
def channels_as_vectors(site: Site, *xs: Tensor, **params: Any) -> Tensor | None:
    """f(reshape(u), reshape(v)) -> reshape(f(u, v)), for a layer's statistics in any layout."""
    shape = dims.broadcast_shapes(*(x.shape for x in xs))
    if len(shape) < 2 or sum(not dims.same(size, 1) for size in shape) != 1:
        return None
    vectors = [core.reshape(x, -1) if x.ndim else x for x in xs]
    return core.reshape(site.primitive(*vectors, **params), shape)


LAYOUT_REWRITES = [
    channels_as_vectors,
    elementwise_in_layout,
    concat_in_layout,
    reduction_in_layout,
]
