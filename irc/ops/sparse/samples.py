"""Samples of sparse arrays and maps."""

import numpy as np

from irc.nn.sparse_values import COOTensor, CSRTensor, MapTensor
from irc.ops.cases import case, complex_normal, each, normal, positive

_SHAPE = (3, 2)
_SORTED, _REPEATED = np.array([[0, 0], [0, 1], [2, 1]]), np.array([[2, 1], [0, 0], [2, 1]])
_IN_BATCHES = np.array([[1, 0, 1], [0, 1, 0], [1, 0, 0]], "int32")
_INDPTR, _COLUMNS, _VALUES = np.array([0, 2, 2, 3]), _SORTED[:, 1], np.array([0.5, -1.25, 2.0])
_CSR = (_INDPTR, _COLUMNS, normal(3), _SHAPE)
_BATCH = (
    np.array([2, 2, 2]),
    np.array([0, 1, 3]),
    np.array([0, 0, 1, 0, 2, 2]),
    np.array([0, 0, 1]),
)
_ROWS, _IDS = np.array([2, 0, 2]), np.array([0, 0, 2])
_MAP, _KEYS = MapTensor(np.array([7, -2, 40]), _VALUES, 0.25), np.array([40, 5, 40])

SAMPLES = {
    **each("SparseToDense SparseReorder", [case(_REPEATED, normal(3), _SHAPE)]),
    "SparseToDenseV2": [
        case(_SORTED, _SHAPE, normal(3), normal()),
        case(_ROWS, (4,), normal(), normal(), validate_indices=False),
    ],
    "SparseTensorDenseAdd": [case(_REPEATED, normal(3), _SHAPE, normal(3, 2))],
    "SparseTensorDenseMatmul": [
        case(_REPEATED, normal(3), _SHAPE, normal(2, 2)),
        case(_SORTED, complex_normal(3), _SHAPE, complex_normal(1, 2), adjoint_dt=True),
        case(_SORTED, complex_normal(3), _SHAPE, complex_normal(3, 1), adjoint_st=True),
    ],
    **each(
        "SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv",
        [
            case(_REPEATED, normal(3), _SHAPE, positive(2)),
            case(_SORTED, complex_normal(3), _SHAPE, complex_normal(3, 1)),
        ],
    ),
    "Coalesce": [case(_REPEATED.T, normal(3), _SHAPE)],
    "SparseSoftmax": [case(_IN_BATCHES, normal(3), (2, 2, 2))],
    "SparseSoftmaxGrad": [case(_SORTED, positive(3), normal(3))],
    "SparseAdd": [case(_SORTED, _VALUES, _SHAPE, _REPEATED[:2], -_VALUES[::-2], _SHAPE, 0.125)],
    "SparseAddGrad": [case(normal(2), _SORTED, _REPEATED, _SORTED[1:])],
    "Sspaddmm": [
        case(
            *(_SORTED.T, complex_normal(3), _SHAPE, _REPEATED.T, complex_normal(3), _SHAPE),
            *(normal(2, 2), normal(), normal()),
        )
    ],
    "RaggedTensorToSparse": [case([np.array([0, 1, 3]), _INDPTR], normal(3, 2))],
    "ListDiff": [case(np.array([4, 1, 4, 3]), np.array([3, 9]))],
    "CSR2COO": [case(_INDPTR, 3)],
    "COO2CSR": [case(_IDS, 3)],
    **each(
        "CSRMul CSRDiv",
        [
            case(*_CSR, positive(1, 2)),
            case(_INDPTR, _COLUMNS, complex_normal(3, 2), (3, 2, 2), complex_normal(2, 1)),
        ],
    ),
    "CSRMV": [case(*_CSR, complex_normal(2, 1))],
    "CSRReduceSum": [case(*_CSR, 1), case(*_CSR, 0)],
    "SparseTensorToCSRSparseMatrix": [case(_IN_BATCHES, normal(3), (2, 2, 2))],
    "DenseToCSRSparseMatrix": [case(normal(3, 2), _SORTED[::-1])],
    **each("CSRSparseMatrixToSparseTensor CSRSparseMatrixToDense", [case(*_BATCH, normal(3))]),
    "SparseMatrixTranspose": [case(*_BATCH, complex_normal(3), conjugate=True)],
    **each(
        "SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", [case(normal(3, 2), _ROWS, _IDS)]
    ),
    **each(
        "SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments "
        "SparseSegmentSqrtNWithNumSegments "
        "SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad",
        [case(normal(3, 2), _ROWS, _IDS, 4)],
    ),
    "MakeCOOTensor": [case(_REPEATED, normal(3), _SHAPE)],
    "MakeCSRTensor": [case(*_CSR)],
    **each(
        "COOTensorGetIndices COOTensorGetValues COOTensorGetDenseShape",
        [case(COOTensor(_REPEATED, _VALUES, _SHAPE))],
    ),
    **each(
        "CSRTensorGetIndptr CSRTensorGetIndices CSRTensorGetValues CSRTensorGetDenseShape",
        [case(CSRTensor(_INDPTR, _COLUMNS, _VALUES, _SHAPE))],
    ),
    "MapTensorGet": [case(_MAP, _KEYS)],
    "MapTensorGetGrad": [case(_MAP, _KEYS, normal(3))],
}
