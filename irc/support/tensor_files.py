"""Named arrays in safetensors files, with a few strings beside them."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from irc.errors import Error, FormatError
from irc.support import files

SUFFIX = ".safetensors"
Arrays = dict[str, np.ndarray[Any, Any]]


def is_one(path: files.StrPath) -> bool:
    """Whether a file starts as a safetensors file does: a length of 8 bytes, and JSON."""
    with suppress(OSError), Path(path).open("rb") as file:
        return file.read(9)[5:] == b"\0\0\0{" or Path(path).suffix.lower() == SUFFIX
    return False


def write(
    path: files.StrPath, arrays: Mapping[str, Any], metadata: Mapping[str, str] | None = None
) -> None:
    from safetensors.numpy import save

    # The library reads an array's memory as it lies, whatever its strides.
    plain = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    # Its `save_file` has a temporary file of its own, which nothing would remove after a kill.
    with files.replacing(path) as temporary, temporary.open("wb") as file:
        file.write(save(plain, dict(metadata) if metadata else None))
        file.flush()
        os.fsync(file.fileno())


def read(path: files.StrPath) -> tuple[Arrays, dict[str, str]]:
    """The arrays and the metadata."""
    from safetensors import SafetensorError, safe_open

    try:
        with Path(path).open("rb") as start:
            if start.read(23) == b"version https://git-lfs":
                raise FormatError(f"{path}: it is a Git LFS pointer; run `git lfs pull`")
        with safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except OSError as error:
        raise Error(f"{path}: cannot read it: {error.strerror or error}") from error
    except (SafetensorError, TypeError, ValueError, AttributeError) as error:
        raise FormatError(
            f"{path}: it is damaged, or no safetensors file: {error!s:.120}"
        ) from error
