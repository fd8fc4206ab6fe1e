"""Samples of gathers, scatters and sparse operators."""

import numpy as np

from irc.ops.cases import case, distinct, each, integers, mask, normal, uniform

_ROWS = np.array([0, 2, 0, -1])
_POINTS = np.array([[0, 1], [2, -1], [0, 1]])
_MASK = np.array([True, False, True])
_ENTRIES = np.array([[0, 1], [0, 3], [2, 0], [3, 2]])

SAMPLES = {
    "Gather": [
        case(normal(3, 2), _ROWS, 0),
        case(normal(2, 3), np.array(1), -1),
        case(normal(2, 2, 3), integers(0, 3, 2, 2, 2), 2, batch_dims=1),
    ],
    "SparseGatherV2": [case(normal(3, 2), _ROWS, 0), case(normal(2, 3, 2), np.array(1), 1)],
    "EmbeddingLookup": [case(normal(3, 2), np.array([[2, 4], [9, 0], [2, 3]]), 2)],
    "GatherD": [
        case(normal(2, 3), -1, integers(-3, 3, 2, 4)),
        case(normal(3, 3), 0, integers(0, 3, 2, 2)),
    ],
    "GatherDGrad": [case(integers(0, 3, 2, 2), normal(2, 2), dim=0, shape=(3, 3))],
    "GatherDGradV2": [case(normal(2, 3), 1, integers(0, 3, 2, 4), normal(2, 4))],
    "GatherNd": [case(normal(3, 2), _POINTS), case(normal(3, 2), integers(0, 3, 2, 2, 1))],
    "MaskedSelect": [case(normal(2, 3), _MASK), case(normal(3), mask(2, 3))],
    "MaskedSelectGrad": [case(normal(2, 3), _MASK, normal(4))],
    "ScatterNd": [case(_POINTS, normal(3), (3, 2)), case(_ROWS[:, None], normal(4, 2), (3, 2))],
    **each(
        "ScatterUpdate ScatterAdd ScatterSub ScatterMax ScatterMin",
        [case(uniform(-0.05, 0.05, 3, 2), _ROWS, distinct(4, 2))],
    ),
    **each(
        "ScatterNdUpdate ScatterNdAdd ScatterNdSub ScatterNonAliasingAdd TensorScatterUpdate "
        "TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin",
        [
            case(uniform(-0.05, 0.05, 3, 2), _POINTS, distinct(3)),
            case(uniform(-0.05, 0.05, 3, 2), _ROWS[:, None], distinct(4, 2)),
        ],
    ),
    "TensorScatterElements": [
        case(normal(3, 3), integers(-3, 3, 4, 2), normal(4, 2)),
        case(normal(2, 2), integers(0, 2, 2, 3), normal(2, 3), axis=-1, reduction="add"),
    ],
    "IndexAdd": [case(normal(2, 3), _ROWS, normal(2, 4), axis=1)],
    "UnsortedSegmentSum": [
        case(normal(4, 2), _ROWS, 3),
        case(normal(2, 2), integers(0, 4, 2, 2), 3),
    ],
    **each(
        "UnsortedSegmentMax UnsortedSegmentMin", [case(distinct(4, 2), np.array([0, 1, 0, -1]), 2)]
    ),
    "SparseFillEmptyRows": [case(_ENTRIES[::-1], normal(4), np.array([5, 4]), normal())],
    "SparseFillEmptyRowsGrad": [case(np.array([0, 3, 1]), normal(5))],
    "SparseSlice": [
        case(_ENTRIES, normal(4), np.array([4, 4]), np.array([0, 1]), np.array([9, 2]))
    ],
    "SparseSliceGrad": [case(normal(2), _ENTRIES, np.array([0, 1]), np.array([[0, 0], [3, 1]]))],
}
