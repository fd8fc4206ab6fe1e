"""A typed graph as text, for people and for tests. Equal graphs print alike.

fn(x0: float32[n, 4]) {
  t0: float32[n, 4] = Mul(x0, float32(2.0))
  return t0
}
"""

import itertools
from collections.abc import Iterator

import numpy as np

from irc.core.graph import Graph
from irc.core.tensor import Equation, NDArray, Tensor

_MOST_PRINTED = 8  # elements of a constant


def to_text(graph: Graph) -> str:
    return "\n".join(_Printer().graph(graph))


def _constant(array: NDArray) -> str:
    if array.size <= _MOST_PRINTED:
        return f"{array.dtype}({array.tolist()})"
    content = "..." if any(array.strides) else array.flat[0].item()
    return f"{array.dtype}{list(array.shape)}({content})"


class _Printer:
    def __init__(self) -> None:
        self._names: dict[Tensor, str] = {}
        self._numbers = {"x": itertools.count(), "t": itertools.count()}

    def _define(self, x: Tensor, prefix: str) -> str:
        self._names[x] = f"{prefix}{next(self._numbers[prefix])}"
        return f"{self._names[x]}: {'weak ' if x.weak else ''}{x.describe()}"

    def _operand(self, x: Tensor) -> str:
        return self._names.get(x, "<undefined>") if x.value is None else _constant(x.value)

    def graph(self, graph: Graph) -> Iterator[str]:
        outer, self._names = self._names, {}
        yield f"fn({', '.join(self._define(x, 'x') for x in graph.inputs)}) {{"
        for equation in graph.equations:
            yield from (f"  {line}" for line in self._equation(equation).splitlines())
        yield f"  return {', '.join(map(self._operand, graph.outputs))}".rstrip()
        yield "}"
        self._names = outer

    def _equation(self, equation: Equation) -> str:
        arguments = list(map(self._operand, equation.inputs))
        results = ", ".join(self._define(y, "t") for y in equation.outputs)
        arguments += [f"{key}={self._param(value)}" for key, value in equation.params.items()]
        applied = f"{equation.primitive.name.removeprefix('Core')}({', '.join(arguments)})"
        return f"{results} = {applied}" if results else applied

    def _param(self, value: object) -> str:
        if isinstance(value, Graph):
            return "\n".join(self.graph(value))
        if isinstance(value, tuple | list):
            return f"[{', '.join(map(self._param, value))}]"
        if isinstance(value, np.ndarray):
            return _constant(value)
        return repr(value) if isinstance(value, str) else str(value)
