"""The vocabulary of sample lists. Floats are drawn in float64 and cast to the dtype under test."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from irc import dtypes
from irc.support import tree


@dataclass(frozen=True)
class Draw:
    """An input made from a seeded generator: `make(rng)` gives the array."""

    make: Callable[[np.random.Generator], Any]


@dataclass(frozen=True)
class Case:
    """Inputs are Draws, arrays or any other values, nested freely."""

    inputs: tuple[Any, ...]
    attributes: dict[str, Any]

    def arguments(self, dtype: Any = "float64", seed: int = 0) -> tuple[Any, ...]:
        """The inputs, with float64 and complex128 arrays at the precision of `dtype`."""
        rng, real = np.random.default_rng(seed), dtypes.as_dtype(dtype)
        narrowed = {dtypes.FLOAT64: real, dtypes.COMPLEX128: dtypes.complex_of(real)}

        def value(leaf: Any) -> Any:
            leaf = np.asarray(leaf.make(rng)) if isinstance(leaf, Draw) else leaf
            if isinstance(leaf, np.ndarray):
                return leaf.astype(narrowed.get(leaf.dtype, leaf.dtype))
            return leaf

        return tree.map_leaves(value, self.inputs)


def case(*inputs: Any, **attributes: Any) -> Case:
    return Case(inputs, attributes)


def each(names: str, cases: list[Case]) -> dict[str, list[Case]]:
    """The same cases for each of the operators in a space-separated list."""
    return dict.fromkeys(names.split(), cases)


def normal(*shape: int) -> Draw:
    return Draw(lambda rng: rng.standard_normal(shape))


def uniform(low: float, high: float, *shape: int) -> Draw:
    return Draw(lambda rng: rng.uniform(low, high, shape))


def positive(*shape: int) -> Draw:
    return uniform(0.5, 2, *shape)


def distinct(*shape: int) -> Draw:
    """Values well apart from each other and from zero, for operators that compare."""
    count = math.prod(shape)
    return Draw(lambda rng: ((rng.permutation(count) - count // 2) * 0.23 + 0.11).reshape(shape))


def complex_normal(*shape: int) -> Draw:
    return Draw(lambda rng: rng.standard_normal(shape) + 1j * rng.standard_normal(shape))


def integers(low: int, high: int, *shape: int, dtype: str = "int32") -> Draw:
    """From `low` up to but not including `high`."""
    return Draw(lambda rng: rng.integers(low, high, shape).astype(dtype))


def mask(*shape: int) -> Draw:
    return Draw(lambda rng: rng.random(shape) < 0.5)
