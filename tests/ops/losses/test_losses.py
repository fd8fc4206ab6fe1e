import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, softmax

import irc
from irc import functional as F
from irc import ops as P

INF = np.inf
ROWS, LABELS = np.float32([[1, 2, 3], [-INF] * 3]), np.int32([2, -100])


@pytest.mark.parametrize(
    "loss",
    [
        P.SparseSoftmaxCrossEntropyWithLogits(),
        P.SparseSoftmaxCrossEntropyWithLogitsV2(),
        lambda x, labels: P.NLLLoss()(P.LogSoftmax()(x), labels, np.ones(3, "float32")),
        lambda x, labels: P.SoftmaxCrossEntropyWithLogits()(x, F.one_hot(labels, 3)),
    ],
)
def test_an_ignored_row_gets_a_zero_gradient(run, gradient, loss):
    value = run(loss, ROWS, LABELS)
    assert np.sum(value[0] if isinstance(value, tuple) else value) == pytest.approx(0.407606)
    assert_allclose(gradient(loss, ROWS, LABELS), [[0.09, 0.2447, -0.3348], [0] * 3], atol=1e-4)


def test_a_batch_of_ignored_rows(gradient):
    labels = np.int32([-100, -100])
    assert_array_equal(gradient(lambda x: P.NLLLoss()(x, labels, None), ROWS), np.zeros((2, 3)))


@pytest.mark.parametrize("label", [-1, 3])
def test_a_label_out_of_range_is_an_error(run, label):
    with pytest.raises(irc.Error):
        run(P.SparseSoftmaxCrossEntropyWithLogits(), ROWS[:1], np.int32([label]))


def test_the_hessian_of_cross_entropy(gradient, normal):
    x, direction, labels = *normal(2, 1, 4).astype("float32"), np.float32([[0, 1, 0, 0]])
    op, p = P.SoftmaxCrossEntropyWithLogits(), softmax(x)
    expected = p * (direction - np.vdot(p, direction))
    slope = irc.grad(lambda x: op(x, labels)[0].sum())
    assert_allclose(gradient(lambda x: slope(x) * direction, x), expected, atol=1e-6)
    assert_allclose(gradient(lambda x: op(x, labels)[1] * direction, x), expected, atol=1e-6)


def test_a_masked_class_without_a_label_costs_nothing(run, gradient):
    inputs = np.float32([[0, 0, -INF]]), np.float32([[1, 0, 0]])
    assert_allclose(run(P.SoftmaxCrossEntropyWithLogits(), *inputs)[0], [np.log(2)])
    assert_allclose(gradient(P.SoftmaxCrossEntropyWithLogits(), *inputs), [[-0.5, 0.5, 0]])


@pytest.mark.parametrize(
    "loss",
    [P.SigmoidCrossEntropyWithLogits(), lambda x, y: P.BCEWithLogitsLoss("none")(x, y, None, None)],
)
def test_extreme_logits(run, gradient, loss):
    inputs = np.float32([-INF, -1e30, 0, 1e30, INF]), np.float32([0, 1, 1, 0, 1])
    assert_allclose(run(loss, *inputs), [0, 1e30, np.log(2), 1e30, 0], rtol=1e-6)
    assert_allclose(gradient(loss, *inputs), [0, -1, -0.5, 1, 0], atol=1e-7)


def test_zero_probabilities(gradient):
    certain = np.float32([0, 1])
    assert_allclose(gradient(P.BinaryCrossEntropy("sum"), certain, certain), [1, -1])
    assert_allclose(gradient(P.KLDivLoss("sum"), np.float32([-INF, 0]), certain), [0, -1])


def test_float16_losses_are_summed_in_float32(run, gradient):
    x = np.full(1000, 300, "float16")
    assert run(P.SmoothL1Loss(reduction="mean"), x, 0 * x) == 299.5
    assert_allclose(gradient(P.SmoothL1Loss(1000.0, "sum"), x, 0 * x), 0.3, rtol=1e-3)


def test_margin_losses():
    x = np.array([[0.1, 0.2, 0.4, 0.8]])
    assert P.MultiMarginLoss()(x, np.array([3])) == pytest.approx((0.3 + 0.4 + 0.6) / 4)
    loss, is_label = P.MultilabelMarginLoss()(x, np.array([[3, 0, -1, 1]]))
    assert loss == pytest.approx((0.4 + 0.6 + 1.1 + 1.3) / 4)
    assert_array_equal(is_label, [[1, 0, 0, 1]])


def ctc_by_enumeration(log_probs, labels, blank, merge=True):
    total = 0.0
    for path in itertools.product(range(log_probs.shape[1]), repeat=len(log_probs)):
        symbols = [symbol for symbol, _ in itertools.groupby(path)] if merge else path
        if [symbol for symbol in symbols if symbol != blank] == labels:
            total += np.exp(log_probs[np.arange(len(path)), list(path)].sum())
    return -np.log(total) if total else INF


SEQUENCES, FRAMES = [[0, 1], [1, 1], [], [0, 0], [1, 0, 1], []], np.array([4, 4, 3, 2, 3, 0])


@pytest.mark.parametrize("merge", [True, False])
def test_ctc_sums_over_all_alignments(run, normal, merge):
    x = normal(4, 6, 3)
    indices = np.array([[n, k] for n, row in enumerate(SEQUENCES) for k in range(len(row))])
    values = np.array(list(itertools.chain(*SEQUENCES)))
    expected = [
        ctc_by_enumeration(log_softmax(x[: FRAMES[n], n], 1), row, 2, merge) if FRAMES[n] else 0
        for n, row in enumerate(SEQUENCES)
    ]
    x[3:, 2] = np.nan  # padding
    loss, slope = run(P.CTCLoss(ctc_merge_repeated=merge), x, indices[::-1], values[::-1], FRAMES)
    assert_allclose(loss, expected, atol=1e-12)
    assert np.isfinite(slope).all()


def test_ctc_with_more_labels_than_frames(normal):
    inputs = normal(1, 1, 3), np.array([[0, 0], [0, 1]]), np.array([0, 1]), np.array([1])
    with pytest.raises(irc.Error, match="more labels than frames"):
        P.CTCLoss()(*inputs)
    assert not any(out.any() for out in P.CTCLoss(ignore_longer_outputs_than_inputs=True)(*inputs))


def test_ctc_v2_is_the_derivative_through_a_log_softmax(run, gradient, normal):
    x, lengths = normal(4, 6, 3), np.array([len(row) for row in SEQUENCES])
    targets = np.array([row + [-1] * (3 - len(row)) for row in SEQUENCES])

    def loss(x):
        op = P.CTCLossV2(blank=2, zero_infinity=True)
        return op(P.LogSoftmax()(x), targets, FRAMES, lengths)[0]

    def reference(x):
        rows = zip(log_softmax(x, 2).swapaxes(0, 1), FRAMES, SEQUENCES, strict=True)
        return np.nan_to_num([ctc_by_enumeration(p[:t], s, 2) for p, t, s in rows], posinf=0)

    assert_allclose(run(loss, x), reference(x), atol=1e-12)
    direction = normal(*x.shape)
    difference = (reference(x + 1e-6 * direction) - reference(x - 1e-6 * direction)).sum() / 2e-6
    assert np.vdot(gradient(loss, x), direction) == pytest.approx(difference, rel=1e-6)


def test_the_transducer_sums_over_all_paths(run, normal):
    acts, labels = normal(3, 3, 3, 4), np.array([[2, 3], [0, -1], [-1, -1]])
    frames, lengths = np.array([3, 2, 1]), np.array([2, 1, 0])

    def probability(n, t, u):
        p = softmax(acts[n, t, u])
        onward = probability(n, t + 1, u) if t + 1 < frames[n] else u == lengths[n]
        return p[1] * onward + (p[labels[n, u]] * probability(n, t, u + 1) if u < lengths[n] else 0)

    costs, _ = run(P.RNNTLoss(1), acts, labels, frames, lengths)
    assert_allclose(costs, [-np.log(probability(n, 0, 0)) for n in range(3)])


@pytest.mark.slow
def test_a_mindspore_rule_computes_only_what_its_branch_needs(mindspore_rules):
    op = P.SparseSoftmaxCrossEntropyWithLogits()
    rule = irc.load(mindspore_rules / f"{op.name}_bprop.mindir").bind(op)
    inputs = ROWS[:1], LABELS[:1]
    slope, _ = rule(*inputs, op(*inputs), np.ones((), "float32"))
    assert_allclose(slope, softmax(ROWS[:1]) - [0, 0, 1], rtol=1e-5)
