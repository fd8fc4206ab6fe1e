"""Samples of the primitives that operators reach only in a gradient, or when a size is unknown."""

import numpy as np

from irc.ops.cases import case, complex_normal, normal

_RANK_ONE = np.outer([1.0, -2.0, 0.5], [2.0, 1.0, -1.0])

SAMPLES = {
    "CoreCofactors": [
        case(normal(2, 3, 3)),
        case(normal(2, 2)),
        case(normal(1, 1)),
        case(complex_normal(3, 3)),
        case(_RANK_ONE),
    ],
    "CoreSumTo": [case(normal(2, 3), shape=(1, 3)), case(normal(2, 3), shape=(2, 3))],
}
