"""Samples of reductions and of the operators that order elements."""

import numpy as np

from irc.ops.cases import case, complex_normal, distinct, each, integers, mask, normal

_REDUCED = [
    case(distinct(2, 3)),
    case(distinct(2, 3), -1, keep_dims=True),
    case(distinct(2, 2, 2), (0, 2)),
    case(normal(), ()),
]
_RUNNING = [
    case(normal(2, 3), 1),
    case(normal(3, 2), 0, exclusive=True),
    case(normal(4), -1, exclusive=True, reverse=True),
    case(complex_normal(3), 0, reverse=True),
]
_WITH_ZEROS = np.array([[2.0, 0.0, 3.0], [0.0, 0.0, 1.5]])

SAMPLES = {
    "ReduceSum": [*_REDUCED, case(normal(2), (), skip_mode=True)],
    "ReduceMean": [*_REDUCED, case(integers(-9, 9, 2, 3), 1)],
    "ReduceProd": [*_REDUCED, case(_WITH_ZEROS, 1), case(complex_normal(3))],
    **each("ReduceMax ReduceMin", _REDUCED),
    **each("ReduceAll ReduceAny", [case(mask(2, 3)), case(mask(2, 3), 0, keep_dims=True)]),
    "CumSum": _RUNNING,
    "CumProd": [*_RUNNING, case(_WITH_ZEROS, 1)],
    **each(
        "Argmax Argmin",
        [case(distinct(2, 3)), case(distinct(2, 3), axis=0, output_type=np.dtype("int64"))],
    ),
    **each(
        "ArgMaxWithValue ArgMinWithValue",
        [case(distinct(2, 3)), case(distinct(2, 3), axis=-1, keep_dims=True), case(normal())],
    ),
    "SquareSumAll": [case(normal(2, 2), normal(2, 2))],
    "Sort": [case(distinct(2, 3)), case(distinct(3, 2), axis=0, descending=True)],
    "TopK": [case(distinct(2, 4), 2), case(distinct(3), 3, sorted=False)],
    "NthElement": [case(distinct(2, 4), 1), case(distinct(3), np.array(0), reverse=True)],
    "Median": [
        case(distinct(3, 2)),
        case(distinct(2, 4), axis=-1, keep_dims=True),
        case(distinct(2, 3), global_median=True),
    ],
    "MedianGrad": [case(normal(2), normal(3, 2), normal(2), np.array([1, 0]))],
    "Unique": [case(distinct(4)), case(integers(0, 3, 6))],
    "UniqueGrad": [case((normal(2), np.array([0, 0, 0])), (normal(2), np.array([0, 1, 0])))],
    "CumProdGrad": [
        case(normal(2, 3), normal(2, 3), 1),
        case(normal(3), normal(3), 0, exclusive=True, reverse=True),
    ],
}
