"""Timing Python's cycle collector, which counts objects and knows nothing of their sizes."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

_LARGE_BYTES = 2**18
_GARBAGE_BYTES = 2**26

_seen: WeakValueDictionary[int, Any] = WeakValueDictionary()
_new_bytes = 0


@contextmanager
def paused() -> Iterator[None]:
    """For building many objects that all stay alive, where looking for cycles only costs time."""
    if not gc.isenabled():  # the caller's choice, or another thread's pause, which it will end
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def note_in_cycle(array: Any) -> None:
    """Only a collection can free this array. One that outlives it is not counted again."""
    global _new_bytes
    if array.nbytes >= _LARGE_BYTES and id(array) not in _seen:
        _seen[id(array)] = array
        _new_bytes += array.nbytes


def collect_if_due() -> None:
    """Keep the batches of a training loop from piling up."""
    global _new_bytes
    if _new_bytes > _GARBAGE_BYTES and gc.isenabled():
        _new_bytes = 0
        gc.collect()
