"""`irc.scan`: a loop over nested arrays that stays one equation, however many steps it takes."""

from collections.abc import Callable
from typing import Any

from irc import core, dims
from irc.core import user_code
from irc.core.primitive import with_weakness
from irc.core.primitives.convert import at_boundary
from irc.core.tensor import Tensor
from irc.dims import Size
from irc.errors import ArgumentError
from irc.support import tree

Step = Callable[[Any, Any], tuple[Any, Any]]


class _Promoted(Exception):
    """A Python number in the first carry must take the dtype that a step gives it."""

    def __init__(self, carry: list[Tensor]) -> None:
        self.carry = carry


def scan(
    f: Step,
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` over axis 0 of `xs`; give the last carry and the stacked ys.

    The carry, `xs` and `y` may be nested, or None. With `reverse` the rows are visited from the
    last, and the ys stay in the order of the rows.
    """
    if not callable(f):
        raise ArgumentError(f"scan takes a function of (carry, x), got {f!r:.60}")
    return at_boundary(lambda init, xs: _scan(f, init, xs, length, reverse), (init, xs), {})


def _arrays(value: Any, what: str) -> list[Tensor]:
    leaves = [leaf for leaf in tree.leaves(value) if leaf is not None]
    for leaf in leaves:
        if not core.is_numeric(leaf):
            raise ArgumentError(f"scan needs arrays or numbers in {what}, got {leaf!r:.60}")
    return list(map(core.asarray, leaves))


def _length(xs: list[Tensor], length: int | None) -> Size:
    if any(not x.ndim for x in xs):
        raise ArgumentError("scan needs an axis 0 on each item of xs; make a list into an array")
    sizes = [x.shape[0] for x in xs] + ([] if length is None else [core.as_size(length)])
    if not sizes:
        raise ArgumentError("scan needs xs or a length")
    if any(dims.differ(size, sizes[0]) for size in sizes) or dims.less(sizes[0], 0):
        raise ArgumentError(f"scan needs one length, of 0 or more, got {sizes}")
    return sizes[0]


def _scan(f: Step, init: Any, xs: Any, length: int | None, reverse: bool) -> tuple[Any, Any]:
    start, rows = _arrays(init, "init"), _arrays(xs, "xs")
    structure = tree.flatten(init)[1]
    last_y: list[Any] = []

    def step(carry: list[Tensor], row: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        result = user_code.call(f, tree.filled(init, carry), tree.filled(xs, row))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ArgumentError("the function of scan must return a pair (carry, y); y may be None")
        leaves = tree.flatten_as(structure, result[0], "the carry that the step gives")
        if [leaf is None for leaf in leaves] != [leaf is None for leaf in tree.leaves(init)]:
            raise ArgumentError("the carry that the step gives must be None just where init is")
        new = _arrays(leaves, "the carry")
        promoted = list(map(_promoted, start, new))
        if any(a is not b for a, b in zip(promoted, start, strict=True)):
            raise _Promoted(promoted)
        last_y[:] = [result[1]]
        return new, _arrays(result[1], "y")

    while True:  # each round makes a weak number strong, or raises its kind
        try:
            carry, ys = core.scan(step, start, rows, length=_length(rows, length), reverse=reverse)
        except _Promoted as change:
            start = change.carry
        else:
            return tree.filled(init, carry), tree.filled(last_y[0], ys)


def _promoted(first: Tensor, new: Tensor) -> Tensor:
    dtype = core.result_type(first, new)
    if not first.weak or (new.weak and dtype == first.dtype):
        return first
    return with_weakness(core.cast(first, dtype), new.weak)
