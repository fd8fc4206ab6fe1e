"""The products, activations and normalizations that onnxruntime's optimizers fuse."""

from collections.abc import Sequence
from typing import Any

from irc import core
from irc.core import Tensor
from irc.errors import ArgumentError, UnsupportedError
from irc.nn import normalization as nn
from irc.onnx.importer.operators.activations import gelu, swish
from irc.onnx.importer.operators.linear import gemm
from irc.onnx.importer.operators.normalization import layer_normalization
from irc.onnx.importer.operators.windows import conv
from irc.onnx.importer.registry import MICROSOFT, OPERATORS, Unavailable, onnx_op

# The standard operators that may be fused in, with the attributes that their parameters stand for.
_ACTIVATIONS = {
    **dict.fromkeys(("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "HardSwish"), ()),
    **dict.fromkeys(("LeakyRelu", "Elu", "ThresholdedRelu"), ("alpha",)),
    "HardSigmoid": ("alpha", "beta"),
    "Selu": ("alpha", "gamma"),
}


def _activated(x: Tensor, name: str, **parameters: float | None) -> Tensor:
    if not name:
        return x
    if name not in _ACTIVATIONS:
        raise UnsupportedError(f"the activation {name!r} is not supported")
    given = {key: parameters[key] for key in _ACTIVATIONS[name] if parameters.get(key) is not None}
    return OPERATORS["", name](x, **given)[0]


def _shifted(x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else x + bias


@onnx_op("Gelu", "BiasGelu", domain=MICROSOFT)
def bias_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return gelu(_shifted(x, bias))


@onnx_op("FastGelu", domain=MICROSOFT)
def fast_gelu(x: Tensor, bias: Tensor | None = None) -> Tensor:
    return gelu(_shifted(x, bias), approximate="tanh")


@onnx_op("GemmFastGelu", domain=MICROSOFT)
def gemm_fast_gelu(x: Tensor, w: Tensor, bias: Tensor | None = None) -> Tensor:
    return fast_gelu(x @ w, bias)


@onnx_op("QuickGelu", domain=MICROSOFT)
def quick_gelu(x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return swish(x, alpha=alpha)


@onnx_op("BiasSplitGelu", domain=MICROSOFT)
def bias_split_gelu(x: Tensor, bias: Tensor) -> Tensor:
    left, right = core.split(x + bias, (x.shape[-1] // 2,) * 2, -1)
    return left * gelu(right)


@onnx_op("BiasAdd", domain=MICROSOFT)
def bias_add(x: Tensor, bias: Tensor, skip: Tensor) -> Tensor:
    return x + bias + skip


def _oriented(x: Tensor, moves_first_axis: int, transposes: int) -> Tensor:
    x = core.moveaxis(x, 0, -2) if moves_first_axis else x
    return core.swapaxes(x, -1, -2) if transposes and x.ndim > 1 else x


@onnx_op("FusedMatMul", "TransposeMatMul", domain=MICROSOFT)
def fused_matmul(
    a: Tensor,
    b: Tensor,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Tensor:
    y = _oriented(a, transBatchA, transA) @ _oriented(b, transBatchB, transB)
    return y if alpha == 1 else y * alpha


@onnx_op("FusedGemm", domain=MICROSOFT, like=gemm)
def fused_gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
    **product: Any,
) -> Tensor:
    parameters = {"alpha": activation_alpha, "beta": activation_beta, "gamma": activation_gamma}
    return _activated(gemm(a, b, c, **product), activation, **parameters)


@onnx_op("FusedConv", domain=MICROSOFT, like=conv)
def fused_conv(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    skip: Tensor | None = None,
    *,
    activation: str = "",
    activation_params: tuple[float, ...] = (),
    **geometry: Any,
) -> Tensor:
    y = _shifted(conv(x, w, bias, **geometry), skip)
    if activation == "Clip":
        return core.clip(y, *activation_params)
    return _activated(
        y, activation, **dict(zip(("alpha", "beta"), activation_params, strict=False))
    )


@onnx_op("SimplifiedLayerNormalization")
def simplified_layer_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    """onnxruntime's name for RMSNormalization. It puts this one in the standard domain."""
    return nn.rms_norm(x, scale, axis, epsilon)


def _with_sum(y: Tensor, total: Tensor) -> tuple[Any, ...]:
    """onnxruntime declares two statistics between these, and does not compute them."""
    absent = Unavailable(UnsupportedError("a skip normalization gives no statistics"))
    return y, absent, absent, total


@onnx_op("SkipLayerNormalization", domain=MICROSOFT)
def skip_layer_normalization(
    x: Tensor,
    skip: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
) -> tuple[Any, ...]:
    total = _shifted(x, bias) + skip
    return _with_sum(layer_normalization(total, scale, shift, epsilon=epsilon)[0], total)


@onnx_op("SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def skip_simplified_layer_normalization(
    x: Tensor, skip: Tensor, scale: Tensor, bias: Tensor | None = None, *, epsilon: float = 1e-12
) -> tuple[Any, ...]:
    total = _shifted(x, bias) + skip
    return _with_sum(nn.rms_norm(total, scale, -1, epsilon), total)


@onnx_op("EmbedLayerNormalization", domain=MICROSOFT)
def embed_layer_normalization(
    tokens: Tensor,
    segments: Tensor | None = None,
    words: Tensor | None = None,
    places: Tensor | None = None,
    segment_table: Tensor | None = None,
    scale: Tensor | None = None,
    shift: Tensor | None = None,
    mask: Tensor | None = None,
    positions: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 0,
) -> Sequence[Tensor]:
    """The normalized sum of the embeddings, each sequence's length, and the sum itself."""
    if words is None or places is None or scale is None:
        raise ArgumentError("it needs the embeddings of words and positions, and a scale")
    at = core.arange(tokens.shape[1]) if positions is None else positions
    total = core.take(words, tokens) + core.take(places, at)
    if segments is not None:
        total = total + core.take(segment_table, segments)
    lengths = core.zeros(tokens.shape[0]) if mask is None else core.reduce_sum(mask == 1, 1)
    y = layer_normalization(total, scale, shift, epsilon=epsilon)[0]
    return y, core.cast(lengths, "int32"), total


@onnx_op("GroupNorm", domain=MICROSOFT)
def group_norm(
    x: Tensor,
    scale: Tensor,
    shift: Tensor,
    *,
    activation: int,
    channels_last: int = 1,
    epsilon: float = 1e-5,
    groups: int,
) -> Tensor:
    axis = -1 if channels_last else 1
    y = nn.group_norm(core.moveaxis(x, axis, 1), groups, scale, shift, epsilon).y
    return core.moveaxis(swish(y) if activation else y, 1, axis)
