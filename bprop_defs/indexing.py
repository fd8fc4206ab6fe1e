"""Rules of gathers, scatters and sparse operators.

A scatter is a pure function, so its gradient is that of the array which it returns: an element that
was overwritten, or that lost a maximum, gets none.
"""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P

from .helpers import attains, product


@bprop_getters.register(P.Gather)
def get_bprop_gather(self):
    def bprop(x, indices, axis, out, dout):
        along = F.normalize_axis(axis, x.ndim)
        shared = self.batch_dims + F.rank(indices) if self.batch_dims < 0 else self.batch_dims
        if shared == 0:
            dx = F.index_add(indices, dout, x.shape[along], along)
        else:
            count = product(F.shape(indices)[shared:])
            lined_up = F.replace_at(x.shape[:shared] + (1,) * (x.ndim - shared), along, count)
            slices = F.reshape(dout, F.replace_at(x.shape, along, count))
            dx = F.scatter_along(F.zeros_like(x), F.reshape(indices, lined_up), slices, along)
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


@bprops.register(P.SparseSlice)
def bprop_sparse_slice(indices, values, shape, start, size, out, dout):
    d_values = P.SparseSliceGrad()(dout[1], indices, start, out[0])
    return F.zeros_like(indices), d_values, *F.zeros_like((shape, start, size))


@bprops.register(P.ScatterSub)
def bprop_scatter_sub(x, indices, updates, out, dout):
    return dout, F.zeros_like(indices), F.unbroadcast(-F.take(dout, indices), updates)


@bprops.register(P.ScatterNdSub)
@bprops.register(P.TensorScatterSub)
def bprop_scatter_nd_sub(x, indices, updates, out, dout):
    return dout, F.zeros_like(indices), F.unbroadcast(-P.GatherNd()(dout, indices), updates)


def only_where(condition, dy):
    """dy where a condition on its first axes holds, and zeros elsewhere."""
    return F.where(F.expand_dims(condition, tuple(range(F.rank(condition), F.rank(dy)))), dy, 0)


def overwritten(write, read, places, writes, dout):
    """The gradients of the array and of the updates, where only the last write to a place stays.

    `places` and `writes` are their shapes, less the axes that are copied whole. Numbering the
    updates and writing those numbers shows which stayed.
    """
    numbers = F.reshape(F.arange(product(writes)) + 1, writes)
    writer = write(F.zeros(places, "int64"), numbers)
    return only_where(writer == 0, dout), only_where(read(writer) == numbers, read(dout))


@bprops.register(P.ScatterUpdate)
def bprop_scatter_update(x, indices, updates, out, dout):
    dx, d_updates = overwritten(
        lambda array, values: P.ScatterUpdate()(array, indices, values),
        lambda array: F.take(array, indices),
        F.shape(x)[:1],
        F.shape(indices),
        dout,
    )
    return dx, F.zeros_like(indices), F.unbroadcast(d_updates, updates)


@bprops.register(P.ScatterNdUpdate)
@bprops.register(P.TensorScatterUpdate)
def bprop_scatter_nd_update(x, indices, updates, out, dout):
    dx, d_updates = overwritten(
        lambda array, values: P.TensorScatterUpdate()(array, indices, values),
        lambda array: P.GatherNd()(array, indices),
        F.shape(x)[: F.shape(indices)[-1]],
        F.shape(indices)[:-1],
        dout,
    )
    return dx, F.zeros_like(indices), F.unbroadcast(d_updates, updates)


@bprop_getters.register(P.TensorScatterElements)
def get_bprop_scatter_elements(self):
    def bprop(x, indices, updates, out, dout):
        if self.reduction == "add":
            dx, d_updates = dout, P.GatherD()(dout, self.axis, indices)
        else:
            dx, d_updates = overwritten(
                lambda array, values: P.TensorScatterElements(self.axis)(array, indices, values),
                lambda array: P.GatherD()(array, self.axis, indices),
                F.shape(x),
                F.shape(indices),
                dout,
            )
        return dx, F.zeros_like(indices), F.unbroadcast(d_updates, updates)

    return bprop


def contested(add, read, x, updates, out, dout):
    """The gradients of the array and of the updates. All that attain an extreme share equally."""
    kept, won = attains(x, out), attains(F.cast(updates, out.dtype), read(out))
    count = add(F.widen(F.cast(kept, out.dtype)), won)
    share = F.cast(dout / count, out.dtype)
    return F.where(kept, share, 0), F.unbroadcast(F.where(won, read(share), 0), updates)


@bprops.register(P.ScatterMax)
@bprops.register(P.ScatterMin)
def bprop_scatter_extreme(x, indices, updates, out, dout):
    dx, d_updates = contested(
        lambda array, values: P.ScatterAdd()(array, indices, values),
        lambda array: F.take(array, indices),
        x,
        updates,
        out,
        dout,
    )
    return dx, F.zeros_like(indices), d_updates


@bprops.register(P.TensorScatterMax)
@bprops.register(P.TensorScatterMin)
def bprop_scatter_nd_extreme(x, indices, updates, out, dout):
    dx, d_updates = contested(
        lambda array, values: P.TensorScatterAdd()(array, indices, values),
        lambda array: P.GatherNd()(array, indices),
        x,
        updates,
        out,
        dout,
    )
    return dx, F.zeros_like(indices), d_updates


@bprops.register(P.UnsortedSegmentMax)
@bprops.register(P.UnsortedSegmentMin)
def bprop_segment_extreme(x, ids, count, out, dout):
    """A slice whose id is out of range looks up zeros."""
    won = attains(x, P.EmbeddingLookup()(out, ids, 0))
    ties = P.UnsortedSegmentSum()(F.widen(F.cast(won, out.dtype)), ids, count)
    share = F.cast(dout / F.maximum(ties, 1), out.dtype)
    dx = F.where(won, P.EmbeddingLookup()(share, ids, 0), 0)
    return dx, F.zeros_like(ids), F.zeros_like(count)
