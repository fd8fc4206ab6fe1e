"""Moving elements with fewer copies, or with kernels that copy longer runs."""

import functools
import itertools
import math

from irc import core, dims
from irc.core import Tensor
from irc.core.control import BARRIER
from irc.core.primitive import Primitive
from irc.core.primitives.indexing import INDEX_ADD, SCATTER
from irc.core.primitives.shapes import RESHAPE, TRANSPOSE
from irc.dims import Shape, Size
from irc.dtypes import INT64
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.nodes import Wire
from irc.onnx.export.onnxruntime.fast_paths.wires import LARGE, reshaped, sole_maker
from irc.onnx.export.opsets import BASE_OPSET
from irc.onnx.export.target import replaces
from irc.transforms.optimize.estimates import elements

_LARGE_TABLE = 2**20  # elements


@replaces(RESHAPE)
def dropped_axes(emit: OnnxEmitter, primitive: Primitive, x: Wire, *, shape: Shape) -> Wire | None:
    """A sum can leave out its axes itself."""
    maker = sole_maker(emit, x, "ReduceSum")
    if not maker or maker.attributes != {"keepdims": 1} or (axes := maker.inputs[-1]) is None:
        return None
    if axes.value is None:
        return None
    summed = set(axes.value.tolist())
    ones = {k for k, size in enumerate(x.shape) if dims.same(size, 1)}
    for dropped in (summed, summed | ones):
        if dims.same_shape(shape, [n for k, n in enumerate(x.shape) if k not in dropped]):
            some_axes = [emit.int64(sorted(dropped))] if shape else []
            return emit("ReduceSum", maker.inputs[0], *some_axes, keepdims=0)
    return None


@replaces(RESHAPE)
def one_reshape(emit: OnnxEmitter, primitive: Primitive, x: Wire, *, shape: Shape) -> Wire:
    """Another lowering may have ended with a Reshape of its own."""
    return reshaped(emit, x, shape)


@replaces(TRANSPOSE)
def merged_axes(
    emit: OnnxEmitter, primitive: Primitive, x: Wire, *, perm: tuple[int, ...]
) -> Wire | None:
    """Transpose is fast only where one axis moves, so axes that stay together become one."""
    shifts = itertools.groupby(enumerate(perm), lambda pair: pair[1] - pair[0])
    runs = [[axis for _, axis in run] for _, run in shifts]
    moving = [run for position, run in enumerate(runs) if run != sorted(runs)[position]]
    if len(moving) != 2 or min(map(len, moving)) == 1 or elements(x.shape) < LARGE:
        return None
    merged = tuple(math.prod(x.shape[axis] for axis in run) for run in sorted(runs))
    order = [sorted(runs).index(run) for run in runs]
    moved = emit("Transpose", reshaped(emit, x, merged), perm=order)
    return emit("Reshape", moved, emit.int64([x.shape[axis] for axis in perm]), allowzero=1)


def _summed_rows(indices: Tensor, updates: Tensor, size: Size) -> Tensor:
    """The indices must be in range, or a position could wrap around."""
    width = math.prod(updates.shape[1:])
    positions = core.expand_dims(indices * width, 1) + core.arange(width)
    count = indices.shape[0] * width
    flat = core.reshape(positions, count), core.reshape(updates, count)
    total = core.scatter_along(core.zeros(size * width, updates.dtype), *flat, 0)
    return core.reshape(total, (size, *updates.shape[1:]))


def _by_slots(indices: Tensor, updates: Tensor, size: Size) -> Tensor:
    """Equal indices share a slot of a small table, from which the large result is written once."""
    count = indices.shape[0]
    slots = core.scatter_along(core.zeros(size, INT64), indices, core.arange(count) + 1, 0, "max")
    return core.take(_summed_rows(core.take(slots, indices), updates, count + 1), slots)


@replaces(INDEX_ADD)
def rows_of_a_table(
    emit: OnnxEmitter, primitive: Primitive, indices: Wire, updates: Wire, *, axis: int, size: Size
) -> Wire | None:
    """ScatterElements walks down its axis for each column, and is far faster on a vector."""
    if axis or elements(updates.shape[1:]) < 2 or elements(updates.shape) < LARGE:
        return None
    if elements((size, *updates.shape[1:])) >= _LARGE_TABLE and emit.opset >= BASE_OPSET:
        return emit.compose(lambda i, u: _by_slots(i, u, size), indices, updates)
    return emit.compose(
        lambda i, u: _summed_rows(core.take(core.arange(size), i), u, size), indices, updates
    )


def _scattered_flat(x: Tensor, indices: Tensor, updates: Tensor, axis: int) -> Tensor:
    size, inner = x.shape[axis], math.prod(x.shape[axis + 1 :])
    shape = (math.prod(x.shape[:axis]), indices.shape[axis], inner)
    in_range = core.take(core.arange(size), core.reshape(indices, shape))
    positions = (core.iota((shape[0], 1, 1), 0) * size + in_range) * inner + core.arange(inner)
    flat = [core.reshape(part, math.prod(part.shape)) for part in (x, positions, updates)]
    return core.reshape(core.scatter_along(flat[0], flat[1], flat[2], 0), x.shape)


@replaces(SCATTER, kinds="f")
def scatter_across_rows(
    emit: OnnxEmitter, primitive: Primitive, *operands: Wire, axis: int, mode: str
) -> Wire | None:
    """On any axis but the last, ScatterElements is several times slower than on a vector."""
    shape = operands[1].shape
    if mode != "add" or elements(shape[axis + 1 :]) < 16 or elements(shape) < LARGE:
        return None
    return emit.compose(functools.partial(_scattered_flat, axis=axis), *operands)


def _opaque_zero(emit: OnnxEmitter, x: Wire) -> Wire:
    """The sum of none of x's elements, which waits for x."""
    start = emit.int64([0])
    nothing = emit("Slice", x if x.shape else emit("Unsqueeze", x, start), start, start)
    return emit("ReduceSum", emit.cast(nothing, INT64), keepdims=0)


@replaces(BARRIER, kinds="biufcq")
def barrier_without_a_copy(emit: OnnxEmitter, primitive: Primitive, *xs: Wire) -> list[Wire]:
    """A Reshape shares its operand's memory, and stays if its shape depends on data."""
    zero = functools.reduce(functools.partial(emit, "Add"), (_opaque_zero(emit, x) for x in xs))

    def behind(x: Wire) -> Wire:
        shape = emit("Add", emit.int64([math.prod(x.shape), 1]), zero)
        # Flatten changes nothing, but keeps this Reshape from being merged with the next.
        column = emit("Flatten", emit("Reshape", x, shape, allowzero=1))
        return emit("Reshape", column, emit.int64(x.shape), allowzero=1)

    return list(map(behind, xs))
