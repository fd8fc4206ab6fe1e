"""The files of a git revision, beside those of the working tree."""

import os
import posixpath
import subprocess
import tempfile
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

from irc.commands.diff.sources import SUFFIXES, Pair, Reader, paired, read_listed
from irc.commands.show.reading import read_any
from irc.errors import Error
from irc.ir.nodes import Module
from irc.support.external_data import MissingDataError
from irc.support.files import LFS_POINTER, read_bytes, write_bytes

_LINK, _SUBMODULE = "120000", "160000"
_MOST_LINKS = 40
# git gives these to a hook. They are relative to its folder, and hold for its repository only.
_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class Entry(NamedTuple):
    mode: str
    hash: str


def pairs_in_git(revision: str, path: Path) -> list[Pair]:
    """The revision's files against the working tree's, including those not yet added."""
    folder = next(p for p in (path, *path.parents) if p.is_dir())  # `path` may have been deleted
    repository = _Repository(folder, revision, _environment(is_submodule=False))
    inside = path.relative_to(folder).as_posix()
    if not path.exists() and not repository.entries(inside):
        raise Error(f"{path}: there is no such file or folder, here or in {revision}")
    return _pairs_in(repository, inside)


def untracked(folder: Path) -> list[str]:
    """The files below a folder that the next commit would lack, and that git does not ignore."""
    if not folder.is_dir():
        return []
    environment = _environment(is_submodule=False)
    if "GIT_INDEX_FILE" in os.environ:  # `git commit -a` and `git commit PATH` use another index
        environment["GIT_INDEX_FILE"] = os.path.abspath(os.environ["GIT_INDEX_FILE"])
    return _Repository(folder, None, environment).names("ls-files", "-o", "--exclude-standard")


def _environment(is_submodule: bool) -> dict[str, str]:
    kept = {key: value for key, value in os.environ.items() if key not in _LOCATIONS}
    if is_submodule or not {"GIT_DIR", "GIT_WORK_TREE"} <= os.environ.keys():
        return kept
    # The user has put the repository where git would not look for it.
    return kept | {key: os.path.abspath(os.environ[key]) for key in ("GIT_DIR", "GIT_WORK_TREE")}


def _pairs_in(repository: "_Repository", inside: str) -> list[Pair]:
    folder, committed = repository.folder, repository.entries(inside)
    listed = repository.names("ls-files", "-co", "--exclude-standard", "--", inside)
    present = [name.rstrip("/") for name in listed]
    old: dict[str, Reader] = {}
    new: dict[str, Reader] = {}
    nested: list[Pair] = []
    for name in {*committed, *present, *([inside] if (folder / inside).is_file() else [])}:
        path, entry = folder / name, committed.get(name)
        commit = entry.hash if entry and entry.mode == _SUBMODULE else None
        if name != "." and (commit or (not path.is_symlink() and (path / ".git").exists())):
            nested += _pairs_in_submodule(path, commit)
        elif name == inside or name.endswith(SUFFIXES):
            if entry:
                old[path.as_posix()] = partial(repository.read, name, entry)
            if os.path.lexists(path) and not path.is_dir():
                new[path.as_posix()] = partial(read_listed, path)
    return sorted([*paired(old, new), *nested], key=lambda pair: pair.name)


def _pairs_in_submodule(folder: Path, commit: str | None) -> list[Pair]:
    """`commit` is the one that the outer revision records, if it has the submodule."""
    if (folder / ".git").exists():
        try:
            return _pairs_in(_Repository(folder, commit, _environment(is_submodule=True)), ".")
        except Error as error:
            reason = str(error)
    else:
        reason = "it is not checked out"
    return [Pair(folder.as_posix(), None, None, f"the submodule is not compared: {reason}")]


class _Repository:
    """One revision, seen from a folder of the working tree. The revision None has no files."""

    def __init__(self, folder: Path, revision: str | None, environment: dict[str, str]) -> None:
        self.folder, self.revision, self._environment = folder, revision, environment
        self._top = Path(os.fsdecode(self._git("rev-parse", "--show-toplevel")).rstrip("\n"))
        self._tree = None if revision is None else self._tree_of(revision)

    def _tree_of(self, revision: str) -> str:
        try:
            tree = self._git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}")
        except Error:
            raise Error(f"{revision}: git knows no such revision") from None
        return tree.decode().strip()

    def _git(self, *arguments: str) -> bytes:
        command = ["git", "--literal-pathspecs", *arguments]
        try:
            done = subprocess.run(
                command, cwd=self.folder, env=self._environment, capture_output=True, check=False
            )
        except OSError as error:
            raise Error(f"--git needs git, which cannot be run: {error.strerror}") from error
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise Error(f"{self.folder}: git says: {cause.removeprefix('fatal: ')}")
        return done.stdout

    def names(self, command: str, *arguments: str) -> list[str]:
        return [os.fsdecode(x) for x in self._git(command, "-z", *arguments).split(b"\0") if x]

    def entries(self, inside: str) -> dict[str, Entry]:
        """The revision's files at or below a path."""
        found = {}
        for row in self.names("ls-tree", "-r", self._tree, "--", inside) if self._tree else ():
            head, _, name = row.partition("\t")
            mode, _, hash = head.split()
            found[name] = Entry(mode, hash)
        return found

    def _contents(self, name: str, entry: Entry | None) -> bytes:
        """A file's bytes in the revision, where a link leads to the revision's file too."""
        first = name
        for _ in range(_MOST_LINKS):
            if entry is None:
                break
            data = self._git("cat-file", "blob", entry.hash)
            if data.startswith(LFS_POINTER):  # a checkout's filters give the real file
                return self._git("cat-file", "--filters", f"{self._tree}:./{name}")
            if entry.mode != _LINK:
                return data
            name = posixpath.normpath(posixpath.join(posixpath.dirname(name), os.fsdecode(data)))
            target = Path(os.path.normpath(self.folder.resolve() / name))
            if not target.is_relative_to(self._top) and target.is_file():
                return read_bytes(target)  # git holds no older version of it
            entry = self._entry(name)
        raise Error(f"{self._shown(first)}: it is a link that leads to no file")

    def _entry(self, name: str) -> Entry | None:
        found = list(self.entries(name).values())
        return found[0] if len(found) == 1 else None

    def _shown(self, name: str) -> str:
        return f"{self.revision}:{(self.folder / name).as_posix()}"

    def read(self, name: str, entry: Entry) -> Module:
        """Read from a copy, so that external data is the revision's and not the working tree's."""
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(scratch, PurePosixPath(name).name)
            write_bytes(copy, self._contents(name, entry))
            while True:
                try:
                    return read_any(copy)
                except Error as error:
                    if isinstance(error, MissingDataError) and self._fetch(name, error, scratch):
                        continue
                    raise Error(str(error).replace(str(copy), self._shown(name))) from error

    def _fetch(self, model: str, missing: MissingDataError, scratch: str) -> bool:
        parts = PureWindowsPath(missing.location).parts  # already known to stay inside the folder
        name = PurePosixPath(model).parent.joinpath(*parts).as_posix()
        try:
            data = self._contents(name, self._entry(name))
            Path(scratch, *parts).parent.mkdir(parents=True, exist_ok=True)
            write_bytes(Path(scratch, *parts), data)
        except (Error, OSError):
            return False
        return True
