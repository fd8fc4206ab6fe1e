"""Batch normalization by the statistics of all the processes' batches together."""

import math
from typing import Any

from irc import core
from irc.core import Tensor
from irc.distributed.members import Group, place
from irc.nn.axes import other_axes, per_channel
from irc.nn.checks import checked, shaped
from irc.nn.normalization import by_given_statistics
from irc.nn.optimizers import moving_average
from irc.nn.precision import narrowed
from irc.ops.attributes import positive, within
from irc.ops.base import operator
from irc.ops.collectives.groups import all_reduce, as_group

_ATTRIBUTES: dict[str, Any] = {"epsilon": within(0), "group": as_group, "device_num": positive}


def _totals(values: list[Tensor], group: Group) -> tuple[list[Tensor], Tensor]:
    """Each channel's sum over all ranks, for each of the values; and the number of its terms."""
    x = values[0]
    count = core.full((x.shape[1],), math.prod(core.replace_at(x.shape, 1)), x.dtype)
    local = core.stack([*[core.reduce_sum(v, other_axes(x, 1)) for v in values], count])
    *sums, count = core.unstack(all_reduce(local, group=group))
    return sums, count


@operator("SyncBatchNorm", momentum=within(0, 1), **_ATTRIBUTES)
def sync_batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.1,
    group: Group = "sync_bn_group0",
    device_num: int = 2,
) -> tuple[Tensor, ...]:
    """BatchNorm in training, on axis 1 of the joined batches, which may differ in size.

    Gives y, the new moving mean and variance, and the batch's mean and variance. The examples are
    counted, so `device_num` is not read.
    """
    x = checked(x, "x", min_rank=2, kinds="f")
    named = {"the scale": scale, "the bias": bias, "the mean": mean, "the variance": variance}
    gain, shift, old_mean, old_variance = [
        core.widen(shaped(v, [x.shape[1]], name)) for name, v in named.items()
    ]
    wide = core.widen(x)
    (total,), count = _totals([wide], group)
    own_mean = total / count
    # A second pass, since the mean of the squares less the square of the mean would cancel.
    (squares,), _ = _totals([core.square(wide - per_channel(own_mean, x))], group)
    used = [per_channel(v, x) for v in (gain, shift, own_mean, squares / count)]
    new_mean = moving_average(old_mean, own_mean, 1 - momentum)
    new_variance = moving_average(old_variance, squares / core.maximum(count - 1, 1), 1 - momentum)
    statistics = narrowed((new_mean, new_variance, own_mean, squares / count), core.dtype_of(mean))
    return by_given_statistics(x, used[0], used[1], used[2], used[3], epsilon), *statistics


@operator("SyncBatchNormGrad", **_ATTRIBUTES)
def sync_batch_norm_grad(
    dy: Tensor,
    x: Tensor,
    scale: Tensor,
    saved_mean: Tensor,
    saved_variance: Tensor,
    *,
    epsilon: float = 1e-5,
    group: Group = "group0",
    device_num: int = 2,
    mean_flag: bool = True,
) -> tuple[Tensor, ...]:
    """dx, dscale and dbias. The last two are this rank's own; with `mean_flag`, the ranks' mean."""
    x = checked(x, "x", min_rank=2, kinds="f")
    dy, axes = core.widen(shaped(dy, x.shape, "dy")), other_axes(x, 1)
    named = {"the scale": scale, "the mean": saved_mean, "the variance": saved_variance}
    gain, mean, variance = [core.widen(per_channel(v, x, 1, name)) for name, v in named.items()]
    inverse_std = core.rsqrt(variance + epsilon)
    unit, d_unit = (core.widen(x) - mean) * inverse_std, dy * gain
    (plain, along), count = _totals([d_unit, d_unit * unit], group)
    dx = (
        d_unit - per_channel(plain / count, x) - unit * per_channel(along / count, x)
    ) * inverse_std
    own = core.stack([core.reduce_sum(dy * unit, axes), core.reduce_sum(dy, axes)])
    both = all_reduce(own, group=group) / place(group)[1] if mean_flag else own
    return core.cast(dx, x.dtype), *narrowed(tuple(core.unstack(both)), core.dtype_of(scale))
