"""Losses that sum over the alignments of a label sequence to frames: CTC and the RNN transducer.

Each is a forward recursion in log space, vectorized over the batch and the lattice. Its reverse
pass is the backward recursion, so only the first is written out.
"""

from collections.abc import Callable
from typing import Any

from irc import core, dims
from irc.core import Tensor
from irc.core.primitives import fused
from irc.errors import ArgumentError
from irc.nn.checks import Sizes, checked, guarded, lengths_up_to, shaped
from irc.nn.precision import on_floats
from irc.ops.attributes import non_negative, one_of
from irc.ops.base import operator, pullback
from irc.ops.layout import gradient_of

_NEVER = -1e30  # log 0; with -inf itself, the gradient of an unreachable state would be NaN
_INFINITY = float("inf")


def _log_sum(*terms: Tensor) -> Tensor:
    stacked = core.stack(terms)
    top = core.stop_gradient(core.reduce_max(stacked, 0))
    return top + core.log(core.reduce_sum(core.exp(stacked - top), 0))


def _finite(log_probs: Tensor) -> Tensor:
    return core.where(log_probs < _NEVER, _NEVER, log_probs)


def _is_never(log_prob: Tensor) -> Tensor:
    return log_prob < _NEVER / 2


def _moved_right(rows: Tensor, count: int) -> Tensor:
    filler = core.full((rows.shape[0], count), _NEVER, rows.dtype)
    return core.slice_axis(core.concat([filler, rows], 1), 1, 0, rows.shape[1])


def _at_start(shape: Any, dtype: Any) -> Tensor:
    return core.cast(
        core.broadcast_to(core.where(core.iota(shape, 1) == 0, 0, _NEVER), shape), dtype
    )


def _labels_within(labels: Tensor, lengths: Tensor, classes: Any, blank: int) -> Tensor:
    """The labels, with blanks in place of whatever pads them."""
    if dims.less(classes - 1, blank):
        raise ArgumentError(f"the blank must be less than the {classes} classes, got {blank}")
    listed = core.iota(labels.shape, 1) < core.expand_dims(lengths, 1)
    labels = core.where(listed, core.as_indices(labels), blank)
    message = f"a label must be from 0 to {classes - 1}"
    return guarded(labels, (labels >= 0) & (labels < classes), message)


def _with_gradient(loss: Callable[[Tensor], Tensor], x: Tensor) -> tuple[Tensor, Tensor]:
    losses = loss(x)
    return losses, pullback(loss, [x], core.ones_like(losses))[0]


def _in_use(x: Tensor, frames: Tensor) -> Tensor:
    """Whether each frame of a (T, N, C) array is within its sequence."""
    return core.expand_dims(core.iota(x.shape[:2], 0) < frames, 2)


def _ctc(
    log_probs: Tensor,
    labels: Tensor,
    frames: Tensor,
    lengths: Tensor,
    blank: Any,
    merge: bool = True,
) -> tuple[Tensor, Tensor]:
    """Each sequence's log likelihood, and the (T, N, 2 S + 1) forward variables."""
    batch, longest = labels.shape
    pairs = core.stack([core.full_like(labels, blank), labels], 2)
    last = core.full((batch, 1), blank, labels.dtype)
    states = core.concat([core.reshape(pairs, (batch, 2 * longest)), last], 1)
    may_skip = is_label = core.iota(states.shape, 1) % 2 == 1
    if merge:
        two_back = core.slice_axis(core.pad(states, [(0, 0), (2, 0)]), 1, 0, states.shape[1])
        may_skip = is_label & (states != two_back)
    emissions = _finite(core.take_along(log_probs, core.expand_dims(states, 0), 2))

    def step(carry: list[Tensor], row: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        (alpha,), (emission, is_running) = carry, row
        stay = alpha if merge else core.where(is_label, _NEVER, alpha)
        skip = core.where(may_skip, _moved_right(alpha, 2), _NEVER)
        reached = _log_sum(stay, _moved_right(alpha, 1), skip) + emission
        alpha = core.where(is_running, reached, alpha)
        return [alpha], [alpha]

    start = _at_start(states.shape, log_probs.dtype)
    (alpha,), (alphas,) = core.scan(step, [start], [emissions, _in_use(log_probs, frames)])
    end = core.expand_dims(2 * lengths, 1)
    endings = (core.take_along(a, end, 1) for a in (alpha, _moved_right(alpha, 1)))
    return core.squeeze(_log_sum(*endings), 1), alphas


def _dense_labels(
    indices: Tensor, values: Tensor, x: Tensor, collapse: bool
) -> tuple[Tensor, Tensor]:
    """Sparse labels as padded rows of at most T, and each row's full length."""
    (time, batch, classes), count = x.shape, checked(values, "labels_values", rank=1).shape[0]
    rows, places = core.unstack(core.as_indices(shaped(indices, [count, 2], "labels_indices")), 1)
    rows = guarded(rows, (rows >= 0) & (rows < batch) & (places >= 0), "a label's index is outside")
    order = core.argsort(rows * (core.reduce_max(core.pad(places, [(0, 1)])) + 1) + places)
    rows, values = core.take(rows, order), core.take(core.as_indices(values), order)
    kept = values != classes - 1
    if collapse:
        key = rows * classes + values + 1
        kept = kept & (key != core.slice_axis(core.pad(key, [(1, 0)]), 0, 0, count))
    lengths = core.index_add(rows, core.cast(kept, "int64"), batch)
    starts = core.cumsum(lengths, 0, exclusive=True)
    places = core.cumsum(kept, 0, exclusive=True) - core.take(starts, rows)
    width = dims.minimum(count, time)
    slots = core.where(kept & (places < width), rows * width + places, -1)
    return core.reshape(core.segment_sum(values, slots, batch * width), (batch, width)), lengths


def _ctc_of_logits(
    x: Tensor,
    labels_indices: Tensor,
    labels_values: Tensor,
    sequence_length: Tensor,
    preprocess_collapse_repeated: bool,
    ctc_merge_repeated: bool,
    ignore_longer_outputs_than_inputs: bool,
) -> tuple[Tensor, Tensor]:
    time, batch, classes = checked(x, "x", rank=3).shape
    frames = lengths_up_to(sequence_length, batch, time, "sequence_length")
    labels, lengths = _dense_labels(labels_indices, labels_values, x, preprocess_collapse_repeated)
    fits = lengths <= frames
    if not ignore_longer_outputs_than_inputs:
        lengths = guarded(lengths, fits, "a sequence has more labels than frames")
    lengths = core.where(fits, lengths, 0)
    labels = _labels_within(labels, lengths, classes, classes - 1)

    def loss(logits: Tensor) -> Tensor:
        log_probs = fused.log_softmax(core.where(_in_use(logits, frames), logits, 0))
        total, _ = _ctc(log_probs, labels, frames, lengths, classes - 1, ctc_merge_repeated)
        return core.where(fits, core.where(_is_never(total), _INFINITY, -total), 0)

    return _with_gradient(loss, x)


@operator("CTCLoss")
@on_floats
def ctc_loss(
    x: Tensor,
    labels_indices: Tensor,
    labels_values: Tensor,
    sequence_length: Tensor,
    *,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
) -> tuple[Tensor, Tensor]:
    """Each sequence's CTC loss from (T, N, C) logits, and its gradient. The blank is class C - 1.

    More labels than frames is an error, or if ignored a loss of 0. A sequence with no alignment
    has an infinite loss and a zero gradient.
    """
    return _ctc_of_logits(
        x,
        labels_indices,
        labels_values,
        sequence_length,
        preprocess_collapse_repeated,
        ctc_merge_repeated,
        ignore_longer_outputs_than_inputs,
    )


@operator("CTCLossGradGrad")
def ctc_loss_grad_grad(
    g: Tensor,
    x: Tensor,
    labels_indices: Tensor,
    labels_values: Tensor,
    sequence_length: Tensor,
    *,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
) -> Tensor:
    """The Hessian times g, which is the cotangent of CTCLoss's second result."""
    labels = labels_indices, labels_values, sequence_length
    settings = preprocess_collapse_repeated, ctc_merge_repeated, ignore_longer_outputs_than_inputs
    return gradient_of(lambda x: _ctc_of_logits(x, *labels, *settings)[1], x, g)


def _ctc_of_log_probs(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Sizes,
    target_lengths: Sizes,
    blank: int,
    zero_infinity: bool = False,
) -> tuple[Tensor, Tensor]:
    time, batch, classes = checked(log_probs, "log_probs", rank=3).shape
    targets = shaped(targets, [batch, "S"], "the targets")
    frames = lengths_up_to(input_lengths, batch, time, "input_lengths")
    lengths = lengths_up_to(target_lengths, batch, targets.shape[1], "target_lengths")
    in_use = _in_use(log_probs, frames)
    log_probs = core.where(in_use, log_probs, 0)
    labels = _labels_within(targets, lengths, classes, blank)
    total, alphas = _ctc(log_probs, labels, frames, lengths, blank)
    # This adds nothing to the loss, and exp(log_probs) to its gradient.
    mass = core.reduce_sum(core.exp(core.minimum(log_probs, 60)), (0, 2))
    losses = (mass - core.stop_gradient(mass)) - total
    is_void = ~in_use | _is_never(alphas)
    is_void |= core.iota(alphas.shape, 2) > core.expand_dims(2 * lengths, 1)
    return (
        core.where(_is_never(total), 0 if zero_infinity else _INFINITY, losses),
        core.swapaxes(core.where(is_void, -_INFINITY, alphas), 0, 1),
    )


@operator("CTCLossV2", blank=non_negative, reduction=one_of("none"))
@on_floats
def ctc_loss_v2(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Sizes,
    target_lengths: Sizes,
    *,
    blank: int = 0,
    reduction: str = "none",
    zero_infinity: bool = False,
) -> tuple[Tensor, Tensor]:
    """Each sequence's CTC loss from (T, N, C) log-probabilities, and the (N, T, 2 S + 1) log alpha.

    The gradient is exp(log_probs) - posterior, as in MindSpore and PyTorch: the derivative once it
    has passed through a log-softmax. A sequence with no alignment gets a zero gradient.
    """
    return _ctc_of_log_probs(
        log_probs, targets, input_lengths, target_lengths, blank, zero_infinity
    )


@operator("CTCLossV2Grad", blank=non_negative, reduction=one_of("none"))
def ctc_loss_v2_grad(
    dy: Tensor,
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Sizes,
    target_lengths: Sizes,
    losses: Tensor,
    log_alpha: Tensor,
    *,
    blank: int,
    reduction: str = "none",
    zero_infinity: bool = False,
) -> Tensor:
    """The gradient of CTCLossV2's log_probs. Its two results are not read."""
    sequences = targets, input_lengths, target_lengths
    return gradient_of(lambda x: _ctc_of_log_probs(x, *sequences, blank)[0], log_probs, dy)


@operator("CTCLossV2AlphaGrad", blank=non_negative)
def ctc_loss_v2_alpha_grad(
    d_log_alpha: Tensor,
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Sizes,
    target_lengths: Sizes,
    *,
    blank: int = 0,
) -> Tensor:
    """The gradient of log_probs from the cotangent of CTCLossV2's second result."""
    sequences = targets, input_lengths, target_lengths
    return gradient_of(lambda x: _ctc_of_log_probs(x, *sequences, blank)[1], log_probs, d_log_alpha)


def _transducer(
    log_probs: Tensor, labels: Tensor, frames: Tensor, lengths: Tensor, blank: int
) -> Tensor:
    """Each sequence's log likelihood, one anti-diagonal t + u of the lattice at a time."""
    batch, time, places, _ = log_probs.shape
    following = core.expand_dims(core.pad(labels, [(0, 0), (0, 1)]), (1, 3))
    moves = core.slice_axis(log_probs, 3, blank, 1), core.take_along(log_probs, following, 3)
    lattice = (1, time + places - 1, places)
    t = core.iota(lattice, 1) - core.iota(lattice, 2)
    inside = (t >= 0) & (t < time)

    def diagonals(move: Tensor) -> Tensor:
        skewed = core.take_along(_finite(core.squeeze(move, 3)), core.where(inside, t, 0), 1)
        return core.swapaxes(core.where(inside, skewed, _NEVER), 0, 1)

    def step(carry: list[Tensor], row: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        by_blank, by_label = (carry[0] + move for move in row)
        return [_log_sum(by_blank, _moved_right(by_label, 1))], [by_blank]

    start = _at_start((batch, places), log_probs.dtype)
    _, (exits,) = core.scan(step, [start], [diagonals(move) for move in moves])
    last = core.take_along(exits, core.expand_dims(frames - 1 + lengths, (0, 2)), 0)
    return core.reshape(core.take_along(last, core.expand_dims(lengths, (0, 2)), 2), batch)


def _rnnt(
    acts: Tensor, labels: Tensor, input_lengths: Tensor, label_lengths: Tensor, blank_label: int
) -> tuple[Tensor, Tensor]:
    batch, time, places, classes = checked(acts, "acts", rank=4).shape
    frames = lengths_up_to(input_lengths, batch, time, "input_lengths", least=1)
    lengths = lengths_up_to(label_lengths, batch, places - 1, "label_lengths")
    labels = shaped(labels, [batch, places - 1], "the labels")
    labels = _labels_within(labels, lengths, classes, blank_label)
    in_use = core.iota(acts.shape, 1) < core.expand_dims(frames, (1, 2, 3))
    in_use &= core.iota(acts.shape, 2) <= core.expand_dims(lengths, (1, 2, 3))

    def loss(logits: Tensor) -> Tensor:
        log_probs = fused.log_softmax(core.where(in_use, logits, 0))
        total = _transducer(log_probs, labels, frames, lengths, blank_label)
        return core.where(_is_never(total), _INFINITY, -total)

    return _with_gradient(loss, acts)


@operator("RNNTLoss", blank_label=non_negative)
@on_floats
def rnnt_loss(
    acts: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    *,
    blank_label: int = 0,
) -> tuple[Tensor, Tensor]:
    """Each sequence's transducer loss (Graves, 2012), and its gradient with respect to `acts`.

    `acts` holds (B, T, U, V) logits, to which a log-softmax over V is applied; the labels are
    (B, U - 1). Every alignment ends with a blank at the last frame.
    """
    return _rnnt(acts, labels, input_lengths, label_lengths, blank_label)


@operator("RNNTLossGradGrad", blank_label=non_negative)
def rnnt_loss_grad_grad(
    g: Tensor,
    acts: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    *,
    blank_label: int = 0,
) -> Tensor:
    """The Hessian times g, which is the cotangent of RNNTLoss's second result."""
    sequences = labels, input_lengths, label_lengths
    return gradient_of(lambda x: _rnnt(x, *sequences, blank_label)[1], acts, g)
