"""Rules of sparse arrays and maps. The gradient of a sparse value has the value's pattern."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P

from .elementwise import bprop_flat, bprop_flat_in_both, quotient_gradients
from .helpers import total_for
from .updates import through_overwriting

bprops.register(P.CSR2COO)(bprop_flat_in_both)
bprops.register(P.COO2CSR)(bprop_flat_in_both)


def for_entries(indices, values, shape, d_values):
    return F.zeros_like(indices), F.unbroadcast(d_values, values), F.zeros_like(shape)


@bprops.register(P.SparseToDense)
def bprop_sparse_to_dense(indices, values, shape, out, dout):
    return for_entries(indices, values, shape, P.GatherNd()(dout, indices))


@bprops.register(P.SparseToDenseV2)
def bprop_sparse_to_dense_v2(indices, shape, values, default, out, dout):
    coordinates = F.unstack(indices, 1) if F.rank(indices) == 2 else [F.asarray(indices).ravel()]
    rest, written = through_overwriting(coordinates, dout)
    d_values = F.unbroadcast(written, values)
    return F.zeros_like(indices), F.zeros_like(shape), d_values, total_for(default, rest)


@bprops.register(P.SparseTensorDenseAdd)
def bprop_sparse_tensor_dense_add(indices, values, shape, dense, out, dout):
    d_values = P.GatherNd()(dout, indices)
    return *for_entries(indices, values, shape, d_values), F.unbroadcast(dout, dense)


def through_product(rows, columns, values, dense, dout):
    """The gradients of a sparse matrix's values and of the dense matrix that it multiplies."""
    seeds = F.take(F.widen(dout), rows)
    d_values = F.sum(seeds * F.conj(F.take(dense, columns)), 1)
    return d_values, F.index_add(columns, seeds * F.conj(values)[:, None], dense.shape[0])


@bprop_getters.register(P.SparseTensorDenseMatmul)
def get_bprop_sparse_tensor_dense_matmul(self):
    def bprop(indices, values, shape, dense, out, dout):
        rows, columns = F.unstack(indices, 1)
        factor = F.conj(dense.T) if self.adjoint_dt else dense
        if self.adjoint_st:
            d_values, d_factor = through_product(columns, rows, F.conj(values), factor, dout)
            d_values = F.conj(d_values)
        else:
            d_values, d_factor = through_product(rows, columns, values, factor, dout)
        d_dense = F.unbroadcast(F.conj(d_factor.T) if self.adjoint_dt else d_factor, dense)
        return *for_entries(indices, values, shape, d_values), d_dense

    return bprop


def with_dense(coordinates, values, dense, dout, gradients):
    """The gradients of values, and of a dense array that broadcasts, from those of each pair."""
    depth = coordinates.shape[1]
    sizes = (1,) * (depth + values.ndim - 1 - F.rank(dense)) + F.shape(dense)
    at = F.minimum(F.cast(coordinates, "int64"), F.asarray(sizes[:depth]) - 1)
    picked = F.widen(P.GatherNd()(F.reshape(dense, sizes), at))
    d_values, d_picked = gradients(values, picked, F.widen(dout))
    d_dense = P.ScatterNd()(at, F.unbroadcast(d_picked, picked), sizes)
    return F.unbroadcast(d_values, values), F.unbroadcast(F.reshape(d_dense, F.shape(dense)), dense)


def of_sum(x, y, dout):
    return dout, dout


def of_product(x, y, dout):
    return dout * F.conj(y), dout * F.conj(x)


def of_quotient(x, y, dout):
    return quotient_gradients(x, y, None, dout)


def register_with_coordinates(operator, gradients):
    @bprops.register(operator)
    def bprop(indices, values, shape, dense, out, dout):
        d_values, d_dense = with_dense(indices, values, dense, dout, gradients)
        return F.zeros_like(indices), d_values, F.zeros_like(shape), d_dense


register_with_coordinates(P.SparseDenseCwiseAdd, of_sum)
register_with_coordinates(P.SparseDenseCwiseMul, of_product)
register_with_coordinates(P.SparseDenseCwiseDiv, of_quotient)


def rows_of(indptr, indices):
    return P.CSR2COO()(indptr, indices.shape[0])


def register_with_pointers(operator, gradients):
    @bprops.register(operator)
    def bprop(indptr, indices, values, shape, dense, out, dout):
        coordinates = F.stack([rows_of(indptr, indices), indices], 1)
        d_values, d_dense = with_dense(coordinates, values, dense, dout, gradients)
        return *F.zeros_like((indptr, indices)), d_values, F.zeros_like(shape), d_dense


register_with_pointers(P.CSRMul, of_product)
register_with_pointers(P.CSRDiv, of_quotient)


@bprops.register(P.CSRMV)
def bprop_csr_mv(indptr, indices, values, shape, dense, out, dout):
    d_values, d_dense = through_product(rows_of(indptr, indices), indices, values, dense, dout)
    d_entries = for_entries(indices, values, shape, d_values)
    return F.zeros_like(indptr), *d_entries, F.unbroadcast(d_dense, dense)


@bprops.register(P.CSRReduceSum)
def bprop_csr_reduce_sum(indptr, indices, values, shape, axis, out, dout):
    along = F.normalize_axis(axis, dout.ndim)
    d_values = F.take(F.squeeze(dout, along), rows_of(indptr, indices) if along else indices)
    return F.zeros_like(indptr), *for_entries(indices, values, shape, d_values), F.zeros_like(axis)


def numbered(values):
    """In the place of an operator's values, these show the order in which it puts them."""
    return F.arange(values.shape[0])


def unsorted(order, dout):
    return F.index_add(order, dout, order.shape[0])


@bprops.register(P.SparseReorder)
def bprop_sparse_reorder(indices, values, shape, out, dout):
    order = P.SparseReorder()(indices, numbered(values), shape)[1]
    return for_entries(indices, values, shape, unsorted(order, dout[1]))


@bprops.register(P.Coalesce)
def bprop_coalesce(indices, values, shape, out, dout):
    d_values = P.SparseAddGrad()(dout[1], indices.T, indices.T[:0], out[0].T)[0]
    return for_entries(indices, values, shape, d_values)


@bprops.register(P.SparseSoftmax)
def bprop_sparse_softmax(indices, values, shape, out, dout):
    return for_entries(indices, values, shape, P.SparseSoftmaxGrad()(indices, out, dout))


@bprops.register(P.SparseAdd)
def bprop_sparse_add(x_at, x, x_shape, y_at, y, y_shape, threshold, out, dout):
    dx, dy = P.SparseAddGrad()(dout[1], x_at, y_at, out[0])
    for_x, for_y = for_entries(x_at, x, x_shape, dx), for_entries(y_at, y, y_shape, dy)
    return *for_x, *for_y, F.zeros_like(threshold)


@bprops.register(P.Sspaddmm)
def bprop_sspaddmm(x_at, x, x_shape, y_at, y, y_shape, dense, alpha, beta, out, dout):
    count = x.shape[0]
    own, d_product = dout[1][:count], P.ScatterNd()(out[0].T[count:], dout[1][count:], x_shape)
    dy, d_dense = through_product(y_at[0], y_at[1], y, dense, d_product)
    a, b = F.conj(F.reshape(alpha, ())), F.conj(F.reshape(beta, ()))
    return (
        *for_entries(x_at, x, x_shape, own * b),
        *for_entries(y_at, y, y_shape, dy * a),
        F.unbroadcast(d_dense * a, dense),
        total_for(alpha, dy * F.conj(y)),
        total_for(beta, own * F.conj(x)),
    )


@bprops.register(P.RaggedTensorToSparse)
def bprop_ragged_tensor_to_sparse(splits, values, out, dout):
    return F.zeros_like(splits), F.reshape(dout[1], values.shape)


@bprops.register(P.SparseTensorToCSRSparseMatrix)
def bprop_sparse_tensor_to_csr(indices, values, shape, out, dout):
    order = P.SparseReorder()(indices, numbered(values), shape)[1]
    return for_entries(indices, values, shape, unsorted(order, dout[4]))


@bprops.register(P.DenseToCSRSparseMatrix)
def bprop_dense_to_csr(dense, indices, out, dout):
    return P.CSRSparseMatrixToDense()(dense.shape, *out[1:4], dout[4]), F.zeros_like(indices)


@bprops.register(P.CSRSparseMatrixToSparseTensor)
def bprop_csr_to_sparse_tensor(shape, batches, rows, columns, values, out, dout):
    return *F.zeros_like((shape, batches, rows, columns)), dout[1]


@bprops.register(P.CSRSparseMatrixToDense)
def bprop_csr_to_dense(shape, batches, rows, columns, values, out, dout):
    coordinates = P.CSRSparseMatrixToSparseTensor()(shape, batches, rows, columns, columns)[0]
    return *F.zeros_like((shape, batches, rows, columns)), P.GatherNd()(dout, coordinates)


@bprop_getters.register(P.SparseMatrixTranspose)
def get_bprop_sparse_matrix_transpose(self):
    def bprop(shape, batches, rows, columns, values, out, dout):
        order = P.SparseMatrixTranspose()(shape, batches, rows, columns, numbered(values))[4]
        d_values = unsorted(order, F.conj(dout[4]) if self.conjugate else dout[4])
        return *F.zeros_like((shape, batches, rows, columns)), d_values

    return bprop


def register_segments(reduction):
    gradient = getattr(P, f"SparseSegment{reduction}Grad")

    @bprops.register(getattr(P, f"SparseSegment{reduction}"))
    def bprop(x, indices, ids, out, dout):
        return gradient()(dout, indices, ids, x.shape[0]), *F.zeros_like((indices, ids))

    @bprops.register(getattr(P, f"SparseSegment{reduction}WithNumSegments"))
    def bprop_counted(x, indices, ids, count, out, dout):
        return *bprop(x, indices, ids, out, dout), F.zeros_like(count)


for segment_reduction in ("Sum", "Mean", "SqrtN"):
    register_segments(segment_reduction)


@bprops.register(P.MakeCOOTensor)
def bprop_make_coo_tensor(indices, values, shape, out, dout):
    return F.zeros_like(indices), dout.values, F.zeros_like(shape)


@bprops.register(P.MakeCSRTensor)
def bprop_make_csr_tensor(indptr, indices, values, shape, out, dout):
    return *F.zeros_like((indptr, indices)), dout.values, F.zeros_like(shape)


@bprops.register(P.COOTensorGetValues)
@bprops.register(P.CSRTensorGetValues)
def bprop_get_values(x, out, dout):
    return (x.with_values(dout),)


for getter in (
    *(P.COOTensorGetIndices, P.COOTensorGetDenseShape),
    *(P.CSRTensorGetIndptr, P.CSRTensorGetIndices, P.CSRTensorGetDenseShape),
):
    bprops.register(getter)(bprop_flat)


@bprops.register(P.MapTensorGet)
def bprop_map_tensor_get(table, keys, out, dout):
    return P.MapTensorGetGrad()(table, keys, dout), F.zeros_like(keys)
