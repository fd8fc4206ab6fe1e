"""Classification losses. The mean of no rows is NaN, and its gradient is zero."""

from irc import core
from irc.core import Tensor
from irc.core.primitives import fused
from irc.nn import losses as nn
from irc.onnx.importer.registry import check_choice, onnx_op
from irc.ops.losses.operators import nll_loss


@onnx_op("NegativeLogLikelihoodLoss")
def negative_log_likelihood(
    scores: Tensor,
    labels: Tensor,
    weights: Tensor | None = None,
    *,
    ignore_index: int | None = None,
    reduction: str = "mean",
) -> Tensor:
    check_choice(reduction, "reduction", "none", "sum", "mean")
    if scores.ndim != 2:
        loss, _ = nn.negative_log_likelihood(
            scores, labels, weights, ignored=ignore_index, reduction=reduction
        )
    elif reduction == "mean":  # NLLLoss's own mean of no rows is 0
        wide = core.widen(scores)
        sums = nll_loss(wide, labels, weights, ignore_index=ignore_index, reduction="sum")
        loss = nn.weighted_mean(*sums, empty_is_zero=False)
    else:
        loss, _ = nll_loss(scores, labels, weights, ignore_index=ignore_index, reduction=reduction)
    return core.cast(loss, scores.dtype)


@onnx_op("SoftmaxCrossEntropyLoss")
def softmax_cross_entropy(
    scores: Tensor,
    labels: Tensor,
    weights: Tensor | None = None,
    *,
    ignore_index: int | None = None,
    reduction: str = "mean",
    output_count: int = 1,
) -> tuple[Tensor, ...]:
    logs = fused.log_softmax(scores, 1)  # its rule keeps an ignored row of -inf harmless
    loss = negative_log_likelihood(
        logs, labels, weights, ignore_index=ignore_index, reduction=reduction
    )
    return (loss, logs)[:output_count]
