"""Samples of the dropouts."""

import numpy as np

from irc.ops.cases import case, integers, normal, uniform

_X = normal(3, 4)

SAMPLES = {
    "Dropout": [case(_X, keep_prob=0.6, Seed0=1), case(_X, np.array(7), Seed1=2)],
    "DropoutGrad": [case(_X, np.eye(3, 4), keep_prob=0.8)],
    "Dropout2D": [
        case(normal(2, 3, 1, 2), seed=1),
        case(normal(1, 2, 1, 1), keep_prob=0.0, seed=1),
    ],
    "Dropout3D": [case(normal(2, 3, 1, 2, 1), keep_prob=0.7, seed=1)],
    "DropoutGenMask": [case((3, 4), 0.5, Seed0=1)],
    "DropoutDoMask": [
        case(_X, integers(0, 256, 16, dtype="uint8"), 0.5),
        case(_X, integers(0, 256, 2, dtype="uint8"), uniform(0.4, 0.8)),
    ],
}
