"""Convolution and pooling."""

import math
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.core.primitives import convolution, pooling
from irc.core.primitives.windows import Window, fold
from irc.dims import Shape
from irc.errors import ArgumentError, UnsupportedError
from irc.nn.axes import per_channel
from irc.nn.norms import magnitude_power, norm, root
from irc.onnx.importer.registry import check_choice, onnx_op

_SAME = ("SAME_UPPER", "SAME_LOWER")


def window_for(
    sizes: Shape, kernel: Shape, strides: Any, pads: Any, dilations: Any, auto_pad: str = "NOTSET"
) -> Window:
    check_choice(auto_pad, "auto_pad", "NOTSET", "VALID", "", *_SAME)
    if pads and len(pads) != 2 * len(kernel):
        raise ArgumentError(f"the pads {pads} do not fit the kernel {kernel}")
    explicit = pads and auto_pad in ("NOTSET", "")
    pairs = list(zip(pads, pads[len(kernel) :], strict=False)) if explicit else None
    window = Window.of(kernel, strides, pairs, dilations)
    return window.same(sizes, extra_first=auto_pad == "SAME_LOWER") if auto_pad in _SAME else window


def _geometry(window: Window) -> dict[str, Any]:
    return {"strides": window.strides, "pads": window.pads, "dilations": window.dilations}


def _kernel(w: Array, declared: Shape | None) -> Shape:
    if declared and dims.shapes_differ(declared, w.shape[2:]):
        raise ArgumentError(f"kernel_shape {declared} does not fit weights of shape {w.shape}")
    return w.shape[2:]


@onnx_op("Conv")
def conv(
    x: Array,
    w: Array,
    bias: Array = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Any = None,
    group: int = 1,
    kernel_shape: Any = None,
    pads: Any = None,
    strides: Any = None,
) -> Array:
    window = window_for(x.shape[2:], _kernel(w, kernel_shape), strides, pads, dilations, auto_pad)
    y = convolution.conv(x, w, groups=group, **_geometry(window))
    return y if bias is None else y + per_channel(bias, y)


@onnx_op("ConvTranspose", since=11)
def conv_transpose(
    x: Array,
    w: Array,
    bias: Array = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Any = None,
    group: int = 1,
    kernel_shape: Any = None,
    output_padding: Any = None,
    output_shape: Any = None,
    pads: Any = None,
    strides: Any = None,
) -> Array:
    sizes = x.shape[2:]
    window = window_for(sizes, _kernel(w, kernel_shape), strides, pads, dilations, auto_pad)
    extras = output_padding or (0,) * len(sizes)
    if output_shape or auto_pad in _SAME:
        scaled = [n * stride for n, stride in zip(sizes, window.strides, strict=True)]
        wanted = output_shape[-len(sizes) :] if output_shape else scaled
        axes = zip(sizes, window.strides, window.spans, extras, wanted, strict=True)
        totals = [(n - 1) * stride + span + extra - out for n, stride, span, extra, out in axes]
        rounding = 0 if auto_pad == "SAME_UPPER" else 1
        befores = [dims.maximum((total + rounding) // 2, 0) for total in totals]
        pairs = tuple((a, total - a) for a, total in zip(befores, totals, strict=True))
        window = window._replace(pads=pairs)
    y = convolution.conv_transpose(x, w, groups=group, output_padding=extras, **_geometry(window))
    return y if bias is None else y + per_channel(bias, y)


def _pooling(x: Array, *geometry: Any, auto_pad: str, ceil_mode: int) -> dict[str, Any]:
    kernel, strides, pads, dilations = geometry
    window = window_for(x.shape[2:], kernel, strides, pads, dilations, auto_pad)
    return window._asdict() | {"ceil_mode": bool(ceil_mode) and auto_pad in ("NOTSET", "")}


@onnx_op("MaxPool")
def max_pool(
    x: Array,
    *,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Any = None,
    kernel_shape: Any,
    pads: Any = None,
    storage_order: int = 0,
    strides: Any = None,
    output_count: int,
) -> tuple[Array, ...]:
    how = _pooling(
        x, kernel_shape, strides, pads, dilations, auto_pad=auto_pad, ceil_mode=ceil_mode
    )
    y = pooling.max_pool(x, **how)
    if output_count == 1:
        return (y,)
    positions, area = pooling.max_pool_positions(x, **how), math.prod(x.shape[2:])
    if storage_order:
        column_major = core.transpose(core.arange(area).reshape(x.shape[2:][::-1]))
        positions = core.take(column_major.flatten(), positions)
    planes = core.iota(x.shape, 0) * x.shape[1] + core.iota(x.shape, 1)
    return y, positions + planes * area


@onnx_op("AveragePool")
def average_pool(
    x: Array,
    *,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Any = None,
    kernel_shape: Any,
    pads: Any = None,
    strides: Any = None,
) -> Array:
    how = _pooling(
        x, kernel_shape, strides, pads, dilations, auto_pad=auto_pad, ceil_mode=ceil_mode
    )
    if count_include_pad and how["ceil_mode"] and max(how["dilations"]) > 1:
        plain = window_for(x.shape[2:], kernel_shape, strides, pads, dilations)
        if not dims.same_shape(plain.ceiled(x.shape[2:]).flat_pads, plain.flat_pads):
            raise UnsupportedError(
                "with dilations, ceil_mode and count_include_pad together, ONNX's tests and "
                "onnxruntime disagree on the divisor of a partial window"
            )
    return pooling.avg_pool(x, count_include_pad=bool(count_include_pad), **how)


@onnx_op("LpPool", since=2)
def lp_pool(
    x: Array,
    *,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Any = None,
    kernel_shape: Any,
    p: int = 2,
    pads: Any = None,
    strides: Any = None,
) -> Array:
    how = _pooling(
        x, kernel_shape, strides, pads, dilations, auto_pad=auto_pad, ceil_mode=ceil_mode
    )
    return core.cast(root(pooling.sum_pool(magnitude_power(core.widen(x), p), **how), p), x.dtype)


@onnx_op("GlobalAveragePool")
def global_average_pool(x: Array) -> Array:
    return core.reduce_mean(x, range(2, x.ndim), keepdims=True)


@onnx_op("GlobalMaxPool")
def global_max_pool(x: Array) -> Array:
    return core.reduce_max(x, range(2, x.ndim), keepdims=True)


@onnx_op("GlobalLpPool", since=2)
def global_lp_pool(x: Array, *, p: int = 2) -> Array:
    return core.cast(norm(x, p, range(2, x.ndim), keepdims=True), x.dtype)


@onnx_op("MaxUnpool")
def max_unpool(
    x: Array,
    positions: Array,
    output_shape: Array = None,
    *,
    kernel_shape: Any,
    pads: Any = None,
    strides: Any = None,
) -> Array:
    window = window_for(x.shape[2:], kernel_shape, strides, pads, None)
    axes = zip(x.shape[2:], window.strides, window.kernel, window.pads, strict=True)
    shape = (*x.shape[:2], *((n - 1) * stride + k - sum(pair) for n, stride, k, pair in axes))
    shape = shape if output_shape is None else core.as_shape(output_shape)
    empty = core.zeros(math.prod(shape), x.dtype)
    return core.scatter_along(empty, positions.flatten(), x.flatten(), 0, "set").reshape(shape)


@onnx_op("Col2Im")
def col2im(
    x: Array,
    image_shape: Array,
    block_shape: Array,
    *,
    dilations: Any = None,
    pads: Any = None,
    strides: Any = None,
) -> Array:
    sizes, kernel = core.as_shape(image_shape), core.as_ints(block_shape, "the block's shape")
    window, taps = window_for(sizes, kernel, strides, pads, dilations), math.prod(kernel)
    columns = core.reshape(x, (x.shape[0], x.shape[1] // taps, taps, *window.counts(sizes)))
    return fold(columns, window, sizes)
