"""Compare graphs by meaning: names, table order, dead nodes and listing order are no difference."""

from irc.commands.diff.change import Change, compare
from irc.commands.diff.report import change_lines
from irc.ir.nodes import Module

__all__ = ["Change", "compare", "describe_change"]


def describe_change(old: Module, new: Module) -> str:
    """What changed, as plain lines with no final newline. Empty if the two mean the same."""
    return "\n".join(change_lines(compare(old, new)))
