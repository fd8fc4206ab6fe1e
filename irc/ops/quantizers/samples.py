"""Samples of the quantizers with learned or tracked ranges."""

import numpy as np

from irc.ops.cases import case, each, mask, normal

_X = np.array([[-1.625, 0.375], [0.6875, 2.5]])
_LOW, _HIGH, _LEVELS = np.array([-1.25, -0.5]), np.array([1.5, 1.25]), np.array([7.0])

SAMPLES = {
    "MinMaxUpdatePerLayer": [case(_X, _LOW[:1], _HIGH[:1])],
    "MinMaxUpdatePerChannel": [case(_X, _LOW, _HIGH, ema=True, ema_decay=0.5)],
    "FakeLearnedScaleQuantPerLayer": [case(_X, _HIGH[:1], _LEVELS)],
    "FakeLearnedScaleQuantPerLayerGrad": [case(normal(2, 2), _X, _HIGH[:1], _LEVELS)],
    "FakeLearnedScaleQuantPerChannel": [case(_X, _HIGH, _LEVELS, neg_trunc=True)],
    "FakeLearnedScaleQuantPerChannelGrad": [case(normal(2, 2), _X, _HIGH, _LEVELS, channel_axis=0)],
    "ActsULQ": [
        case(_X, _LOW[:1], _HIGH[:1], num_bits=3),
        case(_X, _LOW[:1], _HIGH[:1], num_bits=3, fixed_min=True),
    ],
    "ActsULQInputGrad": [case(normal(3), mask(3), mask(3))],
    **each("ActULQClampMinGrad ActULQClampMaxGrad", [case(normal(3), mask(3), normal(3))]),
    "WtsARQ": [case(_X, _LOW, _HIGH, num_bits=3, offset_flag=False)],
}
