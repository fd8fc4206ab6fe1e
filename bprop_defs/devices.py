"""Rules of summaries, hooks, checks and the operators of one kind of device."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P

from .elementwise import bprop_flat, bprop_flat_in_both

for summary in (P.ScalarSummary, P.ImageSummary, P.TensorSummary, P.HistogramSummary):
    bprops.register(summary)(bprop_flat_in_both)

for flat in (P.NPUGetFloatStatus, P.NPUClearFloatStatus, P.embed):
    bprops.register(flat)(bprop_flat)


@bprops.register(P.NPUAllocFloatStatus)
def bprop_npu_alloc_float_status(out, dout):
    return ()


@bprop_getters.register(P.InsertGradientOf, convention="the user's function gives the gradient")
def get_bprop_insert_gradient_of(self):
    return lambda x, out, dout: (self.f(dout),)


@bprops.register(P._DynamicLossScale, convention="the operator exists to scale the gradient")
def bprop_dynamic_loss_scale(x, scale, out, dout):
    return F.cast(F.widen(dout) * F.reshape(scale, ()), dout.dtype), F.zeros_like(scale)


@bprops.register(P.CheckNumerics)
def bprop_check_numerics(x, out, dout):
    return (P.CheckNumerics()(dout),)


@bprop_getters.register(P.PsROIPooling)
def get_bprop_ps_roi_pooling(self):
    bins = (self.num_rois, self.pooled_height, self.pooled_width, self.spatial_scale, self.out_dim)

    def bprop(x, rois, out, dout):
        return P.PsROIPoolingGrad(*x.shape, *bins)(dout[0], rois, out[1]), F.zeros_like(rois)

    return bprop


@bprops.register(P.DSDMatmul)
def bprop_dsd_matmul(w1, w2, v, out, dout):
    return P.DSDGrad()(w1, w2, v, out, dout)


@bprops.register(P.MatmulDDS)
def bprop_matmul_dds(q, k, local_mask, global_mask, out, dout):
    """The kernel gives k's gradient with its blocks and their elements transposed."""
    dq, dk = P.MatmulDDSGrad()(q, k, *out, *dout)
    return dq, F.transpose(dk, (1, 0, 3, 2)), *F.zeros_like((local_mask, global_mask))


@bprop_getters.register(P.ParallelResizeBilinear)
def get_bprop_parallel_resize_bilinear(self):
    shard = (self.ori_image_size, self.src_start_w, self.dst_start_w, self.align_corners)

    def bprop(x, size, out, dout):
        return P.ParallelResizeBilinearGrad(*shard)(dout, x, size), F.zeros_like(size)

    return bprop
