"""onnxruntime's own operators and scikit-learn's, against onnxruntime and finite differences."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from scipy.special import erf, softmax

import irc
from tests.onnx.importer.graphs import gradients, normal, run, write


def ints(*values):
    return np.int32(values)


def octets(*shape, dtype="uint8", high=256):
    return np.random.default_rng(shape).integers(0, high, shape).astype(dtype)


def scales(*shape):
    return 0.01 + np.abs(normal(*shape)) / 50


X, X2, V = normal(2, 3, 16), normal(2, 3, 16, seed=1), normal(16)
KV, KV2 = normal(2, 3, 8, seed=2), normal(2, 3, 8, seed=3)
COS, SIN = np.cos(normal(12, 8)), np.sin(normal(12, 8))
SEEN = ints([1, 1, 1], [1, 1, 0])
QKV, BIAS = normal(16, 48) / 4, normal(48)
WIDE, WIDE_KV = normal(2, 3, 32), normal(2, 3, 16, seed=4)
PAST, ONE = normal(2, 1, 4, 16), (WIDE[:, :1], X[:, :1], X2[:, :1])
GQA = "GroupQueryAttention<num_heads=2, kv_num_heads=1%s>"
PROMPT = (WIDE, X, WIDE_KV, None, None, ints(2, 2), np.int32(3))
NBITS = "MatMulNBits<K=%d, N=5, bits=%d, block_size=16>"
TOKENS = ints([0, 2, 1], [3, 3, 0])
TENTH, MIDDLE = np.float32(0.1), np.uint8(120)

# The operator, its number of outputs and its inputs.
MICROSOFT = [
    ("Gelu", 1, X),
    ("BiasGelu", 1, X, V),
    ("FastGelu", 1, X, V),
    ("QuickGelu", 1, X),
    ("QuickGelu<alpha=1.0>", 1, X),
    ("FusedMatMul<alpha=0.5, transB=1>", 1, X, X2),
    ("FusedMatMul<transA=1, transBatchA=1, transBatchB=1>", 1, normal(4, 2, 3), normal(4, 2, 5)),
    ('FusedGemm<activation="Tanh", transB=1>', 1, X[0], X2[0], normal(3)),
    ('FusedGemm<activation="LeakyRelu", activation_alpha=0.2>', 1, X2[1], QKV, BIAS),
    ('FusedConv<activation="Relu", pads=[1,1,1,1]>', 1, normal(1, 2, 4, 4), normal(3, 2, 3, 3)),
    (
        'FusedConv<activation="HardSigmoid", activation_params=[0.3, 0.4]>',
        1,
        *(normal(1, 2, 3, 3), normal(3, 2, 1, 1), normal(3), normal(1, 3, 3, 3)),
    ),
    ('FusedConv<activation="Clip", activation_params=[0.0, 1.0]>', 1, X[None], normal(2, 2, 1, 1)),
    ("SkipLayerNormalization", 1, X, X2, V, V / 2, V / 3),
    ("SkipLayerNormalization<epsilon=0.1>", 1, X, X2[0], V),
    ("SkipSimplifiedLayerNormalization", 1, X, X2, V, V / 2),
    (
        "EmbedLayerNormalization",
        3,
        *(TOKENS, SEEN, normal(4, 16), normal(5, 16), normal(2, 16), V, V / 2, SEEN),
    ),
    (
        "EmbedLayerNormalization",
        2,
        *(TOKENS, None, normal(4, 16), normal(5, 16), None, V, V / 2, SEEN, TOKENS[::-1]),
    ),
    ("Attention<num_heads=2>", 1, X, QKV, BIAS, SEEN),
    ("Attention<num_heads=2, scale=0.2>", 1, X, QKV, BIAS, ints(3, 2)),
    ("Attention<num_heads=2>", 1, X, QKV, BIAS, ints(3, 3, 1, 0), None, normal(1, 2, 3, 3)),
    ("Attention<num_heads=2, qkv_hidden_sizes=[12, 12, 24]>", 1, X, QKV, BIAS),
    ("Attention<num_heads=2, unidirectional=1>", 2, X, QKV, BIAS, None, normal(2, 2, 2, 4, 8)),
    ("MultiHeadAttention<num_heads=2>", 1, X, X2, X / 2, BIAS, SEEN),
    ("MultiHeadAttention<num_heads=2>", 1, X, normal(2, 2, 5, 8), normal(2, 2, 5, 8, seed=1)),
    (
        "MultiHeadAttention<num_heads=2, unidirectional=1>",
        3,
        *(X, X2, X / 2, None, None, normal(2, 1, 3, 7), normal(2, 2, 4, 8), -normal(2, 2, 4, 8)),
    ),
    ("RotaryEmbedding", 1, WIDE, np.int64([2]), COS, SIN),
    ("RotaryEmbedding<interleaved=1>", 1, X[:, None], np.int64(TOKENS), COS, SIN),
    (
        "RotaryEmbedding<num_heads=2, rotary_embedding_dim=8>",
        1,
        *(WIDE, np.int64(TOKENS), COS[:, :4], SIN[:, :4]),
    ),
    (GQA % "", 3, *PROMPT),
    (GQA % ", local_window_size=2, softcap=1.5, scale=0.4", 3, *PROMPT),
    (GQA % ", do_rotary=1, rotary_interleaved=1, smooth_softmax=1", 3, *PROMPT, COS, SIN),
    (GQA % "", 3, *PROMPT, None, None, None, normal(1, 2, 3, 3), normal(2)),
    (GQA % ", do_rotary=1", 3, normal(2, 3, 64), *[None] * 4, *PROMPT[5:], COS, SIN),
    (GQA % ", do_rotary=1", 3, *PROMPT[:3], PAST[:, :, :0], PAST[:, :, :0], *PROMPT[5:], COS, SIN),
    (GQA % ", do_rotary=1", 3, *ONE, PAST, -PAST, ints(4, 4), np.int32(5), COS, SIN),
    (GQA % ", do_rotary=1", 3, *ONE, PAST, -PAST, ints(2, 1), np.int32(3), COS, SIN),
    (
        GQA % ", do_rotary=1",
        3,
        *(*ONE, PAST, -PAST, ints(4, 3), np.int32(5), COS, SIN, np.int64([[7], [1]])),
    ),
    (NBITS % (32, 4), 1, WIDE, octets(5, 2, 8), scales(5, 2)),
    (NBITS % (40, 4), 1, normal(3, 40), octets(5, 3, 8), scales(5, 3), octets(5, 2)),
    (NBITS % (32, 4), 1, WIDE, octets(5, 2, 8), scales(10), 8 + normal(10), None, normal(5)),
    (NBITS % (32, 8), 1, WIDE, octets(5, 2, 16), scales(5, 2) / 9, octets(5, 2)),
    (NBITS % (32, 2), 1, WIDE, octets(5, 2, 4), scales(5, 2)),
    (NBITS % (32, 4), 1, WIDE, octets(5, 2, 8), scales(5, 2), None, octets(32, dtype="i4", high=2)),
    ("GatherBlockQuantized<block_size=16>", 1, octets(4, 16), TOKENS, scales(4, 2), octets(4, 1)),
    (
        "GatherBlockQuantized<block_size=16>",
        1,
        *(octets(4, 40, high=16).astype(ml_dtypes.int4), TOKENS, scales(4, 3)),
    ),
    ("MatMulIntegerToFloat", 1, octets(3, 4), octets(4, 5), TENTH, scales(5), MIDDLE, None, V[:5]),
    ("QLinearAdd", 1, octets(9), TENTH, MIDDLE, octets(1, 9), TENTH * 1.3, MIDDLE, TENTH, MIDDLE),
    ("QLinearMul", 1, octets(9), TENTH, MIDDLE, octets(1, 9), TENTH, MIDDLE, TENTH * 7, MIDDLE),
    ("QLinearGlobalAveragePool", 1, octets(1, 2, 3, 3), TENTH, MIDDLE, TENTH, MIDDLE),
    ("QGemm<transB=1>", 1, octets(3, 4), TENTH, MIDDLE, octets(2, 4), TENTH, MIDDLE, ints(5, -7)),
]
LINEAR = "coefficients=[1.0, -2.0, 0.5, 0.3, -1.0, 2.0], intercepts=[0.1, -0.3]"
ML = [
    ("Scaler<offset=[1.0, 2.0, 3.0], scale=[0.5, 2.0, 1.0]>", 1, normal(4, 3)),
    *((f'Normalizer<norm="{norm}">', 1, normal(4, 3)) for norm in ("L1", "L2", "MAX")),
    (f"LinearRegressor<{LINEAR}, targets=2>", 1, normal(4, 3)),
    *(
        (f'LinearClassifier<{LINEAR}, classlabels_ints=[7, 3], post_transform="{p}">', 2, X[0].T)
        for p in ("NONE", "SOFTMAX", "LOGISTIC")
    ),
    ("ArrayFeatureExtractor", 1, X[0], np.int64([[3], [1]])),
    ("Imputer<imputed_value_floats=[2.0], replaced_value_float=nan>", 1, np.float32([[1, np.nan]])),
]
CASES = [("com.microsoft." + name, *rest) for name, *rest in MICROSOFT]
CASES += [("ai.onnx.ml." + name, *rest) for name, *rest in ML]
CASES += [("SimplifiedLayerNormalization<epsilon=0.1>", 1, X, V)]


def case_model(folder, operator, count, arrays):
    """Floats are inputs, with an unknown first size if they are the first. The rest is stored."""
    names = ['""' if x is None else f"x{k}" for k, x in enumerate(arrays)]
    given = {f"x{k}": np.asarray(x) for k, x in enumerate(arrays) if x is not None}
    feed = {name: x for name, x in given.items() if x.dtype == np.float32 and x.ndim}
    sizes = {name: list(x.shape) for name, x in feed.items()}
    if "x0" in feed:
        sizes["x0"][0] = "N"
    declared = ", ".join(f"float[{', '.join(map(str, s))}] {name}" for name, s in sizes.items())
    results = ", ".join(f"y{k}" for k in range(count))
    text = f"({declared}) => ({results}) {{{results} = {operator}({', '.join(names)})}}"
    stored = {name: x for name, x in given.items() if name not in feed}
    return write(folder, text, weights=stored), feed


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].split("<")[0].split(".")[-1])
def test_values_and_gradients_agree_with_onnxruntime(tmp_path, case):
    path, feed = case_model(tmp_path, *case[:2], case[2:])
    expected, found = run(path, feed), irc.load(path)(**feed)
    for got, wanted in zip(found if case[1] > 1 else [found], expected.values(), strict=True):
        if got.ndim == 4 and "Group" in case[0]:  # a cache is not specified past a sequence's end
            got, wanted = got[:, :, :2], wanted[:, :, :2]
        np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-4, strict=True)
    feed = {name: np.nan_to_num(x) for name, x in feed.items()}
    output = next((name for name, y in expected.items() if y.dtype == np.float32), None)
    if output is None or not feed:
        return
    seed = normal(*expected[output].shape, seed=9)
    found = gradients(path, feed | {f"{output}_grad": seed}, wrt=list(feed), of=output)
    domains = {node.domain for node in onnx.load(path.with_name("gradient.onnx")).graph.node}
    assert domains == {""}
    for name, x in feed.items():
        step = 1e-3 * normal(*x.shape, seed=5)
        above, below = (run(path, feed | {name: x + d})[output] for d in (step, -step))
        change = np.sum((above - below) * seed, dtype=float) / 2
        assert np.sum(found[f"{name}_grad"] * step) == pytest.approx(change, rel=0.02, abs=2e-5)


def _gelu(x):
    return x * (1 + erf(x / 2**0.5)) / 2


def _group_norm(x, scale, shift):
    groups = x.reshape(2, -1, 4, 4)
    unit = (groups - groups.mean((1, 3), keepdims=True)) / groups.std((1, 3), keepdims=True)
    return (y := unit.reshape(x.shape) * scale + shift) / (1 + np.exp(-y))


def _packed_attention(packed):
    q, k, v = packed.transpose(3, 0, 2, 1, 4)
    return (softmax(q @ k.mT / 2, -1) @ v).swapaxes(1, 2).reshape(2, 5, 8)


@pytest.mark.parametrize(
    ("operator", "arrays", "reference"),
    [
        ("BiasAdd", (X, V, X2), lambda x, b, skip: x + b + skip),
        ("BiasSplitGelu", (X, V), lambda x, b: (x + b)[..., :8] * _gelu((x + b)[..., 8:])),
        ("GemmFastGelu", (X, QKV, BIAS), lambda x, w, b: _gelu(x @ w + b)),
        ("GroupNorm<groups=4, activation=1>", (X[:, None], V, V / 2), _group_norm),
        ("MultiHeadAttention<num_heads=2>", (normal(2, 5, 2, 3, 4),), _packed_attention),
    ],
)
def test_an_operator_that_onnxruntime_runs_only_on_a_gpu(tmp_path, operator, arrays, reference):
    path, feed = case_model(tmp_path, f"com.microsoft.{operator}", 1, arrays)
    np.testing.assert_allclose(irc.load(path)(**feed), reference(*arrays), atol=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("Attention(x, x)", "num_heads is missing"),
        ("Attention<num_heads=1.0>(x, x)", "num_heads has the wrong type"),
        ("Attention<num_heads=1>(x)", "input weights is missing"),
        ("Gelu<opset=1>(x)", "'opset' is not supported"),
        ("QuickGelu(x, x)", "first 1 inputs"),
        ("MoE(x)", "MoE: it is not supported"),
    ],
)
def test_a_node_is_checked_against_its_signature(tmp_path, call, message):
    with pytest.raises(irc.Error, match=message):
        irc.load(write(tmp_path, f"(float[2] x) => (float[2] y) {{y = com.microsoft.{call}}}"))


def test_an_operator_below_its_opset_has_its_first_meaning(tmp_path):
    text = "(float[N, 2] x) => (float[N, 2] y) {y = LayerNormalization(x, s, b)}"
    path = write(
        tmp_path, text, opset=11, weights={"s": np.float32([1, 2]), "b": np.float32([0, 1])}
    )
    np.testing.assert_allclose(irc.load(path)(np.float32([[1, 3]])), [[-1, 3]], rtol=1e-4)


CLASSIFIER = f"""(float[N, 3] X) => (string[N] label, seq(map(string, float)) scores) {{
    [linear] best, p = ai.onnx.ml.LinearClassifier<{LINEAR}, classlabels_strings=["a", "b"],
        post_transform="SOFTMAX">(X)
    label = Identity(best)
    scores = ai.onnx.ml.ZipMap<classlabels_strings=["a", "b"]>(p)
}}"""


def test_a_linear_classifier_is_trained_and_written_back(tmp_path):
    path, x, labels = write(tmp_path, CLASSIFIER), normal(8, 3), np.int64([0, 1] * 4)
    with pytest.raises(irc.Error, match=r"output 'label' is out of reach.*string"):
        irc.load(path)(x)
    step = irc.grad_model(path, loss="cross-entropy", optimizer="sgd")
    assert list(step.targets) == ["linear.coefficients", "linear.intercepts"]
    before, *new = step(X=x, labels=labels, learning_rate=0.5)
    state = dict(zip(step.targets, new, strict=True))
    irc.update_weights(path, state, tmp_path / "tuned.onnx")
    rows = run(tmp_path / "tuned.onnx", {"X": x})["scores"]
    loss = -np.mean([np.log(row["ab"[k]]) for row, k in zip(rows, labels, strict=True)])
    assert loss == pytest.approx(step(X=x, labels=labels, learning_rate=0, **state)[0], rel=1e-5)
    assert loss < before


@pytest.mark.parametrize(
    "label",
    [
        "label = other.Lookup(best)",
        'names = Constant<value = string[2] {"a", "b"}>() label = Gather(names, best)',
    ],
)
def test_a_node_that_the_loss_does_not_need_is_no_obstacle(tmp_path, label):
    text = f"""(float[N, 2] x) => (string[N] label, float[N, 2] p) {{
        z = MatMul(x, w)  p = Softmax(z)  best = ArgMax<axis = 1, keepdims = 0>(p)  {label} }}"""
    path = write(tmp_path, text, weights={"w": np.float32([[1, 2], [2, 1]])})
    feed = {"x": np.float32([[1, 1]]), "labels": [0]}
    for options in ({}, {"of": "p"}):
        found = gradients(path, feed, loss="cross-entropy", **options)
        np.testing.assert_allclose(found["w_grad"], [[-0.5, 0.5], [-0.5, 0.5]], rtol=1e-5)
    with pytest.raises(irc.Error, match=r"(?s)'label' is out of reach.*--of.*cannot use"):
        irc.grad_model(path)
