"""Rules of the collectives: the adjoints, for a loss that is the sum of every rank's loss."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P

SHARED = "the weight is shared by all ranks, so each gets the gradient of all their losses"
ACCUMULATED = "z holds gradients of earlier steps, and gets what would be added to it in place"
SCALED = "it scales the gradient, and not the value"
SENT = "the gradient is what the receiver sends back, and the cotangent of the result is not read"


def through_reduction(self, x, total):
    """The gradient of this rank's x, from the summed cotangents of the whole reduced array."""
    if self.op == "sum":
        return total
    every = P.AllGather(self.group)(F.expand_dims(x, 0))
    if self.op == "prod":
        # The product of the other ranks' values, with no division, so that zeros are exact.
        others = F.where(F.iota(every.shape, 0) == self.rank, 1, F.widen(every))
        return F.cast(total * F.conj(F.reduce_prod(others, 0)), x.dtype)
    # Tied ranks share the gradient equally. A NaN is the extreme, since it makes the extreme NaN.
    extreme = F.reduce_max(every, 0) if self.op == "max" else F.reduce_min(every, 0)
    won = (every == extreme) | F.isnan(every)
    return F.where(won[self.rank], total / F.reduce_sum(F.cast(won, x.dtype), 0), 0)


@bprop_getters.register(P.AllReduce)
def get_bprop_all_reduce(self):
    return lambda x, out, dout: (through_reduction(self, x, P.AllReduce("sum", self.group)(dout)),)


@bprop_getters.register(P.ReduceScatter)
@bprop_getters.register(P._HostReduceScatter)
def get_bprop_reduce_scatter(self):
    return lambda x, out, dout: (through_reduction(self, x, P.AllGather(self.group)(dout)),)


def scattered(self, gradient):
    """This rank's block of the sum over all ranks, or with `mean_flag` of the mean."""
    total = P.ReduceScatter("sum", self.group)(gradient)
    return total / self.rank_size if self.mean_flag else total


@bprop_getters.register(P.AllGather)
def get_bprop_all_gather(self):
    return lambda x, out, dout: (scattered(self, dout),)


@bprop_getters.register(P._HostAllGather)
def get_bprop_host_all_gather(self):
    return lambda x, out, dout: (P._HostReduceScatter("sum", self.group)(dout),)


@bprop_getters.register(P.AlltoAll)
def get_bprop_all_to_all(self):
    back = P.AlltoAll(self.rank_size, self.concat_dim, self.split_dim, self.group)
    return lambda x, out, dout: (back(dout),)


@bprop_getters.register(P._AllSwap)
def get_bprop_all_swap(self):
    def bprop(x, send_size, recv_size, out, dout):
        dx = P._AllSwap(self.group)(dout, recv_size, send_size)
        return F.reshape(dx, x.shape), F.zeros_like(send_size), F.zeros_like(recv_size)

    return bprop


@bprop_getters.register(P.Broadcast)
def get_bprop_broadcast(self):
    def to_root(dy):
        total = P.AllReduce("sum", self.group)(dy)
        return F.where(self.rank == self.root_rank, total, F.zeros_like(total))

    def bprop(xs, out, dout):
        several = isinstance(dout, (tuple, list))
        return (tuple([to_root(dy) for dy in dout]) if several else to_root(dout),)

    return bprop


@bprop_getters.register(P._GetTensorSlice)
def get_bprop_get_tensor_slice(self):
    return lambda x, dev_mat, tensor_map, out, dout: (
        F.embed(dout, x.shape, self.starts),
        None,
        None,
    )


def way_back(self):
    """A rank's number holds only within its group, so by default the gradient takes the same."""
    return self.group if self.group_back == "hccl_world_group" else self.group_back


@bprop_getters.register(P.Send, convention=SENT)
def get_bprop_send(self):
    def bprop(x, out, dout):
        return (P.Receive(self.sr_tag, self.dest_rank, x.shape, x.dtype, way_back(self))(dout),)

    return bprop


@bprop_getters.register(P.Receive)
def get_bprop_receive(self):
    def bprop(x, out, dout):
        sent = P.Send(self.sr_tag, self.src_rank, way_back(self))(dout)
        return (F.depend(F.zeros_like(x), sent),)

    return bprop


@bprop_getters.register(P.NeighborExchange)
def get_bprop_neighbor_exchange(self):
    def bprop(xs, out, dout):
        back = P.NeighborExchange(
            send_rank_ids=self.recv_rank_ids,
            recv_rank_ids=self.send_rank_ids,
            recv_shapes=[x.shape for x in xs],
            send_shapes=self.recv_shapes,
            recv_type=xs[0].dtype if xs else self.recv_type,
            group=self.group,
        )
        return (back(dout),)

    return bprop


def with_directions_swapped(cls, self):
    sent, received = (self.recv_rank_ids, self.recv_lens), (self.send_rank_ids, self.send_lens)
    return cls(*sent, *received, self.data_format, self.group)


@bprop_getters.register(P.NeighborExchangeV2)
def get_bprop_halo_exchange(self):
    return lambda x, out, dout: (with_directions_swapped(P.NeighborExchangeV2Grad, self)(dout),)


@bprop_getters.register(P.NeighborExchangeV2Grad)
def get_bprop_halo_exchange_grad(self):
    return lambda dy, out, dout: (with_directions_swapped(P.NeighborExchangeV2, self)(dout),)


@bprop_getters.register(P.SyncBatchNorm)
def get_bprop_sync_batch_norm(self):
    grad = P.SyncBatchNormGrad(self.epsilon, self.group, self.device_num, mean_flag=False)

    def bprop(x, scale, bias, mean, variance, out, dout):
        dx, dscale, dbias = grad(dout[0], x, scale, out[3], out[4])
        return dx, dscale, F.cast(dbias, bias.dtype), F.zeros_like(mean), F.zeros_like(variance)

    return bprop


def averaged(self, gradient):
    return gradient / self.dev_num if self.mean_flag else gradient


def mirrored(self, gradient):
    if self.dev_num == 1:
        return gradient
    return averaged(self, P.AllReduce("sum", self.group)(gradient))


@bprop_getters.register(P._MirrorOperator, convention=SHARED)
def get_bprop_mirror(self):
    return lambda x, out, dout: (mirrored(self, dout),)


@bprop_getters.register(P._MirrorMiniStepOperator, convention=ACCUMULATED)
def get_bprop_mirror_mini_step(self):
    def bprop(x, z, out, dout):
        if self.do_mirror:
            return mirrored(self, z + dout), dout
        return averaged(self, dout), F.zeros_like(z)

    return bprop


@bprop_getters.register(P._MirrorMicroStepOperator, convention=ACCUMULATED)
def get_bprop_mirror_micro_step(self):
    return lambda x, z, out, dout: (mirrored(self, z), F.zeros_like(z))


def divided(dout, divisor):
    if isinstance(dout, (tuple, list)):
        return tuple([divided(item, divisor) for item in dout])
    return dout / divisor if F.dtype(dout).kind in "fc" else dout


@bprop_getters.register(P._VirtualDiv, convention=SCALED)
def get_bprop_virtual_div(self):
    return lambda x, out, dout: (divided(dout, self.divisor or 1),)


@bprops.register(P._VirtualAdd, convention=ACCUMULATED)
def bprop_virtual_add(x, z, out, dout):
    return dout + z, F.zeros_like(z)


@bprops.register(P._VirtualAccuGrad, convention=ACCUMULATED)
def bprop_virtual_accu_grad(x, z, out, dout):
    return z, F.zeros_like(z)


@bprop_getters.register(P._VirtualAssignAdd, convention=ACCUMULATED)
def get_bprop_virtual_assign_add(self):
    def bprop(x, z, out, dout):
        return F.zeros_like(x), P.ReduceScatter("sum", self.group)(dout) if self.group else dout

    return bprop


@bprops.register(P._VirtualPipelineEnd)
def bprop_virtual_pipeline_end(x, out, dout):
    return (P._VirtualPipelineEnd()(dout),)


@bprop_getters.register(P._MiniStepAllGather, convention=ACCUMULATED)
def get_bprop_mini_step_all_gather(self):
    def bprop(x, z, out, dout):
        if not self.do_mirror:
            return dout, F.zeros_like(z)
        if not self.gradient_accumulation_shard:
            return scattered(self, z + dout), dout
        dx = scattered(self, dout)
        return dx, dx if self.add_accu else F.zeros_like(z)

    return bprop


@bprop_getters.register(P._MicroStepAllGather, convention=ACCUMULATED)
def get_bprop_micro_step_all_gather(self):
    def bprop(x, z, out, dout):
        gradient = dout if self.with_mirror_operator else z
        if self.do_mirror and self.group != "":
            gradient = scattered(self, gradient)
        return gradient, F.zeros_like(z)

    return bprop
