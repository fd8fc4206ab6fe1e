"""Rough costs of equations, in nanoseconds of one core. Only their ratios matter."""

import math

from irc.core.control import COND, SCAN
from irc.core.control.protocol import HigherOrder
from irc.core.graph import Graph
from irc.core.primitives.convolution import CONV, CONV_INPUT, CONV_WEIGHT
from irc.core.primitives.pooling import MAX_POOL, MAX_POOL_POSITIONS
from irc.core.primitives.reductions import MATMUL
from irc.core.primitives.shapes import RESHAPE, TRANSPOSE
from irc.core.tensor import Equation
from irc.transforms.optimize.estimates import elements, estimate

_NODE = 2000
_ELEMENT = 0.4  # read or written
_MULTIPLICATION = 0.03
_COMPARISON = 2  # in a pooling window


def is_view(equation: Equation) -> bool:
    """Whether the result takes no memory: a reshape, or a transpose that products read as is."""
    if equation.primitive is not TRANSPOSE:
        return equation.primitive is RESHAPE
    *leading, rows, columns = equation.params["perm"]
    return rows > columns and leading == list(range(len(leading)))


def _multiplications(equation: Equation) -> int:
    primitive, y = equation.primitive, equation.outputs[0]
    if primitive is MATMUL:
        return elements((*y.shape, equation.inputs[0].shape[-1]))
    if primitive not in (CONV, CONV_INPUT, CONV_WEIGHT):
        return 0
    a, b = equation.inputs
    outputs, filters = {CONV: (y, b), CONV_INPUT: (a, b), CONV_WEIGHT: (b, y)}[primitive]
    return elements((*outputs.shape, *filters.shape[1:]))


def work(equation: Equation) -> float:
    primitive, params = equation.primitive, equation.params
    if is_view(equation) or not equation.outputs:
        return 0
    if isinstance(primitive, HigherOrder):
        bodies = list(map(_total_work, primitive.regions(params)))
        once = min(bodies) if primitive is COND else sum(bodies)
        return _NODE + once * (estimate(params["length"]) if primitive is SCAN else 1)
    if primitive in (MAX_POOL, MAX_POOL_POSITIONS):
        return _NODE + _COMPARISON * elements((*equation.outputs[0].shape, *params["kernel"]))
    moved = sum(elements(x.shape) for x in (*equation.inputs, *equation.outputs))
    return _NODE + _ELEMENT * moved + _MULTIPLICATION * _multiplications(equation)


def _total_work(graph: Graph) -> float:
    return math.fsum(map(work, graph.equations))
