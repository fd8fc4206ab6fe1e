"""Differences outside the nodes: calling convention, inputs, metadata and weights."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from irc import dtypes
from irc.ir.nodes import Module
from irc.ir.text.syntax import WEIGHT_NAME, array_type_text, quoted, spelled, type_text

Array = np.ndarray[Any, Any]
_CHUNK = 1 << 20  # elements compared at a time, so that a large weight needs little more memory


@dataclass(frozen=True)
class WeightChange:
    name: str
    old_type: str | None  # None: the weight is absent from that side
    new_type: str | None
    differing: int = 0  # elements, where the types are the same
    size: int = 0
    largest_change: float | None = None
    largest_at: tuple[int, ...] | None = None

    def __str__(self) -> str:
        weight = f"weight {spelled(self.name, WEIGHT_NAME)}"
        if self.old_type is None:
            return f"{weight}: added, {self.new_type}"
        if self.new_type is None:
            return f"{weight}: removed, {self.old_type}"
        if self.old_type != self.new_type:
            return f"{weight}: {self.old_type} became {self.new_type}"
        return (
            f"{weight}: {self.differing} of {self.size} values differ, "
            f"largest change {self.largest_change:.6g} at {list(self.largest_at or ())}"
        )


def interface_notes(old: Module, new: Module) -> Iterator[str]:
    if _kind(old) != _kind(new):
        yield f"{_kind(old)} became {_kind(new)}"
    olds, news = old.entry.params, new.entry.params
    if len(olds) != len(news):
        yield f"it takes {len(news)} inputs, not {len(olds)}"
    else:
        for position, (a, b) in enumerate(zip(olds, news, strict=True)):
            # A model is fed by name; a rule is called by position.
            if a.name != b.name and not (old.is_rule or new.is_rule):
                yield f"input {position}: the name {spelled(a.name)} became {spelled(b.name)}"
            if type_text(a.type) != type_text(b.type):
                yield f"input {position}: {type_text(a.type)} became {type_text(b.type)}"
    for key in sorted(old.metadata.keys() | new.metadata.keys()):
        before, after = (
            quoted(side.metadata[key]) if key in side.metadata else "nothing" for side in (old, new)
        )
        if before != after:
            yield f"metadata {quoted(key)}: {before} became {after}"


def _kind(module: Module) -> str:
    if not module.is_rule:
        return "a model"
    return "a rule with self" if module.takes_self else "a rule without self"


def weight_changes(old: Module, new: Module) -> Iterator[WeightChange]:
    olds, news = ({weight.name: weight.value for weight in side.weights} for side in (old, new))
    for name in sorted(olds.keys() | news.keys()):
        before, after = (array_type_text(s[name]) if name in s else None for s in (olds, news))
        if before != after:
            yield WeightChange(name, before, after)
            continue
        differing, largest, at = _compare_values(olds[name].reshape(-1), news[name].reshape(-1))
        if differing:
            index = tuple(map(int, np.unravel_index(at, news[name].shape)))
            yield WeightChange(name, before, after, differing, news[name].size, largest, index)


def _compare_values(old: Array, new: Array) -> tuple[int, float, int]:
    """How many elements differ in their bits, the largest change (NaN is largest), and where."""
    differing, largest, at = 0, -1.0, 0
    for start in range(0, old.size, _CHUNK):
        a, b = (np.ascontiguousarray(side[start : start + _CHUNK]) for side in (old, new))
        if a.tobytes() == b.tobytes():
            continue
        unequal = (a.view(np.uint8) != b.view(np.uint8)).reshape(a.size, -1).any(axis=1)
        (places,) = unequal.nonzero()
        differing += places.size
        changes = _distances(a[places], b[places])
        top = int(np.argmax(changes))
        if not math.isnan(largest) and not changes[top] <= largest:
            largest, at = float(changes[top]), start + int(places[top])
    return differing, largest, at


def _distances(a: Array, b: Array) -> Array:
    if dtypes.is_integer(
        a.dtype
    ):  # unsigned wrap-around keeps the distance between large ints exact
        return np.maximum(a, b).astype(np.uint64) - np.minimum(a, b).astype(np.uint64)
    wide = np.complex128 if dtypes.is_complex(a.dtype) else np.float64
    with np.errstate(all="ignore"):
        return np.abs(a.astype(wide) - b.astype(wide))
