import numpy as np
import onnx
import onnxruntime
import pytest

import irc
from irc import Spec, core
from irc.core.primitive import PRIMITIVES, Primitive
from irc.core.primitives.fourier import DFT
from irc.onnx.export import writer
from irc.onnx.export.writer import to_model, write_model
from irc.runtime.staging import stage

X = np.arange(6, dtype="float32").reshape(2, 3)
WEIGHT = np.random.default_rng(0).normal(size=(400, 3)).astype("float32").T


def weighted(overridable=False):
    staged = stage(lambda x, w: core.tanh(x @ w), [Spec("float32", ["batch", 3]), WEIGHT])
    staged.input_names, staged.weights, staged.overridable = ["x"], {"v0": WEIGHT}, overridable
    return staged


def sizes(value):
    return [d.dim_param or d.dim_value for d in value.type.tensor_type.shape.dim]


def test_arrays_are_inputs_in_order_used_or_not(agrees):
    def f(unused, pair, scale):
        return {"a": pair["k"][1] * scale, "b": (None, 3, pair["k"][0])}

    model = to_model(stage(f, [X, {"k": [X, X[0]]}, 2.0]))
    assert [x.name for x in model.graph.input] == ["unused", "pair.k.0", "pair.k.1"]
    assert [sizes(x) for x in model.graph.output] == [[3], [2, 3]]


def test_outputs_may_repeat_or_be_inputs_or_constants(agrees):
    agrees(lambda x: (x, x, x + 1, x + 1, core.ones(2)), [X])


def test_named_sizes_keep_their_names():
    model = to_model(stage(lambda x: [x.T, x.reshape(-1)], [Spec("float32", ["batch", 8])]))
    assert [sizes(x) for x in model.graph.output] == [[8, "batch"], ["8*batch"]]


def test_formulas_of_sizes(agrees):
    def f(x, y):
        n, m = x.shape[0], y.shape[0]
        return core.stack([(n - 5) // 2, (n - 5) % 3, n // (m + 1), n * m - 1, x[:2].shape[0]])

    calls = [[np.ones(n), np.ones(m)] for n, m in [(0, 0), (2, 1), (9, 4)]]
    agrees(f, [Spec("float64", [None])] * 2, *calls)


def test_a_row_sparse_result_is_dense(session):
    model = to_model(stage(lambda x: core.RowTensor([1, 1], x, (3, 3)), [X]))
    np.testing.assert_array_equal(session(model)(X)[0], [[0, 0, 0], [3, 5, 7], [0, 0, 0]])


def test_repeated_constants_take_no_room(agrees):
    def f(x):
        return x + core.ones((500, 2, 3)) * 2, x * core.broadcast_to(X, (500, 2, 3))

    assert agrees(f, [X]).ByteSize() < 1000


@pytest.mark.parametrize("overridable", [False, True])
def test_a_written_model_is_the_one_in_memory(tmp_path, overridable):
    write_model(weighted(overridable), tmp_path / "m.onnx")
    model = onnx.load(tmp_path / "m.onnx")
    assert model == to_model(weighted(overridable))
    assert [x.name for x in model.graph.input] == ["x", "v0"][: 1 + overridable]


def test_weights_move_out_of_a_model_that_is_too_large(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "LARGEST_MESSAGE", 2000)
    write_model(weighted(), tmp_path / "m.onnx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "m.onnx.data"]
    (got,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"x": X})
    np.testing.assert_allclose(got, np.tanh(X @ WEIGHT), atol=1e-5)
    with pytest.raises(irc.Error, match="2 GB"):
        to_model(weighted())


def test_a_primitive_without_a_lowering_is_refused_by_name(tmp_path):
    opaque = Primitive("CoreOpaque", kernel=np.sort, infer=lambda x: x)
    del PRIMITIVES[opaque.name]
    (tmp_path / "m.onnx").write_text("old")
    with pytest.raises(irc.Error, match="Opaque has no counterpart"):
        write_model(stage(opaque, [X]), tmp_path / "m.onnx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("opset", [14, 17, 21, 23])
@pytest.mark.parametrize("rows", [2, "n"])
def test_other_opsets(agrees, opset, rows):
    def f(x):
        y = core.pad(core.tanh(x @ WEIGHT), [(0, 1), (0, 0)]).reshape(-1, 2)
        return core.cond(x.sum() > 0, lambda: [y.max(0)], lambda: [y.min(0)])

    model = agrees(f, [Spec("float32", [rows, 3])], [X], [-X], opset=opset)
    assert model.opset_import[0].version == opset


@pytest.mark.parametrize("opset", [17, 20])
def test_an_attribute_that_became_an_input(agrees, opset):
    model = agrees(
        lambda x: DFT(x), [Spec("float32", [1, "n", 2])], [X.reshape(1, 3, 2)], opset=opset
    )
    (node,) = [node for node in model.graph.node if node.op_type == "DFT"]
    assert len(node.input) == (3 if opset >= 20 else 1)


def test_an_element_type_raises_the_opset_of_nodes_before_it():
    specs = [Spec("float32", [1, "n", 2]), Spec("int4", [2])]
    model = to_model(stage(lambda x, levels: DFT(x) * core.cast(levels, "float32"), specs))
    assert model.opset_import[0].version == 21
    onnx.checker.check_model(model, full_check=True)
    assert [len(node.input) for node in model.graph.node if node.op_type == "DFT"] == [3]


def test_nodes_that_are_serialized_in_several_pieces(agrees):
    def f(x):
        for _ in range(1100):
            x = core.sin(x)
        return x

    assert len(agrees(f, [X]).graph.node) == 1100


def test_opsets_of_the_version_converter(agrees):
    model = agrees(lambda x: core.tanh(x @ WEIGHT).reshape(-1, 2).sum(0), [X], opset=13)
    assert model.opset_import[0].version == 13


def test_an_opset_that_lacks_an_operator_is_refused():
    with pytest.raises(irc.Error, match="opset 13"):
        to_model(stage(lambda x: x & 3, [np.arange(3)]), 13)
    with pytest.raises(irc.Error, match="opset must be"):
        to_model(stage(abs, [X]), 99)


def test_complex_arrays_are_pairs_also_through_loops(session):
    def f(z):
        def step(carry, row):
            new = core.cond(row[0].real > 0, lambda: [carry[0] * row[0]], lambda: [carry[0] + 1j])
            return new, new

        return core.scan(step, [z.sum()], [z])[1][0]

    z = np.array([1 + 2j, -1j, 2 - 1j], "complex64")
    (got,) = session(to_model(stage(f, [Spec("complex64", ["n"])])))(z.view("f4").reshape(3, 2))
    np.testing.assert_allclose(got, [[3, 6], [3, 7], [13, 11]])


def test_a_size_beyond_64_bits_is_refused():
    with pytest.raises(irc.Error, match="does not fit in 64 bits"):
        irc.to_onnx(lambda x: x.reshape(-1), irc.Spec("float32", [2**40, 2**40]))
