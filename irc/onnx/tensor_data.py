"""A tensor's data in an ONNX file: little-endian, with int4 and the like packed."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from irc import dtypes
from irc.dtypes import DType
from irc.errors import FormatError, UnsupportedError

NDArray = np.ndarray[Any, Any]
ReadExternal = Callable[[str, int, int], bytes | NDArray]  # of a location, an offset and a length

ALIGNMENT = 4096  # lets a runtime map a tensor from a data file
_MOST_AXES = 32


def byte_count(dtype: DType, count: int) -> int:
    return -(-count * dtypes.bits(dtype) // 8)


def raw_bytes(array: NDArray) -> NDArray:
    """A vector of bytes. Of the elements that share a byte, the first has the lowest bits."""
    data = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
    if (bits := dtypes.bits(array.dtype)) >= 8:
        return data
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    groups = np.pad(data & (2**bits - 1), (0, -data.size % shifts.size)).reshape(-1, shifts.size)
    return np.bitwise_or.reduce(groups << shifts, axis=1)


def _from_raw_bytes(data: NDArray, dtype: DType, count: int) -> NDArray:
    """The inverse of `raw_bytes`, as a vector. It is a view, unless the elements are packed."""
    if (bits := dtypes.bits(dtype)) >= 8:
        return data.view(dtype.newbyteorder("<")).astype(dtype, copy=False)
    fields = (data[:, None] >> np.arange(0, 8, bits, dtype=np.uint8)) & (2**bits - 1)
    return fields.reshape(-1)[:count].view(dtype)


def checked_shape(sizes: Iterable[int]) -> tuple[int, ...]:
    shape = tuple(sizes)
    too_big = math.prod(max(size, 1) for size in shape[:_MOST_AXES]) >= 2**59
    if len(shape) > _MOST_AXES or too_big or any(size < 0 for size in shape):
        raise FormatError(f"its dimensions {shape!s:.80} are impossible")
    return shape


def read_array(tensor: TensorProto, dtype: DType, read_external: ReadExternal) -> NDArray:
    shape = checked_shape(tensor.dims)
    count = math.prod(shape)
    needed = byte_count(dtype, count)

    def check(found: int, wanted: int, unit: str) -> None:
        if found != wanted:
            raise FormatError(f"its dimensions {shape} need {wanted} {unit}, but it has {found}")

    if tensor.data_location == TensorProto.EXTERNAL:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        try:
            offset, length = int(entries.get("offset", 0)), int(entries.get("length", needed))
        except ValueError:
            raise FormatError("the offset or length of its external data is no number") from None
        check(length, needed, "bytes")
        data = read_external(data_file(tensor), offset, length)
    elif tensor.HasField("raw_data"):
        check(len(data := tensor.raw_data), needed, "bytes")
    else:
        listed = getattr(tensor, helper.tensor_dtype_to_field(tensor.data_type))
        check(len(listed), 2 * count if dtypes.is_complex(dtype) else min(count, needed), "values")
        if tensor.HasField("segment"):
            raise UnsupportedError("a tensor in segments is not supported")
        return numpy_helper.to_array(tensor).astype(dtype, copy=False).reshape(shape)
    return _from_raw_bytes(np.frombuffer(data, np.uint8), dtype, count).reshape(shape)


def data_file(tensor: TensorProto) -> str:
    """The location of an external tensor's data."""
    location = {entry.key: entry.value for entry in tensor.external_data}.get("location")
    if not location or not isinstance(location, str):
        raise FormatError("its data is external, but no data file is named")
    return location


def point_to_data(tensor: TensorProto, location: str, offset: int, length: int) -> None:
    tensor.data_location = TensorProto.EXTERNAL
    del tensor.external_data[:]
    for key, value in {"location": location, "offset": offset, "length": length}.items():
        tensor.external_data.add(key=key, value=str(value))
