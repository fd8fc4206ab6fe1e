"""The running logarithm of a sum of exponentials."""

import math

from irc import core, dtypes
from irc.core import Tensor
from irc.nn.checks import checked, shaped
from irc.nn.exponentials import log_add_exp
from irc.nn.scans import running
from irc.ops.base import operator


def _log_add_exp(earlier: list[Tensor], later: list[Tensor]) -> list[Tensor]:
    return [log_add_exp(earlier[0], later[0])]


def _as_rows(x: Tensor, axis: int, reverse: bool) -> Tensor:
    rows = core.moveaxis(core.widen(x), axis, 0)
    return core.flip(rows, 0) if reverse else rows


def _from_rows(rows: Tensor, axis: int, reverse: bool, like: Tensor) -> Tensor:
    return core.cast(core.moveaxis(core.flip(rows, 0) if reverse else rows, 0, axis), like.dtype)


def _filler(rows: Tensor, value: float) -> Tensor:
    return core.full((1, *rows.shape[1:]), value, rows.dtype)


@operator("CumulativeLogsumexp")
def cumulative_logsumexp(
    x: Tensor, axis: int, *, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    """log(cumsum(exp(x))) without overflow. `exclusive` starts at the lowest finite value."""
    x = checked(x, "x", min_rank=1, kinds="f")
    axis = core.normalize_axis(axis, x.ndim)
    totals = running(_log_add_exp, [_as_rows(x, axis, reverse)], [-math.inf])[0]
    if exclusive:
        totals = core.concat([_filler(totals, dtypes.finite_range(x.dtype)[0]), totals])[:-1]
    return _from_rows(totals, axis, reverse, x)


def _share(part: Tensor, total: Tensor) -> Tensor:
    is_absent = part == -math.inf
    return core.where(is_absent, 0, core.exp(core.where(is_absent, 0, part - total)))


def _decayed_sum(earlier: list[Tensor], later: list[Tensor]) -> list[Tensor]:
    return [earlier[0] * later[0], earlier[1] * later[0] + later[1]]


@operator("CumulativeLogsumexpGrad")
def cumulative_logsumexp_grad(
    x: Tensor, axis: int, dy: Tensor, *, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    """The gradient of CumulativeLogsumexp. An element of -inf gets 0."""
    x = checked(x, "x", min_rank=1, kinds="f")
    axis = core.normalize_axis(axis, x.ndim)
    rows = _as_rows(x, axis, reverse)
    seeds = core.cast(_as_rows(shaped(dy, x.shape, "dy"), axis, reverse), rows.dtype)
    if exclusive:
        seeds = core.concat([seeds, _filler(seeds, 0)])[1:]
    totals = cumulative_logsumexp(rows, 0)
    # Each total is a share of the next, so the cotangents decay on their way back.
    decays = _share(totals, core.concat([totals, totals[-1:]])[1:])
    sums = running(_decayed_sum, [core.flip(decays, 0), core.flip(seeds, 0)], [1, 0])[1]
    return _from_rows(_share(rows, totals) * core.flip(sums, 0), axis, reverse, x)
