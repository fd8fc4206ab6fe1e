"""Samples of operators under further names."""

import numpy as np

from irc.ops.cases import case, complex_normal, each, normal

_WIDTHS = ((1, 0), (0, 0))
_IDENTITIES = (
    "identity TensorMove ConvertToAdapterTensor ConvertToMsTensor GpuConvertToDynamicShape "
    "ConvertToDynamic"
)

SAMPLES = {
    **each("AddV2 TensorAdd", [case(normal(2, 1), normal(2))]),
    **each("AccumulateNV2 Pack IdentityN", [case([normal(2), normal(2)])]),
    "GatherV2": [
        case(normal(3, 2), np.array([2, -1]), 0),
        case(normal(2, 3), np.array([[2], [0]]), 1, batch_dims=1),
    ],
    **each(f"FastGelu shape {_IDENTITIES}", [case(normal(2))]),
    "DynamicResizeNearestNeighbor": [case(normal(1, 1, 2, 2), (3, 1), align_corners=True)],
    "SpaceToBatch": [case(normal(1, 1, 1, 2), block_size=2, paddings=_WIDTHS)],
    "BatchToSpace": [case(normal(4, 1, 1, 1), block_size=2, crops=_WIDTHS)],
    "SplitV": [case(normal(2, 3), size_splits=(1, -1), split_dim=-1, num_split=2)],
    "ConjugateTranspose": [case(complex_normal(2, 1, 2), (1, 2, 0))],
    "Expand": [case(normal(2, 1), (2, -1, 2))],
    "distribute": [case(normal(2, 1), (2, 2))],
    "array_reduce": [case("ScalarAdd", normal(2, 2), (2, 1))],
    "reshape": [case(normal(2, 2), (-1,))],
    "broadcast_shape": [case((2, 1), (3,))],
}
