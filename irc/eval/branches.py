"""Joining what two branches give, when a symbolic test picks between them.

Structures are matched leaf by leaf. Equal leaves stay as they are, other numbers become results
of one `cond`, and other functions become a `Choice`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from irc import core, dims, dtypes
from irc.core import Tensor
from irc.core.control import FAIL, merge
from irc.core.control.cond import BranchEffects
from irc.core.primitive import with_weakness
from irc.core.scope import Scope
from irc.dims import Dim
from irc.errors import UnsupportedError
from irc.eval.values import UNBOUND, UNSET, Choice, Hole, is_symbolic
from irc.ir.nodes import Token, constant_key
from irc.support import tree


@dataclass
class Raised:
    """The outcome of a branch that reaches a `raise`."""

    message: str


def pairwise(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """Map over two structures, down to where they stop being alike."""
    if isinstance(a, tuple | list) and isinstance(b, tuple | list) and len(a) == len(b):
        items = [pairwise(function, x, y) for x, y in zip(a, b, strict=True)]
        return type(a)(*items) if hasattr(a, "_fields") else type(a)(items)
    if isinstance(a, dict) and isinstance(b, dict) and list(a) == list(b):
        return {key: pairwise(function, a[key], b[key]) for key in a}
    if tree.is_registered(a) and tree.flatten(a)[1] == tree.flatten(b)[1]:
        return tree.unflatten(tree.flatten(a)[1], map(function, tree.leaves(a), tree.leaves(b)))
    return function(a, b)


def is_same(a: Any, b: Any) -> bool:
    """Whether two leaves are sure to be interchangeable."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if type(a) is Dim:
        return dims.same(a, b)
    plain = isinstance(a, int | float | complex | str | range | np.dtype | Token)
    return plain and constant_key(a) == constant_key(b)


def describe(value: Any) -> str:
    if isinstance(value, tuple | list | dict):
        return f"a {type(value).__name__} of {len(value)}"
    return value.describe() if isinstance(value, Tensor) else f"{value!r:.40}"


def _is_inside(value: Any, scope: Scope) -> bool:
    """Whether the value is computed by the branch that is traced in the scope."""
    if isinstance(value, Tensor):
        return scope.made(value)
    return isinstance(value, core.RowTensor) or scope.defines(value)


def _outer_shape(x: Tensor, scope: Scope) -> dims.Shape:
    return tuple(0 if scope.defines(size) else size for size in x.shape)


def filler(like: Any, scope: Scope) -> Any:
    """What a slot holds on a path that never reads it."""
    if not _is_inside(like, scope):
        return like
    x = core.asarray(like)
    return with_weakness(core.zeros(_outer_shape(x, scope), x.dtype), x.weak)


def _failure(test: Tensor, message: str, like: Any, scope: Scope) -> Tensor:
    x = core.asarray(like)
    params = {"message": message, "dtype": x.dtype, "shape": _outer_shape(x, scope)}
    return FAIL.bind([test], params, x.weak)


def _spread(x: Tensor, other: Tensor, scope: Scope, any_number: bool) -> Tensor:
    """A Python number in the shape of the array that the other branch gives.

    A sum of the result would count it many times, so only an accumulator's start is allowed.
    """
    if not x.weak or x.ndim or not other.ndim:
        return x
    is_zero = x.value is not None and not x.value
    if not (any_number or is_zero) or any(scope.defines(n) for n in other.shape):
        raise UnsupportedError(
            f"the branches of a condition that depends on data give a number and "
            f"{other.describe()}; give the number that shape, as with F.full_like"
        )
    return with_weakness(core.broadcast_to(x, other.shape), True)


@dataclass
class _Result:
    position: int


def join(
    test: Tensor,
    first: Any,
    second: Any,
    scope: Scope,
    spread: bool = False,
    effects: BranchEffects = ((), ()),
) -> Any:
    """`first if test else second`, for values made in the scope. One may be Raised."""
    pairs: list[tuple[Tensor, Tensor]] = []

    def stand_in(absent: Any, present: Any) -> Any:
        def leaf(like: Any) -> Any:
            if isinstance(absent, Raised) and _is_inside(like, scope):
                return _failure(test, absent.message, like, scope)
            return filler(like, scope)

        return tree.map_leaves(leaf, present)

    def leaf(a: Any, b: Any) -> Any:
        if is_same(a, b) and not _is_inside(a, scope):
            return a
        if a is UNSET or isinstance(a, Raised):
            return pairwise(leaf, stand_in(a, b), b)
        if b is UNSET or isinstance(b, Raised):
            return pairwise(leaf, a, stand_in(b, a))
        if isinstance(a, Hole) or isinstance(b, Hole):
            return UNBOUND
        if core.is_numeric(a) and core.is_numeric(b):
            x, y = core.asarray(a), core.asarray(b)
            pairs.append((_spread(x, y, scope, spread), _spread(y, x, scope, spread)))
            return _Result(len(pairs) - 1)
        if all(callable(side) or isinstance(side, Choice) for side in (a, b)):
            return Choice(test, a, b)
        raise UnsupportedError(
            f"the branches of a condition that depends on data give {describe(a)} and "
            f"{describe(b)}; only numbers and arrays may differ"
        )

    joined = pairwise(leaf, first, second)
    if not pairs and not any(effects):
        return joined
    results = merge(test, [a for a, _ in pairs], [b for _, b in pairs], scope, effects)
    return tree.map_leaves(lambda v: results[v.position] if type(v) is _Result else v, joined)


def failed_check(test: Tensor, message: str) -> Tensor:
    """A check is a bool that is true, unless computing it stops the program, as this one does."""
    return FAIL(test, message=message, dtype=dtypes.BOOL, shape=())


def guarded(result: Any, check: Any) -> Any:
    """The result, made to depend on a check so that no later pass can drop that."""
    if not is_symbolic(check):
        return result
    scope = Scope()
    leaves, structure = tree.flatten(result)
    chosen = [k for k, leaf in enumerate(leaves) if core.is_array(leaf)]
    chosen = chosen or [k for k, leaf in enumerate(leaves) if core.is_numeric(leaf)]
    if not chosen:
        raise UnsupportedError(
            "it raises on a condition that depends on data, but returns no array to carry that "
            "check into the traced graph; return the checked array"
        )
    kept = [core.asarray(leaves[k]) for k in chosen]
    unreached = [with_weakness(core.zeros_like(x), x.weak) for x in kept]
    for k, value in zip(chosen, merge(check, kept, unreached, scope), strict=True):
        leaves[k] = value
    return tree.unflatten(structure, leaves)
