"""One step of an optimizer, by the formulas and with the defaults of PyTorch's."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from irc import core, dtypes
from irc.core import Array, Tensor
from irc.core.tensor import Type
from irc.errors import ArgumentError, did_you_mean

OPTIMIZERS = ("sgd", "adam", "adamw")
STEP_COUNT = "adam_step"
VELOCITY, FIRST_MOMENT, SECOND_MOMENT = ".sgd_velocity", ".adam_m", ".adam_v"
NEW = "_new"  # the output NAME_new is the next step's input NAME

NewState = Callable[[str, Type], Tensor]  # declares an input that starts as zeros


def is_state(name: str) -> bool:
    return name == STEP_COUNT or name.endswith((VELOCITY, FIRST_MOMENT, SECOND_MOMENT))


@dataclass(frozen=True)
class Optimizer:
    name: str
    momentum: float | None = None
    betas: tuple[float, float] | None = None
    eps: float | None = None
    weight_decay: float | None = None

    def __post_init__(self) -> None:
        if self.name not in OPTIMIZERS:
            hint = did_you_mean(str(self.name), OPTIMIZERS)
            raise ArgumentError(
                f"the optimizer must be sgd, adam or adamw, got {self.name!r}{hint}"
            )
        for setting in ("betas", "eps") if self.name == "sgd" else ("momentum",):
            if getattr(self, setting) is not None:
                raise ArgumentError(f"{self.name} has no setting {setting}")
        if self.betas is not None and len(self.betas) != 2:
            raise ArgumentError(f"betas must be two numbers, got {self.betas}")
        if not all(0 <= rate < 1 for rate in (self.momentum or 0, *(self.betas or ()))):
            raise ArgumentError("momentum and betas must be at least 0 and less than 1")
        if not all(0 <= (value or 0) < math.inf for value in (self.eps, self.weight_decay)):
            raise ArgumentError("eps and the weight decay may not be negative")

    def step(
        self,
        weights: Mapping[str, Tensor],
        gradients: Mapping[str, Tensor],
        rate: Tensor,
        new_state: NewState,
    ) -> dict[str, Tensor]:
        """The next value of each weight, and then of each piece of state, by name."""
        updated: dict[str, Tensor] = {}
        state: dict[str, Tensor] = {}

        def advance(name: str, like: Type, rule: Callable[[Array], Array]) -> Array:
            state[name] = rule(new_state(name, like))
            return state[name]

        direction = self._sgd(advance) if self.name == "sgd" else self._adam(advance)
        decay = (
            (0.01 if self.name == "adamw" else 0)
            if self.weight_decay is None
            else self.weight_decay
        )
        for name, gradient in gradients.items():
            weight, gradient = core.widen(weights[name]), core.widen(gradient)
            if decay and self.name == "adamw":
                weight = weight * (1 - core.cast(rate, weight.dtype) * decay)
            elif decay:
                gradient = gradient + decay * weight
            updated[name] = core.cast(
                weight - rate * direction(name, gradient), weights[name].dtype
            )
        return updated | state

    def _sgd(self, advance: Callable[..., Array]) -> Callable[[str, Array], Array]:
        if not self.momentum:
            return lambda name, g: g
        return lambda name, g: advance(name + VELOCITY, g.type, lambda v: self.momentum * v + g)

    def _adam(self, advance: Callable[..., Array]) -> Callable[[str, Array], Array]:
        (b1, b2), eps = self.betas or (0.9, 0.999), 1e-8 if self.eps is None else self.eps
        count = advance(STEP_COUNT, Type(dtypes.INT64, ()), lambda count: count + 1)
        steps = core.cast(count, dtypes.FLOAT64)  # in float32, 1 - 0.999 has four good digits
        unbias = [1 / (1 - core.exp(steps * math.log(b))) if b else 1 for b in (b1, b2)]

        def direction(name: str, g: Array) -> Array:
            m = advance(name + FIRST_MOMENT, g.type, lambda m: b1 * m + (1 - b1) * g)
            v = advance(name + SECOND_MOMENT, g.type, lambda v: b2 * v + (1 - b2) * (g * g))
            first, second = (core.cast(factor, g.dtype) for factor in unbias)
            return m * first / (core.sqrt(v * second) + eps)

        return direction
