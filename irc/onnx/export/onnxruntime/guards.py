"""A fast form that is right for finite values, behind a test for them."""

from collections.abc import Callable

from irc.dims import Shape
from irc.onnx.export.control import own_outputs
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.nodes import Wire


def if_finite(
    emit: OnnxEmitter, x: Wire, shape: Shape, usual: Callable[[], Wire], general: Callable[[], Wire]
) -> Wire:
    """A result by `usual` if x's sum, and so all of x, is finite; else by `general`."""
    if not emit.target.branches:
        return general()
    total, regions = emit("ReduceSum", x, keepdims=0), []
    for branch in (general, usual):
        with emit.nested() as region:
            own_outputs(emit, region, [emit.typed(branch(), shape)])
        regions.append(region)
    test, dtype = emit("IsNaN", emit("Sub", total, total)), regions[0].outputs[0].dtype
    return emit.node("If", [dtype], test, then_branch=regions[0], else_branch=regions[1])[0]
