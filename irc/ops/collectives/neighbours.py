"""Messages between pairs of processes. The rank -1 takes nothing, and sends zeros."""

from collections.abc import Sequence
from typing import Any

from irc import core, dims
from irc.core import Tensor
from irc.dims import Shape, Size
from irc.distributed.exchange import NOBODY
from irc.distributed.members import WORLD, Group, check_rank, place
from irc.dtypes import DType
from irc.errors import ArgumentError
from irc.nn.checks import checked, shaped
from irc.ops import attributes
from irc.ops.base import operator
from irc.ops.collectives import primitives
from irc.ops.collectives.groups import as_group, within

Ints = tuple[int, ...]
Strip = tuple[int, Shape, Shape]  # the other rank, the start and the shape

_TAG = attributes.within(0, primitives.LARGEST_TAG, attributes.integer)
_RANK = attributes.within(NOBODY, kind=attributes.integer)
_RANKS = attributes.ints(least=NOBODY)
_GROUPS: dict[str, Any] = {"group": as_group, "group_back": as_group}


def _shape(value: object) -> Shape:
    if not isinstance(value, tuple | list):
        raise ValueError("must be a sequence of sizes")
    shape = core.as_shape(value)
    if any(dims.less(size, 0) for size in shape):
        raise ValueError("must have no negative size")
    return shape


def _shapes(value: object) -> tuple[Shape, ...]:
    if not isinstance(value, tuple | list):
        raise ValueError("must be a sequence of shapes")
    return tuple([_shape(shape) for shape in value])


def _check_ranks(ranks: Sequence[int], group: Group, name: str) -> None:
    for rank in ranks:
        if rank != NOBODY:
            check_rank(rank, group, name)


@operator("Send", sr_tag=_TAG, dest_rank=_RANK, **_GROUPS)
def send(
    x: Tensor, *, sr_tag: int, dest_rank: int, group: Group = WORLD, group_back: Group = WORLD
) -> Tensor:
    """Send x to the Receive of the same tag. The result is x, and carries no gradient."""
    _check_ranks([dest_rank], group, "dest_rank")
    place(group_back)
    return primitives.SEND(
        core.asarray(x), sr_tag=sr_tag, dest_rank=dest_rank, group_back=group_back, **within(group)
    )


@operator("Receive", sr_tag=_TAG, src_rank=_RANK, shape=_shape, dtype=attributes.dtype, **_GROUPS)
def receive(
    x: Tensor | float = 0.0,
    *,
    sr_tag: int,
    src_rank: int,
    shape: Shape,
    dtype: DType,
    group: Group = WORLD,
    group_back: Group = WORLD,
) -> Tensor:
    """The array from the Send of the same tag. x is not read; under vmap, it gives the batch."""
    _check_ranks([src_rank], group, "src_rank")
    place(group_back)
    params = {"sr_tag": sr_tag, "src_rank": src_rank, "group_back": group_back, **within(group)}
    return primitives.RECEIVE(core.asarray(x), shape=shape, dtype=dtype, **params)


def _exchange(
    xs: Sequence[Tensor],
    to: Ints,
    sources: Ints,
    shapes: Sequence[Shape],
    dtype: DType,
    group: Group,
) -> list[Tensor]:
    _check_ranks([*to, *sources], group, "a rank")
    params = {"send_rank_ids": to, "recv_rank_ids": sources, **within(group)}
    return primitives.NEIGHBOUR_EXCHANGE(*xs, recv_shapes=tuple(shapes), recv_type=dtype, **params)


@operator(
    "NeighborExchange",
    send_rank_ids=_RANKS,
    recv_rank_ids=_RANKS,
    recv_shapes=_shapes,
    send_shapes=_shapes,
    recv_type=attributes.dtype,
    group=as_group,
)
def neighbor_exchange(
    xs: Sequence[Tensor] = (),
    *,
    send_rank_ids: Ints,
    recv_rank_ids: Ints,
    recv_shapes: Sequence[Shape],
    send_shapes: Sequence[Shape],
    recv_type: DType,
    group: Group = WORLD,
) -> tuple[Tensor, ...]:
    """xs[i] goes to `send_rank_ids[i]`, and result j comes from `recv_rank_ids[j]`."""
    if not isinstance(xs, tuple | list) or not len(xs) == len(send_rank_ids) == len(send_shapes):
        raise ArgumentError("xs, send_rank_ids and send_shapes must be sequences of one length")
    if len(recv_rank_ids) != len(recv_shapes):
        raise ArgumentError("recv_rank_ids and recv_shapes must have one length")
    sent = [shaped(x, shape, "each of xs") for x, shape in zip(xs, send_shapes, strict=True)]
    if any(x.dtype != sent[0].dtype for x in sent):
        raise ArgumentError("xs must have one dtype")
    return tuple(_exchange(sent, send_rank_ids, recv_rank_ids, recv_shapes, recv_type, group))


# Clockwise from the top: the side along H and along W, as before (-1), within (0) or after (1).
_DIRECTIONS = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))
# What is sent upwards arrives from below, so this order pairs the messages between two ranks.
_ARRIVALS = (4, 5, 6, 7, 0, 1, 2, 3)
_HALO_ATTRIBUTES: dict[str, Any] = {
    "send_rank_ids": attributes.ints(8, NOBODY),
    "send_lens": attributes.ints(4, 0),
    "recv_rank_ids": attributes.ints(8, NOBODY),
    "recv_lens": attributes.ints(4, 0),
    "data_format": attributes.one_of("NCHW"),
    "group": as_group,
}


def _widths(ranks: Ints, lens: Ints) -> Ints:
    """Top, bottom, left and right. A side counts only if one of its three ranks is somebody."""
    sides = ((7, 0, 1), (3, 4, 5), (5, 6, 7), (1, 2, 3))
    return tuple(
        length if any(ranks[k] != NOBODY for k in side) else 0
        for length, side in zip(lens, sides, strict=True)
    )


def _span(side: int, size: Size, before: int, after: int, is_halo: bool) -> tuple[Size, Size]:
    """The start and the length of a strip along an axis. With halos, it has `size` between them."""
    if side == 0:
        return (before if is_halo else 0), size
    if side < 0:
        return 0, before
    return (before + size if is_halo else size - after), after


def _strip(direction: int, inner: Shape, widths: Ints, is_halo: bool) -> tuple[Shape, Shape]:
    """The start and the shape of a halo around `inner`, or of a border strip inside it."""
    along_h, along_w = _DIRECTIONS[direction]
    row, height = _span(along_h, inner[2], widths[0], widths[1], is_halo)
    column, width = _span(along_w, inner[3], widths[2], widths[3], is_halo)
    return (0, 0, row, column), (inner[0], inner[1], height, width)


def _check_fits(inner: Shape, widths: Ints) -> None:
    if dims.less(inner[2], max(widths[:2])) or dims.less(inner[3], max(widths[2:])):
        raise ArgumentError(f"borders of the widths {widths} do not fit in the shape {inner}")


def _add_exchanged(
    total: Tensor, x: Tensor, sent: Sequence[Strip], due: Sequence[Strip], group: Group
) -> Tensor:
    """Send windows of x, and add those that arrive to `total`."""
    pieces = _exchange(
        [core.window(x, start, shape) for _, start, shape in sent],
        tuple([rank for rank, _, _ in sent]),
        tuple([rank for rank, _, _ in due]),
        [shape for _, _, shape in due],
        x.dtype,
        group,
    )
    for piece, (_, start, _) in zip(pieces, due, strict=True):
        total = total + core.embed(piece, total.shape, start)
    return total


def _strips(
    order: Sequence[int], ranks: Ints, inner: Shape, widths: Ints, is_halo: bool
) -> list[Strip]:
    return [(ranks[k], *_strip(k, inner, widths, is_halo)) for k in order if ranks[k] != NOBODY]


@operator("NeighborExchangeV2", **_HALO_ATTRIBUTES)
def halo_exchange(
    x: Tensor,
    *,
    send_rank_ids: Ints,
    send_lens: Ints,
    recv_rank_ids: Ints,
    recv_lens: Ints,
    data_format: str,
    group: Group = WORLD,
) -> Tensor:
    """x surrounded by its neighbours' borders. The 8 ranks run clockwise from the top.

    The lengths are those of the top, the bottom, the left and the right.
    """
    x = checked(x, "x", rank=4)
    borders, halos = _widths(send_rank_ids, send_lens), _widths(recv_rank_ids, recv_lens)
    _check_fits(x.shape, borders)
    sent = _strips(range(8), send_rank_ids, x.shape, borders, False)
    due = _strips(_ARRIVALS, recv_rank_ids, x.shape, halos, True)
    return _add_exchanged(core.pad(x, [(0, 0), (0, 0), halos[:2], halos[2:]]), x, sent, due, group)


@operator("NeighborExchangeV2Grad", **_HALO_ATTRIBUTES)
def halo_exchange_grad(
    dy: Tensor,
    *,
    send_rank_ids: Ints,
    send_lens: Ints,
    recv_rank_ids: Ints,
    recv_lens: Ints,
    data_format: str,
    group: Group = WORLD,
) -> Tensor:
    """Return the halos to their owners, and add those that arrive to the borders of the rest."""
    dy = checked(dy, "dy", rank=4)
    halos, borders = _widths(send_rank_ids, send_lens), _widths(recv_rank_ids, recv_lens)
    inner = (*dy.shape[:2], dy.shape[2] - halos[0] - halos[1], dy.shape[3] - halos[2] - halos[3])
    _check_fits(inner, borders)
    sent = _strips(range(8), send_rank_ids, inner, halos, True)
    due = _strips(_ARRIVALS, recv_rank_ids, inner, borders, False)
    return _add_exchanged(core.window(dy, (0, 0, halos[0], halos[2]), inner), dy, sent, due, group)
