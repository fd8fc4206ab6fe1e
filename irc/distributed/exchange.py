"""The collectives on NumPy arrays. Processes that disagree on a type get an error, not garbage."""

import atexit
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from irc import dtypes
from irc.distributed.group import BUCKET_BYTES
from irc.distributed.members import Group, communicator_of, members, place
from irc.dtypes import DType
from irc.errors import ArgumentError

if TYPE_CHECKING:
    from mpi4py.util.pkl5 import Intracomm, Request

NDArray = np.ndarray[Any, Any]

NOBODY = -1  # a rank that takes no message, and sends zeros
REDUCTIONS = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
_to_self: defaultdict[tuple[tuple[int, ...], int], deque[NDArray]] = defaultdict(deque)
_in_flight: list["Request"] = []


def _describe(dtype: DType, shape: Sequence[int]) -> str:
    return f"{dtype}{list(shape)}"


def _meeting(group: Group, what: str, x: NDArray | None = None) -> "Intracomm | None":
    """The group's communicator, once all its members have come for the same thing."""
    comm = communicator_of(group)
    own = what if x is None else f"{what} of {_describe(x.dtype, x.shape)}"
    for rank, other in enumerate(comm.allgather(own) if comm else ()):
        if other != own:
            raise ArgumentError(f"this process has come to {own}, but rank {rank} to {other}")
    return comm


def _reduced(parts: Sequence[NDArray], op: str) -> NDArray:
    dtype = parts[0].dtype
    return REDUCTIONS[op].reduce(np.stack(parts), 0, dtypes.accumulator(dtype)).astype(dtype)


def all_reduce(x: NDArray, op: str, group: Group) -> NDArray:
    comm = _meeting(group, f"AllReduce({op})", x)
    if comm is None:
        return x
    if op != "sum" or not dtypes.is_inexact(x.dtype):  # MPI's own extremes may drop a NaN
        return _reduced(comm.allgather(x), op)
    from mpi4py import MPI

    total = x.astype(dtypes.accumulator(x.dtype), order="C")
    flat, length = total.reshape(-1), BUCKET_BYTES // total.itemsize
    for start in range(0, flat.size, length):
        comm.Allreduce(MPI.IN_PLACE, flat[start : start + length])
    return total.astype(x.dtype, copy=False)


def all_gather(x: NDArray, group: Group) -> NDArray:
    comm = _meeting(group, "AllGather", x)
    return np.concatenate(comm.allgather(x)) if comm else x


def reduce_scatter(x: NDArray, op: str, group: Group) -> NDArray:
    comm = _meeting(group, f"ReduceScatter({op})", x)
    return _reduced(comm.alltoall(np.split(x, comm.size)), op) if comm else x


def all_to_all(x: NDArray, split_dim: int, concat_dim: int, group: Group) -> NDArray:
    comm = _meeting(group, f"AlltoAll({split_dim}, {concat_dim})", x)
    if comm is None:
        return x
    return np.concatenate(comm.alltoall(np.split(x, comm.size, split_dim)), concat_dim)


def swap(x: NDArray, send_size: NDArray, recv_size: NDArray, group: Group) -> NDArray:
    """An uneven all-to-all of a matrix's rows. The sizes count elements."""
    width = x.shape[1]
    if send_size.sum() != x.size or (send_size < 0).any() or (send_size % max(width, 1)).any():
        raise ArgumentError(f"send_size {send_size} must cut the {x.shape} matrix into whole rows")
    comm = _meeting(group, f"_AllSwap of {x.dtype} rows of {width}")
    parts = np.split(x, np.cumsum(send_size)[:-1] // max(width, 1))
    parts = comm.alltoall(parts) if comm else parts
    if (sizes := [part.size for part in parts]) != recv_size.tolist():
        raise ArgumentError(f"recv_size is {recv_size.tolist()}, but {sizes} elements have come")
    return np.concatenate(parts)


def broadcast(x: NDArray, root: int, group: Group) -> NDArray:
    comm = _meeting(group, f"Broadcast({root})", x)
    return np.asarray(comm.bcast(x if comm.rank == root else None, root)) if comm else x


def send(x: NDArray, rank: int, tag: int, group: Group) -> None:
    """It does not wait for the receiver, so two processes may both send first."""
    if rank == NOBODY:
        return
    if rank == place(group)[0]:
        _to_self[members(group), tag].append(x.copy())
        return
    comm = communicator_of(group)
    assert comm is not None
    _in_flight[:] = [request for request in _in_flight if not request.test()[0]]
    _in_flight.append(comm.isend(x.copy(), rank, tag))


@atexit.register
def _finish_sending() -> None:
    for request in _in_flight:
        request.wait()


def receive(dtype: DType, shape: Sequence[int], rank: int, tag: int, group: Group) -> NDArray:
    if rank == NOBODY:
        return np.zeros(shape, dtype)
    if rank != place(group)[0]:
        comm = communicator_of(group)
        assert comm is not None
        x = comm.recv(None, rank, tag)
    elif waiting := _to_self[members(group), tag]:
        x = waiting.popleft()
    else:
        raise ArgumentError(f"this process waits for its own message {tag}, which it has not sent")
    if (x.dtype, x.shape) != (dtype, tuple(shape)):
        raise ArgumentError(
            f"rank {rank} has sent {_describe(x.dtype, x.shape)}, "
            f"but {_describe(dtype, shape)} is expected"
        )
    return x
