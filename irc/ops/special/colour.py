"""Conversion between colour spaces."""

from irc import core
from irc.core import Tensor
from irc.nn.checks import checked, shaped
from irc.ops.base import operator
from irc.ops.layout import gradients


def _to_hsv(images: Tensor) -> Tensor:
    images = checked(images, "images", min_rank=1, kinds="f")
    rgb = core.widen(shaped(images, (*images.shape[:-1], 3), "images"))
    red, green, blue = core.unstack(rgb, -1)
    value, least = core.reduce_max(rgb, -1), core.reduce_min(rgb, -1)
    saturation = core.where(value > 0, (value - least) / core.where(value > 0, value, 1), 0)

    def by_brightest(if_red: Tensor, if_green: Tensor | int, if_blue: Tensor | int) -> Tensor:
        return core.where(red == value, if_red, core.where(green == value, if_green, if_blue))

    # Hue is smooth where two channels tie for the maximum, if all its parts follow the same one.
    spread = by_brightest(red, green, blue) - least
    lean = by_brightest(green - blue, blue - red, red - green)
    sector = by_brightest(core.where(green < blue, 6, 0), 2, 4)
    hue = core.where(spread == 0, 0, (lean / core.where(spread == 0, 1, spread) + sector) / 6)
    return core.cast(core.stack([hue, saturation, value], -1), images.dtype)


@operator("RGBToHSV")
def rgb_to_hsv(images: Tensor) -> Tensor:
    """Hue, saturation and value, all in [0, 1], for RGB in the last axis. Grey has hue 0."""
    return _to_hsv(images)


@operator("RGBToHSVGrad")
def rgb_to_hsv_grad(dy: Tensor, images: Tensor) -> Tensor:
    """The gradient of RGBToHSV."""
    return gradients(_to_hsv, [images], dy)[0]
