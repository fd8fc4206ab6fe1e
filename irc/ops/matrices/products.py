"""Products of vectors."""

from irc import core
from irc.core import Tensor
from irc.errors import ArgumentError
from irc.nn.checks import checked, shaped
from irc.ops.base import operator

_FIRST_OF_THREE = -65530  # MindSpore's value for "the first axis of size 3"


@operator("Ger")
def ger(x: Tensor, y: Tensor) -> Tensor:
    """The outer product of two vectors."""
    return checked(x, "x", rank=1)[:, None] * checked(y, "y", rank=1)


@operator("Cross")
def cross(x: Tensor, y: Tensor, *, dim: int = _FIRST_OF_THREE) -> Tensor:
    """The cross products along `dim`; by default, along the first axis of size 3."""
    x = checked(x, "x", min_rank=1, kinds="iufc")
    x, y = core.promote(x, shaped(y, x.shape, "y"))
    axes = range(x.ndim) if dim == _FIRST_OF_THREE else [core.normalize_axis(dim, x.ndim)]
    fitting = [k for k in axes if x.shape[k] == 3]
    if not fitting:
        raise ArgumentError(f"the axis of the products must have size 3, got the shape {x.shape}")
    a, b = core.unstack(core.widen(x), fitting[0]), core.unstack(core.widen(y), fitting[0])
    parts = [a[k - 2] * b[k - 1] - a[k - 1] * b[k - 2] for k in range(3)]
    return core.cast(core.stack(parts, fitting[0]), x.dtype)
