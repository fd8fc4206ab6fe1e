"""A line on a terminal that shows how far long work has come. Only the command turns it on."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")

QUIET_SECONDS = 1.0
_SECONDS_BETWEEN = 0.1
_CLEAR = "\r\033[K"
_due: float | None = None  # when the line may next be drawn; None while it is off or taken
_drawn: dict[str, float] = {}  # when each label was last drawn, until the line is wiped


def enable() -> None:
    global _due
    _due = time.monotonic() + QUIET_SECONDS if sys.stderr and sys.stderr.isatty() else None


def disable() -> None:
    global _due
    _due = None


def clear() -> None:
    """Wipe a line that an error has left behind."""
    if _drawn:
        sys.stderr.write(_CLEAR)
        sys.stderr.flush()
        _drawn.clear()


def _draw(label: str, detail: str) -> None:
    sys.stderr.write(f"{_CLEAR}{label} {detail}")
    sys.stderr.flush()
    _drawn[label] = time.monotonic()


@contextmanager
def working(label: str) -> Iterator[None]:
    """Count the seconds of a block that prints nothing, whenever no loop in it is reporting."""
    if _due is None:
        yield
        return
    import threading

    started, done = time.monotonic(), threading.Event()

    def tick() -> None:
        while not done.wait(QUIET_SECONDS):
            if time.monotonic() - max([started, *_drawn.values()]) >= QUIET_SECONDS / 2:
                _draw(label, f"{time.monotonic() - started:.0f} s")

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()
        clear()


def tracked(items: "Iterable[T]", total: int, label: str) -> "Iterable[T]":
    """The items, reported on as they are taken, unless a loop around this one is."""
    return items if _due is None else _reported(items, total, label, _due)


def _reported(items: "Iterable[T]", total: int, label: str, due: float) -> "Iterator[T]":
    global _due
    _due = None
    try:
        for done, item in enumerate(items):
            if (now := time.monotonic()) >= due:
                _draw(label, f"{100 * done // total}%")
                due = now + _SECONDS_BETWEEN
            yield item
    finally:
        _due = due
        clear()
