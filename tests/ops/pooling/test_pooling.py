"""Pooling against its definition, written as loops, and the statistics of the random pools."""

import collections

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import irc
from irc import functional as F
from irc import ops as P


def sum_gradient(op):
    def total(x):
        y = op(x)
        return (y[0] if isinstance(y, tuple) else y).sum()

    return irc.grad(total)


def row(*values):
    return np.float32(values).reshape(1, 1, 1, -1)


def windows(size, kernel, stride, pads, dilation, ceil_mode):
    """Each window's positions, which may lie in the padding but not beyond it."""
    room = size + sum(pads) - (kernel - 1) * dilation - 1
    starts = range(-pads[0], room - pads[0] + (stride if ceil_mode else 1), stride)
    taps = [np.arange(kernel) * dilation + start for start in starts if start < size]
    return [at[at < size + pads[1]] for at in taps]


@pytest.mark.parametrize("seed", range(16))
def test_random_geometries_match_the_definition(run, seed):
    rng = np.random.default_rng(seed)
    rank, dtype = seed % 3 + 1, "float64" if seed % 5 == 4 else "float32"
    kernel, strides = rng.integers(2, 4, rank).tolist(), rng.integers(1, 4, rank).tolist()
    strides = kernel if seed % 4 == 0 else strides
    dilations, pads = [1 + (seed % 4 == 3)] * rank, rng.integers(0, 2, (rank, 2)).tolist()
    options = {"strides": strides, "pads": pads, "dilations": dilations, "ceil_mode": seed > 6}
    x = rng.normal(size=(2, 2, *rng.integers(5, 7, rank))).astype(dtype)
    axes = [
        windows(*axis, seed > 6)
        for axis in zip(x.shape[2:], kernel, strides, pads, dilations, strict=True)
    ]
    most, mean = np.zeros((2, 2, 2, *map(len, axes)))
    d_most, d_mean = np.zeros((2, *x.shape))
    for at in np.ndindex(most.shape[2:]):
        taps = [axis[k] for axis, k in zip(axes, at, strict=True)]
        inside = [t[(t >= 0) & (t < n)] for t, n in zip(taps, x.shape[2:], strict=True)]
        region, count = (..., *np.ix_(*inside)), np.prod([*map(len, taps if seed % 2 else inside)])
        most[(..., *at)] = x[region].reshape(2, 2, -1).max(2)
        mean[(..., *at)] = x[region].reshape(2, 2, -1).sum(2) / count
        d_most[region] += x[region] == most[(..., *at, *[None] * rank)]
        d_mean[region] += 1 / count
    pools = [
        lambda x: F.max_pool(x, kernel, **options),
        lambda x: F.avg_pool(x, kernel, count_include_pad=bool(seed % 2), **options),
    ]
    results = run(lambda x: [f(x) for pool in pools for f in (pool, sum_gradient(pool))], x)
    for got, want in zip(results, [most, d_most, mean, d_mean], strict=True):
        assert_allclose(got, want, atol=1e-5)


@pytest.mark.parametrize("pool", [P.MaxPool, P.MaxPoolWithArgmax, P.MaxPoolWithArgmaxV2])
def test_overlapping_windows_add_their_gradients(run, pool):
    gradient = run(sum_gradient(pool((1, 4), (1, 2))), row(0, 0, 9, 0, 0, 0, 1, 0))
    assert_array_equal(gradient, row(0, 0, 2, 0, 0, 0, 1, 0))


@pytest.mark.parametrize(
    "op",
    [
        P.MaxPool((1, 3)),
        P.AdaptiveMaxPool2D(1),
        P.FractionalMaxPool((1.0, 1.0, 3.0, 1.0)),
        lambda x: P.Dilation2D(1, 1, "valid")(x, np.zeros((1, 1, 3), "float32")),
    ],
)
def test_the_first_of_tied_maxima_gets_the_gradient(run, op):
    x = row(1, 3, 3)
    x = np.moveaxis(x, 1, 3) if isinstance(op, P.FractionalMaxPool) else x
    assert run(sum_gradient(op), x).ravel().tolist() == [0, 1, 0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_padding_never_wins_against_minus_infinity(run, dtype):
    x = np.full((2, 2, 1, 3), -np.inf, dtype)
    y, positions = run(P.MaxPoolWithArgmaxV2((1, 2), 2, (0, 1)), x)
    assert np.isneginf(y).all()
    assert_array_equal(positions, np.broadcast_to([0, 1], y.shape))


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
def test_integers_keep_their_dtype(run, dtype):
    y = run(P.MaxPool((1, 2), 2, "same"), row(-5, -3, -9).astype(dtype))
    assert (y.dtype, y.ravel().tolist()) == (dtype, [-3, -9])


@pytest.mark.parametrize(
    "op",
    [
        P.MaxPool(3, 2, "same"),
        P.MaxPool(2, 2),
        P.AvgPool(3, 2, "same"),
        P.AvgPool(2, 2),
        P.MaxPoolWithArgmax(2, 2, "same"),
        P.MaxPoolWithArgmaxV2(3, 2, 1, ceil_mode=True),
        lambda x: P.MaxPool3D((1, 2, 2), 2, "pad", ceil_mode=True)(x[:, None]),
        lambda x: P.MaxPool3D((1, 2, 2), 2, "pad")(x[:, None]),
        P.AdaptiveAvgPool2D((2, 4)),
        P.AdaptiveAvgPool2D(1),
        P.AdaptiveMaxPool2D((2, 4)),
        P.FractionalAvgPool((1.0, 1.0, 1.5, 1.0), deterministic=True),
        lambda x: P.Dilation2D(2, 1)(x, np.eye(2, dtype="float32") * np.float32([[[1]], [[2]]])),
    ],
)
def test_unknown_batch_and_image_sizes(run_unsized, rng, op):
    x = rng.normal(size=(3, 2, 5, 6)).astype("float32")
    assert_allclose(
        run_unsized(sum_gradient(op), [x], [(0, 2, 3)])[0], sum_gradient(op)(x), atol=1e-6
    )


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
def test_argmax_is_flat_over_one_image(rng, data_format):
    x = rng.normal(size=(2, 3, 4, 5))
    y, argmax = P.MaxPoolWithArgmax(2, 1, "same", data_format)(x)
    assert_array_equal(y, P.MaxPool(2, 1, "same", data_format)(x))
    assert_array_equal(
        y.reshape(2, -1), np.take_along_axis(x.reshape(2, -1), argmax.reshape(2, -1), 1)
    )


def test_unpooling_a_repeated_position_differentiates_the_value_that_stays(run):
    def unpool(x):
        return P.MaxUnpool2D((1, 2))(x, np.int32([[[[1, 1]]]]))

    assert_array_equal(run(unpool, row(5, 7)), row(0, 7, 0, 0))
    assert_array_equal(run(sum_gradient(unpool), row(5, 7)), row(0, 1))


IMAGE, RATIO = np.zeros((1, 7, 7, 1), "float32"), (1.0, 1.4, 1.4, 1.0)


@pytest.mark.parametrize("overlapping", [False, True])
@pytest.mark.parametrize(
    ("pool", "reduce"), [(P.FractionalAvgPool, np.mean), (P.FractionalMaxPool, np.max)]
)
def test_fractional_pools_reduce_between_their_edges(run, rng, pool, reduce, overlapping):
    x = rng.normal(size=(2, 7, 9, 2)).astype("float32")
    y, rows, columns = run(pool(RATIO, overlapping=overlapping, seed=5), x)
    assert y.shape == (2, 5, 6, 2)
    assert [rows[0], rows[-1], columns[0], columns[-1]] == [0, 7, 0, 9]
    for i, j in np.ndindex(5, 6):
        cell = x[:, rows[i] : rows[i + 1] + overlapping, columns[j] : columns[j + 1] + overlapping]
        assert_allclose(y[:, i, j], reduce(cell, (1, 2)), atol=1e-6)


@pytest.mark.parametrize(
    ("pseudo_random", "patterns", "limit"), [(False, 10, 27.9), (True, 5, 18.5)]
)
def test_every_pattern_of_steps_is_equally_likely(pseudo_random, patterns, limit):
    """The limits are chi-squared's 0.999 quantiles."""
    op = P.FractionalAvgPool(RATIO, pseudo_random, seed=1)
    draws = [[tuple(np.diff(edges)) for edges in op(IMAGE)[1:]] for _ in range(200)]
    counts = collections.Counter(steps for pair in draws for steps in pair)
    assert len(counts) == patterns
    assert all(sorted(steps) == [1, 1, 1, 2, 2] for steps in counts)
    expected = 400 / patterns
    assert sum((n - expected) ** 2 / expected for n in counts.values()) < limit
    assert sum(rows == columns for rows, columns in draws) < 0.9 * expected  # chance gives half


def test_seeds_fix_the_draws_and_deterministic_repeats_one():
    def draws(**attributes):
        op = P.FractionalMaxPool(RATIO, **attributes)
        return [tuple(op(IMAGE)[1]) for _ in range(6)]

    assert draws(seed=1) == draws(seed=1) != draws(seed=1, seed2=1)
    assert len(set(draws(seed=1))) > 1
    assert len(set(draws(seed=1, deterministic=True))) == 1


def test_the_gradient_uses_the_regions_of_its_own_forward_pass(run, rng):
    op, x = P.FractionalMaxPool(RATIO, seed=2), rng.normal(size=IMAGE.shape).astype("float32")
    total, gradient = run(irc.value_and_grad(lambda x: op(x)[0].sum()), x)
    assert_allclose((gradient * x).sum(), total, rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: P.MaxPool(pad_mode="pad"), "pad_mode must be one of"),
        (lambda: P.AvgPool(8)(IMAGE), "exceeds the padded sizes"),
        (lambda: P.MaxPoolWithArgmaxV2(1, pads=1)(IMAGE), "only padding"),
        (lambda: P.MaxPoolWithArgmaxV2(1, argmax_type="float32"), "int32 or int64"),
        (lambda: P.MaxPoolGrad((2, 1))(IMAGE, IMAGE, IMAGE), "shape"),
        (lambda: P.AvgPoolGrad((2, 1))(IMAGE, IMAGE, IMAGE), "the gradient must have the shape"),
        (lambda: P.MaxUnpool2D(1)(row(1), np.int32([[[[1]]]])), "out of range"),
        (lambda: P.FractionalMaxPool((2.0, 1.0, 1.0, 1.0)), "pooling_ratio must be"),
        (lambda: P.AdaptiveAvgPool2D(2)(IMAGE[0, 0]), "rank 3 or 4"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(irc.Error, match=message):
        call()


@pytest.mark.parametrize("name", ["FractionalAvgPool", "FractionalMaxPool"])
def test_examples_under_vmap_share_fractional_regions(name):
    pool = getattr(irc.ops, name)(pooling_ratio=(1.0, 1.5, 1.5, 1.0))
    image = np.random.default_rng(0).normal(size=(1, 14, 14, 1))
    y, dx = irc.vmap(irc.value_and_grad(lambda x: (pool(x)[0] ** 2).sum()))(
        np.stack([image, 2 * image])
    )
    np.testing.assert_allclose(y[1], 4 * y[0])
    np.testing.assert_allclose(dx[1], 2 * dx[0])
