"""Unusual dtypes, shapes and magnitudes that the operators accept, with the right values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irc
from irc import ops as P
from tests import paths

INF = np.inf


def half(*values):
    return np.array(values, "float16")


def single(*values):
    return np.array(values, "float32")


def ints(*values):
    return np.array(values, "int32")


VALUES = [
    (P.Pow(), (ints(2, 1, -1, -1, -2), ints(-1, -2, -3, -2, 3)), ints(0, 1, -1, 1, -8)),
    (P.Abs(), (np.array([True, False]),), np.array([True, False])),
    (P.Sign(), (np.complex64([3 + 4j, 0]),), np.complex64([0.6 + 0.8j, 0])),
    (P.Complex(), (half(1, 2), half(3)), np.complex64([1 + 3j, 2 + 3j])),
    (P.Addcmul(), (half(1), half(300), half(400), single(0.5)), half(60001)),
    (P.Addcmul(), (ints(1), ints(2), ints(3), single(2)), ints(13)),
    (P.Addcdiv(), (half(0), half(1e-3), half(6e4), half(6e4)), half(1e-3)),
    (P.Lerp(), (half(-6e4), half(6e4), half(0.75)), half(3e4)),
    (lambda *xs: P.AddN()(xs), (half(6e4), half(6e4), half(-6e4)), half(6e4)),
    (lambda x: P.ReduceSum()(x, (1, -1)), (single([1, 2], [3, 4]),), single(3, 7)),
    (
        lambda *xs: P.MaximumGrad(grad_x=False)(*xs)[0],
        (single(2, 0), single(1, 1), single(5, 7)),
        single(5, 0),
    ),
]

GRADIENTS = [
    (P.Exp(), (half(12, -18),), half(1e-4, 6e4), ([16.28, 9.138e-4],)),
    (P.Pow(), (single(-2, INF), single(3, -1)), single(1, 1), ([12, 0], [0, 0])),
    (P.Atan2(), (single(1, INF), single(-INF, INF)), single(1, 1), ([0, 0], [0, 0])),
    (P.DivNoNan(), (single(INF), single(0)), single(1), ([0], [0])),
    (P.Xdivy(), (half(4, -3), half(1)), half(3e4, 3e4), ([3e4, 3e4], [-3e4])),
    (P.RsqrtGrad(), (half(50), half(1e-3)), half(1), ([-3.75], [-62500])),
    (P.Sign(), (np.complex64([2, 0]),), np.complex64([1 + 1j, 1]), ([0.5j, 0],)),
    (P.Assign(), (np.float32(1), single(2)), np.float32(3), (0, [3])),
    (P.AssignSub(), (np.float32(1), single(2)), np.float32(3), (3, [-3])),
    (
        lambda x: P.PadV3("edge")(x, (1, 0, 1, 0)),
        (half([1]),),
        half([6e4, 6e4], [-6e4, -5e4]),
        ([[1e4]],),
    ),
    (
        lambda x: P.MirrorPad("SYMMETRIC")(x, ((1, 0), (1, 0))),
        (half([1]),),
        half([6e4, -6e4], [6e4, -5e4]),
        ([[1e4]],),
    ),
    (P.MatrixSolve(), (half([0.25]), half([0.01])), half([3e4]), ([[-4800]], [[INF]])),
]


@pytest.mark.parametrize(("op", "inputs", "expected"), VALUES)
def test_value(run, op, inputs, expected):
    got = run(op, *inputs)
    assert got.dtype == expected.dtype
    assert_allclose(got, expected, rtol=2e-3)


@pytest.mark.parametrize(("op", "inputs", "dout", "expected"), GRADIENTS)
def test_gradient(run, op, inputs, dout, expected):
    gradients = run(lambda dout, *xs: irc.vjp(op, *xs)[1](dout), dout, *inputs)
    for got, x, want in zip(gradients, inputs, expected, strict=True):
        assert (got.dtype, got.shape) == (x.dtype, x.shape)
        assert_allclose(got, want, rtol=1e-2)


def test_gather_from_no_rows(gradient):
    x = np.ones((0, 3), "float32")
    assert gradient(lambda x, index: P.Gather()(x, index, 1), x, np.int32(0)).shape == (0, 3)


def test_frozen_folding_cancels_before_it_rounds(run):
    def folded(running_std):
        one, zero = half(1), half(0)
        return P.BatchNormFold2()(half([1e3]), zero, one, one, zero, running_std, one, ints(1))

    (got,) = run(lambda std, dout: irc.vjp(folded, std)[1](dout), half(0.5), half([100]))
    assert_allclose(got, [400], rtol=1e-2)


def test_zero_to_a_negative_integer_power_is_refused(run):
    with pytest.raises(irc.Error):
        run(P.Pow(), ints(0, 2), ints(-1, 2))


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        (P.Unstack(), (np.ones((0, 3)),)),
        (P.Sub(), (single(2), np.array([True]))),
        (P.Sign(), (np.complex64([2]),)),
        (P.Abs(), (np.array([True]),)),
    ],
)
def test_rule_file_gives_a_gradient_like_each_input(op, inputs):
    out = op(*inputs)
    rule = irc.load(paths.ROOT / "generated" / f"{op.name}_bprop.mindir")
    for got, x in zip(rule.bind(op)(*inputs, out, out), inputs, strict=True):
        assert (got.dtype, got.shape) == (x.dtype, x.shape)


def test_equal_singular_values_never_give_a_wrong_finite_gradient():
    def distance_from_rotation(x):
        s, u, v = P.Svd()(x)
        return ((u * (s - 1)) @ v.T)[0, 1]

    assert np.isnan(irc.grad(distance_from_rotation)(np.eye(2))).any()  # the limit is 1/2, not 0
    assert_allclose(irc.grad(lambda x: P.Svd()(x)[0].sum())(np.eye(2)), np.eye(2))
