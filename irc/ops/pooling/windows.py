"""Average and max pooling over fixed windows, with their gradient operators.

Of tied maxima, the first in row-major order gets the whole gradient. The gradient operators that
are given the forward output do not read it.
"""

from typing import Any

from irc import core, dims
from irc.core import Array
from irc.core.primitives.windows import Window
from irc.dims import Shape
from irc.nn.checks import shaped
from irc.nn.precision import like
from irc.ops.attributes import boolean, non_negative, optional
from irc.ops.base import operator
from irc.ops.layout import (
    FORMATS,
    SAME_OR_VALID,
    any_pad_mode,
    channels_first,
    check_no_pad,
    in_format,
    pad_list_of,
    pad_widths,
    padded_window,
    per_axis,
    transposed,
)


def _pads_3d(value: Any) -> Shape:
    """Three widths stand for both sides of each axis."""
    if isinstance(value, tuple | list) and len(value) == 3:
        value = tuple(width for width in value for _ in range(2))
    return pad_widths(3)(value)


PLANAR: dict[str, Any] = {
    "kernel_size": per_axis(2),
    "strides": per_axis(2),
    "pad_mode": SAME_OR_VALID,
    "data_format": FORMATS[2],
}
_3D: dict[str, Any] = {
    **dict.fromkeys(("kernel_size", "strides"), per_axis(3)),
    **dict.fromkeys(("pad", "pads", "pad_list"), _pads_3d),
    "pad_mode": any_pad_mode,
    "ceil_mode": optional(boolean),
    "divisor_override": non_negative,
    "data_format": FORMATS[3],
}


def _window(
    sizes: Shape, kernel_size: Shape, strides: Shape, pad_mode: str, pad: Shape = ()
) -> Window:
    return padded_window(Window.of(kernel_size[2:], strides[2:]), sizes, pad_mode, pad)


def _mean(
    x: Array,
    data_format: str,
    *geometry: Any,
    divisor: int = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Array:
    x = channels_first(x, data_format)
    options: dict[str, Any] = _window(x.shape[2:], *geometry)._asdict() | {"ceil_mode": ceil_mode}
    if divisor:
        return in_format(like(core.sum_pool(core.widen(x), **options) / divisor, x), data_format)
    return in_format(core.avg_pool(x, count_include_pad=count_include_pad, **options), data_format)


def _avg_pool(
    x: Array,
    *,
    kernel_size: Any = 1,
    strides: Any = 1,
    pad_mode: str = "valid",
    data_format: str = "NCHW",
) -> Array:
    """Each window's mean. Padding is not counted."""
    return _mean(x, data_format, kernel_size, strides, pad_mode)


avg_pool = operator("AvgPool", **PLANAR)(_avg_pool)
operator("AvgPoolV1", **PLANAR)(_avg_pool)


@operator("AvgPoolGradV1", **PLANAR)
def avg_pool_grad_v1(
    x_shape: Any,
    dy: Array,
    *,
    kernel_size: Any = 1,
    strides: Any = 1,
    pad_mode: str = "valid",
    data_format: str = "NCHW",
) -> Array:
    """AvgPool's gradient, from the shape of its input."""
    return transposed(lambda x: _mean(x, data_format, kernel_size, strides, pad_mode), x_shape, dy)


@operator("AvgPoolGrad", **PLANAR)
def avg_pool_grad(
    x: Array,
    y: Array,
    dy: Array,
    *,
    kernel_size: Any = 1,
    strides: Any = 1,
    pad_mode: str = "valid",
    data_format: str = "NCHW",
) -> Array:
    """AvgPool's gradient."""
    return transposed(
        lambda x: _mean(x, data_format, kernel_size, strides, pad_mode), core.shape(x), dy
    )


def _applied_pads(op: Any, x: Array) -> dict[str, Any]:
    sizes = channels_first(x, op.data_format).shape[2:]
    return {
        "pad_list": pad_list_of(_window(sizes, op.kernel_size, op.strides, op.pad_mode, op.pad))
    }


@operator("AvgPool3D", derived=_applied_pads, **_3D)
def avg_pool_3d(
    x: Array,
    *,
    kernel_size: Any = 1,
    strides: Any = 1,
    pad_mode: str = "valid",
    pad: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
    data_format: str = "NCDHW",
) -> Array:
    """Each window's mean. By default the padding is counted, in the mode "same" too."""
    check_no_pad(pad_mode, pad)
    return _mean(
        x,
        data_format,
        kernel_size,
        strides,
        pad_mode,
        pad,
        divisor=divisor_override,
        ceil_mode=ceil_mode and pad_mode != "same",
        count_include_pad=count_include_pad,
    )


@operator("AvgPool3DGrad", **_3D)
def avg_pool_3d_grad(
    x_shape: Any,
    dy: Array,
    *,
    kernel_size: Any = 1,
    strides: Any = 1,
    pads: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
    data_format: str = "NCDHW",
    pad_mode: str = "pad",
) -> Array:
    """AvgPool3D's gradient."""

    def forward(x: Array) -> Array:
        return _mean(
            x,
            data_format,
            kernel_size,
            strides,
            pad_mode,
            pads,
            divisor=divisor_override,
            ceil_mode=ceil_mode and pad_mode != "same",
            count_include_pad=count_include_pad,
        )

    return transposed(forward, x_shape, dy)


def _max(x: Array, data_format: str, *geometry: Any, ceil_mode: bool = False) -> Array:
    x = channels_first(x, data_format)
    y = core.max_pool(x, ceil_mode=ceil_mode, **_window(x.shape[2:], *geometry)._asdict())
    return in_format(y, data_format)


def scatter_to(x: Array, dy: Array, positions: Array, data_format: str) -> Array:
    """`dy` summed into zeros like x, at positions within each plane."""
    x, dy = channels_first(x, data_format), channels_first(dy, data_format, "the gradient")
    shaped(dy, (*x.shape[:2], *data_format.replace("C", "")[1:]), "the gradient")
    positions = channels_first(positions, data_format, "argmax")
    return in_format(core.scatter_planes(dy, positions, x.shape[2:]), data_format)


def _max_grad(
    x: Array, dy: Array, data_format: str, *geometry: Any, may_ceil: bool = False
) -> Array:
    planes, counts = channels_first(x, data_format), channels_first(dy, data_format).shape[2:]
    sizes = planes.shape[2:]
    sliding = _window(sizes, *geometry)
    # Only dy tells whether the forward pass kept partial windows; they come after the others.
    ceil_mode = may_ceil and not dims.same_shape(counts, sliding.counts(sizes))
    positions = core.max_pool_positions(planes, ceil_mode=ceil_mode, **sliding._asdict())
    if ceil_mode and not dims.is_static(counts):
        positions = core.window(positions, (0,) * planes.ndim, (*planes.shape[:2], *counts))
    return scatter_to(x, dy, in_format(positions, data_format), data_format)


def _max_grad_grad(x: Array, g: Array, data_format: str, *geometry: Any) -> Array:
    shaped(g, core.shape(x), "the gradient")
    x, g = channels_first(x, data_format), channels_first(g, data_format)
    positions = core.max_pool_positions(x, **_window(x.shape[2:], *geometry)._asdict())
    return in_format(core.gather_planes(g, positions), data_format)


def _max_pool(
    x: Array,
    *,
    kernel_size: Any = 1,
    strides: Any = 1,
    pad_mode: str = "valid",
    data_format: str = "NCHW",
) -> Array:
    """Each window's maximum. Of tied maxima, the first gets the gradient."""
    return _max(x, data_format, kernel_size, strides, pad_mode)


def _max_pool_grad(
    x: Array,
    y: Array,
    dy: Array,
    *,
    kernel_size: Any = 1,
    strides: Any = 1,
    pad_mode: str = "valid",
    data_format: str = "NCHW",
) -> Array:
    """MaxPool's gradient: `dy` summed into the place of each window's maximum."""
    return _max_grad(x, dy, data_format, kernel_size, strides, pad_mode)


max_pool = operator("MaxPool", **PLANAR)(_max_pool)
operator("MaxPoolV1", **PLANAR)(_max_pool)
operator("MaxPoolGrad", **PLANAR)(_max_pool_grad)
operator("MaxPoolGradV1", **PLANAR)(_max_pool_grad)


@operator("MaxPoolGradGrad", **PLANAR)
def max_pool_grad_grad(
    x: Array, y: Array, g: Array, *, kernel_size: Any = 1, strides: Any = 1, pad_mode: str = "valid"
) -> Array:
    """`g`, shaped as x, read at the place of each window's maximum."""
    return _max_grad_grad(x, g, "NCHW", kernel_size, strides, pad_mode)


@operator("MaxPool3D", **_3D)
def max_pool_3d(
    x: Array,
    *,
    kernel_size: Any = 1,
    strides: Any = 1,
    pad_mode: str = "valid",
    pad_list: Any = 0,
    ceil_mode: Any = None,
    data_format: str = "NCDHW",
) -> Array:
    """Each window's maximum. `ceil_mode` counts only in the mode "pad"."""
    check_no_pad(pad_mode, pad_list, "pad_list")
    return _max(
        x,
        data_format,
        kernel_size,
        strides,
        pad_mode,
        pad_list,
        ceil_mode=bool(ceil_mode) and pad_mode == "pad",
    )


@operator("MaxPool3DGrad", **_3D)
def max_pool_3d_grad(
    x: Array,
    y: Array,
    dy: Array,
    *,
    kernel_size: Any = 1,
    strides: Any = 1,
    pad_mode: str = "valid",
    pad_list: Any = 0,
    data_format: str = "NCDHW",
) -> Array:
    """MaxPool3D's gradient. The shape of `dy` tells whether `ceil_mode` was set."""
    return _max_grad(
        x, dy, data_format, kernel_size, strides, pad_mode, pad_list, may_ceil=pad_mode == "pad"
    )


@operator("MaxPool3DGradGrad", **dict[str, Any](_3D, pad_mode=SAME_OR_VALID))
def max_pool_3d_grad_grad(
    x: Array,
    y: Array,
    g: Array,
    *,
    kernel_size: Any = 1,
    strides: Any = 1,
    pad_mode: str = "valid",
    data_format: str = "NCDHW",
) -> Array:
    """`g`, shaped as x, read at the place of each window's maximum."""
    return _max_grad_grad(x, g, data_format, kernel_size, strides, pad_mode)
