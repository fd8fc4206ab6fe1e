"""Batch normalization folded into a convolution, for quantization-aware training.

Channels are on axis 1. The statistics are frozen once global_step reaches `freeze_bn`. The
operators whose names end in D take no step and are never frozen. Running statistics are inputs like
any other, with their true gradients, and only BatchNormFoldD returns updated ones.
"""

import math
from typing import Any

from irc import core, dims
from irc.core import Tensor
from irc.nn.checks import checked, shaped, single
from irc.ops.attributes import non_negative, within
from irc.ops.base import operator

_STATISTICS: dict[str, Any] = {"epsilon": within(0), "freeze_bn": non_negative}
Tensors = tuple[Tensor, ...]


class _Channels:
    """An array, no narrower than float32, with what lines up vectors with its channel axis."""

    def __init__(self, x: Tensor, axis: int = 1) -> None:
        x = checked(x, "x", min_rank=1, kinds="f")
        self.dtype, self.x = x.dtype, core.widen(x)
        self.axis = core.normalize_axis(axis, x.ndim)
        self.others = [k for k in range(x.ndim) if k != self.axis]
        self.count = math.prod(x.shape[k] for k in self.others)

    def vectors(self, **named: Tensor) -> list[Tensor]:
        shape = (self.x.shape[self.axis],)
        return [core.cast(shaped(v, shape, name), self.x.dtype) for name, v in named.items()]

    def spread(self, vector: Tensor) -> Tensor:
        return core.expand_dims(vector, self.others)

    def total(self, values: Tensor) -> Tensor:
        return core.reduce_sum(values, self.others)

    def narrowed(self, *results: Tensor) -> Tensors:
        return tuple(core.cast(result, self.dtype) for result in results)


def _is_live(global_step: Tensor, freeze_bn: int) -> Tensor:
    return single(global_step, "global_step") < freeze_bn


@operator("BatchNormFold", momentum=within(0, 1), **_STATISTICS)
def batch_norm_fold(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    global_step: Tensor,
    *,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    is_training: bool = True,
    freeze_bn: int = 0,
) -> Tensors:
    """The batch's mean and deviation (0 and 1 if frozen or not training), and the running ones."""
    data, live = _Channels(x), _is_live(global_step, freeze_bn) & is_training
    mean, variance = data.vectors(mean=mean, variance=variance)
    batch_mean = data.total(data.x) / data.count
    batch_variance = data.total(core.square(data.x - data.spread(batch_mean))) / data.count
    batch_std = core.sqrt(core.where(live, batch_variance + epsilon, 1))
    return data.narrowed(
        core.where(live, batch_mean, 0), batch_std, mean, core.sqrt(variance + epsilon)
    )


@operator("BatchNormFoldGradD", **_STATISTICS)
def batch_norm_fold_grad_d(
    d_mean: Tensor,
    d_std: Tensor,
    x: Tensor,
    batch_mean: Tensor,
    batch_std: Tensor,
    *,
    epsilon: float = 1e-5,
    is_training: bool = True,
    freeze_bn: int = 0,
) -> Tensor:
    """The gradient for x of the batch's mean and deviation."""
    data = _Channels(x)
    vectors = data.vectors(d_mean=d_mean, d_std=d_std, batch_mean=batch_mean, batch_std=batch_std)
    d_mean, d_std, mean, std = map(data.spread, vectors)
    return core.cast((d_mean + d_std * ((data.x - mean) / std)) / data.count, data.dtype)


@operator("BatchNormFoldGrad", **_STATISTICS)
def batch_norm_fold_grad(
    d_mean: Tensor,
    d_std: Tensor,
    x: Tensor,
    batch_mean: Tensor,
    batch_std: Tensor,
    global_step: Tensor,
    *,
    epsilon: float = 1e-5,
    is_training: bool = True,
    freeze_bn: int = 0,
) -> Tensor:
    """The gradient of BatchNormFold for x."""
    dx = batch_norm_fold_grad_d(d_mean, d_std, x, batch_mean, batch_std)
    return core.where(_is_live(global_step, freeze_bn) & is_training, dx, 0)


@operator("BatchNormFoldD", momentum=within(0, 1), **_STATISTICS)
def batch_norm_fold_d(
    x: Tensor,
    x_sum: Tensor,
    x_square_sum: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    is_training: bool = True,
    freeze_bn: int = 0,
) -> Tensors:
    """x, BatchNormFold's four results from the sums of x and x², and the new mean and variance.

    These keep `momentum` of the old ones, and take the rest from the batch, its variance unbiased.
    """
    data = _Channels(x)
    total, squares, mean, variance = data.vectors(
        x_sum=x_sum, x_square_sum=x_square_sum, mean=mean, variance=variance
    )
    batch_mean = total / data.count
    biased = squares / data.count - core.square(batch_mean)
    biased = core.where(biased < 0, 0, biased)  # by rounding
    unbiased = biased * data.count / dims.maximum(data.count - 1, 1)
    share = 1 - momentum if is_training else 0
    return data.narrowed(
        x,
        batch_mean,
        core.sqrt(biased + epsilon),
        mean,
        core.sqrt(variance + epsilon),
        mean + share * (batch_mean - mean),
        variance + share * (unbiased - variance),
    )


def _in_use(live: Tensor, batch: list[Tensor], running: list[Tensor]) -> list[Tensor]:
    return [core.where(live, a, b) for a, b in zip(batch, running, strict=True)]


@operator("BatchNormFold2D", freeze_bn=non_negative)
def batch_norm_fold2_d(
    x: Tensor,
    beta: Tensor,
    gamma: Tensor,
    batch_std: Tensor,
    batch_mean: Tensor,
    running_std: Tensor,
    *,
    freeze_bn: int = 0,
) -> Tensor:
    """(x * running_std - gamma * batch_mean) / batch_std + beta."""
    data = _Channels(x)
    beta, gamma, std, mean, running_std = data.vectors(
        beta=beta, gamma=gamma, batch_std=batch_std, batch_mean=batch_mean, running_std=running_std
    )
    y = data.x * data.spread(running_std / std) + data.spread(beta - gamma * mean / std)
    return core.cast(y, data.dtype)


@operator("BatchNormFold2", freeze_bn=non_negative)
def batch_norm_fold2(
    x: Tensor,
    beta: Tensor,
    gamma: Tensor,
    batch_std: Tensor,
    batch_mean: Tensor,
    running_std: Tensor,
    running_mean: Tensor,
    global_step: Tensor,
    *,
    freeze_bn: int = 0,
) -> Tensor:
    """BatchNormFold2D, with the running statistics in place of the batch's once frozen."""
    data = _Channels(x)
    running_std = core.widen(running_std)  # the gradients of its two uses cancel
    batch = data.vectors(batch_std=batch_std, batch_mean=batch_mean)
    running = data.vectors(running_std=running_std, running_mean=running_mean)
    std, mean = _in_use(_is_live(global_step, freeze_bn), batch, running)
    return batch_norm_fold2_d(x, beta, gamma, std, mean, running_std)


@operator("BatchNormFold2GradReduce", freeze_bn=int)
def batch_norm_fold2_grad_reduce(dout: Tensor, x: Tensor, *, freeze_bn: int = 0) -> Tensors:
    """The sums of dout and of dout * x for each channel."""
    data = _Channels(shaped(dout, core.shape(x), "dout"))
    return data.narrowed(data.total(data.x), data.total(data.x * x))


@operator("BatchNormFold2GradD", freeze_bn=int)
def batch_norm_fold2_grad_d(
    dout: Tensor,
    dout_sum: Tensor,
    dout_x_sum: Tensor,
    gamma: Tensor,
    batch_std: Tensor,
    batch_mean: Tensor,
    running_std: Tensor,
    *,
    freeze_bn: int = 0,
) -> Tensors:
    """The gradients of BatchNormFold2D for batch_std, batch_mean, gamma and x."""
    data = _Channels(dout)
    total, moment, gamma = data.vectors(dout_sum=dout_sum, dout_x_sum=dout_x_sum, gamma=gamma)
    std, mean, running_std = data.vectors(
        batch_std=batch_std, batch_mean=batch_mean, running_std=running_std
    )
    d_std = (total * gamma * mean - moment * running_std) / std / std
    dx = data.x * data.spread(running_std / std)
    return data.narrowed(d_std, -total * gamma / std, -total * mean / std, dx)


@operator("BatchNormFold2Grad", freeze_bn=non_negative)
def batch_norm_fold2_grad(
    dout: Tensor,
    x: Tensor,
    gamma: Tensor,
    batch_std: Tensor,
    batch_mean: Tensor,
    running_std: Tensor,
    running_mean: Tensor,
    global_step: Tensor,
    *,
    freeze_bn: int = 0,
) -> Tensors:
    """The gradients of BatchNormFold2 for batch_std, batch_mean, beta, gamma and x."""
    data, live = _Channels(dout), _is_live(global_step, freeze_bn)
    batch = data.vectors(batch_std=batch_std, batch_mean=batch_mean)
    running = data.vectors(running_std=running_std, running_mean=running_mean)
    sums = batch_norm_fold2_grad_reduce(data.x, x)
    d_std, d_mean, d_gamma, dx = batch_norm_fold2_grad_d(
        data.x, *sums, gamma, *_in_use(live, batch, running), running_std
    )
    return data.narrowed(
        core.where(live, d_std, 0), core.where(live, d_mean, 0), sums[0], d_gamma, dx
    )


@operator("CorrectionMul")
def correction_mul(
    x: Tensor, batch_std: Tensor, running_std: Tensor, *, channel_axis: int = 0
) -> Tensor:
    """x * batch_std / running_std for each channel."""
    data = _Channels(x, channel_axis)
    batch_std, running_std = data.vectors(batch_std=batch_std, running_std=running_std)
    return core.cast(data.x * data.spread(batch_std / running_std), data.dtype)


@operator("CorrectionMulGrad")
def correction_mul_grad(
    dout: Tensor, x: Tensor, batch_std: Tensor, running_std: Tensor, *, channel_axis: int = 0
) -> Tensors:
    """The gradients of CorrectionMul for x and batch_std."""
    data = _Channels(shaped(dout, core.shape(x), "dout"), channel_axis)
    dx = correction_mul(dout, batch_std, running_std, channel_axis=channel_axis)
    return data.narrowed(dx, data.total(data.x * x) / running_std)


@operator("CorrectionMulGradReduce")
def correction_mul_grad_reduce(products: Tensor, *, channel_axis: int = 0) -> Tensor:
    """The sum for each channel. A vector is taken to be summed already."""
    data = _Channels(products, channel_axis if core.rank(products) > 1 else 0)
    return core.cast(data.total(data.x), data.dtype)
