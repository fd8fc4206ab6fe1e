"""The gradients of a step's targets, and the reason when one has none."""

from collections.abc import Sequence
from dataclasses import replace

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.reverse import cotangents
from irc.core.tensor import Equation
from irc.errors import GradientError
from irc.runtime.model import Model
from irc.training.options import Options
from irc.training.rewriting import inlined
from irc.training.step import Step, listed
from irc.transforms.rules import Rules

_STEPWISE = ("Ceil", "Floor", "FloorDiv", "Round", "Sign", "StopGradient", "TruncateDiv")


def differentiate(step: Step, model: Model, options: Options) -> Step:
    """The step with gradients. A target that the result does not depend on is left out."""
    sinks = step.sinks or model.output_names
    if blocked := model.barriers(step.sources, sinks, stepwise=False):
        raise GradientError(
            f"the gradient cannot pass these nodes; --freeze what comes before them:{blocked}"
        )
    ys, targets = [step.outputs[name] for name in step.cotangents], list(step.targets.values())
    found = cotangents(ys, list(step.cotangents.values()), targets, Rules(options.rules))
    gradients = dict(zip(step.targets, found, strict=True))
    absent = [name for name, gradient in gradients.items() if gradient is None]
    read = {*ys, *(x for equation in step.graph(ys).equations for x in equation.inputs)}
    constant = [
        name for name in absent if (x := step.targets[name]) in read or dims.same(x.size, 0)
    ]
    if stopped := _stopped(step, constant):
        nodes = model.barriers(stopped, sinks, stepwise=True)
        raise GradientError(
            f"no gradient reaches {listed(stopped)}: the way passes an operation that has "
            f"none. Leave them out with --freeze{':' if nodes else ''}{nodes}"
        )
    gradients |= {name: core.zeros_like(step.targets[name]) for name in constant}
    present = {name: gradient for name, gradient in gradients.items() if gradient is not None}
    absent = [name for name in absent if name not in present]
    if unused := [name for name in absent if name in options.wrt or not present]:
        subject = listed(step.sinks) or "the loss"
        raise GradientError(f"{subject} does not depend on {listed(unused)}")
    left_out = dict.fromkeys(absent, "tensors that the result does not depend on")
    return replace(step, gradients=present, left_out={**step.left_out, **left_out})


def _stopped(step: Step, names: Sequence[str]) -> list[str]:
    """Of targets that got no gradient, those whose gradient is not simply zero.

    The way from them to the result passes a step function, an integer or control flow; or the
    primitives would give a gradient, and an operator's rule withholds it.
    """
    if not names:
        return []
    step = step.rewritten(inlined)
    ys = [step.outputs[name] for name in step.cotangents]
    needed, blocked = set(ys), set[Tensor]()
    for equation in reversed(step.graph(ys).equations):
        if not needed.isdisjoint(equation.outputs):
            needed.update(equation.inputs)
            if _is_stepwise(equation) or not blocked.isdisjoint(equation.outputs):
                blocked.update(equation.inputs)
    stopped = [name for name in names if step.targets[name] in blocked]
    rest = [name for name in names if name not in stopped]
    found = cotangents(ys, list(step.cotangents.values()), [step.targets[name] for name in rest])
    return stopped + [name for name, g in zip(rest, found, strict=True) if g is not None]


def _is_stepwise(equation: Equation) -> bool:
    primitive = equation.primitive
    is_smooth = all(dtypes.is_inexact(y.dtype) for y in equation.outputs)
    return primitive.name in _STEPWISE or primitive.multiple or not is_smooth
