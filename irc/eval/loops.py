"""`while_loop`: run or unrolled while its test is known, and traced into one loop from then on.

A traced loop carries what its step changes, and captures the rest. That is a fixed point: a value
that changes is carried, a weak one takes the dtype that it meets, and the step is traced again.
Where a step changes a shape, that step is peeled off, since broadcasting the first value instead
would change what the step computes.
"""

from dataclasses import dataclass
from typing import Any, Protocol

from irc import core, dims, limits
from irc.core import Tensor
from irc.core.control import too_many_steps
from irc.core.primitive import with_weakness
from irc.core.scope import Scope
from irc.errors import UnsupportedError
from irc.eval.branches import describe, filler, is_same, pairwise
from irc.eval.endless import check_unrolling, ends_within
from irc.eval.values import UNBOUND, UNSET, Hole, decide
from irc.support import tree

_MOST_PEELED = 2
_LONG = 4096  # steps, after which it pays to ask whether a loop will end


class Evaluation(Protocol):
    def call(self, function: Any, args: Any) -> Any: ...

    def branch(self, test: Tensor, if_true: Any, if_false: Any, spread: bool) -> Any: ...

    def checked(self, function: Any) -> tuple[Any, Any]: ...

    def require(self, check: Any) -> None: ...


@dataclass(eq=False)
class _Carried:
    first: Tensor


class _Widened(Exception):
    """The step needs more general types for its state, which is the argument."""


class _Reshaped(Exception):
    """The step changes a type in a way that the first value cannot take on."""


def while_loop(run: Evaluation, test: Any, step: Any, state: Any, peeled: int = 0) -> Any:
    steps, ends = 0, None
    while (go := decide(run.call(test, state))) is True:
        if (steps := steps + 1) > limits.LOOP_STEPS:
            raise too_many_steps()
        if (
            steps == _LONG
            and (ends := ends_within(test, step, state, limits.LOOP_STEPS - steps + 1)) is False
        ):
            raise too_many_steps()
        if not ends:
            check_unrolling(steps)
        state = run.call(step, state)
    if go is False:
        return state
    widened = state
    while True:
        try:
            return _trace(run, go, test, step, widened)
        except _Widened as change:
            widened = change.args[0]
        except _Reshaped as change:
            if peeled == _MOST_PEELED:
                raise UnsupportedError(
                    f"a loop variable changes from {change}; in a loop whose length depends on "
                    "data it must keep its structure, dtype and shape"
                ) from None
            break
    return run.branch(
        go,
        lambda: while_loop(run, test, step, run.call(step, state), peeled + 1),
        lambda: state,
        True,
    )


def _trace(run: Evaluation, go: Tensor, test: Any, step: Any, state: Any) -> Any:
    leaves, structure = tree.flatten(state)
    carried = [k for k, leaf in enumerate(leaves) if isinstance(leaf, _Carried)]
    first = [leaves[k].first for k in carried]
    scope = Scope()
    checks = []

    def holding(tensors: list[Tensor]) -> Any:
        values = dict(zip(carried, tensors, strict=False))
        return tree.unflatten(structure, (values.get(k, leaf) for k, leaf in enumerate(leaves)))

    def body(carry: list[Tensor]) -> tuple[Any, list[Any], list[Any]]:
        def advance() -> tuple[Any, Any]:
            old = holding(carry)
            new = run.call(step, old)
            wider = pairwise(lambda a, b: _widen(a, b, scope), state, new)
            found, shape = tree.flatten(wider)
            if shape != structure or any(a is not b for a, b in zip(found, leaves, strict=True)):
                raise _Widened(wider)
            kept = pairwise(lambda a, b: a if isinstance(a, Hole) or b is UNSET else b, old, new)
            return decide(run.call(test, kept)), tree.leaves(kept)

        (again, new), check = run.checked(advance)
        checks.append(check)
        again = again if check is True else core.logical_and(again, check)
        return again, [*(_like(new[k], leaves[k].first) for k in carried), check][: len(carry)], []

    final, _ = core.while_loop(body, go, first)
    if checks[-1] is not True:  # the loop must run even if nothing reads its results
        scope.take_effects()
        final, _ = core.while_loop(body, go, [*first, core.cast(True, "bool")])
        run.require(final[-1])
    return holding([with_weakness(x, old.weak) for x, old in zip(final, first, strict=False)])


def _like(value: Any, old: Tensor) -> Any:
    return value if core.dtype_of(value) == old.dtype else core.cast(value, old.dtype)


def _widen(old: Any, new: Any, scope: Scope) -> Any:
    """The first value of a slot, in a type that also holds what a step puts there."""
    if old is UNBOUND or new is UNSET or is_same(old, new):
        return old
    if new is UNBOUND:
        return UNBOUND
    if old is UNSET:
        return tree.map_leaves(lambda leaf: filler(leaf, scope), new)
    first = old.first if isinstance(old, _Carried) else old
    if core.is_numeric(first) and core.is_numeric(new):
        x, y = core.asarray(first), core.asarray(new)
        dtype = core.result_type(x, y)
        if not dims.shapes_differ(x.shape, y.shape):
            if x.weak and (dtype != x.dtype or not y.weak):
                return _Carried(with_weakness(core.cast(x, dtype), y.weak))
            if dtype == x.dtype and (y.weak or dtype == y.dtype):
                return old if isinstance(old, _Carried) else _Carried(x)
    raise _Reshaped(f"{describe(first)} to {describe(new)}")
