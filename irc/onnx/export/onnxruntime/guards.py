"""A fast form that is right for usual values, behind a test for the others."""

from collections.abc import Callable

from irc.dims import Shape
from irc.onnx.export.control import own_outputs
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.nodes import Wire

Branch = Callable[[], Wire]


def if_rarely(
    emit: OnnxEmitter, test: Wire, shape: Shape, usual: Branch, general: Branch, name: str = ""
) -> Wire:
    """A result by `general` if the test holds, and else by `usual`, which gives the same."""
    if not emit.target.branches:
        return general()
    regions = []
    for branch in (general, usual):
        with emit.nested() as region:
            own_outputs(emit, region, [emit.typed(branch(), shape)])
        regions.append(region)
    dtype = regions[0].outputs[0].dtype
    return emit.node(
        "If", [dtype], test, then_branch=regions[0], else_branch=regions[1], name=name
    )[0]


def if_finite(
    emit: OnnxEmitter, x: Wire, shape: Shape, usual: Branch, general: Branch, name: str = ""
) -> Wire:
    """A result by `usual` if x's sum, and so all of x, is finite; else by `general`."""
    total = emit("ReduceSum", x, keepdims=0)
    return if_rarely(emit, emit("IsNaN", emit("Sub", total, total)), shape, usual, general, name)
