"""Convolutions against their definition, written as loops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irc
from irc import functional as F
from irc import ops as P


def by_definition(x, w, dy, strides, pads, dilations, groups):
    """The output, and both gradients for the cotangent `dy(shape)`."""
    sizes, kernel = np.array(x.shape[2:]), np.array(w.shape[2:])
    counts = (sizes + np.sum(pads, 1) - (kernel - 1) * dilations - 1) // strides + 1
    y, dx, dw = np.zeros((len(x), len(w), *counts)), np.zeros(x.shape), np.zeros(w.shape)
    dy = dy(y.shape)
    for o, *at in np.ndindex(y.shape[1:]):
        first = o // (len(w) // groups) * w.shape[1]
        for tap in np.ndindex(*kernel):
            source = np.multiply(at, strides) + np.multiply(tap, dilations) - np.array(pads)[:, 0]
            if (source >= 0).all() and (source < sizes).all():
                pixel = (slice(None), slice(first, first + w.shape[1]), *source)
                weight, out = (o, slice(None), *tap), (slice(None), o, *at)
                y[out] += x[pixel] @ w[weight]
                dx[pixel] += np.outer(dy[out], w[weight])
                dw[weight] += dy[out] @ x[pixel]
    return y, dx, dw


def ramp(shape):
    return np.cos(np.arange(np.prod(shape))).reshape(shape)


def with_gradients(function):
    def step(x, w, dy):
        y, pullback = irc.vjp(function, x, w)
        return y, *pullback(dy)

    return step


@pytest.mark.parametrize("seed", range(24))
def test_random_geometries_match_the_definition(run, seed):
    rng = np.random.default_rng(seed)
    rank, dtype = seed % 3 + 1, "float64" if seed % 4 == 3 else "float32"
    groups, inputs, outputs = [(1, 9, 2), (1, 2, 3), (3, 1, 1), (2, 2, 2), (2, 1, 2)][seed % 5]
    kernel, dilations = rng.integers(1, 4 - rank // 3, rank), rng.integers(1, 3, rank)
    pads = rng.integers(-(seed % 2), 3, (rank, 2))
    sizes = np.maximum((kernel - 1) * dilations + 1 - pads.sum(1), 3) + rng.integers(0, 2, rank)
    strides = rng.integers(1, 4 if seed % 7 > 1 else 2, rank)
    geometry = {
        "strides": strides.tolist(),
        "pads": pads.tolist(),
        "dilations": dilations.tolist(),
        "groups": groups,
    }
    x = rng.normal(size=(2, groups * inputs, *sizes)).astype(dtype)
    w = rng.normal(size=(groups * outputs, inputs, *kernel)).astype(dtype)
    expected = by_definition(x, w, ramp, **geometry)
    step = with_gradients(lambda x, w: F.conv(x, w, **geometry))
    for got, want in zip(
        run(step, x, w, ramp(expected[0].shape).astype(dtype)), expected, strict=True
    ):
        assert got.dtype == dtype
        assert_allclose(got, want, atol=1e-4 if dtype == "float32" else 1e-12)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("attributes", "pads"),
    [({"pad_mode": "same"}, [(1, 1), (0, 1)]), ({"pad_mode": "pad", "pad": 1}, [(1, 1), (1, 1)])],
)
def test_unknown_batch_and_image_sizes(run_unsized, rng, attributes, pads, dtype):
    x, w = rng.normal(size=(2, 8, 5, 6)).astype(dtype), rng.normal(size=(2, 8, 3, 3)).astype(dtype)
    op = P.Conv2D(2, 3, stride=2, **attributes)
    step = irc.value_and_grad(lambda x, w: op(x, w).sum(), argnums=(0, 1))
    y, *expected = by_definition(x, w, np.ones, (2, 2), pads, (1, 1), 1)
    for got, want in zip(
        run_unsized(step, [x, w], [(0, 2, 3), ()]), [y.sum(), *expected], strict=True
    ):
        assert_allclose(got, want, atol=1e-4)


@pytest.mark.parametrize("in_axes", [(0, None, 0), (None, 0, None), (0, 0, 0), (None, None, 0)])
def test_vmap_equals_a_loop(run, rng, in_axes):
    step = with_gradients(lambda x, w: F.conv(x, w, strides=(2,), pads=[(1, 0)], groups=2))
    shapes = zip([(2, 4, 5), (6, 2, 2), (2, 6, 3)], in_axes, strict=True)
    args = [rng.normal(size=s if a is None else (3, *s)).astype("float32") for s, a in shapes]
    rows = [
        step(*(x if a is None else x[k] for x, a in zip(args, in_axes, strict=True)))
        for k in range(3)
    ]
    for got, want in zip(run(irc.vmap(step, in_axes), *args), zip(*rows, strict=True), strict=True):
        assert_allclose(got, np.stack(want), atol=1e-5)


@pytest.mark.parametrize("extra", [0, 1, 2])
def test_transposed_convolution_stamps_the_kernel(run, extra):
    x, w = np.float32([[[1, 10]]]), np.float32([[[1, 2]]])
    geometry = {"strides": (2,), "dilations": (3,), "pads": [(1, 1)], "output_padding": (extra,)}
    y = run(lambda x, w: F.conv_transpose(x, w, **geometry), x, w)
    assert y.ravel().tolist() == [0, 10, 2, 0, 20, 0][: 4 + extra]


def test_channels_last_moves_the_weights_channels_too(rng):
    x, w = rng.normal(size=(1, 2, 4, 5)), rng.normal(size=(3, 2, 2, 3))
    y = P.Conv2D(3, (2, 3), data_format="NHWC")(np.moveaxis(x, 1, 3), np.moveaxis(w, 1, 3))
    assert_allclose(
        np.moveaxis(y, 3, 1), by_definition(x, w, ramp, (1, 1), [(0, 0)] * 2, (1, 1), 1)[0]
    )


def test_a_channels_multiples_stay_together():
    x, w = np.float32([1, 10]).reshape(1, 2, 1, 1), np.float32([[1, 2], [3, 4]]).reshape(2, 2, 1, 1)
    assert P.DepthwiseConv2dNative(2, 1)(x, w).ravel().tolist() == [1, 3, 20, 40]


def test_an_empty_batch_has_a_zero_weight_gradient(run):
    gradient = irc.grad(lambda x, w: P.Conv2D(2, 2)(x, w).sum(), argnums=(0, 1))
    dx, dw = run(gradient, np.ones((0, 1, 3, 3), "float32"), np.ones((2, 1, 2, 2), "float32"))
    assert dx.shape == (0, 1, 3, 3)
    assert_allclose(dw, np.zeros((2, 1, 2, 2)))


X, W = np.ones((1, 2, 4, 4), "float32"), np.ones((3, 2, 2, 2), "float32")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: P.Conv2D(3, 0), "kernel_size must be at least 1"),
        (lambda: P.Conv2D(3, 2, stride=(2, 2, 1, 1)), "stride must be"),
        (lambda: P.Conv2D(3, 2, pad=1)(X, W), "pad must be 0 unless"),
        (lambda: P.Conv2D(4, 2)(X, W), r"weights.*\[4, in / group, 2, 2\]"),
        (lambda: P.Conv2D(3, 2, group=2)(X, W), "in 2 group"),
        (lambda: P.Conv2D(3, 2, dilation=4)(X, W), "exceeds the padded sizes"),
        (lambda: P.Conv2D(3, 2)(X[0], W), r"\[N, C, H, W\]"),
        (lambda: P.Conv2DTranspose(3, 2)(np.ones((1, 3, 2, 2)), W, X.shape), r"not \(1, 3, 2, 2\)"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(irc.Error, match=message):
        call()
