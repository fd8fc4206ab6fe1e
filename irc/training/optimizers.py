"""The last stages of a step: clipping, and an optimizer with PyTorch's formulas and defaults."""

import functools
import math
from dataclasses import replace

from irc import core, dtypes
from irc.core import Tensor
from irc.core.tensor import Type
from irc.errors import ArgumentError
from irc.training.options import Options
from irc.training.step import LEARNING_RATE, Step, Tensors, listed, zeros
from irc.training.targets import matching

STEP_COUNT = "adam_step"
VELOCITY, FIRST_MOMENT, SECOND_MOMENT = ".sgd_velocity", ".adam_m", ".adam_v"
_CLIP_EPSILON = 1e-6  # PyTorch adds this to the norm


def is_state(name: str) -> bool:
    return name == STEP_COUNT or name.endswith((VELOCITY, FIRST_MOMENT, SECOND_MOMENT))


def clip(step: Step, options: Options) -> Step:
    """The step with its gradients scaled down together, if their joint norm is over the limit."""
    if options.clip_norm is None:
        return step
    wide = {name: core.widen(g) for name, g in step.gradients.items()}
    squares = [core.reduce_sum(core.real(g * core.conj(g))) for g in wide.values()]
    norm = core.sqrt(functools.reduce(core.add, squares))
    factor = core.minimum(options.clip_norm / (norm + _CLIP_EPSILON), 1)
    clipped = {k: core.cast(g * factor, step.gradients[k].dtype) for k, g in wide.items()}
    return replace(step, gradients=clipped)


def update(step: Step, options: Options) -> Step:
    """The step with the next value of each weight and piece of state in place of its gradients."""
    if options.optimizer is None:
        return replace(step, updates={})
    if others := [name for name in step.gradients if name not in step.weights]:
        raise ArgumentError(f"an optimizer updates only weights, not {listed(others)}")
    step, rate = step.with_input(LEARNING_RATE, Type(dtypes.FLOAT32, ()))
    weights = {name: core.widen(step.weights[name]) for name in step.gradients}
    gradients = {name: core.widen(gradient) for name, gradient in step.gradients.items()}
    for name, decay in _decays(list(weights), options).items():
        if options.optimizer == "adamw":
            weights[name] *= 1 - core.cast(rate, weights[name].dtype) * decay
        else:
            gradients[name] += decay * weights[name]
    method = _sgd if options.optimizer == "sgd" else _adam
    step, directions, state = method(step, gradients, options)
    updated = {
        name: core.cast(weight - rate * directions[name], step.weights[name].dtype)
        for name, weight in weights.items()
    }
    return replace(step, gradients={}, updates={**updated, **state, **step.updates})


def _decays(names: list[str], options: Options) -> dict[str, float]:
    exempt = {k for p in options.no_decay for k in matching(p, [names], "--no-decay", "target")}
    default = 0.01 if options.optimizer == "adamw" else 0
    decay = default if options.weight_decay is None else options.weight_decay
    return {name: decay for name in names if decay and name not in exempt}


def _sgd(step: Step, gradients: Tensors, options: Options) -> tuple[Step, Tensors, Tensors]:
    """The step with the state declared, the direction of each weight, and the next state."""
    if not options.momentum:
        return step, gradients, {}
    step = step.with_weights({name + VELOCITY: zeros(g) for name, g in gradients.items()})
    moved = {k: options.momentum * step.weights[k + VELOCITY] + g for k, g in gradients.items()}
    return step, moved, {name + VELOCITY: velocity for name, velocity in moved.items()}


def _adam(step: Step, gradients: Tensors, options: Options) -> tuple[Step, Tensors, Tensors]:
    (b1, b2), eps = options.betas or (0.9, 0.999), 1e-8 if options.eps is None else options.eps
    moments = {
        name + suffix: zeros(g)
        for name, g in gradients.items()
        for suffix in (FIRST_MOMENT, SECOND_MOMENT)
    }
    step = step.with_weights({STEP_COUNT: zeros(Type(dtypes.INT64, ())), **moments})
    state: dict[str, Tensor] = {STEP_COUNT: step.weights[STEP_COUNT] + 1}
    steps = core.cast(state[STEP_COUNT], dtypes.FLOAT64)  # float32's 1 - 0.999 has four good digits
    unbias = [1 / (1 - core.exp(steps * math.log(b))) if b else 1 for b in (b1, b2)]
    directions = {}
    for name, g in gradients.items():
        m = state[name + FIRST_MOMENT] = b1 * step.weights[name + FIRST_MOMENT] + (1 - b1) * g
        v = b2 * step.weights[name + SECOND_MOMENT] + (1 - b2) * (g * g)
        state[name + SECOND_MOMENT] = v
        first, second = (core.cast(factor, g.dtype) for factor in unbias)
        directions[name] = m * first / (core.sqrt(v * second) + eps)
    return step, directions, state
