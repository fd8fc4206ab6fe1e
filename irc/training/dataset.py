"""Examples on disk: checked once, and then read a batch at a time."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from irc import dtypes
from irc.core.spec import Spec
from irc.core.tensor import NDArray
from irc.distributed import group
from irc.errors import ArgumentError
from irc.nn.losses import IGNORED
from irc.support import progress
from irc.support.mapped_arrays import MappedArray
from irc.training.batches import check_names, conformed_batch
from irc.training.checkpoints import with_checksum
from irc.training.step import LABELS

_SCANNED_BYTES = 1 << 24  # at a time


@dataclass(frozen=True)
class Dataset:
    arrays: Mapping[str, MappedArray]  # one of rank 0 is the same for every example
    rows: NDArray  # the examples that belong to it
    checksum: int
    needs_full_batches: bool

    def split(self, fraction: float, seed: int) -> tuple["Dataset", "Dataset"]:
        """The rest, and a random share of the examples."""
        count = round(fraction * len(self.rows))
        if not 0 < count < len(self.rows):
            raise ArgumentError(f"{fraction} of {len(self.rows)} examples leaves one part empty")
        held, rest = np.split(np.random.default_rng(seed).permutation(self.rows), [count])
        return replace(self, rows=np.sort(rest)), replace(self, rows=np.sort(held))

    def batch_count(self, size: int) -> int:
        return len(self.rows) // size if self.needs_full_batches else -(-len(self.rows) // size)

    def shuffled(self, seed: int, epoch: int) -> "Dataset":
        return replace(self, rows=np.random.default_rng([seed, epoch]).permutation(self.rows))

    def batch(self, number: int, size: int) -> dict[str, NDArray]:
        """This process's share of a batch. The last batch may leave it none."""
        rows = self.rows[number * size : (number + 1) * size]
        share = np.array_split(rows, group.size())[group.rank()]
        return {name: x[share if x.shape else ()] for name, x in self.arrays.items()}

    def batches(self, size: int) -> Iterator[dict[str, NDArray]]:
        return (self.batch(number, size) for number in range(self.batch_count(size)))


def fixed_batch_size(specs: Mapping[str, Spec]) -> int | None:
    """The only number of examples that a step takes, if it was exported with one."""
    return next((s.shape[0] for s in specs.values() if s.shape and type(s.shape[0]) is int), None)


def checked_dataset(
    found: Mapping[str, MappedArray], specs: Mapping[str, Spec], bounds: Mapping[str, range]
) -> Dataset:
    """Look at every value once, so that no fault in the data shows only hours into a run."""
    check_names(specs, found)
    arrays = {name: found[name] for name in specs}
    counts = {name: x.shape[0] for name, x in arrays.items() if x.shape and specs[name].shape}
    if len(set(counts.values())) > 1:
        described = ", ".join(f"{name!r} has {count}" for name, count in counts.items())
        raise ArgumentError(f"its arrays differ in the number of examples: {described}")
    if not (count := max(counts.values(), default=0)):
        raise ArgumentError("it has no examples")
    any_size = {
        name: Spec(spec.dtype, ("examples", *spec.shape[1:]) if spec.shape else ())
        for name, spec in specs.items()
    }
    row_bytes = sum(math.prod(x.shape[1:]) * x.dtype.itemsize for x in arrays.values())
    length, checksum = max(_SCANNED_BYTES // max(row_bytes, 1), 1), 0
    has_labels = False
    starts = range(0, count, length)
    for start in progress.tracked(starts, len(starts), "checking the data"):
        part = {k: x[slice(start, start + length) if x.shape else ()] for k, x in arrays.items()}
        for name, values in conformed_batch(any_size, part).items():
            _check_values(name, values, start, bounds.get(name))
            has_labels = has_labels or (name == LABELS and bool((values != IGNORED).any()))
            checksum = with_checksum(checksum, values)
    if LABELS in bounds and not has_labels:
        raise ArgumentError(f"every label is {IGNORED}, which is ignored")
    return Dataset(arrays, np.arange(count), checksum, fixed_batch_size(specs) is not None)


def _check_values(name: str, values: NDArray, start: int, bound: range | None) -> None:
    if dtypes.is_inexact(values.dtype):  # a mask may hold minus infinity
        bad, expected = np.isnan(values) | (values == np.inf), "a number"
        if bound is not None:
            bad |= (values < bound.start) | (values > bound[-1])
            expected = f"from {bound.start} to {bound[-1]}"
    elif bound is not None:
        bad = (values < bound.start) | (values >= bound.stop)
        expected = f"from 0 to {bound.stop - 1}"
        if name == LABELS:
            bad, expected = bad & (values != IGNORED), f"{expected}, or {IGNORED} to be ignored"
    else:
        return
    if bad.any():
        place = np.unravel_index(bad.argmax(), bad.shape)
        example = f" in example {start + place[0]}" if place else ""
        raise ArgumentError(f"{name!r} holds {values[place]}{example}, but must be {expected}")
