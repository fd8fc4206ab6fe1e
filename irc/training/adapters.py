"""LoRA: which matrices get adapters, their first values, and merging them into the model."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from irc import core, dtypes
from irc.core import Tensor
from irc.core.tensor import NDArray
from irc.errors import ArgumentError, UnsupportedError
from irc.runtime.model import Model, QuantizedMatrix, Tap
from irc.training.forward import trace_whole
from irc.training.low_rank import LowRank, plus_product
from irc.training.options import Options
from irc.training.step import Step, Tensors, warn
from irc.training.targets import matching

A, B = ".lora_a", ".lora_b"


class Matrix(NamedTuple):
    inputs: int
    outputs: int
    is_transposed: bool  # whether it is stored as (outputs, inputs)
    dtype: dtypes.DType  # of its adapters


def matrices_of(model: Model, traced: Step) -> dict[str, Matrix]:
    """The stored matrices that a product reads."""
    floats = {k: x for k, x in traced.weights.items() if x.ndim == 2 and dtypes.is_float(x.dtype)}
    rewrite = LowRank({name: (x[:, :1], x[:1]) for name, x in floats.items()})
    rewrite.apply(traced.graph(list(traced.outputs.values())), traced.weights)
    found = {}
    for name, is_transposed in rewrite.is_transposed.items():
        rows, columns = traced.stored[name].shape
        sizes = (columns, rows) if is_transposed else (rows, columns)
        found[name] = Matrix(*sizes, is_transposed, dtypes.accumulator(floats[name].dtype))
    for name, quantized in model.quantized_matrices().items():
        found[name] = Matrix(*quantized.shape, False, dtypes.FLOAT32)
    return found


@dataclass(frozen=True)
class Adapters:
    """A step's adapters. Without --lora there are none, and each stage changes nothing."""

    model: Model
    matrices: Mapping[str, Matrix]
    options: Options
    quantized: Mapping[str, QuantizedMatrix]  # those of the matrices that are

    @classmethod
    def choose(
        cls, model: Model, whole: Callable[[], Step], options: Options, exempt: Collection[str]
    ) -> "Adapters":
        known = matrices_of(model, whole()) if options.lora else {}
        names = [name for name in known if name not in exempt]
        what = "matrix that a product reads"
        chosen = [
            name
            for p in options.lora
            for name in matching(p, [names], "--lora", what, model.readers)
        ]
        quantized = model.quantized_matrices() if chosen else {}
        matrices = {name: known[name] for name in names if name in chosen}
        return cls(model, matrices, options, {k: q for k, q in quantized.items() if k in chosen})

    @property
    def names(self) -> list[str]:
        return [name + suffix for name in self.matrices for suffix in (A, B)]

    def declare(self, step: Step) -> Step:
        """A starts as a PyTorch Linear layer does, and B as zeros, so the model is unchanged."""
        rng, rank, values = np.random.default_rng(self.options.seed), self.options.lora_rank, {}
        for name, (inputs, outputs, _, dtype) in self.matrices.items():
            values[name + A] = (rng.uniform(-1, 1, (inputs, rank)) / math.sqrt(inputs)).astype(
                dtype
            )
            values[name + B] = np.zeros((rank, outputs), dtype)
        read = {k: v for k, v in self.model.constants.items() if k in self.matrices}
        return step.with_weights({k: v for k, v in read.items() if k not in step.weights} | values)

    def _factors(self, weights: Tensors, name: str) -> tuple[Tensor, Tensor]:
        scale = self.options.lora_alpha / self.options.lora_rank
        return weights[name + A], weights[name + B] * scale

    def quantized_tap(self, inputs: Tensors, weights: Tensors) -> Tap | None:
        """A tap for one call of the model, which adds to each product with a quantized matrix.

        Such a product may be one of integers, so it is found by the names of its ends.
        """
        sites = {y: (x, name) for name, q in self.quantized.items() for x, y in q.products}
        seen = dict(inputs)

        def tap(name: str, y: Tensor) -> Tensor:
            if name in sites:
                x, matrix = sites[name]
                y = plus_product(y, seen[x], *self._factors(weights, matrix))
            seen[name] = y
            return y

        return tap if sites else None

    def attach(self, step: Step) -> Step:
        """The step with the adapters beside the products that read float matrices."""
        step, factors = replace(step, sources=self._sources(step.targets)), {}
        for name, matrix in self.matrices.items():
            if name not in self.quantized:
                a, b = self._factors(step.weights, name)
                factors[name] = (b.T, a.T) if matrix.is_transposed else (a, b)
        if not factors:
            return step
        rewrite = LowRank(factors)
        adapted = step.rewritten(lambda graph: rewrite.apply(graph, step.weights))
        for name, reader in rewrite.other_readers.items():
            raise UnsupportedError(
                f"{name!r} cannot have an adapter: {reader} reads it too, and would need A·B whole"
            )
        return adapted

    def _sources(self, targets: Collection[str]) -> list[str]:
        """The model's own tensors from which the targets take effect."""
        quantized, found = self.quantized, []
        for target in targets:
            name = target.removesuffix(A).removesuffix(B)
            if name not in self.matrices:
                found.append(target)
            else:
                found += [y for _, y in quantized[name].products] if name in quantized else [name]
        return found


def merged(
    model: Model,
    factors: Mapping[str, tuple[NDArray, NDArray]],
    bases: Mapping[str, NDArray],
    alpha: float,
) -> dict[str, NDArray]:
    """The new stored tensors that stand for W + (alpha / rank) · A · B, for each named W."""
    matrices, quantized = matrices_of(model, trace_whole(model)), model.quantized_matrices()
    new, wanted, error = dict[str, NDArray](), 0.0, 0.0
    for name, (a, b) in factors.items():
        if name not in matrices:
            raise ArgumentError(f"{name + A!r} is for no matrix that one of its products reads")
        inputs, outputs, is_transposed, _ = matrices[name]
        if a.ndim != 2 or not a.size or (a.shape[0], b.shape) != (inputs, (a.shape[1], outputs)):
            raise ArgumentError(
                f"the adapters of {name!r} are {list(a.shape)} and {list(b.shape)}, "
                f"but [{inputs}, rank] and [rank, {outputs}] are expected"
            )
        change = alpha / a.shape[1] * (a.astype("float64") @ b.astype("float64"))
        if name in quantized:
            tensors, held = quantized[name].plus(change)
            new |= tensors
            wanted, error = wanted + np.sum(change**2), error + np.sum((held - change) ** 2)
        else:
            total = bases[name].astype("float64") + (change.T if is_transposed else change)
            new[name] = core.cast(total, bases[name].dtype).concrete()
    if wanted:
        warn(
            "the adapters were merged into quantized weights. Rounding keeps their change on "
            f"average, and adds noise of {math.sqrt(error / wanted):.0%} of its size"
        )
    return new
