"""Tensor bytes kept beside a model. A model may name files inside its own folder only."""

import os
import stat
from collections import Counter
from pathlib import Path, PureWindowsPath

import numpy as np

from irc.errors import FormatError
from irc.support.files import LFS_POINTER, StrPath, note_input

_LONGEST_POINTER = 1024  # bytes; Git LFS's own bound


class AbsentArray(np.ndarray[tuple[int, ...], np.dtype[np.generic]]):
    """The dtype and shape of a tensor whose data file is missing. It can only be shown."""


class MissingDataError(FormatError):
    def __init__(self, location: str) -> None:
        super().__init__(f"its data file {location!r} is missing")
        self.location = location


def locate_external(model: StrPath, location: str) -> Path:
    """The regular file that `location` names, which neither `..` nor a link may lead outside."""
    spelled = PureWindowsPath(location)  # knows both separators, and drive letters
    outside = FormatError(f"its data file {location!r} is outside the model's folder")
    if spelled.drive or spelled.root or ".." in spelled.parts:
        raise outside
    try:
        folder = Path(model).parent.resolve()
        target = folder.joinpath(*spelled.parts).resolve()
        if not (target.is_relative_to(folder) or _in_one_hub_cache(Path(model), target)):
            raise outside
        status = target.stat()
        is_small_file = stat.S_ISREG(status.st_mode) and status.st_size < _LONGEST_POINTER
        is_pointer = is_small_file and target.read_bytes().startswith(LFS_POINTER)
    except FileNotFoundError:
        raise MissingDataError(location) from None
    except (OSError, ValueError, RuntimeError) as error:  # a NUL in the name, or a loop of links
        raise FormatError(f"cannot open its data file {location!r}") from error
    if is_pointer:
        raise FormatError(
            f"its data file {location!r} is a Git LFS pointer, not the data; run `git lfs pull`"
        )
    if not stat.S_ISREG(status.st_mode):
        raise FormatError(f"its data file {location!r} is not a regular file")
    note_input(target)
    return target


def _in_one_hub_cache(model: Path, data: Path) -> bool:
    """In the Hugging Face cache, a model and its data are both links into one `blobs` folder."""
    return (
        model.is_symlink() and data.parent.name == "blobs" and data.parent == model.resolve().parent
    )


def read_external(model: StrPath, location: str, offset: int, length: int) -> bytes:
    """`length` bytes at `offset` of a data file. The caller adds the model's name to an error."""
    try:
        with locate_external(model, location).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if offset < 0 or length < 0 or offset + length > size:
                raise FormatError(
                    f"its data file {location!r} has {size} bytes, "
                    f"but a tensor takes {length} from offset {offset}"
                )
            file.seek(offset)
            return file.read(length)
    except OSError as error:
        raise FormatError(f"cannot read its data file {location!r}: {error.strerror}") from error


class ExternalData:
    """The data files of one model, which cannot take more memory than they take on disk."""

    def __init__(self, model: StrPath, optional: bool = False) -> None:
        self.model = model
        self.missing: set[str] = set()  # only if the data is optional
        self._optional = optional
        self._ranges: dict[tuple[Path, int, int], bytes] = {}  # tied weights share a range
        self._taken: Counter[Path] = Counter()

    @property
    def files(self) -> list[Path]:
        return list(self._taken)

    def absent(
        self, location: str, dtype: np.dtype[np.generic], shape: tuple[int, ...]
    ) -> AbsentArray | None:
        """What stands for a tensor, if its data file is missing and the reader can do without."""
        if not self._optional:
            return None
        try:
            locate_external(self.model, location)
            return None
        except MissingDataError:
            self.missing.add(location)
        try:
            return np.broadcast_to(np.zeros((), dtype), shape).view(AbsentArray)
        except ValueError:
            raise FormatError(f"the dimensions {list(shape)[:65]} are not valid") from None

    def size(self, location: str) -> int:
        return locate_external(self.model, location).stat().st_size

    def read(self, location: str, offset: int, length: int) -> bytes:
        file = locate_external(self.model, location)
        if (file, offset, length) not in self._ranges:
            self._ranges[file, offset, length] = read_external(self.model, location, offset, length)
            self._taken[file] += length
            if self._taken[file] > self.size(location):
                raise FormatError(f"the tensors in its data file {location!r} overlap")
        return self._ranges[file, offset, length]
