"""Running combinations along the first axis."""

from collections.abc import Callable

from irc import core, dims
from irc.core import Array

Combine = Callable[[list[Array], list[Array]], list[Array]]


def running(combine: Combine, rows: list[Array], identity: list[float]) -> list[Array]:
    """Each row combined with all before it, by an associative `combine(earlier, later)`.

    A row is one slice of each array. A known number of rows takes logarithmically many passes.
    """
    size = rows[0].shape[0]
    if not dims.is_static([size]):

        def step(carry: list[Array], row: list[Array]) -> tuple[list[Array], list[Array]]:
            combined = combine(carry, row)
            return combined, combined

        start = [core.full(x.shape[1:], v, x.dtype) for x, v in zip(rows, identity, strict=True)]
        return core.scan(step, start, rows)[1]
    reach = 1
    while reach < size:
        later = combine([x[: size - reach] for x in rows], [x[reach:] for x in rows])
        rows = [core.concat([x[:reach], y]) for x, y in zip(rows, later, strict=True)]
        reach = reach * 2
    return rows
