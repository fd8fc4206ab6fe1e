"""The weights of the models that a function calls while it is traced for a file.

As constants they would be folded: a weight and its transpose, say, would be stored as two tensors,
which then train apart. So each becomes a named input of the trace.
"""

import itertools
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from irc.core.scope import Scope
from irc.core.tensor import NDArray, Tensor
from irc.eval.tables import frozen


class CapturedWeights:
    def __init__(self) -> None:
        self._scope = Scope()
        self._found: dict[int, tuple[str, NDArray, Tensor]] = {}

    def tensor(self, name: str, value: NDArray) -> Tensor:
        if id(value) not in self._found:
            x = self._scope.outer_input(value)  # of none of the transforms that are under way
            self._found[id(value)] = name, value, x
        return self._found[id(value)][2]

    def named(self, taken: Collection[str]) -> dict[str, tuple[NDArray, Tensor]]:
        """Each weight under its own name, or with a number where that is taken."""
        weights: dict[str, tuple[NDArray, Tensor]] = {}
        for name, value, x in self._found.values():
            spellings = itertools.chain([name], (f"{name}@{k}" for k in itertools.count(2)))
            weights[next(k for k in spellings if k not in taken and k not in weights)] = value, x
        return weights


_current: ContextVar[CapturedWeights | None] = ContextVar("captured_weights", default=None)


@contextmanager
def capturing(captured: CapturedWeights | None) -> Iterator[None]:
    token = _current.set(captured)
    try:
        yield
    finally:
        _current.reset(token)


def as_tensor(name: str, value: NDArray, is_traced: bool) -> Tensor:
    """A model's weight, for one call of the model."""
    captured = _current.get() if is_traced else None
    return frozen(value) if captured is None else captured.tensor(name, value)
