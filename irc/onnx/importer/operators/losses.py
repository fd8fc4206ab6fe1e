"""Classification losses."""

from typing import Any

from irc import core, dims
from irc.core import Array
from irc.core.primitives import fused
from irc.errors import ArgumentError
from irc.onnx.importer.registry import check_choice, onnx_op


@onnx_op("NegativeLogLikelihoodLoss")
def negative_log_likelihood(
    scores: Array,
    labels: Array,
    weights: Array = None,
    *,
    ignore_index: int | None = None,
    reduction: str = "mean",
) -> Array:
    check_choice(reduction, "reduction", "none", "sum", "mean")
    if dims.shapes_differ(labels.shape, core.replace_at(scores.shape, 1)):
        raise ArgumentError(f"labels of shape {labels.shape} do not fit scores {scores.shape}")
    shape = core.replace_at(scores.shape, 1)
    labels = core.reshape(core.as_indices(labels), core.replace_at(scores.shape, 1, 1))
    counted = core.ones(labels.shape, "bool") if ignore_index is None else labels != ignore_index
    # A negative label would count from the end; send it out of range instead.
    classes = core.where(counted, core.where(labels < 0, scores.shape[1], labels), 0)
    gains = core.where(counted, core.widen(core.take_along(scores, classes, 1)), 0)
    shares = core.cast(counted, gains.dtype)
    if weights is not None:
        shares = shares * core.take(weights, classes)
        gains = gains * shares
    if reduction == "none":
        losses = -core.reshape(gains, shape)
    else:
        losses = gains.sum() / -shares.sum() if reduction == "mean" else -gains.sum()
    return core.cast(losses, scores.dtype)


@onnx_op("SoftmaxCrossEntropyLoss")
def softmax_cross_entropy(
    scores: Array,
    labels: Array,
    weights: Array = None,
    *,
    ignore_index: int | None = None,
    reduction: str = "mean",
    output_count: int = 1,
) -> tuple[Array, ...]:
    logs = fused.log_softmax(scores, 1)  # its rule keeps an ignored row of -inf harmless
    options: dict[str, Any] = {"ignore_index": ignore_index, "reduction": reduction}
    return (negative_log_likelihood(logs, labels, weights, **options), logs)[:output_count]
