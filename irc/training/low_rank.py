"""Rewriting a graph so that a matrix W acts as W + left @ right, with that product never formed.

The factors travel with W through the transposes, slices and casts on its way. Where a product
reads it, x @ (W + left @ right) becomes x @ W + (x @ left) @ right.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.control.protocol import Callee, Params
from irc.core.graph import Graph
from irc.core.primitive import ALIAS, Primitive
from irc.core.primitives.convert import CAST
from irc.core.primitives.indexing import TAKE
from irc.core.primitives.reductions import MATMUL
from irc.core.primitives.shapes import BROADCAST, RESHAPE, SLICE, TRANSPOSE
from irc.dims import Shape
from irc.ops.application import Application
from irc.training.rewriting import Copier


class Adapted(NamedTuple):
    """base + left @ right. The base may have leading axes, along which the matrix repeats."""

    base: Tensor
    left: Tensor
    right: Tensor
    name: str
    is_transposed: bool = False  # against the stored matrix

    @property
    def shape(self) -> Shape:
        return self.base.shape


Value = Tensor | Adapted


def _base(value: Value) -> Tensor:
    return value.base if isinstance(value, Adapted) else value


def plus_product(y: Tensor, x: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """y + x @ left @ right, computed in the factors' dtype."""
    return y + core.cast(core.cast(x, left.dtype) @ left @ right, y.dtype)


class LowRank(Copier):
    """The rewrite. It notes how each matrix is read."""

    def __init__(self, factors: Mapping[str, tuple[Tensor, Tensor]]) -> None:
        self._factors = factors
        # Whether a matrix is stored as (outputs, inputs), by the first product that reads it.
        self.is_transposed: dict[str, bool] = {}
        self.other_readers: dict[str, str] = {}  # one that cannot take the factors

    def apply(self, graph: Graph, weights: Mapping[str, Tensor]) -> list[Tensor]:
        adapted = {weights[k]: Adapted(weights[k], *pair, k) for k, pair in self._factors.items()}
        return list(map(_base, self.run(graph, [adapted.get(x, x) for x in graph.inputs])))

    def call(self, callee: Callee, inputs: Sequence[Value]) -> list[Value]:
        if isinstance(callee, Application) and any(isinstance(x, Adapted) for x in inputs):
            return self.through(callee, inputs, list(map(_base, inputs)))
        return super().call(callee, inputs)

    def packed(self, values: Sequence[Value]) -> list[Tensor]:
        self._note_reader("control flow or a function", values)
        return list(map(_base, values))

    def copy(self, primitive: Primitive, inputs: list[Value], params: Params) -> list[Value]:
        bases, adapted = list(map(_base, inputs)), [x for x in inputs if isinstance(x, Adapted)]
        results = super().copy(primitive, bases, params)
        if len(adapted) == 1:
            (w,), y = adapted, results[0]
            if primitive is MATMUL:
                return [self._product(y, inputs)]
            if primitive is TAKE and w.base.ndim == 2 and params["axis"] == 0:
                return [y + core.cast(core.take(w.left, bases[1]) @ w.right, y.dtype)]
            if moved := _carried(w, primitive, bases, params, y):
                return [moved]
        self._note_reader(primitive.name.removeprefix("Core"), inputs)
        return results

    def _note_reader(self, reader: str, values: Sequence[Value]) -> None:
        for value in values:
            if isinstance(value, Adapted):
                self.other_readers.setdefault(value.name, reader)

    def _product(self, y: Tensor, operands: Sequence[Value]) -> Tensor:
        a, b = operands
        if isinstance(b, Adapted):
            self.is_transposed.setdefault(b.name, b.is_transposed)
            return plus_product(y, _base(a), b.left, b.right)
        assert isinstance(a, Adapted)
        self.is_transposed.setdefault(a.name, not a.is_transposed)
        return y + core.cast(a.left @ (a.right @ core.cast(b, a.right.dtype)), y.dtype)


def _carried(
    w: Adapted, primitive: Primitive, operands: Sequence[Tensor], params: Params, y: Tensor
) -> Adapted | None:
    """The result y with its factors, if the primitive keeps the matrix a matrix."""
    moved = w._replace(base=y)
    if primitive in (ALIAS, CAST, RESHAPE, BROADCAST):
        keeps = dtypes.is_float(y.dtype) and dims.same_shape(y.shape[-2:], w.shape[-2:])
        return moved if keeps else None
    if primitive is TRANSPOSE and min(last := params["perm"][-2:]) == y.ndim - 2:
        if last[0] < last[1]:
            return moved
        return Adapted(y, w.right.T, w.left.T, w.name, not w.is_transposed)
    if primitive is SLICE:
        rows, columns = zip(*(params[k][-2:] for k in ("starts", "sizes", "steps")), strict=True)
        left, right = core.slice_axis(w.left, 0, *rows), core.slice_axis(w.right, 1, *columns)
        return moved._replace(left=left, right=right)
    if primitive is core.multiply.primitive:
        factor = operands[1] if operands[0] is w.base else operands[0]
        return None if factor.ndim else moved._replace(right=w.right * factor)
    return None
