"""Graphs that the tests of the file format, the text form and the diff share."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from irc.ir.nodes import Builtin, Class, Namespace, Prim, Symbol, Token
from irc.ir.spelling import DTYPE_NAMES, dtype_named
from irc.ir.text import parse
from irc.mindir.mind_ir_pb2 import ModelProto
from irc.mindir.writer import to_bytes
from tests import paths

DATA = paths.DATA / "mindir"
MINDSPORE_MODELS = sorted(DATA.glob("*-ms2.*.mindir"))

RULE = """\
rule Scale
fn(self, x, out, dout) {
  mul1 = dout * self.factor
  fn then1() {
    return P.ReduceSum(keep_dims=True)(mul1, (0, -1))
  }
  fn else1() {
    fn test1(a1, a2) {
      return a1 < len(x.shape)
    }
    fn step1(a3, a4) {
      return (a3 + 1, a4 / x.shape[a3])
    }
    return while_loop(test1, step1, (0, mul1))[1] - 0.1
  }
  return (Switch(self.mode == "sum", then1, else1)(),)
}
"""

MODEL = """\
metadata "purpose" = "a test"
weight $fc.weight = float32[2, 2](1.0, 2.0, 3.0, 4.5)
weight $fc.bias = float32[2](0.5, -0.5)
fn(x: float32[batch, 2], flag: bool_[]) {
  matmul1 = MatMul{transpose_a=False, transpose_b=True}(x, $fc.weight)
  fn then1() {
    return BiasAdd{format="NCHW"}(matmul1, $fc.bias)
  }
  fn else1() {
    return Mul(matmul1, float32[](2.0))
  }
  return (Switch(flag, then1, else1)(), matmul1)
}
"""


def message_of(text):
    return ModelProto.FromString(to_bytes(parse(text)))


def graphs_of(model):
    return [model.graph, *model.functions]


names = st.text(max_size=4) | st.sampled_from(
    ["fn", "P", "len", "Add", "tuple", "float32", "a.b", "onnx.Relu", "F.abs", "complex", "self"]
)
_dtypes = st.sampled_from(sorted(DTYPE_NAMES)).map(dtype_named)


@st.composite
def _arrays(draw):
    """Any bits at all, so NaN payloads and subnormals too."""
    dtype, shape = draw(_dtypes), draw(arrays.array_shapes(min_dims=0, min_side=0, max_side=2))
    size = int(np.prod(shape)) * dtype.itemsize
    data = draw(st.binary(min_size=size, max_size=size))
    flat = np.frombuffer(data, np.uint8) > 127 if dtype.kind == "b" else np.frombuffer(data, dtype)
    return flat.reshape(shape)


constants = st.recursive(
    st.one_of(
        st.none(),
        st.booleans(),
        st.integers(-(2**63), 2**64 - 1),
        st.floats(),
        st.floats(width=32),
        st.complex_numbers(),
        names,
        _dtypes,
        _arrays(),
        st.sampled_from([Token("U"), Token("IO"), Class("ReLU"), Class("Tensor")]),
        *(st.builds(kind, names) for kind in (Builtin, Namespace, Symbol)),
    ),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.lists(inner, max_size=3).map(tuple),
        st.builds(
            Prim, names.filter(bool), st.dictionaries(names, inner, max_size=2), st.booleans()
        ),
    ),
    max_leaves=6,
)
