"""Pooling over regions of varying size or place: adaptive and fractional pools, and dilation.

Positions are row-major within one plane. Of tied maxima, the first gets the gradient.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from irc import core, dims, dtypes
from irc.core import Array
from irc.core.primitives.pooling import positions_of_maxima
from irc.core.primitives.windows import Window, patches, plane_positions
from irc.dims import Shape, Size
from irc.errors import ArgumentError
from irc.nn.checks import shaped, sizes_of
from irc.nn.precision import floating, like
from irc.nn.random import Seed, uniform
from irc.ops.attributes import Converter, number, positive
from irc.ops.base import operator, operator_class
from irc.ops.layout import (
    FORMATS,
    SAME_OR_VALID,
    channels_first,
    gradients,
    in_format,
    padded_window,
    per_axis,
    transposed,
)
from irc.ops.pooling.windows import scatter_to
from irc.ops.ratios import simplest_ratio

Bins = tuple[Array, Array]  # along one axis, where each bin starts and where it ends, exclusive


def _members(bins: Bins) -> tuple[Array, Array]:
    """The (tap, bin) table of positions, where a short bin repeats its last, and a mask."""
    starts, ends = bins
    longest = core.as_size(core.reduce_max(ends - starts))
    table = core.expand_dims(core.arange(longest), 1) + starts
    return core.minimum(table, ends - 1), table < ends


def _bin_means(x: Array, axes: Sequence[Bins]) -> Array:
    y = floating(x)
    for axis, (starts, ends) in enumerate(axes, x.ndim - len(axes)):
        table, is_member = _members((starts, ends))
        later = x.ndim - 1 - axis
        kept = core.expand_dims(is_member, range(2, 2 + later))
        total = core.reduce_sum(core.where(kept, core.take(y, table, axis), 0), axis)
        y = total / core.cast(core.expand_dims(ends - starts, range(1, 1 + later)), y.dtype)
    return like(y, x)


def _bin_positions(x: Array, axes: Sequence[Bins]) -> Array:
    return positions_of_maxima(x, plane_positions([_members(b)[0] for b in axes], x.shape[2:]))


def _output_size(rank: int) -> Converter:
    def one_size(item: Any) -> Size | None:
        if isinstance(item, dims.Dim):
            return item
        return None if item is None or item == -1 else positive(item)

    def convert(value: Any) -> tuple[Size | None, ...]:
        items = value if isinstance(value, tuple | list) else [value] * rank
        if len(items) != rank:
            raise ValueError(f"must be one size or {rank}")
        return tuple(map(one_size, items))

    return convert


def _counts(x: Array, output_size: Sequence[Any]) -> list[tuple[Size, Size]]:
    """Each pooled axis's size before and after."""
    rank = len(output_size)
    if core.rank(x) not in (rank + 1, rank + 2) or any(dims.same(n, 0) for n in x.shape[-rank:]):
        raise ArgumentError(
            f"the input needs rank {rank + 1} or {rank + 2} and some pixels, got {core.shape(x)}"
        )
    return [(n, n if m is None else m) for n, m in zip(x.shape[-rank:], output_size, strict=True)]


def _adaptive_bins(size: Size, count: Size) -> Bins:
    edges = core.arange(count) * size
    return edges // count, (edges + size + count - 1) // count


def _adaptive_mean(x: Array, output_size: Sequence[Any]) -> Array:
    counts = _counts(x, output_size)
    if all(dims.same(n % m, 0) for n, m in counts):
        blocks = [size for n, m in counts for size in (m, n // m)]
        split = core.reshape(x, (*x.shape[: -len(counts)], *blocks))
        return core.reduce_mean(split, range(-1, -len(blocks), -2))
    return _bin_means(x, [_adaptive_bins(n, m) for n, m in counts])


def _with_batch_axis(function: Callable[..., Array], rank: int, *arrays: Array) -> Array:
    if core.rank(arrays[0]) != rank + 1:
        return function(*arrays)
    return core.squeeze(function(*(core.expand_dims(x, 0) for x in arrays)), 0)


def _adaptive_max(x: Array, output_size: Sequence[Any], index_type: str) -> tuple[Array, Array]:
    bins, rank = [_adaptive_bins(n, m) for n, m in _counts(x, output_size)], len(output_size)
    positions = _with_batch_axis(lambda x: _bin_positions(x, bins), rank, x)
    return _with_batch_axis(core.gather_planes, rank, x, positions), core.cast(
        positions, index_type
    )


def _define_adaptive(rank: int, layout: str) -> None:
    @operator(f"AdaptiveAvgPool{rank}D", output_size=_output_size(rank))
    def adaptive_avg_pool(x: Array, *, output_size: Any) -> Array:
        """Means from floor(i * in / out) up to ceil((i + 1) * in / out). None keeps a size."""
        return _adaptive_mean(x, output_size)

    @operator(f"AdaptiveAvgPool{rank}DGrad")
    def adaptive_avg_pool_grad(dy: Array, x_shape: Any) -> Array:
        """The gradient of adaptive average pooling, from the shape of its input."""
        return transposed(lambda x: _adaptive_mean(x, dy.shape[-rank:]), x_shape, dy)

    @operator(f"AdaptiveMaxPool{rank}DGrad")
    def adaptive_max_pool_grad(dy: Array, x: Array, argmax: Array) -> Array:
        """The gradient of adaptive max pooling."""
        return _with_batch_axis(
            lambda x, dy, at: scatter_to(x, dy, at, layout), rank, x, dy, argmax
        )


_define_adaptive(2, "NCHW")
_define_adaptive(3, "NCDHW")


@operator("AdaptiveMaxPool2D", output_size=_output_size(2))
def adaptive_max_pool_2d(x: Array, *, output_size: Any) -> tuple[Array, Array]:
    """The maxima over AdaptiveAvgPool2D's regions, and their int64 positions."""
    return _adaptive_max(x, output_size, "int64")


@operator("AdaptiveMaxPool3D")
def adaptive_max_pool_3d(x: Array, output_size: Any) -> tuple[Array, Array]:
    """The maxima over AdaptiveAvgPool3D's regions, and their int32 positions."""
    return _adaptive_max(x, sizes_of(output_size, 3, "output_size"), "int32")


def _pooling_ratio(value: Any) -> tuple[float, ...]:
    ratios = tuple(map(number, value)) if isinstance(value, tuple | list) else ()
    if len(ratios) != 4 or ratios[::3] != (1, 1) or not all(1 <= r < math.inf for r in ratios):
        raise ValueError("must be (1.0, rows, columns, 1.0), with ratios of at least 1")
    return ratios


def _random_edges(size: Size, ratio: float, pseudo_random: bool, *draw: Any) -> Array:
    """From 0 to `size` in floor(size / ratio) steps, whose lengths differ by at most 1."""
    numerator, denominator = simplest_ratio(ratio)
    count = size * denominator // numerator
    if dims.less(count, 1):
        raise ArgumentError(f"the ratio {ratio} leaves nothing of the size {size}")
    if pseudo_random:
        shift = core.cast(core.cast(uniform((), *draw), "float64") * count, "int64")
        return (core.arange(count + 1) * size + shift) // count
    is_longer = core.argsort(uniform((count,), *draw)) < size % count
    return core.pad(core.cumsum(core.cast(is_longer, "int64") + size // count, 0), [(1, 0)])


def _fractional_bins(x: Array, sequences: Sequence[Array], overlapping: bool) -> list[Bins]:
    for edges in sequences:
        shaped(edges, ["count + 1"], "a pooling sequence")
    axes = zip(map(core.as_indices, sequences), x.shape[2:], strict=True)
    return [(edges[:-1], core.minimum(edges[1:] + int(overlapping), n)) for edges, n in axes]


def _fractional_mean(x: Array, sequences: Sequence[Array], overlapping: bool) -> Array:
    x = channels_first(x, "NHWC")
    means = _bin_means(x, _fractional_bins(x, sequences, overlapping))
    return in_format(core.cast(means, x.dtype), "NHWC")


def _fractional_max(x: Array, sequences: Sequence[Array], overlapping: bool) -> Array:
    x = channels_first(x, "NHWC")
    positions = _bin_positions(x, _fractional_bins(x, sequences, overlapping))
    return in_format(core.gather_planes(x, positions), "NHWC")


def _define_fractional(name: str, reduce: Callable[..., Array]) -> None:
    @operator(name, pooling_ratio=_pooling_ratio)
    def fractional_pool(
        x: Array,
        step: Array = None,
        *,
        pooling_ratio: Any,
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: Seed = 0,
        seed2: Seed = 0,
        stream: int = 0,
    ) -> tuple[Array, Array, Array]:
        """NHWC pooling over random regions (Graham, 2014), and their row and column edges.

        The seeds fix the sequence of draws. Each call makes a new one, unless `deterministic`.
        """
        shaped(x, "NHWC", "the input")
        draw = (0, None) if deterministic else (stream, step)
        rows, columns = (
            _random_edges(x.shape[k], pooling_ratio[k], pseudo_random, (seed, seed2, k), *draw)
            for k in (1, 2)
        )
        return reduce(x, (rows, columns), overlapping), rows, columns

    operator_class(name).draws_for_batch = True


_define_fractional("FractionalAvgPool", _fractional_mean)
_define_fractional("FractionalMaxPool", _fractional_max)


@operator("FractionalAvgPoolGrad")
def fractional_avg_pool_grad(
    x_shape: Any, dy: Array, rows: Array, columns: Array, *, overlapping: bool = False
) -> Array:
    """FractionalAvgPool's gradient, for the edges that it gave."""
    return transposed(lambda x: _fractional_mean(x, (rows, columns), overlapping), x_shape, dy)


@operator("FractionalMaxPoolGrad")
def fractional_max_pool_grad(
    x: Array, y: Array, dy: Array, rows: Array, columns: Array, *, overlapping: bool = False
) -> Array:
    """FractionalMaxPool's gradient, for the edges that it gave."""
    planes = channels_first(x, "NHWC")
    positions = _bin_positions(planes, _fractional_bins(planes, (rows, columns), overlapping))
    return scatter_to(x, dy, in_format(positions, "NHWC"), "NHWC")


def _fixed_positions(x: Array, samples: Array, ksize: Shape, output_shape: Shape) -> Array:
    rank, sizes = len(ksize), x.shape[2:]
    shaped(samples, (*x.shape[:2], rank), "random_samples")
    corners: Array = 0
    for axis, (n, k, count) in enumerate(zip(sizes, ksize, output_shape, strict=True)):
        if dims.less(n, count + k - 1):
            raise ArgumentError(f"{count} windows of {k} do not fit in the size {n}")
        column = 1 - axis if rank == 2 else axis  # images list the width first, volumes last
        shift = floating(samples[:, :, column : column + 1])
        step, index = core.cast(n - k, shift.dtype) / max(count - 1, 1), core.arange(count)
        starts = core.cast(core.floor((index + shift) * step) - core.floor(shift * step), "int64")
        starts = core.where(index == count - 1, n - k, core.clip(starts, 0, n - k))
        corners = corners * n + core.expand_dims(starts, [2 + a for a in range(rank) if a != axis])
    offsets = plane_positions([core.expand_dims(core.arange(k), 1) for k in ksize], sizes)
    candidates = core.expand_dims(corners, 2) + offsets
    best = core.argmax(core.gather_planes(x, candidates), 2, keepdims=True)
    return core.squeeze(core.take_along(candidates, best, 2), 2)


def _define_fixed(infix: str, rank: int, layout: str, formats: Converter) -> None:
    sizes = per_axis(rank, lead=())

    @operator(
        f"FractionalMaxPool{infix}WithFixedKsize",
        ksize=sizes,
        output_shape=sizes,
        data_format=formats,
    )
    def fixed_pool(
        x: Array, random_samples: Array, *, ksize: Any, output_shape: Any, data_format: str = layout
    ) -> tuple[Array, Array]:
        """The maxima and int64 positions in windows that each plane's samples in [0, 1) place."""
        if core.rank(x) == rank + 1:
            samples = core.reshape(random_samples, (1, -1, rank))
            results = fixed_pool(
                x[None], samples, ksize=ksize, output_shape=output_shape, data_format=data_format
            )
            return results[0][0], results[1][0]
        x = channels_first(x, data_format)
        positions = _fixed_positions(x, random_samples, ksize, output_shape)
        return in_format(core.gather_planes(x, positions), data_format), in_format(
            positions, data_format
        )

    @operator(f"FractionalMaxPool{infix}GradWithFixedKsize", data_format=formats)
    def fixed_pool_grad(x: Array, dy: Array, argmax: Array, *, data_format: str = layout) -> Array:
        """`dy` summed into zeros like x, at the positions `argmax` of each plane."""
        return _with_batch_axis(
            lambda x, dy, at: scatter_to(x, dy, at, data_format), rank, x, dy, argmax
        )


_define_fixed("", 2, "NCHW", FORMATS[2])
_define_fixed("3D", 3, "NCDHW", FORMATS[3])

_DILATION: dict[str, Any] = {
    "stride": per_axis(2),
    "dilation": per_axis(2),
    "pad_mode": SAME_OR_VALID,
    "data_format": FORMATS[2],
}


def _dilated(
    x: Array, w: Array, stride: Shape, dilation: Shape, pad_mode: str, data_format: str
) -> Array:
    x, w = core.promote(channels_first(x, data_format), w)
    w = core.moveaxis(w, -1, 0) if data_format == "NHWC" else w
    shaped(w, (x.shape[1], "h", "w"), "the filter, with channels first,")
    sliding = padded_window(
        Window.of(w.shape[1:], stride[2:], None, dilation[2:]), x.shape[2:], pad_mode
    )
    raised = patches(x, sliding) + core.reshape(w, (w.shape[0], math.prod(w.shape[1:]), 1, 1))
    is_inside = patches(core.ones((1, 1, *x.shape[2:]), "int32"), sliding) > 0
    raised = core.where(is_inside, raised, core.cast(dtypes.lowest(x.dtype), x.dtype))
    best = core.take_along(raised, core.argmax(raised, 2, keepdims=True), 2)
    return in_format(core.squeeze(best, 2), data_format)


@operator("Dilation2D", **_DILATION)
def dilation_2d(
    x: Array,
    w: Array,
    *,
    stride: Any,
    dilation: Any,
    pad_mode: str = "same",
    data_format: str = "NCHW",
) -> Array:
    """Greyscale dilation: each window's maximum of x + w. The filter is (C, h, w), or (h, w, C)."""
    return _dilated(x, w, stride, dilation, pad_mode, data_format)


@operator("Dilation2DBackpropInput", **_DILATION)
def dilation_2d_backprop_input(
    x: Array,
    w: Array,
    dy: Array,
    *,
    stride: Any,
    dilation: Any,
    pad_mode: str = "same",
    data_format: str = "NCHW",
) -> Array:
    """The gradient of Dilation2D's input."""
    return gradients(lambda x: _dilated(x, w, stride, dilation, pad_mode, data_format), [x], dy)[0]


@operator("Dilation2DBackpropFilter", **_DILATION)
def dilation_2d_backprop_filter(
    x: Array,
    w: Array,
    dy: Array,
    *,
    stride: Any,
    dilation: Any,
    pad_mode: str = "same",
    data_format: str = "NCHW",
) -> Array:
    """The gradient of Dilation2D's filter."""
    return gradients(lambda w: _dilated(x, w, stride, dilation, pad_mode, data_format), [w], dy)[0]
