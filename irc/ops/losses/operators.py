"""Loss functions, each beside its gradient operator.

A class label of -100 marks a row to ignore: whatever the row holds, it adds nothing to the loss
and gets a zero gradient. Any other label out of range is an error.
"""

from typing import Any

from irc import core
from irc.core import Array
from irc.core.primitives import fused
from irc.nn.checks import guarded, ranked, shaped
from irc.nn.precision import on_floats
from irc.ops.activations.operators import softplus
from irc.ops.attributes import above_zero, one_of
from irc.ops.base import operator, pullback

IGNORED = -100
_REDUCTION = one_of("none", "mean", "sum")
_KL_REDUCTION = one_of("none", "mean", "sum", "batchmean")
_LEAST_PROBABILITY = 1e-12


def _reduced(losses: Array, reduction: str) -> Array:
    if reduction == "none":
        return losses
    return core.reduce_mean(losses) if reduction == "mean" else core.reduce_sum(losses)


def _weighted(weight: Array, loss: Array) -> Array:
    """The product, in which a zero weight cancels an infinite loss."""
    return weight * core.where(core.equal(weight, 0) & core.isinf(loss), 0, loss)


def _or_one(weight: Array | None, like: Array) -> Array:
    return 1 if weight is None else core.broadcast_to(weight, like.shape)


def _nonzero(total: Array) -> Array:
    return core.where(total == 0, 1, total)


def _classes(labels: Array, scores: Array, ignored: int = IGNORED) -> tuple[Array, Array]:
    """Each row's class, with 0 for an ignored row, and whether the row counts."""
    rows, classes = ranked(scores, 2, 2, "the scores").shape
    labels = core.as_indices(shaped(labels, [rows], "the labels"))
    counts = labels != ignored
    labels = core.where(counts, labels, 0)
    message = f"a label must be from 0 to {classes - 1}, or {ignored} to ignore its row"
    return guarded(labels, (labels >= 0) & (labels < classes), message), counts


def _picked(scores: Array, labels: Array) -> Array:
    return core.squeeze(core.take_along(scores, core.expand_dims(labels, 1), 1), 1)


def _only_rows(counts: Array, x: Array) -> Array:
    return core.where(core.expand_dims(counts, -1), x, 0)


def _class_weights(weight: Array | None, scores: Array, labels: Array, counts: Array) -> Array:
    if weight is None:
        return core.cast(counts, scores.dtype)
    return core.where(counts, core.take(shaped(weight, scores.shape[1:], "the weight"), labels), 0)


def _first_gradient(loss: Any, inputs: list[Array], dy: Array, **attributes: Any) -> Array:
    return pullback(lambda x: loss(x, *inputs[1:], **attributes), inputs[:1], dy)[0]


@operator("L2Loss")
@on_floats
def l2_loss(x: Array) -> Array:
    """Half the sum of squares."""
    return core.reduce_sum(x * x) / 2


@operator("SoftmaxCrossEntropyWithLogits")
@on_floats
def softmax_cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    """Each row's -sum(labels log_softmax(logits)), and softmax(logits) - labels.

    A row of -inf logits with no label is ignored: both results are zero there.
    """
    logits, labels = core.broadcast_arrays(ranked(logits, 2, 2, "the logits"), labels)
    counts = core.reduce_any((logits != -float("inf")) | (labels != 0), 1)
    logits = _only_rows(counts, ranked(logits, 2, 2, "the labels"))
    terms = _weighted(labels, -fused.log_softmax(logits))
    loss = core.where(counts, core.reduce_sum(terms, 1), 0)
    return loss, _only_rows(counts, fused.softmax(logits) - labels)


def _sparse_cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array, Array]:
    labels, counts = _classes(labels, logits)
    log_probs = fused.log_softmax(_only_rows(counts, logits))
    slope = core.exp(log_probs) - core.one_hot(labels, logits.shape[1], logits.dtype)
    return core.where(counts, -_picked(log_probs, labels), 0), _only_rows(counts, slope), counts


@operator("SparseSoftmaxCrossEntropyWithLogits")
@on_floats
def sparse_softmax_cross_entropy(logits: Array, labels: Array, *, is_grad: bool = False) -> Array:
    """The mean cross-entropy of the rows that count, or with `is_grad` its gradient."""
    losses, slope, counts = _sparse_cross_entropy(logits, labels)
    return (slope if is_grad else core.reduce_sum(losses)) / _nonzero(core.reduce_sum(counts))


@operator("SparseSoftmaxCrossEntropyWithLogitsV2")
@on_floats
def sparse_softmax_cross_entropy_v2(logits: Array, labels: Array) -> tuple[Array, Array]:
    """Each row's cross-entropy, and its gradient."""
    return _sparse_cross_entropy(logits, labels)[:2]


@operator("NLLLoss", reduction=_REDUCTION)
@on_floats
def nll_loss(
    x: Array,
    labels: Array,
    weight: Array | None,
    *,
    reduction: str = "mean",
    ignore_index: int = IGNORED,
) -> tuple[Array, Array]:
    """-weight[label] x[label] for each row, and the total weight, by which "mean" divides.

    The mean is 0 if the total weight is.
    """
    labels, counts = _classes(labels, x, ignore_index)
    weights = _class_weights(weight, x, labels, counts)
    losses = _weighted(weights, core.where(counts, -_picked(x, labels), 0))
    total = core.reduce_sum(weights)
    if reduction == "mean":
        return core.reduce_sum(losses) / _nonzero(total), total
    return _reduced(losses, reduction), total


@operator("NLLLossGrad", reduction=_REDUCTION)
@on_floats
def nll_loss_grad(
    x: Array,
    dy: Array,
    labels: Array,
    weight: Array | None,
    total_weight: Array,
    *,
    reduction: str = "mean",
    ignore_index: int = IGNORED,
) -> Array:
    """The gradient of NLLLoss's x."""
    labels, counts = _classes(labels, x, ignore_index)
    dy = shaped(dy, labels.shape if reduction == "none" else (), "dy")
    dy = dy / _nonzero(total_weight) if reduction == "mean" else dy
    shares = core.where(counts, -dy * _class_weights(weight, x, labels, counts), 0)
    return core.where(core.one_hot(labels, x.shape[1], bool), core.expand_dims(shares, 1), 0)


def _logistic_loss(logits: Array, labels: Array, pos_weight: Array = 1) -> Array:
    labels = shaped(labels, logits.shape, "the labels")
    return _weighted(1 - labels, softplus(logits)) + _weighted(
        pos_weight * labels, softplus(-logits)
    )


@operator("SigmoidCrossEntropyWithLogits")
@on_floats
def sigmoid_cross_entropy(logits: Array, labels: Array) -> Array:
    """The binary cross-entropy of sigmoid(logits), element by element."""
    return _logistic_loss(logits, labels)


@operator("SigmoidCrossEntropyWithLogitsGrad")
@on_floats
def sigmoid_cross_entropy_grad(logits: Array, labels: Array, dy: Array) -> Array:
    """dy (sigmoid(logits) - labels)."""
    labels, dy = shaped(labels, logits.shape, "the labels"), shaped(dy, logits.shape, "dy")
    return dy * (core.sigmoid(logits) - labels)


@operator("BCEWithLogitsLoss", reduction=_REDUCTION)
@on_floats
def bce_with_logits(
    logits: Array,
    labels: Array,
    weight: Array | None,
    pos_weight: Array | None,
    *,
    reduction: str = "mean",
) -> Array:
    """Binary cross-entropy from logits. Both weights broadcast to the logits, or are None."""
    losses = _logistic_loss(logits, labels, _or_one(pos_weight, logits))
    return _reduced(_weighted(_or_one(weight, logits), losses), reduction)


@operator("BinaryCrossEntropy", reduction=_REDUCTION)
@on_floats
def binary_cross_entropy(
    x: Array, labels: Array, weight: Array | None = None, *, reduction: str = "mean"
) -> Array:
    """Binary cross-entropy from probabilities, with 1e-12 added inside each logarithm."""
    labels = shaped(labels, x.shape, "the labels")
    hit, miss = (core.log(p + _LEAST_PROBABILITY) for p in (x, 1 - x))
    losses = -(labels * hit + (1 - labels) * miss)
    return _reduced(_or_one(weight, x) * losses, reduction)


@operator("BinaryCrossEntropyGrad", reduction=_REDUCTION)
def binary_cross_entropy_grad(
    x: Array, labels: Array, dy: Array, weight: Array | None = None, *, reduction: str = "mean"
) -> Array:
    """The gradient of BinaryCrossEntropy's x."""
    return _first_gradient(binary_cross_entropy, [x, labels, weight], dy, reduction=reduction)


@operator("KLDivLoss", reduction=_KL_REDUCTION)
@on_floats
def kl_div_loss(x: Array, labels: Array, *, reduction: str = "mean") -> Array:
    """labels (log(labels) - x). Where a label is not positive, the loss and gradients are 0."""
    absent = shaped(labels, x.shape, "the labels") <= 0
    labels, x = core.where(absent, 1, labels), core.where(absent, 0, x)
    losses = labels * (core.log(labels) - x)
    if reduction == "batchmean":
        return core.reduce_sum(losses) / (x.shape[0] if x.ndim else 1)
    return _reduced(losses, reduction)


@operator("KLDivLossGrad", reduction=_KL_REDUCTION)
def kl_div_loss_grad(dy: Array, x: Array, labels: Array, *, reduction: str = "mean") -> Array:
    """The gradient of KLDivLoss's x."""
    return _first_gradient(kl_div_loss, [x, labels], dy, reduction=reduction)


@operator("SmoothL1Loss", beta=above_zero, reduction=_REDUCTION)
@on_floats
def smooth_l1_loss(x: Array, labels: Array, *, beta: float = 1.0, reduction: str = "none") -> Array:
    """With d = x - labels: d² / (2 beta) where |d| < beta, else |d| - beta / 2."""
    error = x - shaped(labels, x.shape, "the labels")
    size = core.absolute(error)
    near = core.where(size < beta, error, 0)
    return _reduced(core.where(size < beta, near * near / (2 * beta), size - beta / 2), reduction)


@operator("SmoothL1LossGrad", beta=above_zero, reduction=_REDUCTION)
def smooth_l1_loss_grad(
    x: Array, labels: Array, dy: Array, *, beta: float = 1.0, reduction: str = "none"
) -> Array:
    """The gradient of SmoothL1Loss's x."""
    return _first_gradient(smooth_l1_loss, [x, labels], dy, beta=beta, reduction=reduction)


@operator("SoftMarginLoss", reduction=_REDUCTION)
@on_floats
def soft_margin_loss(x: Array, labels: Array, *, reduction: str = "mean") -> Array:
    """log(1 + exp(-labels x))."""
    return _reduced(softplus(-x * shaped(labels, x.shape, "the labels")), reduction)


@operator("SoftMarginLossGrad", reduction=_REDUCTION)
def soft_margin_loss_grad(x: Array, labels: Array, dy: Array, *, reduction: str = "mean") -> Array:
    """The gradient of SoftMarginLoss's x."""
    return _first_gradient(soft_margin_loss, [x, labels], dy, reduction=reduction)


@operator("MultiMarginLoss", p=one_of(1, 2), reduction=_REDUCTION)
@on_floats
def multi_margin_loss(
    x: Array,
    labels: Array,
    weight: Array | None = None,
    *,
    p: int = 1,
    margin: float = 1.0,
    reduction: str = "mean",
) -> Array:
    """For each row, weight[label] sum(max(0, margin - x[label] + x[other])^p) / classes."""
    labels, counts = _classes(labels, x)
    x = _only_rows(counts, x)
    hinges = fused.relu(margin + (x - core.expand_dims(_picked(x, labels), 1)))
    hinges = core.where(core.one_hot(labels, x.shape[1], bool), 0, hinges)
    losses = core.reduce_mean(hinges if p == 1 else hinges * hinges, 1)
    losses = losses * _class_weights(weight, x, labels, counts)
    if reduction == "mean":
        return core.reduce_sum(losses) / _nonzero(core.reduce_sum(counts))
    return _reduced(losses, reduction)


@operator("MultiMarginLossGrad", p=one_of(1, 2), reduction=_REDUCTION)
def multi_margin_loss_grad(
    dy: Array,
    x: Array,
    labels: Array,
    weight: Array | None = None,
    *,
    p: int = 1,
    margin: float = 1.0,
    reduction: str = "mean",
) -> Array:
    """The gradient of MultiMarginLoss's x."""
    settings = {"p": p, "margin": margin, "reduction": reduction}
    return _first_gradient(multi_margin_loss, [x, labels, weight], dy, **settings)


@operator("MultilabelMarginLoss", reduction=_REDUCTION)
@on_floats
def multilabel_margin_loss(
    x: Array, labels: Array, *, reduction: str = "mean"
) -> tuple[Array, Array]:
    """For each row, sum(max(0, 1 - x[label] + x[other])) / classes, and which classes are labels.

    A row's labels end at its first negative one.
    """
    classes = ranked(x, 1, 2).shape[-1]
    labels = core.as_indices(shaped(labels, x.shape, "the labels"))
    listed = core.cumsum(labels < 0, -1) == 0
    labels = core.where(listed, labels, 0)
    labels = guarded(labels, labels < classes, f"a label must be less than {classes}")
    marks = core.cast(listed, "int64")
    is_label = core.scatter_along(core.zeros_like(marks), labels, marks, -1) > 0
    gaps = core.expand_dims(x, -2) - core.expand_dims(core.take_along(x, labels, -1), -1)
    pairs = core.expand_dims(listed, -1) & core.expand_dims(~is_label, -2)
    losses = core.reduce_sum(core.where(pairs, fused.relu(1 + gaps), 0), (-2, -1)) / classes
    return _reduced(losses, reduction), core.cast(is_label, "int32")


@operator("MultilabelMarginLossGrad", reduction=_REDUCTION)
def multilabel_margin_loss_grad(
    dy: Array, x: Array, labels: Array, is_label: Array, *, reduction: str = "mean"
) -> Array:
    """The gradient of MultilabelMarginLoss's x."""
    return pullback(lambda x: multilabel_margin_loss(x, labels, reduction=reduction)[0], [x], dy)[0]
