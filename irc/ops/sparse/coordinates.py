"""Operators on sparse arrays given as coordinates (a row for each value), values and a shape."""

from collections.abc import Sequence

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.dims import Shape
from irc.errors import ArgumentError
from irc.nn import segments, sparse
from irc.nn.checks import arrays, checked, guarded, refuse_if_known, shaped, single
from irc.nn.linear_algebra import adjoint
from irc.ops.attributes import index_dtype
from irc.ops.base import operator
from irc.ops.indexing.gathers import gather_nd
from irc.ops.indexing.scatters import scatter_nd, tensor_scatter_add, tensor_scatter_update


def coordinates_in(indices: Tensor, shape: Shape | Tensor) -> Tensor:
    """The indices as int64, if they lie inside the shape."""
    indices = core.as_indices(checked(indices, "indices", rank=2))
    sizes = core.as_indices(shaped(shape, indices.shape[1:], "the shape"))
    return guarded(indices, (indices >= 0) & (indices < sizes), "an index lies outside the shape")


def entries(indices: Tensor, values: Tensor, shape: Shape | Tensor) -> tuple[Tensor, Tensor]:
    indices = coordinates_in(indices, shape)
    return indices, shaped(values, indices.shape[:1], "values")


def at_entries(dense: Tensor, coordinates: Tensor, shape: Shape) -> Tensor:
    """The slices at the coordinates, of a dense array that broadcasts to the shape."""
    if dims.shapes_differ(dims.broadcast_shapes(core.shape(dense), shape), shape):
        raise ArgumentError(f"the dense shape {core.shape(dense)} does not broadcast to {shape}")
    dense = core.expand_dims(dense, tuple(range(len(shape) - core.rank(dense))))
    last = core.as_indices(dense.shape[: coordinates.shape[1]]) - 1
    return gather_nd(dense, core.minimum(coordinates, last))


@operator("SparseToDense")
def sparse_to_dense(indices: Tensor, values: Tensor, shape: Shape) -> Tensor:
    """The dense array. Repeated entries add up."""
    return scatter_nd(*entries(indices, values, shape), shape)


@operator("SparseToDenseV2")
def sparse_to_dense_v2(
    indices: Tensor, shape: Shape, values: Tensor, default: Tensor, *, validate_indices: bool = True
) -> Tensor:
    """The default value with the values written in; one value may serve all positions.

    A vector takes flat indices too. With `validate_indices` they must strictly ascend.
    """
    indices = checked(indices, "indices", max_rank=2)
    indices = coordinates_in(indices if indices.ndim == 2 else indices.ravel()[:, None], shape)
    if validate_indices:
        is_in_turn = sparse.groups_of(indices).ids == core.arange(indices.shape[0])
        indices = guarded(indices, is_in_turn, "the indices must ascend, without repeats")
    values = core.broadcast_to(checked(values, "values", max_rank=1), indices.shape[:1])
    blank = core.full(shape, single(default, "the default value"), values.dtype)
    return tensor_scatter_update(blank, indices, values)


@operator("SparseTensorDenseAdd")
def sparse_tensor_dense_add(indices: Tensor, values: Tensor, shape: Shape, dense: Tensor) -> Tensor:
    """A sparse array plus a dense one of its shape."""
    dense = shaped(dense, core.as_shape(shape), "the dense operand")
    indices, values = entries(indices, values, shape)
    return tensor_scatter_add(core.cast(dense, core.result_type(dense, values)), indices, values)


@operator("SparseTensorDenseMatmul")
def sparse_tensor_dense_matmul(
    indices: Tensor,
    values: Tensor,
    shape: Shape,
    dense: Tensor,
    *,
    adjoint_st: bool = False,
    adjoint_dt: bool = False,
) -> Tensor:
    """A sparse matrix times a dense one. The flags take the conjugate transpose of each."""
    indices, values = entries(indices, values, shaped(shape, [2], "the shape"))
    sizes, dense = core.as_shape(shape), checked(dense, "the dense operand", rank=2)
    outer, inner = (1, 0) if adjoint_st else (0, 1)
    dense = shaped(adjoint(dense) if adjoint_dt else dense, (sizes[inner], "columns"), "the factor")
    values = core.conj(values) if adjoint_st else values
    return sparse.product(indices[:, outer], indices[:, inner], values, sizes[outer], dense)


def _operands(
    indices: Tensor, values: Tensor, shape: Shape, dense: Tensor
) -> tuple[Tensor, Tensor]:
    indices, values = entries(indices, values, shape)
    return values, at_entries(dense, indices, core.as_shape(shape))


def quotient(x: Tensor, y: Tensor) -> Tensor:
    return core.trunc_divide(x, y) if dtypes.is_integer(core.result_type(x, y)) else x / y


@operator("SparseDenseCwiseAdd")
def sparse_dense_cwise_add(indices: Tensor, values: Tensor, shape: Shape, dense: Tensor) -> Tensor:
    """The values plus the elements of a dense array that broadcasts to the shape."""
    return core.add(*_operands(indices, values, shape, dense))


@operator("SparseDenseCwiseMul")
def sparse_dense_cwise_mul(indices: Tensor, values: Tensor, shape: Shape, dense: Tensor) -> Tensor:
    """The values times the elements of a dense array that broadcasts to the shape."""
    return core.multiply(*_operands(indices, values, shape, dense))


@operator("SparseDenseCwiseDiv")
def sparse_dense_cwise_div(indices: Tensor, values: Tensor, shape: Shape, dense: Tensor) -> Tensor:
    """The values divided by the elements of a dense array that broadcasts to the shape."""
    return quotient(*_operands(indices, values, shape, dense))


@operator("SparseReorder")
def sparse_reorder(indices: Tensor, values: Tensor, shape: Shape) -> tuple[Tensor, Tensor]:
    """The indices and the values in row-major order."""
    coordinates, values = entries(indices, values, shape)
    order = sparse.ascending(coordinates)
    return core.take(indices, order), core.take(values, order)


@operator("Coalesce")
def coalesce(indices: Tensor, values: Tensor, shape: Shape) -> tuple[Tensor, Tensor, Tensor]:
    """The entries in row-major order, with repeats summed. Here each column is one entry."""
    coordinates, values = entries(checked(indices, "indices", rank=2).T, values, shape)
    kept, ids = sparse.distinct(coordinates)
    return kept.T, core.index_add(ids, values, kept.shape[0]), core.as_indices(shape)


@operator("SparseSoftmax")
def sparse_softmax(indices: Tensor, values: Tensor, shape: Shape) -> Tensor:
    """The softmax of the stored entries along the last axis."""
    indices, values = entries(indices, checked(values, "values", kinds="f"), shape)
    return sparse.softmax(sparse.groups_of(indices[:, :-1]).ids, values)


@operator("SparseSoftmaxGrad")
def sparse_softmax_grad(indices: Tensor, y: Tensor, dy: Tensor) -> Tensor:
    """The gradient of SparseSoftmax, from its result."""
    ids = sparse.groups_of(core.as_indices(checked(indices, "indices", rank=2))[:, :-1]).ids
    weighted = core.widen(shaped(y, ids.shape, "y")) * shaped(dy, ids.shape, "dy")
    totals = core.take(core.index_add(ids, weighted, ids.size), ids)
    return core.cast(weighted - y * totals, y.dtype)


@operator("SparseAdd")
def sparse_add(
    x_indices: Tensor,
    x_values: Tensor,
    x_shape: Shape,
    y_indices: Tensor,
    y_values: Tensor,
    y_shape: Shape,
    threshold: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """The sum in row-major order, less the shared positions whose sum is below the threshold."""
    shape = core.as_indices(x_shape)
    is_same = shape == shaped(y_shape, shape.shape, "the second shape")
    shape = guarded(shape, is_same, "the two shapes must be equal")
    x_indices, x_values = entries(x_indices, x_values, shape)
    y_indices, y_values = entries(y_indices, y_values, shape)
    union, ids = sparse.distinct(core.concat([x_indices, y_indices]))
    count = union.shape[0]
    totals = core.index_add(ids, core.concat([x_values, y_values]), count)
    from_x, from_y = core.split(ids, (x_values.size, y_values.size))
    is_shared = (segments.members(from_x, count) > 0) & (segments.members(from_y, count) > 0)
    kept = core.flatnonzero(~(is_shared & (abs(totals) < single(threshold, "the threshold"))))
    return core.take(union, kept), core.take(totals, kept), shape


@operator("SparseAddGrad")
def sparse_add_grad(
    dy: Tensor, x_indices: Tensor, y_indices: Tensor, sum_indices: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradients of SparseAdd for both operands' values."""
    table = core.as_indices(checked(sum_indices, "the sum's indices", rank=2))
    dy = shaped(dy, table.shape[:1], "dy")
    found = [
        sparse.rows_or_else(dy, sparse.positions_in(table, core.as_indices(own)), core.asarray(0))
        for own in (x_indices, y_indices)
    ]
    return found[0], found[1]


@operator("Sspaddmm")
def sspaddmm(
    x_indices: Tensor,
    x_values: Tensor,
    x_shape: Shape,
    y_indices: Tensor,
    y_values: Tensor,
    y_shape: Shape,
    dense: Tensor,
    alpha: Tensor,
    beta: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """beta x + alpha (y @ dense), not coalesced. Each column of the indices is one entry.

    The entries of x come first, and then the whole of each row in which y has an entry.
    """
    own, x_values = entries(checked(x_indices, "indices", rank=2).T, x_values, x_shape)
    other = checked(y_indices, "indices", rank=2).T
    product = sparse_tensor_dense_matmul(other, y_values, y_shape, dense)
    height, width = shaped(product, core.as_shape(x_shape), "y @ dense").shape
    rows = core.flatnonzero(segments.members(core.as_indices(other[:, 0]), height))
    added = core.stack(core.broadcast_arrays(rows[:, None], core.arange(width)))
    indices = core.concat([own.T, core.reshape(added, (2, rows.size * width))], 1)
    scaled = single(alpha, "alpha") * core.take(product, rows).ravel()
    values = core.concat([single(beta, "beta") * x_values, scaled])
    return indices, core.cast(values, x_values.dtype), core.as_indices(x_shape)


@operator("RaggedTensorToSparse", Tsplits=index_dtype)
def ragged_tensor_to_sparse(
    nested_splits: Sequence[Tensor], values: Tensor, *, Tsplits: dtypes.DType = dtypes.INT64
) -> tuple[Tensor, Tensor, Tensor]:
    """The indices, values and shape of nested rows, whose splits come outermost first."""
    levels = [
        core.as_indices(checked(x, "splits", rank=1)) for x in arrays(nested_splits, "splits")
    ]
    values = checked(values, "values", min_rank=1)
    columns, sizes = [core.arange(levels[0].size - 1)], [core.asarray(levels[0].size - 1)]
    counts = [inner.size - 1 for inner in levels[1:]] + [values.shape[0]]
    for splits, count in zip(levels, counts, strict=True):
        lengths = splits[1:] - splits[:-1]
        is_faulty = core.reduce_any(lengths < 0) | (splits[0] != 0) | (splits[-1] != count)
        refuse_if_known(is_faulty, "splits must ascend from 0 to the number of inner rows")
        parents = sparse.rows_of(splits, count)
        within = core.arange(count) - core.take(splits, parents)
        columns = [*[core.take(column, parents) for column in columns], within]
        sizes.append(core.reduce_max(core.pad(lengths, [(1, 0)])))
    spread = [segments.per_row(column, values) for column in columns]
    spread = spread + [core.iota(values.shape, axis) for axis in range(1, values.ndim)]
    indices = core.stack([core.broadcast_to(column, values.shape).ravel() for column in spread], 1)
    return indices, values.ravel(), core.as_indices(core.stack([*sizes, *values.shape[1:]]))


@operator("ListDiff", out_idx=index_dtype)
def list_diff(
    x: Tensor, y: Tensor, *, out_idx: dtypes.DType = dtypes.INT32
) -> tuple[Tensor, Tensor]:
    """The elements of the vector x that y lacks, and their positions."""
    x, y = checked(x, "x", rank=1, kinds="iuf"), checked(y, "y", rank=1, kinds="iuf")
    kept = core.flatnonzero(sparse.positions_in(y[:, None], x[:, None]) == y.size)
    return core.take(x, kept), core.cast(kept, out_idx)
