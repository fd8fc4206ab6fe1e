"""One sweep that copies a graph, expanding calls, folding, rewriting and sharing as it goes.

Equations are visited in order, so a rewrite sees operands that are already in their final form. It
builds its replacement with ordinary core functions, and the equations that this leaves behind are
visited in turn, as are those of a call's body.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from irc.core.control import CALL
from irc.core.control.protocol import Callee, HigherOrder
from irc.core.effects import Effect
from irc.core.graph import Graph, interpret, placeholder, renewed
from irc.core.primitive import ALIAS, SIZES, ZERO, Primitive
from irc.core.scope import Scope
from irc.core.tensor import Equation, NDArray, Tensor, Typed, constant, dims_in, serial_of
from irc.dims import Dim, same_shape

_LARGEST_HASHED = 4096  # bytes of a constant; a larger one is known by its memory


def array_key(array: NDArray) -> Hashable:
    """Equal only for arrays of the same bits. The array must outlive its key."""
    if array.nbytes <= _LARGEST_HASHED:
        return array.dtype, array.shape, array.tobytes()
    if not any(array.strides):
        return array.dtype, array.shape, array.flat[0].tobytes()
    return array.dtype, array.shape, array.strides, array.ctypes.data


def value_key(value: Any) -> Hashable:
    """Tells 1 from 1.0 and 0.0 from -0.0, and compares unknown sizes without deciding them."""
    kind: Any = type(value)
    if kind is int or kind is str:
        return value
    if kind is tuple or kind is list:
        return tuple(map(value_key, value))
    if kind is dict:
        return kind, tuple((key, value_key(item)) for key, item in value.items())
    if kind is Dim:
        return kind, value.key
    if isinstance(value, float | complex | np.generic | range):
        return kind, repr(value)
    if isinstance(value, np.ndarray):
        return array_key(value)
    if value is None or isinstance(value, bool | bytes | np.dtype):
        return kind, value
    return kind, id(value)


def _equation_key(primitive: Primitive, inputs: Sequence[Tensor], params: Any) -> Hashable:
    if not params:
        return (primitive, *map(serial_of, inputs))
    return (primitive, *map(serial_of, inputs), *params, *map(value_key, params.values()))


# A key may hold addresses, so its parameters must live as long as it does. Most entries are a
# tensor alone, whose own equation holds them if there are any.
_Entry = Tensor | tuple[list[Tensor], Any]


def _results_in(entry: _Entry) -> list[Tensor]:
    return [entry] if isinstance(entry, Tensor) else entry[0]


class Simplifier:
    """It is the `Walker` of higher-order primitives."""

    def __init__(self) -> None:
        self._constants: dict[Hashable, Tensor] = {}
        self._known: list[dict[Hashable, _Entry]] = [{}]

    def transform(self, graph: Graph) -> Graph:
        with Scope(detached=True) as scope:
            inputs = list(map(placeholder, renewed(graph.inputs)))
            outputs = self.run(graph, inputs)
            self._known = [{}]  # closing needs memory too
            return scope.close(inputs, outputs)[0]

    def run(self, graph: Graph, args: Sequence[Tensor]) -> list[Tensor]:
        # The table keeps every result anyway, so there is no use in working out when to drop one.
        return interpret(graph, args, self.copy, self._constant, drops=False)

    def pack(self, x: Tensor) -> Tensor:
        """The form in which a value enters or leaves a branch or a loop's body."""
        return x

    def unpack(self, x: Tensor, like: Typed) -> Tensor:
        return x

    def rewrite(self, primitive: Primitive, inputs: list[Tensor], params: dict[str, Any]) -> Any:
        """The replacement of an equation, or None to keep it."""
        return None

    def _constant(self, x: Tensor) -> Tensor:
        assert x.value is not None
        return self._constants.setdefault(array_key(x.value), constant(x.value) if x.weak else x)

    def copy(self, equation: Equation, inputs: list[Tensor], params: Any) -> list[Tensor]:
        return self._visit(equation, inputs, params, reuse=False)

    def _adopt(self, equation: Equation, inputs: list[Tensor], params: Any) -> list[Tensor]:
        is_plain = equation.effect is Effect.PURE and not equation.sources
        untouched = is_plain and all(
            new is old or old.value is not None
            for new, old in zip(inputs, equation.inputs, strict=True)
        )
        return self._visit(equation, inputs, params, reuse=untouched)

    def _visit(
        self, equation: Equation, inputs: list[Tensor], params: Any, reuse: bool
    ) -> list[Tensor]:
        primitive = equation.primitive
        if primitive is ALIAS:
            return inputs
        if primitive is CALL:  # the equations of its body are shared, one by one
            return CALL.walk(self, inputs, params)
        key = _equation_key(primitive, inputs, params)
        for table in self._known:
            if key in table:
                return _results_in(table[key])
        scope = Scope()
        if primitive.multiple and isinstance(primitive, HigherOrder):  # the first test is quicker
            results = primitive.walk(self, inputs, params)
        elif (replacement := self._rewritten(primitive, inputs, params)) is not None:
            results = self.inline(replacement if primitive.multiple else [replacement], scope)
        elif reuse:
            results = list(equation.outputs)
        elif _keeps_its_type(equation, inputs):
            y = equation.repeated(tuple(inputs))
            self._known[-1][key] = y
            return [y]
        else:
            results = primitive.apply(inputs, params)
        results = [x if x.value is None else self._constant(x) for x in results]
        if equation.effect.is_repeatable:
            is_alone = len(results) == 1 and not params
            self._known[-1][key] = results[0] if is_alone else (results, params)
        return results

    def existing(self, primitive: Primitive, *inputs: Tensor, **params: Any) -> Tensor | None:
        """The result of this equation, if it has been visited already."""
        key = _equation_key(primitive, inputs, params)
        return next((_results_in(table[key])[0] for table in self._known if key in table), None)

    def _rewritten(self, primitive: Primitive, inputs: list[Tensor], params: Any) -> Any:
        if _are_known(inputs) and not _has_sizes(params):
            return None
        return self.rewrite(primitive, inputs, params)

    def inline(self, results: Sequence[Tensor], scope: Scope) -> list[Tensor]:
        """Visit the equations that were recorded in the scope."""
        graph, captures = scope.close([], results)
        return interpret(graph, captures, self._adopt, self._constant)

    def _convert(self, function: Callable[[], list[Tensor]]) -> list[Tensor]:
        scope = Scope()
        return self.inline(function(), scope)

    def call(self, callee: Callee, inputs: Sequence[Tensor]) -> list[Tensor]:
        return self._convert(lambda: callee.expand(*inputs))

    def packed(self, values: Sequence[Tensor]) -> list[Tensor]:
        return self._convert(lambda: list(map(self.pack, values)))

    def unpacked(self, tensors: Sequence[Tensor], likes: Sequence[Typed]) -> list[Tensor]:
        return self._convert(lambda: list(map(self.unpack, tensors, likes)))

    def region(self, graph: Graph, own: Sequence[Tensor], rest: Sequence[Tensor]) -> list[Tensor]:
        """Run a body with a table of its own: what it computes is not there for anyone else."""
        self._known.append({})
        try:
            return self.packed(self.run(graph, [*self.unpacked(own, graph.inputs), *rest]))
        finally:
            self._known.pop()


def _are_known(tensors: Sequence[Tensor]) -> bool:
    for x in tensors:  # noqa: SIM110 (a generator costs more than the test)
        if x.value is None:
            return False
    return True


def _keeps_its_type(equation: Equation, inputs: Sequence[Tensor]) -> bool:
    """Whether applying the primitive would only record the same equation on the new operands."""
    if equation.sources or not equation.is_plain or equation.primitive.rebuild:
        return False
    for new, old in zip(inputs, equation.inputs, strict=True):
        if Dim in map(type, old.shape) or new.dtype != old.dtype:
            return False
        if new.shape is not old.shape and not same_shape(new.shape, old.shape):
            return False
        if new.equation and new.equation.primitive in (ZERO, SIZES):
            return False
    return not _are_known(inputs)


def _has_sizes(params: dict[str, Any]) -> bool:
    return next(dims_in(params.values()), None) is not None
