"""BiasAdd and the normalization layers.

MindSpore's gradient operators take the statistics that the forward pass saved. They use those
values, but their own derivatives treat them as the functions of x that they are.
"""

import math
from typing import Any

from irc import core
from irc.core import Tensor
from irc.core.primitives.shapes import Axes
from irc.nn import normalization as nn
from irc.nn.axes import other_axes, per_channel
from irc.nn.checks import as_float, checked, shaped
from irc.nn.optimizers import moving_average
from irc.nn.precision import narrowed, on_floats
from irc.ops.attributes import ints, non_negative, one_of, within
from irc.ops.base import operator, pullback
from irc.ops.layout import channel_axis, gradient_of

Triple = tuple[Tensor, Tensor, Tensor]
_FORMAT, _BIAS_FORMAT = one_of("NCHW", "NHWC"), one_of("NCHW", "NHWC", "NCDHW")
_EPSILON, _FRACTION = within(0), within(0, 1)


@operator("BiasAdd", data_format=_BIAS_FORMAT)
def bias_add(x: Tensor, bias: Tensor, *, data_format: str = "NCHW") -> Tensor:
    """Add one value to each channel."""
    axis = channel_axis(x, data_format)
    return x + per_channel(bias, x, axis, "the bias")


def _format_by_channel_axis(op: Any, *inputs: Tensor) -> dict[str, Any]:
    """MindSpore's rules take any format but NCHW to have its channels last."""
    return {"data_format": "NHWC" if op.data_format == "NHWC" else "NCHW"}


@operator("BiasAddGrad", derived=_format_by_channel_axis, data_format=_BIAS_FORMAT)
def bias_add_grad(dy: Tensor, *, data_format: str = "NCHW") -> Tensor:
    """The sum over each channel."""
    axis = channel_axis(dy, data_format)
    return core.reduce_sum(dy, other_axes(dy, axis))


def _tied(x: Tensor, axes: Axes, mean: Tensor, variance: Tensor) -> list[Tensor]:
    """The values of saved statistics, with the derivatives of x's own."""
    return [
        core.stop_gradient(core.widen(saved)) + (own - core.stop_gradient(own))
        for saved, own in zip((mean, variance), nn.moments(core.widen(x), axes), strict=True)
    ]


def _fitted(found: Triple, x: Tensor, scale: Tensor) -> Triple:
    """dx, dscale and dbias in the types of their inputs."""
    dx, dscale, dbias = found
    totals = core.reshape(dscale, scale.shape), core.reshape(dbias, scale.shape)
    return core.cast(dx, x.dtype), *narrowed(totals, scale.dtype)


def _batch_norm_gradients(
    dy: Tensor,
    x: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    is_training: bool,
    epsilon: float,
    data_format: str,
) -> Triple:
    axis, wide = channel_axis(x, data_format), core.widen(as_float(x))
    axes, dy = other_axes(x, axis), core.widen(shaped(dy, x.shape, "dy"))
    named = {"the scale": scale, "the mean": mean, "the variance": variance}
    gain, mean, variance = [core.widen(per_channel(v, x, axis, name)) for name, v in named.items()]
    if is_training:
        mean, variance = _tied(wide, axes, mean, variance)
    inverse_std = core.rsqrt(variance + epsilon)
    if is_training:
        return _fitted(nn.channel_gradients(dy, wide - mean, inverse_std, gain, axes), x, scale)
    dbias = core.reduce_sum(dy, axes, keepdims=True)
    dscale = (core.reduce_sum(dy * wide, axes, keepdims=True) - mean * dbias) * inverse_std
    return _fitted((dy * (gain * inverse_std), dscale, dbias), x, scale)


@operator("BatchNorm", epsilon=_EPSILON, momentum=_FRACTION, data_format=_FORMAT)
def batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    is_training: bool = False,
    epsilon: float = 1e-5,
    momentum: float = 0.1,
    data_format: str = "NCHW",
) -> tuple[Tensor, ...]:
    """Standardize each channel, in training by the batch's statistics, then scale and shift it.

    Gives y, the new moving mean and variance, and the mean and variance that were used. Training
    moves the statistics by `momentum` towards the batch's (its unbiased variance).
    """
    x = as_float(x)
    axis = channel_axis(x, data_format)
    named = {"the scale": scale, "the bias": bias, "the mean": mean, "the variance": variance}
    gain, shift, *given = [core.widen(per_channel(v, x, axis, name)) for name, v in named.items()]
    if not is_training:
        y = nn.by_given_statistics(x, gain, shift, given[0], given[1], epsilon)
        return y, *narrowed((mean, variance, mean, variance), mean.dtype)
    y, *used = nn.by_own_statistics(x, gain, shift, other_axes(x, axis), epsilon)
    own_mean, own_variance = [core.reshape(statistic, mean.shape) for statistic in used]
    count = core.cast(math.prod(core.replace_at(x.shape, axis)), own_mean.dtype)
    unbiased = own_variance * (count / core.maximum(count - 1, 1))
    new_mean = moving_average(core.widen(mean), own_mean, 1 - momentum)
    new_variance = moving_average(core.widen(variance), unbiased, 1 - momentum)
    return y, *narrowed((new_mean, new_variance, own_mean, own_variance), mean.dtype)


@operator("BatchNormGrad", epsilon=_EPSILON, data_format=_FORMAT)
def batch_norm_grad(
    dy: Tensor,
    x: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    reserve: Tensor,
    *,
    is_training: bool = False,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
) -> Triple:
    """dx, dscale and dbias, from the mean and variance that BatchNorm used."""
    return _batch_norm_gradients(dy, x, scale, mean, variance, is_training, epsilon, data_format)


@operator("BatchNormGradGrad", epsilon=_EPSILON, data_format=_FORMAT)
def batch_norm_grad_grad(
    x: Tensor,
    dy: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    g_dx: Tensor,
    g_dscale: Tensor,
    g_dbias: Tensor,
    *,
    is_training: bool = False,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
) -> tuple[Tensor, ...]:
    """The gradients of BatchNormGrad's x, dy and scale."""
    settings = is_training, epsilon, data_format
    return pullback(
        lambda x, dy, scale: _batch_norm_gradients(dy, x, scale, mean, variance, *settings),
        [x, dy, scale],
        (g_dx, g_dscale, g_dbias),
    )


@operator("StandardizeGrad", axes=ints())
def standardize_grad(
    dy: Tensor, centered: Tensor, inverse_std: Tensor, scale: Tensor, *, axes: Axes
) -> Triple:
    """dx, dscale and dbias of standardizing over the axes, which the last two keep with size 1.

    The inverse std and the scale broadcast to x - mean, and are constant over the axes.
    """
    centered = as_float(centered, "the centered input")
    dy = core.widen(shaped(dy, centered.shape, "dy"))
    found = nn.channel_gradients(dy, core.widen(centered), core.widen(inverse_std), scale, axes)
    return narrowed(found, centered.dtype)


@operator("BNTrainingReduce", data_format=_FORMAT)
def bn_training_reduce(x: Tensor, *, data_format: str = "NCHW") -> tuple[Tensor, Tensor]:
    """Each channel's sum and sum of squares, in float32 or wider."""
    axis, x = channel_axis(x, data_format), core.widen(as_float(x))
    return core.reduce_sum(x, other_axes(x, axis)), core.reduce_sum(x * x, other_axes(x, axis))


@operator("BNTrainingUpdateGrad", epsilon=_EPSILON, data_format=_FORMAT)
def bn_training_update_grad(
    dy: Tensor,
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-4,
    data_format: str = "NCHW",
) -> tuple[Tensor, Tensor]:
    """The first half of a split BatchNormGrad: dscale and dbias, from the batch's statistics."""
    settings = {"epsilon": epsilon, "data_format": data_format}
    return batch_norm_grad(dy, x, core.ones_like(mean), mean, variance, None, **settings)[1:]


@operator("BNTrainingReduceGrad", epsilon=_EPSILON, data_format=_FORMAT)
@on_floats
def bn_training_reduce_grad(
    dy: Tensor,
    x: Tensor,
    dscale: Tensor,
    dbias: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-4,
    data_format: str = "NCHW",
) -> Tensor:
    """The second half of a split BatchNormGrad: dx."""
    axis = channel_axis(x, data_format)
    dscale, dbias, scale, mean, variance = (
        per_channel(v, x, axis, "each vector") for v in (dscale, dbias, scale, mean, variance)
    )
    inverse_std, count = core.rsqrt(variance + epsilon), math.prod(core.replace_at(x.shape, axis))
    taken = (dbias + (x - mean) * inverse_std * dscale) / count
    return (shaped(dy, x.shape, "dy") - taken) * (scale * inverse_std)


def _axes_from(x: Tensor, axis: int) -> range:
    return range(core.normalize_axis(axis, x.ndim), x.ndim)


@operator("LayerNorm", epsilon=_EPSILON)
def layer_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-7,
) -> tuple[Tensor, ...]:
    """Standardize over the axes from `begin_norm_axis` on. Gives y, the mean and the variance."""
    x = as_float(x)
    shape = x.shape[core.normalize_axis(begin_params_axis, x.ndim) :]
    gamma, beta = shaped(gamma, shape, "gamma"), shaped(beta, shape, "beta")
    y = nn.layer_norm(x, gamma, beta, begin_norm_axis, epsilon).y
    return y, *narrowed(nn.moments(core.widen(x), _axes_from(x, begin_norm_axis)), x.dtype)


def _layer_norm_gradients(
    x: Tensor,
    dy: Tensor,
    variance: Tensor,
    mean: Tensor,
    gamma: Tensor,
    begin_norm_axis: int,
    begin_params_axis: int,
    epsilon: float,
) -> Triple:
    x = as_float(x)
    axes, dy = _axes_from(x, begin_norm_axis), core.widen(shaped(dy, x.shape, "dy"))
    gamma = shaped(gamma, x.shape[core.normalize_axis(begin_params_axis, x.ndim) :], "gamma")
    kept = x.shape[: x.ndim - len(axes)] + (1,) * len(axes)
    mean, variance = shaped(mean, kept, "the mean"), shaped(variance, kept, "the variance")
    mean, variance = _tied(x, axes, mean, variance)
    inverse_std = core.rsqrt(variance + epsilon)
    unit = (core.widen(x) - mean) * inverse_std
    dx = nn.row_gradient(dy * gamma, unit, inverse_std, axes)
    return _fitted(
        (dx, core.sum_to(dy * unit, gamma.shape), core.sum_to(dy, gamma.shape)), x, gamma
    )


@operator("LayerNormGrad", epsilon=_EPSILON)
def layer_norm_grad(
    x: Tensor,
    dy: Tensor,
    variance: Tensor,
    mean: Tensor,
    gamma: Tensor,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-12,
) -> Triple:
    """dx, dgamma and dbeta. Pass LayerNorm's `epsilon`: the default is MindSpore's fixed one."""
    settings = begin_norm_axis, begin_params_axis, epsilon
    return _layer_norm_gradients(x, dy, variance, mean, gamma, *settings)


@operator("LayerNormGradGrad", epsilon=_EPSILON)
def layer_norm_grad_grad(
    x: Tensor,
    dy: Tensor,
    variance: Tensor,
    mean: Tensor,
    gamma: Tensor,
    g_dx: Tensor,
    g_dgamma: Tensor,
    g_dbeta: Tensor,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-12,
) -> tuple[Tensor, ...]:
    """The gradients of LayerNormGrad's x, dy and gamma."""
    settings = begin_norm_axis, begin_params_axis, epsilon
    return pullback(
        lambda x, dy, gamma: _layer_norm_gradients(x, dy, variance, mean, gamma, *settings),
        [x, dy, gamma],
        (g_dx, g_dgamma, g_dbeta),
    )


@operator("InstanceNorm", epsilon=_EPSILON, momentum=_FRACTION)
def instance_norm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.1,
) -> tuple[Tensor, ...]:
    """Standardize each channel of each sample; the moving `mean` and `variance` are not read.

    Gives y, and the means and 1 / sqrt(variance + epsilon) as vectors of N C values.
    """
    x = checked(x, "x", min_rank=3, kinds="f")
    y, *saved = nn.group_norm(x, x.shape[1], gamma, beta, epsilon)
    return y, *narrowed(tuple(core.reshape(s, x.shape[0] * x.shape[1]) for s in saved), gamma.dtype)


def _instance_norm_gradients(
    dy: Tensor, x: Tensor, gamma: Tensor, mean: Tensor, inverse_std: Tensor
) -> Triple:
    x = checked(x, "x", min_rank=3, kinds="f")
    axes, dy = range(2, x.ndim), core.widen(shaped(dy, x.shape, "dy"))
    gain, kept = core.widen(per_channel(gamma, x, 1, "gamma")), x.shape[:2] + (1,) * len(axes)
    spread = 1 / core.square(core.widen(core.reshape(inverse_std, kept)))
    mean, spread = _tied(x, axes, core.reshape(mean, kept), spread)
    centered = core.widen(x) - mean
    dx, dgamma, dbeta = nn.channel_gradients(dy, centered, core.rsqrt(spread), gain, axes)
    return _fitted((dx, core.reduce_sum(dgamma, 0), core.reduce_sum(dbeta, 0)), x, gamma)


@operator("InstanceNormGrad", epsilon=_EPSILON, momentum=_FRACTION)
def instance_norm_grad(
    dy: Tensor,
    x: Tensor,
    gamma: Tensor,
    saved_mean: Tensor,
    saved_inverse_std: Tensor,
    *,
    epsilon: float = 0.0,
    momentum: float = 0.1,
) -> Triple:
    """dx, dgamma and dbeta, from InstanceNorm's other two results, which include its epsilon."""
    return _instance_norm_gradients(dy, x, gamma, saved_mean, saved_inverse_std)


@operator("InstanceNormGradGrad")
def instance_norm_grad_grad(
    dy: Tensor,
    x: Tensor,
    gamma: Tensor,
    saved_mean: Tensor,
    saved_inverse_std: Tensor,
    g_dx: Tensor,
    g_dgamma: Tensor,
    g_dbeta: Tensor,
) -> tuple[Tensor, ...]:
    """The gradients of InstanceNormGrad's dy, x and gamma."""
    return pullback(
        lambda dy, x, gamma: _instance_norm_gradients(dy, x, gamma, saved_mean, saved_inverse_std),
        [dy, x, gamma],
        (g_dx, g_dgamma, g_dbeta),
    )


def _per_instance(vector: Tensor, x: Tensor, name: str) -> Tensor:
    return shaped(
        vector, (*checked(x, "x", min_rank=4, max_rank=5).shape[:2], 1, 1, *x.shape[4:]), name
    )


def _by_given_statistics(
    mean: Tensor, variance: Tensor, epsilon: float, x: Tensor, gamma: Tensor, beta: Tensor
) -> Tensor:
    mean, variance = _per_instance(mean, x, "the mean"), _per_instance(variance, x, "the variance")
    return nn.by_given_statistics(as_float(x), core.widen(gamma), beta, mean, variance, epsilon)


@operator("InstanceNormV2", epsilon=_EPSILON, momentum=_FRACTION)
def instance_norm_v2(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    is_training: bool = True,
    momentum: float = 0.1,
    epsilon: float = 1e-5,
) -> tuple[Tensor, ...]:
    """Standardize (N, C, H, W) or (N, C1, H, W, C0) over H and W.

    Training uses x's own statistics, and gives y, the mean and 1 / sqrt(variance + epsilon).
    Inference uses `mean` and `variance`, and gives y and two zeros.
    """
    gamma, beta = _per_instance(gamma, x, "gamma"), _per_instance(beta, x, "beta")
    if not is_training:
        zeros = core.zeros_like(gamma)
        return _by_given_statistics(mean, variance, epsilon, x, gamma, beta), zeros, zeros
    y, mean, variance = nn.by_own_statistics(as_float(x), gamma, beta, (2, 3), epsilon)
    return y, *narrowed((mean, core.rsqrt(variance + epsilon)), gamma.dtype)


@operator("InstanceNormV2Grad", epsilon=_EPSILON)
def instance_norm_v2_grad(
    dy: Tensor,
    x: Tensor,
    gamma: Tensor,
    mean: Tensor,
    variance: Tensor,
    saved_mean: Tensor,
    saved_inverse_std: Tensor,
    *,
    is_training: bool = True,
    epsilon: float = 1e-5,
) -> tuple[Tensor, ...]:
    """dx, dgamma and dbeta. In training, the statistics are computed again from x."""
    gamma = _per_instance(gamma, x, "gamma")
    primals = [x, gamma, core.zeros_like(gamma)]
    if not is_training:
        return pullback(
            lambda *args: _by_given_statistics(mean, variance, epsilon, *args), primals, dy
        )
    return pullback(lambda x, g, b: nn.by_own_statistics(x, g, b, (2, 3), epsilon)[0], primals, dy)


@operator("L2Normalize", axis=ints(), epsilon=_EPSILON)
@on_floats
def l2_normalize(x: Tensor, *, axis: Axes = 0, epsilon: float = 1e-4) -> Tensor:
    """x / sqrt(max(sum(x²), epsilon))."""
    return nn.to_unit_norm(x, 2, axis, math.sqrt(epsilon))


@operator("L2NormalizeGrad", axis=ints(), epsilon=_EPSILON)
def l2_normalize_grad(
    x: Tensor, y: Tensor, dy: Tensor, *, axis: Axes = 0, epsilon: float = 1e-4
) -> Tensor:
    """The gradient of L2Normalize's input; y is not read."""
    return gradient_of(lambda x: nn.to_unit_norm(x, 2, axis, math.sqrt(epsilon)), as_float(x), dy)


@operator("LRN", depth_radius=non_negative, norm_region=one_of("ACROSS_CHANNELS"))
@on_floats
def lrn(
    x: Tensor,
    *,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    norm_region: str = "ACROSS_CHANNELS",
) -> Tensor:
    """x / (bias + alpha s)^beta, where s sums x² over the channels within `depth_radius`."""
    x = checked(x, "x", min_rank=2)
    return nn.local_response_norm(x, depth_radius, depth_radius, bias, alpha, beta)


@operator("LRNGrad", depth_radius=non_negative)
def lrn_grad(
    dy: Tensor,
    x: Tensor,
    y: Tensor,
    *,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
) -> Tensor:
    """The gradient of LRN's input; y is not read."""
    x = checked(x, "x", min_rank=2, kinds="f")
    wide, dy = core.widen(x), core.widen(shaped(dy, x.shape, "dy"))
    base = bias + alpha * nn.neighbour_sums(wide * wide, depth_radius, depth_radius)
    direct = dy * core.power(base, -beta)
    shared = nn.neighbour_sums(direct * wide / base, depth_radius, depth_radius)
    return core.cast(direct - (2 * alpha * beta) * wide * shared, x.dtype)
