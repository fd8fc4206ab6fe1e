import numpy as np
import pytest
from numpy.testing import assert_allclose

import irc
from irc import ops as P


def standardized(x, axes, epsilon):
    x = x.astype("float64")
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def assert_all_close(got, expected):
    for a, b in zip(got, expected, strict=True):
        assert_allclose(a, b, rtol=1e-7, atol=1e-9)


def test_a_large_mean_does_not_cancel_the_variance(run, normal):
    x = (normal(16, 16) + 3000).astype("float32")
    one, zero = np.ones(16, "float32"), np.zeros(16, "float32")
    rows = run(P.LayerNorm(), x, one, zero)[0]
    columns = run(P.BatchNorm(True), x, one, zero, zero, one)[0]
    assert_allclose(rows, standardized(x, 1, 1e-7), atol=2e-3)
    assert_allclose(columns, standardized(x, 0, 1e-5), atol=2e-3)


def test_float16_statistics_do_not_overflow(run):
    x, one = np.float16([[-400, 400], [400, -400]]), np.ones(2, "float32")
    assert_allclose(run(P.LayerNorm(), x, one, 0 * one)[0], np.sign(x))
    assert_allclose(run(P.BatchNorm(True), x, one, 0 * one, one, one)[0], np.sign(x))
    assert_allclose(run(P.BNTrainingReduce(), x)[1], [320_000] * 2)


def test_training_moves_the_statistics(normal):
    x, one = normal(4, 2, 2, 3), np.ones(3)
    op = P.BatchNorm(True, momentum=0.25, data_format="NHWC")
    mean, rows = x.mean((0, 1, 2)), x.reshape(-1, 3)
    moved = [0.75 + 0.25 * mean, 0.75 + 0.25 * rows.var(0, ddof=1), mean, rows.var(0)]
    assert_all_close(op(x, one, 0 * one, one, one), [standardized(x, (0, 1, 2), 1e-5), *moved])


def batch_norm(x, gamma, dy):
    out = P.BatchNorm(True)(x, gamma, gamma * 0, gamma * 0, gamma * 0)
    return out[0], P.BatchNormGrad(True)(dy, x, gamma, out[3], out[4], None)


def split_batch_norm(x, gamma, dy):
    y, _, _, *statistics = P.BatchNorm(True, 1e-4)(x, gamma, gamma * 0, gamma * 0, gamma * 0)
    totals = P.BNTrainingUpdateGrad()(dy, x, *statistics)
    return y, (P.BNTrainingReduceGrad()(dy, x, *totals, gamma, *statistics), *totals)


def layer_norm(x, gamma, dy):
    y, mean, variance = P.LayerNorm(1, 2, 0.1)(x, gamma, gamma * 0)
    return y, P.LayerNormGrad(1, 2, 0.1)(x, dy, variance, mean, gamma)


def instance_norm(x, gamma, dy):
    y, *saved = P.InstanceNorm(0.1)(x, gamma, gamma * 0, gamma, gamma)
    return y, P.InstanceNormGrad(0.1)(dy, x, gamma, *saved)


@pytest.mark.parametrize("layer", [batch_norm, split_batch_norm, layer_norm, instance_norm])
def test_gradient_operators_are_right_to_second_order(layer, normal):
    x, gamma, dy, direction, weights = normal(2, 3, 3), normal(3), *normal(3, 2, 3, 3)
    expected = irc.vjp(lambda x, gamma: layer(x, gamma, dy)[0], x, gamma)[1](dy)
    assert_all_close(layer(x, gamma, dy)[1][:2], expected)

    def probe(x):
        return (layer(x, gamma, dy)[1][0] * weights).sum()

    difference = (probe(x + 1e-6 * direction) - probe(x - 1e-6 * direction)) / 2e-6
    assert np.vdot(irc.grad(probe)(x), direction) == pytest.approx(difference, rel=1e-5)


def test_layer_norm_maps_over_its_parameters_alone(normal):
    x, gammas, beta = normal(2, 3), normal(4, 3), normal(3)
    got = irc.vmap(lambda gamma: P.LayerNorm()(x, gamma, beta)[0])(gammas)
    assert_allclose(got, standardized(x, 1, 1e-7) * gammas[:, None] + beta)


def test_l2_normalize_at_the_origin_and_far_from_it(run, gradient):
    assert_allclose(gradient(P.L2Normalize(), np.zeros(2, "float32")), [100, 100], rtol=1e-6)
    assert_allclose(gradient(P.L2Normalize(epsilon=0.0), np.zeros(2, "float32")), [0, 0])
    far = np.float32([3e20, 4e20])
    assert_allclose(run(P.L2Normalize(), far), [0.6, 0.8], rtol=1e-6)
    assert_allclose(gradient(P.L2Normalize(), far), [3.2e-22, -2.4e-22], rtol=1e-4)


def test_lrn_sums_over_a_window_cut_at_the_ends(normal):
    x = normal(1, 4, 1, 2)
    sums = np.stack([(x[:, max(c - 1, 0) : c + 2] ** 2).sum(1) for c in range(4)], 1)
    assert_allclose(P.LRN(1, 2.0, 0.3, 0.75)(x), x / (2 + 0.3 * sums) ** 0.75)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: P.BatchNorm(momentum=2.0), "momentum must be from 0 to 1"),
        (lambda: P.BiasAdd()(np.ones((2, 3)), np.ones(1)), r"bias must have the shape \[3\]"),
        (lambda: P.BiasAdd()(np.ones(3), np.ones(3)), "rank 2 or more"),
        (lambda: P.LayerNorm()(np.ones((2, 3, 4)), np.ones(4), np.ones(4)), "gamma must have"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(irc.Error, match=message):
        call()
