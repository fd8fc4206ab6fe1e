"""Operators in which all the processes of a group take part."""

import math
from collections.abc import Sequence
from typing import Any

from irc import core, dims
from irc.core import Tensor
from irc.dims import Shape
from irc.distributed.members import WORLD, Group, check_rank, place
from irc.errors import ArgumentError
from irc.nn.checks import checked, shaped
from irc.ops.attributes import non_negative, one_of, positive
from irc.ops.base import Operator, operator
from irc.ops.collectives import primitives

REDUCTION = one_of("sum", "max", "min", "prod")


def as_group(value: object) -> Group:
    """The converter of an attribute that names a group, or lists its ranks."""
    if value is None or isinstance(value, str):
        return value
    if not isinstance(value, tuple | list):
        raise ValueError("must be a group's name or a sequence of ranks")
    return core.as_ints(value, "a rank")


def _ranks(value: object) -> Group:
    if not isinstance(value, tuple | list):
        raise ValueError("must be a sequence of ranks")
    return as_group(value)


def within(group: Group) -> dict[str, Any]:
    """The parameters that every primitive has."""
    rank, size = place(group)
    return {"group": group, "rank": rank, "rank_size": size}


def placed(op: Operator, *inputs: Tensor) -> dict[str, Any]:
    """`rank` and `rank_size`, for rules to read."""
    return within(op.group)


def _reducible(x: Tensor, op: str, min_rank: int = 0) -> Tensor:
    return checked(x, "x", min_rank=min_rank, kinds="biufc" if op in ("sum", "prod") else "biuf")


@operator("AllReduce", derived=placed, op=REDUCTION, group=as_group)
def all_reduce(x: Tensor, *, op: str = "sum", group: Group = WORLD) -> Tensor:
    """The element-wise sum, maximum, minimum or product over all ranks, given to each."""
    return primitives.ALL_REDUCE(_reducible(x, op), op=op, **within(group))


@operator("AllGather", derived=placed, group=as_group)
def all_gather(x: Tensor, *, group: Group = WORLD, mean_flag: bool = False) -> Tensor:
    """Every rank's x, joined along axis 0. `mean_flag` divides the gradient by their number."""
    return primitives.ALL_GATHER(checked(x, "x", min_rank=1), mean_flag=mean_flag, **within(group))


@operator("ReduceScatter", derived=placed, op=REDUCTION, group=as_group)
def reduce_scatter(x: Tensor, *, op: str = "sum", group: Group = WORLD) -> Tensor:
    """AllReduce, of which rank r keeps block r along axis 0."""
    return primitives.REDUCE_SCATTER(_reducible(x, op, 1), op=op, **within(group))


@operator("_HostAllGather", group=_ranks)
def host_all_gather(x: Tensor, *, group: Group) -> Tensor:
    """AllGather among the listed ranks."""
    return all_gather(x, group=group)


@operator("_HostReduceScatter", derived=placed, op=REDUCTION, group=_ranks)
def host_reduce_scatter(x: Tensor, *, op: str = "sum", group: Group) -> Tensor:
    """ReduceScatter among the listed ranks."""
    return reduce_scatter(x, op=op, group=group)


@operator("AlltoAll", derived=placed, split_count=positive, group=as_group)
def all_to_all(
    x: Tensor, *, split_count: int, split_dim: int, concat_dim: int, group: Group = WORLD
) -> Tensor:
    """Block j along `split_dim` goes to rank j, which joins what it gets along `concat_dim`."""
    x, params = core.asarray(x), within(group)
    if split_count != params["rank_size"]:
        raise ArgumentError(
            f"split_count must be {params['rank_size']}, the group's size, got {split_count}"
        )
    split, joined = core.normalize_axis(split_dim, x.ndim), core.normalize_axis(concat_dim, x.ndim)
    return primitives.ALL_TO_ALL(x, split_dim=split, concat_dim=joined, **params)


@operator("_AllSwap", group=as_group)
def all_swap(x: Tensor, send_size: Tensor, recv_size: Tensor, *, group: Group = WORLD) -> Tensor:
    """An uneven AlltoAll of a matrix's rows. The sizes count elements, for each rank."""
    params = within(group)
    sent = shaped(core.as_indices(send_size), [params["rank_size"]], "send_size")
    received = shaped(core.as_indices(recv_size), [params["rank_size"]], "recv_size")
    return primitives.ALL_SWAP(checked(x, "x", rank=2), sent, received, **params)


@operator("Broadcast", derived=placed, root_rank=non_negative, group=as_group)
def broadcast(xs: Sequence[Tensor] | Tensor, *, root_rank: int, group: Group = WORLD) -> Any:
    """The root's array or tuple of arrays, given to each rank. All pass the same types."""
    check_rank(root_rank, group, "root_rank")

    def one(x: Tensor) -> Tensor:
        return primitives.BROADCAST(core.asarray(x), root_rank=root_rank, **within(group))

    return tuple([one(x) for x in xs]) if isinstance(xs, tuple | list) else one(core.asarray(xs))


def _block(x: Tensor, dev_mat: Sequence[int], tensor_map: Sequence[int]) -> tuple[Shape, Shape]:
    """Where this rank's block of x starts, and its shape."""
    mesh, axes = core.as_ints(dev_mat, "dev_mat"), core.as_ints(tensor_map, "tensor_map")
    rank, size = place(None)
    is_map = len(axes) == x.ndim and all(-1 <= axis < len(mesh) for axis in axes)
    if not is_map or math.prod(mesh) != size or any(count < 1 for count in mesh):
        raise ArgumentError(
            f"dev_mat must hold all {size} rank(s), and tensor_map name one of its axes or -1 for "
            f"each of x's {x.ndim}, got {mesh} and {axes}"
        )
    starts, sizes = [], []
    for length, axis in zip(x.shape, axes, strict=True):
        count = 1 if axis == -1 else mesh[-1 - axis]
        if dims.differ(length % count, 0):
            raise ArgumentError(f"the size {length} does not split among {count} ranks")
        position = rank // math.prod(mesh[len(mesh) - axis :]) % count
        starts.append(position * (length // count))
        sizes.append(length // count)
    return tuple(starts), tuple(sizes)


def _block_start(op: Operator, x: Tensor, dev_mat: Any, tensor_map: Any) -> dict[str, Shape]:
    return {"starts": _block(core.asarray(x), dev_mat, tensor_map)[0]}


@operator("_GetTensorSlice", derived=_block_start)
def get_tensor_slice(x: Tensor, dev_mat: Sequence[int], tensor_map: Sequence[int]) -> Tensor:
    """This rank's block of x. The ranks fill `dev_mat` in row-major order.

    Axis i is split over `dev_mat[-1 - tensor_map[i]]`, or left whole for -1.
    """
    return core.window(x, *_block(core.asarray(x), dev_mat, tensor_map))
