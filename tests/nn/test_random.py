"""Each call draws anew, and a gradient uses the draw of its forward pass."""

import numpy as np
import onnx
import onnx.parser
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import irc
from irc import ops as P
from irc.nn import random

ONES = np.ones(128, "float32")
DROPOUT = """g (float[128] x) => (float[128] y) <float[1] w = {1}, float r = {0.5}, bool t = {1}>
{ h = Mul(x, w)  y = Dropout %s (h, r, t) }"""
IN_A_LOOP = """g (float[128] x) => (float[3, 128] y) <int64 n = {3}, float r = {0.5}, bool t = {1}>
{
    y = Loop(n, t) <body = b (int64 i, bool go) => (bool on, float[128] row) {
        on = Identity(go)  row = Dropout(x, r, t)
    }>
}"""


@pytest.fixture
def model_file(tmp_path):
    def write(text):
        header = '<ir_version: 8, opset_import: ["": 17]>'
        onnx.save(onnx.parser.parse_model(header + text), tmp_path / "m.onnx")
        return tmp_path / "m.onnx"

    return write


@pytest.fixture(params=["seeded", "unseeded", "model"])
def drop(request, model_file):
    if request.param == "model":
        return irc.load(model_file(DROPOUT % ""))
    op = P.Dropout(0.5, Seed0=1 if request.param == "seeded" else 0)
    return lambda x: op(x)[0]


def assert_all_differ(masks):
    assert len({mask.tobytes() for mask in masks}) == len(masks)
    assert all(0.25 < (mask != 0).mean() < 0.75 for mask in masks)


def with_gradient(f):
    def both(x, *others):
        y, pull = irc.vjp(lambda x: f(x, *others), x)
        return y, pull(y * 0 + 1)[0]

    return both


def test_a_branch_is_differentiated_with_its_own_mask(run, drop):
    def forward(x):
        if x.sum() > 0:
            x = drop(x)
        return x

    assert_array_equal(*run(with_gradient(irc.function(forward)), ONES))


def test_two_calls_in_a_compiled_function_differ(drop):
    views = irc.function(lambda x: (drop(x), drop(x)))
    assert_all_differ([*views(ONES), *views(ONES)])


def test_each_step_of_a_loop_draws_anew_and_so_does_its_gradient(run, drop):
    def looped(x, n):
        total = x * 0
        for i in range(n):
            total = total + drop(x) * 2.0**i
        return total

    def scanned(x, n):
        return irc.scan(lambda scale, _: (scale * 2, drop(x) * scale), ONES, length=4)[1].sum(0)

    for f in irc.function(looped), scanned:
        y, dx = run(with_gradient(f), ONES, np.array(4))
        assert_array_equal(y, dx)
        assert_all_differ([y.astype(int) >> bit & 1 for bit in range(1, 5)])


def test_each_example_draws_anew_unless_a_step_is_given(drop):
    y, dx = irc.vmap(with_gradient(drop))(np.stack([ONES] * 3))
    assert_array_equal(y, dx)
    assert_all_differ(y)
    op = P.Dropout(0.5)
    assert_array_equal(*irc.vmap(lambda x: op(x, 7)[0])(np.stack([ONES] * 2)))


def test_what_is_computed_again_draws_the_same(drop):
    custom = irc.custom_vjp(drop)
    custom.defvjp(lambda x: ((y := drop(x)), y), lambda y, dy: (dy * y,))
    own = irc.operator("DropInside")(lambda x: drop(x))
    for f in irc.checkpoint(drop), custom, own:
        assert_array_equal(*with_gradient(f)(ONES))
        assert_array_equal(*irc.compile(with_gradient(f), "numpy")(ONES))


@pytest.mark.parametrize("backend", ["numpy", "onnxruntime"])
def test_each_run_of_a_compiled_function_draws_anew(drop, backend):
    fast = irc.compile(lambda x: (drop(x), drop(ONES)), backend)
    assert_all_differ([y for _ in range(3) for y in fast(ONES)])


def test_a_seed_repeats_on_both_back_ends_and_starts_as_plain_code_does():
    def runs(backend):
        op = P.Dropout(0.5, Seed0=3)
        fast = irc.compile(lambda x: op(x)[0], backend)
        return [fast(ONES) for _ in range(3)]

    assert_array_equal(runs("numpy"), runs("onnxruntime"))
    assert_array_equal(runs("numpy")[0], P.Dropout(0.5, Seed0=3)(ONES)[0])
    made_inside = irc.compile(lambda x: P.Dropout(0.5, Seed0=3)(x)[0], "numpy")
    assert_array_equal(made_inside(ONES), made_inside(ONES))


@pytest.mark.parametrize("opset", [15, 18])
def test_each_run_of_a_file_draws_anew(drop, session, tmp_path, opset):
    run = session(irc.to_onnx(with_gradient(drop), ONES, opset=opset))
    irc.save(with_gradient(drop), tmp_path / "f.mindir", ONES)
    loaded = irc.load(tmp_path / "f.mindir")
    pairs = [run(ONES), run(ONES), loaded(ONES), loaded(ONES)]
    assert all(np.array_equal(*pair) for pair in pairs)
    assert_all_differ([y for y, _ in pairs[:2]])
    assert_all_differ([y for y, _ in pairs[2:]])


def test_an_old_opset_draws_the_same_numbers(agrees):
    agrees(lambda step: random.uniform(50, 1, 0, step), [np.array(9)], opset=15)


def test_a_gradient_model_draws_anew(model_file, session):
    gradient = irc.grad_model(model_file(DROPOUT % ""), wrt="x")
    run = session(irc.to_onnx(gradient))
    pairs = [gradient(ONES, ONES), gradient(ONES, ONES), run(ONES, ONES), run(ONES, ONES)]
    assert all(np.array_equal(*pair) for pair in pairs)
    assert_all_differ([y for y, _ in pairs])


def test_a_seeded_model_repeats_when_it_is_loaded_again(model_file):
    path = model_file(DROPOUT % "<seed = 5>")
    first, second = ([model(ONES), model(ONES)] for model in (irc.load(path), irc.load(path)))
    assert_array_equal(first, second)
    assert_all_differ(first)


def test_a_models_loop_draws_at_each_step(run, model_file):
    rows, dx = run(with_gradient(irc.load(model_file(IN_A_LOOP))), ONES)
    assert_all_differ(rows)
    assert_array_equal(rows.sum(0), dx)


def test_a_key_decides_every_draw(drop):
    def f(x, key):
        with random.keyed(key):
            return drop(x), drop(x)

    first, second = irc.compile(f, "numpy"), irc.compile(f)
    assert_array_equal(first(ONES, np.array([1, 2])), second(ONES, np.array([1, 2])))
    assert_all_differ([y for key in ([1, 2], [2, 1], [1, 3]) for y in first(ONES, np.array(key))])


def test_normal_numbers():
    assert stats.kstest(np.asarray(random.normal(20_000, 1)), "norm").pvalue > 1e-4
