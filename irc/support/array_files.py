"""Named arrays in .npz, .npy and JSON files. Nothing is ever unpickled."""

import json
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from irc import dtypes
from irc.errors import ArgumentError, Error, FormatError, prefixed
from irc.support import files

Loader = Callable[[], Any]
_NPY, _ZIP = b"\x93NUMPY", b"PK"
_DAMAGE = (
    *(ValueError, EOFError, KeyError, TypeError, OverflowError, RuntimeError, SyntaxError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)


@contextmanager
def reading(subject: str) -> Iterator[None]:
    with prefixed(subject):
        try:
            yield
        except Error:
            raise
        except OSError as error:
            raise Error(f"cannot read it: {error.strerror or error}") from error
        except MemoryError as error:
            raise FormatError("it declares more data than fits in memory") from error
        except _DAMAGE as error:
            if "pickle" in str(error):
                raise FormatError("it holds Python objects, which irc never unpickles") from None
            raise FormatError(f"it is damaged: {error!s:.120}") from error


def _numeric(array: Any) -> Any:
    if not isinstance(array, np.ndarray) or dtypes.kind(array.dtype) not in "biufc":
        raise FormatError("it is not a rectangular array of numbers")
    return np.asarray(array, dtypes.as_dtype(array.dtype), order="C")


def _from_numpy(path: Path, key: str | None) -> Any:
    with reading(str(path) if key is None else f"{path}: {key!r}"), path.open("rb") as file:
        loaded = np.load(file, allow_pickle=False)
        return _numeric(loaded if key is None else loaded[key])


def _from_json(path: Path, key: str, value: Any) -> Any:
    with reading(f"{path}: {key!r}"):
        if isinstance(value, dict):
            if "data" not in value or not value.keys() <= {"data", "dtype", "shape"}:
                raise FormatError('an object must have "data", and may have "dtype" and "shape"')
            array = _numeric(np.array(value["data"]))
            dtype = dtypes.as_dtype(value.get("dtype", array.dtype))
            if dtypes.is_complex(dtype):
                array = array.reshape(*array.shape[:-1], 2) @ np.array([1, 1j])
            if dtypes.kind(dtype) in "biu" and not np.array_equal(array.astype(dtype), array):
                raise FormatError(f"its data does not fit in {dtype}")
            return np.asarray(array, dtype).reshape(value.get("shape", array.shape))
        return _numeric(np.array(value)) if isinstance(value, list) else value


def read_arrays(path: Path) -> dict[str | None, Loader]:
    """What a file holds, to be read on demand. A lone array has the name None."""
    with reading(str(path)), path.open("rb") as file:
        start = file.read(len(_NPY))
        file.seek(0)
        if start == _NPY:
            return {None: partial(_from_numpy, path, None)}
        if start.startswith(_ZIP):
            with np.load(file, allow_pickle=False) as archive:
                return {key: partial(_from_numpy, path, key) for key in archive.files}
        if (text := file.read()).startswith(b"version https://git-lfs"):
            raise FormatError("it is a Git LFS pointer, not the arrays; run `git lfs pull`")
        try:
            document = json.loads(text)
        except ValueError as error:
            if not start:
                raise FormatError("the file is empty") from None
            detail = f" ({error})" if path.suffix.lower() == ".json" else ""
            raise FormatError(f"it is not a .npz, .npy or JSON file{detail}") from None
    if not isinstance(document, dict):
        return {None: partial(_from_json, path, "its array", document)}
    return {key: partial(_from_json, path, key, value) for key, value in document.items()}


def check_output_name(path: Path) -> None:
    if path.suffix.lower() not in (".npz", ".npy", ".json"):
        raise ArgumentError(f"{path}: the name must end in .npz, .npy or .json, to pick the format")


def _as_json(array: Any) -> dict[str, Any]:
    data = np.stack([array.real, array.imag], -1) if dtypes.is_complex(array.dtype) else array
    return {"dtype": array.dtype.name, "shape": array.shape, "data": data.tolist()}


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    check_output_name(path)
    suffix = path.suffix.lower()
    if suffix == ".npy" and len(arrays) != 1:
        raise ArgumentError(f"{path}: there are {len(arrays)} results, so it must be a .npz file")
    if suffix != ".json":  # NumPy's files would hold a bfloat16 as two bytes of no type
        arrays = {k: v.astype(dtypes.carrier(v.dtype), copy=False) for k, v in arrays.items()}
    with files.replacing(path) as temporary, temporary.open("wb") as file:
        if suffix == ".npz":
            np.savez(file, **arrays)
        elif suffix == ".npy":
            np.save(file, *arrays.values())
        else:
            file.write(json.dumps({k: _as_json(v) for k, v in arrays.items()}).encode() + b"\n")
