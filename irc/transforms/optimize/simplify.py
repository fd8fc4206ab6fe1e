"""One sweep that copies a graph, expanding calls, folding, rewriting and sharing as it goes.

Equations are visited in order, so a rewrite sees operands that are already in their final form. It
builds its replacement with ordinary core functions, and the equations that this leaves behind are
visited in turn, as are those of a call's body.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from irc.core.call import CALL
from irc.core.control import COND, SCAN, WHILE, cond, is_step_mark, scan, while_loop
from irc.core.graph import Graph, close, interpret, placeholder, renewed
from irc.core.primitive import ALIAS, Primitive, with_weakness
from irc.core.tensor import Equation, NDArray, Tensor, constant, dims_in, next_serial
from irc.dims import Dim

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


class Simplifier:
    def __init__(self) -> None:
        self._constants: dict[Hashable, Tensor] = {}
        # The parameters stay in the table, because their keys may hold addresses.
        self._known: list[dict[Hashable, tuple[list[Tensor], Any]]] = [{}]

    def transform(self, graph: Graph) -> Graph:
        since = next_serial()
        inputs = list(map(placeholder, renewed(graph.inputs)))
        return close(inputs, self.run(graph, inputs), since)[0]

    def run(self, graph: Graph, args: Sequence[Tensor]) -> list[Tensor]:
        return interpret(graph, args, self.copy, self._constant)

    def pack(self, x: Tensor) -> Tensor:
        """The form in which a value enters or leaves a branch or a loop's body."""
        return x

    def unpack(self, x: Tensor, like: Tensor) -> Tensor:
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
        untouched = not equation.sources and all(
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
        since = next_serial()
        if primitive is CALL:
            # A body promotes its operands, so they must be as weak as when it was first traced.
            pairs = zip(inputs, equation.inputs, strict=True)
            given = [with_weakness(new, old.weak) for new, old in pairs]
            return self.inline(params["callee"].expand(*given), since)
        key = (primitive, *map(id, inputs), *params, *map(value_key, params.values()))
        for table in self._known:
            if key in table:
                return table[key][0]
        if primitive in _CONTROL:
            results = _CONTROL[primitive](self, equation, inputs, **params)
        elif (replacement := self._rewritten(primitive, inputs, params)) is not None:
            results = self.inline(replacement if primitive.multiple else [replacement], since)
        elif reuse:
            equation.inputs, results = tuple(inputs), list(equation.outputs)
        else:
            results = primitive.apply(inputs, params)
        results = [x if x.value is None else self._constant(x) for x in results]
        self._known[-1][key] = results, (inputs, params)
        return results

    def _rewritten(self, primitive: Primitive, inputs: list[Tensor], params: Any) -> Any:
        if all(x.value is not None for x in inputs) and not _has_sizes(params):
            return None
        return self.rewrite(primitive, inputs, params)

    def inline(self, results: Sequence[Tensor], since: int) -> list[Tensor]:
        """Visit the equations that were recorded after `since`."""
        graph, captures = close([], results, since)
        return interpret(graph, captures, self._adopt, self._constant)

    def _convert(self, function: Callable[[], list[Tensor]]) -> list[Tensor]:
        since = next_serial()
        return self.inline(function(), since)

    def _packed(self, values: Sequence[Tensor]) -> list[Tensor]:
        return self._convert(lambda: list(map(self.pack, values)))

    def _unpacked(self, values: Sequence[Tensor], likes: Sequence[Tensor]) -> list[Tensor]:
        return self._convert(lambda: list(map(self.unpack, values, likes)))

    def region(self, body: Graph, own: Sequence[Tensor], rest: Sequence[Tensor]) -> list[Tensor]:
        """Run a body in a scope of its own: what it computes is not there for anyone else."""
        self._known.append({})
        try:
            return self._packed(self.run(body, [*self._unpacked(own, body.inputs), *rest]))
        finally:
            self._known.pop()

    def _cond(self, equation: Equation, inputs: list[Tensor], *, branches: Any) -> list[Tensor]:
        test, *operands = inputs
        if test.value is not None:
            return self.run(branches[0 if test.value else 1], operands)
        results = cond(
            test,
            lambda: self.region(branches[0], (), operands),
            lambda: self.region(branches[1], (), operands),
        )
        return self._unpacked(results, equation.outputs)

    def _scan(
        self, equation: Equation, inputs: list[Tensor], *, body: Graph, carried: int, **params: Any
    ) -> list[Tensor]:
        own = self._packed(inputs[: carried + params["scanned"]])

        def step(carry: list[Tensor], row: list[Tensor]) -> Any:
            results = self.region(body, [*carry, *row], inputs[len(own) :])
            return results[:carried], results[carried:]

        carry, ys = scan(
            step, own[:carried], own[carried:], length=params["length"], reverse=params["reverse"]
        )
        return self._unpacked(carry + ys, equation.outputs)

    def _while(
        self, equation: Equation, inputs: list[Tensor], *, body: Graph, carried: int, **params: Any
    ) -> list[Tensor]:
        go, *operands = inputs

        def step(carry: list[Tensor]) -> Any:
            again, *results = self.region(body, carry, operands[carried:])
            return again, results[:carried], results[carried:]

        carry, ys = while_loop(step, go, self._packed(operands[:carried]), padded=params["padded"])
        if ys and (loop := ys[0].equation):
            # The number of steps is read from the marks, so that asking for it keeps no tape alive.
            pairs = zip(loop.params["body"].outputs[1:], loop.outputs, strict=True)
            marks = [stack for y, stack in list(pairs)[carried:] if is_step_mark(y)]
            ys[0].shape[0].symbol.source = marks[0]
        return self._unpacked(carry + ys, equation.outputs)


def _has_sizes(params: dict[str, Any]) -> bool:
    return next(dims_in(params.values()), None) is not None


_CONTROL: dict[Primitive, Callable[..., list[Tensor]]] = {
    COND: Simplifier._cond,
    SCAN: Simplifier._scan,
    WHILE: Simplifier._while,
}
