"""Classification losses."""

from irc import core, dims
from irc.core import Array, fused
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
    labels = core.reshape(core.as_indices(labels), core.replace_at(scores.shape, 1))
    counted = core.ones(labels.shape, "bool") if ignore_index is None else labels != ignore_index
    # A negative label would count from the end; send it out of range instead.
    classes = core.where(counted, core.where(labels < 0, scores.shape[1], labels), 0)
    picked = core.squeeze(core.take_along(scores, core.expand_dims(classes, 1), 1), 1)
    losses = core.where(counted, -core.widen(picked), 0)
    shares = core.cast(counted, losses.dtype)
    if weights is not None:
        shares = shares * core.take(weights, classes)
        losses = losses * shares
    if reduction != "none":
        losses = losses.sum() / shares.sum() if reduction == "mean" else losses.sum()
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
    usable = scores
    if ignore_index is not None:  # an ignored row may be all -inf, and must not give NaN
        usable = core.where(core.expand_dims(labels == ignore_index, 1), 0, scores)
    loss = negative_log_likelihood(
        fused.log_softmax(usable, 1),
        labels,
        weights,
        ignore_index=ignore_index,
        reduction=reduction,
    )
    return (loss, fused.log_softmax(scores, 1)) if output_count > 1 else (loss,)
