"""Telling users about a rule of theirs that a gradient did not use."""

import filecmp

from irc.runtime.program import Rule
from irc.support.rule_files import operator_of
from irc.training.step import listed, warn
from irc.transforms.rules import Rules


class WatchedRules(Rules):
    """Rules that remember which names were looked up."""

    asked: frozenset[str] = frozenset()

    def find(self, name: str) -> Rule | None:
        if name not in self.asked:
            self.asked |= {name}
        return super().find(name)

    def warn_of_unused(self) -> None:
        """Only a file that changes a built-in rule counts: a folder may hold a whole library."""
        *given, built_in = self.folders
        unused = {
            operator_of(path.name)
            for folder in given
            for path in folder.glob("*_bprop.mindir")
            if (built_in / path.name).exists()
            and not filecmp.cmp(path, built_in / path.name, shallow=False)
        } - self.asked
        if unused:
            warn(
                f"no node uses your rule for {listed(sorted(unused))}; ONNX's products, "
                "convolutions, pools and reductions use the rules of primitives, such as CoreMatMul"
            )
