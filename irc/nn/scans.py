"""Running combinations along the first axis."""

from collections.abc import Callable

from irc import core, dims
from irc.core import Tensor

Combine = Callable[[list[Tensor], list[Tensor]], list[Tensor]]


def running(combine: Combine, rows: list[Tensor], identity: list[float]) -> list[Tensor]:
    """Each row combined with all before it, by an associative `combine(earlier, later)`.

    A row is one slice of each array. A known number of rows takes logarithmically many passes.
    """
    size = rows[0].shape[0]
    if not dims.is_static([size]):

        def step(carry: list[Tensor], row: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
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
