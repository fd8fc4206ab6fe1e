"""A line on a terminal that shows how far a long loop has come. Only the command turns it on."""

import sys
import time
from collections.abc import Iterable, Iterator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")

QUIET_SECONDS = 1.0
_SECONDS_BETWEEN = 0.1
_CLEAR = "\r\033[K"
_due: float | None = None  # when the line may next be drawn; None while it is off or taken
_drawn: set[str] = set()  # the label on the screen, if any


def enable() -> None:
    global _due
    _due = time.monotonic() + QUIET_SECONDS if sys.stderr and sys.stderr.isatty() else None


def clear() -> None:
    """Wipe a line that an error has left behind."""
    if _drawn:
        sys.stderr.write(_CLEAR)
        sys.stderr.flush()
        _drawn.clear()


def tracked(items: "Iterable[T]", total: int, label: str) -> "Iterable[T]":
    """The items, reported on as they are taken, unless a loop around this one is."""
    return items if _due is None else _reported(items, total, label, _due)


def _reported(items: "Iterable[T]", total: int, label: str, due: float) -> "Iterator[T]":
    global _due
    _due = None
    try:
        for done, item in enumerate(items):
            if (now := time.monotonic()) >= due:
                sys.stderr.write(f"{_CLEAR}{label} {100 * done // total}%")
                sys.stderr.flush()
                _drawn.add(label)
                due = now + _SECONDS_BETWEEN
            yield item
    finally:
        _due = due
        clear()
