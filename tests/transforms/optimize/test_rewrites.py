"""Each rewrite where it fires and where it must not, and random programs before and after all."""

import numpy as np
import pytest

import irc
from irc import Spec, core
from irc.core.graph import execute
from irc.core.primitives.convert import at_boundary
from irc.core.verify import verify
from irc.runtime.staging import stage
from irc.transforms.optimize import IDENTITIES, REGROUPINGS, optimize, tune
from tests.rewrites import rewritten

X = np.random.default_rng(0).normal(size=(4, 6)).astype("float32")
X[0, :3] = np.inf, np.nan, 0
AT = np.array([[1], [5], [1], [-1]])


def scattered(x):
    return core.scatter_along(core.zeros_like(x), AT, x[:, 3:4], 1)


def halves(x, gap=0):
    return core.pad(x, [(0, 0), (0, 6 + gap)]) + core.pad(-x, [(0, 0), (6 + gap, 0)])


def heads(x):
    return x.reshape(6, 2, 2).transpose(0, 2, 1).reshape(2, 3, 2, 2)


CASES = {
    "shared": (lambda x: core.exp(x) * core.exp(x), "Exp Mul"),
    "zeros of either sign": (lambda x: [x * 0.0, x * -0.0], "Mul Mul"),
    "broadcast last": (lambda x: -core.broadcast_to(x, (3, 4, 6)), "Neg Broadcast"),
    "neutral": (lambda x: (0 + 1 * x / 1 - 0) ** 1, ""),
    "neutral but larger": (lambda x: x * core.ones((2, 4, 6)), "Broadcast"),
    "not neutral": (lambda x: [0 - x, 1 / x, x * 0, x - x], "Sub RealDiv Mul Sub"),
    "square": (lambda x: x**2.0, "Mul"),
    "negations": (lambda x: -core.negative(-x) + x, "Sub"),
    "known choice": (lambda x: core.where(True, x, -x), ""),
    "negated choice": (lambda x: core.where(x != 0, x, 1), "Equal Select"),
    "cast there and back": (lambda x: x.astype("float64").astype("float32"), ""),
    "cast that rounds": (lambda x: x.astype("float16").astype("float32"), "Cast Cast"),
    "reshapes": (lambda x: x.reshape(-1).reshape(3, 8), "Reshape"),
    "transposes": (lambda x: x.T.T, ""),
    "transpose of ones": (lambda x: x[None].transpose(1, 0, 2), "Reshape"),
    "heads": (heads, "Reshape Transpose"),
    "merged heads": (lambda x: x.reshape(6, 4).T.reshape(3, 8), "Reshape Transpose Reshape"),
    "slices": (lambda x: x[1:, 1::2][::2, 1:], "Slice"),
    "adjoining pads": (halves, "Neg Concat"),
    "pads apart": (lambda x: halves(x, 1), "Pad Neg Pad Add"),
    "bias": (lambda x: (x.T @ x).reshape(2, 3, 6) + np.arange(6), "Transpose MatMul Add Reshape"),
    "bias across rows": (
        lambda x: (x.T @ x).reshape(12, 3) + np.arange(3),
        "Transpose MatMul Reshape Add",
    ),
    "transposed product": (lambda x: (x.T @ -x).T, "Neg Transpose MatMul"),
    "product read twice": (lambda x: [y := x.T @ x, y.T], "Transpose MatMul Transpose"),
    "scatter into dense": (lambda x: x + scattered(x), "Slice Scatter"),
    "dense minus scatter": (lambda x: x - scattered(x), "Slice Scatter Sub"),
    "scatter minus product": (lambda x: scattered(x) - x * x[:, 3:4], "Slice Neg Mul Scatter"),
    "sum of scatter": (lambda x: [y := scattered(x), y.sum(1, True)], "Slice Scatter"),
    "sum across scatter": (lambda x: [y := scattered(x), y.sum(0, True)], "Slice Scatter Sum"),
    "concats": (lambda x: core.concat([core.concat([x, x]), x]), "Concat"),
    "crossed concats": (lambda x: core.concat([core.concat([x, x])] * 2, 1), "Concat Concat"),
}


def names(graph):
    return " ".join(e.primitive.name.removeprefix("Core") for e in graph.equations)


@pytest.mark.parametrize("name", CASES)
def test_rewrite(name):
    f, expected = CASES[name]
    graph = stage(f, [X]).graph
    tuned = tune(graph)
    verify(tuned)
    assert names(tuned) == expected
    for got, want in zip(execute(tuned, [X]), execute(graph, [X]), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, strict=True)


def test_only_tuning_drops_stop_gradient():
    graph = stage(core.stop_gradient, [X]).graph
    assert (names(optimize(graph)), names(tune(graph))) == ("StopGradient", "")


@pytest.mark.parametrize("special", [1.0, np.inf, -np.inf, np.nan])
def test_a_large_mask_hides_what_is_not_finite(agrees, special):
    x = np.random.default_rng(0).normal(size=(100, 100)).astype("float32")
    dy = x.T.copy()
    dy[::7, ::5] = special
    agrees(lambda x, dy: [core.where(x > 0, dy, 0), core.where(x[:, :1] > 0, 0, dy)], [x, dy])
    agrees(lambda x, dy: [core.where(t, 7, x) for t in (dy == -np.inf, core.isnan(dy))], [x, dy])


def test_integers_are_masked_and_wrapped_exactly(agrees):
    x = np.array([-(2**63), -(2**53) - 1, -7, -1, 0, 5, 2**53 + 1, 2**63 - 1])
    model = agrees(lambda x: [core.where(x == -7, 0, x % 2**62), core.where(x > 0, x % 3, 0)], [x])
    assert "Where" not in [node.op_type for node in model.graph.node]


@pytest.mark.parametrize("shape", [(3, 1), (2, 3, 4), (0, 3)])
def test_a_sum_of_everything_names_no_axes(agrees, shape):
    model = agrees(lambda x: x.sum(), [np.random.default_rng(0).normal(size=shape)])
    assert all(len(node.input) == 1 for node in model.graph.node if node.op_type == "ReduceSum")


def test_a_wide_product_with_a_transposed_factor(agrees):
    a, b = np.random.default_rng(0).integers(5, size=(2, 3, 400)).astype("float32")
    agrees(lambda a, b: a.T @ b, [a[:, :7], b])


def test_a_bias_survives_a_product_over_nothing(agrees):
    specs = [Spec("float32", [3, "k"]), Spec("float32", ["k", 2])]
    calls = [[np.ones((3, k), "float32"), np.ones((k, 2), "float32")] for k in (0, 2)]
    model = agrees(lambda a, b: a @ b + np.float32([1, 2]), specs, *calls)
    assert [node.op_type for node in model.graph.node] == ["Gemm"]


def random_program(seed):
    """Steps that keep the shape (n, 4), by way of the patterns that the rewrites look for."""
    rng = np.random.default_rng(seed)
    weight = rng.normal(size=(4, 4)).astype("float32") / 2

    def looped(a, b):
        return core.scan(lambda c, _: ([core.sin(c[0] @ weight + b[0])], []), [a], length=2)[0][0]

    steps = [
        lambda a, b: a - -b,
        lambda a, b: core.tanh(a * b) * 1,
        lambda a, b: core.broadcast_to(a.sum(0), b.shape) * 0.1 + b,
        lambda a, b: core.broadcast_to(a.mean(1, True), b.shape) ** 2.0,
        lambda a, b: (a @ weight).reshape(-1, 1, 4)[:, 0] + b[0],
        lambda a, b: ((a @ weight)[None] + b[0])[0],
        lambda a, b: (weight @ a.T).T + b,
        lambda a, b: core.concat([a[:, :1], b[:, 1:3], a[:, 3:]], 1),
        lambda a, b: a.reshape(-1, 2, 2).transpose(1, 0, 2).reshape(2, -1, 1, 2).T.reshape(-1, 4),
        lambda a, b: core.where(a != b, a, 0),
        lambda a, b: core.take_along(a, core.argmax(b, 1, True), 1) * b,
        lambda a, b: irc.ops.LogSoftmax()(a) * core.stop_gradient(b),
        lambda a, b: core.cond(a.sum() > 0, lambda: [a @ weight + b], lambda: [-b])[0],
        looped,
    ]
    plan = [(rng.integers(len(steps)), *rng.integers(max(k - 2, 0), k + 2, 2)) for k in range(9)]

    def f(x, y):
        values = [x, y]
        for step, a, b in plan:
            values.append(steps[step](values[a], values[b]))
        return core.sin(values[-1] + values[-2]).sum()

    return irc.value_and_grad(f, (0, 1))


SEEDS = [*range(20), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(20, 300))]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_gradients_are_unchanged(agrees, seed):
    f, rng = random_program(seed), np.random.default_rng(seed)
    calls = [list(rng.normal(size=(2, rows, 4))) for rows in (3, 1)[: 1 + seed % 2]]
    agrees(f, [Spec("float64", ["n" if seed % 2 else 3, 4])] * 2, *calls)
    rewritten(optimize(stage(f, calls[0]).graph), [*IDENTITIES, *REGROUPINGS])
    narrow = [x.astype("float32") for x in calls[0]]
    np.testing.assert_allclose(irc.compile(f, threads=1)(*narrow)[1], f(*narrow)[1], 1e-3, 1e-3)
    got, want = irc.compile(f, "numpy")(*calls[0]), at_boundary(f, calls[0], {})
    np.testing.assert_allclose(got[1], want[1], atol=1e-9)
