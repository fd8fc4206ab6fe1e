"""What `irc.functional` has beyond NumPy, with the arguments and defaults of JAX."""

from irc import core, dtypes, ops
from irc.core import Array, Tensor
from irc.core.primitives import fused
from irc.core.primitives.shapes import Axes
from irc.errors import ArgumentError
from irc.nn import activations, exponentials


def _floats(x: Array) -> Tensor:
    x = core.asarray(x)
    return x if dtypes.is_inexact(x.dtype) else core.cast(x, dtypes.FLOAT32)


def relu(x: Array) -> Tensor:
    """max(x, 0). The gradient at 0 is 0."""
    return ops.ReLU()(core.asarray(x))


def gelu(x: Array, approximate: bool = True) -> Tensor:
    """The tanh form, as `irc.ops.GeLU`; with `approximate=False`, the exact one."""
    if isinstance(approximate, str):
        raise ArgumentError(f"approximate must be True or False, got {approximate!r}")
    x = _floats(x)
    return ops.GeLU()(x) if approximate else core.cast(activations.gelu(core.widen(x)), x.dtype)


def softmax(x: Array, axis: Axes = -1) -> Tensor:
    """Along an axis, along several together, or with None over the whole array."""
    return fused.softmax(_floats(x), core.normalize_axes(axis, core.rank(x)))


def log_softmax(x: Array, axis: Axes = -1) -> Tensor:
    return fused.log_softmax(_floats(x), core.normalize_axes(axis, core.rank(x)))


def logsumexp(x: Array, axis: Axes = None, keepdims: bool = False) -> Tensor:
    x = _floats(x)
    return core.cast(exponentials.log_sum_exp(x, axis, keepdims), x.dtype)


def einsum(equation: str, *operands: Array) -> Tensor:
    return ops.Einsum(equation)(tuple([core.asarray(x) for x in operands]))
