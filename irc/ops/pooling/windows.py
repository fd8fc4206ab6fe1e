"""Average and max pooling over fixed windows, with their gradient operators.

Of tied maxima, the first in row-major order gets the whole gradient. The gradient operators that
are given the forward output do not read it.
"""

import math
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.core.primitives.windows import Window
from irc.dims import Shape
from irc.errors import ArgumentError
from irc.nn.checks import shaped, sizes_of
from irc.nn.precision import like
from irc.ops.attributes import Converter, boolean, ints, non_negative, optional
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
    spatial_sizes,
    transposed,
)


def _pads_3d(value: Any) -> Shape:
    """Three widths stand for both sides of each axis."""
    if isinstance(value, tuple | list) and len(value) == 3:
        value = tuple(width for width in value for _ in range(2))
    return pad_widths(3)(value)


_2D: dict[str, Any] = {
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


avg_pool = operator("AvgPool", **_2D)(_avg_pool)
operator("AvgPoolV1", **_2D)(_avg_pool)


@operator("AvgPoolGradV1", **_2D)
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


@operator("AvgPoolGrad", **_2D)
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


max_pool = operator("MaxPool", **_2D)(_max_pool)
operator("MaxPoolV1", **_2D)(_max_pool)
operator("MaxPoolGrad", **_2D)(_max_pool_grad)
operator("MaxPoolGradV1", **_2D)(_max_pool_grad)


@operator("MaxPoolGradGrad", **_2D)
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


def _between_ones(value: Any) -> tuple[int, ...]:
    items = ints()(value)
    return (1, *ints(2, 1)(items[1:3] if len(items) == 4 and items[::3] == (1, 1) else items), 1)


_FLAT: dict[str, Any] = _2D | {"kernel_size": _between_ones, "strides": _between_ones}


def _per_sample(x: Array) -> Array:
    """An image as one plane, so that positions run over all its channels."""
    return core.reshape(x, (x.shape[0], 1, math.prod(x.shape[1:])))


@operator("MaxPoolWithArgmax", **_FLAT)
def max_pool_with_argmax(
    x: Array,
    *,
    kernel_size: Any = 1,
    strides: Any = 1,
    pad_mode: str = "valid",
    data_format: str = "NCHW",
) -> tuple[Array, Array]:
    """The maxima, and their int32 row-major positions among all the elements of one image."""
    x = channels_first(x, data_format)
    sliding = padded_window(Window.of(kernel_size[1:3], strides[1:3]), x.shape[2:], pad_mode)
    positions, channel = core.max_pool_positions(x, **sliding._asdict()), core.iota(x.shape, 1)
    if data_format == "NCHW":
        flat = channel * math.prod(x.shape[2:]) + positions
    else:
        flat = positions * x.shape[1] + channel
    y = core.gather_planes(x, positions)
    return in_format(y, data_format), in_format(core.cast(flat, "int32"), data_format)


@operator("MaxPoolGradWithArgmax", **_FLAT)
def max_pool_grad_with_argmax(
    x: Array,
    dy: Array,
    argmax: Array,
    *,
    kernel_size: Any = 1,
    strides: Any = 1,
    pad_mode: str = "valid",
    data_format: str = "NCHW",
) -> Array:
    """MaxPoolWithArgmax's gradient."""
    shaped(x, data_format, "the input")
    shaped(dy, (x.shape[0], *data_format[1:]), "the gradient")
    shaped(argmax, dy.shape, "argmax")
    dx = core.scatter_planes(_per_sample(dy), _per_sample(argmax), math.prod(x.shape[1:]))
    return core.reshape(dx, x.shape)


@operator("MaxPoolGradGradWithArgmax", **_FLAT)
def max_pool_grad_grad_with_argmax(
    x: Array,
    g: Array,
    argmax: Array,
    *,
    kernel_size: Any = 1,
    strides: Any = 1,
    pad_mode: str = "valid",
) -> Array:
    """`g`, shaped as x, read at the positions that MaxPoolWithArgmax gave."""
    shaped(g, core.shape(x), "the gradient")
    shaped(argmax, "NCHW", "argmax")
    return core.reshape(core.gather_planes(_per_sample(g), _per_sample(argmax)), argmax.shape)


def _index_type(value: Any) -> Any:
    name = {"3": "int32", "4": "int64"}.get(str(value), getattr(value, "__name__", str(value)))
    if name.lower() not in ("int32", "int64"):
        raise ValueError("must be int32 or int64")
    return name.lower()


def _indexed(rank: int) -> dict[str, Any]:
    return {
        **dict.fromkeys(("kernel_size", "ksize", "dilation"), per_axis(rank, lead=())),
        "strides": optional(per_axis(rank, lead=())),
        "pads": per_axis(rank, least=0, lead=()),
        "argmax_type": _index_type,
        "data_format": FORMATS[rank],
    }


def _max_and_positions(
    x: Array,
    data_format: str,
    index_type: str,
    kernel: Shape,
    strides: Any,
    pads: Shape,
    **options: Any,
) -> tuple[Array, Array]:
    x, both = channels_first(x, data_format), [(width, width) for width in pads]
    positions = core.max_pool_positions(x, kernel, strides=strides or kernel, pads=both, **options)
    y = core.gather_planes(x, positions)
    return in_format(y, data_format), in_format(core.cast(positions, index_type), data_format)


@operator("MaxPoolWithArgmaxV2", **_indexed(2))
def max_pool_with_argmax_v2(
    x: Array,
    *,
    kernel_size: Any,
    strides: Any = None,
    pads: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    argmax_type: Any = "int64",
) -> tuple[Array, Array]:
    """The maxima and their positions within each plane. The strides default to the kernel."""
    return _max_and_positions(
        x, "NCHW", argmax_type, kernel_size, strides, pads, dilations=dilation, ceil_mode=ceil_mode
    )


@operator("MaxPoolGradWithArgmaxV2", **_indexed(2))
def max_pool_grad_with_argmax_v2(
    x: Array,
    dy: Array,
    argmax: Array,
    *,
    kernel_size: Any,
    strides: Any = None,
    pads: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    argmax_type: Any = "int64",
) -> Array:
    """MaxPoolWithArgmaxV2's gradient."""
    return scatter_to(x, dy, argmax, "NCHW")


@operator("MaxPool3DWithArgmax", **_indexed(3))
def max_pool_3d_with_argmax(
    x: Array,
    *,
    ksize: Any,
    strides: Any,
    pads: Any,
    dilation: Any = 1,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    argmax_type: Any = "int64",
) -> tuple[Array, Array]:
    """The maxima and their positions within each channel's volume."""
    return _max_and_positions(
        x, data_format, argmax_type, ksize, strides, pads, dilations=dilation, ceil_mode=ceil_mode
    )


@operator("MaxPool3DGradWithArgmax", **_indexed(3))
def max_pool_3d_grad_with_argmax(
    x: Array,
    dy: Array,
    argmax: Array,
    *,
    ksize: Any,
    strides: Any,
    pads: Any,
    dilation: Any = 1,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
) -> Array:
    """MaxPool3DWithArgmax's gradient."""
    return scatter_to(x, dy, argmax, data_format)


def _define_unpooling(rank: int, layout: str) -> None:
    def spatial_or_all(least: int) -> Converter:
        """MindSpore also lists these for every axis, in the order of the data format."""
        return lambda value: ints(rank + 2 if len(ints()(value)) == rank + 2 else rank, least)(
            value
        )

    converters: dict[str, Any] = dict.fromkeys(("strides", "pads"), spatial_or_all(0))
    converters |= {"ksize": spatial_or_all(1), "data_format": FORMATS[rank]}
    converters["output_shape"] = lambda value: (
        value if value == () else sizes_of(value, rank + 2, "it")
    )

    @operator(f"MaxUnpool{rank}D", **converters)
    def max_unpool(
        x: Array,
        argmax: Array,
        *,
        ksize: Any,
        strides: Any = 0,
        pads: Any = 0,
        output_shape: Any = (),
        data_format: str = layout,
    ) -> Array:
        """Zeros, with x at the positions `argmax` of each plane. A repeated one keeps the last.

        A stride of 0 stands for the kernel's size.
        """
        shaped(argmax, core.shape(x), "argmax")
        x, argmax = channels_first(x, data_format), channels_first(argmax, data_format)
        ksize, strides, pads = (
            sizes if len(sizes) == rank else spatial_sizes(sizes, data_format)
            for sizes in (ksize, strides, pads)
        )
        steps = [stride or k for stride, k in zip(strides, ksize, strict=True)]
        axes = zip(x.shape[2:], steps, pads, ksize, strict=True)
        sizes = tuple((n - 1) * step - 2 * pad + k for n, step, pad, k in axes)
        if output_shape:
            natural, sizes = sizes, core.replace_at(output_shape, data_format.index("C"))[1:]
            if any(dims.less(s, abs(a - b)) for a, b, s in zip(natural, sizes, steps, strict=True)):
                raise ArgumentError(f"output_shape must be within a stride of {natural}")
        y = in_format(core.scatter_planes(x, argmax, sizes, "set"), data_format)
        shaped(y, output_shape or y.shape, "the result")
        return y

    @operator(f"MaxUnpool{rank}DGrad", **converters)
    def max_unpool_grad(
        x: Array,
        dy: Array,
        argmax: Array,
        *,
        ksize: Any,
        strides: Any = 0,
        pads: Any = 0,
        output_shape: Any = (),
        data_format: str = layout,
    ) -> Array:
        """`dy` read at the positions `argmax` of each plane."""
        shaped(argmax, core.shape(x), "argmax")
        dy, argmax = channels_first(dy, data_format), channels_first(argmax, data_format)
        return in_format(core.gather_planes(dy, argmax), data_format)


_define_unpooling(2, "NCHW")
_define_unpooling(3, "NCDHW")
