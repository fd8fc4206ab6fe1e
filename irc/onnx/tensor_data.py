"""The bytes of a tensor in an ONNX file: little-endian, with int4 and the like packed."""

import numpy as np

from irc import dtypes
from irc.core.tensor import NDArray
from irc.dtypes import DType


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


def from_raw_bytes(data: NDArray, dtype: DType, count: int) -> NDArray:
    """The inverse of `raw_bytes`, as a vector. It is a view, unless the elements are packed."""
    if (bits := dtypes.bits(dtype)) >= 8:
        return data.view(dtype.newbyteorder("<")).astype(dtype, copy=False)
    fields = (data[:, None] >> np.arange(0, 8, bits, dtype=np.uint8)) & (2**bits - 1)
    return fields.reshape(-1)[:count].view(dtype)
