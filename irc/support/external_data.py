"""Tensor bytes kept beside a model. A model may name files inside its own folder only."""

import os
import stat
from collections import Counter
from pathlib import Path, PureWindowsPath

from irc.errors import FormatError
from irc.support.files import StrPath, note_input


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
        if not target.is_relative_to(folder):
            raise outside
        mode = target.stat().st_mode
    except FileNotFoundError:
        raise MissingDataError(location) from None
    except (OSError, ValueError, RuntimeError) as error:  # a NUL in the name, or a loop of links
        raise FormatError(f"cannot open its data file {location!r}") from error
    if not stat.S_ISREG(mode):
        raise FormatError(f"its data file {location!r} is not a regular file")
    note_input(target)
    return target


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

    def __init__(self, model: StrPath) -> None:
        self.model = model
        self._ranges: dict[tuple[Path, int, int], bytes] = {}  # tied weights share a range
        self._taken: Counter[Path] = Counter()

    @property
    def files(self) -> list[Path]:
        return list(self._taken)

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
