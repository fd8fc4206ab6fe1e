"""Reductions over the slices that share an id.

The Segment operators take ascending ids and give last id + 1 rows, with 0 for an absent id.
"""

from irc import core, dtypes
from irc.core import Tensor
from irc.dims import Size
from irc.nn import segments
from irc.nn.checks import checked, guarded, shaped, sizes_of
from irc.ops.base import operator


def _ascending(x: Tensor, segment_ids: Tensor, kinds: str) -> tuple[Tensor, Tensor, Size]:
    x = checked(x, "x", min_rank=1, kinds=kinds)
    ids = core.as_indices(shaped(segment_ids, x.shape[:1], "segment_ids"))
    ids = guarded(
        ids, ids >= core.pad(ids, [(1, 0)])[:-1], "segment_ids must ascend from 0 or more"
    )
    return x, ids, segments.needed_count(ids)


@operator("SegmentSum")
def segment_sum(x: Tensor, segment_ids: Tensor) -> Tensor:
    """The sum of the rows with each id."""
    x, ids, count = _ascending(x, segment_ids, "iufc")
    return core.index_add(ids, x, count)


@operator("SegmentMean")
def segment_mean(x: Tensor, segment_ids: Tensor) -> Tensor:
    """The mean of the rows with each id. That of integers is rounded towards zero."""
    x, ids, count = _ascending(x, segment_ids, "iufc")
    wide = core.cast(x, dtypes.INT64) if dtypes.is_integer(x.dtype) else core.widen(x)
    return core.cast(segments.per_member(core.index_add(ids, wide, count), ids), x.dtype)


@operator("SegmentMax")
def segment_max(x: Tensor, segment_ids: Tensor) -> Tensor:
    """The maximum of the rows with each id. Equal maxima share the gradient."""
    return segments.extremes(*_ascending(x, segment_ids, "iuf"), "max")


@operator("SegmentMin")
def segment_min(x: Tensor, segment_ids: Tensor) -> Tensor:
    """The minimum of the rows with each id. Equal minima share the gradient."""
    return segments.extremes(*_ascending(x, segment_ids, "iuf"), "min")


def _unsorted(x: Tensor, segment_ids: Tensor, count: Size) -> tuple[Tensor, Tensor]:
    """The slices as rows, and their ids, with `count` for those out of range."""
    x, ids = checked(x, "x", kinds="iufc"), core.as_indices(segment_ids)
    ids = shaped(ids, x.shape[: ids.ndim], "segment_ids")
    rows = core.reshape(core.widen(x), (ids.size, *x.shape[ids.ndim :]))
    return rows, core.where((ids >= 0) & (ids < count), ids, count).ravel()


@operator("UnsortedSegmentProd")
def unsorted_segment_prod(x: Tensor, segment_ids: Tensor, num_segments: Size) -> Tensor:
    """The product of the slices with each id, or 1. Ids outside [0, num_segments) are dropped."""
    count = sizes_of(num_segments, 1, "num_segments", 0)[0]
    rows, ids = _unsorted(x, segment_ids, count)
    found = core.slice_axis(segments.products(rows, ids, count + 1), 0, 0, count)
    return core.cast(found, core.dtype_of(x))


@operator("UnsortedSegmentProdGrad")
def unsorted_segment_prod_grad(x: Tensor, segment_ids: Tensor, dy: Tensor) -> Tensor:
    """The gradient of UnsortedSegmentProd. It is exact at zeros."""
    dy = checked(dy, "dy", min_rank=1)
    rows, ids = _unsorted(x, segment_ids, dy.shape[0])
    seeds = core.take(core.pad(dy, [(0, 1)] + [(0, 0)] * (dy.ndim - 1)), ids)
    slopes = core.conj(segments.products_of_others(rows, ids))
    found = core.where(segments.per_row(ids < dy.shape[0], rows), seeds * slopes, 0)
    return core.cast(core.reshape(found, core.shape(x)), core.dtype_of(x))
