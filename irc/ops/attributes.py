"""Converters that give an attribute's normal form, or raise ValueError("must be ...")."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from irc import core, dtypes
from irc.errors import ArgumentError
from irc.nn.random import Seed

Converter = Callable[[Any], Any]


def boolean(value: Any) -> bool:
    if isinstance(value, bool | np.bool_) or (isinstance(value, int) and value in (0, 1)):
        return bool(value)
    raise ValueError("must be True or False")


def integer(value: Any) -> int:
    try:
        return core.as_int(value, "it")
    except ArgumentError:
        raise ValueError("must be an integer") from None


def number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        raise ValueError("must be a number")
    return float(value)


def string(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("must be a string")
    return value


def dtype(value: Any) -> dtypes.DType:
    try:
        return dtypes.as_dtype(value)
    except ArgumentError:
        raise ValueError("must be a dtype") from None


def within(low: float, high: float = math.inf, kind: Converter = number) -> Converter:
    """A number, or with `kind=integer` an integer, in a closed range."""

    def convert(value: Any) -> Any:
        value = kind(value)
        if not low <= value <= high:
            raise ValueError(
                f"must be at least {low}" if high == math.inf else f"must be from {low} to {high}"
            )
        return value

    return convert


positive = within(1, kind=integer)
non_negative = within(0, kind=integer)


def one_of(*choices: Any) -> Converter:
    """One of the choices, as it is spelled here. A string may come in either case."""

    def convert(value: Any) -> Any:
        for choice in choices:
            if str(value).lower() == str(choice).lower():
                return choice
        raise ValueError(f"must be one of {', '.join(map(repr, choices))}")

    return convert


def ints(count: int | None = None, least: float = -math.inf) -> Converter:
    """A tuple of integers. One integer stands for `count` of itself, or else for a 1-tuple."""

    def convert(value: Any) -> tuple[int, ...]:
        try:
            items = core.as_ints(value, "it")
        except ArgumentError:
            raise ValueError("must be an integer or a sequence of integers") from None
        if count is not None and len(items) == 1:
            items *= count
        if count is not None and len(items) != count:
            raise ValueError(f"must be one integer or {count}")
        if any(item < least for item in items):
            raise ValueError(f"must be at least {least} everywhere")
        return items

    return convert


def optional(converter: Converter) -> Converter:
    return lambda value: None if value is None else converter(value)


BY_ANNOTATION: dict[Any, Converter] = {bool: boolean, int: integer, float: number, str: string}
BY_ANNOTATION |= {kind | None: optional(convert) for kind, convert in BY_ANNOTATION.items()}
BY_ANNOTATION[Seed] = integer


def above_zero(value: Any) -> float:
    if not number(value) > 0:
        raise ValueError("must be greater than 0")
    return float(value)


def index_dtype(value: object) -> object:
    """The converter of an attribute that chooses the dtype of positions."""
    dtype = dtypes.as_dtype(value)
    if dtype not in (dtypes.INT32, dtypes.INT64):
        raise ValueError("must be int32 or int64")
    return dtype


def width_pairs(value: object) -> tuple[tuple[int, ...], ...]:
    """The converter of an attribute with a (before, after) pair for each axis."""
    rows = value if isinstance(value, tuple | list) else [()]
    pairs = tuple(core.as_ints(row, "a width") for row in rows)
    if any(len(pair) != 2 or min(pair) < 0 for pair in pairs):
        raise ValueError("must be pairs of integers that are not negative")
    return pairs
