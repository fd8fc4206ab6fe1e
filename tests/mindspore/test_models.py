"""Models that MindSpore exported, against the results that MindSpore recorded for them."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import irc
from irc.compiled import runner
from irc.ir.nodes import ArrayType, Graph, Module, Param, Prim, Weight
from irc.mindir.writer import write
from irc.mindspore.model import MindirModel
from irc.runtime.staging import stage
from irc.support import tree
from tests import paths

DATA = paths.DATA / "mindir"
RECORDED = sorted(path.stem for path in DATA.glob("*.npz") if path.with_suffix(".mindir").exists())


def loaded(name):
    model = irc.load(DATA / f"{name}.mindir")
    with np.load(DATA / f"{name}.npz") as file:
        recorded = dict(file)
    inputs = [recorded.get(key, recorded.get(f"input_{k}")) for k, key in enumerate(model.inputs)]
    return model, inputs, recorded


@pytest.mark.parametrize("name", RECORDED)
def test_runs_and_lowers(name):
    model, inputs, recorded = loaded(name)
    for results in (tree.leaves(model(*inputs)), runner(stage(model))(inputs)):
        assert len(results) == len(model.output_names)
        for k, got in enumerate(results):
            np.testing.assert_allclose(got, recorded[f"output_{k}"], 1e-4, 1e-5, strict=True)


@pytest.mark.parametrize("name", ["looped-ms2.0", "resnet_block-ms2.10", "branchy-ms2.10"])
def test_trainable_weights_have_the_recorded_gradients(name):
    model, inputs, recorded = loaded(name)
    expected = {key.rpartition(":")[2]: g for key, g in recorded.items() if key.startswith("grad:")}
    assert set(model.trainable) == set(expected)
    gradients = irc.grad(lambda w: model(*inputs, **w))({k: model.weights[k] for k in expected})
    for key, gradient in expected.items():
        np.testing.assert_allclose(gradients[key], gradient, 1e-3, 1e-5)


@pytest.mark.parametrize("name", [name for name in RECORDED if name.startswith("while")])
def test_a_traced_loop_follows_the_data(name):
    model, inputs, _ = loaded(name)
    traced = runner(stage(model), "numpy")
    for scale in (0.01, 3, 100):  # many steps, a few and none
        scaled = [inputs[0] * scale, *inputs[1:]]
        np.testing.assert_allclose(traced(scaled)[0], model(*scaled), 1e-5)


def test_a_training_step_moves_running_statistics():
    model, (x,), _ = loaded("BatchNorm2d_training")
    step = irc.grad_model(model, loss="mse", optimizer="sgd")
    batch = {"L.moving_mean": x.mean((0, 2, 3)), "L.moving_variance": x.var((0, 2, 3), ddof=1)}
    for call in (step, irc.compile(step)):
        results = dict(zip(step.output_names, call(x, x, np.float32(0.1)), strict=True))
        for name, value in batch.items():
            expected = 0.9 * model.weights[name] + 0.1 * value
            np.testing.assert_allclose(results[f"{name}_new"], expected, 1e-5)


def test_inputs_are_checked_and_converted():
    model, (x, y), recorded = loaded("mlp-ms2.10")
    assert model(y=y.astype(">i8"), x=np.asfortranarray(x, "float64")) == pytest.approx(
        recorded["output_0"]
    )
    for args, message in [
        ((x,), "not given 'y'"),
        ((x[:2], y), r"'x' is float32\[2, 8\], but float32\[5, 8\] is expected"),
        ((x, y + 0.5), "'y' is float64"),
        ((x, y.astype("int64") + 2**40), "'y' is int64"),
    ]:
        with pytest.raises(irc.Error, match=f"mlp-ms2.10.mindir: .*{message}"):
            model(*args)
    with pytest.raises(irc.Error, match=r"did you mean 'net\.0\.bias'"):
        model(x, y, **{"net.0.bais": 0})


def test_threads_share_a_program():
    model, (x, y), _ = loaded("looped-ms2.10")
    scales = np.linspace(0.1, 4, 24, dtype="float32")
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda scale: model(x * scale, y), scales))
    assert together == [model(x * scale, y) for scale in scales]


X = np.random.default_rng(0).normal(size=(3, 4)).astype("float32")


def test_everything_unsupported_is_listed_at_once(tmp_path):
    graph, weight = Graph(params=[Param("x", ArrayType(X.dtype, X.shape))]), Weight("w", X)
    value = graph.apply(Prim("Frobnicate"), graph.apply(Prim("Exp", {"base": 2.0}), *graph.params))
    graph.output = graph.apply(Prim("AssignAdd"), value, weight)
    write(Module(graph, [weight]), tmp_path / "m.mindir")
    with pytest.raises(
        irc.Error, match=r"(?s)AssignAdd .*in place.*Exp with base=2.*Frobnicate, at"
    ):
        irc.load(tmp_path / "m.mindir")


# MindSpore has no CPU kernel for these, so NumPy is the reference.
MEAN, STD = X.mean(1, keepdims=True), X.std(1, keepdims=True)
WITHOUT_RECORDS = [
    ("GeluExt", (0,), X * (1 + np.vectorize(math.erf)(X / 2**0.5)) / 2),
    ("EluExt", (0.5,), np.where(X > 0, X, 0.5 * np.expm1(X))),
    ("LeakyReLUExt", (0.2,), np.maximum(X, 0.2 * X)),
    ("SoftplusExt", (2, 1), np.where(2 * X > 1, X, np.log1p(np.exp(2 * X)) / 2)),
    ("LogSoftmaxExt", (0, None), X - np.log(np.exp(X).sum(0))),
    ("ArgMaxExt", (None, False), X.argmax()),
    ("MaxDim", (1, False), (X.max(1), X.argmax(1))),
    ("MinDim", (0, True), (X.min(0, keepdims=True), X.argmin(0, keepdims=True))),
    ("CumsumExt", (1, 44), X.cumsum(1)),
    ("SortExt", (0, True, False), (-np.sort(-X, 0), np.argsort(-X, 0))),
    ("TopkExt", (2, -1, False, True), (np.sort(X)[:, :2], np.argsort(X)[:, :2])),
    ("SplitTensorView", (3, 1), (X[:, :3], X[:, 3:])),
    ("SplitWithSizeView", ((1, 3), 1), (X[:, :1], X[:, 1:])),
    ("ChunkView", (3, 1), (X[:, :2], X[:, 2:])),
    ("NarrowView", (1, -3, 2), X[:, 1:3]),
    ("FlattenExt", (0, -1), X.ravel()),
    ("IndexSelect", (1, np.array([3, 0])), X[:, [3, 0]]),
    ("Roll", ((2,), (1,)), np.roll(X, 2, 1)),
    ("SoftMarginLoss", (-X, 1), np.log1p(np.exp(X * X)).mean()),
    ("LayerNormExt", ((4,), X[0], X[1], 0.0), ((X - MEAN) / STD * X[0] + X[1], MEAN, 1 / STD)),
    ("TrilExt", (1,), np.tril(X, 1)),
    ("Fmax", (np.float32([np.nan, 0, 1, -1]),), np.fmax(X, [np.nan, 0, 1, -1])),
    ("Heaviside", (np.float32(0.5),), np.heaviside(X, 0.5)),
]


@pytest.mark.parametrize(("name", "settings", "expected"), WITHOUT_RECORDS)
def test_newer_operators(name, settings, expected):
    graph = Graph(params=[Param("x", ArrayType(X.dtype, X.shape))])
    graph.output = graph.apply(Prim(name, settings_trail=True), *graph.params, *settings)
    results = tree.leaves(MindirModel(Module(graph), name)(X))
    for got, want in zip(results, tree.leaves(expected), strict=True):
        assert got.shape == want.shape
        np.testing.assert_allclose(got, want, 1e-5, 1e-6)


def test_an_embedding_keeps_its_padding_row_still():
    graph, ids = Graph(params=[Param("x", ArrayType(X.dtype, X.shape))]), np.array([2, 0, 0])
    lookup = Prim("Embedding", settings_trail=True)
    graph.output = graph.apply(lookup, ids, *graph.params, -1, None, 2.0, False)
    model = MindirModel(Module(graph), "embedding")
    np.testing.assert_array_equal(model(X), X[ids])
    assert irc.grad(lambda x: model(x).sum())(X)[:, 0].tolist() == [2, 0, 0]


def test_triplet_loss():
    graph = Graph(params=[Param("x", ArrayType(X.dtype, X.shape))])
    loss = Prim("TripletMarginLoss", {"p": 2, "swap": False, "eps": 0.0, "reduction": "mean"})
    graph.output = graph.apply(loss, *graph.params, X * 2, X + 1, np.float32(0.5))
    expected = np.maximum(np.linalg.norm(X, axis=1) - 2 + 0.5, 0).mean()
    assert MindirModel(Module(graph), "loss")(X) == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("backend", ["numpy", "onnxruntime"])
def test_switch_layer_takes_each_index_and_refuses_others(backend):
    model, (x, _), _ = loaded("switch_layer-ms2.10")
    run = irc.compile(model, backend=backend)
    for k, activation in enumerate([np.tanh, lambda y: y.clip(0), lambda y: 1 / (1 + np.exp(-y))]):
        y = activation(
            x @ model.weights[f"layers.{k}.weight"].T + model.weights[f"layers.{k}.bias"]
        )
        for index in (k, k - 3):
            np.testing.assert_allclose(run(x, np.int32(index)), np.mean(y**2), 1e-5)
    with pytest.raises(irc.Error):
        run(x, np.int32(3))


def test_differentiating_warns_of_what_the_export_dropped():
    with pytest.warns(UserWarning, match="drops stop_gradient"):
        irc.grad_model(DATA / "mlp-ms2.10.mindir")
