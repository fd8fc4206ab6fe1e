"""Numerical checks of a function and its claimed pullback, both on flat lists of arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from irc import dtypes
from irc.core.tensor import NDArray

Arrays = Sequence[NDArray]
Function = Callable[..., Arrays]

# A kink within a step of the sample spoils one estimate, and rounding spoils a very short step.
_STEPS = (1e-5, 1e-7)
_TOLERANCE = 2e-5
_DIRECTIONS = 2


@dataclass
class Mismatch:
    what: str
    position: int
    got: Any
    expected: Any


def random_like(x: Any, rng: np.random.Generator) -> NDArray:
    values = rng.standard_normal(np.shape(x))
    imaginary = 1j * rng.standard_normal(np.shape(x)) if dtypes.is_complex(x.dtype) else 0
    return np.asarray(values + imaginary, x.dtype)


def _inner(a: Arrays, b: Arrays) -> float:
    return sum(float(np.vdot(x, y).real) for x, y in zip(a, b, strict=True))


def _slope(
    f: Function, xs: Arrays, douts: Arrays, k: int, direction: NDArray, step: float
) -> float:
    """The central difference of <douts, f> along a direction in input k."""
    ahead, behind = (
        f(*xs[:k], np.asarray(xs[k] + sign * step * direction), *xs[k + 1 :]) for sign in (1, -1)
    )
    # An output that is the same infinity on both sides has not moved.
    with np.errstate(invalid="ignore"):
        change = [np.where(a == b, 0, a - b) for a, b in zip(ahead, behind, strict=True)]
    return _inner(douts, change) / (2 * step)


def _numeric_gradient(f: Function, xs: Arrays, douts: Arrays, k: int) -> NDArray:
    gradient: NDArray = np.zeros(xs[k].shape, xs[k].dtype)
    for index in np.ndindex(gradient.shape):
        for unit in (1, 1j) if dtypes.is_complex(gradient.dtype) else (1,):
            direction = np.zeros_like(gradient)
            direction[index] = unit
            gradient[index] += unit * _slope(f, xs, douts, k, direction, _STEPS[0])
    return gradient


def compare_with_differences(
    what: str, f: Function, xs: Arrays, douts: Arrays, gradients: Arrays, rng: np.random.Generator
) -> Mismatch | None:
    """Probe each gradient along random directions; only a mismatch is worked out in full."""
    for k, (x, gradient) in enumerate(zip(xs, gradients, strict=True)):
        if np.shape(gradient) != x.shape:
            return Mismatch(f"the shape of {what}", k, np.shape(gradient), x.shape)
        for _ in range(_DIRECTIONS):
            direction = random_like(x, rng)
            claimed = _inner([gradient], [direction])
            allowed = _TOLERANCE * (float(np.linalg.norm(gradient)) + 0.01)
            slopes = (_slope(f, xs, douts, k, direction, step) for step in _STEPS)
            if not any(abs(claimed - slope) <= allowed for slope in slopes):
                return Mismatch(what, k, gradient, _numeric_gradient(f, xs, douts, k))
    return None


def compare_with_linear(
    pull: Callable[[Arrays], Arrays], douts: Arrays, rng: np.random.Generator
) -> Mismatch | None:
    """pull(2a - 3b) must be 2 pull(a) - 3 pull(b)."""
    others = [random_like(dout, rng) * dout.any() for dout in douts]
    mixed = pull([np.asarray(2 * a - 3 * b) for a, b in zip(douts, others, strict=True)])
    for k, (got, a, b) in enumerate(zip(mixed, pull(douts), pull(others), strict=True)):
        if not np.allclose(got, 2 * a - 3 * b, rtol=1e-6, atol=1e-8):
            return Mismatch("linearity in dout: the gradient", k, got, 2 * a - 3 * b)
    return None
