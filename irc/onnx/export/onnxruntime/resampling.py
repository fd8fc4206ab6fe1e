"""Resizing along an axis, and its gradient, as a product with a constant matrix.

A resize is traced as gathers at constant positions, products with constant weights, and sums.
onnxruntime gathers and scatters single elements thirty times more slowly than it multiplies. The
matrix has zeros, which would turn an infinity into NaN, so an operand that is not finite takes the
gathers after all.
"""

from typing import Any, NamedTuple

import numpy as np

from irc import core, dims
from irc.core import Tensor
from irc.core.graph import Graph
from irc.core.primitives.elementwise import ADD, MUL
from irc.core.primitives.indexing import INDEX_ADD, TAKE
from irc.core.tensor import Equation, NDArray
from irc.dtypes import FLOAT32
from irc.transforms.optimize.estimates import elements
from irc.transforms.optimize.prune import prune
from irc.transforms.optimize.simplify import Simplifier

_LONGEST_AXIS = 512
_LARGE = 2**14  # elements


class _Linear(NamedTuple):
    """A tensor as `matrix` (results, sources) applied along an axis of `source`."""

    source: Tensor
    axis: int
    matrix: NDArray
    equations: tuple[Equation, ...]  # those that compute it from the source, in order


def _length(x: Tensor, axis: int) -> int | None:
    """The size of one of the last two axes, if a matrix can span it."""
    size = x.shape[axis]
    fits = isinstance(size, int) and 0 < size <= _LONGEST_AXIS and axis >= x.ndim - 2
    return size if fits and x.dtype == FLOAT32 and x.value is None else None


def _weights_along(weights: Tensor, y: Tensor, axis: int) -> NDArray | None:
    """The weights as a column, if they are finite constants that vary along no other axis."""
    if weights.value is None or weights.ndim > y.ndim or not np.isfinite(weights.value).all():
        return None
    shape = (1,) * (y.ndim - weights.ndim) + weights.shape
    return weights.value.reshape(-1, 1) if weights.value.size == shape[axis] else None


def _weighted(equation: Equation, x: Tensor, axis: int) -> tuple[Tensor, NDArray] | None:
    """The other factor and the weights, if x's equation only weighs an array along the axis."""
    for other, weights in (equation.inputs, equation.inputs[::-1]):
        column = _weights_along(weights, x, axis)
        if column is not None and dims.same_shape(other.shape, x.shape):
            return other, column
    return None


def _moved(equation: Equation, y: Tensor) -> _Linear | None:
    """A gather or a scatter, which takes in the weights that come before it."""
    is_take, axis = equation.primitive is TAKE, equation.params["axis"]
    x, indices = equation.inputs if is_take else equation.inputs[::-1]
    if indices.value is None or indices.ndim != 1 or elements(y.shape) < _LARGE:
        return None
    if not (sources := _length(x, axis)) or not (results := _length(y, axis)):
        return None
    size = sources if is_take else results
    if indices.value.min() < -size or indices.value.max() >= size:
        return None
    selection = np.eye(size)[indices.value]
    matrix, maker = selection if is_take else selection.T, x.equation
    if maker and maker.primitive is MUL and (found := _weighted(maker, x, axis)):
        return _Linear(found[0], axis, matrix * found[1].T, (maker, equation))
    return _Linear(x, axis, matrix, (equation,))


def _as_linear(equation: Equation, y: Tensor, known: dict[Tensor, _Linear]) -> _Linear | None:
    if equation.primitive in (TAKE, INDEX_ADD):
        return _moved(equation, y)
    forms = [known[x] for x in equation.inputs if x in known]
    if equation.primitive is MUL and len(forms) == 1:
        source, axis, matrix, equations = forms[0]
        if found := _weighted(equation, y, axis):
            return _Linear(source, axis, matrix * found[1], (*equations, equation))
    if equation.primitive is ADD and len(forms) == 2:
        a, b = forms
        if a.source is b.source and a.axis == b.axis and a.matrix.shape == b.matrix.shape:
            equations = tuple(dict.fromkeys([*a.equations, *b.equations, equation]))
            return _Linear(a.source, a.axis, a.matrix + b.matrix, equations)
    return None


def resampling_as_products(graph: Graph) -> Graph:
    if graph.primitives.isdisjoint((TAKE, INDEX_ADD)):
        return graph
    known: dict[Tensor, _Linear] = {}
    for equation in graph.equations:
        results = equation.outputs
        if results and (form := _as_linear(equation, results[0], known)):
            known[results[0]] = form
    inner = {e for form in known.values() for e in form.equations[:-1]}
    products = {
        form.equations[-1]: form for form in known.values() if form.equations[-1] not in inner
    }
    return prune(_Resampler(products).transform(graph)) if products else graph


class _Resampler(Simplifier):
    def __init__(self, products: dict[Equation, _Linear]) -> None:
        super().__init__()
        self._products = products
        self._copies: dict[Tensor, Tensor] = {}

    def copy(self, equation: Equation, inputs: list[Tensor], params: Any) -> list[Tensor]:
        self._copies.update(zip(equation.inputs, inputs, strict=True))
        if equation not in self._products:
            return super().copy(equation, inputs, params)
        source, axis, matrix, equations = self._products[equation]
        x, matrix = self._copies[source], matrix.astype(FLOAT32)

        def product() -> list[Tensor]:
            return [core.matmul(x, matrix.T) if axis == x.ndim - 1 else core.matmul(matrix, x)]

        def gathers() -> list[Tensor]:
            values = {source: x}
            for e in equations:
                (values[e.outputs[0]],) = e.primitive.apply(
                    [values.get(operand, operand) for operand in e.inputs], e.params
                )
            return [values[equation.outputs[0]]]

        return core.cond(core.isfinite(core.reduce_sum(x)), product, gathers)
