"""The elements of each sliding window of a channels-first array, as columns or as channels."""

import math
from typing import Any

from irc import core
from irc.core import Tensor
from irc.core.primitives.windows import Window, fold, patches
from irc.dims import Shape
from irc.errors import ArgumentError
from irc.nn.checks import checked, shaped, sizes_of
from irc.ops.attributes import ints, one_of
from irc.ops.base import operator
from irc.ops.layout import SAME_OR_VALID, padded_window, per_axis

_PAIR = ints(2, 1)
_IMAGE: dict[str, Any] = {"ksizes": per_axis(2), "strides": per_axis(2), "rates": per_axis(2)}
_VOLUME: dict[str, Any] = {"kernel_size": per_axis(3), "strides": per_axis(3)}
_UPPER_CASE = one_of("VALID", "SAME")


def _pads(value: object) -> tuple[int, ...]:
    widths = ints(least=0)(value)
    if len(widths) not in (1, 2, 4):
        raise ValueError("must be one width, (height, width), or (top, bottom, left, right)")
    return widths * 2 if len(widths) == 1 else widths


def _column_window(kernel: Shape, strides: Shape, dilations: Shape, pads: Shape) -> Window:
    pairs = [pads[:2], pads[2:]] if len(pads) == 4 else [(width, width) for width in pads]
    return Window.of(kernel, strides, pairs, dilations)


@operator("Im2Col", ksizes=_PAIR, strides=_PAIR, dilations=_PAIR, pads=_pads)
def im2col(
    x: Tensor,
    *,
    ksizes: Shape,
    strides: Shape = (1, 1),
    dilations: Shape = (1, 1),
    pads: Shape = (0, 0),
) -> Tensor:
    """The windows of NCHW images as (N, C, taps, windows)."""
    found = patches(checked(x, "x", rank=4), _column_window(ksizes, strides, dilations, pads))
    return core.reshape(found, (*found.shape[:3], found.shape[3] * found.shape[4]))


@operator("Col2Im", kernel_size=_PAIR, dilation=_PAIR, padding=_pads, stride=_PAIR)
def col2im(
    x: Tensor,
    output_size: Shape,
    *,
    kernel_size: Shape,
    dilation: Shape = (1, 1),
    padding: Shape = (0, 0),
    stride: Shape = (1, 1),
) -> Tensor:
    """The transpose of Im2Col: columns summed into images of that height and width."""
    sizes = sizes_of(output_size, 2, "output_size")
    sliding = _column_window(kernel_size, stride, dilation, padding)
    counts = sliding.counts(sizes)
    x = shaped(x, ("N", "C", math.prod(kernel_size), math.prod(counts)), "x")
    return fold(core.reshape(x, x.shape[:3] + counts), sliding, sizes)


def _window(shape: Shape, kernel: Shape, strides: Shape, rates: Shape, padding: str) -> Window:
    if len(shape) != len(kernel):
        raise ArgumentError(f"x must have rank {len(kernel)}, got the shape {shape}")
    return padded_window(Window.of(kernel[2:], strides[2:], None, rates[2:]), shape[2:], padding)


def _as_channels(x: Tensor, sliding: Window) -> Tensor:
    found = core.swapaxes(patches(x, sliding), 1, 2)
    return core.reshape(found, (x.shape[0], found.shape[1] * x.shape[1], *found.shape[3:]))


def _from_channels(dy: Tensor, shape: Shape, sliding: Window) -> Tensor:
    taps, counts = math.prod(sliding.kernel), sliding.counts(shape[2:])
    dy = shaped(dy, (shape[0], taps * shape[1], *counts), "dy")
    columns = core.swapaxes(core.reshape(dy, (shape[0], taps, shape[1], *counts)), 1, 2)
    return fold(columns, sliding, shape[2:])


@operator("ExtractImagePatches", padding=SAME_OR_VALID, **_IMAGE)
def extract_image_patches(
    x: Tensor, *, ksizes: Shape, strides: Shape, rates: Shape, padding: str = "valid"
) -> Tensor:
    """The windows of NCHW images, with channel c of each tap in the channel tap * C + c."""
    return _as_channels(x, _window(core.shape(x), ksizes, strides, rates, padding))


@operator("ExtractImagePatchesGrad", padding=SAME_OR_VALID, **_IMAGE)
def extract_image_patches_grad(
    dy: Tensor,
    x_shape: Shape,
    *,
    ksizes: Shape,
    strides: Shape,
    rates: Shape,
    padding: str = "valid",
) -> Tensor:
    """The gradient of ExtractImagePatches."""
    shape = core.as_shape(x_shape)
    return _from_channels(dy, shape, _window(shape, ksizes, strides, rates, padding))


@operator("ExtractVolumePatches", padding=_UPPER_CASE, **_VOLUME)
def extract_volume_patches(
    x: Tensor, *, kernel_size: Shape, strides: Shape, padding: str
) -> Tensor:
    """The windows of NCDHW volumes, with channel c of each tap in the channel tap * C + c."""
    return _as_channels(x, _window(core.shape(x), kernel_size, strides, (), padding.lower()))


@operator("ExtractVolumePatchesGrad", padding=_UPPER_CASE, **_VOLUME)
def extract_volume_patches_grad(
    dy: Tensor, x_shape: Shape, *, kernel_size: Shape, strides: Shape, padding: str
) -> Tensor:
    """The gradient of ExtractVolumePatches."""
    shape = core.as_shape(x_shape)
    return _from_channels(dy, shape, _window(shape, kernel_size, strides, (), padding.lower()))
