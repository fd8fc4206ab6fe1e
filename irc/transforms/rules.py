"""Finding and calling exported rule files, which are the only source of derivatives."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from irc.errors import ArgumentError, GradientError
from irc.eval.interpreter import Interpreter
from irc.mindir.reader import read
from irc.ops.base import Attributes
from irc.support.files import StrPath, library_folder
from irc.support.rule_files import rule_file


class Rule:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        module = read(path)
        if not module.is_rule:
            raise GradientError(f"{path}: this is a model, not a gradient rule")
        self._takes_self = module.takes_self
        self._input_count = len(module.entry.params) - module.takes_self - 2
        self._interpreter = Interpreter(module, str(path))

    def gradients(self, owner: Any, inputs: Sequence[Any], out: Any, dout: Any) -> Sequence[Any]:
        """One gradient for each input. `owner` is an operator or a primitive's parameters."""
        count, defaults = self._input_count, getattr(owner, "input_defaults", {})
        if count > len(inputs) or any(
            k not in defaults or inputs[k] is not defaults[k] for k in range(count, len(inputs))
        ):
            raise GradientError(
                f"{self.name}: the rule takes {count} inputs, but its operator has {len(inputs)}"
            )
        own = [Attributes(owner, inputs)] * self._takes_self
        gradients = self._interpreter.call(*own, *inputs[:count], out, dout)
        if not isinstance(gradients, tuple | list):
            gradients = (gradients,)
        if len(gradients) != count:
            raise GradientError(
                f"{self.name}: the rule gives {len(gradients)} gradients for {count} inputs"
            )
        return [*gradients, *[None] * (len(inputs) - count)]


@functools.lru_cache(maxsize=2048)
def _load(path: Path, version: tuple[int, ...]) -> Rule:
    return Rule(path)


class Rules:
    """Folders of rule files: the user's, then the built-in one."""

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

    def _search(self, name: str) -> Rule | None:
        for folder in self.folders:
            path = rule_file(folder, name)
            try:
                stat = path.stat()
            except FileNotFoundError:
                continue
            return _load(path, (stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size))
        return None
