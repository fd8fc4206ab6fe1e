"""Max pools that also give the positions of their maxima, and the unpooling that inverts them.

Of tied maxima, the first in row-major order counts.
"""

import math
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.core.primitives.windows import Window
from irc.dims import Shape
from irc.errors import ArgumentError
from irc.nn.checks import shaped, sizes_of
from irc.ops.attributes import Converter, ints, optional
from irc.ops.base import operator
from irc.ops.layout import (
    FORMATS,
    channels_first,
    in_format,
    padded_window,
    per_axis,
    spatial_sizes,
)
from irc.ops.pooling.windows import PLANAR, scatter_to


def _between_ones(value: Any) -> tuple[int, ...]:
    items = ints()(value)
    return (1, *ints(2, 1)(items[1:3] if len(items) == 4 and items[::3] == (1, 1) else items), 1)


_FLAT: dict[str, Any] = PLANAR | {"kernel_size": _between_ones, "strides": _between_ones}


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
