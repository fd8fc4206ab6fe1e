"""The element types that irc computes with, and how they promote.

The table is irc's own: a kind (bool < integer < float < complex) absorbs the kinds below it without
growing, so float32 with int64 is float32. A Python scalar is *weak*: it brings only its kind.

The types of 8 bits or fewer from ml_dtypes, such as float8 and int4, are *quantized*: they store
values, which are converted before any arithmetic, and they have no gradient.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import ml_dtypes
import numpy as np

from irc.errors import ArgumentError

DType = np.dtype[Any]

BOOL = np.dtype("bool")
INT32 = np.dtype("int32")
INT64 = np.dtype("int64")
FLOAT16 = np.dtype("float16")
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
FLOAT32 = np.dtype("float32")
FLOAT64 = np.dtype("float64")
COMPLEX64 = np.dtype("complex64")
COMPLEX128 = np.dtype("complex128")

# The NumPy dtype that holds every value of each dtype that NumPy itself lacks.
_CARRIERS: dict[DType, DType] = {
    np.dtype(name): np.dtype(carrier)
    for carrier, names in {
        "float32": "bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz "
        "float8_e8m0fnu float4_e2m1fn",
        "int8": "int4 int2",
        "uint8": "uint4 uint2",
    }.items()
    for name in names.split()
}
_KINDS = dict.fromkeys(_CARRIERS, "q") | {BFLOAT16: "f"}
NATIVE = frozenset(map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()))
SUPPORTED = NATIVE | frozenset(_CARRIERS)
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
    """One of "b", "i", "u", "f" and "c" for a numeric dtype, or "q" for a quantized one.

    Only this module reads `dtype.kind`, since NumPy says "V" for most types of ml_dtypes.
    """
    return _KINDS.get(dtype) or dtype.kind


def carrier(dtype: DType) -> DType:
    """The dtype itself, or for one that NumPy lacks, a native one that holds all of its values."""
    return _CARRIERS.get(dtype, dtype)


def is_quantized(dtype: DType) -> bool:
    return kind(dtype) == "q"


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
    low, high = (a, b) if _rank(a) <= _rank(b) else (b, a)
    if is_integer(high):
        joined = np.promote_types(a, b)
        return joined if is_integer(joined) else INT64
    return np.promote_types(carrier(a), carrier(b)) if is_inexact(low) else high


def _rank(dtype: DType) -> int:
    if is_quantized(dtype):
        raise ArgumentError(f"{dtype} only stores values: cast them to {carrier(dtype)} first")
    return _RANK[kind(dtype)]


def promote(strong: Iterable[DType], weak: Iterable[DType] = ()) -> DType:
    """The dtype in which arrays of the `strong` dtypes meet scalars of the `weak` ones."""
    strong, weak = list(strong), list(weak)
    if not strong:
        return reduce(join, weak)
    dtype = reduce(join, strong)
    rank = max(map(_rank, weak), default=0)
    return join(dtype, _DEFAULT[rank]) if rank > _rank(dtype) else dtype


def finfo(dtype: DType) -> Any:
    """`np.finfo`, for the floats of ml_dtypes too."""
    return ml_dtypes.finfo(dtype)


def finite_range(dtype: DType) -> tuple[float, float]:
    """The least and the greatest finite value."""
    if is_inexact(carrier(dtype)):
        return float(finfo(dtype).min), float(finfo(dtype).max)
    limits = ml_dtypes.iinfo(dtype)
    return int(limits.min), int(limits.max)


def bits(dtype: DType) -> int:
    """The width of an element in a file. In memory, each has at least a byte."""
    if not is_quantized(dtype):
        return 8 * dtype.itemsize
    return (finfo(dtype) if is_float(carrier(dtype)) else ml_dtypes.iinfo(dtype)).bits


def lowest(dtype: DType) -> Any:
    """The identity of a maximum."""
    return -np.inf if is_float(dtype) else False if dtype == BOOL else finite_range(dtype)[0]


def highest(dtype: DType) -> Any:
    """The identity of a minimum."""
    return np.inf if is_float(dtype) else True if dtype == BOOL else finite_range(dtype)[1]
