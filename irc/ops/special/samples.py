"""Samples of the special functions and of colour conversion."""

import numpy as np

from irc.ops.cases import case, normal, positive, uniform

SAMPLES = {
    "Mvlgamma": [case(positive(3), p=1), case(uniform(1.5, 5, 2, 2), p=3)],
    "MvlgammaGrad": [case(normal(3), uniform(1, 4, 3), p=2)],
    "RandomGammaGrad": [case(positive(2, 1), positive(3))],
    "RGBToHSV": [
        case(np.array([[0.9, 0.5, 0.2], [0.8, 0.1, 0.4], [0.2, 0.7, 0.4], [0.3, 0.1, 0.6]]))
    ],
}
