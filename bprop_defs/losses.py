"""Rules of the losses. Labels and weights get their derivatives too, as does every result."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P
from irc.nn.losses import IGNORED
from irc.ops.losses.operators import LEAST_PROBABILITY

from .helpers import product, unrounded

INFINITY = float("inf")
THROUGH_SOFTMAX = "exp(log_probs) - posterior: the derivative only once it has passed a log-softmax"


@bprops.register(P.L2Loss)
def bprop_l2_loss(x, out, dout):
    return (dout * x,)


@bprops.register(P.SigmoidCrossEntropyWithLogits)
def bprop_sigmoid_cross_entropy(logits, labels, out, dout):
    d_logits = P.SigmoidCrossEntropyWithLogitsGrad()(logits, labels, dout)
    return d_logits, F.unbroadcast(-dout * logits, labels)


def per_element(dout, x, reduction):
    """The cotangent of each element's loss."""
    return F.widen(dout) / product(F.shape(x)) if reduction == "mean" else F.widen(dout)


def if_given(gradient, weight):
    return None if weight is None else F.unbroadcast(gradient, weight)


def or_one(weight):
    return 1 if weight is None else F.widen(weight)


def weighted(weight, loss):
    """The product, in which a zero weight cancels an infinite loss."""
    return weight * F.where((weight == 0) & F.isinf(loss), 0, loss)


@bprop_getters.register(P.BCEWithLogitsLoss)
def get_bprop_bce_with_logits(self):
    def bprop(logits, labels, weight, pos_weight, out, dout):
        x, y, positive = F.widen(logits), F.widen(labels), or_one(pos_weight)
        each = per_element(dout, x, self.reduction)
        dy, miss, hit = each * or_one(weight), P.Softplus()(x), P.Softplus()(-x)
        dx = dy * ((1 - y) * F.sigmoid(x) - positive * y * F.sigmoid(-x))
        d_weight = each * (weighted(1 - y, miss) + weighted(positive * y, hit))
        d_weights = if_given(d_weight, weight), if_given(dy * weighted(y, hit), pos_weight)
        return (
            F.unbroadcast(dx, logits),
            F.unbroadcast(dy * (positive * hit - miss), labels),
            *d_weights,
        )

    return bprop


@bprop_getters.register(P.BinaryCrossEntropy)
def get_bprop_binary_cross_entropy(self):
    def bprop(x, labels, weight, out, dout):
        dx = P.BinaryCrossEntropyGrad(self.reduction)(x, labels, dout, weight)
        each, y = per_element(dout, x, self.reduction), F.widen(labels)
        hit, miss = [F.log(p + LEAST_PROBABILITY) for p in (F.widen(x), 1 - F.widen(x))]
        d_labels, d_weight = (
            each * or_one(weight) * (miss - hit),
            -each * (y * hit + (1 - y) * miss),
        )
        return F.unbroadcast(dx, x), F.unbroadcast(d_labels, labels), if_given(d_weight, weight)

    return bprop


@bprop_getters.register(P.KLDivLoss)
def get_bprop_kl_div(self):
    def bprop(x, labels, out, dout):
        absent = labels <= 0
        slope = F.log(F.where(absent, 1, F.widen(labels))) + 1 - F.where(absent, 0, F.widen(x))
        each = per_element(dout, x, self.reduction)
        each = each / product(F.shape(x)[:1]) if self.reduction == "batchmean" else each
        d_labels = F.where(absent, 0, each * slope)
        return F.unbroadcast(P.KLDivLossGrad(self.reduction)(dout, x, labels), x), F.unbroadcast(
            d_labels, labels
        )

    return bprop


@bprop_getters.register(P.SmoothL1Loss)
def get_bprop_smooth_l1(self):
    def bprop(x, labels, out, dout):
        dx = P.SmoothL1LossGrad(self.beta, self.reduction)(x, labels, dout)
        return F.unbroadcast(dx, x), F.unbroadcast(-dx, labels)

    return bprop


@bprop_getters.register(P.SoftMarginLoss)
def get_bprop_soft_margin(self):
    def bprop(x, labels, out, dout):
        dx, wide = P.SoftMarginLossGrad(self.reduction)(x, labels, dout), F.widen(x)
        d_labels = -per_element(dout, x, self.reduction) * wide * F.sigmoid(-wide * labels)
        return F.unbroadcast(dx, x), F.unbroadcast(d_labels, labels)

    return bprop


def counted(labels, ignored):
    return (
        F.ones(F.shape(labels), "bool") if ignored is None else F.cast(labels, "int64") != ignored
    )


def per_row_of_mean(dout, total):
    """The mean of no rows is 0."""
    return F.widen(dout) / F.where(total == 0, 1, total)


def by_class(values, labels, counts, weight):
    """The sum of the counted rows' values for each class."""
    return F.index_add(F.where(counts, labels, 0), F.where(counts, values, 0), F.shape(weight)[0])


@bprop_getters.register(P.NLLLoss)
def get_bprop_nll(self):
    settings = self.reduction, self.ignore_index

    def bprop(x, labels, weight, out, dout):
        loss, total = unrounded(out, P.NLLLoss(*settings), x, labels, weight)
        dx = P.NLLLossGrad(*settings)(x, dout[0], labels, weight, total)
        if weight is None:
            return dx, F.zeros_like(labels), None
        losses, _ = P.NLLLoss("none", self.ignore_index)(F.widen(x), labels, None)
        if self.reduction == "mean":
            rows = per_row_of_mean(dout[0], total) * (losses - loss)
        else:
            rows = F.widen(dout[0]) * losses
        d_weight = by_class(rows + dout[1], labels, counted(labels, self.ignore_index), weight)
        return F.unbroadcast(dx, x), F.zeros_like(labels), F.unbroadcast(d_weight, weight)

    return bprop


@bprop_getters.register(P.MultiMarginLoss)
def get_bprop_multi_margin(self):
    def bprop(x, labels, weight, out, dout):
        dx = P.MultiMarginLossGrad(self.p, self.margin, self.reduction)(dout, x, labels, weight)
        if weight is None:
            return dx, F.zeros_like(labels), None
        counts, each = F.cast(labels, "int64") != IGNORED, F.widen(dout)
        if self.reduction == "mean":
            each = per_row_of_mean(dout, F.reduce_sum(counts))
        losses = P.MultiMarginLoss(self.p, self.margin, "none")(F.widen(x), labels)
        d_weight = by_class(each * losses, labels, counts, weight)
        return F.unbroadcast(dx, x), F.zeros_like(labels), F.unbroadcast(d_weight, weight)

    return bprop


@bprop_getters.register(P.MultilabelMarginLoss)
def get_bprop_multilabel_margin(self):
    gradient = P.MultilabelMarginLossGrad(self.reduction)
    return lambda x, labels, out, dout: (gradient(dout[0], x, labels, out[1]), F.zeros_like(labels))


# These losses give their own gradient as a result too, whose cotangent passes through a softmax.


def only_rows(counts, x):
    return F.where(F.expand_dims(counts, 1), x, 0)


def through_softmax(p, dp):
    weighted_dp = p * dp
    return weighted_dp - p * F.reduce_sum(weighted_dp, 1, True)


@bprops.register(P.SoftmaxCrossEntropyWithLogits)
def bprop_softmax_cross_entropy(logits, labels, out, dout):
    x, y = [F.broadcast_to(F.widen(v), out[1].shape) for v in (logits, labels)]
    counts = F.reduce_any((x != -INFINITY) | (y != 0), 1)
    d_loss = F.expand_dims(F.where(counts, F.widen(dout[0]), 0), 1)
    x, d_slope = only_rows(counts, x), only_rows(counts, F.widen(dout[1]))
    p, log_p = P.Softmax()(x), P.LogSoftmax()(x)
    dx = d_loss * (p * F.reduce_sum(y, 1, True) - y) + through_softmax(p, d_slope)
    dy = -d_loss * F.where((y == 0) & F.isinf(log_p), 0, log_p) - d_slope
    return F.unbroadcast(dx, logits), F.unbroadcast(dy, labels)


def through_slopes(logits, counts, d_slopes):
    p = P.Softmax()(only_rows(counts, F.widen(logits)))
    return through_softmax(p, only_rows(counts, F.widen(d_slopes)))


@bprop_getters.register(P.SparseSoftmaxCrossEntropyWithLogits)
def get_bprop_sparse_cross_entropy(self):
    def bprop(logits, labels, out, dout):
        if self.is_grad:
            counts = F.cast(labels, "int64") != IGNORED
            dx = through_slopes(logits, counts, per_row_of_mean(dout, F.reduce_sum(counts)))
        else:
            dx = dout * P.SparseSoftmaxCrossEntropyWithLogits(True)(F.widen(logits), labels)
        return F.unbroadcast(dx, logits), F.zeros_like(labels)

    return bprop


@bprops.register(P.SparseSoftmaxCrossEntropyWithLogitsV2)
def bprop_sparse_cross_entropy_v2(logits, labels, out, dout):
    _, slopes = unrounded(out, P.SparseSoftmaxCrossEntropyWithLogitsV2(), logits, labels)
    counts = F.cast(labels, "int64") != IGNORED
    dx = F.expand_dims(F.where(counts, dout[0], 0), 1) * slopes
    return F.unbroadcast(dx + through_slopes(logits, counts, dout[1]), logits), F.zeros_like(labels)


@bprop_getters.register(P.CTCLoss)
def get_bprop_ctc(self):
    settings = (
        self.preprocess_collapse_repeated,
        self.ctc_merge_repeated,
        self.ignore_longer_outputs_than_inputs,
    )

    def bprop(x, indices, values, lengths, out, dout):
        inputs = x, indices, values, lengths
        _, slopes = unrounded(out, P.CTCLoss(*settings), *inputs)
        dx = F.expand_dims(dout[0], 1) * slopes + P.CTCLossGradGrad(*settings)(dout[1], *inputs)
        return (
            F.unbroadcast(dx, x),
            F.zeros_like(indices),
            F.zeros_like(values),
            F.zeros_like(lengths),
        )

    return bprop


@bprop_getters.register(P.CTCLossV2, convention=THROUGH_SOFTMAX)
def get_bprop_ctc_v2(self):
    def bprop(log_probs, targets, frames, lengths, out, dout):
        inputs = log_probs, targets, frames, lengths
        dx = P.CTCLossV2Grad(self.blank, self.reduction, self.zero_infinity)(dout[0], *inputs, *out)
        dx = dx + P.CTCLossV2AlphaGrad(self.blank)(dout[1], *inputs)
        return (
            F.unbroadcast(dx, log_probs),
            F.zeros_like(targets),
            F.zeros_like(frames),
            F.zeros_like(lengths),
        )

    return bprop


@bprop_getters.register(P.RNNTLoss)
def get_bprop_rnnt(self):
    def bprop(acts, labels, frames, lengths, out, dout):
        inputs = acts, labels, frames, lengths
        _, slopes = unrounded(out, P.RNNTLoss(self.blank_label), *inputs)
        dx = F.expand_dims(dout[0], (1, 2, 3)) * slopes
        dx = dx + P.RNNTLossGradGrad(self.blank_label)(dout[1], *inputs)
        return (
            F.unbroadcast(dx, acts),
            F.zeros_like(labels),
            F.zeros_like(frames),
            F.zeros_like(lengths),
        )

    return bprop
