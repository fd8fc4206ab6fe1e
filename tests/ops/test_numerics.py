"""Linear algebra, transforms, special functions and training steps against independent formulas."""

import numpy as np
import pytest
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import irc
from irc import ops as P


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def test_solve_pivots(run):
    a, b = normal(2, 5, 5), normal(2, 5, 2)
    a[:, 0, 0] = 0
    assert_allclose(run(P.MatrixSolve(), a, b), np.linalg.solve(a, b), rtol=1e-9)


def test_float64_determinants_and_cofactors(run, gradient):
    a = normal(3, 4, 4)
    a[1, 0, 0], a[2, :, 1] = 0, 0
    assert_allclose(run(P.MatrixDeterminant(), a), np.linalg.det(a), rtol=1e-10)
    cofactors = gradient(P.MatrixDeterminant(), a)
    assert_allclose(
        cofactors.swapaxes(1, 2) @ a, np.linalg.det(a)[:, None, None] * np.eye(4), atol=1e-12
    )
    assert_allclose(cofactors[2, 0, 1], -np.linalg.det(a[2, 1:][:, [0, 2, 3]]))


def test_cholesky(run):
    a = normal(2, 4, 6) @ normal(2, 4, 6).swapaxes(1, 2)
    assert_allclose(run(P.Cholesky(), a), np.linalg.cholesky(a), rtol=1e-9)


@pytest.mark.parametrize("shape", [(5, 2), (2, 5), (3, 3)])
@pytest.mark.parametrize("full", [False, True])
def test_putting_an_svd_together_again_has_the_gradient_of_the_identity(shape, full):
    def rebuilt(x):
        s, u, v = P.Svd(full_matrices=full)(x)
        return (u[:, : len(s)] * s) @ v[:, : len(s)].T

    x, dout = normal(*shape), normal(*shape, seed=1)
    out, pullback = irc.vjp(rebuilt, x)
    assert_allclose(out, x, atol=1e-12)
    assert_allclose(pullback(dout)[0], dout, atol=1e-12)


def test_the_extra_singular_vectors_span_the_complement():
    def through_svd(x):
        extra = P.Svd(full_matrices=True)(x)[1][:, 2:]
        return (extra @ extra.T * normal(5, 5)).sum()

    def through_projection(x):
        return -(x @ P.MatrixSolve()(x.T @ x, x.T) * normal(5, 5)).sum()

    x = normal(5, 2, seed=1)
    assert_allclose(irc.grad(through_svd)(x), irc.grad(through_projection)(x), atol=1e-12)


@pytest.mark.parametrize("compute_uv", [False, True])
def test_equal_singular_values_have_a_gradient(compute_uv):
    nuclear_norm = irc.grad(lambda x: P.Svd(compute_uv=compute_uv)(x)[0].sum())
    assert_allclose(nuclear_norm(np.eye(3)), np.eye(3), atol=1e-12)


def test_vectors_of_equal_singular_values_have_none():
    assert not np.isfinite(irc.grad(lambda x: P.Svd()(x)[1][0, 1])(np.eye(2))).all()


@pytest.mark.parametrize(
    ("shape", "norm"), [((5,), "backward"), ((3, 4), "ortho"), ((2, 3, 3), "forward")]
)
def test_fourier_transforms(run, shape, norm):
    x, rank = normal(2, *shape).astype("float32"), len(shape)

    def transforms(x):
        half, whole = (
            P.FFTWithSize(rank, False, True, norm)(x),
            P.FFTWithSize(rank, False, False, norm)(x),
        )
        restored = P.FFTWithSize(rank, True, True, norm, signal_sizes=shape)(half)
        return half, whole, restored, P.FFTWithSize(rank, True, False, norm)(whole)

    options = {"axes": range(1, rank + 1), "norm": norm}
    expected = np.fft.rfftn(x, **options), np.fft.fftn(x, **options), x, x
    for got, want in zip(run(transforms, x), expected, strict=True):
        assert_allclose(got, want, atol=1e-4)


def test_log_gamma_and_its_slope(run, gradient):
    x = np.logspace(-8, 8, 33)
    assert_allclose(run(P.Mvlgamma(1), x), scipy.special.gammaln(x), rtol=1e-12, atol=1e-13)
    assert_allclose(gradient(P.Mvlgamma(1), x), scipy.special.digamma(x), rtol=1e-12)


def test_gamma_sample_moves_with_its_quantile(run):
    alpha, quantile = np.logspace(-1.5, 4, 12)[:, None], np.array([1e-4, 0.1, 0.5, 0.9, 0.9999])
    sample, h = scipy.stats.gamma.ppf(quantile, alpha), alpha * 1e-6
    above, below = (scipy.stats.gamma.ppf(quantile, alpha + step) for step in (h, -h))
    assert_allclose(run(P.RandomGammaGrad(), alpha, sample), (above - below) / (2 * h), rtol=1e-6)


def test_first_adam_step_moves_each_weight_by_the_rate(run):
    var, g, zero = normal(4), normal(4, seed=1), np.zeros(4)
    new = run(lambda w, g: P.Adam()(w, zero, zero, 0.9, 0.99, 0.1, 0.9, 0.99, 0.0, g), var, g)
    assert_allclose(new, [var - 0.1 * np.sign(g), 0.1 * g, 0.01 * g * g])


def test_momentum_and_rms_prop_steps():
    one = np.ones(1)
    assert_allclose(P.ApplyMomentum()(one, 2 * one, 0.1, 3 * one, 0.5), [[0.6], [4]])
    assert_allclose(
        P.ApplyMomentum(use_nesterov=True)(one, 2 * one, 0.1, 3 * one, 0.5), [[0.5], [4]]
    )
    new = P.ApplyCenteredRMSProp()(one, one, 5 * one, one, 3 * one, 0.2, 0.5, 0.1, 1.0)
    assert_allclose(new, [[0.6], [2], [7], [0.4]])


def test_per_channel_quantization_is_per_layer_on_each_channel():
    x, low, high = normal(6, 2), np.array([-1.0, -0.2]), np.array([0.5, 2.0])
    columns = [P.FakeQuantWithMinMaxVars(3)(x[:, k], low[k], high[k]) for k in range(2)]
    assert_array_equal(P.FakeQuantWithMinMaxVarsPerChannel(3)(x, low, high).T, columns)


X, DY, STEP = normal(3, 2, 2, 2), normal(3, 2, 2, 2, seed=1), np.array([4])
BETA, GAMMA, MEAN, RUNNING_MEAN = normal(4, 2, seed=2)
STD, RUNNING_STD = np.exp(normal(2, 2, seed=3))


def test_folding_from_sums_agrees_with_folding_from_the_batch():
    axes = (0, 2, 3)
    _, *folded, mean, variance = P.BatchNormFoldD()(X, X.sum(axes), (X * X).sum(axes), MEAN, STD)
    assert_allclose(folded, P.BatchNormFold(freeze_bn=9)(X, MEAN, STD, STEP))
    assert_allclose(mean, 0.9 * MEAN + 0.1 * X.mean(axes))
    assert_allclose(variance, 0.9 * STD + 0.1 * X.var(axes, ddof=1))


@pytest.mark.parametrize("freeze_bn", [4, 5])
def test_folding_gradient_operators_are_the_derivatives(freeze_bn):
    statistics = P.BatchNormFold(freeze_bn=freeze_bn)
    (mean, std), pullback = irc.vjp(lambda x: statistics(x, MEAN, STD, STEP)[:2], X)
    dx = P.BatchNormFoldGrad(freeze_bn=freeze_bn)(BETA, GAMMA, X, mean, std, STEP)
    assert_allclose(dx, pullback((BETA, GAMMA))[0], atol=1e-12)

    rest = RUNNING_STD, RUNNING_MEAN, STEP
    _, pullback = irc.vjp(
        lambda *xs: P.BatchNormFold2(freeze_bn)(*xs, *rest), X, BETA, GAMMA, STD, MEAN
    )
    d_std, d_mean, d_beta, d_gamma, dx = P.BatchNormFold2Grad(freeze_bn)(
        DY, X, GAMMA, STD, MEAN, *rest
    )
    for got, expected in zip((dx, d_beta, d_gamma, d_std, d_mean), pullback(DY), strict=True):
        assert_allclose(got, expected, atol=1e-12)


POINTS = normal(3, 2)
COMPANIONS = {
    "CorrectionMulGrad": (
        lambda s: P.CorrectionMul(1)(X, s, STD),
        GAMMA,
        lambda s, y, dy: P.CorrectionMulGrad(1)(dy, X, s, STD)[1],
    ),
    "CdistGrad": (
        lambda x: P.Cdist(3.0)(x, X[0, 0]),
        POINTS,
        lambda x, y, dy: P.CdistGrad(3.0)(dy, x, X[0, 0], y),
    ),
    "PdistGrad": (P.Pdist(), POINTS, lambda x, y, dy: P.PdistGrad()(dy, x, y)),
    "PadV3Grad": (
        lambda x: P.PadV3("edge")(x, (3, 0, -1, 1)),
        POINTS,
        lambda x, y, dy: P.PadV3Grad("edge")(dy, (3, 0, -1, 1)),
    ),
}


@pytest.mark.parametrize("name", COMPANIONS)
def test_gradient_operator_is_the_derivative(name):
    forward, x, companion = COMPANIONS[name]
    y, pullback = irc.vjp(forward, x)
    dy = normal(*y.shape, seed=5)
    assert_allclose(companion(x, y, dy), pullback(dy)[0], atol=1e-12)
