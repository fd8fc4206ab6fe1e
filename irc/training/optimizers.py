"""The last stages of a step: clipping, and an optimizer with PyTorch's formulas and defaults."""

import functools
import math
from dataclasses import replace

from irc import core, dtypes
from irc.core import Tensor
from irc.core.tensor import Type
from irc.errors import ArgumentError
from irc.nn import optimizers as nn
from irc.training.options import Options
from irc.training.step import LEARNING_RATE, Step, Tensors, listed, zeros
from irc.training.targets import matching

STEP_COUNT = "adam_step"
VELOCITY, FIRST_MOMENT, SECOND_MOMENT = ".sgd_velocity", ".adam_m", ".adam_v"
_MOMENTS = (FIRST_MOMENT, SECOND_MOMENT)
_CLIP_EPSILON = 1e-6  # PyTorch adds this to the norm


def is_state(name: str) -> bool:
    return name == STEP_COUNT or name.endswith((VELOCITY, *_MOMENTS))


def clip(step: Step, options: Options) -> Step:
    """The step with its gradients scaled down together, if their joint norm is over the limit."""
    if options.clip_norm is None:
        return step
    wide = map(core.widen, step.gradients.values())
    squares = [core.reduce_sum(core.real(g * core.conj(g))) for g in wide]
    norm = core.sqrt(functools.reduce(core.add, squares))
    factor = core.minimum(options.clip_norm / (norm + _CLIP_EPSILON), 1)
    clipped = {k: g * core.cast(factor, g.dtype) for k, g in step.gradients.items()}
    return replace(step, gradients=clipped)


def check_weights(step: Step) -> None:
    if others := [name for name in step.gradients if name not in step.weights]:
        raise ArgumentError(f"an optimizer updates only weights, not {listed(others)}")


def update(step: Step, options: Options) -> Step:
    """The step with the next value of each weight and piece of state in place of its gradients."""
    if options.optimizer is None:
        return step if options.train_mode else replace(step, updates={})
    check_weights(step)
    step, rate = step.with_input(LEARNING_RATE, Type(dtypes.FLOAT32, ()))
    weights, gradients = {name: step.weights[name] for name in step.gradients}, {**step.gradients}
    for name, decay in _decays(list(weights), options).items():
        if options.optimizer == "adamw":
            weights[name] = weights[name] * (1 - core.cast(rate, weights[name].dtype) * decay)
        else:
            gradients[name] = gradients[name] + decay * weights[name]
    method = _sgd if options.optimizer == "sgd" else _adam
    step, moved, state = method(step, weights, gradients, rate, options)
    return replace(step, gradients={}, updates={**moved, **state, **step.updates})


def _decays(names: list[str], options: Options) -> dict[str, float]:
    exempt = {k for p in options.no_decay for k in matching(p, [names], "--no-decay", "target")}
    default = 0.01 if options.optimizer == "adamw" else 0
    decay = default if options.weight_decay is None else options.weight_decay
    return {name: decay for name in names if decay and name not in exempt}


def _sgd(
    step: Step, weights: Tensors, gradients: Tensors, rate: Tensor, options: Options
) -> tuple[Step, Tensors, Tensors]:
    """The step with the state declared, the next weights, and the next state."""
    if not options.momentum:
        return step, {name: weights[name] - rate * g for name, g in gradients.items()}, {}
    step = step.with_weights({name + VELOCITY: zeros(g) for name, g in gradients.items()})
    moved, state = {}, {}
    for name, g in gradients.items():
        moved[name], state[name + VELOCITY] = nn.momentum_step(
            weights[name], step.weights[name + VELOCITY], g, rate, options.momentum
        )
    return step, moved, state


def _adam(
    step: Step, weights: Tensors, gradients: Tensors, rate: Tensor, options: Options
) -> tuple[Step, Tensors, Tensors]:
    betas, eps = options.betas or (0.9, 0.999), 1e-8 if options.eps is None else options.eps
    moments = {k + end: zeros(g) for k, g in gradients.items() for end in _MOMENTS}
    step = step.with_weights({STEP_COUNT: zeros(Type(dtypes.INT64, ())), **moments})
    moved, state = {}, {STEP_COUNT: step.weights[STEP_COUNT] + 1}
    steps = core.cast(state[STEP_COUNT], dtypes.FLOAT64)  # float32's 1 - 0.999 has four good digits
    first, second = (core.exp(steps * math.log(b)) if b else core.zeros_like(steps) for b in betas)
    scalars = nn.adam_scalars(rate, eps, (first, second), corrects_epsilon=True)
    for name, g in gradients.items():
        m, v = (step.weights[name + end] for end in _MOMENTS)
        own_rate, own_eps = (core.cast(x, g.dtype) for x in scalars)
        moved[name], m, v = nn.quick_adam_step(weights[name], m, v, g, own_rate, own_eps, betas)
        state |= {name + FIRST_MOMENT: m, name + SECOND_MOMENT: v}
    return step, moved, state
