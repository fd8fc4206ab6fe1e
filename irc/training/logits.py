"""What a model's output holds, and which of its axes has the classes.

A model may end in the Softmax or Sigmoid that a loss applies itself. Applying it twice, or along
another axis, gives a plausible loss and wrong gradients, so an unclear case is refused.
"""

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.primitives.convolution import CONV, CONV_INPUT
from irc.core.primitives.reductions import MATMUL, SUM
from irc.core.tensor import Equation
from irc.errors import ArgumentError
from irc.training.provenance import VIEWS, axis_after, last_maker, maker, makers

SOFTMAX, SIGMOID = "Softmax", "Sigmoid"
_LOGARITHMS = ("Log", "Log1p", "LogSoftmax")


def before(y: Tensor, squashing: str) -> Tensor | None:
    """The logits in y's layout, if y is a view of their Softmax or Sigmoid."""
    chain = list(makers(y))
    if not chain or chain[-1].primitive.name != squashing:
        return None
    logits = chain[-1].inputs[0]
    for view in reversed(chain[:-1]):
        (logits,) = view.primitive.apply([logits], view.params)
    return logits


def may_be_probabilities(y: Tensor) -> bool:
    """Whether all that varies in y comes out of a Softmax, a Sigmoid or a division by a sum."""
    pending, seen, is_squashed = [y], {y}, False
    while pending:
        equation = maker(pending.pop())
        if equation is None or equation.primitive.name in _LOGARITHMS:
            return False
        if equation.primitive.name in (SOFTMAX, SIGMOID) or _normalizes(equation):
            is_squashed = True
            continue
        varying = {x for x in equation.inputs if x.value is None and dtypes.is_float(x.dtype)}
        pending += varying - seen
        seen |= varying
    return is_squashed


def _normalizes(equation: Equation) -> bool:
    """Whether it divides an exponential by a sum, as a Softmax that is written out does."""
    if equation.primitive is not core.divide.primitive:
        return False
    above, below = map(last_maker, equation.inputs)
    return bool(above and below and (above.primitive, below.primitive) == (core.exp.primitive, SUM))


def softmax_axis(y: Tensor) -> int | None:
    """The axis of y along which a final Softmax or LogSoftmax normalizes."""
    chain = list(makers(y))
    if not chain or chain[-1].primitive.name not in (SOFTMAX, "LogSoftmax"):
        return None
    return axis_after(chain[:-1], chain[-1].params["axis"])


def _feature_axis(y: Tensor) -> int | None:
    """The axis of y that the last layer's outputs lie along, if only views and maps follow it."""
    views: list[Equation] = []
    while (equation := maker(y)) is not None:
        if equation.primitive in (CONV, CONV_INPUT):
            return axis_after(views, 1)
        if equation.primitive is MATMUL:
            is_layer = equation.inputs[1].ndim == 2 and equation.inputs[1].value is None
            return axis_after(views, y.ndim - 1) if is_layer else None
        whole = [x for x in equation.inputs if x.equation and dims.same_shape(x.shape, y.shape)]
        if equation.primitive in VIEWS:
            views.append(equation)
            y = equation.inputs[0]
        elif equation.primitive.elementwise and len(whole) == 1:
            y = whole[0]
        else:
            break
    return None


def class_axis(y: Tensor) -> int:
    """Images are (N, classes, ...) or (N, ..., classes), and text is (N, tokens, classes)."""
    if not y.ndim:
        raise ArgumentError("cross-entropy needs an axis of classes, but the output is a scalar")
    if (axis := softmax_axis(y)) is not None:
        return axis
    last = y.ndim - 1
    if y.ndim < 3:
        return last
    fixed = [k for k in range(1, y.ndim) if isinstance(y.shape[k], int) and y.shape[k] > 1]
    if (axis := _feature_axis(y)) in fixed:
        return int(axis)
    if len(fixed) == 1:
        return fixed[0]
    usual = last if y.ndim == 3 else 1
    # If the classes were at the other end, the labels' shape would show it.
    if usual in fixed and y.shape[1:last] != y.shape[2:]:
        return usual
    raise ArgumentError(
        f"it is not clear which axis of the {y.describe()} output has the classes; "
        "name it with --class-axis"
    )


def logits_of(y: Tensor, squashing: str, axis: int | None, holds: str | None) -> tuple[Tensor, str]:
    """The logits for a loss that applies `squashing` along the axis, and what they are."""
    if holds == "logits":
        return y, "its logits"
    found = before(y, squashing) if squashing == SIGMOID or softmax_axis(y) == axis else None
    if found is not None:
        return found, f"the logits before its {squashing}"
    if holds == "probabilities":
        p = core.widen(y)
        tiniest = 1e-37  # float32's smallest normal number, about
        logs = core.log(p + tiniest)
        if squashing == SIGMOID:
            logs = logs - core.log((1 - p) + tiniest)
        return logs, "its probabilities"
    if may_be_probabilities(y):
        raise ArgumentError(
            "the output comes from a Softmax or Sigmoid, but not as this loss would apply it, so "
            "it is not clear what it holds; say which with --output-holds logits|probabilities"
        )
    return y, "its logits"
