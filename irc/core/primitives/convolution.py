"""Convolution in any number of spatial axes, and its two transposes.

Images are (N, C, *spatial) and weights (out, in / groups, *kernel). The three primitives are each
other's derivatives. Inside them, pads are fixed and not negative.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from irc import dims, dtypes
from irc.core.primitive import Emitter, Primitive, Wire
from irc.core.primitives.convert import promote
from irc.core.primitives.reductions import matmul, reduce_sum
from irc.core.primitives.shapes import (
    as_shape,
    broadcast_to,
    reshape,
    stack,
    swapaxes,
    window,
)
from irc.core.primitives.windows import (
    Pads,
    Steps,
    Window,
    fold,
    pad_planes,
    patches,
    unpad_planes,
    window_view,
)
from irc.core.tensor import Array, NDArray, Tensor, Type
from irc.dims import Shape, Size
from irc.errors import ArgumentError

MOST_UNROLLED_TAPS = 64


def _output_shape(x: Shape, w: Shape, groups: Size, **geometry: Any) -> Shape:
    if len(x) != len(w) or dims.differ(x[1], w[1] * groups) or dims.differ(w[0] % groups, 0):
        raise ArgumentError(
            f"an input of shape {x} does not fit weights of shape {w} in {groups} group(s): they "
            "must be (N, in, ...) and (out, in / groups, ...), with out a multiple of the groups"
        )
    return (x[0], w[0], *Window(w[2:], **geometry).counts(x[2:]))


def _check_gradient(dy: Tensor, x: Shape, w: Shape, params: dict[str, Any]) -> None:
    if dims.shapes_differ(dy.shape, expected := _output_shape(x, w, **params)):
        raise ArgumentError(f"convolving {x} with {w} gives the shape {expected}, not {dy.shape}")


def _infer_input(dy: Tensor, w: Tensor, *, sizes: Shape, **params: Any) -> Type:
    shape = (dy.shape[0], w.shape[1] * params["groups"], *sizes)
    _check_gradient(dy, shape, w.shape, params)
    return Type(dy.dtype, shape)


def _infer_weight(x: Tensor, dy: Tensor, *, kernel: Shape, **params: Any) -> Type:
    shape = (dy.shape[1], x.shape[1] // params["groups"], *kernel)
    _check_gradient(dy, x.shape, shape, params)
    return Type(x.dtype, shape)


# Kernels: one matrix product for each group, over all windows of all images.


def _in_float32(kernel: Callable[..., NDArray]) -> Callable[..., NDArray]:
    def run(a: NDArray, b: NDArray, **params: Any) -> NDArray:
        wide = dtypes.accumulator(a.dtype)
        result = kernel(a.astype(wide, copy=False), b.astype(wide, copy=False), **params)
        return np.ascontiguousarray(result, a.dtype)

    return run


def _matrices(x: NDArray, groups: int, row_axes: int = 1) -> NDArray:
    rows, columns = math.prod(x.shape[:row_axes]), math.prod(x.shape[row_axes:])
    return x.reshape(groups, rows // groups, columns)


def _columns(x: NDArray, sliding: Window, groups: int) -> NDArray:
    return _matrices(np.moveaxis(window_view(x, sliding), 0, x.ndim - 1), groups, x.ndim - 1)


def _conv_kernel(x: NDArray, w: NDArray, *, groups: int, **geometry: Any) -> NDArray:
    batch, channels, *counts = _output_shape(x.shape, w.shape, groups, **geometry)
    y = _matrices(w, groups) @ _columns(x, Window(w.shape[2:], **geometry), groups)
    return y.reshape(channels, batch, *counts).swapaxes(0, 1)


def _input_kernel(
    dy: NDArray, w: NDArray, *, sizes: Shape, groups: int, **geometry: Any
) -> NDArray:
    sliding, channels = Window(w.shape[2:], **geometry), w.shape[1] * groups
    columns = _matrices(w, groups).swapaxes(1, 2) @ _matrices(dy.swapaxes(0, 1), groups)
    columns = columns.reshape(channels, math.prod(sliding.kernel), len(dy), *dy.shape[2:])
    dx = np.zeros((channels, len(dy), *sliding.padded(sizes)), dy.dtype)
    for k, tap in enumerate(sliding.taps()):
        spans = zip(tap, sliding.counts(sizes), sliding.strides, strict=True)
        reached: Any = (..., *(slice(a, a + n * step, step) for a, n, step in spans))
        dx[reached] += columns[:, k]
    inside: Any = (..., *(slice(a, a + n) for (a, _), n in zip(sliding.pads, sizes, strict=True)))
    return dx[inside].swapaxes(0, 1)


def _weight_kernel(x: NDArray, dy: NDArray, *, groups: int, **geometry: Any) -> NDArray:
    columns = _columns(x, Window(**geometry), groups)
    dw = _matrices(dy.swapaxes(0, 1), groups) @ columns.swapaxes(1, 2)
    return dw.reshape(dy.shape[1], x.shape[1] // groups, *geometry["kernel"])


# Lowerings. The compositions serve what ONNX's Conv cannot do, such as integers.


def _by_group(x: Array, groups: Size, row_axes: int = 1) -> Array:
    """(N, *rows, *columns) as (N, groups, rows / groups, columns)."""
    rows, columns = math.prod(x.shape[1 : 1 + row_axes]), math.prod(x.shape[1 + row_axes :])
    return reshape(x, (x.shape[0], groups, rows // groups, columns))


def _filters(w: Array, groups: Size) -> Array:
    return reshape(w, (groups, w.shape[0] // groups, math.prod(w.shape[1:])))


def conv_composed(x: Array, w: Array, sliding: Window, groups: Size) -> Array:
    y = matmul(_filters(w, groups), _by_group(patches(x, sliding), groups, 2))
    return reshape(y, (x.shape[0], w.shape[0], *sliding.counts(x.shape[2:])))


def input_composed(dy: Array, w: Array, sliding: Window, groups: Size, sizes: Shape) -> Array:
    columns = matmul(swapaxes(_filters(w, groups), 1, 2), _by_group(dy, groups))
    shape = (dy.shape[0], w.shape[1] * groups, math.prod(sliding.kernel), *sliding.counts(sizes))
    return fold(reshape(columns, shape), sliding, sizes)


def weight_composed(x: Array, dy: Array, sliding: Window, groups: Size) -> Array:
    shape = (dy.shape[1], x.shape[1] // groups, *sliding.kernel)
    counts, strides = dy.shape[2:], sliding.strides
    if not dims.is_static(shape) or math.prod(sliding.kernel) > MOST_UNROLLED_TAPS:
        columns = patches(x, sliding)
    else:
        padded, sizes = pad_planes(x, sliding.pads), (*x.shape[:2], *counts)
        taps = [window(padded, (0, 0, *tap), sizes, (1, 1, *strides)) for tap in sliding.taps()]
        columns = stack(taps, 2)
    products = matmul(_by_group(dy, groups), swapaxes(_by_group(columns, groups, 2), 2, 3))
    return reshape(reduce_sum(products, 0), shape)


def is_native(x: Wire, w: Wire, groups: Size) -> bool:
    """Whether ONNX's Conv and ConvTranspose cover the case."""
    return (
        dtypes.is_float(x.dtype)
        and dims.is_static((groups, *w.shape[2:]))
        and not any(dims.same(size, 0) for size in (*x.shape, *w.shape))
    )


def _node(emit: Emitter, op_type: str, x: Wire, w: Wire, sliding: Window, **more: Any) -> Wire:
    kernel, strides, _, dilations = map(list, sliding)
    more |= {"kernel_shape": kernel, "strides": strides, "dilations": dilations}
    return emit(op_type, x, w, pads=sliding.flat_pads, **more)


def _lower_conv(emit: Emitter, x: Wire, w: Wire, *, groups: Size, **geometry: Any) -> Wire:
    sliding = Window(w.shape[2:], **geometry)
    if is_native(x, w, groups):
        return _node(emit, "Conv", x, w, sliding, group=groups)
    return emit.compose(lambda x, w: conv_composed(x, w, sliding, groups), x, w)


def _lower_input(
    emit: Emitter, dy: Wire, w: Wire, *, sizes: Shape, groups: Size, **geometry: Any
) -> Wire:
    sliding = Window(w.shape[2:], **geometry)
    if not is_native(dy, w, groups):
        return emit.compose(lambda dy, w: input_composed(dy, w, sliding, groups, sizes), dy, w)
    axes = zip(sliding.padded(sizes), sliding.spans, sliding.strides, strict=True)
    unread = [(n - span) % stride for n, span, stride in axes]
    most = [
        n if isinstance(n, int) else s - 1 for n, s in zip(unread, sliding.strides, strict=True)
    ]
    dx = _node(emit, "ConvTranspose", dy, w, sliding, group=groups, output_padding=most)
    if dims.is_static(unread):
        return dx
    bounds = [0] * len(sizes), sizes, range(2, len(w.shape))
    return emit("Slice", dx, *map(emit.int64, bounds))


def _lower_weight(emit: Emitter, x: Wire, dy: Wire, *, groups: Size, **geometry: Any) -> Wire:
    return emit.compose(lambda x, dy: weight_composed(x, dy, Window(**geometry), groups), x, dy)


# Batching: examples that share weights join the images; otherwise each becomes its own groups.


def merge_axes(x: Array, axis: int) -> Array:
    return reshape(x, (*x.shape[:axis], x.shape[axis] * x.shape[axis + 1], *x.shape[axis + 2 :]))


def _batch_images(mapped: tuple[bool, ...], x: Tensor, w: Tensor, **params: Any) -> Array:
    primitive = CONV_INPUT if "sizes" in params else CONV
    if not mapped[1]:
        y = primitive(merge_axes(x, 0), w, **params)
        return reshape(y, (*x.shape[:2], *y.shape[1:]))
    count = w.shape[0]
    x = swapaxes(x if mapped[0] else broadcast_to(x, (count, *x.shape)), 0, 1)
    y = primitive(
        merge_axes(x, 1), merge_axes(w, 0), **params | {"groups": params["groups"] * count}
    )
    return swapaxes(reshape(y, (y.shape[0], count, y.shape[1] // count, *y.shape[2:])), 0, 1)


def _batch_weight(x: Tensor, dy: Tensor, *, groups: Size, **params: Any) -> Array:
    joined = (merge_axes(swapaxes(images, 0, 1), 1) for images in (x, dy))
    dw = CONV_WEIGHT(*joined, groups=groups * x.shape[0], **params)
    return reshape(dw, (x.shape[0], dy.shape[2], *dw.shape[1:]))


CONV: Primitive = Primitive(
    "CoreConv",
    kernel=_in_float32(_conv_kernel),
    infer=lambda x, w, **params: Type(x.dtype, _output_shape(x.shape, w.shape, **params)),
    lower=_lower_conv,
    batch_some=_batch_images,
    linear=(0, 1),
)
CONV_INPUT: Primitive = Primitive(
    "CoreConvInput",
    kernel=_in_float32(_input_kernel),
    infer=_infer_input,
    lower=_lower_input,
    batch_some=_batch_images,
    linear=(0, 1),
)
CONV_WEIGHT: Primitive = Primitive(
    "CoreConvWeight",
    kernel=_in_float32(_weight_kernel),
    infer=_infer_weight,
    lower=_lower_weight,
    batch=_batch_weight,
    linear=(0, 1),
)


def _operands(a: Array, b: Array, groups: Size) -> list[Array]:
    a, b = promote(a, b)
    if a.ndim < 3 or a.ndim != b.ndim or dtypes.kind(a.dtype) not in "iuf" or dims.less(groups, 1):
        raise ArgumentError(
            "a convolution needs real arrays of one rank, 3 or more, and at least one group; "
            f"got {a.describe()}, {b.describe()} and {groups}"
        )
    return [a, b]


def _split_pads(sliding: Window) -> tuple[Window, dict[str, Any]]:
    """A window with the pads that must be applied outside a primitive, and its parameters."""
    bare = Window.of(sliding.kernel, sliding.strides, None, sliding.dilations)
    outer, inner = (bare, sliding) if sliding.has_plain_pads else (sliding, bare)
    return outer, {"strides": inner.strides, "pads": inner.pads, "dilations": inner.dilations}


def conv(
    x: Array,
    w: Array,
    *,
    strides: Steps | None = None,
    pads: Pads | None = None,
    dilations: Steps | None = None,
    groups: Size = 1,
) -> Array:
    """Cross-correlation, as in every neural-network library. A negative pad crops."""
    x, w = _operands(x, w, groups)
    outer, params = _split_pads(Window.of(w.shape[2:], strides, pads, dilations))
    return CONV(pad_planes(x, outer.pads), w, groups=groups, **params)


def conv_input_gradient(
    dy: Array,
    w: Array,
    sizes: Any,
    *,
    strides: Steps | None = None,
    pads: Pads | None = None,
    dilations: Steps | None = None,
    groups: Size = 1,
) -> Array:
    """The transpose of `conv` in an input with the spatial `sizes`."""
    (dy, w), sizes = _operands(dy, w, groups), as_shape(sizes)
    outer, params = _split_pads(Window.of(w.shape[2:], strides, pads, dilations))
    dx = CONV_INPUT(dy, w, sizes=outer.padded(sizes), groups=groups, **params)
    return unpad_planes(dx, outer.pads, sizes)


def conv_weight_gradient(
    x: Array,
    dy: Array,
    kernel: Any,
    *,
    strides: Steps | None = None,
    pads: Pads | None = None,
    dilations: Steps | None = None,
    groups: Size = 1,
) -> Array:
    """The transpose of `conv` in weights with the spatial sizes `kernel`."""
    x, dy = _operands(x, dy, groups)
    outer, params = _split_pads(Window.of(as_shape(kernel), strides, pads, dilations))
    return CONV_WEIGHT(pad_planes(x, outer.pads), dy, kernel=outer.kernel, groups=groups, **params)


def conv_transpose(
    x: Array,
    w: Array,
    *,
    strides: Steps | None = None,
    pads: Pads | None = None,
    dilations: Steps | None = None,
    groups: Size = 1,
    output_padding: Shape | None = None,
) -> Array:
    """With weights (in, out / groups, *kernel). The pads are cut from the output; a negative one
    adds zeros. Each size is (n - 1) * stride + span - before - after + output_padding.
    """
    x, w = _operands(x, w, groups)
    sliding = Window.of(w.shape[2:], strides, pads, dilations)
    extras = output_padding or (0,) * len(sliding.kernel)
    if len(extras) != len(sliding.kernel):
        raise ArgumentError(f"the output padding {extras} does not fit the kernel {sliding.kernel}")
    sizes, widths = [], []
    for n, span, stride, (before, after), extra in zip(
        x.shape[2:], sliding.spans, sliding.strides, sliding.pads, extras, strict=True
    ):
        sizes.append((n - 1) * stride + span - before - after + extra)
        is_unread = dims.less(-1, extra) and dims.less(extra, stride)
        widths.append((before, after if is_unread else after - extra))
    if any(dims.less(size, 1) for size in sizes):
        raise ArgumentError(f"the pads {sliding.pads} leave nothing of the transposed convolution")
    return conv_input_gradient(
        x, w, sizes, strides=strides, pads=widths, dilations=dilations, groups=groups
    )
