"""Samples of BiasAdd and the normalization layers."""

from irc.ops.cases import Case, case, normal, positive, uniform

_X, _LAST, _C, _V = normal(2, 3, 2, 2), normal(2, 2, 2, 3), normal(3), positive(3)
_CHANNELS = (_C, _C, _C, _V)  # scale, bias, mean, variance
_ROWS, _SAVED = normal(2, 3), (positive(2, 1), normal(2, 1))
_EACH, _BLOCKED = normal(2, 3, 1, 1), normal(1, 2, 1, 1, 2)

SAMPLES: dict[str, list[Case]] = {
    "BiasAdd": [
        case(_ROWS, _C),
        case(_LAST, _C, data_format="NHWC"),
        case(normal(2, 3, 1, 2, 1), _C, data_format="NCDHW"),
    ],
    "BiasAddGrad": [case(_X), case(_LAST, data_format="NHWC")],
    "BatchNorm": [
        case(_X, *_CHANNELS),
        case(normal(4, 3), *_CHANNELS, is_training=True, epsilon=0.1, momentum=0.3),
        case(_LAST, *_CHANNELS, is_training=True, data_format="NHWC"),
    ],
    "BatchNormGrad": [
        case(_X, _X, _C, _C, _V, _C),
        case(_LAST, _LAST, _C, _C, _V, _C, is_training=True, data_format="NHWC"),
    ],
    "BatchNormGradGrad": [case(_X, _X, _C, _C, _V, _X, _C, _C, is_training=True)],
    "BNTrainingReduce": [case(_X), case(_LAST, data_format="NHWC")],
    "BNTrainingUpdateGrad": [case(_X, _X, _C, _V)],
    "BNTrainingReduceGrad": [case(_X, _X, _C, _C, _C, _C, _V)],
    "LayerNorm": [
        case(normal(2, 4), normal(4), normal(4), epsilon=0.1),
        case(normal(2, 2, 3), _C, _C, begin_params_axis=-1),
        case(normal(2, 2, 3), _ROWS, _ROWS, begin_norm_axis=2),
    ],
    "LayerNormGrad": [case(_ROWS, _ROWS, *_SAVED, _C)],
    "LayerNormGradGrad": [case(_ROWS, _ROWS, *_SAVED, _C, _ROWS, _C, _C)],
    "InstanceNorm": [case(_X, *_CHANNELS), case(normal(2, 3, 4), *_CHANNELS, epsilon=0.1)],
    "InstanceNormGrad": [case(_X, _X, _C, normal(6), positive(6))],
    "InstanceNormV2": [
        case(_X, *[_EACH] * 4),
        case(normal(1, 2, 2, 2, 2), *[_BLOCKED] * 4, epsilon=0.1),
        case(_X, *[_EACH] * 3, positive(2, 3, 1, 1), is_training=False),
    ],
    "InstanceNormV2Grad": [
        case(_X, _X, *[_EACH] * 5),
        case(_X, _X, _EACH, _EACH, positive(2, 3, 1, 1), _EACH, _EACH, is_training=False),
    ],
    "L2Normalize": [
        case(positive(2, 3)),
        case(normal(2, 2, 3), axis=(1, 2)),
        case(uniform(-0.2, 0.2, 2, 3), axis=-1, epsilon=0.5),
    ],
    "L2NormalizeGrad": [case(positive(2, 3), _ROWS, _ROWS, axis=1)],
    "LRN": [case(_X), case(normal(2, 4, 1, 2), depth_radius=1, bias=2.0, alpha=0.3, beta=0.75)],
    "LRNGrad": [case(_X, _X, _X, depth_radius=1)],
    "InstanceNormGradGrad": [case(_X, _X, _C, normal(6), positive(6), _X, _C, _C)],
    "StandardizeGrad": [case(_ROWS, _ROWS, positive(1, 3), _C, axes=0)],
}
