"""Find the files to compare on disk, and compare each pair."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from irc.commands.diff.change import Change, added, compare
from irc.commands.diff.outcome import Outcome, Verdict
from irc.commands.show.reading import read_any
from irc.errors import Error
from irc.ir.nodes import Module

SUFFIXES = (".mindir", ".onnx")
Reader = Callable[[], Module]


class Pair(NamedTuple):
    name: str
    old: Reader | None  # None: the file is absent from that side
    new: Reader | None
    skipped: str | None = None  # why there is nothing to read


def compare_pair(
    pair: Pair, judge: Callable[[Module, Module, Change], Verdict] | None = None, keep: bool = False
) -> Outcome:
    """`judge` runs two changed versions. Without `keep`, a large folder needs one pair's memory."""
    modules, errors = [], []
    for read in filter(None, (pair.old, pair.new)):
        try:
            modules.append(read())
        except Error as error:
            errors.append(str(error))
    if errors:
        return Outcome(pair.name, "damaged", errors=errors)
    kept = modules[-1] if keep else None
    if len(modules) == 1:
        if pair.old is None:
            return Outcome(pair.name, "added", added(modules[0]), module=kept)
        return Outcome(pair.name, "removed", module=kept)
    change = compare(*modules)
    numeric = judge(modules[0], modules[1], change) if judge and change else None
    if not keep:
        change.alignment = None
        change.rows = [row._replace(line=row.line._replace(item=None)) for row in change.rows]
    if not change:
        return Outcome(pair.name, "unchanged", module=kept)
    return Outcome(pair.name, "changed", change, numeric=numeric, module=kept)


def pairs_on_disk(old: Path, new: Path) -> list[Pair]:
    """Two files, two folders, or a file and the one of its name in a folder."""
    for path in (old, new):
        if not os.path.lexists(path):
            raise Error(f"{path}: there is no such file or folder")
    if old.is_dir() and new.is_dir():
        return paired(_readers_under(old), _readers_under(new))
    if old.is_dir():
        old /= new.name
    if new.is_dir():
        new /= old.name
    return [Pair(str(new), partial(read_any, old), partial(read_any, new))]


def paired(old: dict[str, Reader], new: dict[str, Reader]) -> list[Pair]:
    return [Pair(name, old.get(name), new.get(name)) for name in sorted(old.keys() | new.keys())]


def _readers_under(folder: Path) -> dict[str, Reader]:
    def refuse(error: OSError) -> None:
        raise Error(f"{error.filename}: cannot list it: {error.strerror}")

    readers: dict[str, Reader] = {}
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in names if name.endswith(SUFFIXES)):
            readers[path.relative_to(folder).as_posix()] = partial(read_listed, path)
    return readers


def read_listed(path: Path) -> Module:
    if path.exists() and not path.is_file():  # opening a pipe would wait for ever
        raise Error(f"{path}: it is not a regular file")
    return read_any(path)
