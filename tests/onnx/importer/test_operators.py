"""Each case runs against onnxruntime, and its lowered gradient against float64 differences."""
# ruff: noqa: E501

import re

import numpy as np
import onnx
import pytest

import irc
from tests.onnx.importer.graphs import parse, run, write

# The inputs, and the body that makes y. Where there is an N, it is declared as unknown.
# A name such as i_2_n1 is the constant int64 vector (2, -1); s_ starts a scalar, f_ floats.
CASES = """
x[N,3] w[3] | a = Sub(x, w) b = Div(a, w) c = Max(a, b, w) y = Mean(c, x)
x[N,3] w[3] | a = Abs(x) b = Pow(a, w) c = Pow(x, f_3) y = Add(b, c)
x[N,4] | a = Elu<alpha=0.5>(x) b = Selu(x) c = Softplus(x) d = Mish(x) e = Softsign(x) y = Sum(a, b, c, d, e)
x[N,4] w[4] | a = PRelu(x, w) b = LeakyRelu(x) c = HardSwish(x) d = Gelu<approximate="tanh">(x) e = Shrink(x) y = Sum(a, b, c, d, e)
x[N,2,3] | a = Softmax<axis=1>(x) b = LogSoftmax(x) y = Mul(a, b)
x[N,2,3] | y = Softmax<axis=1>(x) | 11
x[N,2,3] | a = ReduceL2(x, i_1) b = ReduceLogSumExp(x, i_1) c = ReduceProd(x, i_1) d = ReduceMin(x, i_1) y = Sum(a, b, c, d)
x[N,2,3] | y = ReduceMean<axes=[0,2], keepdims=0>(x) | 11
x[N,5] | y = CumSum<exclusive=1, reverse=1>(x, s_1)
x[N,6] | y = Slice(x, i_n2, i_n100, i_1, i_n2)
x[N,6] | y = Slice(x, i_n100, i_n200, i_1, i_n1)
x[N,6] | y = Slice(x, i_1_1, i_100_n1)
x[N,7] | a, b, c = Split<axis=1, num_outputs=3>(x) y = Concat<axis=1>(c, a)
x[N,6] | a = Reshape(x, i_0_n1_2) b = Shape(a) c = Expand(f_1, b) d = Add(a, c) y = Tile(d, i_2_1_1)
x[N,4] | y = Pad<mode="reflect">(x, i_0_2_0_3)
x[N,4] | y = Pad<mode="edge">(x, i_1_n1_0_2)
x[N,4] v[] | y = Pad(x, i_1_n1_0_2, v)
x[N,4,2,2] | a = DepthToSpace<blocksize=2, mode="CRD">(x) y = SpaceToDepth<blocksize=2>(a)
x[N,3,3] | a = Trilu<upper=0>(x, s_n1) y = Gather<axis=1>(a, i_2_2_n3)
x[3,2] u[2,2] | i = Reshape(i_1_n2, i_2_1) y = ScatterND<reduction="add">(x, i, u)
x[3,2] u[2,2] | i = Reshape(i_1_1, i_2_1) y = ScatterND<reduction="mul">(x, i, u)
x[3,3] u[2,2] | i = Reshape(i_1_0_2_1, i_2_2) y = ScatterElements<axis=1>(x, i, u)
x[2,3,2] | i = Reshape(i_2_0, i_2_1) y = GatherND<batch_dims=1>(x, i)
x[3,3] | i = Reshape(i_1_0_2_1, i_2_2) y = GatherElements(x, i)
x[N,5] | y, i = TopK<largest=0>(x, i_2)
x[N,5] | c = Greater(x, f_0) m = Reshape(c, i_n1) y = Compress(x, m)
x[N,5] | c = Greater(x, f_0) n = NonZero(c) i = Transpose(n) y = GatherND(x, i)
x[N,3] w[4,3] c[4] | y = Gemm<transB=1, alpha=0.5, beta=2.0>(x, w, c)
x[N,2,3] w[3,2] | y = Einsum<equation="bij,ji->bi">(x, w)
x[N,3,3] | y = Det(x)
x[N,4,5,5] w[2,2,3,2] b[2] | y = Conv<group=2, strides=[2,1], auto_pad="SAME_LOWER">(x, w, b)
x[1,2,N] w[2,3,3] | y = ConvTranspose<strides=[2], pads=[1,0], output_padding=[1]>(x, w)
x[N,2,3] w[2,1,3] | y = ConvTranspose<strides=[2], auto_pad="SAME_UPPER">(x, w)
x[N,2,5,5] | y = MaxPool<kernel_shape=[2,3], strides=[2,2], ceil_mode=1>(x)
x[N,2,6] | y = AveragePool<kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1, count_include_pad=1>(x)
x[N,2,5] | y = LpPool<kernel_shape=[2], p=3>(x)
x[N,2,4,4] | a, i = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x) y = MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(a, i)
x[N,4,4] | y = Col2Im(x, i_3_3, i_2_2)
x[N,2,3] s[2] b[2] | y, m, v = BatchNormalization<training_mode=1>(x, s, b, f_0_0, f_1_1)
x[N,2,3] s[2] b[2] m[2] | y = BatchNormalization(x, s, b, m, f_1_2)
x[N,2,4] s[2] b[2] | y = InstanceNormalization(x, s, b)
x[N,4,3] s[4] b[4] | y = GroupNormalization<num_groups=2>(x, s, b)
x[N,2,3] s[2,3] b[3] | y = LayerNormalization<axis=1>(x, s, b)
x[N,4] s[4] | y = RMSNormalization(x, s) | 23
x[N,4,2,2] | a = LRN<size=3, alpha=0.5>(x) y = LpNormalization<axis=1>(a)
x[3,4] | y = SoftmaxCrossEntropyLoss<ignore_index=1>(x, i_3_1_0, f_1_2_3_4)
x[N,1,3,3] | y = Resize<mode="nearest">(x, "", f_1_1_2_3)
x[1,1,N,4] | y = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, "", f_1_1_2_2)
x[N,1,4,5] | y = Resize<mode="cubic", axes=[2,3], exclude_outside=1>(x, "", "", i_6_3)
x[N,1,6,5] | y = Resize<mode="linear", axes=[2,3], antialias=1>(x, "", "", i_2_3)
x[N,2,3,4] g[N,2,3,2] | y = GridSample<padding_mode="reflection">(x, g)
x[N,1,4,4] g[N,2,2,2] | y = GridSample<mode="cubic", align_corners=1>(x, g)
x[2,1,4,4] t[2,2,3] | g = AffineGrid(t, i_2_1_3_3) y = GridSample<padding_mode="border">(x, g)
x[2,2,6,6] | r = Reshape(f_0_1_5_4_1_1_3_2, i_2_4) y = RoiAlign<output_height=2, output_width=2>(x, r, i_1_0)
x[N,2,3] w[1,2,3] r[1,2,2] b[1,4] | y = RNN<hidden_size=2, direction="reverse">(x, w, r, b)
x[N,2,3] w[1,6,3] r[1,6,2] b[1,12] h[1,2,2] | y = GRU<hidden_size=2, linear_before_reset=1>(x, w, r, b, "", h)
x[3,2,2] w[2,8,2] r[2,8,2] p[2,6] | n = Cast<to=6>(i_3_1) a, h, c = LSTM<hidden_size=2, direction="bidirectional">(x, w, r, "", n, "", "", p) y = Add(a, c)
q[2,N,8] k[2,N,4] v[2,N,4] | y = Attention<is_causal=1, q_num_heads=4, kv_num_heads=2, softcap=2.0>(q, k, v) | 23
q[N,2,3,2] k[N,2,3,2] m[3,3] | y = Attention(q, k, k, m) | 23
x[N,6,1] | y = DFT<onesided=1>(x)
x[N,4] | s = SplitToSequence<axis=1>(x, s_2) a = SequenceAt(s, s_n1) t = SequenceInsert(s, a) y = ConcatFromSequence<axis=0, new_axis=1>(t)
x[N,2] w[2] | z, y = Loop<body = g (int64 i, bool c, float[?,2] a) => (bool d, float[?,2] b, float[?,2] e) {d = Identity(c) t = Mul(a, w) b = Sin(t) e = Add(b, a)}>(s_3, "", x)
x[N,2] | n = Shape<end=1>(x) t = Squeeze(n) y = Loop<body = g (int64 i, bool c) => (bool d, float[1,2] e) {d = Identity(c) a = Unsqueeze(i, i_0) b = Add(a, i_1) r = Slice(x, a, b) e = Mul(r, r)}>(t, "")
x[2] | k = Equal(s_1, s_1) y = Loop<body = g (int64 i, bool c, float[2] a) => (bool d, float[2] b) {b = Mul(a, f_2) m = ReduceL1<keepdims=0>(b) n = Less(m, f_20) d = Squeeze(n)}>("", k, x)
x[1] | y = Loop<body = g (int64 i, bool c, float[?] a) => (bool d, float[?] b) {d = Identity(c) s = Sin(a) b = Concat<axis=0>(a, s)}>(s_2, "", x)
x[2,N] h[2] | z, y = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1], body = g (float[2] a, float[2] r) => (float[2] b, float[2] e) {t = Mul(a, r) b = Tanh(t) e = Add(b, h)}>(h, x)
"""


def _constant(name):
    numbers = [int(part.replace("n", "-")) for part in name.split("_")[1:]]
    if name[0] == "s":
        return np.int64(numbers[0])
    return np.array(numbers, np.float32 if name[0] == "f" else np.int64)


def case_model(folder, case, element):
    inputs, body, opset = [*case.split(" | "), 21][:3]
    declared = re.findall(r"(\w+)\[(.*?)\]", inputs)
    signature = ", ".join(f"float{f'[{sizes}]' * bool(sizes)} {name}" for name, sizes in declared)
    text = re.sub(r"\bfloat\b", element, f"({signature}) => (float[] y) {{{body}}}")
    constants = {name: _constant(name) for name in re.findall(r"\b[isf](?:_n?\d+)+\b", body)}
    if element == "double" and "Resize" not in body:
        constants = {k: v.astype("f8") if k[0] == "f" else v for k, v in constants.items()}
    shapes = {
        name: [int(n) for n in re.findall(r"\d+", s.replace("N", "3"))] for name, s in declared
    }
    return write(folder, text, f"{element}.onnx", opset=opset, weights=constants), shapes


@pytest.mark.parametrize("case", CASES.strip().splitlines(), ids=lambda case: case[:70])
def test_value_and_gradient(case, tmp_path):
    (path, shapes), (exact_path, _) = (case_model(tmp_path, case, t) for t in ("float", "double"))
    rng = np.random.default_rng(0)
    inputs = {name: np.float32(rng.standard_normal(shape))[...] for name, shape in shapes.items()}
    expected = run(path, inputs)["y"]
    np.testing.assert_allclose(irc.load(path)(**inputs), expected, rtol=1e-4, atol=1e-5)

    step = irc.grad_model(path, wrt=list(inputs))
    seed = np.float32(rng.standard_normal(expected.shape) if "y_grad" in step.inputs else 1)[...]
    lowered = irc.to_onnx(step)
    onnx.checker.check_model(lowered, full_check=True)
    got = run(lowered, inputs | ({"y_grad": seed} if "y_grad" in step.inputs else {}))
    np.testing.assert_allclose(got["y"], expected, rtol=1e-4, atol=1e-5)

    exact, wide = irc.load(exact_path), {name: x.astype("f8") for name, x in inputs.items()}
    for name, x in wide.items():
        direction = rng.standard_normal(x.shape)
        ahead, behind = (exact(**wide | {name: x + h * direction}) for h in (1e-6, -1e-6))
        slope = np.sum((ahead - behind) * seed) / 2e-6
        assert np.sum(got[f"{name}_grad"] * direction) == pytest.approx(slope, rel=1e-3, abs=1e-4)


def _gradient(folder, text, inputs, **options):
    """The gradient of y's sum for x, the same on both back ends."""
    path = write(folder, text, **options)
    step, feed = irc.grad_model(path, wrt="x"), {k: np.asarray(v) for k, v in inputs.items()}
    if "y_grad" in step.inputs:
        feed["y_grad"] = np.ones_like(irc.load(path)(**feed))
    gradient = step(**feed)[1]
    np.testing.assert_allclose(run(irc.to_onnx(step), feed)["x_grad"], gradient, atol=1e-6)
    return gradient


BRANCH = "y = If<then_branch = t () => (float a) {a = Mul(x, x)}, else_branch = e () => (float b) {k = Constant<value_float = %s>() b = Mul(k, x)}>(c)"


@pytest.mark.parametrize(("taken", "slope"), [(True, 4), (False, 3)])
@pytest.mark.parametrize(
    "body",
    [
        "{" + BRANCH % "3.0" + "}",
        '{y = local.pick<k = 3.0>(x, c)} <domain: "local", opset_import: ["": 21]> '
        "pick <k> (x, c) => (y) {"
        + BRANCH.replace("value_float =", "value_float: float =") % "@k"
        + "}",
    ],
    ids=["graph", "function"],
)
def test_branch_reads_the_outer_graph(tmp_path, body, taken, slope):
    text = f"(float x, bool c) => (float y) {body}"
    assert _gradient(tmp_path, text, {"x": np.float32(2), "c": taken}) == slope


@pytest.mark.parametrize(
    ("body", "x", "expected"),
    [
        ("y = ReduceL2(x)", [0, 0], [0, 0]),
        ("y = ReduceProd(x)", [2, 0, 3, 4], [0, 24, 0, 0]),
        ("y = ReduceMax(x)", [3, 3, 1], [0.5, 0.5, 0]),
        ("y = Softplus(x)", [0, 200, -200], [0.5, 1, 0]),
        ("y = Elu(x)", [200, 0], [1, 1]),
        ("y = Det(x)", [[0, 1], [0, 2]], [[2, 0], [-1, 0]]),
        ("y = Det(x)", [[0, 0], [0, 0]], [[0, 0], [0, 0]]),
        ("k = Constant<value_ints=[0,0,-1]>() y = Gather(x, k)", [1, 2, 3], [2, 0, 1]),
        (
            "k = Constant<value_ints=[2,-100]>() y = SoftmaxCrossEntropyLoss<ignore_index=-100>(x, k)",
            [[1, 2, 3], [-np.inf] * 3],
            [[0.090031, 0.244728, -0.334759], [0, 0, 0]],
        ),
        (
            "s = Softmax(x) n = IsNaN(s) z = Constant<value_float=0.0>() y = Where(n, z, s)",
            [[-np.inf] * 2],
            [[0, 0]],
        ),
    ],
)
def test_gradient_at_an_edge(tmp_path, body, x, expected):
    x = np.float32(x)
    text = f"(float{list(x.shape)} x) => (float[] y) {{{body}}}"
    np.testing.assert_allclose(_gradient(tmp_path, text, {"x": x}), expected, atol=1e-5)


@pytest.mark.parametrize("label", [-1, -3, -100, 3, 2**40, 2**62, 2**63 - 1, -(2**62), -(2**63)])
@pytest.mark.parametrize("operator", ["SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"])
def test_a_label_that_is_no_class_is_refused(tmp_path, operator, label):
    path = write(tmp_path, f"(float[2,3] x, int64[2] k) => (float y) {{y = {operator}(x, k)}}")
    x, step = np.zeros((2, 3), "f4"), irc.grad_model(path, wrt="x")
    for call in (irc.load(path), step, irc.compile(step)):
        call(x, np.int64([0, 2]))
        with pytest.raises(irc.Error, match=r"(?i)range|bounds"):
            call(x, np.int64([0, label]))


def test_rotary_embedding_is_undone_by_its_gradient(tmp_path):
    text = "(float[1,1,N,2] x, float[1,N,1] c, float[1,N,1] s) => (float[] y) {y = RotaryEmbedding(x, c, s)}"
    inputs = {"x": np.float32([[[[1, 2]]]]), "c": np.float32([[[0.6]]]), "s": np.float32([[[0.8]]])}
    np.testing.assert_allclose(_gradient(tmp_path, text, inputs, opset=23), [[[[1.4, -0.2]]]], 1e-6)


def test_a_fully_masked_query_has_a_zero_gradient(tmp_path):
    text = "(float[1,1,2,2] x, bool[2,2] m) => (float[] y) {y = Attention(x, x, x, m)}"
    inputs = {"x": np.float32([[[[1, 2], [3, 4]]]]), "m": [[False, True], [False, False]]}
    assert _gradient(tmp_path, text, inputs, opset=23).tolist() == [[[[0, 0], [1, 1]]]]


def test_dropout_draws_a_new_mask_that_its_gradient_shares(tmp_path):
    text = "(float[400] x) => (float[400] y) {a = Dropout(x, r, t) y = Dropout(a, r, t)}"
    path = write(tmp_path, text, weights={"r": np.float32(0.5), "t": np.True_})
    step, ones = irc.grad_model(path, wrt="x"), np.ones(400, "f4")
    for call in (step, irc.compile(step)):
        (first, gradient), (second, _) = call(ones, ones), call(ones, ones)
        assert set(first) == {0, 4}
        assert 0.13 < np.mean(first > 0) < 0.37  # two masks, each of its own
        assert (first == gradient).all()
        assert (first != second).any()


def test_a_reshape_by_a_run_time_shape_keeps_zero_and_minus_one(tmp_path):
    model = parse("(float[2,6] x, int64[3] s) => (float[] y) {y = Reshape(x, s)}")
    onnx.save(model, tmp_path / "m.onnx")
    lowered = irc.to_onnx(irc.load(tmp_path / "m.onnx"))
    feed = {"x": np.zeros((2, 6), "f4"), "s": np.array([0, -1, 2])}
    assert run(lowered, feed)["y"].shape == (2, 3, 2)
