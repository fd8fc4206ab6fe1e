"""Samples of the losses."""

import numpy as np

from irc.ops.cases import Case, case, distinct, normal, positive, uniform

_X, _P, _W, _ONE = normal(3, 4), uniform(0.1, 0.9, 3, 4), positive(4), positive()
_LABELS, _SOME = np.array([2, 0, 2], "int32"), np.array([3, -100, 0])
_LISTS = np.array([[1, 3, -1, 0], [2, -1, -1, -1], [-1, 0, 0, 0]], "int32")
_SPARSE = (
    np.array([[0, 0], [0, 1], [1, 0]]),
    np.array([1, 1, 0], "int32"),
    np.array([3, 2], "int32"),
)
_TARGETS = np.array([[1, 1], [2, 0]], "int32"), (3, 2), (2, 1)
_FRAMES, _MARGINS = normal(3, 2, 3), distinct(3, 4)

SAMPLES: dict[str, list[Case]] = {
    "L2Loss": [case(_X)],
    "SoftmaxCrossEntropyWithLogits": [case(_X, _P)],
    "SparseSoftmaxCrossEntropyWithLogits": [case(_X, _SOME), case(_X, _LABELS, is_grad=True)],
    "SparseSoftmaxCrossEntropyWithLogitsV2": [case(_X, _SOME)],
    "NLLLoss": [
        case(_X, _SOME, _W),
        case(_X, _LABELS, _W, reduction="none", ignore_index=0),
        case(_X, _LABELS, None, reduction="sum"),
        case(_X, _LABELS, _W, ignore_index=None),
    ],
    "NLLLossGrad": [
        case(_X, _ONE, _SOME, _W, _ONE),
        case(_X, normal(3), _LABELS, _W, _ONE, reduction="none"),
    ],
    "SigmoidCrossEntropyWithLogits": [case(_X, _P)],
    "SigmoidCrossEntropyWithLogitsGrad": [case(_X, _P, _X)],
    "BCEWithLogitsLoss": [case(_X, _P, _P, _W), case(_X, _P, None, None, reduction="none")],
    "BinaryCrossEntropy": [case(_P, _P, _P), case(_P, _P, None, reduction="sum"), case(_P, _P)],
    "BinaryCrossEntropyGrad": [case(_P, _P, _ONE, _P), case(_P, _P, _X, None, reduction="none")],
    "KLDivLoss": [case(_X, _P, reduction=kind) for kind in ("mean", "none", "batchmean")],
    "KLDivLossGrad": [case(_ONE, _X, _P, reduction="sum")],
    "SmoothL1Loss": [case(_X, _P), case(_X, _P, beta=0.5, reduction="mean")],
    "SmoothL1LossGrad": [case(_X, _P, _X), case(_X, _P, _ONE, beta=2.0, reduction="sum")],
    "SoftMarginLoss": [case(_X, _X), case(_X, _X, reduction="none")],
    "SoftMarginLossGrad": [case(_X, _X, _ONE)],
    "MultiMarginLoss": [
        case(_MARGINS, _SOME, _W),
        case(_MARGINS, _LABELS, None, p=2, margin=0.5, reduction="none"),
    ],
    "MultiMarginLossGrad": [case(_ONE, _MARGINS, _LABELS, _W, p=2)],
    "MultilabelMarginLoss": [
        case(_MARGINS, _LISTS),
        case(distinct(4), _LISTS[0], reduction="none"),
    ],
    "MultilabelMarginLossGrad": [case(_ONE, _MARGINS, _LISTS, _LISTS)],
    "CTCLoss": [
        case(_FRAMES, *_SPARSE),
        case(_FRAMES, *_SPARSE, preprocess_collapse_repeated=True, ctc_merge_repeated=False),
    ],
    "CTCLossV2": [case(_FRAMES, *_TARGETS, zero_infinity=True)],
    "CTCLossV2Grad": [case(normal(2), _FRAMES, *_TARGETS, normal(2), normal(2, 3, 5), blank=0)],
    "RNNTLoss": [
        case(
            normal(2, 2, 2, 3),
            np.array([[1], [0]]),
            np.array([2, 1]),
            np.array([1, 0]),
            blank_label=2,
        )
    ],
    "CTCLossGradGrad": [case(_FRAMES, _FRAMES, *_SPARSE)],
    "CTCLossV2AlphaGrad": [case(normal(2, 3, 5), _FRAMES, *_TARGETS)],
    "RNNTLossGradGrad": [
        case(normal(1, 2, 2, 2), normal(1, 2, 2, 2), np.array([[1]]), np.array([2]), np.array([1]))
    ],
}
