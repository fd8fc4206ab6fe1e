"""Sparse arrays as plain ones. Coordinates are an int64 matrix with a row for each entry."""

from typing import NamedTuple

from irc import core, dtypes
from irc.core import Tensor
from irc.dims import Size
from irc.nn import segments


def rows_of(pointers: Tensor, count: Size) -> Tensor:
    """The row of each of `count` entries, from the positions at which the rows start."""
    return core.cumsum(segments.members(pointers[1:], count + 1), 0)[:-1]


def pointers_of(rows: Tensor, height: Size) -> Tensor:
    """Where each row starts among the entries in the order of their rows, and where they end."""
    return core.pad(core.cumsum(segments.members(rows, height), 0), [(1, 0)])


def ascending(coordinates: Tensor) -> Tensor:
    """The row-major order of the entries. Equal ones keep their order."""
    order = core.arange(coordinates.shape[0])
    for column in core.unstack(coordinates, 1)[::-1]:
        order = core.take(order, core.argsort(core.take(column, order)))
    return order


class Groups(NamedTuple):
    """The distinct coordinates, numbered in row-major order."""

    ids: Tensor  # of each entry
    first: Tensor  # for each entry, the position of the first one of its group


def groups_of(coordinates: Tensor) -> Groups:
    order, count = ascending(coordinates), coordinates.shape[0]
    rows = core.take(coordinates, order)
    differs = core.reduce_sum(rows != core.concat([rows[:1], rows])[:-1], 1) > 0
    ids = core.index_add(order, core.cumsum(differs, 0), count)
    nobody = core.full(count, count, dtypes.INT64)
    return Groups(
        ids, core.take(core.scatter_along(nobody, ids, core.arange(count), 0, "min"), ids)
    )


def positions_in(table: Tensor, wanted: Tensor) -> Tensor:
    """For each wanted row its first position in the table, or the table's length if it has none."""
    first = groups_of(core.concat([table, wanted])).first
    return core.minimum(core.slice_axis(first, 0, table.shape[0], wanted.shape[0]), table.shape[0])


def distinct(coordinates: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct coordinates in row-major order, and each entry's position among them."""
    ids, first = groups_of(coordinates)
    count = segments.needed_count(ids)
    chosen = core.scatter_along(core.zeros(count, dtypes.INT64), ids, first, 0, "max")
    return core.take(coordinates, chosen), ids


def rows_or_else(rows: Tensor, positions: Tensor, default: Tensor) -> Tensor:
    """The rows at the positions, with the default for the position after the last."""
    spare = core.broadcast_to(core.cast(default, rows.dtype), (1, *rows.shape[1:]))
    return core.take(core.concat([rows, spare]), positions)


def product(rows: Tensor, columns: Tensor, values: Tensor, height: Size, dense: Tensor) -> Tensor:
    """A sparse matrix times the first axis of a dense array."""
    terms = segments.per_row(core.widen(values), dense) * core.take(dense, columns)
    return core.cast(core.index_add(rows, terms, height), core.result_type(values, dense))


def softmax(ids: Tensor, values: Tensor) -> Tensor:
    """The softmax among the values with each id. Ids are less than the number of values."""
    wide = core.widen(values)
    largest = core.stop_gradient(segments.extremes(wide, ids, ids.size, "max"))
    weights = core.exp(wide - core.take(largest, ids))
    return core.cast(weights / core.take(core.index_add(ids, weights, ids.size), ids), values.dtype)
