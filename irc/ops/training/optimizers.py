"""Optimizer steps as pure functions: each returns the new weights, then its new state.

Rates and decays are single numbers. Half precision is computed in float32.
"""

from irc import core
from irc.core import Tensor
from irc.nn import optimizers as nn
from irc.nn.checks import checked, shaped, single
from irc.ops.base import operator


def _like_weights(var: Tensor, **others: Tensor) -> list[Tensor]:
    var = core.widen(checked(var, "var", kinds="f"))
    return [var, *(core.cast(shaped(x, var.shape, name), var.dtype) for name, x in others.items())]


def _numbers(var: Tensor, **named: Tensor) -> list[Tensor]:
    return [core.cast(single(x, name), var.dtype) for name, x in named.items()]


def _narrowed(results: tuple[Tensor, ...], originals: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(
        core.cast(x, core.dtype_of(old)) for x, old in zip(results, originals, strict=True)
    )


@operator("Adam")
def adam(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    beta1_power: Tensor,
    beta2_power: Tensor,
    lr: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
    gradient: Tensor,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> tuple[Tensor, ...]:
    """The new (var, m, v). The powers are beta1 and beta2 raised to the number of the step."""
    old = var, m, v
    var, m, v, gradient = _like_weights(var, m=m, v=v, gradient=gradient)
    lr, beta1, beta2, epsilon = _numbers(var, lr=lr, beta1=beta1, beta2=beta2, epsilon=epsilon)
    first, second = _numbers(var, beta1_power=beta1_power, beta2_power=beta2_power)
    scalars = nn.adam_scalars(lr, epsilon, (first, second), corrects_epsilon=False)
    new = nn.adam_step(
        var, m, v, gradient, *scalars, (beta1, beta2), nesterov=use_nesterov, differentiable=True
    )
    return _narrowed(new, old)


@operator("ApplyMomentum")
def apply_momentum(
    var: Tensor,
    accumulation: Tensor,
    learning_rate: Tensor,
    gradient: Tensor,
    momentum: Tensor,
    *,
    use_nesterov: bool = False,
    use_locking: bool = False,
    gradient_scale: float = 1.0,
) -> tuple[Tensor, ...]:
    """The new (var, accumulation). The gradient is first multiplied by `gradient_scale`."""
    old = var, accumulation
    var, accumulation, gradient = _like_weights(var, accumulation=accumulation, gradient=gradient)
    learning_rate, momentum = _numbers(var, learning_rate=learning_rate, momentum=momentum)
    gradient = gradient * gradient_scale
    new = nn.momentum_step(
        var, accumulation, gradient, learning_rate, momentum, nesterov=use_nesterov
    )
    return _narrowed(new, old)


@operator("ApplyCenteredRMSProp")
def apply_centered_rms_prop(
    var: Tensor,
    mean_gradient: Tensor,
    mean_square: Tensor,
    moment: Tensor,
    gradient: Tensor,
    learning_rate: Tensor,
    decay: Tensor,
    momentum: Tensor,
    epsilon: Tensor,
    *,
    use_locking: bool = False,
) -> tuple[Tensor, ...]:
    """The new (var, mean_gradient, mean_square, moment). Epsilon is added under the root."""
    old = var, mean_gradient, mean_square, moment
    var, mean, square, moment, gradient = _like_weights(
        var, mean_gradient=mean_gradient, mean_square=mean_square, moment=moment, gradient=gradient
    )
    rate, decay, momentum, epsilon = _numbers(
        var, learning_rate=learning_rate, decay=decay, momentum=momentum, epsilon=epsilon
    )
    new = nn.centered_rms_prop_step(
        var, mean, square, moment, gradient, rate, decay, momentum, epsilon
    )
    return _narrowed(new, old)
