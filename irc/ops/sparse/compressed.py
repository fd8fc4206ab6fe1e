"""Operators on matrices with compressed rows.

One matrix is (indptr, indices, values, shape), and its values may have further axes. A batch is
(shape, batch_pointers, row_pointers, columns, values), whose row pointers restart in each matrix.
"""

import math

from irc import core, dims
from irc.core import Tensor
from irc.dims import Shape, Size
from irc.errors import ArgumentError
from irc.nn import segments, sparse
from irc.nn.checks import checked, positions_below, refuse_if_known, shaped
from irc.nn.sparse_values import csr_entries
from irc.ops.base import operator
from irc.ops.indexing.gathers import gather_nd
from irc.ops.sparse.coordinates import (
    at_entries,
    coordinates_in,
    entries,
    quotient,
    sparse_to_dense,
)

Batch = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]


@operator("CSR2COO")
def csr_to_coo(indptr: Tensor, count: Size) -> Tensor:
    """The row of each of `count` entries."""
    indptr, count = checked(indptr, "indptr", rank=1), core.as_size(count, "the count")
    refuse_if_known(indptr[-1] != count, "indptr must end at the number of entries")
    return core.cast(sparse.rows_of(core.as_indices(indptr), count), indptr.dtype)


@operator("COO2CSR")
def coo_to_csr(rows: Tensor, height: Size) -> Tensor:
    """The indptr of entries in these rows."""
    rows, height = checked(rows, "the rows", rank=1), core.as_size(height, "the height")
    inside = positions_below(core.as_indices(rows), height, "a row is out of range")
    return core.cast(sparse.pointers_of(inside, height), rows.dtype)


def _sizes(shape: Shape | Tensor) -> Shape:
    sizes = core.as_shape(shape)
    if len(sizes) < 2:
        raise ArgumentError(f"the shape must have 2 or more sizes, got {sizes}")
    return sizes


def _operands(
    indptr: Tensor, indices: Tensor, values: Tensor, shape: Shape, dense: Tensor
) -> tuple[Tensor, Tensor]:
    rows, columns, values = csr_entries(indptr, indices, values, _sizes(shape))
    return values, at_entries(dense, core.stack([rows, columns], 1), _sizes(shape))


@operator("CSRMul")
def csr_mul(indptr: Tensor, indices: Tensor, values: Tensor, shape: Shape, dense: Tensor) -> Tensor:
    """The values times the elements of a dense array that broadcasts to the shape."""
    return core.multiply(*_operands(indptr, indices, values, shape, dense))


@operator("CSRDiv")
def csr_div(indptr: Tensor, indices: Tensor, values: Tensor, shape: Shape, dense: Tensor) -> Tensor:
    """The values divided by the elements of a dense array that broadcasts to the shape."""
    return quotient(*_operands(indptr, indices, values, shape, dense))


@operator("CSRMV")
def csr_mv(indptr: Tensor, indices: Tensor, values: Tensor, shape: Shape, dense: Tensor) -> Tensor:
    """The matrix times a dense one, which in MindSpore has one column."""
    sizes = _sizes(shaped(shape, [2], "the shape"))
    rows, columns, values = csr_entries(indptr, indices, values, sizes)
    dense = shaped(dense, (sizes[1], "columns"), "the dense operand")
    return sparse.product(rows, columns, values, sizes[0], dense)


@operator("CSRReduceSum")
def csr_reduce_sum(
    indptr: Tensor, indices: Tensor, values: Tensor, shape: Shape, axis: int
) -> Tensor:
    """The dense sum along axis 0 or 1, which stays with size 1."""
    sizes = _sizes(shape)
    rows, columns, values = csr_entries(indptr, indices, values, sizes)
    axis = core.normalize_axis(axis, len(sizes))
    if axis > 1:
        raise ArgumentError(f"the axis must be that of the rows or of the columns, got {axis}")
    totals = core.index_add(rows if axis else columns, values, sizes[1 - axis])
    return core.expand_dims(totals, axis)


def _batch_sizes(shape: Shape) -> tuple[Size, Size]:
    """How many matrices there are, and their height."""
    sizes = core.as_shape(shape)
    if len(sizes) not in (2, 3):
        raise ArgumentError(f"the shape must have 2 or 3 sizes, got {sizes}")
    return math.prod(sizes[:-2]), sizes[-2]


def _unpacked(
    shape: Shape, batch_pointers: Tensor, row_pointers: Tensor, columns: Tensor
) -> Tensor:
    """The coordinates of a batch's entries."""
    count, height = _batch_sizes(shape)
    starts = core.as_indices(shaped(batch_pointers, [count + 1], "batch_pointers"))
    pointers = core.as_indices(shaped(row_pointers, [count * (height + 1)], "row_pointers"))
    columns = core.as_indices(checked(columns, "the columns", rank=1))
    ends = core.reshape(pointers, (count, height + 1))[:, 1:] + starts[:-1, None]
    ends = core.pad(ends.ravel(), [(1, 0)])
    is_faulty = core.reduce_any(ends[1:] < ends[:-1]) | (ends[-1] != columns.size)
    refuse_if_known(is_faulty, "the pointers must ascend to the number of values")
    rows, divisor = sparse.rows_of(ends, columns.size), dims.maximum(height, 1)
    parts = [rows // divisor, rows % divisor, columns]
    return coordinates_in(core.stack(parts[-len(core.as_shape(shape)) :], 1), shape)


def _packed(coordinates: Tensor, values: Tensor, shape: Shape, like: Tensor) -> Batch:
    """The batch of these entries, in row-major order, with integers of the dtype of `like`."""
    count, height = _batch_sizes(shape)
    order = sparse.ascending(coordinates)
    rows = coordinates[:, -2]
    rows = rows + coordinates[:, 0] * height if coordinates.shape[1] == 3 else rows
    lengths = core.reshape(segments.members(rows, count * height), (count, height))
    row_pointers = core.pad(core.cumsum(lengths, 1), [(0, 0), (1, 0)])
    batch_pointers = core.pad(core.cumsum(row_pointers[:, -1], 0), [(1, 0)])
    integers = (shape, batch_pointers, row_pointers.ravel(), core.take(coordinates[:, -1], order))
    a, b, c, d = [core.cast(part, core.dtype_of(like)) for part in integers]
    return a, b, c, d, core.take(values, order)


@operator("SparseTensorToCSRSparseMatrix")
def sparse_tensor_to_csr(indices: Tensor, values: Tensor, shape: Shape) -> Batch:
    """The batch with the given entries."""
    return _packed(*entries(indices, values, shape), shape, indices)


@operator("DenseToCSRSparseMatrix")
def dense_to_csr(dense: Tensor, indices: Tensor) -> Batch:
    """The batch with the dense array's elements at the coordinates."""
    shape = checked(dense, "the dense array", min_rank=2, max_rank=3).shape
    coordinates = coordinates_in(indices, shape)
    return _packed(coordinates, gather_nd(dense, coordinates), shape, indices)


@operator("CSRSparseMatrixToSparseTensor")
def csr_to_sparse_tensor(
    shape: Shape, batch_pointers: Tensor, row_pointers: Tensor, columns: Tensor, values: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The coordinates, values and shape of a batch."""
    coordinates, dtype = _unpacked(shape, batch_pointers, row_pointers, columns), columns.dtype
    values = shaped(values, columns.shape, "values")
    return core.cast(coordinates, dtype), values, core.cast(shape, dtype)


@operator("CSRSparseMatrixToDense")
def csr_to_dense(
    shape: Shape, batch_pointers: Tensor, row_pointers: Tensor, columns: Tensor, values: Tensor
) -> Tensor:
    """The dense array of a batch."""
    return sparse_to_dense(_unpacked(shape, batch_pointers, row_pointers, columns), values, shape)


@operator("SparseMatrixTranspose")
def sparse_matrix_transpose(
    shape: Shape,
    batch_pointers: Tensor,
    row_pointers: Tensor,
    columns: Tensor,
    values: Tensor,
    *,
    conjugate: bool = False,
) -> Batch:
    """The batch of transposed matrices."""
    coordinates = _unpacked(shape, batch_pointers, row_pointers, columns)
    sizes, values = core.as_shape(shape), shaped(values, columns.shape, "values")
    swapped = core.take(coordinates, [1, 0] if len(sizes) == 2 else [0, 2, 1], 1)
    values = core.conj(values) if conjugate else values
    return _packed(swapped, values, (*sizes[:-2], sizes[-1], sizes[-2]), columns)
