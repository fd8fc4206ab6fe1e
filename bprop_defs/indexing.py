"""Rules of gathers, scatters and sparse operators.

A scatter is a pure function, so its gradient is that of the array which it returns: an element that
was overwritten, or that lost a maximum, gets none.
"""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P


@bprop_getters.register(P.Gather)
def get_bprop_gather(self):
    def bprop(x, indices, axis, out, dout):
        if self.batch_dims != 0:
            return F.operator_vjp(self, (x, indices, axis), dout)
        along = F.normalize_axis(axis, x.ndim)
        dx = F.index_add(indices, dout, x.shape[along], along)
        return dx, F.zeros_like(indices), F.zeros_like(axis)

    return bprop


@bprops.register(P.SparseGatherV2)
def bprop_sparse_gather(x, indices, axis, out, dout):
    along = F.normalize_axis(axis, x.ndim)
    if along == 0:
        rows = F.cast(indices, "int64")
        dx = F.row_tensor(F.where(rows < 0, rows + x.shape[0], rows), dout, x.shape)
    else:
        dx = F.index_add(indices, dout, x.shape[along], along)
    return dx, F.zeros_like(indices), F.zeros_like(axis)


@bprops.register(P.EmbeddingLookup)
def bprop_embedding_lookup(table, indices, offset, out, dout):
    rows = F.cast(indices, "int64") - offset
    return F.row_tensor(rows, dout, table.shape), F.zeros_like(indices), F.zeros_like(offset)


@bprops.register(P.GatherD)
def bprop_gather_d(x, dim, index, out, dout):
    return P.GatherDGradV2()(x, dim, index, dout), F.zeros_like(dim), F.zeros_like(index)


@bprops.register(P.GatherNd)
def bprop_gather_nd(x, indices, out, dout):
    return P.ScatterNd()(indices, dout, x.shape), F.zeros_like(indices)


@bprops.register(P.MaskedSelect)
def bprop_masked_select(x, mask, out, dout):
    return P.MaskedSelectGrad()(x, mask, dout), F.zeros_like(mask)


@bprops.register(P.ScatterNd)
def bprop_scatter_nd(indices, updates, shape, out, dout):
    return F.zeros_like(indices), P.GatherNd()(dout, indices), F.zeros_like(shape)


@bprops.register(P.ScatterAdd)
def bprop_scatter_add(x, indices, updates, out, dout):
    return dout, F.zeros_like(indices), F.unbroadcast(F.take(dout, indices), updates)


@bprops.register(P.ScatterNdAdd)
@bprops.register(P.ScatterNonAliasingAdd)
@bprops.register(P.TensorScatterAdd)
def bprop_scatter_nd_add(x, indices, updates, out, dout):
    return dout, F.zeros_like(indices), F.unbroadcast(P.GatherNd()(dout, indices), updates)


@bprop_getters.register(P.IndexAdd)
def get_bprop_index_add(self):
    def bprop(x, indices, y, out, dout):
        return dout, F.zeros_like(indices), F.unbroadcast(F.take(dout, indices, self.axis), y)

    return bprop


@bprops.register(P.UnsortedSegmentSum)
def bprop_segment_sum(x, ids, count, out, dout):
    return P.EmbeddingLookup()(dout, ids, 0), F.zeros_like(ids), F.zeros_like(count)


@bprops.register(P.SparseFillEmptyRows)
def bprop_sparse_fill_empty_rows(indices, values, shape, default, out, dout):
    d_values, d_default = P.SparseFillEmptyRowsGrad()(out[3], dout[1])
    d_default = F.unbroadcast(F.reshape(d_default, F.shape(default)), default)
    return F.zeros_like(indices), d_values, F.zeros_like(shape), d_default


@bprops.register(P.SparseSegmentMean)
def bprop_sparse_segment_mean(x, indices, ids, out, dout):
    dx = P.SparseSegmentMeanGrad()(dout, indices, ids, x.shape[0])
    return dx, F.zeros_like(indices), F.zeros_like(ids)


@bprops.register(P.SparseSlice)
def bprop_sparse_slice(indices, values, shape, start, size, out, dout):
    d_values = P.SparseSliceGrad()(dout[1], indices, start, out[0])
    return F.zeros_like(indices), d_values, *F.zeros_like((shape, start, size))


@bprop_getters.register(P.ScatterUpdate)
@bprop_getters.register(P.ScatterSub)
@bprop_getters.register(P.ScatterMax)
@bprop_getters.register(P.ScatterMin)
@bprop_getters.register(P.ScatterNdUpdate)
@bprop_getters.register(P.ScatterNdSub)
@bprop_getters.register(P.TensorScatterUpdate)
@bprop_getters.register(P.TensorScatterSub)
@bprop_getters.register(P.TensorScatterMax)
@bprop_getters.register(P.TensorScatterMin)
@bprop_getters.register(P.TensorScatterElements)
@bprop_getters.register(P.UnsortedSegmentMax)
@bprop_getters.register(P.UnsortedSegmentMin)
def get_bprop_composition(self):
    def bprop(*args):
        return F.operator_vjp(self, args[:-2], args[-1])

    return bprop
