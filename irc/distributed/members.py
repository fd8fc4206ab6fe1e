"""Groups within the world of processes: by name, or as a sequence of ranks."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from irc.distributed import group as world
from irc.errors import ArgumentError, did_you_mean

if TYPE_CHECKING:
    from mpi4py.util.pkl5 import Intracomm

Group = str | tuple[int, ...] | None

WORLD = "hccl_world_group"
# MindSpore's names for all processes, and the defaults of SyncBatchNorm and its gradient.
_WORLD_NAMES = (WORLD, "nccl_world_group", "mccl_world_group", "sync_bn_group0", "group0")
_named: dict[str, tuple[int, ...]] = {}


def create_group(name: str, ranks: Sequence[int]) -> None:
    """Name some of the processes. Within the group, they are numbered in the order given."""
    if not isinstance(name, str) or name in _WORLD_NAMES[:3]:
        raise ArgumentError(f"a group needs a name of its own, got {name!r:.60}")
    found = members(tuple(ranks))
    if _named.setdefault(name, found) != found:
        raise ArgumentError(f"the group {name!r} exists already, with the ranks {_named[name]}")


def members(group: Group) -> tuple[int, ...]:
    """The ranks in the world of a group's processes."""
    everyone = range(world.size())
    if isinstance(group, tuple):
        if not group or len(set(group)) < len(group) or not all(r in everyone for r in group):
            raise ArgumentError(
                f"a group's ranks must be distinct and below {len(everyone)}, the number of "
                f"processes, got {group}{_hint_to_join()}"
            )
        return group
    if group in _named:
        return _named[group]
    if group is not None and group not in _WORLD_NAMES:
        hint = did_you_mean(group, _named) or "; make it with irc.distributed.create_group"
        raise ArgumentError(f"there is no group {group!r}{hint}")
    return tuple(everyone)


def _hint_to_join() -> str:
    is_apart = world.size() < world.launched_size()
    return "; call irc.distributed.init() first" if is_apart else ""


def place(group: Group) -> tuple[int, int]:
    """This process's rank within a group, and the group's size."""
    ranks = members(group)
    if world.rank() not in ranks:
        raise ArgumentError(f"process {world.rank()} is not in the group {group!r}")
    return ranks.index(world.rank()), len(ranks)


def check_rank(rank: int, group: Group, name: str) -> None:
    size = len(members(group))
    if not 0 <= rank < size:
        raise ArgumentError(
            f"{name} is {rank}, but the group has {size} process(es){_hint_to_join()}"
        )


def communicator_of(group: Group) -> "Intracomm | None":
    """None for a group of one."""
    ranks = members(group)
    return _communicator(ranks) if len(ranks) > 1 else None


@functools.cache
def _communicator(ranks: tuple[int, ...]) -> "Intracomm":
    """Its members make it together, the first time that each uses it."""
    from mpi4py.util import pkl5  # it sends arrays of any size without copying them

    everyone = world.communicator()
    assert everyone is not None
    return pkl5.Intracomm(everyone.Create_group(everyone.group.Incl(ranks)))
