"""Primitives as MindSpore's operators, with their settings as attributes, which 2.10 converts.

A dtype is written as its number, since MindSpore cannot infer a type from a dtype value.
An entry gives the node of a result, or None where MindSpore has no counterpart for those operands.
"""

import math
from collections.abc import Callable
from typing import Any

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.primitives import convolution, fused, pooling
from irc.core.primitives.windows import Window, patches
from irc.core.tensor import Equation
from irc.dtypes import INT64, lowest
from irc.mindspore.builder import Builder
from irc.mindspore.enums import dtype_number
from irc.ops.base import operators

Entry = Callable[..., Any]


def _composed(function: Callable[..., Any]) -> Entry:
    return lambda to, *inputs, **params: to.compose(lambda *xs: function(*xs, **params), *inputs)


def _reduction(name: str) -> Entry:
    def entry(to: Builder, x: Tensor, *, axes: Any) -> Any:
        on_bools = {"ReduceMax": "ReduceAny", "ReduceMin": "ReduceAll"}
        chosen = on_bools[name] if dtypes.is_bool(x.dtype) else name
        more = {"skip_mode": False} if name == "ReduceSum" else {}
        return to.op(chosen, x, tuple(axes), keep_dims=True, **more)

    return entry


def _position(name: str) -> Entry:
    return lambda to, x, *, axis: to.op(
        "ExpandDims", to.op(name, x, axis=axis, output_type=dtype_number(INT64)), axis
    )


def _broadcast(to: Builder, x: Tensor, *, shape: dims.Shape) -> Any:
    if dims.is_static(shape):
        return to.op("BroadcastTo", x, shape=shape)
    padded = (1,) * (len(shape) - x.ndim) + x.shape
    pairs = list(zip(padded, shape, strict=True))
    if not all(dims.same(a, 1) or dims.same(a, b) for a, b in pairs):
        return None
    return to.op("Tile", x, tuple(b if dims.same(a, 1) else 1 for a, b in pairs))


def _sizes(to: Builder, *, sizes: dims.Shape, shape: dims.Shape, dtype: Any) -> Any:
    scalars = [to.op("ScalarToTensor", size, dtype_number(dtype)) for size in sizes]
    return to.op("Reshape", to.op("Stack", tuple(scalars), axis=0), shape) if shape else scalars[0]


def _slice(to: Builder, x: Tensor, *, starts: Any, sizes: Any, steps: Any) -> Any:
    ends = tuple(a + n * step for a, n, step in zip(starts, sizes, steps, strict=True))
    masks = dict.fromkeys(operators()["StridedSlice"].parameters, 0)
    return to.op("StridedSlice", x, tuple(starts), ends, tuple(steps), **masks)


def _pad(x: Tensor, *, before: Any, after: Any) -> Any:
    for axis, widths in enumerate(zip(before, after, strict=True)):
        low, high = (core.zeros(core.replace_at(x.shape, axis, n), x.dtype) for n in widths)
        x = core.concat([p for p in (low, x, high) if not dims.same(p.shape[axis], 0)], axis)
    return x


def _matmul(to: Builder, a: Tensor, b: Tensor) -> Any:
    flags = {"transpose_a": False, "transpose_b": False}
    if a.ndim == b.ndim == 2:
        return to.op("MatMul", a, b, **flags)
    batch = dims.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    pair = to.compose(lambda: [core.broadcast_to(x, (*batch, *x.shape[-2:])) for x in (a, b)])
    return to.op("BatchMatMul", *pair, **flags)


def _from_start(to: Builder, indices: Any, size: Any) -> Any:
    return to.compose(lambda: core.where(indices < 0, indices + size, indices))[0]


def _index_add(to: Builder, indices: Tensor, updates: Tensor, *, axis: int, size: Any) -> Any:
    (rows,) = to.compose(lambda: core.swapaxes(updates, 0, axis))
    summed = to.op("UnsortedSegmentSum", rows, _from_start(to, indices, size), size)
    order = tuple({0: axis, axis: 0}.get(k, k) for k in range(updates.ndim))
    return to.op("Transpose", summed, order) if axis else summed


def _scatter_add(x: Tensor, indices: Tensor, rest: Tensor, *, axis: int, mode: str) -> Any:
    places = [indices if k == axis else core.iota(indices.shape, k) for k in range(x.ndim)]
    sums = core.index_add(core.flat_positions(places, x.shape), rest, math.prod(x.shape))
    return x + core.reshape(sums, x.shape)


def _sort_order(to: Builder, x: Tensor, *, axis: int, descending: bool) -> Any:
    pair = to.op("Sort", x, axis=axis, descending=descending)
    return to.op("Cast", to.call("TupleGetItem", pair, 1), dtype_number(INT64))


def _conv(x: Tensor, w: Tensor, *, groups: Any, **geometry: Any) -> Any:
    return convolution.conv_composed(x, w, Window(w.shape[2:], **geometry), groups)


def _conv_input(dy: Tensor, w: Tensor, *, groups: Any, sizes: Any, **geometry: Any) -> Any:
    return convolution.input_composed(dy, w, Window(w.shape[2:], **geometry), groups, sizes)


def _conv_weight(x: Tensor, dy: Tensor, *, groups: Any, **geometry: Any) -> Any:
    return convolution.weight_composed(x, dy, Window(**geometry), groups)


def _planar(name: str, fallback: Callable[..., Any]) -> Entry:
    """One of the three convolutions, by MindSpore's own kernel where it has two spatial axes."""

    def entry(to: Builder, a: Tensor, b: Tensor, **params: Any) -> Any:
        groups, kernel = params["groups"], params.get("kernel", b.shape[2:])
        if a.ndim != 4 or a.dtype != "float32" or not dims.is_static((*a.shape, *b.shape)):
            return _composed(fallback)(to, a, b, **params)
        pads = tuple(n for pair in params["pads"] for n in pair)
        args, channels = {
            "Conv2D": ((a, b), b.shape[0]),
            "Conv2DBackpropInput": (
                (a, b, (a.shape[0], b.shape[1] * groups, *params.get("sizes", ()))),
                b.shape[0],
            ),
            "Conv2DBackpropFilter": (
                (b, a, (b.shape[1], a.shape[1] // groups, *kernel)),
                b.shape[1],
            ),
        }[name]
        return to.op(
            name,
            *args,
            out_channel=channels,
            kernel_size=tuple(kernel),
            mode=1,
            pad_mode="pad",
            pad=pads,
            pad_list=pads,
            stride=(1, 1, *params["strides"]),
            dilation=(1, 1, *params["dilations"]),
            group=groups,
            format="NCHW",
        )

    return entry


ENTRIES: dict[str, Entry] = {
    "CoreCast": lambda to, x, *, dtype: to.op("Cast", x, dtype_number(dtype)),
    "CoreReshape": lambda to, x, *, shape: to.op("Reshape", x, tuple(shape)),
    "CoreTranspose": lambda to, x, *, perm: to.op("Transpose", x, tuple(perm)),
    "CoreBroadcast": _broadcast,
    "CoreSizes": _sizes,
    "CoreIota": lambda to, *, size: to.op("Range", 0, size, 1, maxlen=2**31 - 1),
    "CoreSlice": _slice,
    "CorePad": _composed(_pad),
    "CoreFlip": lambda to, x, *, axes: to.op("ReverseV2", x, axis=tuple(axes)),
    "CoreConcat": lambda to, *xs, axis: to.op("Concat", xs, axis=axis),
    "CoreSum": _reduction("ReduceSum"),
    "CoreProd": _reduction("ReduceProd"),
    "CoreMax": _reduction("ReduceMax"),
    "CoreMin": _reduction("ReduceMin"),
    "CoreArgMax": _position("Argmax"),
    "CoreArgMin": _position("Argmin"),
    "CoreCumSum": lambda to, x, *, axis: to.op("CumSum", x, axis, exclusive=False, reverse=False),
    "CoreMatMul": _matmul,
    "CoreTake": lambda to, x, indices, *, axis: to.op(
        "Gather", x, _from_start(to, indices, x.shape[axis]), axis, batch_dims=0
    ),
    "CoreTakeAlong": lambda to, x, indices, *, axis: to.op(
        "GatherD", x, axis, _from_start(to, indices, x.shape[axis])
    ),
    "CoreIndexAdd": _index_add,
    "CoreScatter": lambda to, *xs, **params: (
        _composed(_scatter_add)(to, *xs, **params) if params["mode"] == "add" else None
    ),
    "Round": lambda to, x: to.op("Rint", x),  # Round gained an input after version 2.0
    "CoreArgSort": _sort_order,
    **{
        f"CoreBitwise{kind}": lambda to, a, b, kind=kind: to.op(f"Bitwise{kind}", a, b)
        for kind in ("And", "Or", "Xor")
    },
    "CoreConv": _planar("Conv2D", _conv),
    "CoreConvInput": _planar("Conv2DBackpropInput", _conv_input),
    "CoreConvWeight": _planar("Conv2DBackpropFilter", _conv_weight),
    "CoreMaxPool": _composed(
        lambda x, **geometry: core.reduce_max(patches(x, Window(**geometry), lowest(x.dtype)), 2)
    ),
    "CoreSumPool": _composed(
        lambda x, **geometry: core.reduce_sum(patches(x, Window(**geometry)), 2)
    ),
    "CoreMaxPoolPositions": _composed(pooling.positions_composed),
    "CoreLayerNorm": _composed(fused.layer_norm_in_steps),
    # MindSpore infers no type for its own StopGradient in a file; irc reads this attribute.
    "StopGradient": lambda to, x: to.op("Identity", x, stop_gradient=True),
    "Softmax": lambda to, x, *, axis: to.op("Softmax", x, axis=(axis,)),
}


def translate(to: Builder, equation: Equation) -> Any:
    name, inputs, params = equation.primitive.name, equation.inputs, equation.params
    if name in ENTRIES:
        return ENTRIES[name](to, *inputs, **params)
    if name == "Select":  # MindSpore's does not always broadcast
        return to.op(name, *to.compose(core.broadcast_arrays, *inputs))
    return to.op(name, *inputs, **params) if name in operators() else None
