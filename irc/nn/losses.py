"""Losses. Scores have their classes on axis 1, and labels have the other axes of the scores.

A row whose label is the ignored one adds nothing to a loss and gets a zero gradient, whatever it
holds. Any other label out of range is an error.
"""

from typing import NamedTuple

from irc import core
from irc.core import Tensor
from irc.core.primitives import fused
from irc.nn.activations import softplus
from irc.nn.checks import positions_below, shaped

IGNORED = -100


class Targets(NamedTuple):
    """Each row's class (0 for an ignored row), whether it counts, and its weight in a mean."""

    classes: Tensor
    counts: Tensor
    weights: Tensor


def reduced(losses: Tensor, reduction: str) -> Tensor:
    """The losses as they are ("none"), or their "sum" or "mean"."""
    if reduction == "none":
        return losses
    return core.reduce_mean(losses) if reduction == "mean" else core.reduce_sum(losses)


def weighted(weight: Tensor | float, loss: Tensor) -> Tensor:
    """The product, in which a zero weight cancels an infinite loss."""
    return weight * core.where(core.equal(weight, 0) & core.isinf(loss), 0, loss)


def weighted_mean(total: Tensor, weight: Tensor, *, empty_is_zero: bool) -> Tensor:
    """total / weight. With no weight at all it is 0, as in MindSpore, or else NaN, as in ONNX."""
    return total / (core.where(weight == 0, 1, weight) if empty_is_zero else weight)


def targets_of(
    scores: Tensor, labels: Tensor, class_weights: Tensor | None, ignored: int | None
) -> Targets:
    shape, count = core.replace_at(scores.shape, 1), scores.shape[1]
    labels = core.reshape(core.as_indices(shaped(labels, shape, "the labels")), shape)
    message = f"a label must be in the range from 0 to {count - 1}"
    if ignored is None:
        counts = core.ones(shape, "bool")
    else:
        counts, message = labels != ignored, f"{message}, or {ignored} to ignore its row"
    classes = positions_below(core.where(counts, labels, 0), count, message)
    if class_weights is None:
        return Targets(classes, counts, core.cast(counts, core.widen(scores).dtype))
    weights = core.take(core.widen(shaped(class_weights, [count], "the weight")), classes)
    return Targets(classes, counts, core.where(counts, weights, 0))


def picked(scores: Tensor, targets: Targets) -> Tensor:
    """Each row's score for its own class, and 0 for an ignored row."""
    own = core.take_along(scores, core.expand_dims(targets.classes, 1), 1)
    return core.where(targets.counts, core.widen(core.squeeze(own, 1)), 0)


def at_classes(values: Tensor, targets: Targets, like: Tensor) -> Tensor:
    """The transpose of `picked`: zeros, with each counted row's value at its class."""
    values = core.expand_dims(core.cast(core.where(targets.counts, values, 0), like.dtype), 1)
    zeros = core.zeros(like.shape, like.dtype)
    return core.scatter_along(zeros, core.expand_dims(targets.classes, 1), values, 1)


def negative_log_likelihood(
    log_probs: Tensor,
    labels: Tensor,
    class_weights: Tensor | None = None,
    *,
    ignored: int | None = IGNORED,
    reduction: str = "mean",
    empty_is_zero: bool = False,
) -> tuple[Tensor, Tensor]:
    """The loss, and the total weight by which "mean" divides, both in float32 or wider."""
    targets = targets_of(log_probs, labels, class_weights, ignored)
    losses, total = -picked(log_probs, targets), core.reduce_sum(targets.weights)
    if class_weights is not None:
        losses = weighted(targets.weights, losses)
    if reduction == "mean":
        return weighted_mean(core.reduce_sum(losses), total, empty_is_zero=empty_is_zero), total
    return reduced(losses, reduction), total


def cross_entropy(logits: Tensor, labels: Tensor, ignored: int | None = IGNORED) -> Tensor:
    """The mean over the rows that count, in float32 or wider."""
    # The rule of LogSoftmax keeps an ignored row of -inf harmless.
    return negative_log_likelihood(fused.log_softmax(logits, 1), labels, ignored=ignored)[0]


def logistic_loss(logits: Tensor, labels: Tensor, positive_weight: Tensor | None = None) -> Tensor:
    """The binary cross-entropy of sigmoid(logits), element by element."""
    hits = labels if positive_weight is None else positive_weight * labels
    return weighted(1 - labels, softplus(logits)) + weighted(hits, softplus(-logits))
