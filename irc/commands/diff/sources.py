"""Find the files to compare, on disk or in a git revision, and compare each pair."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

from irc.commands.diff.change import compare
from irc.commands.diff.outcome import Outcome, Verdict
from irc.commands.show.reading import read_any
from irc.errors import Error
from irc.ir.nodes import Module
from irc.support.external_data import MissingDataError
from irc.support.files import write_bytes

SUFFIXES = (".mindir", ".onnx")
Reader = Callable[[], Module]


class Pair(NamedTuple):
    name: str
    old: Reader | None  # None: the file is absent from that side
    new: Reader | None


def compare_pair(
    pair: Pair, judge: Callable[[Module, Module], Verdict] | None = None, keep: bool = False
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
        return Outcome(pair.name, "added" if pair.old is None else "removed", module=kept)
    change = compare(*modules)
    if not keep:
        change.alignment = None
        change.rows = [row._replace(line=row.line._replace(item=None)) for row in change.rows]
    if not change:
        return Outcome(pair.name, "unchanged", module=kept)
    numeric = judge(*modules) if judge else None
    return Outcome(pair.name, "changed", change, numeric=numeric, module=kept)


def pairs_on_disk(old: Path, new: Path) -> list[Pair]:
    """Two files, two folders, or a file and the one of its name in a folder."""
    for path in (old, new):
        if not os.path.lexists(path):
            raise Error(f"{path}: there is no such file or folder")
    if old.is_dir() and new.is_dir():
        return _pairs(_readers_under(old), _readers_under(new))
    if old.is_dir():
        old /= new.name
    if new.is_dir():
        new /= old.name
    return [Pair(str(new), partial(read_any, old), partial(read_any, new))]


def _pairs(old: dict[str, Reader], new: dict[str, Reader]) -> list[Pair]:
    return [Pair(name, old.get(name), new.get(name)) for name in sorted(old.keys() | new.keys())]


def _readers_under(folder: Path) -> dict[str, Reader]:
    def refuse(error: OSError) -> None:
        raise Error(f"{error.filename}: cannot list it: {error.strerror}")

    readers: dict[str, Reader] = {}
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in names if name.endswith(SUFFIXES)):
            readers[path.relative_to(folder).as_posix()] = partial(_read_listed, path)
    return readers


def _read_listed(path: Path) -> Module:
    if path.exists() and not path.is_file():  # opening a pipe would wait for ever
        raise Error(f"{path}: it is not a regular file")
    return read_any(path)


def pairs_in_git(revision: str, path: Path) -> list[Pair]:
    """The revision's files against the working tree's, including those not yet added."""
    folder = next(p for p in (path, *path.parents) if p.is_dir())  # `path` may have been deleted
    repository = _Repository(folder, revision)
    inside = path.relative_to(folder).as_posix()
    committed = list(
        repository.names("ls-tree", "-r", "--name-only", repository.tree, "--", inside)
    )
    present = list(repository.names("ls-files", "-co", "--exclude-standard", "--", inside))
    if not committed and not path.exists():
        raise Error(f"{path}: there is no such file or folder, here or in {revision}")
    old: dict[str, Reader] = {}
    new: dict[str, Reader] = {}
    in_revision = set(committed)
    for name in {*committed, *present, *([inside] if path.is_file() else [])}:
        if name == inside or name.endswith(SUFFIXES):
            shown = (folder / name).as_posix()
            if name in in_revision:
                old[shown] = partial(repository.read, name)
            if os.path.lexists(folder / name) and not (folder / name).is_dir():
                new[shown] = partial(_read_listed, folder / name)
    return _pairs(old, new)


class _Repository:
    def __init__(self, folder: Path, revision: str) -> None:
        self.folder, self.revision = folder, revision
        self._git("rev-parse", "--show-toplevel")
        try:
            tree = self._git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}")
        except Error:
            raise Error(f"{revision}: git knows no such revision") from None
        self.tree = tree.decode().strip()

    def _git(self, *arguments: str) -> bytes:
        command = ["git", "--literal-pathspecs", *arguments]
        try:
            done = subprocess.run(command, cwd=self.folder, capture_output=True, check=False)
        except OSError as error:
            raise Error(f"--git needs git, which cannot be run: {error.strerror}") from error
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise Error(f"{self.folder}: git says: {cause.removeprefix('fatal: ')}")
        return done.stdout

    def names(self, command: str, *arguments: str) -> Iterator[str]:
        return map(os.fsdecode, filter(None, self._git(command, "-z", *arguments).split(b"\0")))

    def _contents(self, name: str) -> bytes:
        data = self._git("cat-file", "blob", f"{self.tree}:./{name}")
        if data.startswith(b"version https://git-lfs"):  # a checkout's filters give the real file
            return self._git("cat-file", "--filters", f"{self.tree}:./{name}")
        return data

    def read(self, name: str) -> Module:
        """Read from a copy, so that external data is the revision's and not the working tree's."""
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(scratch, PurePosixPath(name).name)
            write_bytes(copy, self._contents(name))
            while True:
                try:
                    return read_any(copy)
                except Error as error:
                    if isinstance(error, MissingDataError) and self._fetch(name, error, scratch):
                        continue
                    shown = f"{self.revision}:{(self.folder / name).as_posix()}"
                    raise Error(str(error).replace(str(copy), shown)) from error

    def _fetch(self, model: str, missing: MissingDataError, scratch: str) -> bool:
        parts = PureWindowsPath(missing.location).parts  # already known to stay inside the folder
        try:
            data = self._contents(PurePosixPath(model).parent.joinpath(*parts).as_posix())
            Path(scratch, *parts).parent.mkdir(parents=True, exist_ok=True)
            write_bytes(Path(scratch, *parts), data)
        except (Error, OSError):
            return False
        return True
