"""Each fast path is taken, and gives what the NumPy kernel gives, also on infinities and NaN."""

import json

import numpy as np
import onnxruntime
import pytest
import scipy.special

import irc
from irc import Spec, core
from irc.core.primitives import fused
from irc.core.primitives.convert import at_boundary
from irc.onnx.export.onnxruntime import WITHOUT_FAST_PATHS
from irc.onnx.export.writer import to_model
from irc.runtime.staging import stage

RNG = np.random.default_rng(0)
IMAGES = RNG.normal(size=(8, 6, 32, 32)).astype("float32")
SCALE, SHIFT = RNG.normal(size=(2, 32)).astype("float32")
AT, WEIGHTS = RNG.integers(-32, 32, (2, 48)), RNG.random((2, 48), "float32")


def resized(x, axis):
    weights = WEIGHTS if axis == 3 else WEIGHTS[..., None]
    return core.take(x, AT[0], axis) * weights[0] + core.take(x, AT[1], axis) * weights[1]


def pooling_gradient(x):
    y, pull = irc.vjp(lambda x: core.max_pool(x, (4, 2), strides=(4, 2)), x)
    return pull(y + 10)[0]


def planes(v):
    return v[:6, None, None]


# The function, and an operator that only the fast path writes.
CASES = {
    "by plane": (lambda x: x * planes(SCALE) + planes(SHIFT), "BatchNormalization"),
    "by column": (lambda x: SHIFT + SCALE * x, "BatchNormalization"),
    "by row": (lambda x: x * x[:, :, :1, :1] + x[:, :, 1:2, :1], "BatchNormalization"),
    "for all": (lambda x: x * 0.5 + 0.25, "BatchNormalization"),
    "short rows": (lambda x: x + SCALE - SHIFT, "BatchNormalization"),
    "clip": (lambda x: core.clip(x, -1.0, 0.5), "Clip"),
    "softmax": (lambda x: fused.softmax(x, 1), "Exp"),
    "log-softmax": (lambda x: fused.log_softmax(x, 1), "Exp"),
    "transpose": (lambda x: x.transpose(2, 3, 0, 1), "Reshape"),
    "hidden rows": (lambda x: core.where(core.isinf(x.sum(3, True)), 0, core.exp(x)), "If"),
    "rare choice": (lambda x: core.exp(core.where(x == -np.inf, -np.inf, x * x)), "If"),
    "mask": (lambda x: core.where(x > 0, x, 0), "If"),
    "maximum": (lambda x: x.max(3), "If"),
    "rows of products": (lambda x: (abs(x) * core.exp(-x * x)).sum((2, 3)), "MatMul"),
    "squares by channel": (lambda x: (x * x).sum((0, 2, 3)), "MatMul"),
    "all squares": (lambda x: (x * x).sum(), "MatMul"),
    "squares, channels first": (lambda x: ((y := x.swapaxes(0, 1)) * y).sum((1, 2, 3)), "MatMul"),
    "positions in tiles": (lambda x: core.max_pool_positions(x, (2, 4), strides=(2, 4)), "Resize"),
    "tied maxima": (lambda x: pooling_gradient(core.floor(x)), "MaxUnpool"),
    "resize across": (lambda x: resized(x, 3), None),
    "resize down": (lambda x: resized(x, 2), None),
    "resize back": (lambda x: irc.grad(lambda a: (resized(a, 3) ** 2).sum())(x), None),
}


def op_types(graph):
    inner = (op_types(a.g) for node in graph.node for a in node.attribute if a.HasField("g"))
    return {node.op_type for node in graph.node}.union(*inner)


@pytest.mark.parametrize("name", CASES)
def test_fast_path(session, name):
    f, marker = CASES[name]
    staged = stage(f, [Spec("float32", ["n", *IMAGES.shape[1:]])])
    model = to_model(staged)
    if marker is None:
        assert op_types(model.graph) & {"Gemm", "MatMul"}
    else:
        assert marker in op_types(model.graph)
        assert marker not in op_types(to_model(staged, target=WITHOUT_FAST_PATHS).graph)
    run = session(model)
    for special in (1, np.nan, np.inf, -np.inf):
        x = IMAGES.copy()
        x[0, 0, 0, 1] = x[1, 2, 3] = x[2, :, 5, 31] = special
        for given in (x, x[:1], x[:0]):
            want = at_boundary(f, [given], {})
            np.testing.assert_allclose(run(given)[0], want, 2e-5, 1e-5, strict=True)


@pytest.mark.parametrize(("sizes", "base"), [((32, 32), 1), ((32, 64), 0), ((16, 32), 0)])
def test_pooled_positions_scattered_into_other_planes(session, sizes, base):
    def f(x):
        at = core.max_pool_positions(x, (2, 2), strides=(2, 2)).reshape(8, 6, -1)
        planes = core.full((8, 6, sizes[0] * sizes[1]), base, "float32")
        return core.scatter_along(planes, at, x[:, :, ::2, ::2].reshape(8, 6, -1), 2)

    run = session(to_model(stage(f, [IMAGES])))
    if sizes[0] < 32:
        with pytest.raises(Exception, match="out of data bounds"):
            run(IMAGES)
    else:
        np.testing.assert_allclose(run(IMAGES)[0], at_boundary(f, [IMAGES], {}), atol=1e-6)


def test_a_product_with_a_sigmoid_is_one_division(session):
    def silu_and_slope(x):
        y, pull = irc.vjp(lambda x: x * core.sigmoid(x), x)
        return y, *pull(core.cos(x))

    x = IMAGES * 30
    model = to_model(stage(silu_and_slope, [x]))
    assert [node.op_type for node in model.graph.node].count("Mul") == 1
    gate = scipy.special.expit(x.astype("float64"))
    y, dx = session(model)(x)
    np.testing.assert_allclose(y, x * gate, 1e-5, 1e-35)
    np.testing.assert_allclose(dx, np.cos(x) * (gate + x * gate * (1 - gate)), 1e-5, 3e-6)


def test_a_constant_goes_into_a_product(session):
    a = IMAGES.reshape(-1, 256)
    model = to_model(stage(lambda a: 0.1 * (a.T @ a), [a]))
    assert "Mul" not in op_types(model.graph)
    np.testing.assert_allclose(session(model)(a)[0], 0.1 * (a.T @ a), 1e-4, 1e-5)


def test_a_scatter_across_rows(session):
    def f(x, at, updates):
        return core.scatter_along(x, at, updates, 1)

    at = RNG.integers(-6, 6, IMAGES.shape)
    model = to_model(stage(f, [Spec(x.dtype, ["n", *x.shape[1:]]) for x in (IMAGES, at, IMAGES)]))
    assert "Gather" in op_types(model.graph)
    run, want = session(model), IMAGES.copy()
    image, _, row, column = np.indices(at.shape)
    np.add.at(want, (image, at, row, column), IMAGES)
    np.testing.assert_allclose(run(IMAGES, at, IMAGES)[0], want, atol=1e-5)
    assert run(IMAGES[:0], at[:0], IMAGES[:0])[0].shape == IMAGES[:0].shape
    for bad in (6, -7):
        at[3, 0, 0, 0] = bad
        with pytest.raises(Exception, match="out of data bounds"):
            run(IMAGES, at, IMAGES)


@pytest.mark.parametrize("size", [100, 5000])
def test_rows_summed_into_a_table(session, size):
    def f(at, rows):
        return core.index_add(at, rows, size)

    at, rows = RNG.integers(-size, size, 256), RNG.normal(size=(256, 256)).astype("float32")
    run = session(to_model(stage(f, [at, rows])))
    want = np.zeros((size, 256), "float32")
    np.add.at(want, at, rows)
    np.testing.assert_allclose(run(at, rows)[0], want, atol=1e-5)
    for bad in (size, -size - 1, 2**56):
        with pytest.raises(Exception, match="out of data bounds"):
            run(np.append(at[1:], bad), rows)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_large_scan_writes_its_rows_in_place(session, reverse):
    def f(xs, start):
        def step(state, row):
            return [new := core.tanh(state[0] + row[0]), state[1] + 1], [new, state[0] > 0]

        return core.scan(step, [start, 0], [xs], reverse=reverse)

    model = to_model(stage(f, [Spec("float32", ["t", "n", 1024]), Spec("float32", ["n", 1024])]))
    assert "Scan" in op_types(model.graph)
    for steps, rows in [(5, 3), (1, 1), (0, 3), (2, 0)]:
        args = [RNG.normal(size=s).astype("float32") for s in [(steps, rows, 1024), (rows, 1024)]]
        carry, stacks = at_boundary(f, args, {})
        for got, want in zip(session(model)(*args), [*carry, *stacks], strict=True):
            np.testing.assert_allclose(got, want, atol=1e-6, strict=True)


def test_the_gradient_of_a_large_kernel_on_few_channels(agrees):
    def f(x, dy):
        geometry = {"strides": (2, 1), "pads": [(3, 2), (1, 3)], "dilations": (2, 1)}
        return core.conv_weight_gradient(x, dy, (5, 7), **geometry)

    shapes = (2, 3, 12, 9), (2, 4, 5, 7)
    model = agrees(f, [RNG.integers(-3, 4, shape).astype("float32") for shape in shapes])
    assert [node.op_type for node in model.graph.node].count(
        "Concat"
    ) == 5 + 1  # for each row, and of all


def test_onnxruntime_finishes_the_last_layer_first(tmp_path):
    def loss(ws, x):
        for w in ws:
            x = core.tanh(x @ w)
        return x.sum()

    ws, x = [np.ones((n, n + 1), "float32") for n in range(3, 7)], np.ones((2, 3), "float32")
    model = to_model(stage(irc.grad(loss), [ws, x]))
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    session.run(None, {i.name: a for i, a in zip(session.get_inputs(), [*ws, x], strict=True)})
    with open(session.end_profiling()) as file:
        nodes = [event["args"] for event in json.load(file) if event["cat"] == "Node"]
    shapes = [node["output_type_shape"][0]["float"] for node in nodes if node["op_name"] == "Gemm"]
    assert shapes[-7:] == [[6, 7], [2, 6], [5, 6], [2, 5], [4, 5], [2, 4], [3, 4]]


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((6000, 768), None),
        ((4_000_037,), None),
        ((2, 1_000_003, 3), (1, 2)),
        ((3, 2, 1200, 1000), (0, 2, 3)),
    ],
)
@pytest.mark.parametrize("is_known", [True, False])
def test_a_sum_of_millions_of_terms_does_not_drift(session, shape, axes, is_known):
    x = np.full(shape, 0.3, "float32")
    spec = Spec("float32", shape if is_known or len(shape) < 3 else ["n", *shape[1:]])
    run = session(to_model(stage(lambda x: [x.sum(axes), (x * x).sum(axes)], [spec])))
    for got, terms in zip(run(x), (x, x * x), strict=True):
        np.testing.assert_allclose(got, terms.sum(axes, "float64"), 1e-4)
