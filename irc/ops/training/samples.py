"""Samples of fake quantization, batch-norm folding and optimizer steps."""

import numpy as np

from irc.ops.cases import case, normal, positive, uniform

_RANGE = (np.array([-0.7]), np.array([1.1]))
_RANGES = (np.array([-0.7, -1.3, 0.0]), np.array([1.1, 0.4, 0.9]))
_X, _BATCH, _MEAN, _STD = normal(2, 3), normal(2, 2, 1, 2), normal(2), positive(2)
_STEP = np.array([3], "int32")
_PHASES = (10, 3)
_RATE, _DECAY = uniform(0.1, 0.2), uniform(0.7, 0.9)

SAMPLES = {
    "FakeQuantPerLayer": [
        case(_X, *_RANGE, num_bits=3),
        case(_X, *_RANGE, num_bits=3, symmetric=True, narrow_range=True),
    ],
    "FakeQuantPerLayerGrad": [case(_X, _X, *_RANGE, num_bits=3)],
    "FakeQuantPerChannel": [
        case(_X, *_RANGES, num_bits=3),
        case(normal(3, 2), *_RANGES, num_bits=2, channel_axis=0),
    ],
    "FakeQuantPerChannelGrad": [case(_X, _X, *_RANGES, num_bits=3)],
    "FakeQuantWithMinMaxVars": [case(_X, *_RANGE, num_bits=3, narrow_range=True)],
    "FakeQuantWithMinMaxVarsGradient": [case(_X, _X, *_RANGE)],
    "FakeQuantWithMinMaxVarsPerChannel": [case(_X, *_RANGES, num_bits=3)],
    "FakeQuantWithMinMaxVarsPerChannelGradient": [case(_X, _X, *_RANGES)],
    "BatchNormFold": [case(_BATCH, _MEAN, _STD, _STEP, freeze_bn=n) for n in _PHASES],
    "BatchNormFoldGrad": [
        case(_MEAN, _MEAN, _BATCH, _MEAN, _STD, _STEP, freeze_bn=n) for n in _PHASES
    ],
    "BatchNormFoldD": [case(_BATCH, _MEAN, uniform(5, 8, 2), _MEAN, _STD)],
    "BatchNormFoldGradD": [case(_MEAN, _MEAN, _BATCH, _MEAN, _STD)],
    "BatchNormFold2": [
        case(_BATCH, _MEAN, _MEAN, _STD, _MEAN, _STD, _MEAN, _STEP, freeze_bn=n) for n in _PHASES
    ],
    "BatchNormFold2Grad": [
        case(_BATCH, _BATCH, _MEAN, _STD, _MEAN, _STD, _MEAN, _STEP, freeze_bn=n) for n in _PHASES
    ],
    "BatchNormFold2D": [case(_BATCH, _MEAN, _MEAN, _STD, _MEAN, _STD)],
    "BatchNormFold2GradReduce": [case(_BATCH, _BATCH)],
    "BatchNormFold2GradD": [case(_BATCH, _MEAN, _MEAN, _MEAN, _STD, _MEAN, _STD)],
    "CorrectionMul": [case(_X, _STD, _STD), case(_BATCH, _STD, _STD, channel_axis=1)],
    "CorrectionMulGrad": [case(_X, _X, _STD, _STD)],
    "CorrectionMulGradReduce": [case(_BATCH, channel_axis=1)],
    "Adam": [
        case(_MEAN, _MEAN, _STD, _DECAY, _DECAY, _RATE, _DECAY, _DECAY, 1e-3, _MEAN, use_nesterov=n)
        for n in (False, True)
    ],
    "ApplyMomentum": [
        case(_MEAN, _MEAN, _RATE, _MEAN, _DECAY),
        case(_MEAN, _MEAN, 0.1, _MEAN, 0.9, use_nesterov=True, gradient_scale=0.5),
    ],
    "ApplyCenteredRMSProp": [
        case(_MEAN, uniform(-0.3, 0.3, 2), _STD, _MEAN, _MEAN, _RATE, _DECAY, _DECAY, 1e-3)
    ],
}
