"""Samples of matrix operators, Fourier transforms and distances."""

import math

import numpy as np

from irc.ops.cases import Draw, case, complex_normal, distinct, normal, positive, uniform


def _dominant(*shape: int) -> Draw:
    """Well-conditioned matrices, whose symmetric part is positive definite."""
    return Draw(lambda rng: rng.uniform(-0.5, 0.5, shape) + 2 * np.eye(shape[-1]))


def _spread_spectrum(*shape: int) -> Draw:
    """Matrices whose singular values are well apart."""
    scales = np.eye(shape[-2], shape[-1]) * np.arange(shape[-1], 0, -1)
    return Draw(lambda rng: rng.uniform(0.1, 0.3, shape) + scales)


def _boxes(count: int) -> Draw:
    return Draw(lambda rng: rng.uniform(0, 2, (count, 4)) + np.array([0, 0, 3, 3]))


_COMPLEX_MATRIX = Draw(lambda rng: rng.uniform(-0.5, 0.5, (2, 2, 2)) @ [1, 1j] + 2 * np.eye(2))
_SINGULAR = np.array([[1.0, 2.0, 3.0], [2.0, 4.0, 6.0], [1.0, 0.0, 1.0]])
_FLIPS = [
    {},
    {"transpose_a": True},
    {"transpose_b": True},
    {"transpose_a": True, "transpose_b": True},
]
_ORDERS = (2.0, 1.0, 0.5, 3.0, math.inf)

SAMPLES = {
    "MatMul": [
        case(normal(2, 3), normal(3, 2)),
        *(case(complex_normal(2, 2), complex_normal(2, 2), **flips) for flips in _FLIPS),
    ],
    "BatchMatMul": [
        case(normal(2, 2, 3), normal(3, 2)),
        case(normal(2, 1, 3, 2), normal(2, 1, 3), transpose_a=True, transpose_b=True),
    ],
    "Einsum": [
        case((normal(2, 3), normal(3, 2)), equation="ij,jk"),
        case((normal(2, 2, 2),), equation="iij->ji"),
        case((normal(2, 3), normal(3, 2), complex_normal(1)), equation="...i,ij,j->...j"),
    ],
    "EinsumGrad": [case((normal(2, 3), normal(3)), normal(2), equation="ij,j->i")],
    "MatrixInverse": [case(_dominant(2, 3, 3)), case(_COMPLEX_MATRIX, adjoint=True)],
    "MatrixSolve": [
        case(_dominant(2, 2, 2), normal(2, 2, 1)),
        case(_COMPLEX_MATRIX, complex_normal(2, 2), adjoint=True),
    ],
    "MatrixDeterminant": [
        case(normal(2, 2, 2)),
        case(normal(1, 1)),
        case(_SINGULAR),
        case(_COMPLEX_MATRIX),
    ],
    "Cholesky": [case(_dominant(3, 3)), case(_dominant(2, 2, 2), upper=True)],
    "CholeskyGrad": [case(_dominant(3, 3), normal(3, 3))],
    "Svd": [
        case(_spread_spectrum(2, 3, 2), compute_uv=False),
        case(_spread_spectrum(2, 2)),
        case(_spread_spectrum(4, 2)),
        case(_spread_spectrum(2, 3), full_matrices=True),
    ],
    "FFTWithSize": [
        case(complex_normal(2, 3), signal_ndim=2, inverse=False, real=False),
        case(complex_normal(2, 4), signal_ndim=1, inverse=True, real=False, norm="ortho"),
        case(normal(2, 4), signal_ndim=1, inverse=False, real=True, norm="forward"),
        case(normal(3), signal_ndim=1, inverse=False, real=True, onesided=False),
        case(complex_normal(2, 3), signal_ndim=2, inverse=True, real=True),
        case(complex_normal(2), signal_ndim=1, inverse=True, real=True, signal_sizes=(3,)),
    ],
    "Cdist": [case(distinct(2, 3), uniform(-0.02, 0.01, 2, 1, 3), p=p) for p in (*_ORDERS, 0.0)],
    "CdistGrad": [case(normal(2, 2), normal(2, 3), normal(2, 3), positive(2, 2))],
    "Pdist": [case(np.array([[0.1, 1.0], [0.9, -0.5], [-1.7, 0.2]]), p=p) for p in _ORDERS],
    "PdistGrad": [case(normal(3), normal(3, 2), positive(3))],
    "IOU": [case(_boxes(2), _boxes(3)), case(_boxes(2), _boxes(1), mode="iof")],
    "IOUGrad": [case(normal(3, 2), _boxes(2), _boxes(3))],
}
