"""Optimizer steps as pure functions: each returns the new weights, then its new state.

Rates and decays are single numbers. float16 is computed in float32.
"""

from irc import core
from irc.core import Array
from irc.nn.checks import checked, shaped, single
from irc.ops.base import operator


def _like_weights(var: Array, **others: Array) -> list[Array]:
    var = core.widen(checked(var, "var", kinds="f"))
    return [var, *(core.cast(shaped(x, var.shape, name), var.dtype) for name, x in others.items())]


def _numbers(var: Array, **named: Array) -> list[Array]:
    return [core.cast(single(x, name), var.dtype) for name, x in named.items()]


def _narrowed(results: tuple[Array, ...], originals: tuple[Array, ...]) -> tuple[Array, ...]:
    return tuple(
        core.cast(x, core.dtype_of(old)) for x, old in zip(results, originals, strict=True)
    )


@operator("Adam")
def adam(
    var: Array,
    m: Array,
    v: Array,
    beta1_power: Array,
    beta2_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    gradient: Array,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> tuple[Array, ...]:
    """The new (var, m, v). The powers are beta1 and beta2 raised to the number of the step."""
    old = var, m, v
    var, m, v, gradient = _like_weights(var, m=m, v=v, gradient=gradient)
    lr, beta1, beta2, epsilon = _numbers(var, lr=lr, beta1=beta1, beta2=beta2, epsilon=epsilon)
    beta1_power, beta2_power = _numbers(var, beta1_power=beta1_power, beta2_power=beta2_power)
    m = beta1 * m + (1 - beta1) * gradient
    v = beta2 * v + (1 - beta2) * gradient * gradient
    direction = beta1 * m + (1 - beta1) * gradient if use_nesterov else m
    root = core.where(v == 0, 0, core.sqrt(core.where(v == 0, 1, v)))  # a finite slope at v = 0
    rate = lr * core.sqrt(1 - beta2_power) / (1 - beta1_power)
    return _narrowed((var - rate * direction / (root + epsilon), m, v), old)


@operator("ApplyMomentum")
def apply_momentum(
    var: Array,
    accumulation: Array,
    learning_rate: Array,
    gradient: Array,
    momentum: Array,
    *,
    use_nesterov: bool = False,
    use_locking: bool = False,
    gradient_scale: float = 1.0,
) -> tuple[Array, ...]:
    """The new (var, accumulation). The gradient is first multiplied by `gradient_scale`."""
    old = var, accumulation
    var, accumulation, gradient = _like_weights(var, accumulation=accumulation, gradient=gradient)
    learning_rate, momentum = _numbers(var, learning_rate=learning_rate, momentum=momentum)
    gradient = gradient * gradient_scale
    accumulation = accumulation * momentum + gradient
    direction = gradient + accumulation * momentum if use_nesterov else accumulation
    return _narrowed((var - learning_rate * direction, accumulation), old)


@operator("ApplyCenteredRMSProp")
def apply_centered_rms_prop(
    var: Array,
    mean_gradient: Array,
    mean_square: Array,
    moment: Array,
    gradient: Array,
    learning_rate: Array,
    decay: Array,
    momentum: Array,
    epsilon: Array,
    *,
    use_locking: bool = False,
) -> tuple[Array, ...]:
    """The new (var, mean_gradient, mean_square, moment). Epsilon is added under the root."""
    old = var, mean_gradient, mean_square, moment
    var, mean, square, moment, gradient = _like_weights(
        var, mean_gradient=mean_gradient, mean_square=mean_square, moment=moment, gradient=gradient
    )
    rate, decay, momentum, epsilon = _numbers(
        var, learning_rate=learning_rate, decay=decay, momentum=momentum, epsilon=epsilon
    )
    mean = decay * mean + (1 - decay) * gradient
    square = decay * square + (1 - decay) * gradient * gradient
    moment = momentum * moment + rate * gradient / core.sqrt(square - mean * mean + epsilon)
    return _narrowed((var - moment, mean, square, moment), old)
