"""Reading and writing files, with errors that name them and no half-written result."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from irc.errors import ArgumentError, Error

StrPath = str | os.PathLike[str]


def read_bytes(path: StrPath) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise Error(f"{path}: cannot read it: {error.strerror or error}") from error


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block ends well."""
    target = Path(path)
    temporary = target.with_name(f".{target.name}.{os.urandom(4).hex()}.irc-tmp")
    try:
        yield temporary
        os.replace(temporary, target)
    except OSError as error:
        raise Error(f"{path}: cannot write it: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_bytes(path: StrPath, data: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def refuse_overwriting(output: StrPath, inputs: Iterable[StrPath]) -> None:
    if os.path.exists(output) and any(
        os.path.exists(p) and Path(output).samefile(p) for p in inputs
    ):
        raise ArgumentError(f"{output}: it is an input, and irc does not overwrite its inputs")


def library_folder(name: str) -> Path:
    """The built-in `bprop_defs` or `generated`: inside the package, or beside it in a checkout."""
    package = Path(__file__).resolve().parent
    installed = package / "_library" / name
    return installed if installed.is_dir() else package.parent / name


def files_under(folder: Path) -> list[Path]:
    """A folder's files at any depth, sorted, without hidden ones, caches and environments."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or "pyvenv.cfg" in names:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f != "__pycache__")
        found += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
    return found


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"{path}: cannot make this folder: {error.strerror or error}") from error
