"""Einstein summation, as diagonals, sums and one batched matrix product for each pair."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from irc import core, dims
from irc.core import Array
from irc.dims import Size
from irc.errors import ArgumentError, prefixed
from irc.nn.checks import arrays
from irc.ops.arrays.creation import diagonal_of
from irc.ops.base import operator, pullback

_SUBSCRIPTS = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")
_GUESS_FOR_UNKNOWN_SIZES = 64

Labels = list[str]  # letters; the axes of an ellipsis are numbered from the right


class _Term(NamedTuple):
    array: Array
    labels: Labels

    def arranged(self, labels: Labels) -> Array:
        return core.transpose(self.array, [self.labels.index(label) for label in labels])

    def summed_except(self, kept: Labels) -> "_Term":
        axes = [k for k, label in enumerate(self.labels) if label not in kept]
        total = core.reduce_sum(self.array, axes)
        return _Term(total, [label for label in self.labels if label in kept])


def _split(equation: Any) -> tuple[list[str], str | None]:
    inputs, arrow, output = str(equation).replace(" ", "").partition("->")
    terms = inputs.split(",")
    if not isinstance(equation, str) or not all(map(_SUBSCRIPTS.fullmatch, [*terms, output])):
        raise ArgumentError(f"{equation!r} is not an equation like 'ij,jk->ik' or '...ii->...i'")
    return terms, output if arrow else None


def _equation(value: Any) -> str:
    _split(value)
    return str(value)


def _labels(subscripts: str, hidden: int) -> Labels:
    before, dots, after = subscripts.partition("...")
    return [*before, *(str(k) for k in range(hidden if dots else 0, 0, -1)), *after]


def _parse(equation: str, ranks: list[int]) -> tuple[list[Labels], Labels]:
    terms, output = _split(equation)
    if len(terms) != len(ranks):
        raise ArgumentError(f"{equation!r} takes {len(terms)} operands, got {len(ranks)}")
    hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    inputs = list(map(_labels, terms, hidden))
    if list(map(len, inputs)) != ranks:
        raise ArgumentError(f"{equation!r} does not fit operands of the ranks {tuple(ranks)}")
    used = [label for labels in inputs for label in labels]
    if output is None:
        output = "..." + "".join(sorted(k for k in used if used.count(k) == 1 and k.isalpha()))
    result = _labels(output, max(hidden))
    if len(set(result)) < len(result) or not set(result) <= set(used):
        raise ArgumentError(f"each output label of {equation!r} must be an input's, and come once")
    return inputs, result


def _without_repeats(x: Array, labels: Labels) -> _Term:
    for label in labels:
        while labels.count(label) > 1:
            axes = [k for k, other in enumerate(labels) if other == label][:2]
            if dims.differ(x.shape[axes[0]], x.shape[axes[1]]):
                raise ArgumentError(f"the axes labelled {label!r} of {x.shape} must have one size")
            x = diagonal_of(core.moveaxis(x, axes, (-2, -1)))
            labels = [other for k, other in enumerate(labels) if k not in axes] + [label]
    return _Term(x, labels)


def _sizes(terms: list[_Term]) -> dict[str, Size]:
    sizes: dict[str, Size] = {}
    for x, labels in terms:
        for label, size in zip(labels, x.shape, strict=True):
            with prefixed(f"label {label!r}" if label.isalpha() else "the ellipsis"):
                sizes[label] = dims.broadcast(sizes.get(label, 1), size)
    return sizes


def _at_full_size(term: _Term, sizes: dict[str, Size]) -> _Term:
    """The term without the axes of size 1 that another one fills, and with the others spread."""
    pairs = zip(term.labels, term.array.shape, strict=True)
    term = term.summed_except(
        [k for k, n in pairs if not dims.same(n, 1) or dims.same(sizes[k], 1)]
    )
    return _Term(core.broadcast_to(term.array, [sizes[k] for k in term.labels]), term.labels)


def _contract(a: _Term, b: _Term, kept: Labels, sizes: dict[str, Size]) -> _Term:
    a, b = a.summed_except(kept + b.labels), b.summed_except(kept + a.labels)
    batch = [k for k in a.labels if k in b.labels and k in kept]
    inner = [k for k in a.labels if k in b.labels and k not in kept]
    rows = [k for k in a.labels if k not in b.labels]
    columns = [k for k in b.labels if k not in a.labels]

    def matrices(term: _Term, first: Labels, second: Labels) -> Array:
        merged = [math.prod(sizes[k] for k in group) for group in (first, second)]
        return core.reshape(
            term.arranged(batch + first + second), [sizes[k] for k in batch] + merged
        )

    left, right = matrices(a, rows, inner), matrices(b, inner, columns)
    labels = batch + rows + columns
    product = core.matmul(left, right) if inner else left * right
    return _Term(core.reshape(product, [sizes[k] for k in labels]), labels)


def _needed_after(pair: tuple[int, int], terms: list[_Term], output: Labels) -> Labels:
    return output + [label for k, t in enumerate(terms) if k not in pair for label in t.labels]


def _cheapest_pair(terms: list[_Term], output: Labels, sizes: dict[str, Size]) -> tuple[int, int]:
    def result_size(pair: tuple[int, int]) -> int:
        needed, own = _needed_after(pair, terms, output), [terms[k].labels for k in pair]
        shape = [n for k, n in sizes.items() if k in needed and k in own[0] + own[1]]
        return math.prod(n if isinstance(n, int) else _GUESS_FOR_UNKNOWN_SIZES for n in shape)

    return min(itertools.combinations(range(len(terms)), 2), key=result_size)


def einsum(equation: str, operands: Sequence[Array]) -> Array:
    """As NumPy's, except that the axes of an ellipsis which the output lacks are summed."""
    operands = core.promote(*arrays(operands, "the operands"))
    inputs, output = _parse(equation, [x.ndim for x in operands])
    terms = list(map(_without_repeats, map(core.widen, operands), inputs))
    sizes = _sizes(terms)
    terms = [_at_full_size(term, sizes) for term in terms]
    while len(terms) > 1:
        pair = _cheapest_pair(terms, output, sizes)
        kept = _needed_after(pair, terms, output)
        merged = _contract(terms[pair[0]], terms[pair[1]], kept, sizes)
        terms = [merged] + [term for k, term in enumerate(terms) if k not in pair]
    return core.cast(terms[0].summed_except(output).arranged(output), operands[0].dtype)


@operator("Einsum", equation=_equation)
def einsum_operator(operands: Any, *, equation: str) -> Array:
    """The sum of products of a tuple of arrays that an equation like "ij,jk->ik" describes."""
    return einsum(equation, operands)


@operator("EinsumGrad", equation=_equation)
def einsum_grad(operands: Any, dy: Array, *, equation: str) -> tuple[Array, ...]:
    """The gradient of Einsum for each operand."""
    return tuple(pullback(lambda *xs: einsum(equation, xs), arrays(operands, "the operands"), dy))
