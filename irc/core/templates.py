"""Recording again what a rule recorded for operands of the same types, without running it.

A deep model applies a few rules to a few shapes thousands of times, and interpreting a rule takes
far longer than copying its equations.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from irc.core.effects import Effect
from irc.core.primitive import SIZES, ZERO
from irc.core.primitives.shapes import BROADCAST
from irc.core.scope import Scope
from irc.core.tensor import Equation, Tensor
from irc.dims import Dim

_SEEN_THROUGH = (ZERO, SIZES, BROADCAST)  # tracing treats what these make by its contents


def _key(value: Any) -> Hashable:
    """Raises TypeError for a value that only its identity would tell apart."""
    if type(value) is tuple:
        return tuple([item if type(item) is int else _key(item) for item in value])
    if type(value) is Dim:
        return Dim, value.key
    if type(value) in (int, bool, str):
        return type(value).__name__, value
    raise TypeError


def _signature(equation: Equation, args: Sequence[Tensor]) -> Hashable | None:
    """All that tracing can know of the equation and the arguments, if that is only their types."""
    if equation.effect is not Effect.PURE:
        return None
    if any(
        x.value is not None or (x.equation and x.equation.primitive in _SEEN_THROUGH) for x in args
    ):
        return None
    addresses = list(map(id, args))
    try:
        types = tuple((x.dtype, x.weak, _key(x.shape), addresses.index(id(x))) for x in args)
        return equation.primitive, types, _key(tuple(equation.params.items()))
    except TypeError:
        return None


class _Template(NamedTuple):
    args: Sequence[Tensor]
    steps: list[tuple[Equation, Tensor]]
    results: Sequence[Tensor | None]

    def applied(self, args: Sequence[Tensor]) -> list[Tensor | None]:
        values: dict[int, Tensor] = dict(zip(map(id, self.args), args, strict=True))
        for equation, y in self.steps:
            inputs = tuple(values.get(id(x), x) for x in equation.inputs)
            values[id(y)] = equation.repeated(inputs, y.weak)
        return [values.get(id(y), y) for y in self.results]


def _template(scope: Scope, args: Sequence[Tensor], results: Sequence[Any]) -> _Template | None:
    if scope.effect is not Effect.PURE or not all(y is None or type(y) is Tensor for y in results):
        return None
    tensors = [y for y in results if y is not None]
    equations, _ = scope.collect(tensors)
    read = [*tensors, *(x for equation in equations for x in equation.inputs)]
    own = set(map(id, args))
    if not all(x.value is not None or scope.made(x) or id(x) in own for x in read):
        return None
    if not all(equation.is_plain for equation in equations):
        return None
    return _Template(args, [(e, e.outputs[0]) for e in equations], results)


class Templates:
    def __init__(self) -> None:
        self._known: dict[Hashable, _Template | None] = {}

    def traced(
        self, equation: Equation, args: Sequence[Tensor], more: Hashable, trace: Callable[[], Any]
    ) -> Any:
        """`trace()`, which must depend on nothing but the equation's primitive and parameters,
        the arguments and `more`."""
        if (signature := _signature(equation, args)) is None:
            return trace()
        key = signature, more
        if template := self._known.get(key):
            return template.applied(args)
        scope = Scope()
        results = trace()
        if key not in self._known:
            self._known[key] = _template(scope, args, results)
        return results
