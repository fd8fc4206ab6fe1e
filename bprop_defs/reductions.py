"""Rules of reductions and of the operators that order elements.

Where an operator also returns positions, the gradient goes to those. Where it returns only a value,
the elements that equal it share the gradient.
"""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P

from .helpers import product
from .primitives import extreme_gradient, product_gradient


@bprops.register(P.ReduceAll)
@bprops.register(P.ReduceAny)
def bprop_logical_reduction(x, axis, out, dout):
    return F.zeros_like(x), F.zeros_like(axis)


@bprops.register(P.Argmax)
@bprops.register(P.Argmin)
def bprop_position(x, out, dout):
    return (F.zeros_like(x),)


def reduced_axes(x, axis, empty_means_all=True):
    listed = () if axis is None or F.rank(x) == 0 else F.as_ints(axis, "the axis")
    if not listed and empty_means_all:
        return tuple(range(F.rank(x)))
    named = [F.normalize_axis(k, F.rank(x)) for k in listed]
    return tuple(k for k in range(F.rank(x)) if k in named)


def with_axes(self, result, axes):
    return result if self.keep_dims else F.expand_dims(result, axes)


@bprop_getters.register(P.ReduceSum)
def get_bprop_reduce_sum(self):
    def bprop(x, axis, out, dout):
        axes = reduced_axes(x, axis, not self.skip_mode)
        return F.broadcast_to(with_axes(self, dout, axes), F.shape(x)), F.zeros_like(axis)

    return bprop


@bprop_getters.register(P.ReduceMean)
def get_bprop_reduce_mean(self):
    def bprop(x, axis, out, dout):
        axes, shape = reduced_axes(x, axis), F.shape(x)
        share = F.cast(F.widen(dout) / product([shape[k] for k in axes]), F.dtype(dout))
        return F.broadcast_to(with_axes(self, share, axes), shape), F.zeros_like(axis)

    return bprop


@bprop_getters.register(P.ReduceProd)
def get_bprop_reduce_prod(self):
    def bprop(x, axis, out, dout):
        axes = reduced_axes(x, axis)
        return product_gradient(F.asarray(x), axes, with_axes(self, dout, axes)), F.zeros_like(axis)

    return bprop


@bprop_getters.register(P.ReduceMax)
@bprop_getters.register(P.ReduceMin)
def get_bprop_reduce_extreme(self):
    def bprop(x, axis, out, dout):
        axes = reduced_axes(x, axis)
        extreme, dy = with_axes(self, out, axes), with_axes(self, dout, axes)
        return extreme_gradient(F.asarray(x), axes, extreme, dy), F.zeros_like(axis)

    return bprop


@bprop_getters.register(P.CumProd)
def get_bprop_cumprod(self):
    gradient = P.CumProdGrad(self.exclusive, self.reverse)
    return lambda x, axis, out, dout: (gradient(dout, x, axis), F.zeros_like(axis))


@bprop_getters.register(P.CumSum)
def get_bprop_cumsum(self):
    backwards = P.CumSum(self.exclusive, not self.reverse)
    return lambda x, axis, out, dout: (backwards(dout, axis), F.zeros_like(axis))


@bprops.register(P.SquareSumAll)
def bprop_square_sum_all(x, y, out, dout):
    return F.unbroadcast(2 * (x * dout[0]), x), F.unbroadcast(2 * (y * dout[1]), y)


@bprop_getters.register(P.ArgMaxWithValue)
@bprop_getters.register(P.ArgMinWithValue)
def get_bprop_extreme_with_value(self):
    def bprop(x, out, dout):
        if F.rank(x) == 0:
            return (dout[1],)
        added = () if self.keep_dims else self.axis
        chosen = F.iota(x.shape, self.axis) == F.expand_dims(out[0], added)
        return (F.where(chosen, F.expand_dims(dout[1], added), 0),)

    return bprop


@bprop_getters.register(P.Sort)
def get_bprop_sort(self):
    return lambda x, out, dout: (F.scatter_along(F.zeros_like(x), out[1], dout[0], self.axis),)


@bprops.register(P.TopK)
def bprop_top_k(x, k, out, dout):
    return F.scatter_along(F.zeros_like(x), out[1], dout[0], -1), F.zeros_like(k)


@bprops.register(P.NthElement)
def bprop_nth_element(x, n, out, dout):
    value = F.expand_dims(out, -1)
    chosen = (x == value) | (F.isnan(x) & F.isnan(value))
    share = F.expand_dims(F.widen(dout), -1) / F.reduce_sum(chosen, -1, True)
    return F.where(chosen, F.cast(share, x.dtype), 0), F.zeros_like(n)


@bprop_getters.register(P.Median)
def get_bprop_median(self):
    gradient = P.MedianGrad(self.global_median, self.axis, self.keep_dims)
    return lambda x, out, dout: (gradient(dout[0], x, out[0], out[1]),)


@bprops.register(P.Unique)
def bprop_unique(x, out, dout):
    copies = F.index_add(out[1], F.ones(x.shape, "int64"), dout[0].shape[0])
    return (F.cast(F.take(F.widen(dout[0]) / copies, out[1]), x.dtype),)
