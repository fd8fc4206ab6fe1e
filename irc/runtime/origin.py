"""The file that a program came from, which stands for its graph when it is pickled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from irc.errors import UnsupportedError
from irc.support import files

_LARGEST_KEPT = 2**24  # bytes; a larger file is read again, and not held in memory twice


def _version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


@dataclass(frozen=True)
class Origin:
    path: Path
    version: tuple[int, int] | None
    kept: bytes | None
    restore: Callable[["Origin", str, bytes], object]  # takes the program's name and the contents

    @classmethod
    def of(
        cls, path: files.StrPath, data: bytes, restore: Callable[["Origin", str, bytes], object]
    ) -> Self:
        whole = Path(path).absolute()
        return cls(whole, _version(whole), data if len(data) <= _LARGEST_KEPT else None, restore)

    def with_contents(self) -> Self:
        if self.kept is None and (self.version is None or _version(self.path) != self.version):
            raise UnsupportedError(
                f"{self.path}: the file has changed since it was loaded, and so the program "
                "cannot be pickled; write it with irc.save"
            )
        return replace(self, kept=self.kept or files.read_bytes(self.path))
