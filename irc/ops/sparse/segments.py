"""Reductions over the rows `x[indices]` that share an id. An absent id gives zeros."""

from irc import core
from irc.core import Tensor
from irc.dims import Size
from irc.nn import segments
from irc.nn.checks import checked, guarded, shaped, sizes_of
from irc.ops.base import operator


def _members(indices: Tensor, segment_ids: Tensor) -> tuple[Tensor, Tensor]:
    indices = core.as_indices(checked(indices, "indices", rank=1))
    ids = core.as_indices(shaped(segment_ids, indices.shape, "segment_ids"))
    return indices, guarded(ids, ids >= 0, "a segment id may not be negative")


def _scaled(totals: Tensor, ids: Tensor, reduction: str) -> Tensor:
    return totals if reduction == "Sum" else segments.per_member(totals, ids, reduction == "SqrtN")


def _define(reduction: str) -> None:
    kinds = "iuf" if reduction == "Sum" else "f"

    def reduced(x: Tensor, indices: Tensor, ids: Tensor, count: Size) -> Tensor:
        x = checked(x, "x", min_rank=1, kinds=kinds)
        totals = core.index_add(ids, core.take(core.widen(x), indices), count)
        return core.cast(_scaled(totals, ids, reduction), x.dtype)

    @operator(f"SparseSegment{reduction}")
    def up_to_the_last(x: Tensor, indices: Tensor, segment_ids: Tensor) -> Tensor:
        """A row for each id up to the largest. SqrtN divides the sum by the count's square root."""
        indices, ids = _members(indices, segment_ids)
        return reduced(x, indices, ids, segments.needed_count(ids))

    @operator(f"SparseSegment{reduction}WithNumSegments")
    def counted(x: Tensor, indices: Tensor, segment_ids: Tensor, num_segments: Size) -> Tensor:
        """A row for each id below num_segments."""
        indices, ids = _members(indices, segment_ids)
        count = sizes_of(num_segments, 1, "num_segments", 0)[0]
        ids = guarded(ids, ids < count, "a segment id must be less than num_segments")
        return reduced(x, indices, ids, count)

    @operator(f"SparseSegment{reduction}Grad")
    def gradient(dy: Tensor, indices: Tensor, segment_ids: Tensor, rows: Size) -> Tensor:
        """The gradient for an input with that many rows."""
        dy = checked(dy, "dy", min_rank=1, kinds=kinds)
        indices, ids = _members(indices, segment_ids)
        shares = core.take(_scaled(core.widen(dy), ids, reduction), ids)
        return core.cast(core.index_add(indices, shares, rows), dy.dtype)


for _reduction in ("Sum", "Mean", "SqrtN"):
    _define(_reduction)
