"""Reading and writing files, with errors that name them and no half-written result."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from irc.errors import ArgumentError, Error

StrPath = str | os.PathLike[str]
TEMPORARY = ".irc-tmp"
LFS_POINTER = b"version https://git-lfs"
_LONGEST_STEM = 200  # bytes of a name that leave room for a temporary file's additions
_inputs: ContextVar[set[StrPath] | None] = ContextVar("inputs", default=None)


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Inside the block, no file that has been read is replaced or removed."""
    token = _inputs.set(set())
    try:
        yield
    finally:
        _inputs.reset(token)


def note_input(path: StrPath) -> None:
    if (inputs := _inputs.get()) is not None:
        inputs.add(path)


def refuse_overwriting(output: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    if os.path.exists(output) and any(
        os.path.exists(p) and Path(output).samefile(p) for p in [*inputs, *(_inputs.get() or ())]
    ):
        raise ArgumentError(f"{output}: it is an input, and irc does not overwrite its inputs")


def read_bytes(path: StrPath) -> bytes:
    note_input(path)
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise Error(f"{path}: cannot read it: {error.strerror or error}") from error
    except MemoryError:
        raise Error(f"{path}: cannot read it: it does not fit in memory") from None


def check_output(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse a place that must not or cannot be written, before the work is done."""
    refuse_overwriting(path, inputs)
    if os.path.exists(path) and not os.path.isfile(path):  # a rename would destroy a pipe or device
        raise Error(f"{path}: cannot write it: it is not a regular file")
    if not os.path.isdir(folder := _behind_link(path).parent):
        raise Error(f"{path}: cannot write it: there is no folder {folder}")


@contextmanager
def locked(path: StrPath, wait: bool = True) -> Iterator[bool]:
    """Keep other processes off a file or folder, where the system can, and say whether it did."""
    with ExitStack() as stack:
        is_held = False
        with suppress(ImportError, OSError):
            import fcntl

            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            is_held = True
        yield is_held


def remove_leftovers(folder: Path, pattern: str) -> None:
    """Remove the files whose names match, unless one is an input or is still being written."""
    with suppress(OSError):
        for name in filter(re.compile(pattern).fullmatch, os.listdir(folder)):
            with suppress(OSError, Error), locked(folder / name, wait=False) as is_idle:
                refuse_overwriting(folder / name)
                if is_idle:
                    (folder / name).unlink()


def _behind_link(path: StrPath) -> Path:
    """The file to replace. A link stays, and its target gets the new contents."""
    return Path(os.path.realpath(path) if os.path.islink(path) else path)


def _hidden(target: Path) -> str:
    return f".{os.fsencode(target.name)[:_LONGEST_STEM].decode(errors='ignore')}."


@contextmanager
def swapping(path: StrPath) -> Iterator[Path]:
    """`replacing`, for a caller who has locked the folder and clears up after killed runs."""
    check_output(path)
    target = _behind_link(path)
    temporary = target.with_name(f"{_hidden(target)}{os.urandom(4).hex()}{TEMPORARY}")
    try:
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
        # A private file's new contents are never readable by others, not even for a moment.
        temporary.touch(0o666 if mode is None else mode | stat.S_IRUSR | stat.S_IWUSR)
        yield temporary
        if mode is not None:
            with suppress(OSError):
                temporary.chmod(mode)
        os.replace(temporary, target)
    except OSError as error:
        raise Error(f"{path}: cannot write it: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block ends well."""
    target = _behind_link(path)
    remove_leftovers(target.parent, f"{re.escape(_hidden(target))}[0-9a-f]{{8}}\\{TEMPORARY}")
    with ExitStack() as lock, swapping(path) as temporary:
        lock.enter_context(locked(temporary))  # tells it from one that a killed run left
        yield temporary


def write_bytes(path: StrPath, data: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def beside_its_data(path: StrPath) -> Path:
    """Where to write a model that names a data file, which must be found from a link to it too."""
    target = _behind_link(path)
    if target.parent.resolve() != Path(path).parent.resolve():
        raise Error(
            f"{path}: it is a link into another folder, where the model would not find its data "
            f"file; write to {target} instead"
        )
    return target


def write_with_data(
    path: StrPath, write_data: Callable[[Path], None], write_model: Callable[[Path, str], None]
) -> None:
    """Write `PATH.data`, and a model that names it. `write_model` gets the name to use.

    Two files cannot be replaced at once, and an old model would read new data without complaint.
    So while `PATH.data` changes, the model at `path` is one that reads a spare copy of the data.
    """
    import shutil

    path = beside_its_data(path)
    data, folder = Path(f"{path}.data"), path.parent
    spare = folder / f"{data.name}.{os.urandom(4).hex()}.irc-spare"
    with locked(folder):
        with replacing(path) as new_model, replacing(data) as new_data:
            write_data(new_data)
            write_model(new_model, data.name)
            if os.path.exists(path):
                with replacing(path) as interim:
                    write_model(interim, spare.name)
                    # A copy, since onnx refuses a data file that has a second hard link.
                    with swapping(spare) as copy:
                        shutil.copymode(new_data, copy)
                        shutil.copyfile(new_data, copy)
        remove_leftovers(folder, rf"\.?{re.escape(data.name)}\.[0-9a-f]{{8}}\.irc-spare.*")


def library_folder(name: str) -> Path:
    """The built-in `bprop_defs` or `generated`: inside the package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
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
