"""Several processes that work as one, on MPI. Without `init()`, a process is a group of one."""

from irc.distributed.group import init, rank, size

__all__ = ["init", "rank", "size"]
