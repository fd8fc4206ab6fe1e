"""Samples of random operators, with seeds so that they repeat."""

import numpy as np

from irc.ops.cases import case, normal, positive, uniform

_BOUNDS = (np.array([-0.5, 3.0]), np.array(4.5))

SAMPLES = {
    "Bernoulli": [case(normal(4), uniform(0.2, 0.8, 4), seed=0)],
    "LogNormalReverse": [case(normal(3), std=0.5, seed=1)],
    "ParameterizedTruncatedNormal": [case((2, 2), normal(), positive(2), *_BOUNDS, seed=1)],
    "ParameterizedTruncatedNormalGrad": [
        case(normal(), positive(2), *_BOUNDS, np.array([0.25, 3.5]), normal(2))
    ],
}
