"""Looking back from a traced tensor to what computed it, through named operators."""

import math
from collections.abc import Iterator, Sequence

from irc import dims
from irc.core import Tensor
from irc.core.control import CALL
from irc.core.primitive import ALIAS
from irc.core.primitives.convert import CAST
from irc.core.primitives.shapes import RESHAPE, TRANSPOSE
from irc.core.tensor import Equation

VIEWS = (ALIAS, CAST, RESHAPE, TRANSPOSE)


def maker(x: Tensor) -> Equation | None:
    """The equation of a primitive that gives x. A named operator is expanded to find it."""
    while (equation := x.equation) is not None and equation.primitive is CALL:
        position = next(k for k, y in enumerate(equation.outputs) if y is x)
        x = equation.params["callee"].expand(*equation.inputs)[position]
    return equation


def makers(x: Tensor) -> Iterator[Equation]:
    """The equations behind x, nearest first, for as long as they only rearrange their operand.

    The last is the first that does more, if there is one.
    """
    while (equation := maker(x)) is not None:
        yield equation
        if equation.primitive not in VIEWS:
            return
        x = equation.inputs[0]


def axis_after(views: Sequence[Equation], axis: int) -> int | None:
    """Where an axis goes through views, which are listed last first. None if they break it up."""
    for view in reversed(views):
        if (moved := _axis_after(view, axis)) is None:
            return None
        axis = moved
    return axis


def _axis_after(equation: Equation, axis: int) -> int | None:
    if equation.primitive is TRANSPOSE:
        return int(equation.params["perm"].index(axis))
    if equation.primitive is not RESHAPE:
        return axis
    before, after = equation.inputs[0].shape, equation.params["shape"]
    for k in reversed(range(len(after))):
        same_stride = dims.same(math.prod(after[k + 1 :]), math.prod(before[axis + 1 :]))
        if same_stride and dims.same(after[k], before[axis]):
            return k
    return None


def last_maker(x: Tensor) -> Equation | None:
    """The nearest equation behind x that does more than rearrange its operand."""
    return next((equation for equation in makers(x) if equation.primitive not in VIEWS), None)


def origin(x: Tensor) -> Tensor:
    """The tensor that x is a view of."""
    for equation in makers(x):
        if equation.primitive in VIEWS:
            x = equation.inputs[0]
    return x
