"""Samples of the convolutions. One list of geometries serves each direction."""

from typing import Any

from irc.ops.cases import Case, case, normal

Geometry = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...], dict[str, Any]]  # x, w, y

_2D: list[Geometry] = [
    (
        (2, 2, 4, 3),
        (3, 2, 2, 2),
        (2, 3, 2, 2),
        {"out_channel": 3, "kernel_size": 2, "dilation": (2, 1)},
    ),
    (
        (1, 4, 3, 4),
        (2, 2, 3, 3),
        (1, 2, 2, 2),
        {"out_channel": 2, "kernel_size": 3, "pad_mode": "same", "stride": 2, "group": 2},
    ),
    (
        (2, 3, 4, 2),
        (1, 2, 1, 2),
        (2, 3, 2, 1),
        {
            "out_channel": 1,
            "kernel_size": (2, 1),
            "pad_mode": "pad",
            "pad": (1, 0, 0, 1),
            "stride": (1, 3),
            "data_format": "NHWC",
        },
    ),
]
_3D: list[Geometry] = [
    (
        (2, 2, 2, 3, 2),
        (2, 1, 2, 2, 1),
        (2, 2, 1, 2, 2),
        {"out_channel": 2, "kernel_size": (2, 2, 1), "group": 2},
    ),
    (
        (1, 3, 2, 2, 1),
        (2, 2, 2, 2, 1),
        (1, 2, 1, 1, 2),
        {
            "out_channel": 2,
            "kernel_size": 2,
            "pad_mode": "same",
            "stride": 2,
            "data_format": "NDHWC",
        },
    ),
]
_DEPTHWISE: list[Geometry] = [
    (
        (2, 2, 3, 3),
        (1, 2, 2, 2),
        (2, 2, 3, 3),
        {"channel_multiplier": 1, "kernel_size": 2, "pad_mode": "same"},
    ),
    (
        (1, 3, 4, 3),
        (2, 3, 2, 1),
        (1, 6, 2, 2),
        {"channel_multiplier": 2, "kernel_size": (2, 1), "stride": 2},
    ),
]


def _cases(geometries: list[Geometry], inputs: str) -> list[Case]:
    """A letter of `inputs` names an array; a capital, its shape."""
    found = []
    for x, w, y, attributes in geometries:
        values = {"x": normal(*x), "w": normal(*w), "y": normal(*y), "X": x, "W": w}
        found.append(case(*(values[letter] for letter in inputs), **attributes))
    return found


_TRANSPOSE = {"in_channel": 2, "out_channel": 1, "kernel_size": (1, 2, 3), "stride": 2}

SAMPLES = {
    "Conv2D": _cases(_2D, "xw"),
    "Conv2DBackpropInput": _cases(_2D, "ywX"),
    "Conv2DTranspose": _cases(_2D, "ywX"),
    "Conv2DBackpropFilter": _cases(_2D, "yxW"),
    "Conv3D": _cases(_3D, "xw"),
    "Conv3DBackpropInput": _cases(_3D, "wyX"),
    "Conv3DBackpropFilter": _cases(_3D, "xyW"),
    "Conv3DTranspose": [
        case(normal(2, 2, 1, 2, 2), normal(2, 1, 1, 2, 3), **_TRANSPOSE, **more)
        for more in (
            {},
            {"pad_mode": "same"},
            {"pad_mode": "pad", "pad": (0, 0, 1, 0, 1, 1), "output_padding": 1},
        )
    ],
    "DepthwiseConv2dNative": _cases(_DEPTHWISE, "xw"),
    "DepthwiseConv2dNativeBackpropInput": _cases(_DEPTHWISE, "Xwy"),
    "DepthwiseConv2dNativeBackpropFilter": _cases(_DEPTHWISE, "xWy"),
}
