"""The numbers that stand for words and dtypes in MindSpore 2.10's models."""

from typing import Any

import numpy as np

from irc.dtypes import as_dtype
from irc.errors import UnsupportedError

_DTYPES = {
    30: "bool",
    **{32 + k: f"int{8 << k}" for k in range(4)},
    **{37 + k: f"uint{8 << k}" for k in range(4)},
    **{42 + k: f"float{16 << k}" for k in range(3)},
    45: "bfloat16",
    51: "complex64",
    52: "complex128",
}
_AS_DTYPES = {code: as_dtype(name) for code, name in _DTYPES.items()}
_CODES: dict[str, dict[int, Any]] = {
    "dtype": _AS_DTYPES,
    "output_type": _AS_DTYPES,
    "argmax_type": _AS_DTYPES | {3: np.dtype("int32"), 4: np.dtype("int64")},
    "data_format": {0: "NCHW", 1: "NHWC", 14: "NCDHW", 17: "NDHWC"},
    "pad_mode": dict(enumerate(["pad", "same", "valid"])),
    "reduction": dict(enumerate(["sum", "mean", "none"])),
    "scatter_reduction": dict(enumerate(["none", "add"])),
    "interpolation_mode": dict(enumerate(["bilinear", "nearest"])),
    "padding_mode": dict(enumerate(["zeros", "border", "reflection"])),
    "coordinate_transformation_mode": {1: "align_corners", 2: "half_pixel"},
    "rounding_mode": {1: "trunc", 2: "floor"},
    "indexing": dict(enumerate(["ij", "xy"])),
}


def decoded(key: str, value: Any) -> Any:
    if type(value) is not int or key not in _CODES:
        return value
    if value not in _CODES[key]:
        raise UnsupportedError(f"the {key} with MindSpore's number {value} is not supported")
    return _CODES[key][value]


def dtype_number(dtype: np.dtype[Any]) -> int:
    return next(code for code, name in _DTYPES.items() if name == dtype.name)
