"""Operators that move blocks between the spatial axes and the batch or channel axis."""

import math
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.dims import Size
from irc.errors import ArgumentError
from irc.nn.checks import checked
from irc.ops.attributes import positive, width_pairs
from irc.ops.base import operator


def _divided(size: Size, block: int, what: str) -> Size:
    if dims.differ(size % block, 0):
        raise ArgumentError(f"{what} must be a multiple of {block}, got {size}")
    return size // block


@operator("SpaceToDepth", block_size=positive)
def space_to_depth(x: Array, *, block_size: int) -> Array:
    """Move each square block of an NCHW array into the channels, ordered (row, column, channel)."""
    n, c, *space = checked(x, "x", rank=4).shape
    h, w = (_divided(size, block_size, "the height and width") for size in space)
    blocks = core.transpose(
        core.reshape(x, (n, c, h, block_size, w, block_size)), (0, 3, 5, 1, 2, 4)
    )
    return core.reshape(blocks, (n, c * block_size**2, h, w))


@operator("DepthToSpace", block_size=positive)
def depth_to_space(x: Array, *, block_size: int) -> Array:
    """The inverse of SpaceToDepth."""
    n, depth, h, w = checked(x, "x", rank=4).shape
    c = _divided(depth, block_size**2, "the number of channels")
    blocks = core.transpose(
        core.reshape(x, (n, block_size, block_size, c, h, w)), (0, 3, 4, 1, 5, 2)
    )
    return core.reshape(blocks, (n, c, h * block_size, w * block_size))


def _block_shape(value: Any) -> Any:
    return tuple(map(positive, value)) if isinstance(value, tuple | list) else positive(value)


def _layout(x: Array, block_shape: Any, widths: Any) -> tuple[tuple[int, ...], int, list[int]]:
    """The block sizes, the first spatial axis, and the order that brings the block axes first."""
    blocks = block_shape if isinstance(block_shape, tuple) else (block_shape,) * len(widths)
    if len(blocks) != len(widths):
        raise ArgumentError(f"block_shape {blocks} needs one pair of widths each, got {widths}")
    first = checked(x, "x", min_rank=len(blocks) + 1).ndim - len(blocks)
    end = first + 2 * len(blocks)
    return blocks, first, [*range(first + 1, end, 2), *range(first), *range(first, end, 2)]


@operator("SpaceToBatchND", block_shape=_block_shape, paddings=width_pairs)
def space_to_batch(x: Array, *, block_shape: Any, paddings: Any) -> Array:
    """Pad the last axes, and make a batch of the images at each offset within a block."""
    blocks, first, order = _layout(x, block_shape, paddings)
    x = core.pad(x, ((0, 0),) * first + paddings)
    counts = [_divided(n, b, "a padded size") for n, b in zip(x.shape[first:], blocks, strict=True)]
    parts = [size for pair in zip(counts, blocks, strict=True) for size in pair]
    moved = core.transpose(core.reshape(x, (*x.shape[:first], *parts)), order)
    return core.reshape(moved, (x.shape[0] * math.prod(blocks), *x.shape[1:first], *counts))


@operator("BatchToSpaceND", block_shape=_block_shape, crops=width_pairs)
def batch_to_space(x: Array, *, block_shape: Any, crops: Any) -> Array:
    """The inverse of SpaceToBatchND."""
    blocks, first, order = _layout(x, block_shape, crops)
    batch = _divided(x.shape[0], math.prod(blocks), "the batch size")
    parts = core.reshape(x, (*blocks, batch, *x.shape[1:]))
    space = [n * b for n, b in zip(x.shape[first:], blocks, strict=True)]
    if any(dims.less(n, sum(pair)) for n, pair in zip(space, crops, strict=True)):
        raise ArgumentError(f"the crops {crops} exceed the sizes {tuple(space)}")
    moved = core.transpose(parts, core.invert_permutation(order))
    whole = core.reshape(moved, (batch, *x.shape[1:first], *space))
    return core.pad(whole, [(0, 0)] * first + [(-a, -b) for a, b in crops])
