"""Samples of the operators that make, rearrange, slice and pad arrays."""

import numpy as np

from irc.ops.cases import case, complex_normal, distinct, each, integers, normal, uniform

_FLOAT32 = np.dtype("float32")
_BOUNDS = ((1, -1), (3, 0), (1, -2))
_STRIDED = [
    case(normal(3, 4), *_BOUNDS),
    case(normal(2, 3), (5, 1), (0, 0), (1, -1), begin_mask=1, end_mask=3),
    case(
        normal(2, 2, 3),
        (0, 0, 1),
        (0, 0, 2),
        (1, 1, 1),
        ellipsis_mask=1,
        new_axis_mask=2,
        shrink_axis_mask=4,
    ),
]
_MIRRORED = np.array([[1, 2], [2, 0]])

SAMPLES = {
    **each("Shape TensorShape DynamicShape Rank Size DType", [case(normal(2, 3)), case(normal())]),
    "InvertPermutation": [case((2, 0, 1))],
    **each("Reshape TransShape FlattenGrad", [case(normal(2, 6), (-1, 3)), case(normal(), (1, 1))]),
    "Flatten": [case(normal(2, 3, 2)), case(normal(3))],
    "ExpandDims": [case(normal(2, 3), -1), case(normal(), 0)],
    "Squeeze": [case(normal(2, 1, 3), axis=1), case(normal(1, 2, 1))],
    "Transpose": [case(normal(2, 3, 2), (1, -1, 0))],
    "BroadcastTo": [case(normal(3, 1), shape=(2, -1, 2))],
    "DynamicBroadcastTo": [case(normal(3, 1), (2, 3, 2))],
    "DynamicBroadcastGradientArgs": [case(np.array([2, 1, 3]), np.array([1, 3]))],
    "Tile": [case(normal(2, 3), (2, 1)), case(normal(2), (2, 2))],
    "Concat": [case((normal(2, 1), normal(2, 3)), axis=-1), case([normal(2), complex_normal(1)])],
    "ConcatOffset": [case((normal(2, 1), normal(2, 3)), axis=1)],
    "Stack": [case((normal(2, 3), normal(2, 3)), axis=-1), case([normal(), normal()])],
    "Split": [case(normal(2, 4), axis=-1, output_num=2), case(normal(4), output_num=2)],
    "Unstack": [case(normal(2, 3), axis=1), case(normal(2), num=2)],
    "ReverseV2": [case(normal(2, 3), axis=(0, -1))],
    "ReverseSequence": [
        case(normal(2, 3), np.array([2, 3]), seq_dim=1),
        case(normal(3, 2, 2), np.array([0, 2]), seq_dim=0, batch_dim=2),
    ],
    "Roll": [case(normal(2, 3), shift=(1, -4), axis=(0, 1)), case(normal(4), shift=4, axis=0)],
    "SpaceToDepth": [case(normal(1, 2, 2, 4), block_size=2)],
    "DepthToSpace": [case(normal(1, 8, 1, 2), block_size=2)],
    "SpaceToBatchND": [
        case(normal(2, 1, 3, 2), block_shape=(2, 3), paddings=((1, 0), (0, 1))),
        case(normal(2, 4), block_shape=2, paddings=((0, 0),)),
    ],
    "BatchToSpaceND": [case(normal(4, 1, 2, 1), block_shape=2, crops=((1, 0), (0, 1)))],
    "Slice": [case(normal(3, 4), (1, 1), (-1, 2))],
    "SliceGrad": [case(normal(2, 2), normal(3, 4), (1, 1), (-1, 2))],
    **each("StridedSlice StridedSliceV2", _STRIDED),
    "StridedSliceGrad": [
        case(normal(2, 2), (3, 4), *_BOUNDS),
        case(normal(3), (2, 3), (-1,), (0,), (1,), shrink_axis_mask=1),
    ],
    "StridedSliceV2Grad": [case((3, 4), *_BOUNDS, normal(2, 2))],
    "Pad": [case(normal(2, 3), paddings=((1, 0), (2, 1)))],
    "Padding": [case(normal(2, 1), pad_dim_size=3)],
    "MirrorPad": [case(normal(3, 3), _MIRRORED), case(normal(2, 2), _MIRRORED, mode="SYMMETRIC")],
    "MirrorPadGrad": [
        case(normal(6, 5), _MIRRORED),
        case(normal(5, 4), _MIRRORED, mode="SYMMETRIC"),
    ],
    "PadV3": [
        case(normal(2, 3), (1, -1, 0, 2), normal()),
        case(normal(2, 3), (1, 0)),
        case(normal(2, 3), (2, -1), None, mode="reflect"),
        case(normal(2, 2), (1, 0, 3, 1), None, mode="edge", paddings_contiguous=False),
        case(normal(2, 3), (3, 1), None, mode="circular"),
    ],
    "PadV3Grad": [
        case(normal(2, 6), (2, 1), mode=mode)
        for mode in ("constant", "reflect", "edge", "circular")
    ],
    "Fill": [case(_FLOAT32, (2, 3), 1.5)],
    "FillV2": [case((2, 3), normal())],
    **each("Ones Zeros", [case((2, 3), _FLOAT32)]),
    "Eye": [case(2, 3, _FLOAT32)],
    "TupleToArray": [case((1, 2, 3))],
    "Range": [case(uniform(0, 0.1), np.array(1.8), uniform(0.5, 0.55)), case(5, -2, -2)],
    "LinSpace": [case(normal(), normal(), 4), case(normal(), normal(), 1)],
    "OneHot": [
        case(integers(-1, 4, 4), 3, normal(), normal()),
        case(integers(0, 2, 2, 3), 2, normal(), normal(), axis=1),
    ],
    "Diag": [case(normal(3)), case(normal(2, 2))],
    "DiagPart": [case(normal(3, 3)), case(normal(2, 2, 2, 2))],
    **each("Tril Triu", [case(normal(3, 2)), case(normal(2, 2, 3), diagonal=1)]),
    "Trace": [case(normal(2, 3)), case(normal(3, 2))],
    "TraceGrad": [case(normal(), (2, 3))],
    "NonZero": [case(distinct(2, 2)), case(integers(0, 2, 2, 3))],
}
