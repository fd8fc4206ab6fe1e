"""Numerical checks of a function and its claimed pullback, both on flat lists of arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from irc import dtypes
from irc.core.tensor import NDArray

Arrays = Sequence[NDArray]
Function = Callable[..., Arrays]

_DIRECTIONS = 2


class Precision(NamedTuple):
    """What can be asked of a computation whose narrowest float has a given width."""

    # A kink within a step of the sample spoils one estimate, and rounding spoils a short step.
    steps: tuple[float, ...]
    slope_error: float  # of a central difference
    rounding_error: float  # of a result


PRECISIONS = {
    "float64": Precision((1e-5, 1e-7), 2e-5, 1e-6),
    "float32": Precision((1e-2, 1e-3), 3e-3, 1e-4),
    "float16": Precision((1e-1, 3e-2), 1e-1, 3e-2),
    "bfloat16": Precision((2e-1, 1e-1), 3e-1, 2e-1),
}
EXACT = PRECISIONS["float64"]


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


def _numeric_gradient(f: Function, xs: Arrays, douts: Arrays, k: int, step: float) -> NDArray:
    gradient: NDArray = np.zeros(xs[k].shape, xs[k].dtype)
    for index in np.ndindex(gradient.shape):
        for unit in (1, 1j) if dtypes.is_complex(gradient.dtype) else (1,):
            direction = np.zeros_like(gradient)
            direction[index] = unit
            gradient[index] += unit * _slope(f, xs, douts, k, direction, step)
    return gradient


def compare_with_differences(
    what: str,
    f: Function,
    xs: Arrays,
    douts: Arrays,
    gradients: Arrays,
    rng: np.random.Generator,
    precision: Precision,
) -> Mismatch | None:
    """Probe each gradient along random directions; only a mismatch is worked out in full."""
    for k, (x, gradient) in enumerate(zip(xs, gradients, strict=True)):
        if np.shape(gradient) != x.shape:
            return Mismatch(f"the shape of {what}", k, np.shape(gradient), x.shape)
        for _ in range(_DIRECTIONS):
            direction = random_like(x, rng)
            claimed = _inner([gradient], [direction])
            allowed = precision.slope_error * (float(np.linalg.norm(gradient)) + 0.01)
            slopes = (_slope(f, xs, douts, k, direction, step) for step in precision.steps)
            if not any(abs(claimed - slope) <= allowed for slope in slopes):
                expected = _numeric_gradient(f, xs, douts, k, precision.steps[0])
                return Mismatch(what, k, gradient, expected)
    return None


def compare_with_linear(
    pull: Callable[[Arrays], Arrays], douts: Arrays, rng: np.random.Generator, precision: Precision
) -> Mismatch | None:
    """pull(2a - 3b) must be 2 pull(a) - 3 pull(b)."""
    others = [random_like(dout, rng) * dout.any() for dout in douts]
    mixed = pull([np.asarray(2 * a - 3 * b) for a, b in zip(douts, others, strict=True)])
    for k, (got, a, b) in enumerate(zip(mixed, pull(douts), pull(others), strict=True)):
        error = precision.rounding_error
        size = 0.01 if precision is EXACT else _largest(a) + _largest(b)
        if not np.allclose(got, 2 * a - 3 * b, rtol=error, atol=error * size):
            return Mismatch("linearity in dout: the gradient", k, got, 2 * a - 3 * b)
    return None


def _largest(x: NDArray) -> float:
    return float(np.abs(x[np.isfinite(x)]).max(initial=0))


def compare_with_float64(dtype: str, narrow: Arrays, wide: Arrays) -> Mismatch | None:
    """Gradients in a narrow dtype must be those in float64, up to rounding and overflow."""
    for k, (got, expected) in enumerate(zip(narrow, wide, strict=True)):
        if np.shape(got) != np.shape(expected):
            return Mismatch(f"the shape of the gradient in {dtype}", k, got.shape, expected.shape)
        allowed = 3 * PRECISIONS[dtype].rounding_error * (_largest(expected) + 0.1)
        with np.errstate(all="ignore"):
            fits = np.isfinite(expected.real.astype(dtypes.as_dtype(dtype)))
            if not np.all((np.abs(got.astype(expected.dtype) - expected) <= allowed) | ~fits):
                return Mismatch(f"the gradient in {dtype}", k, got, expected)
    return None
