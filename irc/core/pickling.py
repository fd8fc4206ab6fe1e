"""Pickling graphs, whose equations refer to each other too deeply and too weakly for `pickle`.

Importing this module registers it.
"""

import copyreg
import functools
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, NamedTuple

from irc.core.graph import Graph
from irc.core.primitive import PRIMITIVES, Primitive
from irc.core.tensor import Equation, Tensor, Type
from irc.dims import Dim

Reduced = tuple[Callable[..., Any], tuple[Any, ...]]
Operand = int | Tensor  # a symbolic tensor's number, in the order of definition, or a constant


class _Value(NamedTuple):
    type: Type
    weak: bool


class _Step(NamedTuple):
    primitive: Primitive
    inputs: list[Operand]
    params: dict[str, Any]
    results: list[_Value]


def _flattened(graph: Graph) -> Reduced:
    defined = [*graph.inputs, *(y for results in graph.results for y in results)]
    numbers = {x: k for k, x in enumerate(defined)}

    def operands(tensors: Sequence[Tensor]) -> list[Operand]:
        return [numbers[x] if x.value is None else x for x in tensors]

    def values(tensors: Sequence[Tensor]) -> list[_Value]:
        return [_Value(x.type, x.weak) for x in tensors]

    pairs = zip(graph.equations, graph.results, strict=True)
    steps = [_Step(e.primitive, operands(e.inputs), e.params, values(ys)) for e, ys in pairs]
    return _graph, (values(graph.inputs), steps, operands(graph.outputs))


def _graph(inputs: list[_Value], steps: list[_Step], outputs: list[Operand]) -> Graph:
    # An inner graph was restored first, and its inputs took the symbols for their own.
    for value in (*inputs, *(y for step in steps for y in step.results)):
        for size in value.type.shape:
            if isinstance(size, Dim) and size.symbol:
                size.symbol.source = None
    defined = [Tensor(*x.type, weak=x.weak) for x in inputs]

    def tensors(operands: list[Operand]) -> list[Tensor]:
        return [defined[x] if isinstance(x, int) else x for x in operands]

    equations = []
    for primitive, operands, params, results in steps:
        equations.append(Equation(primitive, tuple(tensors(operands)), params))
        defined += equations[-1].make_results([y.type for y in results], [y.weak for y in results])
    return Graph(defined[: len(inputs)], equations, tensors(outputs))


@functools.cache
def _by_name(primitive: Primitive) -> Reduced:
    """With a module that defines it, since another process may not have imported that."""
    for name, module in list(sys.modules.items()):
        for value in list(vars(module).values()) if name.startswith("irc.") else ():
            if value is primitive or getattr(value, "__dict__", {}).get("primitive") is primitive:
                return _primitive, (name, primitive.name)
    return _primitive, ("irc.core", primitive.name)


def _primitive(module: str, name: str) -> Primitive:
    import_module(module)
    return PRIMITIVES[name]


copyreg.pickle(Graph, _flattened)
Primitive.__reduce__ = lambda primitive: _by_name(primitive)  # type: ignore[method-assign, assignment]
