"""`irc.jet` and `irc.derivative`, with MindSpore's conventions."""

from collections.abc import Callable, Sequence
from typing import Any

from irc import core, dims, dtypes
from irc.core.scope import trace
from irc.core.tensor import Array, Tensor
from irc.errors import ArgumentError
from irc.support import tree
from irc.transforms.api import Folders, Function, as_transform, differentiated
from irc.transforms.rules import Rules
from irc.transforms.taylor import propagate
from irc.transforms.taylor.series import Term


def jet(f: Function, primals: Any, series: Any, *, rules: Folders = None) -> tuple[Any, Any]:
    """f's output, and its first K derivatives along a curve through the primals.

    `primals` is an array, or a tuple of f's arguments. For each, `series` has the curve's
    derivatives, in the shape (K, *primal.shape), or in the primal's own shape for K = 1. These are
    derivatives, not Taylor coefficients. Several outputs give two lists.
    """

    def body(primals: Any, series: Any) -> Any:
        xs = _arguments(primals)
        given = series if isinstance(primals, tuple | list) else [series]
        if not isinstance(given, tuple | list) or len(given) != len(xs):
            raise ArgumentError(f"jet needs a tuple of {len(xs)} series, one for each primal")
        curves = list(map(_terms, xs, given))
        if len(orders := sorted(set(map(len, curves)))) > 1:
            raise ArgumentError(f"jet needs series of one order, got the orders {orders}")
        return _propagated(f, xs, curves, rules, core.stack)

    return as_transform("jet", f, body)(primals, series)


def derivative(f: Function, primals: Any, order: int, *, rules: Folders = None) -> tuple[Any, Any]:
    """f's output, and its derivative of the given order as all inputs move at the rate 1.

    For an element-wise f, that is the ordinary derivative at each element.
    """
    if isinstance(order, bool) or not dims.is_size(order) or order < 1:
        raise ArgumentError(f"the order must be an integer of at least 1, got {order!r}")

    def body(primals: Any) -> Any:
        xs = _arguments(primals)
        lines = [[core.ones_like(x), *[None] * (order - 1)] for x in xs]
        return _propagated(f, xs, lines, rules, lambda terms: terms[-1])

    return as_transform("derivative", f, body)(primals)


def _arguments(primals: Any) -> list[Tensor]:
    given = primals if isinstance(primals, tuple | list) else [primals]
    if not given or not all(map(core.is_numeric, given)):
        raise ArgumentError(f"the primals are an array or a tuple of arrays, got {primals!r:.60}")
    xs = map(core.asarray, given)
    return [x if dtypes.is_inexact(x.dtype) else core.cast(x, dtypes.FLOAT32) for x in xs]


def _terms(x: Tensor, series: Array) -> list[Term]:
    stacked = core.asarray(series)
    if dtypes.is_complex(stacked.dtype) and not dtypes.is_complex(x.dtype):
        raise ArgumentError(f"a {x.dtype} primal cannot have a {stacked.dtype} series")
    if stacked.ndim == x.ndim:
        stacked = core.expand_dims(stacked, 0)
    if dims.shapes_differ(stacked.shape[1:], x.shape) or not stacked.ndim or not len(stacked):
        raise ArgumentError(
            f"the series of a primal of the shape {x.shape} needs that shape after an axis of "
            f"orders, got {core.shape(series)}"
        )
    return [core.reshape(term, x.shape) for term in core.unstack(core.cast(stacked, x.dtype))]


def _propagated(
    f: Function,
    xs: list[Tensor],
    curves: Sequence[Sequence[Term]],
    rules: Folders,
    finish: Callable[[list[Tensor]], Tensor],
) -> tuple[Any, Any]:
    returned: list[Any] = []

    def flat(*args: Tensor) -> list[Tensor]:
        returned.append(differentiated(f, args, False)[0])
        outputs = [y for y in tree.leaves(returned[0]) if y is not None]
        for y in outputs:
            if not isinstance(y, Tensor):
                raise ArgumentError(f"the function must return arrays, got {y!r:.60}")
        return outputs

    graph, captures = trace(flat, xs)
    args = [*zip(xs, curves, strict=True), *((x, ()) for x in captures)]
    results = propagate(graph, args, len(curves[0]), Rules(rules))
    like = list(returned[0]) if type(returned[0]) is tuple else returned[0]
    values, derivatives = [y for y, _ in results], [finish(terms) for _, terms in results]
    return tree.filled(like, values), tree.filled(like, derivatives)
