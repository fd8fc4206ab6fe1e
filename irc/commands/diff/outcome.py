"""What a comparison found for one file."""

from dataclasses import dataclass, field
from typing import Literal

from irc.commands.diff.change import Change
from irc.ir.nodes import Module


@dataclass(frozen=True)
class Verdict:
    """What running both versions of a rule showed."""

    status: Literal["agree", "differ", "unknown"]
    message: str
    details: list[str] = field(default_factory=list)  # the input on which they differ


@dataclass
class Outcome:
    name: str
    status: Literal["unchanged", "changed", "added", "removed", "damaged"]
    change: Change = field(default_factory=Change)
    errors: list[str] = field(default_factory=list)
    numeric: Verdict | None = None
    module: Module | None = None  # kept for a picture: the new version, or the only one
