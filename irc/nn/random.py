"""Counter-based randomness: each number is a hash of the seed, the stream and its own position.

Nothing has state, so both back ends give the same numbers, and a gradient that recomputes a mask
gets the mask of the forward pass. The numbers are not fit for cryptography.
"""

import hashlib
import math
from typing import Any

import numpy as np

from irc import core, dtypes
from irc.core import Array
from irc.core.primitive import Emitter, Wire
from irc.core.primitives.elementwise import pointwise
from irc.core.tensor import NDArray
from irc.errors import ArgumentError

_WORD = np.dtype("uint32")
_ROUNDS = ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1))  # Wellons's "lowbias32" constants


def _mix_kernel(word: NDArray) -> NDArray:
    for shift, factor in _ROUNDS:
        word = (word ^ (word >> shift)) * _WORD.type(factor)
    return word


def _lower_mix(emit: Emitter, word: Wire) -> Wire:
    for shift, factor in _ROUNDS:
        high = emit("BitShift", word, emit.constant(shift, _WORD), direction="RIGHT")
        word = emit("BitwiseXor", word, high)
        if factor != 1:
            word = emit("Mul", word, emit.constant(factor, _WORD))
    return word


_mix = pointwise("CoreMixBits", _mix_kernel, _lower_mix, "u")


def uniform(shape: Any, seed: Any, stream: int = 0, step: Array | None = None) -> Array:
    """float32 numbers in [0, 1), multiples of 2**-24.

    `seed` is an int or a tuple of ints. Each `stream` is an independent draw, fixed when the graph
    is built; so is each value of `step`, an integer that may be known only at run time.
    """
    shape = core.as_shape(shape)
    key = repr((core.as_ints(seed, "the seed"), core.as_int(stream, "the stream")))
    digest = hashlib.blake2s(key.encode(), digest_size=8).digest()
    first, second = (core.asarray(word) for word in np.frombuffer(digest, "<u4"))
    if step is not None:
        step = core.asarray(step)
        if not dtypes.is_integer(step.dtype) or step.ndim:
            raise ArgumentError(f"the step must be one integer, got a {step.describe()} array")
        first = _mix(first ^ core.cast(step, _WORD))
        second = _mix(second ^ first)
    words = _mix(_mix(core.arange(math.prod(shape), _WORD) ^ first) ^ second)
    return core.reshape(core.cast(words & 0xFFFFFF, dtypes.FLOAT32) * 2.0**-24, shape)
