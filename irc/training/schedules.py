"""Learning rates as functions of the number of updates so far."""

import math
from collections.abc import Callable

_DECAYS: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1,
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
}


def schedule(name: str, peak: float, warmup: int, total: int) -> Callable[[int], float]:
    """A rise to the peak over `warmup` updates, then a decay that would reach 0 after the last."""

    def rate(updates: int) -> float:
        if updates < warmup:
            return peak * (updates + 1) / warmup
        return peak * _DECAYS[name](min((updates - warmup) / max(total - warmup, 1), 1))

    return rate
