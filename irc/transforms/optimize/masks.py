"""Rewrites of choices and of softmax, which take most of attention's passes over its square.

A softmax whose hidden rows are set to zero, and its gradient, are traced with a choice around
every step. These rewrites leave one choice in each direction, by a flag for each row.
"""

import numpy as np

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.primitives.elementwise import MUL, SELECT, SUB
from irc.core.primitives.fused import LOG_SOFTMAX, SOFTMAX
from irc.core.primitives.reductions import MATMUL, SUM
from irc.core.primitives.shapes import TRANSPOSE
from irc.transforms.optimize.estimates import elements, estimate
from irc.transforms.optimize.rewriter import Site, filling, operands, parameters, rewrite

LESS, MAXIMUM = core.less.primitive, core.maximum.primitive
_LARGE = 2**14  # elements
_DEEPEST = 5  # steps that a gradient of softmax has between two choices


def _is_bound(x: Tensor) -> bool:
    return x.value is not None and not x.ndim and bool(np.isfinite(x.value))


def _below(high: Tensor, raised: Tensor) -> Tensor | None:
    """x, if `raised` is maximum(x, low) for constants low <= high."""
    if not (found := operands(raised, MAXIMUM)) or not _is_bound(high) or not _is_bound(found[1]):
        return None
    return found[0] if filling(found[1]) <= filling(high) else None


@rewrite(SELECT)
def clamp(site: Site, test: Tensor, bound: Tensor, x: Tensor) -> Tensor | None:
    """where(x < c, c, x) -> maximum(x, c); where(c < x, c, x) -> minimum(x, c)."""
    compared = operands(test, LESS)
    if not compared or not dtypes.is_float(x.dtype) or not _is_bound(bound):
        return None
    if compared[0] is x and compared[1] is bound:
        return core.maximum(x, bound)
    if compared[0] is not bound:
        return None
    tested = _below(bound, x)  # `above_the_upper_bound` has rewritten the test already
    return core.minimum(x, bound) if compared[1] is x or compared[1] is tested else None


@rewrite(LESS)
def above_the_upper_bound(site: Site, high: Tensor, raised: Tensor) -> Tensor | None:
    """high < maximum(x, low) -> high < x."""
    return None if (x := _below(high, raised)) is None else core.less(high, x)


@rewrite(SELECT)
def one_choice(site: Site, test: Tensor, fill: Tensor, x: Tensor) -> Tensor | None:
    """where(a, c, where(b, c, x)) -> where(a or b, c, x)."""
    if (inner := operands(x, SELECT)) and inner[1] is fill and site.alone(x):
        return core.where(test if test is inner[0] else test | inner[0], fill, inner[2])
    return None


@rewrite(core.exp.primitive)
def exp_before_choice(site: Site, x: Tensor) -> Tensor | None:
    """exp(where(c, -inf, y)) -> where(c, 0, exp(y)), which a back end can compute in one branch."""
    if (inner := operands(x, SELECT)) and filling(inner[1]) == -np.inf and site.alone(x):
        return core.where(inner[0], core.zeros_like(inner[1]), core.exp(inner[2]))
    return None


@rewrite(core.exp.primitive)
def probabilities_from_logits(site: Site, x: Tensor) -> Tensor | None:
    """exp(log_softmax(s)) -> softmax(s), if s is needed anyway: the logarithms can go at once."""
    if (found := operands(x, LOG_SOFTMAX)) and not site.alone(found[0]):
        return SOFTMAX(*found, **parameters(x))
    return None


@rewrite(core.isnan.primitive)
def nan_rows(site: Site, x: Tensor) -> Tensor | None:
    """isnan(softmax(s)) -> not isfinite(max(s)): a row is NaN as a whole, or not at all."""
    if not (found := operands(x, SOFTMAX)):
        return None
    top = core.reduce_max(found[0], parameters(x)["axis"], keepdims=True)
    return core.broadcast_to(core.isnan(top - top), x.shape)


def _is_along(flags: Tensor, x: Tensor, axes: tuple[int, ...]) -> bool:
    """Whether the flags are the same along these axes of x."""
    shape = (1,) * (x.ndim - flags.ndim) + flags.shape
    return len(shape) == x.ndim and all(dims.same(shape[axis], 1) for axis in axes)


def _where_shown(x: Tensor, flags: Tensor, zero: Tensor, depth: int) -> Tensor:
    """A tensor that equals x wherever the flags are false, with fewer choices by them.

    A softmax is taken with its hidden rows at zero, as the forward pass has it.
    """
    if (found := operands(x, SELECT)) and found[0] is flags:
        is_whole = dims.same_shape(found[2].shape, x.shape)
        return found[2] if is_whole and not operands(found[2], SOFTMAX) else x
    if not depth or x.equation is None:
        return x
    primitive, inputs, params = x.equation.primitive, x.equation.inputs, x.equation.params
    if primitive is SOFTMAX:
        axes = (params["axis"],)
    elif primitive in (SUM, MUL, SUB):
        axes = params.get("axes", ())
    else:
        return x
    if not _is_along(flags, x, axes):
        return x
    new = [_where_shown(operand, flags, zero, depth - 1) for operand in inputs]
    if all(a is b for a, b in zip(new, inputs, strict=True)):
        return x
    y = primitive(*new, **params)
    return core.where(flags, zero, y) if primitive is SOFTMAX and depth < _DEEPEST else y


@rewrite(SELECT)
def choice_under_choice(site: Site, flags: Tensor, zero: Tensor, x: Tensor) -> Tensor | None:
    """where(c, 0, f(where(c, a, x))) -> where(c, 0, f(x)), if f keeps to the rows of c."""
    if zero.ndim or filling(zero) != 0 or not operands(x, SOFTMAX, MUL):
        return None
    shown = _where_shown(x, flags, zero, _DEEPEST)
    return None if shown is x else core.where(flags, zero, shown)


def _existing_transpose(site: Site, x: Tensor) -> Tensor | None:
    """x with its last two axes swapped, if x is a transpose and the graph has that too."""
    if not (found := operands(x, TRANSPOSE)):
        return None
    *leading, rows, columns = parameters(x)["perm"]
    perm = (*leading, columns, rows)
    return found[0] if perm == tuple(range(x.ndim)) else site.existing(TRANSPOSE, *found, perm=perm)


@rewrite(SUB, after=(SUM,))
def row_sums_from_the_output(site: Site, dp: Tensor, total: Tensor) -> Tensor | None:
    """With dp = do @ v.T: dp - sum(p * dp) -> [do, -sum(do * (p @ v))] @ [v, 1].T.

    p @ v is the forward pass's output, so this takes no pass over the square.
    """
    factors, summed = operands(dp, MATMUL), operands(total, SUM)
    if not factors or not summed or parameters(total)["axes"] != (dp.ndim - 1,):
        return None
    weighted = operands(summed[0], MUL)
    others = [x for x in weighted if x is not dp]
    if len(others) != 1 or not dims.same_shape(others[0].shape, dp.shape):
        return None
    do, v = factors[0], _existing_transpose(site, factors[1])
    if v is None or (output := site.existing(MATMUL, others[0], v)) is None:
        return None
    width, keys = estimate(v.shape[-1]), estimate(dp.shape[-1])
    is_plain = dims.same_shape(do.shape, output.shape) and not dtypes.is_half(dp.dtype)
    if not is_plain or elements(dp.shape) < _LARGE or keys < 2 * width:
        return None
    sums = core.reduce_sum(do * output, -1, keepdims=True)
    if keys < 4 * width or site.readers(dp) > 2:
        return dp - sums
    with_ones = core.concat([v, core.ones((*v.shape[:-1], 1), v.dtype)], -1)
    return core.concat([do, -sums], -1) @ with_ones.mT


MASKS = [
    clamp,
    above_the_upper_bound,
    one_choice,
    exp_before_choice,
    probabilities_from_logits,
    nan_rows,
    choice_under_choice,
    row_sums_from_the_output,
]
