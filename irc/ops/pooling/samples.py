"""Samples of the pooling operators. One list of geometries serves each direction."""

from typing import Any

import numpy as np

from irc.ops.cases import Case, case, distinct, integers, normal, uniform

Geometry = tuple[tuple[int, ...], tuple[int, ...], dict[str, Any]]  # x, y, attributes


def _cases(geometries: list[Geometry], inputs: str, **more: Any) -> list[Case]:
    """The inputs are spelled: x, g (like x), y (like the output), i (positions), X (x's shape)."""
    found = []
    for x, y, attributes in geometries:
        values = {
            "x": distinct(*x),
            "g": normal(*x),
            "y": normal(*y),
            "i": integers(0, 6, *y),
            "X": x,
        }
        found.append(case(*(values[letter] for letter in inputs), **attributes, **more))
    return found


_NCHW: list[Geometry] = [
    ((2, 2, 3, 5), (2, 2, 1, 2), {"kernel_size": 2, "strides": 2}),
    ((1, 2, 3, 4), (1, 2, 2, 4), {"kernel_size": (3, 2), "strides": (2, 1), "pad_mode": "same"}),
]
_2D: list[Geometry] = [
    *_NCHW,
    ((2, 3, 3, 2), (2, 2, 2, 2), {"kernel_size": 2, "data_format": "NHWC"}),
]
_3D: list[Geometry] = [
    ((2, 1, 2, 3, 3), (2, 1, 1, 2, 2), {"kernel_size": 2}),
    (
        (1, 2, 3, 3, 2),
        (1, 1, 2, 2, 2),
        {"kernel_size": 2, "strides": 2, "pad_mode": "same", "data_format": "NDHWC"},
    ),
]
_PADDED: list[Geometry] = [
    ((1, 1, 2, 3, 4), (1, 1, 1, 2, 3), {"kernel_size": 2, "strides": 2, "pad_mode": "pad"})
]
_PADS = (0, 0, 0, 0, 1, 0)
_V2: list[Geometry] = [
    ((2, 2, 3, 4), (2, 2, 1, 2), {"kernel_size": 2}),
    (
        (1, 1, 4, 5),
        (1, 1, 3, 2),
        {
            "kernel_size": 2,
            "strides": 2,
            "pads": (1, 0),
            "dilation": (1, 2),
            "ceil_mode": True,
            "argmax_type": "int32",
        },
    ),
]
_INDEXED_3D: list[Geometry] = [
    (
        (2, 1, 2, 3, 3),
        (2, 1, 1, 2, 2),
        {"ksize": 2, "strides": 2, "pads": (0, 1, 0), "ceil_mode": True},
    )
]
_ADAPTIVE_2D: list[Geometry] = [((2, 1, 3, 5), (2, 1, 2, 3), {}), ((2, 2, 4), (2, 2, 2), {})]
_ADAPTIVE_3D: list[Geometry] = [
    ((2, 1, 2, 3, 3), (2, 1, 1, 2, 4), {}),
    ((1, 2, 2, 4), (1, 1, 2, 2), {}),
]
_ADAPTED = [
    case(distinct(2, 1, 3, 5), output_size=(2, 3)),
    case(distinct(2, 2, 4), output_size=(None, 2)),
]
_FRACTIONAL = [
    case(
        distinct(2, 5, 4, 1), pooling_ratio=(1.0, 1.6, 1.3, 1.0), deterministic=True, seed=3, **more
    )
    for more in ({}, {"pseudo_random": True, "overlapping": True})
]
_EDGES = np.array([0, 1, 3]), np.array([0, 2, 4])
_DILATIONS: list[Geometry] = [
    ((2, 2, 3, 3), (2, 2, 2, 2), {"stride": 2, "dilation": 1}),
    (
        (1, 3, 4, 2),
        (1, 2, 2, 2),
        {"stride": 1, "dilation": (1, 2), "pad_mode": "valid", "data_format": "NHWC"},
    ),
]
_FILTER = uniform(-0.1, 0.1, 2, 2, 2)
_DILATION_GRADS = [case(distinct(*x), _FILTER, normal(*y), **rest) for x, y, rest in _DILATIONS]

SAMPLES = {
    **dict.fromkeys(
        ("AvgPool", "AvgPoolV1", "MaxPool", "MaxPoolV1", "MaxPoolWithArgmax"), _cases(_2D, "x")
    ),
    **dict.fromkeys(("AvgPoolGrad", "MaxPoolGrad", "MaxPoolGradV1"), _cases(_2D, "xyy")),
    "AvgPoolGradV1": _cases(_2D, "Xy"),
    "MaxPoolGradGrad": _cases(_NCHW, "xyg"),
    "MaxPoolGradWithArgmax": _cases(_2D, "xyi"),
    "MaxPoolGradGradWithArgmax": _cases(_NCHW, "xgi"),
    "AvgPool3D": _cases(_3D, "x")
    + _cases(_3D[:1], "x", divisor_override=3)
    + _cases(_PADDED, "x", pad=_PADS, ceil_mode=True, count_include_pad=False),
    "AvgPool3DGrad": _cases(_3D, "Xy") + _cases(_PADDED, "Xy", pads=_PADS, ceil_mode=True),
    "MaxPool3D": _cases(_3D, "x") + _cases(_PADDED, "x", pad_list=_PADS, ceil_mode=True),
    "MaxPool3DGrad": _cases(_3D, "xyy") + _cases(_PADDED, "xyy", pad_list=_PADS),
    "MaxPool3DGradGrad": _cases(_3D, "xyg"),
    "MaxPoolWithArgmaxV2": _cases(_V2, "x"),
    "MaxPoolGradWithArgmaxV2": _cases(_V2, "xyi"),
    "MaxPool3DWithArgmax": _cases(_INDEXED_3D, "x"),
    "MaxPool3DGradWithArgmax": _cases(_INDEXED_3D, "xyi"),
    "MaxUnpool2D": [
        case(normal(2, 1, 2, 2), integers(0, 16, 2, 1, 2, 2), ksize=2),
        case(
            normal(1, 2, 2, 2),
            integers(0, 4, 1, 2, 2, 2),
            ksize=3,
            strides=2,
            pads=1,
            output_shape=(1, 4, 3, 2),
            data_format="NHWC",
        ),
    ],
    "MaxUnpool2DGrad": [
        case(normal(2, 1, 1, 2), normal(2, 1, 2, 4), integers(0, 8, 2, 1, 1, 2), ksize=2)
    ],
    "MaxUnpool3D": [case(normal(2, 1, 1, 1, 2), integers(0, 16, 2, 1, 1, 1, 2), ksize=2)],
    "MaxUnpool3DGrad": [
        case(normal(1, 1, 1, 1, 2), normal(1, 1, 2, 2, 4), integers(0, 16, 1, 1, 1, 1, 2), ksize=2)
    ],
    "AdaptiveAvgPool2D": _ADAPTED,
    "AdaptiveMaxPool2D": _ADAPTED,
    "AdaptiveAvgPool3D": [case(normal(*x), output_size=y[-3:]) for x, y, _ in _ADAPTIVE_3D],
    "AdaptiveMaxPool3D": [
        case(distinct(*x), np.array(y[-3:], "int32")) for x, y, _ in _ADAPTIVE_3D
    ],
    "AdaptiveAvgPool2DGrad": _cases(_ADAPTIVE_2D, "yX"),
    "AdaptiveAvgPool3DGrad": _cases(_ADAPTIVE_3D, "yX"),
    "AdaptiveMaxPool2DGrad": _cases(_ADAPTIVE_2D, "yxi"),
    "AdaptiveMaxPool3DGrad": _cases(_ADAPTIVE_3D, "yxi"),
    "FractionalAvgPool": _FRACTIONAL,
    "FractionalMaxPool": _FRACTIONAL,
    "FractionalAvgPoolGrad": [case((2, 3, 4, 1), normal(2, 2, 2, 1), *_EDGES, overlapping=True)],
    "FractionalMaxPoolGrad": [
        case(distinct(2, 3, 4, 1), normal(2, 2, 2, 1), normal(2, 2, 2, 1), *_EDGES)
    ],
    "FractionalMaxPoolWithFixedKsize": [
        case(distinct(2, 1, 3, 7), uniform(0.05, 0.3, 2, 1, 2), ksize=2, output_shape=(2, 3))
    ],
    "FractionalMaxPool3DWithFixedKsize": [
        case(
            distinct(1, 2, 2, 5, 2),
            uniform(0.4, 0.6, 1, 2, 3),
            ksize=(2, 1, 2),
            output_shape=(1, 2, 3),
            data_format="NDHWC",
        ),
        case(distinct(1, 2, 3, 3), uniform(0.4, 0.6, 1, 3), ksize=2, output_shape=(1, 2, 2)),
    ],
    "FractionalMaxPoolGradWithFixedKsize": _cases(_ADAPTIVE_2D, "xyi"),
    "FractionalMaxPool3DGradWithFixedKsize": _cases(_ADAPTIVE_3D, "xyi"),
    "Dilation2D": [case(distinct(*x), _FILTER, **rest) for x, _, rest in _DILATIONS],
    "Dilation2DBackpropInput": _DILATION_GRADS,
    "Dilation2DBackpropFilter": _DILATION_GRADS,
}
