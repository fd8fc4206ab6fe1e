"""Parts of Python that the IR lacks, written in Python. They are compiled like any helper."""

from collections.abc import Callable
from typing import Any


def insert(items: Any, index: int, item: Any) -> Any:
    return items[:index] + [item] + items[index:]


def reverse(items: Any) -> Any:
    return [] + items[::-1]


def without(items: Any, index: Any) -> Any:
    if isinstance(items, dict):
        return {key: items[key] for key in items if key != index}
    if not -len(items) <= index < len(items):
        raise IndexError("list index out of range")
    return items[:index] + items[index:][1:]


def merge(first: Any, second: Any) -> Any:
    merged = dict(first)
    for key in second:
        merged[key] = second[key]
    return merged


def add_in_place(left: Any, right: Any) -> Any:
    return left + list(right) if isinstance(left, list) else left + right


def add_to_shared(left: Any, right: Any) -> Any:
    if isinstance(left, list):
        raise TypeError("`a += b` would change a list that other code holds; write `a = a + b`")
    return left + right


def multiply_shared(left: Any, right: Any) -> Any:
    if isinstance(left, list):
        raise TypeError("`a *= b` would change a list that other code holds; write `a = a * b`")
    return left * right


def or_shared(left: Any, right: Any) -> Any:
    if isinstance(left, dict):
        raise TypeError("`a |= b` would change a dict that other code holds; write `a = a | b`")
    return left | right


def map_(function: Any, *sequences: Any) -> Any:
    return [function(*items) for items in zip(*sequences)]  # noqa: B905


def filter_(function: Any, items: Any) -> Any:
    return [item for item in items if (item if function is None else function(item))]


def zip_(*sequences: Any, strict: bool = False) -> Any:
    if strict and any(len(sequence) != len(sequences[0]) for sequence in sequences):
        raise ValueError("zip() arguments have different lengths")
    return zip(*sequences)  # noqa: B905


def enumerate_(iterable: Any, start: int = 0) -> Any:
    return enumerate(iterable, start)


def sum_(items: Any, start: Any = 0) -> Any:
    return sum(items, start)


def sorted_(items: Any, *, key: Any = None, reverse: bool = False) -> Any:
    items = list(items)
    sign = -1 if reverse else 1  # equal items keep their order in both directions
    ranked = sorted([(v if key is None else key(v), sign * i) for i, v in enumerate(items)])
    return [items[sign * i] for _, i in ranked[::sign]]


def _candidates(values: Any, default: Any) -> Any:
    items = list(values[0] if len(values) == 1 else values)
    if not items and isinstance(default, slice):
        raise ValueError("min() or max() of an empty sequence")
    return items


_NO_DEFAULT = slice(None)


def min_(*values: Any, key: Any = None, default: Any = _NO_DEFAULT) -> Any:
    items = _candidates(values, default)
    if not items:
        return default
    return min(items) if key is None else sorted_(items, key=key)[0]


def max_(*values: Any, key: Any = None, default: Any = _NO_DEFAULT) -> Any:
    items = _candidates(values, default)
    if not items:
        return default
    return max(items) if key is None else sorted_(items, key=key, reverse=True)[0]


# What a builtin means when it is called with keywords.
WITH_KEYWORDS: dict[str, Callable[..., Any]] = {
    "enumerate": enumerate_,
    "max": max_,
    "min": min_,
    "sorted": sorted_,
    "sum": sum_,
    "zip": zip_,
}
