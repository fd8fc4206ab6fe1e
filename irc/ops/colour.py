"""Conversion between colour spaces."""

from irc import core
from irc.core import Array
from irc.ops.base import operator
from irc.ops.checks import checked, shaped


@operator("RGBToHSV")
def rgb_to_hsv(images: Array) -> Array:
    """Hue, saturation and value, all in [0, 1], for RGB in the last axis. Grey has hue 0."""
    images = checked(images, "images", min_rank=1, kinds="f")
    rgb = core.widen(shaped(images, "images", (*images.shape[:-1], 3)))
    red, green, blue = core.unstack(rgb, -1)
    value = core.reduce_max(rgb, -1)
    spread = value - core.reduce_min(rgb, -1)
    saturation = core.where(value > 0, spread / core.where(value > 0, value, 1), 0)
    lean = core.where(
        red == value, green - blue, core.where(green == value, blue - red, red - green)
    )
    sector = core.where(
        red == value, core.where(green < blue, 6, 0), core.where(green == value, 2, 4)
    )
    hue = core.where(spread == 0, 0, (lean / core.where(spread == 0, 1, spread) + sector) / 6)
    return core.cast(core.stack([hue, saturation, value], -1), images.dtype)
