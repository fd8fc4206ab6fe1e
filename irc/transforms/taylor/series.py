"""A value with its derivatives along a curve, each computed when it is first asked for."""

import itertools
from collections.abc import Callable, Iterable, Sequence

from irc.core.primitive import symbolic_zero
from irc.core.tensor import Tensor
from irc.dims import Shape
from irc.dtypes import DType

Term = Tensor | None  # None is zero

_ages = itertools.count()


class Series:
    """`series[k]` is the k-th derivative. It may read its `inputs` up to k, and itself below k.

    Without a `term` the value is constant. A series `is_tangent` if it is linear in the slope of
    another, as the values inside a directional derivative are.
    """

    def __init__(
        self,
        primal: Tensor,
        term: Callable[[int], Term] | None = None,
        inputs: Sequence["Series"] = (),
        is_tangent: bool = False,
    ) -> None:
        self.primal, self.varies, self.is_tangent = primal, term is not None, is_tangent
        self._term, self._inputs, self._age = term, inputs, next(_ages)
        self._terms: list[Term] = [primal]

    @classmethod
    def of(cls, primal: Tensor, terms: Sequence[Term]) -> "Series":
        if all(term is None for term in terms):
            return cls(primal)
        return cls(primal, lambda k: terms[k - 1])

    @property
    def dtype(self) -> DType:
        return self.primal.dtype

    @property
    def shape(self) -> Shape:
        return self.primal.shape

    @property
    def known_order(self) -> int:
        return len(self._terms) - 1

    def __getitem__(self, order: int) -> Term:
        if not self.varies:
            return None if order else self.primal
        while self.known_order < order:
            assert self._term is not None, "the series has been released"
            self._terms.append(self._term(len(self._terms)))
        return self._terms[order]

    def dense(self, order: int) -> Tensor:
        term = self[order]
        return symbolic_zero(self.dtype, self.shape) if term is None else term

    def slope(self) -> "Series":
        """The series of the first derivative."""
        return Series(self.dense(1), lambda k: self[k + 1], is_tangent=True)

    def release(self) -> None:
        """Drop what further terms would need. A series that reads itself is a reference cycle."""
        self._term, self._inputs = None, ()


def advance(outputs: Iterable[Series], order: int) -> None:
    """Compute the outputs up to an order, oldest input first, so that no recursion gets deep."""
    behind: set[Series] = set()
    pending = list(outputs)
    while pending:
        series = pending.pop()
        if series.varies and series.known_order < order and series not in behind:
            behind.add(series)
            pending += series._inputs
    for series in sorted(behind, key=lambda series: series._age):
        series[order]
