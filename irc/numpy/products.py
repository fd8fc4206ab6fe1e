"""Products of vectors, matrices and tensors."""

import math
import string
from collections.abc import Sequence
from types import EllipsisType

from numpy.typing import DTypeLike

from irc import core, dims
from irc.core import Array, Tensor, methods
from irc.errors import ArgumentError
from irc.numpy.arguments import Axes, Axis, converted, flat
from irc.numpy.registry import implements, register
from irc.numpy.shapes import with_rank
from irc.ops.linalg.einsum import einsum_operator
from irc.ops.matrices import products

_LETTERS = string.ascii_uppercase + string.ascii_lowercase

register(
    {
        "dot": lambda a, b: methods.dot(a, b),
        "vdot": lambda a, b: core.matmul(core.conj(flat(a)), flat(b)),
        "outer": lambda a, b: flat(a)[:, None] * flat(b),
        "matvec": lambda a, b: core.matmul(a, core.expand_dims(b, -1))[..., 0],
        "vecmat": lambda a, b: core.matmul(core.conj(core.expand_dims(a, -2)), b)[..., 0, :],
    }
)


@implements("vecdot", "linalg.vecdot")
def vecdot(x1: Array, x2: Array, *, axis: int = -1) -> Tensor:
    x1, x2 = core.moveaxis(x1, axis, -1), core.moveaxis(x2, axis, -1)
    if dims.differ(x1.shape[-1], x2.shape[-1]):
        raise ArgumentError(f"the vectors have the lengths {x1.shape[-1]} and {x2.shape[-1]}")
    return core.reduce_sum(core.conj(x1) * x2, -1)


@implements("tensordot")
def tensordot(a: Array, b: Array, axes: int | Sequence[Axes] = 2) -> Tensor:
    a, b = core.asarray(a), core.asarray(b)
    pair = axes if isinstance(axes, Sequence) else (range(-axes, 0), range(axes))
    left, right = core.normalize_axes(pair[0], a.ndim), core.normalize_axes(pair[1], b.ndim)
    summed = [a.shape[k] for k in left]
    if dims.shapes_differ(summed, [b.shape[k] for k in right]):
        raise ArgumentError(f"the axes {left} of {a.shape} do not match {right} of {b.shape}")
    a = core.moveaxis(a, left, range(-len(left), 0))
    b = core.moveaxis(b, right, range(len(right)))
    rows, columns, inner = a.shape[: a.ndim - len(left)], b.shape[len(left) :], math.prod(summed)
    product = a.reshape(math.prod(rows), inner) @ b.reshape(inner, math.prod(columns))
    return core.reshape(product, rows + columns)


@implements("inner")
def inner(a: Array, b: Array) -> Tensor:
    return tensordot(a, b, (-1, -1)) if core.rank(a) and core.rank(b) else core.multiply(a, b)


@implements("kron")
def kron(a: Array, b: Array) -> Tensor:
    rank = max(core.rank(a), core.rank(b))
    a, b = with_rank(a, rank), with_rank(b, rank)
    blocks = core.expand_dims(a, range(1, 2 * rank, 2)) * core.expand_dims(b, range(0, 2 * rank, 2))
    return core.reshape(blocks, [m * n for m, n in zip(a.shape, b.shape, strict=True)])


def _in_space(x: Tensor) -> Tensor:
    """Vectors of the plane get a third component of 0."""
    if dims.same(x.shape[-1], 2):
        return core.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, 1)])
    return core.reshape(x, (*x.shape[:-1], 3))


@implements("cross")
def cross(
    a: Array, b: Array, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Axis = None
) -> Tensor:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = core.moveaxis(a, axisa, -1), core.moveaxis(b, axisb, -1)
    product = products.cross(*core.broadcast_arrays(_in_space(a), _in_space(b)), dim=-1)
    is_planar = dims.same(a.shape[-1], 2) and dims.same(b.shape[-1], 2)
    return product[..., 2] if is_planar else core.moveaxis(product, -1, axisc)


def _spelled(labels: Sequence[int | EllipsisType]) -> str:
    return "".join("..." if label is Ellipsis else _LETTERS[label] for label in labels)


@implements("einsum")
def einsum(*operands: Array, dtype: DTypeLike | None = None) -> Tensor:
    if isinstance(operands[0], str):
        equation, arrays = operands[0], operands[1:]
    else:  # each array is followed by its labels, and the output's may come last
        labels = operands[1::2]
        arrays, equation = operands[::2][: len(labels)], ",".join(map(_spelled, labels))
        if len(operands) % 2:
            equation += f"->{_spelled(operands[-1])}"
    return einsum_operator(tuple(converted(x, dtype) for x in arrays), equation=equation)
