"""Rules of updates and segment reductions.

An update is a pure function, so its gradient is that of the array which it returns: an element that
was overwritten gets none.
"""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P

from .helpers import attains, total_for


@bprops.register(P.Fills)
def bprop_fills(x, value, out, dout):
    return F.zeros_like(x), total_for(value, dout)


@bprops.register(P.IndexFill)
def bprop_index_fill(x, dim, index, value, out, dout):
    is_filled = P.IndexFill()(F.zeros(x.shape, "bool"), dim, index, True)
    d_value = total_for(value, F.where(is_filled, dout, 0))
    return F.where(is_filled, 0, dout), F.zeros_like(dim), F.zeros_like(index), d_value


def through_overwriting(indices, dout):
    """The gradients of the array and of the written values, of which the last at a place stays."""
    key, put = tuple(F.asarray(part) for part in indices), P.IndexPut()
    nobody = F.zeros(dout.shape[: len(key)], "int64")
    writers = F.reshape(F.arange(nobody[key].size), nobody[key].shape)
    stays = put(nobody, writers, key)[key] == writers
    stays = F.reshape(stays, stays.shape + (1,) * (dout.ndim - len(key)))
    return put(dout, 0, key), F.where(stays, dout[key], 0)


@bprop_getters.register(P.IndexPut)
def get_bprop_index_put(self):
    def bprop(x, values, indices, out, dout):
        if self.accumulate:
            dx, d_values = dout, dout[tuple(indices)]
        else:
            dx, d_values = through_overwriting(indices, dout)
        return dx, F.unbroadcast(d_values, values), F.zeros_like(indices)

    return bprop


@bprop_getters.register(P.InplaceAdd)
def get_bprop_inplace_add(self):
    return lambda x, v, out, dout: (dout, F.unbroadcast(F.take(dout, self.indices), v))


@bprop_getters.register(P.InplaceSub)
def get_bprop_inplace_sub(self):
    return lambda x, v, out, dout: (dout, F.unbroadcast(-F.take(dout, self.indices), v))


@bprop_getters.register(P.InplaceUpdate)
def get_bprop_inplace_update(self):
    def bprop(x, v, out, dout):
        dx, dv = through_overwriting([self.indices], dout)
        return dx, F.unbroadcast(dv, v)

    return bprop


@bprops.register(P.InplaceUpdateV2)
def bprop_inplace_update_v2(x, indices, v, out, dout):
    dx, dv = through_overwriting([F.asarray(indices).ravel()], dout)
    return dx, F.zeros_like(indices), F.unbroadcast(dv, v)


@bprop_getters.register(P.InplaceIndexAdd)
def get_bprop_inplace_index_add(self):
    def bprop(x, indices, updates, out, dout):
        return dout, F.zeros_like(indices), F.unbroadcast(F.take(dout, indices, self.axis), updates)

    return bprop


@bprop_getters.register(P.ScatterAddWithAxis)
def get_bprop_scatter_add_with_axis(self):
    def bprop(x, indices, updates, out, dout):
        d_updates = P.GatherD()(dout, self.axis, indices)
        return dout, F.zeros_like(indices), F.unbroadcast(d_updates, updates)

    return bprop


@bprops.register(P.MaskedScatter)
def bprop_masked_scatter(x, mask, updates, out, dout):
    flat = F.broadcast_to(mask, out.shape).ravel()
    sources = F.where(flat, F.cumsum(flat, 0) - 1, -1)
    d_updates = F.reshape(F.segment_sum(dout.ravel(), sources, updates.size), updates.shape)
    dx = F.unbroadcast(F.where(mask, 0, dout), x)
    return dx, F.zeros_like(mask), F.unbroadcast(d_updates, updates)


@bprops.register(P.TensorCopySlices)
def bprop_tensor_copy_slices(x, value, begin, end, strides, out, dout):
    dx = P.TensorCopySlices()(dout, F.zeros_like(value), begin, end, strides)
    bounds = zip(F.as_shape(begin), F.as_shape(end), F.as_shape(strides), strict=True)
    d_value = F.reshape(dout[tuple(slice(a, b, c) for a, b, c in bounds)], F.shape(value))
    return dx, F.unbroadcast(d_value, value), *F.zeros_like((begin, end, strides))


@bprops.register(P.TensorScatterMul)
def bprop_tensor_scatter_mul(x, indices, updates, out, dout):
    dx = P.TensorScatterMul()(dout, indices, F.conj(updates))
    return dx, F.zeros_like(indices), P.TensorScatterMulGrad()(x, indices, updates, dout)


@bprops.register(P.TensorScatterDiv)
def bprop_tensor_scatter_div(x, indices, updates, out, dout):
    dx, at = P.TensorScatterDiv()(dout, indices, F.conj(updates)), P.GatherNd()
    d_updates = -at(dout, indices) * F.conj(F.widen(at(out, indices)) / updates)
    return dx, F.zeros_like(indices), F.unbroadcast(d_updates, updates)


@bprops.register(P.SegmentSum)
def bprop_segment_sum(x, ids, out, dout):
    return F.take(dout, ids), F.zeros_like(ids)


def shared(dout, ids, receives):
    """Each segment's cotangent, in equal shares for the elements that receive it."""
    counts = F.index_add(ids, F.cast(receives, "int64"), dout.shape[0])
    shares = F.where(receives, F.take(F.widen(dout) / F.maximum(counts, 1), ids), 0)
    return F.cast(shares, dout.dtype), F.zeros_like(ids)


@bprops.register(P.SegmentMean)
def bprop_segment_mean(x, ids, out, dout):
    return shared(dout, ids, F.ones(x.shape[:1] + (1,) * (x.ndim - 1), "bool"))


@bprops.register(P.SegmentMax)
@bprops.register(P.SegmentMin)
def bprop_segment_extreme(x, ids, out, dout):
    return shared(dout, ids, attains(x, F.take(out, ids)))


@bprops.register(P.UnsortedSegmentProd)
def bprop_unsorted_segment_prod(x, ids, count, out, dout):
    return P.UnsortedSegmentProdGrad()(x, ids, dout), F.zeros_like(ids), F.zeros_like(count)
