"""Rematerialization and early slopes: the same results, with a lower peak of memory."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

import irc
from irc import Spec, core
from irc.core.graph import execute
from irc.core.primitives import fused
from irc.core.verify import verify
from irc.onnx.export.writer import to_model
from irc.runtime.staging import stage
from irc.transforms.optimize import tune
from irc.transforms.remat import rematerialize
from irc.transforms.remat.early import compute_slopes_early
from irc.transforms.remat.plans import Planner

WIDTH, LAYERS = 16, 8
ACTIVATIONS = {
    "gelu": lambda x: x * (0.5 * core.erf(x * 0.5**0.5) + 0.5),
    "silu": lambda x: x * core.sigmoid(x),
    "clip": lambda x: core.clip(x, 0.0, 1.0),
}


def recurrent(x):
    return core.scan(lambda c, row: ([y := core.tanh(c[0] + row[0])], [y]), [x[:, 0]], [x.T])[1][
        0
    ].T


def staged_step(activation, rows=8192):
    def loss(weights, x):
        for w in weights:
            x = x + activation(fused.layer_norm(x, 1.5)[0] @ w) @ w.T
        return core.sin(x).mean()

    weights = [Spec("float32", [WIDTH, WIDTH])] * LAYERS
    return stage(irc.value_and_grad(loss), [weights, Spec("float32", [rows, WIDTH])])


def arrays(rng, rows):
    shapes = [(WIDTH, WIDTH)] * LAYERS + [(rows, WIDTH)]
    return [rng.normal(0, 0.2, shape).astype("float32") for shape in shapes]


def peak(graph):
    planner = Planner(graph)
    return planner.peak(planner.schedule(set()))


def primitives(graph):
    return Counter(equation.primitive.name for equation in graph.equations)


def assert_same(before, after, rng):
    verify(after)
    given = arrays(rng, 8192)
    for got, want in zip(execute(after, given), execute(before, given), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize(
    "activation",
    [ACTIVATIONS["gelu"], ACTIVATIONS["clip"], recurrent],
    ids=["gelu", "clip", "scan"],
)
def test_remat_halves_the_peak_and_changes_no_bit(rng, activation):
    before = tune(staged_step(activation).graph)
    after = rematerialize(before)
    assert peak(after) < 0.55 * peak(before)
    assert_same(before, after, rng)


def test_a_step_with_nothing_to_save_is_left_alone():
    graph = tune(stage(irc.value_and_grad(lambda x: core.sin(x).sum()), [np.ones(3)]).graph)
    assert rematerialize(graph) is graph


def test_random_numbers_are_never_drawn_again():
    def draws(graph):
        return sum(not equation.effect.is_repeatable for equation in graph.equations)

    before = tune(staged_step(lambda x: irc.ops.Dropout(0.5)(core.tanh(x))[0]).graph)
    after = rematerialize(before)
    assert after is not before
    assert draws(after) == draws(before) > 0


def run_with_counts(model, given, folder):
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feed = {x.name: array for x, array in zip(session.get_inputs(), given, strict=True)}
    results = session.run(None, feed)
    with open(session.end_profiling()) as file:
        ran = [event["args"]["op_name"] for event in json.load(file) if event["cat"] == "Node"]
    return results, ran


def test_onnxruntime_keeps_what_is_computed_again_apart_and_late(rng, tmp_path):
    staged, given = staged_step(ACTIVATIONS["gelu"]), arrays(rng, 8192)
    plain, first = run_with_counts(to_model(staged), given, tmp_path)
    results, ran = run_with_counts(to_model(replace(staged, remat=True)), given, tmp_path)
    assert first.count("Erf") == LAYERS == ran[: ran.index("Sin")].count("Erf")
    assert ran.count("Erf") >= 2 * LAYERS - 1
    assert "Exp" not in first[first.index("Sin") :]  # the slopes were computed early
    for got, want in zip(results, plain, strict=True):
        np.testing.assert_allclose(got, want, 1e-4, 1e-7)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_early_slopes_lower_the_peak_with_no_more_work(rng, name):
    before = tune(staged_step(ACTIVATIONS[name]).graph)
    after = compute_slopes_early(before)
    assert primitives(after) == primitives(before) + Counter(CoreBarrier=LAYERS)
    assert peak(after) <= peak(before) - 2**20
    assert_same(before, after, rng)


def test_a_slope_that_frees_nothing_stays():
    graph = tune(staged_step(core.tanh).graph)
    assert compute_slopes_early(graph) is graph


def test_the_options_are_checked(tmp_path):
    model = tmp_path / "model.onnx"
    irc.save(lambda x: core.sin(x).sum(), model, np.ones(3))
    with pytest.raises(irc.Error, match="remat must be none or auto, got 'yes'"):
        irc.grad_model(model, remat="yes")
    with pytest.raises(irc.Error, match="convolutions must be fast or direct"):
        irc.grad_model(model, convolutions="slow")
    with pytest.raises(irc.Error, match="--remat is for ONNX"):
        irc.grad_model(model, tmp_path / "step.mindir", wrt="x", remat="auto")
    staged = irc.grad_model(model, wrt="x", remat="auto", convolutions="direct").as_staged()
    assert (staged.remat, staged.fast_convolutions) == (True, False)
