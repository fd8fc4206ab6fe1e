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
from irc.training.unused_rules import WatchedRules

_STEPWISE = ("Ceil", "Floor", "FloorDiv", "Round", "Sign", "StopGradient", "TruncateDiv")


def differentiate(step: Step, model: Model, options: Options) -> Step:
    """The step with gradients. A target that the result does not depend on is left out."""
    sinks = step.sinks or model.output_names
    if blocked := model.barriers(step.sources, sinks, stepwise=False, stops=step.stops):
        advice = "" if options.straight_through else "pass them with --straight-through, or "
        raise GradientError(
            f"the gradient cannot pass these nodes; {advice}--freeze what comes before them:"
            + blocked
        )
    ys, targets = [step.outputs[name] for name in step.cotangents], list(step.targets.values())
    rules = WatchedRules(options.rules)
    found = cotangents(ys, list(step.cotangents.values()), targets, rules)
    rules.warn_of_unused()
    gradients = dict(zip(step.targets, found, strict=True))
    absent = [name for name, gradient in gradients.items() if gradient is None]
    read = _read_by(step, ys) if absent else set()
    constant = [
        name for name in absent if (x := step.targets[name]) in read or dims.same(x.size, 0)
    ]
    if stopped := _stopped(step, constant):
        nodes = model.barriers(stopped, sinks, stepwise=True, stops=step.stops)
        raise GradientError(
            f"no gradient reaches {listed(stopped)}: the way passes an operation that has "
            f"none. Leave them out with --freeze{':' if nodes else ''}{nodes}"
        )
    gradients |= {name: core.zeros_like(step.targets[name]) for name in constant}
    present = {name: gradient for name, gradient in gradients.items() if gradient is not None}
    absent = [name for name in absent if name not in present]
    past_stops = ", but for what --stop cuts off" if step.stops else ""
    if unused := [name for name in absent if name in options.wrt or not present]:
        subject = listed(step.sinks) or "the loss"
        raise GradientError(f"{subject} does not depend on {listed(unused)}{past_stops}")
    left_out = dict.fromkeys(absent, f"tensors that the result does not depend on{past_stops}")
    return replace(step, gradients=present, left_out={**step.left_out, **left_out})


def _read_by(step: Step, ys: Sequence[Tensor]) -> set[Tensor]:
    """The tensors that the ys are computed from. Once stops are asked for, no way passes one."""
    read = set(ys)
    for equation in reversed(step.graph(ys).equations):
        is_cut = step.stops and equation.primitive.name == "StopGradient"
        if not is_cut and not (step.stops and read.isdisjoint(equation.outputs)):
            read.update(equation.inputs)
    return read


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
