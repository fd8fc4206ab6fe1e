"""Normalization layers. Statistics are computed in float32 or wider."""

from irc import core, dims
from irc.core import Tensor
from irc.errors import ArgumentError, UnsupportedError
from irc.nn import normalization as nn
from irc.nn.checks import shaped
from irc.nn.optimizers import moving_average
from irc.onnx.importer.registry import check_choice, onnx_op
from irc.ops.normalization import operators as named


@onnx_op("BatchNormalization", since=9)
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    unbiased: int = 0,  # no attribute of ONNX's: irc's train mode sets it, to follow PyTorch
    opset: int,
    output_count: int,
) -> tuple[Tensor, ...]:
    if x.ndim < 2:
        raise UnsupportedError("an input without a channel axis is not supported")
    is_training = bool(training_mode) or (opset < 14 and output_count > 1)
    given = core.widen(mean), core.widen(variance)
    rate = 1 - momentum if unbiased else 0.0  # ONNX's own momentum may lie outside [0, 1]
    y, _, moved_variance, *batch = named.batch_norm(
        x, scale, bias, *given, is_training=is_training, epsilon=epsilon, momentum=rate
    )
    if not is_training:
        return (y,)
    # Unlike BatchNorm's, ONNX's running variance follows the biased one.
    running = [
        core.cast(moving_average(old, new, momentum), old.dtype)
        for old, new in zip((mean, variance), batch, strict=True)
    ]
    if unbiased:
        running[1] = core.cast(moved_variance, variance.dtype)
    saved = batch[0], core.rsqrt(batch[1] + epsilon)
    return y, *running, *(core.cast(statistic, x.dtype) for statistic in saved)


@onnx_op("InstanceNormalization", since=6)
def instance_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    if x.ndim < 3:
        return nn.group_norm(x, x.shape[1], scale, bias, epsilon).y
    return named.instance_norm(x, scale, bias, None, None, epsilon=epsilon)[0]


@onnx_op("GroupNormalization")
def group_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    epsilon: float = 1e-5,
    num_groups: int,
    stash_type: int = 1,
    opset: int,
) -> Tensor:
    if opset < 21:  # one scale and bias for each group
        group_of = core.arange(x.shape[1]) // (x.shape[1] // num_groups)
        scale, bias = (
            core.take(shaped(v, [num_groups], "each vector"), group_of) for v in (scale, bias)
        )
    return nn.group_norm(x, num_groups, scale, bias, epsilon).y


@onnx_op("LayerNormalization")
def layer_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    output_count: int = 1,
) -> tuple[Tensor, ...]:
    inner = x.shape[core.normalize_axis(axis, x.ndim) :]
    shift = core.zeros(inner, scale.dtype) if bias is None else bias
    if output_count == 1 and all(dims.same_shape(p.shape, inner) for p in (scale, shift)):
        return named.layer_norm(
            x, scale, shift, begin_norm_axis=axis, begin_params_axis=axis, epsilon=epsilon
        )[:1]
    y, mean, inverse_std = nn.layer_norm(x, scale, bias, axis, epsilon)
    return y, core.cast(mean, "float32"), core.cast(inverse_std, "float32")


@onnx_op("RMSNormalization")
def rms_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    return nn.rms_norm(x, scale, axis, epsilon)


@onnx_op("LpNormalization")
def lp_normalization(x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    check_choice(p, "p", 1, 2)
    if p == 2:
        return named.l2_normalize(x, axis=axis, epsilon=0.0)
    return core.cast(nn.to_unit_norm(core.widen(x), p, axis), x.dtype)


@onnx_op("LRN")
def local_response_normalization(
    x: Tensor, *, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0, size: int
) -> Tensor:
    if size < 1:
        raise ArgumentError(f"size must be positive, got {size}")
    before, after = (size - 1) // 2, size // 2
    if before == after:
        return named.lrn(x, depth_radius=before, bias=bias, alpha=alpha / size, beta=beta)
    y = nn.local_response_norm(core.widen(x), before, after, bias, alpha / size, beta)
    return core.cast(y, x.dtype)
