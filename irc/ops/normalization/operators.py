"""BiasAdd and the normalization layers.

The gradient operators take the statistics that the forward pass saved. They use those values, but
their own derivatives treat them as the functions of x that they are.
"""

import math
from functools import partial
from typing import Any

from irc import core, dims
from irc.core import Array
from irc.core.primitives import fused
from irc.core.primitives.shapes import Axes
from irc.nn.checks import as_float, ranked, shaped
from irc.nn.precision import narrowed, on_floats
from irc.ops.attributes import ints, non_negative, one_of, within
from irc.ops.base import operator, pullback
from irc.ops.layout import channel_axis, other_axes, per_channel

Triple = tuple[Array, Array, Array]
_FORMAT, _BIAS_FORMAT = one_of("NCHW", "NHWC"), one_of("NCHW", "NHWC", "NCDHW")
_EPSILON, _FRACTION = within(0), within(0, 1)


@operator("BiasAdd", data_format=_BIAS_FORMAT)
def bias_add(x: Array, bias: Array, *, data_format: str = "NCHW") -> Array:
    """Add one value to each channel."""
    axis = channel_axis(x, data_format)
    return x + per_channel(bias, x, axis, "the bias")


def _format_by_channel_axis(op: Any, *inputs: Array) -> dict[str, Any]:
    """MindSpore's rules take any format but NCHW to have its channels last."""
    return {"data_format": "NHWC" if op.data_format == "NHWC" else "NCHW"}


@operator("BiasAddGrad", derived=_format_by_channel_axis, data_format=_BIAS_FORMAT)
def bias_add_grad(dy: Array, *, data_format: str = "NCHW") -> Array:
    """The sum over each channel."""
    axis = channel_axis(dy, data_format)
    return core.reduce_sum(dy, other_axes(dy, axis))


def _moments(x: Array, axes: Axes) -> tuple[Array, Array]:
    mean = core.reduce_mean(x, axes, keepdims=True)
    return mean, core.reduce_mean(core.square(x - mean), axes, keepdims=True)


def _standardized(x: Array, axes: Axes, mean: Array, spread: Array) -> tuple[Array, Array]:
    """x standardized by a saved mean and variance + epsilon, and the factor that did it."""
    mean, spread = (
        core.stop_gradient(core.widen(saved)) + (own - core.stop_gradient(own))
        for saved, own in zip((mean, spread), _moments(x, axes), strict=True)
    )
    inverse_std = core.rsqrt(spread)
    return (x - mean) * inverse_std, inverse_std


def _through_statistics(d_unit: Array, unit: Array, axes: Axes) -> Array:
    """The cotangent of standardized values, less what their mean and variance take from it."""
    along = core.reduce_mean(d_unit * unit, axes, keepdims=True)
    return d_unit - core.reduce_mean(d_unit, axes, keepdims=True) - unit * along


def _gradients(dx: Array, dy: Array, unit: Array, x: Array, scale: Array, shape: Any) -> Triple:
    """dx, dscale and dbias in their inputs' types. The scale broadcast to x from `shape`."""
    totals = tuple(core.reshape(core.sum_to(g, shape), scale.shape) for g in (dy * unit, dy))
    return core.cast(dx, x.dtype), *narrowed(totals, scale.dtype)


@operator("BatchNorm", epsilon=_EPSILON, momentum=_FRACTION, data_format=_FORMAT)
def batch_norm(
    x: Array,
    scale: Array,
    bias: Array,
    mean: Array,
    variance: Array,
    *,
    is_training: bool = False,
    epsilon: float = 1e-5,
    momentum: float = 0.1,
    data_format: str = "NCHW",
) -> tuple[Array, ...]:
    """Standardize each channel, in training by the batch's statistics, then scale and shift it.

    Gives y, the new moving mean and variance, and the mean and variance that were used. Training
    moves the statistics by `momentum` towards the batch's (its unbiased variance).
    """
    axis, wide = channel_axis(x, data_format), core.widen(as_float(x))
    named = {"the scale": scale, "the bias": bias, "the mean": mean, "the variance": variance}
    gain, shift, *used = (core.widen(per_channel(v, x, axis, name)) for name, v in named.items())
    moving = mean, variance
    if is_training:
        used = list(_moments(wide, other_axes(x, axis)))
        count = core.cast(math.prod(core.replace_at(x.shape, axis)), wide.dtype)
        batch = used[0], used[1] * (count / core.maximum(count - 1, 1))
        moving = tuple(
            (1 - momentum) * old + momentum * core.reshape(new, old.shape)
            for old, new in zip(moving, batch, strict=True)
        )
    y = (wide - used[0]) * (gain * core.rsqrt(used[1] + epsilon)) + shift
    statistics = (*moving, *(core.reshape(s, mean.shape) for s in used))
    return core.cast(y, x.dtype), *narrowed(statistics, mean.dtype)


@operator("BatchNormGrad", epsilon=_EPSILON, data_format=_FORMAT)
def batch_norm_grad(
    dy: Array,
    x: Array,
    scale: Array,
    mean: Array,
    variance: Array,
    reserve: Array,
    *,
    is_training: bool = False,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
) -> Triple:
    """dx, dscale and dbias, from the mean and variance that BatchNorm used."""
    axis, wide = channel_axis(x, data_format), core.widen(as_float(x))
    axes, dy = other_axes(x, axis), core.widen(shaped(dy, x.shape, "dy"))
    named = {"the scale": scale, "the mean": mean, "the variance": variance}
    gain, mean, variance = (core.widen(per_channel(v, x, axis, name)) for name, v in named.items())
    if is_training:
        unit, inverse_std = _standardized(wide, axes, mean, variance + epsilon)
    else:
        inverse_std = core.rsqrt(variance + epsilon)
        unit = (wide - mean) * inverse_std
    dx = (_through_statistics(dy, unit, axes) if is_training else dy) * (gain * inverse_std)
    return _gradients(dx, dy, unit, x, scale, gain.shape)


@operator("BatchNormGradGrad", epsilon=_EPSILON, data_format=_FORMAT)
def batch_norm_grad_grad(
    x: Array,
    dy: Array,
    scale: Array,
    mean: Array,
    variance: Array,
    g_dx: Array,
    g_dscale: Array,
    g_dbias: Array,
    *,
    is_training: bool = False,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
) -> tuple[Array, ...]:
    """The gradients of BatchNormGrad's x, dy and scale."""
    settings = {"is_training": is_training, "epsilon": epsilon, "data_format": data_format}
    return pullback(
        lambda x, dy, scale: batch_norm_grad(dy, x, scale, mean, variance, None, **settings),
        [x, dy, scale],
        (g_dx, g_dscale, g_dbias),
    )


@operator("BNTrainingReduce", data_format=_FORMAT)
def bn_training_reduce(x: Array, *, data_format: str = "NCHW") -> tuple[Array, Array]:
    """Each channel's sum and sum of squares, in float32 or wider."""
    axis, x = channel_axis(x, data_format), core.widen(as_float(x))
    return core.reduce_sum(x, other_axes(x, axis)), core.reduce_sum(x * x, other_axes(x, axis))


@operator("BNTrainingUpdateGrad", epsilon=_EPSILON, data_format=_FORMAT)
def bn_training_update_grad(
    dy: Array,
    x: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float = 1e-4,
    data_format: str = "NCHW",
) -> tuple[Array, Array]:
    """The first half of a split BatchNormGrad: dscale and dbias, from the batch's statistics."""
    settings = {"epsilon": epsilon, "data_format": data_format}
    return batch_norm_grad(dy, x, core.ones_like(mean), mean, variance, None, **settings)[1:]


@operator("BNTrainingReduceGrad", epsilon=_EPSILON, data_format=_FORMAT)
@on_floats
def bn_training_reduce_grad(
    dy: Array,
    x: Array,
    dscale: Array,
    dbias: Array,
    scale: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float = 1e-4,
    data_format: str = "NCHW",
) -> Array:
    """The second half of a split BatchNormGrad: dx."""
    axis = channel_axis(x, data_format)
    dscale, dbias, scale, mean, variance = (
        per_channel(v, x, axis, "each vector") for v in (dscale, dbias, scale, mean, variance)
    )
    inverse_std, count = core.rsqrt(variance + epsilon), math.prod(core.replace_at(x.shape, axis))
    taken = (dbias + (x - mean) * inverse_std * dscale) / count
    return (shaped(dy, x.shape, "dy") - taken) * (scale * inverse_std)


def _axes_from(x: Array, axis: int) -> range:
    return range(core.normalize_axis(axis, x.ndim), x.ndim)


@operator("LayerNorm", epsilon=_EPSILON)
def layer_norm(
    x: Array,
    gamma: Array,
    beta: Array,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-7,
) -> Triple:
    """Standardize over the axes from `begin_norm_axis` on. Gives y, the mean and the variance."""
    x = as_float(x)
    shape = x.shape[core.normalize_axis(begin_params_axis, x.ndim) :]
    gamma, beta = shaped(gamma, shape, "gamma"), shaped(beta, shape, "beta")
    y = fused.layer_norm(x, gamma, beta, begin_norm_axis, epsilon)[0]
    return y, *narrowed(_moments(core.widen(x), _axes_from(x, begin_norm_axis)), x.dtype)


@operator("LayerNormGrad", epsilon=_EPSILON)
def layer_norm_grad(
    x: Array,
    dy: Array,
    variance: Array,
    mean: Array,
    gamma: Array,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-12,
) -> Triple:
    """dx, dgamma and dbeta. Pass LayerNorm's `epsilon`: the default is MindSpore's fixed one."""
    x = as_float(x)
    axes, dy = _axes_from(x, begin_norm_axis), core.widen(shaped(dy, x.shape, "dy"))
    gamma = shaped(gamma, x.shape[core.normalize_axis(begin_params_axis, x.ndim) :], "gamma")
    kept = x.shape[: axes.start] + (1,) * len(axes)
    spread = core.widen(shaped(variance, kept, "the variance")) + epsilon
    unit, inverse_std = _standardized(core.widen(x), axes, shaped(mean, kept, "the mean"), spread)
    dx = _through_statistics(dy * gamma, unit, axes) * inverse_std
    return _gradients(dx, dy, unit, x, gamma, gamma.shape)


@operator("LayerNormGradGrad", epsilon=_EPSILON)
def layer_norm_grad_grad(
    x: Array,
    dy: Array,
    variance: Array,
    mean: Array,
    gamma: Array,
    g_dx: Array,
    g_dgamma: Array,
    g_dbeta: Array,
    *,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-12,
) -> tuple[Array, ...]:
    """The gradients of LayerNormGrad's x, dy and gamma."""
    axes = {"begin_norm_axis": begin_norm_axis, "begin_params_axis": begin_params_axis}
    return pullback(
        lambda x, dy, gamma: layer_norm_grad(x, dy, variance, mean, gamma, **axes, epsilon=epsilon),
        [x, dy, gamma],
        (g_dx, g_dgamma, g_dbeta),
    )


def _instance_norm(x: Array, gamma: Array, beta: Array, axes: Axes, epsilon: float) -> Triple:
    wide = core.widen(as_float(x))
    mean, variance = _moments(wide, axes)
    inverse_std = core.rsqrt(variance + epsilon)
    y = (wide - mean) * (gamma * inverse_std) + beta
    return core.cast(y, x.dtype), mean, inverse_std


@operator("InstanceNorm", epsilon=_EPSILON, momentum=_FRACTION)
def instance_norm(
    x: Array,
    gamma: Array,
    beta: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.1,
) -> Triple:
    """Standardize each channel of each sample; the moving `mean` and `variance` are not read.

    Gives y, and the means and 1 / sqrt(variance + epsilon) as vectors of N C values.
    """
    x = ranked(x, 3)
    gain, shift = per_channel(gamma, x, 1, "gamma"), per_channel(beta, x, 1, "beta")
    y, *saved = _instance_norm(x, gain, shift, range(2, x.ndim), epsilon)
    return y, *narrowed(tuple(core.reshape(s, x.shape[0] * x.shape[1]) for s in saved), gamma.dtype)


@operator("InstanceNormGrad", epsilon=_EPSILON, momentum=_FRACTION)
def instance_norm_grad(
    dy: Array,
    x: Array,
    gamma: Array,
    saved_mean: Array,
    saved_inverse_std: Array,
    *,
    epsilon: float = 0.0,
    momentum: float = 0.1,
) -> Triple:
    """dx, dgamma and dbeta, from InstanceNorm's other two results, which include its epsilon."""
    x = as_float(ranked(x, 3))
    axes, dy = range(2, x.ndim), core.widen(shaped(dy, x.shape, "dy"))
    gain, kept = per_channel(gamma, x, 1, "gamma"), x.shape[:2] + (1,) * len(axes)
    spread = 1 / core.square(core.widen(core.reshape(saved_inverse_std, kept)))
    unit, inverse_std = _standardized(core.widen(x), axes, core.reshape(saved_mean, kept), spread)
    dx = _through_statistics(dy, unit, axes) * (gain * inverse_std)
    return _gradients(dx, dy, unit, x, gamma, gain.shape)


def _per_instance(vector: Array, x: Array, name: str) -> Array:
    return shaped(vector, (*ranked(x, 4, 5).shape[:2], 1, 1, *x.shape[4:]), name)


def _by_given_statistics(
    mean: Array, variance: Array, epsilon: float, x: Array, gamma: Array, beta: Array
) -> Array:
    mean, variance = _per_instance(mean, x, "the mean"), _per_instance(variance, x, "the variance")
    gain = gamma * core.rsqrt(core.widen(variance) + epsilon)
    return core.cast((core.widen(as_float(x)) - mean) * gain + beta, x.dtype)


@operator("InstanceNormV2", epsilon=_EPSILON, momentum=_FRACTION)
def instance_norm_v2(
    x: Array,
    gamma: Array,
    beta: Array,
    mean: Array,
    variance: Array,
    *,
    is_training: bool = True,
    momentum: float = 0.1,
    epsilon: float = 1e-5,
) -> Triple:
    """Standardize (N, C, H, W) or (N, C1, H, W, C0) over H and W.

    Training uses x's own statistics, and gives y, the mean and 1 / sqrt(variance + epsilon).
    Inference uses `mean` and `variance`, and gives y and two zeros.
    """
    gamma, beta = _per_instance(gamma, x, "gamma"), _per_instance(beta, x, "beta")
    if not is_training:
        zeros = core.zeros_like(gamma)
        return _by_given_statistics(mean, variance, epsilon, x, gamma, beta), zeros, zeros
    y, *saved = _instance_norm(x, gamma, beta, (2, 3), epsilon)
    return y, *narrowed(tuple(saved), gamma.dtype)


@operator("InstanceNormV2Grad", epsilon=_EPSILON)
def instance_norm_v2_grad(
    dy: Array,
    x: Array,
    gamma: Array,
    mean: Array,
    variance: Array,
    saved_mean: Array,
    saved_inverse_std: Array,
    *,
    is_training: bool = True,
    epsilon: float = 1e-5,
) -> tuple[Array, ...]:
    """dx, dgamma and dbeta. In training, the statistics are computed again from x."""
    gamma = _per_instance(gamma, x, "gamma")
    primals = [x, gamma, core.zeros_like(gamma)]
    if not is_training:
        return pullback(partial(_by_given_statistics, mean, variance, epsilon), primals, dy)
    return pullback(lambda x, g, b: _instance_norm(x, g, b, (2, 3), epsilon)[0], primals, dy)


@operator("L2Normalize", axis=ints(), epsilon=_EPSILON)
@on_floats
def l2_normalize(x: Array, *, axis: Any = 0, epsilon: float = 1e-4) -> Array:
    """x / sqrt(max(sum(x²), epsilon))."""
    floor = math.sqrt(epsilon)
    largest = core.maximum(core.reduce_max(core.absolute(x), axis, keepdims=True), floor)
    unit = core.stop_gradient(core.where(largest == 0, 1, largest))  # keeps the squares in range
    scaled, least = x / unit, core.square(floor / unit)
    total = core.reduce_sum(scaled * scaled, axis, keepdims=True)
    total = core.where(total < least, least, total)
    return scaled * core.where(total == 0, 0, core.rsqrt(core.where(total == 0, 1, total)))


@operator("L2NormalizeGrad", axis=ints(), epsilon=_EPSILON)
def l2_normalize_grad(
    x: Array, y: Array, dy: Array, *, axis: Any = 0, epsilon: float = 1e-4
) -> Array:
    """The gradient of L2Normalize's input; y is not read."""
    return pullback(lambda x: l2_normalize(x, axis=axis, epsilon=epsilon), [x], dy)[0]


@operator("LRN", depth_radius=non_negative, norm_region=one_of("ACROSS_CHANNELS"))
@on_floats
def lrn(
    x: Array,
    *,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    norm_region: str = "ACROSS_CHANNELS",
) -> Array:
    """x / (bias + alpha s)^beta, where s sums x² over the channels within `depth_radius`."""
    channels = ranked(x, 2).shape[1]
    radius = depth_radius if isinstance(channels, dims.Dim) else min(depth_radius, channels)
    squares = core.pad(x * x, core.replace_at([(0, 0)] * x.ndim, 1, (radius, radius)))
    first, *rest = (core.slice_axis(squares, 1, k, channels) for k in range(2 * radius + 1))
    return x * core.power(bias + alpha * sum(rest, first), -beta)


@operator("LRNGrad", depth_radius=non_negative)
def lrn_grad(
    dy: Array,
    x: Array,
    y: Array,
    *,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
) -> Array:
    """The gradient of LRN's input; y is not read."""
    settings = {"depth_radius": depth_radius, "bias": bias, "alpha": alpha, "beta": beta}
    return pullback(lambda x: lrn(x, **settings), [x], dy)[0]
