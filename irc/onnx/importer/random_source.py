"""Random numbers that are new in each run, as ONNX's random operators give them."""

import itertools
from typing import Any, Protocol

import numpy as np

from irc import core, dtypes
from irc.core.primitive import Emitter, Primitive, Wire
from irc.core.tensor import Array, Type
from irc.dims import Shape
from irc.errors import UnsupportedError


class Noise(Protocol):
    def __call__(self, shape: Shape, seed: float | None) -> Array:
        """Uniform float32 numbers in [0, 1)."""


def _lower(emit: Emitter, _: Wire, *, shape: Shape, seed: float | None, draw: int) -> Wire:
    like = emit("Expand", emit.constant(0, dtypes.FLOAT32), emit.int64(shape))
    seeded: dict[str, Any] = {} if seed is None else {"seed": float(seed)}
    return emit("RandomUniformLike", like, name=f"random_{draw}", **seeded)


# The operand keeps a traced draw from being folded, and `draw` keeps two from being merged.
_UNIFORM = Primitive(
    "OnnxUniform",
    kernel=lambda _, *, shape, seed, draw: np.random.default_rng().random(shape, np.float32),
    infer=lambda _, *, shape, seed, draw: Type(dtypes.FLOAT32, shape),
    lower=_lower,
)


def source(anchor: Array) -> Noise:
    """The draws of one run. `anchor` is a tensor of the model that is symbolic if any is."""
    draws = itertools.count()
    return lambda shape, seed: _UNIFORM(
        core.cast(anchor, "bool"), shape=tuple(shape), seed=seed, draw=next(draws)
    )


def refuse(shape: Shape, seed: float | None) -> Array:
    """The gradient of a subgraph runs it again, and would draw other numbers."""
    raise UnsupportedError("random numbers inside If, Loop or Scan are not supported")
