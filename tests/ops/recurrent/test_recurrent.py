import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from onnx import helper, numpy_helper

import irc
from irc import ops as P

T, N, SIZE, H = 4, 3, 3, 2
LENGTHS = np.int32([4, 1, 2])


def onnx_layer(op_type, outputs, inputs, **attributes):
    """onnxruntime's own recurrent kernel."""
    typed = [x if x.dtype.kind == "i" else x.astype("float32") for x in inputs]
    weights = [numpy_helper.from_array(x, f"in{k}") for k, x in enumerate(typed)]
    node = helper.make_node(
        op_type, [w.name for w in weights], outputs, hidden_size=H, **attributes
    )
    results = [helper.make_tensor_value_info(name, 1, None) for name in outputs]
    graph = helper.make_graph([node], "layer", [], results, weights)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    y, *last = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {})
    return y.swapaxes(1, 2).reshape(T, N, -1), *last


def regated(x, order):
    """The gates along axis 1 in another order."""
    gates = np.split(x, len(order), 1)
    return np.concatenate([gates[k] for k in order], 1)


def flat(*parts):
    return np.concatenate([part.ravel() for part in parts]).reshape(-1, 1, 1)


def assert_all_close(got, expected):
    for a, b in zip(got, expected, strict=True):
        assert_allclose(a, b, atol=1e-5)


def test_lstm_agrees_with_onnxruntime(normal):
    x, (h, c) = normal(T, N, SIZE), normal(2, 2, N, H)
    w, r, b = normal(2, 4 * H, SIZE), normal(2, 4 * H, H), normal(2, 4 * H)
    ow, oh, ob = (regated(p, [0, 3, 1, 2]) for p in (w, r, b))
    inputs = x, ow, oh, np.hstack([ob, 0 * ob]), np.full(N, T, "int32"), h, c
    expected = onnx_layer("LSTM", ["y", "h", "c"], inputs, direction="bidirectional")
    assert_all_close(P.LSTM(SIZE, H, 1, True, True, 0.0)(x, h, c, flat(w, r, b))[:3], expected)


def test_gru_v2_agrees_with_onnxruntime(run, normal):
    x, h = normal(T, N, SIZE), normal(2, N, H)
    w, r, b = normal(2, 3 * H, SIZE), normal(2, 3 * H, H), normal(2, 6 * H)
    theirs = regated(w, [1, 0, 2]), regated(r, [1, 0, 2]), regated(b, [1, 0, 2, 4, 3, 5])
    settings = {"direction": "bidirectional", "linear_before_reset": 1}
    expected = onnx_layer("GRU", ["y", "h"], [x, *theirs, LENGTHS, h], **settings)
    x[1:, 1] = np.nan  # padding
    op = P.GRUV2(SIZE, H, 1, True, True, 0.0)
    assert_all_close(run(op, x, h, flat(w[0], r[0], w[1], r[1], b), LENGTHS)[:2], expected)


@pytest.mark.parametrize("reset_after", [True, False])
def test_dynamic_gru_and_its_gradient_operator(normal, reset_after):
    x, h, w, r, b = normal(T, N, SIZE), normal(N, H), normal(SIZE, 6), normal(H, 6), normal(2, 6)
    settings = {"gate_order": "zrh", "reset_after": reset_after}

    def layer(w, r, b_input, b_hidden, x, h):
        return P.DynamicGRUV2(**settings)(x, w, r, b_input, b_hidden, LENGTHS, h)

    y, states, *gates = layer(w, r, *b, x, h)
    inputs = x, w.T[None], r.T[None], b.reshape(1, -1), LENGTHS, h[None]
    expected = onnx_layer("GRU", ["y", "h"], inputs, linear_before_reset=int(reset_after))
    assert_all_close((y, states[-1:]), expected)
    dy, dh = normal(T, N, H), normal(N, H)
    _, pull = irc.vjp(lambda *xs: (layer(*xs)[0], layer(*xs)[1][-1]), w, r, *b, x, h)
    got = P.DynamicGRUV2Grad(**settings)(x, w, r, y, h, states, dy, dh, *gates, LENGTHS, None)
    assert_all_close(got, pull((dy, dh)))


def test_dynamic_rnn_grad(normal):
    x, w, b, (h0, c0, dh, dc) = normal(T, N, SIZE), normal(5, 8), normal(8), normal(4, N, H)
    op, dy = P.DynamicRNN(forget_bias=0.5), normal(T, N, H)

    def layer(w, b, x, h0, c0):
        y, h, c, *_ = op(x, w, b, None, h0[None], c0[None])
        return y, h[-1], c[-1]

    y, h, c, *gates = op(x, w, b, None, h0[None], c0[None])
    got = P.DynamicRNNGrad(forget_bias=0.5)(x, w, b, y, h0, c0, h, c, dy, dh, dc, *gates)
    assert_all_close(got, irc.vjp(layer, w, b, x, h0, c0)[1]((dy, dh, dc)))


def test_basic_lstm_cell_gradient_operators(normal):
    x, (h, c, dct), w, b = normal(N, SIZE), normal(3, N, H), normal(5, 8), normal(8)
    dht = normal(N, H).astype("float16")
    gates = P.BasicLSTMCell()(x, h, c, w, b)[2:]
    dgate, dc = P.BasicLSTMCellCStateGrad(1.0, "tanh")(c, dht, dct, *gates)
    got = *P.BasicLSTMCellInputGrad(1.0)(dgate, w), dc, *P.BasicLSTMCellWeightGrad()(x, h, dgate)
    _, pull = irc.vjp(lambda *xs: P.BasicLSTMCell()(*xs)[:2], x, h, c, w, b)
    assert_all_close(got, pull((dct, dht)))


def test_gradient_operators_reuse_the_dropout_between_layers(normal):
    layout = SIZE, H, 2, False, False, 0.5
    x, (h, dh), w, dy = normal(T, N, SIZE), normal(2, 2, N, H), normal(54, 1, 1), normal(T, N, H)

    def probe(x, w):
        y, last, *_ = P.CudnnGRU(*layout, seed=1)(x, h, w)
        return np.vdot(y, dy) + np.vdot(last, dh)

    y, _, reserve, state = P.CudnnGRU(*layout, seed=1)(x, h, w)
    assert 0 < reserve[x.size :].mean() < 1
    dx, _ = P.GruGradData(*layout)(y, dy, dh, w, h, reserve, state)
    dw = P.GruGradWeight(*layout)(x, h, y, reserve, state, dy, dh, w)
    tx, tw = 1e-6 * normal(*x.shape), 1e-6 * normal(*w.shape)
    difference = (probe(x + tx, w + tw) - probe(x - tx, w - tw)) / 2
    assert np.vdot(dx, tx) + np.vdot(dw, tw) == pytest.approx(difference, rel=1e-5)
    with pytest.raises(irc.Error, match=r"also needs \(dy, dhy, w\)"):
        P.GruGradWeight(*layout)(x, h, y, reserve, state)


def test_wkv_is_a_decayed_mean_that_can_be_resumed(run, normal):
    w, u, (k, v) = -abs(normal(2)), normal(2), normal(2, 1, T, 2)
    expected = []
    for t in range(T):
        scores = [k[:, s] + (u if s == t else (t - 1 - s) * w) for s in range(t + 1)]
        expected.append(np.average(v[:, : t + 1], 1, np.exp(np.stack(scores, 1))))
    empty = np.zeros((1, 2)), np.zeros((1, 2)), np.full((1, 2), -1e38)
    k += 1000  # cancels in the mean, and would overflow a plain exp
    first, *state = run(P.WKV(), w, u, k[:, :2], v[:, :2], *empty)
    second = run(P.WKV(), w, u, k[:, 2:], v[:, 2:], *state)[0]
    assert_allclose(np.hstack([first, second]), np.stack(expected, 1))


def test_one_lowered_gradient_serves_any_length_and_batch(normal):
    op, w = P.LSTM(SIZE, H, 1, True, False, 0.0), normal(48, 1, 1)
    slope = irc.grad(lambda w, x, h: op(x, h, h, w)[0].sum())
    specs = irc.Spec("float64", ["t", "n", SIZE]), irc.Spec("float64", [1, "n", H])
    session = onnxruntime.InferenceSession(irc.to_onnx(slope, w, *specs).SerializeToString())
    for time, batch in [(3, 2), (1, 5), (0, 2)]:
        inputs = w, normal(time, batch, SIZE), normal(1, batch, H)
        feed = dict(zip([i.name for i in session.get_inputs()], inputs, strict=True))
        assert_all_close(session.run(None, feed), [slope(*inputs)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: P.DynamicRNN(use_peephole=True), "use_peephole must be"),
        (lambda: P.DynamicGRUV2(cell_clip=1.0), "cell_clip must be"),
        (lambda: P.LSTM(0, 1, 1, True, False, 0.0), "input_size must be at least 1"),
        (lambda: P.CudnnGRU(1, 1, 1, True, False, 0.0)(*np.ones((3, 1, 1, 1))), "12 elements"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(irc.Error, match=message):
        call()
