"""The element types that irc computes with, and how they promote.

The table is irc's own: a kind (bool < integer < float < complex) absorbs the kinds below it without
growing, so float32 with int64 is float32. A Python scalar is *weak*: it brings only its kind.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

from irc.errors import ArgumentError

DType = np.dtype[Any]

BOOL = np.dtype("bool")
INT32 = np.dtype("int32")
INT64 = np.dtype("int64")
FLOAT16 = np.dtype("float16")
FLOAT32 = np.dtype("float32")
FLOAT64 = np.dtype("float64")
COMPLEX64 = np.dtype("complex64")
COMPLEX128 = np.dtype("complex128")

SUPPORTED = frozenset(map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()))
_RANK = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
_DEFAULT = (BOOL, INT64, FLOAT32, COMPLEX64)


def as_dtype(value: Any) -> DType:
    """The native-order dtype that a name, a NumPy type or a dtype stands for."""
    if isinstance(value, np.dtype) and value in SUPPORTED:
        return value
    try:
        dtype = None if value is None else np.dtype(np.dtype(value).name)
    except (TypeError, ValueError, SyntaxError):
        dtype = None
    if dtype is None or dtype not in SUPPORTED:
        raise ArgumentError(f"{value!r} is not a bool, integer, float or complex dtype")
    return dtype


def kind(dtype: DType) -> str:
    """One of "b", "i", "u", "f" and "c" for a numeric dtype.

    Only this module reads `dtype.kind`, since NumPy says "V" for the floats of ml_dtypes.
    """
    if dtype.kind == "V" and dtype.name.startswith(("bfloat", "float")):
        return "f"
    return dtype.kind


def is_bool(dtype: DType) -> bool:
    return dtype.kind == "b"


def is_integer(dtype: DType) -> bool:
    return dtype.kind in "iu"


def is_float(dtype: DType) -> bool:
    return kind(dtype) == "f"


def is_complex(dtype: DType) -> bool:
    return dtype.kind == "c"


def is_inexact(dtype: DType) -> bool:
    return kind(dtype) in "fc"


def is_half(dtype: DType) -> bool:
    """Whether the dtype is a float that is too narrow to compute in."""
    return dtype.itemsize < 4 and is_float(dtype)


def accumulator(dtype: DType) -> DType:
    """The dtype in which values of this one are summed and computed with."""
    return FLOAT32 if is_half(dtype) else dtype


def real_of(dtype: DType) -> DType:
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def complex_of(dtype: DType) -> DType:
    return COMPLEX128 if dtype in (FLOAT64, COMPLEX128) else COMPLEX64


def join(a: DType, b: DType) -> DType:
    if a == b:
        return a
    low, high = (a, b) if _RANK[a.kind] <= _RANK[b.kind] else (b, a)
    if _RANK[high.kind] == 1:
        joined = np.promote_types(a, b)
        return joined if joined.kind in "iu" else INT64
    return np.promote_types(a, b) if is_inexact(low) else high


def promote(strong: Iterable[DType], weak: Iterable[DType] = ()) -> DType:
    """The dtype in which arrays of the `strong` dtypes meet scalars of the `weak` ones."""
    strong, weak = list(strong), list(weak)
    if not strong:
        return reduce(join, weak)
    dtype = reduce(join, strong)
    rank = max((_RANK[w.kind] for w in weak), default=0)
    return join(dtype, _DEFAULT[rank]) if rank > _RANK[dtype.kind] else dtype


def lowest(dtype: DType) -> Any:
    """The identity of a maximum."""
    return -np.inf if dtype.kind == "f" else False if dtype == BOOL else int(np.iinfo(dtype).min)


def highest(dtype: DType) -> Any:
    """The identity of a minimum."""
    return np.inf if dtype.kind == "f" else True if dtype == BOOL else int(np.iinfo(dtype).max)
