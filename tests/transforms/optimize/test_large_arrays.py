"""The rewrites that spare passes over large arrays: before and after, and where they must not."""

import numpy as np
import pytest

import irc
from irc import core
from irc.core.graph import execute
from irc.core.primitives import fused
from irc.core.verify import verify
from irc.runtime.staging import stage
from irc.transforms.optimize import factors, masks, optimize, regrouping, tune
from tests.rewrites import assert_rewrites, assert_unchanged

RNG = np.random.default_rng(0)
X = RNG.normal(size=(128, 128))
X[0, :3] = np.inf, -np.inf, np.nan
Y, ROW = RNG.normal(size=(128, 128)), RNG.normal(size=128)
SMALL = X[:4, :4]


def test_constants_are_gathered():
    rule = factors.constants_last
    assert_rewrites(rule, lambda x, y: x * 0.5 * y * 3.0, lambda x, y: x * y * 1.5, X, Y)
    assert_rewrites(rule, lambda x: core.square(x * 0.5), lambda x: x * x * 0.25, X)
    assert_unchanged(rule, lambda x, y: x * 1e-30 * y, X, Y)
    assert_unchanged(rule, lambda x: x * 0.5 * x, SMALL)
    assert_unchanged(rule, lambda x, y: [z := x * 0.5, z * y], X, Y)
    assert_rewrites(factors.negated_constant, lambda x: -(x * 0.5), lambda x: x * -0.5, X)


def test_a_repeated_term_is_doubled_in_its_small_factor():
    def before(x, y, k):
        return x + (term := y * k) + term

    assert_rewrites(factors.repeated_term, before, lambda x, y, k: x + y * (k * 2), X, Y, ROW)
    assert_unchanged(factors.repeated_term, before, X, Y, Y + 1)


def test_the_cotangent_of_a_gated_value_is_factored_out():
    def before(gate):
        return lambda x, d: d * gate(x) + d * x * core.cos(x)

    def after(x, d):
        return d * (core.sigmoid(x) + x * core.cos(x))

    assert_rewrites(factors.slope_of_a_gated_value, before(core.sigmoid), after, X, Y)
    assert_unchanged(factors.slope_of_a_gated_value, before(core.exp), X, Y)


def test_the_slope_of_silu_reads_its_result():
    def before(one):
        def f(x):
            gate = core.sigmoid(x)
            return x * gate, gate + x * (gate * (one - gate))

        return f

    def after(x):
        gate = core.sigmoid(x)
        return x * gate, (x - x * gate + 1) * gate

    assert_rewrites(factors.slope_of_silu, before(1), after, X)
    assert_unchanged(factors.slope_of_silu, before(2), X)


def test_clamps():
    def after(x):
        return core.minimum(core.maximum(x, -1.0), 1.0)

    assert_rewrites(masks.clamp, lambda x: core.clip(x, -1.0, 1.0), after, X)
    assert_unchanged(masks.clamp, lambda x: core.clip(x, np.nan, np.nan), X)
    assert_unchanged(masks.clamp, lambda x: core.where(x < 1.0, 2.0, x), X)
    rule = masks.above_the_upper_bound
    assert_rewrites(rule, lambda x: core.maximum(x, 0.0) > 1.0, lambda x: x > 1.0, X)
    assert_unchanged(rule, lambda x: core.maximum(x, 2.0) > 1.0, X)


def test_choices():
    def before(x, a, b):
        return core.where(a, 0.0, core.where(b, 0.0, x))

    flags = X > 1, Y > 1
    assert_rewrites(masks.one_choice, before, lambda x, a, b: core.where(a | b, 0.0, x), X, *flags)
    assert_unchanged(
        masks.one_choice, lambda x, a, b: core.where(a, 1.0, core.where(b, 0.0, x)), X, *flags
    )
    assert_rewrites(
        masks.exp_before_choice,
        lambda x, a: core.exp(core.where(a, -np.inf, x)),
        lambda x, a: core.where(a, 0.0, core.exp(x)),
        X,
        flags[0],
    )


def test_probabilities_come_from_logits_that_are_kept_anyway():
    def before(x):
        return core.exp(fused.log_softmax(logits := -x)), logits > 0

    rule = masks.probabilities_from_logits
    assert_rewrites(rule, before, lambda x: (fused.softmax(logits := -x), logits > 0), X)
    assert_unchanged(rule, lambda x: before(x)[0], X)


def test_nan_is_looked_for_by_row():
    def after(x):
        top = x.max(1, keepdims=True)
        return core.broadcast_to(core.isnan(top - top), x.shape)

    x = np.array([[1, 2], [np.inf, 1], [-np.inf, 1], [-np.inf] * 2, [1, np.nan]])
    assert_rewrites(masks.nan_rows, lambda x: core.isnan(fused.softmax(x)), after, x)


def test_choices_under_a_choice_by_rows():
    def f(axis):
        return lambda x, c: core.where(c, 0.0, fused.softmax(core.where(c, 0.0, x), axis))

    def after(x, c):
        return core.where(c, 0.0, fused.softmax(x, 1))

    rows = np.arange(128)[:, None] % 3 == 0
    assert_rewrites(masks.choice_under_choice, f(1), after, X, rows)
    assert_unchanged(masks.choice_under_choice, f(0), X, rows)


def test_rows_are_sliced_before_a_wide_product():
    a, b, rule = Y[:6, :4], Y[:4, :16], regrouping.slice_before_product
    assert_rewrites(rule, lambda a, b: (a @ b)[1:], lambda a, b: a[1:] @ b, a, b)
    assert_unchanged(rule, lambda a, b: (a @ b)[:, 1:], a, b)
    assert_unchanged(rule, lambda a, b: [y := a @ b, y[1:]], a, b)


def test_rows_are_padded_after_a_wide_product():
    u, b, rule = Y[:5, :16], Y[:16, :4], regrouping.pad_after_product

    def padded(x):
        return core.pad(x, [(1, 0), (0, 0)])

    assert_rewrites(rule, lambda u, b: padded(u) @ b, lambda u, b: padded(u @ b), u, b)
    assert_rewrites(rule, lambda u, a: a.T @ padded(u), lambda u, a: a[1:].T @ u, u, b[:6])
    assert_unchanged(rule, lambda u, b: core.pad(u, [(0, 0), (1, 0)]) @ b, u, Y[:17, :4])


def test_few_rows_are_added_into_a_table():
    def before(table, at, rows):
        return table + core.index_add(at, rows, 128)

    def after(table, at, rows):
        return core.scatter_along(table, at[:, None], rows, 0)

    assert_rewrites(regrouping.rows_into_dense, before, after, X, np.array([5, -1, 5]), Y[:3])
    assert_unchanged(regrouping.rows_into_dense, before, X, np.arange(128), Y)


@pytest.mark.parametrize("gamma", [1.0, 2.0])
def test_a_plain_layer_normalization_is_not_computed_again(gamma):
    def before(x):
        _, mean, inverse_std = fused.layer_norm(x, gamma)
        return (x - mean) * inverse_std

    after = (lambda x: fused.layer_norm(x, gamma)[0]) if gamma == 1 else before
    assert_rewrites(regrouping.normalized_again, before, after, Y)


def tuned(f, *arrays):
    """The graphs before and after, once they are seen to agree."""
    before = optimize(stage(f, arrays).graph)
    verify(after := tune(before))
    for got, want in zip(execute(after, arrays), execute(before, arrays), strict=True):
        np.testing.assert_allclose(got, want, 1e-9, 1e-12, strict=True)
        assert np.isfinite(got).all()
    return before, after


def attend(q, k, v, bias):
    scores = q @ k.mT + bias
    is_nan = core.isnan(fused.softmax(scores))
    return core.sin(core.where(is_nan, 0, fused.softmax(core.where(is_nan, 0, scores))) @ v).sum()


@pytest.mark.parametrize(("width", "passes"), [(8, 8), (40, 9), (80, 10)])
def test_guarded_attention(normal, width, passes):
    bias = np.triu(np.full((128, 128), -np.inf))  # the first query sees no key
    q, k, v = normal(3, 2, 128, width)
    graphs = tuned(irc.grad(attend, (0, 1, 2)), q, k, v, bias)
    squares = [
        sum(
            y.shape == (2, 128, 128)
            for (y,) in g.results
            if y.equation.primitive.name != "CoreTranspose"
        )
        for g in graphs
    ]
    assert squares == [13, passes - 1]


def products_in_loops(graph):
    bodies = [e.params["body"] for e in graph.equations if "body" in e.params]
    return [sum(e.primitive.name == "CoreMatMul" for e in body.equations) for body in bodies]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("steps", [0, 5])
def test_a_backward_loop_keeps_one_product_for_each_of_the_forward_loop(normal, reverse, steps):
    def loss(w, u, xs, start):
        def step(state, row):
            gate = core.sigmoid(row[0] + state[0] @ w)
            new = core.tanh((gate * state[0]) @ u.T)
            return [new], [new]

        (last,), (ys,) = core.scan(step, [start], [xs], reverse=reverse)
        return core.sin(ys).sum() + last.sum()

    arrays = normal(4, 4), normal(4, 4), normal(steps, 3, 4), normal(3, 4)
    before, after = tuned(irc.grad(loss, (0, 1, 2, 3)), *arrays)
    assert (products_in_loops(before), products_in_loops(after)) == ([2, 6], [2, 2])


def test_a_sum_of_products_that_the_loop_reads_stays_in_it(normal):
    def f(xs):
        def step(state, row):
            total = state[0] + row[0].T @ row[0]
            return [total], [total]

        return core.scan(step, [core.zeros((4, 4), "float64")], [xs])

    assert products_in_loops(tuned(f, normal(5, 3, 4))[1]) == [1]
