"""Pausing Python's cycle collector while a large graph is built."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def gc_paused() -> Iterator[None]:
    """For building many objects that all stay alive, where looking for cycles only costs time."""
    if not gc.isenabled():  # the caller's choice, or another thread's pause, which it will end
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
