"""The forms in which exporters write norms, bags, splits, loops and quantizers."""
# ruff: noqa: E501

import numpy as np
import pytest

import irc
from irc.errors import InternalError
from irc.onnx.importer.registry import OPERATORS, Operator
from tests.onnx.importer.graphs import gradients, normal, run, write

CONSTANTS = {
    **{name: np.int64(k) for k, name in enumerate(["zero", "one", "two"])},
    **{"first": np.int64([0]), "second": np.int64([1]), "yes": np.True_},
    **{"f0": np.float32(0), "f2": np.float32(2), "f3": np.float32(3), "half": np.float32(0.5)},
    **{"third": np.float32(1 / 3), "tenth": np.float32(0.1), "middle": np.int8(0)},
}


def sum_gradient(folder, inputs, body, feed, **options):
    """The gradient of y's sum for x. The sum itself must be what onnxruntime gives."""
    text = f"({inputs}) => (float total) {{{body} total = ReduceSum<keepdims = 0>(y)}}"
    path = write(folder, text, weights={k: v for k, v in CONSTANTS.items() if k in body})
    feed = {k: np.asarray(v, "f4" if k == "x" else None) for k, v in feed.items()}
    found = gradients(path, feed, **{"wrt": "x"} | options)
    np.testing.assert_allclose(found["total"], run(path, feed)["total"], rtol=1e-5)
    return found["x_grad"]


STD = """m = ReduceMean(x) d = Sub(x, m) s = Mul(d, d) b = ReduceMean(s) k = Size(x)
    n = Cast<to = 1>(k) t = Mul(b, n) v = Div(t, f2) y = Sqrt(v)"""


@pytest.mark.parametrize(
    ("body", "x", "expected"),
    [
        (STD, [2, 2, 2], [0, 0, 0]),
        (STD, [1, 2, 3], [-0.5, 0, 0.5]),
        ("s = Pow(x, f2) t = ReduceSum(s) y = Pow(t, half)", [0, 0], [0, 0]),
        ("s = Pow(x, f2) t = ReduceSum(s) y = Pow(t, half)", [3, 4], [0.6, 0.8]),
        ("a = Abs(x) s = Pow(a, f3) t = ReduceSum(s) y = Pow(t, third)", [0, 0], [0, 0]),
        ("y = Sqrt(x)", [0, 4], [np.inf, 0.25]),
        ("e = Slice(x, first, first) m = ReduceMean(e) y = Add(m, x)", [1, 2], [1, 1]),
        (
            "e = Slice(x, first, second) i = ReduceLogSumExp(e) c = Concat<axis = 0>(i, x) "
            "y = ReduceLogSumExp(c)",
            [-np.inf, 2],
            [0, 1],
        ),
        ("p = SplitToSequence(x, two) y = SequenceAt(p, one)", [1, 2, 3], [0, 0, 1]),
        ("k = Neg(one) p = SplitToSequence<keepdims = 0>(x) y = SequenceAt(p, k)", [1, 2], [0, 1]),
        (
            "p = SplitToSequence(x, two) c = ConcatFromSequence<axis = 1, new_axis = 1>(p) "
            "y = Gather(c, zero)",
            [1, 2, 3, 4],
            [1, 0, 1, 0],
        ),
    ],
)
def test_gradient_at_an_edge(tmp_path, body, x, expected):
    found = sum_gradient(tmp_path, "float[N] x", body, {"x": x})
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_huge_numbers_overflow_neither_a_norm_nor_gelu(tmp_path):
    def loaded(body):
        return irc.load(write(tmp_path, f"(float[N] x) => (float[N] y) {{y = {body}(x)}}"))

    np.testing.assert_allclose(
        loaded("LpNormalization")(np.float32([3e30, 4e30])), [0.6, 0.8], 1e-5
    )
    gelu = loaded('Gelu<approximate = "tanh">')
    assert irc.grad(lambda x: gelu(x).sum())(np.float32([-1e20, 1e20])).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("x", "expected"),
    [([[1, 2], [3, 4]], [[4, -3], [-2, 1]]), (np.zeros((0, 0)), np.zeros((0, 0)))],
)
def test_a_determinant_of_unknown_size(tmp_path, x, expected):
    found = sum_gradient(tmp_path, "float[N, N] x", "y = Det(x)", {"x": x})
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_a_safe_softmax_of_a_masked_row(tmp_path):
    body = """s = Add(x, mask) p = Softmax<axis = 1>(s) h = IsInf(s) i = Cast<to = 7>(h)
        l = ReduceMin(i, second) a = Cast<to = 9>(l) w = Where(a, f0, p) y = Gather<axis = 1>(w, zero)"""
    feed = {"x": np.zeros((2, 2)), "mask": np.float32([[0, 0], [-np.inf, -np.inf]])}
    found = sum_gradient(tmp_path, "float[2, 2] x, float[2, 2] mask", body, feed)
    assert found.tolist() == [[0.25, -0.25], [0, 0]]


def test_a_quotient_of_two_unknown_sizes(tmp_path):
    body = """s = Shape(x) b = Gather(s, zero) t = Gather(s, one) n = Mul(b, t) q = Div(n, b)
        d = Sub(b, t) r = Div(d, two) k = Add(q, r) f = Cast<to = 1>(k) y = Div(x, f)"""
    found = sum_gradient(tmp_path, "float[B, T] x", body, {"x": np.ones((2, 5))})
    assert found.tolist() == [[0.25] * 5] * 2


@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool"])
def test_many_ceil_mode_pools_over_unknown_sizes(tmp_path, pool):
    stage = "h{1} = %s<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1>(h{0})"
    body = " ".join((stage % pool).format(k, k + 1) for k in range(8))
    body = f"h0 = Identity(x) {body} y = Identity(h8)"
    found = sum_gradient(tmp_path, "float[N, 1, H, W] x", body, {"x": normal(1, 1, 13, 22)})
    assert found.sum() == pytest.approx(4, rel=1e-4)  # of the 2 by 2 results


@pytest.mark.parametrize("sizes", ["3, 2", "H, W"])
def test_a_window_that_dwarfs_its_input(tmp_path, sizes):
    body = "y = AveragePool<kernel_shape = [2560, 2560], strides = [2560, 2560], ceil_mode = 1>(x)"
    found = sum_gradient(tmp_path, f"float[N, 900, {sizes}] x", body, {"x": normal(2, 900, 3, 2)})
    np.testing.assert_allclose(found, 1 / 6, rtol=1e-5)


def test_a_backward_slice_starts_on_an_element(tmp_path):
    body = """s = Constant<value_ints = [-10]>() e = Constant<value_ints = [-20]>()
        k = Neg(second) y = Slice(x, s, e, first, k)"""
    assert sum_gradient(tmp_path, "float[N] x", body, {"x": [1, 2, 3]}).tolist() == [1, 0, 0]


def test_the_limits_of_clip_and_the_exponent_of_pow_keep_their_precision(tmp_path):
    clip = write(tmp_path, "(float[2] x) => (float[2] y) {y = Clip<min = 0.0>(x)}", opset=9)
    assert irc.load(clip)(np.float32([1, np.inf])).tolist() == [1, np.finfo("f4").max]
    power = write(tmp_path, "(float16[1] x, float[1] e) => (float16[1] y) {y = Pow(x, e)}")
    assert irc.load(power)(np.float16([1000]), np.float32([1.5004])).tolist() == [31712]


VECTOR_COUNTER = """y = Loop(two, yes, f0) <body = g (int64[1] i, bool c, float t) => (bool d, float u) {
    e = Add(i, one) p = Slice(x, i, e) v = ReduceSum<keepdims = 0>(p) u = Add(t, v) d = Identity(c) }>"""
APPENDS = """none = SequenceEmpty() n, items = Loop("", yes, zero, none)
    <body = g (int64 i, bool c, int64 k, seq(float) old) => (bool d, int64 next, seq(float) new) {
        v = Gather(x, k) s = Mul(v, v) new = SequenceInsert(old, s) next = Add(k, one) d = Less(next, %s) }>
    y = ConcatFromSequence<axis = 0, new_axis = 1>(items)"""
GROWS = """start = Slice(x, first, %s) y = Loop(count, yes, start)
    <body = g (int64 i, bool c, float[M] old) => (bool d, float[K] new) {
        v = Gather(x, i) w = Unsqueeze(v, first) keep = Greater(v, f0) d = Identity(c)
        new = If(keep) <then_branch = a () => (float[?] p) {h = Mul(old, half) p = Concat<axis = 0>(h, w)},
            else_branch = b () => (float[?] q) {q = Identity(old)}> }>"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (VECTOR_COUNTER, [1, 1, 0, 0]),
        (APPENDS % "two", [2, -4, 0, 0]),
        (APPENDS % "count", [2, -4, 6, 0]),
        (GROWS % "first", [0.5, 0, 1, 0]),
        (GROWS % "second", [0.75, 0, 1, 0]),
    ],
    ids=["vector counter", "appends twice", "appends", "grows from nothing", "grows"],
)
def test_a_loop(tmp_path, body, expected):
    feed = {"x": [1, -2, 3, 4], "count": 3}
    assert sum_gradient(tmp_path, "float[4] x, int64 count", body, feed).tolist() == expected


def test_a_loop_that_grows_until_its_contents_say_so_is_refused(tmp_path):
    text = """(float[1] x) => (float[?] y) { y = Loop("", yes, x)
        <body = g (int64 i, bool c, float[M] old) => (bool d, float[K] new) {
            new = Concat<axis = 0>(old, x) s = ReduceSum<keepdims = 0>(new) d = Less(s, f3) }> }"""
    path = write(tmp_path, text, weights=CONSTANTS)
    assert irc.load(path)(np.float32([1])).tolist() == [1, 1, 1]
    with pytest.raises(irc.Error, match="a loop variable grows"):
        irc.grad_model(path, wrt="x")


PAIR = "q = QuantizeLinear(x, tenth, middle) %s y = DequantizeLinear(r, tenth, middle)"
DYNAMIC = """m = Unsqueeze(x, first) q, s, z = DynamicQuantizeLinear(m)
    w = Constant<value = int8[3, 2] {1, 2, -3, 4, 5, 6}>() i = MatMulInteger(q, w, z)
    f = Cast<to = 1>(i) k = Mul(s, tenth) y = Mul(f, k)"""
FUSED = """m = Unsqueeze(x, first) w = Constant<value = int8[3, 2] {1, 2, -3, 4, 5, 6}>()
    y = com.microsoft.DynamicQuantizeMatMul(m, w, tenth)"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (PAIR % "r = Identity(q)", [1, 1, 0]),
        (PAIR % "u = Unsqueeze(q, first) r = Concat<axis = 0>(u, u)", [2, 2, 0]),
        (DYNAMIC, [0.3, 0.1, 1.1]),
        (FUSED, [0.3, 0.1, 1.1]),
        ("t = Mul(x, x) e = Cast<to = 17>(t) y = Cast<to = 1>(e)", [0.52, -2, 0]),
    ],
    ids=["pair", "moved", "dynamic", "fused", "float8"],
)
def test_straight_through(tmp_path, body, expected):
    arguments = tmp_path, "float[3] x", body, {"x": [0.26, -1, 100]}
    with pytest.raises(irc.Error, match="--straight-through"):
        sum_gradient(*arguments)
    np.testing.assert_allclose(sum_gradient(*arguments, straight_through=True), expected, 1e-5)


def test_straight_through_names_a_node_that_would_lose_the_gradient(tmp_path):
    body = (PAIR % "[odd] r = Abs(q)").replace("y =", "d =") + " y = Add(d, x)"
    with pytest.raises(irc.Error, match=r"Abs has no gradient for quantized values \(node 'odd'"):
        sum_gradient(tmp_path, "float[3] x", body, {"x": [1, 2, 3]}, straight_through=True)


def test_stop_cuts_the_gradient_and_leaves_out_what_is_behind_it(tmp_path):
    text = """(float[2] x) => (float y) { t = Mul(x, teacher) q = QuantizeLinear(t, half)
        target = DequantizeLinear(q, half) s = Mul(x, student) p = Mul(s, target) y = ReduceSum<keepdims = 0>(p) }"""
    weights = {
        "teacher": np.float32([2, 3]),
        "student": np.float32([5, 7]),
        "half": np.float32(0.5),
    }
    path, feed = write(tmp_path, text, weights=weights), {"x": np.float32([1, 2])}
    assert list(irc.grad_model(path, stop="tar*").targets) == ["student"]
    assert gradients(path, feed, stop="target", wrt="x")["x_grad"].tolist() == [10, 42]
    with pytest.raises(irc.Error, match="does not depend on 'teacher', but for what --stop"):
        irc.grad_model(path, stop="target", wrt="teacher")
    with pytest.raises(irc.Error, match="--stop 'targit' matches no inner tensor; did you mean"):
        irc.grad_model(path, stop="targit")


def test_a_fault_in_an_operator_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    monkeypatch.setitem(OPERATORS, ("", "Neg"), Operator(lambda x: x.missing, {}, 1, False))
    with pytest.raises(InternalError, match=r"irc failed .* AttributeError"):
        irc.load(write(tmp_path, "(float[2] x) => (float[2] y) {y = Neg(x)}"))(np.ones(2, "f4"))
    with pytest.raises(irc.errors.FormatError, match="does not fit its inputs"):
        text = "(float[2] x) => (float[2] y) {y = DepthToSpace<blocksize = 2>(x)}"
        irc.load(write(tmp_path, text))(np.ones(2, "f4"))


def test_a_batch_normalization_takes_any_momentum(tmp_path):
    body = """v = Constant<value = float[1] {2}>() u = Unsqueeze(x, second)
        y = BatchNormalization<momentum = 2.0, epsilon = 2.0>(u, v, v, v, v)"""
    assert sum_gradient(tmp_path, "float[N] x", body, {"x": [1, 2]}).tolist() == [1, 1]
