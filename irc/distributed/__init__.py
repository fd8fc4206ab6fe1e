"""Several processes that work as one, on MPI. Without `init()`, a process is a group of one."""

from irc.distributed.group import init, rank, size
from irc.distributed.members import create_group

__all__ = ["create_group", "init", "rank", "size"]
