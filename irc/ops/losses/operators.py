"""Loss functions, each beside its gradient operator.

A class label of -100 marks a row to ignore: whatever the row holds, it adds nothing to the loss
and gets a zero gradient. Any other label out of range is an error.
"""

import math

from irc import core
from irc.core import Tensor
from irc.core.primitives import fused
from irc.nn import losses as nn
from irc.nn.activations import softplus
from irc.nn.checks import as_float, checked, guarded, shaped, single
from irc.nn.losses import IGNORED, reduced, weighted
from irc.nn.precision import on_floats
from irc.ops.attributes import above_zero, one_of
from irc.ops.base import operator
from irc.ops.layout import gradient_of

_REDUCTION = one_of("none", "mean", "sum")
_KL_REDUCTION = one_of("none", "mean", "sum", "batchmean")
LEAST_PROBABILITY = 1e-12


def _or_one(weight: Tensor | None, like: Tensor) -> Tensor:
    return core.asarray(1) if weight is None else core.broadcast_to(weight, like.shape)


def _targets(
    scores: Tensor, labels: Tensor, weight: Tensor | None = None, ignored: int | None = IGNORED
) -> nn.Targets:
    return nn.targets_of(checked(scores, "the scores", rank=2), labels, weight, ignored)


def _per_counted_row(total: Tensor, targets: nn.Targets) -> Tensor:
    return nn.weighted_mean(total, core.reduce_sum(targets.counts), empty_is_zero=True)


def _only_rows(counts: Tensor, x: Tensor) -> Tensor:
    return core.where(core.expand_dims(counts, -1), x, 0)


def _per_element(dy: Tensor, x: Tensor, reduction: str) -> Tensor:
    """The cotangent of each element's loss."""
    if reduction == "none":
        return core.widen(shaped(dy, x.shape, "dy"))
    dy = core.widen(single(dy, "dy"))
    if reduction == "batchmean":
        return dy / (x.shape[0] if x.ndim else 1)
    return dy / math.prod(x.shape) if reduction == "mean" else dy


@operator("L2Loss")
@on_floats
def l2_loss(x: Tensor) -> Tensor:
    """Half the sum of squares."""
    return core.reduce_sum(x * x) / 2


@operator("SoftmaxCrossEntropyWithLogits")
@on_floats
def softmax_cross_entropy(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's -sum(labels log_softmax(logits)), and softmax(logits) - labels.

    A row of -inf logits with no label is ignored: both results are zero there.
    """
    logits, labels = core.broadcast_arrays(checked(logits, "the logits", rank=2), labels)
    counts = core.reduce_any((logits != -float("inf")) | (labels != 0), 1)
    logits = _only_rows(counts, checked(logits, "the labels", rank=2))
    terms = weighted(labels, -fused.log_softmax(logits))
    loss = core.where(counts, core.reduce_sum(terms, 1), 0)
    return loss, _only_rows(counts, fused.softmax(logits) - labels)


def _sparse_cross_entropy(logits: Tensor, targets: nn.Targets) -> tuple[Tensor, Tensor]:
    log_probs = fused.log_softmax(_only_rows(targets.counts, logits))
    hits = nn.at_classes(targets.weights, targets, logits)
    return -nn.picked(log_probs, targets), _only_rows(targets.counts, core.exp(log_probs) - hits)


@operator("SparseSoftmaxCrossEntropyWithLogits")
@on_floats
def sparse_softmax_cross_entropy(
    logits: Tensor, labels: Tensor, *, is_grad: bool = False
) -> Tensor:
    """The mean cross-entropy of the rows that count, or with `is_grad` its gradient."""
    targets = _targets(logits, labels)
    losses, slope = _sparse_cross_entropy(logits, targets)
    return _per_counted_row(slope if is_grad else core.reduce_sum(losses), targets)


@operator("SparseSoftmaxCrossEntropyWithLogitsV2")
@on_floats
def sparse_softmax_cross_entropy_v2(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's cross-entropy, and its gradient."""
    return _sparse_cross_entropy(logits, _targets(logits, labels))


@operator("NLLLoss", reduction=_REDUCTION)
@on_floats
def nll_loss(
    x: Tensor,
    labels: Tensor,
    weight: Tensor | None,
    *,
    reduction: str = "mean",
    ignore_index: int | None = IGNORED,
) -> tuple[Tensor, Tensor]:
    """-weight[label] x[label] for each row, and the total weight, by which "mean" divides.

    The mean is 0 if the total weight is.
    """
    x = checked(x, "the scores", rank=2)
    return nn.negative_log_likelihood(
        x, labels, weight, ignored=ignore_index, reduction=reduction, empty_is_zero=True
    )


@operator("NLLLossGrad", reduction=_REDUCTION)
@on_floats
def nll_loss_grad(
    x: Tensor,
    dy: Tensor,
    labels: Tensor,
    weight: Tensor | None,
    total_weight: Tensor,
    *,
    reduction: str = "mean",
    ignore_index: int | None = IGNORED,
) -> Tensor:
    """The gradient of NLLLoss's x."""
    targets = _targets(x, labels, weight, ignore_index)
    dy = shaped(dy, targets.counts.shape if reduction == "none" else (), "dy")
    if reduction == "mean":
        dy = nn.weighted_mean(dy, core.asarray(total_weight), empty_is_zero=True)
    return nn.at_classes(-dy if weight is None else -dy * targets.weights, targets, x)


@operator("SigmoidCrossEntropyWithLogits")
@on_floats
def sigmoid_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The binary cross-entropy of sigmoid(logits), element by element."""
    return nn.logistic_loss(logits, shaped(labels, logits.shape, "the labels"))


@operator("SigmoidCrossEntropyWithLogitsGrad")
@on_floats
def sigmoid_cross_entropy_grad(logits: Tensor, labels: Tensor, dy: Tensor) -> Tensor:
    """dy (sigmoid(logits) - labels)."""
    labels, dy = shaped(labels, logits.shape, "the labels"), shaped(dy, logits.shape, "dy")
    return dy * (core.sigmoid(logits) - labels)


@operator("BCEWithLogitsLoss", reduction=_REDUCTION)
@on_floats
def bce_with_logits(
    logits: Tensor,
    labels: Tensor,
    weight: Tensor | None,
    pos_weight: Tensor | None,
    *,
    reduction: str = "mean",
) -> Tensor:
    """Binary cross-entropy from logits. Both weights broadcast to the logits, or are None."""
    labels = shaped(labels, logits.shape, "the labels")
    losses = nn.logistic_loss(logits, labels, _or_one(pos_weight, logits))
    return reduced(weighted(_or_one(weight, logits), losses), reduction)


@operator("BinaryCrossEntropy", reduction=_REDUCTION)
@on_floats
def binary_cross_entropy(
    x: Tensor, labels: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    """Binary cross-entropy from probabilities, with 1e-12 added inside each logarithm."""
    labels = shaped(labels, x.shape, "the labels")
    hit, miss = (core.log(p + LEAST_PROBABILITY) for p in (x, 1 - x))
    losses = -(labels * hit + (1 - labels) * miss)
    return reduced(_or_one(weight, x) * losses, reduction)


@operator("BinaryCrossEntropyGrad", reduction=_REDUCTION)
@on_floats
def binary_cross_entropy_grad(
    x: Tensor, labels: Tensor, dy: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    """The gradient of BinaryCrossEntropy's x."""
    labels = shaped(labels, x.shape, "the labels")
    slope = (1 - labels) / (1 - x + LEAST_PROBABILITY) - labels / (x + LEAST_PROBABILITY)
    return _per_element(dy, x, reduction) * _or_one(weight, x) * slope


@operator("KLDivLoss", reduction=_KL_REDUCTION)
@on_floats
def kl_div_loss(x: Tensor, labels: Tensor, *, reduction: str = "mean") -> Tensor:
    """labels (log(labels) - x). Where a label is not positive, the loss and gradients are 0."""
    absent = shaped(labels, x.shape, "the labels") <= 0
    labels, x = core.where(absent, 1, labels), core.where(absent, 0, x)
    losses = labels * (core.log(labels) - x)
    if reduction == "batchmean":
        return core.reduce_sum(losses) / (x.shape[0] if x.ndim else 1)
    return reduced(losses, reduction)


@operator("KLDivLossGrad", reduction=_KL_REDUCTION)
def kl_div_loss_grad(dy: Tensor, x: Tensor, labels: Tensor, *, reduction: str = "mean") -> Tensor:
    """The gradient of KLDivLoss's x."""
    x = as_float(x)
    labels = shaped(labels, x.shape, "the labels")
    return core.cast(core.where(labels <= 0, 0, -_per_element(dy, x, reduction) * labels), x.dtype)


@operator("SmoothL1Loss", beta=above_zero, reduction=_REDUCTION)
@on_floats
def smooth_l1_loss(
    x: Tensor, labels: Tensor, *, beta: float = 1.0, reduction: str = "none"
) -> Tensor:
    """With d = x - labels: d² / (2 beta) where |d| < beta, else |d| - beta / 2."""
    error = x - shaped(labels, x.shape, "the labels")
    size = core.absolute(error)
    near = core.where(size < beta, error, 0)
    return reduced(core.where(size < beta, near * near / (2 * beta), size - beta / 2), reduction)


@operator("SmoothL1LossGrad", beta=above_zero, reduction=_REDUCTION)
@on_floats
def smooth_l1_loss_grad(
    x: Tensor, labels: Tensor, dy: Tensor, *, beta: float = 1.0, reduction: str = "none"
) -> Tensor:
    """The gradient of SmoothL1Loss's x."""
    error = x - shaped(labels, x.shape, "the labels")
    slope = core.where(core.absolute(error) < beta, error / beta, core.sign(error))
    return _per_element(dy, x, reduction) * slope


@operator("SoftMarginLoss", reduction=_REDUCTION)
@on_floats
def soft_margin_loss(x: Tensor, labels: Tensor, *, reduction: str = "mean") -> Tensor:
    """log(1 + exp(-labels x))."""
    return reduced(softplus(-x * shaped(labels, x.shape, "the labels")), reduction)


@operator("SoftMarginLossGrad", reduction=_REDUCTION)
@on_floats
def soft_margin_loss_grad(
    x: Tensor, labels: Tensor, dy: Tensor, *, reduction: str = "mean"
) -> Tensor:
    """The gradient of SoftMarginLoss's x."""
    labels = shaped(labels, x.shape, "the labels")
    return -_per_element(dy, x, reduction) * labels * core.sigmoid(-x * labels)


def _multi_margin(
    x: Tensor, labels: Tensor, weight: Tensor | None, p: int, margin: float, reduction: str
) -> Tensor:
    targets = _targets(x, labels, weight)
    x = _only_rows(targets.counts, x)
    hinges = fused.relu(margin + (x - core.expand_dims(nn.picked(x, targets), 1)))
    hinges = core.where(core.one_hot(targets.classes, x.shape[1], bool), 0, hinges)
    losses = core.reduce_mean(hinges if p == 1 else hinges * hinges, 1) * targets.weights
    if reduction == "mean":
        return _per_counted_row(core.reduce_sum(losses), targets)
    return reduced(losses, reduction)


@operator("MultiMarginLoss", p=one_of(1, 2), reduction=_REDUCTION)
@on_floats
def multi_margin_loss(
    x: Tensor,
    labels: Tensor,
    weight: Tensor | None = None,
    *,
    p: int = 1,
    margin: float = 1.0,
    reduction: str = "mean",
) -> Tensor:
    """For each row, weight[label] sum(max(0, margin - x[label] + x[other])^p) / classes."""
    return _multi_margin(x, labels, weight, p, margin, reduction)


@operator("MultiMarginLossGrad", p=one_of(1, 2), reduction=_REDUCTION)
def multi_margin_loss_grad(
    dy: Tensor,
    x: Tensor,
    labels: Tensor,
    weight: Tensor | None = None,
    *,
    p: int = 1,
    margin: float = 1.0,
    reduction: str = "mean",
) -> Tensor:
    """The gradient of MultiMarginLoss's x."""
    settings = core.widen(weight), p, margin, reduction
    return gradient_of(lambda x: _multi_margin(x, labels, *settings), x, dy)


def _multilabel_margin(x: Tensor, labels: Tensor, reduction: str) -> tuple[Tensor, Tensor]:
    classes = checked(x, "x", min_rank=1, max_rank=2).shape[-1]
    labels = core.as_indices(shaped(labels, x.shape, "the labels"))
    listed = core.cumsum(labels < 0, -1) == 0
    labels = core.where(listed, labels, 0)
    labels = guarded(labels, labels < classes, f"a label must be less than {classes}")
    marks = core.cast(listed, "int64")
    is_label = core.scatter_along(core.zeros_like(marks), labels, marks, -1) > 0
    gaps = core.expand_dims(x, -2) - core.expand_dims(core.take_along(x, labels, -1), -1)
    pairs = core.expand_dims(listed, -1) & core.expand_dims(~is_label, -2)
    losses = core.reduce_sum(core.where(pairs, fused.relu(1 + gaps), 0), (-2, -1)) / classes
    return reduced(losses, reduction), core.cast(is_label, "int32")


@operator("MultilabelMarginLoss", reduction=_REDUCTION)
@on_floats
def multilabel_margin_loss(
    x: Tensor, labels: Tensor, *, reduction: str = "mean"
) -> tuple[Tensor, Tensor]:
    """For each row, sum(max(0, 1 - x[label] + x[other])) / classes, and which classes are labels.

    A row's labels end at its first negative one.
    """
    return _multilabel_margin(x, labels, reduction)


@operator("MultilabelMarginLossGrad", reduction=_REDUCTION)
def multilabel_margin_loss_grad(
    dy: Tensor, x: Tensor, labels: Tensor, is_label: Tensor, *, reduction: str = "mean"
) -> Tensor:
    """The gradient of MultilabelMarginLoss's x."""
    return gradient_of(lambda x: _multilabel_margin(x, labels, reduction)[0], x, dy)
