"""Samples of norms, spreads and running sums of exponentials."""

import math

import numpy as np

from irc.ops.cases import case, complex_normal, distinct, normal

_SHORT_AND_LONG = np.array([[0.3, -0.2, 0.4], [2.0, 1.0, -1.5]])

SAMPLES = {
    "LpNorm": [
        case(distinct(2, 3), axis=1, p=3),
        case(distinct(2, 2), axis=(), p=1, keep_dims=True),
        case(distinct(2, 2), axis=0, p=math.inf),
    ],
    "EuclideanNorm": [case(normal(2, 3), (1,)), case(complex_normal(2, 2), (), keep_dims=True)],
    "ClipByNorm": [case(_SHORT_AND_LONG, np.array([1.2]), axis=1), case(normal(2), 0.1, axis=())],
    "Renorm": [
        case(distinct(3), p=2, dim=0, maxnorm=0.2),
        case(_SHORT_AND_LONG, p=3, dim=0, maxnorm=1.0),
        case(complex_normal(2, 2), p=1, dim=-1, maxnorm=0.1),
    ],
    "ReduceStd": [case(normal(2, 3), axis=1), case(normal(2, 2), unbiased=False, keep_dims=True)],
    "CountNonZero": [case(distinct(2, 2), dims=1)],
    "CumulativeLogsumexp": [
        case(normal(3, 2), 0),
        case(normal(2, 3), -1, exclusive=True, reverse=True),
    ],
    "CumulativeLogsumexpGrad": [case(normal(3), 0, normal(3))],
}
