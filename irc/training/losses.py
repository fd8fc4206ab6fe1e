"""Losses to attach to a model's output. Each is a mean, as PyTorch's are by default."""

from collections.abc import Callable
from dataclasses import dataclass

from irc import core, dtypes
from irc.core import Array, Tensor
from irc.core.tensor import Type
from irc.errors import ArgumentError
from irc.onnx.importer.operators.activations import softplus
from irc.onnx.importer.operators.losses import softmax_cross_entropy

IGNORED_LABEL = -100


@dataclass
class Loss:
    labels: Type
    of_labels: Callable[[Array], Array]
    description: str


def _logits(y: Tensor, squashing: str, **params: int) -> tuple[Array, str]:
    """A model may end in the function that the loss applies itself; it is not applied twice."""
    equation = y.equation
    if equation and equation.primitive.name == squashing and equation.params == params:
        return equation.inputs[0], f"the logits before its {squashing}"
    return y, "its logits"


def _class_axis(y: Tensor) -> int:
    """Images are (N, classes, ...), and a language model's scores (N, tokens, classes)."""
    is_fixed = [isinstance(size, int) for size in y.shape]
    if y.ndim > 3 or (y.ndim == 3 and is_fixed[1] and not is_fixed[2]):
        return 1
    return -1


def cross_entropy(y: Tensor, class_axis: int | None) -> Loss:
    if not y.ndim:
        raise ArgumentError("cross-entropy needs an axis of classes, but the output is a scalar")
    axis = core.normalize_axis(_class_axis(y) if class_axis is None else class_axis, y.ndim)
    logits, source = _logits(y, "Softmax", axis=axis)
    scores = core.moveaxis(logits, axis, -1)

    def of_labels(labels: Array) -> Array:
        flat = labels.flatten()
        rows = core.reshape(scores, (flat.shape[0], y.shape[axis]))
        return softmax_cross_entropy(rows, flat, ignore_index=IGNORED_LABEL)[0]

    description = f"cross-entropy of {source}, with the classes on axis {axis}"
    return Loss(Type(dtypes.INT64, scores.shape[:-1]), of_labels, description)


def mean_squared_error(y: Tensor, class_axis: int | None) -> Loss:
    def of_labels(labels: Array) -> Array:
        return core.cast(core.reduce_mean(core.square(core.widen(y) - labels)), y.dtype)

    return Loss(y.type, of_labels, "mean squared error")


def binary_cross_entropy(y: Tensor, class_axis: int | None) -> Loss:
    logits, source = _logits(y, "Sigmoid")

    def of_labels(labels: Array) -> Array:
        wide = core.widen(logits)
        return core.cast(core.reduce_mean(softplus(wide) - wide * labels), y.dtype)

    return Loss(y.type, of_labels, f"binary cross-entropy of {source}")


LOSSES = {"cross-entropy": cross_entropy, "mse": mean_squared_error, "bce": binary_cross_entropy}
