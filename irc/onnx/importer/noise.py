"""Random numbers that are new in each run, as ONNX's random operators give them."""

from typing import Any, Protocol

import numpy as np

from irc import core, dtypes
from irc.core.primitive import Emitter, Primitive, Wire
from irc.core.tensor import Array, Type, next_serial
from irc.dims import Shape


class Noise(Protocol):
    def __call__(self, shape: Shape, seed: float | None) -> Array:
        """Uniform float32 numbers in [0, 1)."""


def _lower(emit: Emitter, _: Wire, *, shape: Shape, seed: float | None, draw: int) -> Wire:
    like = emit("Expand", emit.constant(0, dtypes.FLOAT32), emit.int64(shape))
    seeded: dict[str, Any] = {} if seed is None else {"seed": float(seed)}
    return emit("RandomUniformLike", like, **seeded)


# The operand keeps a traced draw from being folded, and `draw` keeps two from being merged.
_UNIFORM = Primitive(
    "OnnxUniform",
    kernel=lambda _, *, shape, seed, draw: np.random.default_rng().random(shape, np.float32),
    infer=lambda _, *, shape, seed, draw: Type(dtypes.FLOAT32, shape),
    lower=_lower,
)


def uniform(anchor: Array, shape: Shape, seed: float | None) -> Array:
    """`anchor` is a tensor of the model that is symbolic if any is."""
    return _UNIFORM(core.cast(anchor, "bool"), shape=tuple(shape), seed=seed, draw=next_serial())
