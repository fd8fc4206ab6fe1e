"""The arrays of an .npz file or of a folder of .npy files, read a few rows at a time."""

import math
import shutil
import struct
import tempfile
import zipfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from irc import dtypes
from irc.errors import FormatError
from irc.support import files
from irc.support.array_files import read_arrays, reading

_CHUNK = 1 << 22
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a zip member; then come its name and an extra field


@dataclass(frozen=True)
class MappedArray:
    file: IO[bytes]
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    order: Literal["C", "F"]

    def __getitem__(self, rows: Any) -> np.ndarray[Any, Any]:
        """A copy. The file is mapped anew each time, so that what was read leaves the process."""
        if 0 in self.shape:
            whole = np.zeros(self.shape, self.dtype)
        else:
            whole = np.memmap(self.file, self.dtype, "r", self.offset, self.shape, self.order)
        return np.array(whole[rows], self.dtype.newbyteorder("="), order="C")


def open_arrays(path: Path, stack: ExitStack) -> dict[str, MappedArray]:
    """The arrays by name, for as long as the stack is open."""
    if path.is_dir():
        members = [p for p in sorted(path.glob("*.npy")) if not p.name.startswith(".")]
        return {member.stem: _open_npy(member, stack) for member in members}
    files.note_input(path)
    with reading(str(path)):
        file = stack.enter_context(path.open("rb"))
        is_archive = file.read(2) == b"PK"
    if not is_archive:
        read_arrays(path)  # which names what else it may be
        raise FormatError(f"{path}: it must be an .npz file, or a folder of .npy files")
    with reading(str(path)), zipfile.ZipFile(file) as archive:
        return {
            info.filename.removesuffix(".npy"): _open_member(archive, info, file, stack)
            for info in archive.infolist()
            if info.filename.endswith(".npy")
        }


def _open_npy(path: Path, stack: ExitStack) -> MappedArray:
    files.note_input(path)
    with reading(str(path)):
        return _mapped(stack.enter_context(path.open("rb")), 0, path.stat().st_size)


def _open_member(
    archive: zipfile.ZipFile, info: zipfile.ZipInfo, file: IO[bytes], stack: ExitStack
) -> MappedArray:
    """Reading it through checks its CRC. A compressed one is unpacked into a temporary file."""
    with reading(repr(info.filename.removesuffix(".npy"))), archive.open(info) as member:
        if info.compress_type != zipfile.ZIP_STORED:
            unpacked = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(member, unpacked, _CHUNK)
            return _mapped(unpacked, 0, unpacked.tell())
        while member.read(_CHUNK):
            pass
        file.seek(info.header_offset)
        lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
        return _mapped(file, file.tell() + sum(lengths), info.file_size)


def _mapped(file: IO[bytes], start: int, length: int) -> MappedArray:
    file.seek(start)
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    if dtype.hasobject:
        raise FormatError("it holds Python objects, such as rows of different lengths; pad them")
    if dtypes.kind(dtype) not in "biufc":
        raise FormatError(f"it holds {dtype}, and not numbers")
    end = file.tell() + math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or end > start + length:
        raise FormatError("it is damaged: it is shorter than its shape says")
    return MappedArray(file, file.tell(), dtype, shape, "F" if is_fortran else "C")
