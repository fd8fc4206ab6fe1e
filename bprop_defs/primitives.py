"""Rules of the structural primitives. `self` holds a primitive's parameters."""

from irc import bprop_getters, bprops
from irc import functional as F

from .helpers import attains, product


@bprops.register("CoreCast")
def bprop_cast(x, out, dout):
    return (F.cast(dout, x.dtype),)


@bprops.register("CoreReshape")
def bprop_reshape(x, out, dout):
    return (F.reshape(dout, x.shape),)


@bprop_getters.register("CoreTranspose")
def get_bprop_transpose(self):
    return lambda x, out, dout: (F.transpose(dout, F.invert_permutation(self.perm)),)


@bprops.register("CoreBroadcast")
def bprop_broadcast(x, out, dout):
    return (F.sum_to(dout, x.shape),)


@bprops.register("CoreSum")
@bprops.register("CoreSumTo")
def bprop_sum(x, out, dout):
    return (F.broadcast_to(dout, x.shape),)


@bprop_getters.register("CoreSlice")
def get_bprop_slice(self):
    return lambda x, out, dout: (F.embed(dout, x.shape, self.starts, self.steps),)


@bprop_getters.register("CorePad")
def get_bprop_pad(self):
    return lambda x, out, dout: (F.window(dout, self.before, x.shape),)


@bprop_getters.register("CoreFlip")
def get_bprop_flip(self):
    return lambda x, out, dout: (F.flip(dout, self.axes),)


@bprop_getters.register("CoreConcat")
def get_bprop_concat(self):
    return lambda xs, out, dout: (F.split(dout, [x.shape[self.axis] for x in xs], self.axis),)


def extreme_gradient(x, axes, out, dout):
    """Tied elements share the gradient equally. `out` and `dout` keep the reduced axes."""
    won = attains(x, out)
    count = F.reduce_sum(F.widen(F.cast(won, x.dtype)), axes, True)
    return F.where(won, F.cast(dout / count, x.dtype), 0)


@bprop_getters.register("CoreMax")
@bprop_getters.register("CoreMin")
def get_bprop_extreme(self):
    return lambda x, out, dout: (extreme_gradient(x, self.axes, out, dout),)


def product_gradient(x, axes, dout):
    """The product of the other elements, with no division, so that zeros are exact."""
    count = len(axes)
    front = F.moveaxis(F.widen(x), axes, tuple(range(count)))
    rows = F.reshape(front, (product(front.shape[:count]), *front.shape[count:]))
    others = F.cumprod(rows, 0, True) * F.cumprod(rows, 0, True, True)
    slope = F.moveaxis(F.reshape(others, front.shape), tuple(range(count)), axes)
    return F.cast(dout * F.conj(slope), x.dtype)


@bprop_getters.register("CoreProd")
def get_bprop_prod(self):
    return lambda x, out, dout: (product_gradient(x, self.axes, dout),)


@bprop_getters.register("CoreCumSum")
def get_bprop_cumsum(self):
    return lambda x, out, dout: (F.cumsum(dout, self.axis, False, True),)


@bprops.register("CoreMatMul")
def bprop_matmul(a, b, out, dout):
    da = dout @ F.conj(F.swapaxes(b, -1, -2))
    db = F.conj(F.swapaxes(a, -1, -2)) @ dout
    return F.sum_to(da, a.shape), F.sum_to(db, b.shape)


@bprop_getters.register("CoreTake")
def get_bprop_take(self):
    def bprop(x, indices, out, dout):
        return F.index_add(indices, dout, x.shape[self.axis], self.axis), None

    return bprop


@bprop_getters.register("CoreIndexAdd")
def get_bprop_index_add(self):
    return lambda indices, updates, out, dout: (None, F.take(dout, indices, self.axis))


@bprop_getters.register("CoreTakeAlong")
def get_bprop_take_along(self):
    def bprop(x, indices, out, dout):
        return F.scatter_along(F.zeros_like(x), indices, dout, self.axis), None

    return bprop


@bprop_getters.register("CoreScatter")
def get_bprop_scatter(self):
    axis = self.axis

    def bprop(x, indices, updates, out, dout):
        if self.mode == "add":
            return dout, None, F.take_along(dout, indices, axis)
        # Whatever attains an extreme shares its gradient equally.
        kept, won = attains(x, out), attains(updates, F.take_along(out, indices, axis))
        count = F.scatter_along(F.widen(F.cast(kept, x.dtype)), indices, won, axis)
        share = F.cast(dout / count, x.dtype)
        return F.where(kept, share, 0), None, F.where(won, F.take_along(share, indices, axis), 0)

    return bprop
