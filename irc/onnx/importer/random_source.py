"""The draws of one ONNX model's random nodes."""

from irc.core import Tensor
from irc.dims import Shape
from irc.nn import random

Seed = float | None


class RandomSource:
    """Each call draws anew. Nodes with a seed repeat when the model is loaded again."""

    def __init__(self) -> None:
        self._seeded, self._unseeded = random.Draws(True), random.Draws(False)

    def _next(self, seed: Seed) -> tuple[tuple[int, ...], int, random.Step]:
        if seed is None:
            return (), *self._unseeded.next()
        return tuple(float(seed).hex().encode()), *self._seeded.next()

    def uniform(self, shape: Shape, seed: Seed) -> Tensor:
        return random.uniform(shape, *self._next(seed))

    def normal(self, shape: Shape, seed: Seed) -> Tensor:
        return random.normal(shape, *self._next(seed))
