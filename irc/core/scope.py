"""A scope: the equations that some Python code records, as opposed to those that were there.

    with Scope() as scope:
        x = placeholder(like)
        graph, captures = scope.close([x], f(x))

Equations are found by walking back from results. Those with effects may have no reader, so while a
scope is open they are also written to a log, which the scopes inside it share.
"""

import bisect
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Self

from irc.core.effects import Effect, union
from irc.core.graph import Graph, execute, placeholder
from irc.core.tensor import (
    SERIAL_STEP,
    Equation,
    NDArray,
    Tensor,
    Typed,
    constant,
    next_serial,
    serial_of,
    source_of,
)
from irc.dims import Dim, Size

_log: ContextVar[list[Equation] | None] = ContextVar("effects", default=None)


def is_tracing() -> bool:
    """Whether a scope is open, so that an effect must be recorded and not performed."""
    return _log.get() is not None


def log_effect(equation: Equation) -> None:
    if (log := _log.get()) is not None:
        log.append(equation)


class Scope:
    """All that is recorded from now on. A `detached` one ignores the scopes that are open."""

    __slots__ = ("_log", "_outer_inputs", "_start", "_token", "is_nested")

    def __init__(self, *, detached: bool = False) -> None:
        outer = None if detached else _log.get()
        self.is_nested = outer is not None
        self._log = [] if outer is None else outer
        self._start, self._outer_inputs = next_serial(), 0

    @classmethod
    def since(cls, items: Iterable[Tensor | Equation]) -> Self:
        """All that was recorded after the oldest of these."""
        scope = cls()
        scope._start = min(map(serial_of, items), default=scope._start)
        return scope

    @classmethod
    def whole(cls) -> Self:
        """All that was ever recorded, for a graph that is built in several stages."""
        scope = cls(detached=True)
        scope._start = -1
        return scope

    def __enter__(self) -> Self:
        self._token = _log.set(self._log)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        _log.reset(self._token)
        if error_type is not None:
            self.take_effects()

    def outer_input(self, like: Typed) -> Tensor:
        """A new input that is older than this scope, and than all that has come after it."""
        self._outer_inputs += 1
        serial = self._start - SERIAL_STEP // 2 + self._outer_inputs
        return Tensor(like.dtype, tuple(like.shape), serial=serial)

    def made(self, x: Tensor) -> bool:
        """Whether x is symbolic, and of this scope."""
        return x.value is None and x.serial > self._start

    def defines(self, size: Size) -> bool:
        """Whether the size depends on data of this scope."""
        return isinstance(size, Dim) and any(self.made(source_of(s)) for s in size.symbols())

    def _logged(self) -> list[Equation]:
        return self._log[bisect.bisect(self._log, self._start, key=serial_of) :]

    @property
    def effect(self) -> Effect:
        """The effects of all that was recorded, whether it is read or not."""
        return union(e.effect for e in self._logged()) if self._log else Effect.PURE

    @property
    def effects(self) -> list[Equation]:
        """The equations that must run even if nothing reads them."""
        return [e for e in self._logged() if e.effect.is_kept] if self._log else []

    def take_effects(self) -> list[Equation]:
        """Those equations, which the scopes around this one then know nothing of."""
        taken = self.effects
        for equation in taken:
            self._log.remove(equation)
        return taken

    def collect(
        self,
        outputs: Iterable[Tensor],
        effects: Sequence[Equation] | None = None,
    ) -> tuple[list[Equation], list[Tensor]]:
        """The equations that the outputs and the effects need, in order, and their roots."""
        equations = set(self.effects if effects is None else effects)
        roots: set[Tensor] = set()
        pending = [*outputs, *(x for e in equations for x in (*e.inputs, *e.sources))]
        while pending:
            tensor = pending.pop()
            equation = tensor.equation
            if equation is None or equation.serial < self._start:
                if tensor.value is None:
                    roots.add(tensor)
            elif equation not in equations:
                equations.add(equation)
                pending += equation.inputs
                pending += equation.sources
        return sorted(equations, key=serial_of), sorted(roots, key=serial_of)

    def close(
        self,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        effects: Sequence[Equation] | None = None,
    ) -> tuple[Graph, list[Tensor]]:
        """The graph from inputs to outputs, and the older tensors that it takes after those inputs.

        The scope's effects move into the graph, unless others are given.
        """
        effects = self.take_effects() if effects is None else effects
        equations, roots = self.collect(outputs, effects)
        own = set(inputs)
        captures = [root for root in roots if root not in own]
        return Graph([*inputs, *captures], equations, list(outputs)), captures

    def may_run(self, graph: Graph) -> bool:
        """Whether a graph on known values may run now, and not each time the outer trace does."""
        return not self.is_nested or graph.effect.is_repeatable

    def realize(
        self, tensors: Sequence[Tensor], known: dict[Tensor, NDArray] | None = None
    ) -> list[Tensor]:
        """Compute tensors of this scope, unless they belong to an enclosing trace.

        `known` gives the values of older tensors, and receives all that are computed.
        """
        graph, captures = self.close([], tensors, self.effects)
        if any(known is None or x not in known for x in captures) or not self.may_run(graph):
            return list(tensors)
        self.take_effects()
        arrays = execute(graph, [known[x] for x in captures] if known else [], known)
        return [constant(array, weak=x.weak) for array, x in zip(arrays, tensors, strict=True)]


def trace(
    function: Callable[..., Sequence[Tensor]], types: Sequence[Typed]
) -> tuple[Graph, list[Tensor]]:
    """The graph of a function of tensors, and the tensors that it captures."""
    with Scope() as scope:
        inputs = [placeholder(like) for like in types]
        return scope.close(inputs, function(*inputs))
