"""Spellings and corner values on which irc follows what MindSpore 2.0 does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import irc
from irc import ops as P
from irc.ops.base import Attributes


def test_tanh_grad_leaves_conjugating_to_its_caller():
    y, dy, dout = np.complex128([[0.5 + 1j], [2 - 1j], [0.3 + 0.7j]])
    out, pullback = irc.vjp(P.TanhGrad(), y, dy)
    assert_allclose(out, dy * (1 - y * y))
    assert_allclose(pullback(dout), dout * np.conj([-2 * y * dy, 1 - y * y]))


def test_instance_norm_v2_infers_with_the_given_statistics(run, normal):
    x, dy = normal(2, 3, 2, 2), normal(2, 3, 2, 2)
    gamma, beta, mean, spread = (normal(2, 3, 1, 1) for _ in range(4))
    variance, settings = spread**2, {"is_training": False, "epsilon": 0.1}
    y, *saved = run(P.InstanceNormV2(**settings), x, gamma, beta, mean, variance)
    gain = gamma / np.sqrt(variance + 0.1)
    assert_allclose(y, (x - mean) * gain + beta, atol=1e-5)
    dx = P.InstanceNormV2Grad(**settings)(dy, x, gamma, mean, variance, *saved)[0]
    assert_allclose(dx, dy * gain, atol=1e-5)


def test_rules_see_bias_add_grad_on_volumes_as_channels_first():
    assert Attributes(P.BiasAddGrad("NCDHW")).get("format") == "NCHW"


def test_max_pool_3d_takes_three_pads_and_the_mode_calculated(normal):
    x, pads = normal(1, 1, 3, 4, 3), (1, 1, 0, 0, 1, 1)
    y, pullback = irc.vjp(P.MaxPool3D(2, 2, "pad", pads), x)
    assert_array_equal(P.MaxPool3D(2, 2, "pad", (1, 0, 1))(x), y)
    assert_array_equal(P.MaxPool3DGrad(2, 2, "CALCULATED", pads)(x, y, y), pullback(y)[0])


def test_unpooling_reads_full_length_sizes_in_its_data_format():
    x, at = np.ones((1, 1, 2, 1), "float32"), np.int64([1, 2]).reshape(1, 1, 2, 1)
    settings = {"ksize": (1, 1, 2, 1), "pads": (1, 0, 0, 1), "data_format": "NHWC"}
    y = P.MaxUnpool2D(**settings)(x, at)
    assert_array_equal(y[0, :, :, 0], [[0, 1, 1, 0]])
    assert_array_equal(P.MaxUnpool2DGrad(**settings)(x, y, at), x)


def test_circular_padding_crops_before_it_wraps(run):
    x, pad = np.float32([[[0, 1, 2, 3]]]), P.PadV3("circular")
    assert_array_equal(run(lambda x: pad(x, (-1, 2)), x).ravel(), [1, 2, 3, 1, 2])
    assert_array_equal(run(lambda x: pad(x, (2, -1)), x).ravel(), [1, 2, 0, 1, 2])
    with pytest.raises(irc.Error, match="too wide"):
        pad(x, (-3, 2))


def test_hard_shrink_with_a_negative_threshold_keeps_everything():
    x = np.float32([-0.5, 0.25])
    assert_array_equal(P.HShrink(-1.0)(x), x)


def test_selu_and_channel_dropout_take_integers(run):
    y = run(P.SeLU(), np.int32([-60, 0, 30]))
    assert_array_equal(y, np.int32([-1, 0, 31]), strict=True)
    y, kept = run(P.Dropout2D(0.5, seed=1), np.full((4, 4, 1, 1), 3, "int32"))
    assert_array_equal(y, np.int32(6) * kept, strict=True)
