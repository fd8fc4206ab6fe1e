"""Operators that are others under an older name, or with their settings given differently."""

from collections.abc import Sequence

from irc import core, dims
from irc.core import Tensor
from irc.core.primitives.shapes import Axes
from irc.dims import Shape
from irc.errors import ArgumentError, UnsupportedError
from irc.nn.checks import arrays, checked, shaped, sizes_of
from irc.ops.activations.operators import fast_gelu
from irc.ops.arrays.blocks import batch_to_space, space_to_batch
from irc.ops.arrays.shapes import dynamic_broadcast_to, stack
from irc.ops.attributes import ints, positive, width_pairs
from irc.ops.base import operator
from irc.ops.elementwise.arithmetic import add_n
from irc.ops.indexing.gathers import gather
from irc.ops.resampling.resize import resize_nearest_neighbor_v2

Widths = tuple[tuple[int, int], ...]


@operator("AddV2")
def add_v2(x: Tensor, y: Tensor) -> Tensor:
    """Add."""
    return core.add(x, y)


@operator("TensorAdd")
def tensor_add(x: Tensor, y: Tensor) -> Tensor:
    """Add."""
    return core.add(x, y)


@operator("AccumulateNV2")
def accumulate_n(xs: Sequence[Tensor]) -> Tensor:
    """AddN of arrays of one shape."""
    xs = arrays(xs, "the input")
    return add_n([shaped(x, xs[0].shape, "each array") for x in xs])


@operator("GatherV2")
def gather_v2(x: Tensor, indices: Tensor, axis: int, *, batch_dims: int = 0) -> Tensor:
    """Gather."""
    return gather(x, indices, axis, batch_dims=batch_dims)


@operator("Pack")
def pack(xs: Sequence[Tensor], *, axis: int = 0) -> Tensor:
    """Stack."""
    return stack(xs, axis=axis)


@operator("FastGelu")
def old_fast_gelu(x: Tensor) -> Tensor:
    """FastGeLU."""
    return fast_gelu(x)


@operator("DynamicResizeNearestNeighbor")
def dynamic_resize_nearest_neighbor(
    x: Tensor, size: Shape, *, align_corners: bool = False
) -> Tensor:
    """ResizeNearestNeighbor with the size as an input."""
    size = sizes_of(size, 2, "the size")
    return resize_nearest_neighbor_v2(x, size, align_corners=align_corners, data_format="NCHW")


@operator("SpaceToBatch", block_size=positive, paddings=width_pairs)
def square_space_to_batch(x: Tensor, *, block_size: int, paddings: Widths) -> Tensor:
    """SpaceToBatchND of NCHW images, with square blocks."""
    x = checked(x, "x", rank=4)
    return space_to_batch(x, block_shape=(block_size, block_size), paddings=paddings)


@operator("BatchToSpace", block_size=positive, crops=width_pairs)
def square_batch_to_space(x: Tensor, *, block_size: int, crops: Widths) -> Tensor:
    """The inverse of SpaceToBatch."""
    return batch_to_space(
        checked(x, "x", rank=4), block_shape=(block_size, block_size), crops=crops
    )


@operator("SplitV", size_splits=ints(least=-1), num_split=positive)
def split_v(x: Tensor, *, size_splits: Shape, split_dim: int, num_split: int) -> tuple[Tensor, ...]:
    """Parts of the given sizes along an axis. One size may be -1, for the rest."""
    x = checked(x, "x", min_rank=1)
    axis = core.normalize_axis(split_dim, x.ndim)
    rest = x.shape[axis] - sum(max(size, 0) for size in size_splits)
    is_fitting = not dims.less(rest, 0) if -1 in size_splits else not dims.differ(rest, 0)
    if len(size_splits) != num_split or size_splits.count(-1) > 1 or not is_fitting:
        raise ArgumentError(
            f"size_splits must be {num_split} sizes that add up to {x.shape[axis]}, "
            f"with one -1 at most, got {size_splits}"
        )
    return core.split(x, tuple(rest if size == -1 else size for size in size_splits), axis)


@operator("ConjugateTranspose")
def conjugate_transpose(x: Tensor, perm: Axes) -> Tensor:
    """Transpose, with the complex conjugate."""
    return core.conj(core.transpose(x, perm))


@operator("Expand")
def expand(x: Tensor, shape: Shape) -> Tensor:
    """BroadcastTo with the shape as an input. A size of -1 keeps that of x."""
    return dynamic_broadcast_to(x, shape)


@operator("distribute")
def distribute(x: Tensor, shape: Shape) -> Tensor:
    """x broadcast to a shape."""
    return core.broadcast_to(x, shape)


@operator("array_reduce")
def array_reduce(function: object, x: Tensor, shape: Shape) -> Tensor:
    """x summed to a shape that broadcasts to its own. The function must be ScalarAdd or Add."""
    if getattr(function, "name", function) not in ("ScalarAdd", "Add"):
        raise UnsupportedError("array_reduce only adds: give it ScalarAdd(), or use a reduction")
    return core.sum_to(x, shape)


@operator("reshape")
def reshape(x: Tensor, shape: Shape) -> Tensor:
    """Reshape."""
    return core.reshape(x, shape)


@operator("shape")
def shape_of(x: Tensor) -> Shape:
    """Shape."""
    return core.shape(x)


@operator("broadcast_shape")
def broadcast_shape(first: Shape, second: Shape) -> Shape:
    """The shape to which two shapes broadcast."""
    return dims.broadcast_shapes(core.as_shape(first), core.as_shape(second))


@operator("IdentityN")
def identity_n(xs: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """The arrays, as a tuple."""
    return tuple(arrays(xs, "the input"))


def _define_identity(name: str) -> None:
    @operator(name)
    def identity(x: Tensor) -> Tensor:
        """x. In MindSpore this only changes how a value is stored or typed."""
        return x


for _name in (
    *("identity", "TensorMove", "ConvertToAdapterTensor", "ConvertToMsTensor"),
    "GpuConvertToDynamicShape",
):
    _define_identity(_name)


@operator("ConvertToDynamic")
def convert_to_dynamic(x: Tensor, *, is_dynamic_rank: bool = False) -> Tensor:
    """x. In MindSpore this hides x's shape from the compiler."""
    return x
