"""Samples of solvers, spectra and diagonals."""

import numpy as np

from irc.ops.cases import Draw, case, complex_normal, normal


def _graded(*shape: int, dtype: str = "float64") -> Draw:
    """Well-conditioned matrices whose eigenvalues are well apart."""
    units = [1, 1j] if dtype == "complex128" else [1, 0]
    diagonal = np.eye(shape[-2], shape[-1]) * np.arange(2, shape[-1] + 2)
    return Draw(lambda rng: rng.uniform(-0.3, 0.3, (*shape, 2)) @ units + diagonal)


_COMPLEX = _graded(2, 2, dtype="complex128")
_ROTATING = np.array([[0.5, -2.0, 0.3], [1.1, 0.4, 0.2], [0.1, -0.3, 3.0]])
_NEEDS_PIVOTING = np.array([[2.0, 1.5, 9.0], [0.1, -0.4, 1.0], [9.0, 1.0, 2.5]])
_L2, _PADDING = np.array(0.3), np.array(0.7)

SAMPLES = {
    "MatrixTriangularSolve": [
        case(_graded(2, 2), normal(2, 2, 1)),
        case(_COMPLEX, complex_normal(2, 1), lower=False, adjoint=True),
    ],
    "SolveTriangular": [
        case(_graded(3, 3), normal(3), unit_diagonal=True),
        case(_COMPLEX, complex_normal(2, 1), lower=True, trans="T"),
    ],
    "CholeskySolve": [
        case(normal(2, 1), _graded(2, 2)),
        case(complex_normal(2, 2, 1), _COMPLEX, upper=True),
    ],
    "CholeskyInverse": [case(_graded(2, 2)), case(_COMPLEX, upper=True)],
    "MatrixSolveLs": [
        case(_graded(3, 2), normal(3, 1), _L2),
        case(_graded(2, 3, dtype="complex128"), complex_normal(2, 1), _L2),
        case(_graded(2, 3, dtype="complex128"), complex_normal(2, 1), _L2, fast=False),
        case(_graded(3, 2), normal(3, 1), _L2, fast=False),
    ],
    "TridiagonalSolve": [
        case(_NEEDS_PIVOTING, normal(3, 2)),
        case(complex_normal(2, 3, 2), complex_normal(2, 2, 1)),
    ],
    "TridiagonalMatMul": [case(normal(1, 3), normal(1, 3), complex_normal(1, 3), normal(3, 2))],
    "LuUnpack": [case(normal(3, 2), np.array([3, 3]))],
    "LuUnpackGrad": [case(normal(2, 2), normal(2, 3), normal(2, 3))],
    "Eigh": [
        case(_graded(3, 3)),
        case(_graded(2, 3, 3, dtype="complex128"), lower=False),
        case(_graded(2, 2), compute_eigenvectors=False),
    ],
    "Eig": [case(_ROTATING, compute_v=True), case(_COMPLEX)],
    "Qr": [
        case(normal(3, 2)),
        case(complex_normal(2, 2, 3)),
        case(complex_normal(3, 2)),
    ],
    "LogMatrixDeterminant": [case(normal(2, 2, 2)), case(_COMPLEX)],
    "MatrixPower": [case(normal(2, 2), n=3), case(_COMPLEX, n=-2), case(normal(2, 2), n=0)],
    "MatrixExp": [case(_graded(2, 2)), case(complex_normal(2, 2, 2))],
    "MatrixExpGrad": [case(normal(2, 2), normal(2, 2))],
    "Ger": [case(normal(2), complex_normal(3))],
    "Cross": [case(normal(2, 3), complex_normal(2, 3))],
    "MatrixDiagPartV3": [case(normal(2, 3), (-1, 1), _PADDING), case(normal(2, 2), 1, _PADDING)],
    "MatrixSetDiagV3": [case(normal(3, 2), normal(2, 2), (0, 1), align="LEFT_RIGHT")],
    "MatrixDiagV3": [case(normal(2, 2), (-1, 0), -1, -1, _PADDING)],
    "MatrixDiag": [case(normal(2), np.eye(2))],
    "MatrixDiagPart": [case(normal(2, 3), np.eye(2, 3))],
    "MatrixSetDiag": [case(normal(2, 3), normal(2), np.eye(2, 3))],
    "Diagonal": [case(normal(2, 2, 3), offset=1, dim1=0, dim2=-1), case(normal(2, 2), offset=-3)],
    "MatrixBandPart": [case(normal(3, 3), 1, 0)],
}
