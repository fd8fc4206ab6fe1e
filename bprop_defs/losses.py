"""Rules of the losses. Labels and weights get their derivatives too, as does every result."""

from irc import bprop_getters, bprops
from irc import functional as F
from irc import ops as P

THROUGH_SOFTMAX = "exp(log_probs) - posterior: the derivative only once it has passed a log-softmax"


@bprops.register(P.L2Loss)
def bprop_l2_loss(x, out, dout):
    return (dout * x,)


@bprops.register(P.SigmoidCrossEntropyWithLogits)
def bprop_sigmoid_cross_entropy(logits, labels, out, dout):
    d_logits = P.SigmoidCrossEntropyWithLogitsGrad()(logits, labels, dout)
    return d_logits, F.unbroadcast(-dout * logits, labels)


@bprop_getters.register(P.BCEWithLogitsLoss)
@bprop_getters.register(P.BinaryCrossEntropy)
@bprop_getters.register(P.CTCLoss)
@bprop_getters.register(P.CTCLossV2, convention=THROUGH_SOFTMAX)
@bprop_getters.register(P.KLDivLoss)
@bprop_getters.register(P.MultilabelMarginLoss)
@bprop_getters.register(P.MultiMarginLoss)
@bprop_getters.register(P.NLLLoss)
@bprop_getters.register(P.RNNTLoss)
@bprop_getters.register(P.SmoothL1Loss)
@bprop_getters.register(P.SoftMarginLoss)
@bprop_getters.register(P.SoftmaxCrossEntropyWithLogits)
@bprop_getters.register(P.SparseSoftmaxCrossEntropyWithLogits)
@bprop_getters.register(P.SparseSoftmaxCrossEntropyWithLogitsV2)
def get_bprop_loss(self):
    def bprop(*args):
        return F.operator_vjp(self, args[:-2], args[-1])

    return bprop
