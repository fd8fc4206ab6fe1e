"""The errors that irc raises on purpose. Each message names the thing at fault and the cause."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# The flags of the command that is running, or None when irc is called from Python.
command_flags: ContextVar[frozenset[str] | None] = ContextVar("command_flags", default=None)


class Error(Exception):
    """The base of every error of irc's own."""


class FormatError(Error):
    """A file or a graph is malformed."""


class CompileError(Error):
    """Python source that the frontend cannot compile."""


class ArgumentError(Error, ValueError):
    """An input or attribute has the wrong type, shape or value."""


class UnsupportedError(Error):
    """A valid request that irc refuses rather than risk a wrong answer."""


class UndecidedError(UnsupportedError):
    """Python asked for a fact about a symbolic size or value that only run time can give.

    `fact` says what is unknown without the advice for Python code, which is of no use for a file.
    """

    def __init__(self, message: str, fact: str | None = None) -> None:
        super().__init__(message)
        self.fact, self._own = fact or message, message

    def without_advice(self) -> str:
        """The fact, after whatever has been put before the message."""
        return str(self).replace(self._own, self.fact)


class GradientError(Error):
    """A derivative does not exist, or its rule is missing or malformed."""


class LimitError(Error):
    """A program went past one of the limits in `irc.limits`."""


class InternalError(Error):
    """irc failed in a way that it does not expect, on input that may well be valid."""


class RaisedError(Error):
    """A compiled program reached one of its own `raise` statements."""


@contextmanager
def prefixed(subject: str) -> Iterator[None]:
    """Put `subject`, such as a file's name, before the message of an error from the block."""
    try:
        yield
    except Error as error:
        if not str(error).startswith(f"{subject}: "):
            error.args = (f"{subject}: {error}",)
        raise
    except MemoryError as error:
        raise LimitError(f"{subject}: there is not enough memory") from error


def advice(start: str, flag: str, in_python: str) -> str:
    """A suffix for a message that names the flag or the Python setting, whichever the user has."""
    flags = command_flags.get()
    if flags is None:
        return f"; {start} {in_python}"
    return f"; {start} {flag}" if flag in flags else ""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A suffix for a message that suggests the nearest known name, or nothing."""
    import difflib

    spellings = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), spellings, n=1)
    return f"; did you mean {spellings[nearest[0]]!r}?" if nearest else ""
