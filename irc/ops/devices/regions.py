"""The position-sensitive pooling of MindSpore's GPU back end."""

from typing import Any

from irc import core, dtypes
from irc.core import Tensor
from irc.dims import Size
from irc.errors import ArgumentError
from irc.nn.checks import checked, shaped
from irc.nn.regions import Boxes, rectangle_means
from irc.ops.attributes import above_zero, positive
from irc.ops.base import operator
from irc.ops.layout import transposed

_SIZES: dict[str, Any] = dict.fromkeys(
    ("pooled_height", "pooled_width", "num_rois", "out_dim"), positive
)


def _edges(first: Tensor, last: Tensor, scale: float, bins: Tensor, size: Size) -> list[Tensor]:
    """Where each bin starts and ends. The region's last pixel is part of it."""
    start, end = core.floor(first + 0.5) * scale, (core.floor(last + 0.5) + 1) * scale
    step = core.maximum(end - start, 0.1) / bins.size
    edges = core.floor(start + bins * step), core.ceil(start + (bins + 1) * step)
    return [core.clip(core.cast(edge, dtypes.INT64), 0, size) for edge in edges]


def _pooled(x: Tensor, rois: Tensor, channels: Tensor, scale: float) -> Tensor:
    rois = core.cast(shaped(rois, (channels.shape[0], 5), "the rois"), dtypes.FLOAT32)
    image, x1, y1, x2, y2 = core.unstack(core.expand_dims(rois, (2, 3, 4)), 1)
    top, bottom = _edges(y1, y2, scale, core.iota(channels.shape, 2), x.shape[2])
    left, right = _edges(x1, x2, scale, core.iota(channels.shape, 3), x.shape[3])
    boxes = Boxes(core.cast(image, dtypes.INT64), top, left, bottom, right)
    return core.cast(rectangle_means(x, boxes, core.as_indices(channels)), x.dtype)


@operator("PsROIPooling", spatial_scale=above_zero, group_size=positive, **_SIZES)
def ps_roi_pooling(
    x: Tensor,
    rois: Tensor,
    *,
    pooled_height: int,
    pooled_width: int,
    num_rois: int,
    spatial_scale: float,
    out_dim: int,
    group_size: int,
) -> tuple[Tensor, Tensor]:
    """R-FCN's means over the bins of (image, x1, y1, x2, y2) regions, and each bin's channel.

    Bin (i, j) of the output c reads the channel (c * group_size + i) * group_size + j.
    """
    x = shaped(checked(x, "x", kinds="f"), ("N", out_dim * group_size**2, "H", "W"), "x")
    if max(pooled_height, pooled_width) > group_size:
        raise ArgumentError("pooled_height and pooled_width may not exceed group_size")
    shape = (num_rois, out_dim, pooled_height, pooled_width)
    channels = (core.iota(shape, 1) * group_size + core.iota(shape, 2)) * group_size
    channels = core.broadcast_to(channels + core.iota(shape, 3), shape)
    return _pooled(x, rois, channels, spatial_scale), core.cast(channels, dtypes.INT32)


@operator("PsROIPoolingGrad", spatial_scale=above_zero, **_SIZES)
def ps_roi_pooling_grad(
    dy: Tensor,
    rois: Tensor,
    channel_map: Tensor,
    *,
    batch_size: Size,
    channels: Size,
    height: Size,
    width: Size,
    num_rois: int,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    out_dim: int,
) -> Tensor:
    """The gradient of PsROIPooling's features."""
    read = shaped(channel_map, (num_rois, out_dim, pooled_height, pooled_width), "channel_map")
    shape = (batch_size, channels, height, width)
    return transposed(lambda x: _pooled(x, rois, read, spatial_scale), shape, dy)
