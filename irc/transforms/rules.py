"""Finding the rule of an operator: in the user's folders, in the running program, or built in."""

import functools
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from irc.errors import ArgumentError, GradientError
from irc.mindir.reader import read
from irc.runtime.program import Rule
from irc.support.files import StrPath, library_folder
from irc.support.rule_files import rule_file

if TYPE_CHECKING:
    from irc.frontend.registry import Registration


@functools.lru_cache(maxsize=2048)
def _load(path: Path, version: tuple[int, ...]) -> Rule:
    module = read(path)
    if not module.is_rule:
        raise GradientError(f"{path}: this is a model, not a gradient rule")
    return Rule(module, str(path))


def _exported(folder: Path, name: str) -> Rule | None:
    path = rule_file(folder, name)
    try:
        stat = path.stat()
    except FileNotFoundError:
        return None
    return _load(path, (stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size))


@functools.lru_cache(maxsize=256)
def _compiled(registration: "Registration") -> Rule:
    from irc.frontend.registry import compile_rule

    return Rule(compile_rule(registration), f"{registration.file}:{registration.line}")


def _registered(name: str) -> Rule | None:
    registry = sys.modules.get("irc.frontend.registry")  # a program that registers has imported it
    registration = registry and registry.REGISTERED.get(name)
    return _compiled(registration) if registration else None


class Rules:
    """The user's folders come first, then what the program has registered, then `generated/`."""

    def __init__(self, folders: StrPath | Sequence[StrPath] | None = None) -> None:
        given = [folders] if isinstance(folders, str | os.PathLike) else list(folders or ())
        for folder in given:
            if not os.path.isdir(folder):
                raise ArgumentError(f"{folder}: there is no such folder of rule files")
        self.folders = [*map(Path, given), library_folder("generated")]
        self._found: dict[str, Rule | None] = {}

    def find(self, name: str) -> Rule | None:
        if name not in self._found:
            self._found[name] = self._search(name)
        return self._found[name]

    def is_built_in(self, name: str) -> bool:
        """Whether the user has given no rule in place of irc's own."""
        return not (_registered(name) or any(_exported(f, name) for f in self.folders[:-1]))

    def _search(self, name: str) -> Rule | None:
        *given, built_in = self.folders
        for folder in given:
            if rule := _exported(folder, name):
                return rule
        return _registered(name) or _exported(built_in, name)
