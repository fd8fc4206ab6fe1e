"""Rules of the operators that make, rearrange, slice and pad arrays."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P

from .helpers import total_for


@bprops.register(P.Shape)
@bprops.register(P.TensorShape)
@bprops.register(P.DynamicShape)
@bprops.register(P.Rank)
@bprops.register(P.Size)
@bprops.register(P.DType)
@bprops.register(P.InvertPermutation)
@bprops.register(P.NonZero)
def bprop_without_gradient(x, out, dout):
    return (F.zeros_like(x),)


@bprops.register(P.Flatten)
@bprops.register(P.Squeeze)
def bprop_flatten(x, out, dout):
    return (F.reshape(dout, F.shape(x)),)


@bprops.register(P.Reshape)
@bprops.register(P.TransShape)
@bprops.register(P.FlattenGrad)
@bprops.register(P.ExpandDims)
def bprop_reshape(x, shape, out, dout):
    return F.reshape(dout, F.shape(x)), F.zeros_like(shape)


@bprops.register(P.Transpose)
def bprop_transpose(x, perm, out, dout):
    return F.transpose(dout, F.invert_permutation(perm)), F.zeros_like(perm)


@bprops.register(P.BroadcastTo)
def bprop_broadcast_to(x, out, dout):
    return (F.unbroadcast(dout, x),)


@bprops.register(P.DynamicBroadcastTo)
def bprop_dynamic_broadcast_to(x, shape, out, dout):
    return F.unbroadcast(dout, x), F.zeros_like(shape)


def cast_each(gradients, xs):
    return tuple(F.unbroadcast(gradient, x) for gradient, x in zip(gradients, xs))  # noqa: B905


@bprop_getters.register(P.Concat)
def get_bprop_concat(self):
    def bprop(xs, out, dout):
        sizes = [F.shape(x)[self.axis] for x in xs]
        return (cast_each(F.split(dout, sizes, self.axis), xs),)

    return bprop


@bprop_getters.register(P.Stack)
def get_bprop_stack(self):
    return lambda xs, out, dout: (cast_each(F.unstack(dout, self.axis), xs),)


@bprop_getters.register(P.Split)
def get_bprop_split(self):
    return lambda x, out, dout: (F.reshape(F.concat(dout, self.axis), x.shape),)


@bprop_getters.register(P.Unstack)
def get_bprop_unstack(self):
    def bprop(x, out, dout):
        return (F.reshape(F.stack(dout, self.axis), x.shape) if len(dout) else F.zeros_like(x),)

    return bprop


@bprop_getters.register(P.ReverseV2)
def get_bprop_reverse(self):
    return lambda x, out, dout: (F.flip(dout, self.axis),)


@bprop_getters.register(P.ReverseSequence)
def get_bprop_reverse_sequence(self):
    reverse = P.ReverseSequence(self.seq_dim, self.batch_dim)
    return lambda x, lengths, out, dout: (reverse(dout, lengths), F.zeros_like(lengths))


@bprop_getters.register(P.Roll)
def get_bprop_roll(self):
    return lambda x, out, dout: (P.Roll([-places for places in self.shift], self.axis)(dout),)


@bprop_getters.register(P.SpaceToDepth)
def get_bprop_space_to_depth(self):
    return lambda x, out, dout: (P.DepthToSpace(self.block_size)(dout),)


@bprop_getters.register(P.DepthToSpace)
def get_bprop_depth_to_space(self):
    return lambda x, out, dout: (P.SpaceToDepth(self.block_size)(dout),)


@bprop_getters.register(P.SpaceToBatchND)
def get_bprop_space_to_batch(self):
    return lambda x, out, dout: (P.BatchToSpaceND(self.block_shape, self.paddings)(dout),)


@bprop_getters.register(P.BatchToSpaceND)
def get_bprop_batch_to_space(self):
    return lambda x, out, dout: (P.SpaceToBatchND(self.block_shape, self.crops)(dout),)


@bprops.register(P.Slice)
def bprop_slice(x, begin, size, out, dout):
    return P.SliceGrad()(dout, x, begin, size), F.zeros_like(begin), F.zeros_like(size)


def masks_of(op):
    return op.begin_mask, op.end_mask, op.ellipsis_mask, op.new_axis_mask, op.shrink_axis_mask


@bprop_getters.register(P.StridedSlice)
@bprop_getters.register(P.StridedSliceV2)
def get_bprop_strided_slice(self):
    unslice = P.StridedSliceGrad(*masks_of(self))

    def bprop(x, begin, end, strides, out, dout):
        return unslice(dout, x.shape, begin, end, strides), *F.zeros_like((begin, end, strides))

    return bprop


@bprop_getters.register(P.StridedSliceGrad)
def get_bprop_strided_slice_grad(self):
    take = P.StridedSlice(*masks_of(self))

    def bprop(dy, shape, begin, end, strides, out, dout):
        return take(dout, begin, end, strides), *F.zeros_like((shape, begin, end, strides))

    return bprop


@bprop_getters.register(P.Pad)
def get_bprop_pad(self):
    return lambda x, out, dout: (F.window(dout, [pair[0] for pair in self.paddings], x.shape),)


@bprops.register(P.Padding)
def bprop_padding(x, out, dout):
    return (F.slice_axis(dout, -1, 0, 1),)


@bprop_getters.register(P.MirrorPad)
def get_bprop_mirror_pad(self):
    fold = P.MirrorPadGrad(self.mode)
    return lambda x, paddings, out, dout: (fold(dout, paddings), F.zeros_like(paddings))


@bprops.register(P.Diag)
def bprop_diag(x, out, dout):
    return (P.DiagPart()(dout),)


@bprops.register(P.DiagPart)
def bprop_diag_part(x, out, dout):
    return (P.Diag()(dout),)


@bprop_getters.register(P.Tril)
def get_bprop_tril(self):
    return lambda x, out, dout: (P.Tril(self.diagonal)(dout),)


@bprop_getters.register(P.Triu)
def get_bprop_triu(self):
    return lambda x, out, dout: (P.Triu(self.diagonal)(dout),)


@bprops.register(P.Trace)
def bprop_trace(x, out, dout):
    return (P.TraceGrad()(dout, x.shape),)


@bprops.register(P.Range)
def bprop_range(start, limit, delta, out, dout):
    """The limit only decides how many elements there are."""
    steps = F.widen(dout) * F.arange(dout.shape[0])
    return total_for(start, dout), F.zeros_like(limit), total_for(delta, steps)


@bprops.register(P.Tile)
def bprop_tile(x, multiples, out, dout):
    counts, rank = F.as_shape(multiples), F.rank(dout)
    counts, shape = (1,) * (rank - len(counts)) + counts, (1,) * (rank - F.rank(x)) + F.shape(x)
    copies = F.reshape(dout, [size for k in range(rank) for size in (counts[k], shape[k])])
    dx = F.reduce_sum(copies, tuple(range(0, 2 * rank, 2)))
    return F.reshape(dx, F.shape(x)), F.zeros_like(multiples)


@bprop_getters.register(P.PadV3)
def get_bprop_pad_v3(self):
    def bprop(x, paddings, value, out, dout):
        dx = P.PadV3Grad(self.mode, self.paddings_contiguous)(dout, paddings)
        if value is None or self.mode != "constant":
            return dx, F.zeros_like(paddings), F.zeros_like(value)
        inside = P.PadV3("constant", self.paddings_contiguous)(F.ones(F.shape(x), "bool"), paddings)
        return dx, F.zeros_like(paddings), total_for(value, F.where(inside, 0, dout))

    return bprop


@bprops.register(P.LinSpace)
def bprop_linspace(start, stop, num, out, dout):
    dy, count = F.widen(dout), dout.shape[0]
    share = F.arange(count, dy.dtype) / F.maximum(count - 1, 1)
    return total_for(start, dy * (1 - share)), total_for(stop, dy * share), F.zeros_like(num)


@bprop_getters.register(P.OneHot)
def get_bprop_one_hot(self):
    def bprop(indices, depth, on_value, off_value, out, dout):
        hot = F.moveaxis(F.one_hot(indices, depth, "bool"), -1, self.axis)
        d_on = total_for(on_value, F.where(hot, dout, 0))
        d_off = total_for(off_value, F.where(hot, 0, dout))
        return F.zeros_like(indices), F.zeros_like(depth), d_on, d_off

    return bprop


@bprops.register(P.Fill)
def bprop_fill(dtype, shape, value, out, dout):
    return F.zeros_like(dtype), F.zeros_like(shape), total_for(value, dout)


@bprops.register(P.FillV2)
def bprop_fill_v2(shape, value, out, dout):
    return F.zeros_like(shape), total_for(value, dout)
