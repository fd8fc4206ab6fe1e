"""Random numbers: each is a hash of a seed, a stream, a step and its own position.

`Draws` gives every call of a random operator a stream of its own. Where one traced call runs many
times, the index of the run, the loop's step and the mapped example is hashed in too. No equation
has state, so both back ends agree, and a gradient that computes a mask again gets the same one.
The numbers are not fit for cryptography.
"""

import hashlib
import math
import os
import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from irc import core, dtypes
from irc.core import Array, Tensor, repeats
from irc.core.effects import Effect
from irc.core.primitive import Emitter, Primitive, Wire
from irc.core.primitives.elementwise import pointwise
from irc.core.primitives.shapes import Axes
from irc.core.repeats import Kind, Repeat
from irc.core.tensor import NDArray, Type
from irc.errors import ArgumentError

Seed = Annotated[
    int, "seed"
]  # an operator's attribute; where all have their default, it is unseeded
Step = Array  # None, the user's integer, or the pair that `Draws.next` makes of it and a salt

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


def entropy(size: int = 4) -> int:
    return int.from_bytes(os.urandom(size))


def _step_word(step: Array) -> Tensor:
    step = core.asarray(step)
    if not dtypes.is_integer(step.dtype) or step.ndim:
        raise ArgumentError(f"the step must be one integer, got a {step.describe()} array")
    return core.cast(step, _WORD)


def uniform(shape: Axes, seed: Axes, stream: int = 0, step: Step = None) -> Tensor:
    """float32 numbers in [0, 1), multiples of 2**-24.

    `seed` is an int or a tuple of ints. Each `stream` is an independent draw, fixed when the graph
    is built; so is each value of `step`, an integer that may be known only at run time.
    """
    shape = core.as_shape(shape)
    key = repr((core.as_ints(seed, "the seed"), core.as_int(stream, "the stream")))
    digest = hashlib.blake2s(key.encode(), digest_size=8).digest()
    first, second = (core.asarray(word) for word in np.frombuffer(digest, "<u4"))
    step, salt = step if isinstance(step, tuple) else (step, None)
    if step is not None:
        first = _mix(first ^ _step_word(step))
        second = _mix(second ^ first)
    if salt is not None:
        first, second = first ^ salt, second ^ _mix(salt)
    words = _mix(_mix(core.arange(math.prod(shape), _WORD) ^ first) ^ second)
    return core.reshape(core.cast(words & 0xFFFFFF, dtypes.FLOAT32) * 2.0**-24, shape)


def normal(shape: Axes, seed: Axes, stream: int = 0, step: Step = None) -> Tensor:
    """Standard normal float32 numbers, by the method of Box and Muller."""
    u, v = core.unstack(uniform((2, *core.as_shape(shape)), seed, stream, step))
    return core.sqrt(-2 * core.log(1 - u)) * core.cos(2 * math.pi * v)


def _salted(salt: Tensor | None, index: Tensor) -> Tensor:
    """Indices of 0 give the salt 0, with which the first repeat draws what a plain call does."""
    word = core.cast(index, _WORD)
    return _mix(word if salt is None else salt ^ word)


@dataclass(eq=False)
class _Run(Repeat):
    """Seeded operators read `index`, and unseeded ones `unseeded_index`."""

    unseeded_index: Tensor | None = None
    draws: int = 0
    overrides_counts: bool = False


_lock = threading.Lock()


class Draws:
    """The calls of one random operator. With a seed they are counted, so that they repeat."""

    def __init__(self, is_seeded: bool, for_batch: bool = False) -> None:
        self.is_seeded, self._for_batch, self._count = is_seeded, for_batch, 0
        # Python would make a new operator in each of these, and so count from 0 again.
        self._made_in = {repeat.serial for repeat in repeats.enclosing()}

    def next(self, step: Array = None) -> tuple[int, Step]:
        """The `stream` and `step` of a new draw. A given step replaces the run and the example."""
        around = repeats.enclosing()
        run = around[0] if around and isinstance(around[0], _Run) else None
        if self.is_seeded and not (run and run.overrides_counts):
            around = tuple(repeat for repeat in around if repeat.serial not in self._made_in)
            with _lock:
                stream, self._count = self._count, self._count + 1
        elif run:
            stream, run.draws = run.draws, run.draws + 1
        else:
            stream = entropy(7)
        salt = None
        for repeat in around:
            if self._for_batch and repeat.kind is Kind.EXAMPLE:
                continue
            repeat.is_used = True
            index = run.unseeded_index if repeat is run and not self.is_seeded else repeat.index
            if index is not None and (step is None or repeat.kind is Kind.STEP):
                salt = _salted(salt, index)
        return stream, step if salt is None else (step, salt)

    def next_index(self) -> Tensor:
        """What `NEW_RUN` gives: a number that is new at each call, wherever the call stands."""
        stream, step = self.next()
        index = core.asarray(_WORD.type(stream % 2**32))
        return index if step is None else index ^ step[1]


def _lower_new_run(emit: Emitter, *, draws: Draws) -> Wire:
    named = {"name": "seeded", "seed": 1.0} if draws.is_seeded else {"name": "unseeded"}
    like = emit.constant([0, 0], dtypes.FLOAT32)
    halves = emit.cast(emit("RandomUniformLike", like, high=65536.0, **named), dtypes.INT64)
    whole = emit("ReduceSum", emit("Mul", halves, emit.int64([65536, 1])), keepdims=0)
    return emit.cast(whole, _WORD)


def _new_run(*, draws: Draws) -> Tensor:
    return NEW_RUN.record((), {"draws": draws}, [Type(_WORD, ())])[0]


NEW_RUN: Primitive = Primitive(
    "CoreNewRun",
    kernel=lambda *, draws: draws.next_index().concrete(),
    infer=lambda *, draws: Type(_WORD, ()),
    lower=_lower_new_run,
    rebuild=_new_run,
    effect=Effect.RANDOM,
)


def numbered(index: Tensor, unseeded_index: Tensor) -> AbstractContextManager[Repeat]:
    """Trace a program whose caller numbers its runs: from 0, and at random."""
    return repeats.entered(_Run(Kind.RUN, index, unseeded_index=unseeded_index))


def anew(*, detached: bool = False) -> AbstractContextManager[Repeat]:
    """Trace a program that draws other numbers in each run, with no input for it.

    Unless it is `detached`, it is part of any program that is being traced already.
    """
    around = repeats.enclosing()
    if around and isinstance(around[0], _Run) and not detached:
        return nullcontext(around[0])
    return numbered(_new_run(draws=Draws(True)), _new_run(draws=Draws(False)))


def keyed(key: Array) -> AbstractContextManager[Repeat]:
    """Trace a program whose draws depend only on their seeds, their order and some integers."""
    index = None
    for part in core.reshape(core.as_indices(key), -1):
        index = _salted(index, part)
    return repeats.entered(_Run(Kind.RUN, index, unseeded_index=index, overrides_counts=True))
