"""The primitives that communicate. Each shares the rule file of the operator of its name.

`rank` and `rank_size` among their parameters are this process's place in the group. In a group of
one each is a plain composition, which is also its lowering.
"""

from collections.abc import Callable, Sequence
from typing import Any

from irc import core, dims
from irc.core.effects import Effect
from irc.core.primitive import Emitter, Primitive, Wire
from irc.core.primitives.elementwise import composed
from irc.core.tensor import NDArray, Tensor, Type
from irc.dims import Shape
from irc.distributed import exchange
from irc.distributed.exchange import NOBODY
from irc.distributed.members import Group
from irc.dtypes import DType
from irc.errors import ArgumentError, UnsupportedError

_NEIGHBOUR_TAG = 32767  # the largest that every MPI has; Send and Receive take those below it
LARGEST_TAG = _NEIGHBOUR_TAG - 1


def _collective(
    name: str, alone: Callable[..., Any], effect: Effect = Effect.COLLECTIVE, **parts: Any
) -> Primitive:
    def lower(emit: Emitter, *wires: Wire, **params: Any) -> Any:
        reason = None
        if params["rank_size"] > 1:
            reason = f"among {params['rank_size']} processes"
        elif params.get("dest_rank", params.get("src_rank", NOBODY)) != NOBODY:
            reason = "from a process to itself"
        if reason:
            raise UnsupportedError(
                f"{name} {reason} has no counterpart in standard ONNX; "
                "it runs on the NumPy back end only"
            )
        return composed(alone)(emit, *wires, **params)

    vars(lower)["composition"] = alone
    return Primitive(name, lower=lower, effect=effect, **parts)


def _same(x: Tensor, *sizes: Tensor, **params: Any) -> Tensor:
    return x


def _rows_of_each(primitive: Primitive, x: Tensor, params: dict[str, Any]) -> Tensor:
    """A primitive that works on axis 0, applied to a batch."""
    return core.swapaxes(primitive(core.swapaxes(x, 0, 1), **params), 0, 1)


def _divided(shape: Shape, axis: int, count: int) -> Shape:
    if dims.differ(shape[axis] % count, 0):
        raise ArgumentError(f"axis {axis} of the shape {shape} does not split among {count} ranks")
    return core.replace_at(shape, axis, shape[axis] // count)


ALL_REDUCE: Primitive = _collective(
    "AllReduce",
    _same,
    kernel=lambda x, *, op, group, **_: exchange.all_reduce(x, op, group),
    infer=_same,
    batch=lambda x, **params: ALL_REDUCE(x, **params),
)
ALL_GATHER: Primitive = _collective(
    "AllGather",
    _same,
    kernel=lambda x, *, group, **_: exchange.all_gather(x, group),
    infer=lambda x, *, rank_size, **_: Type(x.dtype, (x.shape[0] * rank_size, *x.shape[1:])),
    batch=lambda x, **params: _rows_of_each(ALL_GATHER, x, params),
)
REDUCE_SCATTER: Primitive = _collective(
    "ReduceScatter",
    _same,
    kernel=lambda x, *, op, group, **_: exchange.reduce_scatter(x, op, group),
    infer=lambda x, *, rank_size, **_: Type(x.dtype, _divided(x.shape, 0, rank_size)),
    batch=lambda x, **params: _rows_of_each(REDUCE_SCATTER, x, params),
)
BROADCAST: Primitive = _collective(
    "Broadcast",
    _same,
    kernel=lambda x, *, root_rank, group, **_: exchange.broadcast(x, root_rank, group),
    infer=_same,
    batch=lambda x, **params: BROADCAST(x, **params),
)


def _infer_all_to_all(x: Tensor, *, split_dim: int, concat_dim: int, **params: Any) -> Type:
    block, count = _divided(x.shape, split_dim, params["rank_size"]), params["rank_size"]
    return Type(x.dtype, core.replace_at(block, concat_dim, block[concat_dim] * count))


ALL_TO_ALL: Primitive = _collective(
    "AlltoAll",
    _same,
    kernel=lambda x, *, split_dim, concat_dim, group, **_: exchange.all_to_all(
        x, split_dim, concat_dim, group
    ),
    infer=_infer_all_to_all,
    batch=lambda x, *, split_dim, concat_dim, **params: ALL_TO_ALL(
        x, split_dim=split_dim + 1, concat_dim=concat_dim + 1, **params
    ),
)


def _infer_swap(x: Tensor, send_size: Tensor, recv_size: Tensor, **params: Any) -> Type:
    if params["rank_size"] == 1:
        return x.type
    width = x.shape[1]
    if recv_size.value is None or not isinstance(width, int):
        return Type(x.dtype, (dims.fresh(), width))
    return Type(x.dtype, (int(recv_size.value.sum()) // max(width, 1), width))


ALL_SWAP = _collective(
    "_AllSwap",
    _same,
    kernel=lambda x, sent, received, *, group, **_: exchange.swap(x, sent, received, group),
    infer=_infer_swap,
)


def _send_kernel(x: NDArray, *, dest_rank: int, sr_tag: int, group: Group, **_: Any) -> NDArray:
    exchange.send(x, dest_rank, sr_tag, group)
    return x


SEND: Primitive = _collective(
    "Send",
    _same,
    Effect.COLLECTIVE | Effect.PAIRED,
    kernel=_send_kernel,
    infer=_same,
    batch=lambda x, **params: SEND(x, **params),
)


def _from_nobody(x: Tensor, *, shape: Shape, dtype: DType, **params: Any) -> Tensor:
    return core.zeros(shape, dtype)


RECEIVE: Primitive = _collective(
    "Receive",
    _from_nobody,
    Effect.COLLECTIVE | Effect.PAIRED,
    kernel=lambda x, *, dtype, shape, src_rank, sr_tag, group, **_: exchange.receive(
        dtype, shape, src_rank, sr_tag, group
    ),
    infer=lambda x, *, dtype, shape, **_: Type(dtype, shape),
    batch=lambda x, *, shape, **params: RECEIVE(x, shape=(x.shape[0], *shape), **params),
)


def _exchange_kernel(*xs: NDArray, recv_type: DType, group: Group, **params: Any) -> list[NDArray]:
    for x, rank in zip(xs, params["send_rank_ids"], strict=True):
        exchange.send(x, rank, _NEIGHBOUR_TAG, group)
    sources = zip(params["recv_shapes"], params["recv_rank_ids"], strict=True)
    return [exchange.receive(recv_type, *source, _NEIGHBOUR_TAG, group) for source in sources]


def _with_itself(
    *xs: Tensor,
    send_rank_ids: Sequence[int],
    recv_rank_ids: Sequence[int],
    recv_shapes: Sequence[Shape],
    recv_type: DType,
    **params: Any,
) -> list[Tensor]:
    """Messages between two ranks arrive in the order in which they were sent."""
    sent = [x for x, rank in zip(xs, send_rank_ids, strict=True) if rank != NOBODY]
    slots = [k for k, rank in enumerate(recv_rank_ids) if rank != NOBODY]
    return [
        sent[slots.index(k)] if k in slots else core.zeros(shape, recv_type)
        for k, shape in enumerate(recv_shapes)
    ]


def _infer_exchange(*xs: Tensor, recv_type: DType, rank: int, **params: Any) -> list[Type]:
    types = [Type(recv_type, shape) for shape in params["recv_shapes"]]
    sent = [x for x, to in zip(xs, params["send_rank_ids"], strict=True) if to == rank]
    due = [t for t, source in zip(types, params["recv_rank_ids"], strict=True) if source == rank]
    if len(sent) != len(due) or any(
        x.dtype != t.dtype or dims.shapes_differ(x.shape, t.shape)
        for x, t in zip(sent, due, strict=True)
    ):
        raise ArgumentError("what this process sends to itself is not what it receives from itself")
    return types


def _batch_exchange(*xs: Tensor, recv_shapes: Sequence[Shape], **params: Any) -> list[Tensor]:
    shapes = tuple((xs[0].shape[0], *shape) for shape in recv_shapes)
    return NEIGHBOUR_EXCHANGE(*xs, recv_shapes=shapes, **params)


NEIGHBOUR_EXCHANGE: Primitive = _collective(
    "NeighborExchange",
    _with_itself,
    kernel=_exchange_kernel,
    infer=_infer_exchange,
    batch=_batch_exchange,
    multiple=True,
    variadic=True,
)
