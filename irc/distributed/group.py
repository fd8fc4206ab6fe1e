"""The group of processes, and what they exchange as NumPy arrays."""

import os
import platform
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from irc.errors import Error

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

T = TypeVar("T")

BUCKET_BYTES = 64 << 20  # large enough to hide latency, and far below MPI's 2**31 elements
# What MPICH and Intel MPI, Open MPI, and MVAPICH tell the processes that they start.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")
_SECONDS_TO_DEFER = 2
_world: "Intracomm | None" = None


def init() -> None:
    """Join the processes that `mpiexec` started. From then on, an uncaught error ends them all."""
    global _world
    if _world is not None:
        return
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise Error(
            "several processes need mpi4py and an MPI library: pip install 'irc-compiler[mpi]'"
        ) from error
    if MPI.COMM_WORLD.size < launched_size():
        raise Error("mpiexec and mpi4py use different MPI libraries, so the processes cannot meet")
    _world, report = MPI.COMM_WORLD, sys.excepthook

    def report_and_abort(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        report(kind, error, trace)
        abort(1)

    sys.excepthook = report_and_abort


def launched_size() -> int:
    """How many processes the launcher says that it started. This does not load MPI."""
    return max(int(os.environ.get(name) or 1) for name in _SIZE_VARIABLES)


def communicator() -> "Intracomm | None":
    """MPI's communicator of all processes, or None in a group of one."""
    return _world if size() > 1 else None


def rank() -> int:
    """This process's number, from 0."""
    return 0 if _world is None else _world.rank


def size() -> int:
    """The number of processes."""
    return 1 if _world is None else _world.size


def abort(status: int) -> None:
    """End every process of a larger group. The others would wait for this one for ever."""
    if (world := communicator()) is not None:
        sys.stdout.flush()
        sys.stderr.flush()
        world.Abort(status)


def sum_in_place(flat: np.ndarray[Any, Any]) -> None:
    """Replace a contiguous vector by its sum over all processes."""
    if (world := communicator()) is not None:
        from mpi4py import MPI

        length = BUCKET_BYTES // flat.itemsize
        for start in range(0, flat.size, length):
            world.Allreduce(MPI.IN_PLACE, flat[start : start + length])


def gathered(value: T) -> list[T]:
    """Every process's small Python value, in the order of their ranks."""
    world = communicator()
    return [value] if world is None else world.allgather(value)


def on_first(action: Callable[[], object]) -> None:
    """Let the first process do something, such as write a file, while the others wait for it."""
    message = None
    try:
        if rank() == 0:
            action()
    except Error as error:
        message = str(error)
        raise
    finally:
        message = gathered(message)[0]
    if message is not None:
        raise Error(message)


def cores_for_each() -> int | None:
    """This process's share of its machine's cores. None if it has them to itself."""
    if size() == 1:
        return None
    own = os.sched_getaffinity(0) if sys.platform == "linux" else set(range(os.cpu_count() or 1))
    places = gathered((platform.node(), own))
    sharing = sum(host == platform.node() and bool(own & cores) for host, cores in places)
    return max(len(own) // sharing, 1)


@contextmanager
def failing_together() -> Iterator[None]:
    """If the block raises, this process ends the others as it exits, after reporting the error."""
    try:
        yield
    except SystemExit:  # on a signal, which all processes have agreed on
        raise
    except BaseException:
        if size() > 1:
            from mpi4py.run import set_abort_status

            set_abort_status(2)
            if rank() > 0:  # an error that all share is reported once, by the first
                time.sleep(_SECONDS_TO_DEFER)
        raise
