"""Compiles shares of irc's own operators in forked processes, while this one compiles the rules."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection

from irc.definitions.build import Builder, Share
from irc.definitions.references import References
from irc.support import progress

_MOST_WORKERS = 3  # with more, the rules alone decide how long an export takes


def _work(names: Sequence[str], reading: Connection, writing: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    progress.disable()
    reading.close()
    builder = Builder(helpers_only=True)
    builder.reach(References(set(names)))
    with suppress(BrokenPipeError):
        writing.send(builder.share())


def _received(pipes: list[Connection]) -> Iterator[Share]:
    for pipe in pipes:
        with suppress(EOFError):  # what a killed worker leaves is compiled by the caller
            yield pipe.recv()


@contextmanager
def compiling(names: Sequence[str]) -> Iterator[Iterator[Share]]:
    """Start on the operators, and yield the shares, which arrive as they are read.

    Neighbours in `names` should use the same helpers. Only Linux forks safely; elsewhere, and on
    one core, there are no shares.
    """
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" and names else 1
    count = min(max(cores - 1, 2), _MOST_WORKERS) if cores > 1 else 0
    pipes = []
    with ExitStack() as stack:
        for k in range(count):
            context = multiprocessing.get_context("fork")
            reading, writing = context.Pipe(duplex=False)
            share = names[k * len(names) // count : (k + 1) * len(names) // count]
            worker = context.Process(target=_work, args=(share, reading, writing), daemon=True)
            worker.start()
            writing.close()
            stack.callback(worker.join)
            stack.callback(worker.kill)
            pipes.append(stack.enter_context(reading))
        yield _received(pipes)
