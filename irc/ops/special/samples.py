"""Samples of the special functions and of colour conversion."""

import numpy as np

from irc.ops.cases import case, complex_normal, distinct, each, normal, positive, uniform

_EITHER_SIDE = np.array([-2.4, 0.3, 7.5])
_NEAR_AND_FAR = np.array([0.75, 5.5])
_SHAPES = np.array([0.75, 6.0])

SAMPLES = {
    **each("Lgamma Digamma", [case(_EITHER_SIDE)]),
    "Polygamma": [case(np.array([0, 2]), positive(2))],
    **each("Zeta ZetaGradS", [case(uniform(1.5, 4, 2), positive(2, 1))]),
    **each("Igamma Igammac IgammaGradA", [case(_SHAPES, uniform(1.5, 3, 1))]),
    **each("Betainc BetaincGradAB", [case(_SHAPES, positive(1), uniform(0.5, 0.7, 2))]),
    "Erfinv": [case(np.array([-0.875, 0.25]))],
    **each("BesselJ0 BesselJ1 BesselI0 BesselI1 BesselI0e BesselI1e", [case(_EITHER_SIDE)]),
    **each("BesselY0 BesselY1 BesselK0 BesselK1 BesselK0e BesselK1e", [case(_NEAR_AND_FAR)]),
    "Sinc": [case(np.array([0.0, 0.125, -1.375])), case(complex_normal(2))],
    "SincGrad": [case(np.array([0.0, 2.375]), normal(2))],
    "Logit": [case(np.array([0.1, 0.3, 0.5, 0.78]), eps=0.2)],
    "LogitGrad": [case(normal(2), uniform(0.1, 0.9, 2))],
    **each("Hypot Polar NextAfter", [case(normal(2, 1), normal(2))]),
    "Angle": [case(complex_normal(3)), case(_EITHER_SIDE)],
    **each("Fmax Fmin", [case(distinct(3), np.array([0.0, 0.25, -0.5]))]),
    "NanToNum": [case(_EITHER_SIDE, neginf=-2.0)],
    "Trunc": [case(_EITHER_SIDE)],
    "TruncateMod": [case(_EITHER_SIDE, np.array([1.7]))],
    "Mvlgamma": [case(positive(3), p=1), case(uniform(1.5, 5, 2, 2), p=3)],
    "MvlgammaGrad": [case(normal(3), uniform(1, 4, 3), p=2)],
    "RandomGammaGrad": [case(positive(2, 1), positive(3))],
    "RGBToHSV": [
        case(np.array([[0.9, 0.5, 0.2], [0.8, 0.1, 0.4], [0.2, 0.7, 0.4], [0.3, 0.1, 0.6]]))
    ],
    "RGBToHSVGrad": [case(normal(2, 3), np.array([[0.9, 0.5, 0.2], [0.3, 0.1, 0.6]]))],
}
