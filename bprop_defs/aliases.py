"""Rules of operators under further names, and of the last gradient and creation operators."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P

from .activations import bprop_fast_gelu
from .arrays import get_bprop_stack
from .elementwise import bprop_add, bprop_add_n, bprop_flat, bprop_flat_in_both, bprop_identity
from .indexing import get_bprop_gather

bprops.register(P.AddV2)(bprop_add)
bprops.register(P.TensorAdd)(bprop_add)
bprops.register(P.AccumulateNV2)(bprop_add_n)
bprops.register(P.FastGelu)(bprop_fast_gelu)
bprops.register(P.shape)(bprop_flat)
bprop_getters.register(P.GatherV2)(get_bprop_gather)
bprop_getters.register(P.Pack)(get_bprop_stack)

for passing in (
    *(P.identity, P.IdentityN, P.TensorMove, P.ConvertToAdapterTensor, P.ConvertToMsTensor),
    *(P.ConvertToDynamic, P.GpuConvertToDynamicShape),
):
    bprops.register(passing)(bprop_identity)

for flat in (P.broadcast_shape, P.BitwiseAnd, P.BitwiseOr, P.BitwiseXor, P.Ones, P.Zeros):
    bprops.register(flat)(bprop_flat_in_both)


@bprops.register(P.Eye)
def bprop_eye(rows, columns, dtype, out, dout):
    return F.zeros_like((rows, columns, dtype))


@bprop_getters.register(P.DynamicResizeNearestNeighbor)
def get_bprop_dynamic_resize_nearest_neighbor(self):
    back = P.ResizeNearestNeighborGrad(self.align_corners)
    return lambda x, size, out, dout: (back(dout, x.shape[2:]), F.zeros_like(size))


@bprop_getters.register(P.SpaceToBatch)
def get_bprop_space_to_batch(self):
    return lambda x, out, dout: (P.BatchToSpace(self.block_size, self.paddings)(dout),)


@bprop_getters.register(P.BatchToSpace)
def get_bprop_batch_to_space(self):
    return lambda x, out, dout: (P.SpaceToBatch(self.block_size, self.crops)(dout),)


@bprop_getters.register(P.SplitV)
def get_bprop_split_v(self):
    return lambda x, out, dout: (F.concat(dout, self.split_dim),)


@bprops.register(P.ConjugateTranspose)
def bprop_conjugate_transpose(x, perm, out, dout):
    back = F.invert_permutation(F.normalize_axes(perm, x.ndim))
    return P.ConjugateTranspose()(dout, back), F.zeros_like(perm)


@bprops.register(P.Expand)
@bprops.register(P.distribute)
def bprop_expand(x, shape, out, dout):
    return F.unbroadcast(dout, x), F.zeros_like(shape)


@bprops.register(P.array_reduce)
def bprop_array_reduce(function, x, shape, out, dout):
    return None, F.broadcast_to(dout, x.shape), F.zeros_like(shape)


@bprops.register(P.reshape)
def bprop_reshape(x, shape, out, dout):
    return F.reshape(dout, F.shape(x)), F.zeros_like(shape)


def through_scaling(apply, x, dy, out, dout, growth):
    """For an operator dy * conj(f(x)), where `growth` is the derivative of log f."""
    dx = F.conj(F.widen(dout)) * out * F.conj(growth)
    return F.unbroadcast(dx, x), F.unbroadcast(apply(F.conj(x), dout), dy)


def arcsine_growth(x):
    return F.widen(x) / ((1 - F.widen(x)) * (1 + F.widen(x)))


@bprops.register(P.AsinGrad)
def bprop_asin_grad(x, dy, out, dout):
    return through_scaling(P.AsinGrad(), x, dy, out, dout, arcsine_growth(x))


@bprops.register(P.ACosGrad)
def bprop_acos_grad(x, dy, out, dout):
    return through_scaling(P.ACosGrad(), x, dy, out, dout, arcsine_growth(x))


@bprops.register(P.AtanGrad)
def bprop_atan_grad(x, dy, out, dout):
    growth = -2 * (x / (1 + F.square(F.widen(x))))
    return through_scaling(P.AtanGrad(), x, dy, out, dout, growth)


@bprops.register(P.AsinhGrad)
def bprop_asinh_grad(y, dy, out, dout):
    return through_scaling(P.AsinhGrad(), y, dy, out, dout, -F.tanh(F.widen(y)))


@bprops.register(P.AcoshGrad)
def bprop_acosh_grad(y, dy, out, dout):
    return through_scaling(P.AcoshGrad(), y, dy, out, dout, -1 / F.tanh(F.widen(y)))


@bprop_getters.register(P.GatherDGrad)
def get_bprop_gather_d_grad(self):
    return lambda index, dy, out, dout: (F.zeros_like(index), P.GatherD()(dout, self.dim, index))


@bprops.register(P.GatherDGradV2)
def bprop_gather_d_grad_v2(x, dim, index, dy, out, dout):
    return *F.zeros_like((x, dim, index)), P.GatherD()(dout, dim, index)
