"""One walk over the graph, with a `Series` for each value.

Sums, products and quotients have recurrences. Any other y = f(x) obeys y' = Df(x, y) x', where the
right side is a graph that f's rule gives. So y[k] is term k - 1 of that graph, which reads y only
below k. Equal applications share one series, and that closes the circle: the rule of sin asks for
cos, whose rule asks for the same sin. Order K then costs about K² products for each operation.
"""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from irc import core, dims
from irc.core.control import CALL, HigherOrder
from irc.core.control.protocol import Callee, Flat, Params, chosen
from irc.core.graph import Graph, interpret, placeholder
from irc.core.primitive import ALIAS, Primitive
from irc.core.primitives.elementwise import STOP_GRADIENT
from irc.core.primitives.linalg import COFACTORS, DETERMINANT, SOLVE
from irc.core.scope import Scope
from irc.core.tensor import Equation, Tensor, Typed
from irc.dtypes import is_inexact
from irc.errors import UnsupportedError
from irc.ops.application import Application
from irc.transforms.batching import Mapped
from irc.transforms.custom_vjp import CustomRule
from irc.transforms.forward import pushed_forward
from irc.transforms.optimize.simplify import value_key
from irc.transforms.rules import Rules
from irc.transforms.taylor.recurrences import Recurrence, as_term, recurrence_of
from irc.transforms.taylor.series import Series, Term, advance

Terms = Callable[[int], Sequence[Term]]  # k -> the k-th derivative of each result
_RULES_PER_SQUARED_ORDER = 8
_LARGEST_BY_MINORS = 4  # the rule of cofactors recurs on all minors, which is exact but factorial


def propagate(
    graph: Graph, args: Sequence[tuple[Tensor, Sequence[Term]]], order: int, rules: Rules
) -> list[tuple[Tensor, list[Tensor]]]:
    """Each output with its derivatives 1 to `order`, given each input with its own."""
    if graph.effect.is_kept:
        raise UnsupportedError("Taylor mode does not pass through collectives; nest irc.jvp")
    with _Propagation(order, rules) as walk:
        outputs = walk.run(graph, [Series.of(x, terms) for x, terms in args])
        advance(outputs, order)
        return [(y.primal, [y.dense(k) for k in range(1, order + 1)]) for y in outputs]


@dataclass
class _Budget:
    """How many more rules the derivatives of one primitive may need."""

    name: str
    left: int

    def spend(self) -> None:
        self.left -= 1
        if self.left < 0:
            raise UnsupportedError(
                f"Taylor mode has no recurrence of polynomial cost for {self.name}; "
                "ask for a lower order"
            )


class _Propagation:
    """It is the `Walker` of control flow, where a series crosses as one stacked array."""

    def __init__(self, order: int, rules: Rules) -> None:
        self.order, self.rules = order, rules
        self._known: dict[Hashable, list[Series]] = {}
        self._constants: dict[Hashable, Series] = {}
        self._slope = functools.cache(Series.slope)
        self._made: list[Series] = []
        self._held: list[object] = []  # keys hold the addresses of parameters
        self._budget: _Budget | None = None  # of the primitive whose rule is being walked
        self._is_in_rule = False

    def __enter__(self) -> "_Propagation":
        return self

    def __exit__(self, *_: object) -> None:
        for series in self._made:
            series.release()

    def run(self, graph: Graph, args: Sequence[Series]) -> list[Series]:
        return interpret(graph, args, self._step, self._constant)

    def _constant(self, x: Tensor) -> Series:
        key = x if x.value is None else (x.weak, value_key(x.value))
        return self._constants.setdefault(key, Series(x))

    def _step(self, equation: Equation, xs: list[Series], params: Params) -> list[Series]:
        primitive = equation.primitive
        if primitive is ALIAS:
            return xs
        keys = _callee_key(params["callee"]) if primitive is CALL else value_key(params)
        key = (primitive, keys, *xs) if equation.effect.is_repeatable else object()
        if key not in self._known:
            self._held.append(params)
            is_smooth = any(is_inexact(y.dtype) for y in equation.outputs)
            if is_smooth and primitive is not STOP_GRADIENT and any(x.varies for x in xs):
                self._known[key] = self._varying(primitive, xs, params)
            else:
                primals = primitive.apply([x.primal for x in xs], params)
                self._known[key] = list(map(self._constant, primals))
        return self._known[key]

    def _varying(self, primitive: Primitive, xs: list[Series], params: Params) -> list[Series]:
        if primitive is CALL and not _goes_by_rule(params["callee"], xs):
            return self.call(params["callee"], xs)
        if primitive is COFACTORS and not dims.less(xs[0].shape[-1], _LARGEST_BY_MINORS + 1):
            return self._composed(_cofactors_by_inverse, xs)
        primals = primitive.apply([x.primal for x in xs], params)
        ys: list[Series] = []
        recurrence = recurrence_of(primitive, params)
        if recurrence and self.rules.is_built_in(primitive.name):
            terms = _by_recurrence(recurrence, functools.partial(primitive, **params), xs, ys)
        elif isinstance(primitive, HigherOrder) and primitive is not CALL:
            terms = self._by_regions(primitive, xs, ys, params)
        else:
            terms = self._by_rule(primitive, xs, ys, params)
        terms, is_tangent = functools.cache(terms), any(x.is_tangent for x in xs)

        def result(position: int, y: Tensor) -> Series:
            if not is_inexact(y.dtype):
                return Series(y)
            return Series(y, lambda k: _shaped(terms(k)[position], y), xs, is_tangent)

        ys += [result(position, y) for position, y in enumerate(primals)]
        self._made += ys
        return ys

    def _composed(self, function: Flat, xs: Sequence[Series]) -> list[Series]:
        """Walk what a function of tensors does."""
        varies = [x.varies for x in xs]
        with Scope() as scope:
            args = [placeholder(x.primal) if x.varies else x.primal for x in xs]
            graph, captures = scope.close(chosen(args, varies), function(*args))
        return self.run(graph, [*chosen(xs, varies), *map(self._constant, captures)])

    def _by_rule(
        self, primitive: Primitive, xs: list[Series], ys: list[Series], params: Params
    ) -> Terms:
        budget = self._budget
        # An operator of the program may be of any size, so each step of its rule has a budget.
        if budget is None and (self._is_in_rule or primitive is not CALL):
            name = str(params["callee"]) if primitive is CALL else primitive.name
            budget = _Budget(
                name.removeprefix("Core"), _RULES_PER_SQUARED_ORDER * (self.order + 1) ** 2
            )

        @functools.cache
        def slopes() -> list[Series]:
            if budget:
                budget.spend()
            varied = [x for x in xs if x.varies]
            graph, captures = _directional_derivative(primitive, xs, params, self.rules)
            args = [*varied, *ys, *map(self._slope, varied), *map(self._constant, captures)]
            outer = self._budget, self._is_in_rule
            self._budget, self._is_in_rule = budget, True
            try:
                return self.run(graph, args)
            finally:
                self._budget, self._is_in_rule = outer

        def terms(k: int) -> list[Term]:
            advance(slopes(), k - 1)
            return [slope[k - 1] for slope in slopes()]

        return terms

    def _by_regions(
        self, primitive: HigherOrder, xs: list[Series], ys: list[Series], params: Params
    ) -> Terms:
        """Control flow runs once more, on all the orders that its operands have by then."""
        found: list[list[Term]] = []

        def terms(k: int) -> list[Term]:
            if len(found) < k:
                order = max(k, min(self.order, *(x.known_order for x in xs if x.varies)))
                given = [Series.of(x.primal, [x[j] for j in range(1, order + 1)]) for x in xs]
                with _Propagation(order, self.rules) as inner:
                    results = primitive.walk(inner, given, params)[: len(ys)]
                    advance(results, order)
                    found[:] = [[y[j] for y in results] for j in range(1, order + 1)]
            return found[k - 1]

        return terms

    def call(self, callee: Callee, inputs: Sequence[Series]) -> list[Series]:
        return self._composed(callee.expand, inputs)

    def region(self, graph: Graph, own: Sequence[Tensor], rest: Sequence[Series]) -> list[Tensor]:
        with _Propagation(self.order, self.rules) as inner:  # what it computes stays inside
            return inner.packed(inner.run(graph, [*inner.unpacked(own, graph.inputs), *rest]))

    def packed(self, values: Sequence[Series]) -> list[Tensor]:
        advance(values, self.order)
        orders = range(self.order + 1)
        return [
            core.stack(list(map(x.dense, orders)), -1) if is_inexact(x.dtype) else x.primal
            for x in values
        ]

    def unpacked(self, tensors: Sequence[Tensor], likes: Sequence[Typed]) -> list[Series]:
        parts = (core.unstack(x, -1) if is_inexact(x.dtype) else [x] for x in tensors)
        return [Series.of(primal, terms) for primal, *terms in parts]


def _by_recurrence(
    recurrence: Recurrence, apply: Callable[..., Tensor], xs: list[Series], ys: list[Series]
) -> Terms:
    return lambda k: [recurrence(apply, xs, ys[0], k)]


def _shaped(term: Term, y: Tensor) -> Term:
    """A term in y's own sizes. One from constant operands alone may still lack some axes."""
    if term is None or dims.same_shape(term.shape, y.shape):
        return None if term is None else as_term(term)
    is_smaller = dims.shapes_differ(term.shape, y.shape)
    return as_term((core.broadcast_to if is_smaller else core.reshape)(term, y.shape))


def _directional_derivative(
    primitive: Primitive, xs: Sequence[Series], params: Params, rules: Rules
) -> tuple[Graph, list[Tensor]]:
    """The graph from the varying operands, the results and those operands' tangents to theirs."""
    args = [placeholder(x.primal) if x.varies else x.primal for x in xs]
    varied = chosen(args, [x.varies for x in xs])
    results = primitive.apply(args, params)
    with Scope() as scope:
        tangents = [Tensor(x.dtype, x.shape) for x in varied]
        pushed = pushed_forward(results, varied, tangents, rules)
        return scope.close([*varied, *results, *tangents], pushed)


def _goes_by_rule(callee: Callee, xs: Sequence[Series]) -> bool:
    """An operator's rule may know better than its composition, as at a removable kink.

    A gradient operator on a tangent is expanded, since each rule would call new ones without end.
    """
    while isinstance(callee, Mapped):
        callee = callee.inner
    is_operator = isinstance(callee, Application) and not any(x.is_tangent for x in xs)
    return is_operator or isinstance(callee, CustomRule)


def _callee_key(callee: Any) -> Hashable:
    if not isinstance(callee, Application):
        return callee
    op, arguments = callee.operator, callee.arguments
    settings = op.attributes, op.stream, arguments.leaves, arguments.slots
    return op.name, arguments.structure, value_key(settings)


def _cofactors_by_inverse(x: Tensor) -> list[Tensor]:
    identity = core.one_hot(core.arange(x.shape[-1]), x.shape[-1], x.dtype)
    inverse = SOLVE(core.swapaxes(x, -1, -2), core.broadcast_to(identity, x.shape))
    return [core.expand_dims(DETERMINANT(x), (-2, -1)) * inverse]
