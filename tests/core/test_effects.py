"""Folding, sharing and pruning follow a primitive's effect, and nothing sees through a barrier."""

import numpy as np
import onnx
import onnxruntime
import pytest

import irc
from irc import core
from irc.core.effects import Effect
from irc.core.primitive import PRIMITIVES, Primitive
from irc.errors import GradientError
from irc.runtime.staging import stage
from irc.transforms.optimize import tune

X = np.float32([1, -2, 3])


@pytest.fixture
def probe(request):
    """An identity with the given effect, and the list of the operands that it has run on."""
    seen = []

    def kernel(x):
        seen.append(x.tolist())
        return x

    yield Primitive("Probe", kernel, lambda x: x, effect=request.param), seen
    del PRIMITIVES["Probe"]


@pytest.mark.parametrize(
    ("probe", "in_each_call"),
    [
        (Effect.PURE, [2]),
        (Effect.CHECK, [1, 2]),
        (Effect.RANDOM, [1, 2, 2]),
        (Effect.COLLECTIVE, [1, 2, 2, -2]),
    ],
    indirect=["probe"],
)
def test_what_runs_in_each_call(probe, in_each_call):
    primitive, seen = probe

    def f(x):
        total = primitive(core.asarray(1.0)) + primitive(x) + primitive(x)
        primitive(-x)
        return total

    compiled = irc.compile(f, "numpy")
    compiled(np.float64(2))
    seen.clear()
    assert compiled(np.float64(2)) == 5
    assert seen == in_each_call


@pytest.mark.parametrize("probe", [Effect.COLLECTIVE], indirect=True)
def test_an_unread_effect_stays_in_its_branch_and_its_loop(probe):
    primitive, seen = probe

    @irc.function
    def branching(x, effect):
        if x > 0:
            x = effect(x)
        return x

    def f(x):
        core.cond(x > 0, lambda: [], lambda: [primitive(x * 10)][:0])
        core.scan(lambda c, _: ([primitive(c[0]) + 1], []), [np.float64(0)], length=2)
        branching(x, lambda x: primitive(x))
        return x

    compiled = irc.compile(f, "numpy")
    compiled(np.float64(3)), compiled(np.float64(-3))
    assert seen == [0, 1, 3, -30, 0, 1]


@pytest.mark.parametrize("probe", [Effect.RANDOM], indirect=True)
def test_a_gradient_does_not_draw_again(probe):
    def f(x):
        return core.scan(lambda c, _: ([c[0] * probe[0](core.asarray(X))], []), [x], length=2)[0][0]

    with pytest.raises(GradientError, match="other random numbers"):
        irc.grad(lambda x: f(x).sum())(X)


def twice(x):
    return core.exp(x) + core.exp(core.barrier(x)[0])


def test_the_optimizer_does_not_merge_across_a_barrier():
    equations = tune(stage(twice, [X]).graph).equations
    assert [e.primitive.name for e in equations].count("Exp") == 2


def test_onnxruntime_does_not_merge_across_a_barrier(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "fused.onnx"), 4
    onnxruntime.InferenceSession(irc.to_onnx(twice, X).SerializeToString(), options)
    nodes = onnx.load(tmp_path / "fused.onnx").graph.node
    assert [node.op_type for node in nodes].count("Exp") == 2


def test_a_barrier_changes_no_value(run):
    values = [np.float32([np.nan, np.inf, -0.0]), np.zeros((0, 2)), np.array(True), np.int8([-7])]
    values += [np.complex64([1 + 2j]), np.float16([0.1])]
    for got, want in zip(run(lambda *xs: core.barrier(*xs), *values), values, strict=True):
        assert np.asarray(got).tobytes() == want.tobytes()


def test_a_barrier_under_transforms(tmp_path):
    irc.save(twice, tmp_path / "f.mindir", X)
    loaded = irc.load(tmp_path / "f.mindir")
    gradients = irc.vmap(irc.grad(lambda x: loaded(x).sum()))(np.stack([X, -X]))
    np.testing.assert_allclose(gradients, 2 * np.exp([X, -X]), rtol=1e-6)
