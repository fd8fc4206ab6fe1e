"""What a runtime must implement to run an exported folder, read from its files alone."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from irc.definitions.core_table import CORE
from irc.definitions.references import References, references
from irc.mindir.reader import read
from irc.support.rule_files import FUNCTIONS, OPERATORS, rule_file, ruled_operators


class Requirements:
    def __init__(self, folder: Path) -> None:
        self.rules = {n: references(read(rule_file(folder, n))) for n in ruled_operators(folder)}
        self._calls: dict[str, References] = {}
        self._kernels: set[str] = set()
        self._members: dict[str, list[str]] = defaultdict(list)
        for place in (OPERATORS, FUNCTIONS):
            for module in map(read, sorted((folder / place).glob("*.mindir"))):
                if name := module.defines:
                    key = name if place == FUNCTIONS else f"ops.{name}"
                    self._calls[key] = references(module)
                    if "kernel" in module.metadata:
                        self._kernels.add(key)
                    if place == FUNCTIONS and not name.startswith(("F.", "math.")):
                        self._members[name.rpartition(".")[2]].append(name)
        self._constructors = {
            name: constructor
            for name in self._calls
            if (constructor := f"{name.rpartition('.')[0]}.__new__") in self._calls
            if name != constructor
        }

    def delegates(self, operator: str) -> bool:
        """Whether the operator's rule only differentiates the operator's definition."""
        return operator in self.rules and "F.operator_vjp" in self.rules[operator].functions

    def _names_in(self, calls: References) -> list[str]:
        members = [name for member in calls.members for name in self._members.get(member, ())]
        return [*calls.functions, *members, *(f"ops.{name}" for name in calls.operators)]

    def _reached(self, roots: Iterable[str]) -> set[str]:
        """A member of a record type that has a constructor counts once that is reached."""
        reached: set[str] = set()
        waiting: dict[str, list[str]] = defaultdict(list)
        pending = list(roots)
        while pending:
            name = pending.pop()
            constructor = self._constructors.get(name)
            if constructor and constructor not in reached:
                waiting[constructor].append(name)
            elif name not in reached:
                reached.add(name)
                pending += waiting.pop(name, ())
                if name in self._calls and name not in self._kernels:
                    pending += self._names_in(self._calls[name])
        return reached

    def _lacking(self, reached: set[str]) -> list[str]:
        lacking = (reached - CORE - self._calls.keys()) | (reached & self._kernels)
        return sorted(name.removeprefix("ops.") for name in lacking)

    def kernels_of(self, operator: str) -> list[str]:
        """What running the operator from its definition needs beyond the core."""
        return self._lacking(self._reached([f"ops.{operator}"]))

    def of_all_rules(self) -> dict[str, list[str]]:
        """The core functions and the kernels that the rules need."""
        reached: set[str] = set()
        for name, calls in self.rules.items():
            own = [f"ops.{name}"] if self.delegates(name) else []
            reached |= self._reached([*self._names_in(calls), *own])
        return {"core": sorted(reached & CORE), "kernels": self._lacking(reached)}
