"""Choosing what a step differentiates: a built-in loss, the model's own, or its outputs.

Each built-in loss is a mean, as PyTorch's are by default.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.tensor import Type
from irc.errors import ArgumentError, GradientError
from irc.nn import losses as nn
from irc.training.logits import SIGMOID, SOFTMAX, class_axis, logits_of
from irc.training.options import Options
from irc.training.step import GRAD, LABELS, LOSS, Step, floats
from irc.training.targets import matching


@dataclass
class Loss:
    labels: Type
    of_labels: Callable[[Tensor], tuple[Tensor, Tensor]]  # the mean, and its number of terms
    description: str
    bound: range | None = None  # of the labels' values


def _mean_cross_entropy(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    flat = labels.flatten()
    rows = core.reshape(scores, (flat.shape[0], scores.shape[-1]))
    loss = core.cast(nn.cross_entropy(rows, flat), rows.dtype)
    return loss, core.reduce_sum(core.cast(flat != nn.IGNORED, dtypes.FLOAT64))


def _classes(scores: Tensor) -> range | None:
    return range(count) if isinstance(count := scores.shape[-1], int) else None


def cross_entropy(y: Tensor, options: Options) -> Loss:
    given = options.class_axis
    axis = class_axis(y) if given is None else core.normalize_axis(given, y.ndim)
    logits, source = logits_of(y, SOFTMAX, axis, options.output_holds)
    scores = core.moveaxis(logits, axis, -1)
    return Loss(
        Type(dtypes.INT64, scores.shape[:-1]),
        lambda labels: _mean_cross_entropy(scores, labels),
        f"cross-entropy of {source}, with the classes on axis {axis}",
        _classes(scores),
    )


def causal_lm(y: Tensor, options: Options) -> Loss:
    if y.ndim < 2:
        raise ArgumentError(f"causal-lm needs (..., tokens, vocabulary), got {y.describe()}")
    logits, source = logits_of(y, SOFTMAX, y.ndim - 1, options.output_holds)

    def of_labels(labels: Tensor) -> tuple[Tensor, Tensor]:
        # Shifting the labels, and ignoring the last position, spares a copy of the logits.
        end = core.full((*labels.shape[:-1], 1), nn.IGNORED, labels.dtype)
        shifted = core.slice_axis(core.concat([labels, end], -1), -1, 1, labels.shape[-1])
        return _mean_cross_entropy(logits, shifted)

    description = f"cross-entropy of {source} against the next token's label"
    return Loss(Type(dtypes.INT64, y.shape[:-1]), of_labels, description, _classes(y))


def _mean(terms: Tensor, dtype: dtypes.DType) -> tuple[Tensor, Tensor]:
    return core.cast(core.reduce_mean(terms), dtype), core.asarray(math.prod(terms.shape))


def mean_squared_error(y: Tensor, options: Options) -> Loss:
    def of_labels(labels: Tensor) -> tuple[Tensor, Tensor]:
        return _mean(core.square(core.widen(y) - labels), y.dtype)

    return Loss(y.type, of_labels, "mean squared error")


def binary_cross_entropy(y: Tensor, options: Options) -> Loss:
    logits, source = logits_of(y, SIGMOID, None, options.output_holds)

    def of_labels(labels: Tensor) -> tuple[Tensor, Tensor]:
        return _mean(nn.logistic_loss(core.widen(logits), core.widen(labels)), y.dtype)

    return Loss(y.type, of_labels, f"binary cross-entropy of {source}", range(2))


_LOSSES = {
    "cross-entropy": cross_entropy,
    "causal-lm": causal_lm,
    "mse": mean_squared_error,
    "bce": binary_cross_entropy,
}


def chosen_outputs(step: Step, options: Options) -> list[str]:
    candidates = list(floats(step.outputs))
    picked = [k for p in options.of for k in matching(p, [candidates], "--of", "float output")]
    names = list(dict.fromkeys(picked or candidates))
    if not names:
        raise GradientError("it has no float output to differentiate")
    return names


def attach_objective(step: Step, options: Options) -> Step:
    """The step with a cotangent for each output that is differentiated."""
    names = chosen_outputs(step, options)
    first, y = names[0], step.outputs[names[0]]
    if options.loss is not None:
        if options.of and names[1:]:
            raise ArgumentError(f"a loss takes one output, but --of names {len(names)}")
        return _with_loss(step, first, _LOSSES[str(options.loss)](y, options))
    if len(names) == 1 and dtypes.is_float(y.dtype) and dims.same_shape(y.shape or (1,), (1,)):
        return replace(
            step,
            outputs={first: y},
            cotangents={first: core.ones_like(y)},
            sinks=names,
            objective=f"the output {first!r}, as the loss",
        )
    if options.of:
        step = replace(step, outputs={name: step.outputs[name] for name in names})
    return _with_cotangents(step, names)


def _with_loss(step: Step, name: str, loss: Loss) -> Step:
    step, labels = step.with_input(LABELS, loss.labels)
    value, count = loss.of_labels(labels)
    return replace(
        step,
        outputs={LOSS: value},
        cotangents={LOSS: core.ones_like(value)},
        count=count,
        bounds={} if loss.bound is None else {LABELS: loss.bound},
        sinks=[name],
        objective=f"a loss on the output {name!r}: {loss.description}",
    )


def _with_cotangents(step: Step, names: list[str]) -> Step:
    cotangents = {}
    for name in names:
        step, cotangents[name] = step.with_input(name + GRAD, step.outputs[name].type)
    described = ", ".join(f"{name!r} (with the input {name + GRAD!r})" for name in names)
    noun = "outputs" if names[1:] else "output"
    return replace(step, cotangents=cotangents, sinks=names, objective=f"the {noun} {described}")
