"""Rewrites that gather the small factors of a product, so that a large array is scaled once.

They multiply in another order. Only constants near 1 are moved, so an intermediate value overflows
or underflows differently only within that factor of the end of its dtype's range.
"""

from irc import core, dtypes
from irc.core import Tensor
from irc.core.primitives.elementwise import ADD, MUL, NEG, SUB
from irc.core.primitives.reductions import MATMUL
from irc.transforms.optimize.estimates import elements
from irc.transforms.optimize.rewriter import Site, filling, operands, rewrite

_LARGE = 2**14  # elements
_FARTHEST = 16  # from 1, for a constant that may move


def _is_large(x: Tensor) -> bool:
    return x.dtype in (dtypes.FLOAT32, dtypes.FLOAT64) and elements(x.shape) >= _LARGE


def _is_mild(x: Tensor) -> bool:
    return x.value is not None and not x.ndim and 1 / _FARTHEST <= abs(x.value.item()) <= _FARTHEST


def _scaled(x: Tensor) -> tuple[Tensor, ...]:
    """(a, c), if x is a large array a times a constant c that may move.

    It stays with a product of matrices, which takes it at no cost.
    """
    factors = operands(x, MUL)
    for pair in (factors, factors[::-1]):
        if pair and _is_mild(pair[1]) and _is_large(x) and not operands(pair[0], MATMUL):
            return pair
    return ()


@rewrite(MUL, after=(MUL,))
def constants_last(site: Site, x: Tensor, y: Tensor) -> Tensor | None:
    """(a * c) * y -> (a * y) * c, to meet other constants; (a * c) ** 2 -> a ** 2 * c ** 2."""
    if x is y:
        return (pair[0] * pair[0]) * (pair[1] * pair[1]) if (pair := _scaled(x)) else None
    for scaled, other in ((x, y), (y, x)):
        if (pair := _scaled(scaled)) and site.alone(scaled):
            if _is_mild(other):
                return pair[0] * (pair[1] * other)
            if other.value is None and elements(other.shape) <= elements(scaled.shape):
                return (pair[0] * other) * pair[1]
    return None


@rewrite(NEG, after=(MUL,))
def negated_constant(site: Site, x: Tensor) -> Tensor | None:
    """-(a * c) -> a * -c."""
    return pair[0] * -pair[1] if (pair := _scaled(x)) and site.alone(x) else None


def _doubled(site: Site, x: Tensor) -> Tensor | None:
    """2 x, by way of a product's smaller factor, if only the two terms read x."""
    if not (factors := operands(x, MUL)) or site.readers(x) > 2 or not _is_large(x):
        return None
    small, large = sorted(factors, key=lambda factor: elements(factor.shape))
    return large * (small * 2) if elements(small.shape) < elements(x.shape) else None


@rewrite(ADD, after=(MUL,))
def repeated_term(site: Site, x: Tensor, y: Tensor) -> Tensor | None:
    """(r + a * k) + a * k -> r + a * (2 k), as in the gradient of a square."""
    if x is y:
        return _doubled(site, x)
    terms = operands(x, ADD)
    if not terms or terms[1] is not y or not site.alone(x):
        return None
    return None if (twice := _doubled(site, y)) is None else core.add(terms[0], twice)


def _is_gate(x: Tensor) -> bool:
    """Whether x is a sigmoid, an erf or a tanh, perhaps scaled and shifted by constants."""
    while len(inner := [a for a in operands(x, ADD, MUL) if a.value is None]) == 1:
        (x,) = inner
    return bool(operands(x, core.sigmoid.primitive, core.erf.primitive, core.tanh.primitive))


def _without(site: Site, product: Tensor, factor: Tensor, depth: int = 4) -> Tensor | None:
    """The product of the other factors."""
    pair = operands(product, MUL) if depth and site.alone(product) else ()
    for a, b in (pair, pair[::-1]) if pair else ():
        if a is factor:
            return b
        if (rest := _without(site, a, factor, depth - 1)) is not None:
            return rest * b
    return None


@rewrite(ADD, after=(MUL,))
def slope_of_a_gated_value(site: Site, x: Tensor, y: Tensor) -> Tensor | None:
    """d * gate + d * rest -> d * (gate + rest), as in the gradients of GELU and SiLU."""
    for first, second in ((x, y), (y, x)):
        pair = operands(first, MUL)
        if not pair or not site.alone(first) or not _is_large(first):
            continue
        for d, gate in (pair, pair[::-1]):
            if _is_gate(gate) and (rest := _without(site, second, d)) is not None:
                return d * (gate + rest)
    return None


def _factors(x: Tensor, depth: int = 2) -> list[Tensor]:
    pair = operands(x, MUL) if depth else ()
    return [factor for part in pair for factor in _factors(part, depth - 1)] or [x]


@rewrite(ADD, after=(core.sigmoid.primitive,))
def slope_of_silu(site: Site, gate: Tensor, rest: Tensor) -> Tensor | None:
    """With s = sigmoid(x): s + x * s * (1 - s) -> (x - x * s + 1) * s, where x * s exists."""
    if not (inner := operands(gate, core.sigmoid.primitive)) or not _is_large(gate):
        return None
    x, factors = inner[0], _factors(rest)
    others = [factor for factor in factors if factor is not x and factor is not gate]
    if len(others) != 1 or len(set(map(id, factors))) != 3 or len(factors) != 3:
        return None
    terms = operands(others[0], SUB)
    if not terms or terms[0].ndim or filling(terms[0]) != 1 or terms[1] is not gate:
        return None
    products = (site.existing(MUL, *pair) for pair in ((x, gate), (gate, x)))
    return next(((x - y + 1) * gate for y in products if y is not None), None)


FACTORS = [constants_last, negated_constant, repeated_term, slope_of_a_gated_value, slope_of_silu]
