"""Samples of updates and segment reductions."""

import numpy as np

from irc.ops.cases import case, complex_normal, distinct, each, normal, positive

_REPEATED = np.array([[2], [0], [2]])
_WITH_ZEROS, _IDS = np.array([0.0, 1.5, -2.0, 0.5, 3.0]), np.array([2, 0, 2, -1, 2])

SAMPLES = {
    "Fills": [case(normal(2), normal())],
    "IndexFill": [case(normal(2, 3), -1, np.array([2, 0, -1]), normal())],
    "IndexPut": [
        case(normal(3, 2), normal(2), [np.array([2, 0, -1])]),
        case(normal(2, 2), normal(3), (np.array([1, 0, 1]), np.array([1])), accumulate=1),
    ],
    **each("InplaceAdd InplaceSub InplaceUpdate", [case(normal(3), normal(3), indices=(2, 0, 2))]),
    "InplaceUpdateV2": [case(normal(3, 2), 1, normal(1, 2))],
    "InplaceIndexAdd": [case(normal(2, 3), np.array([2, 2]), normal(2, 2), axis=1)],
    "ScatterAddWithAxis": [case(normal(2, 3), np.array([[2, 2]]), normal(1, 2), axis=1)],
    "MaskedScatter": [case(normal(2, 2), np.array([False, True]), normal(3))],
    "TensorCopySlices": [case(normal(3, 3), normal(2, 1), (0, 1), (3, 2), (2, 1))],
    "TensorScatterMul": [
        case(normal(3), _REPEATED, _WITH_ZEROS[:3]),
        case(complex_normal(3, 2), _REPEATED, complex_normal(3, 2)),
    ],
    "TensorScatterMulGrad": [case(normal(3), _REPEATED, normal(3), normal(3))],
    "TensorScatterDiv": [
        case(normal(3), _REPEATED, positive(3)),
        case(complex_normal(3), _REPEATED, complex_normal(3)),
    ],
    **each(
        "SegmentSum SegmentMean SegmentMax SegmentMin", [case(distinct(3, 2), np.array([0, 0, 2]))]
    ),
    "UnsortedSegmentProd": [case(_WITH_ZEROS, _IDS, 3)],
    "UnsortedSegmentProdGrad": [case(complex_normal(5), _IDS, complex_normal(3))],
}
