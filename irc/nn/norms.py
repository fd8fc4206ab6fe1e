"""Vector norms. The gradient of a norm at the origin is 0."""

from irc import core
from irc.core import Tensor
from irc.core.primitives.shapes import Axes


def root(total: Tensor, p: float) -> Tensor:
    """The p-th root of a sum of powers, with the gradient 0 at 0."""
    if p == 1:
        return total
    safe = core.where(total == 0, 1, total)
    return core.where(total == 0, 0, core.sqrt(safe) if p == 2 else safe ** (1 / p))


def magnitude_power(x: Tensor, p: float) -> Tensor:
    """|x|^p."""
    if p == 2 and not core.is_complex(x):
        return core.square(x)
    size = core.absolute(x)
    if p == 1:
        return size
    # Below 2, a power has an infinite first or second derivative at 0.
    return core.where(size == 0, 0, core.where(size == 0, 1, size) ** p) if p < 2 else size**p


def norm(x: Tensor, p: float, axes: Axes, keepdims: bool = False) -> Tensor:
    """The p-norm for a finite p > 0, in float32 or wider. The powers may overflow."""
    return root(core.reduce_sum(magnitude_power(core.widen(x), p), axes, keepdims), p)


def largest_magnitude(x: Tensor, axes: Axes, at_least: float = 0.0) -> Tensor:
    """A constant by which to divide x, so that its powers neither overflow nor vanish."""
    largest = core.maximum(core.reduce_max(core.absolute(x), axes, keepdims=True), at_least)
    return core.stop_gradient(core.where((largest == 0) | core.isinf(largest), 1, largest))


def scaled_norm(x: Tensor, p: float, axes: Axes, keepdims: bool = False) -> Tensor:
    """`norm` for floats of any magnitude, at the price of two more passes."""
    x = core.widen(x)
    unit = largest_magnitude(x, axes)
    length = norm(x / unit, p, axes, keepdims=True) * unit
    return length if keepdims else core.squeeze(length, core.normalize_axes(axes, x.ndim))
