"""Code that is traced once and runs many times: a whole program, a loop's step, a mapped function.

A random operator inside it asks which run, step or example this is, and draws other numbers in
each. The answer is an ordinary tensor, so whatever computes that code again draws the same ones.
"""

import enum
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from irc import dtypes
from irc.core.graph import placeholder
from irc.core.tensor import Tensor, Type, next_serial


class Kind(enum.Enum):
    RUN = enum.auto()
    STEP = enum.auto()
    EXAMPLE = enum.auto()


@dataclass(eq=False)
class Repeat:
    """`index` is an integer that differs each time. Without one, only `is_used` is of interest."""

    kind: Kind
    index: Tensor | None
    is_used: bool = False
    serial: int = field(default_factory=next_serial)


_open: ContextVar[tuple[Repeat, ...]] = ContextVar("repeats", default=())


def enclosing() -> tuple[Repeat, ...]:
    """From the outermost on. Nothing encloses a run."""
    return _open.get()


@contextmanager
def entered(repeat: Repeat) -> Iterator[Repeat]:
    token = _open.set((repeat,) if repeat.kind is Kind.RUN else (*_open.get(), repeat))
    try:
        yield repeat
    finally:
        _open.reset(token)


def watched() -> AbstractContextManager[Repeat]:
    """Only to learn whether the code draws random numbers."""
    return entered(Repeat(Kind.STEP, None))


def loop_step() -> Repeat:
    """If it is used, the loop must carry its index, from 0 upwards."""
    return Repeat(Kind.STEP, placeholder(Type(dtypes.INT64, ())))
