"""A trainer's checkpoint: a safetensors file. docs/training.md describes the format."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from irc.core.tensor import NDArray
from irc.errors import ArgumentError, FormatError
from irc.support import files, tensor_files
from irc.training.step import listed

LORA_ALPHA = "lora_alpha"  # also in the metadata of the file that `--state` writes
SUMS = "irc.gradient_sums."  # and a number: what has accumulated since the last update
_HEADER, _VERSION = "irc.checkpoint", 1


class Counters(NamedTuple):
    updates: int
    batches: int
    pending: int  # batches since the last update
    total_weight: float  # of those


@dataclass
class Checkpoint:
    state: Mapping[str, NDArray]
    sums: Sequence[NDArray]
    counters: Counters
    identity: Mapping[str, Any]  # what must be the same when it is restored
    notes: dict[str, Any]

    def check_fits(
        self,
        state: Mapping[str, NDArray],
        sums: Sequence[NDArray] | None,
        identity: Mapping[str, Any],
    ) -> None:
        other = "it is from a run with another model, other targets or another optimizer"
        if missing := [name for name in state if name not in self.state]:
            raise ArgumentError(f"{other}: it lacks {listed(missing[:3])}")
        if spare := [name for name in self.state if name not in state]:
            raise ArgumentError(f"{other}: this one has no {listed(spare[:3])}")
        for name, array in state.items():
            if _described(self.state[name]) != _described(array):
                raise ArgumentError(
                    f"{other}: its {name!r} is {_described(self.state[name])}, "
                    f"not {_described(array)}"
                )
        if differing := [key for key, value in identity.items() if self.identity.get(key) != value]:
            raise ArgumentError(f"it is from a run with other {' and '.join(differing)}")
        if self.counters.pending and sums is None:
            raise ArgumentError("it was written while accumulating, which this trainer does not")
        if self.sums and list(map(_described, self.sums)) != list(map(_described, sums or ())):
            raise FormatError("it is damaged: its sums do not fit its weights")


def _described(array: NDArray) -> str:
    return f"{array.dtype}{list(array.shape)}"


def with_checksum(checksum: int, array: NDArray) -> int:
    """A running checksum, by which a checkpoint knows the weights and data that it goes with."""
    return zlib.crc32(np.ascontiguousarray(array).reshape(-1).view("u1").data, checksum)


def alpha_metadata(alpha: float | None) -> dict[str, str]:
    return {} if alpha is None else {LORA_ALPHA: repr(float(alpha))}


def write(path: files.StrPath, saved: Checkpoint) -> None:
    header = {
        "version": _VERSION,
        **saved.counters._asdict(),
        "identity": saved.identity,
        "notes": saved.notes,
    }
    try:
        metadata = {_HEADER: json.dumps(header), **alpha_metadata(saved.identity[LORA_ALPHA])}
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{path}: the notes must be what JSON can hold: {error}") from error
    sums = {f"{SUMS}{k}": array for k, array in enumerate(saved.sums)}
    tensor_files.write(path, {**saved.state, **sums}, metadata)


def read(path: files.StrPath) -> Checkpoint:
    arrays, metadata = tensor_files.read(path)
    if _HEADER not in metadata:
        raise FormatError(f"{path}: it holds arrays, but is no checkpoint of irc's")
    try:
        header = json.loads(metadata[_HEADER])
        if header["version"] != _VERSION:
            raise FormatError(f"{path}: it is from a newer irc (version {header['version']!r:.20})")
        counts = (int(header[name]) for name in ("updates", "batches", "pending"))
        counters = Counters(*counts, float(header["total_weight"]))  # type: ignore[call-arg]
        count = sum(name.startswith(SUMS) for name in arrays)
        sums = [arrays.pop(f"{SUMS}{k}") for k in range(count)]
        if not all(0 <= value < 2**62 for value in counters) or bool(sums) != bool(counters[-1]):
            raise ValueError(counters)
        return Checkpoint(arrays, sums, counters, dict(header["identity"]), dict(header["notes"]))
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise FormatError(f"{path}: it is damaged: its header does not parse") from error
