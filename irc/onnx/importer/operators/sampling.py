"""Reading an image between its pixels: GridSample and DeformConv."""

import math
from collections.abc import Sequence

from irc import core, dtypes
from irc.core import Tensor
from irc.errors import ArgumentError, UnsupportedError
from irc.nn import sampling as nn
from irc.nn.axes import per_channel
from irc.onnx.importer.operators.windows import window_for
from irc.onnx.importer.registry import check_choice, onnx_op
from irc.ops.resampling.sampling import grid_sampler_2d, grid_sampler_3d


@onnx_op("GridSample")
def grid_sample(
    x: Tensor,
    grid: Tensor,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Tensor:
    mode = mode.removeprefix("bi")
    check_choice(mode, "mode", "nearest", "linear", "cubic")
    check_choice(padding_mode, "padding_mode", "zeros", "border", "reflection")
    if grid.ndim != x.ndim or not 3 <= x.ndim <= 6:
        raise ArgumentError(f"a grid of shape {grid.shape} does not fit an input of {x.shape}")
    if not dtypes.is_float(x.dtype):
        raise UnsupportedError(f"sampling {x.dtype} values is not supported")
    if mode != "cubic" and x.ndim in (4, 5):
        return (grid_sampler_2d if x.ndim == 4 else grid_sampler_3d)(
            x,
            grid,
            interpolation_mode="bilinear" if mode == "linear" else mode,
            padding_mode=padding_mode,
            align_corners=bool(align_corners),
        )
    y = nn.grid_sample(core.widen(x), core.widen(grid), mode, padding_mode, bool(align_corners))
    return core.cast(y, x.dtype)


@onnx_op("DeformConv")
def deform_conv(
    x: Tensor,
    w: Tensor,
    offset: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    offset_group: int = 1,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    batch, sizes, rank = x.shape[0], x.shape[2:], x.ndim - 2
    window = window_for(sizes, w.shape[2:], strides, pads, dilations)
    counts, lead = window.counts(sizes), (batch, offset_group, *window.kernel)
    shifts = core.unstack(core.widen(offset).reshape(*lead, rank, *counts), len(lead))
    shares = None if mask is None else mask.reshape(*lead, *counts)
    columns = nn.deformed_windows(x, window, shifts, shares)
    columns = columns.reshape(batch, group, math.prod(w.shape[1:]), math.prod(counts))
    filters = w.reshape(group, w.shape[0] // group, math.prod(w.shape[1:]))
    y = core.cast(filters @ columns, x.dtype).reshape(batch, w.shape[0], *counts)
    return y if bias is None else y + per_channel(bias, y)
