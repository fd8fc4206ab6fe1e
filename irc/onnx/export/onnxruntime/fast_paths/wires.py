"""What the fast paths share: looking back at the node that made a wire."""

from irc import dims
from irc.dims import Shape
from irc.onnx.export.emitter import OnnxEmitter
from irc.onnx.export.nodes import Node, Wire

LARGE = 2**15  # elements, from which a few more small nodes cost less than a pass over the array


def sole_maker(emit: OnnxEmitter, x: Wire, *op_types: str) -> Node | None:
    """The node that makes a wire which only the equation at hand reads, if it is of these types."""
    maker = emit.makers[x.key]
    return maker if maker and maker.op_type in op_types and emit.readers[x.key] == 1 else None


def reshaped(emit: OnnxEmitter, x: Wire, shape: Shape) -> Wire:
    maker = emit.makers[x.key]
    inner = maker.inputs[0] if maker and maker.op_type == "Reshape" else None
    if inner is not None and inner.shape is not None:
        x = inner
    if dims.same_shape(x.shape, shape):
        return x
    return emit("Reshape", x, emit.int64(shape), allowzero=1)


def again(emit: OnnxEmitter, x: Wire) -> Wire:
    """x inside a branch. If nothing else reads it, it is made there, to spare a copy."""
    maker = sole_maker(emit, x, "Add", "Div", "Exp", "MatMul", "Mul", "Softmax", "Sub")
    if maker is None:
        return x
    return emit.plain(maker.op_type, *maker.inputs, **maker.attributes, name="in branch")
